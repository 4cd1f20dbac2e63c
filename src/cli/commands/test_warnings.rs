//! The warnings of `bt check`, for the trees that `bt test` runs.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use crate::engine::check::warnings_of_built_tree;
use crate::engine::tree::{Builder, Outline};
use crate::model::diagnostic::{Diagnostic, Span};
use crate::model::xml::Library;

/// The warnings that have been shown. Each is shown once, even if several scenario files load its tree.
#[derive(Default)]
pub(super) struct ShownWarnings(HashSet<(PathBuf, Span, String)>);

impl ShownWarnings {
    /// The warnings about the trees in `outline` that have not been shown yet.
    pub fn add(&mut self, builder: &Builder, library: &Library, outline: &Outline) -> Vec<Diagnostic> {
        warnings_of_built_tree(builder, library, outline, |warning| {
            let (file, span) = warning.place.as_ref().map(|it| (Path::new(&it.source.name), it.span)).unzip();
            let file = file.and_then(|file| file.canonicalize().ok()).unwrap_or_default();
            self.0.insert((file, span.unwrap_or_default(), warning.message.clone()))
        })
    }
}
