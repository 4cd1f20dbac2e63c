//! Running bodies with no thread, one step at a time, so that a simulator decides every interleaving.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use super::{Task, TaskState, Workers};

/// A body that is ready to be released.
pub(crate) enum TaskBody {
    Thread(Task),
    Inline(InlineTask),
}

/// A body that never blocks.
pub(crate) struct InlineTask {
    pub task_state: Arc<TaskState>,
    /// Does one step.
    pub poll: Box<dyn FnMut() + Send>,
}

impl Workers {
    /// Workers that run polled bodies only in [`Workers::poll_inline`] and in a join. Other bodies still get threads.
    pub(crate) fn inline(on_end: Waker) -> Self {
        Self { inline: Some(Mutex::default()), ..Self::new(on_end) }
    }

    /// Does one step of each body that can make one, if `may_run` allows it. Returns whether any did.
    pub(crate) fn poll_inline(&self, mut may_run: impl FnMut(&TaskState) -> bool) -> bool {
        let Some(mut tasks) = self.inline.as_ref().map(Mutex::lock) else { return false };
        let mut has_run = false;
        tasks.retain_mut(|task| {
            if task.task_state.is_runnable() && may_run(&task.task_state) {
                (task.poll)();
                has_run = true;
            }
            !task.task_state.is_over()
        });
        has_run
    }

    pub(super) fn is_inline_task(&self, task_state: &Arc<TaskState>) -> bool {
        self.inline
            .as_ref()
            .is_some_and(|tasks| tasks.lock().iter().any(|task| Arc::ptr_eq(&task.task_state, task_state)))
    }

    pub(super) fn submit(&self, bodies: impl Iterator<Item = TaskBody>) {
        self.pool.submit(bodies.filter_map(|body| match (body, &self.inline) {
            (TaskBody::Thread(task), _) => Some(task),
            (TaskBody::Inline(task), tasks) => {
                tasks.as_ref()?.lock().push(task);
                None
            }
        }));
    }
}
