//! Whose turn it is. This follows the runs and the queue from what callers see, and judges each change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, require};
use crate::engine::runner::Phase;
use crate::testing::faults::history::{Fact, History, Moment};
use crate::testing::faults::requests::RequestRecord;
use crate::testing::faults::schedule::{NodeCommand, RunChoice, Setup, StartPolicy};

/// A request that is offered, waits or has a run.
#[derive(Clone, Copy, Default)]
struct LiveRequest {
    /// The run that it has begun or taken over, and the phase of that.
    run: Option<(usize, Phase)>,
    is_offered: bool,
    /// Whether it waits in the place of runs that make way for it.
    is_successor: bool,
    /// Whether it waits because of its policy `queue`.
    is_queued: bool,
    is_paused: bool,
    is_paused_singly: bool,
    is_halted: bool,
    is_displaced: bool,
}

struct TurnModel<'a> {
    history: &'a History,
    max_queued: usize,
    live: BTreeMap<usize, LiveRequest>,
    is_shutting_down: bool,
}

pub fn follow_the_rules(history: &History, setup: &Setup) -> Finding {
    let (max_queued, live) = (setup.max_queued, BTreeMap::new());
    let mut model = TurnModel { history, max_queued, live, is_shutting_down: false };
    for (moment, fact) in history.since(0) {
        match *fact {
            Fact::Taken { request } => model.take(request, moment)?,
            Fact::RunBegan { run } => model.begin(run, moment)?,
            Fact::Entered { run, phase, result } => model.enter(run, phase, result, moment)?,
            Fact::Replied { request, result, .. } => model.reply(request, result, moment)?,
            _ => {}
        }
        if history.time(moment + 1) > history.time(moment) {
            model.rest(moment)?;
        }
    }
    require!(model.live.is_empty(), history.facts.len() - 1, "requests {:?} never end", model.live.keys());
    Ok(())
}

