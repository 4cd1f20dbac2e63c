//! A request to `~/execute`: a run with a tree and inputs of its own, or a command for one run.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ros_env::rcl_interfaces::msg::rmw::Parameter;

use super::TreeServer;
use super::parameters::{BLACKBOARD_PREFIX, from_message, size_of_parameters};
use super::requests::{Admission, BuiltRun, RunRequest, RunTarget};
use super::services::{ServiceCaller, run_request};
use crate::engine::runner::{BusyPolicy, Reply, RunId, RunSelection};
use crate::model::message::parse_yaml;
use crate::model::value::{PortValue, Value};
use crate::ros::rcl::RequestArrival;
use crate::ros::setup::parameters::{NODE_POLICIES, busy_policy};

pub(super) const EXECUTE: &str = "~/execute";

/// Its entries are read only on the build thread.
#[derive(Default)]
pub(super) struct ExecuteRequest {
    tree: Option<String>,
    run_id: Option<String>,
    policy: Option<BusyPolicy>,
    priority: i64,
    /// `halt`, `pause` or `resume`, and the run that it is for.
    command: Option<(String, RunTarget)>,
    entries: Vec<Parameter>,
}

impl ExecuteRequest {
    pub fn read(parameters: impl IntoIterator<Item = Parameter>) -> Result<Self> {
        let (mut request, mut count) = (Self::default(), 0);
        for parameter in parameters {
            count += 1;
            match parameter.name.to_string().as_str() {
                "tree" => request.tree = Some(text(&parameter)?),
                "run_id" => request.run_id = Some(text(&parameter)?),
                "busy_policy" => {
                    request.policy =
                        Some(busy_policy(&text(&parameter)?, NODE_POLICIES).context("`busy_policy`")?)
                }
                "priority" => {
                    request.priority = i64::from_value(&value(&parameter)?).context("`priority`")?
                }
                name @ ("halt" | "pause" | "resume") => {
                    request.command = Some((name.into(), target(&parameter)?))
                }
                _ => request.entries.push(parameter),
            }
        }
        // An unset variable in a caller's script must not start the main tree.
        ensure!(request.tree.as_deref() != Some(""), "`tree` is empty; give a tree's ID, or leave it out");
        if let Some((name, _)) = &request.command {
            ensure!(count == 1, "`{name}` must be the request's only parameter");
        }
        Ok(request)
    }

    pub fn execute(mut self, admission: &Arc<Admission>, arrival: RequestArrival, reply: Reply) {
        if let Some((name, target)) = self.command.take() {
            let sender = admission.tree_server.sender_of(EXECUTE, arrival).map(|sender| sender.run);
            return match name.as_str() {
                "halt" => admission.halt(arrival, sender, &target, reply),
                "pause" => admission.pause(arrival, sender, target, reply),
                _ => admission.resume(arrival, &target, reply),
            };
        }
        let request = RunRequest {
            bytes: size_of_parameters(&self.entries),
            tree: self.tree.clone(),
            run_id: self.run_id.take(),
            policy: self.policy.take(),
            ..run_request(EXECUTE, arrival, &admission.tree_server)
        };
        admission.submit(request, ServiceCaller::until_end(reply), |tree_server| self.build(tree_server));
    }

    fn build(self, tree_server: &TreeServer) -> Result<BuiltRun> {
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
        Ok(BuiltRun::of(tree, self.priority))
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

/// A string is a `run_id`, and an integer the number of a run in `~/runs`.
fn target(parameter: &Parameter) -> Result<RunTarget> {
    match value(parameter)? {
        Value::Text(name) => Ok(RunTarget::Named(name.to_string())),
        Value::Int(number @ 1..) => {
            Ok(RunTarget::Selected(RunSelection::One(RunId::from_number(number as u64))))
        }
        other => {
            bail!("`{}` must be a `run_id` or the number of a run, not {}", parameter.name, other.describe())
        }
    }
}
