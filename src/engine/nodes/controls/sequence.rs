//! Sequences and fallbacks that remember which child they are at.

use anyhow::Result;

use crate::engine::tree::{Behavior, Board, Cause, Node, NodeState, Registry, Status};
use crate::model::saved_state::SavedState;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    for (id, advance_on, yields) in [
        ("Sequence", Status::Success, false),
        ("AsyncSequence", Status::Success, true),
        ("Fallback", Status::Failure, false),
        ("AsyncFallback", Status::Failure, true),
    ] {
        registry.node(id, NodeKind::Control, move |_| Ok(Series(ChildCursor::new(advance_on, yields))));
    }
    registry.node("SequenceWithMemory", NodeKind::Control, |_| {
        Ok(SequenceWithMemory(ChildCursor::new(Status::Success, true)))
    });
}

/// Ticks children in order, and continues from where it stopped.
pub(super) struct ChildCursor {
    next: usize,
    skipped: usize,
    advance_on: Status,
    /// Whether to end the tick after a child that finished in its first tick.
    yields: bool,
    /// Why the last child that was passed failed. The children after it may all be skipped.
    cause: Cause,
}

impl ChildCursor {
    pub fn new(advance_on: Status, yields: bool) -> Self {
        Self { next: 0, skipped: 0, advance_on, yields, cause: Cause::default() }
    }

    /// Ticks children until one returns a status other than `advance_on` or SKIPPED. If none does,
    /// returns `advance_on`, or SKIPPED if all were skipped.
    #[inline]
    pub fn walk(&mut self, children: &mut [Node], board: &mut Board) -> Result<Status> {
        let count = children.len();
        for child in &mut children[self.next..] {
            let yields = self.yields && child.status() == Status::Idle;
            match child.tick(board)? {
                status if status == self.advance_on => {
                    self.next += 1;
                    self.cause = board.cause();
                    if yields && self.next < count {
                        return Ok(Status::Running);
                    }
                }
                Status::Skipped => {
                    self.next += 1;
                    self.skipped += 1;
                    board.restore_cause(self.cause);
                }
                status => return Ok(status),
            }
        }
        Ok(if self.skipped == count { Status::Skipped } else { self.advance_on })
    }

    pub fn keep_state(&mut self, state: &mut SavedState) {
        state.keep(&mut self.next);
        state.keep(&mut self.skipped);
        state.keep(&mut self.cause);
    }

    pub fn rewind(&mut self) {
        (self.next, self.skipped) = (0, 0);
    }
}

struct Series(ChildCursor);

impl Behavior for Series {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        let status = self.0.walk(node.children(), board)?;
        if status != Status::Running {
            node.reset_children(board);
            self.0.rewind();
        }
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.0.rewind();
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        self.0.keep_state(state);
    }
}

/// Remembers its current child through a failure and through a halt.
struct SequenceWithMemory(ChildCursor);

impl Behavior for SequenceWithMemory {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if node.start(board) {
            self.0.skipped = 0;
        }
        let status = self.0.walk(node.children(), board)?;
        match status {
            Status::Running => {}
            Status::Failure => node.children()[self.0.next..].iter_mut().for_each(|child| child.reset(board)),
            _ => {
                node.reset_children(board);
                self.0.rewind();
            }
        }
        Ok(status)
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        self.0.keep_state(state);
    }
}

/// Version 3's sequence with memory: it never yields, and a halt starts it over.
pub(in crate::engine::nodes) fn sequence_star() -> impl Behavior {
    SequenceStar(SequenceWithMemory(ChildCursor::new(Status::Success, false)))
}

struct SequenceStar(SequenceWithMemory);

impl Behavior for SequenceStar {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        self.0.tick(node, board)
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.0.0.rewind();
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        self.0.0.keep_state(state);
    }
}
