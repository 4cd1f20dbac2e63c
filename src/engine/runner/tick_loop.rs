//! The tick thread: which request runs, and the reply to each command.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::mailbox::Command;
use super::run::{POLL_INTERVAL, Run, RunStep, RunnerContext};
use super::{BusyPolicy, Pending, Phase, Reply, Report, Request, RunId, RunResult, Settings, State};
use crate::engine::workers::{LONGEST_WAIT, Workers};

pub(super) struct TickLoop {
    context: RunnerContext,
    current: Option<Run>,
    /// The request that preempted `current`, and starts when that is over.
    next: Option<(RunId, Request)>,
    /// Halts that get their reply when `current` is over.
    halts: Vec<Reply>,
    /// Pauses that get their reply when the goals have ended, or at their deadline.
    pauses: Vec<(Instant, Reply)>,
}

impl TickLoop {
    pub fn new(context: RunnerContext) -> Self {
        Self { context, current: None, next: None, halts: Vec::new(), pauses: Vec::new() }
    }

    /// Returns after a shutdown, when the last run is over.
    pub fn serve(mut self) {
        let mut commands = VecDeque::new();
        let mut sleep = None;
        while self.context.shutdown.is_none() || self.current.is_some() {
            let leaf_ended = self.context.shared.mailbox.receive(sleep, &mut commands);
            commands.drain(..).for_each(|command| self.handle_command(command));
            sleep = self.step(leaf_ended);
            self.reply_to_pauses();
            if !self.pauses.is_empty() {
                sleep = Some(sleep.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL));
            }
        }
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Start(..) if self.context.shutdown.is_some() => refuse(command),
            Command::Start(id, request) => self.start(id, *request),
            Command::Halt(which, reply) => self.halt(which, reply),
            Command::Pause(reply) => self.pause(reply),
            Command::Resume(reply) => reply(self.resume()),
            Command::Configure(settings) => self.configure(settings),
            Command::Shutdown(deadline) => {
                self.context.shutdown.get_or_insert(deadline);
                self.configure(self.context.settings.clone());
                if let Some((_, request)) = self.next.take() {
                    request.end_unstarted(RunResult::Shutdown);
                }
                if let Some(run) = &mut self.current {
                    run.stop(RunResult::Shutdown, &mut self.context);
                }
            }
        }
    }

    fn configure(&mut self, mut settings: Settings) {
        for wait in [&mut settings.tick_period, &mut settings.cancel_timeout, &mut settings.cleanup_timeout] {
            *wait = LONGEST_WAIT.min(*wait);
        }
        // During a shutdown, limit each join so that it cannot use all the time that is left.
        let longest = if self.context.shutdown.is_some() { Workers::HALT_TIMEOUT } else { Duration::MAX };
        self.context.shared.workers.set_halt_timeout(settings.halt_timeout.min(longest));
        self.context.settings = settings;
    }

    fn step(&mut self, leaf_ended: bool) -> Option<Duration> {
        match self.current.as_mut()?.step(leaf_ended, &mut self.context) {
            RunStep::Sleep(sleep) => sleep,
            RunStep::Over(report) => {
                self.finish(&report);
                self.current =
                    self.next.take().map(|(id, request)| Run::begin(id, request, &mut self.context));
                Some(Duration::ZERO)
            }
        }
    }

    fn finish(&mut self, report: &Report) {
        let Some(Run { request: Request { mut tree, caller, .. }, .. }) = self.current.take() else { return };
        self.context.observers.iter_mut().for_each(|observer| observer.run_ended(&mut tree, report));
        self.context.publish(State::of(Phase::Idle, report));
        caller.ended(report, tree.blackboard());
        let stopped = report.pending.goals_have_ended() && report.errors.is_empty();
        self.halts.drain(..).for_each(|reply| reply(reply_result(stopped, report.to_string())));
    }

    fn start(&mut self, id: RunId, mut request: Request) {
        let Some(run) = &mut self.current else {
            self.current = Some(Run::begin(id, request, &mut self.context));
            return;
        };
        let holder = self.next.as_ref().map_or(&run.request, |(_, next)| next);
        let may_preempt = match request.policy {
            BusyPolicy::Reject => false,
            BusyPolicy::Preempt => true,
            BusyPolicy::Update(_) => holder.origin == request.origin,
        };
        if !(may_preempt && holder.preemptible) {
            let suffix = if may_preempt { ", and cannot be preempted" } else { "" };
            let reason = format!("busy: `{}` is running for {}{suffix}", holder.tree_id(), holder.origin);
            return request.end_unstarted(RunResult::Refused(reason));
        }
        let preempted = RunResult::Preempted(request.origin.clone());
        if matches!(request.policy, BusyPolicy::Update(_)) && !run.is_ending() {
            return take_over(run, id, request, preempted);
        }
        request.caller.queued();
        run.stop(preempted.clone(), &mut self.context);
        if let Some((_, waiting)) = self.next.replace((id, request)) {
            waiting.end_unstarted(preempted);
        }
    }

    fn halt(&mut self, which: Option<RunId>, reply: Reply) {
        let named = |id: RunId| which.is_none_or(|which| which == id);
        if let Some((_, waiting)) = self.next.take_if(|(id, _)| named(*id)) {
            waiting.end_unstarted(RunResult::Halted);
        }
        match self.current.as_mut().filter(|run| named(run.id)) {
            Some(run) => {
                run.stop(RunResult::Halted, &mut self.context);
                self.halts.push(reply);
            }
            None if which.is_some() => reply(Ok("that run is not under way".into())),
            None => reply(goals_reply("no tree is running", &self.context.outstanding.pending())),
        }
    }

    fn pause(&mut self, reply: Reply) {
        let Some(run) = self.current.as_mut().filter(|run| !run.is_ending()) else {
            return reply(Err(self.not_running()));
        };
        run.pause(&mut self.context);
        self.pauses.push((Instant::now() + self.context.settings.cancel_timeout, reply));
    }

    fn reply_to_pauses(&mut self) {
        while let Some(pending) =
            self.pauses.first().and_then(|(deadline, _)| self.context.pending_after_wait(*deadline))
        {
            let still_paused = self.current.as_ref().is_some_and(|run| run.phase() == Phase::Paused);
            let result = match still_paused {
                true => goals_reply("paused", &pending),
                false => Err("the run was resumed or ended before its goals had stopped".into()),
            };
            self.pauses.remove(0).1(result);
        }
    }

    fn resume(&mut self) -> Result<String, String> {
        match &mut self.current {
            Some(run) if run.phase() == Phase::Paused => run.resume(&mut self.context),
            Some(run) if run.phase() == Phase::Running => return Ok("it was not paused".into()),
            _ => return Err(self.not_running()),
        }
        Ok("resumed".into())
    }

    fn not_running(&self) -> String {
        let ending = |run: &Run| format!("`{}` is already ending", run.request.tree_id());
        self.current.as_ref().map_or("no tree is running".into(), ending)
    }
}

