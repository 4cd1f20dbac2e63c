//! From a seed to a schedule. The seed also picks which kinds of leaf, command and fault take part.

use fastrand::Rng;

use super::Millis;
use super::schedule::{
    CrashSpec, Habits, LAUNCH, Middleware, NodeCommand, PeerFault, RosName, RunChoice, Schedule,
    ScheduleStep, Setup, StartPolicy, StartSpec,
};
use super::trees::{LeafKind, LeafSpec, NodeSpec, ResourceBits, TreeSpec, section_tag};
use crate::comms::transport::Qos;

struct Generator {
    rng: Rng,
    /// The names that this schedule uses.
    names: Vec<RosName>,
    /// Bit sets of the kinds that it uses.
    faults: u32,
    commands: u32,
    /// Whether it has resources, the queue and background trees; and whether it has subtrees and errors.
    has_many_runs: bool,
    has_subtrees: bool,
    /// How many more subtrees the present tree may have.
    subtrees_left: u32,
    steps: Vec<(Millis, ScheduleStep)>,
}

pub fn schedule(seed: u64) -> Schedule {
    use RosName::{Arm, Cmd, Drive, Orders, Query, State, Stop};
    let mut rng = Rng::with_seed(seed);
    let mixes: [&[RosName]; 10] = [
        &[Drive],
        &[Drive],
        &[Drive, Arm],
        &[Drive, Query, Cmd],
        &[Query],
        &[Stop],
        &[Orders],
        &[Drive, Orders],
        &[Drive, State, Stop],
        &RosName::ALL,
    ];
    let (names, faults, commands) =
        (rng.choice(mixes).unwrap().to_vec(), rng.u32(..), rng.u32(..) | rng.u32(..));
    let (has_many_runs, has_subtrees) =
        rng.choice([(false, false), (false, false), (false, true), (true, false), (true, true)]).unwrap();
    Generator {
        rng,
        names,
        faults,
        commands,
        has_many_runs,
        has_subtrees,
        subtrees_left: 0,
        steps: Vec::new(),
    }
    .schedule()
}

/// A schedule that has goals, and in which the node is killed up to three times.
pub fn crash_schedule(seed: u64) -> Schedule {
    let mut rng = Rng::with_seed(!seed);
    let has_goals =
        |it: &Schedule| it.steps.iter().any(|it| matches!(it.1, ScheduleStep::Spawn(RosName::Drive, _)));
    let mut schedule = std::iter::repeat_with(|| schedule(rng.u64(..))).find(has_goals).unwrap();
    let times: Vec<_> = schedule.steps.iter().map(|(time, _)| *time).filter(|time| *time >= LAUNCH).collect();
    for _ in 0..rng.u32(1..=3) {
        // Just after another step, something is more likely to be under way.
        let near = rng.choice(&times).map(|time| time + rng.choice([0, 1, 20, 150]).unwrap());
        let time = near.filter(|_| rng.bool()).unwrap_or(rng.u64(LAUNCH..schedule.heal_at));
        let (has_watchdog, loses_requests) = (rng.bool(), rng.bool());
        let written = [0, 100, rng.u8(..100)][rng.usize(..3)];
        let crash = CrashSpec { has_watchdog, written, loses_requests, forgets_goals: false };
        let back = time + rng.choice([0, 0, 100, 2000, 11_000, 30_000]).unwrap();
        let commands = [NodeCommand::Halt(RunChoice::Foreground), NodeCommand::Acknowledge];
        let start = NodeCommand::Start(StartSpec::new(0, StartPolicy::Preempt));
        schedule.steps.extend([(time, ScheduleStep::Crash(crash)), (back, ScheduleStep::Restart)]);
        for command in commands.into_iter().chain([start, start]) {
            let time = back + rng.choice([0, 0, 300, 4500]).unwrap();
            schedule.steps.extend(rng.bool().then_some((time, ScheduleStep::Command(command))));
        }
    }
    schedule.steps.retain(|(time, _)| *time < schedule.heal_at);
    schedule.steps.sort_by_key(|(time, _)| *time);
    schedule
}

impl Generator {
    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn name(&mut self) -> RosName {
        *self.rng.choice(&self.names).unwrap()
    }

