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

use super::parameters::{ENTRY, set_atomically_reply, value_of};
use super::{KeepAlive, TreeServer};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Caller, Report, RunId};
use crate::engine::tree::Tree;
use crate::model::message::parse_yaml;

/// The services, which no endpoint may be named after.
pub(super) const NAMES: [&str; 8] =
    ["~/run", "~/start", "~/execute", "~/halt", "~/pause", "~/resume", "~/reload", "~/list_trees"];

/// Words for the caller, and whether they are good news.
type ServiceOutcome = Result<String, String>;

type TriggerHandler = Box<dyn Fn(&TreeServer, Responder) + Send + Sync>;

/// The one reply to a request, which any thread may give without blocking.
struct Responder(oneshot::Sender<ServiceOutcome>);

impl Responder {
    fn give(self, verdict: ServiceOutcome) {
        // Nobody listens once the node has stopped spinning.
        let _ = self.0.send(verdict);
    }

    fn report(self, report: &Report) {
        self.give(if report.is_success() { Ok(report.to_string()) } else { Err(report.to_string()) });
    }

    /// Goes on with the tree, or answers why there is none.
    fn with_tree(self, tree: Result<Tree>, start: impl FnOnce(Tree, Self)) {
        match tree {
            Ok(tree) => start(tree, self),
            Err(error) => self.give(Err(format!("{error:#}"))),
        }
    }
}

/// The caller of `~/start`, who hears of the start, or of why there was none.
struct StartCaller(String, Option<Responder>);

impl Caller for StartCaller {
    fn started(&mut self) {
        self.1.take().into_iter().for_each(|responder| responder.give(Ok(format!("{}: started", self.0))));
    }

    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        self.1.into_iter().for_each(|responder| responder.report(report));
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
        Box::new(|tree_server, responder| tree_server.runner.halt(None, |words| responder.give(words))),
    )?;
    trigger(
        "~/pause",
        Box::new(|tree_server, responder| tree_server.runner.pause(|words| responder.give(words))),
    )?;
    trigger(
        "~/resume",
        Box::new(|tree_server, responder| tree_server.runner.resume(|words| responder.give(words))),
    )?;
    trigger(
        "~/list_trees",
        Box::new(|tree_server, responder| responder.give(Ok(tree_server.tree_store.ids().join("\n")))),
    )?;

    // On a thread of its own, so that a halt never waits for a slow disk.
    let (reloads, queue) = mpsc::channel::<Responder>();
    let loader = Arc::downgrade(tree_server);
    super::spawn("bt-reload", move || {
        while let (Ok(responder), Some(tree_server)) = (queue.recv(), loader.upgrade()) {
            responder.give(tree_server.reload());
        }
    })?;
    trigger("~/reload", Box::new(move |_, responder| drop(reloads.send(responder))))?;

    let (tree_server, named) = (tree_server.clone(), NamedRuns::default());
    let handle =
        move |request: SetParametersAtomically_Request, responder: Responder| match ExecuteRequest::read(
            &request.parameters,
        ) {
            Ok(order) => order.execute(&tree_server, &named, responder),
            Err(error) => responder.give(Err(format!("{error:#}"))),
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

/// The runs whose callers gave them a `run_id`. An ID is `None` only while its run is being asked for.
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
        let mut order = Self::default();
        for parameter in parameters {
            let name = parameter.name.to_string();
            let value = value_of(&parameter.value)
                .with_context(|| format!("`{name}` has no value; set its `type`"))?;
            let text =
                || value.as_str().map(str::to_owned).with_context(|| format!("`{name}` must be a string"));
            match (name.as_str(), name.strip_prefix(ENTRY), name.strip_prefix("yaml.")) {
                ("tree", ..) => order.tree = Some(text()?),
                ("run_id", ..) => order.run_id = Some(text()?),
                ("halt", ..) => order.halt = Some(text()?),
                (_, Some(key), _) => order.inputs.push((key.into(), value)),
                (.., Some(key)) => order
                    .inputs
                    .push((key.into(), parse_yaml(&text()?).with_context(|| format!("`{name}`"))?)),
                _ => bail!("`{name}` cannot be given for one run; give `tree` and `{ENTRY}<key>`"),
            }
        }
        // An unset variable in a caller's script must not start the main tree.
        ensure!(order.tree.as_deref() != Some(""), "`tree` is empty; give a tree's ID, or leave it out");
        ensure!(order.halt.is_none() || parameters.len() == 1, "`halt` must be the request's only parameter");
        Ok(order)
    }

    fn execute(self, tree_server: &TreeServer, named: &NamedRuns, responder: Responder) {
        let find = |name: &String| named.lock().get(name).copied().flatten();
        if let Some(name) = &self.halt {
            return match find(name) {
                Some(run) => tree_server.runner.halt(Some(run), |words| responder.give(words)),
                None => responder.give(Ok("that run is not under way".into())),
            };
        }
        if self.run_id.as_ref().and_then(find).is_some() {
            return responder
                .give(Err("a run with this `run_id` is under way; give each run its own".into()));
        }
        let id = self.tree.unwrap_or_else(|| tree_server.parameters.text("tree"));
        responder.with_tree(tree_server.build(&id, &[], self.inputs), |tree, responder| {
            named.lock().extend(self.run_id.clone().map(|name| (name, None)));
            let (name, names) = (self.run_id.clone(), named.clone());
            let run = tree_server.start(tree, "~/execute", move |report: &Report| {
                name.inspect(|name| _ = names.lock().remove(name));
                responder.report(report);
            });
            if let Some(entry) = named.lock().get_mut(&self.run_id.unwrap_or_default()) {
                entry.get_or_insert(run);
            }
        });
    }
}

/// Serves `name` with a handler that answers later.
fn deferred<T: Service>(
    node: &rclrs::Node,
    name: &str,
    keep: &mut KeepAlive,
    handle: impl Fn(T::Request, Responder) + Send + Sync + 'static,
    reply: fn(bool, String) -> T::Response,
) -> Result<()> {
    let handle = Arc::new(handle);
    offer::<T, _>(node, name, keep, move |request| {
        let handle = handle.clone();
        async move {
            let (responder, answered) = oneshot::channel();
            handle(request, Responder(responder));
            let verdict = answered.await.unwrap_or_else(|_| Err("shutting down".into()));
            reply(verdict.is_ok(), verdict.unwrap_or_else(|words| words).replace('\0', "\\0"))
        }
    })
}

/// Serves `name`, with room for a burst of requests. The futures run one at a time, in the order of arrival.
pub(super) fn offer<T: Service, F: Future<Output = T::Response> + Send + 'static>(
    node: &rclrs::Node,
    name: &str,
    keep: &mut KeepAlive,
    handle: impl FnMut(T::Request) -> F + Send + Sync + 'static,
) -> Result<()> {
    let options = name.qos(QoSProfile::services_default().keep_last(1000));
    let service = node.create_async_service::<T, _>(options, handle);
    keep.push(Box::new(service.with_context(|| format!("cannot offer the service {name}"))?));
    Ok(())
}
