//! One run, as its leaves, threads, goals and messages know it.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use crate::model::resources::Resources;

/// The run of one [`Tree`](crate::Tree). Clones are cheap, and equal. Any thread may hold one, also after the
/// run has ended. Its lock is taken last: nothing else is locked while it is held.
#[derive(Clone, Default)]
pub struct RunHandle {
    shared: Arc<RunShared>,
    /// How many cleanups of subtrees the leaf that holds it is inside.
    cleanup_depth: u32,
}

#[derive(Default)]
struct RunShared {
    identity: OnceLock<RunIdentity>,
    /// Whether a threaded leaf has ended since the last look.
    has_leaf_ended: AtomicBool,
    /// The depth of the deepest cleanup of a subtree that is due, or 0.
    held_depth: AtomicU32,
    status: Mutex<RunStatus>,
    #[cfg(feature = "ros")]
    name: OnceLock<String>,
}

/// Why a request is refused whose `run_id` is in use.
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the node and scenarios have them"))]
pub(crate) const RUN_ID_TAKEN: &str = "a run with this `run_id` is under way; give each run its own";

/// What is known of a run once it has begun.
#[derive(Default)]
pub(crate) struct RunIdentity {
    /// The number of the request that began it.
    pub number: u64,
    pub resources: Resources,
    pub is_background: bool,
}

/// All times are on the steady clock.
#[derive(Default)]
struct RunStatus {
    is_ending: bool,
    paused_at: Option<Duration>,
    /// When the resume was asked for, until its first tick is over.
    resuming_since: Option<Duration>,
    /// The length of all earlier pauses, and the start and the end of the last of those.
    paused_for: Duration,
    last_pause: [Duration; 2],
    on_resume: Vec<Waker>,
    /// The full names that the cleanups of its subtrees use, as far as they are known at load.
    cleanup_names: Vec<String>,
}

/// A time on the steady clock, as one run sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunTime {
    pub steady: Duration,
    /// The steady time less the run's pauses. The timeouts of leaves are on this clock, so a pause freezes them.
    pub unpaused: Duration,
    pub is_paused: bool,
    /// When the pause was over for the user, while only the first tick is yet to come.
    pub resuming_since: Option<Duration>,
}

impl RunTime {
    /// The steady time at which the unpaused clock reaches `time`, unless it stands still.
    pub fn steady_time_of(self, time: Duration) -> Option<Duration> {
        (!self.is_paused).then(|| self.steady.saturating_add(time.saturating_sub(self.unpaused)))
    }
}

impl PartialEq for RunHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl RunHandle {
    /// The [number](crate::runner::RunId::number) of the request that began the run, or 0 until then.
    pub fn number(&self) -> u64 {
        self.identity().number
    }

    /// The `run_id` that the node has given it.
    #[cfg(feature = "ros")]
    pub(crate) fn name(&self) -> Option<&str> {
        self.shared.name.get().map(String::as_str)
    }

    #[cfg(feature = "ros")]
    pub(crate) fn set_name(&self, name: &str) {
        self.shared.name.get_or_init(|| name.into());
    }

    /// What the run holds.
    pub fn resources(&self) -> &Resources {
        &self.identity().resources
    }

    /// Whether a halt or a pause of all runs leaves it alone.
    pub fn is_background(&self) -> bool {
        self.identity().is_background
    }

    fn identity(&self) -> &RunIdentity {
        static NOT_BEGUN: LazyLock<RunIdentity> = LazyLock::new(RunIdentity::default);
        self.shared.identity.get().unwrap_or_else(|| &NOT_BEGUN)
    }

    /// A handle for the leaves of a subtree's cleanup.
    pub(crate) fn in_cleanup(&self) -> Self {
        Self { cleanup_depth: self.cleanup_depth + 1, ..self.clone() }
    }

    pub(crate) fn cleanup_depth(&self) -> u32 {
        self.cleanup_depth
    }

    /// Makes the goals of the leaves that are less deep in cleanups than this wait.
    pub(crate) fn hold_goals(&self, depth: u32) {
        self.shared.held_depth.store(depth, Ordering::SeqCst);
    }

    pub(crate) fn held_depth(&self) -> u32 {
        self.shared.held_depth.load(Ordering::SeqCst)
    }

    /// Whether a goal of the leaf that holds this must wait for a cleanup.
    pub(crate) fn waits_for_cleanup(&self) -> bool {
        self.cleanup_depth < self.held_depth()
    }

