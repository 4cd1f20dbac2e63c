//! The ports of each ROS leaf.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::filter::MessageFilter;
use super::interface::Interface;
use crate::engine::tree::{Input, Output, Ports};
use crate::model::message::Template;
use crate::model::value::{PortValue, Type, Value};
use crate::ros::type_name::InterfaceKind;

pub(super) type NamePort = Input<Arc<str>>;
/// A time that may be left out. 0 means the same.
pub(super) type TimeoutPort = Input<Option<Duration>>;

fn error(ports: &mut Ports) -> Output<Arc<str>> {
    let error = ports.output("error");
    ports.describe("Why it failed, in one word; empty on success");
    error
}

/// A port that decides what kind of leaf this is, and so is needed at load.
fn fixed<T: PortValue>(ports: &mut Ports, name: &str, default: T) -> T {
    let input = ports.input_or(name, default.clone());
    ports.known(&input).unwrap_or_else(|| {
        ports.error(name, "this is needed at load, so give it as a literal");
        default
    })
}

pub(super) struct CallPorts {
    pub name: NamePort,
    pub interface: Interface,
    pub request: Template,
    pub response: Output<Value>,
    pub error: Output<Arc<str>>,
    pub timeout: TimeoutPort,
    pub check_success: Input<bool>,
    pub cache: Option<Duration>,
}

impl CallPorts {
    pub fn declare(ports: &mut Ports) -> Result<Self> {
        let (name, interface) =
            (ports.input("service_name"), Interface::declare(ports, InterfaceKind::Service));
        let request = ports.message("request", &interface.parts[0]);
        let (response, error) = (ports.typed_output("response", &interface.parts[1]), error(ports));
        let (timeout, check_success) = (ports.optional("timeout_ms"), ports.input_or("check_success", true));
        ports.describe("Fail if the reply has a field `success` that is false");
        let cache = fixed(ports, "cache_ms", None);
        ports.describe("Answer at once from the last reply, and renew it this often");
        Ok(Self {
            name,
            interface,
            request: request.context("no request")?,
            response,
            error,
            timeout,
            check_success,
            cache,
        })
    }
}

pub(super) struct GoalPorts {
    pub name: NamePort,
    pub interface: Interface,
    pub goal: Template,
    pub feedback: Output<Value>,
    pub result: Output<Value>,
    pub error: Output<Arc<str>>,
    pub timeout: TimeoutPort,
    pub wait_for_cancel: Input<bool>,
    pub resend_on_change: bool,
}

impl GoalPorts {
    pub fn declare(ports: &mut Ports) -> Result<Self> {
        let (name, interface) =
            (ports.input("action_name"), Interface::declare(ports, InterfaceKind::Action));
        let [goal, result, feedback] = &interface.parts;
        let goal = ports.message("goal", goal);
        let (feedback, result) =
            (ports.typed_output("feedback", feedback), ports.typed_output("result", result));
        let (error, timeout) = (error(ports), ports.optional("timeout_ms"));
        let wait_for_cancel = ports.input_or("wait_for_cancel", true);
        ports.describe("If false, it neither waits for halted goals to end nor is waited for");
        let resend_on_change = fixed(ports, "resend_on_change", false);
        ports.describe("Send the goal again, without stopping, when its value changes");
        let goal = goal.context("no goal")?;
        Ok(Self {
            name,
            interface,
            goal,
            feedback,
            result,
            error,
            timeout,
            wait_for_cancel,
            resend_on_change,
        })
    }
}

/// The words of a `qos` port.
#[derive(Clone, Copy)]
pub(super) struct QosPort {
    pub reliable: bool,
    pub latched: bool,
}

impl PortValue for QosPort {
    const TYPE: &'static str = String::TYPE;

    fn from_value(value: &Value) -> Result<Self> {
        let (reliable, latched) = match value.as_str().map(|word| word.trim().to_lowercase()).as_deref() {
            Some("reliable" | "default") => (true, false),
            Some("best_effort" | "sensor_data") => (false, false),
            Some("latched" | "transient_local") => (true, true),
            _ => bail!("expected reliable, best_effort or latched, found {}", value.describe()),
        };
        Ok(Self { reliable, latched })
    }

