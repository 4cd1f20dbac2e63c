//! Leaves that block, each on a thread of its own, and how they are halted.

mod body;
mod durable;
mod job;
mod leaf;
mod polled;

use anyhow::Result;
pub(crate) use durable::OUTCOME_UNKNOWN;
pub use job::{Interrupted, Job, SLICE};
pub use leaf::Threaded;
pub(crate) use polled::PolledAction;

use crate::engine::tree::{Board, Ports, Registry, Status};
use crate::model::xml::NodeKind;

/// What a leaf returns. From a threaded body an error, like a panic, is FAILURE with that reason.
pub type Outcome = anyhow::Result<Status>;

/// An action that blocks. Its first tick returns RUNNING, and its body is released at the end of that tick.
///
/// ```
/// # use std::sync::atomic::{AtomicBool, Ordering};
/// # use std::time::Duration;
/// # use bt_executor::{Input, Job, Outcome, Registry, Status, ThreadedAction};
/// static MOTOR: AtomicBool = AtomicBool::new(false);
///
/// struct Drive {
///     time: Input<Duration>,
/// }
///
/// impl ThreadedAction for Drive {
///     fn run(&self, job: &mut Job) -> Outcome {
///         MOTOR.store(true, Ordering::SeqCst);
///         job.sleep(job.get(&self.time)?)?;
///         self.halt();
///         Ok(Status::Success)
///     }
///
///     fn halt(&self) {
///         MOTOR.store(false, Ordering::SeqCst);
///     }
/// }
///
/// Registry::new().threaded("Drive", |ports| Ok(Drive { time: ports.input("msec") }));
/// ```
pub trait ThreadedAction: Send + Sync + 'static {
    /// The body, on a worker thread. Wait through `job`, so that a halt is noticed. Whatever it
    /// posts or returns after a halt is dropped.
    fn run(&self, job: &mut Job) -> Outcome;

    /// Stops whatever the body started, such as a motion. It must be idempotent, and must not block.
    ///
    /// A halt calls it on the tick thread, before the join. It is called again on the worker when
    /// a halted body returns, since the halt may have come just before the motion began, and also
    /// when a body times out, returns an error or panics.
    fn halt(&self) {}

    /// Called on the tick thread on each tick while the body runs, for an action that follows
    /// changes to its inputs. It must not block. An error halts the tree and ends the run.
    fn watch(&self, _board: &Board) -> anyhow::Result<()> {
        Ok(())
    }

    /// Whether the work can be stopped and started again, which is what a pause and a resume do.
    ///
    /// If not, as for a service call, a pause lets the body finish. Such a body also runs in a
    /// `catch_on_halt` branch, where interruptible ones do not: see [`Job::is_detached`].
    fn is_interruptible(&self) -> bool {
        true
    }
}

impl Registry {
    /// Adds an action that blocks, on a thread of its own.
    pub fn threaded<A: ThreadedAction>(
        &mut self,
        id: &str,
        make: impl Fn(&mut Ports) -> Result<A> + Send + Sync + 'static,
    ) {
        self.node(id, NodeKind::Action, move |ports| make(ports).map(|action| Threaded::new(action, ports)));
        self.mark_threaded(id);
    }
}
