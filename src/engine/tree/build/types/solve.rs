//! Applies the rules of a tree until no type changes.

use std::collections::VecDeque;

use super::rules::{EntryWriter, Stored, TypeRule, TypeRules};
use crate::engine::blackboard::{Access, Blackboard, Scope, Slot};
use crate::engine::tree::build::BuildState;
use crate::model::script::EntryTypes;
use crate::model::value::{StaticType, Step, Type, TypeFinding};

/// How often the type of an entry may grow, and a rule be applied, before the result counts as unknown.
/// It keeps the time linear, and ends a cycle such as `a := [a]`.
const MAX_ROUNDS: u8 = 24;

#[derive(Clone, Default)]
struct EntryState {
    ty: StaticType,
    changes: u8,
    /// Whether something assigns to a part of it.
    is_edited: bool,
    /// Whether it is a root entry that is used before it is written, and so may come from outside.
    may_be_input: bool,
    /// Whether a script tests which parts it has. A field has a state too, only for this.
    is_searched: bool,
    /// Whether a script compares it, or this field, with a string.
    is_compared: bool,
}

/// The type of each entry.
pub(super) struct SolvedTypes<'a> {
    pub board: &'a Blackboard,
    entries: Vec<EntryState>,
    changed: Vec<Slot>,
    /// Whether all that the current rule writes counts as unknown.
    gives_up: bool,
    /// What the rule that was applied last has found.
    pub findings: Vec<TypeFinding>,
}

pub(super) fn solve<'a>(load: &'a BuildState, all: &TypeRules) -> SolvedTypes<'a> {
    let mut types = SolvedTypes::before_rules(load, all);
    let mut readers = vec![Vec::new(); types.entries.len()];
    for (index, rule) in all.rules.iter().enumerate() {
        for used in load.uses[rule.uses.clone()].iter().filter(|used| used.access != Access::Write) {
            readers[types.board.locate(used.slot).0.index()].push(index);
        }
    }
    let mut queue: VecDeque<_> = (0..all.rules.len()).collect();
    let (mut is_queued, mut rounds) = (vec![true; queue.len()], vec![0; queue.len()]);
    while let Some(index) = queue.pop_front() {
        rounds[index] += 1;
        types.gives_up = rounds[index] == MAX_ROUNDS;
        // A rule that has given up is never queued again.
        is_queued[index] = types.gives_up;
        types.apply(&all.rules[index]);
        for reader in types.changed.drain(..).flat_map(|entry| &readers[entry.index()]) {
            if !std::mem::replace(&mut is_queued[*reader], true) {
                queue.push_back(*reader);
            }
        }
    }
    types.gives_up = false;
    types
}

impl<'a> SolvedTypes<'a> {
    fn all(board: &'a Blackboard, ty: StaticType) -> Self {
        let entries = vec![EntryState { ty, ..EntryState::default() }; board.slots().len()];
        Self { board, entries, changed: Vec::new(), gives_up: false, findings: Vec::new() }
    }

    /// Every other entry is unknown.
    pub fn of_entries(board: &'a Blackboard, known: impl Iterator<Item = (Slot, StaticType)>) -> Self {
        let mut types = Self::all(board, StaticType::Unknown);
        for (slot, ty) in known {
            types.entries[slot.index()].ty = ty;
        }
        types
    }

