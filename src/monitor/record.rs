//! The format of the stream in recordings and on topics. Users store it: see docs/debugging.md.

use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use compact_str::CompactString;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::TreeState;
use super::names::ScopeOwner;
use super::source_tag::{complete_tag, start_tag};
use super::summary::clip;
use crate::engine::tree::{MAX_DEPTH, Outline, Status};
use crate::model::xml::NodeKind;

/// The version of the format. Adding a field does not change it; any other change increments it.
pub const VERSION: u32 = 1;

/// One record of the stream.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "records are passed on one at a time")]
pub enum StreamRecord {
    /// Starts a run or a file, or follows a gap.
    Snapshot(Snapshot),
    /// Follows the record before it.
    Step(StreamStep),
}

/// All that a reader needs to start following a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// See [`VERSION`].
    pub version: u32,
    /// The part that is constant during the run.
    pub run: Arc<RunInfo>,
    /// The part that steps change.
    pub state: TreeState,
}

/// A run's tree, with its subtrees expanded.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunInfo {
    /// When it was started, in UTC and real time. No two runs of a node share it.
    pub id: String,
    /// The main tree's ID.
    pub tree: String,
    /// When it was started, in nanoseconds since the epoch on the tree's clock.
    pub started_ns: u64,
    /// Whether it is a run of a background tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,
    /// The files that its nodes are written in.
    pub files: Vec<String>,
    /// In document order. The cleanup tree, a second root, comes last. A subtree's cleanup is the second child of
    /// its SubTree node.
    pub nodes: Vec<NodeRow>,
    #[serde(skip)]
    pub(super) owners: OnceLock<HashMap<u32, ScopeOwner>>,
}

/// One node of a [`RunInfo`].
#[derive(Debug, Serialize, Deserialize)]
pub struct NodeRow {
    /// The node type, or for a subtree the tree's ID.
    #[serde(rename = "type")]
    pub type_id: CompactString,
    /// The `name` attribute, or else the type.
    pub name: CompactString,
    /// The [tag](NodeKind::tag) of its kind.
    pub kind: CompactString,
    /// Its parent's index, unless it is a root.
    pub parent: Option<u32>,
    /// The ID of the tree that it is written in.
    pub tree: CompactString,
    /// The blackboard that it uses; 0 is the main tree's.
    pub scope: u32,
    /// An index into [`RunInfo::files`].
    pub file: u32,
    /// Counts from 1.
    pub line: u32,
    /// Its start tag, which may have several lines.
    pub source: String,
    /// Names and values, without `name`.
    pub attributes: Vec<(CompactString, String)>,
    /// Whether it is written in a `_library` file. Only the node's own sinks know that.
    #[serde(skip)]
    pub is_in_library: bool,
}

/// What one tick, halt or pause changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamStep {
    /// The sequence number of the previous record, plus one.
    pub seq: u64,
    /// When it ended, in nanoseconds since the run started.
    pub time_ns: u64,
    /// In order.
    pub changes: Vec<Change>,
}

/// Says which runs are still under way, even if nothing in them changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    /// See [`RunInfo::id`].
    pub run: String,
    /// Nanoseconds since the run started.
    pub time_ns: u64,
    /// The runs of a lower [rank](RunInfo::rank).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Heartbeat>,
}

/// One change. Nodes are indices into [`RunInfo::nodes`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The node was reset, or if it was RUNNING, halted.
    Idle(u32),
    /// The node became RUNNING.
    Running(u32),
    /// The node returned SUCCESS.
    Success(u32),
    /// A node returned FAILURE.
    Failure(super::Failure),
    /// The error message of a node that is about to fail.
    Reason {
        /// The node.
        node: u32,
        /// The error message.
        text: Box<str>,
    },
    /// An entry was written or removed.
    Write(Box<EntryWrite>),
    /// The runner's [phase](crate::engine::runner::Phase::name) changed.
    Phase(Box<str>),
    /// The run is over, cleanup included.
    End(Box<RunOutcome>),
}

/// An entry of a blackboard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EntryWrite {
    /// See [`NodeRow::scope`].
    pub scope: u32,
    /// Its key.
    pub key: CompactString,
    /// Its value, shortened if it is large, or null if it was removed.
    pub value: Json,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunOutcome {
    /// The [name](crate::engine::runner::RunResult::name) of its result.
    pub result: String,
    /// The [reason](crate::engine::runner::Report::reason) for it, or empty.
    pub reason: String,
    /// For a failure or an error, the node where it began, and that node's own error message.
    pub origin: Option<(u32, String)>,
}

