//! Halts, pauses and resumes, and when each gets its reply.

use std::collections::BTreeMap;
use std::time::Duration;

use super::context::RunnerContext;
use super::queue::Candidate;
use super::run::Run;
use super::shutdown::RUN_END;
use super::tick_loop::TickLoop;
use super::{Pending, Phase, Reply, Report, RunId, RunResult};
use crate::engine::run_handle::{RunHandle, RunSet};

const PAUSE_OVERTAKEN: &str = "the run was resumed or ended before its goals had stopped";
/// The reply for a run that is neither running nor waiting.
pub(crate) const NOT_UNDER_WAY: &str = "that run is not under way";
/// The reply to the halt of a request that was still waiting.
pub(crate) const HALTED_EARLY: &str = "that run was halted before it began";

/// The runs that a command is for, waiting ones included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunSelection {
    /// All but the background runs.
    Foreground,
    /// Every run.
    All,
    /// The run of this request.
    One(RunId),
}

impl From<Option<RunId>> for RunSelection {
    fn from(id: Option<RunId>) -> Self {
        id.map_or(Self::Foreground, Self::One)
    }
}

impl RunSelection {
    fn includes(self, id: RunId, is_background: bool) -> bool {
        match self {
            Self::Foreground => !is_background,
            Self::All => true,
            Self::One(one) => one == id,
        }
    }

    fn includes_run(self, run: &Run) -> bool {
        self.includes(run.id, run.request.is_background)
    }
}

/// A halt or a pause that gets its reply when its runs, and the work that they have left, have stopped.
pub(super) struct WaitingReply {
    since: Duration,
    runs: RunSet,
    kind: StopKind,
    /// By number, the runs that cannot end before the reply: the one that sent the request, and those that wait for it.
    blocked: BTreeMap<u64, RunHandle>,
    pub reply: Reply,
}

enum StopKind {
    /// With the reports of the runs that are over, and how many requests it took from the queue.
    Halt(Vec<Report>, usize),
    Pause(RunSelection),
}

impl TickLoop {
    pub(super) fn halt(
        &mut self,
        selection: RunSelection,
        result: &RunResult,
        sender: Option<RunHandle>,
        reply: Reply,
    ) {
        let runs = self.run_set(selection);
        if let Some(runs) = &runs {
            self.context.outstanding.discard_held_messages(runs);
            self.runs.iter_mut().filter(|run| selection.includes_run(run)).for_each(Run::await_end);
            self.stop_runs(|run| selection.includes_run(run), result);
        }
        // After the cancels, since a long queue takes time to empty.
        let unstarted = self.end_waiting(selection, result);
        match runs {
            Some(runs) => self.wait_to_reply(runs, StopKind::Halt(Vec::new(), unstarted), sender, reply),
            None => reply(Ok(if unstarted > 0 { HALTED_EARLY } else { NOT_UNDER_WAY }.into())),
        }
        self.start_waiting();
    }

    /// Ends the selected requests that have not begun, and returns their number.
    pub(super) fn end_waiting(&mut self, selection: RunSelection, result: &RunResult) -> usize {
        let ids = self.waiting_ids(selection);
        for id in &ids {
            if let Some(candidate) = self.queue.remove(*id).or_else(|| self.offered.remove(id)) {
                self.end_unstarted(candidate, result.clone());
            }
        }
        ids.len()
    }

    /// Signals every chosen run before it joins the threads of any, so that no cancel waits for another run.
    pub(super) fn stop_runs(&mut self, is_chosen: impl Fn(&Run) -> bool, result: &RunResult) {
        for run in self.runs.iter_mut().filter(|run| is_chosen(run)) {
            run.signal_stop(result.clone(), &self.context);
        }
        self.runs.iter_mut().for_each(|run| run.finish_stop(&mut self.context));
    }

    pub(super) fn pause(&mut self, selection: RunSelection, sender: Option<RunHandle>, reply: Reply) {
        let is_chosen = |run: &&mut Run| selection.includes_run(run);
        self.runs.iter_mut().filter(is_chosen).for_each(|run| run.signal_pause(&self.context));
        self.runs.iter_mut().filter(is_chosen).for_each(|run| run.finish_pause(&mut self.context));
        let held = self.set_waiting_paused(selection, true);
        match self.run_set(selection) {
            Some(runs) if self.has_paused(selection) => {
                self.wait_to_reply(runs, StopKind::Pause(selection), sender, reply)
            }
            None if held > 0 => reply(Ok("it is queued, and waits for a resume".into())),
            _ => reply(Err(self.not_running(selection))),
        }
        self.start_waiting();
    }

