use bt_executor::{Library, Registry};
use serde_json::{Value as Json, json};

use super::{Folder, file, tree};

const SERVICE: &str = r#"<CallService service_name="s" type="std_srvs/srv/Trigger"/>"#;

fn including_a_broken_tree() -> Folder {
    let twice = "<Sequence><Part/><Part/></Sequence>";
    Folder::new(&[
        (
            "main.xml",
            &file(&format!("<include path=\"part.xml\"/>\n{}{}", tree("A", twice), tree("B", twice))),
        ),
        ("part.xml", &file(&tree("Part", r#"<Sequnce><Sleep msec="1.5s" _skipif="x"/></Sequnce>"#))),
    ])
}

#[test]
fn every_finding_comes_once_with_its_source_and_include_chain() {
    let expected = [
        "error: there is no node type or tree `Sequnce`",
        "part.xml:2:26",
        "^^^^^^^",
        "included from main.xml:2:10",
        "did you mean `Sequence`?",
        "error: `msec` of `Sleep`",
        "did you mean `_skipIf`?",
        "3 trees in 2 files: 2 errors, 1 warning\n",
    ];
    including_a_broken_tree().bt("check main.xml").expect(1, &expected);
}

#[test]
fn json_has_the_same_findings() {
    let printed = including_a_broken_tree().bt("check --json --allow-unknown main.xml");
    let json: Json = serde_json::from_str(&printed.expect(1, &[]).text).unwrap();
    assert_eq!((&json["errors"], &json["warnings"]), (&json!(1), &json!(2)));
    let first = json!({
        "file": "part.xml", "line": 2, "column": 26, "severity": "warning",
        "message": "there is no node type or tree `Sequnce`", "help": "did you mean `Sequence`?",
        "included_from": [{"file": "main.xml", "line": 2, "column": 10}], "count": 1, "also_at": [],
    });
    assert_eq!(json["findings"][0], first);
}

#[test]
fn allow_unknown_passes_foreign_nodes_but_not_slips_in_ours() {
    let foreign = Folder::of_node(r#"<ForEach vector_in="{a}" out="{b}"><SubTree ID="Far"/></ForEach>"#);
    foreign.bt("check t.xml").expect(1, &[]);
    foreign.bt("check --allow-unknown t.xml").expect(0, &["treated as an unknown type", "no tree `Far`"]);
    for slip in [r#"<ForEach itmes="1;2"><Far/></ForEach>"#, r#"<Repeat times="2"><Far/></Repeat>"#] {
        Folder::of_node(slip).bt("check --allow-unknown t.xml").expect(1, &["has no port"]);
    }
}

#[test]
fn a_subtree_is_checked_as_it_is_called() {
    let trees = tree("Main", r#"<Sequence><Nap time="5"/><Sleep msec="{tme}"/></Sequence>"#)
        + &tree("Nap", r#"<Sleep msec="{time}"/>"#);
    Folder::new(&[("t.xml", &file(&trees))])
        .bt("check t.xml")
        .expect(0, &["`tme` is read", "0 errors, 1 warning\n"]);
}

#[test]
fn a_wrong_main_tree_and_an_empty_folder_fail() {
    let text = format!("<root main_tree_to_execute='Mian'>{}</root>", tree("Main", "<AlwaysSuccess/>"));
    Folder::new(&[("t.xml", &text)]).bt("check t.xml").expect(1, &["did you mean `Main`?"]);
    Folder::new(&[]).bt("check .").expect(1, &["no tree file"]);
}

#[test]
fn a_catch_on_halt_that_needs_a_second_tick_is_a_warning() {
    for (catch, warns) in [
        ("<AlwaysSuccess/>".to_owned(), false),
        (format!("<Sequence><AlwaysSuccess/>{SERVICE}</Sequence>"), false),
        (format!("<Parallel>{SERVICE}{SERVICE}</Parallel>"), false),
        (format!("<Sequence>{SERVICE}{SERVICE}</Sequence>"), true),
        (r#"<Sequence><Sleep msec="1"/><AlwaysSuccess/></Sequence>"#.into(), true),
        (
            r#"<Inverter><SendGoal action_name="a" type="test_msgs/action/Fibonacci"/></Inverter>"#.into(),
            true,
        ),
    ] {
        for on_halt in [true, false] {
            let node = format!(r#"<TryCatch catch_on_halt="{on_halt}"><AlwaysSuccess/>{catch}</TryCatch>"#);
            let printed = Folder::of_node(&node).bt("check t.xml");
            assert_eq!(printed.expect(0, &[]).text.contains("needs a second"), warns && on_halt, "{node}");
        }
    }
}

#[test]
fn a_service_as_a_guard_is_a_warning() {
    let when_low = format!("<Sequence><AlwaysFailure/>{SERVICE}</Sequence>");
    for (parent, guard, warns) in [
        ("ReactiveSequence", SERVICE.to_owned(), true),
        ("ReactiveFallback", format!("<Inverter>{SERVICE}</Inverter>"), true),
        ("ReactiveSequence", when_low.clone(), true),
        ("ReactiveFallback", when_low, false),
        ("ReactiveSequence", format!("<RunOnce>{SERVICE}</RunOnce>"), false),
        ("ReactiveSequence", super::on_topic("WaitForMessage", "t", ""), true),
        ("ReactiveSequence", super::on_topic("WaitForMessage", "t", "qos='latched'"), false),
        ("ReactiveSequence", "<AlwaysSuccess/>".into(), false),
        ("Sequence", SERVICE.into(), false),
    ] {
        let printed = Folder::of_node(&format!("<{parent}>{guard}{SERVICE}</{parent}>")).bt("check t.xml");
        assert_eq!(printed.expect(0, &[]).text.contains("is a guard"), warns, "{parent} of {guard}");
    }
}

#[test]
fn the_model_reads_back_as_the_registry_and_the_trees() {
    let model = r#"<TreeNodesModel><SubTree ID="Go &amp; see"><input_port name="to" default="&lt;a&gt;">Where</input_port></SubTree></TreeNodesModel>"#;
    let folder = Folder::new(&[("t.xml", &file(&(tree("Go &amp; see", "<AlwaysSuccess/>") + model)))]);
    let read = |arguments| Library::from_text("model.xml", &folder.bt(arguments).expect(0, &[]).text);
    let find = |library: &Library, id: &str| {
        library.documents().flat_map(|it| &it.models).find(|it| it.id == id).cloned()
    };
    let (all, added) = (read("model t.xml"), read("model --no-standard"));
    assert_eq!(find(&all, "Parallel"), Registry::new().model("Parallel"));
    assert_eq!(find(&all, "Go & see").unwrap().ports[0].default.as_deref(), Some("<a>"));
    assert!(
        find(&all, "SequenceStar").is_none()
            && find(&added, "Parallel").is_none()
            && find(&added, "ForEach").is_some()
    );
}

#[test]
fn an_error_in_a_library_tree_names_the_line_that_calls_it() {
    let library = file(&(tree("Outer", "<Inner/>") + &tree("Inner", "<Sleep msec='x'/>")));
    let folder = Folder::new(&[("lib.xml", &library), ("main.xml", &file(&tree("Main", "\n<Outer/>")))]);
    folder
        .bt("check lib.xml main.xml")
        .expect(1, &["lib.xml:3:", "called from lib.xml:2:27, from main.xml:3:2"]);
}

#[test]
fn a_limiter_that_its_loop_resets_is_a_warning() {
    for tag in ["RateController", "SingleTrigger"] {
        let limiter = format!("<{tag}><AlwaysSuccess/></{tag}>");
        Folder::of_node(&format!("<KeepRunningUntilFailure>{limiter}</KeepRunningUntilFailure>"))
            .bt("check t.xml")
            .expect(0, &[&format!("this `{tag}` has no effect")]);
        let printed =
            Folder::of_node(&format!("<PipelineSequence>{limiter}</PipelineSequence>")).bt("check t.xml");
        assert!(!printed.expect(0, &[]).text.contains("no effect"));
    }
}
