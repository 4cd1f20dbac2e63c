//! `SendGoal`. Dropping a [`Goal`] cancels it, so the halt override only has to let go.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;

use super::named_entity::NamedEntity;
use super::{InputSlots, conclude, nonzero, unstamped};
use crate::engine::threaded::{Interrupted, Job, Outcome, ThreadedAction};
use crate::engine::tree::{Board, Ports};
use crate::model::value::Value;
use crate::ros::clients::{ClientPool, ErrorCode, Goal, GoalOptions, GoalUpdates, RemoteAction, RosError};
use crate::ros::leaves::ports::GoalPorts;
use crate::ros::rcl::{ActionType, GoalStatus};

pub(super) struct SendGoal {
    ports: GoalPorts,
    ty: ActionType,
    action: NamedEntity<RemoteAction>,
    clients: Arc<ClientPool>,
    reads: InputSlots,
    state: Mutex<SendGoalState>,
}

#[derive(Default)]
struct SendGoalState {
    /// The goal that was sent last.
    newest: Option<Goal>,
    /// The one that it replaces, which runs on until the newest is accepted.
    replaced: Option<Goal>,
    /// The goal's value as a tick last saw it, unstamped and stamped, and not yet looked at by the body.
    wanted: Option<Result<(Value, Value)>>,
    /// The version of the inputs that a tick last saw.
    seen: Option<u64>,
    waker: Option<Waker>,
}

enum GoalEvent {
    News(GoalUpdates),
    Wanted(Result<(Value, Value)>),
}

impl SendGoalState {
    fn next_event(&mut self) -> Option<GoalEvent> {
        let updates = self.newest.as_ref()?.take_updates();
        if updates.accepted {
            self.replaced = None;
        }
        if updates.feedback.is_some() || updates.end.is_some() {
            return Some(GoalEvent::News(updates));
        }
        // One goal at a time awaits acceptance, so that the server gets them in order.
        self.wanted.take_if(|_| updates.accepted).map(GoalEvent::Wanted)
    }
}

impl SendGoal {
    pub fn new(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Self> {
        let declared = GoalPorts::declare(ports)?;
        let ty = ActionType::load(&declared.interface.name)?;
        let (its_clients, its_type) = (clients.clone(), ty.clone());
        let action = NamedEntity::new(ports, ("action_name", &declared.name), move |name| {
            its_clients.action(name, &its_type)
        });
        Ok(Self {
            ports: declared,
            ty,
            action,
            clients: clients.clone(),
            reads: InputSlots::of(ports),
            state: Mutex::default(),
        })
    }

    fn send(&self, job: &Job, action: &Arc<RemoteAction>, goal: &Value, options: GoalOptions) -> Result<()> {
        let prepared = action.prepare(goal)?;
        // A halt sets its flag before it takes this lock, so it either stops the goal here or finds it.
        let mut state = self.state.lock();
        job.check_halt()?;
        state.replaced = state.newest.replace(action.send(prepared, options, job.waker()));
        Ok(())
    }

    /// Leaves any result in `result`.
    fn pursue(&self, job: &mut Job, result: &mut Option<Value>) -> Result<()> {
        let (start, limit) = (Instant::now(), nonzero(job.get(&self.ports.timeout)?));
        let action = self.action.get(job.get(&self.ports.name)?)?;
        self.clients.refuse_own_name(action.name())?;
        let waits = job.get(&self.ports.wait_for_cancel)?;
        let options = GoalOptions { timeout: self.clients.server_timeout(), waits, holds_others: waits };
        let mut sent =
            self.ports.resend_on_change.then(|| unstamped(&self.ports.goal, job.inputs())).transpose()?;
        self.send(job, &action, &job.fill(&self.ports.goal)?, options)?;
        loop {
            let left = limit.map(|limit| limit.saturating_sub(start.elapsed()));
            match job.wait_until(left, || self.state.lock().next_event()) {
                Ok(GoalEvent::News(updates)) => {
                    updates.feedback.into_iter().for_each(|feedback| job.set(&self.ports.feedback, feedback));
                    if let Some((status, value)) = updates.end.transpose()? {
                        return Ok(verdict(action.name(), status, result.insert(value))?);
                    }
                }
                Ok(GoalEvent::Wanted(wanted)) => {
                    let (plain, stamped) = wanted?;
                    if sent.replace(plain.clone()) != Some(plain) {
                        self.send(job, &action, &stamped, GoalOptions { waits: false, ..options })?;
                    }
                }
                Err(Interrupted::TimedOut(_)) => {}
                Err(halted) => return Err(halted.into()),
            }
            // Not left to the wait, which a stream of feedback always ends first.
            if let Some(limit) = limit.filter(|limit| start.elapsed() >= *limit)
                && let Some(goal) = &self.state.lock().newest
            {
                return Err(goal.overdue(limit).into());
            }
        }
    }
}

fn verdict(action: &str, status: GoalStatus, result: &Value) -> Result<(), RosError> {
    let words = ["error_msg", "message"].iter().filter_map(|field| result.as_record()?.get(field)?.as_str());
    let words: String = words.filter(|words| !words.is_empty()).map(|words| format!(": {words}")).collect();
    match status {
        GoalStatus::Succeeded => Ok(()),
        GoalStatus::Canceled => {
            Err(ErrorCode::Canceled.because(format!("someone else cancelled the goal of `{action}`{words}")))
        }
        _ => Err(ErrorCode::Aborted.because(format!("`{action}` aborted the goal{words}"))),
    }
}

impl ThreadedAction for SendGoal {
    fn run(&self, job: &mut Job) -> Outcome {
        *self.state.lock() = SendGoalState { waker: Some(job.waker()), ..SendGoalState::default() };
        let mut result = None;
        let outcome = self.pursue(job, &mut result);
        self.halt();
        job.set(&self.ports.result, result.unwrap_or_else(|| self.ty.result.defaults()));
        conclude(job, &self.ports.error, outcome)
    }

    fn halt(&self) {
        *self.state.lock() = SendGoalState::default();
    }

    fn watch(&self, board: &Board) -> Result<()> {
        if self.ports.resend_on_change {
            let (mut state, version) = (self.state.lock(), self.reads.version(board));
            if state.seen.replace(version) != Some(version) {
                self.reads.require(board)?;
                let goal = &self.ports.goal;
                state.wanted =
                    Some(unstamped(goal, &board.blackboard).and_then(|plain| Ok((plain, board.fill(goal)?))));
                state.waker.iter().for_each(Waker::wake_by_ref);
            }
        }
        Ok(())
    }
}
