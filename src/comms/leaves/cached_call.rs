//! `CallService` with `cache_ms`: it returns the last reply while the next is on its way.
//!
//! So under a reactive node it is RUNNING only until its first reply, and never restarts its sibling.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;

use super::call_service::CallService;
use super::ports::{InputSlots, check_success, nonzero, unstamped};
use crate::comms::RosError;
use crate::comms::service::{Call, CallOptions, ServiceClient};
use crate::engine::run_handle::RunTime;
use crate::engine::tree::{Behavior, Board, NodeState, Ports, Status};
use crate::model::value::Value;

/// With no `timeout_ms`, a renewal may take this long, or this many times as long as the last call did.
/// That bounds the life of a reply whose server has frozen or was killed.
const MIN_RENEWAL_TIMEOUT: Duration = Duration::from_secs(1);
const RENEWAL_FACTOR: u32 = 4;

pub(super) struct CachedCall {
    leaf: CallService,
    renew_after: Duration,
    inputs: InputSlots,
    /// The version of the inputs, and the name and request that they made.
    question: Option<(u64, Arc<str>, Option<Value>)>,
    /// When the last call began, on the steady clock.
    called_at: Duration,
    /// The [changes](ServiceClient::changes) of its servers by then.
    changes: u64,
    /// The call in progress, and the [generation](ServiceClient::generation) of its server.
    call: Option<(Call, u64)>,
    cached: Option<CachedReply>,
    ticked_in: u64,
    /// Whether it was ticked until a pause, and has not been ticked since.
    is_resuming: bool,
    /// Whether its reply grew old during that pause, and no later call has ended.
    awaits_renewal: bool,
    /// When a call that a resume found or began times out, and after how long. Its own timeout was frozen.
    expiry: Option<(Duration, Duration)>,
}

/// How a call ended, ready to be repeated on each tick.
struct CachedReply {
    response: Value,
    /// The generation of the server that replied and how long it took, or why there was no reply.
    source: Result<(u64, Duration), RosError>,
    /// Whether the reply reports a success.
    success: Result<(), RosError>,
}

impl CachedCall {
    pub fn new(leaf: CallService, renew_after: Duration, ports: &Ports) -> Self {
        let (inputs, called_at) = (InputSlots::of(ports), Duration::ZERO);
        Self {
            leaf,
            renew_after,
            inputs,
            question: None,
            called_at,
            changes: 0,
            call: None,
            cached: None,
            ticked_in: 0,
            is_resuming: false,
            awaits_renewal: false,
            expiry: None,
        }
    }

    /// Whether the service's name or the request differs from the last tick's.
    fn question_changed(&mut self, board: &Board) -> Result<bool> {
        let version = self.inputs.version(board);
        if self.question.as_ref().is_some_and(|(known, ..)| *known == version) {
            return Ok(false);
        }
        self.inputs.require(board)?;
        let (name, request) =
            (board.get(&self.leaf.name)?, unstamped(&self.leaf.request, &board.blackboard).ok());
        let old = self.question.replace((version, name.clone(), request.clone()));
        Ok(old.is_none_or(|(_, old_name, old_request)| (old_name, old_request) != (name, request)))
    }

    fn cache_error(&mut self, error: RosError) {
        self.cached = Some(CachedReply {
            response: self.leaf.no_response.clone(),
            source: Err(error),
            success: Ok(()),
        });
    }

    /// Takes the reply that has come, and discards one whose server has gone since.
    fn update(&mut self, client: &ServiceClient, now: Duration) {
        if let Some((outcome, generation)) =
            self.call.as_ref().and_then(|(call, from)| Some((call.take()?, *from)))
        {
            self.call = None;
            match outcome {
                Ok(response) => {
                    let (success, source) =
                        (check_success(client, &response), Ok((generation, now - self.called_at)));
                    self.cached = Some(CachedReply { response, source, success });
                }
                Err(error) => self.cache_error(error),
            }
        }
        if matches!(self.cached, Some(CachedReply { source: Ok((generation, _)), .. }) if generation != client.generation())
        {
            self.call = None;
            self.cache_error(client.lost("went away"));
        }
    }

    /// Gives up a call that is past its `expiry`, and returns whether it did.
    fn expire(&mut self, client: &ServiceClient, now: Duration) -> bool {
        let Some((at, timeout)) = self.expiry else { return false };
        let Some((call, _)) = self.call.take_if(|_| now >= at) else { return false };
        self.cache_error(client.timeout_error(call.is_sent(), timeout));
        true
    }

