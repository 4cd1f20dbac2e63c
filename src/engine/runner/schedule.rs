//! Which request starts, waits, displaces a run or is refused.
//!
//! A run takes all its resources at once, so no two wait for each other. A request does not start while one
//! that is ahead of it waits for any of its resources, so none is starved by later ones of its priority.

use super::queue::{Candidate, Rank, WaitKind};
use super::run::Run;
use super::tick_loop::TickLoop;
use super::update::take_over;
use super::{BusyPolicy, Request, RunId, RunResult};
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::model::resources::Resources;

/// The most runs that are under way at once, apart from background runs.
pub const MAX_RUNS: usize = 1024;

/// The most runs in a chain of calls.
const MAX_CALL_DEPTH: usize = 16;

enum Decision {
    Start,
    Queue,
    /// The runs and their successors with these IDs make way.
    Displace(Vec<RunId>),
    /// It updates the run with this index.
    TakeOver(usize),
}

impl TickLoop {
    /// Handles a request that has to be accepted first: it is refused now, or kept for [`TickLoop::proceed`].
    pub(super) fn offer(&mut self, mut candidate: Candidate) {
        match self.decide(&candidate) {
            Err(reason) => self.end_unstarted(candidate, RunResult::Refused(reason)),
            Ok(_) => {
                candidate.request.caller.queued();
                self.offered.insert(candidate.id, candidate);
            }
        }
    }

    pub(super) fn proceed(&mut self, id: RunId) {
        if let Some(candidate) = self.offered.remove(&id) {
            self.admit(candidate);
        }
    }

    pub(super) fn admit(&mut self, mut candidate: Candidate) {
        let preempted = RunResult::Preempted(candidate.request.origin.clone());
        let kind = match self.decide(&candidate) {
            Err(reason) => return self.end_unstarted(candidate, RunResult::Refused(reason)),
            Ok(Decision::Start) => return self.begin(candidate),
            Ok(Decision::TakeOver(index)) => {
                return take_over(&mut self.runs[index], candidate, preempted, &mut self.context);
            }
            Ok(Decision::Queue) => WaitKind::Queued,
            Ok(Decision::Displace(ids)) => {
                let is_displaced = |run: &Run| ids.contains(&run.id);
                for run in self.runs.iter().filter(|run| is_displaced(run)) {
                    self.context.outstanding.discard_held_messages(&RunSet::One(run.handle().clone()));
                }
                self.stop_runs(is_displaced, &preempted);
                for successor in ids.iter().filter_map(|id| self.queue.remove(*id)).collect::<Vec<_>>() {
                    self.end_unstarted(successor, preempted.clone());
                }
                WaitKind::Successor
            }
        };
        candidate.request.caller.queued();
        self.enqueue(candidate, kind);
        self.start_waiting();
    }

    pub(super) fn enqueue(&mut self, candidate: Candidate, kind: WaitKind) {
        self.context.list_waiting(&candidate, kind);
        self.queue.push(candidate, kind);
    }

    /// Starts every request whose turn has come. Call it when a run has ended, or the queue has changed.
    pub(super) fn start_waiting(&mut self) {
        while let Some(candidate) = self.next_in_turn().and_then(|id| self.queue.remove(id)) {
            match candidate.request.caller.has_left() {
                true => self.end_unstarted(candidate, RunResult::Halted),
                false => self.begin(candidate),
            }
        }
    }

    /// The run that has made `request`, then the one that has called that, and so on, as far as they are under way.
    pub(super) fn callers_of<'a>(&'a self, mut request: &'a Request) -> Vec<&'a Run> {
        let mut callers = Vec::<&Run>::new();
        // An update can make a run its own caller.
        while let Some(parent) = &request.parent
            && callers.iter().all(|run| run.handle() != parent)
            && let Some(run) = self.runs.iter().find(|run| run.handle() == parent)
        {
            callers.push(run);
            request = &run.request;
        }
        callers
    }

    pub(super) fn end_unstarted(&mut self, candidate: Candidate, result: RunResult) {
        self.context.unlist(candidate.id);
        if let RunResult::Aborted(reason) = &result {
            let (tree, number) = (candidate.request.tree_id(), candidate.id.number());
            log::error!(
                "{tree}: run {number} for {} ends before it began: {reason}",
                candidate.request.origin
            );
        }
        self.saver.end_unstarted(candidate, result, &mut self.context);
    }

    pub(super) fn begin(&mut self, candidate: Candidate) {
        let is_durable = self.saver.is_durable(candidate.id);
        self.runs.push(Run::begin(candidate, is_durable, &mut self.context));
    }

    fn next_in_turn(&self) -> Option<RunId> {
        let heads = self.queue.heads();
        let may_start = |(rank, candidate): &&(Rank, &Candidate)| {
            self.has_room_for(candidate)
                && self.holders(&candidate.resources).next().is_none()
                && self.ahead_of(&heads, candidate, *rank).next().is_none()
        };
        heads.iter().find(may_start).map(|(_, candidate)| candidate.id)
    }

    fn has_room_for(&self, candidate: &Candidate) -> bool {
        candidate.request.is_background || self.runs.len() < MAX_RUNS
    }

    pub(super) fn holders<'a>(&'a self, resources: &'a Resources) -> impl Iterator<Item = &'a Run> {
        self.runs.iter().filter(|run| run.handle().resources().overlaps(resources))
    }

