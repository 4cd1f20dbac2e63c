//! The server side of an action: goal states, statuses, cancel requests and kept results.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;

use super::action::{channel_names, protocol_field};
use super::server_goals::{ServerGoal, ServerGoals};
use super::{
    ActionType, GoalId, GoalStatus, HelperNode, Message, MessageType, Publisher, Qos, RequestArrival,
    RequestId, Service, Waitable,
};
use crate::model::value::Record;
use crate::model::value::Value;

/// How long an ended goal is remembered once its result was fetched, and if it never was.
const KEEP_FETCHED: Duration = Duration::from_secs(10);
const KEEP_UNFETCHED: Duration = Duration::from_secs(900);

/// Something that a server's owner must act on.
pub enum ServerRequest {
    /// Respond with [`ActionServer::accept`] or [`ActionServer::reject`]. The message's field `goal` is
    /// the goal, which is left unconverted as it may be large.
    Goal(GoalRequest, Message),
    /// The cancel is already accepted. The goal stays CANCELING until [`ActionServer::finish`].
    Cancel(GoalId),
}

/// A goal that awaits its response.
#[derive(Debug)]
pub struct GoalRequest {
    /// The ID that the client chose.
    pub id: GoalId,
    from: RequestId,
}

impl GoalRequest {
    /// When it came, and from whom.
    pub fn arrival(&self) -> RequestArrival {
        self.from.arrival
    }
}

/// Serves an action. One thread waits on [`ActionServer::sources`] and calls [`ActionServer::take`];
/// any thread may call the rest. Responses are queued, as those of [`Service::respond`] are.
pub struct ActionServer {
    goal_service: Service,
    cancel_service: Service,
    result_service: Service,
    feedback: Publisher,
    status: Publisher,
    ty: ActionType,
    goals: Mutex<ServerGoals>,
}

