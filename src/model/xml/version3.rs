//! Detects version 3 of the XML format, and translates it to version 4.

use compact_str::{CompactString, format_compact};
use foldhash::HashSet;

use super::{Attribute, Document, Element, ElementId, NodeKind};
use crate::model::diagnostic::{Diagnostic, Severity, Span};

/// The node types that only version 3 has, each with its replacement in version 4.
const OLD_NODES: [(&str, &str); 7] = [
    ("SequenceStar", "SequenceWithMemory"),
    ("SubTreePlus", "SubTree"),
    ("RetryUntilSuccesful", "RetryUntilSuccessful"),
    ("BlackboardCheckInt", "Precondition"),
    ("BlackboardCheckDouble", "Precondition"),
    ("BlackboardCheckString", "Precondition"),
    ("BlackboardCheckBool", "Precondition"),
];

const ADD_FORMAT: &str = "add BTCPP_format=\"4\" or BTCPP_format=\"3\" to <root>";

/// Whether only files of version 3 may use this node type.
pub(crate) fn is_version3_node(id: &str) -> bool {
    OLD_NODES.iter().any(|(old, _)| *old == id)
}

/// A construct that only version 3 has.
struct OldConstruct<'a> {
    old: &'a str,
    new: &'static str,
    span: Span,
}

/// Detects a document's version, and converts it to version 4. `trees` are the IDs of its own trees.
pub(super) fn apply(
    document: &mut Document,
    format: Option<&Attribute>,
    trees: &HashSet<&str>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let (span, reason) = match format.map(|format| (format.value.trim().split('.').next(), format)) {
        Some((Some("4"), _)) => {
            document.says_version4 = true;
            return diagnostics.extend(old_constructs(document).map(|old| version_mismatch(document, &old)));
        }
        Some((Some("3"), format)) => (format.span, "`BTCPP_format` is 3".to_owned()),
        Some((_, format)) => {
            let message = format!("`BTCPP_format` is `{}`, neither 3 nor 4, and is ignored", format.value);
            diagnostics.push(Diagnostic::new(Severity::Warning, message, document.place(format.span)));
            return apply(document, None, trees, diagnostics);
        }
        None => {
            let old =
                old_constructs(document).map(|old| (old.span, old.old)).chain(dollar_keys(document)).next();
            match (old, new_construct(document, trees)) {
                (None, Some(_)) => return,
                (None, None) => return warn_about_differences(document, trees, diagnostics),
                (Some((span, old)), new) => {
                    diagnostics.extend(new.map(|new| mixed_versions(document, old, new)));
                    (span, format!("there is no `BTCPP_format`, and version 4 has no `{old}`"))
                }
            }
        }
    };
    let message = format!("this file is translated from version 3, because {reason}");
    diagnostics.push(Diagnostic::new(Severity::Note, message, document.place(span)));
    translate(document, trees, diagnostics);
}

fn nodes(document: &Document) -> impl Iterator<Item = (&Element, &[Attribute])> {
    document.elements.iter().zip(0..).map(|(element, index)| (element, document.attributes(ElementId(index))))
}

fn old_constructs(document: &Document) -> impl Iterator<Item = OldConstruct<'_>> {
    nodes(document).flat_map(|(element, attributes)| {
        let is_subtree = element.explicit == Some(NodeKind::SubTree);
        let node = OLD_NODES.iter().find(|(old, _)| !is_subtree && element.id == *old);
        let ports = attributes.iter().filter_map(move |attribute| {
            let new = new_name(element, &attribute.name).filter(|_| node.is_none())?;
            Some(OldConstruct { old: &attribute.name, new, span: attribute.span })
        });
        node.map(|(old, new)| OldConstruct { old, new, span: element.span }).into_iter().chain(ports)
    })
}

/// The first construct that only version 4 has. A name such as `Sleep` is none, since a user of
/// version 3 may have a node with it.
fn new_construct<'a>(document: &'a Document, trees: &HashSet<&str>) -> Option<(Span, &'a str)> {
    const NODES: [&str; 4] = ["SequenceWithMemory", "AsyncSequence", "AsyncFallback", "ParallelAll"];
    const SETTINGS: &str =
        "_autoremap _skipIf _successIf _failureIf _while _onSuccess _onFailure _onHalted _post";
    nodes(document).find_map(|(element, attributes)| {
        let id = if calls_tree(element, trees) { "" } else { element.id.as_str() };
        let is_new = |Attribute { name, value, .. }: &&Attribute| match (id, name.as_str()) {
            ("Script" | "ScriptCondition", "code")
            | ("Precondition", "if")
            | ("Parallel", "success_count" | "failure_count")
            | ("RunOnce", "then_skip")
            | ("TryCatch", "catch_on_halt")
            | ("UnsetBlackboard", "key")
            | ("LoopBool" | "LoopDouble" | "LoopInt" | "LoopString", "queue")
            | ("SkipUnlessUpdated" | "WaitValueUpdate" | "WasEntryUpdated", "entry") => true,
            _ => value == "{=}" || value.starts_with("{@") || SETTINGS.split(' ').any(|new| name == new),
        };
        let attribute = attributes.iter().find(is_new).map(|given| (given.span, given.name.as_str()));
        NODES.contains(&id).then_some((element.span, id)).or(attribute)
    })
}

/// A file with constructs of both versions is translated, which changes what some attributes mean.
fn mixed_versions(document: &Document, old: &str, (span, new): (Span, &str)) -> Diagnostic {
    let message = format!("this `{new}` is from version 4, but `{old}` makes this file version 3");
    Diagnostic::new(Severity::Warning, message, document.place(span)).with_help(ADD_FORMAT.to_owned())
}

