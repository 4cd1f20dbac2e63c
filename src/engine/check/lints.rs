//! Warnings about shapes of tree that load, but do not do what they seem to.

use foldhash::HashSet;

use crate::engine::tree::{NodeId, NodeInfo, Outline, Registry};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::PortValue;
use crate::model::xml::NodeKind;

/// What is known of a branch from its shape. Each field names the node that makes it so.
#[derive(Clone, Copy, Default)]
struct Branch {
    /// It may answer RUNNING to its first tick.
    waits: Option<NodeId>,
    /// Some of its work only starts on a later tick.
    unfinished: Option<NodeId>,
    /// It cannot succeed without calling a service.
    asks_to_succeed: Option<NodeId>,
    /// It cannot fail without calling a service.
    asks_to_fail: Option<NodeId>,
}

/// The warnings about the shape of a tree, each once however often its subtree is used.
pub fn lint(outline: &Outline, registry: &Registry) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    // Backwards, a node's children are the last branches seen: the first child is on top.
    let mut seen: Vec<(Option<NodeId>, Branch)> = Vec::new();
    let mut children = Vec::new();
    for index in (0..outline.nodes().len() as u32).rev() {
        let node = outline.node(NodeId::from_index(index));
        children.clear();
        children
            .extend(std::iter::from_fn(|| seen.pop_if(|(parent, _)| *parent == Some(node.id))).map(|c| c.1));
        findings.extend(slow_catch(outline, node, &children));
        findings.extend(service_guards(outline, node, &children));
        let branch = if children.is_empty() { leaf(node, registry) } else { parent(node, &children) };
        seen.push((node.parent().map(|parent| parent.id), branch));
    }
    let mut said = HashSet::default();
    findings.reverse();
    findings.retain(|finding| said.insert(finding.to_string()));
    findings
}

fn slow_catch(outline: &Outline, node: NodeInfo, children: &[Branch]) -> Option<Diagnostic> {
    let is_on = |text: &str| bool::from_value(&text.into()).unwrap_or(false);
    let catch = children.last().filter(|_| node.type_id() == "TryCatch")?;
    let slow =
        outline.node(catch.unfinished.filter(|_| attribute(node, "catch_on_halt").is_some_and(is_on))?);
    let message = format!("on a halt this catch branch gets one tick, but {slow} needs a second");
    let help = "move the work to a `_cleanup` tree; a catch on halt can only run instant nodes, and send \
                service calls as its last step or in a Parallel";
    Some(Diagnostic::new(Severity::Warning, message, node.place()).with_help(help.to_owned()))
}

fn service_guards(outline: &Outline, node: NodeInfo, children: &[Branch]) -> Vec<Diagnostic> {
    let guards = &children[..children.len().saturating_sub(1)];
    let services: Vec<_> = match node.type_id() {
        "ReactiveSequence" => guards.iter().filter_map(|guard| guard.asks_to_succeed).collect(),
        "ReactiveFallback" => guards.iter().filter_map(|guard| guard.asks_to_fail).collect(),
        "WhileDoElse" => {
            guards.iter().take(1).filter_map(|it| it.asks_to_succeed.or(it.asks_to_fail)).collect()
        }
        _ => return Vec::new(),
    };
    let warn = |service: NodeId| {
        let (service, parent) = (outline.node(service), node.type_id());
        let message = format!(
            "this `{}` is a guard in the `{parent}` at {}: it is RUNNING each time that it is asked again, \
             which halts and restarts what it guards for ever",
            service.type_id(),
            node.place()
        );
        let help = "give a CallService `cache_ms`, or read a topic with ReadTopic".to_owned();
        Diagnostic::new(Severity::Warning, message, service.place()).with_help(help)
    };
    services.into_iter().map(warn).collect()
}

fn leaf(node: NodeInfo, registry: &Registry) -> Branch {
    let this = Some(node.id);
    let asks = this.filter(|_| !is_conditional(node) && attribute(node, "cache_ms").is_none());
    let service = Branch { waits: this, unfinished: None, asks_to_succeed: asks, asks_to_fail: asks };
    match node.type_id() {
        // Of the threaded leaves, only this one is sent from a catch on halt.
        "CallService" => service,
        "GetParameter" | "SetParameter" => Branch { unfinished: this, ..service },
        "Sleep" | "WaitForMessage" => Branch { waits: this, ..Branch::default() },
        id if id == "SendGoal" || registry.is_threaded(id) => {
            Branch { waits: this, unfinished: this, ..Branch::default() }
        }
        _ => Branch::default(),
    }
}

fn parent(node: NodeInfo, children: &[Branch]) -> Branch {
    let any = |of: &[Branch], field: fn(&Branch) -> Option<NodeId>| of.iter().find_map(field);
    let (id, first, earlier) = (node.type_id(), children[0], &children[..children.len() - 1]);
    let is_tree = node.kind() == NodeKind::SubTree;

    let held_up = match id {
        _ if is_tree => None,
        "Delay" | "Repeat" => Some(node.id),
        // These return to their parent between children.
        "AsyncSequence" | "AsyncFallback" | "SequenceWithMemory" if !earlier.is_empty() => Some(node.id),
        "Parallel" | "ParallelAll" | "NonblockingSequence" => None,
        "IfThenElse" | "WhileDoElse" => first.waits,
        _ if id.starts_with("Switch") => None,
        _ => any(earlier, |child| child.waits),
    };
    let always = first.asks_to_succeed.and(first.asks_to_fail);
    let (asks_to_succeed, asks_to_fail) = match id {
        _ if is_conditional(node) => (None, None),
        _ if is_tree => (first.asks_to_succeed, first.asks_to_fail),
        "Sequence" | "ReactiveSequence" => (any(children, |child| child.asks_to_succeed), always),
        "Fallback" | "ReactiveFallback" => (always, any(children, |child| child.asks_to_fail)),
        "Inverter" => (first.asks_to_fail, first.asks_to_succeed),
        "ForceSuccess" | "ForceFailure" | "Timeout" | "RetryUntilSuccessful" | "IfThenElse" | "Parallel" => {
            (always, always)
        }
        _ => (None, None),
    };
    let unfinished = held_up.or(any(children, |child| child.unfinished));
    Branch {
        waits: unfinished.or(any(children, |child| child.waits)),
        unfinished,
        asks_to_succeed,
        asks_to_fail,
    }
}

/// Whether a precondition can keep the node from starting again.
fn is_conditional(node: NodeInfo) -> bool {
    ["_skipIf", "_successIf", "_failureIf", "_while"].iter().any(|name| attribute(node, name).is_some())
}

fn attribute<'a>(node: NodeInfo<'a>, name: &str) -> Option<&'a str> {
    let given = node.attributes().iter().find(|given| given.name == name)?;
    Some(given.value.trim()).filter(|value| !value.is_empty())
}
