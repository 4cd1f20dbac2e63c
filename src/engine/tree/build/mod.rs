//! Checking a tree of a library, and making it runnable.

mod assemble;
mod assemble_call;
mod attributes;
mod child;
mod cleanup;
mod entries;
mod field_tests;
mod literals;
mod outer_entries;
mod remap;
mod size;
mod state;
mod summary;
mod types;
mod unknown;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

pub(crate) use child::{CHILD, is_about_missing_caller};
pub(crate) use cleanup::NamedCleanup;
pub(crate) use entries::SharedUse;
pub use size::{MAX_DEPTH, MAX_NODES};
pub(super) use state::{BuildState, ElementSite};
pub(crate) use summary::SubtreeCache;
pub(crate) use types::Stored;

use super::cleanups::CleanupTree;
use super::{Board, Connection, Node, Outline, Registry, Tree, TreeSource};
use crate::engine::blackboard::Blackboard;
use crate::engine::blackboard::SharedEntries;
use crate::engine::workers::{Dispatcher, Workers};
use crate::model::clock::{Clock, SteadyClock};
use crate::model::diagnostic::Diagnostic;
use crate::model::value::{StaticType, Type, Value};
use crate::model::xml::{Library, NodeModel, TreeRef};
use assemble::Assembler;

/// Creates runnable trees from a library. See [`Tree`] for an example.
#[derive(Clone)]
pub struct Builder<'a> {
    registry: &'a Registry,
    library: &'a Library,
    clock: Option<Arc<dyn Clock>>,
    workers: Option<Arc<Workers>>,
    shared_entries: Option<Arc<SharedEntries>>,
    allow_unknown: bool,
    inputs: Vec<(String, Type)>,
    /// Root entries that some trees are given.
    possible_inputs: Vec<String>,
    /// What a check knows of the values of `inputs`.
    input_types: Arc<HashMap<String, StaticType>>,
    /// Whether a check follows types through the tree.
    follows_types: bool,
    /// The models of registered types, as far as they were needed.
    models: Arc<Mutex<HashMap<String, Arc<NodeModel>>>>,
    hints: Arc<Mutex<Hints>>,
    declared_types: state::DeclaredTypes,
}

/// The "did you mean" of each unknown name, as a subtree or not, which many trees may share.
type Hints = HashMap<(String, bool), Option<String>>;

/// Why a tree cannot run: every error that was found, one per line.
#[derive(Clone, Debug)]
pub struct LoadError {
    /// The errors. There is at least one.
    pub errors: Vec<Diagnostic>,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 10;
        let lines: Vec<_> = self.errors.iter().take(SHOWN).map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))?;
        match self.errors.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more; `bt check` lists them all"),
        }
    }
}

impl std::error::Error for LoadError {}

/// The result of checking one tree as a main tree.
pub(crate) struct Inspection {
    pub shared_uses: Vec<SharedUse>,
    pub findings: Vec<Diagnostic>,
    /// What its leaves need outside the process. None is open yet.
    pub connections: Vec<Arc<dyn Connection>>,
}

struct Assembled {
    roots: Option<(Node, Option<CleanupTree>)>,
    outline: Outline,
    load: BuildState,
}

impl<'a> Builder<'a> {
    /// Builds with these node types, finding subtrees in `library`, on real time and threads of its own.
    pub fn new(registry: &'a Registry, library: &'a Library) -> Self {
        Self {
            registry,
            library,
            clock: None,
            workers: None,
            shared_entries: None,
            allow_unknown: false,
            inputs: Vec::new(),
            possible_inputs: Vec::new(),
            input_types: Arc::default(),
            follows_types: true,
            models: Arc::default(),
            hints: Arc::default(),
            declared_types: Arc::default(),
        }
    }

