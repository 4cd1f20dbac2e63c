//! Checking many calls of one subtree without expanding it for each.
//!
//! A subtree reaches its caller only through entries. What happens to its own entries is the same in every
//! call that gives it the same ports, and the same values for those that a constructor reads at load. So
//! one such call is expanded, and for the others its uses of the caller's entries are repeated.

use std::sync::{Arc, Once};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::BuildState;
use super::outer_entries::{EntryEffects, LoadValue, OuterKey};
use super::size::Sizes;
use crate::engine::blackboard::{Access, Blackboard, Scope, Slot};
use crate::engine::tree::Connection;
use crate::model::diagnostic::Diagnostic;
use crate::model::value::Path;
use crate::model::xml::{TreeIdentity, TreeRef};

/// A subtree with fewer nodes is quicker to expand.
const MIN_NODES: usize = 32;
/// A summary does not follow the caller's types into the subtree. So calls that have one are still
/// expanded, up to this many nodes for a whole library.
const SPARE_NODES: usize = 10_000;

/// What the checks of one library, by one builder, have found out about its subtrees.
pub(crate) struct SubtreeCache {
    pub(super) min_nodes: usize,
    pub(super) spare_nodes: usize,
    pub(super) sizes: Sizes,
    pub(super) calls: HashMap<CallShape, KnownCalls>,
}

impl Default for SubtreeCache {
    fn default() -> Self {
        Self::new(MIN_NODES, SPARE_NODES)
    }
}

impl SubtreeCache {
    /// A cache that always expands the subtrees with fewer than `min_nodes` nodes, and `spare_nodes` of others.
    pub fn new(min_nodes: usize, spare_nodes: usize) -> Self {
        Self { min_nodes, spare_nodes, sizes: Sizes::default(), calls: HashMap::default() }
    }
}

/// A tree, and which of its keys are its caller's: those that are listed, or with `None` all that are public.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CallShape(TreeIdentity, Option<Vec<CompactString>>);

/// The calls of one shape.
#[derive(Default)]
pub(super) struct KnownCalls {
    /// The caller's keys whose values are read at load.
    pub load_keys: Vec<OuterKey>,
    /// By those values.
    pub by_values: HashMap<String, SummaryState>,
}

#[derive(Clone)]
pub(super) enum SummaryState {
    /// One such call was expanded, so the findings about the subtree's own entries are reported.
    Expanded,
    Summarised(Arc<SubtreeSummary>),
    /// Each such call must be expanded.
    Opaque,
}

/// All that a subtree does to the build of its caller.
pub(super) struct SubtreeSummary {
    entries: EntryEffects,
    plain_entries: HashMap<String, EntryEffects>,
    connections: Arc<SharedConnections>,
    /// The first error that does not depend on the caller.
    error: Option<Diagnostic>,
    pub load_keys: Vec<OuterKey>,
    pub has_unknown_writer: bool,
    hidden_uses: usize,
    /// The caller's keys that it names.
    pub named: HashSet<CompactString>,
    pub levels: usize,
}

/// The connections of a subtree, opened once for all its callers.
struct SharedConnections(Vec<Arc<dyn Connection>>, Once);

impl Connection for SharedConnections {
    fn open(&self) {
        self.1.call_once(|| self.0.iter().for_each(|connection| connection.open()));
    }
}

impl CallShape {
    /// The shape of a call whose ports have just been bound in `scope`.
    pub fn of(tree: &TreeRef, board: &Blackboard, scope: Scope) -> Self {
        Self(tree.identity(), board.own_keys(scope))
    }

    /// Whether the subtree has all of its caller's public keys.
    pub fn inherits(&self) -> bool {
        self.1.is_none()
    }

    /// Makes a caller on an empty blackboard, and returns its scope and the subtree's.
    pub fn mock_caller(&self, board: &mut Blackboard, keys: &[OuterKey], values: &[LoadValue]) -> [Scope; 2] {
        let outer = board.add_scope(None);
        for (key, value) in keys.iter().zip(values) {
            if let Some(value) = value {
                let path = key.path();
                board.add_local(if path.root { Scope::ROOT } else { outer }, path.key, value.clone());
            }
        }
        let inner = board.add_scope(self.inherits().then_some(outer));
        for key in self.1.iter().flatten() {
            let slot = board.resolve(outer, &Path { root: false, key, steps: Vec::new() });
            board.alias(inner, key, slot);
        }
        [outer, inner]
    }
}

