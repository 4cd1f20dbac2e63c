//! Warnings about tree structures that load, but do not do what they seem to.

use std::sync::Arc;

use foldhash::HashMap;

use crate::engine::tree::Builder;
use crate::model::diagnostic::{Diagnostic, Place, Severity};
use crate::model::value::PortValue;
use crate::model::xml::{Document, ElementId, TreeIdentity, TreeRef};

/// A node of a tree, as it is written.
#[derive(Clone, Copy)]
pub(super) struct WrittenNode<'a>(pub &'a Arc<Document>, pub ElementId);

impl<'a> WrittenNode<'a> {
    /// Works out a `T` for each node of a tree from those of its children, and returns the root's.
    pub fn fold<T>(tree: &'a TreeRef, mut visit: impl FnMut(Self, &[T]) -> T) -> Option<T> {
        // The nodes are visited in reverse, so a node's children are on top of this stack, first child on top.
        let (document, mut seen) = (&tree.document, Vec::new());
        for element in document.descendants(tree.definition().root).rev() {
            let first_child = seen.len() - document.children(element).count();
            let children: Vec<_> = seen.drain(first_child..).rev().collect();
            seen.push(visit(Self(document, element), &children));
        }
        seen.pop()
    }

    /// What is known of the tree that it calls.
    pub fn of_callee<T: Copy>(self, builder: &Builder, known: &HashMap<TreeIdentity, T>) -> Option<T> {
        known.get(&builder.callee(self.0, self.1)?.ok()?.identity()).copied()
    }

    pub fn type_id(self) -> &'a str {
        &self.0.element(self.1).id
    }

    pub fn place(self) -> Place {
        self.0.place(self.0.element(self.1).span)
    }
}

/// What is known of a branch from its structure. Each field holds the node that causes the property.
#[derive(Clone, Copy, Default)]
struct Branch<'a> {
    /// It may return RUNNING on its first tick.
    waits: Option<WrittenNode<'a>>,
    /// Some of its work only starts on a later tick.
    unfinished: Option<WrittenNode<'a>>,
    /// It cannot succeed without calling a service.
    service_to_succeed: Option<WrittenNode<'a>>,
    /// It cannot fail without calling a service.
    service_to_fail: Option<WrittenNode<'a>>,
}

/// The warnings about the structure of trees. Each tree must come after those that it calls.
pub(super) fn lint(builder: &Builder, trees: &[&TreeRef]) -> Vec<Diagnostic> {
    let (mut findings, mut of_trees) = (Vec::new(), HashMap::default());
    for tree in trees {
        let root = WrittenNode::fold(tree, |node, children| match builder.node_type(node.0, node.1) {
            Some(ty) if children.is_empty() => {
                findings.extend(hasty_transform(node));
                leaf(node, ty.threaded)
            }
            Some(_) => {
                findings.extend(slow_catch(node, children));
                findings.extend(service_guards(node, children));
                findings.extend(reset_limiter(builder, node));
                parent(node, children, false)
            }
            None if !children.is_empty() => parent(node, children, false),
            None => {
                node.of_callee(builder, &of_trees).map(|root| parent(node, &[root], true)).unwrap_or_default()
            }
        });
        of_trees.extend(root.map(|root| (tree.identity(), root)));
    }
    findings.extend(super::missed_messages::lint(builder, trees));
    findings
}

fn slow_catch(node: WrittenNode, children: &[Branch]) -> Option<Diagnostic> {
    let is_on = |text: &str| bool::from_value(&text.into()).unwrap_or(false);
    let catch = children.last().filter(|_| node.type_id() == "TryCatch")?;
    let slow = catch.unfinished.filter(|_| attribute(node, "catch_on_halt").is_some_and(is_on))?;
    let slow = format!("{} at {}", slow.type_id(), slow.place());
    let message = format!("on a halt this catch branch gets one tick, but {slow} needs a second");
    let help = "move the work to a `_cleanup` tree; a catch on halt can only run nodes that finish in one \
                tick, and send service calls as its last step or in a Parallel";
    Some(Diagnostic::new(Severity::Warning, message, node.place()).with_help(help.to_owned()))
}

/// A loop resets its child after each round, so a child that limits its rounds never does.
fn reset_limiter(builder: &Builder, node: WrittenNode) -> Option<Diagnostic> {
    let is_loop = matches!(node.type_id(), "Repeat" | "KeepRunningUntilFailure");
    let child = WrittenNode(node.0, node.0.children(node.1).next().filter(|_| is_loop)?);
    let help = match child.type_id() {
        "RateController" => "use a Sleep in the loop, or put it in a PipelineSequence",
        "SingleTrigger" => "use RunOnce, or put it in a PipelineSequence",
        _ => return None,
    };
    builder.node_type(child.0, child.1)?;
    let message =
        format!("this `{}` has no effect: `{}` resets it after each round", child.type_id(), node.type_id());
    Some(Diagnostic::new(Severity::Warning, message, child.place()).with_help(help.to_owned()))
}

