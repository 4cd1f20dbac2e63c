//! The executor runtime of the main node. It does what rclrs's basic one does, except for one worker,
//! whose entities it hands to [`MainServices`](super::MainServices).

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::thread;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::channel::oneshot;
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use rclrs::{
    ExecutorChannel, ExecutorRuntime, ExecutorWorkerOptions, GuardCondition, PayloadTask, RclrsError,
    SpinConditions, WaitSetRunConditions, WaitSetRunner, Waitable, WeakActivityListener, WorkerChannel,
};

type AsyncTask = BoxFuture<'static, ()>;

/// Runs async tasks on the spinning thread, and each worker on a thread of its own. It spins once,
/// until `until_promise_resolved` or the end of any worker, and ignores the other spin options.
pub struct MainRuntime {
    channel: RuntimeChannel,
    tasks: UnboundedReceiver<AsyncTask>,
    workers: UnboundedReceiver<WaitSetRunner>,
}

#[derive(Clone)]
struct RuntimeChannel {
    tasks: UnboundedSender<AsyncTask>,
    workers: UnboundedSender<WaitSetRunner>,
    guards: Arc<Mutex<Vec<Weak<GuardCondition>>>>,
}

/// The payload of a worker that is never run, and so the place where its entities end up.
#[derive(Default)]
pub(super) struct DivertedWorker {
    pub waitables: Mutex<Vec<Waitable>>,
    /// Wakes a wait set that has the waitables.
    pub guard: Mutex<Option<Arc<GuardCondition>>>,
}

struct RunnerChannel {
    tasks: UnboundedSender<AsyncTask>,
    waitables: UnboundedSender<Waitable>,
    payload_tasks: UnboundedSender<PayloadTask>,
    listeners: Arc<std::sync::Mutex<Vec<WeakActivityListener>>>,
}

impl Default for MainRuntime {
    fn default() -> Self {
        let ((task_sender, tasks), (worker_sender, workers)) = (unbounded(), unbounded());
        let channel = RuntimeChannel { tasks: task_sender, workers: worker_sender, guards: Arc::default() };
        Self { channel, tasks, workers }
    }
}

impl ExecutorRuntime for MainRuntime {
    fn channel(&self) -> Arc<dyn ExecutorChannel> {
        Arc::new(self.channel.clone())
    }

    fn spin(&mut self, conditions: SpinConditions) -> Vec<RclrsError> {
        let SpinConditions { options, halt_spinning, context, .. } = conditions;
        let conditions =
            WaitSetRunConditions { only_next_available_work: false, stop_time: None, context, halt_spinning };
        let mut end = OptionFuture::from(options.until_promise_resolved);
        let (mut tasks, mut running) = (FuturesUnordered::new(), FuturesUnordered::new());
        futures::executor::block_on(async {
            let ended = loop {
                futures::select! {
                    task = self.tasks.select_next_some() => tasks.push(task),
                    () = tasks.select_next_some() => {}
                    worker = self.workers.select_next_some() => running.push(worker.run(conditions.clone())),
                    worker = running.select_next_some() => break Some(worker),
                    _ = end => break None,
                }
            };
            conditions.halt_spinning.store(true, Ordering::Release);
            self.channel.wake_all_wait_sets();
            let results = ended.into_iter().chain(running.collect::<Vec<_>>().await);
            // A worker gives no result if one of its callbacks panicked.
            let error = |result: Result<(_, Result<(), _>), _>| {
                result.map_or(Some(RclrsError::PoisonedMutex), |(_, result)| result.err())
            };
            results.filter_map(error).collect()
        })
    }

    fn spin_async(
        mut self: Box<Self>,
        conditions: SpinConditions,
    ) -> BoxFuture<'static, (Box<dyn ExecutorRuntime>, Vec<RclrsError>)> {
        let (sender, spun) = oneshot::channel();
        thread::spawn(move || {
            let errors = self.spin(conditions);
            drop(sender.send((self as Box<dyn ExecutorRuntime>, errors)));
        });
        spun.map(|result| result.expect("the spinning thread panicked")).boxed()
    }
}

impl ExecutorChannel for RuntimeChannel {
    fn create_worker(&self, options: ExecutorWorkerOptions) -> Arc<dyn WorkerChannel> {
        if let Some(diverted) = options.payload.downcast_ref::<Arc<DivertedWorker>>() {
            *diverted.guard.lock() = Some(options.guard_condition);
            return diverted.clone();
        }
        self.guards.lock().push(Arc::downgrade(&options.guard_condition));
        let runner = WaitSetRunner::new(options);
        let channel = RunnerChannel {
            tasks: self.tasks.clone(),
            waitables: runner.waitable_sender(),
            payload_tasks: runner.payload_task_sender(),
            listeners: runner.activity_listeners(),
        };
        let _ = self.workers.unbounded_send(runner);
        Arc::new(channel)
    }

    fn wake_all_wait_sets(&self) {
        for guard in self.guards.lock().iter().filter_map(Weak::upgrade) {
            let _ = guard.trigger();
        }
    }
}

/// The receivers are gone only when the node has stopped spinning.
impl WorkerChannel for RunnerChannel {
    fn add_async_task(&self, task: AsyncTask) {
        let _ = self.tasks.unbounded_send(task);
    }

    fn add_to_wait_set(&self, waitable: Waitable) {
        let _ = self.waitables.unbounded_send(waitable);
    }

    fn send_payload_task(&self, task: PayloadTask) {
        let _ = self.payload_tasks.unbounded_send(task);
    }

    fn add_activity_listener(&self, listener: WeakActivityListener) {
        self.listeners.lock().unwrap_or_else(std::sync::PoisonError::into_inner).push(listener);
    }
}

/// Only services are created on this worker, so it gets no tasks and no listeners.
impl WorkerChannel for DivertedWorker {
    fn add_to_wait_set(&self, waitable: Waitable) {
        self.waitables.lock().push(waitable);
    }

    fn add_async_task(&self, _: AsyncTask) {}

    fn send_payload_task(&self, _: PayloadTask) {}

    fn add_activity_listener(&self, _: WeakActivityListener) {}
}
