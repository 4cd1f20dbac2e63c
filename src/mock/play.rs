//! Ticking a tree to its end, and then its cleanup tree, on the calling thread.

use std::fmt;
use std::time::Duration;

use crate::observe::Event;
use crate::tree::{Fault, Status, Tree};

/// The longest run of a cleanup tree: the node's default.
const CLEANUP_LIMIT: Duration = Duration::from_secs(5);

/// What watches a run, and lets its time pass.
pub(crate) trait Pace {
    /// Takes what a tick or a halt did.
    fn observe(&mut self, tree: &Tree, events: &[Event]);

    /// Lets time pass after a tick that answered RUNNING.
    fn wait(&mut self, tree: &mut Tree) -> Next;

    /// The cleanup tree starts. From now on the one reason to halt is that `limit` has passed.
    fn begin_cleanup(&mut self, limit: Duration);
}

/// What to do with a RUNNING tree.
pub(crate) enum Next {
    Tick,
    Halt,
    /// Stop looking, with no halt and no cleanup.
    Leave,
}

/// How a tree ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// The root's last answer. It is RUNNING if the tree was left.
    Answered(Status),
    Halted,
    Error,
}

/// How a tree ended, and why.
pub(crate) struct Ending {
    pub outcome: Outcome,
    pub fault: Option<Fault>,
}

/// Runs a tree, and returns its ending and that of its cleanup tree, if that ran.
pub(crate) fn play(tree: &mut Tree, pace: &mut impl Pace) -> (Ending, Option<Ending>) {
    tree.record(true);
    let ending = play_one(tree, pace);
    let needs_cleanup = !matches!(ending.outcome, Outcome::Answered(Status::Success | Status::Running));
    let cleanup = (needs_cleanup && tree.begin_cleanup()).then(|| {
        pace.begin_cleanup(CLEANUP_LIMIT);
        play_one(tree, pace)
    });
    (ending, cleanup)
}

fn play_one(tree: &mut Tree, pace: &mut impl Pace) -> Ending {
    let mut events = Vec::new();
    let mut step = |tree: &mut Tree, pace: &mut dyn Pace, act: fn(&mut Tree) -> Result<Outcome, Fault>| {
        let result = act(tree);
        events.clear();
        tree.events().into_iter().for_each(|noted| std::mem::swap(noted, &mut events));
        pace.observe(tree, &events);
        result
    };
    let result = loop {
        let result = step(tree, pace, |tree| tree.tick().map(Outcome::Answered));
        if !matches!(result, Ok(Outcome::Answered(Status::Running))) {
            break result;
        }
        match pace.wait(tree) {
            Next::Tick => {}
            Next::Halt => break step(tree, pace, |tree| tree.halt().map(|()| Outcome::Halted)),
            Next::Leave => break result,
        }
    };
    match result {
        Ok(outcome @ Outcome::Answered(Status::Failure)) => Ending { outcome, fault: tree.failure() },
        Ok(outcome) => Ending { outcome, fault: None },
        Err(fault) => Ending { outcome: Outcome::Error, fault: Some(fault) },
    }
}

impl Outcome {
    pub const ALL: [Self; 6] = [
        Self::Answered(Status::Success),
        Self::Answered(Status::Failure),
        Self::Answered(Status::Running),
        Self::Answered(Status::Skipped),
        Self::Halted,
        Self::Error,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Answered(status) => status.name(),
            Self::Halted => "HALTED",
            Self::Error => "ERROR",
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.outcome.name())?;
        self.fault.iter().try_for_each(|fault| write!(f, ": {fault}"))
    }
}
