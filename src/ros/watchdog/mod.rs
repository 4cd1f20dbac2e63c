//! The watchdog: a second process that cancels the node's goals if the node dies or hangs.
//!
//! It is the node's own executable, started again. Its standard input is a socket that closes when the node ends,
//! and its standard output is the `table` of open goals. `supervisor` is the node's side, `watch` the idle
//! watchdog, and `rescue` what it does then, with the same goal state machine as the node.

mod contexts;
mod rescue;
mod rescue_log;
mod supervisor;
mod table;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub(super) use supervisor::{NodeHealth, Supervisor};
pub(super) use table::{SharedGoals, WatchedJournal};
pub(super) use watch::main;

/// The name of the process, and its first two arguments.
const PROGRAM: &str = "bt_watchdog";
const FLAG: &str = "--watch-node";
/// The time between two of the node's heartbeats, and between two of the watchdog's looks at them.
const BEAT_PERIOD: Duration = Duration::from_millis(500);
/// A node with an open goal and no heartbeat for this long has hung.
const HANG_TIME: Duration = Duration::from_secs(8);

/// What a watchdog is told about its node.
#[derive(Debug, PartialEq)]
pub(super) struct WatchedNode {
    pub name: String,
    pub namespace: String,
    pub state_dir: Option<PathBuf>,
    /// The node's security enclave, if it was given one.
    pub enclave: Option<String>,
}

impl WatchedNode {
    fn to_arguments(&self) -> [OsString; 5] {
        let (state_dir, enclave) = (self.state_dir.clone(), self.enclave.clone());
        let (name, namespace) = (self.name.clone().into(), self.namespace.clone().into());
        [
            FLAG.into(),
            name,
            namespace,
            state_dir.unwrap_or_default().into(),
            enclave.unwrap_or_default().into(),
        ]
    }

    /// `None` if this process is not a watchdog.
    fn of_process() -> Option<Self> {
        let mut arguments = std::env::args_os();
        arguments.next().filter(|program| program == PROGRAM)?;
        let [flag, name, namespace, state_dir, enclave] = arguments.collect::<Vec<_>>().try_into().ok()?;
        let given = |argument: OsString| (!argument.is_empty()).then_some(argument);
        (flag == FLAG).then_some(Self {
            name: name.into_string().ok()?,
            namespace: namespace.into_string().ok()?,
            state_dir: given(state_dir).map(PathBuf::from),
            enclave: given(enclave).and_then(|enclave| enclave.into_string().ok()),
        })
    }
}

/// Whether a node has started this process as its watchdog.
pub(super) fn is_this_process() -> bool {
    WatchedNode::of_process().is_some()
}