    fn into_value(self) -> Value {
        match self {
            Self { latched: true, .. } => "latched",
            Self { reliable: true, .. } => "reliable",
            _ => "best_effort",
        }
        .into()
    }
}

/// What all topic leaves have.
pub(super) struct TopicPorts {
    pub name: NamePort,
    pub interface: Interface,
    pub qos: Option<QosPort>,
    pub error: Output<Arc<str>>,
}

impl TopicPorts {
    fn declare(ports: &mut Ports) -> (Self, Type) {
        let (name, interface) =
            (ports.input("topic_name"), Interface::declare(ports, InterfaceKind::Message));
        let qos = fixed(ports, "qos", None);
        ports.describe("reliable, best_effort or latched");
        let ty = interface.parts[0].clone();
        (Self { name, interface, qos, error: error(ports) }, ty)
    }
}

pub(super) struct PublishPorts {
    pub topic: TopicPorts,
    pub message: Template,
}

impl PublishPorts {
    pub fn declare(ports: &mut Ports) -> Result<Self> {
        let (topic, ty) = TopicPorts::declare(ports);
        Ok(Self { topic, message: ports.message("message", &ty).context("no message")? })
    }
}

pub(super) struct ReadPorts {
    pub topic: TopicPorts,
    pub message: Output<Value>,
    pub max_age: TimeoutPort,
    pub latch_if: Option<MessageFilter>,
    pub wait_for_publisher: bool,
}

impl ReadPorts {
    pub fn declare(ports: &mut Ports) -> Self {
        let (topic, ty) = TopicPorts::declare(ports);
        let (message, max_age) = (ports.typed_output("message", &ty), ports.optional("max_age_ms"));
        ports.describe("Fail if the newest message is older; 0 accepts any age");
        if max_age.literal() == Some(&None) {
            ports.warn(
                "max_age_ms",
                "without it, the last message of a dead publisher stands for ever; give 0 if that is meant",
            );
        }
        let latch_if = MessageFilter::declare(ports, "latch_if", &ty);
        ports.describe("A message for which this script is true is held until it has been read");
        let wait_for_publisher = fixed(ports, "wait_for_publisher", true);
        ports.describe("Whether a run just after launch waits for this topic to be discovered");
        Self { topic, message, max_age, latch_if, wait_for_publisher }
    }
}

pub(super) struct WaitPorts {
    pub topic: TopicPorts,
    pub message: Output<Value>,
    pub timeout: TimeoutPort,
    pub until: Option<MessageFilter>,
}

impl WaitPorts {
    pub fn declare(ports: &mut Ports) -> Self {
        let (topic, ty) = TopicPorts::declare(ports);
        let (message, timeout) = (ports.typed_output("message", &ty), ports.optional("timeout_ms"));
        let until = MessageFilter::declare(ports, "until", &ty);
        ports.describe("Wait for a message for which this script is true");
        Self { topic, message, timeout, until }
    }
}

/// What both parameter leaves have.
pub(super) struct ParameterPorts {
    pub node: NamePort,
    pub parameter: NamePort,
    pub error: Output<Arc<str>>,
    pub timeout: TimeoutPort,
}

impl ParameterPorts {
    fn declare(ports: &mut Ports) -> Self {
        let node = ports.input_or("node_name", "~".into());
        ports.describe("~ is the node that runs the tree");
        Self {
            node,
            parameter: ports.input("parameter_name"),
            error: error(ports),
            timeout: ports.optional("timeout_ms"),
        }
    }
}

pub(super) struct GetParameterPorts(pub ParameterPorts, pub Output<Value>);

impl GetParameterPorts {
    pub fn declare(ports: &mut Ports) -> Self {
        Self(ParameterPorts::declare(ports), ports.output("value"))
    }
}

pub(super) struct SetParameterPorts(pub ParameterPorts, pub Template);

impl SetParameterPorts {
    pub fn declare(ports: &mut Ports) -> Result<Self> {
        let (common, value) = (ParameterPorts::declare(ports), ports.required_message("value", &Type::Any));
        Ok(Self(common, value.context("no value")?))
    }
}
