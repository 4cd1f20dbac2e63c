//! Parses one file into a [`Document`].

use std::path::Path;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::cursor::{Fatal, Tag, XmlCursor};
use super::{
    Attribute, CONDITIONS, Document, Element, ElementId, NodeKind, TreeDefinition, limits, models, version3,
};
use crate::model::diagnostic::{Diagnostic, Severity, SourceFile, Span, did_you_mean};
use crate::model::resources::Resources;
use crate::model::value::PortValue;

/// The result of parsing one file.
pub(super) struct Parsed {
    pub document: Document,
    /// Every tree by ID, including those that are not in `document` because they have errors.
    pub trees: HashMap<CompactString, ParsedTree>,
    pub includes: Vec<Include>,
    /// Sorted by position in the file.
    pub diagnostics: Vec<Diagnostic>,
    /// Whether it is XML of another kind, such as a launch file.
    pub is_other_format: bool,
}

/// An index in a document's `trees`, or the errors that kept the tree out of them.
pub(super) type ParsedTree = Result<usize, Arc<[Diagnostic]>>;

/// An `<include>`.
pub(super) struct Include {
    pub path: Attribute,
    pub package: Option<Attribute>,
}

/// A `<BehaviorTree>` that has not been checked for errors yet.
struct PendingTree {
    definition: TreeDefinition,
    /// The byte after its end tag.
    end: u32,
}

struct XmlParser<'a> {
    cursor: XmlCursor<'a>,
    document: Document,
    pending_trees: Vec<PendingTree>,
    includes: Vec<Include>,
    diagnostics: Vec<Diagnostic>,
    reported: usize,
    format: Option<Attribute>,
    is_other_format: bool,
}

/// Reads a file. An error inside a tree rejects that tree; malformed XML rejects every tree of the file.
pub(super) fn parse(source: SourceFile) -> Parsed {
    let source = Arc::new(source);
    let mut parser = XmlParser {
        cursor: XmlCursor::new(&source, &source.text),
        document: Document::empty(source.clone()),
        pending_trees: Vec::new(),
        includes: Vec::new(),
        diagnostics: Vec::new(),
        reported: 0,
        format: None,
        is_other_format: false,
    };
    let fatal = parser.read_file().err();
    match &fatal {
        Some(fatal) => parser.find_later_trees(fatal),
        None => {
            let ids = parser.pending_trees.iter().map(|draft| draft.definition.id.as_str()).collect();
            version3::apply(&mut parser.document, parser.format.as_ref(), &ids, &mut parser.diagnostics);
        }
    }
    parser.finish(fatal)
}

