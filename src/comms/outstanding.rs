//! The goals, calls and messages of each run, as the runner controls them.

use std::task::Waker;
use std::time::Duration;

use super::{Comms, Entity};
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::engine::runner::{OutstandingWork, Pending};

impl OutstandingWork for Comms {
    fn attach(&self, waker: Waker) {
        *self.context.on_change.lock() = waker;
    }

    fn pause(&self, run: &RunHandle) {
        self.context.pool.actions.all().iter().for_each(|client| client.pause(run, false));
        self.context.pool.publishers.all().iter().for_each(|publisher| publisher.pause(run));
    }

    fn suspend(&self, run: &RunHandle) {
        self.context.pool.actions.all().iter().for_each(|client| client.pause(run, true));
    }

    fn begin_resume(&self, _: &RunHandle) {
        // For the renewals that were queued before the pause.
        self.context.pool.services.all().iter().for_each(|client| client.wake());
    }

    fn resume(&self, run: &RunHandle) {
        let pool = &self.context.pool;
        pool.actions.all().iter().for_each(|client| client.wake());
        pool.services.all().iter().for_each(|client| client.wake());
        pool.publishers.all().iter().for_each(|publisher| publisher.resume(run));
    }

    fn stop_run(&self, run: &RunHandle) {
        self.context.pool.services.all().iter().for_each(|client| client.withdraw(run, false));
    }

    fn discard_held_messages(&self, runs: &RunSet) {
        self.context.pool.publishers.all().iter().for_each(|publisher| publisher.discard_held(runs));
    }

    fn end_run(&self, run: &RunHandle) {
        self.context.pool.services.all().iter().for_each(|client| client.withdraw(run, true));
    }

    fn release_goals(&self, run: &RunHandle) {
        self.context.pool.actions.all().iter().for_each(|client| client.release_goals(run));
        self.context.pool.services.all().iter().for_each(|client| client.wake());
    }

    fn has_blocked_goal(&self, run: &RunHandle) -> bool {
        self.context.pool.actions.all().iter().any(|client| client.has_blocked_goal(run))
    }

    fn server_timeout(&self) -> Duration {
        self.context.server_timeout()
    }

    fn pending(&self, runs: &RunSet) -> Pending {
        let pool = &self.context.pool;
        let unanswered = pool.services.all().into_iter().filter(|client| client.has_unanswered(runs));
        let unsent = pool.publishers.all().into_iter().filter(|publisher| publisher.is_sending(runs));
        Pending {
            finishing: pool.actions.all().iter().flat_map(|client| client.finishing(runs)).collect(),
            unanswered: unanswered.map(|client| client.address().name.clone()).collect(),
            unsent: unsent.map(|publisher| publisher.address().name.clone()).collect(),
            ..self.context.halted_goals.pending(runs)
        }
    }
}
