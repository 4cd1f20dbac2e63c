//! What later distributions have functions for, and Humble does not.

use std::sync::OnceLock;

use anyhow::{Result, ensure};

use super::ffi::{self, check};
use super::{Client, HelperNode, MessageType, Publisher, Qos, middleware};
use crate::comms::transport::Gid;

impl HelperNode {
    /// How many servers of a service are known. On DDS, each one reads the topic of its requests.
    pub fn servers(&self, service: &str) -> Result<usize> {
        let (topic, query) = (format!("rq{service}Request"), ffi::rcl_get_subscriptions_info_by_topic);
        Ok(self.topic_endpoints((&topic, true), query, |_, _, _| ())?.len())
    }
}

/// Fails for a middleware on which [`HelperNode::servers`] would find none.
pub(super) fn check_middleware() -> Result<()> {
    ensure!(
        !middleware().contains("zenoh"),
        "on Humble, use Fast DDS or Cyclone DDS; Zenoh needs Jazzy or later"
    );
    Ok(())
}

impl Client {
    /// The middleware's ID of some entity of this process. A client cannot be asked, so it is that of a publisher.
    pub fn local_gid(&self) -> Result<Gid> {
        static GID: OnceLock<Gid> = OnceLock::new();
        if let Some(gid) = GID.get() {
            return Ok(*gid);
        }
        let (ty, mut gid) = (MessageType::load("builtin_interfaces/msg/Time")?, ffi::rmw_gid_t::default());
        let publisher = Publisher::new(self.node(), "/_bt_executor_id", &ty, Qos::reliable(1))?;
        // SAFETY: the publisher is valid.
        check(unsafe {
            ffi::rmw_get_gid_for_publisher(
                ffi::rcl_publisher_get_rmw_handle(publisher.entity.get()),
                &mut gid,
            )
        })?;
        Ok(*GID.get_or_init(|| Gid::of(&gid.data)))
    }
}
