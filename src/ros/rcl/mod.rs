//! Messages, services and actions of types chosen at run time, on librcl. This is the only `unsafe`.
//!
//! Every entity keeps its [`HelperNode`] alive, and may be used from any thread. Only [`WaitSet::wait`]
//! waits: each `take` returns what has already arrived.

#![allow(unsafe_code, reason = "this module is the boundary with librcl")]

mod action;
mod action_server;
mod announcements;
mod constants;
mod cyclone;
mod entity;
mod fast_dds;
mod feedback;
mod ffi;
#[cfg(ros_humble)]
mod humble;
mod interface;
mod layout;
mod main_services;
mod message;
mod node;
mod overrides;
mod qos;
mod replies;
mod runtime;
mod server_goals;
mod service;
mod size;
mod startup;
#[cfg(test)]
pub(crate) mod tests;
mod topic;
mod wait;

pub use crate::comms::transport::{GoalId, GoalStatus, NameKind, Qos};
pub use action::RawActionClient;
pub use action_server::{ActionServer, GoalRequest, ServerRequest};
pub use announcements::AnnouncementReader;
pub use cyclone::ParticipantProcess;
pub use interface::{ActionType, MessageType, ServiceType};
pub use main_services::MainServices;
pub use message::Message;
pub use node::{HelperNode, middleware};
pub use overrides::{parse_parameter_file, parse_parameters};
pub use replies::{ReplyWatch, flush_replies, hurry_replies};
pub use runtime::MainRuntime;
pub use service::{Client, RequestArrival, RequestId, Service};
pub use topic::{Publisher, Subscription};
pub use wait::{GuardCondition, WaitSet, Waitable};
