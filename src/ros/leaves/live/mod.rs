//! The ROS leaves at work, on the node's link.

mod cached_call;
mod call_service;
mod named_entity;
mod parameter;
mod send_goal;
#[cfg(test)]
mod tests;
mod topic;
mod wait_for_message;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Error, Result};

use crate::engine::blackboard::{Entries, Slot};
use crate::engine::threaded::{Job, Outcome};
use crate::engine::tree::{Board, Output, Ports, Registry, Status};
use crate::model::clock::ManualClock;
use crate::model::message::Template;
use crate::model::value::Value;
use crate::model::xml::NodeKind;
use crate::ros::clients::{ClientPool, ErrorCode, RosError};

/// Adds everything that [`register`](super::register) does, able to run.
pub(in crate::ros) fn register(registry: &mut Registry, clients: &Arc<ClientPool>) {
    super::register(registry);
    registry.boxed_node("CallService", NodeKind::Action, on(clients, call_service::make));
    registry.threaded("SendGoal", on(clients, send_goal::SendGoal::new));
    registry.node("Publish", NodeKind::Action, on(clients, topic::Publish::new));
    registry.node("ReadTopic", NodeKind::Condition, on(clients, topic::ReadTopic::new));
    registry.stateful("WaitForMessage", on(clients, wait_for_message::WaitForMessage::new));
    registry.threaded("GetParameter", on(clients, parameter::GetParameter::new));
    registry.threaded("SetParameter", on(clients, parameter::SetParameter::new));
}

fn on<T>(
    clients: &Arc<ClientPool>,
    make: fn(&mut Ports, &Arc<ClientPool>) -> Result<T>,
) -> impl Fn(&mut Ports) -> Result<T> + use<T> {
    let clients = clients.clone();
    move |ports| make(ports, &clients)
}

static NO_ERROR: LazyLock<Arc<str>> = LazyLock::new(Arc::default);

/// An error that is no [`RosError`] came from a port's value.
fn fault(error: Error) -> RosError {
    error.downcast().unwrap_or_else(|error| ErrorCode::Invalid.because(error))
}

/// Ends a body: posts the `error` port, and makes a fault the reason of the FAILURE.
fn conclude(job: &Job, port: &Output<Arc<str>>, result: Result<()>) -> Outcome {
    let result = result.map_err(fault);
    job.set(port, result.as_ref().map_or_else(|fault| fault.word.clone(), |()| NO_ERROR.clone()));
    Ok(result.map(|()| Status::Success)?)
}

/// The same, for a leaf on the tick thread.
fn conclude_tick(board: &mut Board, port: &Output<Arc<str>>, result: Result<(), RosError>) -> Result<Status> {
    match result {
        Ok(()) => board.set(port, NO_ERROR.clone()).map(|()| Status::Success),
        Err(fault) => board.set(port, fault.word).map(|()| board.fail(&fault.text)),
    }
}

fn nonzero(limit: Option<Duration>) -> Option<Duration> {
    limit.filter(|limit| !limit.is_zero())
}

/// A message with its stamps at zero, so that two compare equal unless an entry differs.
fn unstamped(message: &Template, entries: &dyn Entries) -> Result<Value> {
    message.fill(entries, &ManualClock::default())
}

/// The entries that a leaf's inputs refer to.
struct InputSlots(Vec<Slot>);

impl InputSlots {
    fn of(ports: &Ports) -> Self {
        Self(ports.slots().filter_map(|(slot, needed)| needed.then_some(slot)).collect())
    }

    /// An unset entry is a mistake in the tree, which ends the run, while a bad value is only `invalid`.
    fn require(&self, board: &Board) -> Result<()> {
        self.0.iter().try_for_each(|slot| board.blackboard.optional(*slot).map(drop))
    }

    /// Grows whenever one of them is written.
    fn version(&self, board: &Board) -> u64 {
        self.0.iter().map(|slot| board.blackboard.version(*slot)).sum()
    }
}
