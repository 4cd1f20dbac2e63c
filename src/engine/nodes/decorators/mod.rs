//! Nodes with one child.

mod for_each;
mod gates;
mod loops;
mod repeat;
mod result;
mod timed;

use crate::engine::tree::Registry;

pub(super) fn register(registry: &mut Registry) {
    result::register(registry);
    repeat::register(registry);
    timed::register(registry);
    gates::register(registry);
    loops::register(registry);
    for_each::register(registry);
}
