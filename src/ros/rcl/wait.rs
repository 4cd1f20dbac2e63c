//! Sleeping until something arrives.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::ffi::{self, Handle, check, found, released};
use super::node::{lifecycle, middleware};
use super::{Client, HelperNode, Service, Subscription};

/// rmw_zenoh 0.2.10 and 0.10.5 sleep through whatever arrives just as a wait begins. So there, a wait looks again this often.
pub(super) static WAIT_SLICE: LazyLock<Option<Duration>> =
    LazyLock::new(|| middleware().contains("zenoh").then_some(Duration::from_millis(20)));

/// Wakes a [`WaitSet`] from another thread.
pub struct GuardCondition {
    handle: Handle<ffi::rcl_guard_condition_t>,
    _node: Arc<HelperNode>,
}

impl GuardCondition {
    /// A condition that is not triggered.
    pub fn new(node: &Arc<HelperNode>) -> Result<Self> {
        let (handle, _lock) = (Handle::default(), lifecycle());
        // SAFETY: the handle is zeroed, and the context outlives it.
        check(unsafe {
            let options = ffi::rcl_guard_condition_get_default_options();
            ffi::rcl_guard_condition_init(handle.get(), node.context.get(), options)
        })?;
        Ok(Self { handle, _node: node.clone() })
    }

    /// Ends the current wait, or else the next one. It never blocks.
    pub fn trigger(&self) {
        // SAFETY: the condition is valid, and rmw's trigger is thread-safe.
        if let Err(error) = check(unsafe { ffi::rcl_trigger_guard_condition(self.handle.get()) }) {
            log::error!("cannot wake a ROS thread: {error}");
        }
    }
}

impl Drop for GuardCondition {
    fn drop(&mut self) {
        // SAFETY: the condition is valid, and no wait borrows it.
        released(unsafe { ffi::rcl_guard_condition_fini(self.handle.get()) });
    }
}

/// Something to wait for. Give each to one [`WaitSet`] only.
#[derive(Clone, Copy)]
pub enum Waitable<'a> {
    /// A message.
    Subscription(&'a Subscription),
    /// A response.
    Client(&'a Client),
    /// A request.
    Service(&'a Service),
    /// A trigger.
    Guard(&'a GuardCondition),
    /// A change in what the node has discovered. The transport waits for this on its own node.
    Graph(&'a HelperNode),
}

impl Waitable<'_> {
    /// Which of a wait set's arrays it goes into.
    fn array(self) -> usize {
        match self {
            Self::Subscription(_) => 0,
            Self::Guard(_) | Self::Graph(_) => 1,
            Self::Client(_) => 2,
            Self::Service(_) => 3,
        }
    }
}

/// Lets one thread wait for many sources.
pub struct WaitSet {
    handle: Handle<ffi::rcl_wait_set_t>,
    sizes: [usize; 4],
    _node: Arc<HelperNode>,
}

impl WaitSet {
    /// An empty set.
    pub fn new(node: &Arc<HelperNode>) -> Result<Self> {
        let (handle, _lock) = (Handle::default(), lifecycle());
        // SAFETY: the handle is zeroed, and the context outlives it.
        check(unsafe {
            ffi::rcl_wait_set_init(handle.get(), 0, 1, 0, 0, 0, 0, node.context.get(), ffi::allocator())
        })?;
        Ok(Self { handle, sizes: [0, 1, 0, 0], _node: node.clone() })
    }

    /// Sleeps until a source is ready or `timeout` has passed, and returns for each whether it is
    /// ready. A source stays ready until all that it holds is taken; a trigger is reported once.
    pub fn wait(&mut self, sources: &[Waitable<'_>], timeout: Option<Duration>) -> Result<Vec<bool>> {
        let Some(slice) = *WAIT_SLICE else { return self.wait_once(sources, timeout) };
        let began = Instant::now();
        loop {
            let left = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(began.elapsed()));
            let ready = self.wait_once(sources, Some(left.min(slice)))?;
            if left <= slice || ready.contains(&true) {
                return Ok(ready);
            }
        }
    }

    fn wait_once(&mut self, sources: &[Waitable<'_>], timeout: Option<Duration>) -> Result<Vec<bool>> {
        let mut sizes = [0; 4];
        sources.iter().for_each(|source| sizes[source.array()] += 1);
        let nanos = timeout.map_or(-1, |timeout| timeout.as_nanos().try_into().unwrap_or(i64::MAX));
        let set = self.handle.get();
        // SAFETY: the set has room for the sources, which are valid and borrowed until the last read.
        // Each index is one that rcl gave, and the pointers left behind are cleared before the next wait.
        unsafe {
            if sizes != self.sizes {
                check(ffi::rcl_wait_set_resize(set, sizes[0], sizes[1], 0, sizes[2], sizes[3], 0))?;
                self.sizes = sizes;
            }
            check(ffi::rcl_wait_set_clear(set))?;
            let mut indices = vec![0; sources.len()];
            for (source, index) in sources.iter().zip(&mut indices) {
                check(match source {
                    Waitable::Subscription(one) => {
                        ffi::rcl_wait_set_add_subscription(set, one.entity.get(), index)
                    }
                    Waitable::Client(one) => ffi::rcl_wait_set_add_client(set, one.entity.get(), index),
                    Waitable::Service(one) => ffi::rcl_wait_set_add_service(set, one.entity.get(), index),
                    Waitable::Guard(one) => {
                        ffi::rcl_wait_set_add_guard_condition(set, one.handle.get(), index)
                    }
                    Waitable::Graph(node) => {
                        let changed = ffi::rcl_node_get_graph_guard_condition(node.handle.get());
                        ffi::rcl_wait_set_add_guard_condition(set, changed, index)
                    }
                })?;
            }
            found(ffi::rcl_wait(set, nanos), ffi::RCL_RET_TIMEOUT)?;
            let is_ready = |(source, index): (&Waitable<'_>, usize)| match source {
                Waitable::Subscription(_) => !(*(*set).subscriptions.add(index)).is_null(),
                Waitable::Guard(_) | Waitable::Graph(_) => !(*(*set).guard_conditions.add(index)).is_null(),
                Waitable::Client(_) => !(*(*set).clients.add(index)).is_null(),
                Waitable::Service(_) => !(*(*set).services.add(index)).is_null(),
            };
            Ok(sources.iter().zip(indices).map(is_ready).collect())
        }
    }
}

impl Drop for WaitSet {
    fn drop(&mut self) {
        // SAFETY: the set is valid, and finalising it touches none of the sources.
        released(unsafe { ffi::rcl_wait_set_fini(self.handle.get()) });
    }
}
