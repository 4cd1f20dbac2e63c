//! `~/status`, `~/runs` and `/diagnostics`, published off the tick thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Wake, Waker};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rclrs::{IntoPrimitiveOptions, Publisher};
use ros_env::diagnostic_msgs::msg::rmw::{DiagnosticArray, DiagnosticStatus, KeyValue};

use super::rivals::RivalServers;
use super::run_list::RunListPublisher;
use super::{TreeServer, publish};
use crate::engine::run_handle::RunSet;
use crate::engine::runner::{BackgroundTree, Health, Observer, OutstandingWork, Phase, State};
use crate::model::panic::catch_panic;
use crate::model::terminal::printable_lines;

const INTERVAL: Duration = Duration::from_secs(1);

/// The levels of a `DiagnosticStatus`.
pub(super) const OK: u8 = 0;
const WARN: u8 = 1;
const ERROR: u8 = 2;

enum StatusEvent {
    State(State),
    /// The list of runs has changed, or a background tree has ended.
    Wake,
    /// The tick thread has ended.
    Closed,
}

struct StatusSender {
    events: Sender<StatusEvent>,
    /// Whether the list of runs has changed since it was last read.
    is_list_stale: AtomicBool,
}

impl Wake for StatusSender {
    fn wake(self: Arc<Self>) {
        let _ = self.events.send(StatusEvent::Wake);
    }
}

struct StatusObserver(Arc<StatusSender>);

impl Observer for StatusObserver {
    fn state_changed(&mut self, state: &State) {
        let _ = self.0.events.send(StatusEvent::State(state.clone()));
    }

    fn runs_changed(&mut self) {
        if !self.0.is_list_stale.swap(true, Ordering::SeqCst) {
            self.0.wake_by_ref();
        }
    }
}

impl Drop for StatusObserver {
    fn drop(&mut self) {
        let _ = self.0.events.send(StatusEvent::Closed);
    }
}

/// The thread's end of its observer.
pub(super) struct StatusInbox(Receiver<StatusEvent>, Arc<StatusSender>);

impl StatusInbox {
    /// Has the thread restart the background trees that are due.
    pub fn waker(&self) -> Waker {
        self.1.clone().into()
    }
}

/// An observer for the runner, and the inbox to pass to [`start`].
pub(super) fn observer() -> (Box<dyn Observer>, StatusInbox) {
    let (events, receiver) = mpsc::channel();
    let sender = Arc::new(StatusSender { events, is_list_stale: true.into() });
    (Box::new(StatusObserver(sender.clone())), StatusInbox(receiver, sender))
}

/// Starts the thread that publishes, and restarts the background trees. It ends after the tick thread ends, and then sends on `stop`.
/// Its result is an error if either of them panicked.
pub(super) fn start(
    node: &rclrs::Node,
    tree_server: &Arc<TreeServer>,
    inbox: StatusInbox,
    rivals: RivalServers,
    stop: Sender<()>,
) -> Result<JoinHandle<Result<()>>> {
    let mut publisher = StatusPublisher {
        rivals,
        is_autostarted: false,
        changed_at: Instant::now(),
        tree_server: tree_server.clone(),
        name: node.fully_qualified_name().trim_start_matches('/').into(),
        status: node.create_publisher("~/status".keep_last(1).transient_local())?,
        run_list: RunListPublisher::new(node)?,
        diagnostics: node.create_publisher("/diagnostics")?,
    };
    super::spawn("bt-status", move || {
        let served = catch_panic(|| publisher.serve(&inbox));
        // A node that can no longer tick must not look alive.
        let _ = stop.send(());
        served.context("the node stopped serving")
    })
}

struct StatusPublisher {
    tree_server: Arc<TreeServer>,
    rivals: RivalServers,
    /// Whether the state is that of the autostarted run. Nobody gets its reply, so its failure is a matter for the diagnostics.
    is_autostarted: bool,
    /// When the phase or the count of ticks last changed.
    changed_at: Instant,
    name: String,
    status: Publisher<DiagnosticStatus>,
    run_list: RunListPublisher,
    diagnostics: Publisher<DiagnosticArray>,
}

