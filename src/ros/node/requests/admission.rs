//! The way from a request to its run: it waits, is built, and goes to the runner, unless it is halted first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::started::StartedRequests;
use super::stops::{RecentStops, StopRequest};
use super::{BACKLOG_FULL, bounded_queue};
use crate::comms::OwnSender;
use crate::engine::blackboard::Blackboard;
use crate::engine::run_handle::{RUN_ID_TAKEN, RunHandle};
use crate::engine::runner::{
    BusyPolicy, Caller, HALTED_EARLY, NOT_UNDER_WAY, Pending, Reply, Report, Request, RestoredRun, RunResult,
    RunSelection,
};
use crate::engine::tree::Tree;
use crate::model::panic::catch_panic;
use crate::ros::node::TreeServer;
use crate::ros::node::services::ServiceCaller;
use crate::ros::rcl::RequestArrival;
use crate::ros::work_queue::WorkQueue;

/// How long later requests wait for the acceptance of a goal to be delivered, before they overtake it.
const ACCEPT_TIME: Duration = Duration::from_millis(50);

/// Identifies a request. A later one has a higher number.
pub(in crate::ros::node) type Ticket = u64;

/// The sender of a request. Until the run begins, any thread may call it.
pub(in crate::ros::node) trait Requester: Caller {
    /// Called in place of [`Caller::ended`] if the request cannot be read, or its tree cannot be built.
    fn invalid(self: Box<Self>, error: &anyhow::Error);

    /// Its tree is built.
    fn built(&mut self, _tree: &Tree) {}

    /// Whether it gets [`Caller::queued`] first, and starts only at [`Admission::proceed`].
    fn needs_acceptance(&self) -> bool {
        false
    }
}

/// What is known of a request before it is built.
pub(in crate::ros::node) struct RunRequest {
    pub arrival: RequestArrival,
    /// About how much memory it holds.
    pub bytes: usize,
    pub origin: String,
    /// The tree's ID, for a reply. `None` means the parameter `tree`.
    pub tree: Option<String>,
    pub run_id: Option<String>,
    /// `None` means the node's `busy_policy`.
    pub policy: Option<BusyPolicy>,
    pub preemptible: bool,
    /// The run of this node that has sent it, if any.
    pub parent: Option<OwnSender>,
}

/// A request's tree, and what is known only with it.
pub(in crate::ros::node) struct BuiltRun {
    pub tree: Tree,
    pub priority: i64,
    pub run_id: Option<String>,
    /// The subtrees that it has chosen. They are part of its origin, so it updates no run that has others.
    pub choice: Option<String>,
}

impl BuiltRun {
    pub fn of(tree: Tree, priority: i64) -> Self {
        Self { tree, priority, run_id: None, choice: None }
    }
}

/// The runs that a halt, a pause or a resume is for.
#[derive(Clone, PartialEq)]
pub(in crate::ros::node) enum RunTarget {
    /// Those that need no looking up.
    Selected(RunSelection),
    /// The one with this `run_id`, which may not have reached the runner yet.
    Named(String),
}

impl RunTarget {
    pub const FOREGROUND: Self = Self::Selected(RunSelection::Foreground);

    fn name(&self) -> Option<&str> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }

    /// What it means for the requests that have not reached the runner. None of those has a number.
    fn stop(&self, arrival: RequestArrival) -> Option<StopRequest> {
        let is_numbered = matches!(self, Self::Selected(RunSelection::One(_)));
        (!is_numbered).then(|| StopRequest::new(arrival, self.name().map(Into::into)))
    }
}

/// Every request for a run, and every halt, pause and resume, goes through here. No method blocks.
pub(in crate::ros::node) struct Admission {
    pub tree_server: Arc<TreeServer>,
    pub(super) builds: Arc<WorkQueue>,
    requests: Mutex<OpenRequests>,
}

