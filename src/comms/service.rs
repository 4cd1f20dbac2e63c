//! The calls to one service: queued until it is there, sent a few at a time, and always ended.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use super::availability::{Availability, LATE_RESPONSE, WINDOW};
use super::context::CommsContext;
use super::transport::{
    Address, ChannelEvent, EventHandler, LazyValue, RequestNumber, ServiceChannel, ServiceEvent,
};
use super::{Entity, ErrorCode, OwnSender, RosError};
use crate::engine::run_handle::{RunHandle, RunSet, RunTime};
use crate::model::value::Value;

/// How long a call may still take once a second server has appeared. A restart looks like that.
const RESTART_GRACE: Duration = Duration::from_secs(1);
/// How long a call that has failed keeps its place, since it may still be in the server's queue.
const PLACE_KEPT: Duration = Duration::from_millis(500);

/// A service client, which leaves share.
pub struct ServiceClient {
    address: Address,
    context: Arc<CommsContext>,
    channel: OnceLock<Box<dyn ServiceChannel>>,
    calls: Mutex<CallTable>,
}

/// How a call is to be made.
pub struct CallOptions {
    /// The longest wait for the server and the reply together. Without it, each gets the server timeout.
    pub timeout: Option<Duration>,
    /// Whether it comes from the tick thread, and no leaf is RUNNING for it. The transport's thread
    /// sends it, unless the tree stops first. A pause does not freeze its timeout.
    pub in_background: bool,
    /// Woken when the call is sent late, and when it ends.
    pub waker: Waker,
    pub run: RunHandle,
    /// Whether it waits for the cleanup of a subtree that names the service too.
    pub waits_for_cleanup: bool,
    /// Whether it stays in the queue until [`Call::release`].
    pub is_held: bool,
}

impl CallOptions {
    /// The steady time, on the clock of the call's deadlines.
    fn time(&self, steady: Duration) -> RunTime {
        match self.in_background {
            true => RunTime { steady, unpaused: steady, is_paused: false, resuming_since: None },
            false => self.run.time(steady),
        }
    }
}

/// One call. Dropping it withdraws a request that is not yet sent, and discards any reply.
pub struct Call {
    client: Arc<ServiceClient>,
    key: u64,
}

enum CallState {
    Queued(Value),
    /// The number is `None` if the client was replaced, so that no reply can come.
    Sent {
        number: Option<RequestNumber>,
        lost_at: Option<Duration>,
    },
    Ended(Result<LazyValue, RosError>),
}

struct TrackedCall {
    state: CallState,
    options: CallOptions,
    /// Whether its [`Call`] was dropped.
    is_abandoned: bool,
    /// Whether the node has received the request itself.
    has_come_back: bool,
    /// On the [clock](CallOptions::time) of the call, as `lost_at` and `due_since` are.
    deadline: Duration,
    /// Since when it has waited only for its release. That time does not count against the deadline.
    due_since: Option<Duration>,
}

/// Where a held call stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallTurn {
    /// It could not go out now. Its waker is woken when it could.
    Blocked,
    Due,
    /// It has gone out, or has failed.
    Over,
}

/// Counts of what has happened to a service's servers. ROS does not say which one a reply was from.
#[derive(Clone, Copy, Default)]
pub struct ServerChanges {
    /// The last one has gone, so that earlier replies no longer count.
    pub losses: u64,
    /// Any one has gone, or a second has come.
    pub any: u64,
}

#[derive(Default)]
struct CallTable {
    availability: Availability,
    last_key: u64,
    calls: BTreeMap<u64, TrackedCall>,
    /// The keys of the queued calls, in order, and of the sent ones.
    queued: VecDeque<u64>,
    sent: Vec<u64>,
    /// The highest number answered. Earlier requests have left the server's queue.
    answered: RequestNumber,
    /// On the steady clock, as the times in `given_up` are.
    answered_at: Duration,
    /// The numbers of the requests that were given up, each with when its place is free.
    given_up: Vec<(RequestNumber, Duration)>,
    changes: ServerChanges,
    /// Set while there are calls, so that the reply to an abandoned one is still awaited.
    keep_alive: Option<Arc<ServiceClient>>,
}

impl Entity for ServiceClient {
    fn address(&self) -> &Address {
        &self.address
    }

    fn open(self: &Arc<Self>) {
        self.channel();
    }

    fn lacks_server(&self) -> bool {
        !self.calls.lock().availability.is_ready
    }
}

impl ServiceClient {
    pub(super) fn new(context: &Arc<CommsContext>, address: Address) -> Self {
        Self { address, context: context.clone(), channel: OnceLock::new(), calls: Mutex::default() }
    }

