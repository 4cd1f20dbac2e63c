//! The steps between a node with no trees and one that runs them.
//!
//! A plain node takes the forward steps once, when it starts. A managed one takes a step at each transition.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::task::Waker;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use super::TreeServer;
use super::endpoints::{CloseDeadlines, Endpoint, Endpoints};
use super::requests::{Admission, RunTarget};
use super::restore::AUTOSTART;
use crate::engine::run_handle::RunSet;
use crate::engine::runner::shutdown::RUN_END;
use crate::engine::runner::{OutstandingWork, RunSelection};
use crate::ros::rcl::{HelperNode, NameKind, RequestArrival};
use crate::ros::setup;

/// Each step may block, so take it on a thread that serves no request.
pub(super) struct NodeSteps {
    pub tree_server: Arc<TreeServer>,
    pub admission: Arc<Admission>,
    helper: Arc<HelperNode>,
    /// Has the status thread restart the background trees.
    status_waker: Waker,
    stop: Sender<()>,
    /// After [`NodeSteps::unload`], those that may still hold a result back.
    endpoints: Mutex<Option<Arc<Endpoints>>>,
    has_restored_autostart: AtomicBool,
}

impl NodeSteps {
    /// If the endpoints later fail, they send on `stop`.
    pub fn new(
        admission: &Arc<Admission>,
        helper: &Arc<HelperNode>,
        status_waker: Waker,
        stop: Sender<()>,
    ) -> Arc<Self> {
        Arc::new(Self {
            tree_server: admission.tree_server.clone(),
            admission: admission.clone(),
            helper: helper.clone(),
            status_waker,
            stop,
            endpoints: Mutex::default(),
            has_restored_autostart: AtomicBool::new(false),
        })
    }

    /// Loads what the parameters name, and returns the endpoints for [`NodeSteps::serve`].
    pub fn load(&self) -> Result<Vec<Endpoint>> {
        // Two servers of one name would both answer.
        let closing = self.endpoints.lock().clone();
        self.join_endpoints(closing)?;
        let parameters = &self.tree_server.parameters;
        parameters.set_unconfigured(false);
        let endpoints =
            setup::endpoints::read(parameters, &|name| self.helper.resolve(name, NameKind::Service))?;
        self.tree_server.load(&endpoints)?;
        Ok(endpoints)
    }

    pub fn serve(&self, endpoints: Vec<Endpoint>) -> Result<()> {
        let endpoints = Endpoints::start(endpoints, &self.helper, &self.admission, self.stop.clone())?;
        *self.endpoints.lock() = Some(endpoints.into());
        Ok(())
    }

    /// Takes up the durable runs of an earlier process, unless that has been done.
    pub fn restore(&self) -> Result<()> {
        let runs = self.tree_server.take_saved_runs()?;
        if runs.is_empty() {
            return Ok(());
        }
        let resumes = self.tree_server.parameters.boolean("resume_after_restart");
        self.has_restored_autostart.store(runs.iter().any(|run| run.origin() == AUTOSTART), Ordering::SeqCst);
        self.admission.restore(runs, resumes);
        Ok(())
    }

    /// Admits requests, and starts the trees that need none. If it fails, it has done neither.
    pub fn activate(&self) -> Result<()> {
        let autostart = self.tree_server.parameters.boolean("autostart");
        let tree =
            autostart.then(|| self.tree_server.build_default()).transpose().context("cannot autostart")?;
        self.restore()?;
        // The restored run takes its place.
        let tree = tree.filter(|_| !self.has_restored_autostart.swap(false, Ordering::SeqCst));
        self.admission.open();
        self.tree_server.start_background_trees(self.status_waker.clone());
        if let Some(tree) = tree {
            self.tree_server.autostart(tree);
        }
        Ok(())
    }

    /// Halts every run and waits, for a request that came at `arrival`. It fails where `~/halt` would.
    /// Close the admission first.
    pub fn halt_all(&self, arrival: RequestArrival) -> Result<()> {
        // A restart holds this lock until the runner has its request, so the halt comes after that.
        *self.tree_server.background.lock() = None;
        let (runner, (sender, replies)) = (&self.tree_server.runner, mpsc::channel());
        let other = sender.clone();
        let everything = RunTarget::Selected(RunSelection::All);
        self.admission.halt(arrival, None, &everything, Box::new(move |outcome| drop(sender.send(outcome))));
        let mut outcome = replies.recv().context("the tick thread has ended")?;
        // A cleanup may have called this node, and left that run behind.
        self.admission.refuse_waiting();
        while runner.has_requests() {
            let sender = other.clone();
            runner.halt(RunSelection::All, move |outcome| drop(sender.send(outcome)));
            outcome = outcome.and(replies.recv().context("the tick thread has ended")?);
        }
        outcome.map(drop).map_err(|message| anyhow!(message))
    }

    /// Undoes [`NodeSteps::load`] and [`NodeSteps::serve`], however far they came. No run may be under way.
    /// While a halted goal has not ended, it returns before the endpoints are gone.
    pub fn unload(&self) -> Result<()> {
        let held_results = Instant::now() + self.tree_server.parameters.duration("server_timeout_ms");
        let served = if self.tree_server.comms.pending(&RunSet::ALL).goals_have_ended() {
            self.close_endpoints(Instant::now() + RUN_END)
        } else {
            self.begin_closing(CloseDeadlines {
                held_results: Some(held_results),
                replies: held_results + RUN_END,
            });
            Ok(())
        };
        self.tree_server.unload();
        self.tree_server.parameters.set_unconfigured(true);
        served
    }

    /// Sends the endpoints' last replies, and removes the endpoints when those are taken, or at `deadline`.
    /// It does not wait for a result that is held back.
    pub fn close_endpoints(&self, deadline: Instant) -> Result<()> {
        self.join_endpoints(self.begin_closing(CloseDeadlines { held_results: None, replies: deadline }))
    }

    fn begin_closing(&self, deadlines: CloseDeadlines) -> Option<Arc<Endpoints>> {
        self.endpoints.lock().clone().inspect(|endpoints| endpoints.close(deadlines))
    }

    /// They stay in their place meanwhile, so that a signal can cut the wait short.
    fn join_endpoints(&self, closing: Option<Arc<Endpoints>>) -> Result<()> {
        let Some(endpoints) = closing else { return Ok(()) };
        let served = endpoints.join();
        self.endpoints.lock().take_if(|current| Arc::ptr_eq(current, &endpoints));
        served
    }
}
