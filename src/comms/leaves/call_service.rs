//! `CallService`. A call cannot be cancelled, so a halt only withdraws one that is not yet sent.

use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::cached_call::CachedCall;
use super::interface::Interface;
use super::named_entity::NamedEntity;
use super::ports::{ErrorPort, NamePort, TimeoutPort, check_success, declare_check_success, fixed, nonzero};
use crate::comms::service::{Call, CallOptions, CallTurn, ServiceClient};
use crate::comms::type_name::InterfaceKind;
use crate::comms::{Comms, ErrorCode};
use crate::engine::threaded::{Job, OUTCOME_UNKNOWN, Outcome, PolledAction, Threaded, ThreadedAction};
use crate::engine::tree::{AttemptOutput, Behavior, Input, Output, Ports};
use crate::model::message::Template;
use crate::model::value::Value;

pub(super) struct CallService {
    pub name: NamePort,
    pub request: Template,
    pub response: Output<Value>,
    pub error: ErrorPort,
    pub timeout: TimeoutPort,
    pub check_success: Input<bool>,
    /// What `response` holds when there is no reply.
    pub no_response: Value,
    pub service: NamedEntity<ServiceClient>,
}

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let (name, interface) =
        (ports.input("service_name"), Interface::declare(ports, comms, InterfaceKind::Service));
    let request = ports.message("request", &interface.parts[0]);
    let (response, error) = (ports.typed_output("response", &interface.parts[1]), ErrorPort::declare(ports));
    let (timeout, check_success) = (ports.optional("timeout_ms"), declare_check_success(ports));
    let cache = fixed(ports, "cache_ms", None);
    ports.describe("Return the last reply at once, and renew it this often");
    let (request, no_response) = (request.context("no request")?, interface.defaults(1));
    let find = move |comms: &Comms, name: &str| comms.service(name, &interface.name);
    let service = NamedEntity::declare(ports, comms, ("service", "service_name", &name), find);
    let leaf = CallService { name, request, response, error, timeout, check_success, no_response, service };
    Ok(match nonzero(cache) {
        Some(period) => Box::new(CachedCall::new(leaf, period, ports)),
        None => Box::new(Threaded::polled(leaf, ports)),
    })
}

/// Starts a call from a leaf's body. One that `has_effect` must not be repeated, and needs [`poll_commit_call`] next.
pub(super) fn start_call(
    service: &NamedEntity<ServiceClient>,
    name: Arc<str>,
    (request, has_effect): (Value, bool),
    (timeout, job): (Option<Duration>, &Job),
) -> Result<(Arc<ServiceClient>, Call)> {
    let client = service.get(name)?;
    service.comms.refuse_own_name(&*client)?;
    // A cleanup waits for a call from a `catch_on_halt` branch, and not the other way round.
    let (run, waker, waits_for_cleanup) = (service.comms.run.clone(), job.waker(), !job.is_detached());
    let (timeout, is_held) = (nonzero(timeout), has_effect && job.is_durable());
    let options = CallOptions { timeout, in_background: false, waker, run, waits_for_cleanup, is_held };
    let call = client.call(request, options);
    Ok((client, call))
}

/// After a restart, fails if the leaf's call may have gone out.
pub(super) fn refuse_repeat(job: &Job) -> Result<()> {
    ensure!(job.restored_intent().is_none(), ErrorCode::Unknown.because(OUTCOME_UNKNOWN));
    Ok(())
}

/// Lets a call of a durable run go once it is committed. That is done only when nothing else holds it back, so that
/// a restart does not take a call that waited for its server, or in a pause, for one that may have gone out.
pub(super) fn poll_commit_call(job: &Job, call: &Call) -> Poll<()> {
    while job.is_durable() {
        match call.hold() {
            CallTurn::Over => break,
            CallTurn::Blocked => {
                job.withdraw_intent();
                return Poll::Pending;
            }
            CallTurn::Due => {
                ready!(job.poll_commit("call"));
                call.release();
            }
        }
    }
    Poll::Ready(())
}

/// The reply, once it is there.
pub(super) fn poll_reply(call: &Call) -> Poll<Result<Value>> {
    call.take().map_or(Poll::Pending, |reply| Poll::Ready(Ok(reply?)))
}

impl CallService {
    /// Leaves any reply in `response`.
    fn step(
        &self,
        job: &Job,
        state: &mut <Self as PolledAction>::State,
        response: &mut Option<Value>,
    ) -> Poll<Result<()>> {
        let (client, call) = match state {
            Some(started) => started,
            None => {
                refuse_repeat(job)?;
                let (name, request) = (job.get(&self.name)?, job.fill(&self.request)?);
                job.check_halt()?;
                state.insert(start_call(
                    &self.service,
                    name,
                    (request, true),
                    (job.get(&self.timeout)?, job),
                )?)
            }
        };
        ready!(poll_commit_call(job, call));
        if job.is_detached() && call.is_sent() {
            return Poll::Ready(Ok(()));
        }
        let reply = response.insert(ready!(poll_reply(call))?);
        if job.get(&self.check_success)? && !job.is_detached() {
            check_success(&**client, reply)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl ThreadedAction for CallService {
    fn run(&self, job: &mut Job) -> Outcome {
        job.wait_polling(self)
    }

    fn is_interruptible(&self) -> bool {
        false
    }
}

impl PolledAction for CallService {
    type State = Option<(Arc<ServiceClient>, Call)>;

    fn poll(&self, job: &Job, state: &mut Self::State) -> Poll<Outcome> {
        let mut response = None;
        let result = ready!(self.step(job, state, &mut response));
        job.set(&self.response, response.unwrap_or_else(|| self.no_response.clone()));
        Poll::Ready(self.error.finish_job(job, result))
    }

    fn attempt_outputs(&self) -> Vec<AttemptOutput> {
        vec![
            AttemptOutput::new(&self.response).reset_to(self.no_response.clone()),
            self.error.attempt_output(),
        ]
    }
}