    fn schedule(mut self) -> Schedule {
        let middleware = self.pick([Middleware::FastDds, Middleware::Cyclone, Middleware::Zenoh]);
        let length = self.pick([2000, 6000, 12_000, 30_000]);
        let setup = Setup {
            middleware,
            lease: self.pick([1000, if middleware == Middleware::FastDds { 20_000 } else { 10_000 }]),
            tick_period: length / self.pick([40, 100]),
            server_timeout: self.pick([1000, 3000, 10_000]),
            max_queued: self.pick([0, 2, 4, 4, 10_000, 10_000]),
            stop_qos: self.pick([None, None, None, Some("reliable"), Some("best_effort"), Some("latched")]),
            loss: self.pick([0, 0, 5, 30]),
            late_bodies: self.pick([0, 0, 30]),
            delay: self.pick([0, 5, 50, 300]),
            noise: self.rng.u64(..),
        };
        let count = self.rng.usize(if self.has_many_runs { 2..=5 } else { 1..=2 });
        let trees: Vec<_> = (0..count).map(|index| self.tree(index)).collect();
        for name in self.names.clone() {
            let (early, late) = (self.rng.u64(..LAUNCH), LAUNCH + self.rng.u64(..length));
            let time = if self.one_in(8) { late } else { early };
            self.spawn(time, name);
        }
        let first = LAUNCH + self.pick([0, 0, length / 10, length / 3]);
        self.command(first, NodeCommand::Start(StartSpec::new(0, StartPolicy::Update)));
        let mut time = first;
        for _ in 0..self.rng.u32(2..if self.has_many_runs { 40 } else { 24 }) {
            // Races need steps that are close together.
            time = if self.one_in(3) {
                time + self.pick([0, 1, 20, 150])
            } else {
                LAUNCH + self.rng.u64(..length)
            };
            if self.has_many_runs && self.one_in(3) {
                (0..self.pick([1, 1, 3])).for_each(|_| self.add_start(time, trees.len()))
            } else if self.rng.bool() {
                self.add_command(time, trees.len())
            } else {
                self.add_fault(time, middleware)
            }
        }
        let heal_at = LAUNCH + length;
        self.steps.retain(|(time, _)| *time < heal_at);
        self.steps.sort_by_key(|(time, _)| *time);
        Schedule { setup, trees, steps: self.steps, heal_at }
    }

    fn command(&mut self, time: Millis, command: NodeCommand) {
        self.steps.push((time, ScheduleStep::Command(command)));
    }

    fn add_command(&mut self, time: Millis, trees: usize) {
        let kind = self.rng.u32(..10);
        let command = match kind {
            _ if self.commands & 1 << kind == 0 => return,
            0 | 1 => NodeCommand::Halt(self.runs()),
            2 => NodeCommand::Halt(RunChoice::Recent(0)),
            3 | 4 => NodeCommand::Pause(self.runs()),
            5 if self.one_in(2) => NodeCommand::Resume(self.runs()),
            5 => NodeCommand::Acknowledge,
            6 if self.one_in(2) => self.pick([NodeCommand::Reload, NodeCommand::Shutdown]),
            7 if self.has_many_runs => NodeCommand::Count,
            _ => return self.add_start(time, trees),
        };
        self.command(time, command);
        if let NodeCommand::Pause(runs) = command {
            let length = self.pick([0, 30, 700, 3000]);
            self.command(time + length, NodeCommand::Resume(runs));
        }
    }

    fn runs(&mut self) -> RunChoice {
        match self.rng.u32(..8) {
            0 if self.has_many_runs => RunChoice::All,
            1..6 if self.has_many_runs => RunChoice::Recent(self.rng.usize(..6)),
            _ => RunChoice::Foreground,
        }
    }

    fn add_start(&mut self, time: Millis, trees: usize) {
        let policy = self.pick([StartPolicy::Reject, StartPolicy::Preempt, StartPolicy::Update]);
        let mut start = StartSpec::new(self.rng.usize(..trees), policy);
        if self.has_many_runs {
            start.policy =
                self.pick([policy, policy, StartPolicy::Queue, StartPolicy::Queue, StartPolicy::Queue]);
            start.priority = self.pick([0, 0, 0, 0, -1, 1]);
            start.is_offer = self.one_in(5);
            start.parent = self.one_in(5).then(|| self.rng.usize(..4));
        }
        self.command(time, NodeCommand::Start(start));
        if start.is_offer {
            let delay = self.pick([0, 20, 700]);
            self.command(time + delay, NodeCommand::Proceed);
        }
    }

