//! Telling an action server that has ended from one that is frozen or cut off. The graph cannot.
//!
//! There are two kinds of proof. On DDS, a process announces that it has destroyed the server. Discovery
//! there also names the server's process, which can be watched if it is on this machine.

mod announced;
pub(super) mod process;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use crate::comms::transport::{ActionEvent, Gid, ServerProcess};
use crate::ros::rcl::{Client, middleware};
use announced::AnnouncedPublishers;

/// What one ROS context can find out.
pub(super) struct ExitEvidence {
    announced: Option<Arc<AnnouncedPublishers>>,
    /// An ID from this process, if the middleware's IDs name a machine and a process.
    own_id: Option<Gid>,
}

impl ExitEvidence {
    /// For the context that `client` is on.
    pub fn new(client: &Client) -> Self {
        let middleware = middleware();
        let is_fast_dds = middleware.contains("fastrtps");
        let announced = (is_fast_dds || middleware.contains("cyclonedds"))
            .then(|| AnnouncedPublishers::of(client.node()));
        let warn = |error| log::warn!("An action server's exit will look like a lost connection: {error:#}");
        Self {
            announced: announced.and_then(|it| it.map_err(warn).ok()),
            own_id: is_fast_dds.then(|| client.local_gid().ok()).flatten(),
        }
    }

    /// The process of a server whose type is from `package`, if that is on this machine.
    fn process_of(&self, server: Gid, package: &str) -> Option<ServerProcess> {
        match self.own_id {
            Some(own) => process::find_by_id(server, own, package),
            None => process::find_by_port(&self.announced.as_ref()?.process_of(server)?),
        }
    }
}

/// The servers of one action.
pub(super) struct ExitDetector {
    /// The package of the action's type.
    package: String,
    servers: Mutex<BTreeMap<Gid, WatchedServer>>,
}

struct WatchedServer {
    /// An announcement that leaves it out may otherwise be from before it was created.
    was_announced: bool,
    process: Option<ServerProcess>,
    has_ended: bool,
}

impl ExitDetector {
    pub fn new(type_name: &str) -> Self {
        Self { package: type_name.split('/').next().unwrap_or_default().into(), servers: Mutex::default() }
    }

    /// Whether the graph has given this ID to a server.
    pub fn knows(&self, server: Gid) -> bool {
        self.servers.lock().contains_key(&server)
    }

    /// The processes of new servers, and the servers that are newly proved to have ended. One that is not `visible` is watched while `is_needed`.
    pub fn look(
        &self,
        visible: &[Gid],
        evidence: &ExitEvidence,
        is_needed: bool,
    ) -> Result<Vec<ActionEvent>> {
        let (mut servers, mut events) = (self.servers.lock(), Vec::new());
        for &id in visible {
            servers.entry(id).or_insert_with(|| {
                let process = evidence.process_of(id, &self.package);
                events.extend(process.map(|process| ActionEvent::ProcessFound(id, process)));
                WatchedServer { was_announced: false, process, has_ended: false }
            });
        }
        if let Some(announced) = &evidence.announced {
            announced.update()?;
        }
        for (&id, server) in servers.iter_mut().filter(|(_, server)| !server.has_ended) {
            let is_announced = evidence.announced.as_ref().and_then(|announced| announced.lists(id));
            server.was_announced |= is_announced == Some(true)
                || evidence.announced.as_ref().is_some_and(|announced| announced.was_listed(id));
            // The match to a process is not certain, so it counts only where the graph gives cause for doubt.
            let is_in_doubt = visible != [id];
            if server.was_announced && is_announced == Some(false) {
                events.push(ActionEvent::ServerExited(id));
            } else if is_in_doubt && server.process.is_some_and(process::has_ended) {
                events.push(ActionEvent::ProcessEnded(id));
            } else {
                continue;
            }
            server.has_ended = true;
        }
        servers.retain(|id, server| visible.contains(id) || is_needed && !server.has_ended);
        Ok(events)
    }
}
