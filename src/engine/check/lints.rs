//! Warnings about tree structures that load, but do not do what they seem to.

use foldhash::HashSet;

use crate::engine::tree::{NodeId, NodeInfo, Outline, Registry};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::PortValue;
use crate::model::xml::NodeKind;

/// What is known of a branch from its structure. Each field holds the node that causes the property.
#[derive(Clone, Copy, Default)]
struct Branch {
    /// It may return RUNNING on its first tick.
    waits: Option<NodeId>,
    /// Some of its work only starts on a later tick.
    unfinished: Option<NodeId>,
    /// It cannot succeed without calling a service.
    service_to_succeed: Option<NodeId>,
    /// It cannot fail without calling a service.
    service_to_fail: Option<NodeId>,
}

/// The warnings about the structure of a tree. Each appears once, even if its subtree is used several times.
pub fn lint(outline: &Outline, registry: &Registry) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    // The nodes are visited in reverse, so a node's children are on top of this stack, first child on top.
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
    let mut reported = HashSet::default();
    findings.reverse();
    findings.retain(|finding| reported.insert(finding.to_string()));
    findings
}

fn slow_catch(outline: &Outline, node: NodeInfo, children: &[Branch]) -> Option<Diagnostic> {
    let is_on = |text: &str| bool::from_value(&text.into()).unwrap_or(false);
    let catch = children.last().filter(|_| node.type_id() == "TryCatch")?;
    let slow =
        outline.node(catch.unfinished.filter(|_| attribute(node, "catch_on_halt").is_some_and(is_on))?);
    let message = format!("on a halt this catch branch gets one tick, but {slow} needs a second");
    let help = "move the work to a `_cleanup` tree; a catch on halt can only run nodes that finish in one \
                tick, and send service calls as its last step or in a Parallel";
    Some(Diagnostic::new(Severity::Warning, message, node.place()).with_help(help.to_owned()))
}

fn service_guards(outline: &Outline, node: NodeInfo, children: &[Branch]) -> Vec<Diagnostic> {
    let guards = &children[..children.len().saturating_sub(1)];
    let services: Vec<_> = match node.type_id() {
        "ReactiveSequence" => guards.iter().filter_map(|guard| guard.service_to_succeed).collect(),
        "ReactiveFallback" => guards.iter().filter_map(|guard| guard.service_to_fail).collect(),
        "WhileDoElse" => {
            guards.iter().take(1).filter_map(|it| it.service_to_succeed.or(it.service_to_fail)).collect()
        }
        _ => return Vec::new(),
    };
    let warn = |service: NodeId| {
        let (service, parent) = (outline.node(service), node.type_id());
        let message = format!(
            "this `{}` is a guard in the `{parent}` at {}: each new call returns RUNNING, \
             which halts and restarts the guarded node forever",
            service.type_id(),
            node.place()
        );
        let help = "give a CallService `cache_ms`, or use ReadTopic; a wait needs `qos=\"latched\"`".to_owned();
        Diagnostic::new(Severity::Warning, message, service.place()).with_help(help)
    };
    services.into_iter().map(warn).collect()
}

fn leaf(node: NodeInfo, registry: &Registry) -> Branch {
    let this = Some(node.id);
    let service_call = this.filter(|_| !is_conditional(node) && attribute(node, "cache_ms").is_none());
    let service = Branch {
        waits: this,
        unfinished: None,
        service_to_succeed: service_call,
        service_to_fail: service_call,
    };
    match node.type_id() {
        // Of the threaded leaves, only this one is sent from a catch on halt.
        "CallService" => service,
        // Only a latched message can be there when the wait starts.
        "WaitForMessage" if !attribute(node, "qos").is_some_and(|qos| qos.contains("latched")) => service,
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

    let delayed_by = match id {
        _ if is_tree => None,
        "Delay" | "Repeat" => Some(node.id),
        // These return to their parent between children.
        "AsyncSequence" | "AsyncFallback" | "SequenceWithMemory" if !earlier.is_empty() => Some(node.id),
        "Parallel" | "ParallelAll" | "NonblockingSequence" => None,
        "IfThenElse" | "WhileDoElse" => first.waits,
        _ if id.starts_with("Switch") => None,
        _ => any(earlier, |child| child.waits),
    };
    let always = first.service_to_succeed.and(first.service_to_fail);
    let (service_to_succeed, service_to_fail) = match id {
        _ if is_conditional(node) => (None, None),
        _ if is_tree => (first.service_to_succeed, first.service_to_fail),
        "Sequence" | "ReactiveSequence" => (any(children, |child| child.service_to_succeed), always),
        "Fallback" | "ReactiveFallback" => (always, any(children, |child| child.service_to_fail)),
        "Inverter" => (first.service_to_fail, first.service_to_succeed),
        "ForceSuccess" | "ForceFailure" | "Timeout" | "RetryUntilSuccessful" | "IfThenElse" | "Parallel" => {
            (always, always)
        }
        _ => (None, None),
    };
    let unfinished = delayed_by.or(any(children, |child| child.unfinished));
    Branch {
        waits: unfinished.or(any(children, |child| child.waits)),
        unfinished,
        service_to_succeed,
        service_to_fail,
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
