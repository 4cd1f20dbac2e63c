//! The tick thread: runs side by side on a timer, with a queue, halt, pause, preemption and cleanup.

mod background;
mod cleanup;
mod cleanup_clock;
mod context;
mod durable;
mod inline;
mod listing;
mod mailbox;
mod outstanding;
mod queue;
mod request;
mod round;
mod run;
mod sampler;
mod schedule;
pub(crate) mod shutdown;
mod state;
mod stops;
mod tick_loop;
mod timer;
mod update;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use background::{BackgroundTree, BackgroundTrees};
pub(crate) use durable::{
    Checkpoint, CommitCallback, CommitOutcome, NO_DURABLE_UPDATE, RestoredLibraries, RestoredRun, RunStore,
    StoreChange,
};
pub(crate) use inline::InlineRunner;
pub use listing::RunListing;
pub use mailbox::Reply;
pub use outstanding::{OutstandingWork, Pending};
pub use request::{BusyPolicy, Caller, Report, Request, RunId, RunResult};
pub use schedule::MAX_RUNS;
pub use shutdown::SHUTDOWN_TIME;
pub use state::{Health, Observer, Overrun, Phase, State};
pub use stops::RunSelection;
pub(crate) use stops::{HALTED_EARLY, NOT_UNDER_WAY};

use crate::engine::blackboard::SharedEntries;
use crate::engine::run_handle::RunHandle;
use crate::engine::tree::{Builder, Registry};
use crate::engine::workers::Workers;
use crate::model::clock::{Clock, SteadyClock};
use crate::model::panic::catch_panic;
use crate::model::xml::Library;
use context::RunnerContext;
use mailbox::{Command, Mailbox};
use sampler::Sampler;
use tick_loop::TickLoop;

/// The tick thread's stack, which has room for the deepest tree in an unoptimised build.
pub(crate) const STACK_SIZE: usize = 16 << 20;

/// How a [`Runner`] ticks and halts. Timeouts are in real time, whatever the clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The time between ticks. It must not be zero.
    pub tick_period: Duration,
    /// Whether to tick also as soon as a threaded leaf ends.
    pub tick_on_event: bool,
    /// The longest wait for the threads of halted leaves to return.
    pub halt_timeout: Duration,
    /// The longest wait for cancelled goals to end.
    pub cancel_timeout: Duration,
    /// The longest run of a cleanup tree.
    pub cleanup_timeout: Duration,
    /// The most requests that may wait for resources.
    pub max_queued: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tick_period: Duration::from_millis(10),
            tick_on_event: true,
            halt_timeout: Workers::HALT_TIMEOUT,
            cancel_timeout: Duration::from_secs(2),
            cleanup_timeout: Duration::from_secs(5),
            max_queued: 10_000,
        }
    }
}

/// Owns the tick thread. Any thread may call it, and only [`Runner::shutdown`] blocks.
/// Commands take effect in the order in which they are given. Dropping it shuts it down.
pub struct Runner {
    shared: Arc<RunnerShared>,
    requests: AtomicU64,
    /// Disconnects when the tick thread ends.
    alive: Mutex<Receiver<()>>,
    shutdown_start: Mutex<Option<Duration>>,
}

struct RunnerShared {
    mailbox: Arc<Mailbox>,
    clock: Arc<dyn Clock>,
    /// Real time, or the simulator's.
    steady: Arc<dyn Clock>,
    workers: Arc<Workers>,
    entries: Arc<SharedEntries>,
    published: Mutex<PublishedState>,
}

#[derive(Default)]
struct PublishedState {
    state: State,
    health: Health,
    runs: BTreeMap<RunId, Arc<RunListing>>,
    panic: Option<String>,
}

