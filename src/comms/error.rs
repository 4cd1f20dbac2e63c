//! Why a call, a goal or a read failed.

use std::fmt;
use std::sync::Arc;

/// What a leaf writes to its `error` port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCode {
    /// No server or publisher was found.
    Unavailable,
    /// The answer did not come in time, or the message is too old.
    Timeout,
    /// The server refused.
    Rejected,
    /// The server gave the goal up.
    Aborted,
    /// Another client, a restart or a shutdown cancelled the goal.
    Canceled,
    /// The server exited, restarted or was cut off.
    ServerLost,
    /// Nothing was sent, because earlier work has not ended.
    Busy,
    /// The reply reports a failure, or the middleware returned an error.
    Failed,
    /// The name or message is wrong.
    Invalid,
    /// Messages were lost before they could be taken.
    Overflow,
    /// The node was restarted, and cannot know how the call or the goal ended.
    Unknown,
    /// A pause cancelled the goal, and it is not sent again.
    Paused,
}

impl ErrorCode {
    /// The name of each code, in order.
    pub const NAMES: [&str; 12] = [
        "unavailable",
        "timeout",
        "rejected",
        "aborted",
        "canceled",
        "server_lost",
        "busy",
        "failed",
        "invalid",
        "overflow",
        "unknown",
        "paused",
    ];

    /// An error with this code.
    pub fn because(self, reason: impl fmt::Display) -> RosError {
        let code = Self::NAMES[self as usize];
        RosError { code: code.into(), message: format!("{code}: {reason:#}").into() }
    }
}

/// A code for trees to branch on, and an error message. A tick can repeat one without allocating.
#[derive(Clone, Debug)]
pub struct RosError {
    /// The name of its [`ErrorCode`].
    pub code: Arc<str>,
    /// The code, and then the reason.
    pub message: Arc<str>,
}

impl RosError {
    /// What happened, and to which name.
    pub fn reason(&self) -> &str {
        self.message.split_once(": ").map_or(&self.message, |(_, reason)| reason)
    }

    /// Any other kind of error came from a port's value, and so is `invalid`.
    pub fn from_any(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| ErrorCode::Invalid.because(error))
    }
}

impl fmt::Display for RosError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for RosError {}
