//! `CallService`.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;

use super::cached_call::CachedCall;
use super::named_entity::NamedEntity;
use super::{conclude, nonzero};
use crate::engine::threaded::{Interrupted, Job, Outcome, Threaded, ThreadedAction};
use crate::engine::tree::{Behavior, Ports};
use crate::model::value::Value;
use crate::ros::clients::{Call, ClientPool, ErrorCode, RemoteService, RosError};
use crate::ros::leaves::ports::CallPorts;
use crate::ros::rcl::ServiceType;

pub(super) struct CallService {
    pub ports: CallPorts,
    pub ty: ServiceType,
    pub service: NamedEntity<RemoteService>,
    pub clients: Arc<ClientPool>,
}

pub(super) fn make(ports: &mut Ports, clients: &Arc<ClientPool>) -> Result<Box<dyn Behavior>> {
    let declared = CallPorts::declare(ports)?;
    let ty = ServiceType::load(&declared.interface.name)?;
    let (its_clients, its_type) = (clients.clone(), ty.clone());
    let service = NamedEntity::new(ports, ("service_name", &declared.name), move |name| {
        its_clients.service(name, &its_type)
    });
    let leaf = CallService { ports: declared, ty, service, clients: clients.clone() };
    Ok(match nonzero(leaf.ports.cache) {
        Some(period) => Box::new(CachedCall::new(leaf, period, ports)),
        None => Box::new(Threaded::new(leaf, ports)),
    })
}

/// Sends a request as soon as the server is there. Without a `limit`, the node's own applies.
pub(super) fn begin(
    clients: &ClientPool,
    service: &Arc<RemoteService>,
    request: &Value,
    limit: Option<Duration>,
    waker: Waker,
) -> Result<Call, RosError> {
    clients.refuse_own_name(service.name())?;
    service.call(request, nonzero(limit).unwrap_or_else(|| clients.server_timeout()), waker)
}

/// Waits for the reply. A `limit` counts the wait for the server too.
pub(super) fn reply(job: &mut Job, call: Call, limit: Option<Duration>) -> Result<Value> {
    match job.wait_until(nonzero(limit), || call.take()) {
        Ok(reply) => Ok(reply?),
        Err(Interrupted::TimedOut(waited)) => Err(call.expire(waited).into()),
        Err(halted) => Err(halted.into()),
    }
}

/// Fails if `reply` says that it did not work.
pub(super) fn check_success(service: &str, reply: &Value) -> Result<(), RosError> {
    let field = |name| reply.as_record()?.get(name);
    if !matches!(field("success"), Some(Value::Bool(false))) {
        return Ok(());
    }
    let words = field("message").and_then(Value::as_str).filter(|words| !words.is_empty());
    Err(ErrorCode::Failed.because(format!("`{service}` replied: {}", words.unwrap_or("success is false"))))
}

impl CallService {
    /// Leaves any reply in `response`.
    fn call(&self, job: &mut Job, response: &mut Option<Value>) -> Result<()> {
        let (service, limit) = (self.service.get(job.get(&self.ports.name)?)?, job.get(&self.ports.timeout)?);
        let request = job.fill(&self.ports.request)?;
        job.check_halt()?;
        let call = begin(&self.clients, &service, &request, limit, job.waker())?;
        if job.is_detached() {
            return Ok(job.wait_until(nonzero(limit), || (!call.is_queued()).then_some(()))?);
        }
        let response = response.insert(reply(job, call, limit)?);
        if job.get(&self.ports.check_success)? {
            check_success(service.name(), response)?;
        }
        Ok(())
    }
}

impl ThreadedAction for CallService {
    fn run(&self, job: &mut Job) -> Outcome {
        let mut response = None;
        let result = self.call(job, &mut response);
        job.set(&self.ports.response, response.unwrap_or_else(|| self.ty.response.defaults()));
        conclude(job, &self.ports.error, result)
    }

    fn is_interruptible(&self) -> bool {
        false
    }
}
