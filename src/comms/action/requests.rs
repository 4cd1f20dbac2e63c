//! What goes to the server, and in which order: few requests at a time, and cancels first.
//!
//! A healthy goal costs two requests. Nothing else is sent without a cause, because every client of a
//! server receives all its responses, and extra ones can push another client's out of its queue.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::journal::GoalEnd;
use super::state::{GoalInput, GoalState};
use super::tracker::{GoalTracker, TrackedGoal};
use crate::comms::ErrorCode;
use crate::comms::availability::WINDOW;
use crate::comms::transport::{ActionRequest, GoalId, RequestNumber};
use crate::engine::run_handle::RunHandle;

/// How long a cancel or a probe may go without a response before it is taken for lost.
pub(super) const RESEND: Duration = Duration::from_millis(500);
/// The first wait before a request is repeated that was answered, but not as hoped.
pub(super) const RETRY: Duration = Duration::from_millis(100);
/// The longest wait between two tries.
const MAX_BACKOFF: Duration = Duration::from_secs(4);
/// How many requests of one kind may still be answered for one goal.
const MAX_NUMBERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RequestKind {
    Goal,
    Cancel,
    Result,
}

/// When to repeat a request.
#[derive(Clone, Copy, Default)]
pub(super) struct Retry {
    pub at: Option<Duration>,
    pub tries: u32,
    /// Whether the last try has had no response.
    pub is_unanswered: bool,
}

impl Retry {
    /// Plans the next try, after `first` doubled for each earlier one, and returns its time.
    pub fn back_off(&mut self, first: Duration, now: Duration) -> Duration {
        *self.at.insert(now + (first * (1 << self.tries.saturating_sub(1).min(8))).min(MAX_BACKOFF))
    }

    /// Plans the next try for `time`, unless it is planned earlier, and returns its time.
    pub fn by(&mut self, time: Duration) -> Duration {
        *self.at.insert(self.at.map_or(time, |planned| planned.min(time)))
    }

    /// Like [`Retry::back_off`] with no longest wait, for a request that a server may keep until the goal ends.
    pub fn back_off_slowly(&mut self, now: Duration) -> Duration {
        *self.at.insert(now + RESEND * (2 << self.tries.min(16)))
    }
}

pub(super) struct SentRequest {
    pub goal: GoalId,
    /// How many servers have yet to say that they are not running the goal. `None` once the servers have changed.
    pub denials_left: Option<usize>,
}

#[derive(Default)]
pub(super) struct RequestTable {
    /// The goals whose cancel is due for the first time, whose cancel is due again, and whose result is.
    cancels: VecDeque<GoalId>,
    pub repeats: VecDeque<GoalId>,
    probes: VecDeque<GoalId>,
    /// Each stays until its goal ends, since several servers may answer it.
    pub sent: BTreeMap<(RequestKind, RequestNumber), SentRequest>,
    /// At most [`WINDOW`] requests of each kind, with the time at which each gives up its place.
    pub window: Vec<(RequestKind, RequestNumber, Duration)>,
    /// Whether a request has gone unanswered, with nothing received since.
    pub is_silent: bool,
    /// When the last response came.
    pub answered_at: Duration,
    /// When a goal that was sent has last ended.
    pub ended_at: Option<Duration>,
}

impl RequestTable {
    pub fn forget(&mut self, numbers: impl Iterator<Item = (RequestKind, RequestNumber)>) {
        for key in numbers {
            self.sent.remove(&key);
        }
    }

    /// Remembers a request that has gone out to this many servers.
    pub fn note(
        &mut self,
        id: GoalId,
        goal: &mut TrackedGoal,
        key: (RequestKind, RequestNumber),
        servers: usize,
    ) {
        if goal.numbers.iter().filter(|(other, _)| *other == key.0).count() == MAX_NUMBERS {
            self.forget(goal.numbers.extract_if(.., |(other, _)| *other == key.0).take(1));
        }
        goal.numbers.push(key);
        self.sent.insert(key, SentRequest { goal: id, denials_left: Some(servers) });
    }

    /// Counts a response that says that its server is not running the goal. Returns whether all now have.
    pub fn count_denial(&mut self, kind: RequestKind, number: RequestNumber) -> bool {
        let Some(left) = self.sent.get_mut(&(kind, number)).map(|request| &mut request.denials_left) else {
            return false;
        };
        *left = left.and_then(|left| left.checked_sub(1));
        *left == Some(0)
    }

