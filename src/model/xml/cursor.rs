//! Iterates over the elements of an XML file, with their positions.

use std::sync::Arc;

use compact_str::CompactString;
use quick_xml::Reader;
use quick_xml::events::attributes::AttrError;
use quick_xml::events::{BytesStart, Event};

use super::{Attribute, limits};
use crate::model::diagnostic::{Diagnostic, Place, Severity, SourceFile, Span};

/// An error after which the rest of the file cannot be read.
pub(super) type Fatal = Box<Diagnostic>;

/// A start tag.
#[derive(Clone, Copy)]
pub(super) struct Tag<'a> {
    pub name: &'a str,
    /// Where the name is.
    pub span: Span,
}

/// A position in a file's elements. It does not recurse, so deep nesting uses no stack.
pub(super) struct XmlCursor<'a> {
    pub source: &'a Arc<SourceFile>,
    /// The attributes of the tag that was returned last.
    pub attributes: Vec<Attribute>,
    reader: Reader<&'a [u8]>,
    /// Where in the source the reader's text starts.
    start: usize,
    open: Vec<Tag<'a>>,
    /// Whether the innermost open element was written `<X/>`.
    empty: bool,
}

impl<'a> XmlCursor<'a> {
    /// A cursor over a part of `source`.
    pub fn new(source: &'a Arc<SourceFile>, part: &'a str) -> Self {
        let mut reader = Reader::from_str(part);
        let config = reader.config_mut();
        config.allow_dangling_amp = true;
        // End tags are matched here, where the place of the start tag is known.
        config.check_end_names = false;
        config.allow_unmatched_ends = true;
        let start = part.as_ptr().addr() - source.text.as_ptr().addr();
        Self { source, attributes: Vec::new(), reader, start, open: Vec::new(), empty: false }
    }

