//! The watchdog's log: standard error, `watchdog.log` in the `state_dir`, and `/rosout`. It can do without each.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, SystemTime};

use log::{Level, LevelFilter, Log, Metadata};

use super::WatchedNode;
use super::rescue::RescueEvent;
use crate::model::terminal::printable_lines;
use crate::model::value::{Record, Value};
use crate::ros::rcl::{HelperNode, MessageType, Publisher, Qos};

/// A larger file becomes `watchdog.log.old`.
const MAX_SIZE: u64 = 1 << 20;

pub(super) struct RescueLog {
    /// Such as `robot.bt_executor.watchdog`.
    name: String,
    path: Option<PathBuf>,
    rosout: Option<Publisher>,
}

impl RescueLog {
    /// Has each record of the `log` crate sent as an event, to be given to [`RescueLog::write`].
    pub fn install(node: &WatchedNode, events: Sender<RescueEvent>) -> Self {
        if log::set_boxed_logger(Box::new(EventLogger(events))).is_ok() {
            log::set_max_level(LevelFilter::Info);
        }
        let parts =
            node.namespace.split('/').filter(|part| !part.is_empty()).chain([&*node.name, "watchdog"]);
        let path = node.state_dir.as_ref().map(|dir| dir.join("watchdog.log"));
        Self { name: parts.collect::<Vec<_>>().join("."), path, rosout: None }
    }

    pub fn publish_on(&mut self, node: &Arc<HelperNode>) {
        let create = |ty| Publisher::new(node, "/rosout", &ty, Qos { depth: 1000, ..Qos::LATCHED });
        self.rosout = MessageType::load("rcl_interfaces/msg/Log").and_then(create).ok();
    }

    /// It may block.
    pub fn write(&self, level: Level, text: &str) {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        if let Some(rosout) = &self.rosout {
            let stamp = Record::map([
                ("sec", time.as_secs().into()),
                ("nanosec", u64::from(time.subsec_nanos()).into()),
            ]);
            // The constants of the message: ERROR is 40, WARN 30 and INFO 20.
            let level = Value::Int(50 - 10 * level as i64);
            let fields = [
                ("stamp", stamp.into()),
                ("level", level),
                ("name", (&*self.name).into()),
                ("msg", text.into()),
            ];
            let _ = rosout.publish(&Record::map(fields).into());
        }
        let line =
            format!("[{level}] [{}.{:09}] [{}]: {text}\n", time.as_secs(), time.subsec_nanos(), self.name);
        if let Some(path) = &self.path {
            if fs::metadata(path).is_ok_and(|file| file.len() > MAX_SIZE) {
                let _ = fs::rename(path, path.with_added_extension("old"));
            }
            let file = File::options().append(true).create(true).open(path);
            let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
        }
        let _ = io::stderr().write_all(line.as_bytes());
    }

    /// Gives the subscribers of `/rosout` up to `time` to receive the last lines.
    pub fn close(self, time: Duration) {
        if let Some(rosout) = self.rosout {
            let _ = rosout.wait_until_delivered(time);
        }
    }
}

struct EventLogger(Sender<RescueEvent>);

impl Log for EventLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= Level::Info
    }

    fn log(&self, record: &log::Record) {
        let _ = self.0.send(RescueEvent::Logged(record.level(), printable_lines(&record.args().to_string())));
    }

    fn flush(&self) {}
}
