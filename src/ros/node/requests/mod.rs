//! Everything that the node serves, and the threads that serve it.
//!
//! `bt-services` takes the requests to the node's own services, and `bt-endpoints` those to its
//! endpoints. Neither waits for anything, so a halt or a cancel is never late. They leave parsing,
//! building and parameters to `bt-build`, reading files to `bt-reload`, and sending to `bt-replies`.

mod admission;
mod started;
mod stops;

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

pub(super) use admission::{Admission, BuiltRun, Requester, RunRequest, RunTarget, Ticket};

use super::{parameters, services};
use crate::model::panic::catch_panic;
use crate::ros::rcl::{self, MainServices};
use crate::ros::work_queue::WorkQueue;

/// How many requests may wait in a queue, and how many bytes they may hold together.
const MAX_WAITING: usize = 1024;
const MAX_WAITING_BYTES: usize = 32 << 20;
/// The reason for a refusal when there is no room.
pub(super) const BACKLOG_FULL: &str = "busy: too many requests are waiting; try again later";

/// The longest wait for replies that are still queued when serving has stopped.
pub(super) const REPLY_TIME: Duration = Duration::from_millis(250);

/// A queue for the slow part of requests.
pub(super) fn bounded_queue(thread_name: &'static str) -> Arc<WorkQueue> {
    WorkQueue::new(thread_name, MAX_WAITING, MAX_WAITING_BYTES)
}

pub(super) struct RequestServers {
    work: [Arc<WorkQueue>; 2],
    stop_services: Box<dyn Fn() + Send>,
    services: JoinHandle<Result<()>>,
}

impl RequestServers {
    /// Starts serving. A later failure sends on `stop`.
    pub fn start(
        node: &rclrs::Node,
        admission: &Arc<Admission>,
        user_parameters: Vec<String>,
        stop: mpsc::Sender<()>,
    ) -> Result<Self> {
        let (builds, reloads) = (admission.builds.clone(), bounded_queue("bt-reload"));
        let mut main = MainServices::new(node);
        parameters::serve(node, &mut main, &admission.tree_server, user_parameters, &builds)?;
        services::serve(&mut main, admission, reloads.clone())?;
        let stop_services = Box::new(main.stopper());
        let services = super::spawn("bt-services", move || {
            let served = catch_panic(|| main.serve());
            // A node that can no longer receive `~/halt` must stop the robot.
            let _ = stop.send(());
            served.context("the node stopped serving")
        })?;
        Ok(Self { work: [builds, reloads], stop_services, services })
    }

    /// Stops serving, and sends the last replies. Call it when the runner has shut down.
    ///
    /// Also returns whether all work has ended. A long build or reload has not.
    pub fn close(self) -> (Result<()>, bool) {
        (self.stop_services)();
        let served = self.services.join().unwrap_or(Ok(()));
        let deadline = Instant::now() + REPLY_TIME;
        let ended = self.work.map(|queue| queue.flush(deadline - REPLY_TIME / 2));
        rcl::flush_replies(deadline);
        (served, ended == [true; 2])
    }
}
