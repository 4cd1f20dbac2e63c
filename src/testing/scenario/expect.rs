//! Reads the `expect` of a scenario.

use anyhow::Result;

use super::fields::{Fields, map, one_of, pairs, text, value_or_null};
use super::mocks::{SELECTORS, selected};
use super::outcome::TreeOutcome;
use super::requests::{TimedRequest, choices};
use crate::engine::tree::Status;
use crate::model::message::yaml::{Position, YamlNode};
use crate::model::value::{Path, Value};
use crate::testing::mock::{MAX_CALLS, MockCall, Selector};

const OF_ALL: &[&str] =
    &["calls", "not_called", "halts", "cancels", "unconfirmed", "entries", "background_trees"];
const OF_ONE: &[&str] = &["outcome", "reason", "cleanup"];
const OF_SEVERAL: &[&str] = &["requests", "started", "ended"];

/// Requests are given by their numbers.
pub(super) struct Expect {
    /// One for each request, and one for each background tree.
    pub ends: Vec<ExpectedEnd>,
    pub restarts: Vec<ExpectedRestarts>,
    pub started: Option<Vec<usize>>,
    pub ended: Option<Vec<usize>>,
    pub calls: Option<Vec<ExpectedCall>>,
    pub not_called: Vec<ExpectedCall>,
    pub halts: Option<Vec<ExpectedCall>>,
    pub cancels: Option<Vec<ExpectedCall>>,
    pub unconfirmed: Option<Vec<ExpectedCall>>,
    /// The `$` entries, at the end of the scenario.
    pub node_entries: ExpectedEntries,
}

/// `None` is an entry that must be unset.
pub(super) type ExpectedEntries = Vec<(String, Option<Value>)>;

/// How a request ends.
#[derive(Clone)]
pub(super) struct ExpectedEnd {
    pub outcome: TreeOutcome,
    /// A substring of the failure reason or error message.
    pub reason: Option<String>,
    pub cleanup: Option<TreeOutcome>,
    pub entries: ExpectedEntries,
    pub response: Option<Value>,
}

/// How a background tree fares.
#[derive(Clone, Default)]
pub(super) struct ExpectedRestarts {
    pub starts: Option<u64>,
    /// A substring of each failure. With none, it must not fail.
    pub reason: Option<String>,
}

#[derive(Clone)]
pub(super) struct ExpectedCall {
    pub name: String,
    pub at: Position,
    /// Some of its inputs, by port.
    pub with: Option<Value>,
    /// The number of the request or background tree that makes it.
    pub by: Option<usize>,
}

/// The runs that expectations can name. They are numbered in this order.
pub(super) struct RunNames<'a> {
    /// `None` in a scenario of one `tree`, whose request has no name.
    pub requests: Option<&'a [TimedRequest]>,
    pub background_trees: &'a [String],
}

impl ExpectedCall {
    /// Whether it speaks of this call, whatever the inputs.
    pub fn covers(&self, call: &MockCall) -> bool {
        call.leaf.has(&self.name) && self.by.is_none_or(|by| by == call.leaf.tree)
    }
}

impl ExpectedEnd {
    fn of(outcome: TreeOutcome) -> Self {
        Self { outcome, reason: None, cleanup: None, entries: Vec::new(), response: None }
    }

    fn read(node: &YamlNode, fields: &Fields, what: &str) -> Result<Self> {
        Ok(Self {
            outcome: fields
                .get("outcome", outcome)?
                .ok_or_else(|| node.at.error(format!("{what} needs an `outcome`")))?,
            reason: fields.get("reason", text)?,
            cleanup: fields.get("cleanup", outcome)?,
            entries: fields.map("entries", value_or_null)?,
            response: fields.get("response", map)?,
        })
    }

    /// An outcome, or a map.
    fn of_request(node: &YamlNode, request: &TimedRequest) -> Result<Self> {
        if node.text().is_some() {
            return outcome(node).map(Self::of);
        }
        let what = format!("the expectation of `{}`", request.name);
        let response: &[&str] = if request.endpoint.is_some() { &["response"] } else { &[] };
        Self::read(node, &Fields::new(node, &what, &[OF_ONE, &["entries"], response])?, &what)
    }
}

impl RunNames<'_> {
    fn request(&self, name: &str, at: Position) -> Result<usize> {
        let names = self.requests.into_iter().flatten().map(|request| request.name.as_str());
        position("request", names, name, at)
    }

    fn background_tree(&self, name: &str, at: Position) -> Result<usize> {
        position("background tree", self.background_trees.iter().map(String::as_str), name, at)
    }

    /// The number of a request or a background tree.
    fn any(&self, node: &YamlNode) -> Result<usize> {
        let requests =
            self.requests.map_or(vec!["tree"], |all| all.iter().map(|it| it.name.as_str()).collect());
        let names = requests.into_iter().chain(self.background_trees.iter().map(String::as_str));
        position("request or background tree", names, &text(node)?, node.at)
    }
}

