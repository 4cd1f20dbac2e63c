//! What goes to the server, and in which order: few requests at a time, and cancels first.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{GoalTracker, TrackedGoal};
use crate::ros::clients::ErrorCode;
use crate::ros::clients::monitor::WINDOW;
use crate::ros::clients::pending_cancels::Gate;
use crate::ros::rcl::GoalId;

/// How long a cancel or a probe may go unanswered before it is taken for lost.
const RESEND: Duration = Duration::from_millis(500);

/// A kind of request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RequestKind {
    Goal,
    Cancel,
    /// The wait for a result, which takes no place in the window.
    Result,
    /// A repeated result request, which should be answered at once.
    Probe,
}

#[derive(Default)]
pub(super) struct Requests {
    pub cancels: VecDeque<GoalId>,
    pub probes: VecDeque<GoalId>,
    /// The goal that each request is about: at most one of each kind for a goal.
    about: HashMap<(RequestKind, i64), GoalId>,
    /// At most [`WINDOW`] requests, with the time at which each gives up its place.
    unanswered: Vec<(RequestKind, i64, Instant)>,
}

impl Requests {
    /// Frees a request's place, and gives its goal if that is still of interest.
    pub fn answered(&mut self, ask: RequestKind, number: i64) -> Option<GoalId> {
        self.unanswered.retain(|&(kind, sent, _)| (kind, sent) != (ask, number));
        self.about.remove(&(ask, number))
    }

    pub fn forget(&mut self, goal: &TrackedGoal) {
        for (ask, number) in [RequestKind::Goal, RequestKind::Cancel, RequestKind::Result, RequestKind::Probe]
            .into_iter()
            .zip(goal.numbers)
        {
            number.map(|number| self.about.remove(&(ask, number)));
        }
    }

    pub fn expire(&mut self, now: Instant) {
        self.unanswered.retain(|&(.., deadline)| now < deadline);
    }

    /// Frees every place, as nobody is left to answer.
    pub fn abandon(&mut self) {
        self.unanswered.clear();
    }

    fn note(&mut self, id: GoalId, goal: &mut TrackedGoal, ask: RequestKind, number: i64) {
        if let Some(earlier) = goal.numbers[ask as usize].replace(number) {
            self.about.remove(&(ask, earlier));
        }
        self.about.insert((ask, number), id);
        if ask != RequestKind::Result {
            let timeout = if ask == RequestKind::Goal { goal.options.timeout } else { RESEND };
            self.unanswered.push((ask, number, Instant::now() + timeout));
        }
    }
}

/// `first`, doubled for each of `tries`, up to 4 s.
pub(super) fn backoff(first: Duration, tries: u32) -> Duration {
    (first * (1 << tries.min(8))).min(Duration::from_secs(4))
}

impl GoalTracker {
    /// Sends whatever may go now. It never waits.
    pub fn send_due(&mut self) {
        // Readiness flickers while a second server comes or goes, which must not delay a cancel.
        while self.monitor.servers > 0 && self.requests.unanswered.len() < WINDOW {
            let Some(id) = self.requests.cancels.pop_front() else { break };
            self.ask(id, RequestKind::Cancel);
        }
        while self.has_room() {
            let Some(id) = self.requests.probes.pop_front() else { break };
            self.ask(id, RequestKind::Probe);
        }
        self.send_goals(false, &Gate::Open);
        if !self.order[1].is_empty() {
            self.send_goals(true, &self.pending_cancels.gate());
        }
    }

    /// One place is kept for cancels, so that slow acceptances cannot hold one back.
    fn has_room(&self) -> bool {
        self.monitor.ready && self.requests.unanswered.len() < WINDOW - 1
    }

    fn send_goals(&mut self, waits: bool, gate: &Gate) {
        while let Some(&id) = self.order[usize::from(waits)].front() {
            match gate {
                _ if !self.is_queued(id) => {}
                Gate::Closed(fault) => self.release(id, Some(fault.clone())),
                Gate::Open if self.has_room() => self.send_goal(id),
                Gate::Open | Gate::Wait => return,
            }
            self.order[usize::from(waits)].pop_front();
        }
    }

    fn send_goal(&mut self, id: GoalId) {
        let Some(queued) = self.queued.remove(&id) else { return };
        match self.monitor.channel.send_goal(&queued.request) {
            Ok(number) => {
                let mut goal = TrackedGoal::sent(&queued, self.pending_cancels.run());
                self.requests.note(id, &mut goal, RequestKind::Goal, number);
                self.goals.insert(id, goal);
            }
            Err(error) => {
                queued.owner.post(|updates| updates.end = Some(Err(ErrorCode::Failed.because(error))))
            }
        }
    }

    /// Sends a cancel or a result request, and plans its repeat.
    pub(super) fn ask(&mut self, id: GoalId, ask: RequestKind) {
        let Some(goal) = self.goals.get_mut(&id) else { return };
        let (client, now) = (&self.monitor.channel, Instant::now());
        let sent = if ask == RequestKind::Cancel {
            goal.cancel_at = Some(now + backoff(RESEND, goal.cancels));
            goal.cancels = goal.cancels.saturating_add(1);
            client.send_cancel(id)
        } else {
            goal.probes_left = goal.probes_left.saturating_sub(1);
            goal.probe_at = (goal.probes_left > 0).then(|| now + 2 * RESEND);
            client.send_result_request(id)
        };
        match sent {
            Ok(number) => self.requests.note(id, goal, ask, number),
            Err(error) => {
                log::warn!("Cannot send a request to `{}`, and will try again: {error:#}", self.monitor.name);
                goal.doubt(now + RESEND);
            }
        }
    }
}
