//! What happened in a simulation, in order. Checks read it, and a failure prints it.
//!
//! Goals, attempts, messages, calls, requests and peers are numbered from 0, each in order of appearance.
//! A run has the number of the request whose tree it ticks.

use std::fmt;
use std::sync::Arc;

use super::Millis;
use super::requests::RequestRecord;
use super::schedule::{NodeCommand, RosName, ScheduleStep};
use super::trees::{LeafSpec, NodePlace, ResourceBits, SectionRole, WrittenTrees};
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
        /// The request that a halt, pause, resume or proceed names, or the parent run of a start.
        target: Option<usize>,
    },
    /// The tick thread turns to a request. What follows up to the next `Taken` or `Handled` is its doing.
    Taken {
        request: usize,
    },
    Handled,
    Crashed {
        has_watchdog: bool,
    },
    Restarted,
    Healed,
    /// The time to recover from the faults is over, and what still runs is about to be halted.
    Recovered,
    /// All is quiet, and the node has let go of its trees.
    Unloaded,
    Finished,
    Panicked(String),

    // The node, as its callers and its trees see it.
    /// Its own tree has begun, or it has taken over a run.
    RunStarted {
        request: usize,
    },
    RunBegan {
        run: usize,
    },
    /// The phase is `Idle` when the run is over, and only then is there a result.
    Entered {
        run: usize,
        phase: Phase,
        result: &'static str,
    },
    SectionBegan {
        run: usize,
        role: SectionRole,
    },
    /// The status is `Idle` if it was halted.
    SectionEnded {
        run: usize,
        role: SectionRole,
        status: Status,
    },
    /// Someone has read this from `$count`, and written the next number.
    Counted(i64),
    Thrown {
        run: usize,
    },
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
        run: usize,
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
        run: usize,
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

impl Fact {
    /// The phase that `run` enters with this.
    pub fn phase_of(&self, run: usize) -> Option<Phase> {
        match *self {
            Self::Entered { run: other, phase, .. } if other == run => Some(phase),
            _ => None,
        }
    }

    pub fn pauses(&self, run: usize) -> bool {
        self.phase_of(run) == Some(Phase::Paused)
    }
}

/// One run of a leaf, from its first tick to its result or halt. A guard has one for its whole tree.
pub struct AttemptRecord {
    pub leaf: LeafSpec,
    pub place: NodePlace,
    pub run: usize,
    pub run_began: Moment,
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
    pub trees: WrittenTrees,
    /// What a run of each tree holds, and whether it is a background tree.
    pub holdings: Vec<(ResourceBits, bool)>,
    pub attempts: Vec<AttemptRecord>,
    pub goals: Vec<GoalRecord>,
    /// The attempt that made each call, and when each message was published.
    pub calls: Vec<usize>,
    pub messages: Vec<Moment>,
    pub requests: Vec<RequestRecord>,
    /// The request that the tick thread is handling.
    pub in_hand: Option<usize>,
}

impl History {
    pub fn record(&mut self, time: Millis, fact: Fact) {
        let now = self.facts.len();
        let first = |moment: &mut Moment| *moment = now.min(*moment);
        self.follow_requests(&fact);
        match fact {
            Fact::LeafStarted { spec, run, .. } => {
                let ((leaf, place), run_began) = (self.trees.leaves[spec], self.requests[run].began);
                self.attempts.push(AttemptRecord { leaf, place, run, run_began, started: now, ended: NEVER });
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
                let written_off = &mut self.goals[goal].written_off;
                *written_off = self.requests.last().unwrap().asked.min(*written_off);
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
            Fact::Crashed { .. } => self.attempts.iter_mut().for_each(|attempt| first(&mut attempt.ended)),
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

    pub fn is_paused_at(&self, run: usize, moment: Moment) -> bool {
        self.last(moment, |it| it.phase_of(run).is_some()).is_some_and(|(_, fact)| fact.pauses(run))
    }

    pub fn run_of(&self, goal: &GoalRecord) -> usize {
        self.attempts[goal.attempt].run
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
