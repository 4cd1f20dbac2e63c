//! Writing checkpoints, one change at a time, and what waits for that: steps, acceptances, results and replies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::auto_resume::BOOT_TIME;
use super::held_caller::HeldCaller;
use super::pace::{INTERVAL, WriteBudget};
use super::record::checkpoint;
use super::{Checkpoint, CommitOutcome, NO_DURABLE_UPDATE, RunStore, StoreChange};
use crate::engine::runner::context::RunnerContext;
use crate::engine::runner::queue::{Candidate, WaitKind};
use crate::engine::runner::run::Run;
use crate::engine::runner::shutdown::SAVE_END;
use crate::engine::runner::tick_loop::TickLoop;
use crate::engine::runner::{BusyPolicy, Reply, Report, Request, RunId, RunResult, RunSelection};
use crate::model::value::Value;

/// The longest that the disk may hold up a step of a cleanup.
const CLEANUP_WAIT: Duration = Duration::from_millis(500);

type HeldReply = (Reply, Result<String, String>);

pub(in crate::engine::runner) struct RunSaver {
    store: Option<Arc<dyn RunStore>>,
    /// The durable requests that have not ended, and those that the store is known to have.
    open: BTreeSet<RunId>,
    stored: BTreeSet<RunId>,
    /// What the next write is for, apart from the runs that are under way.
    next: SaveBatch,
    write: Option<PendingWrite>,
    replies: (Sender<HeldReply>, Receiver<HeldReply>),
    /// The version of the `$` entries at the last look.
    entries_version: u64,
    entries_budget: WriteBudget,
    /// When and why the last write failed, unless one has succeeded since.
    failure: Option<(Duration, String)>,
}

#[derive(Default)]
struct SaveBatch {
    /// The waiting requests that are new or have changed.
    waiting: BTreeSet<RunId>,
    /// The requests that have ended here. A suspended one has a last checkpoint.
    ended: BTreeMap<RunId, Option<Checkpoint>>,
    entries: BTreeMap<String, Option<Value>>,
    /// The runs under way, once it is written.
    running: Vec<RunId>,
    then: Vec<AfterCommit>,
}

enum AfterCommit {
    Accept(RunId, HeldCaller),
    End(RunId, Box<(Request, Report)>),
    Reply(HeldReply),
}

struct PendingWrite {
    since: Duration,
    outcome: Arc<OnceLock<CommitOutcome>>,
    /// `None` once it has taken too long.
    batch: Option<SaveBatch>,
}

impl Default for RunSaver {
    fn default() -> Self {
        let (store, open, stored, next, write, entries_version, entries_budget, failure) = Default::default();
        Self {
            store,
            open,
            stored,
            next,
            write,
            replies: mpsc::channel(),
            entries_version,
            entries_budget,
            failure,
        }
    }
}

impl RunSaver {
    pub fn set_store(&mut self, store: Arc<dyn RunStore>, now: Duration) {
        self.failure = store.permanent_error().map(|error| (now, error));
        self.store = Some(store);
    }

    pub fn is_durable(&self, id: RunId) -> bool {
        self.open.contains(&id)
    }

    /// Takes on a new request, if it is durable. The error is the reason for a refusal.
    pub fn add(&mut self, Candidate { id, request, .. }: &mut Candidate) -> Result<(), String> {
        if self.store.is_none() || request.tree.source().is_none() || request.is_background {
            return Ok(());
        }
        if matches!(request.policy, BusyPolicy::Update(_)) {
            return Err(NO_DURABLE_UPDATE.into());
        }
        // It would preempt other runs, and run its cleanup, only to fail at its first step.
        if let Some((_, error)) = &self.failure {
            return Err(cannot_save(error));
        }
        self.open.insert(*id);
        self.next.waiting.insert(*id);
        self.next.then.push(AfterCommit::Accept(*id, HeldCaller::hold(&mut request.caller)));
        Ok(())
    }

    pub fn note_change(&mut self, id: RunId) {
        self.next.waiting.extend(self.open.get(&id));
    }

