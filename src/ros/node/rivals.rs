//! Notices another server on one of the node's names. Both get each request, and a client takes the first reply.

use std::sync::Arc;

use anyhow::Result;

use crate::ros::rcl::{HelperNode, NameKind};

pub(super) struct RivalServers {
    helper: Arc<HelperNode>,
    halt: String,
    warning: Option<String>,
}

impl RivalServers {
    pub fn new(helper: &Arc<HelperNode>) -> Result<Self> {
        let halt = helper.resolve("~/halt", NameKind::Service)?;
        Ok(Self { helper: helper.clone(), halt, warning: None })
    }

    /// A warning, if there is such a server now. A new one is also logged.
    pub fn check(&mut self, endpoint_services: &[String]) -> Option<String> {
        let mut services = [&self.halt].into_iter().chain(endpoint_services);
        let shared = services.find(|name| self.helper.servers(name).is_ok_and(|count| count > 1));
        let warning = shared.map(|name| {
            format!(
                "another node also serves {name}, or was just killed; if it runs, rename or remap one of them"
            )
        });
        if let Some(new) = warning.as_ref().filter(|_| warning != self.warning) {
            log::warn!("{new}");
        }
        self.warning.clone_from(&warning);
        warning
    }
}
