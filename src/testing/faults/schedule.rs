//! What happens in one simulation, as plain data. Any step can be left out, and the rest still plays.

use std::fmt;

use super::Millis;
use super::trees::{TreeSpec, to_xml};
use crate::comms::transport::Qos;

/// When the node loads its trees. Peers may start before that.
pub const LAUNCH: Millis = 10_000;
pub const DISCOVERY_TIME: Millis = 4000;

#[derive(Clone, Debug)]
pub struct Schedule {
    pub setup: Setup,
    pub trees: Vec<TreeSpec>,
    /// In order of time.
    pub steps: Vec<(Millis, ScheduleStep)>,
    /// When every fault ends.
    pub heal_at: Millis,
}

/// The node's settings and the network's habits.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub middleware: Middleware,
    pub lease: Millis,
    pub tick_period: Millis,
    pub server_timeout: Millis,
    pub max_queued: usize,
    /// The `qos` port of the leaves that read `/stop`.
    pub stop_qos: Option<&'static str>,
    /// The chances, in percent, that a packet is lost, and that a leaf's thread is late for a step.
    pub loss: u8,
    pub late_bodies: u8,
    /// The longest time that a packet takes. Packets of different topics overtake each other.
    pub delay: Millis,
    /// Seeds every choice that is made during the simulation.
    pub noise: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Middleware {
    FastDds,
    Cyclone,
    Zenoh,
}

/// The actions, service and topics of the simulated robot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RosName {
    Drive,
    Arm,
    Query,
    State,
    Stop,
    Cmd,
    Orders,
}

impl RosName {
    pub const ALL: [Self; 7] =
        [Self::Drive, Self::Arm, Self::Query, Self::State, Self::Stop, Self::Cmd, Self::Orders];

    pub fn text(self) -> &'static str {
        ["drive", "arm", "query", "state", "stop", "cmd", "orders"][self as usize]
    }

    pub fn is_action(self) -> bool {
        matches!(self, Self::Drive | Self::Arm)
    }

    /// Whether the node subscribes to it.
    pub fn is_read(self) -> bool {
        matches!(self, Self::State | Self::Stop | Self::Orders)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum ScheduleStep {
    Command(NodeCommand),
    /// Starts a server, a publisher or a subscriber. It is a twin if another has the name.
    Spawn(RosName, Habits),
    /// Happens to the oldest process with the name, or to the newest.
    Fault {
        name: RosName,
        newest: bool,
        fault: PeerFault,
    },
    /// On Zenoh, all peers vanish for 3 s.
    RestartRouter,
    /// The transport replaces its clients of this name.
    Reconnect(RosName),
    /// The node is killed, if it is up.
    Crash(CrashSpec),
    /// A new node starts, if none is up.
    Restart,
}

#[derive(Clone, Copy, Debug)]
pub struct CrashSpec {
    /// Whether its watchdog survives.
    pub has_watchdog: bool,
    /// How many percent reach the journal's file, of what was noted since the last goal went out.
    pub written: u8,
    /// Whether the requests are lost that had not yet arrived, as if the node had died just before sending them.
    pub loses_requests: bool,
    /// A bug on purpose, to show that the checks can fail: neither the file nor the watchdog has any goal.
    pub forgets_goals: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeCommand {
    Start(StartSpec),
    /// Accepts the oldest offer.
    Proceed,
    Halt(RunChoice),
    Pause(RunChoice),
    Resume(RunChoice),
    /// Adds 1 to `$count` from outside the runs.
    Count,
    Acknowledge,
    Reload,
    Shutdown,
}

impl NodeCommand {
    pub fn runs(self) -> Option<RunChoice> {
        match self {
            Self::Halt(runs) | Self::Pause(runs) | Self::Resume(runs) => Some(runs),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StartSpec {
    pub tree: usize,
    pub policy: StartPolicy,
    pub priority: i64,
    /// Whether it has no effect until a `Proceed`.
    pub is_offer: bool,
    /// Which of the runs that are under way makes the request, counted round from the oldest.
    pub parent: Option<usize>,
}

impl StartSpec {
    pub fn new(tree: usize, policy: StartPolicy) -> Self {
        Self { tree, policy, priority: 0, is_offer: false, parent: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartPolicy {
    Reject,
    Queue,
    Preempt,
    Update,
    /// The start of a background tree, which no schedule has as a step.
    Background,
}

/// The runs that a command is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunChoice {
    Foreground,
    All,
    /// That of one `Start`, counted round from the last.
    Recent(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PeerFault {
    Freeze(Millis),
    Partition(Millis),
    Exit,
    Kill,
    /// Another client sends a goal, which runs for this long.
    OtherGoal(Millis),
    /// Another client cancels every goal.
    OtherCancelsAll,
    /// Another client fills the server's queues.
    OtherFloods,
    /// A publisher sends this value.
    Send(bool),
}

/// How a process behaves. Each role reads the fields that apply to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Habits {
    /// Whether it is on the node's machine.
    pub is_local: bool,
    /// The time between taking two requests from its queues.
    pub take_time: Millis,
    /// The longest time to accept a goal or reply to a call.
    pub answer_time: Millis,
    /// The chances, in percent, that it rejects a goal or reports a failure, and that it aborts a goal.
    pub rejects: u8,
    pub aborts: u8,
    /// The chance that a goal that should finish goes on until it is cancelled.
    pub stalls: u8,
    /// How long it refuses to cancel a goal, from the first request.
    pub refuses_for: Millis,
    pub stop_time: Millis,
    /// How long it keeps a result.
    pub keeps_result: Millis,
    /// The time between feedback or messages, or 0 for none.
    pub period: Millis,
    pub qos: Qos,
}

impl Habits {
    pub const GOOD: Self = Self {
        is_local: false,
        take_time: 0,
        answer_time: 0,
        rejects: 0,
        aborts: 0,
        stalls: 0,
        refuses_for: 0,
        stop_time: 0,
        keeps_result: 900_000,
        period: 0,
        qos: Qos::reliable(10),
    };
}

impl Schedule {
    pub fn has_crash(&self) -> bool {
        self.steps.iter().any(|(_, step)| matches!(step, ScheduleStep::Crash(_)))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}\n{}", self.setup, to_xml(&self.trees, &self.setup).xml)
    }
}
