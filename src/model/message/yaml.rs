//! Parses YAML into a small tree of nodes with source positions.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};

use super::compose::{Composer, NodeComposer, ValueComposer};
use super::placeholders::Placeholders;
use crate::model::value::{Path, Value};

/// The maximum size of a document, in bytes.
pub(crate) const MAX_LENGTH: usize = 4 * 1024 * 1024;
/// The maximum nesting depth of lists and maps, with aliases expanded.
pub(super) const MAX_DEPTH: usize = 64;
/// The maximum that aliases may add in total, counting nodes and bytes of text.
const MAX_EXPANSION: usize = 1_000_000;

/// A place in the text. Both numbers count from 1, and columns are in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}

/// A YAML value. Cloning one copies no strings and no children.
#[derive(Clone, Debug)]
pub(crate) struct YamlNode {
    pub kind: YamlKind,
    pub at: Position,
}

#[derive(Clone, Debug)]
pub(crate) enum YamlKind {
    /// Nothing was written, as after `name:`.
    Empty,
    /// A scalar without quotes, which may be a number or a boolean.
    Plain(Arc<str>),
    /// A scalar that is a string: quoted, a block, or tagged `!!str`.
    Quoted(Arc<str>),
    /// The key of a `{key}`. Only [`read_with_references`] creates these.
    Reference(Arc<str>),
    List(Arc<[YamlNode]>),
    /// In the order written; no two keys are the same.
    Map(Arc<[(YamlKey, YamlNode)]>),
}

/// The name of a map's field.
#[derive(Clone, Debug)]
pub(crate) struct YamlKey {
    pub name: Arc<str>,
    pub at: Position,
}

impl YamlNode {
    /// The text of a scalar, quoted or not.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            YamlKind::Plain(text) | YamlKind::Quoted(text) => Some(text),
            _ => None,
        }
    }

    /// Whether it is YAML's null, which can also be written as nothing.
    pub fn is_null(&self) -> bool {
        match &self.kind {
            YamlKind::Plain(word) => ["null", "Null", "NULL", "~"].contains(&&**word),
            kind => matches!(kind, YamlKind::Empty),
        }
    }
}

impl Position {
    /// An error that starts with this position.
    pub fn error(self, problem: impl fmt::Display) -> Error {
        anyhow!("at line {}, column {} of the YAML: {problem}", self.line, self.column)
    }
}

/// Reads one document; `None` if there is only whitespace and comments.
pub(crate) fn read(text: &str) -> Result<Option<YamlNode>> {
    check_length(text)?;
    compose(text, None, NodeComposer)
}

/// Like [`read`], but gives a value with no type, and needs far less memory.
pub(super) fn read_value(text: &str) -> Result<Option<Value>> {
    check_length(text)?;
    compose(text, None, ValueComposer::default())
}

/// Like [`read_value`], for a file that other programs may write: `null` is an error, and not a string.
pub(crate) fn read_data(text: &str) -> Result<Option<Value>> {
    check_length(text)?;
    compose(text, None, ValueComposer::refusing_null())
}

/// Like [`read`], but a `{key}` that is not quoted becomes a [`YamlKind::Reference`].
pub(crate) fn read_with_references(text: &str) -> Result<Option<YamlNode>> {
    check_length(text)?;
    let placeholders = Placeholders::for_text(text)?;
    compose(&placeholders.hide(text), Some(&placeholders), NodeComposer)
}

/// The parser keeps every token of a list or map in brackets that could turn out to be a key, at about
/// 100 bytes each. One that follows this marker on the same line cannot be a key.
const DOCUMENT_START: &str = "--- ";
/// The length of the longest key that YAML allows there. A shorter text is read as it is.
const MAX_KEY_LENGTH: usize = 1024;

fn compose<C: Composer>(
    text: &str,
    placeholders: Option<&Placeholders>,
    composer: C,
) -> Result<Option<C::Node>> {
    let body = text.trim_start_matches([' ', '\n']);
    let line_start = text[..text.len() - body.len()].rfind('\n').map_or(0, |end| end + 1);
    let (before, rest) = text.split_at(line_start);
    let marked = (text.len() > MAX_KEY_LENGTH && body.starts_with(['[', '{']))
        .then(|| [before, DOCUMENT_START, rest].concat());
    let reader = YamlReader {
        events: Parser::new_from_str(marked.as_deref().unwrap_or(text)),
        text,
        marked_line: marked.is_some().then(|| before.matches('\n').count() + 1),
        placeholders,
        composer,
        anchors: HashMap::default(),
        size: 0,
        expansion: 0,
        deepest: 0,
    };
    reader.document()
}

