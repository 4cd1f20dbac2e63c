//! Why a call, a goal or a read failed.

use std::fmt;
use std::sync::Arc;

/// The word that a leaf writes to its `error` port.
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
    /// Someone else cancelled the goal.
    Canceled,
    /// The server exited, restarted or was cut off.
    ServerLost,
    /// Nothing was sent, because earlier work is not over.
    Busy,
    /// The reply says that it did not work, or the middleware gave an error.
    Failed,
    /// The name or message is wrong.
    Invalid,
}

impl ErrorCode {
    /// The word.
    pub fn word(self) -> &'static str {
        match self {
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::Rejected => "rejected",
            Self::Aborted => "aborted",
            Self::Canceled => "canceled",
            Self::ServerLost => "server_lost",
            Self::Busy => "busy",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
        }
    }

    /// A fault with this code.
    pub fn because(self, reason: impl fmt::Display) -> RosError {
        RosError { word: self.word().into(), text: format!("{}: {reason:#}", self.word()).into() }
    }
}

/// A code for trees to branch on, and a sentence for people. A tick can repeat one without allocating.
#[derive(Clone, Debug)]
pub struct RosError {
    /// What kind of failure it is: the word of its [`ErrorCode`].
    pub word: Arc<str>,
    /// The word, and then the reason.
    pub text: Arc<str>,
}

impl RosError {
    /// What happened, and to which name.
    pub fn reason(&self) -> &str {
        self.text.split_once(": ").map_or(&self.text, |(_, reason)| reason)
    }
}

impl fmt::Display for RosError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for RosError {}
