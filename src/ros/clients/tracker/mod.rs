//! Follows the goals on one action server, from before they are sent until they have ended.
//!
//! Only a result or a status proves that a goal has ended; the answer to a cancel never does. This
//! file has the states, and the rest is split by cause: what we send, what the server answers, and
//! what time and the graph reveal.

mod answers;
mod requests;
mod watch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::goals::GoalMailbox;
use super::monitor::ServerMonitor;
use super::pending_cancels::PendingCancels;
use super::{GoalOptions, RosError};
use crate::ros::rcl::{ActionClient, GoalId, Message};
use requests::{RequestKind, Requests};

/// How many goals that are believed to be over are remembered, in case they are not.
const MAX_DORMANT: usize = 1024;

pub(super) struct GoalTracker {
    pub monitor: ServerMonitor<ActionClient>,
    pending_cancels: Arc<PendingCancels>,
    /// Goals that are not yet sent. An ID in `order` whose goal was withdrawn is skipped.
    queued: HashMap<GoalId, QueuedGoal>,
    /// Those that need not wait for halted goals, and those that do.
    order: [VecDeque<GoalId>; 2],
    /// Goals that the server may be running.
    goals: HashMap<GoalId, TrackedGoal>,
    /// Goals whose server exited or does not know them. Any sign of life gets them cancelled.
    dormant: VecDeque<(GoalId, TrackedGoal)>,
    requests: Requests,
    /// When the server last sent anything.
    heard: Instant,
    pinged: Instant,
    polled: Instant,
    /// When this process last came out of a stall, after which old messages look new.
    stalled: Option<Instant>,
    statuses_read: Instant,
    /// Statuses are read until then even with no goal, as a server that returns may list a dormant one.
    alert_until: Instant,
}

struct QueuedGoal {
    request: Message,
    options: GoalOptions,
    owner: Arc<GoalMailbox>,
    since: Instant,
}

struct TrackedGoal {
    /// `None` once its leaf has let go. It is then in the ledger, unless it is dormant.
    owner: Option<Arc<GoalMailbox>>,
    options: GoalOptions,
    /// The run that sent it.
    run: u64,
    accepted: bool,
    /// When it was sent, and later when it was accepted.
    since: Instant,
    /// The number of the latest request of each [`RequestKind`].
    numbers: [Option<i64>; 4],
    cancel_at: Option<Instant>,
    cancels: u32,
    /// When to ask for the result again, and how many more times if nothing comes.
    probe_at: Option<Instant>,
    probes_left: u32,
    /// How many times in a row the server did not know it.
    unknown: u32,
}

impl GoalTracker {
    pub fn new(monitor: ServerMonitor<ActionClient>, pending_cancels: Arc<PendingCancels>) -> Self {
        let now = Instant::now();
        Self {
            monitor,
            pending_cancels,
            queued: HashMap::default(),
            order: Default::default(),
            goals: HashMap::default(),
            dormant: VecDeque::new(),
            requests: Requests::default(),
            heard: now,
            pinged: now,
            polled: now,
            stalled: None,
            statuses_read: now,
            alert_until: now,
        }
    }

    pub fn submit(&mut self, id: GoalId, request: Message, options: GoalOptions, owner: Arc<GoalMailbox>) {
        self.queued.insert(id, QueuedGoal { request, options, owner, since: Instant::now() });
        self.order[usize::from(options.waits)].push_back(id);
        self.send_due();
    }

    pub fn is_queued(&self, id: GoalId) -> bool {
        self.queued.contains_key(&id)
    }

    pub fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.goals.is_empty()
    }

    pub fn owes_cancel(&self) -> bool {
        let is_owed = |goal: &TrackedGoal| !goal.accepted || goal.cancel_at.is_some();
        self.monitor.servers > 0 && (!self.requests.cancels.is_empty() || self.goals.values().any(is_owed))
    }

    /// Takes a goal from its owner, who is told of `fault`, and has it cancelled. It is idempotent.
    pub fn release(&mut self, id: GoalId, fault: Option<RosError>) {
        let owner = self.queued.remove(&id).map(|queued| queued.owner).or_else(|| {
            let goal = self.goals.get_mut(&id)?;
            let owner = goal.owner.take()?;
            let reachable = self.monitor.servers > 0;
            self.pending_cancels.open(id, &self.monitor.name, goal.run, goal.options.holds_others, reachable);
            // A cancel that overtakes its goal is refused, so that one waits for the acceptance.
            if goal.accepted {
                self.requests.cancels.push_back(id);
            }
            Some(owner)
        });
        if let Some((owner, fault)) = owner.zip(fault) {
            owner.post(|updates| updates.end = Some(Err(fault)));
        }
    }

    pub fn release_all(&mut self, fault: &RosError) {
        for id in self.queued.keys().chain(self.goals.keys()).copied().collect::<Vec<_>>() {
            self.release(id, Some(fault.clone()));
        }
    }

    /// Forgets a goal that is known to be over, and gives its owner.
    fn finish(&mut self, id: GoalId) -> Option<Arc<GoalMailbox>> {
        let goal = self.goals.remove(&id)?;
        self.requests.forget(&goal);
        self.pending_cancels.close(id);
        goal.owner
    }

    /// Stops following a goal that is believed to be over, and gives its owner.
    fn shelve(&mut self, id: GoalId) -> Option<Arc<GoalMailbox>> {
        let mut goal = self.goals.remove(&id)?;
        self.pending_cancels.close(id);
        if self.dormant.len() == MAX_DORMANT {
            self.dormant.pop_front().inspect(|(_, oldest)| self.requests.forget(oldest));
        }
        let owner = goal.owner.take();
        self.dormant.push_back((id, goal));
        owner
    }

    /// Notes that the server has the goal, even one that was believed to be over.
    fn mark_accepted(&mut self, id: GoalId) {
        if !self.goals.contains_key(&id) {
            let at = self.dormant.iter().position(|(dormant, _)| *dormant == id);
            let Some((_, goal)) = at.and_then(|at| self.dormant.remove(at)) else { return };
            self.pending_cancels.open(id, &self.monitor.name, goal.run, goal.options.holds_others, true);
            self.goals.insert(id, TrackedGoal { accepted: false, ..goal });
        }
        let Some(goal) = self.goals.get_mut(&id).filter(|goal| !goal.accepted) else { return };
        (goal.accepted, goal.since, goal.unknown) = (true, Instant::now(), 0);
        match &goal.owner {
            Some(owner) => owner.post(|updates| updates.accepted = true),
            None => self.requests.cancels.push_back(id),
        }
        self.ask(id, RequestKind::Result);
    }
}

impl TrackedGoal {
    fn sent(queued: &QueuedGoal, run: u64) -> Self {
        Self {
            owner: Some(queued.owner.clone()),
            options: queued.options,
            run,
            accepted: false,
            since: Instant::now(),
            numbers: [None; 4],
            cancel_at: None,
            cancels: 0,
            probe_at: None,
            probes_left: 0,
            unknown: 0,
        }
    }

    /// Has the result asked for again. A server that has lost the goal says so at once.
    fn doubt(&mut self, at: Instant) {
        self.probe_at.get_or_insert(at);
        self.probes_left = 3;
    }
}