    /// Notes that the leaf which holds this uses the service, action or topic `name`.
    pub(crate) fn note_use(&self, name: &str) {
        if self.cleanup_depth > 0 {
            self.shared.status.lock().cleanup_names.push(name.into());
        }
    }

    /// Whether a call of `name` must wait too, because a cleanup could undo it.
    pub(crate) fn waits_for_cleanup_of(&self, name: &str) -> bool {
        self.waits_for_cleanup() && self.shared.status.lock().cleanup_names.iter().any(|used| used == name)
    }

    /// Whether its main tree has stopped, so that what is sent now is part of its cleanup.
    pub(crate) fn is_ending(&self) -> bool {
        self.shared.status.lock().is_ending
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.shared.status.lock().paused_at.is_some()
    }

    /// How the run sees the time `steady`, which is now or not long ago.
    pub(crate) fn time(&self, steady: Duration) -> RunTime {
        let status = self.shared.status.lock();
        let ([start, end], until) = (status.last_pause, status.paused_at.map_or(steady, |at| at.min(steady)));
        let paused_for = status.paused_for - end.saturating_sub(until.max(start));
        RunTime {
            steady,
            unpaused: until.saturating_sub(paused_for),
            is_paused: status.paused_at.is_some(),
            resuming_since: status.resuming_since,
        }
    }

    /// Whether the run is paused. If so, `waker` is woken when it goes on.
    pub(crate) fn wake_on_resume(&self, waker: Waker) -> bool {
        let mut status = self.shared.status.lock();
        let is_paused = status.paused_at.is_some();
        if is_paused && !status.on_resume.iter().any(|other| other.will_wake(&waker)) {
            status.on_resume.push(waker);
        }
        is_paused
    }

    pub(crate) fn note_leaf_end(&self) {
        self.shared.has_leaf_ended.store(true, Ordering::Release);
    }
}

/// The runner's side.
impl RunHandle {
    pub(crate) fn begin(&self, identity: RunIdentity) {
        self.shared.identity.get_or_init(|| identity);
    }

    pub(crate) fn take_leaf_end(&self) -> bool {
        let flag = &self.shared.has_leaf_ended;
        flag.load(Ordering::Acquire) && flag.swap(false, Ordering::AcqRel)
    }

    pub(crate) fn pause(&self, now: Duration) {
        let mut status = self.shared.status.lock();
        status.paused_at.get_or_insert(now);
        status.resuming_since = None;
    }

    pub(crate) fn begin_resume(&self, now: Duration) {
        self.shared.status.lock().resuming_since = Some(now);
    }

    pub(crate) fn resume(&self, now: Duration) {
        let mut status = self.shared.status.lock();
        status.resuming_since = None;
        let Some(since) = status.paused_at.take() else { return };
        status.paused_for += now - since;
        status.last_pause = [since, now];
        let waiting = std::mem::take(&mut status.on_resume);
        drop(status);
        waiting.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn stop(&self) {
        self.shared.status.lock().is_ending = true;
    }
}

/// Some runs, which may have ended.
#[derive(Clone)]
pub enum RunSet {
    /// Every run whose [number](RunHandle::number) is at most this.
    UpTo(u64),
    /// The same, without the background runs.
    ForegroundUpTo(u64),
    /// This one.
    One(RunHandle),
}

impl RunSet {
    /// Every run.
    pub const ALL: Self = Self::UpTo(u64::MAX);

    /// Whether `run` is one of them.
    pub fn contains(&self, run: &RunHandle) -> bool {
        match self {
            Self::UpTo(last) => run.number() <= *last,
            Self::ForegroundUpTo(last) => run.number() <= *last && !run.is_background(),
            Self::One(one) => one == run,
        }
    }

    /// Whether what `run` leaves behind matters to them: it is one of them, or held a resource of the one.
    pub fn is_affected_by(&self, run: &RunHandle) -> bool {
        self.contains(run) || matches!(self, Self::One(one) if one.resources().overlaps(run.resources()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unpaused_clock_stands_still_during_a_pause_and_in_looking_back_at_one() {
        let (run, ms) = (RunHandle::default(), Duration::from_millis);
        let unpaused = |times: [u64; 4]| times.map(|time| run.time(ms(time)).unpaused.as_millis());
        run.pause(ms(100));
        assert_eq!(unpaused([50, 100, 200, 400]), [50, 100, 100, 100]);
        run.resume(ms(300));
        assert_eq!(unpaused([50, 200, 300, 400]), [50, 100, 100, 200]);
    }
}
