//! The endpoint thread: it receives requests, starts their runs, and sends feedback and replies.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::caller::{CallEvent, CallId, EndpointCaller, EventSender};
use super::config::{Endpoint, Handler, InterfaceType, REQUEST};
use super::reply::EndpointReply;
use crate::engine::runner::{OutstandingWork, Request, RunId};
use crate::engine::tree::Tree;
use crate::model::value::{Record, Value};
use crate::ros::node::TreeServer;
use crate::ros::rcl::{
    ActionEvent, ActionServer, GoalId, GoalRequest, GoalStatus, HelperNode, RequestId, Service, WaitSet,
    Waitable,
};

/// How often to check whether the unconfirmed goals of a cancelled run have ended.
const POLL: Duration = Duration::from_millis(50);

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
        if let (InterfaceType::Service(ty), Handler::Tree(_)) = (&endpoint.interface, &endpoint.handler)
            && EndpointReply::failure(&endpoint, String::new()).looks_like_success
        {
            log::warn!(
                "{name} gives no reply when it is busy or its run goes wrong, since {} has no field to say \
                 so. Give its clients a timeout, or serve an action or a type with `success`.",
                ty.name
            );
        }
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
}

/// A request or goal that is waiting for its response or result.
struct OpenCall<'a> {
    endpoint: &'a Endpoint,
    client: Requester<'a>,
    run: Option<RunId>,
    /// The result of a cancelled goal whose tree has left goals that are not known to have ended.
    held: Option<Box<EndpointReply>>,
}

enum Requester<'a> {
    Service(&'a Service, RequestId),
    Action(&'a ActionServer, GoalRequest, GoalStage),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum GoalStage {
    Requested,
    Accepted,
    Canceling,
}

pub(super) struct EndpointServer<'a> {
    tree_server: &'a TreeServer,
    servers: &'a [ServedEndpoint],
    events: &'a EventSender,
    calls: HashMap<CallId, OpenCall<'a>>,
    last_call_id: CallId,
}

impl<'a> EndpointServer<'a> {
    pub fn new(tree_server: &'a TreeServer, servers: &'a [ServedEndpoint], events: &'a EventSender) -> Self {
        Self { tree_server, servers, events, calls: HashMap::new(), last_call_id: 0 }
    }

    /// Returns after [`CallEvent::Close`].
    pub fn serve(mut self, mut waits: WaitSet, receiver: &Receiver<CallEvent>) -> Result<()> {
        let sources = self.servers.iter().flat_map(ServedEndpoint::sources);
        let sources: Vec<_> = sources.chain([Waitable::Guard(&self.events.1)]).collect();
        let mut closes_at: Option<Instant> = None;
        while closes_at.is_none_or(|time| Instant::now() < time) {
            let holding = self.calls.values().any(|call| call.held.is_some());
            let left = closes_at.map(|time| time.saturating_duration_since(Instant::now()));
            waits.wait(&sources, left.or(holding.then_some(POLL)))?;
            for event in receiver.try_iter() {
                match event {
                    CallEvent::Admitted(call_id) => self.admit(call_id),
                    CallEvent::Feedback(call_id, feedback) => self.send_feedback(call_id, &feedback),
                    CallEvent::Ended(call_id, reply) => self.end(call_id, *reply),
                    CallEvent::Close(time) => {
                        std::mem::take(&mut self.calls).values().for_each(OpenCall::abort);
                        closes_at = Some(time);
                    }
                }
            }
            self.release_held();
            for server in self.servers {
                log_error(&server.endpoint, self.take(server));
            }
        }
        Ok(())
    }

