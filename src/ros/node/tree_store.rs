//! The trees that the node can run: its files as last read, and the last good version of each tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use foldhash::HashMap;
use log::Level;
use parking_lot::Mutex;

use crate::engine::check::{EndpointSignature, LibraryCheck, ProjectInputs, check_project};
use crate::engine::tree::{Builder, Connection, Inspection, LoadError, Registry};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::{Type, Value};
use crate::model::xml::{Library, TreeIdentity, TreeRef};
use crate::ros::packages::share_folder;

/// A root entry that is set from outside, and its type.
pub(super) type InputDecl = (String, Type);

pub(super) struct TreeStore {
    pub registry: Registry,
    paths: Vec<String>,
    /// Trees that are served with typed entries. Such a tree is good only if it fits each of them.
    endpoint_signatures: Vec<EndpointSignature>,
    loaded: Mutex<Arc<LoadedTrees>>,
}

#[derive(Default)]
struct LoadedTrees {
    newest: Arc<Library>,
    /// The trees that can run, by ID.
    good: BTreeMap<String, TreeVersion>,
    /// Why the other trees of `newest` cannot.
    errors: HashMap<TreeIdentity, LoadError>,
    /// The last good version of the main tree.
    main: Option<TreeVersion>,
}

/// A tree, and the library that has the subtrees that it was checked with.
#[derive(Clone)]
pub(super) struct TreeVersion {
    pub library: Arc<Library>,
    pub tree: TreeRef,
    /// Keeps its clients and subscriptions open between runs.
    _connections: Vec<Arc<dyn Connection>>,
}

impl TreeStore {
    /// The store is empty until [`TreeStore::load`].
    pub fn new(registry: Registry, paths: Vec<String>, endpoint_signatures: Vec<EndpointSignature>) -> Self {
        Self { registry, paths, endpoint_signatures, loaded: Mutex::default() }
    }

    /// The IDs of the trees that can run, in order.
    pub fn ids(&self) -> Vec<String> {
        self.loaded.lock().good.keys().cloned().collect()
    }

    /// The tree with this ID, or the main tree for an empty ID.
    /// If the tree has never been valid, building it returns the errors.
    pub fn find(&self, id: &str) -> Result<TreeVersion> {
        let loaded = self.loaded.lock().clone();
        let good = if id.is_empty() { loaded.main.as_ref() } else { loaded.good.get(id) };
        if let Some(version) = good {
            return Ok(version.clone());
        }
        let tree =
            if id.is_empty() { main_tree(&loaded.newest, None)? } else { loaded.newest.find(id, None)? };
        Ok(TreeVersion { library: loaded.newest.clone(), tree, _connections: Vec::new() })
    }

    /// Like [`TreeStore::find`], but fails for a tree that did not load. Building a tree does not find
    /// every error: another tree may give one of its names a different type.
    pub fn find_good(&self, id: &str) -> Result<TreeVersion> {
        let (version, loaded) = (self.find(id)?, self.loaded.lock().clone());
        match loaded.errors.get(&version.tree.identity()) {
            Some(error) => Err(error.clone().into()),
            None => Ok(version),
        }
    }

    /// Fails if the last load could not read a path at all, as opposed to finding an error in a file.
    pub fn refuse_unreadable_paths(&self) -> Result<()> {
        let library = self.loaded.lock().newest.clone();
        let unreadable = library.diagnostics().iter().find(|it| it.is_error() && it.place.is_none());
        unreadable.map_or(Ok(()), |error| Err(error.clone().into()))
    }

    /// Reads and checks the files, which also opens the trees' clients, and logs the diagnostics.
    /// `inputs` are the entries that every run is given. Returns an error if any diagnostic is one.
    pub fn load(&self, inputs: &[(String, Value)]) -> Result<String, String> {
        let library = Arc::new(Library::load(&self.paths, &package_folder));
        let builder = Builder::new(&self.registry, &library);
        let project = ProjectInputs { entries: inputs.into(), endpoints: self.endpoint_signatures.clone() };
        let LibraryCheck { findings: mut diagnostics, trees } = check_project(&builder, &library, &project);
        let builder = builder.inputs_of(inputs);
        // Such a tree can run, and may never come to the node that would fail.
        for finding in diagnostics.iter_mut().filter(|it| it.is_error() && !it.stops_build()) {
            finding.severity = Severity::Warning;
        }

        let mut loaded = LoadedTrees { newest: library.clone(), ..LoadedTrees::default() };
        for (identity, checked) in trees.iter().filter(|(_, checked)| !checked.findings.is_empty()) {
            loaded.errors.insert(*identity, LoadError { errors: checked.findings.clone() });
        }
        let mut prepare = |tree: TreeRef| {
            let checked = &trees[&tree.identity()];
            self.prepare(&builder, &library, tree, checked, &mut diagnostics)
        };
        for tree in library.ids().filter_map(|id| library.find(id, None).ok()) {
            loaded.good.extend(prepare(tree).map(|version| (version.tree.id().into(), version)));
        }
        let old = self.loaded.lock().clone();
        loaded.main =
            main_tree(&library, old.main.as_ref().map(|main| main.tree.id())).ok().and_then(prepare);
        let errors = log_diagnostics(&diagnostics);
        let is_served = |id: &str| self.endpoint_signatures.iter().any(|served| served.tree == id);
        let kept = loaded.inherit(&old, !errors.is_empty(), is_served);
        let mut summary = format!("trees loaded: {}", loaded.good.len() - kept.len());
        if !kept.is_empty() {
            summary += &format!("; kept the last good version of {}", kept.join(", "));
        }
        *self.loaded.lock() = Arc::new(loaded);
        const SHOWN: usize = 10;
        match errors.split_at(errors.len().min(SHOWN)) {
            ([], _) if kept.is_empty() => Ok(summary),
            (shown, []) => Err([&[summary], shown].concat().join("\n")),
            (shown, more) => {
                Err(format!("{summary}\n{}\nand {} more in the log", shown.join("\n"), more.len()))
            }
        }
    }

