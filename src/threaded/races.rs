//! Model checks of the halt, finish and restart races: `flight` and `pool`, compiled again on
//! shuttle's primitives. Timeouts never fire there, so a lost wake-up shows as a deadlock.

#![allow(clippy::duplicate_mod, dead_code, reason = "the same source on other primitives")]

#[path = "flight.rs"]
mod flight;
#[path = "pool.rs"]
mod pool;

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

use self::flight::{End, Flight};
use self::pool::{Pool, Task};
use self::sync::AtomicBool;
use crate::blackboard::{Blackboard, Scope};
use crate::tree::Status;
use crate::value::Path;

fn success() -> (End, bool) {
    (End::Outcome(Ok(Status::Success)), false)
}

fn await_halt(flight: &Flight) {
    while !flight.is_halted() {
        flight.doze(Instant::now());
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
        let (flight, motor) = (Arc::new(Flight::default()), Arc::new(AtomicBool::new(false)));
        let (its_flight, its_motor) = (flight.clone(), motor.clone());
        thread::spawn(move || {
            let body = || {
                its_motor.store(true, SeqCst);
                await_halt(&its_flight);
                success()
            };
            assert!(!its_flight.fly(body, || its_motor.store(false, SeqCst)));
        });
        assert!(flight.halt());
        motor.store(false, SeqCst);
        assert!(flight.join(Instant::now()));
        assert!(!motor.load(SeqCst));
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn a_body_that_finishes_as_it_is_halted_gives_all_its_news_or_none() {
    let scenario = || {
        let slot = Blackboard::default().resolve(Scope::ROOT, &Path::parse("x").unwrap());
        let flight = Arc::new(Flight::default());
        let its_flight = flight.clone();
        let worker = thread::spawn(move || {
            let body = || {
                its_flight.post(slot, 1.into());
                success()
            };
            its_flight.fly(body, || {})
        });
        let in_time = flight.halt();
        assert!(flight.join(Instant::now()));
        let news = flight.take_news().unwrap_or_default();
        assert_eq!((news.outputs.len(), news.end.is_some()), (usize::from(!in_time), !in_time));
        assert_eq!(worker.join().unwrap(), !in_time);
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn an_end_is_collected_exactly_once_whenever_ticks_look() {
    let scenario = || {
        let flight = Arc::new(Flight::default());
        let its_flight = flight.clone();
        let worker = thread::spawn(move || its_flight.fly(success, || {}));
        let ended = || usize::from(flight.take_news().is_some_and(|news| news.end.is_some()));
        let early = ended() + ended();
        assert!(worker.join().unwrap());
        assert_eq!(early + ended(), 1);
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn a_wake_is_never_lost() {
    let scenario = || {
        let (flight, ready) = (Arc::new(Flight::default()), Arc::new(AtomicBool::new(false)));
        let (waker, its_ready) = (Waker::from(flight.clone()), ready.clone());
        thread::spawn(move || {
            its_ready.store(true, SeqCst);
            waker.wake();
        });
        while !ready.load(SeqCst) {
            flight.doze(Instant::now());
        }
    };
    shuttle::check_dfs(scenario, None);
}

#[test]
fn a_restarted_leaf_never_overlaps_its_old_body_or_that_bodys_override() {
    sample(|| {
        let (pool, owner) = (Pool::new(Duration::ZERO), Arc::new(AtomicUsize::new(0)));
        for round in 1..=3 {
            let flight = Arc::new(Flight::default());
            let (its_flight, owner) = (flight.clone(), owner.clone());
            pool.submit([Box::new(move |_| {
                let body = || {
                    assert_eq!(owner.swap(round, SeqCst), 0);
                    await_halt(&its_flight);
                    success()
                };
                its_flight.fly(body, || assert_eq!(owner.swap(0, SeqCst), round));
            }) as Task]);
            flight.halt();
            assert!(flight.join(Instant::now()));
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
fn an_idle_thread_is_reused_and_later_retires() {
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
    let patient = Pool::new(Duration::from_secs(600));
    let first = thread_of(&patient);
    await_idle(&patient, 1);
    assert_eq!(thread_of(&patient), first);

    // A thread's locals are dropped when it ends, which disconnects the channel.
    thread_local!(static ALIVE: std::cell::Cell<Option<std::sync::mpsc::Sender<()>>> = const { std::cell::Cell::new(None) });
    let (hasty, (alive, ended)) = (Pool::new(Duration::from_millis(1)), std::sync::mpsc::channel());
    hasty.submit([Box::new(move |_| ALIVE.set(Some(alive))) as Task]);
    assert_eq!(
        ended.recv_timeout(Duration::from_secs(60)),
        Err(std::sync::mpsc::RecvTimeoutError::Disconnected)
    );
    assert_eq!(hasty.idle_threads(), 0);
}
