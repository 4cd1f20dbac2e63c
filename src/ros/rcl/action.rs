//! The action protocol, which is three services and two topics, and its client side.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use uuid::Uuid;

use super::{ActionType, Client, HelperNode, Message, NameKind, Qos, Subscription, Waitable};
use crate::model::value::Value;
use crate::model::value::{Array, PortValue, Record};

/// Identifies a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GoalId(Uuid);

impl GoalId {
    /// A new ID. It is never all zeros, which in a cancel request would mean every goal.
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }

    pub(super) fn is_wildcard(self) -> bool {
        self.0.is_nil()
    }

    /// Reads a `unique_identifier_msgs/msg/UUID`.
    pub(super) fn from_value(value: &Value) -> Self {
        match protocol_field(value, "uuid") {
            Value::Array(array) => match &**array {
                Array::U8(bytes) => Self(Uuid::from_slice(bytes).expect("a UUID has 16 bytes")),
                _ => unreachable!("a UUID is made of bytes"),
            },
            _ => unreachable!("a UUID is a packed list"),
        }
    }

    pub(super) fn to_value(self) -> Value {
        Record::map([("uuid", Array::U8(self.0.as_bytes().to_vec()).into())]).into()
    }
}

impl fmt::Display for GoalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

/// The states of `action_msgs/msg/GoalStatus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoalStatus {
    /// The server does not know the goal.
    Unknown,
    /// Not yet started.
    Accepted,
    /// Running.
    Executing,
    /// Being stopped.
    Canceling,
    /// Ended successfully.
    Succeeded,
    /// Ended on a client's request.
    Canceled,
    /// Ended by the server.
    Aborted,
}

impl GoalStatus {
    /// Whether the goal is over.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Canceled | Self::Aborted)
    }

    fn from_value(value: &Value) -> Self {
        use GoalStatus::{Aborted, Accepted, Canceled, Canceling, Executing, Succeeded, Unknown};
        let all = [Unknown, Accepted, Executing, Canceling, Succeeded, Canceled, Aborted];
        usize::from_value(value).ok().and_then(|code| all.get(code).copied()).unwrap_or(Unknown)
    }

    pub(super) fn to_value(self) -> Value {
        Value::Int(self as i64)
    }
}

/// A field that the protocol's messages always have.
pub(super) fn protocol_field<'a>(message: &'a Value, name: &str) -> &'a Value {
    message.as_record().and_then(|record| record.get(name)).expect("the action protocol has this field")
}

/// The full names of an action's goal, cancel and result services, and feedback and status topics.
/// Each is remapped too, as launch files written for older distributions expect.
pub(super) fn channel_names(node: &HelperNode, action: &str) -> Result<[String; 5]> {
    let name = |channel, kind| node.resolve(&format!("{action}/_action/{channel}"), kind);
    Ok([
        name("send_goal", NameKind::Service)?,
        name("cancel_goal", NameKind::Service)?,
        name("get_result", NameKind::Service)?,
        name("feedback", NameKind::Topic)?,
        name("status", NameKind::Topic)?,
    ])
}

/// The client side of an action. It keeps no record of goals or requests.
///
/// Each `send` returns the sequence number that its response will have.
pub struct ActionClient {
    goals: Client,
    cancels: Client,
    results: Client,
    feedback: Subscription,
    status: Subscription,
    ty: ActionType,
}

