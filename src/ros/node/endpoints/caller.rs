//! An endpoint's caller on the tick thread: it notes what the run does, for the serving thread to send.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use super::config::{Duty, Endpoint, FEEDBACK};
use super::reply::Reply;
use crate::blackboard::{Blackboard, Slot};
use crate::ros::dynamic::GuardCondition;
use crate::runner::{Caller, Report};
use crate::value::{Record, Value};

/// Tells one call from all others.
pub(super) type Ticket = u64;

pub(super) enum Note {
    /// The call was not refused. This may come twice.
    Admitted(Ticket),
    Feedback(Ticket, Value),
    Ended(Ticket, Box<Reply>),
    /// The node is stopping, and no run has more to say.
    Close(Instant),
}

/// The way to the serving thread, which never blocks.
#[derive(Clone)]
pub(super) struct Post(pub Sender<Note>, pub Arc<GuardCondition>);

impl Post {
    pub fn send(&self, note: Note) {
        if self.0.send(note).is_ok() {
            self.1.trigger();
        }
    }
}

pub(super) struct EndpointCaller {
    endpoint: Arc<Endpoint>,
    ticket: Ticket,
    post: Post,
    /// Found at the first tick, because a call that takes over a run gets that run's blackboard.
    slot: Option<Option<Slot>>,
    version: u64,
    /// The feedback that the client has, or assumes.
    feedback: Option<Value>,
}

impl EndpointCaller {
    pub fn new(endpoint: Arc<Endpoint>, ticket: Ticket, post: Post) -> Self {
        let entries = endpoint.shape.entries();
        let feedback = entries.iter().find(|(key, _)| *key == FEEDBACK).map(|(_, ty)| ty.defaults());
        Self { endpoint, ticket, post, slot: None, version: 0, feedback }
    }
}

impl Caller for EndpointCaller {
    fn queued(&mut self) {
        self.started();
    }

    fn started(&mut self) {
        self.post.send(Note::Admitted(self.ticket));
    }

    fn ticked(&mut self, blackboard: &Blackboard) {
        let Some(last) = &mut self.feedback else { return };
        // Any tree may be run through ExecuteTree, so its `feedback` entry may hold anything.
        let only_message = matches!(self.endpoint.duty, Duty::ExecuteTree);
        let path = if only_message { "feedback.message" } else { FEEDBACK };
        let Some(slot) = *self.slot.get_or_insert_with(|| blackboard.slot(path)) else { return };
        if std::mem::replace(&mut self.version, blackboard.version(slot)) == self.version {
            return;
        }
        let Ok(value) = blackboard.read(slot).map(|value| value.into_owned()) else { return };
        let value = if only_message { Record::map([("message", value)]).into() } else { value };
        if value != *last {
            *last = value.clone();
            self.post.send(Note::Feedback(self.ticket, value));
        }
    }

    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        self.post.send(Note::Ended(self.ticket, Reply::of(&self.endpoint, report, blackboard).into()));
    }
}
