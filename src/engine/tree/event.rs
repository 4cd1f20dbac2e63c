//! What happens in a tree, as the tick thread records it.

use std::sync::Arc;

use super::{NodeId, Status};
use crate::engine::blackboard::Slot;
use crate::model::value::Value;

/// One change in a tree. See [`Tree::record`](crate::engine::tree::Tree::record).
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A node's status changed. RUNNING to IDLE is a halt; a skip changes nothing.
    Transition {
        /// The node.
        node: NodeId,
        /// Its new status.
        status: Status,
        /// For a FAILURE, the node that it started at: this one, or one below it.
        cause: Option<NodeId>,
    },
    /// An entry, or a field of it, was written.
    Write {
        /// The entry.
        slot: Slot,
        /// Its new value, or `None` if it was removed. Once a script has appended to the entry, long lists in it are cut.
        value: Option<Value>,
    },
    /// A node reported why it is about to fail.
    Reason {
        /// The node.
        node: NodeId,
        /// The error message.
        text: Arc<str>,
    },
}