impl Runner {
    /// Starts the tick thread, with default settings. It sleeps until there is a run.
    pub fn new(
        clock: Arc<dyn Clock>,
        outstanding: Arc<dyn OutstandingWork>,
        observers: Vec<Box<dyn Observer>>,
    ) -> io::Result<Self> {
        let clocks = [clock, Arc::new(SteadyClock::default())];
        let (runner, mut context, alive) = Self::create(clocks, outstanding, observers, Workers::new);
        context.sampler = Some(Sampler::start()?);
        std::thread::Builder::new().name("bt-tick".into()).stack_size(STACK_SIZE).spawn(move || {
            let shared = context.shared.clone();
            let (mut tick_loop, mut sleep) = (TickLoop::new(context), None);
            let ticked = catch_panic(|| {
                while !tick_loop.has_exited() {
                    sleep = tick_loop.turn(sleep);
                }
                Ok(())
            });
            shared.published.lock().panic = ticked.err().map(|error| error.to_string());
            drop(tick_loop);
            drop(alive);
        })?;
        Ok(runner)
    }

    /// A runner, the context of its loop, and what that loop holds for as long as it lives.
    fn create(
        [clock, steady]: [Arc<dyn Clock>; 2],
        outstanding: Arc<dyn OutstandingWork>,
        mut observers: Vec<Box<dyn Observer>>,
        workers: fn(Waker) -> Workers,
    ) -> (Self, RunnerContext, Sender<()>) {
        let mailbox = Arc::<Mailbox>::default();
        let waker = mailbox.waker();
        let workers = Arc::new(workers(waker.clone()));
        outstanding.attach(waker.clone());
        observers.iter_mut().for_each(|observer| observer.attach(waker.clone()));
        let shared = Arc::new(RunnerShared {
            mailbox,
            clock,
            steady,
            workers,
            entries: Arc::default(),
            published: Mutex::default(),
        });
        let (settings, sampler, shutdown, newest) = Default::default();
        let context = RunnerContext {
            shared: shared.clone(),
            settings,
            outstanding,
            observers,
            sampler,
            waker,
            shutdown,
            newest,
        };
        let ((sender, alive), (requests, shutdown_start)) = (mpsc::channel(), Default::default());
        (Self { shared, requests, alive: Mutex::new(alive), shutdown_start }, context, sender)
    }

    /// A builder of trees for this runner: on its clock, and with its worker threads and `$` entries.
    pub fn builder<'a>(&self, registry: &'a Registry, library: &'a Library) -> Builder<'a> {
        Builder::new(registry, library)
            .clock(self.shared.clock.clone())
            .workers(self.shared.workers.clone())
            .shared_entries(self.shared.entries.clone())
    }

    /// The `$` entries, which its runs share.
    pub fn entries(&self) -> &Arc<SharedEntries> {
        &self.shared.entries
    }

    /// Requests a run. Its [`Caller`] is notified of whether it starts, and how it ends.
    pub fn start(&self, request: Request) -> RunId {
        self.request(request, false)
    }

    /// Like [`Runner::start`], for a request that must be accepted before it has any effect. Unless it is refused
    /// at once, it gets [`Caller::queued`], and is decided again at [`Runner::proceed`].
    pub(crate) fn offer(&self, request: Request) -> RunId {
        self.request(request, true)
    }

    pub(crate) fn proceed(&self, id: RunId) {
        self.send(Command::Proceed(id));
    }

    fn request(&self, request: Request, is_offer: bool) -> RunId {
        let id = RunId::from_number(self.requests.fetch_add(1, Ordering::Relaxed) + 1);
        self.send(Command::Start { id, request: request.into(), is_offer });
        id
    }

    /// Halts the run with an ID, or with `None` all but the background runs. That includes waiting ones.
    ///
    /// The reply comes when their goals and cleanups have ended. It is an error if a goal is
    /// unconfirmed, a halted leaf's thread is still running, or a cleanup failed.
    pub fn halt(
        &self,
        runs: impl Into<RunSelection>,
        reply: impl FnOnce(Result<String, String>) + Send + 'static,
    ) {
        self.halt_for(None, runs.into(), Box::new(reply));
    }

    /// Like [`Runner::halt`]. If a run is the `sender`, the reply does not wait for the end of that run.
    pub(crate) fn halt_for(&self, sender: Option<RunHandle>, runs: RunSelection, reply: Reply) {
        self.send(Command::Halt(runs, sender, reply));
    }

    /// The same for [`Runner::pause_runs`].
    pub(crate) fn pause_for(&self, sender: Option<RunHandle>, runs: RunSelection, reply: Reply) {
        self.send(Command::Pause(runs, sender, reply));
    }

