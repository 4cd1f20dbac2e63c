//! The page of `bt view`, and the data that it requests.

mod history;
mod index;
#[cfg(feature = "ros")]
mod live;
#[cfg(feature = "ros")]
mod live_runs;
mod moment;
mod server;

use std::ops::Range;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

pub use history::History;
pub use index::RecordingIndex;
#[cfg(feature = "ros")]
pub use live::LiveNode;
pub use server::ViewServer;

use super::short_paths;
use moment::StateAt;

/// The maximum number of lines of one tick that are sent to the page.
const NOTES: usize = 200;

/// What a page shows.
pub struct ViewModel {
    /// Where the records come from.
    pub source: ViewSource,
    /// The name of the source.
    pub title: String,
    /// Sentences for the user about the source as a whole.
    pub notices: Vec<String>,
}

/// Where the records of a [`ViewModel`] come from.
pub enum ViewSource {
    /// Tree files. There is one snapshot for each choice.
    Files(Vec<TimelineChoice>, History),
    /// Recordings.
    Recording(RecordingIndex),
    /// A node, which adds records as it runs.
    #[cfg(feature = "ros")]
    Node(std::sync::Arc<parking_lot::Mutex<LiveNode>>),
}

/// An item of the page's list of trees or runs.
#[derive(Serialize)]
pub struct TimelineChoice {
    /// Unlike that of any other item.
    pub label: String,
    /// The moment that it leads to.
    pub at: usize,
}

/// What the page asks for.
#[derive(Clone, Copy)]
struct MomentQuery {
    /// Of a node's runs, the one with this key, or else the one that is followed.
    run: Option<usize>,
    /// The moment that is nearest to this one.
    at: usize,
}

impl ViewModel {
    /// What never changes. `first` is the moment that is shown first, unless that is the newest.
    fn source(&self) -> Json {
        let (kind, choices, first) = match &self.source {
            ViewSource::Files(trees, _) => ("files", &trees[..], Some(0)),
            ViewSource::Recording(index) => ("recording", &index.runs[..], index.last_foreground),
            #[cfg(feature = "ros")]
            ViewSource::Node(_) => ("node", &[][..], None),
        };
        json!({"kind": kind, "choices": choices, "first": first, "title": self.title, "notices": self.notices})
    }

    /// A moment, the numbers of all moments on its timeline, and what is known of the node, if there is one.
    fn state_at(&self, query: MomentQuery) -> Result<(Option<StateAt>, Range<usize>, Json)> {
        let at = query.at;
        Ok(match &self.source {
            ViewSource::Files(_, history) => (history.state_at(at), history.range(), Json::Null),
            ViewSource::Recording(index) => (Some(index.state_at(at)?), 0..index.length, Json::Null),
            #[cfg(feature = "ros")]
            ViewSource::Node(node) => {
                let mut node = node.lock();
                let (state, range) = match node.show(query.run) {
                    Some(history) => (history.state_at(at), history.range()),
                    None => (None, 0..0),
                };
                (state, range, node.status())
            }
        })
    }

    /// The tree at a moment.
    fn tree(&self, query: MomentQuery) -> Result<Json> {
        let Some(run) = self.state_at(query)?.0.map(|state| state.run.now.run) else { return Ok(Json::Null) };
        let scopes = run.owners().iter().map(|(scope, owner)| {
            (
                scope.to_string(),
                json!({"owner": owner.node, "number": owner.number, "name": run.scope_name(*scope)}),
            )
        });
        let mut tree = json!(run);
        tree["scopes"] = scopes.collect::<Map<_, _>>().into();
        tree["short_files"] = short_paths(&run.files).into();
        Ok(tree)
    }

    /// Everything else at a moment.
    fn state(&self, query: MomentQuery) -> Result<Json> {
        let (state, range, node) = self.state_at(query)?;
        Ok(json!({"node": node, "moment": state.map(|state| moment_json(&state, range))}))
    }
}

fn moment_json(moment: &StateAt, range: Range<usize>) -> Json {
    let (StateAt { run, notes, .. }, state) = (moment, &moment.run.now.state);
    let scopes = state.entries.iter().filter(|(_, entries)| !entries.is_empty());
    // As strings, since JavaScript's numbers would round large integers.
    let boards = scopes.map(|(scope, entries)| {
        let entries: Vec<_> = entries.iter().map(|(key, value)| (key, format!("{value:#}"))).collect();
        json!({"scope": scope, "entries": entries})
    });
    json!({
        "at": moment.at,
        "first": range.start,
        "last": range.end - 1,
        "has_failure": moment.has_failure,
        "failures": moment.failures,
        "run": run.now.run.id,
        "is_last_of_run": moment.is_last_of_run,
        "seconds": seconds(state.time_ns),
        "joined": run.joined_ns.map(seconds),
        "repeats": moment.repeats,
        "phase": state.phase,
        "outcome": state.outcome,
        "lost": state.lost,
        "missed": run.missed,
        "is_partial": state.is_partial,
        "marks": state.marks,
        "boards": boards.collect::<Vec<_>>(),
        "causes": run.now.causes(),
        "notes": notes[..notes.len().min(NOTES)],
        "more_notes": notes.len().saturating_sub(NOTES),
    })
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}
