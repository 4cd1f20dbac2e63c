//! The trees that the node can run: its files as last read, and the last good version of each tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use log::Level;
use parking_lot::Mutex;

use crate::engine::check::check_with_inputs;
use crate::engine::tree::{Builder, Registry};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::model::value::Type;
use crate::model::xml::{Library, TreeRef};
use crate::ros::packages::share_folder;

/// A root entry that is set from outside, and what it holds.
pub(super) type InputDecl = (String, Type);

pub(super) struct TreeStore {
    pub registry: Registry,
    paths: Vec<String>,
    /// Trees that are served with typed entries. Such a tree is good only if it fits each of them.
    endpoint_signatures: Vec<(String, Vec<InputDecl>)>,
    loaded: Mutex<Arc<LoadedTrees>>,
}

#[derive(Default)]
struct LoadedTrees {
    newest: Arc<Library>,
    /// The trees that can run, by ID.
    good: BTreeMap<String, TreeVersion>,
    /// The last good answer to which tree is the main one.
    main: Option<TreeVersion>,
}

/// A tree, and the library that has the subtrees that it was checked with.
#[derive(Clone)]
pub(super) struct TreeVersion {
    pub library: Arc<Library>,
    pub tree: TreeRef,
}

impl TreeStore {
    /// An empty catalog, until [`TreeStore::load`].
    pub fn new(
        registry: Registry,
        paths: Vec<String>,
        endpoint_signatures: Vec<(String, Vec<InputDecl>)>,
    ) -> Self {
        Self { registry, paths, endpoint_signatures, loaded: Mutex::default() }
    }

    /// The IDs of the trees that can run, in order.
    pub fn ids(&self) -> Vec<String> {
        self.loaded.lock().good.keys().cloned().collect()
    }

    /// The tree with this ID, or for an empty one the main tree. If it has never been good, building it tells why.
    pub fn find(&self, id: &str) -> Result<TreeVersion> {
        let loaded = self.loaded.lock().clone();
        let good = if id.is_empty() { loaded.main.as_ref() } else { loaded.good.get(id) };
        if let Some(version) = good {
            return Ok(version.clone());
        }
        let tree =
            if id.is_empty() { main_tree(&loaded.newest, None)? } else { loaded.newest.find(id, None)? };
        Ok(TreeVersion { library: loaded.newest.clone(), tree })
    }

    /// Reads and checks the files, which also makes the trees' clients, and logs what it finds.
    /// `inputs` are the entries that every run is given. The answer is an error if any finding is.
    pub fn load(&self, inputs: &[InputDecl]) -> Result<String, String> {
        let library = Arc::new(Library::load(&self.paths, &package));
        let served = self.endpoint_signatures.iter().flat_map(|(_, input_decls)| input_decls);
        let keys: Vec<_> = inputs.iter().chain(served).map(|(key, _)| key.as_str()).collect();
        let mut findings = check_with_inputs(&self.registry, &library, false, &keys);

        let mut loaded = LoadedTrees { newest: library.clone(), ..LoadedTrees::default() };
        for id in library.trees().map(|tree| tree.id().to_owned()).collect::<BTreeSet<_>>() {
            let Ok(tree) = library.find(&id, None) else { continue };
            let version = TreeVersion { library: library.clone(), tree };
            match self.errors(&version, inputs) {
                errors if errors.is_empty() => drop(loaded.good.insert(id, version)),
                errors => findings.extend(errors),
            }
        }
        let old = self.loaded.lock().clone();
        let main = main_tree(&library, old.main.as_ref().map(|main| main.tree.id())).ok();
        let main = main.map(|tree| TreeVersion { library: library.clone(), tree });
        loaded.main = main.filter(|main| self.errors(main, inputs).is_empty());
        let errors = log_findings(&findings);
        let is_served = |id: &str| self.endpoint_signatures.iter().any(|(served, _)| served == id);
        let kept = loaded.inherit(&old, !errors.is_empty(), is_served);
        let mut words = format!("trees loaded: {}", loaded.good.len() - kept.len());
        if !kept.is_empty() {
            words += &format!("; kept the last good version of {}", kept.join(", "));
        }
        *self.loaded.lock() = Arc::new(loaded);
        const SHOWN: usize = 10;
        match errors.split_at(errors.len().min(SHOWN)) {
            ([], _) if kept.is_empty() => Ok(words),
            (shown, []) => Err([&[words], shown].concat().join("\n")),
            (shown, more) => {
                Err(format!("{words}\n{}\nand {} more in the log", shown.join("\n"), more.len()))
            }
        }
    }

