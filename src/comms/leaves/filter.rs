//! A script that tests each message of a topic, away from the tree and its blackboard.

use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use parking_lot::Mutex;

use crate::comms::Comms;
use crate::comms::topic::MessageTest;
use crate::engine::blackboard::{Access, Blackboard, Constants, Resolver, Scope, Slot};
use crate::engine::tree::{Board, Ports};
use crate::model::clock::Clock;
use crate::model::entries::ResolveNames;
use crate::model::script::Script;
use crate::model::value::{Path, StaticType, Step, Type, Value};

/// The script calls the message `message`, or by the key that the leaf's `message` port writes.
/// The message's fields may also stand alone. Any other name is an entry of the tree.
/// Where the type is not installed, each message decides which names are its fields.
struct MessageFilter {
    script: Script,
    slots: FilterSlots,
    entries: FilterEntries,
}

/// The script's own blackboard.
#[derive(Default)]
struct FilterSlots {
    board: Blackboard,
    /// Each name for the message or a field, and the way from the message to its value.
    parts: Vec<(Slot, Option<Step>)>,
    /// Each entry that the script may read: its slot here, and in the tree.
    entries: Vec<(Slot, Slot)>,
    /// Whether one of `entries` is certainly no field.
    reads_entries: bool,
}

/// The leaf's end of the entries that its script reads. It is empty if there are none.
#[derive(Clone, Default)]
pub(super) struct FilterEntries(Option<Arc<EntrySnapshot>>);

struct EntrySnapshot {
    slots: Vec<Slot>,
    /// The value of each slot, if it was set, at the leaf's last tick. It is empty before the first.
    values: Mutex<Vec<Option<Value>>>,
}

/// Declares a port that holds such a script, and compiles it if it is given.
pub(super) fn declare_filter(
    ports: &mut Ports,
    comms: &Comms,
    port: &str,
    ty: &Type,
) -> (Option<MessageTest>, FilterEntries) {
    let input = ports.optional::<String>(port);
    if input.slot().is_some() {
        ports.error(port, "write the script out instead of referring to an entry");
    }
    let key = ports.text("message").and_then(Path::in_braces).map(|key| key.trim_start_matches('@'));
    let code = input.literal().and_then(Option::as_deref).filter(|code| !code.trim().is_empty());
    let compiled =
        code.and_then(|code| ports.compile(port, |tree| MessageFilter::compile(code, ty, key, tree)));
    let Some(mut filter) = compiled else { return Default::default() };
    let parts = filter.slots.parts.iter();
    let parts = parts.map(|(slot, field)| (*slot, StaticType::of_type(ty).part(field.as_slice())));
    ports.tests_apart(port, &filter.script, &filter.slots.board, parts);
    let (clock, entries) = (comms.context.tree_clock.clone(), filter.entries.clone());
    (Some(Box::new(move |message| filter.matches(message, &*clock))), entries)
}

impl FilterEntries {
    /// Copies the entries, for the messages that arrive from now on. Call it at each tick, before attaching a latch.
    #[inline]
    pub fn update(&self, board: &Board) {
        let Some(snapshot) = &self.0 else { return };
        let board = &board.blackboard;
        let read = |slot: &Slot| {
            board.is_set(*slot).then(|| board.read(*slot).ok()).flatten().map(|it| it.into_owned())
        };
        let mut values = snapshot.values.lock();
        values.clear();
        values.extend(snapshot.slots.iter().map(read));
    }
}

impl MessageFilter {
    fn compile(code: &str, ty: &Type, key: Option<&str>, tree: &mut Resolver) -> Result<Self> {
        let mut slots = FilterSlots::default();
        let entry_scope = slots.board.add_scope(None);
        let mut names = FilterNames { tree, ty, key, slots, entry_scope, error: None, no_field: None };
        let script = Script::compile(code, &mut names)?;
        let FilterNames { mut slots, error, no_field, .. } = names;
        // A script that reads entries and nothing of the message has most likely misspelt a field.
        if let Some(error) = error.or(no_field.filter(|_| slots.parts.is_empty())) {
            return Err(error);
        }
        slots.board.decide_fields();
        let in_tree: Vec<_> = slots.entries.iter().map(|(_, slot)| *slot).collect();
        let snapshot =
            (!in_tree.is_empty()).then(|| EntrySnapshot { slots: in_tree, values: Mutex::default() });
        Ok(Self { script, slots, entries: FilterEntries(snapshot.map(Arc::new)) })
    }

