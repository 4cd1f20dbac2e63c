//! How the leaves of a durable run ask for a checkpoint, and wait until it is on disk.

use std::task::Waker;

use parking_lot::Mutex;

/// How soon a checkpoint is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    #[default]
    None,
    /// Something was done that a loop may do at every tick, such as publishing.
    Limited,
    /// A step has ended. The next one may be about to ask, and one checkpoint can serve both.
    Soon,
    Now,
}

/// Checkpoints are numbered from 1. Any thread may use it, and its lock is taken last.
pub(crate) struct CommitGate {
    runner: Waker,
    state: Mutex<GateState>,
}

#[derive(Default)]
struct GateState {
    urgency: Urgency,
    taken: u64,
    awaited: u64,
    committed: u64,
    /// The steps that were committed, and have not ended.
    open_steps: usize,
    waiting: Vec<Waker>,
}

impl CommitGate {
    pub fn new(runner: Waker) -> Self {
        Self { runner, state: Mutex::default() }
    }

    /// Asks for a checkpoint that nothing waits for.
    pub fn ask(&self, urgency: Urgency) {
        let mut state = self.state.lock();
        if state.urgency < urgency {
            state.urgency = urgency;
            drop(state);
            self.runner.wake_by_ref();
        }
    }

    /// Asks for a checkpoint of all that has happened until now, and returns its number.
    pub fn require(&self) -> u64 {
        let mut state = self.state.lock();
        (state.awaited, state.urgency) = (state.taken + 1, Urgency::Now);
        let number = state.awaited;
        drop(state);
        self.runner.wake_by_ref();
        number
    }

    /// Counts a step that has been committed, or with `false` one that has ended.
    pub fn count_step(&self, is_open: bool) {
        let mut state = self.state.lock();
        state.open_steps = state.open_steps.saturating_add_signed(if is_open { 1 } else { -1 });
    }

    /// Whether that checkpoint is on disk. If not, `waker` is woken when it may be.
    pub fn has_committed(&self, number: u64, waker: Waker) -> bool {
        let mut state = self.state.lock();
        let has_committed = state.committed >= number;
        if !has_committed && !state.waiting.iter().any(|other| other.will_wake(&waker)) {
            state.waiting.push(waker);
        }
        has_committed
    }
}

/// The runner's side.
impl CommitGate {
    pub fn urgency(&self) -> Urgency {
        self.state.lock().urgency
    }

    /// Whether a step waits for a checkpoint.
    pub fn is_awaited(&self) -> bool {
        let state = self.state.lock();
        state.awaited > state.committed
    }

    /// Whether a step may be under way, so that a restart would not know its outcome.
    pub fn has_open_step(&self) -> bool {
        self.state.lock().open_steps > 0
    }

    /// Lets the steps go that are waiting, although their checkpoints are not on disk.
    pub fn open_for_all_so_far(&self) {
        let mut state = self.state.lock();
        // A later step must wait for a later number.
        state.taken = state.taken.max(state.awaited);
        let number = state.awaited;
        drop(state);
        self.open(number);
    }

    /// Call it just before reading the run's state. Returns the number of that checkpoint.
    pub fn begin_checkpoint(&self) -> u64 {
        let mut state = self.state.lock();
        (state.taken, state.urgency) = (state.taken + 1, Urgency::None);
        state.taken
    }

    /// Lets the steps go that wait for the checkpoints up to `number`.
    pub fn open(&self, number: u64) {
        let mut state = self.state.lock();
        state.committed = state.committed.max(number);
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().for_each(Waker::wake);
    }
}
