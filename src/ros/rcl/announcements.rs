//! The topic on which each DDS participant of ROS lists its own publishers.

use std::ptr;
use std::sync::Arc;

use anyhow::Result;

use super::action::{id_bytes, protocol_field};
use super::cyclone::{self, ParticipantProcess};
use super::ffi::{self, check, released};
use super::node::lifecycle;
use super::{HelperNode, Message, MessageType, Qos};
use crate::comms::transport::Gid;
use crate::model::value::Value;

/// Reads `ros_discovery_info`. That is no valid ROS name, so this is made on rmw, and cannot be waited
/// for. Each message on it also changes the graph.
pub struct AnnouncementReader {
    subscription: *mut ffi::rmw_subscription_t,
    node: Arc<HelperNode>,
    ty: MessageType,
}

// SAFETY: an rmw subscription belongs to no thread.
unsafe impl Send for AnnouncementReader {}

impl AnnouncementReader {
    /// Only for a middleware on DDS.
    pub fn new(node: &Arc<HelperNode>) -> Result<Self> {
        let (ty, _lock) = (MessageType::load("rmw_dds_common/msg/ParticipantEntitiesInfo")?, lifecycle());
        // SAFETY: the node is valid, the type support stays loaded, and rmw copies the rest.
        let subscription = unsafe {
            let mut options = ffi::rcl_subscription_get_default_options();
            Qos { depth: 1000, ..Qos::LATCHED }.apply(&mut options.qos);
            options.qos.avoid_ros_namespace_conventions = true;
            ffi::rmw_create_subscription(
                ffi::rcl_node_get_rmw_handle(node.handle.get()),
                ty.support.0,
                c"ros_discovery_info".as_ptr(),
                &options.qos,
                &options.rmw_subscription_options,
            )
        };
        check(subscription.is_null().into())?;
        Ok(Self { subscription, node: node.clone(), ty })
    }

    /// The process that has `endpoint`, if the middleware is Cyclone DDS.
    pub fn process_of(&self, endpoint: Gid) -> Option<ParticipantProcess> {
        // SAFETY: the subscription is valid.
        unsafe { cyclone::participant_process(self.subscription, endpoint) }
    }

    /// The next announcement: a participant, and all the publishers that it then had.
    pub fn take(&mut self) -> Result<Option<(Gid, Vec<Gid>)>> {
        let (mut message, mut is_taken) = (Message::initialised(self.ty.layout.clone()), false);
        // SAFETY: the subscription is valid, the message has its type, and `&mut` keeps takes apart.
        check(unsafe {
            ffi::rmw_take(self.subscription, message.as_mut_ptr(), &mut is_taken, ptr::null_mut())
        })?;
        let gid = |value: &Value| Gid(id_bytes(protocol_field(value, "data")));
        let mut publishers = Vec::new();
        for node in message.field("node_entities_info_seq").items().into_iter().flatten() {
            publishers.extend(
                protocol_field(&node, "writer_gid_seq").items().into_iter().flatten().map(|it| gid(&it)),
            );
        }
        Ok(is_taken.then(|| (gid(&message.field("gid")), publishers)))
    }
}

impl Drop for AnnouncementReader {
    fn drop(&mut self) {
        let _lock = lifecycle();
        // SAFETY: the subscription was made on this node, and is not used again.
        released(unsafe {
            ffi::rmw_destroy_subscription(
                ffi::rcl_node_get_rmw_handle(self.node.handle.get()),
                self.subscription,
            )
        });
    }
}