    /// A script that reads entries matches nothing before its leaf has ticked.
    fn matches(&mut self, message: &Value, clock: &dyn Clock) -> Result<bool> {
        let FilterSlots { board, parts, entries, reads_entries } = &mut self.slots;
        let mut has_ticked = true;
        if let Some(snapshot) = &self.entries.0 {
            let values = snapshot.values.lock();
            has_ticked = !values.is_empty();
            if !has_ticked && *reads_entries {
                return Ok(false);
            }
            for ((slot, _), value) in entries.iter().zip(values.iter()) {
                match value {
                    Some(value) => board.write(*slot, value.clone())?,
                    None => board.remove(*slot),
                }
            }
        }
        for (slot, field) in &*parts {
            match message.at(field.as_slice()) {
                Ok(part) => board.write(*slot, part.into_owned())?,
                Err(_) if !has_ticked => return Ok(false),
                Err(_) if board.is_set(*slot) && entries.iter().any(|(entry, _)| entry == slot) => {}
                Err(error) => return Err(error),
            }
        }
        self.script.test(board, clock)
    }
}

/// Sorts the names of a script into parts of the message and entries of the tree.
struct FilterNames<'a, 'r> {
    tree: &'a mut Resolver<'r>,
    ty: &'a Type,
    key: Option<&'a str>,
    slots: FilterSlots,
    /// Keeps an entry apart from a field of the same name.
    entry_scope: Scope,
    /// The first mistake.
    error: Option<Error>,
    /// Why the first entry is not a field.
    no_field: Option<Error>,
}

impl FilterNames<'_, '_> {
    fn resolve(&mut self, path: &Path, access: Access) -> Result<Slot> {
        ensure!(
            matches!(access, Access::Read | Access::Probe),
            "this script may not assign to `{}`",
            path.key
        );
        let field =
            (path.key != "message" && Some(path.key) != self.key).then(|| Step::Field(path.key.into()));
        match field.as_ref().map(|field| self.ty.step(field)) {
            Some(Ok(_)) if path.root => return Ok(self.entry(path, access)),
            Some(Err(error)) => {
                let error = self.explain(&error);
                self.no_field.get_or_insert(error);
                return Ok(self.entry(path, access));
            }
            _ => {}
        }
        let part = field.iter().chain(&path.steps).try_fold(self.ty.clone(), |ty, step| ty.step(step));
        part.map_err(|error| self.explain(&error))?;
        let head = Path { steps: Vec::new(), ..*path };
        let whole = self.slots.board.resolve(Scope::ROOT, &head);
        self.slots.board.provide(whole);
        if field.is_some() && matches!(self.ty, Type::Any) {
            self.slots.entries.push((whole, self.tree.script_slot(&head, Access::Probe)));
        }
        self.slots.parts.push((whole, field));
        Ok(self.slots.board.resolve(Scope::ROOT, path))
    }

    /// Only the tree knows whether `a.b` is a field or an entry of its own, so here the whole path is one key.
    fn entry(&mut self, path: &Path, access: Access) -> Slot {
        let steps: String = path.steps.iter().map(Step::to_string).collect();
        let key = &format!("{}{}{steps}", if path.root { "@" } else { "" }, path.key);
        let slot = self.slots.board.resolve(self.entry_scope, &Path { root: false, key, steps: Vec::new() });
        self.slots.entries.push((slot, self.tree.script_slot(path, access)));
        self.slots.reads_entries = true;
        slot
    }

    fn explain(&self, error: &Error) -> Error {
        anyhow::anyhow!(
            "{error}. This script must test the message, which it sees as `{}`",
            self.key.unwrap_or("message")
        )
    }
}

impl ResolveNames for FilterNames<'_, '_> {
    fn slot(&mut self, path: &Path, access: Access) -> Slot {
        self.script_slot(path, access)
    }

    fn script_slot(&mut self, path: &Path, access: Access) -> Slot {
        self.resolve(path, access).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            self.slots.board.resolve(Scope::ROOT, path)
        })
    }

    fn constants(&self) -> &Arc<Constants> {
        self.tree.constants()
    }
}
