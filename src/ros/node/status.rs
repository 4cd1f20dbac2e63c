//! `~/status` and `/diagnostics`, published off the tick thread.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rclrs::{IntoPrimitiveOptions, Publisher};
use ros_env::diagnostic_msgs::msg::rmw::{DiagnosticArray, DiagnosticStatus, KeyValue};

use super::rivals::RivalServers;
use super::{TreeServer, publish};
use crate::engine::runner::{Health, Observer, OutstandingWork, Phase, State};
use crate::model::panic::catch_panic;
use crate::model::terminal::printable_lines;

const INTERVAL: Duration = Duration::from_secs(1);

/// The levels of a `DiagnosticStatus`.
const OK: u8 = 0;
const WARN: u8 = 1;
const ERROR: u8 = 2;

struct StateSender(Sender<State>);

impl Observer for StateSender {
    fn state_changed(&mut self, state: &State) {
        let _ = self.0.send(state.clone());
    }
}

/// An observer for the runner, and the receiver to pass to [`start`].
pub(super) fn observer() -> (Box<dyn Observer>, Receiver<State>) {
    let (sender, states) = mpsc::channel();
    (Box::new(StateSender(sender)), states)
}

/// Starts the thread that publishes. It ends after the tick thread ends, and then sends on `stop`.
/// Its result is an error if either of them panicked.
pub(super) fn start(
    node: &rclrs::Node,
    tree_server: &Arc<TreeServer>,
    states: Receiver<State>,
    rivals: RivalServers,
    stop: Sender<()>,
) -> Result<JoinHandle<Result<()>>> {
    let mut publisher = StatusPublisher {
        rivals,
        // Nobody gets the reply of this run, so its failure is a matter for the diagnostics.
        is_autostarted: tree_server.parameters.boolean("autostart"),
        changed_at: Instant::now(),
        tree_server: tree_server.clone(),
        name: node.fully_qualified_name().trim_start_matches('/').into(),
        status: node.create_publisher("~/status".keep_last(1).transient_local())?,
        diagnostics: node.create_publisher("/diagnostics")?,
    };
    super::spawn("bt-status", move || {
        let served = catch_panic(|| publisher.serve(&states));
        // A node that can no longer tick must not look alive.
        let _ = stop.send(());
        served.context("the node stopped serving")
    })
}

struct StatusPublisher {
    tree_server: Arc<TreeServer>,
    rivals: RivalServers,
    /// Whether the state is that of the autostarted run.
    is_autostarted: bool,
    /// When the phase or the count of ticks last changed.
    changed_at: Instant,
    name: String,
    status: Publisher<DiagnosticStatus>,
    diagnostics: Publisher<DiagnosticArray>,
}

impl StatusPublisher {
    fn serve(&mut self, states: &Receiver<State>) -> Result<()> {
        let (mut state, mut health, mut since) = (State::default(), Health::default(), Instant::now());
        self.publish_status(&state);
        loop {
            match states.recv_timeout(INTERVAL.saturating_sub(since.elapsed())) {
                Ok(changed) => {
                    self.is_autostarted &= state.result.is_empty() || !changed.result.is_empty();
                    state = changed;
                    self.publish_status(&state);
                }
                Err(RecvTimeoutError::Disconnected) => match self.tree_server.runner.panic() {
                    Some(panic) => bail!("the tick thread {panic}"),
                    None => return Ok(()),
                },
                Err(RecvTimeoutError::Timeout) => {}
            }
            if since.elapsed() < INTERVAL {
                continue;
            }
            // Anything but the count of ticks may be ahead of the changes that are still queued.
            let now = self.tree_server.runner.state();
            if now.ticks > state.ticks && now == (State { ticks: now.ticks, ..state.clone() }) {
                state = now;
                self.publish_status(&state);
            }
            let before = std::mem::replace(&mut health, self.tree_server.runner.health());
            let elapsed = std::mem::replace(&mut since, Instant::now()).elapsed();
            self.publish_diagnostics(&state, [&before, &health], elapsed);
        }
    }

    fn publish_status(&mut self, state: &State) {
        self.changed_at = Instant::now();
        let level = match state.result {
            "ERROR" => ERROR,
            "FAILURE" => WARN,
            _ => OK,
        };
        let values = [
            ("state", state.phase.name().into()),
            ("tree", state.tree.clone()),
            ("result", state.result.into()),
            ("reason", state.reason.clone()),
            ("ticks", state.ticks.to_string()),
        ];
        publish(&self.status, status(&self.name, level, state.phase.name(), values));
    }

    /// Whether a run on real time has gone without a tick for well over its period.
    fn has_stalled(&self, state: &State) -> bool {
        let parameters = &self.tree_server.parameters;
        let limit = parameters.duration("tick_period_ms") + 2 * INTERVAL;
        state.phase == Phase::Running
            && !parameters.boolean("use_sim_time")
            && self.changed_at.elapsed() > limit
    }

    fn publish_diagnostics(&mut self, state: &State, [before, health]: [&Health; 2], elapsed: Duration) {
        let rival = self.rivals.check().unwrap_or_default();
        let (stuck, unconfirmed) =
            (self.tree_server.runner.stuck(), self.tree_server.comms.pending().unconfirmed);
        let overrun = health.last_overrun.as_ref();
        let slowest = overrun.and_then(|overrun| overrun.slowest.clone()).unwrap_or_default();
        let ending = format!("{}: {}: {}", state.tree, state.result, state.reason);
        let waits_for_clock = state.phase == Phase::Running && !self.tree_server.clock.has_started();
        let (level, message) = match () {
            _ if !unconfirmed.is_empty() => (ERROR, "a cancelled goal may still be running"),
            _ if !stuck.is_empty() => (ERROR, "a halted leaf has not returned"),
            _ if state.result == "ERROR" => (ERROR, ending.as_str()),
            _ if state.result == "FAILURE" && self.is_autostarted => (WARN, ending.as_str()),
            _ if waits_for_clock => (WARN, "waiting for the first message on /clock"),
            _ if self.has_stalled(state) => (WARN, "the tree is running, but no tick has ended for seconds"),
            _ if !rival.is_empty() => (WARN, rival.as_str()),
            _ if health.overruns > before.overruns => (WARN, "ticks take longer than the period"),
            _ => (OK, state.phase.name()),
        };
        let rate = (health.timer_ticks - before.timer_ticks) as f64 / elapsed.as_secs_f64();
        let took = overrun.map(|overrun| format!("{:.1}", overrun.took.as_secs_f64() * 1e3));
        let values = [
            ("tick_rate_hz", format!("{rate:.1}")),
            ("overruns", health.overruns.to_string()),
            ("last_overrun_ms", took.unwrap_or_default()),
            ("slowest_leaf", slowest),
            ("stuck_threads", stuck.join(", ")),
            ("unconfirmed_goals", unconfirmed.join(", ")),
        ];
        let status = status(&format!("{}: health", self.name), level, message, values);
        let mut array = DiagnosticArray { status: vec![status].into(), ..Default::default() };
        array.header.stamp = super::stamp(&*self.tree_server.clock);
        publish(&self.diagnostics, array);
    }
}

fn status<const N: usize>(
    name: &str,
    level: u8,
    message: &str,
    values: [(&str, String); N],
) -> DiagnosticStatus {
    let pair =
        |(key, value): (&str, String)| KeyValue { key: key.into(), value: printable_lines(&value).into() };
    let values = values.into_iter().map(pair).collect();
    DiagnosticStatus {
        level,
        name: name.into(),
        message: printable_lines(message).into(),
        hardware_id: "none".into(),
        values,
    }
}
