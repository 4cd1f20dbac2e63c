//! The tick thread: it takes the commands, and gives each run its turn.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::context::{POLL_INTERVAL, RunnerContext};
use super::durable::RunSaver;
use super::mailbox::Command;
use super::queue::{Candidate, RunQueue, WaitKind};
use super::round::Round;
use super::run::Run;
use super::stops::WaitingReply;
use super::update::UpdateTree;
use super::{Report, Request, RunId, RunResult, RunSelection, Settings};
use crate::engine::tree::Tree;
use crate::engine::workers::{LONGEST_WAIT, Workers};

/// `schedule` has its part that starts runs, and `stops` the part that halts and pauses them.
pub(super) struct TickLoop {
    pub context: RunnerContext,
    /// In the order in which they began, which is the order of their ticks.
    pub runs: Vec<Run>,
    pub queue: RunQueue,
    /// The requests whose callers have yet to confirm them.
    pub offered: BTreeMap<RunId, Candidate>,
    pub waiting: Vec<WaitingReply>,
    /// The highest number of any request so far.
    pub last_number: u64,
    pub saver: RunSaver,
    commands: VecDeque<Command>,
}

impl TickLoop {
    pub fn new(context: RunnerContext) -> Self {
        let (runs, queue, offered, waiting, last_number, saver, commands) = Default::default();
        Self { context, runs, queue, offered, waiting, last_number, saver, commands }
    }