    /// Enters the next child of the innermost open element. If there is none, leaves that element.
    pub fn child(&mut self) -> Result<Option<Tag<'a>>, Fatal> {
        self.advance(None)
    }

    /// Leaves the innermost open element, and returns the text that was left in it.
    pub fn finish(&mut self) -> Result<CompactString, Fatal> {
        let (depth, mut text) = (self.open.len(), String::new());
        while self.open.len() >= depth {
            self.advance(Some(&mut text))?;
        }
        Ok(unescape(text.trim()))
    }

    /// Removes an attribute of the tag that was returned last.
    pub fn take(&mut self, name: &str) -> Option<Attribute> {
        let index = self.attributes.iter().position(|attribute| attribute.name == name)?;
        Some(self.attributes.remove(index))
    }

    /// How many bytes of the source have been read.
    pub fn position(&self) -> u32 {
        self.start as u32 + self.reader.buffer_position() as u32
    }

    /// A diagnostic about a part of this file.
    pub fn diagnostic(&self, severity: Severity, span: Span, message: String, help: &str) -> Diagnostic {
        let place = Place { source: self.source.clone(), span };
        Diagnostic::new(severity, message, place).with_help((!help.is_empty()).then(|| help.to_owned()))
    }

    #[cold]
    pub fn fatal(&self, span: Span, message: String, help: &str) -> Fatal {
        Box::new(self.diagnostic(Severity::Error, span, message, help))
    }

    fn advance(&mut self, mut text: Option<&mut String>) -> Result<Option<Tag<'a>>, Fatal> {
        if std::mem::take(&mut self.empty) {
            self.open.pop();
            return Ok(None);
        }
        self.reader.config_mut().trim_text_start = text.is_none();
        loop {
            let event = self.reader.read_event().map_err(|error| {
                let span = self.character(self.start + self.reader.error_position() as usize);
                let help = "look for a missing quote or `>` from here on";
                self.fatal(span, format!("this is not well-formed XML ({error})"), help)
            })?;
            match (event, &mut text) {
                (Event::Start(tag), _) => return self.enter(&tag, false).map(Some),
                (Event::Empty(tag), _) => return self.enter(&tag, true).map(Some),
                (Event::End(tag), _) => return self.leave(tag.name().0).map(|()| None),
                (Event::Eof, _) => {
                    return self.open.last().map_or(Ok(None), |tag| {
                        let message = format!("the file ends before this `<{}>` is closed", tag.name);
                        Err(self.fatal(tag.span, message, &format!("add `</{}>`", tag.name)))
                    });
                }
                (Event::Text(part), Some(text)) => text.push_str(&part),
                (Event::CData(part), Some(text)) => text.push_str(&part.replace('&', "&amp;")),
                (Event::GeneralRef(name), Some(text)) => text.extend(["&", &name, ";"]),
                _ => {}
            }
        }
    }

    fn enter(&mut self, start: &BytesStart, empty: bool) -> Result<Tag<'a>, Fatal> {
        let span = self.span(start.name().0);
        let tag = Tag { name: &self.source.text[span.start as usize..span.end as usize], span };
        if tag.name.is_empty() || tag.name.contains(['<', '"', '\'', '=', '/']) {
            let help = "write a name directly after `<`, and close the tag with `>`";
            return Err(self.fatal(span, "this tag has no valid name".into(), help));
        }
        // `<root>` and `<BehaviorTree>` are not nodes.
        if self.open.len() >= limits::DEPTH + 2 {
            let message = format!("elements are nested more than {} deep, which is the limit", limits::DEPTH);
            return Err(self.fatal(span, message, "flatten the tree"));
        }
        self.attributes.clear();
        if start.len() > tag.name.len() {
            self.read_attributes(start, tag)?;
        }
        self.open.push(tag);
        self.empty = empty;
        Ok(tag)
    }

    fn read_attributes(&mut self, start: &BytesStart, tag: Tag) -> Result<(), Fatal> {
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| self.bad_attribute(tag, &error))?;
            let name = attribute.key.0;
            let span = Span { start: self.span(name).start, end: self.span(&attribute.value).end + 1 };
            if self.attributes.len() == limits::ATTRIBUTES {
                let limit = limits::ATTRIBUTES;
                let message =
                    format!("`<{}>` has more than {limit} attributes, which is the limit", tag.name);
                return Err(self.fatal(tag.span, message, ""));
            }
            if self.attributes.iter().any(|earlier| earlier.name == name) {
                return Err(self.fatal(span, format!("`<{}>` has `{name}` twice", tag.name), "remove one"));
            }
            self.attributes.push(Attribute { name: name.into(), value: unescape(&attribute.value), span });
        }
        Ok(())
    }

    fn bad_attribute(&self, tag: Tag, error: &AttrError) -> Fatal {
        let (at, what) = match *error {
            AttrError::ExpectedName(at) | AttrError::Duplicated(at, _) => {
                (at, "has a missing or repeated name")
            }
            AttrError::ExpectedEq(at) => (at, "has no `=`"),
            AttrError::ExpectedValue(at) => (at, "has no value"),
            AttrError::UnquotedValue(at) => (at, "has no quotes around its value"),
            AttrError::ExpectedQuote(at, _) => (at, "has no closing quote"),
        };
        let message = format!("an attribute of `<{}>` {what}", tag.name);
        let help = "write each as name=\"value\", and close the tag with `>` or `/>`";
        self.fatal(self.character(tag.span.start as usize + at), message, help)
    }

    fn leave(&mut self, name: &str) -> Result<(), Fatal> {
        match self.open.pop() {
            Some(tag) if tag.name == name => Ok(()),
            Some(tag) => {
                let (line, _) = Place { source: self.source.clone(), span: tag.span }.line_column();
                let message =
                    format!("`</{name}>` comes while `<{}>` of line {line} is still open", tag.name);
                let help = format!("close that with `</{}>`, or end its tag with `/>`", tag.name);
                Err(self.fatal(self.span(name), message, &help))
            }
            None => Err(self.fatal(self.span(name), format!("`</{name}>` has no start tag"), "remove it")),
        }
    }

    /// The span of a slice of the source, which is what the reader returns.
    fn span(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.source.text.as_ptr().addr();
        Span { start: start as u32, end: (start + part.len()) as u32 }
    }

    /// The span of the character that contains the byte `at`.
    fn character(&self, at: usize) -> Span {
        let text = &self.source.text;
        let start = (0..=at).rfind(|at| text.is_char_boundary(*at)).unwrap_or_default();
        let length = text[start..].chars().next().map_or(0, char::len_utf8);
        Span { start: start as u32, end: (start + length) as u32 }
    }
}

/// Replaces entities and line ends. An `&` that starts no entity stays, as in `a && b`.
fn unescape(raw: &str) -> CompactString {
    if !raw.bytes().any(|byte| byte == b'&' || byte == b'\r') {
        return raw.into();
    }
    let raw = raw.replace("\r\n", "\n");
    let mut pieces = raw.split('&');
    let mut text = CompactString::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(';').map_or(0, |at| at + 1));
        let entity = format!("&{name}");
        text.push_str(quick_xml::escape::unescape(&entity).as_deref().unwrap_or(&entity));
        text.push_str(rest);
    }
    text
}