    /// The types of all values that do not come from a rule.
    fn before_rules(load: &'a BuildState, all: &TypeRules) -> Self {
        let (board, count) = (&load.blackboard, load.blackboard.slots().len());
        let mut types = Self::all(board, StaticType::Never);

        // For each slot: whether anything sets it, and how many of its writes have no known type.
        let (mut is_set, mut untyped) = (vec![false; count], vec![0isize; count]);
        let mut is_in_script = vec![false; load.uses.len()];
        for rule in &all.rules {
            match rule.writer {
                EntryWriter::Script { .. } => is_in_script[rule.uses.clone()].fill(true),
                EntryWriter::Port(slot, _) => untyped[slot.index()] -= 1,
            }
        }
        let presets = board.entries().map(|(slot, value)| (slot, StaticType::of_value(value)));
        for (slot, ty) in presets.chain(all.given.iter().cloned()) {
            is_set[slot.index()] |= ty != StaticType::Never;
            types.write(slot, Some(ty));
        }
        for (slot, ty) in &load.typed_writes {
            (is_set[slot.index()], untyped[slot.index()]) = (true, untyped[slot.index()] - 1);
            types.write(*slot, Some(StaticType::of_type(ty)));
        }
        for (used, is_in_script) in load.uses.iter().zip(is_in_script) {
            let entry = board.locate(used.slot).0;
            let writes = matches!(used.access, Access::Write | Access::Update);
            untyped[used.slot.index()] += isize::from(writes && !is_in_script);
            if used.access == Access::Write && entry == used.slot {
                is_set[entry.index()] = true;
            } else if !is_set[entry.index()] && board.scope(entry) == Scope::ROOT {
                types.entries[entry.index()].may_be_input = true;
            }
        }
        for slot in board.slots() {
            let is_entry = board.locate(slot).0 == slot;
            let is_open = || !is_set[slot.index()] || load.open_scopes.contains(&board.scope(slot));
            if untyped[slot.index()] > 0 || is_entry && is_open() {
                types.write(slot, Some(StaticType::Unknown));
            }
        }
        types.changed.clear();
        types
    }

    pub fn apply(&mut self, rule: &TypeRule) {
        self.findings.clear();
        let (slot, stored) = match &rule.writer {
            EntryWriter::Script { script, is_tested } => return script.infer(self, *is_tested),
            EntryWriter::Port(slot, stored) => (*slot, stored),
        };
        let ty = match stored {
            Stored::Value(ty) => ty.clone(),
            Stored::Copy(source) => self.read(*source),
            Stored::ItemOf(list) => {
                let items = list.static_type(&|slot| self.read(slot)).items();
                items.map_err(|finding| self.report(finding)).unwrap_or(StaticType::Unknown)
            }
        };
        self.write(slot, Some(ty));
    }

    /// The type of an entry or field, or why there is no such field.
    pub fn lookup(&self, slot: Slot) -> Result<StaticType, TypeFinding> {
        let (entry, steps) = self.board.locate(slot);
        self.entries[entry.index()].ty.at(steps)
    }
}

impl EntryTypes for SolvedTypes<'_> {
    fn read(&self, slot: Slot) -> StaticType {
        let (entry, steps) = self.board.locate(slot);
        self.entries[entry.index()].ty.part(steps)
    }

    fn field_type(&self, slot: Slot) -> Option<Type> {
        let (entry, steps) = self.board.locate(slot);
        let (Step::Field(name), parent) = steps.split_last()? else { return None };
        let StaticType::Message(record) = self.entries[entry.index()].ty.part(parent) else { return None };
        Some(record.fields[record.position(name)?].ty.clone())
    }

    fn name(&self, slot: Slot) -> &str {
        self.board.name(slot)
    }

    fn write(&mut self, slot: Slot, ty: Option<StaticType>) {
        let entry = self.board.locate(slot).0;
        let state = &mut self.entries[entry.index()];
        let ty = ty.filter(|_| entry == slot);
        state.is_edited |= ty.is_none();
        let mut all = state.ty.or(&ty.unwrap_or_default());
        if state.is_edited {
            all = all.edited();
        }
        // A tree may clear an input with `0` or `''`, but it hardly replaces one with another type of message.
        let is_doubtful = state.may_be_input && all != StaticType::Never && !all.holds_messages();
        if is_doubtful || self.gives_up && entry == slot || state.changes >= MAX_ROUNDS {
            all = StaticType::Unknown;
        }
        if all != state.ty {
            (state.ty, state.changes) = (all, state.changes + 1);
            self.changed.push(entry);
        }
    }

    fn note_searched(&mut self, slot: Slot) {
        self.entries[slot.index()].is_searched = true;
    }

    fn is_searched(&self, slot: Slot) -> bool {
        self.board.self_and_parents(slot).any(|slot| self.entries[slot.index()].is_searched)
    }

    fn note_compared(&mut self, slot: Slot) {
        self.entries[slot.index()].is_compared = true;
    }

    fn is_compared(&self, slot: Slot) -> bool {
        self.entries[slot.index()].is_compared
    }

    fn report(&mut self, finding: TypeFinding) {
        self.findings.push(finding);
    }
}
