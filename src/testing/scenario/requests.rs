//! Reads the `requests` of a scenario.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use humantime::format_duration;

use super::Setup;
use super::fields::{Fields, map, one_of, pairs, text, time, value};
use super::stops::StopTimes;
use crate::engine::check::REQUEST;
use crate::engine::runner::BusyPolicy;
use crate::model::diagnostic::did_you_mean;
use crate::model::message::yaml::{Position, YamlNode};
use crate::model::value::Value;
use crate::testing::node_setup::{EndpointSetup, NodeSetup};

/// The tree of each request is built before the first one starts.
const MAX_REQUESTS: usize = 1000;

/// A request, and when it is sent.
#[derive(Clone)]
pub(super) struct TimedRequest {
    pub name: String,
    pub at: Position,
    pub time: Duration,
    /// `None` means the scenario's `tree`.
    pub tree: Option<String>,
    /// It gives the priority too.
    pub endpoint: Option<Arc<EndpointSetup>>,
    pub inputs: Vec<(String, Value)>,
    pub priority: i64,
    /// `None` means the scenario's.
    pub policy: Option<BusyPolicy>,
    pub stops: StopTimes,
}

impl TimedRequest {
    /// The request of a scenario that lists none.
    pub fn only(at: Position) -> Self {
        let (time, tree, endpoint, inputs, priority, policy, stops) = Default::default();
        Self { name: "tree".into(), at, time, tree, endpoint, inputs, priority, policy, stops }
    }
}

pub(super) fn read_requests(fields: &Fields, setup: &NodeSetup) -> Result<Option<Vec<TimedRequest>>> {
    let mut count = 0;
    fields.list("requests", |node| {
        count += 1;
        match count > MAX_REQUESTS {
            true => Err(node.at.error(format!("a scenario has at most {MAX_REQUESTS} requests"))),
            false => request(node, setup),
        }
    })
}

fn request(node: &YamlNode, setup: &NodeSetup) -> Result<TimedRequest> {
    let (what, own): (_, &[&str]) = match pairs(node)?.iter().any(|(key, _)| &*key.name == "endpoint") {
        true => ("a request to an endpoint", &["endpoint", "request"]),
        false => ("a request for a tree", &["tree", "endpoint", "blackboard", "priority", "busy_policy"]),
    };
    let fields = Fields::new(node, what, &[&["name", "at"], own, StopTimes::KEYS])?;
    let (tree, endpoint) = (fields.get("tree", text)?, fields.get("endpoint", |name| endpoint(name, setup))?);
    let name = fields.get("name", text)?.or(fields.get("endpoint", text)?).or(tree.clone());
    let mut inputs = fields.map("blackboard", value)?;
    inputs.extend(fields.get("request", map)?.map(|request| (REQUEST.into(), request)));
    let (time, mut stops) = (fields.get("at", time)?.unwrap_or_default(), StopTimes::default());
    stops.read(&fields)?;
    if stops.commands().any(|(stop, _)| stop < time) {
        return Err(node
            .at
            .error("it is halted or paused before its `at`; all times count from the scenario's start"));
    }
    let integer = |node| text(node)?.parse().map_err(|_| node.at.error("`priority` must be an integer"));
    Ok(TimedRequest {
        name: name.ok_or_else(|| node.at.error("this request needs a `name`, a `tree` or an `endpoint`"))?,
        at: node.at,
        time,
        tree: tree.or(endpoint.as_ref().map(|endpoint| endpoint.signature.tree.clone())),
        inputs,
        priority: fields.get("priority", integer)?.unwrap_or_default(),
        policy: fields.get("busy_policy", policy)?.or(endpoint.as_ref().and_then(|it| it.policy.clone())),
        endpoint,
        stops,
    })
}

fn endpoint(node: &YamlNode, setup: &NodeSetup) -> Result<Arc<EndpointSetup>> {
    let name = text(node)?;
    let found = setup.endpoints.iter().find(|it| it.key == name || it.name == name);
    if found.is_some_and(|it| it.builds_per_request) {
        let problem = format!("a scenario cannot play the `prepare` or `subtrees` of the endpoint `{name}`");
        return Err(node.at.error(format!("{problem}; test each of its trees by itself")));
    }
    found.cloned().ok_or_else(|| {
        let keys: Vec<_> = setup.endpoints.iter().map(|it| it.key.as_str()).collect();
        let help = match keys.is_empty() {
            true => "give --params, with a file that has `endpoints`".into(),
            false => choices(&name, &keys),
        };
        node.at.error(format!("no endpoint `{name}` serves a tree; {help}"))
    })
}

/// What to write in place of `name`.
pub(super) fn choices(name: &str, names: &[&str]) -> String {
    did_you_mean(name, names.iter().copied()).unwrap_or_else(|| format!("there are: [{}]", names.join(", ")))
}

pub(super) fn policy(node: &YamlNode) -> Result<BusyPolicy> {
    one_of(node, &BusyPolicy::BY_NAME, |policy| policy.name())
}

/// Fails unless the scenario `at` a place runs something, sends all its requests, and can tell its runs apart.
pub(super) fn check_requests(setup: &Setup, background_trees: &[String], at: Position) -> Result<()> {
    let limit = format_duration(setup.time_limit);
    if setup.run_until.is_some_and(|time| time > setup.time_limit) {
        return Err(at.error(format!("`run_until` is after the `time_limit` of {limit}; raise that")));
    }
    let mut names = foldhash::HashSet::default();
    if let Some(twice) = background_trees.iter().find(|id| !names.insert(*id)) {
        return Err(at.error(format!("`background_trees` names `{twice}` twice")));
    }
    for TimedRequest { name, at, time, .. } in setup.requests.iter().flatten() {
        if !names.insert(name) {
            return Err(
                at.error(format!("two runs are called `{name}`; give this request a `name` of its own"))
            );
        }
        if *time > setup.time_limit {
            return Err(at.error(format!("this request comes after the `time_limit` of {limit}; raise that")));
        }
    }
    match setup.requests.is_some() && names.is_empty() {
        true => Err(at.error("this scenario runs nothing; give it `requests` or `background_trees`")),
        false => Ok(()),
    }
}