/// This also runs after a panic in an observer or a caller. The tree is halted as it is dropped, and no
/// command waits forever.
impl Drop for TickLoop {
    fn drop(&mut self) {
        let waiting = self.halts.drain(..).chain(self.pauses.drain(..).map(|(_, reply)| reply));
        waiting.for_each(|reply| reply(Err(SHUTTING_DOWN.into())));
        self.context.shared.mailbox.close().into_iter().for_each(refuse);
    }
}

const SHUTTING_DOWN: &str = "shutting down";

/// Refuses a command that arrived during or after a shutdown.
pub(super) fn refuse(command: Command) {
    match command {
        Command::Start(_, request) => request.end_unstarted(RunResult::Refused(SHUTTING_DOWN.into())),
        Command::Halt(_, reply) | Command::Pause(reply) | Command::Resume(reply) => {
            reply(Err(SHUTTING_DOWN.into()))
        }
        Command::Configure(_) | Command::Shutdown(_) => {}
    }
}

/// Transfers `run` to the caller of `request`, and copies in the blackboard entry that its policy names.
fn take_over(run: &mut Run, id: RunId, request: Request, preempted: RunResult) {
    if let BusyPolicy::Update(key) = &request.policy
        && let Some(value) = request.tree.blackboard().get(key)
        && let Err(error) = run.request.tree.blackboard_mut().set(key, value)
    {
        return request.end_unstarted(RunResult::Refused(format!("{error:#}")));
    }
    run.id = id;
    let report = Report::new(run.request.tree_id(), preempted, run.ticks());
    std::mem::replace(&mut run.request.caller, request.caller).ended(&report, run.request.tree.blackboard());
    run.request.caller.started();
}

fn reply_result(success: bool, message: String) -> Result<String, String> {
    if success { Ok(message) } else { Err(message) }
}

fn goals_reply(what: &str, pending: &Pending) -> Result<String, String> {
    let parts: Vec<_> = [what.into()].into_iter().chain(pending.sentences()).collect();
    reply_result(pending.goals_have_ended(), parts.join("; "))
}
