//! The requests that the runner has.

use std::sync::mpsc::{self, Receiver, Sender};

use foldhash::HashMap;

use super::{Requester, Ticket};
use crate::comms::OwnSender;
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Report, RunId};

pub(super) struct StartedRequests {
    by_ticket: HashMap<Ticket, StartedRequest>,
    by_name: HashMap<String, RunId>,
    /// The tickets of those that have ended. It is a channel, so that the tick thread waits for no lock.
    ended: (Sender<Ticket>, Receiver<Ticket>),
}

struct StartedRequest {
    run: RunId,
    name: Option<String>,
    /// Tells the build thread that it need no longer wait for the acceptance.
    settled: Sender<()>,
}

impl Default for StartedRequests {
    fn default() -> Self {
        Self { by_ticket: HashMap::default(), by_name: HashMap::default(), ended: mpsc::channel() }
    }
}

impl StartedRequests {
    /// Adds the request that `start` gives to the runner. The receiver gets a message when
    /// the request has ended, or is [confirmed](StartedRequests::confirm).
    pub fn add(
        &mut self,
        (ticket, name): (Ticket, Option<String>),
        (requester, sender): (Box<dyn Requester>, Option<OwnSender>),
        start: impl FnOnce(TrackedCaller) -> RunId,
    ) -> Receiver<()> {
        let (settled, receiver) = mpsc::channel();
        let run = start(TrackedCaller {
            requester,
            sender,
            ticket,
            ended: self.ended.0.clone(),
            settled: settled.clone(),
        });
        self.by_name.extend(name.clone().map(|name| (name, run)));
        self.by_ticket.insert(ticket, StartedRequest { run, name, settled });
        receiver
    }

    /// Notes that a request's acceptance was delivered, and returns its run.
    pub fn confirm(&self, ticket: Ticket) -> Option<RunId> {
        let request = self.by_ticket.get(&ticket)?;
        let _ = request.settled.send(());
        Some(request.run)
    }

    pub fn run_of(&self, ticket: Ticket) -> Option<RunId> {
        self.by_ticket.get(&ticket).map(|request| request.run)
    }

    /// The run with this `run_id`.
    pub fn named(&self, name: &str) -> Option<RunId> {
        self.by_name.get(name).copied()
    }

    pub fn forget_ended(&mut self) {
        for ticket in self.ended.1.try_iter() {
            if let Some(name) = self.by_ticket.remove(&ticket).and_then(|request| request.name) {
                self.by_name.remove(&name);
            }
        }
    }
}

/// Notes the end before it tells the requester.
pub(super) struct TrackedCaller {
    requester: Box<dyn Requester>,
    sender: Option<OwnSender>,
    ticket: Ticket,
    ended: Sender<Ticket>,
    settled: Sender<()>,
}

impl Caller for TrackedCaller {
    fn queued(&mut self) {
        self.requester.queued();
    }

    fn has_left(&self) -> bool {
        self.sender.as_ref().is_some_and(|sender| !(sender.is_waiting)())
    }

    fn started(&mut self) {
        self.requester.started();
    }

    fn ticked(&mut self, blackboard: &Blackboard) {
        self.requester.ticked(blackboard);
    }

    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        let _ = (self.ended.send(self.ticket), self.settled.send(()));
        self.requester.ended(report, blackboard);
    }
}
