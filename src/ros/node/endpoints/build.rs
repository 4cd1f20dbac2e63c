//! Makes the tree for a request to an endpoint. All of this runs on the build thread.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::interface::Endpoint;
use crate::engine::check::REQUEST;
use crate::engine::runner::{Report, RunResult};
use crate::engine::tree::{Status, Tree};
use crate::model::value::Value;
use crate::ros::node::TreeServer;
use crate::ros::node::requests::BuiltRun;
use crate::ros::setup::endpoints::{EndpointInterface, Handler};
use crate::ros::setup::reply::EndpointReply;
use crate::ros::setup::request_trees::{ChosenTree, check_prepare_tree};

/// The time between the ticks of a `prepare` tree, for which every later request waits.
const PREPARE_PERIOD: Duration = Duration::from_millis(1);

/// The error for a request whose `prepare` tree did not succeed, with the reply that the tree has made.
pub(super) struct PrepareFailure(pub EndpointReply);

impl fmt::Display for PrepareFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.summary)
    }
}

impl fmt::Debug for PrepareFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for PrepareFailure {}

/// `is_waiting` turns false when the request has been halted or refused meanwhile.
pub(super) fn build(
    server: &TreeServer,
    endpoint: &Endpoint,
    request: Value,
    is_waiting: impl Fn() -> bool,
) -> Result<BuiltRun> {
    let (mut tree, choice) = match (&endpoint.handler, &endpoint.prepare) {
        (Handler::Tree(id), None) => served_tree(server, endpoint, id, &request)?,
        (Handler::Tree(id), Some(first)) => {
            served_tree(server, endpoint, id, &prepare(server, endpoint, first, &request, is_waiting)?)?
        }
        _ => (named_tree(server, &request)?, None),
    };
    let (priority, run_id) = (endpoint.priority.of(&mut tree)?, endpoint.run_id_of(&mut tree)?);
    Ok(BuiltRun { tree, priority, run_id, choice })
}

/// The endpoint's tree, and the subtrees that the request has chosen.
fn served_tree(
    server: &TreeServer,
    endpoint: &Endpoint,
    id: &str,
    request: &Value,
) -> Result<(Tree, Option<String>)> {
    let (version, typed) = (server.tree_store.find_good(id)?, endpoint.interface.input_decls());
    let mut tree = server.build_version(&version, &typed, inputs(endpoint, request))?;
    match endpoint.choose_subtrees((&mut tree, version), &typed, &server.tree_store, &server.parameters)? {
        None => Ok((tree, None)),
        Some(ChosenTree { version, choice }) => {
            Ok((server.build_version(&version, &typed, inputs(endpoint, request))?, Some(choice)))
        }
    }
}

/// The tree that a goal of `ExecuteTree` names.
fn named_tree(server: &TreeServer, request: &Value) -> Result<Tree> {
    let id = goal_field(request, "target_tree")?.to_string();
    ensure!(!id.is_empty(), "`target_tree` is empty; give a tree's ID");
    server.build(&id, &[], vec![("payload".into(), goal_field(request, "payload")?)])
}

/// Ticks the tree `id` to its end, and returns the request as that leaves it.
fn prepare(
    server: &TreeServer,
    endpoint: &Endpoint,
    id: &str,
    request: &Value,
    is_waiting: impl Fn() -> bool,
) -> Result<Value> {
    let mut tree = server.build(id, &endpoint.interface.input_decls(), inputs(endpoint, request))?;
    check_prepare_tree(&tree, &server.tree_store.registry)?;
    let (began, limit) = (Instant::now(), server.parameters.timeouts().server);
    tree.begin_run();
    let ending = loop {
        match tree.is_connected().then(|| tree.tick()) {
            Some(Ok(Status::Success)) => {
                let ([ty, ..], prepared) = (endpoint.interface.types(), tree.blackboard().get(REQUEST));
                let fitted = prepared.context("it is unset").and_then(|it| ty.coerce(&it));
                return fitted.with_context(|| format!("the `{REQUEST}` that `{id}` has left"));
            }
            Some(Ok(Status::Failure)) => break tree.failure().map_or(RunResult::Skipped, RunResult::Failure),
            Some(Ok(Status::Skipped)) => break RunResult::Skipped,
            Some(Err(fault)) => break RunResult::Error(fault),
            _ if began.elapsed() >= limit || !is_waiting() => {
                bail!("`{id}` has not prepared the request in {} ms (`server_timeout_ms`)", limit.as_millis())
            }
            _ => std::thread::sleep(PREPARE_PERIOD),
        }
    };
    Err(PrepareFailure(EndpointReply::of(endpoint, &Report::new(id, ending, 0), tree.blackboard())).into())
}

fn inputs(endpoint: &Endpoint, request: &Value) -> Vec<(String, Value)> {
    let entries = endpoint.interface.entries().into_iter();
    entries
        .map(|(key, ty)| (key.into(), if key == REQUEST { request.clone() } else { ty.defaults() }))
        .collect()
}

pub(super) fn goal_field(goal: &Value, name: &str) -> Result<Value> {
    let value = goal.as_record().and_then(|goal| goal.get(name)).cloned();
    value.with_context(|| format!("the installed ExecuteTree has no field `{name}`"))
}