#[derive(Default)]
struct OpenRequests {
    last_ticket: Ticket,
    /// Those that are not built yet.
    waiting: BTreeMap<Ticket, (RunRequest, Box<dyn Requester>)>,
    /// The last ticket of each `run_id` that is waiting, and of some that are not.
    names: HashMap<String, Ticket>,
    started: StartedRequests,
    stops: RecentStops,
    /// Pauses that are repeated when no request up to this ticket is waiting.
    pauses: Vec<(Ticket, RunTarget, Option<RunHandle>, Reply)>,
    /// Why every request is refused, if it is.
    refusal: Option<String>,
    /// Whether any halt or pause has come. Runs that are restored after that do not resume by themselves.
    was_stopped: bool,
}

impl OpenRequests {
    /// `None` for a `run_id` that the runner does not have.
    fn select(&self, target: &RunTarget) -> Option<RunSelection> {
        match target {
            RunTarget::Selected(selection) => Some(*selection),
            RunTarget::Named(name) => self.started.named(name).map(RunSelection::One),
        }
    }

    fn has_name(&self, name: &str) -> bool {
        self.started.named(name).is_some()
            || self.names.get(name).is_some_and(|ticket| self.waiting.contains_key(ticket))
    }
}

impl Admission {
    pub fn new(tree_server: Arc<TreeServer>) -> Arc<Self> {
        Arc::new(Self { tree_server, builds: bounded_queue("bt-build"), requests: Mutex::default() })
    }

    /// Queues a request. `build` is called on the build thread.
    pub fn submit(
        self: &Arc<Self>,
        request: RunRequest,
        requester: impl Requester + 'static,
        build: impl FnOnce(&TreeServer) -> Result<BuiltRun> + Send + 'static,
    ) -> Ticket {
        self.update(|open| {
            open.last_ticket += 1;
            let (ticket, run_id) = (open.last_ticket, request.run_id.as_deref());
            let refused = |reason: &str| RunResult::Refused(reason.into());
            let is_from_cleanup =
                request.parent.as_ref().is_some_and(|it| it.run.is_ending() && (it.is_waiting)());
            let result = if let Some(reason) = open.refusal.as_ref().filter(|_| !is_from_cleanup) {
                refused(reason)
            } else if open.stops.cover(&request.arrival, run_id) {
                RunResult::Halted
            } else if run_id.is_some_and(|name| open.has_name(name)) {
                refused(RUN_ID_TAKEN)
            } else if !self.has_room(&request) {
                refused(BACKLOG_FULL)
            } else {
                let admission = self.clone();
                self.builds.push(request.bytes, move || admission.build(ticket, build));
                open.names.extend(request.run_id.clone().map(|name| (name, ticket)));
                open.waiting.insert(ticket, (request, Box::new(requester)));
                return ticket;
            };
            self.end_unstarted(&request, Box::new(requester), result);
            ticket
        })
    }

    /// Gives the runner the runs of an earlier process. Their clients have gone with it.
    pub fn restore(&self, runs: Vec<RestoredRun>, resumes: bool) {
        self.update(|open| {
            let resumes = resumes && !open.was_stopped;
            let next = match resumes {
                true => "Those that were not paused go on when their servers and publishers are there",
                false => "They are paused: call ~/resume or ~/halt",
            };
            log::warn!("Restored the durable runs of an earlier node ({}). {next}.", runs.len());
            let mut requests = Vec::new();
            for run in runs {
                open.last_ticket += 1;
                let (id, name) = (run.id, run.name().map(String::from));
                if let Some(name) = &name {
                    run.tree.run().set_name(name);
                }
                let nobody = Box::new(ServiceCaller::until_end(Box::new(drop)));
                open.started.add((open.last_ticket, name), (nobody, None), |caller| {
                    requests.push(run.into_request(caller, resumes));
                    id
                });
            }
            self.tree_server.runner.restore(requests);
        });
    }

    /// A burst that the runner's queue could hold may come faster than it is built.
    fn has_room(&self, request: &RunRequest) -> bool {
        self.builds.has_room_with(self.tree_server.parameters.number("max_queued") as usize, request.bytes)
    }