    /// Sleeps for at most `sleep`, handles the commands, and does what is due. Returns the next `sleep`.
    pub fn turn(&mut self, sleep: Option<Duration>) -> Option<Duration> {
        self.context.shared.mailbox.receive(sleep, &mut self.commands);
        while let Some(command) = self.commands.pop_front() {
            self.handle_command(command);
        }
        let sleep = self.step();
        self.reply_to_waiting();
        let sleep = self.save().into_iter().chain(sleep).min();
        if self.waiting.is_empty() { sleep } else { Some(sleep.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL)) }
    }

    /// Whether there was a shutdown, and the last run is over.
    pub fn has_exited(&self) -> bool {
        self.context.shutdown.is_some() && self.runs.is_empty() && self.saver.is_settled()
    }

    /// The trees of the runs, oldest first.
    pub fn trees(&mut self) -> impl Iterator<Item = &mut Tree> {
        self.runs.iter_mut().map(|run| &mut run.request.tree)
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            // A cleanup may still call its own node.
            Command::Start { ref request, .. } if self.is_too_late(request) => refuse(command),
            Command::Start { id, request, is_offer } => {
                self.last_number = self.last_number.max(id.number());
                let mut candidate = Candidate::new(id, *request);
                match self.saver.add(&mut candidate) {
                    Err(reason) => self.end_unstarted(candidate, RunResult::Refused(reason)),
                    Ok(()) if is_offer => self.offer(candidate),
                    Ok(()) => self.admit(candidate),
                }
            }
            Command::Proceed(id) => self.proceed(id),
            Command::Halt(runs, sender, reply) => {
                self.halt(runs, &RunResult::Halted, sender, self.saver.hold_reply(runs, reply))
            }
            Command::Abort(reason, reply) => {
                self.halt(RunSelection::All, &RunResult::Aborted(reason), None, reply)
            }
            Command::Ping(reply) => reply(),
            Command::Pause(runs, sender, reply) => {
                self.pause(runs, sender, self.saver.hold_reply(runs, reply))
            }
            Command::Resume(selection, reply) => reply(self.resume(selection)),
            Command::Configure(settings) => self.configure(settings),
            Command::SetStore(store) => self.saver.set_store(store, self.context.now()),
            Command::Restore(candidates) => self.restore(candidates),
            Command::Shutdown(start) => {
                self.context.shutdown.get_or_insert(start);
                self.configure(self.context.settings.clone());
                self.runs.iter_mut().for_each(|run| run.signal_suspend(&self.context));
                self.stop_runs(|_| true, &RunResult::Shutdown);
                let queued = self.queue.iter().map(|it| it.id).filter(|id| self.saver.is_durable(*id));
                for id in queued.collect::<Vec<_>>() {
                    self.end_waiting(RunSelection::One(id), &RunResult::Suspended);
                }
                self.end_waiting(RunSelection::All, &RunResult::Shutdown);
            }
        }
    }

    fn is_too_late(&self, request: &Request) -> bool {
        self.context.shutdown.is_some() && self.callers_of(request).is_empty()
    }

    /// During a shutdown, stops what was called by runs that are over.
    fn stop_late_calls(&mut self) {
        let late: Vec<_> =
            self.runs.iter().filter(|run| self.is_too_late(&run.request)).map(|run| run.id).collect();
        self.stop_runs(|run| late.contains(&run.id), &RunResult::Shutdown);
        let waiting =
            self.queue.iter().chain(self.offered.values()).filter(|it| self.is_too_late(&it.request));
        for id in waiting.map(|candidate| candidate.id).collect::<Vec<_>>() {
            self.end_waiting(RunSelection::One(id), &RunResult::Shutdown);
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

    fn step(&mut self) -> Option<Duration> {
        let (mut round, mut ended) = (Round::begin(&self.context), Vec::new());
        for (index, run) in self.runs.iter_mut().enumerate() {
            ended.extend(run.step(&mut round, &mut self.context).map(|report| (index, report)));
        }
        let sleep = round.end(&self.context);
        if ended.is_empty() {
            return sleep;
        }
        for (removed, (index, report)) in ended.into_iter().enumerate() {
            let run = self.runs.remove(index - removed);
            self.finish(run, &report);
        }
        if self.context.shutdown.is_some() {
            self.stop_late_calls();
        }
        self.reply_to_waiting();
        self.start_waiting();
        Some(Duration::ZERO)
    }

    fn finish(&mut self, mut run: Run, report: &Report) {
        run.publish_end(report, &mut self.context);
        self.note_end(&run, report);
        let is_paused = run.has_paused_successor();
        let last = run.is_suspended().then(|| run.leave_for_restart(&self.context));
        let Run { id, request, update, .. } = run;
        match update {
            UpdateTree::Due(tree) => {
                self.context.publish_result(request.tree.run(), report);
                let successor =
                    Candidate { is_paused, ..Candidate::new(id, Request { tree: *tree, ..request }) };
                self.enqueue(successor, WaitKind::Successor);
            }
            _ => self.saver.end((id, request), report, last, &mut self.context),
        }
    }
}

/// This also runs after a panic in an observer or a caller. The trees are halted as they are dropped, and no
/// command waits forever.
impl Drop for TickLoop {
    fn drop(&mut self) {
        self.waiting.drain(..).for_each(|waiting| (waiting.reply)(Err(SHUTTING_DOWN.into())));
        self.saver.close(SHUTTING_DOWN, &mut self.context);
        self.commands.drain(..).chain(self.context.shared.mailbox.close()).for_each(refuse);
    }
}

const SHUTTING_DOWN: &str = "shutting down";

/// Refuses a command that arrived during or after a shutdown.
pub(super) fn refuse(command: Command) {
    match command {
        Command::Start { request, .. } => request.end_unstarted(RunResult::Refused(SHUTTING_DOWN.into())),
        Command::Halt(.., reply)
        | Command::Abort(_, reply)
        | Command::Pause(.., reply)
        | Command::Resume(_, reply) => reply(Err(SHUTTING_DOWN.into())),
        Command::Ping(reply) => reply(),
        Command::Restore(candidates) => candidates.into_iter().for_each(|mut it| it.request.tree.abandon()),
        Command::Proceed(_) | Command::Configure(_) | Command::SetStore(_) | Command::Shutdown(_) => {}
    }
}
