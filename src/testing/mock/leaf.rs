//! What the mocks know of one leaf of the tree.

use std::sync::Arc;
use std::time::Duration;

use super::message_shape::MessageShape;
use super::publishers::TopicLink;
use super::{MockReply, ReplyId, Selector};
use crate::comms::type_name::InterfaceKind;
use crate::engine::tree::{Ports, Status};
use crate::model::value::Value;
use crate::testing::sim::{ChannelId, names};

/// What a leaf can be called by.
#[derive(Clone, Debug)]
pub(crate) struct LeafNames {
    pub type_id: Arc<str>,
    /// Its `name` attribute.
    pub instance: Option<Arc<str>>,
    /// Its service, action or topic, where that is known.
    pub ros: Option<(Selector, Arc<str>)>,
    /// The number of its tree. See [`MockedRun::build`](super::MockedRun::build).
    pub tree: usize,
}

impl LeafNames {
    pub(super) fn of(ports: &Ports) -> Self {
        Self {
            type_id: ports.type_id().into(),
            instance: ports.text("name").map(Arc::from),
            ros: None,
            tree: 0,
        }
    }

    /// Its names, the most telling first.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        let ros = self.ros.iter().map(|(_, name)| name);
        ros.chain(&self.instance).chain([&self.type_id]).map(|name| &**name)
    }

    pub fn first(&self) -> &str {
        self.all().next().unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.all().any(|own| same_name(own, name))
    }
}

/// There is no namespace here, so `/dock` is `dock`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

/// What a leaf needs of its mock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LeafRole {
    /// It is not a ROS leaf, and its mock takes its place.
    Replaced {
        could_run: bool,
    },
    ServiceCaller,
    GoalSender,
    Publisher,
    Reader,
    Waiter,
    Taker,
    ParameterGetter,
    ParameterSetter,
}

impl LeafRole {
    /// The role of a type of ROS leaf, if it talks to anything.
    pub fn of(type_id: &str) -> Option<Self> {
        Some(match type_id {
            "CallService" => Self::ServiceCaller,
            "SendGoal" => Self::GoalSender,
            "Publish" => Self::Publisher,
            "ReadTopic" => Self::Reader,
            "WaitForMessage" => Self::Waiter,
            "NextMessage" => Self::Taker,
            "GetParameter" => Self::ParameterGetter,
            "SetParameter" => Self::ParameterSetter,
            _ => return None,
        })
    }

    /// What it talks to, the port that names that, and the kind of its `type`.
    pub fn peer(self) -> Option<(Selector, &'static str, InterfaceKind)> {
        match self {
            Self::ServiceCaller => Some((Selector::Service, "service_name", InterfaceKind::Service)),
            Self::GoalSender => Some((Selector::Action, "action_name", InterfaceKind::Action)),
            Self::Publisher | Self::Reader | Self::Waiter | Self::Taker => {
                Some((Selector::Topic, "topic_name", InterfaceKind::Message))
            }
            _ => None,
        }
    }

    /// The port of the message that it sends, which is the first part of its type.
    pub fn sends(self) -> Option<&'static str> {
        match self {
            Self::ServiceCaller => Some("request"),
            Self::GoalSender => Some("goal"),
            Self::Publisher => Some("message"),
            Self::ParameterSetter => Some("value"),
            _ => None,
        }
    }

    /// The ports of the messages that it receives, each with its part of the type. Its answer is the first.
    pub fn receives(self) -> &'static [(&'static str, usize)] {
        match self {
            Self::ServiceCaller => &[("response", 1)],
            Self::GoalSender => &[("result", 1), ("feedback", 2)],
            Self::Reader | Self::Waiter | Self::Taker => &[("message", 0)],
            Self::ParameterGetter => &[("value", 0)],
            _ => &[],
        }
    }

    /// The `error` that it has after this reply, if the reply is a failure.
    pub fn error_of(self, reply: &MockReply) -> Option<&str> {
        let usual = match self {
            Self::GoalSender => "aborted",
            Self::Reader => "unavailable",
            Self::Waiter | Self::Taker => "timeout",
            _ => "failed",
        };
        (reply.outcome == Status::Failure).then(|| reply.error.as_deref().unwrap_or(usual))
    }

    /// Whether a server or a publisher can bring about this `error` at a time of its choice.
    pub fn can_be_told(self, error: &str) -> bool {
        matches!(
            (self, error),
            (Self::GoalSender, "aborted" | "canceled" | "rejected" | "failed")
                | (Self::ServiceCaller | Self::ParameterGetter, "failed")
                | (Self::ParameterSetter, "rejected")
                | (Self::Reader, "unavailable")
        )
    }
}

pub(super) struct LeafRecord {
    pub names: LeafNames,
    pub role: LeafRole,
    pub input_ports: Vec<String>,
    pub output_ports: Vec<String>,
    /// The type of the message that it sends, and those of [`LeafRole::receives`].
    pub sent: MessageShape,
    pub received: Vec<MessageShape>,
    /// Whether its calls are kept.
    pub is_watched: bool,
    pub was_called: bool,
    pub has_mock: bool,
    /// Whether a `with` or a `when` may look at its inputs.
    pub needs_inputs: bool,
    /// The values of its input ports when it last started, if they are needed.
    pub inputs: Option<Value>,
    /// What its answer's entry held when it last started, which stands in where a reply gives no value.
    pub entry_value: Option<Value>,
    /// Its place in the order of all starts, until that start has made a call.
    pub start_number: Option<u64>,
    /// Whether it is RUNNING for a call that its mock has received.
    pub has_call: bool,
    pub is_paused: bool,
    /// When its server last got a call, on which channel, and with which reply.
    pub last_call: Option<(Duration, ChannelId, ReplyId)>,
    /// Its place in a script of letters.
    pub letters_used: usize,
    /// How its mock has ended its call: `Err` with an error code, or `Ok` for a wait that needs no message.
    pub scripted_end: Option<Result<(), String>>,
    /// Whether its goal's mock says that its time is up.
    pub has_timed_out: bool,
    pub topic: TopicLink,
}

impl LeafRecord {
    pub fn new(names: LeafNames, role: LeafRole) -> Self {
        Self {
            names,
            role,
            input_ports: Vec::new(),
            output_ports: Vec::new(),
            sent: MessageShape::default(),
            received: Vec::new(),
            is_watched: false,
            was_called: false,
            has_mock: false,
            needs_inputs: false,
            inputs: None,
            entry_value: None,
            start_number: None,
            has_call: false,
            is_paused: false,
            last_call: None,
            letters_used: 0,
            scripted_end: None,
            has_timed_out: false,
            topic: TopicLink::default(),
        }
    }

    /// Its inputs, with the message that its server has received.
    pub fn inputs_with(&self, message: Option<Value>) -> Option<Value> {
        let mut inputs = self.inputs.as_ref()?.as_record()?.clone();
        if let Some((port, message)) = self.role.sends().zip(message) {
            inputs.set(port, &message).ok()?;
        }
        Some(inputs.into())
    }

    /// The full name of its service, action or topic, if that is known and valid.
    pub fn full_name(&self) -> Option<String> {
        names::resolve(self.names.ros.as_ref()?.1.trim()).ok()
    }

    /// Whether it has a service, action or topic whose name is known only when it starts.
    pub fn unknown_peer(&self) -> Option<Selector> {
        self.role.peer().filter(|_| self.names.ros.is_none()).map(|(selector, ..)| selector)
    }
}
