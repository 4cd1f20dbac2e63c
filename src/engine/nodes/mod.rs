//! The built-in nodes: BehaviorTree.CPP's, Nav2's that need no ROS, and a few of our own.

mod budget;
mod controls;
mod decorators;
mod leaves;
mod version3;
mod watch;

use crate::engine::tree::Registry;

impl Registry {
    /// A registry of the built-in nodes.
    pub fn new() -> Self {
        let mut registry = Self::empty();
        controls::register(&mut registry);
        decorators::register(&mut registry);
        leaves::register(&mut registry);
        version3::register(&mut registry);
        watch::register(&mut registry);
        registry.allow_all_durable();
        registry
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}