    /// A reply that goes to `reply` when what the command has changed is on disk.
    pub fn hold_reply(&self, runs: RunSelection, reply: Reply) -> Reply {
        let is_affected = match runs {
            RunSelection::One(id) => self.open.contains(&id) || self.stored.contains(&id),
            // The persistent entries are read again after this.
            RunSelection::All => self.store.is_some(),
            RunSelection::Foreground => !self.open.is_empty() || !self.stored.is_empty(),
        };
        if !is_affected {
            return reply;
        }
        let replies = self.replies.0.clone();
        Box::new(move |outcome| drop(replies.send((reply, outcome))))
    }

    /// Tells a request's caller and the runner's state of its end, once a restart would agree. `last` is for a suspended one.
    pub fn end(
        &mut self,
        (id, request): (RunId, Request),
        report: &Report,
        last: Option<Checkpoint>,
        context: &mut RunnerContext,
    ) {
        if self.open.remove(&id) {
            self.next.waiting.remove(&id);
            self.next.ended.insert(id, last);
        } else if report.ticks == 0 || !request.tree.blackboard().has_persistent_entry() {
            return tell_end(request, report, context);
        }
        self.next.then.push(AfterCommit::End(id, (request, report.clone()).into()));
    }

    /// The same, for a request that never ran.
    pub fn end_unstarted(
        &mut self,
        mut candidate: Candidate,
        result: RunResult,
        context: &mut RunnerContext,
    ) {
        let last = matches!(result, RunResult::Suspended).then(|| candidate.checkpoint());
        if candidate.progress.is_some() {
            candidate.request.tree.abandon();
        }
        let report = Report::new(candidate.request.tree_id(), result, 0);
        self.end((candidate.id, candidate.request), &report, last, context);
    }

    /// Whether nothing is left that a shutdown should wait for.
    pub fn is_settled(&self) -> bool {
        self.write.as_ref().is_none_or(|write| write.batch.is_none())
            && self.next.then.is_empty()
            && (self.next.entries.is_empty() || self.failure.is_some())
    }

    /// Answers all that still waits, as the tick thread ends.
    pub fn close(&mut self, reason: &str, context: &mut RunnerContext) {
        let batches = self.write.take().and_then(|write| write.batch).into_iter();
        let mut then: Vec<_> = batches.flat_map(|batch| batch.then).chain(self.next.then.drain(..)).collect();
        then.extend(self.replies.1.try_iter().map(AfterCommit::Reply));
        then.into_iter().for_each(|after| self.tell(after, Some(reason), true, context));
    }

    /// `affects_store` if the change that failed was to something that the store has.
    fn tell(
        &self,
        after: AfterCommit,
        error: Option<&str>,
        affects_store: bool,
        context: &mut RunnerContext,
    ) {
        match after {
            AfterCommit::Accept(_, caller) if error.is_none() => caller.release(),
            AfterCommit::Accept(..) => {}
            AfterCommit::End(id, ended) => {
                let (request, mut report) = *ended;
                match (error, self.stored.contains(&id)) {
                    (Some(error), true) => report.errors.push(not_saved(error)),
                    (Some(_), false) if matches!(report.ending, RunResult::Suspended) => {
                        report.ending = RunResult::Shutdown
                    }
                    _ => {}
                }
                tell_end(request, &report, context);
            }
            AfterCommit::Reply((reply, outcome)) => reply(match error.filter(|_| affects_store) {
                Some(error) => {
                    Err(format!("{}; {}", outcome.unwrap_or_else(|message| message), not_saved(error)))
                }
                None => outcome,
            }),
        }
    }
}

fn tell_end(request: Request, report: &Report, context: &mut RunnerContext) {
    context.publish_result(request.tree.run(), report);
    request.caller.ended(report, request.tree.blackboard());
}

fn cannot_save(error: &str) -> String {
    format!("the run is durable, and cannot be saved: {error}")
}

fn not_saved(error: &str) -> String {
    format!("this could not be saved, so a restart may bring the run back as it was earlier: {error}")
}

impl Candidate {
    fn checkpoint(&mut self) -> Checkpoint {
        checkpoint(&mut self.request, (self.is_paused, self.is_held), self.progress.as_deref().cloned())
    }
}

