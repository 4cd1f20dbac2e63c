//! Checking many calls of one subtree without expanding it for each.
//!
//! A subtree reaches its caller only through entries. What happens to its own entries is the same in every
//! call that gives it the same ports, and the same values for those that a constructor reads at load. So
//! one such call is expanded, and for the others its uses of the caller's entries are repeated.

use std::borrow::Cow;
use std::sync::{Arc, Once};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::BuildState;
use super::size::Sizes;
use crate::engine::blackboard::{Access, Blackboard, Entries, Scope, Slot, Use};
use crate::engine::tree::Connection;
use crate::model::diagnostic::{Diagnostic, Place};
use crate::model::value::{Path, Type, Value};
use crate::model::xml::{TreeIdentity, TreeRef};

/// A subtree with fewer nodes is quicker to expand.
const MIN_NODES: usize = 32;

/// What the checks of one library, by one builder, have found out about its subtrees.
pub(crate) struct SubtreeCache {
    pub(super) min_nodes: usize,
    pub(super) sizes: Sizes,
    pub(super) calls: HashMap<CallShape, KnownCalls>,
}

impl Default for SubtreeCache {
    fn default() -> Self {
        Self::with_min_nodes(MIN_NODES)
    }
}

impl SubtreeCache {
    /// A cache that always expands the subtrees with fewer than `min_nodes` nodes.
    pub fn with_min_nodes(min_nodes: usize) -> Self {
        Self { min_nodes, sizes: Sizes::default(), calls: HashMap::default() }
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
    pub by_values: HashMap<String, CallState>,
}

#[derive(Clone)]
pub(super) enum CallState {
    /// One such call was expanded, so the findings about the subtree's own entries are reported.
    Expanded,
    Summarised(Arc<SubtreeSummary>),
    /// Each such call must be expanded.
    Opaque,
}

/// An entry of the caller or of the main tree, or a field of one, as the subtree names it.
#[derive(Clone, PartialEq)]
pub(super) struct OuterKey(String);

/// The value that an [`OuterKey`] has at load. `Some(None)` is an optional port that was left out.
pub(super) type LoadValue = Option<Option<Value>>;

struct OuterUse {
    slot: OuterKey,
    key: OuterKey,
    access: Access,
    /// The first use of its kind.
    place: Place,
}

/// All that a subtree does to the build of its caller.
pub(super) struct SubtreeSummary {
    uses: Vec<OuterUse>,
    typed_writes: Vec<(OuterKey, Type)>,
    removed: Vec<OuterKey>,
    connections: Arc<SharedConnections>,
    /// The first error that does not depend on the caller.
    error: Option<Diagnostic>,
    pub load_keys: Vec<OuterKey>,
    pub has_unknown_writer: bool,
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

    /// Makes a caller on an empty blackboard, and returns its scope and the subtree's.
    pub fn mock_caller(&self, board: &mut Blackboard, keys: &[OuterKey], values: &[LoadValue]) -> [Scope; 2] {
        let outer = board.add_scope(None);
        for (key, value) in keys.iter().zip(values) {
            if let Some(value) = value {
                let path = key.path();
                board.add_local(if path.root { Scope::ROOT } else { outer }, path.key, value.clone());
            }
        }
        let inner = board.add_scope(self.1.is_none().then_some(outer));
        for key in self.1.iter().flatten() {
            let slot = board.resolve(outer, &Path { root: false, key, steps: Vec::new() });
            board.alias(inner, key, slot);
        }
        [outer, inner]
    }
}

impl OuterKey {
    /// `None` if the slot's name does not lead back to it.
    fn of(board: &mut Blackboard, outer: Scope, slot: Slot) -> Option<Self> {
        let at = if board.scope(slot) == Scope::ROOT { "@" } else { "" };
        let text = format!("{at}{}", board.name(slot));
        (board.resolve(outer, &Path::parse(&text).ok()?) == slot).then_some(Self(text))
    }

