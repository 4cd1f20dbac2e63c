//! Nodes with one child.

mod each;
mod gates;
mod repeat;
mod result;
mod timed;

pub(crate) use result::SubTree;

use crate::tree::Registry;

pub(super) fn register(registry: &mut Registry) {
    result::register(registry);
    repeat::register(registry);
    timed::register(registry);
    gates::register(registry);
    each::register(registry);
}
