//! The `log` crate's records as ROS logs, and the log of runs.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use log::{Level, LevelFilter, Log, Metadata, Record};
use rclrs::{LogSeverity, Logger};

use super::log_queue;
pub(super) use super::log_queue::flush;
use crate::engine::runner::{Observer, Report, RunResult};
use crate::engine::tree::Tree;
use crate::model::clock::Clock;
use crate::model::terminal::printable_lines;

/// The longest wait for the log at an exit.
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// Sends every record to `logger`: the console, the log file and `/rosout`, as its level allows.
/// Logging never blocks, nor does the message of a panic. A logger that the program installed earlier stays.
pub(super) fn install(logger: Logger) {
    if log::set_boxed_logger(Box::new(RosLogger(logger))).is_ok() {
        log::set_max_level(LevelFilter::Debug);
        std::panic::set_hook(Box::new(|panic| {
            let (thread, trace) = (std::thread::current(), Backtrace::capture());
            let trace = (trace.status() == BacktraceStatus::Captured).then(|| format!("\n{trace}"));
            let name = thread.name().unwrap_or("<unnamed>");
            log::error!("thread '{name}' {panic}{}", trace.unwrap_or_default());
        }));
    }
}

/// Flushes the log when it is dropped. Drop it before the node, without which there is no `/rosout`
/// and no log file.
pub(super) struct FlushGuard;

impl Drop for FlushGuard {
    fn drop(&mut self) {
        flush(Instant::now() + FLUSH_TIME);
    }
}

/// Prints any error after the rest of the log, and returns whether all of that was written in time.
/// If not, the log thread may hold locks that an ordinary exit needs.
pub(super) fn finish(error: Option<&anyhow::Error>) -> bool {
    if let Some(error) = error {
        log_queue::push_plain(printable_lines(&format!("error: {error:#}\n")));
    }
    flush(Instant::now() + FLUSH_TIME)
}

struct RosLogger(Logger);

impl Log for RosLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Debug
    }

    fn log(&self, record: &Record) {
        let severity = match record.level() {
            Level::Error => LogSeverity::Error,
            Level::Warn => LogSeverity::Warn,
            Level::Info => LogSeverity::Info,
            Level::Debug | Level::Trace => LogSeverity::Debug,
        };
        log_queue::push(&self.0, severity, printable_lines(&record.args().to_string()));
    }

    fn flush(&self) {
        flush(Instant::now() + FLUSH_TIME);
    }
}

/// Logs the start and the outcome of each run, on the trees' clock.
pub(super) struct RunLog(pub Arc<dyn Clock>);

impl Observer for RunLog {
    fn run_started(&mut self, tree: &mut Tree) {
        let id = tree.outline().tree().id();
        log::info!("{id}: started ({})", run_label(tree));
        if !self.0.has_started() {
            log::warn!("{id} is waiting for the first message on /clock, since `use_sim_time` is set.");
        }
    }

    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        let level = match report.ending {
            _ if !report.errors.is_empty() || !report.pending.goals_have_ended() => Level::Error,
            RunResult::Error(_) | RunResult::Aborted(_) => Level::Error,
            RunResult::Failure(_) => Level::Warn,
            _ => Level::Info,
        };
        log::log!(level, "{report} ({})", run_label(tree));
    }
}

fn run_label(tree: &Tree) -> String {
    let run_id = tree.run().name().map(|name| format!(", run_id {name:?}")).unwrap_or_default();
    format!("run {}{run_id}", tree.run().number())
}
