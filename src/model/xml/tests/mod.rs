//! The loader, seen through [`Library`].

mod files;
mod text;
mod version3;

use super::{Document, ElementId, Library};

/// A library of one file in version 4, given what is inside `<root>`.
fn library(body: &str) -> Library {
    Library::from_text("test.xml", &format!("<root BTCPP_format=\"4\">{body}</root>"))
}

/// A tree on one line, as `Id[port=value](Child Child)`, with `&` before a subtree.
fn outline(library: &Library, id: &str) -> String {
    fn node(document: &Document, id: ElementId) -> String {
        let element = document.element(id);
        let mark = if element.explicit == Some(super::NodeKind::SubTree) { "&" } else { "" };
        let ports: String =
            document.attributes(id).iter().map(|a| format!("[{}={}]", a.name, a.value)).collect();
        let children: Vec<_> = document.children(id).map(|child| node(document, child)).collect();
        format!("{mark}{}{ports}({})", element.id, children.join(" ")).replace("()", "")
    }
    let tree = library.find(id, None).unwrap();
    node(&tree.document, tree.definition().root)
}

/// Asserts that the diagnostics are these, in order: each is `Severity` and then a part of its text.
#[track_caller]
fn assert_diagnostics(library: &Library, expected: &[(crate::model::diagnostic::Severity, &str)]) {
    let found = library.diagnostics();
    let same = found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|(one, (how, text))| one.severity == *how && one.to_string().contains(text));
    assert!(same, "{:#?}", found.iter().map(|one| format!("{:?} {one}", one.severity)).collect::<Vec<_>>());
}
