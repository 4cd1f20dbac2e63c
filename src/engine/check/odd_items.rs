//! Items of a list in the initial entries that differ from the others in a field that a tree reads.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::model::diagnostic::{Diagnostic, Severity, is_near_miss, misspelling_of};
use crate::model::geometry::is_geometry_field;
use crate::model::value::{Record, Value};
use crate::model::xml::TreeRef;

/// The most items that are reported.
const MAX_FINDINGS: usize = 20;

/// The words in the attributes of all trees.
#[derive(Default)]
struct WrittenWords<'a> {
    all: HashSet<&'a str>,
    /// Those that follow a `.`.
    fields: HashSet<&'a str>,
}

/// What the items of one list have in one field.
#[derive(Default)]
struct FieldCounts {
    items: usize,
    numbers: usize,
    has_fraction: bool,
}

pub(super) fn lint(trees: &[TreeRef], entries: &[(String, Value)]) -> Vec<Diagnostic> {
    if entries.is_empty() {
        return Vec::new();
    }
    let (words, mut messages) = (WrittenWords::of(trees), Vec::new());
    for (key, value) in entries {
        if split_words(key).next().is_some_and(|entry| words.all.contains(entry)) {
            words.search(key, value, &mut messages);
        }
    }
    messages.into_iter().map(|message| Diagnostic::new(Severity::Warning, message, None)).collect()
}

fn is_between_words(one: char) -> bool {
    !one.is_alphanumeric() && one != '_'
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_between_words).filter(|word| !word.is_empty())
}

impl<'a> WrittenWords<'a> {
    fn of(trees: &'a [TreeRef]) -> Self {
        let mut words = Self::default();
        for tree in trees {
            let nodes = tree.document.descendants(tree.definition().root);
            for text in nodes.flat_map(|node| tree.document.attributes(node)).map(|it| it.value.as_str()) {
                words.all.extend(split_words(text));
                words
                    .fields
                    .extend(text.split('.').skip(1).filter_map(|it| it.split(is_between_words).next()));
            }
        }
        words
    }

    /// The geometry functions read fields that no tree names.
    fn is_read(&self, field: &str) -> bool {
        self.fields.contains(field) || is_geometry_field(field)
    }

    /// Checks each list in `value`, which is at `path`.
    fn search(&self, path: &str, value: &Value, messages: &mut Vec<String>) {
        let is_nested = |part: &Value| matches!(part, Value::List(_) | Value::Record(_));
        if let Some(record) = value.as_record() {
            for (name, part) in record.fields().filter(|(_, part)| is_nested(part)) {
                self.search(&format!("{path}.{name}"), part, messages);
            }
        }
        let Value::List(items) = value else { return };
        let mut counts = BTreeMap::<&str, FieldCounts>::new();
        for (name, part) in items.iter().filter_map(Value::as_record).flat_map(|item| item.fields()) {
            if self.is_read(name) {
                let count = counts.entry(name).or_default();
                count.items += 1;
                count.numbers += usize::from(part.as_f64().is_some());
                count.has_fraction |= part.as_f64().is_some_and(|number| number.fract() != 0.0);
            }
        }
        for (index, item) in items.iter().enumerate().filter(|(_, item)| is_nested(item)) {
            if messages.len() >= MAX_FINDINGS {
                return;
            }
            let path = format!("{path}[{index}]");
            let odd = counts.iter().find_map(|(name, count)| self.oddity(item.as_record()?, name, count));
            messages.extend(odd.map(|problem| format!("the initial value of `{path}` {problem}")));
            self.search(&path, item, messages);
        }
    }

    /// How `item` differs from the others in the field `name`.
    fn oddity(&self, item: &Record, name: &str, count: &FieldCounts) -> Option<String> {
        let Some(value) = item.get(name) else {
            let is_slip = |own: &str| {
                misspelling_of(own, [name]).is_some() || name.len() < 4 && is_near_miss(own, name)
            };
            let (own, _) = item.fields().find(|(own, _)| !self.is_read(own) && is_slip(own))?;
            return Some(format!("has the field `{own}`, where other items have `{name}`"));
        };
        // A word that a tree names may be a placeholder. Integers may be IDs, such as rooms 12 and 12b.
        let text =
            value.as_str().filter(|text| Value::parse_scalar(text).is_none() && !self.all.contains(text))?;
        let is_quantity = count.has_fraction || is_geometry_field(name);
        (is_quantity && count.numbers > 0 && 2 * count.numbers >= count.items)
            .then(|| format!("has the string {text:?} in `{name}`, where other items have a number"))
    }
}
