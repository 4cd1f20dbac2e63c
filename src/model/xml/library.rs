//! Every loaded file, and finding a tree among them.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::loader::{Loader, Packages};
use super::parser::{Parsed, ParsedTree, parse};
use super::{Document, FindError, NodeKind, NodeModel, TreeRef};
use crate::model::diagnostic::{Diagnostic, SourceFile};
use crate::model::files::resolve_path;
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, Value};

/// The trees of a set of files, as they were when loaded.
#[derive(Clone, Default)]
pub struct Library {
    files: Vec<File>,
    /// From the address of a document to its index in `files`.
    by_address: HashMap<usize, usize>,
    /// The files that have a tree with an ID, broken or not.
    owners: HashMap<CompactString, Vec<usize>>,
    /// The keys of `owners`, shared with errors, which use them to suggest an ID.
    ids: Arc<Vec<CompactString>>,
    /// By tree ID, the first file that has a model of the tree but does not define it.
    model_files: HashMap<CompactString, usize>,
    /// By ID, the first model of any kind: its file, and its index there.
    first_models: HashMap<CompactString, (usize, usize)>,
    diagnostics: Vec<Diagnostic>,
    /// The IDs that mean another tree than their own. [`Library::sources`] leaves them out.
    replacements: HashMap<CompactString, TreeRef>,
    /// See [`Library::sources`].
    sources: OnceLock<Value>,
}

#[derive(Clone)]
struct File {
    document: Arc<Document>,
    origin: FileOrigin,
    trees: HashMap<CompactString, ParsedTree>,
    /// The SubTree entries of the document's `models`.
    models: HashMap<CompactString, usize>,
    /// Its other entries.
    node_models: HashMap<CompactString, usize>,
    includes: HashSet<usize>,
    includers: Vec<usize>,
}

/// A file's name, its text, and the files that include it.
type SavedFile = (String, String, Vec<usize>);

/// Why a file was loaded. If there are several reasons, the greatest is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileOrigin {
    InFolder,
    Included,
    Named,
}

impl Library {
    /// Reads files, `.btproj` projects, folders at any depth, and `package://name/path` for any of
    /// these, with all that they include. What cannot be read is skipped, and is reported in
    /// [`diagnostics`](Self::diagnostics).
    pub fn load(paths: &[impl AsRef<Path>], packages: &Packages) -> Self {
        let mut loader = Loader::new(packages);
        paths.iter().for_each(|path| loader.add_path(path.as_ref()));
        loader.library
    }

    /// Reads XML from a string, as if it were the file `name`. It can include files, but not by package.
    pub fn from_text(name: &str, text: &str) -> Self {
        let mut loader = Loader::new(&|_| None);
        loader.add_text(name, text);
        loader.library
    }

    /// A copy in which `id` means the tree `name`, which is also returned. That is the ID of a loaded tree, or
    /// else a file, which is read now and gives its main tree.
    pub(crate) fn with_replacement(
        &self,
        id: &str,
        name: &str,
        packages: &Packages,
    ) -> Result<(Self, TreeRef)> {
        let mut library = Self { sources: OnceLock::new(), ..self.clone() };
        let tree =
            if self.has_id(name) { self.find(name, None)? } else { library.add_main_file(name, packages)? };
        library.replacements.insert(id.into(), tree.clone());
        Ok((library, tree))
    }

    /// Adds a file and what it includes, and returns its main tree.
    fn add_main_file(&mut self, name: &str, packages: &Packages) -> Result<TreeRef> {
        let path =
            resolve_path(Path::new(""), Path::new(name), None, packages).map_err(|error| anyhow!(error))?;
        ensure!(path.is_file(), "`{name}` is neither a file nor the ID of a loaded tree");
        let added = Self::load(&[path], packages);
        if let Some(error) = added.diagnostics.iter().find(|it| it.is_error()) {
            return Err(error.clone().into());
        }
        let (tree, first) = (added.main_tree()?, self.files.len());
        for mut file in added.files {
            file.includes = file.includes.iter().map(|index| first + index).collect();
            file.includers.iter_mut().for_each(|index| *index += first);
            self.add_file(file);
        }
        Ok(tree)
    }

    /// The files as one shared value, for [`Library::from_sources`].
    pub(crate) fn sources(&self) -> &Value {
        self.sources.get_or_init(|| {
            let saved = |file: &File| {
                let SourceFile { name, text, .. } = &*file.document.source;
                (name.clone(), text.clone(), file.includers.clone())
            };
            SavedState::save(|state| {
                state.keep(&mut self.files.iter().map(saved).collect::<Vec<SavedFile>>())
            })
            .into()
        })
    }

