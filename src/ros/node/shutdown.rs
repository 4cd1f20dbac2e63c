//! The steps of a shutdown, within the budget of [`crate::engine::runner::shutdown`].

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{NodeSteps, TreeServer};
use crate::engine::run_handle::RunSet;
use crate::engine::runner::shutdown::{DELIVERY_WAIT, FLUSH_END, REPLY_WAIT, RUN_END};
use crate::engine::runner::{OutstandingWork, Pending};
use crate::ros::rcl::{ReplyWatch, hurry_replies};
use crate::ros::transport::RclTransport;

pub(super) struct Shutdown<'a> {
    tree_server: &'a TreeServer,
    transport: &'a RclTransport,
    start: Instant,
    /// Whether a run or its goals were interrupted.
    was_busy: bool,
}

impl<'a> Shutdown<'a> {
    pub fn begin(tree_server: &'a TreeServer, transport: &'a RclTransport) -> Self {
        let was_busy =
            tree_server.runner.is_busy() || !tree_server.comms.pending(&RunSet::ALL).goals_have_ended();
        let start = Instant::now();
        hurry_replies(start + RUN_END);
        Self { tree_server, transport, start, was_busy }
    }

    /// Ends the run, and waits for its goals, calls and messages. Returns whether the tick thread ended.
    pub fn stop_work(&self) -> bool {
        let (runner, comms) = (&self.tree_server.runner, &self.tree_server.comms);
        let has_stopped = runner.shutdown();
        if !has_stopped {
            log::error!("The tree did not stop in time: a leaf is blocking the tick thread.");
            comms.cancel_all();
        }
        comms.release_held_within(RUN_END.saturating_sub(self.start.elapsed()));
        let answers_end = self.within(DELIVERY_WAIT);
        let end = self.start + FLUSH_END - REPLY_WAIT / 2;
        wait_until(end, || {
            let pending = comms.pending(&RunSet::ALL);
            let awaits_answer = !pending.unanswered.is_empty() && Instant::now() < answers_end;
            !comms.has_reachable_halted_goal() && pending.unsent.is_empty() && !awaits_answer
        });
        // Fast DDS asks for acknowledgements, and so resends a lost message, only every 3 s. The
        // messages of an interrupted run and its cleanup are worth that wait: one may stop the robot.
        let delivery_end = if self.was_busy { end } else { self.within(DELIVERY_WAIT) };
        let is_delivered = wait_until(delivery_end, || self.transport.is_delivered());
        if self.was_busy && !is_delivered || !comms.pending(&RunSet::ALL).unsent.is_empty() {
            log::warn!("The last messages may not have reached every subscriber.");
        }
        has_stopped
    }

    /// An error if a goal may still be running, or the tick thread has not stopped.
    pub fn check_work(&self, has_stopped: bool) -> Result<()> {
        let Pending { ending, unconfirmed, .. } = self.tree_server.comms.pending(&RunSet::ALL);
        let goals = Pending { ending, unconfirmed, ..Pending::default() };
        ensure!(goals.goals_have_ended(), "the node stopped with {}", goals.sentences().collect::<String>());
        ensure!(has_stopped, "the node stopped with its tick thread blocked, so a cleanup may not have run");
        Ok(())
    }

    /// Removes the endpoints, and returns when the clients of every service have had time to take their
    /// replies. A reply is lost with its server.
    pub fn finish_replies(&self, steps: &NodeSteps) -> Result<()> {
        let deadline = self.within(REPLY_WAIT).max(self.start + RUN_END);
        let mut replies = ReplyWatch::start();
        let served = steps.close_endpoints(deadline);
        wait_until(deadline, || replies.is_done());
        served
    }

    /// Releases every client, subscription and publisher. Returns whether their threads have ended.
    pub fn close(self) -> bool {
        self.tree_server.comms.close();
        self.transport.stop(self.start + FLUSH_END)
    }

    fn within(&self, time: Duration) -> Instant {
        (Instant::now() + time).min(self.start + FLUSH_END)
    }
}

/// Returns whether `is_done` by `deadline`.
fn wait_until(deadline: Instant, mut is_done: impl FnMut() -> bool) -> bool {
    while !is_done() {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}
