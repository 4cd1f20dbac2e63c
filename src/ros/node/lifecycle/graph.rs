//! The states and transitions of a managed node, with the IDs, labels and order of `rcl_lifecycle`.

use crate::model::value::{Record, Value};
use LifecycleState::*;

/// The discriminant is the ID in `lifecycle_msgs/msg/State`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LifecycleState {
    Unknown = 0,
    Unconfigured = 1,
    Inactive = 2,
    Active = 3,
    Finalized = 4,
    Configuring = 10,
    CleaningUp = 11,
    ShuttingDown = 12,
    Activating = 13,
    Deactivating = 14,
    ErrorProcessing = 15,
}

pub(super) const STATES: [LifecycleState; 11] = [
    Unknown,
    Unconfigured,
    Inactive,
    Active,
    Finalized,
    Configuring,
    CleaningUp,
    ShuttingDown,
    Activating,
    Deactivating,
    ErrorProcessing,
];

/// The label of a transition that ends the process's work, from any primary state.
pub(super) const SHUTDOWN: &str = "shutdown";
/// The labels of the three ways out of a transition state.
pub(super) const SUCCESS: &str = "transition_success";
pub(super) const FAILURE: &str = "transition_failure";
pub(super) const ERROR: &str = "transition_error";

#[derive(Clone, Copy)]
pub(super) struct LifecycleTransition {
    pub id: u8,
    pub label: &'static str,
    pub start: LifecycleState,
    pub goal: LifecycleState,
}

const fn edge(
    id: u8,
    label: &'static str,
    start: LifecycleState,
    goal: LifecycleState,
) -> LifecycleTransition {
    LifecycleTransition { id, label, start, goal }
}

pub(super) const TRANSITIONS: [LifecycleTransition; 25] = [
    edge(1, "configure", Unconfigured, Configuring),
    edge(10, SUCCESS, Configuring, Inactive),
    edge(11, FAILURE, Configuring, Unconfigured),
    edge(12, ERROR, Configuring, ErrorProcessing),
    edge(2, "cleanup", Inactive, CleaningUp),
    edge(20, SUCCESS, CleaningUp, Unconfigured),
    edge(21, FAILURE, CleaningUp, Inactive),
    edge(22, ERROR, CleaningUp, ErrorProcessing),
    edge(3, "activate", Inactive, Activating),
    edge(30, SUCCESS, Activating, Active),
    edge(31, FAILURE, Activating, Inactive),
    edge(32, ERROR, Activating, ErrorProcessing),
    edge(4, "deactivate", Active, Deactivating),
    edge(40, SUCCESS, Deactivating, Inactive),
    edge(41, FAILURE, Deactivating, Active),
    edge(42, ERROR, Deactivating, ErrorProcessing),
    edge(5, SHUTDOWN, Unconfigured, ShuttingDown),
    edge(6, SHUTDOWN, Inactive, ShuttingDown),
    edge(7, SHUTDOWN, Active, ShuttingDown),
    edge(50, SUCCESS, ShuttingDown, Finalized),
    edge(51, FAILURE, ShuttingDown, Finalized),
    edge(52, ERROR, ShuttingDown, ErrorProcessing),
    edge(60, SUCCESS, ErrorProcessing, Unconfigured),
    edge(61, FAILURE, ErrorProcessing, Finalized),
    edge(62, ERROR, ErrorProcessing, Finalized),
];

impl LifecycleState {
    /// Such as `cleaningup`.
    pub fn label(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The transitions that start here.
    pub fn transitions(self) -> impl Iterator<Item = LifecycleTransition> {
        TRANSITIONS.into_iter().filter(move |transition| transition.start == self)
    }

    /// The reason that a request for a run gets, in any state but `Active`.
    pub fn refusal(self) -> String {
        format!("the node's lifecycle state is `{}`, and trees run only while it is `active`", self.label())
    }

    /// As a `lifecycle_msgs/msg/State`.
    pub fn to_value(self) -> Value {
        labelled(self as u8, &self.label())
    }
}

impl LifecycleTransition {
    /// The fields of a `lifecycle_msgs/msg/TransitionDescription`, which a `TransitionEvent` has too.
    pub fn fields(self) -> [(&'static str, Value); 3] {
        [
            ("transition", labelled(self.id, self.label)),
            ("start_state", self.start.to_value()),
            ("goal_state", self.goal.to_value()),
        ]
    }
}

fn labelled(id: u8, label: &str) -> Value {
    Record::map([("id", i64::from(id).into()), ("label", label.into())]).into()
}
