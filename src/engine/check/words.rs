//! The words of trees as they are written, for the warnings that look for a name which nothing else uses.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::model::diagnostic::{Diagnostic, Severity, misspelling_of};
use crate::model::xml::{Attribute, CONDITIONS, TreeRef};

/// The words of all trees. They are counted at the first question, which most projects never ask.
pub(super) struct WordCounts<'a> {
    trees: &'a [TreeRef],
    counts: OnceCell<HashMap<&'a str, usize>>,
}

impl<'a> WordCounts<'a> {
    pub fn new(trees: &'a [TreeRef]) -> Self {
        Self { trees, counts: OnceCell::new() }
    }

    pub fn of(&self, word: &str) -> usize {
        let counts = self.counts.get_or_init(|| count(self.trees.iter().flat_map(words)));
        counts.get(word).copied().unwrap_or(0)
    }
}

fn attributes(tree: &TreeRef) -> impl Iterator<Item = &Attribute> {
    tree.document.descendants(tree.definition().root).flat_map(|id| tree.document.attributes(id))
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// Everything in a tree that may be a key or a field.
pub(super) fn words(tree: &TreeRef) -> impl Iterator<Item = &str> {
    let texts = attributes(tree).map(|it| if it.value == "{=}" { &it.name } else { &it.value });
    texts.flat_map(|text| text.split(is_separator))
}

/// How often each word occurs.
pub(super) fn count<'a>(words: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::default();
    words.for_each(|word| *counts.entry(word).or_default() += 1);
    counts
}

/// The fields such as `{heder: path.header}`, whose name occurs nowhere else and is a letter away from that of their
/// value. This is for the fields that no type checks: those of a map in a script, and the optional ones of a message.
pub(super) fn misspelt_fields(trees: &[TreeRef], counts: &WordCounts) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for (tree, attribute) in trees.iter().flat_map(|tree| attributes(tree).map(move |it| (tree, it))) {
        let is_script = attribute.name == "code" || CONDITIONS.contains(&&*attribute.name);
        for (key, value) in fields(&attribute.value) {
            let optional = key.strip_suffix('?').zip(value.strip_prefix('{'));
            let Some((name, value)) = optional.or(is_script.then_some((key, value))) else { continue };
            let other = misspelling_of(name, value.rsplit(is_separator).next());
            if let Some(other) = other.filter(|other| plain(name) != plain(other) && counts.of(name) == 1) {
                let message = format!("no tree uses a field `{name}`, and its value is `{value}`");
                let warning =
                    Diagnostic::new(Severity::Warning, message, tree.document.place(attribute.span));
                findings.push(warning.with_help(format!("did you mean `{other}`?")));
            }
        }
    }
    findings
}

/// Without what only differs by style, as in `frame_id` and `frameId`.
fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// Each `key: value` after a brace or a comma. The value ends at the next comma or closing brace.
fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(['{', ',']).filter_map(|(at, _)| {
        let rest = text[at + 1..].trim_start();
        let (key, rest) = rest.split_at(rest.find(|it| is_separator(it) && it != '?')?);
        Some((key, rest.strip_prefix(':')?.split([',', '}']).next()?.trim()))
    })
}

/// The entries that a tree names as `@key`.
pub(super) fn root_keys(tree: &TreeRef) -> impl Iterator<Item = &str> {
    let after_signs = attributes(tree).flat_map(|it| it.value.split('@').skip(1));
    after_signs.filter_map(|rest| rest.split(is_separator).next())
}