impl XmlParser<'_> {
    fn read_file(&mut self) -> Result<(), Fatal> {
        const STRUCTURE: &str = "a tree file is <root BTCPP_format=\"4\"> around <BehaviorTree> elements";
        let Some(root) = self.cursor.child()? else {
            return Err(self.cursor.fatal(
                Span::default(),
                "this file contains no XML element".into(),
                STRUCTURE,
            ));
        };
        self.format = self.cursor.take("BTCPP_format");
        self.is_other_format = self.format.is_none() && root.name != "BehaviorTree";
        if root.name != "root" {
            let message = format!("the outermost element is `<{}>`, not `<root>`", root.name);
            return Err(self.cursor.fatal(root.span, message, STRUCTURE));
        }
        self.document.main_tree = self.cursor.take("main_tree_to_execute").filter(|id| !id.value.is_empty());
        self.document.is_library = self.read_flag("_library")?;
        self.warn_of_ignored(root, &["_library", "BTCPP_format", "main_tree_to_execute"])?;
        // Other formats have a `<root>` too, but a malformed file cannot be recognised as one of them.
        let mut is_other_format = std::mem::take(&mut self.is_other_format);
        while let Some(tag) = self.cursor.child()? {
            match tag.name {
                "BehaviorTree" => self.read_tree(tag)?,
                "include" => self.read_include(tag)?,
                "TreeNodesModel" => {
                    self.document.models.extend(models::read(&mut self.cursor, &mut self.diagnostics)?);
                }
                other => {
                    let help = did_you_mean(other, ["BehaviorTree", "include", "TreeNodesModel"]);
                    let message = format!("`<{other}>` is unknown as a child of `<root>`, so it is ignored");
                    is_other_format &= help.is_none();
                    self.report(Severity::Warning, tag.span, message, help.as_deref().unwrap_or_default())?;
                    self.cursor.finish()?;
                    continue;
                }
            }
            is_other_format = false;
        }
        self.is_other_format = is_other_format;
        self.cursor.child()?.map_or(Ok(()), |tag| {
            let message = format!("`<{}>` comes after the end of `<root>`", tag.name);
            Err(self.cursor.fatal(tag.span, message, "move it inside"))
        })
    }

    fn read_include(&mut self, tag: Tag) -> Result<(), Fatal> {
        match self.cursor.take("path") {
            Some(path) => self.includes.push(Include { path, package: self.cursor.take("ros_pkg") }),
            None => self.error(tag.span, "`<include>` has no `path`".into(), "add path=\"file.xml\"")?,
        }
        self.warn_of_ignored(tag, &["path", "ros_pkg"])?;
        self.cursor.finish().map(drop)
    }

    /// Warns of the attributes that are left of `tag`, if they look like `known` ones or like a node's settings.
    fn warn_of_ignored(&mut self, tag: Tag, known: &[&str]) -> Result<(), Fatal> {
        for other in std::mem::take(&mut self.cursor.attributes) {
            let is_of_node = CONDITIONS.contains(&other.name.as_str()) && !other.value.is_empty();
            let help = did_you_mean(&other.name, known.iter().copied())
                .or_else(|| is_of_node.then(|| "put it on a node".into()));
            if let Some(help) = help {
                let message = format!("`{}` is not an attribute of `<{}>`", other.name, tag.name);
                self.report(Severity::Warning, other.span, message, &help)?;
            }
        }
        Ok(())
    }

    fn read_resources(&mut self) -> Result<Option<Resources>, Fatal> {
        let Some(given) = self.cursor.take("_resources") else { return Ok(None) };
        match Resources::parse(&given.value) {
            Ok(resources) => Ok(Some(resources)),
            Err(error) => {
                let help = "separate the names with `;`, or leave the attribute out to hold everything";
                self.report(Severity::Error, given.span, format!("`_resources`: {error}"), help)
                    .map(|()| None)
            }
        }
    }

    fn read_flag(&mut self, name: &str) -> Result<bool, Fatal> {
        let Some(given) = self.cursor.take(name).filter(|it| !it.value.is_empty()) else {
            return Ok(false);
        };
        bool::from_value(&given.value.as_str().into()).or_else(|error| {
            self.error(given.span, format!("`{name}`: {error}"), "write true or false").map(|()| false)
        })
    }

    fn read_tree(&mut self, tag: Tag) -> Result<(), Fatal> {
        let id = self.cursor.take("ID").map(|id| id.value).unwrap_or_default();
        let cleanup = self.cursor.take("_cleanup").filter(|cleanup| !cleanup.value.is_empty());
        let resources = self.read_resources()?;
        let is_durable = self.read_flag("_durable")?;
        self.warn_of_ignored(tag, &["_cleanup", "_durable", "_resources", "ID"])?;
        let root = ElementId(self.document.elements.len() as u32);
        let (index, span) = (self.pending_trees.len(), tag.span);
        self.pending_trees.push(PendingTree {
            definition: TreeDefinition { id, cleanup, resources, is_durable, root, span },
            end: u32::MAX,
        });

        let (mut open, mut children) = (Vec::new(), 0);
        loop {
            if let Some(tag) = self.cursor.child()? {
                children += usize::from(open.is_empty());
                open.push(self.document.elements.len());
                self.read_node(tag)?;
            } else if let Some(closed) = open.pop() {
                self.document.elements[closed].end = self.document.elements.len() as u32;
            } else {
                break;
            }
        }
        self.pending_trees[index].end = self.cursor.position();
        if children == 1 {
            return Ok(());
        }
        let message = format!("`<BehaviorTree>` needs exactly one child, and has {children}");
        let help = if children == 0 { "add a node" } else { "put them in a control node such as <Sequence>" };
        self.error(span, message, help)
    }

    fn read_node(&mut self, tag: Tag) -> Result<(), Fatal> {
        let explicit = NodeKind::from_tag(tag.name);
        let (id, span) = match explicit.map(|_| self.cursor.take("ID").filter(|id| !id.value.is_empty())) {
            Some(Some(id)) => (id.value, id.span),
            Some(None) => {
                let message = format!("`<{}>` has no `ID`", tag.name);
                self.error(tag.span, message, "add ID=\"...\" with the name of the node type or tree")?;
                (CompactString::default(), tag.span)
            }
            None => (tag.name.into(), tag.span),
        };
        let all = &mut self.document.attributes;
        let first = all.len() as u32;
        // An attribute in a namespace belongs to an editor.
        all.extend(self.cursor.attributes.drain(..).filter(|a| !a.name.contains(':') && a.name != "xmlns"));
        let attributes = first..all.len() as u32;
        self.document.elements.push(Element { id, explicit, span, attributes, end: 0 });
        Ok(())
    }

    /// Records the IDs of the trees after malformed XML, so that they count as broken and not as unknown.
    fn find_later_trees(&mut self, fatal: &Diagnostic) {
        let source = self.cursor.source;
        let after = self.pending_trees.last().map_or(0, |draft| draft.definition.span.end).max(start(fatal));
        for (at, _) in source.text.match_indices("<BehaviorTree").filter(|(at, _)| *at as u32 + 1 >= after) {
            let rest = &source.text[at..];
            let length = rest[1..].find('<').map_or(rest.len(), |next| next + 1);
            let mut cursor = XmlCursor::new(source, &rest[..length]);
            if let (Ok(Some(tag)), Some(id)) = (cursor.child(), cursor.take("ID")) {
                let definition = TreeDefinition {
                    id: id.value,
                    cleanup: None,
                    resources: None,
                    is_durable: false,
                    root: ElementId(0),
                    span: tag.span,
                };
                self.pending_trees.push(PendingTree { definition, end: u32::MAX });
            }
        }
    }

    fn finish(mut self, fatal: Option<Fatal>) -> Parsed {
        let pending_trees = self.take_unique_trees(fatal.is_none());
        let fatal: Option<Arc<[Diagnostic]>> = fatal.map(|fatal| Arc::from([*fatal]));
        self.diagnostics.extend(fatal.iter().flat_map(|fatal| fatal.iter().cloned()));
        self.diagnostics.sort_by_key(start);
        let mut trees = HashMap::default();
        for PendingTree { definition, end } in pending_trees {
            let errors = fatal.clone().or_else(|| {
                let first =
                    self.diagnostics.partition_point(|diagnostic| start(diagnostic) < definition.span.start);
                let inside =
                    self.diagnostics[first..].iter().take_while(|diagnostic| start(diagnostic) < end);
                let errors: Vec<_> = inside.filter(|diagnostic| diagnostic.is_error()).cloned().collect();
                (!errors.is_empty()).then(|| errors.into())
            });
            trees.insert(definition.id.clone(), errors.clone().map_or(Ok(self.document.trees.len()), Err));
            self.document.trees.extend(errors.is_none().then_some(definition));
        }
        let Self { document, includes, diagnostics, is_other_format, .. } = self;
        Parsed { document, trees, includes, diagnostics, is_other_format }
    }

    /// Takes the pending trees, without those that have no ID or that a later tree replaces.
    fn take_unique_trees(&mut self, report: bool) -> Vec<PendingTree> {
        let mut pending_trees = std::mem::take(&mut self.pending_trees);
        if let [PendingTree { definition: only, .. }] = &mut pending_trees[..]
            && only.id.is_empty()
        {
            let name = &self.cursor.source.name;
            only.id = Path::new(name).file_name().map_or("tree".into(), |name| name.to_string_lossy().into());
        }
        let mut seen = foldhash::HashSet::default();
        pending_trees.reverse();
        pending_trees.retain(|PendingTree { definition: TreeDefinition { id, span, .. }, .. }| {
            let (severity, message) = match id.as_str() {
                "" => (Severity::Error, "this tree has no `ID`, and is not the only tree in the file".into()),
                _ if seen.insert(id.clone()) => return true,
                _ => (
                    Severity::Warning,
                    format!("a later tree in this file also has the ID `{id}`, and replaces this one"),
                ),
            };
            let help = "give each tree a unique ID";
            self.diagnostics.extend(report.then(|| self.cursor.diagnostic(severity, *span, message, help)));
            false
        });
        pending_trees.reverse();
        pending_trees
    }

    fn error(&mut self, span: Span, message: String, help: &str) -> Result<(), Fatal> {
        self.report(Severity::Error, span, message, help)
    }

    fn report(&mut self, severity: Severity, span: Span, message: String, help: &str) -> Result<(), Fatal> {
        self.reported += 1;
        if self.reported > limits::DIAGNOSTICS {
            let message = format!(
                "this file has more than {} errors and warnings; the rest is not read",
                limits::DIAGNOSTICS
            );
            return Err(self.cursor.fatal(span, message, "fix the earlier ones first"));
        }
        self.diagnostics.push(self.cursor.diagnostic(severity, span, message, help));
        Ok(())
    }
}

fn start(diagnostic: &Diagnostic) -> u32 {
    diagnostic.place.as_ref().map_or(0, |place| place.span.start)
}
