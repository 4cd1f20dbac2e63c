//! One request or goal that is waiting for its response or result.

use anyhow::{Context, Result};

use super::Endpoint;
use crate::engine::check::RESPONSE;
use crate::engine::runner::Pending;
use crate::model::value::Value;
use crate::ros::node::requests::Ticket;
use crate::ros::rcl::{ActionServer, GoalRequest, GoalStatus, Message, RequestId, Service};
use crate::ros::setup::reply::EndpointReply;

pub(super) struct OpenCall<'a> {
    pub endpoint: &'a Endpoint,
    pub client: CallClient<'a>,
    pub ticket: Ticket,
    pub is_canceling: bool,
    /// The reply, from the end of the run until it may be sent.
    pub reply: Option<Box<EndpointReply>>,
}

pub(super) enum CallClient<'a> {
    Service(&'a Service, RequestId),
    Action(&'a ActionServer, GoalRequest, GoalStage),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GoalStage {
    Requested,
    /// The acceptance is on its way. The run starts only when it has been sent.
    Accepting,
    Accepted,
}

impl OpenCall<'_> {
    /// Whether the reply may be sent, given the goals that its run `left` and those that are pending `now`.
    /// A client that gets a result of any kind may send its next goal, so none that this would wait for may still run.
    pub fn may_reply(&self, left: &Pending, now: &Pending) -> bool {
        let mut goals = left.blocking.iter();
        match self.client {
            CallClient::Service(..) | CallClient::Action(.., GoalStage::Requested) => true,
            CallClient::Action(.., GoalStage::Accepting) => false,
            CallClient::Action(.., GoalStage::Accepted) => {
                !goals.any(|goal| now.ending.contains(goal) || now.unconfirmed.contains(goal))
            }
        }
    }

    /// Sends the response or result. A goal that was cancelled and did not succeed ends as CANCELED.
    pub fn send_reply(&self, reply: &EndpointReply) {
        let (name, message) = (&self.endpoint.name, Value::from(reply.message.clone()));
        let sent = match &self.client {
            CallClient::Service(..)
                if reply.looks_like_success && self.endpoint.on_failure.withholds_reply =>
            {
                log::error!(
                    "{name} gives no reply, since its type could only say that all went well: {}",
                    reply.summary
                );
                Ok(())
            }
            CallClient::Service(service, to) => {
                if reply.looks_like_success {
                    log::warn!("{name} cannot tell its caller why it failed: {}", reply.summary);
                }
                service.respond(to, &message)
            }
            CallClient::Action(server, goal, GoalStage::Requested) => {
                log::warn!("{name} rejects a goal: {}", reply.summary);
                server.reject(goal)
            }
            CallClient::Action(server, goal, _) => {
                let failed = if self.is_canceling { GoalStatus::Canceled } else { GoalStatus::Aborted };
                server.finish(goal.id, if reply.succeeded { GoalStatus::Succeeded } else { failed }, &message)
            }
        };
        log_error(self.endpoint, sent.context("cannot send the reply"));
    }
}

impl EndpointReply {
    /// This reply, or a failure that says why it cannot be sent. It may copy a large message.
    pub(super) fn sendable(self, endpoint: &Endpoint) -> Self {
        let Err(error) = Message::new(endpoint.interface.response(), &self.message.clone().into()) else {
            return self;
        };
        let summary = format!("`{RESPONSE}` cannot be sent: {error:#}");
        Self { pending: self.pending, ..Self::failure(endpoint, summary) }
    }
}

/// Only logs an error, so that one client's error does not stop service to the others.
pub(super) fn log_error(endpoint: &Endpoint, result: Result<()>) {
    if let Err(error) = result {
        log::warn!("{}: {error:#}", endpoint.name);
    }
}
