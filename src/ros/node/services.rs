//! The node's own services, which start, stop and reload trees.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail, ensure};
use futures_channel::oneshot;
use parking_lot::Mutex;
use rclrs::{IntoPrimitiveOptions, QoSProfile};
use ros_env::rcl_interfaces::msg::rmw::Parameter;
use ros_env::rcl_interfaces::srv::rmw::{SetParametersAtomically, SetParametersAtomically_Request};
use ros_env::std_srvs::srv::{Trigger, Trigger_Response};
use rosidl_runtime_rs::Service;

use super::parameters::{BLACKBOARD_PREFIX, from_message, set_atomically_reply};
use super::{KeepAlive, TreeServer};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Report, RunId};
use crate::engine::tree::Tree;
use crate::model::message::parse_yaml;

/// The service names. An endpoint cannot use them.
pub(super) const NAMES: [&str; 8] =
    ["~/run", "~/start", "~/execute", "~/halt", "~/pause", "~/resume", "~/reload", "~/list_trees"];

/// The response's message: `Ok` for a success, `Err` for a failure.
type ServiceOutcome = Result<String, String>;

type TriggerHandler = Box<dyn Fn(&TreeServer, Responder) + Send + Sync>;

/// The one reply to a request, which any thread may send without blocking.
struct Responder(oneshot::Sender<ServiceOutcome>);

impl Responder {
    fn send(self, outcome: ServiceOutcome) {
        // The receiver is gone once the node has stopped spinning.
        let _ = self.0.send(outcome);
    }

    fn report(self, report: &Report) {
        self.send(if report.is_success() { Ok(report.to_string()) } else { Err(report.to_string()) });
    }

    /// Calls `start` with the tree, or replies with the error from building it.
    fn with_tree(self, tree: Result<Tree>, start: impl FnOnce(Tree, Self)) {
        match tree {
            Ok(tree) => start(tree, self),
            Err(error) => self.send(Err(format!("{error:#}"))),
        }
    }
}

/// The caller of `~/start`, which gets its reply when the run starts or is refused.
struct StartCaller(String, Option<Responder>);

impl Caller for StartCaller {
    fn started(&mut self) {
        if let Some(responder) = self.1.take() {
            responder.send(Ok(format!("{}: started", self.0)));
        }
    }

    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        if let Some(responder) = self.1 {
            responder.report(report);
        }
    }
}

pub(super) fn serve(node: &rclrs::Node, tree_server: &Arc<TreeServer>, keep: &mut KeepAlive) -> Result<()> {
    let mut trigger = |name: &str, handle: TriggerHandler| {
        let (tree_server, reply) =
            (tree_server.clone(), |success, message| Trigger_Response { success, message });
        deferred::<Trigger>(node, name, keep, move |_, responder| handle(&tree_server, responder), reply)
    };
    trigger("~/run", Box::new(run))?;
    trigger("~/start", Box::new(start))?;
    trigger(
        "~/halt",
        Box::new(|tree_server, responder| tree_server.runner.halt(None, |outcome| responder.send(outcome))),
    )?;
    trigger(
        "~/pause",
        Box::new(|tree_server, responder| tree_server.runner.pause(|outcome| responder.send(outcome))),
    )?;
    trigger(
        "~/resume",
        Box::new(|tree_server, responder| tree_server.runner.resume(|outcome| responder.send(outcome))),
    )?;
    trigger(
        "~/list_trees",
        Box::new(|tree_server, responder| responder.send(Ok(tree_server.tree_store.ids().join("\n")))),
    )?;

    // On a thread of its own, so that a halt never waits for a slow disk.
    let (reloads, queue) = mpsc::channel::<Responder>();
    let loader = Arc::downgrade(tree_server);
    super::spawn("bt-reload", move || {
        while let (Ok(responder), Some(tree_server)) = (queue.recv(), loader.upgrade()) {
            responder.send(tree_server.reload());
        }
    })?;
    trigger("~/reload", Box::new(move |_, responder| drop(reloads.send(responder))))?;

    let (tree_server, named) = (tree_server.clone(), NamedRuns::default());
    let handle =
        move |request: SetParametersAtomically_Request, responder: Responder| match ExecuteRequest::read(
            &request.parameters,
        ) {
            Ok(request) => request.execute(&tree_server, &named, responder),
            Err(error) => responder.send(Err(format!("{error:#}"))),
        };
    deferred::<SetParametersAtomically>(node, "~/execute", keep, handle, set_atomically_reply)
}

fn run(tree_server: &TreeServer, responder: Responder) {
    responder.with_tree(tree_server.build_default(), |tree, responder| {
        tree_server.start(tree, "~/run", |report: &Report| responder.report(report));
    });
}

