//! Parses a YAML file into scenarios.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::fields::{Fields, one_of, pairs, text, time, value, value_or_null};
use super::{Expect, ExpectedCall, Scenario, Setup, Suite};
use crate::engine::tree::Status;
use crate::model::files::read_bytes;
use crate::model::message::yaml::{self, YamlNode};
use crate::testing::mock::{ERRORS, MAX_CALLS, Mock, MockReply, MockScript, Selector, TreeOutcome};

const SETUP: &[&str] = &["tree", "blackboard", "mocks", "tick_period", "time_limit", "halt_at"];
const SCENARIO: &[&str] = &["name", "expect"];
const REPLY: &[&str] = &["outcome", "delay", "outputs", "error"];
const SELECTORS: [Selector; 4] = [Selector::Name, Selector::Service, Selector::Action, Selector::Topic];

/// Reads a scenario file. With `skip_other_yaml`, YAML of another kind is `None` and not an error.
pub(crate) fn read_file(path: &Path, skip_other_yaml: bool) -> Result<Option<Suite>> {
    const SCENARIO_FILE_KEYS: [&str; 3] = ["trees", "scenarios", "expect"];
    let bytes = read_bytes(path, yaml::MAX_LENGTH).context("cannot read it")?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if skip_other_yaml && !SCENARIO_FILE_KEYS.iter().any(|key| text.contains(key)) {
        return Ok(None);
    }
    ensure!(!malformed, "it is not valid UTF-8; save it as UTF-8");
    let root = yaml::read(&text)?;
    let keys = root.as_ref().and_then(|root| pairs(root).ok()).unwrap_or_default();
    if skip_other_yaml && !keys.iter().any(|(key, _)| SCENARIO_FILE_KEYS.contains(&&*key.name)) {
        return Ok(None);
    }
    suite(&root.context("it is empty; a scenario file has `trees` and `scenarios`")?, path).map(Some)
}

fn suite(root: &YamlNode, path: &Path) -> Result<Suite> {
    let has_list = pairs(root)?.iter().any(|(key, _)| &*key.name == "scenarios");
    let own = if has_list { &[][..] } else { SCENARIO };
    let fields = Fields::new(root, "a scenario file", &[&["trees", "scenarios"], SETUP, own])?;
    let beside = |name: String| match name.starts_with("package://") {
        true => PathBuf::from(name),
        false => path.with_file_name(name),
    };
    let trees = fields.list("trees", |node| text(node).map(beside))?.unwrap_or_default();
    ensure!(!trees.is_empty(), "`trees` is missing; name the tree files, relative to this one");

    let (tick_period, time_limit) = (Duration::from_millis(10), Duration::from_secs(2 * 3600));
    let (tree, blackboard, mocks, halt_at) = Default::default();
    let defaults = Setup { tree, blackboard, mocks, tick_period, time_limit, halt_at };
    if !has_list {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        return Ok(Suite { trees, scenarios: vec![scenario(root, &fields, &defaults, Some(&name))?] });
    }
    let shared = setup(&fields, &defaults)?;
    let read = |node| scenario(node, &Fields::new(node, "a scenario", &[SCENARIO, SETUP])?, &shared, None);
    let scenarios = fields.list("scenarios", read)?.unwrap_or_default();
    ensure!(!scenarios.is_empty(), "`scenarios` is empty; add one");
    Ok(Suite { trees, scenarios })
}

fn scenario(node: &YamlNode, fields: &Fields, shared: &Setup, name: Option<&str>) -> Result<Scenario> {
    let name = fields.get("name", text)?.or(name.map(String::from));
    let name = name.ok_or_else(|| node.at.error("this scenario has no `name`"))?;
    let expect = fields.get("expect", expect)?;
    let expect =
        expect.ok_or_else(|| node.at.error("this scenario has no `expect`; give it an `outcome`"))?;
    Ok(Scenario { name, at: node.at, setup: setup(fields, shared)?, expect })
}

fn setup(fields: &Fields, shared: &Setup) -> Result<Setup> {
    let mut setup = shared.clone();
    if let Some(tree) = fields.get("tree", text)?.filter(|tree| Some(tree) != shared.tree.as_ref()) {
        setup.tree = Some(tree);
        // The file's mocks may be meant for its other trees.
        setup.mocks.iter_mut().for_each(|(_, at)| *at = None);
    }
    setup.blackboard.extend(fields.map("blackboard", value)?);
    setup.mocks.extend(fields.list("mocks", |node| Ok((mock(node)?, Some(node.at))))?.unwrap_or_default());
    setup.tick_period = fields.get("tick_period", period)?.unwrap_or(shared.tick_period);
    setup.time_limit = fields.get("time_limit", time)?.unwrap_or(shared.time_limit);
    setup.halt_at = fields.get("halt_at", time)?.or(shared.halt_at);
    Ok(setup)
}

