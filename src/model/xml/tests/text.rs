use super::{assert_diagnostics, library, outline};
use crate::model::diagnostic::Severity::{Error, Warning};
use crate::model::xml::{Direction, FindError, Library, limits};

#[test]
fn explicit_and_compact_forms_read_alike() {
    let library = library(
        r#"<!-- a <comment> --><BehaviorTree ID="Go home.2" _cleanup="Stop"><Control ID="Sequence" name="all">
             <Action ID="Say" text='"hi"' ed:x="1"/> <Inverter><Say></Say ></Inverter> <SubTree ID="B" a="{b}"/>
           </Control></BehaviorTree>"#,
    );
    assert_diagnostics(&library, &[]);
    assert_eq!(
        outline(&library, "Go home.2"),
        r#"Sequence[name=all](Say[text="hi"] Inverter(Say) &B[a={b}])"#
    );
    assert_eq!(library.main_tree().unwrap().definition().cleanup.as_ref().unwrap().value, "Stop");
}

#[test]
fn raw_and_escaped_operators_both_work() {
    let code = "a && b < c &amp;&amp; d &gt; 1; e &f; &#x41;&#10;\r\n>&";
    let library = library(&format!(r#"<BehaviorTree ID="T"><Script code="{code}"/></BehaviorTree>"#));
    assert_eq!(outline(&library, "T"), "Script[code=a && b < c && d > 1; e &f; A\n\n>&]");
}

#[test]
fn all_errors_are_reported_and_the_other_trees_still_load() {
    let library = library(
        r#"<BehaviorTree ID="Two"><A/><B/></BehaviorTree>
           <BehaviorTree ID="Good"><A/></BehaviorTree>
           <BehaviorTree ID="Nameless"><Sequence><Action/><SubTree/></Sequence></BehaviorTree>
           <BehaviorTree ID="Empty"/><Behaviortree/>"#,
    );
    let expected = [
        (Error, "test.xml:1:25: `<BehaviorTree>` needs exactly one child, and has 2"),
        (Error, "test.xml:3:51: `<Action>` has no `ID`"),
        (Error, "`<SubTree>` has no `ID`"),
        (Error, "has 0"),
        (Warning, "did you mean `BehaviorTree`?"),
    ];
    assert_diagnostics(&library, &expected);
    assert_eq!(library.trees().map(|tree| tree.id().to_owned()).collect::<Vec<_>>(), ["Good"]);
    assert!(
        matches!(library.find("Nameless", None), Err(FindError::Broken { errors, .. }) if errors.len() == 2)
    );
    assert!(library.find("Godo", None).unwrap_err().to_string().contains("did you mean `Good`?"));
}

#[test]
fn malformed_xml_breaks_every_tree_of_its_file() {
    for (node, message) in [
        ("<Sequence>\n<A></Sequence>", "`</Sequence>` comes while `<A>` of line 2 is still open"),
        ("<A x=1/>", "has no quotes"),
        ("<A x='1' x='2'/>", "has `x` twice"),
        ("<A x/>", "has no `=`"),
        ("< A/>", "no valid name"),
        ("<!-- <A/>", "not well-formed"),
    ] {
        let tree = |id: &str, node: &str| format!("<BehaviorTree ID='{id}'>{node}</BehaviorTree>");
        let library = library(&[tree("Before", "<A/>"), tree("At", node), tree("After", "<A/>")].concat());
        assert_diagnostics(&library, &[(Error, message)]);
        for id in ["Before", "At", "After"] {
            assert!(matches!(library.find(id, None), Err(FindError::Broken { .. })), "{id} around {node}");
        }
    }
    assert_diagnostics(&Library::from_text("t", "<root><BehaviorTree>"), &[(Error, "ends before this")]);
    assert_diagnostics(&Library::from_text("t", " "), &[(Error, "no XML element")]);
}

#[test]
fn columns_count_characters_on_lines_of_any_length() {
    let library = library(&format!("\n\r\n<!--{}--><Odd/>", "é→".repeat(500)));
    assert_diagnostics(&library, &[(Warning, "test.xml:3:1009: ")]);
}

#[test]
fn a_repeated_id_replaces_the_earlier_tree_with_a_warning() {
    let library =
        library(r#"<BehaviorTree ID="T"><A/></BehaviorTree><BehaviorTree ID="T"><B/></BehaviorTree>"#);
    assert_diagnostics(&library, &[(Warning, "replaces this")]);
    assert_eq!((outline(&library, "T"), library.trees().count()), ("B".into(), 1));
}

#[test]
fn only_a_sole_tree_may_go_without_an_id() {
    assert_eq!(library("<BehaviorTree><A/></BehaviorTree>").main_tree().unwrap().id(), "test.xml");
    let two = library("<BehaviorTree><A/></BehaviorTree><BehaviorTree ID='T'><A/></BehaviorTree>");
    assert_diagnostics(&two, &[(Error, "has no `ID`")]);
}

#[test]
fn models_are_read_as_editors_write_them() {
    let library = library(
        r#"<BehaviorTree ID="T"><A/></BehaviorTree><TreeNodesModel><SubTree ID="T" editable="true">
             <MetadataFields><Metadata runnable="false"/></MetadataFields>
             <input_port name="speed" type="double" default="1"> a &lt; b & c </input_port>
             <bidirectional_port name="path" description="The way"/> <input_port name="_autoremap"/>
           </SubTree></TreeNodesModel>"#,
    );
    let tree = library.main_tree().unwrap();
    let [speed, path] = &library.model(&tree, &tree.document).unwrap().ports[..] else { panic!("two ports") };
    assert_eq!((&*speed.type_name, speed.default.as_deref()), ("double", Some("1")));
    assert_eq!(speed.description, "a < b & c");
    assert_eq!((path.direction, &path.default, &*path.description), (Direction::InOut, &None, "The way"));
}

#[test]
fn limits_are_exact() {
    let nested = |depth: usize| format!("{}{}", "<A>".repeat(depth), "</A>".repeat(depth));
    let wide = |count: usize| format!("<A {}/>", (0..count).map(|n| format!("p{n}='' ")).collect::<String>());
    let load = |node: String| library(&format!("<BehaviorTree>{node}</BehaviorTree>"));
    assert_diagnostics(&load(nested(limits::DEPTH)), &[]);
    assert_diagnostics(&load(nested(limits::DEPTH + 1)), &[(Error, "more than 256 deep")]);
    assert_diagnostics(&load(wide(limits::ATTRIBUTES)), &[]);
    assert_diagnostics(&load(wide(limits::ATTRIBUTES + 1)), &[(Error, "more than 256 attributes")]);
    assert_eq!(load("<Action/>".repeat(5000)).diagnostics().len(), limits::DIAGNOSTICS + 1);
}

#[test]
fn no_text_panics_and_every_place_can_be_shown() {
    const SEED: &str = r#"<?xml version="1.0"?><root main_tree_to_execute="T"><include ros_pkg="p" path="é"/>
        <BehaviorTree ID="T"><SequenceStar name='ü'><SubTreePlus ID="U" __autoremap="1"/><U a="b" c="${d}"/>
        <Parallel threshold="1"><Script code="a && b &lt; '→'"/></Parallel></SequenceStar></BehaviorTree>
        <BehaviorTree ID="U"><Action ID="A"/></BehaviorTree><TreeNodesModel><SubTree ID="U">
        <input_port name="a">x &amp; <![CDATA[y]]></input_port></SubTree></TreeNodesModel></root>"#;
    const PIECES: [&str; 16] = [
        "<",
        ">",
        "/",
        "\"",
        "'",
        "=",
        "&",
        "&#",
        "é",
        "\u{feff}",
        "\0",
        "<!--",
        "<!DOCTYPE [",
        "<?",
        "</root>",
        "<BehaviorTree",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut trees = 0;
    for _ in 0..4000 {
        let mut text: Vec<char> = SEED.chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=text.len());
            let end = text.len().min(start + random.choice([0, 1, 1, 7, 60, 999]).unwrap());
            text.splice(start..end, random.choice(PIECES).filter(|_| random.bool()).unwrap_or("").chars());
        }
        let text: String = text.into_iter().collect();
        let library = Library::from_text("t.xml", &text);
        for place in library.diagnostics().iter().filter_map(|diagnostic| diagnostic.place.as_ref()) {
            assert!(
                place.source.text.get(place.span.start as usize..place.span.end as usize).is_some(),
                "{text}"
            );
        }
        trees += library.trees().filter(|tree| !outline(&library, tree.id()).is_empty()).count();
    }
    assert!(trees > 500, "too few of the texts were trees: {trees}");
}
