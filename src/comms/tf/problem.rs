//! Why a lookup fails, and how that is told.

use std::sync::Arc;
use std::time::Duration;

use super::{HISTORY, TfQuery};
use crate::comms::ErrorCode;

/// Why a lookup fails. Making or comparing one does not allocate.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum TfProblem {
    /// No transform names the target frame, or else the source frame.
    Missing { is_target: bool },
    /// The frames are in two trees, with these roots: the target's and the source's.
    NotConnected { roots: [Arc<str>; 2] },
    /// A frame is its own ancestor.
    Cycle { frame: Arc<str> },
    /// A frame has not reached the time.
    AfterNewest { frame: Arc<str> },
    /// A frame's history starts after the time.
    BeforeOldest { frame: Arc<str> },
    /// A frame's newest transform has this stamp, for which the other frame has none.
    NoCommonTime { frame: Arc<str>, stamp: Duration, other: Arc<str> },
    /// A frame's newest transform is older than the query allows.
    TooOld { frame: Arc<str> },
    /// A frame is static, and its publisher has left.
    PublisherGone { frame: Arc<str> },
}

impl TfProblem {
    /// Whether a transform that is yet to come may solve it.
    pub fn may_pass(&self) -> bool {
        !matches!(self, Self::Cycle { .. } | Self::BeforeOldest { .. })
    }

    /// Whether it is to be expected while publishers are still being discovered.
    pub fn is_lack_of_data(&self) -> bool {
        self.may_pass() && !matches!(self, Self::TooOld { .. } | Self::PublisherGone { .. })
    }

    pub(super) fn code(&self) -> ErrorCode {
        match self {
            Self::Missing { .. } | Self::NotConnected { .. } | Self::PublisherGone { .. } => {
                ErrorCode::Unavailable
            }
            Self::Cycle { .. } => ErrorCode::Invalid,
            _ => ErrorCode::Timeout,
        }
    }

    /// The frames that are to blame.
    pub(super) fn frames<'a>(&'a self, query: &'a TfQuery) -> [&'a str; 2] {
        match self {
            Self::Missing { is_target: true } => [query.target(); 2],
            Self::Missing { is_target: false } => [query.source(); 2],
            Self::NotConnected { roots: [a, b] } => [a, b],
            Self::Cycle { frame }
            | Self::AfterNewest { frame }
            | Self::BeforeOldest { frame }
            | Self::NoCommonTime { frame, .. }
            | Self::TooOld { frame }
            | Self::PublisherGone { frame } => [frame; 2],
        }
    }

    pub(super) fn sentence(&self, query: &TfQuery) -> String {
        let ([frame, second], target, source) = (self.frames(query), query.target(), query.source());
        let time = query.time.unwrap_or_default().as_secs_f64();
        match self {
            Self::Missing { .. } => format!("the frame `{frame}` is missing"),
            Self::NotConnected { .. } => format!(
                "the frames `{target}` and `{source}` are not connected: their trees end at `{frame}` and `{second}`"
            ),
            Self::Cycle { .. } => format!("the frame `{frame}` is in a cycle: it is its own ancestor"),
            Self::AfterNewest { .. } => {
                format!(
                    "the frame `{frame}` is too old: its newest transform is from before the stamp {time:.3}"
                )
            }
            Self::BeforeOldest { .. } => format!(
                "the stamp {time:.3} is too old: the transforms of the frame `{frame}` start later, and are kept for {HISTORY:?}"
            ),
            Self::NoCommonTime { other, .. } => format!(
                "the frame `{frame}` is too old: `{other}` has no transform for the time of its newest one"
            ),
            Self::TooOld { .. } => {
                let ms = query.max_age.unwrap_or_default().as_millis();
                format!("the frame `{frame}` is too old: its newest transform is from more than {ms} ms ago")
            }
            Self::PublisherGone { .. } => format!("the publisher of the static frame `{frame}` has gone"),
        }
    }
}
