//! Trees as data that can be shrunk, and their XML.

use std::fmt::Write;

use super::Millis;
use super::schedule::{RosName, Setup};

/// The `depth` of each `NextMessage`.
pub const QUEUE_DEPTH: usize = 3;

#[derive(Clone, Debug)]
pub struct TreeSpec {
    pub main: NodeSpec,
    pub cleanup: Option<NodeSpec>,
}

#[derive(Clone, Debug)]
pub enum NodeSpec {
    /// A built-in node: its type and attributes, and its children.
    Builtin(String, Vec<NodeSpec>),
    /// A leaf whose ticks are recorded.
    Leaf(LeafSpec),
}

#[derive(Clone, Copy, Debug)]
pub struct LeafSpec {
    pub name: RosName,
    /// Whether the name comes from an entry, and so is not known at load.
    pub is_named_late: bool,
    /// `timeout_ms` or `max_age_ms`.
    pub limit: Millis,
    pub kind: LeafKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeafKind {
    /// `work` is how long a server takes, or `None` if it goes on until it is cancelled.
    SendGoal {
        work: Option<Millis>,
        on_pause: &'static str,
        waits: bool,
        resends: bool,
    },
    CallService,
    CachedCall {
        cache: Millis,
    },
    Publish,
    ReadTopic {
        latches: bool,
    },
    WaitForMessage,
    NextMessage,
    /// Runs until it is halted, and then takes this long to return.
    SlowLeaf {
        returns_after: Millis,
    },
}

/// The XML of trees `T0`, `T1` and so on, and the leaves that their `spec` attributes refer to.
pub fn to_xml(trees: &[TreeSpec], setup: &Setup) -> (String, Vec<LeafSpec>) {
    let mut writer = SpecWriter { xml: "<root BTCPP_format=\"4\">\n".into(), leaves: Vec::new(), setup };
    for (index, tree) in trees.iter().enumerate() {
        let mut cleanup = String::new();
        if let Some(root) = &tree.cleanup {
            writer.element(&format!("BehaviorTree ID=\"C{index}\""), std::slice::from_ref(root), 1);
            cleanup = format!(" _cleanup=\"C{index}\"");
        }
        writer.element(
            &format!("BehaviorTree ID=\"T{index}\"{cleanup}"),
            std::slice::from_ref(&tree.main),
            1,
        );
    }
    (writer.xml + "</root>", writer.leaves)
}

struct SpecWriter<'a> {
    xml: String,
    leaves: Vec<LeafSpec>,
    setup: &'a Setup,
}

impl SpecWriter<'_> {
    fn element(&mut self, tag: &str, children: &[NodeSpec], depth: usize) {
        let indent = "  ".repeat(depth);
        if children.is_empty() {
            return writeln!(self.xml, "{indent}<{tag}/>").unwrap();
        }
        writeln!(self.xml, "{indent}<{tag}>").unwrap();
        for child in children {
            match child {
                NodeSpec::Builtin(tag, children) => self.element(tag, children, depth + 1),
                NodeSpec::Leaf(leaf) => {
                    let tag = self.leaf_tag(leaf);
                    self.element(&tag, &[], depth + 1);
                }
            }
        }
        writeln!(self.xml, "{indent}</{}>", tag.split(' ').next().unwrap()).unwrap();
    }

    fn leaf_tag(&mut self, leaf: &LeafSpec) -> String {
        let (n, limit) = (self.leaves.len(), leaf.limit);
        self.leaves.push(*leaf);
        let name =
            if leaf.is_named_late { format!("{{@{}}}", leaf.name.text()) } else { leaf.name.text().into() };
        let qos = self.setup.stop_qos.filter(|_| matches!(leaf.name, RosName::Stop | RosName::Orders));
        let qos = qos.map(|qos| format!(r#" qos="{qos}""#)).unwrap_or_default();
        let topic = || format!(r#"topic_name="{name}" type="sim/Data"{qos}"#);
        let call = || {
            format!(
                r#"CallService service_name="{name}" type="sim/Ask" request="{{id: {{try{n}}}}}" response="{{out{n}}}" timeout_ms="{limit}""#
            )
        };
        let tag = match leaf.kind {
            LeafKind::SendGoal { on_pause, waits, resends, .. } => format!(
                r#"SendGoal action_name="{name}" type="sim/Move" goal="{{id: {{try{n}}}, target: {{@target}}}}" result="{{out{n}}}" feedback="{{feedback{n}}}" timeout_ms="{limit}" on_pause="{on_pause}" wait_for_cancel="{waits}" resend_on_change="{resends}""#
            ),
            LeafKind::CallService => call(),
            LeafKind::CachedCall { cache } => format!(r#"{} cache_ms="{cache}""#, call()),
            LeafKind::Publish => format!(r#"Publish {} message="{{id: {{try{n}}}}}""#, topic()),
            LeafKind::ReadTopic { latches } => {
                let latch = if latches { r#" latch_if="data""# } else { "" };
                format!(r#"ReadTopic {} message="{{out{n}}}" max_age_ms="{limit}"{latch}"#, topic())
            }
            LeafKind::WaitForMessage => {
                format!(
                    r#"WaitForMessage {} message="{{out{n}}}" timeout_ms="{limit}" until="data""#,
                    topic()
                )
            }
            LeafKind::NextMessage => {
                format!(
                    r#"NextMessage {} message="{{out{n}}}" timeout_ms="{limit}" depth="{QUEUE_DEPTH}""#,
                    topic()
                )
            }
            LeafKind::SlowLeaf { returns_after } => return format!(r#"SlowLeaf msec="{returns_after}""#),
        };
        format!(r#"{tag} error="{{error{n}}}" attempt="{{try{n}}}" spec="{n}""#)
    }
}