    /// Opens a tree's connections. `None` if it cannot run by itself, or with the signature of an endpoint
    /// that serves it. The errors that a signature causes are added to `diagnostics`.
    fn prepare(
        &self,
        builder: &Builder,
        library: &Arc<Library>,
        tree: TreeRef,
        checked: &Inspection,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<TreeVersion> {
        let mut is_good = checked.findings.is_empty();
        for served in self.endpoint_signatures.iter().filter(|served| served.tree == tree.id()) {
            if let Err(error) = declare_inputs(builder.clone(), &served.entries()).build(&tree) {
                // The check has reported each unknown name once.
                diagnostics.extend(error.errors.into_iter().filter(|error| !error.is_grouped));
                is_good = false;
            }
        }
        let connections = is_good.then(|| checked.connections.clone())?;
        connections.iter().for_each(|connection| connection.open());
        Some(TreeVersion { library: library.clone(), tree, _connections: connections })
    }
}

impl LoadedTrees {
    /// Takes over from `old` the trees that no longer load, as opposed to those that were removed,
    /// and those that an endpoint serves.
    fn inherit(&mut self, old: &Self, has_errors: bool, is_served: impl Fn(&str) -> bool) -> Vec<String> {
        let library = self.newest.clone();
        let is_broken = |version: &TreeVersion| {
            let file = &version.tree.document.source.name;
            let in_file = |diagnostic: &Diagnostic| {
                diagnostic.is_error()
                    && diagnostic.place.as_ref().is_some_and(|place| place.source.name == *file)
            };
            let was_read = || library.documents().any(|document| document.source.name == *file);
            // With no errors, a tree that is still there has become one that only runs as a subtree.
            library.find(version.tree.id(), None).map_or_else(|error| !error.is_unknown(), |_| has_errors)
                || library.diagnostics().iter().any(in_file)
                || has_errors && Path::new(file).exists() && !was_read()
        };
        let lost = old
            .good
            .iter()
            .filter(|(id, version)| !self.good.contains_key(*id) && (is_served(id) || is_broken(version)));
        let kept: BTreeMap<_, _> = lost.map(|(id, version)| (id.clone(), version.clone())).collect();
        // While its file is broken, no other tree may become the main one in its place.
        let old_main = old.main.as_ref().filter(|main| kept.contains_key(main.tree.id()));
        self.main = old_main.cloned().or(self.main.take());
        let ids = kept.keys().cloned().collect();
        self.good.extend(kept);
        ids
    }
}

/// The main tree. Fails if the real main tree could be in a file that did not load.
/// `known` is the ID that it had before.
fn main_tree(library: &Library, known: Option<&str>) -> Result<TreeRef> {
    let tree = library.main_tree()?;
    let is_sure = tree.document.main_tree.is_some() || known == Some(tree.id());
    match library.diagnostics().iter().find(|diagnostic| diagnostic.is_error()) {
        Some(error) if !is_sure => {
            bail!("set the parameter `tree`: the main tree is unknown, because of {error}")
        }
        _ => Ok(tree),
    }
}

/// Declares on `builder` the entries that are set from outside.
pub(super) fn declare_inputs<'a>(builder: Builder<'a>, input_decls: &[InputDecl]) -> Builder<'a> {
    input_decls.iter().fold(builder, |builder, (key, ty)| builder.input(key, ty.clone()))
}

/// Logs each diagnostic once, and returns the errors.
fn log_diagnostics(diagnostics: &[Diagnostic]) -> Vec<String> {
    let (mut seen, mut errors) = (BTreeSet::new(), Vec::new());
    for diagnostic in diagnostics.iter().filter(|diagnostic| seen.insert(diagnostic.to_string())) {
        let level = match diagnostic.severity {
            Severity::Error => Level::Error,
            Severity::Warning => Level::Warn,
            Severity::Note => Level::Info,
        };
        log::log!(level, "{diagnostic}");
        errors.extend(diagnostic.is_error().then(|| diagnostic.to_string()));
    }
    errors
}

/// A package's share folder. Under `cargo run`, where this package is not installed, it is the source folder.
fn package_folder(name: &str) -> Option<PathBuf> {
    share_folder(name).or_else(|| (name == env!("CARGO_PKG_NAME")).then(|| env!("CARGO_MANIFEST_DIR").into()))
}