impl TickLoop {
    /// Those that were under way take their resources before any that was waiting.
    pub(in crate::engine::runner) fn restore(&mut self, candidates: Vec<Candidate>) {
        for mut candidate in candidates {
            candidate.resumes_by = (!candidate.is_paused).then(|| self.context.now() + BOOT_TIME);
            self.last_number = self.last_number.max(candidate.id.number());
            self.saver.open.insert(candidate.id);
            self.saver.stored.insert(candidate.id);
            match candidate.progress.is_some() && self.holders(&candidate.resources).next().is_none() {
                true => self.begin(candidate),
                false => self.enqueue(candidate, WaitKind::Queued),
            }
        }
        self.start_waiting();
    }

    /// Starts a write if one is due, and acts on one that is over. Returns when to call it again.
    pub(in crate::engine::runner) fn save(&mut self) -> Option<Duration> {
        self.saver.store.as_ref()?;
        let RunSaver { next, replies, entries_version, .. } = &mut self.saver;
        next.then.extend(replies.1.try_iter().map(AfterCommit::Reply));
        let entries = &self.context.shared.entries;
        if std::mem::replace(entries_version, entries.version()) != *entries_version {
            next.entries.extend(entries.take_persistent_changes());
        }
        let has_changes = !next.waiting.is_empty() || !next.ended.is_empty() || !next.entries.is_empty();
        if self.saver.open.is_empty()
            && self.saver.write.is_none()
            && !has_changes
            && self.saver.next.then.is_empty()
        {
            return None;
        }
        let now = self.context.now();
        if self.saver.write.as_ref().is_some_and(|write| write.batch.is_some()) {
            return Some(self.watch_write(now));
        }
        let due = self.next_write(now)?;
        if due <= now {
            self.begin_write(now);
        }
        Some(due.saturating_sub(now))
    }

    fn next_write(&mut self, now: Duration) -> Option<Duration> {
        let RunSaver { next, entries_budget, failure, .. } = &self.saver;
        let is_last = self.context.shutdown.is_some() && failure.is_none();
        let retry_at = failure.as_ref().map_or(now, |(time, _)| *time + INTERVAL);
        let changes = [
            (!next.then.is_empty()).then_some(now),
            (!next.waiting.is_empty() || !next.ended.is_empty()).then_some(retry_at),
            (!next.entries.is_empty())
                .then(|| if is_last { now } else { retry_at.max(entries_budget.next_write()) }),
        ];
        let runs = self.runs.iter_mut().filter_map(|run| run.checkpoint_due(now));
        changes.into_iter().flatten().chain(runs).min()
    }

    fn begin_write(&mut self, now: Duration) {
        let mut batch = std::mem::take(&mut self.saver.next);
        let (mut change, mut gates) = (StoreChange::default(), Vec::new());
        for run in &mut self.runs {
            // A run that has changed a persistent entry must not do so again after a restart.
            let is_due = run.checkpoint_due(now).is_some_and(|due| due <= now || !batch.entries.is_empty());
            if let Some((state, number)) = is_due.then(|| run.take_checkpoint(now)).flatten() {
                change.runs.push((run.id, Some(state)));
                gates.extend(run.durable.as_ref().map(|durable| (run.id, durable.gate.clone(), number)));
                batch.running.push(run.id);
            }
        }
        for id in &batch.waiting {
            let state = self
                .queue
                .update(*id, Candidate::checkpoint)
                .or_else(|| self.offered.get_mut(id).map(Candidate::checkpoint));
            change.runs.extend(state.map(|state| (*id, Some(state))));
        }
        change.runs.extend(batch.ended.clone());
        change.entries.extend(batch.entries.clone());
        if !change.entries.is_empty() {
            self.saver.entries_budget.spend(now);
        }
        self.saver.write.take_if(|write| write.outcome.get().is_some());
        match (&self.saver.store, &self.saver.write) {
            _ if change.runs.is_empty() && change.entries.is_empty() => self.end_batch(batch, Ok(Vec::new())),
            (Some(store), None) => {
                let (outcome, waker) = (Arc::new(OnceLock::new()), self.context.waker.clone());
                self.saver.write =
                    Some(PendingWrite { since: now, outcome: outcome.clone(), batch: Some(batch) });
                let on_commit = move |result: CommitOutcome| {
                    for (id, gate, number) in gates {
                        if result.as_ref().is_ok_and(|unfit| unfit.iter().all(|(other, _)| *other != id)) {
                            gate.open(number);
                        }
                    }
                    outcome.get_or_init(|| result);
                    waker.wake();
                };
                store.write(change, Box::new(on_commit));
            }
            _ => self.end_batch(batch, Err(NO_ANSWER.into())),
        }
    }

