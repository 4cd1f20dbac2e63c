//! Runs BehaviorTree.CPP XML trees, with or without ROS 2.
//!
//! A [`Library`] holds the files, a [`Registry`] the node types, and a [`Builder`] creates a [`Tree`]
//! from them. Leaves are closures, [`StatefulAction`]s or [`ThreadedAction`]s.

// A build that lacks a feature leaves some shared internals unused.
#![cfg_attr(
    not(all(feature = "ros", feature = "viewer", feature = "groot2")),
    allow(dead_code, unused_imports, reason = "the default build reports what no feature uses")
)]

// The layers, from the bottom up. Each imports only from those before it: see tests/layout.rs.
mod model;

mod engine;

#[cfg(any(feature = "ros", feature = "cli"))]
mod comms;

#[cfg(any(feature = "ros", feature = "cli"))]
mod store;

#[cfg(any(feature = "ros", feature = "mcap", feature = "groot2"))]
mod monitor;

#[cfg(feature = "cli")]
mod testing;

#[cfg(any(feature = "ros", feature = "cli"))]
pub mod ros;

#[cfg(feature = "cli")]
pub mod cli;

pub use anyhow::{Error, Result};
pub use engine::threaded::{Job, Outcome, ThreadedAction};
pub use engine::tree::{Board, Builder, Input, Output, Ports, Registry, StatefulAction, Status, Tree};
pub use model::saved_state::SavedState;
pub use model::value::Value;
pub use model::xml::Library;

/// Everything needed to write a leaf: `use bt_executor::prelude::*;`.
pub mod prelude {
    pub use anyhow::{Context as _, bail};

    pub use crate::{
        Board, Input, Job, Outcome, Output, Ports, Registry, Result, SavedState, StatefulAction, Status,
        ThreadedAction, Value,
    };
}

/// The blackboard: the entries of a tree.
pub mod blackboard {
    pub use crate::engine::blackboard::{Access, Blackboard, Entries, Scope, SharedEntries, Slot};
}

/// The clocks that trees run on.
pub mod clock {
    pub use crate::model::clock::{Clock, ManualClock, SteadyClock};
}

/// Errors and warnings about a location in a file.
pub mod diagnostic {
    pub use crate::model::diagnostic::{Diagnostic, Place, Severity, SourceFile, Span};
}

/// What [`Ports::message`] returns.
pub mod message {
    pub use crate::model::message::Template;
}

/// The tick thread: runs trees on a timer, with halt, pause, preemption and cleanup.
pub mod runner {
    pub use crate::engine::run_handle::{RunHandle, RunSet};
    pub use crate::engine::runner::{
        BusyPolicy, Caller, Health, MAX_RUNS, Observer, OutstandingWork, Overrun, Pending, Phase, Reply,
        Report, Request, RunId, RunListing, RunResult, RunSelection, Runner, SHUTDOWN_TIME, Settings, State,
    };
    pub use crate::model::resources::Resources;
}

/// What [`Ports::code`] compiles to.
pub mod script {
    pub use crate::model::script::Script;
}

/// Leaves that block, each on a thread of its own.
pub mod threaded {
    pub use crate::engine::threaded::{Interrupted, Job, Outcome, SLICE, ThreadedAction};
    pub use crate::engine::workers::Workers;
}

/// Building and ticking trees, and writing control and decorator nodes.
pub mod tree {
    pub use crate::engine::tree::{
        Behavior, Board, Builder, Cause, Code, Event, Fault, Input, Instance, Key, LoadError, MAX_DEPTH,
        MAX_NODES, Node, NodeId, NodeInfo, NodeState, Outline, Output, Ports, Registry, StatefulAction,
        Status, Tree,
    };

    pub use crate::model::saved_state::{SavedState, StateField};

    /// The name that `Behavior`s written for version 0.1 use.
    #[deprecated = "use NodeState"]
    pub type Frame = NodeState;
}

/// The values that ports, scripts and messages exchange.
pub mod value {
    pub use crate::model::value::{
        Array, Field, Length, Number, Path, PortValue, Record, RecordType, Role, Spelled, Step, Type, Value,
    };
}

/// Tree files, and the models of node types.
pub mod xml {
    pub use crate::model::xml::{
        Attribute, Direction, Document, Element, ElementId, FindError, Library, NodeKind, NodeModel,
        Packages, PortModel, TreeDefinition, TreeRef,
    };
}

/// What the package's own benchmarks time directly. It is not part of the API.
#[cfg(feature = "benchmarks")]
#[doc(hidden)]
pub mod benchmarks {
    #[cfg(feature = "cli")]
    pub use crate::comms::tf::TfBuffer;
    #[cfg(feature = "ros")]
    pub use crate::comms::transport::ActionRequest;
    pub use crate::model::geometry::{GeometryKind, Isometry};
    pub use crate::monitor::{Playback, Recorder, Stream, StreamRecord};
    #[cfg(feature = "ros")]
    pub use crate::ros::rcl::{
        ActionServer, ActionType, Client, GoalId, GoalStatus, HelperNode, Message, MessageType, Publisher,
        Qos, RawActionClient, ServerRequest, Service, ServiceType, Subscription, WaitSet, Waitable,
    };
}

/// Compiles and runs the manual's Rust examples.
#[cfg(doctest)]
#[doc = include_str!("../docs/leaves.md")]
struct ManualExamples;
