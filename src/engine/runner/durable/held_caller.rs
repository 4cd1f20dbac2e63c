//! A caller that learns of its request's acceptance only when the request is on disk.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Report};

/// Clones are the same caller. Only the tick thread has any.
#[derive(Clone)]
pub(super) struct HeldCaller(Arc<Mutex<HeldNews>>);

struct HeldNews {
    /// `None` once it has ended.
    caller: Option<Box<dyn Caller>>,
    /// Whether it was queued, and whether it has started. `None` once it is released.
    held: Option<(bool, bool)>,
}

impl HeldCaller {
    /// Takes the place of `caller`.
    pub fn hold(caller: &mut Box<dyn Caller>) -> Self {
        let held = Self(Arc::new(Mutex::new(HeldNews { caller: None, held: Some((false, false)) })));
        held.0.lock().caller = Some(std::mem::replace(caller, Box::new(held.clone())));
        held
    }

    /// Passes on what was held back.
    pub fn release(mut self) {
        let (was_queued, has_started) = self.0.lock().held.take().unwrap_or_default();
        if was_queued {
            self.queued();
        }
        if has_started {
            self.started();
        }
    }
}

impl Caller for HeldCaller {
    fn queued(&mut self) {
        match &mut *self.0.lock() {
            HeldNews { held: Some((was_queued, _)), .. } => *was_queued = true,
            HeldNews { caller: Some(caller), .. } => caller.queued(),
            _ => {}
        }
    }

    fn has_left(&self) -> bool {
        self.0.lock().caller.as_ref().is_some_and(|caller| caller.has_left())
    }

    fn started(&mut self) {
        match &mut *self.0.lock() {
            HeldNews { held: Some((_, has_started)), .. } => *has_started = true,
            HeldNews { caller: Some(caller), .. } => caller.started(),
            _ => {}
        }
    }

    fn ticked(&mut self, blackboard: &Blackboard) {
        if let HeldNews { caller: Some(caller), held: None } = &mut *self.0.lock() {
            caller.ticked(blackboard);
        }
    }

    fn ended(self: Box<Self>, report: &Report, blackboard: &Blackboard) {
        if let Some(caller) = self.0.lock().caller.take() {
            caller.ended(report, blackboard);
        }
    }
}
