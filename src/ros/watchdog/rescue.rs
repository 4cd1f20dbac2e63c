//! Cancelling the goals of a node that has died or hung, and following them to their end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::WatchedNode;
use super::contexts::RescueContexts;
use super::rescue_log::RescueLog;
use crate::comms::transport::GoalId;
use crate::comms::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};
use crate::ros::rcl::HelperNode;
use crate::ros::work_queue::spawn;
use crate::store::leave_end;

/// The longest that goals are followed. It outlasts the minute for which a server may be deciding on one.
const FOLLOW_TIME: Duration = Duration::from_secs(75);
/// How long the last log lines and the release of ROS may take.
const EXIT_TIME: Duration = Duration::from_secs(2);

/// What the other threads leave to the main one, which alone may wait for a disk or a terminal.
pub(super) enum RescueEvent {
    Logged(log::Level, String),
    Ended(GoalId, Option<GoalEnd>),
}

/// Returns whether all goals have ended. `cause` is what has happened to the node.
pub(super) fn cancel_goals(node: &WatchedNode, goals: &[OpenGoal], cause: &str) -> bool {
    let deadline = Instant::now() + FOLLOW_TIME;
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(FOLLOW_TIME + 2 * EXIT_TIME);
        signal_hook::low_level::exit(1)
    });
    let (sender, events) = mpsc::channel();
    let mut log = RescueLog::install(node, sender.clone());
    let label = |goal: &OpenGoal| (goal.id, format!("{} (goal {})", goal.action, goal.id));
    let mut left: BTreeMap<_, _> = goals.iter().map(label).collect();
    let list = |goals: &BTreeMap<GoalId, String>| goals.values().cloned().collect::<Vec<_>>().join(", ");
    log::warn!("The node {cause}, so its watchdog cancels {}.", list(&left));
    let ros = start_ros(node, goals, sender).inspect_err(|error| log::error!("Cannot cancel: {error:#}"));
    if let Ok((helper, ..)) = &ros {
        log.publish_on(helper);
        follow(node, &events, deadline, &mut left, &log);
    }
    if !left.is_empty() {
        log::error!("The watchdog gives up. These may still be running: {}.", list(&left));
    }
    for event in events.try_iter() {
        if let RescueEvent::Logged(level, text) = event {
            log.write(level, &text);
        }
    }
    log.close(EXIT_TIME / 2);
    if let Ok(Ok(contexts)) = ros.map(|(_, thread)| thread.join()) {
        contexts.close(Instant::now() + EXIT_TIME);
    }
    left.is_empty()
}

/// The first context, and the thread that starts the cancels.
fn start_ros(
    node: &WatchedNode,
    goals: &[OpenGoal],
    sender: Sender<RescueEvent>,
) -> Result<(Arc<HelperNode>, JoinHandle<RescueContexts>)> {
    let enclave = node.enclave.iter().flat_map(|enclave| ["--ros-args", "--enclave", enclave]);
    let arguments: Vec<_> = [super::PROGRAM].into_iter().chain(enclave).map(String::from).collect();
    let helper = HelperNode::new(&arguments, &format!("{}_watchdog", node.name), &node.namespace)?;
    let (first, goals, journal) = (helper.clone(), goals.to_vec(), Arc::new(EndReporter(sender)) as _);
    Ok((helper, spawn("bt-contexts", move || RescueContexts::start(first, goals, &journal))?))
}

/// Takes the goals that end out of `left`, until it is empty.
fn follow(
    node: &WatchedNode,
    events: &Receiver<RescueEvent>,
    deadline: Instant,
    left: &mut BTreeMap<GoalId, String>,
    log: &RescueLog,
) {
    while !left.is_empty() {
        match events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(RescueEvent::Logged(level, text)) => log.write(level, &text),
            Ok(RescueEvent::Ended(id, end)) => {
                if let Some(Err(error)) = node.state_dir.as_ref().map(|dir| leave_end(dir, id, end)) {
                    log::warn!("The next node will have to ask how goal {id} ended: {error}");
                }
                if let Some(label) = left.remove(&id) {
                    log::info!("{label} has ended.");
                }
            }
            Err(_) => return,
        }
    }
}

/// The watchdog's journal. It sends no goal, so it has only ends to note.
struct EndReporter(Sender<RescueEvent>);

impl GoalJournal for EndReporter {
    fn open(&self, _: &OpenGoal) {}

    fn close(&self, id: GoalId, end: Option<GoalEnd>) {
        let _ = self.0.send(RescueEvent::Ended(id, end));
    }

    fn find(&self, _: GoalId) -> Option<JournalEntry> {
        None
    }

    fn poll_saved(&self, _: GoalId) -> Poll<Result<(), String>> {
        Poll::Ready(Ok(()))
    }

    fn save(&self) {}

    fn save_soon(&self, waker: Waker) {
        waker.wake();
    }
}
