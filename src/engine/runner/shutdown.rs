//! The one time budget of a shutdown. Every time counts from its start, and they are in order.
//!
//! `ros2 launch` allows 5 s before it escalates, and the manual promises 4 s.

use std::time::Duration;

/// A tick thread that has not received the shutdown by now is blocked, so the leaves' bodies are halted from outside.
pub(crate) const TICK_BLOCKED: Duration = Duration::from_millis(1000);
/// A cleanup tree starts, even if goals are still ending. Its own goals still wait for those.
pub(crate) const CLEANUP_START: Duration = Duration::from_millis(1400);
/// A cleanup tree that is still running is halted.
pub(crate) const CLEANUP_END: Duration = Duration::from_millis(2900);
/// The run is over, whatever it leaves. Messages are no longer held for subscribers.
pub(crate) const RUN_END: Duration = Duration::from_millis(3400);
/// The last checkpoints are on disk, or are reported as not saved.
pub(crate) const SAVE_END: Duration = Duration::from_millis(3470);
/// How long a shutdown of a [`Runner`](super::Runner) may take: by then the tick thread has reported and ended.
pub const SHUTDOWN_TIME: Duration = Duration::from_millis(3500);
/// The last cancels, messages, replies and log lines have gone out.
pub(crate) const FLUSH_END: Duration = Duration::from_millis(3700);
/// The process exits, whatever any thread is doing.
pub(crate) const EXIT: Duration = Duration::from_millis(3850);

/// The longest wait for a call that was just sent to be answered, or for subscribers to acknowledge the last messages.
pub(crate) const DELIVERY_WAIT: Duration = Duration::from_millis(500);
/// How long callers get to take their replies, which are lost with the server, if the runs end late.
pub(crate) const REPLY_WAIT: Duration = Duration::from_millis(200);

const _: () = assert!(EXIT.as_millis() < 4000);
