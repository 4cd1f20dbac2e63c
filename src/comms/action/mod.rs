//! Action clients. Each follows its goals from before they are sent until they have ended.
//!
//! `state` has the states of a goal, and `tracker` applies their transitions. What causes those is
//! split by source: `evidence` from servers, `graph` from discovery, `deadlines` from time. `requests`
//! decides what goes out and when, `halted` keeps new goals from overlapping old ones, and `twins` stops
//! the copies of a goal that several servers received. `journal` notes goals for a later process, and
//! `inherited` takes them over there.

mod deadlines;
mod evidence;
mod graph;
mod halted;
mod inherited;
#[cfg(all(test, feature = "cli"))]
mod inherited_tests;
mod journal;
mod requests;
mod state;
mod tracker;
mod twins;

use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::time::Duration;

pub(super) use halted::HaltedGoals;
pub use journal::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};
use parking_lot::Mutex;
pub(super) use tracker::shutdown_error;
use tracker::{GoalTable, GoalTracker};

use super::context::CommsContext;
use super::transport::{
    ActionChannel, ActionEvent, Address, ChannelEvent, EventHandler, GoalId, GoalStatus, LazyValue,
};
use super::{Entity, OwnSender, RosError};
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::model::value::Value;

/// An action client, which leaves share.
pub struct ActionClient {
    address: Address,
    context: Arc<CommsContext>,
    channel: OnceLock<Box<dyn ActionChannel>>,
    table: Mutex<GoalTable>,
}

/// How a goal is to be sent.
#[derive(Clone, Copy, Debug)]
pub struct GoalOptions {
    /// The leaf's `timeout_ms`, and when it runs out on the unpaused clock of its run.
    pub timeout: Option<(Duration, Duration)>,
    /// Whether it waits for halted goals to end, and once halted is waited for.
    pub wait_for_cancel: bool,
    pub cancel_on_pause: bool,
    /// How long after the end of the action's last goal it may be sent.
    pub gap: Duration,
    /// Whether the journal also keeps how it ended, for [`ActionClient::reclaim`].
    pub is_durable: bool,
}

/// What has happened to a goal.
#[derive(Default)]
pub struct GoalUpdates {
    pub is_accepted: bool,
    /// Whether a pause has asked the server to cancel it.
    pub was_paused: bool,
    /// Whether it was reclaimed, and is known never to have gone out. It then ends as cancelled, with an empty result.
    pub was_never_sent: bool,
    /// The newest feedback that is not yet taken.
    pub feedback: Option<LazyValue>,
    /// The status and result that it ended with, or why there are none.
    pub end: Option<Result<(GoalStatus, LazyValue), RosError>>,
}

/// Where the tracker leaves updates for a goal's leaf.
struct GoalMailbox {
    updates: Mutex<GoalUpdates>,
    waker: Waker,
}

impl GoalMailbox {
    fn post(&self, change: impl FnOnce(&mut GoalUpdates)) {
        change(&mut self.updates.lock());
        self.waker.wake_by_ref();
    }
}

/// A goal that a leaf wants. Dropping it withdraws a goal that is not yet sent. Any other is
/// cancelled from the calling thread, and followed until it has ended.
pub struct GoalHandle {
    client: Arc<ActionClient>,
    id: GoalId,
    /// The first of the goals that have replaced each other up to this one.
    series: GoalId,
    is_replaced: bool,
    mailbox: Arc<GoalMailbox>,
}

impl Entity for ActionClient {
    fn address(&self) -> &Address {
        &self.address
    }

    fn open(self: &Arc<Self>) {
        self.channel();
    }

    fn lacks_server(&self) -> bool {
        !self.table.lock().availability.is_ready
    }
}

impl ActionClient {
    pub(super) fn new(context: &Arc<CommsContext>, address: Address) -> Self {
        Self { address, context: context.clone(), channel: OnceLock::new(), table: Mutex::default() }
    }

