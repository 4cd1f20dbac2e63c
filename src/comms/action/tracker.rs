//! The goals of one action, and carrying out their transitions.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::deadlines::NEVER_ANSWERED;
use super::graph::KnownServer;
use super::halted::HaltedGoal;
use super::inherited::Inheritance;
use super::journal::{GoalEnd, OpenGoal};
use super::requests::{RequestKind, RequestTable, Retry};
use super::state::{GoalInput, GoalState};
use super::twins::CopySearch;
use super::{ActionClient, GoalMailbox, GoalOptions};
use crate::comms::availability::Availability;
use crate::comms::context::CommsContext;
use crate::comms::transport::{ActionChannel, Gid, GoalId, RequestNumber};
use crate::comms::{ErrorCode, RosError};
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::model::value::Value;

/// How many ended goals are remembered, in case another server turns out to be running one.
const MAX_ENDED: usize = 256;
/// The same, while the others may all still be running, or be accepted by a second server.
const MAX_ENDED_IN_DOUBT: usize = 4096;

#[derive(Default)]
pub(super) struct GoalTable {
    /// The goals that have not ended.
    pub goals: BTreeMap<GoalId, TrackedGoal>,
    /// The most recently ended goals, oldest first. A sign of life gets one cancelled.
    pub ended: VecDeque<(GoalId, TrackedGoal)>,
    /// The goals that are not yet sent, in order.
    pub queue: VecDeque<GoalId>,
    pub requests: RequestTable,
    pub availability: Availability,
    pub servers: BTreeMap<Gid, KnownServer>,
    /// When to act on a server that has gone.
    pub review_at: Option<Duration>,
    /// Set while a goal needs following, since no tree may hold the client by then.
    pub keep_alive: Option<Arc<ActionClient>>,
}

pub(super) struct TrackedGoal {
    pub state: GoalState,
    /// The message, until it is sent.
    pub message: Option<Value>,
    /// `None` once its leaf has let go, or has been told of its end.
    pub owner: Option<Arc<GoalMailbox>>,
    pub options: GoalOptions,
    pub series: GoalId,
    pub is_replaced: bool,
    pub run: RunHandle,
    /// The servers that may be running it, each with whether its last status listed it.
    pub hosts: Vec<(Gid, bool)>,
    /// The servers that have shown that they are not.
    pub cleared: Vec<Gid>,
    /// All the servers that its request may have reached, and when that was sent.
    pub receivers: Vec<Gid>,
    pub sent_at: Option<Duration>,
    pub search: CopySearch,
    /// Whether it was given up before any server had shown that it has it.
    pub is_unseen: bool,
    /// Whether it may have ended out of our sight. Its result is then asked for, ever more rarely.
    pub is_in_doubt: bool,
    /// When it entered its state, on its run's unpaused clock. The other times are steady.
    pub since: Duration,
    pub unconfirmed_at: Option<Duration>,
    /// Since when all servers have denied knowing it.
    pub unknown_since: Option<Duration>,
    pub cancel: Retry,
    pub probe: Retry,
    /// Its requests whose responses are still of interest.
    pub numbers: Vec<(RequestKind, RequestNumber)>,
    /// What the journal has, while that has it open.
    pub noted: Option<OpenGoal>,
    /// What the journal is to keep of a durable goal, once that is known.
    pub end: Option<GoalEnd>,
    /// Set if an earlier process sent it.
    pub inherited: Option<Inheritance>,
}

/// The locked table, and what a change to it needs.
pub(super) struct GoalTracker<'a> {
    pub table: &'a mut GoalTable,
    pub client: &'a Arc<ActionClient>,
    pub context: &'a CommsContext,
    pub channel: &'a dyn ActionChannel,
    /// On the steady clock.
    pub now: Duration,
    /// Whether a goal could go, but for its note in the journal.
    pub awaits_journal: bool,
}