impl RunInfo {
    /// Describes a tree, which need not be runnable but must have a node.
    pub fn new(id: String, started_ns: u64, outline: &Outline) -> Self {
        let (mut files, mut known) = (Vec::new(), HashMap::default());
        let nodes = outline.nodes().map(|node| {
            let place = node.place();
            let file = *known.entry(Arc::as_ptr(&place.source)).or_insert_with(|| {
                files.push(place.source.name.clone());
                files.len() as u32 - 1
            });
            let attributes = node.attributes().iter().filter(|attribute| attribute.name != "name");
            NodeRow {
                type_id: node.type_id().into(),
                name: node.name().into(),
                kind: node.kind().tag().into(),
                parent: node.parent().map(|parent| parent.id.index() as u32),
                tree: node.instance().tree.id().into(),
                scope: node.instance().scope.index() as u32,
                file,
                line: place.line_column().0 as u32,
                source: start_tag(&place),
                attributes: attributes.map(|one| (one.name.clone(), clip(&one.value, 1000))).collect(),
                is_in_library: node.instance().tree.document.is_library,
            }
        });
        let (nodes, tree) = (nodes.collect(), outline.tree().id().into());
        Self { id, tree, started_ns, background: false, files, nodes, owners: OnceLock::new() }
    }

    /// Where only one run is shown, it is the one with the highest rank: the foreground run that started last,
    /// or if there is none, the background run that did.
    pub fn rank(&self) -> (bool, &str) {
        (!self.background, &self.id)
    }

    /// Whether `node` is the root of a subtree's cleanup.
    pub fn is_subtree_cleanup(&self, node: u32) -> bool {
        let is_second_child = |up: u32| up + 1 != node && self.node(up).kind == NodeKind::SubTree.tag();
        self.node(node).parent.is_some_and(is_second_child)
    }

    /// One node, of a record that has been checked.
    pub fn node(&self, index: u32) -> &NodeRow {
        &self.nodes[index as usize]
    }

    /// A node, then its parent, and so on.
    pub fn ancestors(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |node| self.node(*node).parent)
    }

    /// A node's type, and its name or else the service, action or topic that it uses. The root of a
    /// subtree's cleanup also says so.
    pub fn label(&self, node: u32) -> String {
        let row = self.node(node);
        let is_target = |port: &str| matches!(port, "service_name" | "action_name" | "topic_name");
        let label = match row.attributes.iter().find(|(port, _)| is_target(port)) {
            _ if row.name != row.type_id => format!("{} \"{}\"", row.type_id, row.name),
            Some((_, target)) => format!("{} {target}", row.type_id),
            None => row.type_id.to_string(),
        };
        if self.is_subtree_cleanup(node) { format!("{label} (cleanup {})", row.tree) } else { label }
    }

    /// A node's file and line.
    pub fn place(&self, node: u32) -> String {
        format!("{}:{}", self.files[self.node(node).file as usize], self.node(node).line)
    }

    /// Whether both describe one run, so that the steps of one fit the other.
    pub fn is_same_run(&self, other: &Self) -> bool {
        self.id == other.id && self.nodes.len() == other.nodes.len()
    }

    fn is_well_formed(&self) -> bool {
        let mut open: Vec<u32> = Vec::new();
        let follows = |(row, index): (&NodeRow, u32)| {
            while open.pop_if(|last| Some(*last) != row.parent).is_some() {}
            let found = open.last().copied() == row.parent;
            open.push(index);
            found && open.len() <= MAX_DEPTH && (row.file as usize) < self.files.len()
        };
        !self.nodes.is_empty() && self.nodes.iter().zip(0..).all(follows)
    }
}

impl Snapshot {
    /// A run in which nothing has happened yet.
    pub fn new(run: RunInfo) -> Self {
        Self { version: VERSION, state: TreeState::new(run.nodes.len()), run: Arc::new(run) }
    }

    /// Parses one, and checks that every index in it is in range.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(json)?;
        ensure!(version <= VERSION, "it has version {version} of the format, so it needs a newer `bt`");
        let mut snapshot: Self = serde_json::from_slice(json)?;
        if let Some(run) = Arc::get_mut(&mut snapshot.run) {
            run.nodes.iter_mut().for_each(complete_tag);
        }
        let is_valid = snapshot.run.is_well_formed() && snapshot.state.fits(snapshot.run.nodes.len());
        ensure!(is_valid, "a snapshot does not describe a tree");
        Ok(snapshot)
    }
}

impl StreamStep {
    /// Fails if it names a node that `run` does not have.
    pub fn check(&self, run: &RunInfo) -> Result<()> {
        let highest = self.changes.iter().filter_map(|change| match change {
            Change::Failure(failure) => Some(failure.node.max(failure.cause)),
            Change::Reason { node, .. } => Some(*node),
            Change::End(outcome) => outcome.origin.as_ref().map(|(node, _)| *node),
            other => other.transition().map(|(node, _)| node),
        });
        let fits = highest.max().is_none_or(|node| (node as usize) < run.nodes.len());
        ensure!(fits, "step {} names a node that the tree does not have", self.seq);
        Ok(())
    }
}

impl Change {
    /// The node and its new status, if that is what changed.
    pub fn transition(&self) -> Option<(u32, Status)> {
        match self {
            Self::Idle(node) => Some((*node, Status::Idle)),
            Self::Running(node) => Some((*node, Status::Running)),
            Self::Success(node) => Some((*node, Status::Success)),
            Self::Failure(failure) => Some((failure.node, Status::Failure)),
            _ => None,
        }
    }
}
