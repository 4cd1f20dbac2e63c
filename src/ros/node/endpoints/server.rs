//! The endpoint thread: it receives requests, passes them on to be run, and sends feedback and replies.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::build::{build, goal_field};
use super::call::{CallClient, GoalStage, OpenCall, log_error};
use super::caller::{CallEvent, CallId, EndpointCaller, EventSender};
use super::closing::Closing;
use super::interface::{Endpoint, InterfaceType};
use crate::comms::OwnRequest;
use crate::engine::run_handle::RunSet;
use crate::engine::runner::shutdown::RUN_END;
use crate::engine::runner::{OutstandingWork, Pending};
use crate::model::value::{Record, Value};
use crate::ros::node::requests::{Admission, RunRequest};
use crate::ros::rcl::{ActionServer, GoalId, HelperNode, Message, ServerRequest, Service, WaitSet, Waitable};
use crate::ros::setup::endpoints::Handler;
use crate::ros::setup::reply::EndpointReply;

/// How often to check whether the unconfirmed goals of a run have ended, and whether closing is over.
const POLL: Duration = Duration::from_millis(50);

/// How many requests of one service are taken after a wait. A wait costs more than a request, so with one
/// each a burst would overflow the middleware's queue. With no limit, it would keep a cancel waiting.
const BATCH: usize = 64;

pub(super) struct ServedEndpoint {
    endpoint: Arc<Endpoint>,
    handle: ServerHandle,
}

enum ServerHandle {
    Service(Service),
    Action(Box<ActionServer>),
}

impl ServedEndpoint {
    pub fn new(node: &Arc<HelperNode>, endpoint: Endpoint) -> Result<Self> {
        let name = &endpoint.name;
        let handle = match &endpoint.interface {
            InterfaceType::Service(ty) => Service::new(node, name, ty).map(ServerHandle::Service),
            InterfaceType::Action(ty) => {
                ActionServer::new(node, name, ty).map(|server| ServerHandle::Action(server.into()))
            }
        };
        Ok(Self {
            handle: handle.with_context(|| format!("cannot serve {name}"))?,
            endpoint: endpoint.into(),
        })
    }

    fn sources(&self) -> Vec<Waitable<'_>> {
        match &self.handle {
            ServerHandle::Service(service) => vec![Waitable::Service(service)],
            ServerHandle::Action(server) => server.sources().into(),
        }
    }

    /// A client that has not asked for as long as a shutdown waits is taken to want no result.
    fn has_unfetched_result(&self) -> bool {
        matches!(&self.handle, ServerHandle::Action(server) if server.has_unfetched_result(RUN_END))
    }

    fn deadline(&self) -> Option<Instant> {
        match &self.handle {
            ServerHandle::Service(_) => None,
            ServerHandle::Action(server) => server.deadline(),
        }
    }
}

pub(super) struct EndpointServer<'a> {
    admission: &'a Arc<Admission>,
    servers: &'a [ServedEndpoint],
    events: &'a EventSender,
    calls: BTreeMap<CallId, OpenCall<'a>>,
    /// The calls that are goals, by the name of their action and their ID.
    goals: BTreeMap<(&'a str, GoalId), CallId>,
    /// The calls that have a reply.
    ended: BTreeSet<CallId>,
    last_call_id: CallId,
}

impl<'a> EndpointServer<'a> {
    pub fn new(
        admission: &'a Arc<Admission>,
        servers: &'a [ServedEndpoint],
        events: &'a EventSender,
    ) -> Self {
        let (calls, goals, ended) = Default::default();
        Self { admission, servers, events, calls, goals, ended, last_call_id: 0 }
    }