    /// Queues a goal, to be sent as soon as it may go. It does not block. `waker` is woken at each update.
    /// Call [`ActionClient::dispatch`] next.
    pub fn send(
        self: &Arc<Self>,
        id: GoalId,
        goal: Value,
        (options, run): (GoalOptions, &RunHandle),
        replaces: Option<&GoalHandle>,
        waker: Waker,
    ) -> GoalHandle {
        let series = replaces.map_or(id, |earlier| earlier.series);
        let mailbox = Arc::new(GoalMailbox { updates: Mutex::default(), waker });
        self.change(|tracker| tracker.submit(id, goal, (options, run.clone()), series, mailbox.clone()));
        GoalHandle { client: self.clone(), id, series, is_replaced: false, mailbox }
    }

    /// Sends the goals that wait only for the journal. It writes to the disk, so the caller must hold no lock
    /// that a halt needs.
    pub fn dispatch(self: &Arc<Self>) {
        if let Some(journal) = self.context.journal.get() {
            journal.save();
            self.track(|_| ());
        }
    }

    /// Takes over a goal that an earlier process may have sent, as one that a pause has cancelled. It ends with its
    /// true result if the journal or its server has that, and otherwise with `unknown`. It does not block.
    pub fn reclaim(
        self: &Arc<Self>,
        id: GoalId,
        (options, run): (GoalOptions, &RunHandle),
        waker: Waker,
    ) -> GoalHandle {
        let mailbox = Arc::new(GoalMailbox { updates: Mutex::default(), waker });
        self.track(|tracker| tracker.reclaim(id, (options, run.clone()), mailbox.clone()));
        GoalHandle { client: self.clone(), id, series: id, is_replaced: false, mailbox }
    }

    /// Cancels a goal that an earlier process has left open, and follows it to its end.
    pub(super) fn adopt(self: &Arc<Self>, goal: &OpenGoal) {
        self.track(|tracker| tracker.adopt(goal));
    }

    /// Cancels the goals that a pause stops, or all. Their leaves still get their results.
    pub(super) fn pause(self: &Arc<Self>, run: &RunHandle, stops_all: bool) {
        self.track_if_open(|tracker| tracker.pause(run, stops_all));
    }

    /// Sends the goals of `run` that a cleanup no longer holds back.
    pub(super) fn release_goals(self: &Arc<Self>, run: &RunHandle) {
        self.track_if_open(|tracker| tracker.restart_waits(run));
    }

    /// Cancels every goal, and fails its leaf with `error`.
    pub(super) fn cancel_all(self: &Arc<Self>, error: &RosError) {
        self.track_if_open(|tracker| tracker.release_all(error));
    }

    /// Stops waiting for the halted goals whose servers are gone, and returns their labels.
    pub(super) fn write_off(self: &Arc<Self>) -> Vec<String> {
        self.track_if_open(|tracker| tracker.write_off()).unwrap_or_default()
    }

    /// The labels of the goals that are running, and that a pause leaves alone.
    pub(super) fn finishing(self: &Arc<Self>, runs: &RunSet) -> Vec<String> {
        self.track_if_open(|tracker| tracker.finishing(runs)).unwrap_or_default()
    }

    /// Whether a new goal waits for a halted one to end.
    pub(super) fn has_blocked_goal(self: &Arc<Self>, run: &RunHandle) -> bool {
        self.track_if_open(|tracker| tracker.has_blocked_goal(run)).unwrap_or_default()
    }

    pub(super) fn has_reachable_halted_goal(self: &Arc<Self>) -> bool {
        self.track_if_open(|tracker| !tracker.halted_goals(true).is_empty()).unwrap_or_default()
    }

    /// The run that has sent this goal.
    pub(super) fn sender(self: &Arc<Self>, id: GoalId) -> Option<OwnSender> {
        let (run, client) = (self.table.lock().goals.get(&id)?.run.clone(), self.clone());
        let is_waiting =
            move || client.table.lock().goals.get(&id).is_some_and(|goal| !goal.state.is_halted());
        Some(OwnSender { run, is_waiting: Box::new(is_waiting) })
    }

