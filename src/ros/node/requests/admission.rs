//! The way from a request to its run: it waits, is built, and goes to the runner, unless it is halted first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};

use super::BACKLOG_FULL;
use super::started::{RunProgress, StartedRequest, TrackedCaller};
use super::stops::{RecentStops, StopRequest};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{BusyPolicy, Caller, Pending, Phase, Reply, Report, Request, RunResult};
use crate::engine::tree::Tree;
use crate::model::panic::catch_panic;
use crate::ros::node::TreeServer;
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
}

/// Every request for a run, and every halt, pause and resume, goes through here. No method blocks.
pub(in crate::ros::node) struct Admission {
    pub tree_server: Arc<TreeServer>,
    builds: Arc<WorkQueue>,
    requests: Mutex<OpenRequests>,
    changed: Condvar,
}

/// It has its tree once that is built and only the acceptance is missing.
type WaitingRequest = (RunRequest, Box<dyn Requester>, Option<Tree>);

#[derive(Default)]
struct OpenRequests {
    last_ticket: Ticket,
    waiting: BTreeMap<Ticket, WaitingRequest>,
    started: BTreeMap<Ticket, StartedRequest>,
    stops: RecentStops,
    /// Pauses that are repeated when no request up to this ticket is waiting.
    pauses: Vec<(Ticket, Reply)>,
    closed: bool,
}

impl Admission {
    pub fn new(tree_server: Arc<TreeServer>, builds: Arc<WorkQueue>) -> Arc<Self> {
        Arc::new(Self { tree_server, builds, requests: Mutex::default(), changed: Condvar::new() })
    }

    /// Queues a request. `build` is called on the build thread.
    pub fn submit(
        self: &Arc<Self>,
        request: RunRequest,
        requester: impl Requester + 'static,
        build: impl FnOnce(&TreeServer) -> Result<Tree> + Send + 'static,
    ) -> Ticket {
        self.update(|open| {
            open.last_ticket += 1;
            let (ticket, run_id) = (open.last_ticket, request.run_id.as_deref());
            let waiting = open.waiting.values().map(|(other, ..)| other);
            let mut others = waiting.chain(open.started.values().map(|run| &run.request));
            let refused = |reason: &str| RunResult::Refused(reason.into());
            let result = if open.closed {
                refused("shutting down")
            } else if open.stops.cover(&request.arrival, run_id) {
                RunResult::Halted
            } else if run_id.is_some() && others.any(|other| other.run_id == request.run_id) {
                refused("a run with this `run_id` is under way; give each run its own")
            } else if !self.builds.has_room(request.bytes) {
                refused(BACKLOG_FULL)
            } else {
                let admission = self.clone();
                self.builds.push(request.bytes, move || admission.build(ticket, build));
                open.waiting.insert(ticket, (request, Box::new(requester), None));
                return ticket;
            };
            self.end_unstarted(&request, Box::new(requester), result);
            ticket
        })
    }

    /// Starts a request whose acceptance was delivered.
    pub fn proceed(&self, ticket: Ticket) {
        self.update(|open| {
            if let Some((request, requester, Some(tree))) = open.waiting.remove(&ticket) {
                self.start(open, ticket, request, requester, tree);
            }
        });
    }

    /// Halts one request, wherever it is.
    pub fn cancel(&self, ticket: Ticket) {
        self.update(|open| {
            if let Some(started) = open.started.get(&ticket) {
                self.tree_server.runner.halt(Some(started.run), drop);
            } else if let Some((request, requester, _)) = open.waiting.remove(&ticket) {
                self.end_unstarted(&request, requester, RunResult::Halted);
            }
        });
    }

    /// Halts what was requested before `arrival`: everything, or only the run with this `run_id`.
    pub fn halt(&self, arrival: RequestArrival, run_id: Option<String>, reply: Reply) {
        self.update(|open| {
            let stop = StopRequest::new(arrival, run_id.clone());
            let covered = |request: &RunRequest| stop.covers(&request.arrival, request.run_id.as_deref());
            let halted: Vec<_> = open.waiting.extract_if(.., |_, (request, ..)| covered(request)).collect();
            match (&run_id, open.started.values().find(|run| run.request.run_id == run_id)) {
                (None, _) => self.tree_server.runner.halt(None, reply),
                (Some(_), Some(started)) => self.tree_server.runner.halt(Some(started.run), reply),
                (Some(_), None) if halted.is_empty() => reply(Ok("that run is not under way".into())),
                (Some(_), None) => reply(Ok("that run was halted before it began".into())),
            }
            for (_, (request, requester, _)) in halted {
                self.end_unstarted(&request, requester, RunResult::Halted);
            }
            open.stops.push(stop);
        });
    }

