//! The serving thread: it takes requests, asks for their runs, and sends what the runs have to say.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::caller::{EndpointCaller, Note, Post, Ticket};
use super::config::{Duty, Endpoint, REQUEST, Shape};
use super::reply::Reply;
use crate::ros::dynamic::{
    ActionEvent, ActionServer, GoalId, GoalRequest, GoalStatus, Node, RequestId, Service, Source, WaitSet,
};
use crate::ros::node::Executor;
use crate::runner::{Request, RunId, World};
use crate::tree::Tree;
use crate::value::{Record, Value};

/// How often to look whether the unconfirmed goals of a cancelled run have ended.
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Server {
    endpoint: Arc<Endpoint>,
    socket: Socket,
}

enum Socket {
    Service(Service),
    Action(Box<ActionServer>),
}

impl Server {
    pub fn new(node: &Arc<Node>, endpoint: Endpoint) -> Result<Self> {
        let name = &endpoint.name;
        if let (Shape::Service(ty), Duty::Tree(_)) = (&endpoint.shape, &endpoint.duty)
            && Reply::failure(&endpoint, String::new()).misleads
        {
            log::warn!(
                "{name} gives no reply when it is busy or its run goes wrong, since {} has no field to say \
                 so. Give its clients a timeout, or serve an action or a type with `success`.",
                ty.name
            );
        }
        let socket = match &endpoint.shape {
            Shape::Service(ty) => Service::new(node, name, ty).map(Socket::Service),
            Shape::Action(ty) => {
                ActionServer::new(node, name, ty).map(|server| Socket::Action(server.into()))
            }
        };
        Ok(Self {
            socket: socket.with_context(|| format!("cannot serve {name}"))?,
            endpoint: endpoint.into(),
        })
    }

    fn sources(&self) -> Vec<Source<'_>> {
        match &self.socket {
            Socket::Service(service) => vec![Source::Service(service)],
            Socket::Action(server) => server.sources().into(),
        }
    }
}

/// A request or goal that has not had its last answer.
struct Call<'a> {
    endpoint: &'a Endpoint,
    client: Client<'a>,
    run: Option<RunId>,
    /// The result of a cancelled goal whose tree has left goals that are not known to have ended.
    held: Option<Box<Reply>>,
}

enum Client<'a> {
    Service(&'a Service, RequestId),
    Action(&'a ActionServer, GoalRequest, Stage),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Asking,
    Accepted,
    Canceling,
}

pub(super) struct Desk<'a> {
    executor: &'a Executor,
    servers: &'a [Server],
    post: &'a Post,
    calls: HashMap<Ticket, Call<'a>>,
    tickets: Ticket,
}

impl<'a> Desk<'a> {
    pub fn new(executor: &'a Executor, servers: &'a [Server], post: &'a Post) -> Self {
        Self { executor, servers, post, calls: HashMap::new(), tickets: 0 }
    }

    /// Returns after [`Note::Close`].
    pub fn serve(mut self, mut waits: WaitSet, notes: &Receiver<Note>) -> Result<()> {
        let sources = self.servers.iter().flat_map(Server::sources);
        let sources: Vec<_> = sources.chain([Source::Guard(&self.post.1)]).collect();
        let mut closes_at: Option<Instant> = None;
        while closes_at.is_none_or(|time| Instant::now() < time) {
            let holding = self.calls.values().any(|call| call.held.is_some());
            let left = closes_at.map(|time| time.saturating_duration_since(Instant::now()));
            waits.wait(&sources, left.or(holding.then_some(POLL)))?;
            for note in notes.try_iter() {
                match note {
                    Note::Admitted(ticket) => self.admit(ticket),
                    Note::Feedback(ticket, feedback) => self.send_feedback(ticket, &feedback),
                    Note::Ended(ticket, reply) => self.end(ticket, *reply),
                    Note::Close(time) => {
                        std::mem::take(&mut self.calls).values().for_each(Call::abort);
                        closes_at = Some(time);
                    }
                }
            }
            self.release_held();
            for server in self.servers {
                warn(&server.endpoint, self.take(server));
            }
        }
        Ok(())
    }

