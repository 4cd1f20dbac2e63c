//! The `log` crate's records as ROS logs, and the log of runs.

use log::{Level, LevelFilter, Log, Metadata, Record};
use rclrs::{LogSeverity, Logger, ToLogParams};

use crate::engine::runner::{Observer, Report, RunResult};
use crate::engine::tree::Tree;

/// Sends every record to `logger`: the console, the log file and `/rosout`, as its level allows.
/// A logger that the program installed earlier stays.
pub(super) fn install(logger: Logger) {
    if log::set_boxed_logger(Box::new(RosLogger(logger))).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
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
        rclrs::log!(self.0.severity(severity), "{}", record.args().to_string().replace('\0', "\\0"));
    }

    fn flush(&self) {}
}

/// Logs the start and the outcome of each run.
pub(super) struct RunLog;

impl Observer for RunLog {
    fn run_started(&mut self, tree: &mut Tree) {
        log::info!("{}: started", tree.outline().tree().id());
    }

    fn run_ended(&mut self, _: &mut Tree, report: &Report) {
        let level = match report.ending {
            _ if !report.errors.is_empty() || !report.pending.goals_have_ended() => Level::Error,
            RunResult::Error(_) => Level::Error,
            RunResult::Failure(_) => Level::Warn,
            _ => Level::Info,
        };
        log::log!(level, "{report}");
    }
}
