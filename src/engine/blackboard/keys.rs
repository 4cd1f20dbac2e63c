//! Resolving keys to slots: scopes, remaps and fields.

use std::collections::VecDeque;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;

use crate::model::entries::Slot;
use crate::model::value::{Path, Step};

/// The keys of one subtree instance, or of the main tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(u32);

impl Scope {
    /// The main tree's, which `@key` names from anywhere.
    pub const ROOT: Self = Self(0);

    pub(super) fn from_index(index: u32) -> Self {
        Self(index)
    }

    /// Counts from 0, in the order in which scopes were created.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What is known of a slot apart from its value.
#[derive(Debug)]
pub(super) struct KeyInfo {
    /// The whole path, as it is written in the scope that owns it.
    pub name: CompactString,
    pub scope: Scope,
    /// For `a.b`: the slot of `a`, and `.b`.
    pub part_of: Option<(Slot, Step)>,
    /// How many slots are parts of this one.
    pub parts: u32,
    /// How many compiled keys and scripts use it, if it was made at a tick. Other slots are never freed.
    pub holders: Option<u32>,
    /// How many keys have had this slot before.
    pub generation: u32,
    /// Whether anything gives it a value.
    pub provided: bool,
    /// Whether anything but a script names it.
    pub declared: bool,
    /// Whether it is a subtree's optional port that the caller left out.
    pub omitted: bool,
}

#[derive(Debug, Default)]
struct ScopeKeys {
    /// With `_autoremap`: the scope that owns every key not named here, except private ones.
    inherits: Option<Scope>,
    slots: HashMap<CompactString, ScopeKey>,
}

#[derive(Debug)]
struct ScopeKey {
    slot: Slot,
    /// Whether a path has been resolved through it.
    is_named: bool,
}

/// Every key of a tree.
#[derive(Debug)]
pub(super) struct Keys {
    scopes: Vec<ScopeKeys>,
    parts: HashMap<(Slot, Step), Slot>,
    all: Vec<KeyInfo>,
    /// The slots that no key has.
    free: Vec<Slot>,
    /// Whether the slots that are made now can be freed.
    pub is_ticking: bool,
    /// The new slots that the blackboard has not yet seen, each after what it is a part of.
    pub added: VecDeque<Slot>,
}

impl Default for Keys {
    fn default() -> Self {
        let (parts, all, free, is_ticking, added) = Default::default();
        Self { scopes: vec![ScopeKeys::default()], parts, all, free, is_ticking, added }
    }
}

impl Keys {
    pub fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        (0..self.all.len() as u32).map(Slot)
    }

    pub fn add_scope(&mut self, inherits: Option<Scope>) -> Scope {
        self.scopes.push(ScopeKeys { inherits, slots: HashMap::default() });
        Scope(self.scopes.len() as u32 - 1)
    }

    pub fn scope_count(&self) -> usize {
        self.scopes.len()
    }

    /// The scopes from the index `first` on that inherit from `outer`, directly or not.
    pub fn inheriting(&self, outer: Scope, first: usize) -> impl Iterator<Item = Scope> {
        let parent = |scope: &Scope| self.scopes[scope.index()].inherits;
        let scopes = (first..self.scopes.len()).map(|index| Scope(index as u32));
        scopes.filter(move |scope| std::iter::successors(parent(scope), parent).any(|it| it == outer))
    }

    pub fn alias(&mut self, scope: Scope, key: &str, slot: Slot) {
        self.scopes[scope.index()].slots.insert(key.into(), ScopeKey { slot, is_named: false });
    }

    pub fn named(&self, scope: Scope) -> impl Iterator<Item = &CompactString> {
        self.scopes[scope.index()].slots.iter().filter(|(_, key)| key.is_named).map(|(name, _)| name)
    }

    pub fn is_named(&self, scope: Scope, key: &str) -> bool {
        self.scopes[scope.index()].slots.get(key).is_some_and(|key| key.is_named)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.scopes.iter().flat_map(|scope| scope.slots.keys()).map(CompactString::as_str)
    }

    pub fn own_keys(&self, scope: Scope) -> Option<Vec<CompactString>> {
        let names = &self.scopes[scope.index()];
        let mut keys: Vec<_> = names.slots.keys().cloned().collect();
        keys.sort();
        names.inherits.is_none().then_some(keys)
    }