impl GoalTracker<'_> {
    pub fn submit(
        &mut self,
        id: GoalId,
        message: Value,
        (options, run): (GoalOptions, RunHandle),
        series: GoalId,
        owner: Arc<GoalMailbox>,
    ) {
        if self.context.is_abandoned.load(Ordering::SeqCst) {
            return owner.post(|updates| updates.end = Some(Err(shutdown_error())));
        }
        let mut goal = TrackedGoal::new((options, run), series, self.now);
        (goal.message, goal.owner) = (Some(message), Some(owner));
        self.table.goals.insert(id, goal);
        self.table.queue.push_back(id);
        self.note_closed(id, || GoalEnd::Unsent);
        self.schedule(id);
    }

    /// Moves a goal to its next state, and does what that calls for.
    pub fn apply(&mut self, id: GoalId, input: GoalInput) {
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        let (before, (after, effects)) = (goal.state, goal.state.next(input));
        goal.state = after;
        if after != before {
            (goal.since, goal.unknown_since) = (goal.run.time(self.now).unpaused, None);
        }
        if let (GoalState::Sent, GoalState::Active, Some(owner)) = (before, after, &goal.owner) {
            owner.post(|updates| updates.is_accepted = true);
        }
        if !after.needs_cancel() {
            goal.cancel.at = None;
        }
        match (before.is_halted(), after.is_halted()) {
            (false, true) => self.add_halted(id),
            (true, false) => self.remove_halted(id),
            _ => {}
        }
        if after == GoalState::Ended {
            if before != GoalState::Queued {
                self.table.requests.ended_at = Some(self.now);
            }
            let has_other_host = before == GoalState::Collecting
                && input == GoalInput::Halt
                && !self.table.goals[&id].hosts.is_empty();
            self.retire(id, before);
            if has_other_host {
                self.revive(id, GoalInput::ServerBack);
            }
            return;
        }
        self.note_changes(id);
        if (before, after) == (GoalState::Sent, GoalState::Active) {
            self.doubt_if_host_is_missing(id);
        }
        if effects.cancel {
            self.queue_cancel(id);
        }
        if effects.ask_result {
            self.queue_probe(id);
        }
        if after != before {
            self.schedule(id);
        }
    }

    /// Takes a goal from its leaf, which gets `error`, and halts it.
    pub fn release(&mut self, id: GoalId, error: Option<RosError>) {
        self.fail(id, error);
        self.apply(id, GoalInput::Halt);
    }

    /// Takes a goal from its leaf, which gets `error`.
    pub fn fail(&mut self, id: GoalId, error: Option<RosError>) {
        let owner = self.table.goals.get_mut(&id).and_then(|goal| goal.owner.take());
        if let Some((owner, error)) = owner.zip(error) {
            owner.post(|updates| updates.end = Some(Err(error)));
        }
    }

    pub fn release_all(&mut self, error: &RosError) {
        for id in self.ids(|_| true) {
            self.release(id, Some(error.clone()));
        }
    }

    pub fn pause(&mut self, run: &RunHandle, stops_all: bool) {
        let is_stopped = |goal: &TrackedGoal| stops_all || goal.options.cancel_on_pause;
        for id in self.ids(|goal| goal.run == *run && goal.is_wanted_and_sent() && is_stopped(goal)) {
            if let Some(owner) = &self.table.goals[&id].owner {
                owner.post(|updates| updates.was_paused = true);
            }
            self.apply(id, GoalInput::Halt);
        }
    }

    pub fn finishing(&self, runs: &RunSet) -> Vec<String> {
        let is_paused = |run: &RunHandle| runs.contains(run) && run.is_paused();
        let ids = self
            .ids(|goal| goal.is_wanted_and_sent() && !goal.options.cancel_on_pause && is_paused(&goal.run));
        ids.into_iter().map(|id| self.label(id)).collect()
    }

    /// Follows a goal again that was taken to have ended. `input` must bring it out of that state.
    pub fn revive(&mut self, id: GoalId, input: GoalInput) {
        let index = self.table.ended.iter().position(|(ended, _)| *ended == id);
        let Some((_, mut goal)) = index.and_then(|index| self.table.ended.remove(index)) else { return };
        // Its server may still be deciding on it, so "unknown" proves as little as it did before.
        let is_undecided = goal.is_unseen && input == GoalInput::ServerBack;
        if is_undecided {
            goal.state = GoalState::Sent;
        }
        self.table.goals.insert(id, goal);
        self.apply(id, if is_undecided { GoalInput::Halt } else { input });
    }

    /// The IDs of the goals that pass a test.
    pub fn ids(&self, test: impl Fn(&TrackedGoal) -> bool) -> Vec<GoalId> {
        self.table.goals.iter().filter(|(_, goal)| test(goal)).map(|(id, _)| *id).collect()
    }

    pub fn label(&self, id: GoalId) -> String {
        format!("{} (goal {id})", self.client.address.name)
    }

    /// The kind and name of the server, for error messages.
    pub fn server(&self) -> String {
        format!("action server `{}`", self.client.address.name)
    }

    /// The error for a goal whose server is gone, or has forgotten it.
    pub fn lost(&self, id: GoalId, how: &str) -> RosError {
        let why = format!("the {} {how}", self.server());
        match self.table.goals.get(&id).and_then(|goal| goal.inherited) {
            Some(_) => self.unknown_outcome(&why),
            None => ErrorCode::ServerLost.because(why),
        }
    }

    pub fn rejected(&self) -> RosError {
        ErrorCode::Rejected.because(format!("`{}` rejected the goal", self.client.address.name))
    }

    /// Marks a halted goal as unconfirmed, and logs that with `why`.
    pub fn mark_unconfirmed(&mut self, id: GoalId, why: &str) {
        if let Some(goal) = self.table.goals.get_mut(&id) {
            goal.unconfirmed_at = None;
        }
        if let Some(label) = self.context.halted_goals.mark_unconfirmed(id) {
            log::warn!("{label} {why}");
            self.context.notify_runner();
        }
    }

    fn add_halted(&mut self, id: GoalId) {
        let (label, timeout) = (self.label(id), self.context.timeouts.lock().cancel);
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        goal.unconfirmed_at = Some(self.now + timeout);
        let (run, blocks_others) = (goal.run.clone(), goal.options.wait_for_cancel);
        let action = self.client.address.name.clone();
        let replaced_in = goal.is_replaced.then_some(goal.series);
        self.context
            .halted_goals
            .add(id, HaltedGoal { label, action, run, blocks_others, replaced_in, is_unconfirmed: false });
    }

    fn remove_halted(&mut self, id: GoalId) {
        let Some((halted, is_settled)) = self.context.halted_goals.remove(id) else { return };
        let goal = self.table.goals.get_mut(&id);
        let is_written_off = goal.is_some_and(|goal| {
            goal.unconfirmed_at = None;
            !goal.hosts.is_empty()
        });
        if halted.is_unconfirmed && !is_written_off {
            log::info!("{} is now confirmed to have ended.", halted.label);
        }
        if is_settled {
            self.context.notify_runner();
        }
    }

    fn forget_oldest(&mut self) {
        let ended = &mut self.table.ended;
        if ended.len() < MAX_ENDED {
            return;
        }
        let is_recent =
            |goal: &TrackedGoal| goal.sent_at.is_some_and(|time| self.now < time + NEVER_ANSWERED);
        let is_settled =
            |goal: &TrackedGoal| !(goal.may_have_copies() || goal.is_shared() && is_recent(goal));
        // A goal with hosts was written off, and is the most likely to come back.
        let first = |test: &dyn Fn(&TrackedGoal) -> bool| {
            ended.iter().position(|(_, goal)| goal.hosts.is_empty() && test(goal))
        };
        let oldest = first(&is_settled)
            .or_else(|| (ended.len() >= MAX_ENDED_IN_DOUBT).then(|| first(&|_| true).unwrap_or(0)));
        if let Some((_, goal)) = oldest.and_then(|index| ended.remove(index)) {
            self.table.requests.forget(goal.numbers.into_iter());
        }
    }

    fn retire(&mut self, id: GoalId, before: GoalState) {
        let end = self.table.goals.get(&id).and_then(|goal| goal.end.clone());
        self.note_closed(id, || {
            end.unwrap_or(if before == GoalState::Queued { GoalEnd::Unsent } else { GoalEnd::Unknown })
        });
        let Some(mut goal) = self.table.goals.remove(&id) else { return };
        if before == GoalState::Queued {
            return self.table.queue.retain(|queued| *queued != id);
        }
        // An acceptance may still come.
        goal.is_unseen =
            before.awaits_acceptance() && self.live_servers().all(|server| !goal.cleared.contains(&server));
        self.table
            .requests
            .forget(goal.numbers.extract_if(.., |(kind, _)| *kind != RequestKind::Goal || !goal.is_unseen));
        (goal.owner, goal.probe, goal.is_in_doubt) = (None, Retry::default(), false);
        // Only a copy on another server can bring it back.
        if !goal.is_shared() {
            goal.end = None;
        }
        goal.search_for_copies();
        self.forget_oldest();
        self.table.ended.push_back((id, goal));
    }
}