    fn path(&self) -> Path<'_> {
        Path::parse(&self.0).expect("it was parsed when it was made")
    }

    /// Its value now, for the subtree whose scope is `scope`.
    pub fn value(&self, board: &mut Blackboard, scope: Scope) -> LoadValue {
        let slot = board.resolve(scope, &self.path());
        board.optional(slot).ok().map(|value| value.map(Cow::into_owned))
    }
}

impl SubtreeSummary {
    /// Sums up the build of a subtree under a mock caller, whose scope is `outer`.
    /// `check` checks the entries, once only the subtree's own are left.
    pub fn of(mut load: BuildState, outer: Scope, check: impl FnOnce(&mut BuildState)) -> Option<Self> {
        let is_outer = |board: &Blackboard, slot| [Scope::ROOT, outer].contains(&board.scope(slot));
        let outer_uses = load.take_uses(is_outer);
        let (typed, own): (Vec<_>, _) =
            load.typed_writes.drain(..).partition(|(slot, _)| is_outer(&load.blackboard, *slot));
        load.typed_writes = own;
        check(&mut load);

        let board = &mut load.blackboard;
        let mut types = super::entries::written_types(typed, outer_uses.iter().map(|(used, _)| used));
        let (mut seen, mut uses, mut typed_writes) = (HashSet::default(), Vec::new(), Vec::new());
        for (Use { slot, key, access }, place) in outer_uses {
            if seen.insert((slot, key, access as u8)) {
                let named = OuterKey::of(board, outer, slot)?;
                if access == Access::Write {
                    typed_writes.push((named.clone(), types.get(&slot).cloned().unwrap_or(Type::Any)));
                }
                uses.push(OuterUse { slot: named, key: OuterKey::of(board, outer, key)?, access, place });
            }
        }
        // An unknown node writes with no use.
        types.retain(|_, ty| *ty == Type::Any);
        for (slot, ty) in types {
            typed_writes.push((OuterKey::of(board, outer, slot)?, ty));
        }
        let mut name_all = |slots: Vec<Slot>| -> Option<Vec<_>> {
            let slots: HashSet<_> = slots.into_iter().filter(|slot| is_outer(board, *slot)).collect();
            slots.into_iter().map(|slot| OuterKey::of(board, outer, slot)).collect()
        };
        let removed = name_all(load.removed.iter().copied().collect())?;
        let whole = |key: OuterKey| OuterKey(key.0.split(['.', '[']).next().unwrap_or_default().into());
        let load_keys = name_all(load.read_at_load.take())?.into_iter().map(whole).collect();
        (!load.needs_expansion).then(|| Self {
            uses,
            typed_writes,
            removed,
            connections: Arc::new(SharedConnections(load.connections, Once::new())),
            error: load.diagnostics.into_iter().find(Diagnostic::is_error),
            load_keys,
            has_unknown_writer: !load.open_scopes.is_empty(),
            levels: 0,
        })
    }

    /// Does to `load` what expanding the subtree in `scope` would.
    pub fn repeat(&self, load: &mut BuildState, scope: Scope) {
        for OuterUse { slot, key, access, place } in &self.uses {
            let [slot, key] = [slot, key].map(|named| load.blackboard.resolve(scope, &named.path()));
            load.repeat_use(Use { slot, key, access: *access }, place.clone());
        }
        for (key, ty) in &self.typed_writes {
            let slot = load.blackboard.resolve(scope, &key.path());
            load.blackboard.provide(slot);
            load.typed_writes.push((slot, ty.clone()));
        }
        let mut resolve = |key: &OuterKey| load.blackboard.resolve(scope, &key.path());
        load.removed.extend(self.removed.iter().map(&mut resolve));
        load.read_at_load.get_mut().extend(self.load_keys.iter().map(resolve));
        load.connections.push(self.connections.clone());
        load.diagnostics.extend(self.error.clone());
    }
}
