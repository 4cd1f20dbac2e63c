//! `GetParameter` and `SetParameter`, through any node's parameter services.

use std::sync::Arc;
use std::task::{Poll, ready};

use anyhow::{Context, Result};

use super::call_service::{poll_commit_call, poll_reply, refuse_repeat, start_call};
use super::named_entity::NamedEntity;
use super::ports::{ErrorPort, NamePort, TimeoutPort};
use crate::comms::service::{Call, ServiceClient};
use crate::comms::{Comms, ErrorCode};
use crate::engine::threaded::{Job, Outcome, PolledAction, Threaded, ThreadedAction};
use crate::engine::tree::{AttemptOutput, Behavior, Output, Ports};
use crate::model::message::Template;
use crate::model::value::{Length, Number, Path, PortValue, Record, Type, Value};

/// The field of a `ParameterValue` that holds each of its types, from type 1 on. Type 0 is "not set".
const FIELDS: [&str; 9] = [
    "bool_value",
    "integer_value",
    "double_value",
    "string_value",
    "byte_array_value",
    "bool_array_value",
    "integer_array_value",
    "double_array_value",
    "string_array_value",
];

/// The type of one of [`FIELDS`].
fn field_type(index: usize) -> Type {
    match index {
        0 => Type::Bool,
        1 => Type::Number(Number::I64),
        2 => Type::Number(Number::F64),
        3 => Type::Text { max: None, wide: false },
        4 => Type::List(Arc::new(Type::Number(Number::U8)), Length::Any),
        _ => Type::List(Arc::new(field_type(index - 5)), Length::Any),
    }
}

/// A value as an `rcl_interfaces/msg/ParameterValue` of the type with this index in [`FIELDS`], or else
/// of the type that suits it best.
pub fn parameter_value(value: &Value, index: Option<usize>) -> Result<Value> {
    let scalar = |value: &Value| match value.plain() {
        Value::Bool(_) => 0,
        Value::Int(_) | Value::UInt(_) => 1,
        Value::Float(_) => 2,
        _ => 3,
    };
    let natural = || {
        value
            .items()
            .map_or_else(|| scalar(value), |items| 5 + items.map(|item| scalar(&item)).max().unwrap_or(3))
    };
    let index = index.unwrap_or_else(natural);
    Ok(Record::map([("type", (index + 1).into()), (FIELDS[index], field_type(index).coerce(value)?)]).into())
}

/// What both leaves have.
struct ParameterPorts {
    node: NamePort,
    parameter: NamePort,
    error: ErrorPort,
    timeout: TimeoutPort,
    get: NamedEntity<ServiceClient>,
}

fn service(
    ports: &mut Ports,
    comms: &Comms,
    node: &NamePort,
    name: &'static str,
    ty: &'static str,
) -> NamedEntity<ServiceClient> {
    let find = move |comms: &Comms, node: &str| comms.service(&format!("{node}/{name}"), ty);
    NamedEntity::declare(ports, comms, ("service", "node_name", node), find)
}

impl ParameterPorts {
    fn declare(ports: &mut Ports, comms: &Comms) -> Self {
        let node = ports.input_or("node_name", "~".into());
        ports.describe("~ is the node that runs the tree");
        let (parameter, error) = (ports.input("parameter_name"), ErrorPort::declare(ports));
        let get = service(ports, comms, &node, "get_parameters", "rcl_interfaces/srv/GetParameters");
        Self { node, parameter, error, timeout: ports.optional("timeout_ms"), get }
    }

    /// Both requests are a list, of which `item` is the only one.
    fn call(&self, job: &Job, service: &NamedEntity<ServiceClient>, list: &str, item: Value) -> Result<Call> {
        let request = (Record::map([(list, vec![item].into())]).into(), !std::ptr::eq(service, &self.get));
        job.check_halt()?;
        Ok(start_call(service, job.get(&self.node)?, request, (job.get(&self.timeout)?, job))?.1)
    }

    /// The index in [`FIELDS`] of the parameter's type, and its value, if it is set.
    fn poll_get(&self, job: &Job, call: &mut Option<Call>) -> Poll<Result<Option<(usize, Value)>>> {
        let call = match call {
            Some(call) => call,
            None => {
                call.insert(self.call(job, &self.get, "names", Value::Text(job.get(&self.parameter)?))?)
            }
        };
        let reply = ready!(poll_reply(call))?;
        let index = part(&reply, "values[0].type").and_then(|ty| usize::from_value(&ty).ok()?.checked_sub(1));
        Poll::Ready(Ok(index
            .and_then(|index| Some((index, part(&reply, &format!("values[0].{}", FIELDS.get(index)?))?)))))
    }
}