/// The advice for `name:value`, which YAML reads as one scalar.
pub(super) fn missing_space(word: &str) -> String {
    format!("YAML needs a space after a colon; write `{}`", word.replacen(':', ": ", 1))
}

/// The likely fix for a syntax error on this line. The parser may notice one a line after its cause.
fn syntax_advice(text: &str, line: usize) -> String {
    for (text, number) in text.lines().zip(1..=line).skip(line.saturating_sub(2)) {
        if text.trim_start_matches(' ').starts_with('\t') {
            return format!("line {number} is indented with a tab, so use spaces instead");
        }
        if text.contains(":\u{a0}") || text.trim_start_matches([' ', '-']).starts_with('\u{a0}') {
            return format!("line {number} has a no-break space, so type it again as a plain one");
        }
    }
    "check the brackets and commas, and put a string that has punctuation in quotes".into()
}

fn check_length(text: &str) -> Result<()> {
    ensure!(text.len() <= MAX_LENGTH, "YAML may have at most {MAX_LENGTH} bytes; this has {}", text.len());
    // The parser would treat it as the end of the text.
    ensure!(!text.contains('\0'), "YAML cannot have a NUL character; remove it");
    Ok(())
}

/// A node that was just read. A scalar is composed later, since it may be a key.
#[derive(Clone)]
enum ReadNode<N> {
    Scalar(YamlKind),
    Composed(N),
}

struct Anchor<N> {
    node: ReadNode<N>,
    /// Its nodes and bytes of text.
    size: usize,
    /// Its levels of lists and maps.
    height: usize,
}

struct YamlReader<'a, C: Composer> {
    events: Parser<'a, StrInput<'a>>,
    text: &'a str,
    placeholders: Option<&'a Placeholders>,
    /// The line that [`DOCUMENT_START`] was put on.
    marked_line: Option<usize>,
    composer: C,
    anchors: HashMap<usize, Anchor<C::Node>>,
    /// The nodes and bytes of text so far, and how many of them came from aliases.
    size: usize,
    expansion: usize,
    /// The greatest depth reached inside the node being read.
    deepest: usize,
}