    fn take(&mut self, server: &'a Server) -> Result<()> {
        match &server.socket {
            // One at a time, so that a flood of requests cannot keep a cancel waiting.
            Socket::Service(service) => match (service.take()?, &server.endpoint.duty) {
                (Some((from, _)), Duty::GetTrees) => {
                    let ids: Vec<_> = self.executor.catalog.ids().into_iter().map(Value::from).collect();
                    service.respond(&from, &Record::map([("tree_ids", ids.into())]).into())?;
                }
                (Some((from, request)), _) => self.begin(server, Client::Service(service, from), request),
                (None, _) => {}
            },
            Socket::Action(action) => {
                for event in action.take()? {
                    match event {
                        ActionEvent::Cancel(id) => self.cancel(action, id),
                        ActionEvent::Goal(goal) => {
                            let request = goal.goal.clone();
                            self.begin(server, Client::Action(action, goal, Stage::Asking), request);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn begin(&mut self, server: &'a Server, client: Client<'a>, request: Value) {
        self.tickets += 1;
        let (ticket, endpoint) = (self.tickets, &server.endpoint);
        let mut call = Call { endpoint, client, run: None, held: None };
        match self.build(endpoint, request) {
            Ok(tree) => {
                let caller = EndpointCaller::new(endpoint.clone(), ticket, self.post.clone());
                call.run = Some(self.executor.runner.start(Request {
                    policy: endpoint.policy.clone().unwrap_or_else(|| self.executor.policy()),
                    preemptible: endpoint.preemptible,
                    ..Request::new(tree, &endpoint.name, caller)
                }));
            }
            // A rejection cannot give a reason, so such a goal is accepted and aborted.
            Err(error) => {
                log::warn!("{}: {error:#}", endpoint.name);
                self.post.send(Note::Admitted(ticket));
                self.post.send(Note::Ended(ticket, Reply::failure(endpoint, format!("{error:#}")).into()));
            }
        }
        self.calls.insert(ticket, call);
    }

    fn build(&self, endpoint: &Endpoint, request: Value) -> Result<Tree> {
        if let Duty::Tree(id) = &endpoint.duty {
            let entries = endpoint.shape.entries().into_iter();
            let inputs = entries
                .map(|(key, ty)| (key.into(), if key == REQUEST { request.clone() } else { ty.defaults() }));
            return self.executor.build(id, &endpoint.shape.promises(), inputs.collect());
        }
        let field = |name: &str| {
            let value = request.as_record().and_then(|goal| goal.get(name)).cloned();
            value.with_context(|| format!("the installed ExecuteTree has no field `{name}`"))
        };
        let id = field("target_tree")?.to_string();
        ensure!(!id.is_empty(), "`target_tree` is empty; give a tree's ID");
        self.executor.build(&id, &[], vec![("payload".into(), field("payload")?)])
    }

    fn admit(&mut self, ticket: Ticket) {
        let Some(call) = self.calls.get_mut(&ticket) else { return };
        let Client::Action(server, goal, stage @ Stage::Asking) = &mut call.client else { return };
        *stage = Stage::Accepted;
        let accepted = server.accept(goal, self.executor.clock.stamp());
        if accepted.is_err() {
            // Nobody could cancel this run.
            warn(call.endpoint, accepted);
            halt(self.executor, call.run);
            self.calls.remove(&ticket);
        }
    }

    fn send_feedback(&self, ticket: Ticket, feedback: &Value) {
        if let Some(Call { endpoint, client: Client::Action(server, goal, _), .. }) = self.calls.get(&ticket)
        {
            warn(endpoint, server.publish_feedback(goal.id, feedback).context("cannot send the feedback"));
        }
    }

    fn cancel(&mut self, action: &ActionServer, id: GoalId) {
        for call in self.calls.values_mut() {
            if let Client::Action(server, goal, stage @ Stage::Accepted) = &mut call.client
                && std::ptr::eq(*server, action)
                && goal.id == id
            {
                *stage = Stage::Canceling;
                halt(self.executor, call.run);
            }
        }
    }

    fn end(&mut self, ticket: Ticket, reply: Reply) {
        let Some(mut call) = self.calls.remove(&ticket) else { return };
        let reply = reply.sendable(call.endpoint);
        if matches!(call.client, Client::Action(.., Stage::Canceling)) && !reply.pending.goals_have_ended() {
            call.held = Some(reply.into());
            self.calls.insert(ticket, call);
        } else {
            call.answer(&reply, GoalStatus::Canceled);
        }
    }

    /// Ends the held goals whose own goals have ended since.
    fn release_held(&mut self) {
        let has_settled = |reply: &Reply| {
            let now = self.executor.link.pending();
            let mut left = reply.pending.ending.iter().chain(&reply.pending.unconfirmed);
            !left.any(|goal| now.ending.contains(goal) || now.unconfirmed.contains(goal))
        };
        self.calls.retain(|_, call| {
            let due = call.held.as_ref().filter(|reply| has_settled(reply));
            due.inspect(|reply| call.answer(reply, GoalStatus::Canceled)).is_none()
        });
    }
}

impl Call<'_> {
    /// Gives the last answer because the node is stopping.
    fn abort(&self) {
        let fallback = Reply::failure(self.endpoint, "shutting down".into());
        self.answer(self.held.as_deref().unwrap_or(&fallback), GoalStatus::Aborted);
    }

    /// Gives the last answer. A goal that was cancelled and did not succeed ends as `cancelled`.
    fn answer(&self, reply: &Reply, cancelled: GoalStatus) {
        let (name, message) = (&self.endpoint.name, Value::from(reply.message.clone()));
        let sent = match &self.client {
            Client::Service(..) if reply.misleads => {
                log::error!(
                    "{name} gives no reply, since its type could only say that all went well: {}",
                    reply.words
                );
                Ok(())
            }
            Client::Service(service, to) => service.respond(to, &message),
            Client::Action(server, goal, Stage::Asking) => {
                log::warn!("{name} rejects a goal: {}", reply.words);
                server.reject(goal)
            }
            Client::Action(server, goal, stage) => {
                let failed = if *stage == Stage::Canceling { cancelled } else { GoalStatus::Aborted };
                server.finish(goal.id, if reply.succeeded { GoalStatus::Succeeded } else { failed }, &message)
            }
        };
        warn(self.endpoint, sent.context("cannot answer"));
    }
}

fn halt(executor: &Executor, run: Option<RunId>) {
    if run.is_some() {
        executor.runner.halt(run, drop);
    }
}

/// One client's trouble is no reason to stop serving the others.
fn warn(endpoint: &Endpoint, result: Result<()>) {
    if let Err(error) = result {
        log::warn!("{}: {error:#}", endpoint.name);
    }
}
