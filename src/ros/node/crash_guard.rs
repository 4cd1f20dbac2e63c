//! Sets up what guards goals against a crash: the journal, the goals that it has open, and the watchdog.

use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use anyhow::Result;

use super::create::RosNodes;
use super::{TreeServer, arguments};
use crate::comms::GoalJournal;
use crate::ros::transport::{RclTransport, boot_id};
use crate::ros::watchdog::{NodeHealth, SharedGoals, Supervisor, WatchedJournal, WatchedNode};
use crate::ros::work_queue::spawn;
use crate::store::{Journal, open_journal};

/// Dropping it saves the journal, and lets the watchdog go. That cancels any goal that is left.
pub(super) struct CrashGuard {
    journal: Arc<Journal>,
    writer: Option<JoinHandle<()>>,
    supervisor: Option<Arc<Supervisor>>,
}

impl CrashGuard {
    /// Call it before any run can start.
    pub fn start(nodes: &RosNodes, server: &Arc<TreeServer>, transport: &Arc<RclTransport>) -> Result<Self> {
        let boot = boot_id().map(|id| format!("{:032x}", u128::from_be_bytes(id))).unwrap_or_default();
        let journal = Arc::new(match &server.state_dir {
            Some(dir) => open_journal(dir, &boot),
            None => Journal::new(None, &boot, Vec::new()),
        });
        let saved = journal.clone();
        let writer = Some(spawn("bt-journal", move || saved.keep_saving())?);
        let mut guard = Self { journal: journal.clone(), writer, supervisor: None };
        let open = journal.open_goals();
        for goal in &open {
            log::warn!(
                "An earlier node has left {} (goal {}). It is cancelled, and followed to its end.",
                goal.action,
                goal.id
            );
        }
        let mut notes: Arc<dyn GoalJournal> = journal.clone();
        if server.parameters.boolean("watchdog") {
            let goals = Arc::<SharedGoals>::default();
            notes = Arc::new(WatchedJournal::new(journal, goals.clone()));
            let node = WatchedNode {
                name: nodes.main.name(),
                namespace: nodes.main.namespace(),
                state_dir: server.state_dir.as_ref().map(|dir| dir.path().into()),
                enclave: arguments::enclave(&arguments::of_process()?),
            };
            let threads = NodeThreads(Arc::downgrade(server), Arc::downgrade(transport));
            let supervisor = Supervisor::start(node, goals, Box::new(threads))?;
            transport.set_gate(supervisor.clone());
            guard.supervisor = Some(supervisor);
        }
        if server.state_dir.is_some() || guard.supervisor.is_some() {
            server.comms.keep_journal(notes, &open);
        }
        Ok(guard)
    }
}

impl Drop for CrashGuard {
    fn drop(&mut self) {
        if let Some(supervisor) = &self.supervisor {
            supervisor.stop();
        }
        self.journal.stop();
        if let Some(writer) = self.writer.take() {
            let _ = writer.join();
        }
    }
}

/// The tick thread, which decides on cancels, and the transport's thread that follows them.
struct NodeThreads(Weak<TreeServer>, Weak<RclTransport>);

impl NodeHealth for NodeThreads {
    fn ping(&self, token: Arc<()>) {
        if let Some((server, transport)) = self.0.upgrade().zip(self.1.upgrade()) {
            transport.ping(token.clone());
            server.runner.ping(move || drop(token));
        }
    }

    fn abort_runs(&self, reason: &str, token: Arc<()>) {
        if let Some(server) = self.0.upgrade() {
            server.runner.abort(reason, move |_| drop(token));
        }
    }
}
