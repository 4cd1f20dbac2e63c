//! The calls to one service: queued until it is there, sent a few at a time, and always ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::monitor::{ServerChange, ServerMonitor, WINDOW};
use super::reactor::{InputSource, Reactor, ReactorEntity};
use super::{ErrorCode, RosError};
use crate::model::value::Value;
use crate::ros::rcl::{Client, HelperNode, Message, ServiceType};

/// How long a call may still take once a second server has appeared. A restart looks like that.
const RESTART_GRACE: Duration = Duration::from_secs(1);

/// A service, as its callers share it.
pub struct RemoteService {
    name: String,
    ty: ServiceType,
    reactor: Arc<Reactor>,
    state: Mutex<ServiceState>,
}

struct ServiceState {
    monitor: ServerMonitor<Client>,
    next_ticket: u64,
    /// By ticket, which is the order of arrival.
    queued: BTreeMap<u64, (Message, PendingCall)>,
    /// With their request numbers.
    sent: Vec<(i64, PendingCall)>,
    /// Outcomes that their callers have yet to collect.
    done: HashMap<u64, Result<Message, RosError>>,
    last_answer: Instant,
    /// The highest number answered. Earlier requests have left the server's queue.
    answered: i64,
}

struct PendingCall {
    ticket: u64,
    /// `None` once the caller has gone.
    waker: Option<Waker>,
    since: Instant,
    timeout: Duration,
    lost_at: Option<Instant>,
}

/// One call. Dropping it withdraws a request that is not yet sent, and discards any reply.
pub struct Call {
    service: Arc<RemoteService>,
    ticket: u64,
}

impl RemoteService {
    pub(super) fn new(
        node: &Arc<HelperNode>,
        reactor: &Arc<Reactor>,
        name: &str,
        ty: &ServiceType,
    ) -> Result<Self> {
        let state = ServiceState {
            monitor: ServerMonitor::new(node, reactor, name, ty)?,
            next_ticket: 0,
            queued: BTreeMap::new(),
            sent: Vec::new(),
            done: HashMap::default(),
            last_answer: Instant::now(),
            answered: 0,
        };
        Ok(Self { name: name.into(), ty: ty.clone(), reactor: reactor.clone(), state: Mutex::new(state) })
    }

    /// Starts a call without blocking. `waker` is woken when it is sent late, and when it ends.
    /// It waits up to `patience` for the server to appear, and as long again for the reply.
    pub fn call(
        self: &Arc<Self>,
        request: &Value,
        timeout: Duration,
        waker: Waker,
    ) -> Result<Call, RosError> {
        let request =
            Message::new(&self.ty.request, request).map_err(|error| ErrorCode::Invalid.because(error))?;
        let mut state = self.state.lock();
        state.next_ticket += 1;
        let ticket = state.next_ticket;
        let pending =
            PendingCall { ticket, waker: Some(waker), since: Instant::now(), timeout, lost_at: None };
        state.queued.insert(ticket, (request, pending));
        state.send_queued(Some(ticket));
        let ready = state.monitor.ready;
        drop(state);
        if ready {
            self.reactor.keep_polling()
        } else {
            self.reactor.poll_now()
        }
        Ok(Call { service: self.clone(), ticket })
    }

    /// The full name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a request is out whose caller has gone.
    pub(super) fn has_unanswered(&self) -> bool {
        self.state.lock().sent.iter().any(|(_, call)| call.waker.is_none())
    }
}

impl Call {
    /// The reply or the fault, once.
    pub fn take(&self) -> Option<Result<Value, RosError>> {
        let outcome = self.service.state.lock().done.remove(&self.ticket)?;
        Some(outcome.map(|reply| reply.to_value()))
    }

    /// Whether the request has yet to be sent.
    pub fn is_queued(&self) -> bool {
        self.service.state.lock().queued.contains_key(&self.ticket)
    }

    /// Gives up after `waited`, which frees the request's place, and tells why there was no reply.
    pub fn expire(self, waited: Duration) -> RosError {
        let mut state = self.service.state.lock();
        let sent = state.queued.remove(&self.ticket).is_none();
        state.sent.retain(|(_, call)| call.ticket != self.ticket);
        state.send_queued(None);
        state.monitor.overdue(sent, waited)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut state = self.service.state.lock();
        state.queued.remove(&self.ticket);
        state.done.remove(&self.ticket);
        if let Some((_, call)) = state.sent.iter_mut().find(|(_, call)| call.ticket == self.ticket) {
            call.waker = None;
        }
    }
}

