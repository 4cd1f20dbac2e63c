//! The one thread that writes the log, so that a stopped terminal or a full pipe holds up no other.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use rclrs::{LogSeverity, Logger, ToLogParams};
use rustix::event::{PollFd, PollFlags, poll};

use crate::ros::work_queue::WorkQueue;

static QUEUE: LazyLock<Arc<WorkQueue>> = LazyLock::new(|| WorkQueue::new("bt-log", 50_000, 8 << 20));
/// How many lines were dropped, and are not yet reported.
static DROPPED: AtomicU64 = AtomicU64::new(0);
/// Whether a flush has timed out, and nothing was written since.
static IS_STUCK: AtomicBool = AtomicBool::new(false);

/// Queues a line, or counts it as dropped if there is no room. It never blocks.
pub(super) fn push(logger: &Logger, severity: LogSeverity, text: String) {
    let logger = logger.clone();
    if QUEUE.has_room(text.len()) {
        QUEUE.push(text.len(), move || write(&logger, severity, &text));
    } else if DROPPED.fetch_add(1, Ordering::Relaxed) == 0 {
        QUEUE.push(0, move || {
            let count = DROPPED.swap(0, Ordering::Relaxed);
            let text = format!("{count} log lines were dropped: the console did not keep up.");
            write(&logger, LogSeverity::Warn, &text);
        });
    }
}

/// Queues text for standard error only, as it is. It is never dropped.
pub(super) fn push_plain(text: String) {
    QUEUE.push(text.len(), move || drop(io::stderr().write_all(text.as_bytes())));
}

/// Waits until every line is written, and returns false if that is not so by `deadline`.
/// After such a failure it does not wait again, unless a line has been written since.
pub(super) fn flush(deadline: Instant) -> bool {
    let is_empty = QUEUE.flush(if IS_STUCK.load(Ordering::Relaxed) { Instant::now() } else { deadline });
    IS_STUCK.store(!is_empty, Ordering::Relaxed);
    is_empty
}

fn write(logger: &Logger, severity: LogSeverity, text: &str) {
    static USES_STDOUT: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("RCUTILS_LOGGING_USE_STDOUT").is_some_and(|value| value == "1"));
    // While it writes, rclrs holds the lock that creating or dropping any of its entities needs.
    // So wait for room first, without that lock.
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let console = if *USES_STDOUT { stdout.as_fd() } else { stderr.as_fd() };
    let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&console, PollFlags::OUT)], None));
    rclrs::log!(logger.severity(severity), "{text}");
    IS_STUCK.store(false, Ordering::Relaxed);
}
