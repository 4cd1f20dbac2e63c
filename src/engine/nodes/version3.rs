//! The nodes of version 3 that have no equivalent in version 4. Only files of version 3 may use them.

use anyhow::Result;

use super::controls::sequence_star;
use crate::engine::tree::{Behavior, Board, Input, NodeState, Registry, Status};
use crate::model::value::PortValue;
use crate::model::xml::NodeKind;

pub(super) fn register(registry: &mut Registry) {
    registry.node("SequenceStar", NodeKind::Control, |_| Ok(sequence_star()));
    check(registry, "BlackboardCheckInt", i32::eq);
    check(registry, "BlackboardCheckBool", bool::eq);
    check(registry, "BlackboardCheckString", String::eq);
    check(registry, "BlackboardCheckDouble", |a: &f64, b| (a - b).abs() <= f32::EPSILON.into());
}

fn check<T: PortValue>(registry: &mut Registry, id: &str, same: fn(&T, &T) -> bool) {
    registry.node(id, NodeKind::Decorator, move |ports| {
        let values = [ports.input("value_A"), ports.input("value_B")];
        Ok(BlackboardCheck {
            values,
            same,
            on_mismatch: ports.input_or("return_on_mismatch", Status::Failure),
        })
    });
}

/// Unlike `Precondition`, it compares on every tick, and treats an unset entry as a mismatch.
struct BlackboardCheck<T> {
    values: [Input<T>; 2],
    same: fn(&T, &T) -> bool,
    on_mismatch: Input<Status>,
}

impl<T: PortValue> Behavior for BlackboardCheck<T> {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        node.start(board);
        let values = board.get_if_set(&self.values[0])?.zip(board.get_if_set(&self.values[1])?);
        if values.is_some_and(|(a, b)| (self.same)(&a, &b)) {
            return node.tick_child(board);
        }
        node.reset_children(board);
        Ok(match board.get(&self.on_mismatch)? {
            Status::Failure => board.fail_at(node.id(), "`value_A` is not `value_B`"),
            status => status,
        })
    }

    fn rereads_inputs(&self, _: &NodeState) -> bool {
        true
    }
}
