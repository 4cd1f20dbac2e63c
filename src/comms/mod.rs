//! ROS behaviour with no ROS library: calls, goals and topics, and the leaves that use them.
//!
//! All of it reaches a middleware only through a [`Transport`], and reads the time only from the clocks
//! that it is given. So the same code runs on a robot, in `bt test` and in the fault simulator.

mod action;
mod availability;
mod context;
mod error;
pub mod leaves;
pub mod names;
mod pool;
mod service;
pub mod tf;
mod topic;
pub mod transport;
pub mod type_name;

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use anyhow::Result;
pub use context::CommsTimeouts;
pub use error::{ErrorCode, RosError};
use parking_lot::Mutex;

use crate::engine::runner::{OutstandingWork, Pending};
use crate::model::clock::Clock;
use action::ActionClient;
use context::CommsContext;
use service::ServiceClient;
use tf::TfListener;
use topic::{QueuedPublisher, TopicCache};
use transport::{Address, NameKind, Qos, Transport};

/// What the ROS leaves of every tree share. Clones are cheap. Give one to the runner, as its
/// [`OutstandingWork`], and [`close`](Comms::close) it at the end.
#[derive(Clone)]
pub struct Comms {
    context: Arc<CommsContext>,
    /// The services and actions that run a tree on this node.
    own_names: Arc<Mutex<Vec<String>>>,
    group: usize,
}

/// A client, subscription or publisher. It exists in the middleware only once it has been opened.
trait Entity: Send + Sync + 'static {
    fn address(&self) -> &Address;

    /// Has it created, unless it already is. This does not wait.
    fn open(self: &Arc<Self>);
}

impl Comms {
    /// The services and the action by which every node runs trees. See [`Comms::add_own_name`].
    pub const RUN_NAMES: [&str; 3] = ["~/run", "~/start", "~/execute"];

    /// `steady` is real time, and `tree_clock` is the clock that trees follow.
    pub fn new(transport: Arc<dyn Transport>, steady: Arc<dyn Clock>, tree_clock: Arc<dyn Clock>) -> Self {
        let (timeouts, run, halted_goals, pool) = Default::default();
        let on_change = Mutex::new(Waker::noop().clone());
        let context =
            CommsContext { transport, steady, tree_clock, timeouts, run, halted_goals, pool, on_change };
        Self { context: Arc::new(context), own_names: Arc::default(), group: 0 }
    }

    /// A clone whose leaves use the channels of another [group](Address::group).
    pub fn in_group(&self, group: usize) -> Self {
        Self { group, ..self.clone() }
    }

    /// Applies to later waits.
    pub fn set_timeouts(&self, timeouts: CommsTimeouts) {
        *self.context.timeouts.lock() = timeouts;
    }

    /// Notes the full name of a service or action that runs a tree on this node. A leaf that
    /// calls it fails with `invalid`, since it would wait for its own run to end.
    pub fn add_own_name(&self, full_name: &str) {
        self.own_names.lock().push(full_name.into());
    }

    /// Writes off the halted goals whose servers are gone. It is an error if any other goal is left.
    pub fn acknowledge(&self) -> Result<String, String> {
        let goals: Vec<_> =
            self.context.pool.actions.all().iter().flat_map(ActionClient::write_off).collect();
        let mut message = "no goal has a server that is gone".into();
        if !goals.is_empty() {
            message = format!("written off: {}", goals.join(", "));
            log::warn!("Goals were {message}. Each is still cancelled if its server returns.");
        }
        let left = self.context.halted_goals.pending(0);
        match left.sentences().next() {
            None => Ok(message),
            Some(left) => {
                Err(format!("{message}; their servers are still in the graph, so these stay: {left}"))
            }
        }
    }

    /// Cancels every goal, wanted or not, and sends no more. For a shutdown in which the tree cannot be halted.
    pub fn cancel_all(&self) {
        self.context.run.lock().is_abandoned = true;
        self.context
            .pool
            .actions
            .all()
            .iter()
            .for_each(|client| client.cancel_all(&action::shutdown_error()));
    }

    /// Holds no message for its subscribers for longer than `time` from now.
    pub fn release_held_within(&self, time: Duration) {
        let time = self.context.steady.now() + time;
        self.context.pool.publishers.all().iter().for_each(|publisher| publisher.release_by(time));
    }

    /// Whether a server in reach may still be running a halted goal.
    pub fn has_reachable_halted_goal(&self) -> bool {
        self.context.pool.actions.all().iter().any(ActionClient::has_reachable_halted_goal)
    }

    /// Stops following goals and calls, so that each entity is released with the last tree that holds it.
    pub fn close(&self) {
        let pool = &self.context.pool;
        pool.actions.all().iter().for_each(|client| client.close());
        pool.services.all().iter().for_each(|client| client.close());
        pool.publishers.all().iter().for_each(|publisher| publisher.close());
        pool.clear();
    }

    /// The time that leaves' timeouts count, which stands still during a pause.
    fn unpaused_time(&self) -> Duration {
        self.context.now().unpaused
    }

    /// Whether the run is paused. If so, `waker` is woken when it goes on.
    fn wake_on_resume(&self, waker: Waker) -> bool {
        let mut run = self.context.run.lock();
        let is_paused = run.paused_at.is_some();
        run.on_resume.extend(is_paused.then_some(waker));
        is_paused
    }

