//! Describes changes as the lines of a timeline.

use serde::Serialize;

use super::{Change, NodeMark, Snapshot};

/// One line of a timeline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TimelineLine {
    /// One word: a status, `HALTED`, `set`, `unset` or `run`.
    pub what: &'static str,
    /// The node that it is about.
    pub node: Option<u32>,
    /// The rest of the line.
    pub text: String,
}

impl Snapshot {
    /// Applies one change, and returns its line. A reset has none, and a reason is in the line of its failure.
    pub fn apply_and_describe(&mut self, change: &Change) -> Option<TimelineLine> {
        let halts =
            matches!(change, Change::Idle(node) if self.state.marks[*node as usize] == NodeMark::Running);
        self.state.apply(change);
        let (run, transition) = (&self.run, change.transition());
        let (what, text) = match (change, transition) {
            (Change::Idle(node), _) => (halts.then_some("HALTED")?, run.label(*node)),
            (Change::Failure(_), Some((node, status))) if self.state.reasons.contains_key(&node) => {
                (status.name(), format!("{}: {}", run.label(node), self.state.reasons[&node]))
            }
            (_, Some((node, status))) => (status.name(), run.label(node)),
            (Change::Write(entry), _) => {
                let within = run.scope_name(entry.scope).map(|name| format!(" in {name}"));
                let key = format!("{{{}}}{}", entry.key, within.unwrap_or_default());
                if entry.value.is_null() {
                    ("unset", key)
                } else {
                    ("set", format!("{key} = {}", entry.value))
                }
            }
            (Change::Phase(phase), _) if **phase != *"idle" => ("run", phase.replace('_', " ")),
            (Change::End(outcome), _) => ("run", format!("ended in {}", outcome.result)),
            _ => return None,
        };
        Some(TimelineLine { what, node: transition.map(|(node, _)| node), text })
    }
}
