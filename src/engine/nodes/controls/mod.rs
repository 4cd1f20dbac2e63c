//! Nodes with several children.

mod branch;
mod nav2;
mod parallel;
mod reactive;
mod sequence;
mod switch;
mod try_catch;

pub(super) use sequence::sequence_star;

use crate::engine::tree::Registry;

pub(super) fn register(registry: &mut Registry) {
    sequence::register(registry);
    reactive::register(registry);
    parallel::register(registry);
    branch::register(registry);
    switch::register(registry);
    try_catch::register(registry);
    nav2::register(registry);
}