impl<'a, C: Composer> YamlReader<'a, C> {
    fn position(&self, marker: &Marker) -> Position {
        let added = if self.marked_line == Some(marker.line()) { DOCUMENT_START.len() } else { 0 };
        Position { line: marker.line(), column: marker.col().saturating_sub(added) + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        let event = self.events.next().ok_or_else(|| anyhow!("the YAML ends too early"))?;
        event.map_err(|error| {
            // The parser looks ahead, so it can hit its own, higher limit before ours is reached.
            if error.info() == "recursion limit exceeded" {
                return too_deep(self.position(error.marker()));
            }
            let advice = syntax_advice(self.text, error.marker().line());
            self.position(error.marker()).error(format!("{}; {advice}", error.info()))
        })
    }

    fn document(mut self) -> Result<Option<C::Node>> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => {
                    let root = root.filter(|root| !matches!(root, (ReadNode::Scalar(YamlKind::Empty), _)));
                    return root.map(|root| self.composed(root)).transpose();
                }
                (Event::DocumentStart(_), span) if root.is_some() => {
                    return Err(self.position(&span.start).error("a second document starts; remove it"));
                }
                (Event::DocumentStart(_), _) => root = self.node(0)?,
                _ => {}
            }
        }
    }

    fn composed(&mut self, (node, at): (ReadNode<C::Node>, Position)) -> Result<C::Node> {
        match node {
            ReadNode::Scalar(kind) => self.composer.scalar(YamlNode { kind, at }),
            ReadNode::Composed(node) => Ok(C::moved(node, at)),
        }
    }

    /// The next node, inside `depth` lists and maps; `None` at the end of one of those.
    fn node(&mut self, depth: usize) -> Result<Option<(ReadNode<C::Node>, Position)>> {
        let (event, span) = self.next()?;
        let at = self.position(&span.start);
        let (size, deepest) = (self.size, std::mem::replace(&mut self.deepest, depth));
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.size += text.len();
                let quoted = has_string_tag(tag.as_deref(), at)? || style != ScalarStyle::Plain;
                let empty = !quoted && (text.is_empty() || span.is_empty());
                (
                    ReadNode::Scalar(if empty { YamlKind::Empty } else { self.scalar(&text, quoted, at)? }),
                    anchor,
                )
            }
            Event::SequenceStart(anchor, None) => (self.list(depth + 1, at)?, anchor),
            Event::MappingStart(anchor, None) => (self.map(depth + 1, at)?, anchor),
            Event::SequenceStart(..) | Event::MappingStart(..) => return Err(at.error("remove this tag")),
            Event::Alias(anchor) => (self.alias(anchor, depth, at)?, 0),
            _ => {
                self.deepest = deepest;
                return Ok(None);
            }
        };
        self.size += 1;
        if anchor != 0 {
            let (size, height) = (self.size - size, self.deepest - depth);
            self.anchors.insert(anchor, Anchor { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest);
        Ok(Some((node, at)))
    }

    fn check_depth(&mut self, depth: usize, at: Position) -> Result<()> {
        self.deepest = depth;
        match depth <= MAX_DEPTH {
            true => Ok(()),
            false => Err(too_deep(at)),
        }
    }

    fn scalar(&self, text: &str, quoted: bool, at: Position) -> Result<YamlKind> {
        let restored = self.placeholders.and_then(|placeholders| placeholders.restore(text));
        Ok(match restored {
            None if quoted => YamlKind::Quoted(text.into()),
            None => YamlKind::Plain(text.into()),
            Some(text) if quoted => YamlKind::Quoted(text.into()),
            Some(text) => match Path::in_braces(&text) {
                Some(key) => YamlKind::Reference(key.into()),
                None if text.contains(":{") => return Err(at.error(missing_space(&text))),
                None => {
                    let advice = "build the string in a script, or put it in quotes to keep the braces";
                    return Err(
                        at.error(format!("a reference must be a whole value, unlike in `{text}`; {advice}"))
                    );
                }
            },
        })
    }

    fn alias(&mut self, anchor: usize, depth: usize, at: Position) -> Result<ReadNode<C::Node>> {
        let anchor =
            self.anchors.get(&anchor).ok_or_else(|| at.error("an alias cannot be inside its own anchor"))?;
        let (node, height) = (anchor.node.clone(), anchor.height);
        self.size += anchor.size;
        self.expansion += anchor.size;
        if self.expansion > MAX_EXPANSION {
            return Err(at.error(format!("aliases may add at most {MAX_EXPANSION} values and bytes of text")));
        }
        self.check_depth(depth + height, at).map(|()| node)
    }

    fn list(&mut self, depth: usize, at: Position) -> Result<ReadNode<C::Node>> {
        self.check_depth(depth, at)?;
        let mut items = Vec::new();
        while let Some(item) = self.node(depth)? {
            items.push(self.composed(item)?);
        }
        Ok(ReadNode::Composed(self.composer.list(items, at)))
    }

    fn map(&mut self, depth: usize, at: Position) -> Result<ReadNode<C::Node>> {
        self.check_depth(depth, at)?;
        let (mut fields, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::default());
        while let Some((key, at)) = self.node(depth)? {
            let is_merge = matches!(&key, ReadNode::Scalar(YamlKind::Plain(name)) if &**name == "<<");
            let ReadNode::Scalar(YamlKind::Plain(name) | YamlKind::Quoted(name)) = key else {
                return Err(at.error("a field's name is missing; write `name: value`"));
            };
            let value = self.node(depth)?.unwrap_or((ReadNode::Scalar(YamlKind::Empty), at));
            if matches!(value.0, ReadNode::Scalar(YamlKind::Empty)) && name.contains(':') {
                return Err(at.error(missing_space(&name)));
            }
            if !names.insert(name.clone()) {
                return Err(at.error(format!("the field `{name}` is given twice; remove one")));
            }
            let value = self.composed(value).with_context(|| format!("field `{name}`"))?;
            if !is_merge {
                fields.push((YamlKey { name, at }, value));
                continue;
            }
            for map in C::items(&value).unwrap_or_else(|| vec![value]) {
                let advice = || at.error("`<<` takes a map or a list of maps, as in `<<: *defaults`");
                merged.extend(C::fields(&map, at).ok_or_else(advice)?);
            }
        }
        // A map's own field wins over a merged one, and then the first that is merged.
        merged.retain(|(key, _)| names.insert(key.name.clone()));
        fields.splice(..0, merged);
        Ok(ReadNode::Composed(self.composer.map(fields, at)))
    }
}

fn too_deep(at: Position) -> Error {
    at.error(format!("lists and maps may nest at most {MAX_DEPTH} deep"))
}

fn has_string_tag(tag: Option<&Tag>, at: Position) -> Result<bool> {
    match tag {
        None => Ok(false),
        Some(tag) if tag.is_yaml_core_schema() && tag.suffix == "str" => Ok(true),
        Some(_) => {
            Err(at
                .error("`!` starts a tag, and only `!!str` is known; remove it, or put the string in quotes"))
        }
    }
}