impl ActionClient {
    /// A client of the action with a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ActionType) -> Result<Self> {
        let [goals, cancels, results, feedback, status] = channel_names(node, full_name)?;
        Ok(Self {
            goals: Client::new(node, &goals, &ty.send_goal)?,
            cancels: Client::new(node, &cancels, &ty.cancel_goal)?,
            results: Client::new(node, &results, &ty.get_result)?,
            feedback: Subscription::new(node, &feedback, &ty.feedback_message, Qos::reliable(100))?,
            status: Subscription::new(node, &status, &ty.status, Qos::LATCHED)?,
            ty: ty.clone(),
        })
    }

    /// The client of the goal service, which stands for the server in the graph.
    pub fn goal_client(&self) -> &Client {
        &self.goals
    }

    /// The ID of each known server. A server that is created again has a new ID, even in the same process.
    pub fn server_ids(&self) -> Result<Vec<[u8; 16]>> {
        self.goals.node().publisher_ids(self.status.entity.name.to_str()?)
    }

    /// Whether all five channels reach a server.
    pub fn is_ready(&self) -> bool {
        [&self.goals, &self.cancels, &self.results].into_iter().all(Client::is_ready)
            && self.feedback.matched() > 0
            && self.status.matched() > 0
    }

    /// What to wait for. Statuses are left out: each lists every goal, so a reader that takes them
    /// at its own pace does less work.
    pub fn sources(&self) -> [Waitable<'_>; 4] {
        let [goals, cancels, results] = [&self.goals, &self.cancels, &self.results].map(Waitable::Client);
        [goals, cancels, results, Waitable::Subscription(&self.feedback)]
    }

    /// Converts a goal ahead of sending it.
    pub fn goal_request(ty: &ActionType, id: GoalId, goal: &Value) -> Result<Message> {
        Message::of(&ty.send_goal.request, [("goal_id", id.to_value()), ("goal", goal.clone())])
    }

    /// Sends a [`ActionClient::goal_request`].
    pub fn send_goal(&self, request: &Message) -> Result<i64> {
        self.goals.send(request)
    }

    /// Asks to cancel one goal, and no other.
    pub fn send_cancel(&self, id: GoalId) -> Result<i64> {
        let info = Record::map([("goal_id", id.to_value())]);
        self.cancels.send(&Message::of(&self.ty.cancel_goal.request, [("goal_info", info.into())])?)
    }

    /// Requests a result. The server responds when the goal ends, or at once if it does not know it.
    pub fn send_result_request(&self, id: GoalId) -> Result<i64> {
        self.results.send(&Message::of(&self.ty.get_result.request, [("goal_id", id.to_value())])?)
    }

    /// The next response to a goal: whether it was accepted.
    pub fn take_goal_response(&self) -> Result<Option<(i64, bool)>> {
        Ok(self.goals.take()?.map(|(number, response)| (number, response.field("accepted") == true.into())))
    }

    /// The next response to a cancel request: whether the server is now cancelling the goal.
    pub fn take_cancel_response(&self) -> Result<Option<(i64, bool)>> {
        let is_cancelling = |response: Message| response.field("goals_canceling").list_len() != Some(0);
        Ok(self.cancels.take()?.map(|(number, response)| (number, is_cancelling(response))))
    }

    /// The next response to a result request.
    pub fn take_result(&self) -> Result<Option<(i64, GoalStatus, Value)>> {
        Ok(self.results.take()?.map(|(number, response)| {
            (number, GoalStatus::from_value(&response.field("status")), response.field("result"))
        }))
    }

    /// The next feedback, which may be for another client's goal. Its field `feedback` has the content.
    pub fn take_feedback(&self) -> Result<Option<(GoalId, Message)>> {
        Ok(self.feedback.take()?.map(|(message, _)| (GoalId::from_value(&message.field("goal_id")), message)))
    }

    /// The server's newest list of goals. Empty if there was none since the last call.
    pub fn take_statuses(&self) -> Result<Vec<(GoalId, GoalStatus)>> {
        let Some((message, _)) = self.status.take()? else { return Ok(Vec::new()) };
        let read = |goal: Value| {
            let id = GoalId::from_value(protocol_field(protocol_field(&goal, "goal_info"), "goal_id"));
            (id, GoalStatus::from_value(protocol_field(&goal, "status")))
        };
        Ok(message.field("status_list").items().into_iter().flatten().map(read).collect())
    }
}
