//! The goals that have outlived their leaves, on every server, and what they mean for new goals.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::reactor::Reactor;
use super::{ErrorCode, RosError};
use crate::ros::rcl::GoalId;

/// Whether a new goal may be sent.
#[derive(Clone)]
pub(super) enum Gate {
    Open,
    /// A halted goal is still ending. The reactor polls when that is over.
    Wait,
    /// A goal of this run is unconfirmed.
    Closed(RosError),
}

pub(super) struct PendingCancels {
    reactor: Arc<Reactor>,
    state: Mutex<CancelState>,
}

struct CancelState {
    cancel_timeout: Duration,
    run: u64,
    goals: HashMap<GoalId, PendingCancel>,
    /// The goals that are not yet unconfirmed, by the time at which they will be.
    ending: BTreeSet<(Instant, GoalId)>,
    /// How many of those hold up new goals.
    holding: usize,
    has_waiters: bool,
    on_settled: Waker,
}

struct PendingCancel {
    /// The action's name and the goal's ID.
    label: String,
    run: u64,
    holds_others: bool,
    deadline: Instant,
}

impl PendingCancels {
    pub fn new(reactor: Arc<Reactor>) -> Self {
        let state = CancelState {
            cancel_timeout: Duration::from_secs(2),
            run: 0,
            goals: HashMap::default(),
            ending: BTreeSet::new(),
            holding: 0,
            has_waiters: false,
            on_settled: Waker::noop().clone(),
        };
        Self { reactor, state: Mutex::new(state) }
    }

    pub fn set_cancel_timeout(&self, timeout: Duration) {
        self.state.lock().cancel_timeout = timeout;
    }

    /// `waker` is woken when the last ending goal has ended or become unconfirmed.
    pub fn on_settled(&self, waker: Waker) {
        self.state.lock().on_settled = waker;
    }

    pub fn begin_run(&self) {
        self.state.lock().run += 1;
    }

    /// The number of the present run.
    pub fn run(&self) -> u64 {
        self.state.lock().run
    }

    /// Notes a goal of `run` that has lost its leaf. One whose server is out of reach is unconfirmed at once.
    pub fn open(&self, id: GoalId, action: &str, run: u64, holds_others: bool, reachable: bool) {
        let mut state = self.state.lock();
        let (label, deadline) = (format!("{action} (goal {id})"), Instant::now() + state.cancel_timeout);
        if reachable {
            state.ending.insert((deadline, id));
            state.holding += usize::from(holds_others);
        } else {
            log::warn!(
                "{label} may still be running, with its server out of reach. It is cancelled if that returns."
            );
        }
        state.goals.insert(id, PendingCancel { label, run, holds_others, deadline });
    }

    /// Notes that a goal is over.
    pub fn close(&self, id: GoalId) {
        let mut state = self.state.lock();
        let Some(entry) = state.goals.remove(&id) else { return };
        if state.ending.remove(&(entry.deadline, id)) {
            self.stop_waiting(&mut state, entry.holds_others);
        } else {
            log::info!("{} is now confirmed to have ended.", entry.label);
        }
    }

    /// Turns the goals whose time is up into unconfirmed ones.
    pub fn expire(&self, now: Instant) {
        let mut state = self.state.lock();
        while let Some(&(deadline, id)) = state.ending.first().filter(|(deadline, _)| *deadline <= now) {
            state.ending.remove(&(deadline, id));
            let entry = &state.goals[&id];
            log::warn!(
                "{} has not ended after its cancel, and may still be running. It is still followed.",
                entry.label
            );
            let holds_others = entry.holds_others;
            self.stop_waiting(&mut state, holds_others);
        }
    }

    fn stop_waiting(&self, state: &mut CancelState, held_others: bool) {
        state.holding -= usize::from(held_others);
        if state.holding == 0 && std::mem::take(&mut state.has_waiters) {
            self.reactor.poll_now();
        }
        if state.ending.is_empty() {
            state.on_settled.wake_by_ref();
        }
    }

    pub fn gate(&self) -> Gate {
        let mut state = self.state.lock();
        if state.holding > 0 {
            state.has_waiters = true;
            return Gate::Wait;
        }
        match state.goals.values().find(|entry| entry.holds_others && entry.run == state.run) {
            Some(PendingCancel { label, .. }) => Gate::Closed(
                ErrorCode::Busy.because(format!("no goal was sent, because {label} may still be running")),
            ),
            None => Gate::Open,
        }
    }

    /// The goals that still have time to end, and the unconfirmed ones, oldest first.
    pub fn labels(&self) -> (Vec<String>, Vec<String>) {
        let state = self.state.lock();
        let mut all: Vec<_> = state.goals.iter().map(|(&id, entry)| (entry.deadline, id)).collect();
        all.sort();
        let (ending, unconfirmed) = all.into_iter().partition(|goal| state.ending.contains(goal));
        let labels = |goals: Vec<(Instant, GoalId)>| {
            goals.iter().map(|(_, id)| state.goals[id].label.clone()).collect()
        };
        (labels(ending), labels(unconfirmed))
    }
}
