//! The tick thread's side of an endpoint call: it passes the run's progress to the endpoint thread.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use super::config::{Endpoint, FEEDBACK, Handler};
use super::reply::EndpointReply;
use crate::engine::blackboard::{Blackboard, Slot};
use crate::engine::runner::{Caller, Report};
use crate::model::value::{Record, Value};
use crate::ros::rcl::GuardCondition;

/// Identifies a call.
pub(super) type CallId = u64;

pub(super) enum CallEvent {
    /// The call was not refused. This may come more than once.
    Admitted(CallId),
    Feedback(CallId, Value),
    Ended(CallId, Box<EndpointReply>),
    /// The node is stopping, and no run will send more events.
    Close(Instant),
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
}

impl EndpointCaller {
    pub fn new(endpoint: Arc<Endpoint>, call_id: CallId, events: EventSender) -> Self {
        let entries = endpoint.interface.entries();
        let feedback = entries.iter().find(|(key, _)| *key == FEEDBACK).map(|(_, ty)| ty.defaults());
        Self { endpoint, call_id, events, slot: None, version: 0, feedback }
    }
}

impl Caller for EndpointCaller {
    fn queued(&mut self) {
        self.started();
    }

    fn started(&mut self) {
        (self.slot, self.version) = (None, 0);
        self.events.send(CallEvent::Admitted(self.call_id));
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

    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        self.events.send(CallEvent::Ended(
            self.call_id,
            EndpointReply::of(&self.endpoint, report, blackboard).into(),
        ));
    }
}
