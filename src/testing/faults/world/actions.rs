//! Action servers, as rclcpp and rclpy behave, and another client of theirs.

use super::network::{Inbound, ReplyAddress, RequestBody, ResponseBody};
use super::{PeerTimer, World, WorldEvent, id_of};
use crate::comms::transport::{ActionRequest, CancelOutcome, GoalId, GoalStatus, RequestNumber};
use crate::testing::faults::Millis;
use crate::testing::faults::history::Fact;
use crate::testing::faults::trees::LeafKind;
use crate::testing::sim::ChannelId;

pub(super) struct ServerGoal {
    status: GoalStatus,
    refuses_until: Option<Millis>,
    /// The result requests that it answers at its end.
    pub waiting: Vec<ReplyAddress>,
}

pub enum GoalTimer {
    Decide(ReplyAddress),
    Feedback,
    Finish,
    Stop,
    Forget,
}

impl World {
    pub(super) fn send_action_request(
        &mut self,
        channel: ChannelId,
        number: RequestNumber,
        id: GoalId,
        request: ActionRequest,
    ) {
        let (fact, body) = match (request, self.goals.get(&id).copied()) {
            (ActionRequest::Goal(message), _) => {
                let goal = self.history.goals.len();
                assert!(self.goals.insert(id, goal).is_none(), "a goal was sent twice");
                (Fact::GoalSent { goal, attempt: id_of(&message).unwrap() }, RequestBody::Goal(id))
            }
            (ActionRequest::Cancel, Some(goal)) => (Fact::CancelSent { goal }, RequestBody::Cancel(id)),
            (ActionRequest::Result, Some(goal)) => (Fact::ResultAsked { goal }, RequestBody::Result(id)),
            (_, None) => return self.record(Fact::AskedAboutUnknownGoal),
        };
        self.record(fact);
        self.send_to_peers(channel, number, body);
    }

    /// A server does not know a goal until it has decided to accept it.
    pub(super) fn take_goal(&mut self, peer: usize, id: GoalId, from: ReplyAddress) {
        self.record(Fact::GoalReceived { goal: self.goals[&id], peer });
        self.answer_later(peer, PeerTimer::Goal(id, GoalTimer::Decide(from)));
    }

    pub(super) fn take_cancel(&mut self, peer: usize, id: GoalId, from: ReplyAddress) {
        let (now, process) = (self.now(), &mut self.peers[peer]);
        let outcome = match process.goals.get_mut(&id).filter(|goal| goal.status == GoalStatus::Executing) {
            None => CancelOutcome::NotRunning,
            Some(goal) => match now < *goal.refuses_until.get_or_insert(now + process.habits.refuses_for) {
                true if !self.is_healed => CancelOutcome::Refused,
                _ => CancelOutcome::Agreed,
            },
        };
        self.respond(peer, from, ResponseBody::Cancel(outcome));
        if outcome == CancelOutcome::Agreed {
            self.begin_stop(peer, id);
        }
    }

    pub(super) fn take_result_request(&mut self, peer: usize, id: GoalId, from: ReplyAddress) {
        match self.peers[peer].goals.get_mut(&id) {
            Some(goal) if !goal.status.has_ended() => goal.waiting.push(from),
            goal => {
                let status = goal.map_or(GoalStatus::Unknown, |goal| goal.status);
                self.respond(peer, from, ResponseBody::Result(id, status));
            }
        }
    }

    pub(super) fn start_other_goal(&mut self, peer: usize, work: Millis) {
        if self.peers[peer].name.is_action() {
            self.start_goal(
                peer,
                GoalId((u128::MAX - self.history.facts.len() as u128).to_be_bytes()),
                Some(work),
            );
        }
    }

    pub(super) fn cancel_all_goals(&mut self, peer: usize) {
        for id in self.goals_on(peer, |status| status == GoalStatus::Executing) {
            self.begin_stop(peer, id);
        }
    }

    /// The process has ended.
    pub(super) fn end_all_goals(&mut self, peer: usize) {
        for id in self.goals_on(peer, |status| !status.has_ended()) {
            self.record_of(id, |goal| Fact::GoalEnded { goal, peer, status: GoalStatus::Unknown });
        }
    }

