//! What each transition does, and the state that it ends in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::bond::Bond;
use super::graph::LifecycleState::{self, *};
use super::graph::{ERROR, FAILURE, LifecycleTransition, SHUTDOWN, SUCCESS};
use crate::model::panic::catch_panic;
use crate::model::value::{Record, Value};
use crate::ros::node::{NodeSteps, SHUTTING_DOWN, time_value};
use crate::ros::rcl::{HelperNode, MessageType, NameKind, Publisher, Qos, RequestArrival};

/// Any thread may read the state. Only one thread at a time may change it.
pub(super) struct LifecycleMachine {
    steps: Arc<NodeSteps>,
    state: Mutex<LifecycleState>,
    events: Publisher,
    pub bond: Option<Bond>,
    /// Set when the process begins to stop. No transition is taken on request after that.
    pub is_exiting: AtomicBool,
}

impl LifecycleMachine {
    pub fn new(node: &Arc<HelperNode>, steps: &Arc<NodeSteps>, bond: Option<Bond>) -> Result<Self> {
        let ty = MessageType::load("lifecycle_msgs/msg/TransitionEvent")?;
        let name = node.resolve("~/transition_event", NameKind::Topic)?;
        let events = Publisher::new(node, &name, &ty, Qos::reliable(100))?;
        Ok(Self { steps: steps.clone(), state: Unconfigured.into(), events, bond, is_exiting: false.into() })
    }

    pub fn state(&self) -> LifecycleState {
        *self.state.lock()
    }

    /// Takes the transition that a `lifecycle_msgs/msg/Transition` names, up to the next primary state.
    /// Returns whether it succeeded. The reply has no room for a reason, so that is logged.
    pub fn change(&self, wanted: &Value, arrival: RequestArrival) -> bool {
        let transition = match self.find(wanted) {
            Ok(transition) => transition,
            Err(error) => {
                log::warn!("A change of state is refused: {error:#}");
                return false;
            }
        };
        self.take(transition);
        let outcome = catch_panic(|| self.work(arrival));
        if let Err(error) = &outcome {
            log::error!("The transition `{}` failed: {error:#}", transition.label);
        }
        match (&outcome, transition.goal) {
            (Ok(()), _) => self.follow(SUCCESS),
            // A failure would lead back to a state that the node is no longer in.
            (Err(_), Deactivating | CleaningUp) => {
                self.follow(ERROR);
                self.follow(if catch_panic(|| self.steps.unload()).is_ok() { SUCCESS } else { FAILURE });
            }
            (Err(_), _) => self.follow(FAILURE),
        }
        log::info!("The lifecycle state is `{}`.", self.state().label());
        outcome.is_ok()
    }

    /// Reports that the process has begun to stop. Its own shutdown does the work.
    pub fn begin_exit(&self) {
        self.follow(SHUTDOWN);
    }

    /// Reports that the process has stopped its work.
    pub fn end_exit(&self, has_succeeded: bool) {
        self.follow(if has_succeeded { SUCCESS } else { FAILURE });
    }

    /// As in rclcpp, a label wins over an ID.
    fn find(&self, wanted: &Value) -> Result<LifecycleTransition> {
        ensure!(!self.is_exiting.load(Ordering::SeqCst), SHUTTING_DOWN);
        let field = |name| wanted.as_record().and_then(|it| it.get(name)).cloned();
        let label = field("label").filter(|label| label.as_str() != Some(""));
        let (state, key) = (self.state(), label.or(field("id")).context("it names no transition")?);
        let is_wanted = |it: &LifecycleTransition| key == it.label.into() || key == i64::from(it.id).into();
        state.transitions().find(is_wanted).with_context(|| {
            let known: Vec<_> = state.transitions().map(|it| format!("{} ({})", it.label, it.id)).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            format!("the state `{}` has no transition for {}; it has {known}", state.label(), key.describe())
        })
    }

    /// Does the work of the transition state that the node is in.
    fn work(&self, arrival: RequestArrival) -> Result<()> {
        let steps = &self.steps;
        match self.state() {
            Configuring => {
                catch_panic(|| steps.serve(steps.load()?)).or_else(|error| steps.unload().and(Err(error)))
            }
            Activating => steps.activate(),
            Deactivating => steps.halt_all(arrival),
            CleaningUp => steps.unload(),
            _ => steps.halt_all(arrival).and(steps.unload()),
        }
    }

    /// Takes the transition with this label, if the state has one.
    fn follow(&self, label: &str) {
        if let Some(transition) = self.state().transitions().find(|it| it.label == label) {
            self.take(transition);
        }
    }

    fn take(&self, transition: LifecycleTransition) {
        let goal = transition.goal;
        if goal != Active {
            self.steps.admission.close(&goal.refusal());
        }
        *self.state.lock() = goal;
        let now = self.steps.tree_server.clock.stamp();
        // The field has another name and type from Lyrical on.
        let time = match self.events.message_type().record().position("stamp") {
            Some(_) => ("stamp", time_value(now)),
            None => ("timestamp", (now.as_nanos() as i64).into()),
        };
        let event = Record::map(transition.fields().into_iter().chain([time]));
        if let Err(error) = self.events.publish(&event.into()) {
            log::warn!("Cannot publish a transition event: {error:#}");
        }
        match (&self.bond, goal) {
            (Some(bond), Active) => bond.form(),
            // The manager answers a broken bond with requests, and would wait for ever for a process that
            // exits before it replies. So an exit breaks the bond only when the services are gone.
            (Some(bond), Unconfigured | Inactive | Finalized) if !self.is_exiting.load(Ordering::SeqCst) => {
                bond.dissolve()
            }
            _ => {}
        }
    }
}
