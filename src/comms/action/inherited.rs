//! The goals of an earlier process. Each enters the table as a halted goal, and the usual evidence ends it.

use std::sync::Arc;
use std::time::Duration;

use super::deadlines::NEVER_ANSWERED;
use super::journal::{GoalEnd, JournalEntry, OpenGoal};
use super::state::{GoalInput, GoalState};
use super::tracker::{GoalTracker, TrackedGoal};
use super::{GoalMailbox, GoalOptions};
use crate::comms::transport::{Gid, GoalId, GoalStatus, LazyValue};
use crate::comms::{ErrorCode, RosError};
use crate::engine::run_handle::{RunHandle, RunIdentity};
use crate::model::resources::Resources;
use crate::model::value::Value;

/// What is different about such a goal. The times are steady.
#[derive(Clone, Copy)]
pub(super) struct Inheritance {
    /// Until then, a server that is missing from the graph may only be undiscovered.
    pub discovered_by: Duration,
    /// Until then, any server that appears may have received it.
    open_until: Duration,
    /// Until then, a server may still be deciding on it, so its denial does not end the goal.
    pub decided_by: Duration,
}

impl GoalTracker<'_> {
    /// Takes over a goal that a journal has open.
    pub fn adopt(&mut self, open: &OpenGoal) {
        let run = RunHandle::default();
        let resources = open.resources.as_deref().and_then(|list| Resources::parse(list).ok());
        run.begin(RunIdentity { resources: resources.unwrap_or_default(), ..RunIdentity::default() });
        let options = GoalOptions {
            timeout: None,
            wait_for_cancel: open.blocks_others,
            cancel_on_pause: true,
            gap: Duration::ZERO,
            is_durable: open.is_durable,
        };
        let mut goal = TrackedGoal::new((options, run), open.id, self.now);
        for (server, process) in &open.servers {
            let known = self.table.servers.entry(*server).or_default();
            known.process = known.process.or(*process);
            goal.add_host(*server);
        }
        goal.state = if open.is_accepted { GoalState::Active } else { GoalState::Sent };
        goal.noted = Some(open.clone());
        let discovered_by = self.now + self.context.transport.discovery_time();
        let open_until = if open.is_accepted { Duration::ZERO } else { discovered_by };
        self.inherit(
            open.id,
            goal,
            Inheritance { discovered_by, open_until, decided_by: self.now + NEVER_ANSWERED },
        );
    }

    /// Gives a leaf the goal `id`, whatever is known of it.
    pub fn reclaim(&mut self, id: GoalId, (options, run): (GoalOptions, RunHandle), owner: Arc<GoalMailbox>) {
        owner.post(|updates| updates.was_paused = true);
        if let Some(goal) = self.table.goals.get_mut(&id) {
            (goal.since, goal.owner) = (run.time(self.now).unpaused, Some(owner));
            self.context.halted_goals.set_run(id, &run);
            (goal.options, goal.run) = (options, run);
            return self.schedule(id);
        }
        let is_over = self.table.ended.iter().any(|(ended, _)| *ended == id);
        let end = match self.context.journal.get().and_then(|journal| journal.find(id)) {
            Some(JournalEntry::Closed(end)) => end,
            // It is followed under another name.
            Some(JournalEntry::Open(_)) => GoalEnd::Unknown,
            None if is_over => GoalEnd::Unknown,
            None => {
                let mut goal = TrackedGoal::new((options, run), id, self.now);
                (goal.state, goal.owner) = (GoalState::Sent, Some(owner));
                let discovered_by = self.now + self.context.transport.discovery_time();
                // No journal has it, so no server is likely to be deciding on it.
                let inheritance =
                    Inheritance { discovered_by, open_until: Duration::MAX, decided_by: Duration::ZERO };
                return self.inherit(id, goal, inheritance);
            }
        };
        let was_never_sent = matches!(end, GoalEnd::Unsent);
        let end: Result<(_, LazyValue), _> = match end {
            GoalEnd::Unsent => Ok((GoalStatus::Canceled, Box::new(|| Value::from("")))),
            GoalEnd::Finished(status, result) => Ok((status, Box::new(move || (**result).clone()))),
            GoalEnd::Rejected => Err(self.rejected()),
            GoalEnd::Unknown => Err(self.unknown_outcome("its server has not reported it")),
        };
        owner.post(|updates| (updates.end, updates.was_never_sent) = (Some(end), was_never_sent));
    }

    pub fn unknown_outcome(&self, why: &str) -> RosError {
        let action = &self.client.address.name;
        ErrorCode::Unknown.because(format!(
            "the node was restarted, and does not know how its goal for `{action}` ended: {why}"
        ))
    }

    /// Makes the servers in reach hosts of the goals that they may have received.
    pub fn add_possible_hosts(&mut self) {
        let live: Vec<_> = self.live_servers().collect();
        for goal in self.table.goals.values_mut().filter(|goal| goal.state.awaits_acceptance()) {
            if goal.inherited.is_some_and(|inherited| self.now < inherited.open_until) {
                live.iter().for_each(|server| goal.add_host(*server));
            }
        }
    }

    /// Looks up the processes of the servers that this process has never seen.
    pub fn check_missing_processes(&mut self, id: GoalId) {
        for (host, _) in &self.table.goals[&id].hosts {
            if let Some(server) = self.table.servers.get_mut(host).filter(|server| !server.is_visible) {
                let transport = &self.context.transport;
                server.process_has_ended |= server.process.is_some_and(|it| transport.has_process_ended(it));
            }
        }
    }

    fn inherit(&mut self, id: GoalId, goal: TrackedGoal, inheritance: Inheritance) {
        self.table.goals.insert(id, TrackedGoal { inherited: Some(inheritance), ..goal });
        self.add_possible_hosts();
        self.apply(id, GoalInput::Halt);
        // The earlier process has had the answers to its own requests.
        self.queue_probe(id);
        self.review_by(inheritance.discovered_by);
    }
}

impl TrackedGoal {
    /// Whether it is inherited, and discovery has not yet had its time.
    pub fn awaits_discovery(&self, now: Duration) -> bool {
        self.inherited.is_some_and(|inherited| now < inherited.discovered_by)
    }

    fn add_host(&mut self, server: Gid) {
        if !self.receivers.contains(&server) {
            self.receivers.push(server);
            self.hosts.push((server, false));
        }
    }
}