    /// Like [`Runner::halt`] for all runs, which end as [`RunResult::Aborted`].
    #[cfg(feature = "ros")]
    pub(crate) fn abort(&self, reason: &str, reply: impl FnOnce(Result<String, String>) + Send + 'static) {
        self.send(Command::Abort(reason.into(), Box::new(reply)));
    }

    /// Has the tick thread call `reply` at its next turn, or calls it at once if that thread has ended.
    #[cfg(feature = "ros")]
    pub(crate) fn ping(&self, reply: impl FnOnce() + Send + 'static) {
        self.send(Command::Ping(Box::new(reply)));
    }

    /// Pauses all but the background runs. See [`Runner::pause_runs`].
    pub fn pause(&self, reply: impl FnOnce(Result<String, String>) + Send + 'static) {
        self.pause_runs(RunSelection::Foreground, reply);
    }

    /// Stops the running leaves but keeps the trees' progress. The reply comes when their goals have ended.
    ///
    /// A waiting run will begin paused. But a queued one that is paused singly lets the others pass until its resume.
    pub fn pause_runs(
        &self,
        runs: RunSelection,
        reply: impl FnOnce(Result<String, String>) + Send + 'static,
    ) {
        self.pause_for(None, runs, Box::new(reply));
    }

    /// Continues all paused runs but the background ones.
    pub fn resume(&self, reply: impl FnOnce(Result<String, String>) + Send + 'static) {
        self.resume_runs(RunSelection::Foreground, reply);
    }

    /// Continues the paused ones of `runs`.
    pub fn resume_runs(
        &self,
        runs: RunSelection,
        reply: impl FnOnce(Result<String, String>) + Send + 'static,
    ) {
        self.send(Command::Resume(runs, Box::new(reply)));
    }

    /// Changes the settings at once, also during a run.
    pub fn configure(&self, settings: Settings) {
        assert!(!settings.tick_period.is_zero(), "the tick period must not be zero");
        self.send(Command::Configure(settings));
    }

    /// The run that began last, apart from background runs. It may be over.
    pub fn state(&self) -> State {
        self.shared.published.lock().state.clone()
    }

    /// The counts of timer ticks and overruns.
    pub fn health(&self) -> Health {
        self.shared.published.lock().health.clone()
    }

    /// The panic that ended the tick thread, if any. One in a tick ends only its run, but one in an
    /// observer or a node's `drop` ends the thread.
    pub(crate) fn panic(&self) -> Option<String> {
        self.shared.published.lock().panic.clone()
    }

    /// The leaves whose bodies ignored a halt, and have still not returned.
    pub fn stuck(&self) -> Vec<String> {
        self.shared.workers.stuck()
    }

    /// Halts every run, waits for their goals and cleanups, and ends the tick thread. Further
    /// commands are refused. Returns whether that was done within [`SHUTDOWN_TIME`] of the first call.
    pub fn shutdown(&self) -> bool {
        let (start, alive) = (self.begin_shutdown(), self.alive.lock());
        let has_ended_by = |step: Duration| {
            alive.recv_timeout((start + step).saturating_sub(self.shared.steady.now()))
                == Err(RecvTimeoutError::Disconnected)
        };
        // A leaf that blocks the tick thread must not keep the other leaves' goals running.
        let is_running = |run: &RunListing| run.phase == Some(Phase::Running);
        if !has_ended_by(shutdown::TICK_BLOCKED) && self.runs().iter().any(is_running) {
            self.shared.workers.halt_all();
        }
        let ended = has_ended_by(SHUTDOWN_TIME);
        if !ended {
            self.shared.workers.halt_all();
        }
        ended
    }

    /// Starts a shutdown without waiting for it, and returns when it began.
    pub(crate) fn begin_shutdown(&self) -> Duration {
        let start = *self.shutdown_start.lock().get_or_insert_with(|| self.shared.steady.now());
        self.send(Command::Shutdown(start));
        start
    }

    fn send(&self, command: Command) {
        self.shared.mailbox.send(command).unwrap_or_else(tick_loop::refuse);
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.shutdown();
    }
}
