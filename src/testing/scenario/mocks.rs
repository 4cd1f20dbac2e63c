//! Parses the mocks of a scenario.

use anyhow::Result;

use super::fields::{Fields, flag, map, one_of, text, time, value};
use crate::comms::ErrorCode;
use crate::engine::tree::Status;
use crate::model::message::yaml::YamlNode;
use crate::model::value::Value;
use crate::testing::mock::{Mock, MockReply, MockScript, Selector};

const REPLY: &[&str] =
    &["outcome", "delay", "outputs", "error", "when", "silent", "stop_delay", "refuse_cancel"];
pub(super) const SELECTORS: [Selector; 4] =
    [Selector::Name, Selector::Service, Selector::Action, Selector::Topic];

/// The selector and name of a mock or a call, which must have exactly one.
pub(super) fn selected(node: &YamlNode, fields: &Fields) -> Result<(Selector, String)> {
    let mut named =
        SELECTORS.into_iter().filter_map(|selector| Some((selector, fields.node(selector.key())?)));
    match (named.next(), named.next()) {
        (Some((selector, name)), None) => Ok((selector, text(name)?)),
        _ => Err(node.at.error("this needs exactly one of `name`, `service`, `action` and `topic`")),
    }
}

/// One item of `mocks`, as a mock for each distinct `when` in it. Of two that match a call, the later wins.
pub(super) fn mocks(node: &YamlNode, is_override: bool) -> Result<Vec<Mock>> {
    let fields = Fields::new(node, "a mock", &[&SELECTORS.map(Selector::key), REPLY, &["replies"]])?;
    let (selector, name) = selected(node, &fields)?;
    // The mock's own fields are the defaults for each of its replies.
    let (shared, shared_when) = (reply(&fields, Status::Success.into(), selector)?, fields.get("when", map)?);
    let read = |node: &YamlNode| {
        if node.text().is_some() {
            return Ok((shared_when.clone(), MockReply { outcome: reply_outcome(node)?, ..shared.clone() }));
        }
        let fields = Fields::new(node, "a reply", &[REPLY, &["at"]])?;
        let when = fields.get("when", map)?;
        if when.is_some() && shared_when.is_some() {
            return Err(node.at.error("this reply's mock has a `when` too; keep one of the two"));
        }
        Ok((when.or(shared_when.clone()), reply(&fields, shared.clone(), selector)?))
    };
    let replies =
        fields.list("replies", read)?.unwrap_or_else(|| vec![(shared_when.clone(), shared.clone())]);
    let mut groups: Vec<(Option<Value>, Vec<MockReply>)> = Vec::new();
    for (when, reply) in replies {
        match groups.iter_mut().find(|(other, _)| *other == when) {
            Some((_, replies)) => replies.push(reply),
            None => groups.push((when, vec![reply])),
        }
    }
    let starts_late = |(when, replies): &(Option<_>, Vec<MockReply>)| {
        when.is_none() && replies[0].at.is_some_and(|at| !at.is_zero())
    };
    if groups.is_empty() || groups.iter().any(starts_late) {
        return Err(node.at.error("`replies` must start with one that has no `at`, for the first call"));
    }
    if !groups.iter().all(|(_, replies)| replies.iter().filter_map(|reply| reply.at).is_sorted()) {
        return Err(node.at.error("the `at` times of these replies are out of order"));
    }
    let mock = |(when, replies)| Mock {
        selector,
        name: name.clone(),
        when,
        is_override,
        script: MockScript::Calls(replies),
    };
    let mocks: Vec<_> = groups.into_iter().rev().map(mock).collect();
    if selector == Selector::Topic
        && mocks.iter().any(|mock| mock.when.is_some() && mock.output_ports().next().is_some())
    {
        return Err(node
            .at
            .error("`when` chooses by what a leaf sends, so it cannot choose a topic's message; use `at`"));
    }
    Ok(mocks)
}

fn reply(fields: &Fields, mut shared: MockReply, selector: Selector) -> Result<MockReply> {
    for (key, owner, help) in [
        ("silent", Selector::Topic, "is for a topic; for a call that never ends, write `outcome: RUNNING`"),
        ("stop_delay", Selector::Action, "is for an action"),
        ("refuse_cancel", Selector::Action, "is for an action"),
    ] {
        if let Some(node) = fields.node(key).filter(|_| ![owner, Selector::Name].contains(&selector)) {
            return Err(node.at.error(format!("`{key}` {help}")));
        }
    }
    let error = fields.get("error", |node| match selector {
        Selector::Name => text(node),
        _ => one_of(node, &ErrorCode::NAMES, |name| name).map(String::from),
    })?;
    let (outcome, outputs) = (fields.get("outcome", reply_outcome)?, fields.map("outputs", value)?);
    let implied = match (fields.get("silent", flag)?, fields.node("silent")) {
        (Some(true), Some(node)) if error.is_some() || outcome.is_some() => {
            return Err(node.at.error("a silent topic has no `outcome` or `error`; remove one of the keys"));
        }
        (Some(true), _) => Status::Running,
        _ if error.is_some() => Status::Failure,
        (Some(false), _) if shared.outcome == Status::Running => Status::Success,
        _ => shared.outcome,
    };
    shared.outputs.retain(|(port, _)| outputs.iter().all(|(own, _)| own != port));
    Ok(MockReply {
        outcome: outcome.unwrap_or(implied),
        delay: fields.get("delay", time)?.unwrap_or(shared.delay),
        at: fields.get("at", time)?,
        outputs: [shared.outputs, outputs].concat(),
        error: error.or(shared.error),
        stop_delay: fields.get("stop_delay", time)?.unwrap_or(shared.stop_delay),
        refuses_cancel: fields.get("refuse_cancel", flag)?.unwrap_or(shared.refuses_cancel),
    })
}

fn reply_outcome(node: &YamlNode) -> Result<Status> {
    one_of(node, &[Status::Success, Status::Failure, Status::Running], Status::name)
}
