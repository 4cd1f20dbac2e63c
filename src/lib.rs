//! Runs BehaviorTree.CPP XML trees, with or without ROS 2.
//!
//! A [`Library`] holds the files, a [`Registry`] the node types, and a [`Builder`] makes a [`Tree`]
//! of them. Leaves are closures, [`StatefulAction`]s or [`ThreadedAction`]s.

pub mod blackboard;
pub mod check;
pub mod cli;
pub mod clock;
pub mod diagnostic;
mod files;
pub mod message;
mod mock;
mod nodes;
pub mod observe;
mod panic;
pub mod ros;
pub mod runner;
mod scenario;
pub mod script;
pub mod threaded;
pub mod tree;
pub mod value;
mod view;
pub mod xml;

pub use anyhow::{Error, Result};
pub use threaded::{Job, Outcome, ThreadedAction};
pub use tree::{Board, Builder, Input, Output, Ports, Registry, StatefulAction, Status, Tree};
pub use value::Value;
pub use xml::Library;

/// All that writing a leaf takes: `use bt_executor::prelude::*;`.
pub mod prelude {
    pub use anyhow::{Context as _, bail};

    pub use crate::{
        Board, Input, Job, Outcome, Output, Ports, Registry, Result, StatefulAction, Status, ThreadedAction,
        Value,
    };
}

/// Compiles and runs the manual's Rust examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/leaves.md")]
struct Manual;