    /// Looks at the queue and the deadlines again. It takes no lock.
    pub(super) fn wake(&self) {
        if let Some(channel) = self.channel.get() {
            channel.wake_at(Duration::ZERO);
        }
    }

    pub(super) fn close(&self) {
        self.table.lock().keep_alive = None;
    }

    fn channel(self: &Arc<Self>) -> &dyn ActionChannel {
        let open = || self.context.transport.open_action(&self.address, Arc::<Self>::downgrade(self));
        &**self.channel.get_or_init(open)
    }

    /// Makes a change, and then sends whatever may go.
    fn track<T>(self: &Arc<Self>, change: impl FnOnce(&mut GoalTracker) -> T) -> T {
        let (result, awaits_journal) = self.change(change);
        if let Some(journal) = self.context.journal.get().filter(|_| awaits_journal) {
            journal.save_soon(self.clone().into());
        }
        result
    }

    /// Like [`ActionClient::track`], but returns whether a goal waits for the journal to be saved.
    fn change<T>(self: &Arc<Self>, change: impl FnOnce(&mut GoalTracker) -> T) -> (T, bool) {
        let (channel, mut table) = (self.channel(), self.table.lock());
        let context = &*self.context;
        let mut tracker = GoalTracker {
            table: &mut table,
            client: self,
            context,
            channel,
            now: context.steady.now(),
            awaits_journal: false,
        };
        let result = change(&mut tracker);
        tracker.send_due();
        (result, tracker.awaits_journal)
    }

    /// Like [`ActionClient::track`], but only if there are goals or cancels, so that it opens nothing.
    fn track_if_open<T>(self: &Arc<Self>, change: impl FnOnce(&mut GoalTracker) -> T) -> Option<T> {
        let is_busy = self.table.lock().keep_alive.is_some();
        is_busy.then(|| self.track(change))
    }
}

impl Wake for ActionClient {
    fn wake(self: Arc<Self>) {
        Self::wake(&self);
    }
}

impl EventHandler<ActionEvent> for ActionClient {
    fn handle(self: Arc<Self>, event: ChannelEvent<ActionEvent>) {
        self.track(|tracker| match event {
            ChannelEvent::Timeout => tracker.on_timeout(),
            ChannelEvent::OpenFailed(error) => tracker.table.availability.open_error = Some(error),
            ChannelEvent::Received(event) => match event {
                ActionEvent::Graph { servers, is_ready } => tracker.on_graph(&servers, is_ready),
                ActionEvent::ProcessFound(server, process) => tracker.on_process_found(server, process),
                ActionEvent::ServerExited(server) => tracker.on_server_exited(server),
                ActionEvent::ProcessEnded(server) => tracker.on_process_ended(server),
                ActionEvent::Reconnected => tracker.on_reconnected(),
                ActionEvent::GoalResponse(number, accepted) => tracker.on_goal_response(number, accepted),
                ActionEvent::CancelResponse(number, outcome) => tracker.on_cancel_response(number, outcome),
                ActionEvent::Result(number, status, result) => tracker.on_result(number, status, result),
                ActionEvent::Feedback(id, feedback) => tracker.on_feedback(id, feedback),
                ActionEvent::Statuses(server, statuses) => tracker.on_statuses(server, &statuses),
            },
        });
    }
}

impl GoalHandle {
    /// The updates. Feedback and the end are returned once.
    pub fn take_updates(&self) -> GoalUpdates {
        let mut updates = self.mailbox.updates.lock();
        GoalUpdates { feedback: updates.feedback.take(), end: updates.end.take(), ..*updates }
    }

    /// Drops a goal whose replacement was accepted. Later replacements do not wait for it to end.
    pub fn retire(mut self) {
        self.is_replaced = true;
    }
}

impl Drop for GoalHandle {
    fn drop(&mut self) {
        self.client.track(|tracker| {
            if let Some(goal) = tracker.table.goals.get_mut(&self.id) {
                goal.is_replaced = self.is_replaced;
                tracker.release(self.id, None);
            }
        });
    }
}
