//! Trees as data that can be shrunk, and their XML.

use super::Millis;
use super::schedule::{RosName, Setup};

/// The `depth` of each `NextMessage`.
pub const QUEUE_DEPTH: usize = 3;

#[derive(Clone, Debug)]
pub struct TreeSpec {
    pub main: NodeSpec,
    pub cleanup: Option<NodeSpec>,
    pub resources: Option<ResourceBits>,
    pub is_background: bool,
}

/// A bit for each of [`RESOURCES`]. All bits are set for everything.
pub type ResourceBits = u8;
const RESOURCES: [&str; 3] = ["base", "arm", "lift"];

impl TreeSpec {
    /// What its runs hold.
    pub fn held(&self) -> ResourceBits {
        let unnamed = if self.is_background { 0 } else { ResourceBits::MAX };
        self.cleanup
            .iter()
            .fold(self.resources.unwrap_or(unnamed) | self.main.held(), |all, it| all | it.held())
    }
}

#[derive(Clone, Debug)]
pub enum NodeSpec {
    /// A built-in node: its type and attributes, and its children.
    Builtin(String, Vec<NodeSpec>),
    /// A leaf whose ticks are recorded.
    Leaf(LeafSpec),
    /// A call of a tree with a cleanup: its `_resources`, and its root and that of the cleanup.
    Subtree(Option<ResourceBits>, Box<[NodeSpec; 2]>),
}

impl NodeSpec {
    fn held(&self) -> ResourceBits {
        let (own, children) = match self {
            Self::Builtin(_, children) => (0, &children[..]),
            Self::Leaf(_) => (0, &[][..]),
            Self::Subtree(resources, roots) => (resources.unwrap_or(0), &roots[..]),
        };
        children.iter().fold(own, |all, child| all | child.held())
    }
}

/// Where a leaf or the call of a subtree is.
#[derive(Clone, Copy, Debug, Default)]
pub struct NodePlace {
    /// The innermost subtree around it, unless a cleanup is nearer.
    pub subtree: Option<usize>,
    /// How many cleanups of subtrees are around it.
    pub depth: usize,
}

/// What a `Section` node is the root of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SectionRole {
    Subtree(usize),
    CleanupOf(usize),
    MainCleanup,
    /// It is there only for its writes to `$count`.
    Plain,
}

/// The XML of trees `T0`, `T1` and so on, and what the numbers in it refer to.
#[derive(Default)]
pub struct WrittenTrees {
    pub xml: String,
    /// By their `spec` attributes.
    pub leaves: Vec<(LeafSpec, NodePlace)>,
    pub subtrees: Vec<NodePlace>,
    /// By their `role` attributes.
    pub sections: Vec<SectionRole>,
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

pub fn to_xml(trees: &[TreeSpec], setup: &Setup) -> WrittenTrees {
    let sections = vec![SectionRole::Plain];
    let mut writer = SpecWriter { written: WrittenTrees { sections, ..WrittenTrees::default() }, setup };
    for (index, tree) in trees.iter().enumerate() {
        let (mut attributes, place) = (resources_attribute(tree.resources), NodePlace::default());
        if let Some(root) = &tree.cleanup {
            writer.section_tree(&format!("ID=\"C{index}\""), SectionRole::MainCleanup, root, place);
            attributes += &format!(" _cleanup=\"C{index}\"");
        }
        writer.tree(&format!("ID=\"T{index}\"{attributes}"), &tree.main, place);
    }
    WrittenTrees {
        xml: format!("<root BTCPP_format=\"4\">\n{}</root>", writer.written.xml),
        ..writer.written
    }
}

fn resources_attribute(resources: Option<ResourceBits>) -> String {
    let Some(bits) = resources else { return String::new() };
    let names: Vec<_> =
        (0..RESOURCES.len()).filter(|bit| bits & 1 << bit != 0).map(|bit| RESOURCES[bit]).collect();
    format!(" _resources=\"{}\"", names.join(";"))
}

/// The tag of a `Section` whose role has this index. The first is [`SectionRole::Plain`].
pub fn section_tag(role: usize) -> String {
    format!(r#"Section role="{role}" count="{{$count}}" next="{{$count}}""#)
}

struct SpecWriter<'a> {
    written: WrittenTrees,
    setup: &'a Setup,
}

impl SpecWriter<'_> {
    fn tree(&mut self, attributes: &str, root: &NodeSpec, place: NodePlace) {
        let xml = self.element(&format!("BehaviorTree {attributes}"), std::slice::from_ref(root), place, 1);
        self.written.xml += &xml;
    }

    fn section_tree(&mut self, attributes: &str, role: SectionRole, root: &NodeSpec, place: NodePlace) {
        let section = NodeSpec::Builtin(section_tag(self.written.sections.len()), vec![root.clone()]);
        self.written.sections.push(role);
        self.tree(attributes, &section, place);
    }

    fn element(&mut self, tag: &str, children: &[NodeSpec], place: NodePlace, level: usize) -> String {
        let indent = "  ".repeat(level);
        if children.is_empty() {
            return format!("{indent}<{tag}/>\n");
        }
        let mut xml = format!("{indent}<{tag}>\n");
        for child in children {
            let (tag, children) = match child {
                NodeSpec::Builtin(tag, children) => (tag.clone(), &children[..]),
                NodeSpec::Leaf(leaf) => (self.leaf_tag(leaf, place), &[][..]),
                NodeSpec::Subtree(resources, roots) => (self.call_tag(*resources, roots, place), &[][..]),
            };
            xml += &self.element(&tag, children, place, level + 1);
        }
        xml + &format!("{indent}</{}>\n", tag.split(' ').next().unwrap())
    }

    /// Every second call has the `_cleanup` itself.
    fn call_tag(
        &mut self,
        resources: Option<ResourceBits>,
        roots: &[NodeSpec; 2],
        place: NodePlace,
    ) -> String {
        let n = self.written.subtrees.len();
        self.written.subtrees.push(place);
        let cleanup = format!(" _cleanup=\"U{n}\"");
        let (on_call, on_tree) = if n.is_multiple_of(2) { (&*cleanup, "") } else { ("", &*cleanup) };
        let attributes = format!("ID=\"S{n}\"{on_tree}{}", resources_attribute(resources));
        self.section_tree(
            &attributes,
            SectionRole::Subtree(n),
            &roots[0],
            NodePlace { subtree: Some(n), ..place },
        );
        let inside = NodePlace { subtree: None, depth: place.depth + 1 };
        self.section_tree(&format!("ID=\"U{n}\""), SectionRole::CleanupOf(n), &roots[1], inside);
        format!("SubTree ID=\"S{n}\"{on_call}")
    }

    fn leaf_tag(&mut self, leaf: &LeafSpec, place: NodePlace) -> String {
        let (n, limit) = (self.written.leaves.len(), leaf.limit);
        self.written.leaves.push((*leaf, place));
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
