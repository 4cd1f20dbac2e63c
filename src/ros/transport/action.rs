//! An action client.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::channel::{ChannelHandle, PeerState, RclEntity};
use super::sender::RequestSender;
use super::server_exit::{ExitDetector, ExitEvidence};
use super::{EntityOptions, EventSink, SendGate, is_news};
use crate::comms::transport::{ActionChannel, ActionEvent, ActionRequest, Gid, GoalId, RequestNumber};
use crate::ros::rcl::{ActionType, HelperNode, RawActionClient, Waitable};

/// Each status message lists all of a server's recent goals, so they are read no more often than this.
const STATUS_PERIOD: Duration = Duration::from_millis(100);

pub(super) struct ActionEntity {
    client: RawActionClient,
    sender: RequestSender,
    sink: EventSink<ActionEvent>,
    exits: Arc<ExitDetector>,
    gate: Option<Arc<dyn SendGate>>,
    evidence: ExitEvidence,
    /// The servers, and whether they were ready.
    reported: Mutex<Option<(Vec<Gid>, bool)>>,
    statuses_at: Mutex<Duration>,
}

impl ActionEntity {
    pub fn new(
        options: EntityOptions<ActionEvent>,
        exits: Arc<ExitDetector>,
        gate: Option<Arc<dyn SendGate>>,
    ) -> Result<Self> {
        let EntityOptions { node, address, sink, first_number } = options;
        let client = RawActionClient::new(node, &address.name, &ActionType::load(&address.type_name)?)?;
        let (sender, evidence) = (RequestSender::new(first_number), ExitEvidence::new(&client.clients()[0]));
        Ok(Self {
            client,
            sender,
            sink,
            exits,
            gate,
            evidence,
            reported: Mutex::default(),
            statuses_at: Mutex::default(),
        })
    }

    fn take_statuses(&self, now: Duration) -> Result<()> {
        *self.statuses_at.lock() = now + STATUS_PERIOD;
        for (sender, statuses) in self.client.take_statuses()? {
            // On some middlewares, a message names its publisher by another ID than the graph does.
            self.sink.report(ActionEvent::Statuses(self.exits.knows(sender).then_some(sender), statuses));
        }
        Ok(())
    }
}

impl RclEntity for ActionEntity {
    fn add_sources<'a>(&'a self, sources: &mut Vec<Waitable<'a>>, now: Duration) -> Option<Duration> {
        let [others @ .., statuses] = self.client.sources();
        let later = Some(*self.statuses_at.lock()).filter(|time| now < *time);
        sources.extend(others.into_iter().chain(later.is_none().then_some(statuses)));
        later
    }

    fn take(&self, ready: &[bool], now: Duration) -> Result<()> {
        let [goals, cancels, results, feedback, statuses] =
            std::array::from_fn(|at| ready.get(at) == Some(&true));
        let (client, sink, number) = (&self.client, &self.sink, |sequence| self.sender.number(sequence));
        // If a watchdog has cancelled the goals, their runs must learn that before their leaves do.
        if let Some(gate) = self.gate.as_ref().filter(|_| results || statuses) {
            let _ = gate.check();
        }
        if goals {
            sink.report_all(
                || client.take_goal_response(),
                |(at, accepted)| ActionEvent::GoalResponse(number(at), accepted),
            )?;
        }
        if cancels {
            sink.report_all(
                || client.take_cancel_response(),
                |(at, outcome)| ActionEvent::CancelResponse(number(at), outcome),
            )?;
        }
        // A goal's last feedback goes before its result.
        if feedback || results {
            sink.report_all(
                || client.take_feedback(),
                |(id, message)| ActionEvent::Feedback(id, Box::new(move || message.field("feedback"))),
            )?;
        }
        if results {
            sink.report_all(
                || client.take_result(),
                |(at, status, message)| {
                    ActionEvent::Result(number(at), status, Box::new(move || message.field("result")))
                },
            )?;
        }
        if statuses { self.take_statuses(now) } else { Ok(()) }
    }

    fn look(&self, _: Duration, is_needed: bool) -> Result<PeerState> {
        let servers = self.client.server_ids()?;
        let is_ready = !servers.is_empty() && self.is_ready();
        // Exits go first, so that no waiting goal is taken to have reached a dead server.
        for event in self.exits.look(&servers, &self.evidence, is_needed)? {
            self.sink.report(event);
        }
        let state = PeerState::of_client(servers.len(), is_ready);
        if is_news(&self.reported, &(servers.clone(), is_ready)) {
            self.sink.report(ActionEvent::Graph { servers, is_ready });
        }
        let is_incompatible = state != PeerState::Absent && self.client.has_incompatible_server()?;
        Ok(if is_incompatible { PeerState::Incompatible } else { state })
    }

    fn report_replacement(&self) {
        self.sink.report(ActionEvent::Reconnected);
    }

    fn is_ready(&self) -> bool {
        self.client.is_ready()
    }

    fn sees_any(&self, servers: &[Gid]) -> Result<bool> {
        Ok(self.client.server_ids()?.iter().any(|server| servers.contains(server)))
    }

    fn has_server_on(&self, node: &HelperNode) -> Result<bool> {
        Ok(self.client.clients()[0].servers_known_to(node)? > 0)
    }
}

impl ActionChannel for ChannelHandle {
    fn set_missing(&self, servers: Vec<Gid>) {
        self.set_missing_servers(servers);
    }

    fn send(&self, id: GoalId, request: ActionRequest) -> Result<RequestNumber> {
        let entity = self.entity::<ActionEntity>()?;
        if let ActionRequest::Goal(_) = request {
            self.check_gate()?;
        }
        let (index, message) = entity.client.request(id, request)?;
        entity.sender.send(&entity.client.clients()[index], index, message)
    }
}
