//! `GetParameter` and `SetParameter`, through any node's parameter services.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::call_service::{begin, reply};
use super::conclude;
use super::named_entity::NamedEntity;
use crate::engine::threaded::{Job, Outcome, ThreadedAction};
use crate::engine::tree::{Output, Ports};
use crate::model::message::Template;
use crate::model::value::{Path, PortValue, Record, Value};
use crate::ros::clients::{ClientPool, ErrorCode, RemoteService};
use crate::ros::leaves::ports::{GetParameterPorts, ParameterPorts, SetParameterPorts};
use crate::ros::rcl::ServiceType;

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

/// One parameter service of the node that a leaf names.
struct ParameterService {
    ty: ServiceType,
    peer: NamedEntity<RemoteService>,
    clients: Arc<ClientPool>,
}

impl ParameterService {
    fn new(
        ports: &mut Ports,
        common: &ParameterPorts,
        clients: &Arc<ClientPool>,
        (name, ty): (&'static str, &str),
    ) -> Result<Self> {
        let ty = ServiceType::load(ty)?;
        let (its_clients, its_type) = (clients.clone(), ty.clone());
        let open = move |node: &str| its_clients.service(&format!("{node}/{name}"), &its_type);
        Ok(Self {
            ty,
            peer: NamedEntity::new(ports, ("node_name", &common.node), open),
            clients: clients.clone(),
        })
    }

    /// Both requests are a list, of which `item` is the only one.
    fn call(&self, job: &mut Job, common: &ParameterPorts, list: &str, item: Value) -> Result<Value> {
        let (service, limit) = (self.peer.get(job.get(&common.node)?)?, job.get(&common.timeout)?);
        let request =
            self.ty.request.value_type().coerce(&Record::map([(list, vec![item].into())]).into())?;
        job.check_halt()?;
        let call = begin(&self.clients, &service, &request, limit, job.waker())?;
        reply(job, call, limit)
    }

    /// The index in [`FIELDS`] of a parameter's type, and its value, if it is set.
    fn get(&self, job: &mut Job, common: &ParameterPorts) -> Result<Option<(usize, Value)>> {
        let reply = self.call(job, common, "names", Value::Text(job.get(&common.parameter)?))?;
        let ty = part(&reply, "values[0].type").and_then(|ty| usize::from_value(&ty).ok()?.checked_sub(1));
        Ok(ty.and_then(|ty| Some((ty, part(&reply, &format!("values[0].{}", FIELDS.get(ty)?))?))))
    }
}

const GET: (&str, &str) = ("get_parameters", "rcl_interfaces/srv/GetParameters");
const SET: (&str, &str) = ("set_parameters", "rcl_interfaces/srv/SetParameters");

fn part(message: &Value, path: &str) -> Option<Value> {
    let path = Path::parse(path).ok()?;
    Some(message.as_record()?.get(path.key)?.at(&path.steps).ok()?.into_owned())
}

/// The index in [`FIELDS`] for a parameter that has no type yet.
fn natural_type(value: &Value) -> usize {
    let scalar = |value: &Value| match value.plain() {
        Value::Bool(_) => 0,
        Value::Int(_) | Value::UInt(_) => 1,
        Value::Float(_) => 2,
        _ => 3,
    };
    value
        .items()
        .map_or_else(|| scalar(value), |items| 5 + items.map(|item| scalar(&item)).max().unwrap_or(3))
}

pub(super) struct GetParameter {
    ports: ParameterPorts,
    value: Output<Value>,
    get: ParameterService,
}

impl GetParameter {
    pub fn new(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Self> {
        let GetParameterPorts(common, value) = GetParameterPorts::declare(ports);
        Ok(Self { get: ParameterService::new(ports, &common, clients, GET)?, ports: common, value })
    }

    fn read(&self, job: &mut Job) -> Result<()> {
        let (node, name) = (job.get(&self.ports.node)?, job.get(&self.ports.parameter)?);
        let missing = || ErrorCode::Failed.because(format!("the node `{node}` has no parameter `{name}`"));
        let (_, value) = self.get.get(job, &self.ports)?.ok_or_else(missing)?;
        job.set(&self.value, value);
        Ok(())
    }
}

impl ThreadedAction for GetParameter {
    fn run(&self, job: &mut Job) -> Outcome {
        let result = self.read(job);
        conclude(job, &self.ports.error, result)
    }
}

pub(super) struct SetParameter {
    ports: ParameterPorts,
    value: Template,
    get: ParameterService,
    set: ParameterService,
}

impl SetParameter {
    pub fn new(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Self> {
        let SetParameterPorts(common, value) = SetParameterPorts::declare(ports)?;
        let (get, set) = (
            ParameterService::new(ports, &common, clients, GET)?,
            ParameterService::new(ports, &common, clients, SET)?,
        );
        Ok(Self { ports: common, value, get, set })
    }

    /// The value takes the type that the parameter has, so that `1` sets a double. If it does not
    /// fit, it goes as it is, and the node decides.
    fn write(&self, job: &mut Job) -> Result<()> {
        let (name, value) = (job.get(&self.ports.parameter)?, job.fill(&self.value)?);
        let parameter = |ty: usize| -> Value {
            let typed = Record::map([("type", (ty + 1).into()), (FIELDS[ty], value.clone())]);
            Record::map([("name", Value::Text(name.clone())), ("value", typed.into())]).into()
        };
        let fits = |item: &Value| {
            self.set.ty.request.record().fields[0].ty.coerce(&vec![item.clone()].into()).is_ok()
        };
        let as_it_has = self.get.get(job, &self.ports)?.map(|(ty, _)| parameter(ty)).filter(fits);
        let item = as_it_has.unwrap_or_else(|| parameter(natural_type(&value)));
        let reply = self.set.call(job, &self.ports, "parameters", item)?;
        if part(&reply, "results[0].successful") == Some(true.into()) {
            return Ok(());
        }
        let reason = part(&reply, "results[0].reason").context("the reply has no result")?;
        Err(ErrorCode::Rejected.because(format!("the parameter `{name}` was not set: {reason}")).into())
    }
}

impl ThreadedAction for SetParameter {
    fn run(&self, job: &mut Job) -> Outcome {
        let result = self.write(job);
        conclude(job, &self.ports.error, result)
    }
}
