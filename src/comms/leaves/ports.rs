//! The ports that several ROS leaves have.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, bail};

use super::interface::Interface;
use super::named_entity::NamedEntity;
use crate::comms::topic::{DEPTH, TopicCache};
use crate::comms::transport::Qos;
use crate::comms::type_name::InterfaceKind;
use crate::comms::{Comms, Entity, ErrorCode, RosError};
use crate::engine::blackboard::{Entries, Slot};
use crate::engine::threaded::{Job, Outcome};
use crate::engine::tree::{AttemptOutput, Board, Input, Output, Ports, Status};
use crate::model::clock::ManualClock;
use crate::model::message::Template;
use crate::model::value::{PortValue, Value};

pub(super) type NamePort = Input<Arc<str>>;
/// A time that may be left out. 0 means the same: see [`nonzero`].
pub(super) type TimeoutPort = Input<Option<Duration>>;

pub(super) fn nonzero(time: Option<Duration>) -> Option<Duration> {
    time.filter(|time| !time.is_zero())
}

/// A port that decides what kind of leaf this is, and so is needed at load.
pub(super) fn fixed<T: PortValue>(ports: &mut Ports, name: &str, default: T) -> T {
    let input = ports.input_or(name, default.clone());
    ports.fix(&input).unwrap_or_else(|| {
        ports.error(name, "this is needed at load, so give it as a literal");
        default
    })
}

pub(super) fn declare_check_success(ports: &mut Ports) -> Input<bool> {
    let port = ports.input_or("check_success", true);
    ports.describe("Fail if the reply has a field `success` that is false");
    port
}

/// Fails if `reply`, a service's response or a goal's result, reports a failure.
pub(super) fn check_success(client: &impl Entity, reply: &Value) -> Result<(), RosError> {
    let field = |name| reply.as_record()?.get(name);
    if !matches!(field("success").map(Value::plain), Some(Value::Bool(false))) {
        return Ok(());
    }
    let mut messages = ["message", "error_msg"].into_iter().filter_map(|name| field(name)?.as_str());
    let message = messages.find(|message| !message.is_empty()).unwrap_or("success is false");
    Err(ErrorCode::Failed.because(format!("`{}` replied: {message}", client.address().name)))
}

/// The `error` port.
pub(super) struct ErrorPort(Output<Arc<str>>);

static NO_ERROR: LazyLock<Arc<str>> = LazyLock::new(Arc::default);

impl ErrorPort {
    pub fn declare(ports: &mut Ports) -> Self {
        let port = ports.output("error");
        ports.describe("Why it failed, in one word; empty on success");
        Self(port)
    }

    pub fn attempt_output(&self) -> AttemptOutput {
        AttemptOutput::new(&self.0).reset_to(Value::Text(NO_ERROR.clone()))
    }

    /// Ends a body: posts the code, and makes an error the reason of the FAILURE.
    pub fn finish_job(&self, job: &Job, result: Result<()>) -> Outcome {
        let result = result.map_err(RosError::from_any);
        job.set(&self.0, result.as_ref().map_or_else(|error| error.code.clone(), |()| NO_ERROR.clone()));
        Ok(result.map(|()| Status::Success)?)
    }

    /// The same, for a leaf on the tick thread.
    pub fn finish_tick(&self, board: &mut Board, result: Result<(), RosError>) -> Result<Status> {
        match result {
            Ok(()) => board.set(&self.0, NO_ERROR.clone()).map(|()| Status::Success),
            Err(error) => board.set(&self.0, error.code).map(|()| board.fail(&error.message)),
        }
    }
}

/// The value of a `qos` port.
#[derive(Clone, Copy)]
struct QosPort(Qos);

impl PortValue for QosPort {
    const TYPE: &'static str = String::TYPE;

    fn from_value(value: &Value) -> Result<Self> {
        let (reliable, latched) = match value.as_str().map(|word| word.trim().to_lowercase()).as_deref() {
            Some("reliable" | "default") => (true, false),
            Some("best_effort" | "sensor_data") => (false, false),
            Some("latched" | "transient_local") => (true, true),
            _ => bail!("expected reliable, best_effort or latched, found {}", value.describe()),
        };
        Ok(Self(Qos { reliable, latched, depth: DEPTH }))
    }

    fn into_value(self) -> Value {
        match self.0 {
            Qos { latched: true, .. } => "latched",
            Qos { reliable: true, .. } => "reliable",
            _ => "best_effort",
        }
        .into()
    }
}

/// What all topic leaves have.
pub(super) struct TopicPorts {
    pub name: NamePort,
    pub interface: Interface,
    pub qos: Option<Qos>,
    pub error: ErrorPort,
}

impl TopicPorts {
    pub fn declare(ports: &mut Ports, comms: &Comms) -> Self {
        let (name, interface) =
            (ports.input("topic_name"), Interface::declare(ports, comms, InterfaceKind::Message));
        let qos = fixed::<Option<QosPort>>(ports, "qos", None).map(|port| port.0);
        ports.describe("reliable, best_effort or latched");
        Self { name, interface, qos, error: ErrorPort::declare(ports) }
    }

    /// The name port, as [`NamedEntity::declare`] takes it.
    pub fn naming(&self) -> (&str, &str, &NamePort) {
        ("topic", "topic_name", &self.name)
    }

    /// The topic, for a leaf that reads it.
    pub fn reader(&self, ports: &mut Ports, comms: &Comms) -> NamedEntity<TopicCache> {
        let (type_name, qos) = (self.interface.name.clone(), self.qos);
        NamedEntity::declare(ports, comms, self.naming(), move |comms, name| {
            comms.topic(name, &type_name, qos)
        })
    }
}

/// A message with its stamps at zero, so that two compare equal unless an entry differs.
pub(super) fn unstamped(message: &Template, entries: &dyn Entries) -> Result<Value> {
    message.fill(entries, &ManualClock::default())
}

/// The entries that a leaf's inputs refer to.
pub(super) struct InputSlots(Vec<Slot>);

impl InputSlots {
    pub fn of(ports: &Ports) -> Self {
        Self(ports.slots().filter_map(|(slot, needed)| needed.then_some(slot)).collect())
    }

    /// An unset entry is a mistake in the tree, which ends the run, while a bad value is only `invalid`.
    pub fn require(&self, board: &Board) -> Result<()> {
        self.0.iter().try_for_each(|slot| board.blackboard.optional(*slot).map(drop))
    }

    /// Grows whenever one of them is written.
    pub fn version(&self, board: &Board) -> u64 {
        self.0.iter().map(|slot| board.blackboard.version(*slot)).sum()
    }
}
