//! The run's side of an endpoint call: it passes the run's progress to the endpoint thread.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use super::CloseDeadlines;
use super::build::PrepareFailure;
use super::interface::{Endpoint, InterfaceType};
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::check::FEEDBACK;
use crate::engine::runner::{Caller, Report, RunResult};
use crate::model::value::{Record, Value};
use crate::ros::node::requests::Requester;
use crate::ros::rcl::GuardCondition;
use crate::ros::setup::endpoints::Handler;
use crate::ros::setup::reply::EndpointReply;

/// Identifies a call.
pub(super) type CallId = u64;

pub(super) enum CallEvent {
    /// The call was not refused. This may come more than once.
    Admitted(CallId),
    /// Whether the acceptance of a goal was sent to its client.
    Acceptance(CallId, bool),
    Feedback(CallId, Value),
    Ended(CallId, Box<EndpointReply>),
    /// Serving ends, and no run will send more events. A second one replaces the deadlines.
    Close(CloseDeadlines),
}

/// Sends events to the endpoint thread and wakes it. It never blocks.
#[derive(Clone)]
pub(super) struct EventSender(pub Sender<CallEvent>, pub Arc<GuardCondition>);

impl EventSender {
    pub fn send(&self, event: CallEvent) {
        if self.0.send(event).is_ok() {
            self.1.trigger();
        }
    }
}

pub(super) struct EndpointCaller {
    endpoint: Arc<Endpoint>,
    call_id: CallId,
    events: EventSender,
    /// Found at the first tick, because a call that takes over a run gets that run's blackboard.
    slot: Option<Option<Slot>>,
    version: u64,
    /// The last feedback that was sent, or at first the type's defaults.
    feedback: Option<Value>,
    /// Dropped with the caller, when its request has ended.
    alive: Arc<()>,
}

impl EndpointCaller {
    pub fn new(endpoint: Arc<Endpoint>, call_id: CallId, events: EventSender) -> Self {
        let entries = endpoint.interface.entries();
        let feedback = entries.iter().find(|(key, _)| *key == FEEDBACK).map(|(_, ty)| ty.defaults());
        Self { endpoint, call_id, events, slot: None, version: 0, feedback, alive: Arc::default() }
    }

    /// Tells whether the request has still not ended.
    pub fn is_waiting(&self) -> impl Fn() -> bool + use<> {
        let alive = Arc::downgrade(&self.alive);
        move || alive.strong_count() > 0
    }
}

impl Requester for EndpointCaller {
    fn invalid(mut self: Box<Self>, error: &anyhow::Error) {
        log::warn!("{}: {error:#}", self.endpoint.name);
        // A rejection cannot give a reason, so such a goal is accepted and aborted.
        self.queued();
        let reply = match error.downcast_ref() {
            Some(PrepareFailure(reply)) => reply.clone(),
            None => EndpointReply::failure(&self.endpoint, format!("{error:#}")),
        };
        self.events.send(CallEvent::Ended(self.call_id, reply.into()));
    }

    fn needs_acceptance(&self) -> bool {
        matches!(self.endpoint.interface, InterfaceType::Action(_))
    }
}

impl Caller for EndpointCaller {
    fn queued(&mut self) {
        self.events.send(CallEvent::Admitted(self.call_id));
    }

    fn started(&mut self) {
        (self.slot, self.version) = (None, 0);
    }

    fn ticked(&mut self, blackboard: &Blackboard) {
        let Some(last) = &mut self.feedback else { return };
        // Any tree may be run through ExecuteTree, so its `feedback` entry may hold anything.
        let only_message = matches!(self.endpoint.handler, Handler::ExecuteTree);
        let path = if only_message { "feedback.message" } else { FEEDBACK };
        let Some(slot) = *self.slot.get_or_insert_with(|| blackboard.slot(path)) else { return };
        if std::mem::replace(&mut self.version, blackboard.version(slot)) == self.version {
            return;
        }
        let Ok(value) = blackboard.read(slot).map(|value| value.into_owned()) else { return };
        let value = if only_message { Record::map([("message", value)]).into() } else { value };
        if value != *last {
            *last = value.clone();
            self.events.send(CallEvent::Feedback(self.call_id, value));
        }
    }

    fn ended(mut self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        // A goal that was halted before its turn is accepted, so that its result can say so.
        if matches!(report.ending, RunResult::Halted) {
            self.queued();
        }
        self.events.send(CallEvent::Ended(
            self.call_id,
            EndpointReply::of(&self.endpoint, report, blackboard).into(),
        ));
    }
}
