//! Stopping on a signal, under one deadline.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::exit;

use crate::engine::runner::shutdown::EXIT;

/// Under `ros2 launch` one Ctrl-C arrives twice, so a signal this soon after the first is a duplicate.
pub(crate) const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_secs(1);

/// Sends on `stop` at the first signal. The process then exits at the deadline, or at a later signal.
/// At the deadline, the exit code is 1 if the returned flag is set.
pub(crate) fn watch(stop: Sender<()>) -> Result<Arc<AtomicBool>> {
    let has_failed = Arc::<AtomicBool>::default();
    let flag = has_failed.clone();
    let mut signals = Signals::new(stop_signals()).context("cannot handle signals")?;
    // A file that reaches `ulimit -f` then gets an error, as on a full disk, and does not kill the node.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    super::spawn("bt-signals", move || {
        let mut signals = signals.forever();
        signals.next();
        let first = Instant::now();
        let _ = stop.send(());
        thread::spawn(move || {
            thread::sleep(EXIT);
            exit(has_failed.load(Ordering::SeqCst).into())
        });
        if let Some(signal) = signals.find(|_| first.elapsed() > DUPLICATE_SIGNAL_WINDOW) {
            exit(128 + signal);
        }
    })
    .map(|_| flag)
}

/// The signals that ask a process to stop. A closed terminal is one, except under `nohup`.
pub(crate) fn stop_signals() -> Vec<c_int> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let handles_hangup = ignored.is_some_and(|mask| mask & 1 << (SIGHUP - 1) == 0);
    [SIGINT, SIGTERM].into_iter().chain(handles_hangup.then_some(SIGHUP)).collect()
}