fn period(node: &YamlNode) -> Result<Duration> {
    let allowed = Duration::from_micros(100)..=Duration::from_secs(60);
    Some(time(node)?)
        .filter(|period| allowed.contains(period))
        .ok_or_else(|| node.at.error("the tick period must be from 0.1ms to 60s"))
}

/// The selector and name of a mock or a call, which must have exactly one.
fn selected(node: &YamlNode, fields: &Fields) -> Result<(Selector, String)> {
    let mut named =
        SELECTORS.into_iter().filter_map(|selector| Some((selector, fields.node(selector.key())?)));
    match (named.next(), named.next()) {
        (Some((selector, name)), None) => Ok((selector, text(name)?)),
        _ => Err(node.at.error("this needs exactly one of `name`, `service`, `action` and `topic`")),
    }
}

fn mock(node: &YamlNode) -> Result<Mock> {
    let fields = Fields::new(node, "a mock", &[&SELECTORS.map(Selector::key), REPLY, &["replies"]])?;
    let (selector, name) = selected(node, &fields)?;
    // The mock's own fields are the defaults for each of its replies.
    let shared = reply(&fields, Status::Success.into(), selector)?;
    let read = |node: &YamlNode| match node.text() {
        Some(_) => Ok(MockReply { outcome: reply_outcome(node)?, ..shared.clone() }),
        None => reply(&Fields::new(node, "a reply", &[REPLY, &["at"]])?, shared.clone(), selector),
    };
    let replies = fields.list("replies", read)?.unwrap_or_else(|| vec![shared.clone()]);
    if replies.first().is_none_or(|first| first.at.is_some_and(|at| !at.is_zero())) {
        return Err(node.at.error("`replies` must start with one that has no `at`, for the first call"));
    }
    if !replies.iter().filter_map(|reply| reply.at).is_sorted() {
        return Err(node.at.error("the `at` times of these replies are out of order"));
    }
    Ok(Mock { selector, name, script: MockScript::Calls(replies) })
}

fn reply(fields: &Fields, mut shared: MockReply, selector: Selector) -> Result<MockReply> {
    let error = fields.get("error", |node| match selector {
        Selector::Name => text(node),
        _ => one_of(node, &ERRORS, |name| name).map(String::from),
    })?;
    let implied = error.as_ref().map_or(shared.outcome, |_| Status::Failure);
    let outputs = fields.map("outputs", value)?;
    shared.outputs.retain(|(port, _)| outputs.iter().all(|(own, _)| own != port));
    Ok(MockReply {
        outcome: fields.get("outcome", reply_outcome)?.unwrap_or(implied),
        delay: fields.get("delay", time)?.unwrap_or(shared.delay),
        at: fields.get("at", time)?,
        outputs: [shared.outputs, outputs].concat(),
        error: error.or(shared.error),
    })
}

fn reply_outcome(node: &YamlNode) -> Result<Status> {
    one_of(node, &[Status::Success, Status::Failure, Status::Running], Status::name)
}

fn expect(node: &YamlNode) -> Result<Expect> {
    let known = ["outcome", "reason", "cleanup", "calls", "not_called", "halts", "entries"];
    let fields = Fields::new(node, "`expect`", &[&known])?;
    let outcome = |node| one_of(node, &TreeOutcome::ALL, TreeOutcome::name);
    let list = |name: &str, keys: &[&str]| -> Result<Option<Vec<ExpectedCall>>> {
        let mut remaining = MAX_CALLS - 1;
        Ok(fields.list(name, |node| calls(node, keys, &mut remaining))?.map(|calls| calls.concat()))
    };
    Ok(Expect {
        outcome: fields
            .get("outcome", outcome)?
            .ok_or_else(|| node.at.error("`expect` needs an `outcome`"))?,
        reason: fields.get("reason", text)?,
        cleanup: fields.get("cleanup", outcome)?,
        calls: list("calls", &["with", "times"])?,
        not_called: list("not_called", &[])?.unwrap_or_default(),
        halts: list("halts", &["times"])?,
        entries: fields.map("entries", value_or_null)?,
    })
}

/// One item of a list of calls, which stands for `times` of them.
fn calls(node: &YamlNode, keys: &[&str], remaining: &mut usize) -> Result<Vec<ExpectedCall>> {
    if let Some(name) = node.text() {
        return Ok(vec![ExpectedCall { name: name.into(), at: node.at, with: None }]);
    }
    let fields = Fields::new(node, "this item", &[&SELECTORS.map(Selector::key), keys])?;
    let (_, name) = selected(node, &fields)?;
    let count = |node: &YamlNode| {
        let count = text(node)?.parse().ok().filter(|count| (1..=*remaining).contains(count));
        count.ok_or_else(|| {
            node.at.error(format!("`times` must be from 1 to {remaining}; for none, use `not_called`"))
        })
    };
    let times = fields.get("times", count)?.unwrap_or(1);
    *remaining = remaining.saturating_sub(times);
    let with = fields.get("with", |node| pairs(node).and_then(|_| value(node)))?;
    Ok(vec![ExpectedCall { name, at: node.at, with }; times])
}