    /// Starts a call without blocking.
    pub fn call(self: &Arc<Self>, request: Value, options: CallOptions) -> Call {
        let (channel, now) = (self.channel(), options.time(self.context.steady.now()));
        let deadline = now.unpaused.saturating_add(self.timeout_of(&options));
        let (mut table, in_background) = (self.calls.lock(), options.in_background);
        table.last_key += 1;
        let (key, state) = (table.last_key, CallState::Queued(request));
        let (is_abandoned, has_come_back, due_since) = Default::default();
        table
            .calls
            .insert(key, TrackedCall { state, options, is_abandoned, has_come_back, deadline, due_since });
        table.queued.push_back(key);
        if in_background {
            self.wake();
        } else {
            self.wake_at(deadline, now);
            self.send_queued(&mut table, now.steady, Some(key));
        }
        channel.set_needed(true);
        Call { client: self.clone(), key }
    }

    /// How its servers have changed so far.
    pub fn server_changes(&self) -> ServerChanges {
        self.calls.lock().changes
    }

    /// The error for a server that has gone.
    pub fn lost(&self, how: &str) -> RosError {
        ErrorCode::ServerLost.because(format!("the {} {how}", self.server()))
    }

    /// Whether a request is out that affects `runs`, and whose caller has gone.
    pub(super) fn has_unanswered(&self, runs: &RunSet) -> bool {
        let table = self.calls.lock();
        let mut sent = table.sent.iter().map(|key| &table.calls[key]);
        sent.any(|call| call.is_abandoned && runs.is_affected_by(&call.options.run))
    }

    /// The run that has sent the request with this sequence number. It is given only once, since
    /// other clients count from 1 too.
    pub(super) fn take_sender(self: &Arc<Self>, sequence: RequestNumber) -> Option<OwnSender> {
        let (mut table, client) = (self.calls.lock(), self.clone());
        let (&key, call) = table.calls.iter_mut().find(|(_, call)| call.number() == Some(sequence))?;
        let is_waiting = move || {
            let table = client.calls.lock();
            table.calls.get(&key).is_some_and(|call| call.number().is_some() && !call.is_abandoned)
        };
        let sender = OwnSender { run: call.options.run.clone(), is_waiting: Box::new(is_waiting) };
        let is_first = !std::mem::replace(&mut call.has_come_back, true);
        if !table.queued.is_empty() {
            self.wake();
        }
        is_first.then_some(sender)
    }

    /// Fails the calls of `run` that are not yet sent: all of them, or only those in the background.
    pub(super) fn withdraw(&self, run: &RunHandle, all: bool) {
        let mut table = self.calls.lock();
        let is_meant = |key: &u64| {
            let options = &table.calls[key].options;
            options.run == *run && (all || options.in_background)
        };
        for key in table.queued.iter().copied().filter(is_meant).collect::<Vec<_>>() {
            let reason = format!("the run ended before the service `{}` could be called", self.address.name);
            table.end(key, Err(ErrorCode::Unavailable.because(reason)));
        }
    }

    /// Looks at the queue and the deadlines again, as after a pause.
    pub(super) fn wake(&self) {
        if let Some(channel) = self.channel.get() {
            channel.wake_at(Duration::ZERO);
        }
    }

    pub(super) fn close(&self) {
        self.calls.lock().keep_alive = None;
    }

    fn channel(self: &Arc<Self>) -> &dyn ServiceChannel {
        let open = || self.context.transport.open_service(&self.address, Arc::<Self>::downgrade(self));
        &**self.channel.get_or_init(open)
    }

    fn server(&self) -> String {
        format!("service `{}`", self.address.name)
    }

    fn timeout_of(&self, options: &CallOptions) -> Duration {
        options.timeout.unwrap_or_else(|| self.context.server_timeout())
    }

    fn wake_at(self: &Arc<Self>, time: Duration, now: RunTime) {
        if let Some(time) = now.steady_time_of(time) {
            self.channel().wake_at(time);
        }
    }

    /// Whether its run lets a call go out. Ask under the lock, so that a pause that has looked at this client
    /// cannot be overtaken.
    fn is_allowed(&self, options: &CallOptions, now: Duration) -> bool {
        let RunTime { is_paused, resuming_since, .. } = options.run.time(now);
        let waits = options.waits_for_cleanup && options.run.waits_for_cleanup_of(&self.address.name);
        !waits && (!is_paused || resuming_since.is_some() && options.in_background)
    }

    /// Lets the time of a held call count again.
    fn end_due_time(self: &Arc<Self>, call: &mut TrackedCall, now: Duration) {
        if let Some(since) = call.due_since.take() {
            let now = call.options.time(now);
            call.deadline = call.deadline.saturating_add(now.unpaused.saturating_sub(since));
            self.wake_at(call.deadline, now);
        }
    }

