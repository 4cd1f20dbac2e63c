//! `CallService` with `cache_ms`: it returns the last reply while the next is on its way.
//!
//! So under a reactive node it is RUNNING only until its first reply, and never restarts its sibling.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;

use super::call_service::CallService;
use super::ports::{InputSlots, check_success, nonzero, unstamped};
use crate::comms::service::{Call, CallOptions, ServerChanges, ServiceClient};
use crate::comms::{ErrorCode, RosError};
use crate::engine::run_handle::RunTime;
use crate::engine::tree::{Behavior, Board, NodeState, Ports, Status};
use crate::model::saved_state::SavedState;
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
    /// The changes of its servers by then.
    changes: ServerChanges,
    call: Option<Call>,
    cached: Option<CachedReply>,
    ticked_in: u64,
    /// Whether it was ticked until a pause, and has not been ticked since.
    is_resuming: bool,
    /// Whether its reply grew old during that pause, and no later call has ended.
    awaits_renewal: bool,
    /// Whether it had a reply before a restart, and has not asked again.
    has_lost_reply: bool,
}

/// How a call ended, ready to be repeated on each tick.
struct CachedReply {
    response: Value,
    /// The [losses](ServerChanges::losses) before the call and how long it took, or why there was no reply.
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
            changes: ServerChanges::default(),
            call: None,
            cached: None,
            ticked_in: 0,
            is_resuming: false,
            awaits_renewal: false,
            has_lost_reply: false,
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
    fn update(&mut self, client: &ServiceClient, changes: ServerChanges, now: Duration) {
        if let Some(outcome) = self.call.as_ref().and_then(Call::take) {
            self.call = None;
            match outcome {
                Ok(response) => {
                    let (success, source) =
                        (check_success(client, &response), Ok((self.changes.losses, now - self.called_at)));
                    self.cached = Some(CachedReply { response, source, success });
                }
                Err(error) => self.cache_error(error),
            }
        }
        if matches!(self.cached, Some(CachedReply { source: Ok((losses, _)), .. }) if losses != changes.losses)
        {
            self.call = None;
            self.cache_error(client.lost("went away"));
        }
    }

    /// The client of the last call, and how its servers have changed by now.
    fn client(&self) -> Option<(Arc<ServiceClient>, ServerChanges)> {
        let client = self.leaf.service.current()?;
        let changes = client.server_changes();
        Some((client, changes))
    }

    /// Wakes the tick thread.
    fn change_waker(&self) -> Waker {
        self.leaf.service.comms.context.on_change.lock().clone()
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
        let mut changes = ServerChanges::default();
        let start = || {
            let service = &self.leaf.service;
            let client = service.get(board.get(&self.leaf.name)?)?;
            changes = client.server_changes();
            service.comms.refuse_own_name(&*client)?;
            let options = CallOptions {
                timeout: self.timeout(board)?,
                in_background: true,
                waits_for_cleanup: false,
                is_held: false,
                waker,
                run: service.comms.run.clone(),
            };
            Ok(client.call(board.fill(&self.leaf.request)?, options))
        };
        match start() {
            Ok(call) => self.call = Some(call),
            Err(error) => {
                self.call = None;
                self.cache_error(RosError::from_any(error));
            }
        }
        (self.called_at, self.changes) = (now, changes);
    }

    /// Whether the last call was too long before `time`, or may have gone to a server that has been replaced.
    fn is_due(&self, time: Duration, changes: Option<ServerChanges>) -> bool {
        time >= self.called_at + self.renew_after || changes.is_some_and(|now| now.any != self.changes.any)
    }
}

impl Behavior for CachedCall {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let now = self.leaf.service.comms.context.steady.now();
        // A pause counts as a period.
        let next_period = self.ticked_in + 1 + u64::from(std::mem::take(&mut self.is_resuming));
        self.ticked_in = board.period();
        let was_away = next_period < self.ticked_in;
        let client = self.client();
        let is_due = self.is_due(now, client.as_ref().map(|(_, changes)| *changes));
        // An old reply is used only by a guard that is ticked in every period.
        if self.question_changed(board)? || was_away && is_due {
            (self.call, self.cached) = (None, None);
        }
        if let Some((client, changes)) = client {
            self.update(&client, changes, now);
        }
        if self.call.is_none() && (is_due || self.cached.is_none()) {
            self.renew(board, now, Waker::noop().clone());
        }
        if self.call.is_none() {
            board.wake_at(board.tick_time() + (self.called_at + self.renew_after).saturating_sub(now));
        }
        let Some(cached) = &self.cached else { return Ok(Status::Running) };
        board.set(&self.leaf.response, cached.response.clone())?;
        let success = if board.get(&self.leaf.check_success)? { cached.success.clone() } else { Ok(()) };
        self.leaf.error.finish_tick(board, cached.source.clone().and(success))
    }

    fn prepare_resume(&mut self, board: &Board) -> bool {
        let RunTime { steady: now, resuming_since: since, .. } = self.leaf.service.comms.now();
        if std::mem::take(&mut self.has_lost_reply) && self.ticked_in == board.period() {
            // An error in its inputs is for the tick to report.
            self.awaits_renewal = self.question_changed(board).is_ok();
            self.cache_error(ErrorCode::Unavailable.because("there has been no reply since the restart"));
            self.renew(board, now, self.change_waker());
        }
        self.is_resuming = self.ticked_in == board.period() && self.cached.is_some();
        let Some((since, (client, changes))) = since.filter(|_| self.is_resuming).zip(self.client()) else {
            return true;
        };
        // It goes on renewing while the resume waits for other guards.
        let is_stale = self.called_at + self.renew_after <= since;
        self.update(&client, changes, now);
        self.awaits_renewal = is_stale || self.awaits_renewal && self.call.is_some();
        if is_stale || self.call.is_none() && self.is_due(now, Some(changes)) {
            self.renew(board, now, self.change_waker());
        }
        !self.awaits_renewal
    }

    fn keep_state(&mut self, _: &NodeState, state: &mut SavedState) {
        let had_reply = state.exchange(self.has_lost_reply || self.cached.is_some());
        state.keep(&mut self.ticked_in);
        self.has_lost_reply = had_reply && self.cached.is_none();
    }

    fn halt(&mut self, _: &mut NodeState, _: &mut Board) {
        self.call = None;
    }
}
