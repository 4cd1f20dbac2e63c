//! What happened in a simulation, in order. Checks read it, and a failure prints it.
//!
//! Goals, attempts, messages, calls, requests and peers are numbered from 0, each in order of appearance.

use std::fmt;
use std::sync::Arc;

use super::Millis;
use super::schedule::{NodeCommand, RosName, ScheduleStep};
use super::trees::LeafSpec;
use crate::comms::transport::GoalStatus;
use crate::engine::runner::Phase;
use crate::engine::tree::Status;

/// A position in the history. Many have the same time.
pub type Moment = usize;
/// Later than every moment.
pub const NEVER: Moment = Moment::MAX;

#[derive(Clone, Debug)]
#[allow(dead_code, reason = "some fields are only for whoever reads a trace")]
pub enum Fact {
    // The driver.
    Step(ScheduleStep),
    Requested {
        request: usize,
        command: NodeCommand,
    },
    Healed,
    /// The time to recover from the faults is over, and what still runs is about to be halted.
    Recovered,
    /// All is quiet, and the node has let go of its trees.
    Unloaded,
    Finished,
    Panicked(String),

    // The node, as its callers and its trees see it.
    RunStarted {
        request: usize,
    },
    Entered(Phase),
    /// `result` is a run's, and empty for any other request.
    Replied {
        request: usize,
        is_ok: bool,
        result: &'static str,
        text: String,
    },
    WrittenOff {
        goal: usize,
    },
    NodeExited {
        reports_goal: bool,
    },
    LeafStarted {
        attempt: usize,
        spec: usize,
    },
    /// `output` and `feedback` are the numbers of the goal, reply or message that those ports hold.
    Ticked {
        attempt: usize,
        status: Status,
        error: Option<Arc<str>>,
        output: Option<usize>,
        feedback: Option<usize>,
    },
    LeafHalted {
        attempt: usize,
    },
    BodyHalted {
        body: usize,
    },
    BodyReturned {
        body: usize,
    },

    // What the node sends.
    Opened {
        name: RosName,
    },
    Closed {
        name: RosName,
    },
    GoalSent {
        goal: usize,
        attempt: usize,
    },
    CancelSent {
        goal: usize,
    },
    ResultAsked {
        goal: usize,
    },
    AskedAboutUnknownGoal,
    CallSent {
        call: usize,
        attempt: usize,
    },
    MessageSent {
        attempt: usize,
    },

    // What the node is told.
    InGraph {
        peer: usize,
        name: RosName,
        is_listed: bool,
    },
    AcceptanceDelivered {
        goal: usize,
    },
    ReplyDelivered {
        call: usize,
        peer: usize,
    },
    /// `is_backlog` if a latched publisher had kept it from before the connection.
    MessageDelivered {
        message: usize,
        is_backlog: bool,
    },

    // The peers and the network.
    Spawned {
        peer: usize,
        name: RosName,
    },
    /// It froze, was cut off or ended; or it came back.
    Reachable {
        peer: usize,
        is_reachable: bool,
    },
    Lost {
        peer: usize,
        packet: &'static str,
    },
    /// A queue was full of the node's requests, the oldest of which was sent at `since`.
    Overflowed {
        peer: usize,
        since: Millis,
    },
    GoalReceived {
        goal: usize,
        peer: usize,
    },
    GoalStarted {
        goal: usize,
        peer: usize,
    },
    GoalStopping {
        goal: usize,
        peer: usize,
    },
    /// The status is `Unknown` if it ended with its server.
    GoalEnded {
        goal: usize,
        peer: usize,
        status: GoalStatus,
    },
    /// `is_assured` if a reliable subscription that was opened with the topic's first would get it.
    Published {
        message: usize,
        peer: usize,
        name: RosName,
        data: bool,
        is_latched: bool,
        is_assured: bool,
    },
}

/// One run of a leaf, from its first tick to its result or halt. A guard has one for its whole tree.
pub struct AttemptRecord {
    pub leaf: LeafSpec,
    /// When its run began.
    pub run: Moment,
    pub started: Moment,
    pub ended: Moment,
}

pub struct GoalRecord {
    pub attempt: usize,
    pub sent: Moment,
    /// How many servers received it, and how many are running it.
    pub receivers: usize,
    pub copies: usize,
    pub peer: Option<usize>,
    pub started: Moment,
    pub stopping: Moment,
    pub ended: Moment,
    pub status: GoalStatus,
    pub first_cancel: Moment,
    pub written_off: Moment,
}

impl GoalRecord {
    /// Whether its only server runs it at `moment` or later, and no operator has vouched for it.
    pub fn outlives(&self, moment: Moment) -> bool {
        self.receivers == 1
            && self.sent < moment
            && self.started != NEVER
            && moment < self.ended.min(self.written_off)
    }
}

