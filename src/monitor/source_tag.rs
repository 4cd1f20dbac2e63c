//! The text of a node's start tag.

use quick_xml::escape::escape;

use super::clip;
use super::record::NodeRow;
use crate::model::diagnostic::Place;

/// The maximum number of characters of a tag that are kept.
const MAX_CHARS: usize = 2000;

/// The start tag at `place`. Its later lines are indented by two spaces.
pub(super) fn start_tag(place: &Place) -> String {
    let (text, at) = (&place.source.text, place.span.start as usize);
    let rest = text.get(..at).and_then(|before| before.rfind('<')).map_or("", |start| &text[start..]);
    let tag = clip(&rest[..tag_length(rest).unwrap_or(rest.len())], MAX_CHARS);
    tag.lines().map(str::trim).collect::<Vec<_>>().join("\n  ")
}

/// Some recordings have only the first line of a tag. Such a tag is written out from the node's attributes.
pub(super) fn complete_tag(row: &mut NodeRow) {
    if tag_length(&row.source).is_some() || row.source.chars().count() > MAX_CHARS {
        return;
    }
    let Some(tag) = row.source.strip_prefix('<').and_then(|rest| rest.split_whitespace().next()) else {
        return;
    };
    let id = (tag != row.type_id).then_some(("ID", row.type_id.as_str()));
    let name = (row.name != row.type_id).then_some(("name", row.name.as_str()));
    let ports = row.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let attributes = id.into_iter().chain(name).chain(ports.filter(|(name, _)| *name != "ID"));
    let attributes: String =
        attributes.map(|(name, value)| format!(" {name}=\"{}\"", escape(value))).collect();
    let end = if matches!(row.kind.as_str(), "Control" | "Decorator") { ">" } else { "/>" };
    row.source = format!("<{tag}{attributes}{end}");
}

/// The length of the tag that `text` starts with, if it is closed.
fn tag_length(text: &str) -> Option<usize> {
    let mut quote = None;
    let closes = |byte: u8| {
        match (quote, byte) {
            (None, b'"' | b'\'') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'>'
    };
    text.bytes().position(closes).map(|last| last + 1)
}
