//! Trees served as services and actions of any type. `docs/endpoints.md` is the manual.

mod build;
mod call;
mod caller;
mod closing;
mod interface;
mod server;

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use parking_lot::Mutex;

pub(super) use closing::CloseDeadlines;
pub(super) use interface::Endpoint;

use super::requests::Admission;
use crate::model::panic::catch_panic;
use crate::ros::rcl::{GuardCondition, HelperNode, WaitSet};
use caller::{CallEvent, EventSender};
use server::{EndpointServer, ServedEndpoint};

/// The thread that serves every endpoint.
pub(super) struct Endpoints {
    events: EventSender,
    thread: Mutex<Option<JoinHandle<Result<()>>>>,
}

impl Endpoints {
    /// Starts serving. A later failure sends on `stop`.
    pub fn start(
        endpoints: Vec<Endpoint>,
        node: &Arc<HelperNode>,
        admission: &Arc<Admission>,
        stop: mpsc::Sender<()>,
    ) -> Result<Self> {
        let servers = endpoints.into_iter().map(|endpoint| ServedEndpoint::new(node, endpoint));
        let servers: Vec<_> = servers.collect::<Result<_>>()?;
        let (sender, receiver) = mpsc::channel();
        let events = EventSender(sender, Arc::new(GuardCondition::new(node)?));
        let (admission, thread_events, waits) = (admission.clone(), events.clone(), WaitSet::new(node)?);
        let thread = super::spawn("bt-endpoints", move || {
            let served = catch_panic(|| {
                EndpointServer::new(&admission, &servers, &thread_events).serve(waits, &receiver)
            });
            // A node that can no longer receive a cancel request must stop the robot.
            if served.is_err() {
                let _ = stop.send(());
            }
            served.context("the endpoints stopped serving")
        })?;
        Ok(Self { events, thread: Some(thread).into() })
    }

    /// Sends the last replies, lets clients take them, and stops. Call it when no run is left. It does not wait.
    pub fn close(&self, deadlines: CloseDeadlines) {
        self.events.send(CallEvent::Close(deadlines));
    }

    /// Waits until they are gone. Several threads may, and the first gets any error.
    pub fn join(&self) -> Result<()> {
        let mut thread = self.thread.lock();
        thread.take().and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::ros::node::services;
    use crate::ros::setup::endpoints::NODE_SERVICES;

    #[test]
    fn the_names_that_an_endpoint_cannot_take_are_those_that_the_node_serves() {
        assert_eq!(services::names().collect::<BTreeSet<_>>(), NODE_SERVICES.iter().copied().collect());
    }
}
