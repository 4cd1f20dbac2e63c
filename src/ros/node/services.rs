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
use super::{Executor, Keep};
use crate::blackboard::Blackboard;
use crate::message::parse_yaml;
use crate::runner::{Caller, Report, RunId};
use crate::tree::Tree;

/// The services, which no endpoint may be named after.
pub(super) const NAMES: [&str; 8] =
    ["~/run", "~/start", "~/execute", "~/halt", "~/pause", "~/resume", "~/reload", "~/list_trees"];

/// Words for the caller, and whether they are good news.
type Verdict = Result<String, String>;

type Handler = Box<dyn Fn(&Executor, Answer) + Send + Sync>;

/// The one reply to a request, which any thread may give without blocking.
struct Answer(oneshot::Sender<Verdict>);

impl Answer {
    fn give(self, verdict: Verdict) {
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
struct Starter(String, Option<Answer>);

impl Caller for Starter {
    fn started(&mut self) {
        self.1.take().into_iter().for_each(|answer| answer.give(Ok(format!("{}: started", self.0))));
    }

    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        self.1.into_iter().for_each(|answer| answer.report(report));
    }
}

pub(super) fn serve(node: &rclrs::Node, executor: &Arc<Executor>, keep: &mut Keep) -> Result<()> {
    let mut trigger = |name: &str, handle: Handler| {
        let (executor, reply) = (executor.clone(), |success, message| Trigger_Response { success, message });
        deferred::<Trigger>(node, name, keep, move |_, answer| handle(&executor, answer), reply)
    };
    trigger("~/run", Box::new(run))?;
    trigger("~/start", Box::new(start))?;
    trigger("~/halt", Box::new(|executor, answer| executor.runner.halt(None, |words| answer.give(words))))?;
    trigger("~/pause", Box::new(|executor, answer| executor.runner.pause(|words| answer.give(words))))?;
    trigger("~/resume", Box::new(|executor, answer| executor.runner.resume(|words| answer.give(words))))?;
    trigger("~/list_trees", Box::new(|executor, answer| answer.give(Ok(executor.catalog.ids().join("\n")))))?;

    // On a thread of its own, so that a halt never waits for a slow disk.
    let (reloads, queue) = mpsc::channel::<Answer>();
    let loader = Arc::downgrade(executor);
    super::spawn("bt-reload", move || {
        while let (Ok(answer), Some(executor)) = (queue.recv(), loader.upgrade()) {
            answer.give(executor.reload());
        }
    })?;
    trigger("~/reload", Box::new(move |_, answer| drop(reloads.send(answer))))?;

    let (executor, named) = (executor.clone(), Named::default());
    let handle = move |request: SetParametersAtomically_Request, answer: Answer| match Order::read(
        &request.parameters,
    ) {
        Ok(order) => order.execute(&executor, &named, answer),
        Err(error) => answer.give(Err(format!("{error:#}"))),
    };
    deferred::<SetParametersAtomically>(node, "~/execute", keep, handle, set_atomically_reply)
}

fn run(executor: &Executor, answer: Answer) {
    answer.with_tree(executor.build_default(), |tree, answer| {
        executor.start(tree, "~/run", |report: &Report| answer.report(report));
    });
}

fn start(executor: &Executor, answer: Answer) {
    answer.with_tree(executor.build_default(), |tree, answer| {
        let id = tree.outline().tree().id().to_owned();
        executor.start(tree, "~/start", Starter(id, Some(answer)));
    });
}

/// The runs whose callers gave them a `run_id`. An ID is `None` only while its run is being asked for.
type Named = Arc<Mutex<HashMap<String, Option<RunId>>>>;

/// A request to `~/execute`.
#[derive(Default)]
struct Order {
    tree: Option<String>,
    inputs: Vec<(String, crate::Value)>,
    run_id: Option<String>,
    halt: Option<String>,
}

impl Order {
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

    fn execute(self, executor: &Executor, named: &Named, answer: Answer) {
        let find = |name: &String| named.lock().get(name).copied().flatten();
        if let Some(name) = &self.halt {
            return match find(name) {
                Some(run) => executor.runner.halt(Some(run), |words| answer.give(words)),
                None => answer.give(Ok("that run is not under way".into())),
            };
        }
        if self.run_id.as_ref().and_then(find).is_some() {
            return answer.give(Err("a run with this `run_id` is under way; give each run its own".into()));
        }
        let id = self.tree.unwrap_or_else(|| executor.parameters.text("tree"));
        answer.with_tree(executor.build(&id, &[], self.inputs), |tree, answer| {
            named.lock().extend(self.run_id.clone().map(|name| (name, None)));
            let (name, names) = (self.run_id.clone(), named.clone());
            let run = executor.start(tree, "~/execute", move |report: &Report| {
                name.inspect(|name| _ = names.lock().remove(name));
                answer.report(report);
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
    keep: &mut Keep,
    handle: impl Fn(T::Request, Answer) + Send + Sync + 'static,
    reply: fn(bool, String) -> T::Response,
) -> Result<()> {
    let handle = Arc::new(handle);
    offer::<T, _>(node, name, keep, move |request| {
        let handle = handle.clone();
        async move {
            let (answer, answered) = oneshot::channel();
            handle(request, Answer(answer));
            let verdict = answered.await.unwrap_or_else(|_| Err("shutting down".into()));
            reply(verdict.is_ok(), verdict.unwrap_or_else(|words| words).replace('\0', "\\0"))
        }
    })
}

/// Serves `name`, with room for a burst of requests. The futures run one at a time, in the order of arrival.
pub(super) fn offer<T: Service, F: Future<Output = T::Response> + Send + 'static>(
    node: &rclrs::Node,
    name: &str,
    keep: &mut Keep,
    handle: impl FnMut(T::Request) -> F + Send + Sync + 'static,
) -> Result<()> {
    let options = name.qos(QoSProfile::services_default().keep_last(1000));
    let service = node.create_async_service::<T, _>(options, handle);
    keep.push(Box::new(service.with_context(|| format!("cannot offer the service {name}"))?));
    Ok(())
}
