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
mod outstanding;
mod own_names;
mod pool;
mod service;
pub mod tf;
mod topic;
pub mod transport;
pub mod type_name;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Duration;

pub use action::{GoalEnd, GoalJournal, JournalEntry, OpenGoal};
use anyhow::Result;
pub use context::CommsTimeouts;
pub use error::{ErrorCode, RosError};
pub use own_names::{OwnRequest, OwnSender};
use parking_lot::Mutex;

use crate::engine::run_handle::{RunHandle, RunSet, RunTime};
use crate::model::clock::Clock;
use action::ActionClient;
use context::CommsContext;
use service::ServiceClient;
use tf::TfListener;
use topic::{QueuedPublisher, TopicCache};
use transport::{Address, GoalId, NameKind, Qos, Transport};

/// What the ROS leaves of every tree share. Clones are cheap. Give one to the runner, as its
/// [`OutstandingWork`](crate::runner::OutstandingWork), and [`close`](Comms::close) it at the end.
#[derive(Clone)]
pub struct Comms {
    context: Arc<CommsContext>,
    own_names: Arc<own_names::OwnNames>,
    group: usize,
    /// The run whose leaves use this clone.
    run: RunHandle,
}

/// A client, subscription or publisher. It exists in the middleware only once it has been opened.
trait Entity: Send + Sync + 'static {
    fn address(&self) -> &Address;

    /// Has it created, unless it already is. This does not wait.
    fn open(self: &Arc<Self>);

    /// Whether it is a client that cannot reach a server now.
    fn lacks_server(&self) -> bool {
        false
    }
}

impl Comms {
    /// `steady` is real time, and `tree_clock` is the clock that trees follow.
    pub fn new(transport: Arc<dyn Transport>, steady: Arc<dyn Clock>, tree_clock: Arc<dyn Clock>) -> Self {
        let (timeouts, is_abandoned, halted_goals, journal, pool) = Default::default();
        let on_change = Mutex::new(Waker::noop().clone());
        let context = CommsContext {
            transport,
            steady,
            tree_clock,
            timeouts,
            is_abandoned,
            halted_goals,
            journal,
            pool,
            on_change,
        };
        Self { context: Arc::new(context), own_names: Arc::default(), group: 0, run: RunHandle::default() }
    }

    /// A clone whose leaves use the channels of another [group](Address::group).
    pub fn in_group(&self, group: usize) -> Self {
        Self { group, ..self.clone() }
    }

    /// Applies to later waits.
    pub fn set_timeouts(&self, timeouts: CommsTimeouts) {
        *self.context.timeouts.lock() = timeouts;
    }

    /// Notes each goal in `journal` from now on, and takes over the goals that an earlier process has left `open`
    /// as halted goals. Call it once, before any goal is sent.
    pub fn keep_journal(&self, journal: Arc<dyn GoalJournal>, open: &[OpenGoal]) {
        self.context.journal.get_or_init(|| journal);
        for goal in open {
            let address =
                Address { name: goal.action.clone(), type_name: goal.type_name.clone(), group: self.group };
            let create = |address| ActionClient::new(&self.context, address);
            self.context.pool.actions.get(address, None, create).adopt(goal);
        }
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
        let left = self.context.halted_goals.pending(&RunSet::ALL);
        match left.sentences().next() {
            None => Ok(message),
            Some(left) => {
                Err(format!("{message}; their servers are still in the graph, so these stay: {left}"))
            }
        }
    }

    /// Cancels every goal, wanted or not, and sends no more. For a shutdown in which the tree cannot be halted.
    pub fn cancel_all(&self) {
        self.context.is_abandoned.store(true, Ordering::SeqCst);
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

    /// Releases the entities that are kept only because a later run may name them again.
    pub fn release_unused(&self) {
        self.context.pool.clear();
    }

    /// Stops following goals and calls, so that each entity is released with the last tree that holds it.
    pub fn close(&self) {
        let pool = &self.context.pool;
        pool.actions.all().iter().for_each(|client| client.close());
        pool.services.all().iter().for_each(|client| client.close());
        pool.publishers.all().iter().for_each(|publisher| publisher.close());
        pool.clear();
    }

    fn new_goal_id(&self) -> GoalId {
        self.context.transport.new_goal_id()
    }

    /// The steady time, as the leaves' run sees it.
    fn now(&self) -> RunTime {
        self.run.time(self.context.steady.now())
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
}
