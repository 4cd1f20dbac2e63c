//! Hides `{key}` references from the YAML parser, which would read them as maps.
//!
//! The brackets of each reference are swapped for characters that are not in the text, so the
//! parser sees one plain scalar of the same length. The parser still decides what is quoted.

use anyhow::{Context, Result};
use foldhash::HashSet;

use crate::model::value::Path;

const BRACKETS: [char; 4] = ['{', '}', '[', ']'];

/// The characters that replace [`BRACKETS`] in one YAML document.
pub(super) struct Placeholders([char; 4]);

impl Placeholders {
    /// Picks private-use characters that are not in `text`, either directly or as an escape.
    pub fn for_text(text: &str) -> Result<Self> {
        let escaped = text.split('\\').filter_map(|rest| {
            let digits = rest.strip_prefix('u').map(|rest| rest.get(..4));
            let digits = digits.or_else(|| rest.strip_prefix('U').map(|rest| rest.get(..8)))??;
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)
        });
        let used: HashSet<char> = text.chars().filter(|next| !next.is_ascii()).chain(escaped).collect();
        let private = ('\u{E000}'..='\u{F8FF}').chain('\u{F0000}'..='\u{FFFFD}');
        let free: Vec<char> = private.filter(|next| !used.contains(next)).take(BRACKETS.len()).collect();
        free.try_into().ok().map(Self).context("the message has too many private-use characters")
    }

    /// `text` with every reference hidden, whether it is quoted or not.
    pub fn hide(&self, text: &str) -> String {
        let mut hidden = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(start) = rest.find('{') {
            hidden.push_str(&rest[..start]);
            let after = &rest[start + 1..];
            let end =
                after.find(['{', '}', '\'', '"', '\\', '#']).filter(|&end| after[end..].starts_with('}'));
            match end.map(|end| &rest[start..start + end + 2]).filter(|all| Path::in_braces(all).is_some()) {
                Some(reference) => {
                    hidden.extend(swap(reference, BRACKETS, self.0));
                    rest = &rest[start + reference.len()..];
                }
                None => {
                    hidden.push('{');
                    rest = after;
                }
            }
        }
        hidden + rest
    }

    /// A scalar as it was written, if there is a reference in it.
    pub fn restore(&self, scalar: &str) -> Option<String> {
        scalar.contains(self.0).then(|| swap(scalar, self.0, BRACKETS).collect())
    }
}

fn swap(text: &str, from: [char; 4], to: [char; 4]) -> impl Iterator<Item = char> {
    text.chars().map(move |next| from.iter().position(|&known| known == next).map_or(next, |index| to[index]))
}
