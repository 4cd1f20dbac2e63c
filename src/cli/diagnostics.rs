//! Prints diagnostics, as source snippets or as JSON.

use std::io::{self, IsTerminal, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value as Json, json};

use crate::model::diagnostic::{Diagnostic, Place, Severity};
use crate::model::terminal::printable_lines;

/// The longest stretch of a file, in bytes, that is shown whole.
const SNIPPET_BYTES: usize = 2000;

/// Writes each diagnostic with its source, in colour if `out` is a terminal.
pub(super) fn print<'a>(
    out: &mut (impl Write + IsTerminal),
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
) -> io::Result<()> {
    let colour = out.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut out = io::BufWriter::new(out);
    for diagnostic in diagnostics {
        let report = [group(diagnostic)];
        let plain = Renderer::plain().render(&report);
        // Colour is made of escapes too, so it is only for a text that has none of its own.
        let text = match printable_lines(&plain) {
            safe if colour && safe == plain => Renderer::styled().render(&report),
            safe => safe,
        };
        writeln!(out, "{text}\n")?;
    }
    out.flush()
}

fn group(diagnostic: &Diagnostic) -> Group<'_> {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(&diagnostic.message));
    if let Some(place) = &diagnostic.place {
        let ((line, column), name) = (place.line_column(), &place.source.name);
        group = match lines_of(place) {
            Some((text, span)) => {
                let snippet = Snippet::source(text).path(name).line_start(line);
                group.element(snippet.annotation(AnnotationKind::Primary.span(span)))
            }
            None => group.element(Origin::path(name).line(line).char_column(column)),
        };
    }
    let chain = includers(diagnostic).map(|place| Level::NOTE.message(format!("included from {place}")));
    group
        .elements(chain)
        .elements(other_places(diagnostic).map(|text| Level::NOTE.message(text)))
        .elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)))
}

/// The first few other places of a finding that has several.
fn other_places(diagnostic: &Diagnostic) -> Option<String> {
    const SHOWN: usize = 3;
    let mut places: Vec<_> = diagnostic.also_at.iter().take(SHOWN).map(Place::to_string).collect();
    let more = diagnostic.also_at.len() - places.len();
    places.extend((more > 0).then(|| format!("and {more} more")));
    (!places.is_empty()).then(|| format!("also at {}", places.join("\n")))
}

/// The whole lines that a place touches and its span in them, unless they are too long to be of use.
fn lines_of(place: &Place) -> Option<(&str, Range<usize>)> {
    let (text, start, end) = (&place.source.text, place.span.start as usize, place.span.end as usize);
    let line_end = |byte: &u8| *byte == b'\n';
    let before =
        text.as_bytes()[..start].iter().rev().take(SNIPPET_BYTES).take_while(|b| !line_end(b)).count();
    let after = text.as_bytes()[end..].iter().take(SNIPPET_BYTES).take_while(|b| !line_end(b)).count();
    let lines = start - before..end + after;
    (lines.len() < SNIPPET_BYTES).then(|| (&text[lines], before..before + end - start))
}

/// The `<include>` that led to a diagnostic's file, then the one that led to that, and so on.
fn includers(diagnostic: &Diagnostic) -> impl Iterator<Item = &Place> {
    std::iter::successors(diagnostic.place.as_ref(), |place| place.source.included_from.as_ref()).skip(1)
}

/// A diagnostic for `--json`. A missing field is `null`.
pub(super) fn to_json(diagnostic: &Diagnostic) -> Json {
    let locate = |place: Option<&Place>| {
        let (line, column) = place.map(Place::line_column).unzip();
        json!({"file": place.map(|place| &place.source.name), "line": line, "column": column})
    };
    let mut json = locate(diagnostic.place.as_ref());
    json["severity"] = format!("{:?}", diagnostic.severity).to_lowercase().into();
    json["message"] = json!(diagnostic.message);
    json["help"] = json!(diagnostic.help);
    json["included_from"] = includers(diagnostic).map(Some).map(locate).collect();
    json["count"] = json!(diagnostic.also_at.len() + 1);
    json["also_at"] = diagnostic.also_at.iter().map(Some).map(locate).collect();
    json
}
