//! Warnings about a `WaitForMessage` that misses the messages that come before it starts.

use foldhash::HashMap;

use super::lints::{WrittenNode, attribute};
use crate::engine::tree::Builder;
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::xml::{NodeKind, TreeRef};

/// How a branch begins and ends.
#[derive(Clone, Copy, Default)]
struct BranchEnds<'a> {
    /// The wait for an event that is its first step.
    first_wait: Option<WrittenNode<'a>>,
    /// The call or the goal that is its last step.
    last_call: Option<WrittenNode<'a>>,
    /// Whether it only computes or logs, and so is no step.
    is_instant: bool,
}

/// Each tree must come after those that it calls.
pub(super) fn lint(builder: &Builder, trees: &[&TreeRef]) -> Vec<Diagnostic> {
    let (mut findings, mut of_trees) = (Vec::new(), HashMap::default());
    for tree in trees {
        let root = WrittenNode::fold(tree, |node, children: &[BranchEnds]| {
            match (builder.node_type(node.0, node.1), children) {
                (Some(_), []) => leaf(node),
                (Some(ty), _) => parent(node, ty.kind, children, &mut findings),
                (None, []) => node.of_callee(builder, &of_trees).unwrap_or_default(),
                (None, _) => BranchEnds::default(),
            }
        });
        of_trees.extend(root.map(|root| (tree.identity(), root)));
    }
    findings
}

fn leaf(node: WrittenNode) -> BranchEnds {
    let id = node.type_id();
    let is_call = id == "SendGoal" || id == "CallService" && attribute(node, "cache_ms").is_none();
    BranchEnds {
        first_wait: Some(node).filter(|_| id == "WaitForMessage" && waits_for_event(node)),
        last_call: is_call.then_some(node),
        is_instant: matches!(id, "Log" | "Script" | "SetBlackboard" | "SetMessage"),
    }
}

/// A test, a latched or lossy QoS, and a sensor's type all mean a state, of which only the newest counts.
fn waits_for_event(wait: WrittenNode) -> bool {
    let is_sensor = |name: &str| name.starts_with("sensor_msgs/") || name.ends_with("/Odometry");
    attribute(wait, "until").is_none()
        && attribute(wait, "qos").is_none_or(|qos| matches!(qos, "reliable" | "default"))
        && !attribute(wait, "type").is_some_and(is_sensor)
}

fn parent<'a>(
    node: WrittenNode<'a>,
    kind: NodeKind,
    children: &[BranchEnds<'a>],
    findings: &mut Vec<Diagnostic>,
) -> BranchEnds<'a> {
    let (id, steps) = (node.type_id(), children.iter().filter(|child| !child.is_instant));
    let first_wait = steps.clone().next().and_then(|first| first.first_wait);
    match id {
        "Sequence" | "SequenceWithMemory" | "SequenceStar" | "AsyncSequence" => {
            for (before, after) in steps.clone().zip(steps.clone().skip(1)) {
                if let Some((call, wait)) = before.last_call.zip(after.first_wait) {
                    let (id, place) = (call.type_id(), call.place());
                    findings.push(warning(wait, format!("is published during the `{id}` at {place}")));
                }
            }
            let last = steps.clone().next_back();
            BranchEnds { first_wait, last_call: last.and_then(|it| it.last_call), is_instant: last.is_none() }
        }
        "Repeat" | "KeepRunningUntilFailure" if attribute(node, "num_cycles") != Some("1") => {
            // With no `message`, it only waits for a signal to go on.
            let wait = first_wait.filter(|wait| attribute(*wait, "message").is_some());
            let when = || format!("comes between two rounds of the `{id}` at {}", node.place());
            findings.extend(wait.map(|wait| warning(wait, when())));
            BranchEnds { first_wait: first_wait.filter(|_| wait.is_none()), ..children[0] }
        }
        "Delay" => BranchEnds { last_call: children[0].last_call, ..BranchEnds::default() },
        "Fallback" => BranchEnds { is_instant: false, ..children[0] },
        _ if kind == NodeKind::Decorator => children[0],
        _ => BranchEnds::default(),
    }
}

fn warning(wait: WrittenNode, when: String) -> Diagnostic {
    let message = format!("this `WaitForMessage` misses a message that {when}");
    let help = "use NextMessage, which gives each message once and in order; if only a new message \
                should count, say so with until=\"true\"";
    Diagnostic::new(Severity::Warning, message, wait.place()).with_help(help.to_owned())
}