    /// Gives the trees another clock.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock: Some(clock), ..self }
    }

    /// Runs threaded leaves on `workers`, so that later runs reuse its threads and know which are stuck.
    pub fn workers(self, workers: Arc<Workers>) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Lets the trees share their `$` entries. Without this, each has its own.
    pub fn shared_entries(self, entries: Arc<SharedEntries>) -> Self {
        Self { shared_entries: Some(entries), ..self }
    }

    /// Makes unknown node types and subtrees warnings. Ticking one is still an error.
    pub fn allow_unknown(self, allow_unknown: bool) -> Self {
        Self { allow_unknown, ..self }
    }

    /// Declares that the root entry `key` will be set from outside. Its fields are checked against `ty`.
    pub fn input(mut self, key: &str, ty: Type) -> Self {
        self.inputs.push((key.into(), ty));
        self
    }

    /// Declares the root entries that these values will set, whole or in part, with no type.
    pub(crate) fn inputs_of(self, values: &[(String, Value)]) -> Self {
        let root = |key: &'_ str| key.split(['.', '[']).next().unwrap_or(key).to_owned();
        values.iter().fold(self, |builder, (key, _)| builder.input(&root(key), Type::Any))
    }

    /// Has a check take the types of inputs from these values, which are set in order.
    pub(crate) fn typed_by(self, values: &[(String, Value)]) -> Self {
        let board = Blackboard::with_entries(values).unwrap_or_default();
        let types =
            board.entries().map(|(slot, value)| (board.name(slot).into(), StaticType::of_value(value)));
        Self { input_types: Arc::new(types.collect()), ..self }
    }

    /// Has a check skip the findings that come from following types.
    pub(crate) fn without_types(self) -> Self {
        Self { follows_types: false, ..self }
    }

    /// The builder that checks `tree` as a main tree. That of a `_library` file claims no ROS name for its types.
    pub(crate) fn for_root(&self, tree: &TreeRef) -> Cow<'_, Self> {
        match tree.document.is_library {
            true => Cow::Owned(Self { declared_types: Arc::default(), ..self.clone() }),
            false => Cow::Borrowed(self),
        }
    }

    /// Declares root entries that may be set from outside, so that reading one is no warning.
    pub(crate) fn possible_inputs(mut self, keys: impl IntoIterator<Item = String>) -> Self {
        self.possible_inputs.extend(keys);
        self
    }

    /// Makes `tree` runnable, with its subtrees and its cleanup tree.
    pub fn build(&self, tree: &TreeRef) -> Result<Tree, LoadError> {
        let Assembled { roots, outline, mut load } =
            Assembler::new(self, &mut SubtreeCache::default(), false).assemble(tree);
        load.node_uses.finish(load.uses);
        let errors: Vec<_> = load.diagnostics.into_iter().filter(Diagnostic::is_error).collect();
        let Some((root, cleanup)) = roots.filter(|_| errors.is_empty()) else {
            return Err(LoadError { errors });
        };
        let clock = self.clock.clone().unwrap_or_else(|| Arc::new(SteadyClock::default()));
        let dispatcher = Dispatcher::new(self.workers.clone().unwrap_or_default(), load.run);
        if let Some(entries) = &self.shared_entries {
            load.blackboard.share(entries.clone());
        }
        let board = Board::new(load.blackboard, clock, load.constants, dispatcher);
        Ok(Tree {
            root,
            cleanup,
            subtree_cleanups: load.subtree_cleanups,
            board,
            outline: Arc::new(outline),
            paused_at: None,
            connections: load.connections,
            uses: load.node_uses,
            source: tree
                .definition()
                .is_durable
                .then(|| TreeSource::new(self.library, tree, &self.inputs).into()),
        })
    }

    /// Whether any of `error`, from building `tree`, is about a node type or a subtree that is not known.
    pub(crate) fn has_unknown_name_error(&self, tree: &TreeRef, error: &LoadError) -> bool {
        let lenient = self.clone().allow_unknown(true).build(tree);
        lenient.err().map_or(0, |rest| rest.errors.len()) < error.errors.len()
    }

    /// Every error and warning that building `tree` finds, and its nodes as far as they could be created.
    pub fn check(&self, tree: &TreeRef) -> (Vec<Diagnostic>, Outline) {
        let Assembled { outline, load, .. } =
            Assembler::new(self, &mut SubtreeCache::default(), true).assemble(tree);
        (load.diagnostics, outline)
    }

    /// Like [`Builder::check`], without the findings inside a subtree that an earlier check with `cache`
    /// has returned, except for the first error.
    pub(crate) fn inspect(&self, tree: &TreeRef, cache: &mut SubtreeCache) -> Inspection {
        // The defaults of a cleanup tree apply to the keys that no node names, and a summary omits some.
        let cleanup = NamedCleanup::of_tree(tree).and_then(|named| named.find(self).ok());
        let has_defaults = cleanup.is_some_and(|it| self.library.model(&it, &it.document).is_some());
        let mut assemble = |summarises| {
            let mut assembler = Assembler::new(self, cache, true);
            assembler.summarises = summarises;
            assembler.assemble(tree).load
        };
        let load = Some(assemble(!has_defaults && !tree.definition().is_durable))
            .filter(|load| !load.needs_expansion)
            .unwrap_or_else(|| assemble(false));
        Inspection {
            shared_uses: entries::shared_uses(&load),
            findings: load.diagnostics,
            connections: load.connections,
        }
    }

    /// The findings about the elements of `tree` itself, without expanding its subtrees.
    pub(crate) fn check_alone(&self, tree: &TreeRef) -> Vec<Diagnostic> {
        let mut cache = SubtreeCache::default();
        let mut assembler = Assembler::new(self, &mut cache, true);
        (assembler.alone, assembler.load.type_rules) = (true, None);
        assembler.assemble(tree).load.diagnostics
    }
}
