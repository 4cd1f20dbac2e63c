//! The primitives that `task_state` and `pool` are written on. The race tests swap in a model checker's.

pub use std::sync::atomic::AtomicBool;

pub use parking_lot::{Condvar, Mutex, MutexGuard};

pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name("bt-worker".into()).spawn(work).map(drop)
}
