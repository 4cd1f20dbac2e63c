use super::{assert_diagnostics, outline};
use crate::model::diagnostic::Severity::{Error, Note, Warning};
use crate::model::xml::Library;

fn load(format: &str, node: &str) -> Library {
    let model = r#"<TreeNodesModel><SubTree ID="U"><input_port name="a"/></SubTree></TreeNodesModel>"#;
    let trees =
        format!(r#"<BehaviorTree ID="T">{node}</BehaviorTree><BehaviorTree ID="U"><A/></BehaviorTree>"#);
    Library::from_text("test.xml", &format!("<root {format}>{trees}{model}</root>"))
}

#[test]
fn a_construct_of_version_3_decides_and_is_translated() {
    for (old, new) in [
        (
            r#"<SequenceStar><SubTree ID="U" name="n" a="b" c="{d}"/></SequenceStar>"#,
            "SequenceStar(&U[name=n][a={b}][c={d}])",
        ),
        (r#"<SubTreePlus ID="U" a="b" c="{d}" __autoremap="1"/>"#, "&U[a=b][c={d}][_autoremap=1]"),
        (r#"<SubTree ID="U" __shared_blackboard="true" a="b"/>"#, "&U[_autoremap=true]"),
        (r#"<U __shared_blackboard="false" a="b"/>"#, "&U[_autoremap=false][a={b}]"),
        (
            r#"<Parallel success_threshold="2" failure_threshold="3"/>"#,
            "Parallel[success_count=2][failure_count=3]",
        ),
        (r#"<Control ID="Parallel" threshold="2"/>"#, "Parallel[success_count=2][failure_count=-1]"),
        ("<RetryUntilSuccesful/>", "RetryUntilSuccessful"),
        (r#"<A x="${key}"/>"#, "A[x={key}]"),
    ] {
        let library = load("", old);
        assert_diagnostics(&library, &[(Note, "translated from version 3")]);
        assert_eq!(outline(&library, "T"), new);
        let tree = library.find("U", None).unwrap();
        assert!(library.model(&tree, &tree.document).is_none(), "version 3 has no mandatory ports");
    }
}

#[test]
fn the_format_decides_what_a_remap_without_braces_is() {
    for (format, tree, diagnostics) in [
        (r#"BTCPP_format="3""#, "&U[a={b}]", &[(Note, "`BTCPP_format` is 3")][..]),
        (r#"BTCPP_format="4""#, "&U[a=b]", &[]),
        ("", "&U[a=b]", &[(Warning, "in version 3 it would be the entry")]),
    ] {
        let library = load(format, r#"<SubTree ID="U" a="b"/>"#);
        assert_diagnostics(&library, diagnostics);
        assert_eq!(outline(&library, "T"), tree);
    }
    assert_diagnostics(&load("", r#"<SubTree ID="U" a="{b}"/>"#), &[]);
}

#[test]
fn errors_in_version_4_name_the_replacement() {
    let library =
        load(r#"BTCPP_format="4""#, r#"<SequenceStar><SubTree ID="U" __autoremap="1"/></SequenceStar>"#);
    assert_diagnostics(&library, &[(Error, "use `SequenceWithMemory`"), (Warning, "use `_autoremap`")]);
    assert!(library.find("T", None).is_err() && library.find("U", None).is_ok());
}