    fn take(&mut self, server: &'a ServedEndpoint) -> Result<()> {
        match &server.handle {
            // One at a time, so that a flood of requests cannot keep a cancel waiting.
            ServerHandle::Service(service) => match (service.take()?, &server.endpoint.handler) {
                (Some((from, _)), Handler::GetTrees) => {
                    let ids: Vec<_> =
                        self.tree_server.tree_store.ids().into_iter().map(Value::from).collect();
                    service.respond(&from, &Record::map([("tree_ids", ids.into())]).into())?;
                }
                (Some((from, request)), _) => self.begin(server, Requester::Service(service, from), request),
                (None, _) => {}
            },
            ServerHandle::Action(action) => {
                for event in action.take()? {
                    match event {
                        ActionEvent::Cancel(id) => self.cancel(action, id),
                        ActionEvent::Goal(goal) => {
                            let request = goal.goal.clone();
                            self.begin(
                                server,
                                Requester::Action(action, goal, GoalStage::Requested),
                                request,
                            );
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn begin(&mut self, server: &'a ServedEndpoint, client: Requester<'a>, request: Value) {
        self.last_call_id += 1;
        let (call_id, endpoint) = (self.last_call_id, &server.endpoint);
        let mut call = OpenCall { endpoint, client, run: None, held: None };
        match self.build(endpoint, request) {
            Ok(tree) => {
                let caller = EndpointCaller::new(endpoint.clone(), call_id, self.events.clone());
                call.run = Some(self.tree_server.runner.start(Request {
                    policy: endpoint.policy.clone().unwrap_or_else(|| self.tree_server.policy()),
                    preemptible: endpoint.preemptible,
                    ..Request::new(tree, &endpoint.name, caller)
                }));
            }
            // A rejection cannot give a reason, so such a goal is accepted and aborted.
            Err(error) => {
                log::warn!("{}: {error:#}", endpoint.name);
                self.events.send(CallEvent::Admitted(call_id));
                self.events.send(CallEvent::Ended(
                    call_id,
                    EndpointReply::failure(endpoint, format!("{error:#}")).into(),
                ));
            }
        }
        self.calls.insert(call_id, call);
    }

    fn build(&self, endpoint: &Endpoint, request: Value) -> Result<Tree> {
        if let Handler::Tree(id) = &endpoint.handler {
            let entries = endpoint.interface.entries().into_iter();
            let inputs = entries
                .map(|(key, ty)| (key.into(), if key == REQUEST { request.clone() } else { ty.defaults() }));
            return self.tree_server.build(id, &endpoint.interface.input_decls(), inputs.collect());
        }
        let field = |name: &str| {
            let value = request.as_record().and_then(|goal| goal.get(name)).cloned();
            value.with_context(|| format!("the installed ExecuteTree has no field `{name}`"))
        };
        let id = field("target_tree")?.to_string();
        ensure!(!id.is_empty(), "`target_tree` is empty; give a tree's ID");
        self.tree_server.build(&id, &[], vec![("payload".into(), field("payload")?)])
    }

    fn admit(&mut self, call_id: CallId) {
        let Some(call) = self.calls.get_mut(&call_id) else { return };
        let Requester::Action(server, goal, stage @ GoalStage::Requested) = &mut call.client else { return };
        *stage = GoalStage::Accepted;
        let accepted = server.accept(goal, self.tree_server.clock.stamp());
        if accepted.is_err() {
            // Nobody could cancel this run.
            log_error(call.endpoint, accepted);
            halt(self.tree_server, call.run);
            self.calls.remove(&call_id);
        }
    }

    fn send_feedback(&self, call_id: CallId, feedback: &Value) {
        if let Some(OpenCall { endpoint, client: Requester::Action(server, goal, _), .. }) =
            self.calls.get(&call_id)
        {
            log_error(
                endpoint,
                server.publish_feedback(goal.id, feedback).context("cannot send the feedback"),
            );
        }
    }

    fn cancel(&mut self, action: &ActionServer, id: GoalId) {
        for call in self.calls.values_mut() {
            if let Requester::Action(server, goal, stage @ GoalStage::Accepted) = &mut call.client
                && std::ptr::eq(*server, action)
                && goal.id == id
            {
                *stage = GoalStage::Canceling;
                halt(self.tree_server, call.run);
            }
        }
    }

    fn end(&mut self, call_id: CallId, reply: EndpointReply) {
        let Some(mut call) = self.calls.remove(&call_id) else { return };
        let reply = reply.sendable(call.endpoint);
        if matches!(call.client, Requester::Action(.., GoalStage::Canceling))
            && !reply.pending.goals_have_ended()
        {
            call.held = Some(reply.into());
            self.calls.insert(call_id, call);
        } else {
            call.send_reply(&reply, GoalStatus::Canceled);
        }
    }

    /// Sends each held result once the goals that its tree left have ended.
    fn release_held(&mut self) {
        let goals_have_ended = |reply: &EndpointReply| {
            let now = self.tree_server.clients.pending();
            let mut left = reply.pending.ending.iter().chain(&reply.pending.unconfirmed);
            !left.any(|goal| now.ending.contains(goal) || now.unconfirmed.contains(goal))
        };
        self.calls.retain(|_, call| {
            let Some(reply) = call.held.as_ref().filter(|reply| goals_have_ended(reply)) else { return true };
            call.send_reply(reply, GoalStatus::Canceled);
            false
        });
    }
}

impl OpenCall<'_> {
    /// Ends the call because the node is stopping.
    fn abort(&self) {
        let fallback = EndpointReply::failure(self.endpoint, "shutting down".into());
        self.send_reply(self.held.as_deref().unwrap_or(&fallback), GoalStatus::Aborted);
    }

    /// Sends the response or result. A goal that was cancelled and did not succeed ends as `cancelled`.
    fn send_reply(&self, reply: &EndpointReply, cancelled: GoalStatus) {
        let (name, message) = (&self.endpoint.name, Value::from(reply.message.clone()));
        let sent = match &self.client {
            Requester::Service(..) if reply.looks_like_success => {
                log::error!(
                    "{name} gives no reply, since its type could only say that all went well: {}",
                    reply.summary
                );
                Ok(())
            }
            Requester::Service(service, to) => service.respond(to, &message),
            Requester::Action(server, goal, GoalStage::Requested) => {
                log::warn!("{name} rejects a goal: {}", reply.summary);
                server.reject(goal)
            }
            Requester::Action(server, goal, stage) => {
                let failed = if *stage == GoalStage::Canceling { cancelled } else { GoalStatus::Aborted };
                server.finish(goal.id, if reply.succeeded { GoalStatus::Succeeded } else { failed }, &message)
            }
        };
        log_error(self.endpoint, sent.context("cannot send the reply"));
    }
}

fn halt(tree_server: &TreeServer, run: Option<RunId>) {
    if run.is_some() {
        tree_server.runner.halt(run, drop);
    }
}

/// Only logs an error, so that one client's error does not stop service to the others.
fn log_error(endpoint: &Endpoint, result: Result<()>) {
    if let Err(error) = result {
        log::warn!("{}: {error:#}", endpoint.name);
    }
}