    /// Why a tree cannot run, by itself or as one of its contracts asks.
    fn errors(&self, version: &TreeVersion, inputs: &[InputDecl]) -> Vec<Diagnostic> {
        let endpoint_signatures = self.endpoint_signatures.iter().filter(|(id, _)| id == version.tree.id());
        let builder = declare_inputs(Builder::new(&self.registry, &version.library), inputs);
        let ways = [&[][..]].into_iter().chain(endpoint_signatures.map(|(_, input_decls)| &input_decls[..]));
        let failed = ways.filter_map(|input_decls| {
            declare_inputs(builder.clone(), input_decls).build(&version.tree).err()
        });
        failed.flat_map(|error| error.errors).collect()
    }
}

impl LoadedTrees {
    /// Takes over from `old` the trees that no longer load, as opposed to those that were removed,
    /// and those that an endpoint serves.
    fn inherit(&mut self, old: &Self, has_errors: bool, is_served: impl Fn(&str) -> bool) -> Vec<String> {
        let library = self.newest.clone();
        let is_broken = |version: &TreeVersion| {
            let file = &version.tree.document.source.name;
            let in_file = |finding: &Diagnostic| {
                finding.is_error() && finding.place.as_ref().is_some_and(|place| place.source.name == *file)
            };
            let was_read = || library.documents().any(|document| document.source.name == *file);
            !library.find(version.tree.id(), None).is_err_and(|error| error.is_unknown())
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

/// The main tree, unless it may only seem to be because the real one is in a file that did not load.
/// `known` is the ID that it had before.
fn main_tree(library: &Library, known: Option<&str>) -> Result<TreeRef> {
    let tree = library.main_tree()?;
    let is_sure = tree.document.main_tree.is_some() || known == Some(tree.id());
    match library.diagnostics().iter().find(|finding| finding.is_error()) {
        Some(error) if !is_sure => {
            bail!("set the parameter `tree`: the main tree is unknown, because of {error}")
        }
        _ => Ok(tree),
    }
}

/// `builder`, told of entries that are set from outside.
pub(super) fn declare_inputs<'a>(builder: Builder<'a>, input_decls: &[InputDecl]) -> Builder<'a> {
    input_decls.iter().fold(builder, |builder, (key, ty)| builder.input(key, ty.clone()))
}

/// Logs each finding once, and returns the errors.
fn log_findings(findings: &[Diagnostic]) -> Vec<String> {
    let (mut seen, mut errors) = (BTreeSet::new(), Vec::new());
    for finding in findings.iter().filter(|finding| seen.insert(finding.to_string())) {
        let level = match finding.severity {
            Severity::Error => Level::Error,
            Severity::Warning => Level::Warn,
            Severity::Note => Level::Info,
        };
        log::log!(level, "{finding}");
        errors.extend(finding.is_error().then(|| finding.to_string()));
    }
    errors
}

/// A package's share folder. Under `cargo run`, where this package is not installed, its sources stand in.
fn package(name: &str) -> Option<PathBuf> {
    share_folder(name).or_else(|| (name == env!("CARGO_PKG_NAME")).then(|| env!("CARGO_MANIFEST_DIR").into()))
}
