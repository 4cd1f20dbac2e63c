//! Services of the main node whose requests and replies go through this layer.
//!
//! rclrs sends a reply once, on the thread that takes the requests, and does not give out its node's
//! handle. But its wait set shows the handle of a service that is ready. So rclrs creates these
//! services, which lists them under the main node, and never runs their callbacks.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rclrs::{IntoPrimitiveOptions, QoSProfile, RclPrimitiveHandle, RclrsErrorFilter, ServiceIDL};
use rosidl_runtime_rs::Message;

use super::ffi::{self, Handle};
use super::runtime::DivertedWorker;
use super::service::{RawService, queue_response, take_request};
use super::wait::WAIT_SLICE;
use super::{Qos, RequestArrival, RequestId};

/// Services on a node whose executor has a [`MainRuntime`](super::MainRuntime).
pub struct MainServices {
    context: rclrs::Context,
    worker: rclrs::Worker<Arc<DivertedWorker>>,
    diverted: Arc<DivertedWorker>,
    services: Vec<(Arc<MainService>, Box<dyn RequestSlot>)>,
    stopped: Arc<AtomicBool>,
}

struct MainService {
    name: String,
    /// A copy of the handle, which is only a pointer to what `_owner` keeps alive.
    handle: OnceLock<Handle<ffi::rcl_service_t>>,
    _owner: Box<dyn Send + Sync>,
}

impl RawService for MainService {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn handle(&self) -> *mut ffi::rcl_service_t {
        self.handle.get().expect("a service is used only after it was ready").get()
    }
}

/// The reply to one request. Any thread may send it, without blocking.
pub struct TypedReply<T> {
    service: Arc<MainService>,
    to: RequestId,
    ty: PhantomData<fn() -> T>,
}

impl<T: ServiceIDL> TypedReply<T> {
    /// When the request came, and from whom.
    pub fn arrival(&self) -> RequestArrival {
        self.to.arrival
    }

    /// Queues the reply, as [`Service::respond`](super::Service::respond) does.
    pub fn send(self, response: T::Response) {
        let response = T::Response::into_rmw_message(std::borrow::Cow::Owned(response)).into_owned();
        // SAFETY: the response is the C struct of the service's response type.
        unsafe { queue_response(self.service, &self.to, response, |it| (&raw mut *it).cast(), drop) }
    }
}

/// Holds a service's oldest request until its turn.
trait RequestSlot: Send {
    /// Takes a request, unless one is held.
    fn fill(&mut self, service: &Arc<MainService>) -> Result<()>;
    fn received(&self) -> Option<Instant>;
    fn handle(&mut self);
}

struct TypedSlot<T: ServiceIDL, F> {
    held: Option<(T::Request, TypedReply<T>)>,
    handler: F,
}

impl<T: ServiceIDL, F: FnMut(T::Request, TypedReply<T>) + Send> RequestSlot for TypedSlot<T, F> {
    fn fill(&mut self, service: &Arc<MainService>) -> Result<()> {
        if self.held.is_none() {
            let mut request = <T::Request as Message>::RmwMsg::default();
            // SAFETY: the request is the C struct of the service's request type, and only this thread takes.
            let from = unsafe { take_request(&**service, (&raw mut request).cast()) }?;
            let reply = |to| TypedReply { service: service.clone(), to, ty: PhantomData };
            self.held = from.map(|to| (T::Request::from_rmw_message(request), reply(to)));
        }
        Ok(())
    }

    fn received(&self) -> Option<Instant> {
        self.held.as_ref().map(|(_, reply)| reply.arrival().received)
    }

    fn handle(&mut self) {
        if let Some((request, reply)) = self.held.take() {
            (self.handler)(request, reply);
        }
    }
}

impl MainServices {
    /// No services yet.
    pub fn new(node: &rclrs::Node) -> Self {
        let diverted = Arc::<DivertedWorker>::default();
        let (context, worker) = (node.commands().context().clone(), node.create_worker(diverted.clone()));
        Self { context, worker, diverted, services: Vec::new(), stopped: Arc::default() }
    }

    /// Creates a service. `handler` is called by [`MainServices::serve`], and must not block.
    pub fn add<T: ServiceIDL>(
        &mut self,
        name: &str,
        handler: impl FnMut(T::Request, TypedReply<T>) + Send + 'static,
    ) -> Result<()> {
        let options = name.qos(QoSProfile::services_default().keep_last(Qos::of_servers().depth as u32));
        let never_called = |_: &mut Arc<DivertedWorker>, _: T::Request| T::Response::default();
        let owner = self.worker.create_service::<T, _>(options, never_called);
        let owner = owner.with_context(|| format!("cannot create the service {name}"))?;
        // A handle is matched to its type by this name.
        let name = owner.service_name();
        ensure!(
            self.services.iter().all(|(other, _)| other.name != name),
            "two services are remapped to {name}"
        );
        let service = MainService { name, handle: OnceLock::new(), _owner: Box::new(owner) };
        self.services.push((service.into(), Box::new(TypedSlot { held: None, handler })));
        Ok(())
    }

    /// A function that makes [`MainServices::serve`] return.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let (stopped, guard) = (self.stopped.clone(), self.diverted.guard.lock().clone());
        move || {
            stopped.store(true, Ordering::Release);
            if let Some(Err(error)) = guard.as_ref().map(|guard| guard.trigger()) {
                log::error!("cannot wake a ROS thread: {error}");
            }
        }
    }

    /// Handles the requests to all of the services, in the order in which they were received.
    pub fn serve(mut self) -> Result<()> {
        let mut waits = rclrs::WaitSet::new(&self.context)?;
        waits.add(std::mem::take(&mut *self.diverted.waitables.lock()))?;
        let mut timeout = None;
        while !self.stopped.load(Ordering::Acquire) {
            let waited = waits.wait(timeout.or(*WAIT_SLICE), |_, ready| {
                if let RclPrimitiveHandle::Service(handle) = ready.handle() {
                    // SAFETY: rclrs's bindings and ours describe the same C struct, of a valid service.
                    unsafe { self.fill((&raw const *handle).cast()) };
                }
                Ok(())
            });
            waited.timeout_ok()?;
            let held = self.services.iter_mut().filter_map(|(_, slot)| Some((slot.received()?, slot)));
            if let Some((_, oldest)) = held.min_by_key(|(received, _)| *received) {
                oldest.handle();
            }
            timeout =
                self.services.iter().any(|(_, slot)| slot.received().is_some()).then_some(Duration::ZERO);
        }
        Ok(())
    }

    /// # Safety
    /// `ready` must be one of the services.
    unsafe fn fill(&mut self, ready: *const ffi::rcl_service_t) {
        // SAFETY: the service is valid, so it has a terminated name.
        let name = unsafe { ffi::text(ffi::rcl_service_get_service_name(ready)) };
        let Some((service, slot)) = self.services.iter_mut().find(|(service, _)| service.name == name) else {
            return;
        };
        service.handle.get_or_init(|| {
            let copy = Handle::<ffi::rcl_service_t>::default();
            // SAFETY: both point to an `rcl_service_t`, which rcl does not change until it is finalised.
            unsafe { copy.get().copy_from(ready, 1) };
            copy
        });
        if let Err(error) = slot.fill(service) {
            log::warn!("Cannot take a request to {name}: {error:#}");
        }
    }
}
