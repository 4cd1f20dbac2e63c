//! Service clients and servers.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::entity::OwnedEntity;
use super::ffi::{self, check, found};
use super::replies::{self, QueuedReply};
use super::{HelperNode, Message, Qos, ServiceType};
use crate::comms::transport::Gid;
use crate::model::value::Value;

/// Sends requests and takes responses. It keeps no record of either.
pub struct Client {
    pub(super) entity: OwnedEntity<ffi::rcl_client_t>,
    ty: ServiceType,
}

impl Client {
    /// A client of the service with a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ServiceType) -> Result<Self> {
        // SAFETY: the functions are the pair for a client, and the type support stays loaded.
        let entity = unsafe {
            let mut options = ffi::rcl_client_get_default_options();
            Qos::CLIENT.apply(&mut options.qos);
            OwnedEntity::new(
                node,
                full_name,
                ty.support.0,
                &options,
                (ffi::rcl_client_init, ffi::rcl_client_fini),
            )
        }?;
        Ok(Self { entity, ty: ty.clone() })
    }

    /// The node that it was created on.
    pub fn node(&self) -> &Arc<HelperNode> {
        &self.entity.node
    }

    /// Whether a request would reach a server. This is briefly false while a second server comes or goes.
    pub fn is_ready(&self) -> bool {
        let mut ready = false;
        // SAFETY: the client is valid and belongs to the node.
        let code = unsafe {
            ffi::rcl_service_server_is_available(self.node().handle.get(), self.entity.get(), &mut ready)
        };
        check(code).is_ok() && ready
    }

    /// How many servers are known. One that was killed counts until its lease ends.
    pub fn servers(&self) -> Result<usize> {
        self.servers_known_to(self.node())
    }

    /// How many servers `node` knows, which may be on another context.
    pub fn servers_known_to(&self, node: &HelperNode) -> Result<usize> {
        node.servers(self.entity.name.to_str()?)
    }

    /// The middleware's ID of some entity of this process.
    #[cfg(not(ros_humble))]
    pub fn local_gid(&self) -> Result<Gid> {
        let mut gid = ffi::rmw_gid_t::default();
        // SAFETY: the client is valid.
        check(unsafe {
            ffi::rmw_get_gid_for_client(ffi::rcl_client_get_rmw_handle(self.entity.get()), &mut gid)
        })?;
        Ok(Gid::of(&gid.data))
    }

    /// Sends a request, and returns the sequence number that its response will have.
    pub fn send(&self, request: &Message) -> Result<i64> {
        let (request, mut number) = (request.as_ptr(&self.ty.request)?, 0);
        // SAFETY: the client is valid, and the message has its request type.
        check(unsafe { ffi::rcl_send_request(self.entity.get(), request, &mut number) })?;
        Ok(number)
    }

    /// The next response, with the sequence number of its request.
    pub fn take(&self) -> Result<Option<(i64, Message)>> {
        let mut response = Message::initialised(self.ty.response.layout.clone());
        let mut id = ffi::rmw_request_id_t::default();
        let _lock = self.entity.take_lock.lock();
        // SAFETY: the client is valid, and the message has its response type.
        let code = unsafe { ffi::rcl_take_response(self.entity.get(), &mut id, response.as_mut_ptr()) };
        Ok(found(code, ffi::RCL_RET_CLIENT_TAKE_FAILED)?.then_some((id.sequence_number, response)))
    }
}

/// When a request came, and from whom.
#[derive(Clone, Copy, Debug)]
pub struct RequestArrival {
    /// Identifies the client.
    pub client: [u8; 16],
    /// The number that the client gave it.
    pub sequence: i64,
    /// Nanoseconds on the client's clock.
    pub sent: i64,
    /// When the middleware received it, which may be long before it was taken.
    pub received: Instant,
}

impl RequestArrival {
    fn of(info: &ffi::rmw_service_info_t) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        // A middleware that lacks a timestamp gives zero.
        let or_now = |stamp: i64| if stamp == 0 { now } else { stamp };
        let age = Duration::from_nanos((now - or_now(info.received_timestamp)).try_into().unwrap_or(0));
        Self {
            client: info.request_id.writer_guid.map(|byte| byte.to_ne_bytes()[0]),
            sequence: info.request_id.sequence_number,
            sent: or_now(info.source_timestamp),
            received: Instant::now().checked_sub(age).unwrap_or_else(Instant::now),
        }
    }

    /// Whether both are known to come from one process.
    pub fn is_from_process_of(&self, other: &Self) -> bool {
        Gid(self.client).participant() == Gid(other.client).participant()
    }
}

/// Identifies the request that a response is for.
#[derive(Debug)]
pub struct RequestId {
    id: ffi::rmw_request_id_t,
    /// When it came, and from whom.
    pub arrival: RequestArrival,
}

