//! The trees that the node can run: its files as last read, and the last good version of each tree.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::parameters::Parameters;
use crate::engine::blackboard::{Blackboard, read_entry_file, without_shared};
use crate::engine::check::{EndpointSignature, LibraryCheck, ProjectInputs, check_project};
use crate::engine::tree::{Builder, Connection, Inspection, LoadError, Registry, Tree};
use crate::model::diagnostic::Diagnostic;
use crate::model::value::{Type, Value};
use crate::model::xml::{Library, TreeIdentity, TreeRef};
use crate::ros::packages::package_folder;

/// A root entry that is set from outside, and its type.
pub(crate) type InputDecl = (String, Type);

/// For how many choices of an endpoint's `subtrees` the clients and subscriptions stay open.
const MAX_CHOICES: usize = 32;

type Connections = Vec<Arc<dyn Connection>>;

pub(crate) struct TreeStore {
    pub registry: Registry,
    /// Whether unknown node types and subtrees are only warnings, as they can be in `bt`.
    pub allow_unknown: bool,
    /// Trees that are served with typed entries. Such a tree is good only if it fits each of them.
    endpoint_signatures: Mutex<Vec<EndpointSignature>>,
    loaded: Mutex<Arc<LoadedTrees>>,
    /// What the trees that requests have chosen need, the most recently used last.
    chosen: Mutex<VecDeque<(String, Connections)>>,
}

#[derive(Default)]
struct LoadedTrees {
    newest: Arc<Library>,
    file_entries: Arc<[(String, Value)]>,
    /// The trees that can run, by ID.
    good: BTreeMap<String, TreeVersion>,
    /// Why the other trees of `newest` cannot.
    errors: HashMap<TreeIdentity, LoadError>,
    /// The last good version of the main tree.
    main: Option<TreeVersion>,
}

/// What [`TreeStore::load`] has found.
pub(crate) struct LoadReport {
    /// Each finding, once.
    pub diagnostics: Vec<Diagnostic>,
    /// The `$` entries that have a first value, or that some tree writes.
    pub shared_keys: BTreeSet<String>,
    /// For a reply. It is an error if any finding keeps a tree from loading.
    pub summary: Result<String, String>,
}

/// A tree, and the subtrees and the entries of `blackboard_files` that it was checked with.
#[derive(Clone)]
pub(crate) struct TreeVersion {
    pub library: Arc<Library>,
    pub tree: TreeRef,
    file_entries: Arc<[(String, Value)]>,
    /// Keeps its clients and subscriptions open between runs.
    _connections: Connections,
}

impl TreeStore {
    /// The store is empty until [`TreeStore::load`].
    pub fn new(registry: Registry, endpoint_signatures: Vec<EndpointSignature>) -> Self {
        Self {
            registry,
            allow_unknown: false,
            endpoint_signatures: endpoint_signatures.into(),
            loaded: Mutex::default(),
            chosen: Mutex::default(),
        }
    }

    /// Makes it as [`TreeStore::new`] does: no tree has a last good version.
    pub fn reset(&self, endpoint_signatures: Vec<EndpointSignature>) {
        *self.endpoint_signatures.lock() = endpoint_signatures;
        // The trees are dropped outside the lock.
        let _old = (std::mem::take(&mut *self.loaded.lock()), std::mem::take(&mut *self.chosen.lock()));
    }

    /// The files as last read.
    pub fn library(&self) -> Arc<Library> {
        self.loaded.lock().newest.clone()
    }