    /// The error is the reason for a refusal.
    fn decide(&self, candidate: &Candidate) -> Result<Decision, String> {
        let (request, heads) = (&candidate.request, self.queue.heads());
        if let Some(parent) = &request.parent
            && self.waits_for(&candidate.resources, parent)
        {
            return Err(
                "it would wait for the run that called it; give the two trees other `_resources`".into()
            );
        }
        if self.callers_of(request).len() >= MAX_CALL_DEPTH {
            return Err(format!(
                "{MAX_CALL_DEPTH} runs have called each other; a tree may be calling itself"
            ));
        }
        let holder = self.holders(&candidate.resources).next();
        let ahead = self.ahead_of(&heads, candidate, candidate.rank(WaitKind::Queued)).next();
        match (&request.policy, ahead, holder) {
            (BusyPolicy::Preempt | BusyPolicy::Update(_), ..) => self.decide_displacing(candidate, &heads),
            (_, None, None) if self.has_room_for(candidate) => Ok(Decision::Start),
            (BusyPolicy::Queue, ..) => match self.queue.why_full(candidate, self.context.settings.max_queued)
            {
                Some(reason) if !request.is_background => Err(format!("busy: {reason}")),
                _ => Ok(Decision::Queue),
            },
            (_, Some((rank, next)), _) if rank.kind == WaitKind::Successor => Err(is_running(&next.request)),
            (_, _, Some(run)) => Err(is_running(&run.request)),
            (_, Some((_, first)), None) => Err(is_waiting(&first.request)),
            (_, None, None) => Err(too_many_runs()),
        }
    }

    fn decide_displacing(
        &self,
        candidate: &Candidate,
        heads: &[(Rank, &Candidate)],
    ) -> Result<Decision, String> {
        let (request, wanted) = (&candidate.request, &candidate.resources);
        let is_update = matches!(request.policy, BusyPolicy::Update(_));
        let is_updated = |run: &Run| {
            is_update
                && run.durable.is_none()
                && run.request.origin == request.origin
                && (!run.is_ending() || run.update.is_due())
        };
        let successors = heads.iter().filter(|(rank, _)| rank.kind == WaitKind::Successor);
        let successors = successors.map(|(_, next)| (next.id, &next.request, &next.resources));
        let runs =
            self.runs.iter().filter(|run| is_updated(run) || run.handle().resources().overlaps(wanted));
        let rivals: Vec<_> = (successors.filter(|(.., resources)| resources.overlaps(wanted)))
            .chain(runs.map(|run| (run.id, &run.request, run.handle().resources())))
            .collect();
        for (_, rival, _) in &rivals {
            let obstacle = match () {
                _ if is_update && rival.origin != request.origin => "",
                _ if !rival.preemptible => ", and cannot be preempted",
                _ if rival.priority > request.priority => ", with a higher priority",
                _ => continue,
            };
            return Err(is_running(rival) + obstacle);
        }
        if let Some(index) = self.runs.iter().position(is_updated) {
            return Ok(Decision::TakeOver(index));
        }
        // It passes those of its own priority only by taking the place of a run that they wait for anyway.
        let stays_ahead = |(rank, other): &&(Rank, &Candidate)| {
            let is_blocked = rivals.iter().any(|(.., resources)| resources.overlaps(&other.resources));
            rank.kind == WaitKind::Queued && (!is_blocked || *rank < candidate.rank(WaitKind::Successor))
        };
        if let Some((_, first)) =
            self.ahead_of(heads, candidate, candidate.rank(WaitKind::Queued)).find(stays_ahead)
        {
            return Err(is_waiting(&first.request));
        }
        match &rivals[..] {
            [] if self.has_room_for(candidate) => Ok(Decision::Start),
            [] => Err(too_many_runs()),
            _ => Ok(Decision::Displace(rivals.iter().map(|(id, ..)| *id).collect())),
        }
    }

    /// Whether a request for `resources` waits for `parent`: as their holder, or through the calls of their holders.
    fn waits_for(&self, resources: &Resources, parent: &RunHandle) -> bool {
        let mut awaited: Vec<_> = self.holders(resources).map(Run::handle).collect();
        let mut index = 0;
        while let Some(&run) = awaited.get(index) {
            let is_its_call = |request: &Request| request.parent.as_ref() == Some(run);
            let waiting = self.queue.calls_of_runs().filter(|call| is_its_call(&call.request));
            let running = self.runs.iter().filter(|other| is_its_call(&other.request));
            for other in running.chain(waiting.flat_map(|call| self.holders(&call.resources))) {
                if !awaited.contains(&other.handle()) {
                    awaited.push(other.handle());
                }
            }
            index += 1;
        }
        awaited.contains(&parent)
    }

    /// The waiting requests that `candidate` must let go first, if it has `rank`. There are none for a call
    /// while any request waits for its callers, since that could be what the others wait for.
    fn ahead_of<'a>(
        &self,
        heads: &'a [(Rank, &'a Candidate)],
        candidate: &'a Candidate,
        rank: Rank,
    ) -> impl Iterator<Item = &'a (Rank, &'a Candidate)> {
        let is_awaited =
            |run: &Run| heads.iter().any(|(_, other)| other.resources.overlaps(run.handle().resources()));
        let may_pass = self.callers_of(&candidate.request).into_iter().any(is_awaited);
        let earlier = heads.iter().take_while(move |(other, _)| !may_pass && *other < rank);
        earlier.filter(|(_, other)| other.resources.overlaps(&candidate.resources))
    }
}

fn is_running(request: &Request) -> String {
    format!("busy: `{}` is running for {}", request.tree_id(), request.origin)
}

fn is_waiting(request: &Request) -> String {
    format!("busy: `{}` is queued for {}, and goes first", request.tree_id(), request.origin)
}

fn too_many_runs() -> String {
    format!("busy: {MAX_RUNS} runs are under way")
}