impl TurnModel<'_> {
    fn record(&self, request: usize) -> &RequestRecord {
        &self.history.requests[request]
    }

    fn priority(&self, request: usize) -> i64 {
        self.record(request).start().map_or(0, |start| start.priority)
    }

    fn parent(&self, request: usize) -> Option<usize> {
        self.record(request).target
    }

    /// The other requests that have been accepted, and that have or want a resource of `request` now.
    fn sharing(&self, request: usize) -> impl Iterator<Item = (usize, LiveRequest)> {
        self.live.iter().map(|(other, live)| (*other, *live)).filter(move |&(other, live)| {
            other != request
                && !live.is_offered
                && !live.is_held()
                && self.record(other).shares_with(self.record(request))
        })
    }

    fn holders(&self, request: usize) -> impl Iterator<Item = usize> {
        self.sharing(request).filter_map(|(_, live)| live.run).map(|(run, _)| run)
    }

    /// The waiting requests that go before `request`. None goes before a call while any waits for its callers.
    fn ahead(&self, request: usize, is_successor: bool) -> impl Iterator<Item = usize> {
        let rank = |it: usize, is_successor: bool| (Reverse(self.priority(it)), !is_successor, it);
        let is_ahead = move |(other, live): &(usize, LiveRequest)| {
            live.run.is_none() && rank(*other, live.is_successor) < rank(request, is_successor)
        };
        let may_pass = self.callers(request).any(|run| self.sharing(run).any(|(_, live)| live.run.is_none()));
        self.sharing(request).filter(is_ahead).filter(move |_| !may_pass).map(|it| it.0)
    }

    /// The run that has made `request`, the one that has called that, and so on, as far as they are under way.
    fn callers(&self, request: usize) -> impl Iterator<Item = usize> {
        let caller = |request: usize| {
            let run = self.parent(request)?;
            self.live
                .iter()
                .find(|(_, live)| live.run.is_some_and(|it| it.0 == run))
                .map(|(request, _)| *request)
        };
        std::iter::successors(caller(request), move |request| caller(*request)).take(self.live.len())
    }

    fn obstacle(&self, request: usize, is_successor: bool) -> Option<usize> {
        self.holders(request).chain(self.ahead(request, is_successor)).next()
    }

    /// Whether `request` could start only after the run that has made it has ended.
    fn would_deadlock(&self, request: usize) -> bool {
        let (mut open, mut seen): (Vec<_>, _) = (self.holders(request).collect(), BTreeSet::new());
        while let Some(run) = open.pop() {
            let calls =
                self.live.iter().filter(|(call, live)| !live.is_offered && self.parent(**call) == Some(run));
            for (&call, live) in calls.filter(|_| !seen.contains(&run)) {
                match live.run {
                    Some((run, _)) => open.push(run),
                    None => open.extend(self.holders(call)),
                }
            }
            seen.insert(run);
        }
        self.parent(request).is_some_and(|parent| seen.contains(&parent))
    }

    /// Those that would have to make way for `request`.
    fn rivals(&self, request: usize) -> Vec<usize> {
        self.sharing(request)
            .filter(|(_, live)| live.run.is_some() || live.is_successor)
            .map(|it| it.0)
            .collect()
    }

    /// Whether `request` must be refused, and whether it may be. Callers cannot see whether a run can still be updated.
    fn refusal(&self, request: usize) -> (bool, bool) {
        let (record, priority) = (self.record(request), self.priority(request));
        if self.is_shutting_down && self.callers(request).next().is_none() || self.would_deadlock(request) {
            return (true, true);
        }
        if !record.displaces() {
            let waiting = self.live.values().filter(|live| live.run.is_none() && !live.is_offered).count();
            let may_wait =
                record.is_background || record.has_policy(StartPolicy::Queue) && waiting < self.max_queued;
            let is_refused = self.obstacle(request, false).is_some() && !may_wait;
            return (is_refused, is_refused);
        }
        let rivals = self.rivals(request);
        let is_protected = rivals.iter().any(|&rival| {
            self.priority(rival) > priority
                || record.has_policy(StartPolicy::Update) && !record.updates(self.record(rival))
        });
        let overtakes = self.ahead(request, false).filter(|other| !rivals.contains(other)).any(|other| {
            let waits_anyway = rivals.iter().any(|rival| self.record(*rival).shares_with(self.record(other)));
            !waits_anyway || self.priority(other) > priority
        });
        let is_updated = |(other, live): &(&usize, &LiveRequest)| {
            live.run.is_some() && record.updates(self.record(**other))
        };
        let updated = self.live.iter().filter(is_updated).map(|(other, _)| self.priority(*other)).max();
        (
            is_protected || overtakes && updated.is_none(),
            is_protected || overtakes || updated > Some(priority),
        )
    }

    fn take(&mut self, request: usize, moment: Moment) -> Finding {
        let (history, command) = (self.history, self.record(request).command);
        let admitted = history.admitted_by(request);
        if let Some(start) = admitted.or(self.record(request).start().map(|_| request)) {
            return self.decide(start, admitted.is_some(), (moment, self.record(request).handled));
        }
        self.is_shutting_down |= command == NodeCommand::Shutdown;
        let is_meant =
            |start: usize, live: &LiveRequest| history.is_for(request, live.run.map_or(start, |it| it.0));
        for (_, live) in self.live.iter_mut().filter(|(start, live)| is_meant(**start, live)) {
            match command {
                NodeCommand::Halt(_) | NodeCommand::Shutdown => live.is_halted = true,
                NodeCommand::Pause(choice) => {
                    live.is_paused = true;
                    live.is_paused_singly |= matches!(choice, RunChoice::Recent(_));
                }
                NodeCommand::Resume(_) => (live.is_paused, live.is_paused_singly) = (false, false),
                _ => {}
            }
        }
        // The start of a background tree has no caller here to be told.
        self.live.retain(|start, live| {
            !(live.is_halted && live.run.is_none() && history.requests[*start].is_background)
        });
        Ok(())
    }

    /// Judges what the runner has done with a start between two moments.
    fn decide(&mut self, request: usize, is_final: bool, (moment, handled): (Moment, Moment)) -> Finding {
        let (record, (must_refuse, may_refuse)) = (&self.history.requests[request], self.refusal(request));
        let mut live = self.live.remove(&request).unwrap_or_default();
        if record.result == "REFUSED" && record.replied < handled || record.is_background && must_refuse {
            require!(may_refuse, moment, "request {request} is refused for no reason");
            return Ok(());
        }
        require!(!must_refuse, moment, "request {request} is not refused");
        live.is_offered = !is_final;
        live.is_queued = is_final && !record.displaces() && self.obstacle(request, false).is_some();
        let takes_over = record.began > handled
            && self.history.any(
                moment,
                handled,
                |it| matches!(*it, Fact::RunStarted { request: it } if it == request),
            );
        if takes_over {
            let is_replaced =
                |old: &usize| record.updates(self.record(*old)) && self.record(*old).replied < handled;
            let old = self.live.keys().copied().find(is_replaced).filter(|_| is_final);
            let old = old.filter(|old| self.priority(*old) <= self.priority(request));
            let Some(old) = old.and_then(|old| self.live.remove(&old)) else {
                return Err((moment, format!("request {request} takes over a run that is not its to take")));
            };
            live = old;
        } else if is_final && record.displaces() {
            for rival in self.rivals(request) {
                live.is_successor = true;
                self.live.entry(rival).and_modify(|rival| rival.is_displaced = true);
            }
        }
        self.live.insert(request, live);
        Ok(())
    }

    fn begin(&mut self, run: usize, moment: Moment) -> Finding {
        let may_begin = |it: &LiveRequest| {
            it.run.is_none() && !(it.is_offered || it.is_halted || it.is_displaced || it.is_held())
        };
        let Some(live) = self.live.get(&run).copied().filter(may_begin) else {
            return Err((moment, format!("run {run} begins, and was not waiting to")));
        };
        let (holder, ahead) = (self.holders(run).next(), self.ahead(run, live.is_successor).next());
        require!(
            holder.is_none(),
            moment,
            "run {run} begins, while run {holder:?} holds one of its resources"
        );
        require!(ahead.is_none(), moment, "run {run} overtakes request {ahead:?}");
        let live = LiveRequest { is_successor: false, is_queued: false, ..live };
        self.live.insert(run, LiveRequest { run: Some((run, Phase::Running)), ..live });
        Ok(())
    }

    fn enter(&mut self, run: usize, phase: Phase, result: &str, moment: Moment) -> Finding {
        let Some((&request, live)) =
            self.live.iter_mut().find(|(_, it)| it.run.is_some_and(|it| it.0 == run))
        else {
            return Err((moment, format!("run {run} is not under way")));
        };
        live.run = Some((run, phase));
        if phase != Phase::Idle {
            return Ok(());
        }
        require!(live.allows(result) != Some(false), moment, "run {run} ends as {result} for no reason");
        let record = &self.history.requests[request];
        if record.is_background || record.replied == moment + 1 {
            self.live.remove(&request);
        } else {
            // Its own tree runs next, for an update that came too late.
            require!(request != run, moment, "run {run} ends, and its caller is not told");
            (live.run, live.is_successor) = (None, true);
        }
        // What a cleanup has called during a shutdown ends with it.
        let is_late = |request: &usize| self.is_shutting_down && self.callers(*request).next().is_none();
        for request in self.live.keys().copied().filter(is_late).collect::<Vec<_>>() {
            self.live.entry(request).and_modify(|live| live.is_halted = true);
        }
        Ok(())
    }

    fn reply(&mut self, request: usize, result: &str, moment: Moment) -> Finding {
        let Some(live) = self.live.remove(&request) else { return Ok(()) };
        let is_right = live.run.is_none() && live.allows(result) == Some(true);
        require!(is_right, moment, "request {request} gets {result} for no reason");
        Ok(())
    }

    /// The node has done all that it will do at this time.
    fn rest(&self, moment: Moment) -> Finding {
        for (&request, live) in &self.live {
            let is_stopped = live.is_halted || live.is_displaced;
            match live.run {
                Some((run, phase @ (Phase::Running | Phase::Paused))) => {
                    require!(!is_stopped, moment, "run {run} was stopped, and is {phase:?}");
                    require!(
                        live.is_paused == (phase == Phase::Paused),
                        moment,
                        "run {run} is wrongly {phase:?}"
                    );
                }
                Some(_) => {}
                None => {
                    require!(!is_stopped, moment, "request {request} was stopped, and still waits");
                    let has_cause = live.is_offered
                        || live.is_held()
                        || self.obstacle(request, live.is_successor).is_some();
                    require!(has_cause, moment, "request {request} waits, and could start");
                }
            }
        }
        Ok(())
    }
}

impl LiveRequest {
    /// Whether it lets the others pass.
    fn is_held(&self) -> bool {
        self.is_queued && self.is_paused_singly
    }

    /// Whether it has had the cause of a result that comes from outside its tree. `None` for any other result.
    fn allows(&self, result: &str) -> Option<bool> {
        match result {
            "HALTED" => Some(self.is_halted),
            "PREEMPTED" => Some(self.is_displaced),
            _ => None,
        }
    }
}