    /// Starts a request whose acceptance was delivered.
    pub fn proceed(&self, ticket: Ticket) {
        self.update(|open| {
            if let Some(run) = open.started.confirm(ticket) {
                self.tree_server.runner.proceed(run);
            }
        });
    }

    /// Halts one request, wherever it is.
    pub fn cancel(&self, ticket: Ticket) {
        self.update(|open| {
            if let Some(run) = open.started.run_of(ticket) {
                self.tree_server.runner.halt(Some(run), drop);
            } else if let Some((request, requester)) = open.waiting.remove(&ticket) {
                self.end_unstarted(&request, requester, RunResult::Halted);
            }
        });
    }

    /// Halts the runs of `target` that were requested before `arrival`. The `sender` is a run of this node, if any.
    pub fn halt(&self, arrival: RequestArrival, sender: Option<RunHandle>, target: &RunTarget, reply: Reply) {
        self.update(|open| {
            let stop = target.stop(arrival);
            let covered = |it: &RunRequest| {
                stop.as_ref().is_some_and(|stop| stop.covers(&it.arrival, it.run_id.as_deref()))
            };
            let halted: Vec<_> = open.waiting.extract_if(.., |_, (request, _)| covered(request)).collect();
            match open.select(target) {
                Some(selection) => self.tree_server.runner.halt_for(sender, selection, reply),
                None => reply(Ok(if halted.is_empty() { NOT_UNDER_WAY } else { HALTED_EARLY }.into())),
            }
            for (_, (request, requester)) in halted {
                self.end_unstarted(&request, requester, RunResult::Halted);
            }
            open.stops.extend(stop);
            open.was_stopped = true;
        });
    }

    /// Pauses the runs at once. If requests are waiting, it pauses again after them, and replies then.
    pub fn pause(&self, arrival: RequestArrival, sender: Option<RunHandle>, target: RunTarget, reply: Reply) {
        self.update(|open| {
            let stop = target.stop(arrival);
            open.stops.extend(stop.clone());
            open.was_stopped = true;
            if let Some(selection) = open.select(&target).filter(|_| !open.waiting.is_empty()) {
                self.tree_server.runner.pause_runs(selection, drop);
            }
            let reply = move |result: Result<String, String>| {
                if let Some(stop) = stop.filter(|_| result.is_err()) {
                    stop.fail();
                }
                reply(result)
            };
            open.pauses.push((open.last_ticket, target, sender, Box::new(reply)));
        });
    }

    pub fn resume(&self, arrival: RequestArrival, target: &RunTarget, reply: Reply) {
        self.update(|open| {
            if open.stops.cover(&arrival, target.name()) {
                return reply(Err("a halt or a pause was requested after this resume".into()));
            }
            for (.., pause) in std::mem::take(&mut open.pauses) {
                pause(Err("a resume came before the requested runs had begun".into()));
            }
            match open.select(target) {
                Some(selection) => self.tree_server.runner.resume_runs(selection, reply),
                None => reply(Err(NOT_UNDER_WAY.into())),
            }
        });
    }

    /// Refuses the requests that are waiting, and all later ones. When this returns, no more reach the runner.
    pub fn close(&self, reason: &str) {
        self.update(|open| {
            open.refusal = Some(reason.into());
            for (request, requester) in std::mem::take(&mut open.waiting).into_values() {
                self.end_unstarted(&request, requester, RunResult::Refused(reason.into()));
            }
        });
    }

    /// Undoes [`Admission::close`].
    pub fn open(&self) {
        self.requests.lock().refusal = None;
    }

    /// After [`Admission::close`], refuses the calls of cleanups that are still waiting.
    pub fn refuse_waiting(&self) {
        let reason = self.requests.lock().refusal.clone();
        if let Some(reason) = reason {
            self.close(&reason);
        }
    }