    /// A library in which each ID means the same tree as in the one that gave `sources`. It reads no file.
    pub(crate) fn from_sources(sources: &Value) -> Result<Self> {
        let mut files = Vec::<SavedFile>::new();
        SavedState::restore(&Vec::<Value>::from_value(sources)?, |state| state.keep(&mut files))?;
        let (mut library, mut includes) =
            (Self { sources: sources.clone().into(), ..Self::default() }, Vec::new());
        for (name, text, includers) in files {
            let index = library.add(parse(SourceFile::new(name, text, None)), FileOrigin::Named);
            includes.extend(includers.into_iter().map(|includer| (includer, index)));
        }
        includes.into_iter().for_each(|(includer, included)| library.add_include(includer, included));
        Ok(library)
    }

    /// The errors and warnings about the files. Building a tree finds more.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Every file that was read, in that order.
    pub fn documents(&self) -> impl ExactSizeIterator<Item = &Arc<Document>> {
        self.files.iter().map(|file| &file.document)
    }

    /// Every tree whose XML has no error. Two files may have the same ID.
    pub fn trees(&self) -> impl Iterator<Item = TreeRef> {
        self.documents().flat_map(|document| {
            (0..document.trees.len()).map(|index| TreeRef { document: document.clone(), index })
        })
    }