    fn refuse_own_name(&self, entity: &impl Entity) -> Result<(), RosError> {
        let name = &entity.address().name;
        if self.own_names.lock().contains(name) {
            let advice = "is served by this node, which runs one tree at a time; use a SubTree instead";
            return Err(ErrorCode::Invalid.because(format!("`{name}` {advice}")));
        }
        Ok(())
    }

    fn address(&self, name: &str, kind: NameKind, type_name: &str) -> Result<Address> {
        Ok(Address {
            name: self.context.transport.resolve(name, kind)?,
            type_name: type_name.into(),
            group: self.group,
        })
    }

    fn service(&self, name: &str, type_name: &str) -> Result<Arc<ServiceClient>> {
        let create = |address| ServiceClient::new(&self.context, address);
        Ok(self.context.pool.services.get(self.address(name, NameKind::Service, type_name)?, None, create))
    }

    fn action(&self, name: &str, type_name: &str) -> Result<Arc<ActionClient>> {
        let create = |address| ActionClient::new(&self.context, address);
        let address = self.address(name, NameKind::Service, type_name)?;
        names::check_action(&address.name)?;
        Ok(self.context.pool.actions.get(address, None, create))
    }

    /// With no `qos`, it receives from every kind of publisher.
    fn topic(&self, name: &str, type_name: &str, qos: Option<Qos>) -> Result<Arc<TopicCache>> {
        Ok(self.topic_at(self.address(name, NameKind::Topic, type_name)?, qos))
    }

    fn topic_at(&self, address: Address, qos: Option<Qos>) -> Arc<TopicCache> {
        self.context.pool.topics.get(address, qos, |address| TopicCache::new(&self.context, address, qos))
    }

    fn publisher(&self, name: &str, type_name: &str, qos: Qos) -> Result<Arc<QueuedPublisher>> {
        let create = |address| QueuedPublisher::new(&self.context, address, qos);
        Ok(self.context.pool.publishers.get(
            self.address(name, NameKind::Topic, type_name)?,
            Some(qos),
            create,
        ))
    }

    fn tf_listener(&self) -> Result<Arc<TfListener>> {
        let [moving, fixed] = tf::TOPICS.map(|name| self.address(name, NameKind::Topic, tf::MESSAGE_TYPE));
        let fixed = fixed?;
        Ok(self.context.pool.tf.get(moving?, None, |moving| TfListener::new(&self.context, [moving, fixed])))
    }

    fn withdraw_calls(&self, all: bool) {
        self.context.pool.services.all().iter().for_each(|client| client.withdraw(all));
    }
}

impl OutstandingWork for Comms {
    fn attach(&self, waker: Waker) {
        *self.context.on_change.lock() = waker;
    }

    fn begin_run(&self) {
        let mut run = self.context.run.lock();
        (run.number, run.is_ending) = (run.number + 1, false);
    }

    fn pause(&self) {
        let mut run = self.context.run.lock();
        run.paused_at.get_or_insert_with(|| self.context.steady.now());
        run.resuming_since = None;
        drop(run);
        self.context.pool.actions.all().iter().for_each(ActionClient::pause);
        self.context.pool.publishers.all().iter().for_each(|publisher| publisher.set_paused(true));
    }

    fn begin_resume(&self) {
        self.context.run.lock().resuming_since = Some(self.context.steady.now());
        // For the renewals that were queued before the pause.
        self.context.pool.services.all().iter().for_each(|client| client.wake());
    }

    fn resume(&self) {
        let mut run = self.context.run.lock();
        run.resuming_since = None;
        let Some(since) = run.paused_at.take() else { return };
        run.paused_for += self.context.steady.now().saturating_sub(since);
        let waiting = std::mem::take(&mut run.on_resume);
        drop(run);
        waiting.into_iter().for_each(Waker::wake);
        let pool = &self.context.pool;
        pool.actions.all().iter().for_each(|client| client.wake());
        pool.services.all().iter().for_each(|client| client.wake());
        pool.publishers.all().iter().for_each(|publisher| publisher.set_paused(false));
    }

    fn stop_run(&self) {
        self.context.run.lock().is_ending = true;
        self.withdraw_calls(false);
    }

    fn discard_held_messages(&self, of_all_runs: bool) {
        let run = (!of_all_runs).then(|| self.context.run.lock().number);
        self.context.pool.publishers.all().iter().for_each(|publisher| publisher.discard_held(run));
    }

    fn end_run(&self) {
        self.withdraw_calls(true);
    }

    fn has_blocked_goal(&self) -> bool {
        self.context.pool.actions.all().iter().any(ActionClient::has_blocked_goal)
    }

    fn server_timeout(&self) -> Duration {
        self.context.server_timeout()
    }

    fn pending(&self) -> Pending {
        fn names<T: Entity>(entities: Vec<Arc<T>>, test: fn(&T) -> bool) -> Vec<String> {
            entities
                .iter()
                .filter(|entity| test(entity))
                .map(|entity| entity.address().name.clone())
                .collect()
        }
        let pool = &self.context.pool;
        let (run, is_paused) = {
            let run = self.context.run.lock();
            (run.number, run.paused_at.is_some())
        };
        Pending {
            finishing: pool
                .actions
                .all()
                .iter()
                .filter(|_| is_paused)
                .flat_map(ActionClient::finishing)
                .collect(),
            unanswered: names(pool.services.all(), ServiceClient::has_unanswered),
            unsent: names(pool.publishers.all(), QueuedPublisher::is_sending),
            ..self.context.halted_goals.pending(run)
        }
    }
}
