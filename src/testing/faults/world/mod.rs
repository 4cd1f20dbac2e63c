//! Everything outside the node: the peers, and the network to them.
//!
//! `network` carries packets and `processes` has the faults that any peer can have. `actions`,
//! `services` and `topics` are what the peers do.

mod actions;
mod network;
mod processes;
mod services;
mod topics;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::Millis;
use super::history::{Fact, History};
use super::schedule::{DISCOVERY_TIME, RosName, Setup};
use crate::comms::Comms;
use crate::comms::transport::GoalId;
use crate::comms::type_name::InterfaceTypes;
use crate::model::clock::Clock;
use crate::model::value::{Record, Value};
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, Peers, SimEvent, SimTransport, Simulation};
use actions::GoalTimer;
use network::{Inbound, PeerRequest, ReplyAddress};
use processes::{PeerProcess, ProcessEvent};

/// More steps than this at one time mean that the node is spinning.
const MAX_STEPS_AT_ONCE: u32 = 100_000;

pub struct World {
    pub history: History,
    setup: Setup,
    /// While this is set, the node is being killed, and sends nothing.
    pub is_node_dying: bool,
    clock: Arc<WorldClock>,
    transport: Arc<SimTransport>,
    rng: Rng,
    events: BTreeMap<(Millis, u64), WorldEvent>,
    event_count: u64,
    steps_now: u32,
    /// What the node gets next, ahead of any event.
    ready: std::collections::VecDeque<(ChannelId, SimEvent)>,
    channels: BTreeMap<ChannelId, NodeChannel>,
    peers: Vec<PeerProcess>,
    /// The number of each of the node's goals.
    goals: BTreeMap<GoalId, usize>,
    is_healed: bool,
}

/// A client, subscription or publisher of the node.
struct NodeChannel {
    name: RosName,
    kind: ChannelKind,
    opened_at: Millis,
    /// Whether it has been told of the graph, and whether packets reach it.
    has_graph: bool,
    is_matched: bool,
    /// When the client was last replaced. Earlier requests get no response.
    replaced_at: Millis,
}

pub enum WorldEvent {
    Wake(Waker),
    ReportGraph(ChannelId),
    Match(ChannelId),
    Process(usize, ProcessEvent),
    ToPeer(usize, PeerRequest),
    ToNode(usize, ChannelId, Inbound),
    /// Something that a peer does, and so puts off while it is frozen.
    Timer(usize, PeerTimer),
}

pub enum PeerTimer {
    TakeRequest,
    Goal(GoalId, GoalTimer),
    Reply(usize, ReplyAddress),
    Publish,
}

#[derive(Default)]
struct WorldClock(AtomicU64);

/// What stamps count from.
const EPOCH: Duration = Duration::from_secs(1_000_000);

impl Clock for WorldClock {
    fn now(&self) -> Duration {
        Duration::from_millis(self.0.load(Ordering::Relaxed))
    }

    fn stamp(&self) -> Duration {
        EPOCH + self.now()
    }

    fn sleep_until(&self, time: Duration, _: &Waker) -> Option<Duration> {
        Some(time.saturating_sub(self.now()))
    }
}

impl World {
    pub fn now(&self) -> Millis {
        self.clock.0.load(Ordering::Relaxed)
    }

    pub fn advance_to(&mut self, time: Millis) {
        if time > self.now() {
            self.clock.0.store(time, Ordering::Relaxed);
            self.steps_now = 0;
        }
    }

    pub fn record(&mut self, fact: Fact) {
        self.history.record(self.now(), fact);
    }

    pub fn after(&mut self, delay: Millis, event: WorldEvent) {
        self.event_count += 1;
        self.events.insert((self.now() + delay, self.event_count), event);
    }

    /// Records the goals that the reply to an acknowledge names.
    pub fn note_written_off(&mut self, text: &str) {
        let named =
            self.goals.iter().filter(|(id, _)| text.contains("(goal") && text.contains(&id.to_string()));
        for goal in named.map(|(_, goal)| *goal).collect::<Vec<_>>() {
            self.record(Fact::WrittenOff { goal });
        }
    }

    /// Whether something happens that has this chance in percent. Nothing does once the faults have healed.
    fn chance(&mut self, percent: u8) -> bool {
        percent > 0 && !self.is_healed && self.rng.u8(..100) < percent
    }

