//! The inputs that a leaf keeps acting on while it is RUNNING.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::engine::blackboard::{Blackboard, Slot};

/// How a leaf reports which values of its inputs are in effect. [`Ports::follow`](crate::engine::tree::Ports::follow)
/// creates one.
#[derive(Clone)]
pub(crate) struct FollowedInputs {
    pub(super) slots: Arc<[Slot]>,
    in_effect: Arc<AtomicU64>,
}

impl FollowedInputs {
    pub(super) fn new(slots: Arc<[Slot]>) -> Self {
        Self { slots, in_effect: Arc::default() }
    }

    /// Grows whenever one of the inputs is written.
    pub fn version(&self, blackboard: &Blackboard) -> u64 {
        self.slots.iter().map(|slot| blackboard.version(*slot)).sum()
    }

    /// Reports that the leaf's result will be for the inputs of this version, or of a later one.
    /// Any thread may call it.
    pub fn confirm(&self, version: u64) {
        self.in_effect.fetch_max(version, Ordering::SeqCst);
    }

    pub(super) fn is_confirmed(&self, version: u64) -> bool {
        self.in_effect.load(Ordering::SeqCst) >= version
    }
}