    /// The ID of every tree, broken or not, once.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.ids.iter().map(CompactString::as_str)
    }

    /// The tree that `id` means inside the file `from`, or to a caller outside any file.
    ///
    /// Where several files have the ID, the file's own tree wins, then that of the one file that it
    /// includes, then that of the one file that is included beside it, as in a project. After that,
    /// a `_library` file prefers those of its kind, and any other caller prefers the others.
    pub fn find(&self, id: &str, from: Option<&Arc<Document>>) -> Result<TreeRef, FindError> {
        if let Some(tree) = self.replacements.get(id) {
            return Ok(tree.clone());
        }
        let Some(owners) = self.owners.get(id) else {
            return Err(FindError::Unknown { id: id.into(), known: self.ids.clone() });
        };
        if let [only] = owners[..] {
            return self.files[only].tree(id);
        }
        let mut candidates = owners.clone();
        if let Some(from) = from.and_then(|from| self.file(from)) {
            if from.trees.contains_key(id) {
                return from.tree(id);
            }
            let included = |owner: &usize| from.includes.contains(owner);
            let sibling =
                |owner: &usize| from.includers.iter().any(|by| self.files[*by].includes.contains(owner));
            if owners.iter().any(included) {
                candidates.retain(included);
            } else if owners.iter().any(sibling) {
                candidates.retain(sibling);
            }
        }
        let is_from_library = from.is_some_and(|from| from.is_library);
        let is_alike = |owner: &usize| self.files[*owner].document.is_library == is_from_library;
        if candidates.iter().any(is_alike) {
            candidates.retain(is_alike);
        }
        if let [only] = candidates[..] {
            return self.files[only].tree(id);
        }
        let files = candidates.iter().map(|owner| self.files[*owner].document.source.name.clone()).collect();
        Err(FindError::Ambiguous { id: id.into(), files })
    }

    /// The tree to run when none is named: the one `main_tree_to_execute`, or else the only tree.
    /// Included files do not count, except those of a file with no trees, such as a project.
    pub fn main_tree(&self) -> Result<TreeRef, FindError> {
        let is_project = |by: &usize| {
            let by = &self.files[*by];
            by.origin != FileOrigin::Included && by.trees.is_empty() && by.document.main_tree.is_none()
        };
        let counts =
            |file: &&File| file.origin != FileOrigin::Included || file.includers.iter().any(is_project);
        let files = || self.files.iter().filter(counts);
        let mut choices: Vec<(&str, &File)> = files()
            .filter_map(|file| Some((file.document.main_tree.as_ref()?.value.as_str(), file)))
            .collect();
        if choices.is_empty() {
            choices.extend(files().flat_map(|file| file.trees.keys().map(move |id| (id.as_str(), file))));
        }
        let mut found = choices.iter().map(|(id, file)| self.find(id, Some(&file.document)));
        match found.next() {
            Some(first)
                if found.all(|other| other.is_ok_and(|other| first.as_ref().ok() == Some(&other))) =>
            {
                first
            }
            _ => {
                let mut choices: Vec<_> = choices.iter().map(|(id, _)| id.to_string()).collect();
                choices.sort();
                Err(FindError::NoMainTree { choices })
            }
        }
    }

    /// The ports of a tree that is used in the file `from`: the model in the tree's own file, or else
    /// in `from`, in a file that includes the tree's, or in any other. The model in a file that has a
    /// tree of its own with that ID describes that tree alone.
    pub fn model(&self, tree: &TreeRef, from: &Arc<Document>) -> Option<&NodeModel> {
        let (id, own) = (tree.id(), self.file(&tree.document)?);
        own.model(id).or_else(|| {
            let any = self.model_files.get(id)?;
            let further = own.includers.iter().chain([any]).map(|index| &self.files[*index]);
            let others = self.file(from).into_iter().chain(further);
            others.filter(|file| !file.trees.contains_key(id)).find_map(|file| file.model(id))
        })
    }

    /// Whether any file has a tree with this ID, broken or not.
    pub(crate) fn has_id(&self, id: &str) -> bool {
        self.owners.contains_key(id)
    }

    /// The model of a node type or a tree that is not loaded: the one in the file `from`, or else in a
    /// file that includes it, or in any other.
    pub(crate) fn node_model(&self, id: &str, from: &Arc<Document>) -> Option<&NodeModel> {
        let (&(file, index), from) = (self.first_models.get(id)?, self.file(from)?);
        let mut near = [from].into_iter().chain(from.includers.iter().map(|index| &self.files[*index]));
        near.find_map(|file| {
            file.model(id).or_else(|| Some(&file.document.models[*file.node_models.get(id)?]))
        })
        .or(Some(&self.files[file].document.models[index]))
    }

    fn file(&self, document: &Arc<Document>) -> Option<&File> {
        self.by_address.get(&Arc::as_ptr(document).addr()).map(|index| &self.files[*index])
    }

    /// Adds a file, and returns its index.
    pub(super) fn add(
        &mut self,
        Parsed { document, trees, diagnostics, .. }: Parsed,
        origin: FileOrigin,
    ) -> usize {
        let (mut models, mut node_models) = (HashMap::<CompactString, _>::default(), HashMap::default());
        for (at, model) in document.models.iter().enumerate() {
            let of_kind = if model.kind == NodeKind::SubTree { &mut models } else { &mut node_models };
            of_kind.insert((&model.id).into(), at);
        }
        self.diagnostics.extend(diagnostics);
        let (document, (includes, includers)) = (Arc::new(document), Default::default());
        self.add_file(File { document, origin, trees, models, node_models, includes, includers })
    }

    fn add_file(&mut self, file: File) -> usize {
        let index = self.files.len();
        for id in file.trees.keys() {
            let owners = self.owners.entry(id.clone()).or_default();
            Arc::make_mut(&mut self.ids).extend(owners.is_empty().then(|| id.clone()));
            owners.push(index);
        }
        for (at, model) in file.document.models.iter().enumerate() {
            self.first_models.entry((&model.id).into()).or_insert((index, at));
        }
        for id in file.models.keys().filter(|id| !file.trees.contains_key(*id)) {
            self.model_files.entry(id.clone()).or_insert(index);
        }
        self.by_address.insert(Arc::as_ptr(&file.document).addr(), index);
        self.files.push(file);
        index
    }

    /// Records another reason why a file was loaded.
    pub(super) fn add_origin(&mut self, index: usize, origin: FileOrigin) {
        self.files[index].origin = self.files[index].origin.max(origin);
    }

    pub(super) fn add_include(&mut self, includer: usize, included: usize) {
        if self.files[includer].includes.insert(included) {
            self.files[included].includers.push(includer);
        }
    }

    pub(super) fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    pub(super) fn document(&self, index: usize) -> &Arc<Document> {
        &self.files[index].document
    }
}

impl File {
    /// The tree with this ID, which must be in this file.
    fn tree(&self, id: &str) -> Result<TreeRef, FindError> {
        match &self.trees[id] {
            Ok(index) => Ok(TreeRef { document: self.document.clone(), index: *index }),
            Err(errors) => Err(FindError::Broken { id: id.into(), errors: errors.clone() }),
        }
    }

    fn model(&self, id: &str) -> Option<&NodeModel> {
        self.models.get(id).map(|index| &self.document.models[*index])
    }
}