    /// `awake` is the key of a call whose caller needs no waking.
    fn send_queued(self: &Arc<Self>, table: &mut CallTable, now: Duration, awake: Option<u64>) {
        while table.can_send() {
            let may_go = |key: &u64| {
                let call = &table.calls[key];
                let is_allowed = self.is_allowed(&call.options, now);
                if is_allowed && call.options.is_held && call.due_since.is_none() && awake != Some(*key) {
                    call.options.waker.wake_by_ref();
                }
                is_allowed && !call.options.is_held
            };
            let Some(key) = table.queued.iter().position(may_go).and_then(|at| table.queued.remove(at))
            else {
                break;
            };
            let Some(call) = table.calls.get_mut(&key) else { continue };
            let CallState::Queued(request) = &call.state else { continue };
            match self.channel().send(request) {
                Ok(number) => {
                    let now = call.options.time(now);
                    call.state = CallState::Sent { number: Some(number), lost_at: None };
                    if call.options.timeout.is_none() {
                        call.deadline = now.unpaused + self.context.server_timeout();
                    }
                    if awake != Some(key) {
                        call.options.waker.wake_by_ref();
                    }
                    self.wake_at(call.deadline, now);
                    table.sent.push(key);
                }
                Err(error) => table.end(key, Err(ErrorCode::Failed.because(error))),
            }
        }
        let is_busy = !table.queued.is_empty() || !table.sent.is_empty();
        if is_busy != table.keep_alive.is_some() {
            table.keep_alive = is_busy.then(|| self.clone());
        }
    }

    /// Has each sent call fail after `grace`, unless its reply comes first.
    fn doubt_sent(self: &Arc<Self>, table: &mut CallTable, grace: Duration, now: Duration) {
        for call in table.calls.values_mut() {
            if let CallState::Sent { lost_at, .. } = &mut call.state {
                let now = call.options.time(now);
                self.wake_at(*lost_at.get_or_insert(now.unpaused + grace), now);
            }
        }
    }

    fn end_overdue(self: &Arc<Self>, table: &mut CallTable, now: Duration) {
        let mut failed = Vec::new();
        for (&key, call) in &table.calls {
            let (timeout, now) = (self.timeout_of(&call.options), call.options.time(now));
            let (deadline, lost_at) = match call.state {
                CallState::Ended(_) => continue,
                CallState::Sent { lost_at, .. } => (call.deadline, lost_at),
                CallState::Queued(_) if call.due_since.is_some() => continue,
                // A call behind others waits for as long as the server keeps answering.
                CallState::Queued(_) if call.options.timeout.is_none() => {
                    (call.deadline.max(call.options.time(table.answered_at).unpaused + timeout), None)
                }
                CallState::Queued(_) => (call.deadline, None),
            };
            if lost_at.is_some_and(|time| time <= now.unpaused) {
                failed.push((key, self.lost("went away or restarted before it replied")));
            } else if deadline <= now.unpaused {
                let was_sent = matches!(call.state, CallState::Sent { .. });
                failed.push((key, table.availability.timeout_error(&self.server(), was_sent, timeout)));
            } else {
                self.wake_at(lost_at.map_or(deadline, |time| time.min(deadline)), now);
            }
        }
        for (key, error) in failed {
            table.given_up.extend(table.calls[&key].number().map(|number| (number, now + PLACE_KEPT)));
            table.end(key, Err(error));
        }
        table.given_up.retain(|(_, until)| now < *until);
        if let Some((_, until)) = table.given_up.first() {
            self.channel().wake_at(*until);
        }
    }
}

impl EventHandler<ServiceEvent> for ServiceClient {
    fn handle(self: Arc<Self>, event: ChannelEvent<ServiceEvent>) {
        let (mut table, now) = (self.calls.lock(), self.context.steady.now());
        match event {
            ChannelEvent::Timeout => self.end_overdue(&mut table, now),
            ChannelEvent::OpenFailed(error) => table.availability.open_error = Some(error),
            ChannelEvent::Received(ServiceEvent::Graph { servers, is_ready }) => {
                let before = table.availability.servers;
                table.availability = Availability { servers, is_ready, open_error: None };
                table.changes.any += u64::from(servers != before && before > 0);
                if servers > before {
                    self.doubt_sent(&mut table, RESTART_GRACE, now);
                } else if servers == 0 && before > 0 {
                    table.changes.losses += 1;
                    self.doubt_sent(&mut table, LATE_RESPONSE, now);
                }
            }
            ChannelEvent::Received(ServiceEvent::Reconnected) => {
                for call in table.calls.values_mut() {
                    if let CallState::Sent { number, .. } = &mut call.state {
                        *number = None;
                    }
                }
                self.doubt_sent(&mut table, Duration::ZERO, now);
            }
            ChannelEvent::Received(ServiceEvent::Reply(number, reply)) => {
                (table.answered, table.answered_at) = (table.answered.max(number), now);
                let key = table.sent.iter().copied().find(|key| table.calls[key].number() == Some(number));
                if let Some(key) = key {
                    table.end(key, Ok(reply));
                }
            }
        }
        self.send_queued(&mut table, now, None);
        self.channel().set_needed(table.keep_alive.is_some());
    }
}

