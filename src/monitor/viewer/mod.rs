//! The page of `bt view`, and the data that it requests.

mod history;
mod server;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value as Json, json};

pub use server::ViewServer;

use history::{History, StateAt};

/// The maximum number of lines of one tick that are sent to the page.
const NOTES: usize = 200;

/// What a page shows.
pub struct ViewModel {
    /// The kind of source.
    pub source: ViewSource,
    /// The name of the source.
    pub title: String,
    /// A notice for the user, or empty.
    pub notice: Mutex<String>,
    /// Its records.
    pub history: Mutex<History>,
}

/// Where the records of a [`ViewModel`] come from.
#[derive(Serialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "trees")]
pub enum ViewSource {
    /// Tree files. There is one snapshot for each of these labels.
    Files(Vec<String>),
    /// A recording.
    Recording,
    /// A node, which adds records as it runs.
    #[cfg(feature = "ros")]
    Node,
}

impl ViewModel {
    /// Creates a model with no records yet, which keeps about `bytes` of them.
    pub fn new(source: ViewSource, title: String, bytes: usize) -> Self {
        Self { source, title, notice: Mutex::default(), history: Mutex::new(History::new(bytes)) }
    }

    /// The tree at a moment.
    fn tree(&self, at: usize) -> Json {
        let moment = self.history.lock().state_at(at);
        json!(moment.map(|moment| moment.now.run))
    }

    /// Everything else at a moment.
    fn state(&self, at: usize) -> Json {
        let history = self.history.lock();
        let moment = history.state_at(at).map(|StateAt { at, now, notes, repeats }| {
            let scopes = now.state.entries.iter().filter(|(_, entries)| !entries.is_empty());
            // As strings, since JavaScript's numbers would round large integers.
            let boards = scopes.map(|(scope, entries)| {
                let entries: Vec<_> =
                    entries.iter().map(|(key, value)| (key, format!("{value:#}"))).collect();
                json!({"owner": now.run.owner(*scope), "entries": entries})
            });
            json!({
                "at": at,
                "first": history.range().start,
                "last": history.range().end - 1,
                "failures": history.failures_around(at),
                "run": now.run.id,
                "seconds": now.state.time_ns as f64 / 1e9,
                "repeats": repeats,
                "phase": now.state.phase,
                "outcome": now.state.outcome,
                "lost": now.state.lost,
                "missed": history.missed,
                "marks": now.state.marks,
                "boards": boards.collect::<Vec<_>>(),
                "causes": now.causes(),
                "notes": notes[..notes.len().min(NOTES)],
                "more_notes": notes.len().saturating_sub(NOTES),
            })
        });
        json!({"source": self.source, "title": self.title, "notice": *self.notice.lock(), "moment": moment})
    }
}
