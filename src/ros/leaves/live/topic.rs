//! `Publish` and `ReadTopic`, which answer at once, on the tick thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::peer::Peer;
use super::{Reads, conclude_tick, fault, nonzero};
use crate::clock::Clock;
use crate::ros::dynamic::{MessageType, Qos};
use crate::ros::leaves::filter::Filter;
use crate::ros::leaves::ports::{Delivery, PublishPorts, ReadPorts, TopicPorts};
use crate::ros::link::{Code, Fault, Link, Listener, Outlet, Tap};
use crate::tree::{Behavior, Board, Frame, Ports, Status};
use crate::value::Value;

/// How many messages the middleware keeps for a leaf.
const DEPTH: usize = 100;

impl From<Delivery> for Qos {
    fn from(Delivery { reliable, latched }: Delivery) -> Self {
        Self { reliable, latched, depth: DEPTH }
    }
}

pub(super) fn listener(ports: &mut Ports, topic: &TopicPorts, link: &Arc<Link>) -> Result<Peer<Listener>> {
    let (link, ty, qos) = (link.clone(), MessageType::load(&topic.interface.name)?, topic.qos.map(Qos::from));
    Ok(Peer::new(ports, ("topic_name", &topic.name), move |name| link.listener(name, &ty, qos)))
}

/// Holds the first message that passes a filter, until it is taken.
pub(super) struct Catch {
    clock: Arc<dyn Clock>,
    state: Mutex<CatchState>,
}

struct CatchState {
    filter: Option<Filter>,
    caught: Option<Result<Value, Fault>>,
}

impl Catch {
    /// With no filter, any message passes.
    pub fn new(filter: Option<Filter>, link: &Link) -> Arc<Self> {
        let state = Mutex::new(CatchState { filter, caught: None });
        Arc::new(Self { clock: link.clock().clone(), state })
    }

    /// The message that is held, or why one could not be tested.
    pub fn take(&self) -> Option<Result<Value, Fault>> {
        self.state.lock().caught.take()
    }
}

/// Shows a [`Catch`] the messages of one topic, until it is dropped.
pub(super) struct Hook(Arc<Catch>);

impl Hook {
    pub fn new(catch: &Arc<Catch>, listener: &Listener) -> Arc<Self> {
        let hook = Arc::new(Self(catch.clone()));
        listener.tap(Arc::<Self>::downgrade(&hook));
        hook
    }
}

impl Tap for Hook {
    fn hear(&self, message: &Value) {
        let mut state = self.0.state.lock();
        if state.caught.is_none() {
            let passes =
                state.filter.as_mut().map_or(Ok(true), |filter| filter.matches(message, &*self.0.clock));
            let passes = passes.context("the test of a message failed").map_err(fault);
            state.caught = passes.map(|passes| passes.then(|| message.clone())).transpose();
        }
    }
}

pub(super) struct Publish {
    ports: PublishPorts,
    outlet: Peer<Outlet>,
    reads: Reads,
}

impl Publish {
    pub fn new(ports: &mut Ports, link: &Arc<Link>) -> Result<Self> {
        let declared = PublishPorts::declare(ports)?;
        let (link, ty) = (link.clone(), MessageType::load(&declared.topic.interface.name)?);
        let qos = match declared.topic.qos {
            Some(Delivery { latched: true, .. }) => Qos::LATCHED,
            other => other.map_or(Qos::reliable(DEPTH), Qos::from),
        };
        let outlet =
            Peer::new(ports, ("topic_name", &declared.topic.name), move |name| link.outlet(name, &ty, qos));
        Ok(Self { ports: declared, outlet, reads: Reads::of(ports) })
    }

    fn publish(&self, board: &Board) -> Result<()> {
        let outlet = self.outlet.get(board.get(&self.ports.topic.name)?)?;
        Ok(outlet.publish(board.fill(&self.ports.message)?)?)
    }
}