    /// Pauses the run at once. If requests are waiting, it pauses again after them, and replies then.
    pub fn pause(&self, arrival: RequestArrival, reply: Reply) {
        self.update(|open| {
            let stop = StopRequest::new(arrival, None);
            open.stops.push(stop.clone());
            if !open.waiting.is_empty() {
                self.tree_server.runner.pause(drop);
            }
            let reply = move |result: Result<String, String>| reply(result.inspect_err(|_| stop.fail()));
            open.pauses.push((open.last_ticket, Box::new(reply)));
        });
    }

    pub fn resume(&self, arrival: RequestArrival, reply: Reply) {
        self.update(|open| {
            if open.stops.cover(&arrival, None) {
                return reply(Err("a halt or a pause was requested after this resume".into()));
            }
            for (_, pause) in open.pauses.drain(..) {
                pause(Err("a resume came before the requested runs had begun".into()));
            }
            self.tree_server.runner.resume(reply);
        });
    }

    /// Refuses the requests that are waiting, and all later ones.
    pub fn close(&self) {
        self.update(|open| {
            open.closed = true;
            for (request, requester, _) in std::mem::take(&mut open.waiting).into_values() {
                self.end_unstarted(&request, requester, RunResult::Refused("shutting down".into()));
            }
        });
    }

    /// Makes a change, and then gives the runner the pauses that have nothing more to wait for.
    fn update<T>(&self, change: impl FnOnce(&mut OpenRequests) -> T) -> T {
        let mut open = self.requests.lock();
        open.started.retain(|_, run| !run.progress.has_ended());
        let result = change(&mut open);
        let first_waiting = open.waiting.keys().next().copied().unwrap_or(Ticket::MAX);
        for (_, reply) in open.pauses.extract_if(.., |(last, _)| *last < first_waiting) {
            self.tree_server.runner.pause(reply);
        }
        self.changed.notify_all();
        result
    }

    /// Runs on the build thread.
    fn build(&self, ticket: Ticket, build: impl FnOnce(&TreeServer) -> Result<Tree>) {
        if !self.requests.lock().waiting.contains_key(&ticket) {
            return;
        }
        let built = catch_panic(|| build(&self.tree_server));
        // A tree that does not run comes back, so that it is dropped outside the lock.
        drop(self.update(|open| {
            let Some((request, mut requester, _)) = open.waiting.remove(&ticket) else { return built.ok() };
            let tree = match built {
                Ok(tree) => tree,
                Err(error) => {
                    requester.invalid(&error);
                    return None;
                }
            };
            requester.built(&tree);
            if !requester.needs_acceptance() {
                self.start(open, ticket, request, requester, tree);
            } else if let Some(reason) = self.busy_reason(open, &request) {
                self.end_unstarted(&request, requester, RunResult::Refused(reason));
                return Some(tree);
            } else {
                requester.queued();
                open.waiting.insert(ticket, (request, requester, Some(tree)));
            }
            None
        }));
        let mut open = self.requests.lock();
        self.changed.wait_while_for(&mut open, |open| open.waiting.contains_key(&ticket), ACCEPT_TIME);
    }

    fn start(
        &self,
        open: &mut OpenRequests,
        ticket: Ticket,
        request: RunRequest,
        requester: Box<dyn Requester>,
        tree: Tree,
    ) {
        let (progress, tree_id) = (Arc::<RunProgress>::default(), tree.outline().tree().id().to_owned());
        let run = self.tree_server.runner.start(Request {
            policy: self.policy(&request),
            preemptible: request.preemptible,
            ..Request::new(tree, &request.origin, TrackedCaller(requester, progress.clone()))
        });
        open.started.insert(ticket, StartedRequest { request, tree_id, run, progress });
    }

    fn policy(&self, request: &RunRequest) -> BusyPolicy {
        request.policy.clone().unwrap_or_else(|| self.tree_server.policy())
    }

    /// Why the runner would refuse the request now. A goal must be accepted or rejected before the runner
    /// gets it. If the runner then refuses it after all, it is aborted with the reason.
    fn busy_reason(&self, open: &OpenRequests, request: &RunRequest) -> Option<String> {
        let state = self.tree_server.runner.state();
        let is_busy = state.phase != Phase::Idle;
        let at = |step: u8| open.started.values().filter(move |run| run.progress.step() == step);
        let holder =
            at(RunProgress::ADMITTED).next_back().filter(|_| is_busy).or(at(RunProgress::SENT).next());
        let holder = match holder {
            Some(run) => (run.tree_id.as_str(), run.request.origin.as_str(), run.request.preemptible),
            None if is_busy => (state.tree.as_str(), "autostart", true),
            None => return None,
        };
        self.policy(request).refusal(&request.origin, holder)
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
