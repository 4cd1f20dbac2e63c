//! The built-in nodes: BehaviorTree.CPP's, Nav2's that need no ROS, and a few of our own.

mod controls;
mod decorators;
mod leaves;
mod version3;
mod watch;

pub(crate) use decorators::SubTree;

use crate::tree::Registry;

pub(crate) fn register(registry: &mut Registry) {
    controls::register(registry);
    decorators::register(registry);
    leaves::register(registry);
    version3::register(registry);
    watch::register(registry);
}
