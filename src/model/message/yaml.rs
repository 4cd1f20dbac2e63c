//! Parses YAML into a small tree of nodes with source positions.

use std::fmt;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, ensure};
use foldhash::{HashMap, HashSet};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};

use super::placeholders::Placeholders;
use crate::model::value::Path;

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
}

impl Position {
    /// An error that starts with this position.
    pub fn error(self, problem: impl fmt::Display) -> Error {
        anyhow!("at line {}, column {} of the YAML: {problem}", self.line, self.column)
    }
}

impl From<&Marker> for Position {
    fn from(marker: &Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1 }
    }
}

/// Reads one document; `None` if there is only whitespace and comments.
pub(crate) fn read(text: &str) -> Result<Option<YamlNode>> {
    check_length(text)?;
    YamlReader::new(text, None).document()
}

/// Like [`read`], but a `{key}` that is not quoted becomes a [`YamlKind::Reference`].
pub(crate) fn read_with_references(text: &str) -> Result<Option<YamlNode>> {
    check_length(text)?;
    let placeholders = Placeholders::for_text(text)?;
    YamlReader::new(&placeholders.hide(text), Some(&placeholders)).document()
}

/// The advice for `name:value`, which YAML reads as one scalar.
pub(super) fn missing_space(word: &str) -> String {
    format!("YAML needs a space after a colon; write `{}`", word.replacen(':', ": ", 1))
}

fn check_length(text: &str) -> Result<()> {
    ensure!(text.len() <= MAX_LENGTH, "YAML may have at most {MAX_LENGTH} bytes; this has {}", text.len());
    // The parser would treat it as the end of the text.
    ensure!(!text.contains('\0'), "YAML cannot have a NUL character; remove it");
    Ok(())
}

struct Anchor {
    node: YamlNode,
    /// Its nodes and bytes of text.
    size: usize,
    /// Its levels of lists and maps.
    height: usize,
}

struct YamlReader<'a> {
    events: Parser<'a, StrInput<'a>>,
    placeholders: Option<&'a Placeholders>,
    anchors: HashMap<usize, Anchor>,
    /// The nodes and bytes of text so far, and how many of them came from aliases.
    size: usize,
    expansion: usize,
    /// The greatest depth reached inside the node being read.
    deepest: usize,
}

impl<'a> YamlReader<'a> {
    fn new(text: &'a str, placeholders: Option<&'a Placeholders>) -> Self {
        let events = Parser::new_from_str(text);
        Self { events, placeholders, anchors: HashMap::default(), size: 0, expansion: 0, deepest: 0 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        let event = self.events.next().ok_or_else(|| anyhow!("the YAML ends too early"))?;
        event.map_err(|error| {
            // The parser looks ahead, so it can hit its own, higher limit before ours is reached.
            if error.info() == "recursion limit exceeded" {
                return too_deep(error.marker().into());
            }
            let advice = "check the brackets and commas, and put a string that has punctuation in quotes";
            Position::from(error.marker()).error(format!("{}; {advice}", error.info()))
        })
    }

    fn document(mut self) -> Result<Option<YamlNode>> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => {
                    return Ok(root.filter(|root: &YamlNode| !matches!(root.kind, YamlKind::Empty)));
                }
                (Event::DocumentStart(_), span) if root.is_some() => {
                    return Err(Position::from(&span.start).error("a second document starts; remove it"));
                }
                (Event::DocumentStart(_), _) => root = self.node(0)?,
                _ => {}
            }
        }
    }

    /// The next node, inside `depth` lists and maps; `None` at the end of one of those.
    fn node(&mut self, depth: usize) -> Result<Option<YamlNode>> {
        let (event, span) = self.next()?;
        let at = Position::from(&span.start);
        let (size, deepest) = (self.size, std::mem::replace(&mut self.deepest, depth));
        let (kind, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                self.size += text.len();
                let quoted = has_string_tag(tag.as_deref(), at)? || style != ScalarStyle::Plain;
                let empty = !quoted && (text.is_empty() || span.is_empty());
                (if empty { YamlKind::Empty } else { self.scalar(&text, quoted, at)? }, anchor)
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
        let node = YamlNode { kind, at };
        if anchor != 0 {
            let (size, height) = (self.size - size, self.deepest - depth);
            self.anchors.insert(anchor, Anchor { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest);
        Ok(Some(node))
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

    fn alias(&mut self, anchor: usize, depth: usize, at: Position) -> Result<YamlKind> {
        let anchor =
            self.anchors.get(&anchor).ok_or_else(|| at.error("an alias cannot be inside its own anchor"))?;
        let (kind, height) = (anchor.node.kind.clone(), anchor.height);
        self.size += anchor.size;
        self.expansion += anchor.size;
        if self.expansion > MAX_EXPANSION {
            return Err(at.error(format!("aliases may add at most {MAX_EXPANSION} values and bytes of text")));
        }
        self.check_depth(depth + height, at).map(|()| kind)
    }

    fn list(&mut self, depth: usize, at: Position) -> Result<YamlKind> {
        self.check_depth(depth, at)?;
        std::iter::from_fn(|| self.node(depth).transpose()).collect::<Result<_>>().map(YamlKind::List)
    }

    fn map(&mut self, depth: usize, at: Position) -> Result<YamlKind> {
        self.check_depth(depth, at)?;
        let (mut fields, mut names) = (Vec::new(), HashSet::default());
        while let Some(YamlNode { kind, at }) = self.node(depth)? {
            let (YamlKind::Plain(name) | YamlKind::Quoted(name)) = kind else {
                return Err(at.error("a field's name is missing; write `name: value`"));
            };
            let key = YamlKey { name, at };
            let value = self.node(depth)?.unwrap_or(YamlNode { kind: YamlKind::Empty, at });
            if matches!(value.kind, YamlKind::Empty) && key.name.contains(':') {
                return Err(key.at.error(missing_space(&key.name)));
            }
            if !names.insert(key.name.clone()) {
                return Err(key.at.error(format!("the field `{}` is given twice; remove one", key.name)));
            }
            fields.push((key, value));
        }
        Ok(YamlKind::Map(fields.into()))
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