impl TrackedCall {
    fn number(&self) -> Option<RequestNumber> {
        if let CallState::Sent { number, .. } = self.state { number } else { None }
    }
}

impl CallTable {
    fn can_send(&self) -> bool {
        self.availability.is_ready && self.has_room()
    }

    /// An abandoned call that the server has passed over takes no place, as it may never be answered. Nor does one
    /// that this node has received itself: it has left the server's queue, and its reply may depend on a later call.
    fn has_room(&self) -> bool {
        let takes_place = |call: &&TrackedCall| {
            !call.has_come_back && (!call.is_abandoned || call.number() > Some(self.answered))
        };
        let given_up = self.given_up.iter().filter(|(number, _)| *number > self.answered).count();
        self.sent.iter().map(|key| &self.calls[key]).filter(takes_place).count() + given_up < WINDOW
    }

    fn end(&mut self, key: u64, outcome: Result<LazyValue, RosError>) {
        match self.sent.iter().position(|sent| *sent == key) {
            Some(index) => drop(self.sent.swap_remove(index)),
            None => self.queued.retain(|queued| *queued != key),
        }
        match self.calls.get_mut(&key).filter(|call| !call.is_abandoned) {
            Some(call) => {
                call.state = CallState::Ended(outcome);
                call.options.waker.wake_by_ref();
            }
            None => drop(self.calls.remove(&key)),
        }
    }
}

impl Call {
    /// The reply or the error, once.
    pub fn take(&self) -> Option<Result<Value, RosError>> {
        let mut table = self.client.calls.lock();
        table.calls.get(&self.key).filter(|call| matches!(call.state, CallState::Ended(_)))?;
        let CallState::Ended(outcome) = table.calls.remove(&self.key)?.state else { return None };
        drop(table);
        Some(outcome.map(|reply| reply()))
    }

    /// Keeps a request that has not gone out in the queue, until [`Call::release`].
    pub fn hold(&self) -> CallTurn {
        let (client, mut table) = (&self.client, self.client.calls.lock());
        let (can_send, now) = (table.can_send(), client.context.steady.now());
        let Some(call @ TrackedCall { state: CallState::Queued(_), .. }) = table.calls.get_mut(&self.key)
        else {
            return CallTurn::Over;
        };
        call.options.is_held = true;
        if can_send && client.is_allowed(&call.options, now) {
            call.due_since.get_or_insert(call.options.time(now).unpaused);
            return CallTurn::Due;
        }
        client.end_due_time(call, now);
        CallTurn::Blocked
    }

    /// Lets a held request go out, now or when it can.
    pub fn release(&self) {
        let (client, mut table) = (&self.client, self.client.calls.lock());
        let now = client.context.steady.now();
        if let Some(call) = table.calls.get_mut(&self.key) {
            call.options.is_held = false;
            client.end_due_time(call, now);
        }
        client.send_queued(&mut table, now, Some(self.key));
    }

    /// Whether the request is out, with no reply yet.
    pub fn is_sent(&self) -> bool {
        self.client.calls.lock().sent.contains(&self.key)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut table = self.client.calls.lock();
        match table.calls.get_mut(&self.key) {
            Some(call @ TrackedCall { state: CallState::Sent { .. }, .. }) => call.is_abandoned = true,
            Some(_) => {
                table.calls.remove(&self.key);
                table.queued.retain(|key| *key != self.key);
            }
            None => return,
        }
        // Its place may be free now, or the client idle.
        self.client.wake();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comms::Comms;
    use crate::comms::type_name::InterfaceTypes;
    use crate::model::clock::ManualClock;
    use crate::testing::sim::SimTransport;

    #[test]
    fn a_pause_freezes_the_timeout_of_a_leafs_call_and_not_that_of_a_guards_renewal() {
        let (clock, second) = (Arc::new(ManualClock::default()), Duration::from_secs(1));
        let transport =
            SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), Duration::ZERO);
        let comms = Comms::new(transport, clock.clone(), clock.clone());
        let client = comms.service("check", "std_srvs/srv/Trigger").unwrap();
        comms.run.pause(Duration::ZERO);
        let calls = [false, true].map(|in_background| {
            let (timeout, waker, run) = (Some(second), Waker::noop().clone(), comms.run.clone());
            client.call(
                true.into(),
                CallOptions { timeout, in_background, waker, run, waits_for_cleanup: false, is_held: false },
            )
        });
        clock.advance(second);
        client.clone().handle(ChannelEvent::Timeout);
        assert_eq!(calls.map(|call| call.take().is_some()), [false, true]);
    }
}
