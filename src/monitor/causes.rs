//! The chain of causes of a failure.

use serde::Serialize;

use super::{Failure, Snapshot};

/// One node that contributed to a failure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CauseStep<'a> {
    /// The node.
    pub node: u32,
    /// How many levels it is below the first node of the chain.
    pub depth: usize,
    /// Its error message.
    pub reason: Option<&'a str>,
    /// Whether this is the node where the failure started.
    pub is_origin: bool,
}

impl Snapshot {
    /// The failure or error that ended the run, or else the latest failure, in document order: the
    /// path down to its origin, and whatever else failed on that path, such as a fallback's other children.
    pub fn causes(&self) -> Vec<CauseStep<'_>> {
        let (run, state) = (&self.run, &self.state);
        let origin = state.outcome.as_ref().and_then(|outcome| outcome.origin.as_ref());
        let fatal =
            origin.map(|&(cause, _)| Failure { node: run.ancestors(cause).last().unwrap_or(cause), cause });
        let Some(Failure { node: top, cause }) = fatal.or(state.failure) else { return Vec::new() };

        let path: Vec<_> = run.ancestors(cause).collect();
        let has_failed = |node: u32| state.marks[node as usize].has_failed();
        let mut depths = vec![None; run.nodes.len()];
        let mut steps = Vec::new();
        for node in top..run.nodes.len() as u32 {
            let contributed = |parent: &u32| {
                path.contains(&node)
                    || (has_failed(node) && has_failed(*parent) && state.end_order.is_within(node, *parent))
            };
            let below = || depths[run.node(node).parent.filter(contributed)? as usize].map(|depth| depth + 1);
            let Some(depth) = (node == top).then_some(0).or_else(below) else { continue };
            depths[node as usize] = Some(depth);
            let reason = match origin {
                Some((_, message)) if node == cause => Some(message.as_str()),
                // A node on the path of the latest failure may have been retried since.
                _ if has_failed(node) || fatal.is_none() => {
                    state.reasons.get(&node).map(|message| &**message)
                }
                _ => None,
            };
            steps.push(CauseStep { node, depth, reason, is_origin: node == cause });
        }
        steps
    }
}
