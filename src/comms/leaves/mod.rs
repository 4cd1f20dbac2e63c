//! The leaves that use ROS, one file each. To add one, write its `create` and list it in [`LEAVES`].
//!
//! A constructor only declares what its leaf connects to. Nothing is opened until the tree is loaded
//! by a node or run, so checking a tree creates no DDS entity.

mod cached_call;
mod call_service;
mod filter;
mod interface;
mod named_entity;
mod next_message;
mod parameter;
mod ports;
mod publish;
mod read_topic;
mod run_topics;
mod send_goal;
mod set_message;
mod tf;
mod wait_for_message;
mod wait_timeout;

use anyhow::Result;
pub use parameter::parameter_value;
pub use tf::TF_LEAVES;

use super::Comms;
use crate::engine::tree::{Behavior, Ports, Registry};
use crate::model::xml::NodeKind;

/// A type of ROS leaf.
pub struct RosLeafType {
    pub id: &'static str,
    pub kind: NodeKind,
    /// Whether it sends a request, a goal or a message.
    pub sends: bool,
    create: fn(&mut Ports, &Comms) -> Result<Box<dyn Behavior>>,
}

impl RosLeafType {
    /// A leaf of this type, for the run that `ports` belong to.
    pub fn build(&self, ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
        let comms = Comms { run: ports.run().clone(), ..comms.clone() };
        (self.create)(ports, &comms)
    }
}

/// Every ROS leaf.
pub static LEAVES: [RosLeafType; 9] = [
    RosLeafType { id: "CallService", kind: NodeKind::Action, sends: true, create: call_service::create },
    RosLeafType { id: "SendGoal", kind: NodeKind::Action, sends: true, create: send_goal::create },
    RosLeafType { id: "Publish", kind: NodeKind::Action, sends: true, create: publish::create },
    RosLeafType { id: "ReadTopic", kind: NodeKind::Condition, sends: false, create: read_topic::create },
    RosLeafType {
        id: "WaitForMessage",
        kind: NodeKind::Action,
        sends: false,
        create: wait_for_message::create,
    },
    RosLeafType { id: "NextMessage", kind: NodeKind::Action, sends: false, create: next_message::create },
    RosLeafType { id: "GetParameter", kind: NodeKind::Action, sends: true, create: parameter::create_get },
    RosLeafType { id: "SetParameter", kind: NodeKind::Action, sends: true, create: parameter::create_set },
    RosLeafType { id: "SetMessage", kind: NodeKind::Action, sends: false, create: set_message::create },
];

/// Adds the ROS leaves, and the constants of messages for scripts.
pub fn register(registry: &mut Registry, comms: &Comms) {
    for leaf in LEAVES.iter().chain(&TF_LEAVES) {
        let comms = comms.clone();
        registry.boxed_node(leaf.id, leaf.kind, move |ports| leaf.build(ports, &comms));
        registry.allow_durable(leaf.id);
    }
    let types = comms.clone();
    registry.port_type = std::sync::Arc::new(move |name| interface::port_type(name, &types));
    let (comms, other) = (comms.clone(), comms.clone());
    registry.constant_lookup(move |name| interface::constant(name, &comms));
    registry.may_be_constant =
        Some(std::sync::Arc::new(move |name| interface::is_unchecked_constant(name, &other)));
}
