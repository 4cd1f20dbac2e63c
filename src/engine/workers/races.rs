//! Model checks of the halt, finish and restart races: `task_state` and `pool`, compiled again on
//! shuttle's primitives. Timeouts never fire there, so a lost wake-up shows as a deadlock.

#![allow(clippy::duplicate_mod, dead_code, reason = "the same source on other primitives")]

#[path = "pool.rs"]
mod pool;
#[path = "task_state.rs"]
mod task_state;

/// shuttle's primitives behind parking_lot's interface.
mod sync {
    use std::ops::{Deref, DerefMut};

    pub use shuttle::sync::atomic::AtomicBool;

    #[derive(Default)]
    pub struct Mutex<T>(shuttle::sync::Mutex<T>);
    pub struct MutexGuard<'a, T>(Option<shuttle::sync::MutexGuard<'a, T>>);
    #[derive(Default)]
    pub struct Condvar(shuttle::sync::Condvar);
    pub struct Woken;

    impl<T> Mutex<T> {
        pub fn lock(&self) -> MutexGuard<'_, T> {
            MutexGuard(self.0.lock().ok())
        }
    }

    impl<T> Deref for MutexGuard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            self.0.as_ref().unwrap()
        }
    }

    impl<T> DerefMut for MutexGuard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            self.0.as_mut().unwrap()
        }
    }

    impl Condvar {
        pub fn new() -> Self {
            Self::default()
        }

        pub fn wait_until<T>(&self, guard: &mut MutexGuard<T>, _: std::time::Instant) -> Woken {
            guard.0 = self.0.wait(guard.0.take().unwrap()).ok();
            Woken
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }

        pub fn notify_all(&self) {
            self.0.notify_all();
        }
    }

    impl Woken {
        pub fn timed_out(&self) -> bool {
            false
        }
    }

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
        shuttle::thread::spawn(work);
        Ok(())
    }
}

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::{Duration, Instant};

use shuttle::sync::Barrier;
use shuttle::sync::atomic::AtomicUsize;
use shuttle::thread;

use self::pool::{Pool, Task};
use self::sync::AtomicBool;
use self::task_state::{TaskEnd, TaskState};
use crate::engine::blackboard::{Blackboard, Scope};
use crate::model::status::Status;
use crate::model::value::Path;

fn success() -> (TaskEnd, bool) {
    (TaskEnd::Outcome(Ok(Status::Success)), false)
}

fn await_halt(task_state: &TaskState) {
    while !task_state.is_halted() {
        task_state.wait(Instant::now());
    }
}

/// For scenarios with too many schedules to try them all.
fn sample(scenario: impl Fn() + Send + Sync + 'static) {
    let scheduler = shuttle::scheduler::RandomScheduler::new_from_seed(1, 3000);
    shuttle::Runner::new(scheduler, shuttle::Config::new()).run(scenario);
}

