//! The watchdog's ROS contexts. Each goal is followed from the first one that finds its server.
//!
//! A new Fast DDS context misses a peer's answer if that comes very quickly, and then knows of the peer only at its
//! next announcement, up to 3 s later. On a busy machine that happens to every other context. So while a server
//! is missing, a few more contexts try their luck.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::comms::{Comms, GoalJournal, OpenGoal};
use crate::model::clock::SteadyClock;
use crate::ros::rcl::{HelperNode, middleware};
use crate::ros::transport::{DISCOVERY, RclTransport};

const MAX_CONTEXTS: usize = 4;
/// A little more than discovery takes when it goes well.
const CONTEXT_INTERVAL: Duration = Duration::from_millis(130);
const POLL: Duration = Duration::from_millis(3);

#[derive(Default)]
pub(super) struct RescueContexts {
    nodes: Vec<Arc<HelperNode>>,
    followers: Vec<(Arc<RclTransport>, Comms)>,
}

impl RescueContexts {
    /// Returns once each goal is being cancelled and followed, which is noted in `journal`.
    pub fn start(first: Arc<HelperNode>, mut goals: Vec<OpenGoal>, journal: &Arc<dyn GoalJournal>) -> Self {
        let (mut contexts, start) = (Self { nodes: vec![first.clone()], ..Self::default() }, Instant::now());
        let mut tries = 1;
        while !goals.is_empty() && start.elapsed() < DISCOVERY && middleware().contains("fastrtps") {
            for node in contexts.nodes.clone() {
                let has_server = |goal: &mut OpenGoal| {
                    node.servers(&format!("{}/_action/cancel_goal", goal.action)).is_ok_and(|count| count > 0)
                };
                let found: Vec<_> = goals.extract_if(.., has_server).collect();
                contexts.follow(&node, &found, journal);
            }
            if !goals.is_empty() && tries < MAX_CONTEXTS && start.elapsed() > CONTEXT_INTERVAL * tries as u32
            {
                tries += 1;
                contexts.nodes.extend(first.fresh());
            }
            thread::sleep(POLL);
        }
        contexts.follow(&first, &goals, journal);
        contexts
    }

    /// Releases everything, so that no peer waits for a lease to end.
    pub fn close(self, deadline: Instant) {
        for (transport, comms) in &self.followers {
            comms.close();
            transport.stop(deadline);
        }
    }

    fn follow(&mut self, node: &Arc<HelperNode>, goals: &[OpenGoal], journal: &Arc<dyn GoalJournal>) {
        let start = || -> Result<_> {
            let clock = Arc::new(SteadyClock::default());
            let transport = RclTransport::start(node.clone(), clock.clone())?;
            let comms = Comms::new(transport.clone(), clock.clone(), clock);
            comms.keep_journal(journal.clone(), goals);
            Ok((transport, comms))
        };
        if !goals.is_empty() {
            self.followers.extend(start().inspect_err(|error| log::error!("Cannot cancel: {error:#}")));
        }
    }
}
