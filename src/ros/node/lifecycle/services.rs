//! The services of a managed node, and the loop that serves them and keeps the bond.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::graph::{LifecycleTransition, STATES, TRANSITIONS};
use super::machine::LifecycleMachine;
use crate::model::value::{Record, Value};
use crate::ros::node::requests::BACKLOG_FULL;
use crate::ros::rcl::{GuardCondition, HelperNode, NameKind, Service, ServiceType, WaitSet, Waitable};
use crate::ros::setup::endpoints::LIFECYCLE_SERVICES;
use crate::ros::work_queue::WorkQueue;

/// Gives the only field of a response.
type StateQuery = fn(&LifecycleMachine) -> (&'static str, Value);

/// Ends [`LifecycleServices::serve`].
pub(super) struct LifecycleStopper {
    is_stopped: AtomicBool,
    guard: GuardCondition,
}

impl LifecycleStopper {
    pub fn new(node: &Arc<HelperNode>) -> Result<Self> {
        Ok(Self { is_stopped: false.into(), guard: GuardCondition::new(node)? })
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.guard.trigger();
    }
}

pub(super) struct LifecycleServices {
    waits: WaitSet,
    change_state: Arc<Service>,
    queries: Vec<(Service, StateQuery)>,
}

impl LifecycleServices {
    pub fn new(node: &Arc<HelperNode>) -> Result<Self> {
        let create = |name, ty| {
            let ty = ServiceType::load(&format!("lifecycle_msgs/srv/{ty}"))?;
            Service::new(node, &node.resolve(name, NameKind::Service)?, &ty)
        };
        let [change_state, state, states, transitions, graph] = LIFECYCLE_SERVICES;
        let change_state = create(change_state, "ChangeState")?.into();
        let queries: Vec<(_, StateQuery)> = vec![
            (create(states, "GetAvailableStates")?, |_| {
                ("available_states", STATES.map(|state| state.to_value()).to_vec().into())
            }),
            (create(transitions, "GetAvailableTransitions")?, |it| describe(it.state().transitions())),
            (create(graph, "GetAvailableTransitions")?, |_| describe(TRANSITIONS.into_iter())),
            // Clients wait for this one, so it comes last.
            (create(state, "GetState")?, |it| ("current_state", it.state().to_value())),
        ];
        Ok(Self { waits: WaitSet::new(node)?, change_state, queries })
    }

    /// Answers the queries at once, and leaves each change of state to `transitions`.
    pub fn serve(
        mut self,
        machine: &Arc<LifecycleMachine>,
        transitions: &Arc<WorkQueue>,
        stopper: &LifecycleStopper,
    ) -> Result<()> {
        let services = self.queries.iter().map(|(service, _)| service).chain([&*self.change_state]);
        let others =
            machine.bond.iter().flat_map(|bond| bond.sources()).chain([Waitable::Guard(&stopper.guard)]);
        let sources: Vec<_> = services.map(Waitable::Service).chain(others).collect();
        let mut timeout = None;
        while !stopper.is_stopped.load(Ordering::SeqCst) {
            self.waits.wait(&sources, timeout)?;
            // First, so that what the peer said of an earlier bond is read before a request forms the next.
            timeout = machine.bond.as_ref().and_then(|bond| bond.step());
            for (service, query) in &self.queries {
                log_error(answer(service, || query(machine)));
            }
            log_error(queue_change(&self.change_state, machine, transitions));
        }
        Ok(())
    }
}

fn answer(service: &Service, field: impl FnOnce() -> (&'static str, Value)) -> Result<()> {
    let Some((from, _)) = service.take()? else { return Ok(()) };
    service.respond(&from, &Record::map([field()]).into())
}

fn queue_change(
    service: &Arc<Service>,
    machine: &Arc<LifecycleMachine>,
    queue: &Arc<WorkQueue>,
) -> Result<()> {
    let Some((from, request)) = service.take()? else { return Ok(()) };
    let (service, machine, arrival, bytes) =
        (service.clone(), machine.clone(), from.arrival, request.heap_size());
    let reply = move |success: bool| {
        log_error(service.respond(&from, &Record::map([("success", success.into())]).into()))
    };
    if queue.has_room(bytes) {
        queue.push(bytes, move || reply(machine.change(&request.field("transition"), arrival)));
    } else {
        log::warn!("A change of state is refused: {BACKLOG_FULL}");
        reply(false);
    }
    Ok(())
}

fn describe(transitions: impl Iterator<Item = LifecycleTransition>) -> (&'static str, Value) {
    let descriptions = transitions.map(|transition| Value::from(Record::map(transition.fields())));
    ("available_transitions", descriptions.collect::<Vec<_>>().into())
}

/// One client's error must not stop service to the others.
fn log_error(result: Result<()>) {
    if let Err(error) = result {
        log::warn!("Cannot serve a lifecycle request: {error:#}");
    }
}
