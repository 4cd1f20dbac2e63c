//! Resolving keys to slots: scopes, remaps and fields.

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
    /// Whether any slot is a part of this one.
    pub has_parts: bool,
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
    slots: HashMap<CompactString, Slot>,
}

/// Every key of a tree.
#[derive(Debug)]
pub(super) struct Keys {
    scopes: Vec<ScopeKeys>,
    parts: HashMap<(Slot, Step), Slot>,
    all: Vec<KeyInfo>,
}

impl Default for Keys {
    fn default() -> Self {
        Self { scopes: vec![ScopeKeys::default()], parts: HashMap::default(), all: Vec::new() }
    }
}

impl Keys {
    pub fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        self.slots_from(0)
    }

    pub fn slots_from(&self, first: usize) -> impl ExactSizeIterator<Item = Slot> + use<> {
        (first as u32..self.all.len() as u32).map(Slot)
    }

    pub fn add_scope(&mut self, inherits: Option<Scope>) -> Scope {
        self.scopes.push(ScopeKeys { inherits, slots: HashMap::default() });
        Scope(self.scopes.len() as u32 - 1)
    }

    pub fn alias(&mut self, scope: Scope, key: &str, slot: Slot) {
        self.scopes[scope.index()].slots.insert(key.into(), slot);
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

    /// The slot of a path's key, or else the scope that would own it.
    pub fn find(&self, scope: Scope, path: &Path) -> Result<Slot, Scope> {
        let mut scope = if path.root { Scope::ROOT } else { scope };
        loop {
            let names = &self.scopes[scope.index()];
            match (names.slots.get(path.key), names.inherits) {
                (Some(slot), _) => return Ok(*slot),
                (None, Some(outer)) if !path.key.starts_with('_') => scope = outer,
                (None, _) => return Err(scope),
            }
        }
    }

    pub fn find_part(&self, whole: Slot, step: &Step) -> Option<Slot> {
        self.parts.get(&(whole, step.clone())).copied()
    }

    pub fn resolve(&mut self, scope: Scope, path: &Path) -> Slot {
        let key = self.find(scope, path).unwrap_or_else(|owner| self.local(owner, path.key));
        path.steps.iter().fold(key, |whole, step| {
            self.find_part(whole, step).unwrap_or_else(|| {
                let name = format_compact!("{}{step}", self[whole].name);
                let part = self.add(name, self[whole].scope, Some((whole, step.clone())));
                self.parts.insert((whole, step.clone()), part);
                self[whole].has_parts = true;
                part
            })
        })
    }

    /// `slot`, then what it is a part of, and so on.
    pub fn self_and_parents(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        std::iter::successors(Some(slot), |slot| self[*slot].part_of.as_ref().map(|(whole, _)| *whole))
    }

    fn add(&mut self, name: CompactString, scope: Scope, part_of: Option<(Slot, Step)>) -> Slot {
        self.all.push(KeyInfo {
            name,
            scope,
            part_of,
            has_parts: false,
            provided: false,
            declared: false,
            omitted: false,
        });
        Slot(self.all.len() as u32 - 1)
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
