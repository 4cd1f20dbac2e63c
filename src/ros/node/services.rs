//! The node's own services, which start, stop and reload trees.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ros_env::rcl_interfaces::msg::rmw::Parameter;
use ros_env::rcl_interfaces::srv::rmw::SetParametersAtomically;
use ros_env::std_srvs::srv::{Trigger, Trigger_Response};

use super::TreeServer;
use super::parameters::{BLACKBOARD_PREFIX, from_message, set_atomically_reply, size_of_parameters};
use super::requests::{Admission, BACKLOG_FULL, Requester, RunRequest};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Reply, Report};
use crate::engine::tree::Tree;
use crate::model::message::parse_yaml;
use crate::model::terminal::printable_lines;
use crate::model::value::Value;
use crate::ros::rcl::{MainServices, RequestArrival};
use crate::ros::work_queue::WorkQueue;

/// Runs on the thread that takes halts, so it must not block.
type TriggerHandler = fn(&ServiceContext, RequestArrival, Reply);

const TRIGGERS: &[(&str, TriggerHandler)] = &[
    ("~/run", |node, arrival, reply| node.run("~/run", arrival, ServiceCaller::until_end(reply))),
    ("~/start", |node, arrival, reply| node.run("~/start", arrival, ServiceCaller::until_start(reply))),
    ("~/halt", |node, arrival, reply| node.admission.halt(arrival, None, reply)),
    ("~/pause", |node, arrival, reply| node.admission.pause(arrival, reply)),
    ("~/resume", |node, arrival, reply| node.admission.resume(arrival, reply)),
    ("~/acknowledge", |node, _, reply| reply(node.tree_server.comms.acknowledge())),
    ("~/reload", |node, _, reply| node.reload(reply)),
    ("~/list_trees", |node, _, reply| reply(Ok(node.tree_server.tree_store.ids().join("\n")))),
];
const EXECUTE: &str = "~/execute";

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
        self.admission.submit(run_request(origin, arrival), caller, TreeServer::build_default);
    }

    fn reload(&self, reply: Reply) {
        let tree_server = self.tree_server.clone();
        match self.reloads.has_room(0) {
            true => self.reloads.push(0, move || reply(tree_server.reload())),
            false => reply(Err(BACKLOG_FULL.into())),
        }
    }
}

/// A request for the default tree, under the node's own policy.
fn run_request(origin: &str, arrival: RequestArrival) -> RunRequest {
    let origin = origin.into();
    RunRequest { arrival, bytes: 0, origin, tree: None, run_id: None, policy: None, preemptible: true }
}

/// The caller of `~/run`, `~/start` or `~/execute`.
struct ServiceCaller {
    reply: Option<Reply>,
    replies_at_start: bool,
    tree_id: String,
}

impl ServiceCaller {
    fn until_end(reply: Reply) -> Self {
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

/// A request to `~/execute`. Its entries are read only on the build thread.
#[derive(Default)]
struct ExecuteRequest {
    tree: Option<String>,
    run_id: Option<String>,
    halt: Option<String>,
    entries: Vec<Parameter>,
}

impl ExecuteRequest {
    fn read(parameters: impl IntoIterator<Item = Parameter>) -> Result<Self> {
        let (mut request, mut count) = (Self::default(), 0);
        for parameter in parameters {
            count += 1;
            match parameter.name.to_string().as_str() {
                "tree" => request.tree = Some(text(&parameter)?),
                "run_id" => request.run_id = Some(text(&parameter)?),
                "halt" => request.halt = Some(text(&parameter)?),
                _ => request.entries.push(parameter),
            }
        }
        // An unset variable in a caller's script must not start the main tree.
        ensure!(request.tree.as_deref() != Some(""), "`tree` is empty; give a tree's ID, or leave it out");
        ensure!(request.halt.is_none() || count == 1, "`halt` must be the request's only parameter");
        Ok(request)
    }

    fn execute(self, admission: &Arc<Admission>, arrival: RequestArrival, reply: Reply) {
        if self.halt.is_some() {
            return admission.halt(arrival, self.halt, reply);
        }
        let request = RunRequest {
            bytes: size_of_parameters(&self.entries),
            tree: self.tree.clone(),
            run_id: self.run_id.clone(),
            ..run_request(EXECUTE, arrival)
        };
        admission.submit(request, ServiceCaller::until_end(reply), |tree_server| self.build(tree_server));
    }

    fn build(self, tree_server: &TreeServer) -> Result<Tree> {
        let entry = |parameter: Parameter| {
            let name = parameter.name.to_string();
            Ok(match (name.strip_prefix(BLACKBOARD_PREFIX), name.strip_prefix("yaml.")) {
                (Some(key), _) => (key.into(), value(&parameter)?),
                (_, Some(key)) => {
                    (key.into(), parse_yaml(&text(&parameter)?).with_context(|| format!("`{name}`"))?)
                }
                _ => {
                    bail!("`{name}` cannot be given for one run; give `tree` and `{BLACKBOARD_PREFIX}<key>`")
                }
            })
        };
        let inputs: Vec<_> = self.entries.into_iter().map(entry).collect::<Result<_>>()?;
        let id = self.tree.unwrap_or_else(|| tree_server.parameters.string("tree"));
        let tree = tree_server.build(&id, &[], inputs.clone())?;
        tree.refuse_misspelt_inputs(&inputs)?;
        Ok(tree)
    }
}

fn value(parameter: &Parameter) -> Result<Value> {
    from_message(&parameter.value)
        .with_context(|| format!("`{}` has no value; set its `type`", parameter.name))
}

fn text(parameter: &Parameter) -> Result<String> {
    let text = value(parameter)?.as_str().map(str::to_owned);
    text.with_context(|| format!("`{}` must be a string", parameter.name))
}