impl ActionServer {
    /// Serves a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ActionType) -> Result<Self> {
        let [goals, cancels, results, feedback, status] = channel_names(node, full_name)?;
        Ok(Self {
            goal_service: Service::new(node, &goals, &ty.send_goal)?,
            cancel_service: Service::new(node, &cancels, &ty.cancel_goal)?,
            result_service: Service::new(node, &results, &ty.get_result)?,
            feedback: Publisher::new(node, &feedback, &ty.feedback_message, Qos::reliable(10))?,
            status: Publisher::new(node, &status, &ty.status, Qos::LATCHED)?,
            ty: ty.clone(),
            goals: Mutex::default(),
        })
    }

    /// What to wait for.
    pub fn sources(&self) -> [Waitable<'_>; 3] {
        [&self.goal_service, &self.cancel_service, &self.result_service].map(Waitable::Service)
    }

    /// When to call [`ActionServer::take`] even if nothing has arrived.
    pub fn deadline(&self) -> Option<Instant> {
        self.goals.lock().deadline()
    }

    /// Handles the requests that have arrived, and returns those that need the owner. It takes at most
    /// `max_goals` goals, so that a flood of them cannot keep a cancel waiting.
    pub fn take(&self, max_goals: usize) -> Result<Vec<ServerRequest>> {
        let mut events = Vec::new();
        while let Some((from, request)) = self.result_service.take()? {
            self.request_result(from, GoalId::from_value(&request.field("goal_id")));
        }
        while let Some((from, request)) = self.cancel_service.take()? {
            events.extend(self.cancel(&from, &request.field("goal_info")).map(ServerRequest::Cancel));
        }
        let mut goals = self.goals.lock();
        for (id, feedback) in goals.release_feedback(Instant::now()) {
            self.send_feedback(id, feedback);
        }
        self.publish_due_statuses(&mut goals);
        drop(goals);
        for _ in 0..max_goals {
            // An error must not lose the requests that have been taken.
            let taken = self.goal_service.take().inspect_err(|it| log::warn!("cannot take a goal: {it:#}"));
            let Ok(Some((from, request))) = taken else { break };
            let id = GoalId::from_value(&request.field("goal_id"));
            events.push(ServerRequest::Goal(GoalRequest { id, from }, request));
        }
        Ok(events)
    }

    /// Whether a goal with this ID is active or remembered.
    pub fn knows(&self, id: GoalId) -> bool {
        self.goals.lock().get(id).is_some()
    }

    /// Whether a goal has ended within the last `time`, and nobody has asked for its result.
    pub fn has_unfetched_result(&self, time: Duration) -> bool {
        self.goals.lock().all().iter().filter_map(|goal| goal.unfetched_since).any(|end| end.elapsed() < time)
    }

    /// Accepts a goal at the time `stamp`, as EXECUTING. Another thread tells `done` whether the
    /// response was sent; pass that to [`ActionServer::confirm`]. An ID that is in use is rejected, with
    /// an error.
    pub fn accept(
        &self,
        request: &GoalRequest,
        stamp: Duration,
        done: impl FnOnce(bool) + Send + 'static,
    ) -> Result<()> {
        let mut goals = self.goals.lock();
        if goals.get(request.id).is_some() {
            self.reject(request)?;
            bail!("the goal ID {} is already in use", request.id);
        }
        let response = Record::map([("accepted", true.into()), ("stamp", time(stamp))]);
        self.goal_service.respond_then(&request.from, &response.into(), done)?;
        goals.add(request.id, stamp, self.ty.result.defaults());
        Ok(())
    }

    /// Publishes the status of a goal whose acceptance was sent, or forgets one whose acceptance was not.
    pub fn confirm(&self, id: GoalId, was_sent: bool) {
        let mut goals = self.goals.lock();
        if let Some(goal) = goals.get(id) {
            goal.feedback.accepted(Instant::now());
            if !was_sent {
                goal.status = GoalStatus::Unknown;
                self.deliver(goal);
                goals.remove(id);
            }
        }
        self.publish_statuses(&mut goals);
    }

    /// Rejects a goal.
    pub fn reject(&self, request: &GoalRequest) -> Result<()> {
        self.goal_service.respond(&request.from, &Record::map([("accepted", false.into())]).into())
    }

    /// Publishes anything that fits the feedback type, and logs a failure. The first feedback of a goal
    /// may be held for a moment, or repeated, so that its client does not miss it.
    pub fn publish_feedback(&self, id: GoalId, feedback: Value) {
        self.send_feedback(id, self.goals.lock().push_feedback(id, feedback, Instant::now()));
    }

    fn send_feedback(&self, id: GoalId, all: Vec<Value>) {
        for feedback in all {
            let message = Record::map([("goal_id", id.to_value()), ("feedback", feedback)]);
            if let Err(error) = self.feedback.publish(&message.into()) {
                log::warn!("cannot send the feedback of a {} goal: {error:#}", self.ty.name);
            }
        }
    }

    /// Ends a goal with a status that [`GoalStatus::has_ended`]. If `result` does not fit its type,
    /// the goal is aborted with the defaults, and the error says why.
    pub fn finish(&self, id: GoalId, status: GoalStatus, result: &Value) -> Result<()> {
        ensure!(status.has_ended(), "a goal cannot end as {status:?}");
        let fits = Message::new(&self.ty.result, result).map(drop);
        let mut goals = self.goals.lock();
        let goal = goals.get(id).filter(|goal| !goal.status.has_ended());
        let goal = goal.with_context(|| format!("the goal {id} is not active"))?;
        goal.status = GoalStatus::Aborted;
        if fits.is_ok() {
            (goal.status, goal.result) = (status, result.clone());
        }
        goal.unfetched_since = Some(Instant::now());
        goal.forget_at = Some(Instant::now() + KEEP_UNFETCHED);
        self.deliver(goal);
        self.publish_statuses(&mut goals);
        fits
    }

    fn request_result(&self, from: RequestId, id: GoalId) {
        match self.goals.lock().get(id) {
            Some(goal) => {
                self.send_feedback(id, goal.feedback.result_requested(goal.status.has_ended()));
                goal.waiting.push(from);
                if goal.status.has_ended() {
                    self.deliver(goal);
                }
            }
            None => {
                respond_or_warn(&self.result_service, &from, [("status", GoalStatus::Unknown.to_value())])
            }
        }
    }

    fn deliver(&self, goal: &mut ServerGoal) {
        for to in goal.waiting.drain(..) {
            respond_or_warn(
                &self.result_service,
                &to,
                [("status", goal.status.to_value()), ("result", goal.result.clone())],
            );
            (goal.unfetched_since, goal.forget_at) = (None, Some(Instant::now() + KEEP_FETCHED));
        }
    }

    /// Follows `action_msgs/srv/CancelGoal`, and returns the goals that were not already cancelling.
    fn cancel(&self, from: &RequestId, info: &Value) -> impl Iterator<Item = GoalId> + use<> {
        let id = GoalId::from_value(protocol_field(info, "goal_id"));
        let [sec, nanosec] =
            ["sec", "nanosec"].map(|name| protocol_field(protocol_field(info, "stamp"), name).as_f64());
        let before = Duration::from_secs(sec.unwrap_or(0.0) as u64)
            + Duration::from_nanos(nanosec.unwrap_or(0.0) as u64);
        let mut goals = self.goals.lock();
        let meant = match before.is_zero() {
            true if id.is_wildcard() => goals.all(),
            true => goals.get(id).into_iter().collect(),
            false => goals.all().into_iter().filter(|it| it.accepted_at <= before || it.id == id).collect(),
        };
        let (mut cancelling, mut new) = (Vec::new(), Vec::new());
        for goal in meant.into_iter().filter(|goal| !goal.status.has_ended()) {
            if std::mem::replace(&mut goal.status, GoalStatus::Canceling) != GoalStatus::Canceling {
                new.push(goal.id);
            }
            cancelling.push(goal.info());
        }
        let code = match goals.get(id).is_some() {
            _ if !cancelling.is_empty() || id.is_wildcard() => "ERROR_NONE",
            true => "ERROR_GOAL_TERMINATED",
            false => "ERROR_UNKNOWN_GOAL_ID",
        };
        let code = self.ty.cancel_goal.response.record().constant(code).cloned().unwrap_or(Value::Int(0));
        self.publish_statuses(&mut goals);
        respond_or_warn(
            &self.cancel_service,
            from,
            [("return_code", code), ("goals_canceling", cancelling.into())],
        );
        new.into_iter()
    }

    fn publish_statuses(&self, goals: &mut ServerGoals) {
        goals.note_change();
        self.publish_due_statuses(goals);
    }

    fn publish_due_statuses(&self, goals: &mut ServerGoals) {
        let Some(goals) = goals.take_statuses(Instant::now()) else { return };
        let publish =
            |list: Vec<Value>| self.status.publish(&Record::map([("status_list", list.into())]).into());
        if let Err(error) = goals.into_iter().map(ServerGoal::entry).collect::<Result<_>>().and_then(publish)
        {
            log::warn!("cannot publish the status of a {} goal: {error:#}", self.ty.name);
        }
    }
}

impl ServerGoal {
    fn entry(&mut self) -> Result<Value> {
        if let Some((_, entry)) = self.listed.as_ref().filter(|(status, _)| *status == self.status) {
            return Ok(entry.clone());
        }
        let fields = Record::map([("goal_info", self.info()), ("status", self.status.to_value())]);
        let entry = MessageType::load("action_msgs/msg/GoalStatus")?.value_type().coerce(&fields.into())?;
        Ok(self.listed.insert((self.status, entry)).1.clone())
    }

    fn info(&self) -> Value {
        Record::map([("goal_id", self.id.to_value()), ("stamp", time(self.accepted_at))]).into()
    }
}

fn time(stamp: Duration) -> Value {
    Record::map([("sec", stamp.as_secs().into()), ("nanosec", stamp.subsec_nanos().into())]).into()
}

/// Only logs a failure, so that one response that does not fit does not stop service to the others.
fn respond_or_warn<const N: usize>(service: &Service, to: &RequestId, fields: [(&str, Value); N]) {
    if let Err(error) = service.respond(to, &Record::map(fields).into()) {
        log::warn!("cannot respond to an action client: {error:#}");
    }
}