/// What version 4 calls an attribute, if that differs.
fn new_name(element: &Element, attribute: &str) -> Option<&'static str> {
    match (attribute, element.explicit == Some(NodeKind::SubTree)) {
        ("__shared_blackboard" | "__autoremap", _) => Some("_autoremap"),
        ("success_threshold" | "threshold", false) if element.id == "Parallel" => Some("success_count"),
        ("failure_threshold", false) if element.id == "Parallel" => Some("failure_count"),
        _ => None,
    }
}

fn is_dollar_key(value: &str) -> bool {
    let key = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    key.is_some_and(|key| !key.is_empty() && !key.contains('}'))
}

fn dollar_keys(document: &Document) -> impl Iterator<Item = (Span, &str)> {
    let all = document.attributes.iter().filter(|attribute| is_dollar_key(&attribute.value));
    all.map(|attribute| (attribute.span, attribute.value.as_str()))
}

fn version_mismatch(document: &Document, OldConstruct { old, new, span }: &OldConstruct) -> Diagnostic {
    // BehaviorTree.CPP 4 loads a file with these, and ignores them.
    let (severity, effect) = if old.starts_with('_') {
        (Severity::Warning, ", so it does nothing")
    } else {
        (Severity::Error, "")
    };
    let message = format!("`{old}` is from version 3 and this file's `BTCPP_format` is 4{effect}");
    Diagnostic::new(severity, message, document.place(*span))
        .with_help(format!("use `{new}`, or set BTCPP_format=\"3\" if the whole file is in version 3"))
}

fn calls_tree(element: &Element, trees: &HashSet<&str>) -> bool {
    element.explicit.map_or_else(|| trees.contains(element.id.as_str()), |kind| kind == NodeKind::SubTree)
}

fn is_port(attribute: &Attribute) -> bool {
    attribute.name != "name" && !attribute.name.starts_with('_')
}

/// Whether version 3 reads this attribute of a subtree as a key, and version 4 as a literal.
fn is_bare_remap(attribute: &Attribute) -> bool {
    let value = attribute.value.trim();
    is_port(attribute) && !value.is_empty() && !value.starts_with('{')
}

fn warn_about_differences(document: &Document, trees: &HashSet<&str>, diagnostics: &mut Vec<Diagnostic>) {
    let calls = nodes(document).filter(|(element, _)| calls_tree(element, trees));
    for Attribute { name, value, span } in calls.flat_map(|(_, all)| all).filter(|one| is_bare_remap(one)) {
        let message = format!(
            "with no `BTCPP_format` this file is read as version 4, where `{name}` gets the string `{value}`; \
             in version 3 it would be the entry of that name"
        );
        let help = ADD_FORMAT.to_owned();
        diagnostics.push(Diagnostic::new(Severity::Warning, message, document.place(*span)).with_help(help));
    }
}

/// `SequenceStar` and `BlackboardCheck*` stay: no node of version 4 behaves as they do.
fn translate(document: &mut Document, trees: &HashSet<&str>, diagnostics: &mut Vec<Diagnostic>) {
    // Version 3 never reads the model, so its defaults and mandatory ports must not apply.
    document.models.retain(|model| model.kind != NodeKind::SubTree);
    let mut translated = Vec::with_capacity(document.attributes.len());
    for index in 0..document.elements.len() {
        let mut attributes = document.attributes(ElementId(index as u32)).to_vec();
        let element = &mut document.elements[index];
        let error = translate_node(element, &mut attributes, trees).err();
        element.attributes = translated.len() as u32..(translated.len() + attributes.len()) as u32;
        translated.append(&mut attributes);
        let span = element.span;
        diagnostics.extend(error.map(|error| Diagnostic::new(Severity::Error, error, document.place(span))));
    }
    document.attributes = translated;
}

fn translate_node(
    element: &mut Element,
    attributes: &mut Vec<Attribute>,
    trees: &HashSet<&str>,
) -> Result<(), &'static str> {
    for attribute in attributes.iter_mut().filter(|attribute| is_dollar_key(&attribute.value)) {
        attribute.value.remove(0);
    }
    if calls_tree(element, trees) {
        element.explicit = Some(NodeKind::SubTree);
        let is_true = |value: &str| matches!(value.trim(), "true" | "True" | "TRUE" | "1");
        if attributes.iter().any(|one| one.name == "__shared_blackboard" && is_true(&one.value)) {
            attributes.retain(|attribute| !is_port(attribute));
        }
        // Only `SubTreePlus` has this setting.
        attributes.retain(|attribute| attribute.name != "__autoremap");
        for attribute in attributes.iter_mut().filter(|attribute| is_bare_remap(attribute)) {
            attribute.value = format_compact!("{{{}}}", attribute.value.trim());
        }
    } else if element.id == "SubTreePlus" {
        let id = attributes.iter().position(|attribute| attribute.name == "ID");
        let id = attributes.remove(id.ok_or("`<SubTreePlus>` has no `ID`")?);
        (element.id, element.span, element.explicit) = (id.value, id.span, Some(NodeKind::SubTree));
        attributes.retain(|attribute| attribute.name != "__shared_blackboard");
    } else if element.id == "RetryUntilSuccesful" {
        element.id.insert("RetryUntilSucces".len(), 's');
    } else if element.id == "Parallel"
        && let Some(span) = attributes.iter().find(|one| one.name == "threshold").map(|one| one.span)
    {
        // With its one threshold, the oldest Parallel fails only when it can no longer succeed.
        attributes.push(Attribute { name: "failure_count".into(), value: "-1".into(), span });
    }
    for attribute in attributes {
        if let Some(new) = new_name(element, &attribute.name) {
            attribute.name = CompactString::const_new(new);
        }
    }
    Ok(())
}
