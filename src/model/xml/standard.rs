//! Which node types and conditions BehaviorTree.CPP itself has.

/// The attributes that hold a node's pre- and post-conditions.
pub(crate) const CONDITIONS: [&str; 8] =
    ["_failureIf", "_successIf", "_skipIf", "_while", "_onSuccess", "_onFailure", "_post", "_onHalted"];

/// The node types of BehaviorTree.CPP 4.10.
const STANDARD: &str = "AlwaysFailure AlwaysSuccess AsyncFallback AsyncSequence Delay Fallback ForceFailure \
    ForceSuccess IfThenElse Inverter KeepRunningUntilFailure LoopBool LoopDouble LoopInt LoopString Parallel \
    ParallelAll Precondition ReactiveFallback ReactiveSequence Repeat RetryUntilSuccessful RunOnce Script \
    ScriptCondition Sequence SequenceWithMemory SetBlackboard SkipUnlessUpdated Sleep SubTree Switch2 Switch3 \
    Switch4 Switch5 Switch6 Timeout TryCatch UnsetBlackboard WaitValueUpdate WasEntryUpdated WhileDoElse";

/// Whether this node type is built into BehaviorTree.CPP.
pub(crate) fn is_standard(id: &str) -> bool {
    STANDARD.split(' ').any(|standard| standard == id)
}

/// Whether BehaviorTree.CPP 4 has this node type and version 3 does not, so that a user of version 3
/// may have a node with the name.
pub(crate) fn is_new_in_version4(id: &str) -> bool {
    const NEW: &str = "AsyncFallback AsyncSequence LoopBool LoopDouble LoopInt LoopString ParallelAll \
        Precondition RunOnce Script ScriptCondition SequenceWithMemory SkipUnlessUpdated Sleep TryCatch \
        UnsetBlackboard WaitValueUpdate WasEntryUpdated";
    NEW.split(' ').any(|new| new == id)
}
