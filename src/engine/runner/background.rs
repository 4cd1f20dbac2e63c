//! Trees that always run: each is started again when it ends, after a back-off.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::{BusyPolicy, Caller, Report, Request, RunResult, Runner};
use crate::engine::blackboard::Blackboard;
use crate::engine::tree::Tree;
use crate::model::clock::Clock;

/// The first wait before a restart. It doubles with each short run.
const MIN_BACKOFF: Duration = Duration::from_millis(100);
/// The longest wait. A run that has lasted this long is not a short one.
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// The [origin](Request::origin) of their runs.
pub(crate) const BACKGROUND_ORIGIN: &str = "background_trees";

/// Whoever holds this calls [`BackgroundTrees::start_due`], off the tick thread, since that builds trees.
pub(crate) struct BackgroundTrees {
    trees: Arc<Mutex<Vec<BackgroundTree>>>,
    waker: Waker,
}

/// How one of them has fared.
#[derive(Clone, Default)]
pub(crate) struct BackgroundTree {
    pub id: String,
    /// How many times it was started.
    pub starts: u64,
    /// Why its last run failed, or could not begin, until a run has lasted or ended well.
    pub failure: Option<String>,
    /// When to start it, on the steady clock. `None` while the runner has it.
    due: Option<Duration>,
    began: Option<Duration>,
    backoff: Duration,
}

impl BackgroundTree {
    fn end(&mut self, failure: Option<String>, now: Duration) {
        let has_lasted = self.has_lasted(now);
        self.backoff =
            if has_lasted { MIN_BACKOFF } else { (self.backoff * 2).clamp(MIN_BACKOFF, MAX_BACKOFF) };
        (self.failure, self.began, self.due) = (failure, None, Some(now + self.backoff));
    }

    fn has_lasted(&self, now: Duration) -> bool {
        self.began.is_some_and(|began| now >= began + MAX_BACKOFF)
    }
}

impl BackgroundTrees {
    /// All are due at once. `waker` is woken when one has ended.
    pub fn new(ids: impl IntoIterator<Item = String>, waker: Waker) -> Self {
        let new = |id| BackgroundTree { id, due: Some(Duration::ZERO), ..BackgroundTree::default() };
        Self { trees: Arc::new(Mutex::new(ids.into_iter().map(new).collect())), waker }
    }

    /// Builds and starts the trees that are due. Returns how long it is until the next one.
    pub fn start_due(&self, runner: &Runner, build: impl Fn(&str) -> Result<Tree>) -> Option<Duration> {
        let (steady, mut due) = (&runner.shared.steady, Vec::new());
        for (index, tree) in self.trees.lock().iter_mut().enumerate() {
            due.extend(tree.due.take_if(|due| *due <= steady.now()).map(|_| (index, tree.id.clone())));
        }
        for (index, id) in due {
            match build(&id) {
                Ok(tree) => {
                    let (trees, waker) = (self.trees.clone(), self.waker.clone());
                    let caller = BackgroundCaller { trees, index, waker, steady: steady.clone() };
                    let request = Request::new(tree, BACKGROUND_ORIGIN, caller);
                    runner.start(Request { is_background: true, policy: BusyPolicy::Queue, ..request });
                }
                Err(error) => {
                    log::error!("Cannot start the background tree `{id}`: {error:#}");
                    self.trees.lock()[index].end(Some(format!("{id}: {error:#}")), steady.now());
                }
            }
        }
        self.trees.lock().iter().filter_map(|tree| tree.due).min().map(|due| due.saturating_sub(steady.now()))
    }

    /// How each has fared.
    pub fn report(&self, runner: &Runner) -> Vec<BackgroundTree> {
        let (mut trees, now) = (self.trees.lock(), runner.shared.steady.now());
        trees.iter_mut().filter(|tree| tree.has_lasted(now)).for_each(|tree| tree.failure = None);
        trees.clone()
    }
}

struct BackgroundCaller {
    trees: Arc<Mutex<Vec<BackgroundTree>>>,
    index: usize,
    waker: Waker,
    steady: Arc<dyn Clock>,
}

impl Caller for BackgroundCaller {
    fn started(&mut self) {
        let tree = &mut self.trees.lock()[self.index];
        (tree.starts, tree.began) = (tree.starts + 1, Some(self.steady.now()));
    }

    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        if matches!(report.ending, RunResult::Shutdown | RunResult::Refused(_)) {
            return;
        }
        self.trees.lock()[self.index].end(report.is_failure().then(|| report.to_string()), self.steady.now());
        self.waker.wake();
    }
}