impl TrackedGoal {
    pub fn new((options, run): (GoalOptions, RunHandle), series: GoalId, now: Duration) -> Self {
        Self {
            state: GoalState::Queued,
            message: None,
            owner: None,
            options,
            series,
            is_replaced: false,
            since: run.time(now).unpaused,
            run,
            hosts: Vec::new(),
            cleared: Vec::new(),
            receivers: Vec::new(),
            sent_at: None,
            search: CopySearch::default(),
            is_unseen: false,
            is_in_doubt: false,
            unconfirmed_at: None,
            unknown_since: None,
            cancel: Retry::default(),
            probe: Retry::default(),
            numbers: Vec::new(),
            noted: None,
            end: None,
            inherited: None,
        }
    }

    /// Whether it is not sent because the cleanup of a subtree goes first.
    pub fn waits_for_cleanup(&self) -> bool {
        self.state == GoalState::Queued && self.options.wait_for_cancel && self.run.waits_for_cleanup()
    }

    fn is_wanted_and_sent(&self) -> bool {
        matches!(self.state, GoalState::Sent | GoalState::Active)
    }

    /// Notes that the hosts that pass `test` are not running it.
    pub fn clear_hosts(&mut self, test: impl Fn(Gid) -> bool) {
        self.cleared.extend(self.hosts.extract_if(.., |(host, _)| test(*host)).map(|(host, _)| host));
    }
}

/// What the leaves of an abandoned tree get.
pub(in crate::comms) fn shutdown_error() -> RosError {
    ErrorCode::Canceled.because("the node is shutting down")
}