    fn add_fault(&mut self, time: Millis, middleware: Middleware) {
        let (kind, name, newest) = (self.rng.u32(..9), self.name(), self.rng.bool());
        let step = |fault| ScheduleStep::Fault { name, newest, fault };
        if name.is_read() && self.rng.bool() {
            let back = time + self.pick([1, 1, 200, 2000]);
            return self
                .steps
                .extend([(time, step(PeerFault::Send(true))), (back, step(PeerFault::Send(false)))]);
        }
        let length = self.pick([200, 1500, 4000, 12_000, 25_000]);
        let fault = match kind {
            _ if self.faults & 1 << kind == 0 => return,
            0 => PeerFault::Freeze(length),
            1 => PeerFault::Partition(length),
            2 => PeerFault::Exit,
            3 => PeerFault::Kill,
            4 => return self.spawn(time, name),
            5 if middleware == Middleware::Zenoh => {
                return self.steps.push((time, ScheduleStep::RestartRouter));
            }
            5 => return self.steps.push((time, ScheduleStep::Reconnect(name))),
            6 => PeerFault::OtherGoal(length),
            7 => PeerFault::OtherCancelsAll,
            _ => PeerFault::OtherFloods,
        };
        self.steps.push((time, step(fault)));
        if name.is_read() && matches!(fault, PeerFault::Partition(_)) {
            self.steps.push((time + self.rng.u64(..length), step(PeerFault::Send(self.rng.bool()))));
        }
        if matches!(fault, PeerFault::Exit | PeerFault::Kill) && !self.one_in(3) {
            // A successor may even be up first.
            let up = time + self.pick([0, 100, 400, 3000]) - 100;
            self.spawn(up, name);
        }
    }

    fn spawn(&mut self, time: Millis, name: RosName) {
        let mut habits = Habits { is_local: self.rng.bool(), ..Habits::GOOD };
        if name.is_read() {
            let best_effort = Qos { reliable: false, ..Qos::reliable(10) };
            habits.qos =
                self.pick([Qos::reliable(10), best_effort, Qos::LATCHED, Qos { depth: 3, ..Qos::LATCHED }]);
            habits.period = self.pick([0, 400, 1500]);
        } else if !self.one_in(4) {
            habits = Habits {
                take_time: self.pick([0, 0, 5]),
                answer_time: self.pick([0, 0, 100, 2000, 15_000]),
                rejects: self.pick([0, 0, 30]),
                aborts: self.pick([0, 0, 30]),
                stalls: self.pick([0, 0, 30]),
                refuses_for: self.pick([0, 0, 1500, 20_000]),
                stop_time: self.pick([0, 100, 3000, 12_000]),
                keeps_result: self.pick([10_000, 900_000]),
                period: self.pick([0, 0, 700]),
                ..habits
            };
        }
        self.steps.push((time, ScheduleStep::Spawn(name, habits)));
    }

    fn resources(&mut self) -> Option<ResourceBits> {
        let resources =
            self.pick([None, Some(0), Some(1), Some(1), Some(2), Some(2), Some(3), Some(4), Some(6)]);
        resources.filter(|_| self.has_many_runs)
    }

    fn tree(&mut self, index: usize) -> TreeSpec {
        self.subtrees_left = if self.has_subtrees { 4 } else { 0 };
        let depth = self.rng.u32(..if self.has_many_runs { 3 } else { 4 });
        let mut main = self.node(depth);
        if self.one_in(3) {
            main = builtin("KeepRunningUntilFailure", vec![builtin("ForceSuccess", vec![main])]);
        }
        if self.one_in(3) {
            let wait = builtin(format!("Sleep msec=\"{}\"", self.pick([100, 900])), vec![]);
            let change = builtin("Sequence", vec![wait, builtin("Script code=\"@target += 1\"", vec![])]);
            main = builtin(
                "Parallel success_count=\"1\"",
                vec![builtin("KeepRunningUntilFailure", vec![change]), main],
            );
        }
        let cleanup = self.one_in(3).then(|| self.node(depth.min(1)));
        let is_background = self.has_many_runs && index > 0 && self.one_in(5);
        TreeSpec { main, cleanup, resources: self.resources(), is_background }
    }

