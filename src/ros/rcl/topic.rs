//! Publishers and subscriptions.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::entity::OwnedEntity;
use super::ffi::{self, check, found};
use super::{HelperNode, Message, MessageType, Qos, cyclone};
use crate::comms::transport::{Gid, MessageInfo, PublisherInfo};
use crate::model::value::Value;

/// Sends messages on a topic.
pub struct Publisher {
    pub(super) entity: OwnedEntity<ffi::rcl_publisher_t>,
    ty: MessageType,
}

impl Publisher {
    /// A publisher on the topic with a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &MessageType, qos: Qos) -> Result<Self> {
        // SAFETY: the functions are the pair for a publisher, and the type support stays loaded.
        let entity = unsafe {
            let mut options = ffi::rcl_publisher_get_default_options();
            qos.apply(&mut options.qos);
            OwnedEntity::new(
                node,
                full_name,
                ty.support.0,
                &options,
                (ffi::rcl_publisher_init, ffi::rcl_publisher_fini),
            )
        }?;
        Ok(Self { entity, ty: ty.clone() })
    }

    /// The type of its messages.
    pub fn message_type(&self) -> &MessageType {
        &self.ty
    }

    /// Publishes anything that fits the type.
    pub fn publish(&self, value: &Value) -> Result<()> {
        let message = Message::new(&self.ty, value)?;
        // SAFETY: the publisher is valid, and the message has its type.
        check(unsafe { ffi::rcl_publish(self.entity.get(), message.as_ptr(&self.ty)?, ptr::null_mut()) })
    }

    /// How many subscriptions it is connected to.
    pub fn matched(&self) -> usize {
        let mut count = 0;
        // SAFETY: the publisher is valid.
        let code = unsafe { ffi::rcl_publisher_get_subscription_count(self.entity.get(), &mut count) };
        check(code).map_or(0, |()| count)
    }

    /// The type and the QoS of each known subscription to its topic, compatible or not.
    pub fn subscriptions(&self) -> Result<Vec<(String, Qos)>> {
        self.entity.node.subscriptions(self.entity.name.to_str()?)
    }

    /// Waits until reliable subscribers have everything that was published. Returns false on timeout.
    pub fn wait_until_delivered(&self, timeout: Duration) -> Result<bool> {
        let nanos = timeout.as_nanos().try_into().unwrap_or(i64::MAX);
        // SAFETY: the publisher is valid.
        found(
            unsafe { ffi::rcl_publisher_wait_for_all_acked(self.entity.get(), nanos) },
            ffi::RCL_RET_TIMEOUT,
        )
    }
}

/// Takes messages from a topic.
pub struct Subscription {
    pub(super) entity: OwnedEntity<ffi::rcl_subscription_t>,
    ty: MessageType,
    /// What it asks of publishers.
    pub qos: Qos,
}

impl Subscription {
    /// A subscription to the topic with a name from [`HelperNode::resolve`].
    pub fn new(node: &Arc<HelperNode>, full_name: &str, ty: &MessageType, qos: Qos) -> Result<Self> {
        // SAFETY: the functions are the pair for a subscription, and the type support stays loaded.
        let entity = unsafe {
            let mut options = ffi::rcl_subscription_get_default_options();
            qos.apply(&mut options.qos);
            let (init, fini) = (ffi::rcl_subscription_init, ffi::rcl_subscription_fini);
            OwnedEntity::new(node, full_name, ty.support.0, &options, (init, fini))
        }?;
        Ok(Self { entity, ty: ty.clone(), qos })
    }

    /// The known publishers of its topic, compatible or not.
    pub fn publishers(&self) -> Result<Vec<PublisherInfo>> {
        self.entity.node.publishers(self.entity.name.to_str()?)
    }

    /// The oldest message that is waiting.
    pub fn take(&self) -> Result<Option<(Message, MessageInfo)>> {
        let mut message = Message::initialised(self.ty.layout.clone());
        let mut info = ffi::rmw_message_info_t::default();
        let _lock = self.entity.take_lock.lock();
        // SAFETY: the subscription is valid, and the message has its type.
        let code =
            unsafe { ffi::rcl_take(self.entity.get(), message.as_mut_ptr(), &mut info, ptr::null_mut()) };
        let sent = Duration::from_nanos(info.source_timestamp.try_into().unwrap_or(0));
        Ok(found(code, ffi::RCL_RET_SUBSCRIPTION_TAKE_FAILED)?.then(|| {
            let sender = Gid::of(&info.publisher_gid.data);
            // SAFETY: the subscription is valid.
            let publisher = unsafe { cyclone::graph_id(self.entity.get(), sender) }.unwrap_or(sender);
            // The greatest value is rmw's for a middleware that has no numbers.
            let number = Some(info.publication_sequence_number).filter(|number| *number != u64::MAX);
            (message, MessageInfo { number, ..MessageInfo::new(publisher, sent) })
        }))
    }

    /// How many publishers it is connected to.
    pub fn matched(&self) -> usize {
        let mut count = 0;
        // SAFETY: the subscription is valid.
        let code = unsafe { ffi::rcl_subscription_get_publisher_count(self.entity.get(), &mut count) };
        check(code).map_or(0, |()| count)
    }
}
