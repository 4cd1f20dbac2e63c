//! A leaf's side of an action: sending a goal, hearing of it, and letting go.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::monitor::ServerMonitor;
use super::pending_cancels::PendingCancels;
use super::reactor::{InputSource, Reactor, ReactorEntity};
use super::tracker::GoalTracker;
use super::{ErrorCode, RosError};
use crate::model::value::Value;
use crate::ros::rcl::{ActionClient, ActionType, GoalId, GoalStatus, HelperNode, Message};

/// An action server, as its callers share it.
pub struct RemoteAction {
    name: String,
    ty: ActionType,
    reactor: Arc<Reactor>,
    tracker: Mutex<GoalTracker>,
}

/// How a goal is to be sent.
#[derive(Clone, Copy, Debug)]
pub struct GoalOptions {
    /// The longest wait for the server to appear, and then for it to accept.
    pub timeout: Duration,
    /// Whether it waits for halted goals to end before it is sent.
    pub waits: bool,
    /// Whether other goals wait for it once it is halted.
    pub holds_others: bool,
}

/// A goal that is converted for the wire, and not yet sent.
pub struct PreparedGoal {
    id: GoalId,
    request: Message,
}

/// What has become of a goal.
#[derive(Default)]
pub struct GoalUpdates {
    /// Whether the server has accepted it.
    pub accepted: bool,
    /// The newest feedback that is not yet taken.
    pub feedback: Option<Value>,
    /// The status and result that it ended with, or why there are none.
    pub end: Option<Result<(GoalStatus, Value), RosError>>,
}

/// Where the tracker leaves news for a goal's owner.
pub(super) struct GoalMailbox {
    updates: Mutex<GoalUpdates>,
    waker: Waker,
}

impl GoalMailbox {
    pub fn post(&self, change: impl FnOnce(&mut GoalUpdates)) {
        change(&mut self.updates.lock());
        self.waker.wake_by_ref();
    }
}

/// A goal that is wanted. Dropping it never blocks: a goal not yet sent is withdrawn, and any other
/// is cancelled and followed until it ends.
pub struct Goal {
    action: Arc<RemoteAction>,
    id: GoalId,
    mailbox: Arc<GoalMailbox>,
}

impl RemoteAction {
    pub(super) fn new(
        node: &Arc<HelperNode>,
        reactor: &Arc<Reactor>,
        pending_cancels: &Arc<PendingCancels>,
        name: &str,
        ty: &ActionType,
    ) -> Result<Self> {
        let tracker = Mutex::new(GoalTracker::new(
            ServerMonitor::new(node, reactor, name, ty)?,
            pending_cancels.clone(),
        ));
        Ok(Self { name: name.into(), ty: ty.clone(), reactor: reactor.clone(), tracker })
    }

    /// The full name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Does the slow part of sending, which needs no lock.
    pub fn prepare(&self, goal: &Value) -> Result<PreparedGoal, RosError> {
        let id = GoalId::random();
        let request = ActionClient::goal_request(&self.ty, id, goal)
            .map_err(|error| ErrorCode::Invalid.because(error))?;
        Ok(PreparedGoal { id, request })
    }

    /// Sends a goal as soon as it may go, without blocking. `waker` is woken when there is news.
    pub fn send(
        self: &Arc<Self>,
        PreparedGoal { id, request }: PreparedGoal,
        options: GoalOptions,
        waker: Waker,
    ) -> Goal {
        let mailbox = Arc::new(GoalMailbox { updates: Mutex::default(), waker });
        let mut tracker = self.tracker.lock();
        tracker.submit(id, request, options, mailbox.clone());
        if tracker.monitor.ready {
            self.reactor.keep_polling()
        } else {
            self.reactor.poll_now()
        }
        Goal { action: self.clone(), id, mailbox }
    }

    pub(super) fn cancel_all(&self) {
        let mut tracker = self.tracker.lock();
        tracker.release_all(&ErrorCode::Canceled.because("the node is shutting down"));
        tracker.send_due();
    }

    /// Whether a server in reach has yet to agree to stop a goal, which it may not even have accepted.
    pub(super) fn owes_cancel(&self) -> bool {
        self.tracker.lock().owes_cancel()
    }

    /// Whether no goal needs following.
    pub(super) fn is_idle(&self) -> bool {
        self.tracker.lock().is_idle()
    }
}

impl Goal {
    /// The news. Feedback and the end are given once.
    pub fn take_updates(&self) -> GoalUpdates {
        let mut updates = self.mailbox.updates.lock();
        GoalUpdates { accepted: updates.accepted, feedback: updates.feedback.take(), end: updates.end.take() }
    }

    /// Why the goal is not over after `waited`.
    pub fn overdue(&self, waited: Duration) -> RosError {
        let tracker = self.action.tracker.lock();
        if !tracker.monitor.ready && tracker.is_queued(self.id) {
            return tracker.monitor.overdue(false, waited);
        }
        ErrorCode::Timeout.because(format!(
            "the goal for `{}` did not end in {} ms",
            self.action.name,
            waited.as_millis()
        ))
    }
}

impl Drop for Goal {
    fn drop(&mut self) {
        let mut tracker = self.action.tracker.lock();
        tracker.release(self.id, None);
        tracker.send_due();
    }
}

impl ReactorEntity for RemoteAction {
    fn inlets(&self) -> Vec<InputSource> {
        vec![InputSource::Action(self.tracker.lock().monitor.channel.clone())]
    }

    // Messages are taken and converted outside the lock, so that a large one does not hold up a halt.
    fn receive(&self) -> Result<()> {
        let client = self.tracker.lock().monitor.channel.clone();
        while let Some((number, accepted)) = client.take_goal_response()? {
            self.tracker.lock().on_goal_response(number, accepted);
        }
        while let Some((number, cancelling)) = client.take_cancel_response()? {
            self.tracker.lock().on_cancel_response(number, cancelling);
        }
        // Bounded, so that a flood of feedback does not keep results waiting.
        for _ in 0..100 {
            let Some((id, message)) = client.take_feedback()? else { break };
            let owner = self.tracker.lock().on_feedback(id);
            if let Some(owner) = owner {
                let feedback = message.field("feedback");
                owner.post(|updates| updates.feedback = Some(feedback));
            }
        }
        while let Some((number, status, result)) = client.take_result()? {
            self.tracker.lock().on_result(number, status, result);
        }
        let mut tracker = self.tracker.lock();
        tracker.send_due();
        if !tracker.is_idle() {
            self.reactor.keep_polling();
        }
        Ok(())
    }

    fn poll(&self, graph_changed: bool) -> Result<bool> {
        let now = Instant::now();
        let client = self.tracker.lock().status_reader(now);
        if let Some(statuses) = client.map(|client| client.take_statuses()).transpose()? {
            self.tracker.lock().on_statuses(&statuses, now);
        }
        self.tracker.lock().poll(graph_changed, now)
    }
}
