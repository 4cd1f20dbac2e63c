//! Notices another server on one of the node's names. Both get each request, and a client takes the first reply.

use std::sync::Arc;

use anyhow::Result;

use super::endpoints::Endpoint;
use crate::ros::rcl::{HelperNode, NameKind};

pub(super) struct RivalServers {
    helper: Arc<HelperNode>,
    services: Vec<String>,
    warning: Option<String>,
}

impl RivalServers {
    pub fn new(helper: &Arc<HelperNode>, endpoints: &[Endpoint]) -> Result<Self> {
        let halt = helper.resolve("~/halt", NameKind::Service)?;
        let services = [halt].into_iter().chain(endpoints.iter().map(Endpoint::request_service)).collect();
        Ok(Self { helper: helper.clone(), services, warning: None })
    }

    /// A warning, if there is such a server now. A new one is also logged.
    pub fn check(&mut self) -> Option<String> {
        let shared = self.services.iter().find(|name| self.helper.servers(name).is_ok_and(|count| count > 1));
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
