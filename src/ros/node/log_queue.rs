//! The one thread that writes the log, so that a stopped terminal or a full pipe holds up no other.

use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};
use rclrs::{LogSeverity, Logger, ToLogParams};
use rustix::event::{PollFd, PollFlags, poll};

/// How many bytes may wait. A line that would exceed that is dropped, unless nothing waits.
const MAX_BYTES: usize = 8 << 20;

pub(super) enum LogLine {
    Ros(LogSeverity, String),
    /// For standard error only, as it is. It is never dropped.
    Plain(String),
    /// This many lines were dropped here.
    Dropped(u64),
}

struct LogQueue {
    lines: VecDeque<LogLine>,
    bytes: usize,
    has_thread: bool,
    is_writing: bool,
    /// Whether a flush has timed out, and nothing was written since.
    is_stuck: bool,
}

static QUEUE: Mutex<LogQueue> = Mutex::new(LogQueue {
    lines: VecDeque::new(),
    bytes: 0,
    has_thread: false,
    is_writing: false,
    is_stuck: false,
});
static CHANGED: Condvar = Condvar::new();

/// Starts the thread, which lasts as long as the process.
pub(super) fn start(logger: Logger) -> anyhow::Result<()> {
    super::spawn("bt-log", move || serve(&logger))?;
    QUEUE.lock().has_thread = true;
    Ok(())
}

pub(super) fn is_started() -> bool {
    QUEUE.lock().has_thread
}

/// It never blocks.
pub(super) fn push(line: LogLine) {
    let mut queue = QUEUE.lock();
    if queue.lines.is_empty() || queue.bytes + line.bytes() <= MAX_BYTES || matches!(line, LogLine::Plain(_))
    {
        queue.bytes += line.bytes();
        queue.lines.push_back(line);
    } else if let Some(LogLine::Dropped(count)) = queue.lines.back_mut() {
        *count += 1;
    } else {
        queue.lines.push_back(LogLine::Dropped(1));
    }
    CHANGED.notify_all();
}

/// Waits until every line is written, and returns false if that is not so by `deadline`.
/// After such a failure it does not wait again, unless a line has been written since.
pub(super) fn flush(deadline: Instant) -> bool {
    let mut queue = QUEUE.lock();
    let has_lines = |queue: &mut LogQueue| queue.is_writing || !queue.lines.is_empty();
    CHANGED.wait_while_until(&mut queue, |queue| has_lines(queue) && !queue.is_stuck, deadline);
    queue.is_stuck = has_lines(&mut queue);
    !queue.is_stuck
}

fn serve(logger: &Logger) {
    let uses_stdout = std::env::var_os("RCUTILS_LOGGING_USE_STDOUT").is_some_and(|value| value == "1");
    let mut queue = QUEUE.lock();
    loop {
        let Some(line) = queue.lines.pop_front() else {
            CHANGED.wait(&mut queue);
            continue;
        };
        (queue.bytes, queue.is_writing) = (queue.bytes - line.bytes(), true);
        MutexGuard::unlocked(&mut queue, || line.write(logger, uses_stdout));
        (queue.is_writing, queue.is_stuck) = (false, false);
        CHANGED.notify_all();
    }
}

impl LogLine {
    fn bytes(&self) -> usize {
        match self {
            Self::Ros(_, text) | Self::Plain(text) => size_of::<Self>() + text.len(),
            Self::Dropped(_) => 0,
        }
    }

    fn write(self, logger: &Logger, uses_stdout: bool) {
        let (severity, text) = match self {
            Self::Ros(severity, text) => (severity, text),
            Self::Dropped(count) => {
                (LogSeverity::Warn, format!("{count} log lines were dropped: the console did not keep up."))
            }
            Self::Plain(text) => return drop(io::Write::write_all(&mut io::stderr(), text.as_bytes())),
        };
        // While it writes, rclrs holds the lock that creating or dropping any of its entities needs.
        // So wait for room first, without that lock.
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let console = if uses_stdout { stdout.as_fd() } else { stderr.as_fd() };
        let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&console, PollFlags::OUT)], None));
        rclrs::log!(logger.severity(severity), "{text}");
    }
}