    /// How long the next call may take. `None` means the server timeout.
    fn timeout(&self, board: &Board) -> Result<Option<Duration>> {
        let took = self.cached.as_ref().and_then(|cached| cached.source.as_ref().ok()).map(|(_, took)| *took);
        let longest = self.leaf.service.comms.context.server_timeout();
        let limit = |took: Duration| (took * RENEWAL_FACTOR).max(MIN_RENEWAL_TIMEOUT).min(longest);
        Ok(nonzero(board.get(&self.leaf.timeout)?).or(took.map(limit)))
    }

    /// Starts a call, or caches why it cannot. `waker` is woken at its end.
    fn renew(&mut self, board: &Board, now: Duration, waker: Waker) {
        let mut changes = 0;
        let start = || {
            let service = &self.leaf.service;
            let client = service.get(board.get(&self.leaf.name)?)?;
            changes = client.changes();
            service.comms.refuse_own_name(&*client)?;
            let (generation, timeout) = (client.generation(), self.timeout(board)?);
            let options = CallOptions {
                timeout,
                in_background: true,
                waits_for_cleanup: false,
                waker,
                run: service.comms.run.clone(),
            };
            Ok((client.call(board.fill(&self.leaf.request)?, options), generation))
        };
        match start() {
            Ok(call) => self.call = Some(call),
            Err(error) => {
                self.call = None;
                self.cache_error(RosError::from_any(error));
            }
        }
        (self.called_at, self.changes, self.expiry) = (now, changes, None);
    }

    /// Whether the last call was too long before `time`, or may have gone to a server that has been replaced.
    fn is_due(&self, time: Duration) -> bool {
        time >= self.called_at + self.renew_after
            || self.leaf.service.current().is_some_and(|client| client.changes() != self.changes)
    }
}

impl Behavior for CachedCall {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let now = self.leaf.service.comms.context.steady.now();
        // A pause counts as a period.
        let next_period = self.ticked_in + 1 + u64::from(std::mem::take(&mut self.is_resuming));
        self.ticked_in = board.period();
        let was_away = next_period < self.ticked_in;
        let is_due = self.is_due(now);
        // An old reply is used only by a guard that is ticked in every period.
        if self.question_changed(board)? || was_away && is_due {
            (self.call, self.cached) = (None, None);
        }
        if let Some(client) = self.leaf.service.current() {
            self.update(&client, now);
            self.expire(&client, now);
        }
        if self.call.is_none() && (is_due || self.cached.is_none()) {
            self.renew(board, now, Waker::noop().clone());
        }
        if self.call.is_none() {
            board.wake_at(board.tick_time() + (self.called_at + self.renew_after).saturating_sub(now));
        } else if let Some((at, _)) = self.expiry {
            board.wake_at(board.tick_time() + at.saturating_sub(now));
        }
        let Some(cached) = &self.cached else { return Ok(Status::Running) };
        board.set(&self.leaf.response, cached.response.clone())?;
        let success = if board.get(&self.leaf.check_success)? { cached.success.clone() } else { Ok(()) };
        self.leaf.error.finish_tick(board, cached.source.clone().and(success))
    }

    fn prepare_resume(&mut self, board: &Board) -> bool {
        let context = self.leaf.service.comms.context.clone();
        let RunTime { steady: now, resuming_since: since, .. } = self.leaf.service.comms.now();
        self.is_resuming = self.ticked_in == board.period() && self.cached.is_some();
        let Some((since, client)) = since.filter(|_| self.is_resuming).zip(self.leaf.service.current())
        else {
            return true;
        };
        // It goes on renewing while the resume waits for other guards.
        let is_stale = self.called_at + self.renew_after <= since;
        self.update(&client, now);
        self.awaits_renewal = is_stale || self.awaits_renewal && self.call.is_some();
        if is_stale || self.call.is_none() && self.is_due(now) {
            let waker = context.on_change.lock().clone();
            self.renew(board, now, waker);
        }
        let timeout = self.timeout(board).ok().flatten().unwrap_or_else(|| context.server_timeout());
        self.expiry = Some((self.called_at.max(since) + timeout, timeout));
        if self.expire(&client, now) {
            self.awaits_renewal = false;
        }
        !self.awaits_renewal
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.call = None;
    }
}
