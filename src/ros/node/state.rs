//! Finds and opens the node's `state_dir`.

use std::env;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::parameters::Parameters;
use crate::engine::runner::SHUTDOWN_TIME;
use crate::store::StateDir;

/// `None`, with a warning, if the folder cannot be used. Only a `state_dir` that was given and that another node
/// is using is an error. `name` is the node's full name.
pub(super) fn open_dir(parameters: &Parameters, name: &str) -> Result<Option<Arc<StateDir>>> {
    let given = parameters.paths("state_dir").pop().map(PathBuf::from);
    let path = given.clone().unwrap_or_else(|| default_path(name));
    match open_when_free(&path) {
        Ok(dir) => Ok(Some(Arc::new(dir))),
        Err(error) if given.is_some() && error.kind() == ErrorKind::WouldBlock => {
            bail!("another node is using the `state_dir` {}; give each node its own", path.display())
        }
        Err(error) => {
            log::warn!(
                "Cannot use the `state_dir` {}: {error}. Nothing of this node will survive a restart.",
                path.display()
            );
            Ok(None)
        }
    }
}

/// Such as `~/.ros/bt_executor/domain_0/robot.brain`. No ROS name has a dot.
fn default_path(name: &str) -> PathBuf {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let home = match variable("ROS_HOME") {
        Some(home) => crate::ros::setup::parameters::with_home(&home.to_string_lossy()).into(),
        None => env::home_dir().unwrap_or_default().join(".ros"),
    };
    let domain: u32 = variable("ROS_DOMAIN_ID").and_then(|id| id.to_str()?.trim().parse().ok()).unwrap_or(0);
    home.join(format!("bt_executor/domain_{domain}/{}", name.trim_start_matches('/').replace('/', ".")))
}

/// The folder's last user may still be shutting down.
fn open_when_free(path: &Path) -> io::Result<StateDir> {
    let deadline = Instant::now() + SHUTDOWN_TIME + Duration::from_millis(1500);
    loop {
        match StateDir::open(path) {
            Err(error) if error.kind() == ErrorKind::WouldBlock && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(20))
            }
            outcome => return outcome,
        }
    }
}
