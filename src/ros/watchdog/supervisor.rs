//! The node's side: it starts a watchdog, gives it heartbeats, replaces it, and obeys its verdict.

use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::table::{SharedGoals, WatchFile};
use super::{BEAT_PERIOD, HANG_TIME, PROGRAM, WatchedNode};
use crate::ros::transport::SendGate;
use crate::ros::work_queue::spawn;

/// The longest wait for a new watchdog to say that it is watching.
const START_TIME: Duration = Duration::from_secs(10);
/// The longest wait before another try, if watchdogs keep failing.
const MAX_BACKOFF: Duration = Duration::from_secs(30);

/// What the supervisor needs from the node. Neither method may block.
pub trait NodeHealth: Send + Sync {
    /// Asks each thread that goals depend on for a sign of life. It drops `token` once all have given one.
    fn ping(&self, token: Arc<()>);

    /// Ends every run for this reason. It drops `token` once they are over.
    fn abort_runs(&self, reason: &str, token: Arc<()>);
}

pub struct Supervisor {
    node: WatchedNode,
    goals: Arc<SharedGoals>,
    health: Box<dyn NodeHealth>,
    /// Set from when the node learns of a verdict until a new watchdog is started. It lives while the runs end.
    abort: Mutex<Option<Weak<()>>>,
    is_stopped: AtomicBool,
}

/// A watchdog that is watching.
struct WatchdogProcess {
    child: Child,
    socket: UnixStream,
    file: Arc<WatchFile>,
}

impl Supervisor {
    /// Returns once the first watchdog is watching. If it cannot be started, that is logged, and tried again.
    pub fn start(
        node: WatchedNode,
        goals: Arc<SharedGoals>,
        health: Box<dyn NodeHealth>,
    ) -> Result<Arc<Self>> {
        let supervisor =
            Arc::new(Self { node, goals, health, abort: Mutex::default(), is_stopped: false.into() });
        let (first, this) = (supervisor.start_watchdog(), supervisor.clone());
        spawn("bt-watchdog", move || this.supervise(first))?;
        Ok(supervisor)
    }

    /// Has the watchdog told, within a heartbeat, that the node has ended. The end of the process does so at once.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
    }

    fn supervise(&self, mut watchdog: Option<WatchdogProcess>) {
        let (mut earlier, mut backoff) = (Vec::<Child>::new(), Duration::ZERO);
        loop {
            let since = Instant::now();
            if let Some(WatchdogProcess { child, socket, file }) = watchdog {
                self.beat(&socket, &file, &mut earlier);
                earlier.push(child);
            }
            if since.elapsed() > MAX_BACKOFF || self.check().is_err() {
                backoff = Duration::ZERO;
            }
            let retry_at = Instant::now() + backoff;
            let are_runs_ending = || self.abort.lock().as_ref().is_some_and(|token| token.strong_count() > 0);
            while !self.is_stopped.load(SeqCst) && (Instant::now() < retry_at || are_runs_ending()) {
                std::thread::sleep(Duration::from_millis(10));
            }
            if self.is_stopped.load(SeqCst) {
                return;
            }
            backoff = (backoff * 2).clamp(BEAT_PERIOD / 10, MAX_BACKOFF);
            watchdog = self.start_watchdog().inspect(|_| log::info!("The watchdog is replaced."));
        }
    }

    /// Gives heartbeats until the watchdog has died or given its verdict. It also reaps the `earlier` ones.
    fn beat(&self, socket: &UnixStream, file: &WatchFile, earlier: &mut Vec<Child>) {
        let (period, mut ping) = (Timespec::try_from(BEAT_PERIOD).unwrap_or_default(), Weak::new());
        while !self.is_stopped.load(SeqCst) && !file.has_verdict() {
            if ping.strong_count() == 0 {
                file.beat();
                // A hang matters only to goals, so an idle node's threads are left asleep.
                if !self.goals.is_empty() {
                    let token = Arc::new(());
                    ping = Arc::downgrade(&token);
                    self.health.ping(token);
                }
            }
            let ready = poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&period));
            if ready.is_ok_and(|ready| ready > 0) && !file.has_verdict() {
                return log::warn!("The watchdog has died.");
            }
            earlier.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        }
    }

    fn start_watchdog(&self) -> Option<WatchdogProcess> {
        let mut abort = self.abort.lock();
        let file = self.goals.renew().inspect(|_| *abort = None);
        drop(abort);
        let warn =
            |error| log::error!("Cannot start the watchdog: {error:#}. A crash would leave goals running.");
        file.map_err(Into::into).and_then(|file| self.spawn_watchdog(file)).map_err(warn).ok()
    }

    fn spawn_watchdog(&self, file: Arc<WatchFile>) -> Result<WatchdogProcess> {
        let (mut socket, theirs) = UnixStream::pair()?;
        // The link still leads to a file that an update has replaced.
        let program = std::env::current_exe().ok().filter(|path| path.exists());
        let mut child = Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()))
            .arg0(PROGRAM)
            .args(self.node.to_arguments())
            .stdin(OwnedFd::from(theirs))
            .stdout(file.0.try_clone()?)
            .spawn()?;
        socket.set_read_timeout(Some(START_TIME))?;
        if let Err(error) = socket.read_exact(&mut [0]) {
            let _ = child.kill();
            let status = child.wait().context("it has vanished")?;
            match error.kind() {
                io::ErrorKind::WouldBlock => bail!("it did not answer in {} s", START_TIME.as_secs()),
                _ => bail!("it ended at once, with {status}"),
            }
        }
        Ok(WatchdogProcess { child, socket, file })
    }
}

impl SendGate for Supervisor {
    /// The first thread to learn of a verdict has the runs ended, before it acts on anything else.
    fn check(&self) -> Result<()> {
        if !self.goals.has_verdict() {
            return Ok(());
        }
        // A watchdog that is told of the node's end takes over too.
        ensure!(!self.is_stopped.load(SeqCst), "the node has stopped");
        let reason =
            format!("the node hung for {} s, so its watchdog cancelled its goals", HANG_TIME.as_secs());
        let mut abort = self.abort.lock();
        if abort.is_none() && self.goals.has_verdict() {
            let token = Arc::new(());
            *abort = Some(Arc::downgrade(&token));
            log::error!("Every run ends, and sends nothing more: {reason}.");
            self.health.abort_runs(&reason, token);
        }
        bail!(reason)
    }
}