    /// A server has a queue for each kind of request, so no kind holds up another.
    fn places_taken(&self, kind: RequestKind) -> usize {
        self.window.iter().filter(|(other, ..)| *other == kind).count()
    }

    /// Half of the places are kept for the cancels of halted goals.
    pub fn has_room_for_copies(&self) -> bool {
        self.places_taken(RequestKind::Cancel) < WINDOW / 2
    }

    /// Frees the places of requests that are taken for lost, and returns when the next will be.
    pub fn expire(&mut self, now: Duration) -> Option<Duration> {
        // A server that has the goal answers a result request only at its end.
        let expired = self.window.extract_if(.., |(.., until)| *until <= now);
        self.is_silent |= expired.filter(|(kind, ..)| *kind != RequestKind::Result).count() > 0;
        self.window.iter().map(|(.., until)| *until).min()
    }
}

impl GoalTracker<'_> {
    /// Frees the place of a request that was answered, and returns its goal if that is still followed.
    pub fn answered(&mut self, kind: RequestKind, number: RequestNumber) -> Option<GoalId> {
        let requests = &mut self.table.requests;
        (requests.is_silent, requests.answered_at) = (false, self.now);
        requests.window.retain(|&(its_kind, its_number, _)| (its_kind, its_number) != (kind, number));
        requests.sent.get(&(kind, number)).map(|request| request.goal)
    }

    pub fn queue_cancel(&mut self, id: GoalId) {
        if let Some(goal) = self.table.goals.get_mut(&id) {
            goal.cancel = Retry::default();
            self.table.requests.cancels.push_back(id);
        }
    }

    /// Sends a cancel that still waits for its turn, since the graph can be wrong about what is in reach.
    pub fn send_first_cancel(&mut self, id: GoalId) {
        if self.table.requests.cancels.contains(&id) {
            self.send(id, RequestKind::Cancel);
        }
    }

    /// Has the result asked for.
    pub fn queue_probe(&mut self, id: GoalId) {
        let probes = &mut self.table.requests.probes;
        probes.retain(|queued| *queued != id);
        // A goal that has ended is answered at once, and its leaf is waiting.
        match self.table.goals.get(&id).is_some_and(|goal| goal.state == GoalState::Collecting) {
            true => probes.push_front(id),
            false => probes.push_back(id),
        }
    }

    /// Sends whatever may go now. It never waits.
    pub fn send_due(&mut self) {
        // Cancels do not wait for the graph, which can be wrong about what is in reach.
        while self.table.requests.places_taken(RequestKind::Cancel) < WINDOW {
            let requests = &mut self.table.requests;
            // A frozen server's queue is left to its other clients.
            let may_repeat = !requests.is_silent || requests.places_taken(RequestKind::Cancel) == 0;
            let next = requests.cancels.pop_front().or_else(|| requests.repeats.pop_front_if(|_| may_repeat));
            let Some(id) = next else { break };
            if self
                .table
                .goals
                .get(&id)
                .is_some_and(|goal| goal.state.needs_cancel() && goal.cancel.at.is_none())
            {
                self.send(id, RequestKind::Cancel);
            }
        }
        while self.table.requests.places_taken(RequestKind::Result) < WINDOW {
            let Some(id) = self.table.requests.probes.pop_front() else { break };
            self.probe(id);
        }
        self.send_goals();
        let is_searching = self.cancel_copies();
        let table = &mut *self.table;
        // A goal that was written off is cancelled if its server returns.
        let is_busy = is_searching
            || !table.goals.is_empty()
            || table.ended.iter().any(|(_, goal)| !goal.hosts.is_empty());
        if is_busy != table.keep_alive.is_some() {
            table.keep_alive = is_busy.then(|| self.client.clone());
            self.channel.set_needed(is_busy);
        }
    }

    /// The label of a halted goal that keeps a queued one from being sent.
    pub fn blocker(&self, id: GoalId) -> Option<String> {
        let goal = self.table.goals.get(&id).filter(|goal| goal.options.wait_for_cancel)?;
        self.context.halted_goals.blocker(goal.series, &goal.run, self.client)
    }

    pub fn has_blocked_goal(&self, run: &RunHandle) -> bool {
        self.table.queue.iter().any(|id| {
            self.table.goals[id].run == *run
                && !self.table.goals[id].waits_for_cleanup()
                && self.blocker(*id).is_some()
        })
    }

    /// Sends a request, and plans its repeat. Returns its number, unless the middleware refused it.
    fn send(&mut self, id: GoalId, kind: RequestKind) -> Option<RequestNumber> {
        let (now, servers) = (self.now, self.table.availability.servers);
        let goal = self.table.goals.get_mut(&id)?;
        // A new client may not be open yet. The requests are made again when it finds the goal's server.
        if goal.awaits_discovery(now) && servers == 0 {
            return None;
        }
        let request = match kind {
            RequestKind::Goal => ActionRequest::Goal(goal.message.take()?),
            RequestKind::Result => ActionRequest::Result,
            RequestKind::Cancel => {
                (goal.cancel.tries, goal.cancel.is_unanswered) = (goal.cancel.tries.saturating_add(1), true);
                self.channel.wake_at(goal.cancel.back_off(RESEND, now));
                ActionRequest::Cancel
            }
        };
        let number = match self.channel.send(id, request) {
            Ok(number) => number,
            Err(error) if kind == RequestKind::Goal => {
                self.release(id, Some(ErrorCode::Failed.because(error)));
                return None;
            }
            Err(error) => {
                log::warn!(
                    "Cannot send a request to `{}`, and will try again: {error:#}",
                    self.client.address.name
                );
                self.channel.wake_at(*goal.probe.at.get_or_insert(now + RESEND));
                return None;
            }
        };
        self.table.requests.note(id, goal, (kind, number), servers);
        self.take_place(
            kind,
            number,
            if kind == RequestKind::Goal { self.context.server_timeout() } else { RESEND },
        );
        Some(number)
    }

    /// Asks for the result, which a server answers at once if the goal has ended or is unknown.
    fn probe(&mut self, id: GoalId) {
        let Some(goal) = self.table.goals.get_mut(&id) else { return };
        goal.probe.tries = goal.probe.tries.saturating_add(1);
        // In other states a server may rightly keep the request, and more would pile up there.
        if matches!(goal.state, GoalState::Collecting | GoalState::Withdrawn) || goal.unknown_since.is_some()
        {
            self.channel.wake_at(goal.probe.back_off(RESEND, self.now));
        } else if goal.is_in_doubt {
            self.channel.wake_at(goal.probe.back_off_slowly(self.now));
        }
        self.send(id, RequestKind::Result);
    }

    pub fn take_place(&mut self, kind: RequestKind, number: RequestNumber, time: Duration) {
        self.table.requests.window.push((kind, number, self.now + time));
        self.channel.wake_at(self.now + time);
    }

    fn has_room_for_goal(&self) -> bool {
        self.table.availability.is_ready && self.table.requests.places_taken(RequestKind::Goal) < WINDOW
    }

    fn send_goals(&mut self) {
        let mut index = 0;
        while let Some(&id) = self.table.queue.get(index).filter(|_| self.has_room_for_goal()) {
            let hosts: Vec<_> = self.live_servers().map(|server| (server, false)).collect();
            if hosts.is_empty() {
                return;
            }
            let goal = &self.table.goals[&id];
            if goal.run.is_paused() || goal.waits_for_cleanup() || self.blocker(id).is_some() {
                if goal.noted.is_some() {
                    self.note_closed(id, || GoalEnd::Unsent);
                }
                index += 1;
                continue;
            }
            let earliest = self.table.requests.ended_at.map(|time| time.saturating_add(goal.options.gap));
            if let Some(time) = earliest.filter(|time| *time > self.now) {
                return self.channel.wake_at(time);
            }
            if !self.note_before_sending(id, &hosts) {
                return;
            }
            self.table.queue.remove(index);
            if self.send(id, RequestKind::Goal).is_some() {
                self.table.goals.entry(id).and_modify(|goal| {
                    goal.receivers = hosts.iter().map(|(host, _)| *host).collect();
                    (goal.hosts, goal.sent_at) = (hosts, Some(self.now));
                });
                self.apply(id, GoalInput::Send);
            }
        }
    }
}