fn part(message: &Value, path: &str) -> Option<Value> {
    let path = Path::parse(path).ok()?;
    Some(message.as_record()?.get(path.key)?.at(&path.steps).ok()?.into_owned())
}

struct GetParameter {
    ports: ParameterPorts,
    value: Output<Value>,
}

pub(super) fn create_get(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let leaf = GetParameter { ports: ParameterPorts::declare(ports, comms), value: ports.output("value") };
    Ok(Box::new(Threaded::polled(leaf, ports)))
}

impl ThreadedAction for GetParameter {
    fn run(&self, job: &mut Job) -> Outcome {
        job.wait_polling(self)
    }
}

impl PolledAction for GetParameter {
    type State = Option<Call>;

    fn poll(&self, job: &Job, call: &mut Self::State) -> Poll<Outcome> {
        let result = ready!(self.ports.poll_get(job, call)).and_then(|found| {
            let (node, name) = (job.get(&self.ports.node)?, job.get(&self.ports.parameter)?);
            let missing =
                || ErrorCode::Failed.because(format!("the node `{node}` has no parameter `{name}`"));
            job.set(&self.value, found.ok_or_else(missing)?.1);
            Ok(())
        });
        Poll::Ready(self.ports.error.finish_job(job, result))
    }

    fn attempt_outputs(&self) -> Vec<AttemptOutput> {
        vec![AttemptOutput::new(&self.value), self.ports.error.attempt_output()]
    }
}

struct SetParameter {
    ports: ParameterPorts,
    value: Template,
    set: NamedEntity<ServiceClient>,
}

/// The two calls of a `SetParameter`.
#[derive(Default)]
struct ParameterCalls {
    get: Option<Call>,
    set: Option<Call>,
}

pub(super) fn create_set(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let (common, value) =
        (ParameterPorts::declare(ports, comms), ports.required_message("value", &Type::Any));
    let set = service(ports, comms, &common.node, "set_parameters", "rcl_interfaces/srv/SetParameters");
    Ok(Box::new(Threaded::polled(
        SetParameter { ports: common, value: value.context("no value")?, set },
        ports,
    )))
}

impl SetParameter {
    /// The value takes the type that the parameter has, so that `1` sets a double. If it does not
    /// fit, it goes as it is, and the node decides.
    fn step(&self, job: &Job, calls: &mut ParameterCalls) -> Poll<Result<()>> {
        let name = job.get(&self.ports.parameter)?;
        let call = match &mut calls.set {
            Some(call) => call,
            None => {
                refuse_repeat(job)?;
                let value = job.fill(&self.value)?;
                let index = ready!(self.ports.poll_get(job, &mut calls.get))?.map(|(index, _)| index);
                let value = parameter_value(&value, index).or_else(|_| parameter_value(&value, None))?;
                let parameter = Record::map([("name", Value::Text(name.clone())), ("value", value)]);
                calls.set.insert(self.ports.call(job, &self.set, "parameters", parameter.into())?)
            }
        };
        ready!(poll_commit_call(job, call));
        let reply = ready!(poll_reply(call))?;
        if part(&reply, "results[0].successful") == Some(true.into()) {
            return Poll::Ready(Ok(()));
        }
        let reason = part(&reply, "results[0].reason").context("the reply has no result")?;
        Poll::Ready(Err(ErrorCode::Rejected
            .because(format!("the parameter `{name}` was not set: {reason}"))
            .into()))
    }
}

impl ThreadedAction for SetParameter {
    fn run(&self, job: &mut Job) -> Outcome {
        job.wait_polling(self)
    }
}

impl PolledAction for SetParameter {
    type State = ParameterCalls;

    fn poll(&self, job: &Job, calls: &mut Self::State) -> Poll<Outcome> {
        self.step(job, calls).map(|result| self.ports.error.finish_job(job, result))
    }

    fn attempt_outputs(&self) -> Vec<AttemptOutput> {
        vec![self.ports.error.attempt_output()]
    }
}