impl Behavior for Publish {
    fn tick(&mut self, _: &mut Frame, board: &mut Board) -> Result<Status> {
        self.reads.require(board)?;
        let result = self.publish(board).map_err(fault);
        conclude_tick(board, &self.ports.topic.error, result)
    }
}

pub(super) struct ReadTopic {
    ports: ReadPorts,
    listener: Peer<Listener>,
    latch: Option<Arc<Catch>>,
    /// The topic that the latch is hooked to.
    hooked: Option<(Arc<Listener>, Arc<Hook>)>,
    /// The message that was written last, and the version that this gave its entry.
    written: Option<(Value, u64)>,
    /// The fault for an old message, kept with the name and limit that it tells of.
    stale: Option<(Arc<str>, Duration, Fault)>,
    _demand: Option<Arc<()>>,
}

impl ReadTopic {
    pub fn new(ports: &mut Ports, link: &Arc<Link>) -> Result<Self> {
        let mut declared = ReadPorts::declare(ports);
        let listener = listener(ports, &declared.topic, link)?;
        let latch = declared.latch_if.take().map(|filter| Catch::new(Some(filter), link));
        let known = listener.current();
        let _demand = known.as_ref().filter(|_| declared.wait_for_publisher).map(|known| known.demand());
        let mut leaf =
            Self { ports: declared, listener, latch, hooked: None, written: None, stale: None, _demand };
        known.inspect(|known| leaf.hook(known));
        Ok(leaf)
    }

    fn hook(&mut self, listener: &Arc<Listener>) {
        if let Some(latch) = &self.latch
            && self.hooked.as_ref().is_none_or(|(hooked, _)| !Arc::ptr_eq(hooked, listener))
        {
            self.hooked = None;
            latch.take();
            self.hooked = Some((listener.clone(), Hook::new(latch, listener)));
        }
    }

    fn read(&mut self, name: Arc<str>, max_age: Option<Duration>) -> Result<Value, Fault> {
        let listener = self.listener.get(name.clone()).map_err(fault)?;
        self.hook(&listener);
        if let Some(caught) = self.latch.as_ref().and_then(|latch| latch.take()) {
            return caught;
        }
        let heard = listener.newest().ok_or_else(|| listener.silence())?;
        let Some(limit) = max_age.filter(|limit| listener.age(&heard) > *limit) else {
            return Ok(heard.message);
        };
        self.stale.take_if(|(topic, age, _)| (&*topic, *age) != (&name, limit));
        let (.., stale) = self.stale.get_or_insert_with(|| {
            let (topic, ms) = (listener.name(), limit.as_millis());
            let reason = format!("the last message on `{topic}` is more than {ms} ms old");
            (name, limit, Code::Timeout.because(reason))
        });
        Err(stale.clone())
    }

    /// Leaves an entry alone that still holds this very message, so that a write means a new one.
    fn write(&mut self, message: Value, board: &mut Board) -> Result<()> {
        let Some(slot) = self.ports.message.slot() else { return Ok(()) };
        let is_same = |old: &Value| {
            old.as_record().map(std::ptr::from_ref) == message.as_record().map(std::ptr::from_ref)
        };
        if !self
            .written
            .as_ref()
            .is_some_and(|(old, version)| is_same(old) && *version == board.blackboard.version(slot))
        {
            board.set(&self.ports.message, message.clone())?;
            self.written = Some((message, board.blackboard.version(slot)));
        }
        Ok(())
    }
}

impl Behavior for ReadTopic {
    fn tick(&mut self, _: &mut Frame, board: &mut Board) -> Result<Status> {
        let result =
            match self.read(board.get(&self.ports.topic.name)?, nonzero(board.get(&self.ports.max_age)?)) {
                Ok(message) => Ok(self.write(message, board)?),
                Err(fault) => Err(fault),
            };
        conclude_tick(board, &self.ports.topic.error, result)
    }
}
