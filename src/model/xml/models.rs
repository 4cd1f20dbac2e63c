//! `<TreeNodesModel>`: the ports of node types and trees.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::BytesText;

use super::cursor::{Fatal, Tag, XmlCursor};
use super::{Direction, NodeKind, NodeModel, PortModel};
use crate::model::diagnostic::{Diagnostic, Severity, Span, did_you_mean};

/// Reads the entries of the `<TreeNodesModel>` that the cursor is in. Other elements are skipped.
pub(super) fn read(
    cursor: &mut XmlCursor,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<NodeModel>, Fatal> {
    let mut models = Vec::new();
    while let Some(tag) = cursor.child()? {
        let entry = NodeKind::from_tag(tag.name)
            .and_then(|kind| Some((kind, required(cursor, tag, "ID", diagnostics)?)));
        match entry {
            Some((kind, id)) => models.push(NodeModel { id, kind, ports: read_ports(cursor, diagnostics)? }),
            None => {
                if NodeKind::from_tag(tag.name).is_none() {
                    warn_of_typo(cursor, (tag.name, tag.span), &["SubTree"], diagnostics);
                }
                cursor.finish()?;
            }
        }
    }
    Ok(models)
}

fn read_ports(cursor: &mut XmlCursor, diagnostics: &mut Vec<Diagnostic>) -> Result<Vec<PortModel>, Fatal> {
    let mut ports = Vec::new();
    while let Some(tag) = cursor.child()? {
        let port = Direction::from_tag(tag.name)
            .and_then(|direction| Some((direction, required(cursor, tag, "name", diagnostics)?)));
        let [type_name, default, description] = ["type", "default", "description"]
            .map(|name| cursor.take(name).map(|attribute| attribute.value.into_string()));
        if Direction::from_tag(tag.name).is_none() {
            warn_of_typo(
                cursor,
                (tag.name, tag.span),
                &["input_port", "output_port", "inout_port"],
                diagnostics,
            );
        }
        for other in std::mem::take(&mut cursor.attributes) {
            warn_of_typo(cursor, (&other.name, other.span), &["default", "type"], diagnostics);
        }
        let text = cursor.finish()?;
        // Editors list settings such as `_autoremap` among the ports.
        if let Some((direction, name)) = port.filter(|(_, name)| !name.starts_with('_')) {
            let (type_name, description) =
                (type_name.unwrap_or_default(), description.unwrap_or(text.into()));
            ports.push(PortModel { name, direction, type_name, default, description });
        }
    }
    Ok(ports)
}

/// Editors add elements and attributes of their own to a model, so only a likely typo is reported.
fn warn_of_typo(
    cursor: &XmlCursor,
    (name, span): (&str, Span),
    known: &[&str],
    diagnostics: &mut Vec<Diagnostic>,
) {
    if let Some(help) = did_you_mean(name, known.iter().copied()) {
        let message = format!("`{name}` is unknown in a node model, so it is ignored");
        diagnostics.push(cursor.diagnostic(Severity::Warning, span, message, &help));
    }
}

fn required(
    cursor: &mut XmlCursor,
    tag: Tag,
    name: &str,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<String> {
    let value = cursor.take(name).map(|attribute| attribute.value.into_string());
    if value.is_none() {
        let message = format!("this `<{}>` of the node model has no `{name}`, so it is ignored", tag.name);
        diagnostics.push(cursor.diagnostic(Severity::Warning, tag.span, message, ""));
    }
    value
}

/// Writes a file that holds only a `<TreeNodesModel>`, as Groot2 imports it.
pub fn write_models(models: &[NodeModel], out: impl Write) -> io::Result<()> {
    let mut writer = Writer::new_with_indent(out, ' ', 2);
    let root = writer.create_element("root").with_attribute(("BTCPP_format", "4"));
    root.write_inner_content(|writer| write_model_list(models, writer)).map(drop)
}

/// Writes just the `<TreeNodesModel>`.
pub(crate) fn write_model_list(models: &[NodeModel], writer: &mut Writer<impl Write>) -> io::Result<()> {
    let all = writer.create_element("TreeNodesModel");
    all.write_inner_content(|writer| models.iter().try_for_each(|model| write_model(model, writer))).map(drop)
}

fn write_model(model: &NodeModel, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let entry = writer.create_element(model.kind.tag()).with_attribute(("ID", model.id.as_str()));
    if model.ports.is_empty() {
        return entry.write_empty().map(drop);
    }
    entry
        .write_inner_content(|writer| model.ports.iter().try_for_each(|port| write_port(port, writer)))
        .map(drop)
}

fn write_port(port: &PortModel, writer: &mut Writer<impl Write>) -> io::Result<()> {
    let element = writer
        .create_element(port.direction.tag())
        .with_attribute(("name", port.name.as_str()))
        .with_attributes((!port.type_name.is_empty()).then_some(("type", port.type_name.as_str())))
        .with_attributes(port.default.as_deref().map(|default| ("default", default)));
    match port.description.as_str() {
        "" => element.write_empty().map(drop),
        text => element.write_text_content(BytesText::new(text)).map(drop),
    }
}

impl NodeKind {
    /// The tag of the explicit form, and of an entry in a node model.
    pub fn tag(self) -> &'static str {
        match self {
            Self::Action => "Action",
            Self::Condition => "Condition",
            Self::Control => "Control",
            Self::Decorator => "Decorator",
            Self::SubTree => "SubTree",
        }
    }

    pub(super) fn from_tag(tag: &str) -> Option<Self> {
        let all = [Self::Action, Self::Condition, Self::Control, Self::Decorator, Self::SubTree];
        all.into_iter().find(|kind| kind.tag() == tag)
    }
}

impl Direction {
    /// The tag of a port in a node model.
    pub fn tag(self) -> &'static str {
        match self {
            Self::Input => "input_port",
            Self::Output => "output_port",
            Self::InOut => "inout_port",
        }
    }

    fn from_tag(tag: &str) -> Option<Self> {
        let found =
            [Self::Input, Self::Output, Self::InOut].into_iter().find(|direction| direction.tag() == tag);
        found.or((tag == "bidirectional_port").then_some(Self::InOut))
    }
}
