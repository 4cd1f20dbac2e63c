//! Errors and warnings about a place in a file.

use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// The most bytes that are read to find a line and column, however long the lines are.
const STRIDE: usize = 256;

/// The decoded text of one file.
#[derive(Debug)]
pub struct SourceFile {
    /// The path, as shown to the user.
    pub name: String,
    /// The content.
    pub text: String,
    /// The `<include>` that loaded this file, if any.
    pub included_from: Option<Place>,
    /// The line and column at every `STRIDE` bytes.
    checkpoints: OnceLock<Vec<(usize, usize)>>,
}

impl SourceFile {
    /// A source whose lines are only counted when a place in it is shown.
    pub fn new(name: String, text: String, included_from: Option<Place>) -> Self {
        Self { name, text, included_from, checkpoints: OnceLock::new() }
    }
}

/// A range of bytes in a [`SourceFile`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

/// A span, and the file that it is in. Displays as `file:line:column`.
#[derive(Clone)]
pub struct Place {
    /// The file.
    pub source: Arc<SourceFile>,
    /// The part of it.
    pub span: Span,
}

impl Place {
    /// The line and the column in characters, both from 1.
    pub fn line_column(&self) -> (usize, usize) {
        let text = self.source.text.as_bytes();
        let checkpoints = self.source.checkpoints.get_or_init(|| {
            let ends = text.chunks(STRIDE).scan((1, 1), |at, chunk| {
                *at = advance(*at, chunk);
                Some(*at)
            });
            std::iter::once((1, 1)).chain(ends).collect()
        });
        let start = text.len().min(self.span.start as usize);
        advance(checkpoints[start / STRIDE], &text[start - start % STRIDE..start])
    }
}

/// The line and column after some more UTF-8.
fn advance(from: (usize, usize), bytes: &[u8]) -> (usize, usize) {
    bytes.iter().fold(from, |(line, column), byte| match byte {
        b'\n' => (line + 1, 1),
        // A continuation byte.
        0x80..0xc0 => (line, column),
        _ => (line, column + 1),
    })
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.line_column();
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How serious a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Something was translated or assumed.
    Note,
    /// The tree runs, but probably not as intended.
    Warning,
    /// The tree cannot run.
    Error,
}

/// One error, warning or note. Displays on one line, as `file:line:column: message; help`.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// How serious it is.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// Where it is. `None` if there is no position, as for a file that cannot be read.
    pub place: Option<Place>,
    /// What to do about it.
    pub help: Option<String>,
    /// The other places that have the same cause, such as the other uses of an unknown node type.
    pub also_at: Vec<Place>,
    /// Whether a check reports it once for all places that have its message.
    pub(crate) is_grouped: bool,
    /// Whether it comes from following types through the tree. Such an error is certain only if its
    /// node is ticked, so the tree can still be built.
    pub(crate) is_inferred: bool,
    /// Whether it is about something that may be installed on another machine, such as a message type.
    pub(crate) is_not_installed: bool,
}

impl Diagnostic {
    /// A diagnostic with no help yet.
    pub fn new(severity: Severity, message: impl Into<String>, place: impl Into<Option<Place>>) -> Self {
        let (message, place) = (message.into(), place.into());
        Self {
            severity,
            message,
            place,
            help: None,
            also_at: Vec::new(),
            is_grouped: false,
            is_inferred: false,
            is_not_installed: false,
        }
    }

    /// Adds what to do about it, if anything.
    pub fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Whether it is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether it is an error that keeps the tree from being built.
    pub(crate) fn stops_build(&self) -> bool {
        self.is_error() && !self.is_inferred
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(f, "; {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// "did you mean `x`?", for the candidate that `word` is most likely a typo of.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    closest(word, candidates).map(as_question)
}

/// The candidate that `word` is most likely a typo of.
pub(crate) fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    best_match(word, candidates, false)
}

/// Like [`closest`], for a word that may well be right. The candidate must be one letter away, and the two
/// must be neither [of a series](are_of_a_series) nor like `goal` and `goals`.
pub(crate) fn misspelling_of<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let is_misspelling = |other: &&str| match difference(word, other) {
        _ if word.len().max(other.len()) < 4 || are_of_a_series(word, other) => false,
        (_, [x, y], [z, w], _) => x == w && y == z && !x.is_ascii_digit() && !y.is_ascii_digit(),
        (_, [_], [_], _) => true,
        (start, [x], [], end) | (start, [], [x], end) => {
            !(*x == b's' && end == 0 || *x == b'_' && start == 0)
        }
        _ => false,
    };
    candidates.into_iter().filter(is_misspelling).min()
}

