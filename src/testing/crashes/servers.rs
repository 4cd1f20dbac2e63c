//! The servers of a mission. They outlive the node, and note each step that they finish.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use crate::comms::transport::{
    ActionEvent, ActionRequest, CancelOutcome, Gid, GoalId, GoalStatus, RequestNumber, ServiceEvent,
};
use crate::model::value::{PortValue, Record, Value};
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, Peers, SimEvent, SimTransport};

/// An order, a server's name, and how many steps its leaf had made before.
pub(super) type MissionStep = (usize, String, i64);

const STOP_TIME: Duration = Duration::from_millis(30);

#[derive(Default)]
pub(super) struct MissionServers {
    pub seed: u64,
    pub finished: Vec<MissionStep>,
    pub has_overlap: bool,
    channels: BTreeMap<ChannelId, String>,
    goals: BTreeMap<GoalId, MissionGoal>,
    /// What is on its way to the node, in the order of its times.
    outbox: VecDeque<(Duration, ChannelId, SimEvent)>,
}

struct MissionGoal {
    step: MissionStep,
    status: GoalStatus,
    ends_at: Option<Duration>,
    result_requests: Vec<(ChannelId, RequestNumber)>,
}

impl MissionServers {
    pub fn open_goals(&self) -> usize {
        self.goals.values().filter(|goal| !goal.status.has_ended()).count()
    }

    pub fn has_goal(&self, id: GoalId) -> bool {
        self.goals.contains_key(&id)
    }

    /// The node has gone.
    pub fn disconnect(&mut self) {
        self.outbox.clear();
        self.goals.values_mut().for_each(|goal| goal.result_requests.clear());
    }

    /// As the watchdog does.
    pub fn cancel_all(&mut self, now: Duration) {
        self.goals.values_mut().for_each(|goal| _ = goal.cancel(now));
    }

    pub fn reboot(&mut self) {
        self.goals.clear();
    }

    fn step(&self, channel: ChannelId, message: &Value) -> MissionStep {
        let field = |name| i64::from_value(message.as_record().unwrap().get(name).unwrap()).unwrap();
        (field("order") as usize, self.channels[&channel].clone(), field("n"))
    }

    /// How long a step takes, whether it succeeds, and its reply.
    fn plan(&self, step: &MissionStep) -> (Duration, bool, Value) {
        let mut hasher = DefaultHasher::new();
        (self.seed, step).hash(&mut hasher);
        let mut rng = fastrand::Rng::with_seed(hasher.finish());
        let success = rng.u8(..6) > 0;
        let reply = Record::map([("success", success.into()), ("value", rng.i64(1..1000).into())]);
        (Duration::from_millis(rng.u64(0..150)), success, reply.into())
    }

    fn send(&mut self, time: Duration, channel: ChannelId, event: SimEvent) {
        let place = self.outbox.partition_point(|(other, ..)| *other <= time);
        self.outbox.insert(place, (time, channel, event));
    }

    fn on_action(
        &mut self,
        now: Duration,
        channel: ChannelId,
        (number, id): (RequestNumber, GoalId),
        request: ActionRequest,
    ) {
        let event = match (request, self.goals.get_mut(&id)) {
            (ActionRequest::Goal(message), _) => {
                let step = self.step(channel, &message);
                self.has_overlap |=
                    self.goals.values().any(|goal| goal.step == step && !goal.status.has_ended());
                let ends_at = (!step.1.contains("endless")).then(|| now + self.plan(&step).0);
                let goal =
                    MissionGoal { step, status: GoalStatus::Executing, ends_at, result_requests: Vec::new() };
                assert!(self.goals.insert(id, goal).is_none(), "an ID was used twice");
                ActionEvent::GoalResponse(number, true)
            }
            (ActionRequest::Cancel, goal) => ActionEvent::CancelResponse(
                number,
                goal.map_or(CancelOutcome::NotRunning, |goal| goal.cancel(now)),
            ),
            (ActionRequest::Result, Some(goal)) => return goal.result_requests.push((channel, number)),
            (ActionRequest::Result, None) => {
                ActionEvent::Result(number, GoalStatus::Unknown, Box::new(|| false.into()))
            }
        };
        self.send(now, channel, SimEvent::Action(event));
    }

    pub fn end_due_goals(&mut self, now: Duration) {
        let mut goals = std::mem::take(&mut self.goals);
        for goal in goals.values_mut() {
            let (_, success, result) = self.plan(&goal.step);
            if goal.ends_at.take_if(|time| *time <= now).is_some() {
                self.finished.extend((goal.status == GoalStatus::Executing).then(|| goal.step.clone()));
                goal.status = match goal.status {
                    GoalStatus::Canceling => GoalStatus::Canceled,
                    _ if success => GoalStatus::Succeeded,
                    _ => GoalStatus::Aborted,
                };
            }
            for (channel, number) in goal.result_requests.extract_if(.., |_| goal.status.has_ended()) {
                let result = result.clone();
                self.send(
                    now,
                    channel,
                    SimEvent::Action(ActionEvent::Result(number, goal.status, Box::new(|| result))),
                );
            }
        }
        self.goals = goals;
    }
}

impl MissionGoal {
    fn cancel(&mut self, now: Duration) -> CancelOutcome {
        if self.status != GoalStatus::Executing {
            return CancelOutcome::NotRunning;
        }
        (self.status, self.ends_at) = (GoalStatus::Canceling, Some(now + STOP_TIME));
        CancelOutcome::Agreed
    }
}

impl Peers for MissionServers {
    fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        let now = transport.now();
        match outgoing {
            Outgoing::Open(kind, address) => {
                self.channels.insert(channel, address.name);
                let event = match kind {
                    ChannelKind::Service => {
                        SimEvent::Service(ServiceEvent::Graph { servers: 1, is_ready: true })
                    }
                    _ => SimEvent::Action(ActionEvent::Graph { servers: vec![Gid([1; 16])], is_ready: true }),
                };
                transport.deliver(channel, event);
            }
            Outgoing::Request(number, request) => {
                let step = (self.channels[&channel] != "/guard").then(|| self.step(channel, &request));
                let (delay, _, reply) =
                    step.as_ref().map_or((STOP_TIME, true, request), |step| self.plan(step));
                self.finished.extend(step);
                self.send(
                    now + delay,
                    channel,
                    SimEvent::Service(ServiceEvent::Reply(number, Box::new(|| reply))),
                );
            }
            Outgoing::Action(number, id, request) => self.on_action(now, channel, (number, id), request),
            Outgoing::Close | Outgoing::Message(_) => {}
        }
    }

    fn deliver_due(&mut self, transport: &SimTransport) -> bool {
        self.end_due_goals(transport.now());
        let due = self.outbox.pop_front_if(|(time, ..)| *time <= transport.now());
        due.map(|(_, channel, event)| transport.deliver(channel, event)).is_some()
    }

    fn next_due(&self) -> Option<Duration> {
        self.goals
            .values()
            .filter_map(|goal| goal.ends_at)
            .chain(self.outbox.front().map(|(time, ..)| *time))
            .min()
    }
}
