//! The tick thread: which request runs, and the reply to each command.

use std::collections::VecDeque;
use std::time::Duration;

use super::context::{POLL_INTERVAL, RunnerContext};
use super::mailbox::Command;
use super::run::{Run, RunStep};
use super::shutdown::RUN_END;
use super::update::{UpdateTree, take_over};
use super::{BusyPolicy, Phase, Reply, Report, Request, RunId, RunResult, Settings, State};
use crate::engine::tree::Tree;
use crate::engine::workers::{LONGEST_WAIT, Workers};

pub(super) struct TickLoop {
    context: RunnerContext,
    current: Option<Run>,
    /// The request that preempted `current`, and starts when that is over.
    next: Option<(RunId, Request)>,
    /// Halts that get their reply when `current` is over.
    halts: Vec<Reply>,
    /// Pauses for the run that follows `current` because of a late update.
    pauses: Vec<Reply>,
    waiting: Vec<WaitingReply>,
    commands: VecDeque<Command>,
}

/// A pause, or a halt with no run, that gets its reply when the outstanding work has ended or timed out.
struct WaitingReply {
    since: Duration,
    /// The phase that the reply reports.
    phase: Phase,
    reply: Reply,
}

impl TickLoop {
    pub fn new(context: RunnerContext) -> Self {
        let (current, next, halts, pauses, waiting, commands) = Default::default();
        Self { context, current, next, halts, pauses, waiting, commands }
    }

    /// Sleeps for at most `sleep`, handles the commands, and does what is due. Returns the next `sleep`.
    pub fn turn(&mut self, sleep: Option<Duration>) -> Option<Duration> {
        let leaf_ended = self.context.shared.mailbox.receive(sleep, &mut self.commands);
        while let Some(command) = self.commands.pop_front() {
            self.handle_command(command);
        }
        let sleep = self.step(leaf_ended);
        self.reply_to_waiting();
        if self.waiting.is_empty() { sleep } else { Some(sleep.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL)) }
    }

    /// Whether there was a shutdown, and the last run is over.
    pub fn has_exited(&self) -> bool {
        self.context.shutdown.is_some() && self.current.is_none()
    }

    pub fn tree(&mut self) -> Option<&mut Tree> {
        self.current.as_mut().map(|run| &mut run.request.tree)
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Start(..) if self.context.shutdown.is_some() => refuse(command),
            Command::Start(id, request) => self.start(id, *request),
            Command::Halt(which, reply) => self.halt(which, reply),
            Command::Pause(reply) => self.pause(reply),
            Command::Resume(reply) => reply(self.resume()),
            Command::Configure(settings) => self.configure(settings),
            Command::Shutdown(start) => {
                self.context.shutdown.get_or_insert(start);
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
                std::mem::take(&mut self.pauses).into_iter().for_each(|reply| self.pause(reply));
                Some(Duration::ZERO)
            }
        }
    }

    fn finish(&mut self, report: &Report) {
        let Some(Run { id, mut request, update, .. }) = self.current.take() else { return };
        self.context.observers.iter_mut().for_each(|observer| observer.run_ended(&mut request.tree, report));
        self.context.publish(State::of(Phase::Idle, report));
        match update {
            UpdateTree::Due(tree) => self.next = Some((id, Request { tree, ..request })),
            _ => request.caller.ended(report, request.tree.blackboard()),
        }
        for reply in self.halts.drain(..) {
            reply(report.pending.reply(report.to_string()).and_then(
                |message| match report.errors.is_empty() {
                    true => Ok(message),
                    false => Err(message),
                },
            ));
        }
    }

    fn start(&mut self, id: RunId, mut request: Request) {
        let Some(run) = &mut self.current else {
            self.current = Some(Run::begin(id, request, &mut self.context));
            return;
        };
        let holder = self.next.as_ref().map_or(&run.request, |(_, next)| next);
        if let Some(reason) =
            request.policy.refusal(&request.origin, (holder.tree_id(), &holder.origin, holder.preemptible))
        {
            return request.end_unstarted(RunResult::Refused(reason));
        }
        let preempted = RunResult::Preempted(request.origin.clone());
        if matches!(request.policy, BusyPolicy::Update(_)) && (!run.is_ending() || run.update.is_due()) {
            return take_over(run, id, request, preempted);
        }
        request.caller.queued();
        self.context.outstanding.discard_held_messages(false);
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
        let run = self.current.as_mut().filter(|run| named(run.id));
        if run.is_none() && which.is_some() {
            return reply(Ok("that run is not under way".into()));
        }
        self.context.outstanding.discard_held_messages(which.is_none());
        match run {
            Some(run) => {
                run.halt(&mut self.context);
                self.halts.push(reply);
            }
            None => self.wait_to_reply(Phase::Idle, reply),
        }
    }

    fn pause(&mut self, reply: Reply) {
        if self.current.as_ref().is_some_and(|run| run.update.is_due()) {
            return self.pauses.push(reply);
        }
        let Some(run) = self.current.as_mut().filter(|run| !run.is_ending()) else {
            return reply(Err(self.not_running()));
        };
        run.pause(&mut self.context);
        self.wait_to_reply(Phase::Paused, reply);
    }

    fn wait_to_reply(&mut self, phase: Phase, reply: Reply) {
        self.waiting.push(WaitingReply { since: self.context.now(), phase, reply });
        // Before any later command can change what there is to report.
        self.reply_to_waiting();
    }

    fn reply_to_waiting(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let (context, phase) = (&self.context, self.current.as_ref().map_or(Phase::Idle, Run::phase));
        // Read this first: a body that ends between the two reads has by then added its call to `pending`.
        let (has_detached, pending) = (context.shared.workers.has_detached(), context.pending());
        let is_stopping = has_detached
            || [&pending.ending, &pending.stuck, &pending.finishing].iter().any(|it| !it.is_empty());
        let timeout = match () {
            _ if !pending.unsent.is_empty() => context.long_timeout(),
            _ if is_stopping => context.settings.cancel_timeout,
            _ => Duration::ZERO,
        };
        let is_due = |it: &mut WaitingReply| {
            it.phase != phase || context.time_left(it.since + timeout, RUN_END).is_zero()
        };
        for waiting in self.waiting.extract_if(.., is_due) {
            let with_pending = |what: &str| {
                [what.into()].into_iter().chain(pending.sentences()).collect::<Vec<_>>().join("; ")
            };
            (waiting.reply)(match waiting.phase {
                Phase::Paused if phase != Phase::Paused => Err(PAUSE_OVERTAKEN.into()),
                Phase::Paused => pending.reply(with_pending("paused")),
                _ if phase != Phase::Idle => {
                    Err(with_pending("another run started before everything had stopped"))
                }
                _ => pending.reply(with_pending("no tree is running")),
            });
        }
    }

    fn resume(&mut self) -> Result<String, String> {
        self.pauses.drain(..).for_each(|reply| reply(Err(PAUSE_OVERTAKEN.into())));
        match &mut self.current {
            Some(run) if run.phase() == Phase::Paused => run.resume(&mut self.context),
            Some(run) if run.phase() == Phase::Running || run.update.is_due() => {
                return Ok("it was not paused".into());
            }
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
        let waiting = self.halts.drain(..).chain(self.waiting.drain(..).map(|waiting| waiting.reply));
        waiting.chain(self.pauses.drain(..)).for_each(|reply| reply(Err(SHUTTING_DOWN.into())));
        self.commands.drain(..).chain(self.context.shared.mailbox.close()).for_each(refuse);
    }
}

const PAUSE_OVERTAKEN: &str = "the run was resumed or ended before its goals had stopped";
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