/// Whether two names differ only in a number, or in a letter that stands alone, as `pose1` and `pose2` or
/// `max_x` and `max_y` do. They then name two things, and neither is a typo of the other.
pub(crate) fn are_of_a_series(a: &str, b: &str) -> bool {
    let is_alone = |name: &[u8], at: usize| {
        let is_edge = |at: Option<usize>| at.and_then(|at| name.get(at)).is_none_or(|it| b"_./".contains(it));
        (is_edge(at.checked_sub(1)) || name[at].is_ascii_uppercase()) && is_edge(Some(at + 1))
    };
    match difference(a, b) {
        (at, [x], [y], _) => {
            x.is_ascii_digit()
                || y.is_ascii_digit()
                || is_alone(a.as_bytes(), at) && is_alone(b.as_bytes(), at)
        }
        (_, x, y, _) => x.iter().chain(y).all(u8::is_ascii_digit),
    }
}

/// The length of the start that two names have in common, what each has then, and the length of their common end.
fn difference<'a>(a: &'a str, b: &'a str) -> (usize, &'a [u8], &'a [u8], usize) {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let start = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let end = a[start..].iter().rev().zip(b[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    (start, &a[start..a.len() - end], &b[start..b.len() - end], end)
}

/// "1 file", "2 files".
#[cfg(any(feature = "cli", feature = "ros"))]
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether `word` is a slip for a name such as `yaw` or `z`, which may be too short for [`misspelling_of`].
/// A word that starts with another letter, as `raw` or `vz` does, is not, and neither is one with a digit.
pub(crate) fn is_near_miss(word: &str, name: &str) -> bool {
    let first = word.bytes().next().unwrap_or_default().to_ascii_lowercase();
    name.bytes().take(2).any(|letter| letter == first)
        && word.len().abs_diff(name.len()) <= 1
        && !word.contains(|one: char| one.is_ascii_digit())
        && strsim::osa_distance(&word.to_lowercase(), name) <= 1
}

/// Like [`did_you_mean`], for a word that is known to be wrong. It may also be the start or a part of
/// a candidate, as `percent` is of `percentage`, and `yaw` of `target_yaw`.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    best_match(word, candidates, true).map(as_question)
}

fn as_question(best: &str) -> String {
    format!("did you mean `{best}`?")
}

fn best_match<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, parts: bool) -> Option<&'a str> {
    let (lower, limit) = (word.to_lowercase(), (word.len() / 3).clamp(1, 4));
    let as_part = format!("_{lower}_");
    let rank = |other: &str| {
        let (other, difference) = (other.to_lowercase(), other.len().abs_diff(word.len()));
        let distance = (difference <= limit).then(|| strsim::osa_distance(&lower, &other));
        let typo = distance.filter(|distance| *distance <= limit && *distance < word.len());
        let may_be_part = parts && word.len() >= 3;
        match typo {
            Some(distance @ (0 | 1)) => Some((0, distance)),
            _ if may_be_part && other.starts_with(&lower) => Some((1, difference)),
            _ if may_be_part && format!("_{other}_").contains(&as_part) => Some((2, difference)),
            _ => typo.map(|distance| (3, distance)),
        }
    };
    let near = candidates.into_iter().filter(|other| other.len() < 200);
    let near = near.filter(|other| parts || other.len().abs_diff(word.len()) <= limit);
    let same_start = |other: &str| word.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let likeness = |other: &str| Reverse((same_start(other), word.bytes().last() == other.bytes().last()));
    let (.., best) = near.filter_map(|other| Some((rank(other)?, likeness(other), other))).min()?;
    Some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggestion_is_the_name_that_was_most_likely_meant() {
        let names = "voltage percentage present target_yaw timeout_ms pose poses position data date_of";
        for (word, expected) in [
            ("percent", Some("percentage")),
            ("Percent", Some("percentage")),
            ("presnt", Some("present")),
            ("volt", Some("voltage")),
            ("yaw", Some("target_yaw")),
            ("timeout", Some("timeout_ms")),
            ("pos", Some("pose")),
            ("date", Some("data")),
            ("p", None),
            ("age", None),
        ] {
            let expected = expected.map(|name| format!("did you mean `{name}`?"));
            assert_eq!(suggest(word, names.split(' ')), expected, "{word}");
        }
        assert_eq!(closest("yw", ["x", "y", "yaw"]), Some("yaw"));
        assert_eq!(did_you_mean("volt", names.split(' ')), None, "a shorter word is no typo");
    }

    #[test]
    fn names_of_a_series_are_no_misspellings() {
        let is_misspelling = |pair: &str| {
            let (a, b) = pair.split_once('/').unwrap();
            assert_eq!(misspelling_of(a, [b]).is_some(), misspelling_of(b, [a]).is_some());
            misspelling_of(a, [b]).is_some()
        };
        for pair in "bset/best respons/response tru/true stoped/stopped Best/best dosk/dock".split(' ') {
            assert!(is_misspelling(pair), "{pair}");
        }
        for pair in "best/best pose1/pose2 pose/pose2 max_x/max_y x_max/y_max poseA/poseB goal/goals _goal/goal row/raw".split(' ') {
            assert!(!is_misspelling(pair), "{pair}");
        }
    }
}