impl Expect {
    pub fn read(node: &YamlNode, names: &RunNames) -> Result<Self> {
        let fields = match names.requests {
            Some(_) => {
                Fields::new(node, "the `expect` of a scenario with `requests`", &[OF_SEVERAL, OF_ALL])?
            }
            None => Fields::new(node, "`expect`", &[OF_ONE, OF_ALL])?,
        };
        let list = |name: &str, keys: &[&str]| -> Result<Option<Vec<ExpectedCall>>> {
            let mut remaining = MAX_CALLS - 1;
            Ok(fields
                .list(name, |node| calls(node, keys, names, &mut remaining))?
                .map(|calls| calls.concat()))
        };
        let order = |name| fields.list(name, |node| names.request(&text(node)?, node.at));
        let mut node_entries = fields.map("entries", value_or_null)?;
        node_entries.retain(|(key, _)| Path::names_shared(key));
        let expect = Self {
            ends: ends(node, &fields, names)?,
            restarts: restarts(&fields, names)?,
            started: order("started")?,
            ended: order("ended")?,
            calls: list("calls", &["with", "times"])?,
            not_called: list("not_called", &[])?.unwrap_or_default(),
            halts: list("halts", &["times"])?,
            cancels: list("cancels", &["times"])?,
            unconfirmed: list("unconfirmed", &["times"])?,
            node_entries,
        };
        let names_a_request = fields.get("requests", pairs)?.is_some_and(|listed| !listed.is_empty());
        match names.requests.is_none() || names_a_request || expect.checks_more_than_ends() {
            true => Ok(expect),
            false => {
                Err(node.at.error("this `expect` checks nothing; give it `requests`, with their outcomes"))
            }
        }
    }

    fn checks_more_than_ends(&self) -> bool {
        [&self.calls, &self.halts, &self.cancels, &self.unconfirmed].iter().any(|list| list.is_some())
            || !self.ends.is_empty() && (self.started.is_some() || self.ended.is_some())
            || self.restarts.iter().any(|it| it.starts.is_some() || it.reason.is_some())
            || !self.not_called.is_empty()
            || !self.node_entries.is_empty()
    }
}

fn ends(node: &YamlNode, fields: &Fields, names: &RunNames) -> Result<Vec<ExpectedEnd>> {
    let Some(requests) = names.requests else {
        let mut end = ExpectedEnd::read(node, fields, "`expect`")?;
        end.entries.retain(|(key, _)| !Path::names_shared(key));
        return Ok(vec![end]);
    };
    if let Some((key, _)) = fields
        .get("entries", pairs)?
        .unwrap_or_default()
        .iter()
        .find(|(key, _)| !Path::names_shared(&key.name))
    {
        return Err(key.at.error(format!(
            "`{}` is not a `$` entry; expect it in the `entries` of one of `requests`",
            key.name
        )));
    }
    let mut ends = vec![ExpectedEnd::of(TreeOutcome::Answered(Status::Success)); requests.len()];
    for (key, node) in fields.get("requests", pairs)?.unwrap_or_default() {
        let number = names.request(&key.name, key.at)?;
        ends[number] = ExpectedEnd::of_request(node, &requests[number])?;
    }
    Ok(ends)
}

fn restarts(fields: &Fields, names: &RunNames) -> Result<Vec<ExpectedRestarts>> {
    let mut restarts = vec![ExpectedRestarts::default(); names.background_trees.len()];
    for (key, node) in fields.get("background_trees", pairs)?.unwrap_or_default() {
        let index = names.background_tree(&key.name, key.at)?;
        let fields =
            Fields::new(node, &format!("the expectation of `{}`", key.name), &[&["starts", "reason"]])?;
        let count = |node| text(node)?.parse().map_err(|_| node.at.error("`starts` must be a count"));
        restarts[index] =
            ExpectedRestarts { starts: fields.get("starts", count)?, reason: fields.get("reason", text)? };
    }
    Ok(restarts)
}

fn outcome(node: &YamlNode) -> Result<TreeOutcome> {
    one_of(node, &TreeOutcome::ALL, TreeOutcome::name)
}

fn position<'a>(what: &str, names: impl Iterator<Item = &'a str>, name: &str, at: Position) -> Result<usize> {
    let names: Vec<_> = names.collect();
    let found = names.iter().position(|other| *other == name);
    found.ok_or_else(|| at.error(format!("the scenario has no {what} `{name}`; {}", choices(name, &names))))
}

/// One item of a list of calls, which stands for `times` of them.
fn calls(
    node: &YamlNode,
    keys: &[&str],
    names: &RunNames,
    remaining: &mut usize,
) -> Result<Vec<ExpectedCall>> {
    if let Some(name) = node.text() {
        return Ok(vec![ExpectedCall { name: name.into(), at: node.at, with: None, by: None }]);
    }
    let fields = Fields::new(node, "this item", &[&SELECTORS.map(Selector::key), keys, &["by"]])?;
    let (_, name) = selected(node, &fields)?;
    let count = |node: &YamlNode| {
        let count = text(node)?.parse().ok().filter(|count| (1..=*remaining).contains(count));
        count.ok_or_else(|| {
            node.at.error(format!("`times` must be from 1 to {remaining}; for none, use `not_called`"))
        })
    };
    let times = fields.get("times", count)?.unwrap_or(1);
    *remaining = remaining.saturating_sub(times);
    let (with, by) = (fields.get("with", map)?, fields.get("by", |node| names.any(node))?);
    Ok(vec![ExpectedCall { name, at: node.at, with, by }; times])
}
