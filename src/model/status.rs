//! The status that a tick returns.

use std::fmt;

use anyhow::{Result, anyhow};

use crate::model::value::{PortValue, Value};

/// The state of a node. The numbers are BehaviorTree.CPP's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Status {
    /// Not started, or reset. A tick never returns this.
    #[default]
    Idle = 0,
    /// Needs another tick.
    Running = 1,
    /// Finished, and succeeded.
    Success = 2,
    /// Finished, and failed.
    Failure = 3,
    /// Did not run, and its parent should skip it.
    Skipped = 4,
}

impl Status {
    /// Whether this is SUCCESS or FAILURE.
    #[inline]
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Success | Self::Failure)
    }

    /// The name in capitals, as it is written in XML.
    pub fn name(self) -> &'static str {
        ["IDLE", "RUNNING", "SUCCESS", "FAILURE", "SKIPPED"][self as usize]
    }
}

/// `true` is SUCCESS and `false` is FAILURE.
impl From<bool> for Status {
    #[inline]
    fn from(success: bool) -> Self {
        if success { Self::Success } else { Self::Failure }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl PortValue for Status {
    const TYPE: &'static str = "BT::NodeStatus";

    fn from_value(value: &Value) -> Result<Self> {
        let named = |status: &Self| value.as_str().is_some_and(|text| text.trim() == status.name());
        let found = [Self::Running, Self::Success, Self::Failure, Self::Skipped].into_iter().find(named);
        found.ok_or_else(|| {
            anyhow!("expected SUCCESS, FAILURE, RUNNING or SKIPPED, found {}", value.describe())
        })
    }

    fn into_value(self) -> Value {
        self.name().into()
    }
}
