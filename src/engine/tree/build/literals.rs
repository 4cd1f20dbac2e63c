//! Warnings about literals that are strings, but look like an entry, a number, a list or a map.

use foldhash::{HashMap, HashSet};

use super::BuildState;
use crate::engine::blackboard::{Access, Scope, Slot};
use crate::engine::tree::Ports;
use crate::engine::tree::ports::structured_literal;
use crate::model::diagnostic::{Severity, Span};
use crate::model::script::Script;
use crate::model::value::{Path, Value};

/// What can only be judged once every entry of the tree is known. A place is an instance and an attribute.
#[derive(Default)]
pub(in crate::engine::tree) struct PendingLiterals {
    keys: Vec<PossibleKey>,
    /// For each entry, how many nodes store a number in it as a string.
    quoted_numbers: HashMap<Slot, usize>,
    /// The target and the source of each copy in a script.
    copies: Vec<[Slot; 2]>,
    /// The entries that a script orders or adds.
    operands: Vec<([Slot; 2], (u32, Span))>,
}

/// A part of a literal that is a mistake if it names an entry.
struct PossibleKey {
    key: String,
    scope: Scope,
    place: (u32, Span),
    message: String,
}

impl<'a> Ports<'a> {
    /// The literal of a port, if it could be a key that lacks its braces.
    pub(crate) fn bare_key(&self, port: &str) -> Option<&'a str> {
        let text = self.text(port)?.trim();
        (is_key_like(text) && (self.load.constants)(text).is_none()).then_some(text)
    }

    /// Warns if the literal of a port is the name of an entry.
    pub(crate) fn warn_if_entry(&mut self, port: &str) {
        if let Some(key) = self.bare_key(port) {
            self.add_possible_key(port, key, &missing_braces(key));
        }
    }

    /// Warns that the literal of a port, which is `key`, lacks its braces.
    pub(crate) fn warn_of_missing_braces(&mut self, port: &str, key: &str) {
        self.warn(port, missing_braces(key));
    }

    /// Warns if a string has `{key}` inside it, and that is an entry.
    pub(crate) fn warn_of_embedded_entries(&mut self, port: &str) {
        let Some(text) = self.text(port).filter(|text| Path::in_braces(text).is_none()) else { return };
        if structured_literal(text).is_some_and(|value| value.is_ok()) {
            return;
        }
        let keys = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        for key in keys.filter(|key| is_key_like(key)) {
            let problem = format!(
                "`{{{key}}}` inside a string is not replaced; give it as a whole port, \
                 or join the string in a Script with `..`"
            );
            self.add_possible_key(port, key, &problem);
        }
    }

    /// Warns if a literal that is stored as a string is a list or a map in JSON.
    pub(crate) fn warn_of_unmarked_json(&mut self, port: &str) {
        let text = self.text(port).unwrap_or_default().trim();
        let is_list = text.starts_with('[') && Value::from_json(text).is_ok();
        if is_list || text.strip_prefix('{').is_some_and(|rest| rest.trim() == "}") {
            let kind = if is_list { "a list" } else { "an empty map" };
            self.warn(port, format!("this is a string; for {kind}, write `json:{text}`"));
        }
    }

    /// Declares that the node stores the literal of `port` as a string, in the entry that it last declared.
    pub(crate) fn stores_string(&mut self, port: &str) {
        let is_number = |text| Value::parse_scalar(text).is_some_and(|it| !matches!(it, Value::Bool(_)));
        let written = self.load.uses[self.first_use..].last().filter(|used| used.access == Access::Write);
        if let Some(used) = written.filter(|_| self.text(port).is_some_and(is_number)) {
            *self.load.literals.quoted_numbers.entry(used.slot).or_default() += 1;
        }
    }

    /// Notes the operands of `script` that give another result as strings than as numbers.
    pub(in crate::engine::tree) fn note_operands(&mut self, port: &str, script: &Script) {
        self.load.literals.copies.extend(script.copied_entries());
        let pairs = script.ordered_or_added_entries();
        if !pairs.is_empty() {
            let place = (self.load.instance, self.span_of(port));
            self.load.literals.operands.extend(pairs.into_iter().map(|pair| (pair, place)));
        }
    }

    /// Has a check warn if a string of `script` has `{key}` inside it, but no `f` before it.
    pub(in crate::engine::tree) fn warn_of_unfilled_strings(&mut self, port: &str, script: &Script) {
        if self.load.type_rules.is_none() {
            return;
        }
        for key in script.unfilled_values().iter().filter(|key| is_key_like(key)) {
            let entry = key.split(['.', '[']).next().unwrap_or(key);
            let problem = format!(
                "a string has `{entry}` in braces, but is not filled in; write `f` before its quote, \
                 and `{{{{` for a brace that is meant"
            );
            self.add_possible_key(port, key, &problem);
        }
    }

    fn add_possible_key(&mut self, port: &str, key: &str, problem: &str) {
        let message = self.about_port(port, problem);
        let place = (self.load.instance, self.span_of(port));
        self.load.literals.keys.push(PossibleKey { key: key.into(), scope: self.site.scope, place, message });
    }
}