    /// Returns after [`CallEvent::Close`].
    pub fn serve(mut self, mut waits: WaitSet, receiver: &Receiver<CallEvent>) -> Result<()> {
        let sources = self.servers.iter().flat_map(ServedEndpoint::sources);
        let sources: Vec<_> = sources.chain([Waitable::Guard(&self.events.1)]).collect();
        let mut closing: Option<Closing> = None;
        while !closing.as_mut().is_some_and(|closing| self.may_close(closing)) {
            let poll = (!self.ended.is_empty() || closing.is_some()).then(|| Instant::now() + POLL);
            let wake = self.servers.iter().filter_map(ServedEndpoint::deadline).chain(poll);
            let ready = waits
                .wait(&sources, wake.min().map(|time| time.saturating_duration_since(Instant::now())))?;
            for event in receiver.try_iter() {
                match event {
                    CallEvent::Admitted(call_id) => self.accept(call_id),
                    CallEvent::Acceptance(call_id, was_sent) => self.confirm(call_id, was_sent),
                    CallEvent::Feedback(call_id, feedback) => self.send_feedback(call_id, feedback),
                    CallEvent::Ended(call_id, reply) => self.end(call_id, *reply),
                    CallEvent::Close(deadlines) => {
                        self.abort_all();
                        closing = Some(Closing::new(deadlines));
                    }
                }
            }
            self.send_replies(closing.as_ref().is_some_and(Closing::sends_held_results));
            let mut ready = ready.into_iter();
            for server in self.servers {
                let arrived =
                    ready.by_ref().take(server.sources().len()).filter(|&is_ready| is_ready).count();
                if arrived > 0 || server.deadline().is_some() {
                    log_error(&server.endpoint, self.take(server));
                }
            }
        }
        for call in self.calls.values() {
            log::error!(
                "{} gives a goal no result, since its run's goals may still be running.",
                call.endpoint.name
            );
        }
        Ok(())
    }

    fn may_close(&self, closing: &mut Closing) -> bool {
        // A goal whose acceptance is still queued is not held back: its client is about to ask.
        let is_accepting =
            |call: &OpenCall| matches!(call.client, CallClient::Action(.., GoalStage::Accepting));
        let has_unfetched_result = self.calls.values().any(is_accepting)
            || self.servers.iter().any(|server| server.has_unfetched_result() || server.deadline().is_some());
        closing.is_over(!self.ended.is_empty(), has_unfetched_result)
    }