#[derive(Default)]
pub struct History {
    pub facts: Vec<(Millis, Fact)>,
    pub leaves: Vec<LeafSpec>,
    pub attempts: Vec<AttemptRecord>,
    pub goals: Vec<GoalRecord>,
    /// The attempt that made each call, and when each message was published and each request was made.
    pub calls: Vec<usize>,
    pub messages: Vec<Moment>,
    pub requests: Vec<(Moment, NodeCommand)>,
    /// When each run began.
    pub runs: Vec<Moment>,
    pub phase: Phase,
}

impl History {
    pub fn record(&mut self, time: Millis, fact: Fact) {
        let now = self.facts.len();
        let first = |moment: &mut Moment| *moment = now.min(*moment);
        match fact {
            Fact::Requested { command, .. } => self.requests.push((now, command)),
            Fact::Entered(phase) => {
                let was_idle = std::mem::replace(&mut self.phase, phase) == Phase::Idle;
                self.runs.extend((was_idle && phase != Phase::Idle).then_some(now));
            }
            Fact::LeafStarted { spec, .. } => {
                let (leaf, run) = (self.leaves[spec], *self.runs.last().unwrap());
                self.attempts.push(AttemptRecord { leaf, run, started: now, ended: NEVER });
            }
            Fact::Ticked { status: Status::Running, .. } => {}
            Fact::Ticked { attempt, .. } | Fact::LeafHalted { attempt } => {
                first(&mut self.attempts[attempt].ended)
            }
            Fact::GoalSent { attempt, .. } => self.goals.push(GoalRecord {
                attempt,
                sent: now,
                receivers: 0,
                copies: 0,
                peer: None,
                started: NEVER,
                stopping: NEVER,
                ended: NEVER,
                status: GoalStatus::Unknown,
                first_cancel: NEVER,
                written_off: NEVER,
            }),
            Fact::CancelSent { goal } => first(&mut self.goals[goal].first_cancel),
            Fact::WrittenOff { goal } => {
                let (written_off, (asked, _)) =
                    (&mut self.goals[goal].written_off, self.requests.last().unwrap());
                *written_off = (*asked).min(*written_off);
            }
            Fact::GoalReceived { goal, .. } => self.goals[goal].receivers += 1,
            Fact::GoalStarted { goal, peer } => {
                let goal = &mut self.goals[goal];
                (goal.started, goal.peer, goal.copies) = (now, Some(peer), goal.copies + 1);
            }
            Fact::GoalStopping { goal, .. } => first(&mut self.goals[goal].stopping),
            Fact::GoalEnded { goal, status, .. } => {
                let goal = &mut self.goals[goal];
                (goal.ended, goal.status, goal.copies) = (now, status, goal.copies - 1);
            }
            Fact::CallSent { attempt, .. } => self.calls.push(attempt),
            Fact::Published { .. } => self.messages.push(now),
            _ => {}
        }
        self.facts.push((time, fact));
    }

    pub fn time(&self, moment: Moment) -> Millis {
        self.facts.get(moment).map_or(Millis::MAX / 2, |(time, _)| *time)
    }

    /// The facts from `moment` on.
    pub fn since(&self, moment: Moment) -> impl Iterator<Item = (Moment, &Fact)> {
        self.facts.iter().enumerate().skip(moment).map(|(moment, (_, fact))| (moment, fact))
    }

    /// The first fact from `moment` on that passes `test`.
    pub fn next(&self, moment: Moment, test: impl Fn(&Fact) -> bool) -> Moment {
        self.since(moment).find(|(_, fact)| test(fact)).map_or(NEVER, |(moment, _)| moment)
    }

    /// Whether a fact between two moments passes `test`.
    pub fn any(&self, from: Moment, to: Moment, test: impl Fn(&Fact) -> bool) -> bool {
        self.since(from).take_while(|(moment, _)| *moment < to).any(|(_, fact)| test(fact))
    }

    /// The last fact before `moment` that passes `test`.
    pub fn last(&self, moment: Moment, test: impl Fn(&Fact) -> bool) -> Option<(Moment, &Fact)> {
        let found = self.facts[..moment.min(self.facts.len())].iter().rposition(|(_, fact)| test(fact));
        found.map(|moment| (moment, &self.facts[moment].1))
    }

    pub fn is_paused_at(&self, moment: Moment) -> bool {
        matches!(
            self.last(moment, |it| matches!(it, Fact::Entered(_))),
            Some((_, Fact::Entered(Phase::Paused)))
        )
    }

    pub fn leaf_of(&self, goal: &GoalRecord) -> &LeafSpec {
        &self.attempts[goal.attempt].leaf
    }
}

/// One line for each fact, but none for a tick that repeats its leaf's last.
impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut last_ticks = vec![String::new(); self.attempts.len()];
        for (time, fact) in &self.facts {
            let text = format!("{fact:?}");
            match fact {
                Fact::Ticked { attempt, .. } if last_ticks[*attempt] == text => continue,
                Fact::Ticked { attempt, .. } => last_ticks[*attempt].clone_from(&text),
                _ => {}
            }
            writeln!(f, "{time:>7} ms  {text}")?;
        }
        Ok(())
    }
}
