//! The managed node of `lifecycle: true`. `docs/lifecycle.md` is the manual.
//!
//! `bt-lifecycle` takes the requests and keeps the bond, and waits for nothing. `bt-transition` takes the
//! transitions, one at a time. Their types are loaded at run time, so the build needs no crate for them.

mod bond;
mod graph;
mod machine;
mod services;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};

use super::NodeSteps;
use super::requests::{REPLY_TIME, bounded_queue};
use crate::model::panic::catch_panic;
use crate::ros::rcl::{self, HelperNode};
use crate::ros::work_queue::{WorkQueue, spawn};
use bond::Bond;
use graph::LifecycleState;
use machine::LifecycleMachine;
use services::{LifecycleServices, LifecycleStopper};

/// The reason that a request for a run gets before the first transition.
pub(super) fn first_refusal() -> String {
    LifecycleState::Unconfigured.refusal()
}

pub(super) struct Lifecycle {
    machine: Arc<LifecycleMachine>,
    transitions: Arc<WorkQueue>,
    stopper: Arc<LifecycleStopper>,
    thread: JoinHandle<Result<()>>,
}

impl Lifecycle {
    /// Starts serving, in the state `unconfigured`. A later failure sends on `stop`.
    pub fn start(
        node: &Arc<HelperNode>,
        name: &str,
        steps: &Arc<NodeSteps>,
        stop: Sender<()>,
    ) -> Result<Self> {
        let bond = Bond::new(node, name, steps.tree_server.clock.clone())?;
        let machine =
            Arc::new(LifecycleMachine::new(node, steps, bond).context("the parameter `lifecycle`")?);
        let (services, stopper) = (LifecycleServices::new(node)?, Arc::new(LifecycleStopper::new(node)?));
        let transitions = bounded_queue("bt-transition");
        let shared = (machine.clone(), transitions.clone(), stopper.clone());
        let thread = spawn("bt-lifecycle", move || {
            let served = catch_panic(|| services.serve(&shared.0, &shared.1, &shared.2));
            // A node that can no longer be deactivated must stop the robot.
            let _ = stop.send(());
            served.context("the node stopped serving")
        })?;
        Ok(Self { machine, transitions, stopper, thread })
    }

    /// Refuses further transitions, and enters `shuttingdown` after the one that is under way. It does not wait.
    pub fn begin_exit(&self) {
        let machine = self.machine.clone();
        machine.is_exiting.store(true, Ordering::SeqCst);
        self.transitions.push(0, move || machine.begin_exit());
    }

    /// Enters `finalized`, stops serving and breaks the bond. Call it when the runner has shut down.
    ///
    /// Also returns whether all transitions have ended. A long `configure` has not.
    pub fn close(self, has_succeeded: bool) -> (Result<()>, bool) {
        let (machine, deadline) = (self.machine.clone(), Instant::now() + REPLY_TIME);
        self.transitions.push(0, move || machine.end_exit(has_succeeded));
        self.stopper.stop();
        let served = self.thread.join().unwrap_or(Ok(()));
        let has_ended = self.transitions.flush(deadline);
        // A queued reply keeps its service.
        rcl::flush_replies(deadline);
        if let Some(bond) = &self.machine.bond {
            bond.close();
        }
        (served, has_ended)
    }
}