fn start(tree_server: &TreeServer, responder: Responder) {
    responder.with_tree(tree_server.build_default(), |tree, responder| {
        let id = tree.outline().tree().id().to_owned();
        tree_server.start(tree, "~/start", StartCaller(id, Some(responder)));
    });
}

/// The runs whose callers gave them a `run_id`. An ID is `None` only while its run is being requested.
type NamedRuns = Arc<Mutex<HashMap<String, Option<RunId>>>>;

/// A request to `~/execute`.
#[derive(Default)]
struct ExecuteRequest {
    tree: Option<String>,
    inputs: Vec<(String, crate::model::value::Value)>,
    run_id: Option<String>,
    halt: Option<String>,
}

impl ExecuteRequest {
    fn read(parameters: &[Parameter]) -> Result<Self> {
        let mut request = Self::default();
        for parameter in parameters {
            let name = parameter.name.to_string();
            let value = from_message(&parameter.value)
                .with_context(|| format!("`{name}` has no value; set its `type`"))?;
            let text =
                || value.as_str().map(str::to_owned).with_context(|| format!("`{name}` must be a string"));
            match (name.as_str(), name.strip_prefix(BLACKBOARD_PREFIX), name.strip_prefix("yaml.")) {
                ("tree", ..) => request.tree = Some(text()?),
                ("run_id", ..) => request.run_id = Some(text()?),
                ("halt", ..) => request.halt = Some(text()?),
                (_, Some(key), _) => request.inputs.push((key.into(), value)),
                (.., Some(key)) => request
                    .inputs
                    .push((key.into(), parse_yaml(&text()?).with_context(|| format!("`{name}`"))?)),
                _ => {
                    bail!("`{name}` cannot be given for one run; give `tree` and `{BLACKBOARD_PREFIX}<key>`")
                }
            }
        }
        // An unset variable in a caller's script must not start the main tree.
        ensure!(request.tree.as_deref() != Some(""), "`tree` is empty; give a tree's ID, or leave it out");
        ensure!(
            request.halt.is_none() || parameters.len() == 1,
            "`halt` must be the request's only parameter"
        );
        Ok(request)
    }

    fn execute(self, tree_server: &TreeServer, named: &NamedRuns, responder: Responder) {
        let find = |name: &String| named.lock().get(name).copied().flatten();
        if let Some(name) = &self.halt {
            return match find(name) {
                Some(run) => tree_server.runner.halt(Some(run), |outcome| responder.send(outcome)),
                None => responder.send(Ok("that run is not under way".into())),
            };
        }
        if self.run_id.as_ref().and_then(find).is_some() {
            return responder
                .send(Err("a run with this `run_id` is under way; give each run its own".into()));
        }
        let id = self.tree.unwrap_or_else(|| tree_server.parameters.string("tree"));
        responder.with_tree(tree_server.build(&id, &[], self.inputs), |tree, responder| {
            named.lock().extend(self.run_id.clone().map(|name| (name, None)));
            let (name, names) = (self.run_id.clone(), named.clone());
            let run = tree_server.start(tree, "~/execute", move |report: &Report| {
                if let Some(name) = name {
                    names.lock().remove(&name);
                }
                responder.report(report);
            });
            if let Some(entry) = named.lock().get_mut(&self.run_id.unwrap_or_default()) {
                entry.get_or_insert(run);
            }
        });
    }
}

/// Serves `name` with a handler that replies later.
fn deferred<T: Service>(
    node: &rclrs::Node,
    name: &str,
    keep: &mut KeepAlive,
    handle: impl Fn(T::Request, Responder) + Send + Sync + 'static,
    reply: fn(bool, String) -> T::Response,
) -> Result<()> {
    let handle = Arc::new(handle);
    create_service::<T, _>(node, name, keep, move |request| {
        let handle = handle.clone();
        async move {
            let (responder, receiver) = oneshot::channel();
            handle(request, Responder(responder));
            let outcome = receiver.await.unwrap_or_else(|_| Err("shutting down".into()));
            reply(outcome.is_ok(), outcome.unwrap_or_else(|message| message).replace('\0', "\\0"))
        }
    })
}

/// Serves `name`, with room for a burst of requests. The futures run one at a time, in the order of arrival.
pub(super) fn create_service<T: Service, F: Future<Output = T::Response> + Send + 'static>(
    node: &rclrs::Node,
    name: &str,
    keep: &mut KeepAlive,
    handle: impl FnMut(T::Request) -> F + Send + Sync + 'static,
) -> Result<()> {
    let options = name.qos(QoSProfile::services_default().keep_last(1000));
    let service = node.create_async_service::<T, _>(options, handle);
    keep.push(Box::new(service.with_context(|| format!("cannot create the service {name}"))?));
    Ok(())
}