/// Whether it is a `TransformPose` of a pose that is stamped at the tick.
fn transforms_at_now(node: WrittenNode) -> bool {
    let is_stamped_now = |pose: &str| {
        let pose = pose.replace(char::is_whitespace, "");
        ["stamp:now", "header:auto"].iter().any(|field| pose.contains(field))
    };
    node.type_id() == "TransformPose" && attribute(node, "pose").is_some_and(is_stamped_now)
}

const NO_STAMP_HELP: &str = "leave out the stamp, which then means the latest time that TF has reached";

fn hasty_transform(node: WrittenNode) -> Option<Diagnostic> {
    let message =
        "this `TransformPose` fails on a frame that moves: TF has not reached `now`, and `timeout_ms` is 0";
    (transforms_at_now(node) && attribute(node, "timeout_ms") == Some("0")).then(|| {
        Diagnostic::new(Severity::Warning, message.to_owned(), node.place())
            .with_help(NO_STAMP_HELP.to_owned())
    })
}

fn service_guards(node: WrittenNode, children: &[Branch]) -> Vec<Diagnostic> {
    let guards = &children[..children.len().saturating_sub(1)];
    let services: Vec<_> = match node.type_id() {
        "ReactiveSequence" => guards.iter().filter_map(|guard| guard.service_to_succeed).collect(),
        "ReactiveFallback" => guards.iter().filter_map(|guard| guard.service_to_fail).collect(),
        "WhileDoElse" => {
            guards.iter().take(1).filter_map(|it| it.service_to_succeed.or(it.service_to_fail)).collect()
        }
        _ => return Vec::new(),
    };
    let warn = |service: WrittenNode| {
        let parent = node.type_id();
        let message = format!(
            "this `{}` is a guard in the `{parent}` at {}: each new call returns RUNNING, \
             which halts and restarts the guarded node forever",
            service.type_id(),
            node.place()
        );
        let help = match service.type_id() {
            "TransformPose" => NO_STAMP_HELP,
            "NextMessage" => "put it in a Sequence, before the nodes that handle its message",
            _ => "give a CallService `cache_ms`, or use ReadTopic; a wait needs `qos=\"latched\"`",
        };
        Diagnostic::new(Severity::Warning, message, service.place()).with_help(help.to_owned())
    };
    services.into_iter().map(warn).collect()
}

fn leaf(node: WrittenNode, is_threaded: bool) -> Branch {
    let this = Some(node);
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
        "NextMessage" => service,
        "TransformPose" if transforms_at_now(node) && attribute(node, "timeout_ms") != Some("0") => service,
        // Only a latched message can be there when the wait starts.
        "WaitForMessage" if !attribute(node, "qos").is_some_and(|qos| qos.contains("latched")) => service,
        "GetParameter" | "SetParameter" => Branch { unfinished: this, ..service },
        "Sleep" | "WaitForMessage" => Branch { waits: this, ..Branch::default() },
        id if id == "SendGoal" || is_threaded => {
            Branch { waits: this, unfinished: this, ..Branch::default() }
        }
        _ => Branch::default(),
    }
}

fn parent<'a>(node: WrittenNode<'a>, children: &[Branch<'a>], is_tree: bool) -> Branch<'a> {
    let any =
        |of: &[Branch<'a>], field: fn(&Branch<'a>) -> Option<WrittenNode<'a>>| of.iter().find_map(field);
    let (id, first, earlier) = (node.type_id(), children[0], &children[..children.len() - 1]);

    let delayed_by = match id {
        _ if is_tree => None,
        "Delay" | "Repeat" => Some(node),
        // These return to their parent between children.
        "AsyncSequence" | "AsyncFallback" | "SequenceWithMemory" if !earlier.is_empty() => Some(node),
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
fn is_conditional(node: WrittenNode) -> bool {
    ["_skipIf", "_successIf", "_failureIf", "_while"].iter().any(|name| attribute(node, name).is_some())
}

pub(super) fn attribute<'a>(node: WrittenNode<'a>, name: &str) -> Option<&'a str> {
    let given = node.0.attribute(node.1, name)?;
    Some(given.value.trim()).filter(|value| !value.is_empty())
}
