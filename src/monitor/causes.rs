//! The chain of causes of a failure.

use serde::Serialize;

use super::{Failure, Snapshot};

/// One node that had a part in a failure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CauseStep<'a> {
    /// The node.
    pub node: u32,
    /// How far it is below the first link.
    pub depth: usize,
    /// What it said.
    pub reason: Option<&'a str>,
    /// Whether this is the node that is blamed.
    pub is_origin: bool,
}

impl Snapshot {
    /// The failure or error that ended the run, or else the latest failure, in document order: the
    /// way down to its origin, and whatever else failed on that way, such as a fallback's other tries.
    pub fn causes(&self) -> Vec<CauseStep<'_>> {
        let (run, state) = (&self.run, &self.state);
        let origin = state.outcome.as_ref().and_then(|outcome| outcome.origin.as_ref());
        let fatal =
            origin.map(|&(cause, _)| Failure { node: run.lineage(cause).last().unwrap_or(cause), cause });
        let Some(Failure { node: top, cause }) = fatal.or(state.failure) else { return Vec::new() };

        let way: Vec<_> = run.lineage(cause).collect();
        let has_failed = |node: u32| state.marks[node as usize].has_failed();
        let mut depths = vec![None; run.nodes.len()];
        let mut links = Vec::new();
        for node in top..run.nodes.len() as u32 {
            let contributed = |parent: &u32| {
                way.contains(&node)
                    || (has_failed(node) && has_failed(*parent) && state.ends.is_within(node, *parent))
            };
            let below = || depths[run.node(node).parent.filter(contributed)? as usize].map(|depth| depth + 1);
            let Some(depth) = (node == top).then_some(0).or_else(below) else { continue };
            depths[node as usize] = Some(depth);
            let reason = match origin {
                Some((_, words)) if node == cause => Some(words.as_str()),
                _ => state.reasons.get(&node).filter(|_| has_failed(node)).map(|words| &**words),
            };
            links.push(CauseStep { node, depth, reason, is_origin: node == cause });
        }
        links
    }
}
