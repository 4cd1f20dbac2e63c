//! Noticing that further ticks would change nothing.

use std::time::Duration;

use crate::engine::tree::{Event, NodeInfo, Outline, Status};

/// The nodes that do not count how often a child has finished. Events would not show such a count.
const NON_COUNTING_NODES: &str = "Sequence AsyncSequence SequenceWithMemory SequenceStar ReactiveSequence \
    PipelineSequence NonblockingSequence Fallback AsyncFallback ReactiveFallback Parallel ParallelAll \
    IfThenElse WhileDoElse TryCatch Inverter ForceSuccess ForceFailure KeepRunningUntilFailure \
    Precondition Timeout SkipUnlessUpdated WaitValueUpdate";

/// A tick that has the same events as the one before, and changes no hidden counter, leaves the tree
/// unchanged. So every later tick is the same too, until a mock acts or a time comes that a node waits for.
#[derive(Default)]
pub(super) struct IdleDetector {
    /// For each node: whether its parent may count how often it finishes.
    counted: Vec<bool>,
    last_events: Option<Vec<Event>>,
    /// If the last tick changed nothing: the earliest time that a node waits for.
    idle_until: Option<Duration>,
}

impl IdleDetector {
    pub fn new(outline: &Outline) -> Self {
        Self {
            counted: outline.nodes().map(|node| node.parent().is_some_and(counts)).collect(),
            ..Self::default()
        }
    }

    pub fn observe_tick(&mut self, events: &[Event], wake: Option<Duration>) {
        let is_repeat = self.last_events.as_deref() == Some(events);
        if !is_repeat {
            events.clone_into(self.last_events.get_or_insert_default());
        }
        let is_counted = |event: &Event| matches!(event, Event::Transition { node, status, .. } if *status != Status::Running && self.counted[node.index()]);
        self.idle_until =
            (is_repeat && !events.iter().any(is_counted)).then(|| wake.unwrap_or(Duration::MAX));
    }

    /// The tree was halted or paused, so its next tick repeats none.
    pub fn reset(&mut self) {
        (self.last_events, self.idle_until) = (None, None);
    }

    /// Whether its last tick changed nothing.
    pub fn is_idle(&self) -> bool {
        self.idle_until.is_some()
    }

    /// Answers once for each tick.
    pub fn take_idle_until(&mut self) -> Option<Duration> {
        self.idle_until.take()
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
    !is_non_counting && !node.is_call()
}