impl SubtreeSummary {
    /// Sums up the build of a subtree under a mock caller, whose scope is `outer`.
    /// `check` checks the entries, once only the subtree's own are left.
    pub fn of(mut load: BuildState, outer: Scope, check: impl FnOnce(&mut BuildState)) -> Option<Self> {
        finish_summaries(&mut load, true);
        let is_outer = |board: &Blackboard, slot| [Scope::ROOT, outer].contains(&board.scope(slot));
        let outer_uses = load.take_uses(is_outer);
        let (typed, own): (Vec<_>, _) =
            load.typed_writes.drain(..).partition(|(slot, _)| is_outer(&load.blackboard, *slot));
        load.typed_writes = own;
        check(&mut load);

        let board = &mut load.blackboard;
        let mut entries = EntryEffects::of(board, outer, outer_uses, typed)?;
        let mut name_all = |slots: Vec<Slot>| -> Option<Vec<_>> {
            let slots: HashSet<_> = slots.into_iter().filter(|slot| is_outer(board, *slot)).collect();
            slots.into_iter().map(|slot| OuterKey::of(board, outer, slot)).collect()
        };
        let load_keys = name_all(load.read_at_load.take())?.iter().map(OuterKey::whole).collect();
        (!load.needs_expansion).then(|| Self {
            plain_entries: entries.take_plain(),
            entries,
            connections: Arc::new(SharedConnections(load.connections, Once::new())),
            error: load.diagnostics.into_iter().find(Diagnostic::is_error),
            load_keys,
            has_unknown_writer: !load.open_scopes.is_empty(),
            hidden_uses: load.hidden_uses,
            named: HashSet::default(),
            levels: 0,
        })
    }

    /// Does to `load` what expanding the subtree in `scope` would. [`finish_summaries`] must follow.
    pub fn repeat(self: &Arc<Self>, load: &mut BuildState, scope: Scope) {
        self.entries.repeat(load, scope);
        // Only the subtree with the most plain entries is put off, since two could share one.
        let mut smaller = Some((self.clone(), scope));
        if load.put_off.as_ref().is_none_or(|(other, _)| other.plain_entries.len() < self.plain_entries.len())
        {
            std::mem::swap(&mut smaller, &mut load.put_off);
        }
        if let Some((summary, scope)) = smaller {
            summary.plain_entries.values().for_each(|entry| entry.repeat(load, scope));
        }
        let resolve = |key: &OuterKey| load.blackboard.resolve(scope, &key.path());
        load.read_at_load.get_mut().extend(self.load_keys.iter().map(resolve));
        load.connections.push(self.connections.clone());
        load.diagnostics.extend(self.error.clone());
        load.add_hidden_uses(self.hidden_uses);
    }

    /// Names those of `keys` that expanding the subtree in `scope` would, so that such ports count as used.
    pub fn name_keys<'a>(
        &self,
        keys: impl Iterator<Item = &'a CompactString>,
        board: &mut Blackboard,
        scope: Scope,
    ) {
        for key in keys.filter(|key| self.named.contains(*key)) {
            board.resolve(scope, &Path { root: false, key, steps: Vec::new() });
        }
    }
}

/// Repeats the plain entries that were put off: `all` of them, or else those that can change a finding.
pub(super) fn finish_summaries(load: &mut BuildState, all: bool) {
    let Some((summary, scope)) = load.put_off.take() else { return };
    let plain = &summary.plain_entries;
    let named = load.blackboard.key_names().filter_map(|key| plain.get_key_value(key));
    let named: HashMap<_, _> = named.collect();
    named.values().for_each(|entry| entry.repeat(load, scope));
    // Any entry may be the hint for one that is not written.
    let mut reads = load.uses.iter().filter(|used| used.access != Access::Probe);
    if all || reads.any(|used| !load.blackboard.is_provided(used.slot)) {
        let rest = plain.iter().filter(|(key, _)| !named.contains_key(key));
        rest.for_each(|(_, entry)| entry.repeat(load, scope));
    }
}
