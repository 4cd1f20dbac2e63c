//! A restored run that goes on by itself first waits for its servers. After a reboot they may start much later
//! than the node, and the run and its whole queue would fail one after another.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::engine::runner::context::{POLL_INTERVAL, RunnerContext};
use crate::engine::runner::round::Round;
use crate::engine::runner::run::Run;
use crate::engine::workers::Urgency;

/// The longest wait, from the restart.
pub(super) const BOOT_TIME: Duration = Duration::from_secs(120);
/// A shorter wait is only discovery, and is not logged.
const QUIET_TIME: Duration = Duration::from_secs(3);

/// The times are steady.
pub(super) struct AutoResume {
    deadline: Duration,
    log_at: Option<Duration>,
}

impl Run {
    /// Has a paused run resumed when its servers are there, or else at `deadline`.
    pub(in crate::engine::runner) fn resume_by(&mut self, deadline: Duration, context: &mut RunnerContext) {
        if let Some(durable) = &mut self.durable {
            durable.auto_resume = Some(AutoResume { deadline, log_at: Some(context.now() + QUIET_TIME) });
            self.resume_if_due(context);
        }
    }

    /// A pause or a resume from outside ends the wait.
    pub(in crate::engine::runner) fn cancel_auto_resume(&mut self) {
        if let Some(durable) = &mut self.durable
            && durable.auto_resume.take().is_some()
        {
            durable.gate.ask(Urgency::Now);
        }
    }

    pub(in crate::engine::runner) fn step_paused(&mut self, round: &mut Round, context: &mut RunnerContext) {
        if self.resumes_by_itself() {
            round.wake_after(if self.resume_if_due(context) { Duration::ZERO } else { POLL_INTERVAL });
        }
    }

    pub(super) fn resumes_by_itself(&self) -> bool {
        self.durable.as_ref().is_some_and(|durable| durable.auto_resume.is_some())
    }

    fn resume_if_due(&mut self, context: &mut RunnerContext) -> bool {
        let Some(wait) = self.durable.as_mut().and_then(|it| it.auto_resume.as_mut()) else { return false };
        let (now, tree) = (context.now(), &self.request.tree);
        if now >= wait.deadline || tree.missing_servers().next().is_none() {
            return self.resume(context);
        }
        if wait.log_at.take_if(|time| *time <= now).is_some() {
            log::warn!(
                "{} is restored, and waits up to {} s more for the servers of {}. ~/resume goes on at once.",
                self.request.tree_id(),
                (wait.deadline - now).as_secs(),
                Vec::from_iter(BTreeSet::from_iter(tree.missing_servers())).join(", ")
            );
        }
        false
    }
}