impl StatusPublisher {
    fn serve(&mut self, StatusInbox(events, sender): &StatusInbox) -> Result<()> {
        let (mut state, mut health, mut since) = (State::default(), Health::default(), Instant::now());
        self.publish_status(&state);
        loop {
            if self.run_list.ready_at <= Instant::now() && sender.is_list_stale.swap(false, Ordering::SeqCst)
            {
                self.run_list.publish(&self.tree_server);
            }
            let until_list = (sender.is_list_stale.load(Ordering::SeqCst))
                .then(|| self.run_list.ready_at.saturating_duration_since(Instant::now()));
            let waits = until_list.into_iter().chain(self.tree_server.restart_background_trees());
            match events.recv_timeout(waits.fold(INTERVAL.saturating_sub(since.elapsed()), Duration::min)) {
                Ok(StatusEvent::State(changed)) => {
                    if changed.result.is_empty() && (state.phase == Phase::Idle || !state.result.is_empty()) {
                        self.is_autostarted = self.tree_server.has_autostarted.swap(false, Ordering::SeqCst);
                    }
                    state = changed;
                    self.publish_status(&state);
                }
                Ok(StatusEvent::Closed) => match self.tree_server.runner.panic() {
                    Some(panic) => bail!("the tick thread {panic}"),
                    None => return Ok(()),
                },
                Ok(StatusEvent::Wake) | Err(_) => {}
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
        let endpoint_services = self.tree_server.endpoint_services.lock().clone();
        let rival = self.rivals.check(&endpoint_services).unwrap_or_default();
        let (stuck, unconfirmed) =
            (self.tree_server.runner.stuck(), self.tree_server.comms.pending(&RunSet::ALL).unconfirmed);
        let overrun = health.last_overrun.as_ref();
        let slowest = overrun.and_then(|overrun| overrun.slowest.clone()).unwrap_or_default();
        let ending = format!("{}: {}: {}", state.tree, state.result, state.reason);
        let waits_for_clock = state.phase == Phase::Running && !self.tree_server.clock.has_started();
        let background =
            self.tree_server.background.lock().as_ref().map(|it| it.report(&self.tree_server.runner));
        let background = background.unwrap_or_default();
        let failing = background.iter().find_map(|tree| tree.failure.as_ref());
        let failing =
            failing.map(|failure| format!("a background tree was restarted: {failure}")).unwrap_or_default();
        let (level, message) = match () {
            _ if !unconfirmed.is_empty() => (ERROR, "a cancelled goal may still be running"),
            _ if !stuck.is_empty() => (ERROR, "a halted leaf has not returned"),
            _ if state.result == "ERROR" => (ERROR, ending.as_str()),
            _ if state.result == "FAILURE" && self.is_autostarted => (WARN, ending.as_str()),
            _ if !failing.is_empty() => (WARN, failing.as_str()),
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
            ("background_restarts", background.iter().map(restarts).sum::<u64>().to_string()),
        ];
        let health = status(&format!("{}: health", self.name), level, message, values);
        let all = [health].into_iter().chain(background.iter().map(|tree| self.background_status(tree)));
        let mut array = DiagnosticArray { status: all.collect(), ..Default::default() };
        array.header.stamp = super::stamp(&*self.tree_server.clock);
        publish(&self.diagnostics, array);
    }

    fn background_status(&self, tree: &BackgroundTree) -> DiagnosticStatus {
        let (level, message) = tree.failure.as_ref().map_or((OK, "ok"), |failure| (WARN, failure));
        let name = format!("{}: background tree {}", self.name, tree.id);
        status(&name, level, message, [("restarts", restarts(tree).to_string())])
    }
}

fn restarts(tree: &BackgroundTree) -> u64 {
    tree.starts.saturating_sub(1)
}

pub(super) fn status<const N: usize>(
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