    pub(super) fn resume(&mut self, selection: RunSelection) -> Result<String, String> {
        let paused = self.selected_waiting(selection).filter(|candidate| candidate.is_paused);
        let paused: Vec<_> = paused.map(|it| (it.id, it.request.is_background)).collect();
        let is_overtaken = |it: &mut WaitingReply| match it.kind {
            StopKind::Pause(runs) => {
                paused.iter().any(|(id, is_background)| runs.includes(*id, *is_background))
            }
            StopKind::Halt(..) => false,
        };
        self.waiting.extract_if(.., is_overtaken).for_each(|it| (it.reply)(Err(PAUSE_OVERTAKEN.into())));
        let mut was_paused = self.set_waiting_paused(selection, false) > 0;
        let mut is_alive = !self.waiting_ids(selection).is_empty();
        for run in self.runs.iter_mut().filter(|run| selection.includes_run(run)) {
            is_alive |= !run.is_ending() || run.update.is_due();
            if run.resume(&mut self.context) {
                was_paused = true;
                let is_overtaken = |it: &mut WaitingReply| {
                    matches!(it.kind, StopKind::Pause(_)) && it.runs.contains(run.handle())
                };
                self.waiting
                    .extract_if(.., is_overtaken)
                    .for_each(|it| (it.reply)(Err(PAUSE_OVERTAKEN.into())));
            }
        }
        self.reply_to_waiting();
        self.start_waiting();
        match (was_paused, is_alive) {
            (true, _) => Ok("resumed".into()),
            (false, true) => Ok("it was not paused".into()),
            (false, false) => Err(self.not_running(selection)),
        }
    }

    /// Gives the halts that wait for `run` its report.
    pub(super) fn note_end(&mut self, run: &Run, report: &Report) {
        for waiting in self.waiting.iter_mut().filter(|it| it.runs.contains(run.handle())) {
            if let StopKind::Halt(reports, _) = &mut waiting.kind {
                reports.push(Report { pending: Pending::default(), ..report.clone() });
            }
        }
    }

    pub(super) fn reply_to_waiting(&mut self) {
        for waiting in std::mem::take(&mut self.waiting) {
            match self.outcome(&waiting) {
                Some(outcome) => (waiting.reply)(outcome),
                None => self.waiting.push(waiting),
            }
        }
    }

    fn wait_to_reply(&mut self, runs: RunSet, kind: StopKind, sender: Option<RunHandle>, reply: Reply) {
        let sender = self.runs.iter().find(|run| Some(run.handle()) == sender.as_ref());
        let callers = sender.into_iter().flat_map(|run| self.callers_of(&run.request));
        let own = sender.into_iter().chain(callers).map(|run| (run.handle().number(), run.handle().clone()));
        let own: BTreeMap<_, _> = own.collect();
        let mut blocked = own.clone();
        for earlier in self.waiting.iter_mut().filter(|it| own.values().any(|run| it.runs.contains(run))) {
            blocked.extend(earlier.blocked.clone());
            // Of two cleanups that both halt all runs, neither waits for the other.
            if earlier.blocked.values().any(|run| runs.contains(run)) {
                earlier.blocked.extend(own.clone());
            }
        }
        self.waiting.push(WaitingReply { since: self.context.now(), runs, kind, blocked, reply });
        // Before any later command can change what there is to report.
        self.reply_to_waiting();
    }

