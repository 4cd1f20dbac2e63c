//! Service clients and servers.

use std::sync::Arc;

use anyhow::Result;

use super::entity::Entity;
use super::ffi::{self, check, found};
use super::{HelperNode, Message, Qos, ServiceType};
use crate::model::value::Value;

/// Sends requests and takes responses. It keeps no record of either.
pub struct Client {
    pub(super) entity: Entity<ffi::rcl_client_t>,
    ty: ServiceType,
}

impl Client {
    /// A client of the service with a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ServiceType) -> Result<Self> {
        // SAFETY: the functions are the pair for a client, and the type support stays loaded.
        let entity = unsafe {
            let mut options = ffi::rcl_client_get_default_options();
            Qos::SERVICE.apply(&mut options.qos);
            Entity::new(node, full_name, ty.support.0, &options, (ffi::rcl_client_init, ffi::rcl_client_fini))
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
        let mut count = 0;
        // SAFETY: the node is valid and the name is terminated.
        check(unsafe {
            ffi::rcl_count_services(self.node().handle.get(), self.entity.name.as_ptr(), &mut count)
        })?;
        Ok(count)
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

/// Identifies the request that a response is for.
#[derive(Debug)]
pub struct RequestId(ffi::rmw_request_id_t);

/// Takes requests, and responds to them at any later time, from any thread.
pub struct Service {
    pub(super) entity: Entity<ffi::rcl_service_t>,
    ty: ServiceType,
}

impl Service {
    /// Serves a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &ServiceType) -> Result<Self> {
        // SAFETY: the functions are the pair for a service, and the type support stays loaded.
        let entity = unsafe {
            let mut options = ffi::rcl_service_get_default_options();
            Qos::SERVICE.apply(&mut options.qos);
            Entity::new(
                node,
                full_name,
                ty.support.0,
                &options,
                (ffi::rcl_service_init, ffi::rcl_service_fini),
            )
        }?;
        Ok(Self { entity, ty: ty.clone() })
    }

    /// The next request.
    pub fn take(&self) -> Result<Option<(RequestId, Value)>> {
        let mut request = Message::initialised(self.ty.request.layout.clone());
        let mut id = ffi::rmw_request_id_t::default();
        let _lock = self.entity.take_lock.lock();
        // SAFETY: the service is valid, and the message has its request type.
        let code = unsafe { ffi::rcl_take_request(self.entity.get(), &mut id, request.as_mut_ptr()) };
        Ok(found(code, ffi::RCL_RET_SERVICE_TAKE_FAILED)?.then(|| (RequestId(id), request.to_value())))
    }

    /// Responds with anything that fits the response type. It may block for about 100 ms, and then
    /// fail, if the client is gone or not yet discovered.
    pub fn respond(&self, to: &RequestId, response: &Value) -> Result<()> {
        let (message, mut id) = (Message::new(&self.ty.response, response)?, to.0);
        let response = message.as_ptr(&self.ty.response)?.cast_mut();
        // SAFETY: the service is valid, and the message, which rcl only reads, has its response type.
        check(unsafe { ffi::rcl_send_response(self.entity.get(), &mut id, response) })
    }
}