    fn receive(&mut self, channel: ChannelId, outgoing: Outgoing) {
        match outgoing {
            Outgoing::Open(kind, address) => {
                let name = RosName::ALL.into_iter().find(|name| name.text() == &address.name[1..]).unwrap();
                self.open(channel, name, kind);
            }
            Outgoing::Close => {
                let name = self.channels.remove(&channel).unwrap().name;
                self.record(Fact::Closed { name });
            }
            _ if self.is_node_dying => {}
            Outgoing::Action(number, id, request) => self.send_action_request(channel, number, id, request),
            Outgoing::Request(number, request) => self.send_call(channel, number, &request),
            Outgoing::Message(message) => {
                self.record(Fact::MessageSent { attempt: id_of(&message).unwrap() })
            }
        }
    }

    /// Runs the events that are due, up to the first thing that the node is to be told.
    fn next_delivery(&mut self) -> Option<(ChannelId, SimEvent)> {
        self.steps_now += 1;
        assert!(self.steps_now < MAX_STEPS_AT_ONCE, "the node spins");
        while self.ready.is_empty() {
            let now = self.now();
            match self.events.first_entry().filter(|entry| entry.key().0 <= now)?.remove() {
                WorldEvent::Wake(waker) => waker.wake(),
                WorldEvent::ReportGraph(channel) => self.report_first_graph(channel),
                WorldEvent::Match(channel) => self.match_channel(channel),
                WorldEvent::Process(peer, event) => self.on_process_event(peer, event),
                WorldEvent::ToPeer(peer, request) => self.arrive_at_peer(peer, request),
                WorldEvent::ToNode(peer, channel, packet) => self.arrive_at_node(peer, channel, packet),
                WorldEvent::Timer(peer, timer) => self.on_timer(peer, timer),
            }
        }
        self.ready.pop_front()
    }
}

/// The world, and the transport to it.
#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>, Arc<SimTransport>);

impl SharedWorld {
    pub fn new(setup: Setup, history: History) -> Self {
        let (clock, discovery) = (Arc::<WorldClock>::default(), Duration::from_millis(DISCOVERY_TIME));
        let transport = SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), discovery);
        let (events, event_count, steps_now, ready, channels, peers, goals, is_healed) = Default::default();
        let rng = Rng::with_seed(setup.noise);
        let world = World {
            history,
            setup,
            is_node_dying: false,
            clock,
            transport: transport.clone(),
            rng,
            events,
            event_count,
            steps_now,
            ready,
            channels,
            peers,
            goals,
            is_healed,
        };
        Self(Arc::new(Mutex::new(world)), transport)
    }

    pub fn simulation(&self) -> Simulation {
        let clock = self.lock().clock.clone();
        Simulation::new(clock, self.1.clone(), vec![Box::new(self.clone())])
    }

    /// For a process beside the node.
    pub fn comms(&self) -> Comms {
        let clock = self.lock().clock.clone();
        Comms::new(self.1.clone(), clock.clone(), clock)
    }

    /// The world, once it has received all that the node has sent, so that facts keep their true order.
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.1.flush(&mut self.clone());
        self.0.lock()
    }

    pub fn record(&self, fact: Fact) {
        self.lock().record(fact);
    }

    pub fn take_history(&self) -> History {
        let mut world = self.0.lock();
        // A waker in here may hold a leaf, which holds the world.
        world.events.clear();
        std::mem::take(&mut world.history)
    }
}

impl Peers for SharedWorld {
    fn receive(&mut self, _: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        self.0.lock().receive(channel, outgoing);
    }

    fn deliver_due(&mut self, transport: &SimTransport) -> bool {
        let delivery = self.0.lock().next_delivery();
        delivery.map(|(channel, event)| transport.deliver(channel, event)).is_some()
    }

    fn next_due(&self) -> Option<Duration> {
        self.0.lock().events.keys().next().map(|(time, _)| Duration::from_millis(*time))
    }

    fn may_run_body(&mut self) -> bool {
        let mut world = self.0.lock();
        let chance = world.setup.late_bodies;
        let is_late = world.chance(chance);
        if is_late {
            let delay = world.rng.u64(1..30);
            world.after(delay, WorldEvent::Wake(Waker::noop().clone()));
        }
        !is_late
    }
}

/// A message with a field `id`, which is the number of the thing that it belongs to, and one flag.
fn numbered(id: usize, flag: &str, value: bool) -> Value {
    Record::map([("id", Value::Int(id as i64)), (flag, Value::Bool(value))]).into()
}

pub fn id_of(message: &Value) -> Option<usize> {
    message.as_record()?.get("id")?.as_integer()?.try_into().ok()
}