    fn cut_short(&mut self, node: NodeSpec) -> NodeSpec {
        let limit = format!("Timeout msec=\"{}\"", self.pick([50, 600, 3000]));
        builtin("ForceSuccess", vec![builtin(limit, vec![node])])
    }

    fn subtree(&mut self, depth: u32) -> NodeSpec {
        self.subtrees_left -= 1;
        let (main, cleanup_depth) = (self.node(depth), self.rng.u32(..2));
        let mut cleanup = self.node(cleanup_depth);
        // Most leaves that fail or never end would end the run.
        if !self.one_in(4) {
            cleanup = self.cut_short(cleanup);
        }
        NodeSpec::Subtree(self.resources().filter(|_| self.one_in(4)), Box::new([main, cleanup]))
    }

    fn node(&mut self, depth: u32) -> NodeSpec {
        if self.subtrees_left > 0 && self.one_in(3) {
            let call = self.subtree(depth);
            // The tree halts the subtree, and goes on beside its cleanup.
            return match self.one_in(3) {
                true => builtin("Sequence", vec![self.cut_short(call), self.leaf()]),
                false => call,
            };
        }
        if self.has_many_runs && self.one_in(6) {
            return builtin(section_tag(0), vec![self.node(depth)]);
        }
        if (self.has_many_runs || self.has_subtrees) && self.one_in(24) {
            return builtin("Sequence", vec![self.node(depth), builtin("Throw", vec![])]);
        }
        if depth == 0 {
            return self.leaf();
        }
        let (tag, count) = match self.rng.u32(..13) {
            0 | 1 => ("Sequence".into(), self.rng.u32(2..4)),
            2 => ("Fallback".into(), 2),
            3 | 4 => (self.pick(["ReactiveSequence", "ReactiveFallback"]).into(), 2),
            5 | 6 => (self.pick(["Parallel", "Parallel success_count=\"1\"", "ParallelAll"]).into(), 2),
            7 => ("RetryUntilSuccessful num_attempts=\"3\"".into(), 1),
            8 | 9 => (format!("Timeout msec=\"{}\"", self.pick([50, 600, 3000])), 1),
            10 => (self.pick(["ForceSuccess", "Inverter"]).into(), 1),
            11 => ("TryCatch catch_on_halt=\"true\"".into(), 2),
            // More at once than a server's queue holds.
            _ if self.one_in(4) => return builtin("ParallelAll", vec![self.leaf(); 12]),
            _ => return self.leaf(),
        };
        builtin::<String>(tag, (0..count).map(|_| self.node(depth - 1)).collect())
    }

    fn leaf(&mut self) -> NodeSpec {
        let (name, mut limit) = (self.name(), self.pick([0, 0, 500, 3000]));
        let kind = match name {
            _ if self.one_in(16) => LeafKind::SlowLeaf { returns_after: self.pick([300, 2500]) },
            RosName::Drive | RosName::Arm => LeafKind::SendGoal {
                work: self.pick([Some(0), Some(300), Some(2500), None, None]),
                on_pause: self.pick(["resend", "resend", "finish", "fail"]),
                waits: !self.one_in(8),
                resends: self.one_in(4),
            },
            RosName::Query if self.rng.bool() => LeafKind::CallService,
            RosName::Query => LeafKind::CachedCall { cache: self.pick([200, 2000]) },
            RosName::Cmd => LeafKind::Publish,
            RosName::Orders => LeafKind::NextMessage,
            _ if self.one_in(3) => LeafKind::WaitForMessage,
            _ => {
                limit = self.pick([0, 500, 7000]);
                LeafKind::ReadTopic { latches: self.rng.bool() }
            }
        };
        NodeSpec::Leaf(LeafSpec { name, is_named_late: self.one_in(6), limit, kind })
    }
}

fn builtin<T: Into<String>>(tag: T, children: Vec<NodeSpec>) -> NodeSpec {
    NodeSpec::Builtin(tag.into(), children)
}
