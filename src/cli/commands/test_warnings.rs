//! The warnings of `bt check`, for the trees that `bt test` runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use crate::engine::check::check_with_inputs;
use crate::engine::tree::{Outline, Registry};
use crate::model::diagnostic::{Diagnostic, Place, Severity, Span};
use crate::model::xml::{Library, TreeRef};

/// The warnings that have not been shown yet. Each is shown once, even if several scenario files load its tree.
#[derive(Default)]
pub(super) struct LoadWarnings {
    waiting: Vec<Diagnostic>,
    shown: HashSet<(PathBuf, Span, String)>,
}

impl LoadWarnings {
    /// Checks the trees of a scenario file, whose scenarios set the entries `inputs`.
    pub fn load(&mut self, registry: &Registry, library: &Library, inputs: &[&str]) {
        // An unknown leaf is an error here, and so is left out: it has a mock, or else its scenario fails.
        self.waiting = check_with_inputs(registry, library, false, inputs);
        self.waiting.retain(|finding| finding.severity == Severity::Warning);
    }

    /// Takes the warnings about the trees in `outline`, and about their files.
    pub fn take_for(&mut self, outline: &Outline) -> Vec<Diagnostic> {
        let has_run = |place: &Place| outline.instances().iter().any(|it| concerns(place, &it.tree));
        let taken = self.waiting.extract_if(.., |warning| warning.place.as_ref().is_none_or(has_run));
        let is_new = |warning: &Diagnostic| {
            let (file, span) = warning.place.as_ref().map(|it| (Path::new(&it.source.name), it.span)).unzip();
            let file = file.and_then(|file| file.canonicalize().ok()).unwrap_or_default();
            self.shown.insert((file, span.unwrap_or_default(), warning.message.clone()))
        };
        taken.filter(is_new).collect()
    }
}

/// Whether `place` is in `tree`, or in its file before any tree.
fn concerns(place: &Place, tree: &TreeRef) -> bool {
    let owner = || tree.document.trees.iter().rposition(|other| other.span.start <= place.span.start);
    Arc::ptr_eq(&place.source, &tree.document.source) && owner().is_none_or(|index| index == tree.index)
}
