//! The fake clock of a scenario. It skips the ticks that would change nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use super::Setup;
use crate::engine::tree::Event;
use crate::engine::tree::{NodeInfo, Status, Tree};
use crate::model::clock::{Clock, ManualClock};
use crate::model::xml::NodeKind;
use crate::testing::mock::{NextStep, RunDriver};

/// The nodes that do not count how often a child has finished. Events would not show such a count.
const NON_COUNTING_NODES: &str = "Sequence AsyncSequence SequenceWithMemory SequenceStar ReactiveSequence \
    PipelineSequence NonblockingSequence Fallback AsyncFallback ReactiveFallback Parallel ParallelAll \
    IfThenElse WhileDoElse TryCatch Inverter ForceSuccess ForceFailure KeepRunningUntilFailure \
    Precondition Timeout SkipUnlessUpdated WaitValueUpdate";

/// A manual clock that knows whether a script has read it.
#[derive(Default)]
pub(super) struct FakeClock {
    manual: ManualClock,
    stamp_read: AtomicBool,
}

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        self.manual.now()
    }

    fn stamp(&self) -> Duration {
        self.stamp_read.store(true, Ordering::Relaxed);
        self.manual.stamp()
    }

    fn sleep_until(&self, time: Duration, waker: &Waker) -> Option<Duration> {
        self.manual.sleep_until(time, waker)
    }
}

/// Moves the clock from tick to tick.
///
/// A tick that has the same events as the one before, and changes no hidden counter, leaves the tree
/// unchanged. So every later tick is the same too, until the earliest time that a node waits for.
pub(super) struct Timeline {
    clock: Arc<FakeClock>,
    period: Duration,
    /// When to stop ticking, and whether with a halt.
    end: (Duration, bool),
    /// Whether every node keeps its state where this can see it.
    may_skip: bool,
    /// For each node: whether its parent may count how often it finishes.
    counted: Vec<bool>,
    last_events: Option<Vec<Event>>,
    repeated: bool,
    /// For each node: whether it has ever left IDLE.
    pub reached: Vec<bool>,
}

impl Timeline {
    pub fn new(clock: Arc<FakeClock>, setup: &Setup, tree: &Tree, may_skip: bool) -> Self {
        let halt = setup.halt_at.filter(|at| *at <= setup.time_limit);
        Self {
            clock,
            period: setup.tick_period,
            end: (halt.unwrap_or(setup.time_limit), halt.is_some()),
            may_skip,
            counted: tree.outline().nodes().map(|node| node.parent().is_some_and(counts)).collect(),
            last_events: None,
            repeated: false,
            reached: vec![false; tree.outline().nodes().len()],
        }
    }
}

impl RunDriver for Timeline {
    fn observe(&mut self, _: &Tree, events: &[Event]) {
        self.repeated = self.last_events.as_deref() == Some(events);
        if !self.repeated {
            events.clone_into(self.last_events.get_or_insert_default());
        }
        for event in events {
            if let Event::Transition { node, status, .. } = event {
                self.reached[node.index()] = true;
                self.repeated &= *status == Status::Running || !self.counted[node.index()];
            }
        }
    }

    fn wait(&mut self, tree: &mut Tree) -> NextStep {
        let (now, (end, halts)) = (self.clock.now(), self.end);
        let (wake, stamp_read) = (tree.take_wake(), self.clock.stamp_read.swap(false, Ordering::Relaxed));
        let idle = self.may_skip && self.repeated && !stamp_read;
        let until = if idle { wake.unwrap_or(end).min(end) } else { now };
        let periods = until.saturating_sub(now).as_nanos().div_ceil(self.period.as_nanos()).max(1);
        // A scenario's times are bounded, so this fits.
        let step = Duration::from_nanos((periods * self.period.as_nanos()) as u64);
        self.clock.manual.advance(step.min(end.saturating_sub(now)));
        match (now + step < end, halts) {
            (true, _) => NextStep::Tick,
            (false, true) => NextStep::Halt,
            (false, false) => NextStep::Leave,
        }
    }

    fn begin_cleanup(&mut self, limit: Duration) {
        self.end = (self.clock.now() + limit, true);
    }
}

/// Whether a node may count how often its child finishes.
fn counts(node: NodeInfo) -> bool {
    let is_endless =
        || node.attributes().iter().any(|port| port.name.starts_with("num_") && port.value.trim() == "-1");
    let is_non_counting = match node.type_id() {
        "Repeat" | "RetryUntilSuccessful" => is_endless(),
        id => {
            NON_COUNTING_NODES.split(' ').any(|it| it == id)
                || id.starts_with("Switch")
                || id.starts_with("BlackboardCheck")
        }
    };
    !is_non_counting && node.kind() != NodeKind::SubTree
}
