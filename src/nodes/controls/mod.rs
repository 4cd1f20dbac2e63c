//! Nodes with several children.

mod branch;
mod nav2;
mod parallel;
mod reactive;
mod series;
mod switch;
mod try_catch;

pub(super) use series::sequence_star;

use crate::tree::Registry;

pub(super) fn register(registry: &mut Registry) {
    series::register(registry);
    reactive::register(registry);
    parallel::register(registry);
    branch::register(registry);
    switch::register(registry);
    try_catch::register(registry);
    nav2::register(registry);
}
