//! Trees served as services and actions of any type. `docs/endpoints.md` is the manual.

mod caller;
mod config;
mod desk;
mod reply;

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};

pub(super) use config::{Endpoint, read};

use super::Executor;
use crate::panic::contain;
use crate::ros::dynamic::{GuardCondition, Node, WaitSet};
use caller::{Note, Post};
use desk::{Desk, Server};

/// The thread that serves every endpoint.
pub(super) struct Endpoints {
    post: Post,
    thread: JoinHandle<Result<()>>,
}

impl Endpoints {
    /// Starts serving, or fails if a tree does not fit its endpoint. If serving fails later, `stop` is told.
    pub fn start(
        endpoints: Vec<Endpoint>,
        node: &Arc<Node>,
        executor: &Arc<Executor>,
        stop: mpsc::Sender<()>,
    ) -> Result<Self> {
        for endpoint in &endpoints {
            if let Some((tree, promises)) = endpoint.contract() {
                let built = executor.build(&tree, &promises, Vec::new());
                built.with_context(|| format!("the endpoint {} cannot run its tree", endpoint.name))?;
            }
        }
        let servers = endpoints.into_iter().map(|endpoint| Server::new(node, endpoint));
        let servers: Vec<_> = servers.collect::<Result<_>>()?;
        let (sender, notes) = mpsc::channel();
        let post = Post(sender, Arc::new(GuardCondition::new(node)?));
        let (executor, theirs, waits) = (executor.clone(), post.clone(), WaitSet::new(node)?);
        let thread = super::spawn("bt-endpoints", move || {
            let served = contain(|| Desk::new(&executor, &servers, &theirs).serve(waits, &notes));
            // A node that no longer hears a cancel must not go on driving.
            let _ = stop.send(());
            served.context("the endpoints stopped serving")
        })?;
        Ok(Self { post, thread })
    }

    /// Sends the last replies, lets clients fetch them until `time`, and stops. Call it when the runner has shut down.
    pub fn close(self, time: Instant) -> Result<()> {
        self.post.send(Note::Close(time));
        self.thread.join().unwrap_or(Ok(()))
    }
}
