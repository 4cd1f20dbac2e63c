//! What became of each request, and which runs it is for.

use super::history::{Fact, History, Moment, NEVER};
use super::schedule::{NodeCommand, RunChoice, StartPolicy, StartSpec};
use super::trees::ResourceBits;
use crate::engine::runner::Phase;

pub struct RequestRecord {
    pub command: NodeCommand,
    /// See [`Fact::Requested`].
    pub target: Option<usize>,
    pub asked: Moment,
    /// When the tick thread turned to it, and when that was done with it.
    pub taken: Moment,
    pub handled: Moment,
    pub replied: Moment,
    pub is_ok: bool,
    pub result: &'static str,
    /// For a start, the run that it has begun or taken over last. For a command that names a start, the
    /// run which that had at the time.
    pub run: Option<usize>,

    // Of a start's own tree.
    pub held: ResourceBits,
    pub is_background: bool,
    pub began: Moment,
    pub ended: Moment,
}

impl RequestRecord {
    pub fn start(&self) -> Option<StartSpec> {
        if let NodeCommand::Start(start) = self.command { Some(start) } else { None }
    }

    pub fn has_policy(&self, policy: StartPolicy) -> bool {
        self.start().is_some_and(|start| start.policy == policy)
    }

    pub fn displaces(&self) -> bool {
        self.has_policy(StartPolicy::Preempt) || self.has_policy(StartPolicy::Update)
    }

    pub fn shares_with(&self, other: &Self) -> bool {
        self.held & other.held != 0
    }

    /// Whether both are updates from one origin.
    pub fn updates(&self, other: &Self) -> bool {
        self.has_policy(StartPolicy::Update)
            && other.has_policy(StartPolicy::Update)
            && self.held == other.held
    }
}

impl History {
    /// Call it before `fact` is added.
    pub(super) fn follow_requests(&mut self, fact: &Fact) {
        let now = self.facts.len();
        if matches!(fact, Fact::Taken { .. } | Fact::Handled)
            && let Some(request) = self.in_hand.take()
        {
            self.requests[request].handled = now;
        }
        match *fact {
            Fact::Requested { command, target, .. } => {
                let (held, is_background) = match command {
                    NodeCommand::Start(start) => self.holdings[start.tree],
                    _ => (0, false),
                };
                let [taken, handled, replied, began, ended] = [NEVER; _];
                let (asked, is_ok, result, run) = (now, false, "", None);
                self.requests.push(RequestRecord {
                    command,
                    target,
                    asked,
                    taken,
                    handled,
                    replied,
                    is_ok,
                    result,
                    run,
                    held,
                    is_background,
                    began,
                    ended,
                });
            }
            Fact::Taken { request } => {
                (self.in_hand, self.requests[request].taken) = (Some(request), now);
                let RequestRecord { command, target, .. } = self.requests[request];
                let named = target.filter(|_| command.runs().is_some()).map(|start| &self.requests[start]);
                let is_current = |start: &&RequestRecord| {
                    start.replied == NEVER && start.run.is_some_and(|run| self.requests[run].ended == NEVER)
                };
                self.requests[request].run = named.filter(is_current).and_then(|start| start.run);
            }
            Fact::RunBegan { run } => (self.requests[run].began, self.requests[run].run) = (now, Some(run)),
            Fact::RunStarted { request } if self.requests[request].began == NEVER => {
                // The caller that it replaces has just been told.
                if let Some((_, &Fact::Replied { request: old, .. })) =
                    self.last(now, |it| matches!(it, Fact::Replied { .. }))
                {
                    self.requests[request].run = self.requests[old].run;
                }
            }
            Fact::Entered { run, phase: Phase::Idle, .. } => self.requests[run].ended = now,
            Fact::Replied { request, is_ok, result, .. } => {
                let request = &mut self.requests[request];
                (request.replied, request.is_ok, request.result) = (now, is_ok, result);
            }
            _ => {}
        }
    }

    /// Whether two runs are the same, or share a resource.
    pub fn are_related(&self, one: usize, other: usize) -> bool {
        one == other || self.requests[one].shares_with(&self.requests[other])
    }

    /// The start that `request` has the runner decide on for good.
    pub fn admitted_by(&self, request: usize) -> Option<usize> {
        let RequestRecord { command, target, taken, .. } = self.requests[request];
        match command {
            NodeCommand::Start(start) if !start.is_offer => Some(request),
            NodeCommand::Proceed => target.filter(|offer| self.requests[*offer].replied > taken),
            _ => None,
        }
    }

    /// Whether `request` may stop, pause or resume `run`, which may also be a start that waits.
    pub fn is_for(&self, request: usize, run: usize) -> bool {
        let (record, other) = (&self.requests[request], &self.requests[run]);
        match record.command.runs() {
            Some(RunChoice::Foreground) => run < request && !other.is_background,
            Some(RunChoice::All) => run < request,
            Some(RunChoice::Recent(_)) => {
                record.run == Some(run) || record.target == Some(run) && other.began > record.taken
            }
            None if record.command == NodeCommand::Shutdown => true,
            None => self.admitted_by(request).map(|start| &self.requests[start]).is_some_and(|start| {
                start.displaces()
                    && start.result != "REFUSED"
                    && (start.shares_with(other) || start.updates(other))
            }),
        }
    }

    /// Whether the reply to a halt or a pause also speaks for what `run` has left behind.
    pub fn answers_for(&self, request: usize, run: usize) -> bool {
        let is_before = |named: usize| {
            self.are_related(named, run) && self.requests[run].began < self.requests[named].began
        };
        self.is_for(request, run) || self.requests[request].run.is_some_and(is_before)
    }
}
