//! Reads a node's `~/runs`.

use anyhow::{Result, ensure};

use super::client::NodeClient;
use crate::model::terminal::printable_lines;
use crate::model::value::Value;
use crate::ros::rcl::{MessageType, NameKind, Qos, Subscription};

pub(super) struct RunListReader {
    name: String,
    subscription: Subscription,
}

/// The keys and values of a run that is under way or queued.
pub(super) struct ListedRun(Vec<(String, String)>);

impl RunListReader {
    pub fn new(node: &NodeClient) -> Result<Self> {
        let name = node.resolve("runs", NameKind::Topic)?;
        let ty = MessageType::load("diagnostic_msgs/msg/DiagnosticArray")?;
        Ok(Self { subscription: Subscription::new(&node.helper, &name, &ty, Qos::LATCHED)?, name })
    }

    /// Waits for the node's current list.
    pub fn read(node: &NodeClient) -> Result<Vec<ListedRun>> {
        let reader = Self::new(node)?;
        let runs = node.discover(&format!("nothing publishes {}", reader.name), || reader.take())?;
        ensure!(reader.subscription.matched() <= 1, "several nodes publish {}; rename one", reader.name);
        Ok(runs)
    }

    /// The list, if one has come since the last call.
    pub fn take(&self) -> Result<Option<Vec<ListedRun>>> {
        let Some((message, _)) = self.subscription.take()? else { return Ok(None) };
        Ok(Some(message.field("status").items().into_iter().flatten().filter_map(ListedRun::new).collect()))
    }
}

impl ListedRun {
    fn new(status: Value) -> Option<Self> {
        let pair = |pair: Value| {
            let pair = pair.as_record()?;
            Some((pair.get("key")?.to_string(), pair.get("value")?.to_string()))
        };
        Some(Self(status.as_record()?.get("values")?.items()?.filter_map(pair).collect()))
    }

    /// The value of a key, which is empty if there is none.
    pub fn get(&self, key: &str) -> &str {
        self.0.iter().find(|(name, _)| name == key).map_or("", |(_, value)| value)
    }

    pub fn has_run_id(&self, text: &str) -> bool {
        self.get("run_id") == printable_lines(text)
    }

    pub fn has_number(&self, text: &str) -> bool {
        self.get("number") == text
    }
}