impl ServiceState {
    /// A halted call that the server has passed over takes no place, as it may never be answered.
    fn has_room(&self) -> bool {
        let takes_place =
            |(number, call): &&(i64, PendingCall)| call.waker.is_some() || *number > self.answered;
        self.sent.iter().filter(takes_place).count() < WINDOW
    }

    /// `awake` is the ticket of a caller that needs no waking.
    fn send_queued(&mut self, awake: Option<u64>) {
        while self.monitor.ready && self.has_room() {
            let Some((ticket, (request, mut call))) = self.queued.pop_first() else { return };
            match self.monitor.channel.send(&request) {
                Ok(number) => {
                    call.waker.iter().filter(|_| awake != Some(ticket)).for_each(Waker::wake_by_ref);
                    call.since = Instant::now();
                    self.sent.push((number, call));
                }
                Err(error) => {
                    self.end(call, Err(ErrorCode::Failed.because(error))).into_iter().for_each(Waker::wake)
                }
            }
        }
    }

    /// Keeps the outcome for a caller who is still there, and gives the means to tell it.
    fn end(&mut self, call: PendingCall, outcome: Result<Message, RosError>) -> Option<Waker> {
        call.waker.inspect(|_| drop(self.done.insert(call.ticket, outcome)))
    }

    fn end_overdue(&mut self, now: Instant) -> Vec<Waker> {
        let is_lost = |call: &PendingCall| call.lost_at.is_some_and(|time| time <= now);
        let is_over = |(_, call): &mut (i64, PendingCall)| is_lost(call) || call.since + call.timeout <= now;
        let mut failed: Vec<_> = self.sent.extract_if(.., is_over).map(|(_, call)| (call, true)).collect();
        // A call behind others waits for as long as the server keeps answering.
        let is_due = |call: &PendingCall| call.since.max(self.last_answer) + call.timeout <= now;
        let due: Vec<_> =
            self.queued.values().filter(|(_, call)| is_due(call)).map(|(_, call)| call.ticket).collect();
        failed.extend(
            due.iter().filter_map(|ticket| self.queued.remove(ticket)).map(|(_, call)| (call, false)),
        );
        let fail = |(call, sent): (PendingCall, bool)| {
            let fault = match is_lost(&call) {
                true => self.monitor.lost("went away or restarted before it replied"),
                false => self.monitor.overdue(sent, call.timeout),
            };
            self.end(call, Err(fault))
        };
        failed.into_iter().filter_map(fail).collect()
    }
}

impl ReactorEntity for RemoteService {
    fn inlets(&self) -> Vec<InputSource> {
        vec![InputSource::Service(self.state.lock().monitor.channel.clone())]
    }

    fn receive(&self) -> Result<()> {
        let client = self.state.lock().monitor.channel.clone();
        while let Some((number, reply)) = client.take()? {
            let mut state = self.state.lock();
            (state.last_answer, state.answered) = (Instant::now(), state.answered.max(number));
            let Some(at) = state.sent.iter().position(|(sent, _)| *sent == number) else { continue };
            let (_, call) = state.sent.swap_remove(at);
            let waker = state.end(call, Ok(reply));
            state.send_queued(None);
            drop(state);
            waker.into_iter().for_each(Waker::wake);
        }
        Ok(())
    }

    fn poll(&self, graph_changed: bool) -> Result<bool> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let wanted = !state.queued.is_empty() || !state.sent.is_empty();
        if let Some(change) = state.monitor.look(graph_changed, wanted)? {
            // Even a server that has gone gets until the next poll, for a reply that is on its way in.
            let grace = if change == ServerChange::Joined { RESTART_GRACE } else { Duration::from_millis(1) };
            if change == ServerChange::Replaced {
                state.answered = 0;
            }
            for (number, call) in &mut state.sent {
                call.lost_at.get_or_insert(now + grace);
                if change == ServerChange::Replaced {
                    // The new client counts its requests from the start.
                    *number = -1;
                }
            }
        }
        state.end_overdue(now).into_iter().for_each(Waker::wake);
        state.send_queued(None);
        Ok(wanted || state.monitor.is_searching())
    }
}
