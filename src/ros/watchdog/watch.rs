//! The watchdog while its node is well. It has one thread, and has not started ROS.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{getppid, setsid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};

use super::table::WatchFile;
use super::{BEAT_PERIOD, HANG_TIME, WatchedNode, rescue};
use crate::model::panic::catch_panic;

/// The whole process. Returns the exit code, which is 1 if a goal may still be running.
pub(in crate::ros) fn main() -> u8 {
    let outcome = catch_panic(|| {
        let (Some(node), file) = (WatchedNode::of_process(), detach()?) else { return Ok(false) };
        let cause = watch(&file)?;
        file.give_verdict();
        let goals = file.goals();
        Ok(goals.is_empty() || rescue::cancel_goals(&node, &goals, cause))
    });
    (!outcome.unwrap_or(false)).into()
}

/// Gets out of the way of whatever ends the node, and of whoever waits for the node's output to end.
fn detach() -> io::Result<WatchFile> {
    setsid()?;
    rustix::thread::set_name(c"bt_watchdog")?;
    // A service manager sends the first three to all of a node's processes, just when this one may be needed.
    // The others come from writes that may as well fail.
    for signal in [SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let (file, null) = (io::stdout().as_fd().try_clone_to_owned()?, File::create("/dev/null")?);
    rustix::stdio::dup2_stdout(&null)?;
    let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    if !stderr.is_terminal() && !stderr.metadata()?.is_file() {
        rustix::stdio::dup2_stderr(&null)?;
    }
    Ok(WatchFile(file.into()))
}

/// Tells the node that it is watched, and returns when it has ended or hung, with words for that.
fn watch(file: &WatchFile) -> io::Result<&'static str> {
    let (socket, parent) = (io::stdin(), getppid());
    let period = Timespec::try_from(BEAT_PERIOD).map_err(io::Error::other)?;
    // A node that has died meanwhile cannot take it.
    let _ = rustix::io::write(&socket, &[1]);
    let (mut heartbeat, mut missed) = (file.heartbeat(), 0);
    // Looks are counted, and not time: if the whole machine has stood still, the node has not hung.
    while BEAT_PERIOD * missed < HANG_TIME {
        let ready =
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&period)))?;
        // A child that the node has forked may keep the socket open.
        if ready > 0 || getppid() != parent {
            return Ok("has ended");
        }
        let is_still = std::mem::replace(&mut heartbeat, file.heartbeat()) == heartbeat;
        missed = if is_still && !file.goals().is_empty() { missed + 1 } else { 0 };
    }
    Ok("has hung")
}