#[test]
fn a_halt_at_any_moment_leaves_the_motor_stopped() {
    let scenario = || {
        let (task_state, motor) = (Arc::new(TaskState::default()), Arc::new(AtomicBool::new(false)));
        let (worker_state, worker_motor) = (task_state.clone(), motor.clone());
        thread::spawn(move || {
            let body = || {
                worker_motor.store(true, SeqCst);
                await_halt(&worker_state);
                success()
            };
            assert!(!run(&worker_state, body, || worker_motor.store(false, SeqCst)));
        });
        assert!(task_state.halt());
        motor.store(false, SeqCst);
        assert!(task_state.join(Instant::now()));
        assert!(!motor.load(SeqCst));
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn a_body_that_finishes_as_it_is_halted_delivers_all_its_updates_or_none() {
    let scenario = || {
        let slot = Blackboard::default().resolve(Scope::ROOT, &Path::parse("x").unwrap());
        let task_state = Arc::new(TaskState::default());
        let worker_state = task_state.clone();
        let worker = thread::spawn(move || {
            let body = || {
                worker_state.post(slot, 1.into());
                success()
            };
            run(&worker_state, body, || {})
        });
        let in_time = task_state.halt();
        assert!(task_state.join(Instant::now()));
        let updates = task_state.take_updates().unwrap_or_default();
        assert_eq!((updates.outputs.len(), updates.end.is_some()), (usize::from(!in_time), !in_time));
        assert_eq!(worker.join().unwrap(), !in_time);
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn an_end_is_collected_exactly_once_whenever_ticks_poll() {
    let scenario = || {
        let task_state = Arc::new(TaskState::default());
        let worker_state = task_state.clone();
        let worker = thread::spawn(move || run(&worker_state, success, || {}));
        let ended = || usize::from(task_state.take_updates().is_some_and(|updates| updates.end.is_some()));
        let early = ended() + ended();
        assert!(worker.join().unwrap());
        assert_eq!(early + ended(), 1);
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn a_wake_is_never_lost() {
    let scenario = || {
        let (task_state, ready) = (Arc::new(TaskState::default()), Arc::new(AtomicBool::new(false)));
        let (waker, worker_ready) = (Waker::from(task_state.clone()), ready.clone());
        thread::spawn(move || {
            worker_ready.store(true, SeqCst);
            waker.wake();
        });
        while !ready.load(SeqCst) {
            task_state.wait(Instant::now());
        }
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn a_restarted_leaf_never_overlaps_its_old_body_or_that_bodys_override() {
    sample(|| {
        let (pool, owner) = (Pool::new(Duration::ZERO), Arc::new(AtomicUsize::new(0)));
        for round in 1..=3 {
            let task_state = Arc::new(TaskState::default());
            let (worker_state, owner) = (task_state.clone(), owner.clone());
            pool.submit([Box::new(move |_| {
                let body = || {
                    assert_eq!(owner.swap(round, SeqCst), 0);
                    await_halt(&worker_state);
                    success()
                };
                run(&worker_state, body, || assert_eq!(owner.swap(0, SeqCst), round));
            }) as Task]);
            task_state.halt();
            assert!(task_state.join(Instant::now()));
        }
    });
}

#[test]
fn no_task_waits_for_another() {
    sample(|| {
        let pool = Pool::new(Duration::ZERO);
        for batches in [[2, 1], [1, 3]] {
            let all = Arc::new(Barrier::new(batches[0] + batches[1] + 1));
            let task = |_| {
                let all = all.clone();
                Box::new(move |_| _ = all.wait()) as Task
            };
            batches.into_iter().for_each(|count| pool.submit((0..count).map(task)));
            all.wait();
        }
    });
}

/// On real threads and real time.
#[test]
fn an_idle_thread_is_reused_and_later_exits() {
    use super::pool::Pool;

    let await_idle = |pool: &Pool, count| {
        let start = Instant::now();
        while pool.idle_threads() != count {
            assert!(start.elapsed() < Duration::from_secs(60));
            std::thread::yield_now();
        }
    };
    let thread_of = |pool: &Pool| {
        let (sender, receiver) = std::sync::mpsc::channel();
        pool.submit([Box::new(move |_| sender.send(std::thread::current().id()).unwrap()) as Task]);
        receiver.recv().unwrap()
    };
    let long_lived = Pool::new(Duration::from_secs(600));
    let first = thread_of(&long_lived);
    await_idle(&long_lived, 1);
    assert_eq!(thread_of(&long_lived), first);

    // A thread's locals are dropped when it ends, which disconnects the channel.
    thread_local!(static ALIVE: std::cell::Cell<Option<std::sync::mpsc::Sender<()>>> = const { std::cell::Cell::new(None) });
    let (short_lived, (alive, ended)) = (Pool::new(Duration::from_millis(1)), std::sync::mpsc::channel());
    short_lived.submit([Box::new(move |_| ALIVE.set(Some(alive))) as Task]);
    assert_eq!(
        ended.recv_timeout(Duration::from_secs(60)),
        Err(std::sync::mpsc::RecvTimeoutError::Disconnected)
    );
    assert_eq!(short_lived.idle_threads(), 0);
}

/// What a worker does with a task. Returns whether there is a result to collect.
fn run(task: &TaskState, body: impl FnOnce() -> (TaskEnd, bool), stop: impl FnOnce()) -> bool {
    task.begin() && {
        let (end, ended_early) = body();
        task.finish(end, ended_early, stop)
    }
}