pub(super) fn missing_braces(key: &str) -> String {
    format!("this is the string `{key}`; for the entry, write `{{{key}}}`")
}

pub(super) fn is_key_like(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || "@_".contains(first))
        && text.chars().all(|one| one.is_alphanumeric() || "@_.[]".contains(one))
        && Value::parse_scalar(text).is_none()
}

/// Warns of each operator whose two entries only ever hold numbers as strings. `inputs` are set from outside.
pub(super) fn check_operands(load: &mut BuildState, inputs: &[Slot]) {
    let mut strings = std::mem::take(&mut load.literals.quoted_numbers);
    let mut writes = HashMap::<Slot, usize>::default();
    for used in load.uses.iter().filter(|used| matches!(used.access, Access::Write | Access::Update)) {
        *writes.entry(used.slot).or_default() += 1;
    }
    for slot in inputs.iter().chain(load.typed_writes.iter().map(|(slot, _)| slot)) {
        strings.remove(slot);
    }
    strings.retain(|slot, _| {
        let board = &load.blackboard;
        let may_hold_number = board.self_and_parents(*slot).skip(1).any(|whole| board.is_provided(whole))
            || board.peek(*slot).is_some()
            || load.open_scopes.contains(&board.scope(*slot));
        !may_hold_number
    });
    let has_no_other_write = |slot: &Slot, count: &usize| writes.get(slot) == Some(count);
    let sources: HashSet<_> = strings
        .iter()
        .filter(|(slot, count)| has_no_other_write(slot, count))
        .map(|(slot, _)| *slot)
        .collect();
    for [target, _] in load.literals.copies.iter().filter(|[_, source]| sources.contains(source)) {
        strings.entry(*target).and_modify(|count| *count += 1);
    }
    strings.retain(|slot, count| has_no_other_write(slot, count));
    for (pair, place) in std::mem::take(&mut load.literals.operands) {
        if pair.iter().all(|slot| strings.contains_key(slot)) {
            let [left, right] = pair.map(|slot| load.blackboard.name(slot));
            let message = format!(
                "`{left}` and `{right}` are strings, since `SetBlackboard` stores a literal as one: \
                 '10' is less than '9', and `+` joins them"
            );
            let help = "set a number with a Script, or with a value such as `json:10`";
            load.report_in(place, Severity::Warning, message, Some(help.into()));
        }
    }
}

/// Warns of each literal that names an entry which the tree writes or reads.
pub(super) fn check_keys(load: &mut BuildState) {
    let keys = std::mem::take(&mut load.literals.keys);
    if keys.is_empty() {
        return;
    }
    let used: HashSet<_> = load.uses.iter().map(|used| used.key).collect();
    for PossibleKey { key, scope, place, message } in keys {
        let Ok(path) = Path::parse(&key) else { continue };
        let slot = load.blackboard.resolve(scope, &Path { steps: Vec::new(), ..path });
        if load.blackboard.is_provided(slot) || used.contains(&slot) {
            load.report_in(place, Severity::Warning, message, None);
        }
    }
}
