//! Ticking a tree to its end, and then its cleanup tree, on the calling thread.

use std::fmt;
use std::time::Duration;

use crate::engine::tree::Event;
use crate::engine::tree::{Fault, Status, Tree};

/// The longest run of a cleanup tree: the node's default.
const CLEANUP_LIMIT: Duration = Duration::from_secs(5);

/// What watches a run, and lets its time pass.
pub(crate) trait RunDriver {
    /// Takes what a tick or a halt did.
    fn observe(&mut self, tree: &Tree, events: &[Event]);

    /// Lets time pass after a tick that answered RUNNING.
    fn wait(&mut self, tree: &mut Tree) -> NextStep;

    /// The cleanup tree starts. From now on the one reason to halt is that `limit` has passed.
    fn begin_cleanup(&mut self, limit: Duration);
}

/// What to do with a RUNNING tree.
pub(crate) enum NextStep {
    Tick,
    Halt,
    /// Stop looking, with no halt and no cleanup.
    Leave,
}

/// How a tree ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TreeOutcome {
    /// The root's last answer. It is RUNNING if the tree was left.
    Answered(Status),
    Halted,
    Error,
}

/// How a tree ended, and why.
pub(crate) struct TreeResult {
    pub outcome: TreeOutcome,
    pub fault: Option<Fault>,
}

/// Runs a tree, and returns its ending and that of its cleanup tree, if that ran.
pub(crate) fn run_to_end(tree: &mut Tree, driver: &mut impl RunDriver) -> (TreeResult, Option<TreeResult>) {
    tree.record(true);
    let ending = play_one(tree, driver);
    let needs_cleanup = !matches!(ending.outcome, TreeOutcome::Answered(Status::Success | Status::Running));
    let cleanup = (needs_cleanup && tree.begin_cleanup()).then(|| {
        driver.begin_cleanup(CLEANUP_LIMIT);
        play_one(tree, driver)
    });
    (ending, cleanup)
}

fn play_one(tree: &mut Tree, driver: &mut impl RunDriver) -> TreeResult {
    let mut events = Vec::new();
    let mut step =
        |tree: &mut Tree, driver: &mut dyn RunDriver, act: fn(&mut Tree) -> Result<TreeOutcome, Fault>| {
            let result = act(tree);
            events.clear();
            tree.events().into_iter().for_each(|noted| std::mem::swap(noted, &mut events));
            driver.observe(tree, &events);
            result
        };
    let result = loop {
        let result = step(tree, driver, |tree| tree.tick().map(TreeOutcome::Answered));
        if !matches!(result, Ok(TreeOutcome::Answered(Status::Running))) {
            break result;
        }
        match driver.wait(tree) {
            NextStep::Tick => {}
            NextStep::Halt => break step(tree, driver, |tree| tree.halt().map(|()| TreeOutcome::Halted)),
            NextStep::Leave => break result,
        }
    };
    match result {
        Ok(outcome @ TreeOutcome::Answered(Status::Failure)) => TreeResult { outcome, fault: tree.failure() },
        Ok(outcome) => TreeResult { outcome, fault: None },
        Err(fault) => TreeResult { outcome: TreeOutcome::Error, fault: Some(fault) },
    }
}

impl TreeOutcome {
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

impl fmt::Display for TreeResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.outcome.name())?;
        self.fault.iter().try_for_each(|fault| write!(f, ": {fault}"))
    }
}
