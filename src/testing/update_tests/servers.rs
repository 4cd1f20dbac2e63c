//! Action servers whose goals end after a set time, and services that reply at once.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::comms::transport::{
    ActionEvent, ActionRequest, CancelOutcome, Gid, GoalId, GoalStatus, RequestNumber, ServiceEvent,
};
use crate::model::value::Value;
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, Peers, SimEvent, SimTransport};

/// How a goal ends: after how many milliseconds, with which status, and its result in JSON.
pub type GoalPlan = (u64, GoalStatus, String);
/// Takes the action's name, the goal and the goals before it.
pub type PlanGoal = Box<dyn Fn(&str, &Value, &[ServedGoal]) -> GoalPlan>;

pub struct ServedGoal {
    pub action: String,
    pub value: Value,
    pub status: GoalStatus,
    /// When it ended, or is to end.
    pub end: Duration,
    id: GoalId,
    channel: ChannelId,
    outcome: (GoalStatus, Value),
    result_request: Option<RequestNumber>,
}

/// A new goal aborts the server's last one, as in Nav2.
pub struct Servers {
    pub goals: Vec<ServedGoal>,
    /// How long everything that a server sends takes to arrive.
    pub latency: Duration,
    plan: PlanGoal,
    names: BTreeMap<ChannelId, String>,
    in_transit: Vec<(Duration, ChannelId, SimEvent)>,
}

pub fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

impl Servers {
    pub fn new(plan: PlanGoal) -> Self {
        let (goals, latency, names, in_transit) = Default::default();
        Self { goals, latency, plan, names, in_transit }
    }

    fn send(&mut self, now: Duration, channel: ChannelId, event: ActionEvent) {
        self.in_transit.push((now + self.latency, channel, SimEvent::Action(event)));
    }

    fn stop(&mut self, now: Duration, status: GoalStatus, which: impl Fn(&ServedGoal) -> bool) -> bool {
        let goal = self.goals.iter_mut().find(|goal| !goal.status.has_ended() && which(goal));
        goal.map(|goal| (goal.status, goal.end) = (status, now)).is_some()
    }

    fn serve(
        &mut self,
        now: Duration,
        channel: ChannelId,
        number: RequestNumber,
        id: GoalId,
        request: ActionRequest,
    ) {
        match request {
            ActionRequest::Goal(value) => {
                let action = self.names[&channel].clone();
                self.stop(now, GoalStatus::Aborted, |goal| goal.action == action);
                let (length, status, result) = (self.plan)(&action, &value, &self.goals);
                let (end, outcome) = (now + Duration::from_millis(length), (status, json(&result)));
                let status = GoalStatus::Executing;
                self.goals.push(ServedGoal {
                    action,
                    value,
                    status,
                    end,
                    id,
                    channel,
                    outcome,
                    result_request: None,
                });
                self.send(now, channel, ActionEvent::GoalResponse(number, true));
                if self.goals.len() < 3 {
                    let feedback = Box::new(|| json(r#"{"distance_to_goal": 1.5}"#));
                    self.send(now, channel, ActionEvent::Feedback(id, feedback));
                }
            }
            ActionRequest::Cancel => {
                let outcome = match self.stop(now, GoalStatus::Canceled, |goal| goal.id == id) {
                    true => CancelOutcome::Agreed,
                    false => CancelOutcome::NotRunning,
                };
                self.send(now, channel, ActionEvent::CancelResponse(number, outcome));
            }
            ActionRequest::Result => {
                self.goals.iter_mut().find(|goal| goal.id == id).unwrap().result_request = Some(number)
            }
        }
    }
}

impl Peers for Servers {
    fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        let now = transport.now();
        let event = match outgoing {
            Outgoing::Open(ChannelKind::Action, address) => {
                self.names.insert(channel, address.name[1..].into());
                let server = Gid([self.names.len() as u8; 16]);
                SimEvent::Action(ActionEvent::Graph { servers: vec![server], is_ready: true })
            }
            Outgoing::Open(ChannelKind::Service, _) => {
                SimEvent::Service(ServiceEvent::Graph { servers: 1, is_ready: true })
            }
            Outgoing::Request(number, _) => {
                SimEvent::Service(ServiceEvent::Reply(number, Box::new(|| json("{}"))))
            }
            Outgoing::Action(number, id, request) => return self.serve(now, channel, number, id, request),
            Outgoing::Open(..) | Outgoing::Close | Outgoing::Message(_) => return,
        };
        self.in_transit.push((now, channel, event));
    }

    fn deliver_due(&mut self, transport: &SimTransport) -> bool {
        let now = transport.now();
        for goal in self.goals.iter_mut().filter(|goal| goal.end <= now) {
            if !goal.status.has_ended() {
                goal.status = goal.outcome.0;
            }
            if let Some(number) = goal.result_request.take() {
                let result = goal.outcome.1.clone();
                let event = ActionEvent::Result(number, goal.status, Box::new(|| result));
                self.in_transit.push((now + self.latency, goal.channel, SimEvent::Action(event)));
            }
        }
        let due = self.in_transit.extract_if(.., |(time, ..)| *time <= now);
        due.map(|(_, channel, event)| transport.deliver(channel, event)).count() > 0
    }

    fn next_due(&self) -> Option<Duration> {
        let ends = self.goals.iter().filter(|goal| !goal.status.has_ended()).map(|goal| goal.end);
        self.in_transit.iter().map(|(time, ..)| *time).chain(ends).min()
    }
}
