//! The action protocol, which is three services and two topics, and its client side.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use uuid::Uuid;

use super::{ActionType, Client, HelperNode, Message, NameKind, Qos, Subscription, Waitable};
use crate::comms::transport::{ActionRequest, CancelOutcome, Gid, GoalId, GoalStatus};
use crate::model::value::Value;
use crate::model::value::{Array, PortValue, Record};

impl GoalId {
    /// A new ID. It is never all zeros, which in a cancel request would mean every goal.
    pub fn random() -> Self {
        Self(Uuid::new_v4().into_bytes())
    }

    pub(super) fn is_wildcard(self) -> bool {
        self.0 == [0; 16]
    }

    /// Reads a `unique_identifier_msgs/msg/UUID`.
    pub(super) fn from_value(value: &Value) -> Self {
        Self(id_bytes(protocol_field(value, "uuid")))
    }

    pub(super) fn to_value(self) -> Value {
        Record::map([("uuid", Array::U8(self.0.to_vec()).into())]).into()
    }
}

/// The first 16 bytes of a UUID or a GID.
pub(super) fn id_bytes(value: &Value) -> [u8; 16] {
    let Value::Array(array) = value else { unreachable!("an ID is a packed list") };
    let Array::U8(bytes) = &**array else { unreachable!("an ID is made of bytes") };
    Gid::of(bytes).0
}

impl GoalStatus {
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

/// Enough that one server's lists do not push out another's.
const STATUS_DEPTH: usize = 4;

/// A server's list of goals, and the publisher that sent it.
pub type StatusList = (Gid, Vec<(GoalId, GoalStatus)>);

/// The client side of an action. It keeps no record of goals or requests.
pub struct RawActionClient {
    /// Of the goal, cancel and result services.
    clients: [Arc<Client>; 3],
    feedback: Subscription,
    status: Subscription,
    ty: ActionType,
}

impl RawActionClient {
    /// A client of the action with a name from [`HelperNode::resolve`]. Its subscriptions have the best
    /// QoS that all known servers offer.
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ActionType) -> Result<Self> {
        let [goals, cancels, results, feedback, status] = channel_names(node, full_name)?;
        let subscribe = |topic: &str, ty, best: Qos| {
            let weaken = |ours: Qos, theirs: Qos| Qos {
                reliable: ours.reliable && theirs.reliable,
                latched: ours.latched && theirs.latched,
                ..ours
            };
            Subscription::new(
                node,
                topic,
                ty,
                node.publishers(topic)?.iter().map(|it| it.qos).fold(best, weaken),
            )
        };
        Ok(Self {
            clients: [
                Client::new(node, &goals, &ty.send_goal)?.into(),
                Client::new(node, &cancels, &ty.cancel_goal)?.into(),
                Client::new(node, &results, &ty.get_result)?.into(),
            ],
            feedback: subscribe(&feedback, &ty.feedback_message, Qos::reliable(100))?,
            status: subscribe(&status, &ty.status, Qos { depth: STATUS_DEPTH, ..Qos::LATCHED })?,
            ty: ty.clone(),
        })
    }

    /// The clients of the goal, cancel and result services.
    pub fn clients(&self) -> &[Arc<Client>; 3] {
        &self.clients
    }

    /// The ID of each known server. A server that is created again has a new ID, even in the same process.
    pub fn server_ids(&self) -> Result<Vec<Gid>> {
        let publishers = self.status.publishers()?.into_iter();
        Ok(publishers.map(|publisher| publisher.id).collect())
    }

    /// Whether a server offers less than the subscriptions ask for, so that only a new client can reach it.
    pub fn has_incompatible_server(&self) -> Result<bool> {
        for subscription in [&self.feedback, &self.status] {
            if subscription.publishers()?.iter().any(|publisher| !subscription.qos.accepts(publisher.qos)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether all five channels reach a server.
    pub fn is_ready(&self) -> bool {
        self.clients.iter().all(|client| client.is_ready())
            && self.feedback.matched() > 0
            && self.status.matched() > 0
    }

    /// What to wait for: the responses to goals, cancels and result requests, then feedback and statuses.
    pub fn sources(&self) -> [Waitable<'_>; 5] {
        let [goals, cancels, results] = self.clients.each_ref().map(|client| Waitable::Client(client));
        [
            goals,
            cancels,
            results,
            Waitable::Subscription(&self.feedback),
            Waitable::Subscription(&self.status),
        ]
    }

    /// The message for a request, and which of the [`RawActionClient::clients`] must send it.
    pub fn request(&self, id: GoalId, request: ActionRequest) -> Result<(usize, Message)> {
        let (ty, id) = (&self.ty, ("goal_id", id.to_value()));
        Ok(match request {
            ActionRequest::Goal(goal) => (0, Message::of(&ty.send_goal.request, [id, ("goal", goal)])?),
            ActionRequest::Cancel => {
                (1, Message::of(&ty.cancel_goal.request, [("goal_info", Record::map([id]).into())])?)
            }
            ActionRequest::Result => (2, Message::of(&ty.get_result.request, [id])?),
        })
    }

    /// Sends a request, and returns the sequence number that its response will have.
    #[cfg(any(test, feature = "benchmarks"))]
    pub fn send(&self, id: GoalId, request: ActionRequest) -> Result<i64> {
        self.request(id, request).and_then(|(index, message)| self.clients[index].send(&message))
    }

    /// The next response to a goal: whether it was accepted.
    pub fn take_goal_response(&self) -> Result<Option<(i64, bool)>> {
        Ok(self.clients[0]
            .take()?
            .map(|(number, response)| (number, response.field("accepted") == true.into())))
    }

    /// The next response to a cancel request.
    pub fn take_cancel_response(&self) -> Result<Option<(i64, CancelOutcome)>> {
        let outcome = |response: Message| match response.field("return_code") {
            _ if response.field("goals_canceling").list_len() != Some(0) => CancelOutcome::Agreed,
            // ERROR_UNKNOWN_GOAL_ID and ERROR_GOAL_TERMINATED.
            code if matches!(i64::from_value(&code), Ok(2 | 3)) => CancelOutcome::NotRunning,
            _ => CancelOutcome::Refused,
        };
        Ok(self.clients[1].take()?.map(|(number, response)| (number, outcome(response))))
    }

    /// The next response to a result request. Its field `result` has the content.
    pub fn take_result(&self) -> Result<Option<(i64, GoalStatus, Message)>> {
        Ok(self.clients[2]
            .take()?
            .map(|(number, response)| (number, GoalStatus::from_value(&response.field("status")), response)))
    }

    /// The next feedback, which may be for another client's goal. Its field `feedback` has the content.
    pub fn take_feedback(&self) -> Result<Option<(GoalId, Message)>> {
        Ok(self.feedback.take()?.map(|(message, _)| (GoalId::from_value(&message.field("goal_id")), message)))
    }

    /// The newest list of each server that has sent one since the last call.
    pub fn take_statuses(&self) -> Result<Vec<StatusList>> {
        let mut newest = BTreeMap::new();
        for _ in 0..STATUS_DEPTH {
            let Some((message, info)) = self.status.take()? else { break };
            newest.insert(info.publisher, message);
        }
        let read = |goal: Value| {
            let id = GoalId::from_value(protocol_field(protocol_field(&goal, "goal_info"), "goal_id"));
            (id, GoalStatus::from_value(protocol_field(&goal, "status")))
        };
        let list =
            |message: Message| message.field("status_list").items().into_iter().flatten().map(read).collect();
        Ok(newest.into_iter().map(|(server, message)| (server, list(message))).collect())
    }
}