    pub(super) fn on_goal_timer(&mut self, peer: usize, id: GoalId, timer: GoalTimer) {
        let habits = self.peers[peer].habits;
        let is_running = self.peers[peer].goals.get(&id).is_some_and(|goal| !goal.status.has_ended());
        match timer {
            GoalTimer::Decide(from) => {
                let is_accepted = !self.chance(habits.rejects);
                self.respond(peer, from, ResponseBody::Goal(id, is_accepted));
                let leaf = self.history.leaf_of(&self.history.goals[self.goals[&id]]);
                if let (true, LeafKind::SendGoal { work, .. }) = (is_accepted, leaf.kind) {
                    self.start_goal(peer, id, work);
                }
            }
            GoalTimer::Forget => drop(self.peers[peer].goals.remove(&id)),
            _ if !is_running => {}
            GoalTimer::Feedback => {
                for channel in self.channels_of(self.peers[peer].name) {
                    self.send_to_node(peer, channel, Inbound::Feedback(id));
                }
                if habits.period > 0 && !self.is_healed {
                    self.goal_timer(habits.period, peer, id, GoalTimer::Feedback);
                }
            }
            GoalTimer::Finish if self.chance(habits.stalls) => {}
            GoalTimer::Finish if self.chance(habits.aborts) => self.end_goal(peer, id, GoalStatus::Aborted),
            GoalTimer::Finish => self.end_goal(peer, id, GoalStatus::Succeeded),
            GoalTimer::Stop => self.end_goal(peer, id, GoalStatus::Canceled),
        }
    }

    pub(super) fn send_statuses(&mut self, peer: usize, channel: ChannelId) {
        let statuses = self.peers[peer].goals.iter().map(|(id, goal)| (*id, goal.status)).collect();
        self.send_to_node(peer, channel, Inbound::Statuses(statuses));
    }

    fn start_goal(&mut self, peer: usize, id: GoalId, work: Option<Millis>) {
        let goal = ServerGoal { status: GoalStatus::Accepted, refuses_until: None, waiting: Vec::new() };
        self.peers[peer].goals.insert(id, goal);
        self.record_of(id, |goal| Fact::GoalStarted { goal, peer });
        self.set_status(peer, id, GoalStatus::Executing);
        if self.peers[peer].habits.period > 0 {
            self.goal_timer(0, peer, id, GoalTimer::Feedback);
        }
        if let Some(work) = work {
            self.goal_timer(work, peer, id, GoalTimer::Finish);
        }
    }

    fn begin_stop(&mut self, peer: usize, id: GoalId) {
        self.record_of(id, |goal| Fact::GoalStopping { goal, peer });
        self.set_status(peer, id, GoalStatus::Canceling);
        self.goal_timer(self.peers[peer].habits.stop_time, peer, id, GoalTimer::Stop);
    }

    fn end_goal(&mut self, peer: usize, id: GoalId, status: GoalStatus) {
        self.record_of(id, |goal| Fact::GoalEnded { goal, peer, status });
        for to in std::mem::take(&mut self.peers[peer].goals.get_mut(&id).unwrap().waiting) {
            self.respond(peer, to, ResponseBody::Result(id, status));
        }
        self.set_status(peer, id, status);
        self.goal_timer(self.peers[peer].habits.keeps_result, peer, id, GoalTimer::Forget);
    }

    fn set_status(&mut self, peer: usize, id: GoalId, status: GoalStatus) {
        self.peers[peer].goals.get_mut(&id).unwrap().status = status;
        for channel in self.channels_of(self.peers[peer].name) {
            self.send_statuses(peer, channel);
        }
    }

    fn goals_on(&self, peer: usize, test: fn(GoalStatus) -> bool) -> Vec<GoalId> {
        self.peers[peer].goals.iter().filter(|(_, goal)| test(goal.status)).map(|(id, _)| *id).collect()
    }

    fn goal_timer(&mut self, time: Millis, peer: usize, id: GoalId, timer: GoalTimer) {
        self.after(time, WorldEvent::Timer(peer, PeerTimer::Goal(id, timer)));
    }

    /// Records a fact about a goal, unless that is another client's.
    fn record_of(&mut self, id: GoalId, fact: impl FnOnce(usize) -> Fact) {
        if let Some(&goal) = self.goals.get(&id) {
            self.record(fact(goal));
        }
    }
}
