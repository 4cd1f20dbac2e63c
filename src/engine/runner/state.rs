//! The runner's state and health, and the observers that follow them.

use std::task::Waker;
use std::time::Duration;

use super::{Report, RunResult};
use crate::engine::tree::Tree;

/// What a run is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// There is no run.
    #[default]
    Idle,
    /// A tree is being ticked.
    Running,
    /// A tree keeps its progress, and is not ticked.
    Paused,
    /// A tree has stopped, and its goals are still ending.
    Halting,
    /// A cleanup tree is being ticked.
    CleaningUp,
}

impl Phase {
    /// The name in lower case, such as `cleaning_up`.
    pub fn name(self) -> &'static str {
        ["idle", "running", "paused", "halting", "cleaning_up"][self as usize]
    }
}

/// The run that began last, apart from background runs. It may be over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// What it is doing.
    pub phase: Phase,
    /// The tree's ID. Empty before the first run.
    pub tree: String,
    /// The [name](RunResult::name) of the run's result. Empty until it has one.
    pub result: &'static str,
    /// The [reason](Report::reason) for it.
    pub reason: String,
    /// How many times the tree has been ticked.
    pub ticks: u64,
}

/// Counts since the runner started, from which rates can be calculated.
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Ticks caused by the timer, each of which may be of many runs. Ticks caused by the end of a threaded leaf are not counted.
    pub timer_ticks: u64,
    /// Ticks that took longer than the period, with those of all runs added up.
    pub overruns: u64,
    /// The latest of those.
    pub last_overrun: Option<Overrun>,
}

/// A tick that took longer than the period.
#[derive(Clone, Debug)]
pub struct Overrun {
    /// How long the tick took.
    pub took: Duration,
    /// The node that the tick spent most time in, or waiting for. `None` if the tick fell between two
    /// samples.
    pub slowest: Option<String>,
}

/// Watches every run. Every method is called on the tick thread, and must not block.
pub trait Observer: Send {
    /// Called once, before the thread starts. During a run, waking `waker` causes a call of
    /// [`Observer::woken`].
    fn attach(&mut self, _waker: Waker) {}

    /// The tick thread woke during a run, also a paused one, and may be about to tick.
    fn woken(&mut self, _tree: &mut Tree) {}

    /// The [`State`] changed. Callers are notified, and replies are sent, after this call.
    fn state_changed(&mut self, _state: &State) {}

    /// [`Runner::runs`](super::Runner::runs) changed.
    fn runs_changed(&mut self) {}

    /// A run has entered a phase other than `Idle`. [`Tree::run`] tells the runs apart.
    fn phase_changed(&mut self, _tree: &mut Tree, _phase: Phase) {}

    /// A run begins, before its first tick.
    fn run_started(&mut self, _tree: &mut Tree) {}

    /// The tree was ticked, halted or paused.
    fn tree_changed(&mut self, _tree: &mut Tree) {}

    /// A cleanup tree, of the run or of a subtree, has ended. One that took too long is `Halted`.
    fn cleanup_ended(&mut self, _tree: &mut Tree, _result: &RunResult) {}

    /// The run is over, cleanup included.
    fn run_ended(&mut self, _tree: &mut Tree, _report: &Report) {}
}