    /// Returns how long to wait for it.
    fn watch_write(&mut self, now: Duration) -> Duration {
        let Some(write) = &mut self.saver.write else { return Duration::ZERO };
        let left = self.context.time_left(write.since + self.context.long_timeout(), SAVE_END);
        let outcome = write.outcome.get().cloned().or_else(|| left.is_zero().then(|| Err(NO_ANSWER.into())));
        if let Some((outcome, batch)) = outcome.and_then(|outcome| Some((outcome, write.batch.take()?))) {
            self.saver.write.take_if(|write| write.outcome.get().is_some());
            if outcome.is_ok() && self.saver.failure.take().is_some() {
                log::info!("Durable runs and persistent entries are being saved again.");
                self.queue.holds_durable = false;
                self.start_waiting();
            }
            self.end_batch(batch, outcome);
            return Duration::ZERO;
        }
        let Some(wait) = (write.since + CLEANUP_WAIT).checked_sub(now).filter(|wait| !wait.is_zero()) else {
            self.runs.iter().for_each(Run::let_cleanup_go);
            return left;
        };
        wait.min(left)
    }

    fn end_batch(&mut self, mut batch: SaveBatch, outcome: CommitOutcome) {
        let (then, saver) = (std::mem::take(&mut batch.then), &mut self.saver);
        let ids = || batch.waiting.iter().chain(&batch.running).chain(batch.ended.keys());
        let affects_store = ids().any(|id| saver.stored.contains(id));
        let is_new =
            |after: &AfterCommit| if let AfterCommit::Accept(id, _) = after { Some(*id) } else { None };
        let new: BTreeSet<_> = then.iter().filter_map(is_new).collect();
        if outcome.is_ok() {
            saver.stored.extend(ids());
            batch
                .ended
                .iter()
                .filter(|(_, last)| last.is_none())
                .for_each(|(id, _)| _ = saver.stored.remove(id));
        }
        let error = outcome.as_ref().err().map(String::as_str);
        then.into_iter().for_each(|after| saver.tell(after, error, affects_store, &mut self.context));
        match outcome {
            Ok(unfit) => self.end_unsaved(unfit),
            Err(error) => self.fail_batch(batch, new, &error),
        }
    }

    /// Ends the runs that were waiting for the write, and keeps the rest of it for the next one.
    fn fail_batch(&mut self, batch: SaveBatch, mut unsaved: BTreeSet<RunId>, error: &str) {
        let RunSaver { next, failure, open, .. } = &mut self.saver;
        if failure.replace((self.context.now(), error.into())).is_none() {
            log::error!("Cannot save durable runs and persistent entries, and will keep trying: {error}");
        }
        self.queue.holds_durable = true;
        next.waiting.extend(batch.waiting.intersection(open));
        next.ended.extend(batch.ended);
        batch.entries.into_iter().for_each(|(key, value)| _ = next.entries.entry(key).or_insert(value));
        for run in self.runs.iter_mut().filter(|run| batch.running.contains(&run.id)) {
            let Some(durable) = &mut run.durable else { continue };
            durable.retry();
            unsaved.extend(durable.gate.is_awaited().then_some(run.id));
        }
        self.end_unsaved(unsaved.into_iter().map(|id| (id, error.into())).collect());
    }

    fn end_unsaved(&mut self, runs: Vec<(RunId, String)>) {
        for (id, error) in runs {
            let reason = cannot_save(&error);
            self.stop_runs(|run| run.id == id, &RunResult::Aborted(reason.clone()));
            self.runs.iter().filter(|run| run.id == id).for_each(Run::let_cleanup_go);
            if self.end_waiting(RunSelection::One(id), &RunResult::Refused(reason)) > 0 {
                self.start_waiting();
            }
        }
    }
}

const NO_ANSWER: &str = "the disk does not answer";

impl Run {
    /// A cleanup is worth more than its checkpoint.
    fn let_cleanup_go(&self) {
        let is_cleaning_up = self.is_ending() && !self.is_suspended();
        if let Some(durable) = self.durable.as_ref().filter(|it| is_cleaning_up && it.gate.is_awaited()) {
            durable.gate.open_for_all_so_far();
        }
    }
}