    /// A new entry of `scope` itself, which hides an inherited one.
    pub fn local(&mut self, scope: Scope, key: &str) -> Slot {
        let slot = self.add(key.into(), scope, None);
        self.alias(scope, key, slot);
        slot
    }

    /// The slot of a path's key among the main tree's.
    pub fn find_in_root(&self, path: &Path) -> Option<Slot> {
        self.scopes[Scope::ROOT.index()].slots.get(path.key).map(|key| key.slot)
    }

    pub fn of_scope(&self, scope: Scope) -> impl ExactSizeIterator<Item = (&str, Slot)> {
        self.scopes[scope.index()].slots.iter().map(|(name, key)| (name.as_str(), key.slot))
    }

    /// The slot of a path's key, if it has one.
    pub fn find_key(&self, scope: Scope, path: &Path) -> Option<Slot> {
        let outer =
            |scope: &Scope| self.scopes[scope.index()].inherits.filter(|_| !path.key.starts_with('_'));
        let mut scopes = std::iter::successors(Some(if path.root { Scope::ROOT } else { scope }), outer);
        scopes.find_map(|scope| Some(self.scopes[scope.index()].slots.get(path.key)?.slot))
    }

    /// The slot of a path's key, which is made in the scope that owns it if it is new.
    fn resolve_key(&mut self, scope: Scope, path: &Path) -> Slot {
        let mut scope = if path.root { Scope::ROOT } else { scope };
        loop {
            let names = &mut self.scopes[scope.index()];
            match (names.slots.get_mut(path.key), names.inherits) {
                (Some(key), _) => {
                    key.is_named = true;
                    return key.slot;
                }
                (None, Some(outer)) if !path.key.starts_with('_') => scope = outer,
                (None, _) => _ = self.local(scope, path.key),
            }
        }
    }

    pub fn find_part(&self, whole: Slot, step: &Step) -> Option<Slot> {
        self.parts.get(&(whole, step.clone())).copied()
    }

    pub fn resolve(&mut self, scope: Scope, path: &Path) -> Slot {
        let key = self.resolve_key(scope, path);
        path.steps.iter().fold(key, |whole, step| {
            self.find_part(whole, step).unwrap_or_else(|| {
                let name = format_compact!("{}{step}", self[whole].name);
                let part = self.add(name, self[whole].scope, Some((whole, step.clone())));
                self.parts.insert((whole, step.clone()), part);
                self[whole].parts += 1;
                part
            })
        })
    }

    /// `slot`, then what it is a part of, and so on.
    pub fn self_and_parents(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        std::iter::successors(Some(slot), |slot| self[*slot].part_of.as_ref().map(|(whole, _)| *whole))
    }

    /// Forgets the key of a slot, so that another can have it. Returns what it was a part of.
    pub fn free(&mut self, slot: Slot) -> Option<Slot> {
        self.free.push(slot);
        let key = &mut self.all[slot.index()];
        key.holders = None;
        let Some(part_of) = key.part_of.take() else {
            self.scopes[key.scope.index()].slots.remove(&key.name);
            return None;
        };
        self.parts.remove(&part_of);
        self[part_of.0].parts -= 1;
        Some(part_of.0)
    }

    fn add(&mut self, name: CompactString, scope: Scope, part_of: Option<(Slot, Step)>) -> Slot {
        let reused = self.free.pop();
        let key = KeyInfo {
            name,
            scope,
            part_of,
            parts: 0,
            holders: self.is_ticking.then_some(0),
            generation: reused.map_or(0, |slot| self[slot].generation.wrapping_add(1)),
            provided: false,
            declared: false,
            omitted: false,
        };
        let slot = reused.unwrap_or(Slot(self.all.len() as u32));
        match reused {
            Some(_) => self[slot] = key,
            None => self.all.push(key),
        }
        self.added.push_back(slot);
        slot
    }
}

impl std::ops::Index<Slot> for Keys {
    type Output = KeyInfo;

    fn index(&self, slot: Slot) -> &KeyInfo {
        &self.all[slot.index()]
    }
}

impl std::ops::IndexMut<Slot> for Keys {
    fn index_mut(&mut self, slot: Slot) -> &mut KeyInfo {
        &mut self.all[slot.index()]
    }
}