    /// `None` while the reply has to wait.
    fn outcome(&self, waiting: &WaitingReply) -> Option<Result<String, String>> {
        if matches!(waiting.kind, StopKind::Pause(selection) if !self.has_paused(selection)) {
            return Some(Err(PAUSE_OVERTAKEN.into()));
        }
        let ending = self.runs.iter().filter(|run| run.is_ending() && waiting.runs.contains(run.handle()));
        if ending.clone().any(|run| !waiting.blocked.contains_key(&run.handle().number())) {
            return None;
        }
        let (pending, timeout) = time_to_stop(&waiting.runs, &self.context);
        if !self.has_exited() && !self.context.time_left(waiting.since + timeout, RUN_END).is_zero() {
            return None;
        }
        let with_pending =
            |what: &str| [what.into()].into_iter().chain(pending.sentences()).collect::<Vec<_>>().join("; ");
        let StopKind::Halt(reports, unstarted) = &waiting.kind else {
            return Some(pending.reply(with_pending("paused")));
        };
        let mut lines: Vec<_> = reports.iter().map(Report::to_string).collect();
        lines.pop();
        lines.push(match reports.last() {
            Some(last) => Report { pending: pending.clone(), ..last.clone() }.to_string(),
            None if ending.clone().next().is_some() => with_pending("no other tree is running"),
            None if self.runs.iter().any(|run| !run.request.is_background) => {
                with_pending("no earlier tree is running")
            }
            None => with_pending("no tree is running"),
        });
        lines.extend(ending.map(|run| format!("{}: ends after this reply", run.request.tree_id())));
        lines.extend(
            (*unstarted > 0).then(|| format!("requests that were halted before they began: {unstarted}")),
        );
        let outcome = pending.reply(lines.join("\n"));
        let is_halted =
            |report: &Report| report.errors.is_empty() && !matches!(report.ending, RunResult::Suspended);
        Some(if reports.iter().all(is_halted) { outcome } else { outcome.and_then(Err) })
    }

    /// `None` for one request that has not begun, or is over.
    fn run_set(&self, selection: RunSelection) -> Option<RunSet> {
        Some(match selection {
            RunSelection::Foreground => RunSet::ForegroundUpTo(self.last_number),
            RunSelection::All => RunSet::UpTo(self.last_number),
            RunSelection::One(id) => RunSet::One(self.runs.iter().find(|run| run.id == id)?.handle().clone()),
        })
    }

    fn selected_waiting(&self, selection: RunSelection) -> impl Iterator<Item = &Candidate> {
        let (one, all) = match selection {
            RunSelection::One(id) => (self.queue.get(id).or(self.offered.get(&id)), None),
            _ => (None, Some(self.queue.iter().chain(self.offered.values()))),
        };
        let is_selected = move |it: &&Candidate| selection.includes(it.id, it.request.is_background);
        one.into_iter().chain(all.into_iter().flatten()).filter(is_selected)
    }

    /// The selected requests that have not begun, oldest first.
    fn waiting_ids(&self, selection: RunSelection) -> Vec<RunId> {
        let mut ids: Vec<_> = self.selected_waiting(selection).map(|candidate| candidate.id).collect();
        ids.sort();
        ids
    }

    /// Returns how many of the selected requests are paused, or were.
    fn set_waiting_paused(&mut self, selection: RunSelection, is_paused: bool) -> usize {
        let set = |candidate: &mut Candidate| {
            candidate.resumes_by = None;
            candidate.is_held = is_paused && (candidate.is_held || matches!(selection, RunSelection::One(_)));
            std::mem::replace(&mut candidate.is_paused, is_paused) || is_paused
        };
        let mut count = 0;
        for id in self.waiting_ids(selection) {
            let counts = self.queue.update(id, set).or_else(|| self.offered.get_mut(&id).map(set));
            count += usize::from(counts == Some(true));
            self.context.update_listing(id, |listing| listing.is_paused = is_paused);
            self.saver.note_change(id);
        }
        count
    }

    fn has_paused(&self, selection: RunSelection) -> bool {
        let is_paused = |run: &Run| run.phase() == Phase::Paused || run.has_paused_successor();
        self.runs.iter().any(|run| selection.includes_run(run) && is_paused(run))
            || self.selected_waiting(selection).any(|candidate| candidate.is_paused)
    }

    fn not_running(&self, selection: RunSelection) -> String {
        match (self.runs.iter().find(|run| selection.includes_run(run)), selection) {
            (Some(run), _) => format!("`{}` is already ending", run.request.tree_id()),
            (None, RunSelection::One(_)) => NOT_UNDER_WAY.into(),
            (None, _) => "no tree is running".into(),
        }
    }
}

/// What `runs` have left, and how long a halt or a pause waits for that.
fn time_to_stop(runs: &RunSet, context: &RunnerContext) -> (Pending, Duration) {
    let (has_detached, pending) = context.pending(runs);
    let is_stopping =
        has_detached || [&pending.ending, &pending.stuck, &pending.finishing].iter().any(|it| !it.is_empty());
    let timeout = match () {
        _ if !pending.unsent.is_empty() => context.long_timeout(),
        _ if is_stopping => context.settings.cancel_timeout,
        _ => Duration::ZERO,
    };
    (pending, timeout)
}