    fn take(&mut self, server: &'a ServedEndpoint) -> Result<()> {
        match &server.handle {
            ServerHandle::Service(service) => {
                for _ in 0..BATCH {
                    let Some((from, request)) = service.take()? else { break };
                    if let Handler::GetTrees = server.endpoint.handler {
                        let ids = self.admission.tree_server.tree_store.ids().into_iter().map(Value::from);
                        service.respond(
                            &from,
                            &Record::map([("tree_ids", ids.collect::<Vec<_>>().into())]).into(),
                        )?;
                    } else {
                        self.begin(server, CallClient::Service(service, from), request);
                    }
                }
            }
            ServerHandle::Action(action) => {
                for event in action.take(BATCH)? {
                    match event {
                        ServerRequest::Cancel(id) => self.cancel(server, id),
                        ServerRequest::Goal(goal, request) => {
                            if action.knows(goal.id)
                                || self.goals.contains_key(&(&server.endpoint.name, goal.id))
                            {
                                action.reject(&goal)?;
                                log::warn!(
                                    "{}: the goal ID {} is already in use",
                                    server.endpoint.name,
                                    goal.id
                                );
                                continue;
                            }
                            self.begin(
                                server,
                                CallClient::Action(action, goal, GoalStage::Requested),
                                request,
                            );
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn begin(&mut self, server: &'a ServedEndpoint, client: CallClient<'a>, message: Message) {
        self.last_call_id += 1;
        let (call_id, endpoint) = (self.last_call_id, &server.endpoint);
        let (arrival, convert): (_, fn(&Message) -> Value) = match &client {
            CallClient::Service(_, from) => (from.arrival, Message::to_value),
            CallClient::Action(_, goal, _) => (goal.arrival(), |message| message.field("goal")),
        };
        let own_request = match &client {
            CallClient::Service(..) => OwnRequest::Call(arrival.sequence),
            CallClient::Action(_, goal, _) => {
                self.goals.insert((&endpoint.name, goal.id), call_id);
                OwnRequest::Goal(goal.id)
            }
        };
        let tree = match &endpoint.handler {
            Handler::Tree(id) => id.clone(),
            _ => goal_field(&convert(&message), "target_tree").map(|id| id.to_string()).unwrap_or_default(),
        };
        let request = RunRequest {
            arrival,
            bytes: message.heap_size(),
            origin: endpoint.name.clone(),
            tree: Some(tree),
            run_id: None,
            policy: endpoint.policy.clone(),
            preemptible: endpoint.preemptible,
            parent: self.admission.tree_server.comms.sender_of(&endpoint.name, own_request),
        };
        let (caller, shared) =
            (EndpointCaller::new(endpoint.clone(), call_id, self.events.clone()), endpoint.clone());
        let is_waiting = caller.is_waiting();
        let ticket = (self.admission)
            .submit(request, caller, move |trees| build(trees, &shared, convert(&message), is_waiting));
        self.calls.insert(call_id, OpenCall { endpoint, client, ticket, is_canceling: false, reply: None });
    }

    fn accept(&mut self, call_id: CallId) {
        let Some(call) = self.calls.get_mut(&call_id) else { return };
        let CallClient::Action(server, goal, stage @ GoalStage::Requested) = &mut call.client else { return };
        *stage = GoalStage::Accepting;
        let events = self.events.clone();
        let done = move |was_sent| events.send(CallEvent::Acceptance(call_id, was_sent));
        if let error @ Err(_) = server.accept(goal, self.admission.tree_server.clock.stamp(), done) {
            log_error(call.endpoint, error);
            self.admission.cancel(call.ticket);
            self.remove(call_id);
        }
    }

    fn confirm(&mut self, call_id: CallId, was_sent: bool) {
        let Some(call) = self.calls.get_mut(&call_id) else { return };
        let CallClient::Action(server, goal, stage) = &mut call.client else { return };
        *stage = GoalStage::Accepted;
        server.confirm(goal.id, was_sent);
        if was_sent {
            self.admission.proceed(call.ticket);
        } else {
            // Nobody could cancel this run.
            self.admission.cancel(call.ticket);
            self.remove(call_id);
        }
    }

    fn send_feedback(&self, call_id: CallId, feedback: Value) {
        if let Some(OpenCall { client: CallClient::Action(server, goal, _), .. }) = self.calls.get(&call_id) {
            server.publish_feedback(goal.id, feedback);
        }
    }

    fn cancel(&mut self, server: &'a ServedEndpoint, id: GoalId) {
        let call_id = self.goals.get(&(&server.endpoint.name, id));
        if let Some(call) = call_id.and_then(|call_id| self.calls.get_mut(call_id)) {
            call.is_canceling = true;
            self.admission.cancel(call.ticket);
        }
    }

    fn end(&mut self, call_id: CallId, reply: EndpointReply) {
        if let Some(call) = self.calls.get_mut(&call_id) {
            call.reply = Some(reply.sendable(call.endpoint).into());
            self.ended.insert(call_id);
        }
    }

    fn remove(&mut self, call_id: CallId) {
        self.ended.remove(&call_id);
        if let Some(OpenCall { endpoint, client: CallClient::Action(_, goal, _), .. }) =
            self.calls.remove(&call_id)
        {
            self.goals.remove(&(&endpoint.name, goal.id));
        }
    }

    /// Ends the calls whose runs will never report, because the node is stopping.
    fn abort_all(&mut self) {
        self.ended.extend(self.calls.keys());
        for call in self.calls.values_mut().filter(|call| call.reply.is_none()) {
            let failure = EndpointReply::failure(call.endpoint, "shutting down".into());
            let pending = self.admission.tree_server.comms.pending(&RunSet::ALL);
            (call.is_canceling, call.reply) = (false, Some(EndpointReply { pending, ..failure }.into()));
        }
    }

    /// Sends the replies that may be sent, oldest first. With `ignores_goals`, no goal holds one back.
    fn send_replies(&mut self, ignores_goals: bool) {
        let admission = self.admission;
        let now = LazyCell::new(|| match ignores_goals {
            true => Pending::default(),
            false => admission.tree_server.comms.pending(&RunSet::ALL),
        });
        for call_id in self.ended.clone() {
            let call = &self.calls[&call_id];
            if let Some(reply) = call.reply.as_ref().filter(|reply| call.may_reply(&reply.pending, &now)) {
                call.send_reply(reply);
                self.remove(call_id);
            }
        }
    }
}
