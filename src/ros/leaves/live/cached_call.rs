//! `CallService` with `cache_ms`: it answers from the last reply while the next is on its way.
//!
//! So under a reactive node it is RUNNING only until its first reply, and never restarts its sibling.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::call_service::{CallService, begin, check_success};
use super::{InputSlots, conclude_tick, fault, unstamped};
use crate::engine::tree::{Behavior, Board, NodeState, Ports, Status};
use crate::model::value::Value;
use crate::ros::clients::{Call, RosError};

pub(super) struct CachedCall {
    leaf: CallService,
    renew_after: Duration,
    reads: InputSlots,
    /// The version of the inputs, and the name and request that they made.
    question: Option<(u64, Arc<str>, Option<Value>)>,
    asked: Instant,
    call: Option<Call>,
    answer: Option<CachedReply>,
    ticked_in: u64,
}

/// What a call came to, ready to be repeated on each tick.
struct CachedReply {
    response: Value,
    /// Whether there was a reply.
    replied: Result<(), RosError>,
    /// Whether the reply says that it worked.
    worked: Result<(), RosError>,
}

impl CachedCall {
    pub fn new(leaf: CallService, renew_after: Duration, ports: &Ports) -> Self {
        let (reads, asked) = (InputSlots::of(ports), Instant::now());
        Self { leaf, renew_after, reads, question: None, asked, call: None, answer: None, ticked_in: 0 }
    }

    /// Whether the service's name or the request differs from the last tick's.
    fn question_changed(&mut self, board: &Board) -> Result<bool> {
        let version = self.reads.version(board);
        if self.question.as_ref().is_some_and(|(known, ..)| *known == version) {
            return Ok(false);
        }
        self.reads.require(board)?;
        let (name, request) =
            (board.get(&self.leaf.ports.name)?, unstamped(&self.leaf.ports.request, &board.blackboard).ok());
        let old = self.question.replace((version, name.clone(), request.clone()));
        Ok(old.is_none_or(|(_, old_name, old_request)| (old_name, old_request) != (name, request)))
    }

    fn keep(&mut self, name: &str, outcome: Result<Value, RosError>) {
        let worked = outcome.as_ref().map_or(Ok(()), |reply| check_success(name, reply));
        let response = outcome.clone().unwrap_or_else(|_| self.leaf.ty.response.defaults());
        (self.call, self.answer) = (None, Some(CachedReply { response, replied: outcome.map(drop), worked }));
    }

    fn ask(&self, name: Arc<str>, board: &Board) -> Result<Call> {
        let CallService { ports, service, clients, .. } = &self.leaf;
        let (request, limit) = (board.fill(&ports.request)?, board.get(&ports.timeout)?);
        Ok(begin(clients, &service.get(name)?, &request, limit, Waker::noop().clone())?)
    }
}

impl Behavior for CachedCall {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let was_away = std::mem::replace(&mut self.ticked_in, board.period()) + 1 < board.period();
        let is_due = self.asked.elapsed() >= self.renew_after;
        // An old answer stands in only for a guard that is asked on every tick.
        if self.question_changed(board)? || was_away && is_due {
            (self.call, self.answer) = (None, None);
        }
        let name = board.get(&self.leaf.ports.name)?;
        if let Some(outcome) = self.call.as_ref().and_then(Call::take) {
            self.keep(&name, outcome);
        }
        if self.call.is_none() && (is_due || self.answer.is_none()) {
            self.asked = Instant::now();
            match self.ask(name.clone(), board) {
                Ok(call) => self.call = Some(call),
                Err(error) => self.keep(&name, Err(fault(error))),
            }
        }
        let (Some(answer), ports) = (&self.answer, &self.leaf.ports) else {
            return Ok(Status::Running);
        };
        board.set(&ports.response, answer.response.clone())?;
        let checks = board.get(&ports.check_success)?;
        let result = answer.replied.clone().and(if checks { answer.worked.clone() } else { Ok(()) });
        conclude_tick(board, &ports.error, result)
    }
}