    /// Makes a change, and then gives the runner the pauses that have nothing more to wait for.
    fn update<T>(&self, change: impl FnOnce(&mut OpenRequests) -> T) -> T {
        let mut open = self.requests.lock();
        open.started.forget_ended();
        let result = change(&mut open);
        if open.names.len() > 2 * open.waiting.len() {
            let names = std::mem::take(&mut open.names).into_iter();
            open.names = names.filter(|(_, ticket)| open.waiting.contains_key(ticket)).collect();
        }
        let first_waiting = open.waiting.keys().next().copied().unwrap_or(Ticket::MAX);
        let due: Vec<_> = open.pauses.extract_if(.., |(last, ..)| *last < first_waiting).collect();
        for (_, target, sender, reply) in due {
            match open.select(&target) {
                Some(selection) => self.tree_server.runner.pause_for(sender, selection, reply),
                None => reply(Err(NOT_UNDER_WAY.into())),
            }
        }
        result
    }

    /// Runs on the build thread.
    fn build(&self, ticket: Ticket, build: impl FnOnce(&TreeServer) -> Result<BuiltRun>) {
        if !self.requests.lock().waiting.contains_key(&ticket) {
            return;
        }
        // A tree that does not run stays here, so that it is dropped outside the lock.
        let mut built = Some(catch_panic(|| build(&self.tree_server)));
        let acceptance = self.update(|open| {
            let (request, requester) = open.waiting.remove(&ticket)?;
            match built.take()? {
                Ok(run) if run.run_id.as_ref().is_some_and(|name| open.has_name(name)) => {
                    let request = RunRequest { tree: Some(run.tree.outline().tree().id().into()), ..request };
                    self.end_unstarted(&request, requester, RunResult::Refused(RUN_ID_TAKEN.into()));
                    built = Some(Ok(run));
                    None
                }
                Ok(built) => self.start(open, (ticket, request), requester, built),
                Err(error) => {
                    requester.invalid(&error);
                    None
                }
            }
        });
        if let Some(acceptance) = acceptance {
            let _ = acceptance.recv_timeout(ACCEPT_TIME);
        }
    }

    /// Returns what to wait on for the request's acceptance, if it needs one. A goal is accepted or rejected
    /// before it has any effect. If the runner then refuses it after all, it is aborted with the reason.
    fn start(
        &self,
        open: &mut OpenRequests,
        (ticket, request): (Ticket, RunRequest),
        mut requester: Box<dyn Requester>,
        BuiltRun { tree, priority, run_id, choice }: BuiltRun,
    ) -> Option<Receiver<()>> {
        requester.built(&tree);
        let (runner, needs_acceptance) = (&self.tree_server.runner, requester.needs_acceptance());
        let RunRequest { bytes, origin, run_id: name, policy, preemptible, parent: sender, .. } = request;
        let origin = choice.iter().fold(origin, |origin, choice| format!("{origin} with {choice}"));
        let name = name.or(run_id);
        if let Some(name) = &name {
            tree.run().set_name(name);
        }
        let policy = policy.unwrap_or_else(|| self.tree_server.parameters.policy());
        let parent = sender.as_ref().map(|sender| sender.run.clone());
        let settled = open.started.add((ticket, name.clone()), (requester, sender), |caller| {
            let request = Request::new(tree, origin, caller);
            let request = Request { policy, preemptible, priority, name, parent, bytes, ..request };
            if needs_acceptance { runner.offer(request) } else { runner.start(request) }
        });
        needs_acceptance.then_some(settled)
    }

    fn end_unstarted(&self, request: &RunRequest, requester: Box<dyn Requester>, ending: RunResult) {
        let tree = match request.tree.clone().unwrap_or_else(|| self.tree_server.parameters.string("tree")) {
            id if id.is_empty() => {
                self.tree_server.tree_store.find("").map_or(id, |main| main.tree.id().into())
            }
            id => id,
        };
        let report = Report { tree, ending, errors: Vec::new(), pending: Pending::default(), ticks: 0 };
        requester.ended(&report, &Blackboard::default());
    }
}