    /// The entries of `blackboard_files`, as last read.
    pub fn file_entries(&self) -> Arc<[(String, Value)]> {
        self.loaded.lock().file_entries.clone()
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
        Ok(loaded.version(tree, Vec::new()))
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

    /// Builds an instance that is only looked at, and never run.
    pub fn build_for_check(&self, id: &str, typed: &[InputDecl], parameters: &Parameters) -> Result<Tree> {
        self.build_idle(&self.find_good(id)?, typed, parameters)
    }

    /// [`TreeStore::build_for_check`], for any version.
    pub fn build_idle(
        &self,
        version: &TreeVersion,
        typed: &[InputDecl],
        parameters: &Parameters,
    ) -> Result<Tree> {
        let builder = Builder::new(&self.registry, &version.library).allow_unknown(self.allow_unknown);
        version.build(builder, typed, parameters.entries())
    }

    /// Opens what `tree` needs, and keeps it open, so that the next run with this `choice` waits for no discovery.
    pub fn keep_connected(&self, choice: String, tree: &Tree) {
        let (connections, mut chosen) = (tree.connect().to_vec(), self.chosen.lock());
        chosen.retain(|(other, _)| *other != choice);
        chosen.push_back((choice, connections));
        if chosen.len() > MAX_CHOICES {
            chosen.pop_front();
        }
    }

    /// Reads and checks the files that `parameters` name, which also opens the trees' clients.
    /// If a file of entries is bad, it fails and changes nothing.
    pub fn load(&self, parameters: &Parameters) -> Result<LoadReport> {
        let file_entries = read_entry_files(parameters).context("the parameter `blackboard_files`")?;
        let entries = [&file_entries[..], &parameters.entries()].concat();
        Blackboard::with_entries(&entries)
            .context("a `blackboard.` parameter does not fit `blackboard_files`")?;
        let library = Arc::new(Library::load(&parameters.paths("tree_paths"), &package_folder));
        let builder = Builder::new(&self.registry, &library).allow_unknown(self.allow_unknown);
        let project = ProjectInputs { entries, endpoints: self.endpoint_signatures.lock().clone() };
        let LibraryCheck { findings: mut diagnostics, trees, shared_keys } =
            check_project(&builder, &library, &project);
        let builder = builder.inputs_of(&project.entries);

        let mut loaded = LoadedTrees {
            newest: library.clone(),
            file_entries: file_entries.into(),
            ..LoadedTrees::default()
        };
        for (identity, checked) in trees.iter().filter(|(_, checked)| !checked.findings.is_empty()) {
            loaded.errors.insert(*identity, LoadError { errors: checked.findings.clone() });
        }
        let mut prepare = |tree: TreeRef, loaded: &LoadedTrees| {
            let connections = self.prepare(&builder, &tree, &trees[&tree.identity()], &mut diagnostics)?;
            Some(loaded.version(tree, connections))
        };
        for tree in library.ids().filter_map(|id| library.find(id, None).ok()) {
            loaded.good.extend(prepare(tree, &loaded).map(|version| (version.tree.id().into(), version)));
        }
        let old = self.loaded.lock().clone();
        let main = main_tree(&library, old.main.as_ref().map(|main| main.tree.id()));
        loaded.main = main.ok().and_then(|tree| prepare(tree, &loaded));
        let mut seen = BTreeSet::new();
        // The help is left out, since it names the callers, which differ for one mistake in a subtree.
        diagnostics
            .retain(|it| seen.insert((it.place.as_ref().map(ToString::to_string), it.message.clone())));
        let errors: Vec<_> =
            diagnostics.iter().filter(|it| it.stops_build()).map(Diagnostic::to_string).collect();
        let mut needed = parameters.strings("background_trees");
        needed.extend(project.endpoints.iter().map(|served| served.tree.clone()));
        let kept = loaded.inherit(&old, !errors.is_empty(), &needed);
        let mut summary = format!("trees loaded: {}", loaded.good.len() - kept.len());
        if !kept.is_empty() {
            summary += &format!("; kept the last good version of {}", kept.join(", "));
        }
        *self.loaded.lock() = Arc::new(loaded);
        const SHOWN: usize = 10;
        let summary = match errors.split_at(errors.len().min(SHOWN)) {
            ([], _) if kept.is_empty() => Ok(summary),
            (shown, []) => Err([&[summary], shown].concat().join("\n")),
            (shown, more) => {
                Err(format!("{summary}\n{}\nand {} more in the log", shown.join("\n"), more.len()))
            }
        };
        Ok(LoadReport { diagnostics, shared_keys, summary })
    }

    /// Opens a tree's connections. `None` if it cannot run by itself, or with the signature of an endpoint
    /// that serves it. The errors that a signature causes are added to `diagnostics`.
    fn prepare(
        &self,
        builder: &Builder,
        tree: &TreeRef,
        checked: &Inspection,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Connections> {
        let (mut is_good, mut is_served) = (checked.findings.is_empty(), false);
        for served in self.endpoint_signatures.lock().iter().filter(|served| served.tree == tree.id()) {
            is_served = true;
            if let Err(error) = declare_inputs(builder.clone(), &served.entries()).build(tree) {
                // The check has reported each unknown name once.
                diagnostics.extend(error.errors.into_iter().filter(|error| !error.is_grouped));
                is_good = false;
            }
        }
        let mut connections = is_good.then(|| checked.connections.clone())?;
        // The trees that call it hold what they need of it.
        if tree.document.is_library && !is_served {
            connections.clear();
        }
        connections.iter().for_each(|connection| connection.open());
        Some(connections)
    }
}

impl TreeVersion {
    /// Builds a new instance. Its entries are those of `blackboard_files`, and then `inputs`.
    pub fn build(&self, builder: Builder, typed: &[InputDecl], inputs: Vec<(String, Value)>) -> Result<Tree> {
        let inputs = [without_shared(self.file_entries.to_vec()), inputs].concat();
        let mut tree = declare_inputs(builder.inputs_of(&inputs), typed).build(&self.tree)?;
        inputs.into_iter().try_for_each(|(key, value)| tree.blackboard_mut().set(&key, value))?;
        Ok(tree)
    }
}

impl LoadedTrees {
    fn version(&self, tree: TreeRef, connections: Connections) -> TreeVersion {
        let (library, file_entries) = (self.newest.clone(), self.file_entries.clone());
        TreeVersion { library, tree, file_entries, _connections: connections }
    }

    /// Takes over from `old` the trees that no longer load, as opposed to those that were removed,
    /// and those that are `needed` by an endpoint or as background trees.
    fn inherit(&mut self, old: &Self, has_errors: bool, needed: &[String]) -> Vec<String> {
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
        let lost = old.good.iter().filter(|(id, version)| {
            !self.good.contains_key(*id) && (needed.contains(id) || is_broken(version))
        });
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
fn declare_inputs<'a>(builder: Builder<'a>, input_decls: &[InputDecl]) -> Builder<'a> {
    input_decls.iter().fold(builder, |builder, (key, ty)| builder.input(key, ty.clone()))
}

fn read_entry_files(parameters: &Parameters) -> Result<Vec<(String, Value)>> {
    let mut entries = Vec::new();
    for path in parameters.paths("blackboard_files") {
        entries.extend(read_entry_file(Path::new(&path), &package_folder, &entries)?);
    }
    Ok(entries)
}
