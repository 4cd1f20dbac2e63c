//! What a subtree does to the entries of its caller, in a form that fits any caller.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::BuildState;
use super::entries::written_types;
use crate::engine::blackboard::{Access, Blackboard, Entries, Scope, Slot, Use};
use crate::model::diagnostic::Place;
use crate::model::value::{Path, Type, Value};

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

/// Each distinct use of some entries, and the types that are written to them.
#[derive(Default)]
pub(super) struct EntryEffects {
    uses: Vec<OuterUse>,
    typed_writes: Vec<(OuterKey, Type)>,
}

impl OuterKey {
    /// `None` if the slot's name does not lead back to it.
    pub fn of(board: &mut Blackboard, outer: Scope, slot: Slot) -> Option<Self> {
        let at = if board.scope(slot) == Scope::ROOT { "@" } else { "" };
        let text = format!("{at}{}", board.name(slot));
        (board.resolve(outer, &Path::parse(&text).ok()?) == slot).then_some(Self(text))
    }

    /// The entry, without any field.
    pub fn whole(&self) -> Self {
        Self(self.0.split(['.', '[']).next().unwrap_or_default().into())
    }

    pub fn path(&self) -> Path<'_> {
        Path::parse(&self.0).expect("it was parsed when it was made")
    }

    /// Its value now, for the subtree whose scope is `scope`.
    pub fn value(&self, board: &mut Blackboard, scope: Scope) -> LoadValue {
        let slot = board.resolve(scope, &self.path());
        board.optional(slot).ok().map(|value| value.map(Cow::into_owned))
    }
}

impl EntryEffects {
    /// Takes the uses and typed writes of the entries of a mock caller, whose scope is `outer`.
    pub fn of(
        board: &mut Blackboard,
        outer: Scope,
        uses: Vec<(Use, Place)>,
        typed: Vec<(Slot, Type)>,
    ) -> Option<Self> {
        let types = written_types(typed, uses.iter().map(|(used, _)| used));
        let (mut seen, mut effects) = (HashSet::default(), Self::default());
        for (Use { slot, key, access }, place) in uses {
            if seen.insert((slot, key, access as u8)) {
                let named = OuterKey::of(board, outer, slot)?;
                if access == Access::Write {
                    effects
                        .typed_writes
                        .push((named.clone(), types.get(&slot).cloned().unwrap_or(Type::Any)));
                }
                effects.uses.push(OuterUse {
                    slot: named,
                    key: OuterKey::of(board, outer, key)?,
                    access,
                    place,
                });
            }
        }
        // An unknown node writes with no use.
        for (slot, ty) in types.into_iter().filter(|(_, ty)| *ty == Type::Any) {
            effects.typed_writes.push((OuterKey::of(board, outer, slot)?, ty));
        }
        Some(effects)
    }

    /// Splits off, by key, the entries that the subtree writes and only uses whole. They cause no finding
    /// unless the caller names them too.
    pub fn take_plain(&mut self) -> HashMap<String, Self> {
        let written = || self.typed_writes.iter().map(|(key, _)| key);
        let mut plain: HashMap<String, _> =
            written().map(|key| (key.path().key.into(), key.whole())).collect();
        for key in written().chain(self.uses.iter().map(|used| &used.slot)) {
            if key.path().is_shared() || plain.get(key.path().key).is_some_and(|whole| whole != key) {
                plain.remove(key.path().key);
            }
        }
        let mut taken: HashMap<_, _> = plain.into_keys().map(|key| (key, Self::default())).collect();
        let Self { uses, typed_writes } = std::mem::take(self);
        for used in uses {
            taken.get_mut(used.slot.path().key).unwrap_or(&mut *self).uses.push(used);
        }
        for write in typed_writes {
            taken.get_mut(write.0.path().key).unwrap_or(&mut *self).typed_writes.push(write);
        }
        taken
    }

    /// Adds them to `load`, for a subtree whose scope is `scope`.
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
    }
}
