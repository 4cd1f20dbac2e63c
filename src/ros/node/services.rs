//! The node's own services, which start, stop and reload trees.

use std::sync::Arc;

use anyhow::Result;
use ros_env::rcl_interfaces::srv::rmw::SetParametersAtomically;
use ros_env::std_srvs::srv::{Trigger, Trigger_Response};

use super::TreeServer;
use super::execute::{EXECUTE, ExecuteRequest};
use super::parameters::set_atomically_reply;
use super::requests::{Admission, BACKLOG_FULL, BuiltRun, Requester, RunRequest, RunTarget};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Reply, Report};
use crate::engine::tree::Tree;
use crate::model::terminal::{printable_json, printable_lines};
use crate::model::value::{Record, Value};
use crate::ros::rcl::{MainServices, RequestArrival};
use crate::ros::work_queue::WorkQueue;

/// Runs on the thread that takes halts, so it must not block.
type TriggerHandler = fn(&ServiceContext, RequestArrival, Reply);

const TRIGGERS: &[(&str, TriggerHandler)] = &[
    ("~/run", |node, arrival, reply| node.run("~/run", arrival, ServiceCaller::until_end(reply))),
    ("~/start", |node, arrival, reply| node.run("~/start", arrival, ServiceCaller::until_start(reply))),
    ("~/halt", |node, arrival, reply| node.halt(arrival, reply)),
    ("~/pause", |node, arrival, reply| node.pause(arrival, reply)),
    ("~/resume", |node, arrival, reply| node.admission.resume(arrival, &RunTarget::FOREGROUND, reply)),
    ("~/acknowledge", |node, _, reply| reply(node.tree_server.comms.acknowledge())),
    ("~/reload", |node, _, reply| node.reload(reply)),
    ("~/entries", |node, _, reply| node.list_entries(reply)),
    ("~/list_trees", |node, _, reply| reply(Ok(node.tree_server.tree_store.ids().join("\n")))),
];

/// The service names. `NODE_SERVICES` lists them too, for builds with no ROS.
#[cfg(test)]
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TRIGGERS.iter().map(|(name, _)| *name).chain([EXECUTE])
}

#[derive(Clone)]
struct ServiceContext {
    tree_server: Arc<TreeServer>,
    admission: Arc<Admission>,
    reloads: Arc<WorkQueue>,
}

pub(super) fn serve(
    main: &mut MainServices,
    admission: &Arc<Admission>,
    reloads: Arc<WorkQueue>,
) -> Result<()> {
    let context =
        ServiceContext { tree_server: admission.tree_server.clone(), admission: admission.clone(), reloads };
    for (name, handle) in TRIGGERS {
        let context = context.clone();
        main.add::<Trigger>(name, move |_, reply| {
            let arrival = reply.arrival();
            handle(
                &context,
                arrival,
                once(|success, message| reply.send(Trigger_Response { success, message })),
            );
        })?;
    }
    main.add::<SetParametersAtomically>(EXECUTE, move |request, reply| {
        let arrival = reply.arrival();
        let reply = once(|success, message| reply.send(set_atomically_reply(success, message)));
        match ExecuteRequest::read(request.parameters) {
            Ok(request) => request.execute(&context.admission, arrival, reply),
            Err(error) => reply(Err(format!("{error:#}"))),
        }
    })
}

/// Sends a failure when it is dropped unused.
struct ReplyGuard<F: FnOnce(bool, String)>(Option<F>);

impl<F: FnOnce(bool, String)> ReplyGuard<F> {
    fn send(&mut self, outcome: Result<String, String>) {
        if let Some(send) = self.0.take() {
            send(outcome.is_ok(), printable_lines(&outcome.unwrap_or_else(|message| message)));
        }
    }
}

impl<F: FnOnce(bool, String)> Drop for ReplyGuard<F> {
    fn drop(&mut self) {
        self.send(Err("shutting down".into()));
    }
}

/// A reply that calls `send` exactly once, with the success flag and the message.
fn once(send: impl FnOnce(bool, String) + Send + 'static) -> Reply {
    let mut guard = ReplyGuard(Some(send));
    Box::new(move |outcome| guard.send(outcome))
}

impl ServiceContext {
    fn run(&self, origin: &str, arrival: RequestArrival, caller: ServiceCaller) {
        let request = run_request(origin, arrival, &self.tree_server);
        self.admission
            .submit(request, caller, |tree_server| Ok(BuiltRun::of(tree_server.build_default()?, 0)));
    }

    fn halt(&self, arrival: RequestArrival, reply: Reply) {
        let sender = self.tree_server.sender_of("~/halt", arrival).map(|sender| sender.run);
        self.admission.halt(arrival, sender, &RunTarget::FOREGROUND, reply);
    }

    fn pause(&self, arrival: RequestArrival, reply: Reply) {
        let sender = self.tree_server.sender_of("~/pause", arrival).map(|sender| sender.run);
        self.admission.pause(arrival, sender, RunTarget::FOREGROUND, reply);
    }

    fn reload(&self, reply: Reply) {
        self.reply_later(reply, TreeServer::reload);
    }

    fn list_entries(&self, reply: Reply) {
        self.reply_later(reply, |tree_server| {
            let entries = Value::from(Record::map(tree_server.runner.entries().all()));
            serde_json::to_string(&entries)
                .map(|json| printable_json(&json))
                .map_err(|error| error.to_string())
        });
    }

    /// For work that can take long.
    fn reply_later(&self, reply: Reply, work: fn(&TreeServer) -> Result<String, String>) {
        let tree_server = self.tree_server.clone();
        match self.reloads.has_room(0) {
            true => self.reloads.push(0, move || reply(work(&tree_server))),
            false => reply(Err(BACKLOG_FULL.into())),
        }
    }
}

/// A request for the default tree, under the node's own policy.
pub(super) fn run_request(origin: &str, arrival: RequestArrival, tree_server: &TreeServer) -> RunRequest {
    let parent = tree_server.sender_of(origin, arrival);
    let origin = origin.into();
    RunRequest {
        arrival,
        bytes: 0,
        origin,
        tree: None,
        run_id: None,
        policy: None,
        preemptible: true,
        parent,
    }
}

/// The caller of `~/run`, `~/start` or `~/execute`.
pub(super) struct ServiceCaller {
    reply: Option<Reply>,
    replies_at_start: bool,
    tree_id: String,
}

impl ServiceCaller {
    pub fn until_end(reply: Reply) -> Self {
        Self { reply: Some(reply), replies_at_start: false, tree_id: String::new() }
    }

    fn until_start(reply: Reply) -> Self {
        Self { replies_at_start: true, ..Self::until_end(reply) }
    }

    fn reply(&mut self, outcome: Result<String, String>) {
        if let Some(reply) = self.reply.take() {
            reply(outcome);
        }
    }
}

impl Caller for ServiceCaller {
    fn started(&mut self) {
        if self.replies_at_start {
            self.reply(Ok(format!("{}: started", self.tree_id)));
        }
    }

    fn ended(mut self: Box<Self>, report: &Report, _: &Blackboard) {
        self.reply(if report.is_success() { Ok(report.to_string()) } else { Err(report.to_string()) });
    }
}

impl Requester for ServiceCaller {
    fn built(&mut self, tree: &Tree) {
        self.tree_id = tree.outline().tree().id().into();
    }

    fn invalid(mut self: Box<Self>, error: &anyhow::Error) {
        self.reply(Err(format!("{error:#}")));
    }
}