/// Keeps a valid rcl service alive.
pub(super) trait RawService: Send + Sync + 'static {
    fn name(&self) -> String;
    fn handle(&self) -> *mut ffi::rcl_service_t;
}

impl RawService for OwnedEntity<ffi::rcl_service_t> {
    fn name(&self) -> String {
        self.name.to_string_lossy().into_owned()
    }

    fn handle(&self) -> *mut ffi::rcl_service_t {
        self.get()
    }
}

/// Takes the next request into `request`.
///
/// # Safety
/// `request` must be an initialised struct of the request type, and no other thread may be taking.
pub(super) unsafe fn take_request(
    service: &impl RawService,
    request: *mut c_void,
) -> Result<Option<RequestId>> {
    let mut info = ffi::rmw_service_info_t::default();
    // SAFETY: the service is valid, and the caller guarantees the rest.
    let code = unsafe { ffi::rcl_take_request_with_info(service.handle(), &mut info, request) };
    let taken = found(code, ffi::RCL_RET_SERVICE_TAKE_FAILED)?;
    Ok(taken.then(|| RequestId { id: info.request_id, arrival: RequestArrival::of(&info) }))
}

/// Queues a response. `done` is later told whether it was sent.
///
/// # Safety
/// `as_struct` must give an initialised struct of the response type, which `response` keeps alive.
pub(super) unsafe fn queue_response<M: Send + 'static>(
    service: Arc<impl RawService>,
    to: &RequestId,
    mut response: M,
    as_struct: fn(&mut M) -> *mut c_void,
    done: impl FnOnce(bool) + Send + 'static,
) {
    let (address, service_name, mut id) = (service.handle().addr(), service.name(), to.id);
    let attempt = move || {
        // SAFETY: the service is valid, and the caller guarantees the response.
        let code = unsafe { ffi::rcl_send_response(service.handle(), &mut id, as_struct(&mut response)) };
        match check(code) {
            Err(_) if code == ffi::RCL_RET_TIMEOUT as ffi::rcl_ret_t => Ok(false),
            sent => sent.map(|()| true),
        }
    };
    let reply = QueuedReply { service_name, attempt: Box::new(attempt), done: Box::new(done) };
    replies::send(address, &to.arrival, reply);
}

/// Takes requests, and responds to them at any later time, from any thread.
pub struct Service {
    pub(super) entity: Arc<OwnedEntity<ffi::rcl_service_t>>,
    ty: ServiceType,
}

impl Service {
    /// Serves a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ServiceType) -> Result<Self> {
        // SAFETY: the functions are the pair for a service, and the type support stays loaded.
        let entity = unsafe {
            let mut options = ffi::rcl_service_get_default_options();
            Qos::of_servers().apply(&mut options.qos);
            OwnedEntity::new(
                node,
                full_name,
                ty.support.0,
                &options,
                (ffi::rcl_service_init, ffi::rcl_service_fini),
            )
        }?;
        Ok(Self { entity: entity.into(), ty: ty.clone() })
    }

    /// The next request.
    pub fn take(&self) -> Result<Option<(RequestId, Message)>> {
        let mut request = Message::initialised(self.ty.request.layout.clone());
        let _lock = self.entity.take_lock.lock();
        // SAFETY: the message has the service's request type, and the lock is held.
        Ok(unsafe { take_request(&*self.entity, request.as_mut_ptr()) }?.map(|from| (from, request)))
    }

    /// Responds with anything that fits the response type. It never blocks: the response is queued,
    /// and tried again for some seconds if the client is not yet discovered.
    pub fn respond(&self, to: &RequestId, response: &Value) -> Result<()> {
        self.respond_then(to, response, drop)
    }

    /// Responds from this thread, with no retry and no pacing, as the floor of a benchmark does.
    #[cfg(feature = "benchmarks")]
    pub fn respond_at_once(&self, to: &RequestId, response: &Value) -> Result<()> {
        let (mut message, mut id) = (Message::new(&self.ty.response, response)?, to.id);
        // SAFETY: the service is valid, and the message has its response type.
        check(unsafe { ffi::rcl_send_response(self.entity.get(), &mut id, message.as_mut_ptr()) })
    }

    /// Like [`Service::respond`]. Unless this fails, another thread tells `done` whether it was sent.
    pub(super) fn respond_then(
        &self,
        to: &RequestId,
        response: &Value,
        done: impl FnOnce(bool) + Send + 'static,
    ) -> Result<()> {
        let message = Message::new(&self.ty.response, response)?;
        // SAFETY: the message has the service's response type.
        unsafe { queue_response(self.entity.clone(), to, message, Message::as_mut_ptr, done) };
        Ok(())
    }
}
