//! `bt check` refuses what the node refuses, says each thing once, and warns of nothing that is right.

use serde_json::{Value as Json, json};

use super::{Folder, file, tree};

fn publish(topic: &str, ty: &str) -> String {
    format!("<Publish topic_name='{topic}' type='std_msgs/msg/{ty}'/>")
}

/// A folder whose `t.xml` has these attributes on its root, one tree, and `rest`.
fn folder(root: &str, nodes: &str, rest: &str) -> Folder {
    let main = tree("Main", &format!("<Sequence>{nodes}</Sequence>"));
    Folder::new(&[("t.xml", &format!("<root {root}>{main}{rest}</root>"))])
}

const VERSION_4: &str = "BTCPP_format='4'";

#[test]
fn ros_names_follow_the_rules_of_ros() {
    let long = |length: usize| format!("/{}", "a".repeat(length - 1));
    let good = ["a", "/a/b_2", "~", "~/a", "{node}/a", "{ns}/a", "a__b", "_a", &long(247)];
    let nodes: String = good.iter().map(|name| publish(name, "Bool")).collect();
    folder(VERSION_4, &nodes, "").bt("check t.xml").expect(0, &["0 errors"]);
    for (name, cause) in [
        ("open-door", "use letters"),
        ("a//b", "contain `//`"),
        ("a/", "cannot end with"),
        ("a/2", "with a digit"),
        ("~a", "`~` must come first"),
        ("{robot}/a", "the only substitutions"),
        (&long(248), "the limit is 247"),
    ] {
        Folder::of_node(&publish(name, "Bool")).bt("check t.xml").expect(1, &["not a valid ROS name", cause]);
    }
    for (length, code) in [(227, 0), (228, 1)] {
        let goal = format!("<SendGoal action_name='{}' type='test_msgs/action/Fibonacci'/>", long(length));
        Folder::of_node(&goal).bt("check t.xml").expect(code, &[]);
    }
}

#[test]
fn two_types_on_one_name_are_found_across_files_and_spellings() {
    for (first, second) in [("a", "/a"), ("~/a", "{node}/a")] {
        let by_port =
            tree("B", &format!("<Send to='{second}'/>")) + &tree("Send", &publish("{to}", "String"));
        Folder::new(&[("a.xml", &file(&tree("A", &publish(first, "Bool")))), ("b.xml", &file(&by_port))])
            .bt("check a.xml b.xml")
            .expect(1, &["also used with the type std_msgs/msg/Bool, at a.xml:2", "b.xml:3", "1 error"]);
    }
}

#[test]
fn what_only_fails_as_a_main_tree_is_a_note_unless_it_is_one() {
    let send = tree("Send", "<Publish topic_name='a' type='std_msgs/msg/Bool' qos='{qos}'/>");
    let check = |root| folder(root, "<Send qos='latched'/>", &send).bt("check t.xml");
    check(VERSION_4).expect(0, &["note: `Send` can only run as a subtree", "0 errors, 0 warnings"]);
    check("BTCPP_format='4' main_tree_to_execute='Send'").expect(1, &["needed at load"]);
}

#[test]
fn an_unknown_type_is_reported_once_with_its_count() {
    let body = |id| file(&tree(id, &format!("<Sequence>{}<Beep/></Sequence>", "<Drive/>\n".repeat(3))));
    let folder = Folder::new(&[("a.xml", &body("A")), ("b.xml", &body("B"))]);
    folder.bt("check .").expect(1, &["`Drive` (6 uses)", "also at ./a.xml:3:2", "and 2 more", "2 errors"]);
    let json: Json = serde_json::from_str(&folder.bt("check --allow-unknown --json .").text).unwrap();
    let drive = &json["findings"][0];
    assert_eq!([&json["warnings"], &drive["count"], &drive["line"]], [2, 6, 2]);
    assert_eq!(drive["also_at"][4], json!({"file": "./b.xml", "line": 4, "column": 2}));
}

#[test]
fn the_model_of_an_unknown_node_says_what_it_writes() {
    let model = "<TreeNodesModel><Action ID='Slep'><input_port name='in'/><output_port name='out'/>\
        <output_port name='a' default='{by_default}'/><inout_port name='same' default='{=}'/></Action></TreeNodesModel>";
    for (ports, key, is_written) in [
        ("out='{x}'", "x", true),
        ("out='x'", "x", true),
        ("other='{x}'", "x", true),
        ("", "by_default", true),
        ("", "same", true),
        ("a='{x}'", "by_default", false),
        ("in='{x}'", "x", false),
    ] {
        let nodes = format!("<Slep {ports}/><Sleep msec='{{{key}}}'/>");
        let printed = folder(VERSION_4, &nodes, model).bt("check --allow-unknown t.xml");
        let text = &printed.expect(0, &["it has a model"]).text;
        assert_eq!(text.contains("nothing in the tree writes it"), !is_written, "{nodes}");
    }
}

#[test]
fn an_entry_that_may_be_set_is_no_warning() {
    for (nodes, warns) in [
        ("<WasEntryUpdated entry='name' _onSuccess='text := name'/>", false),
        ("<Script code='nmae := 1'/><WasEntryUpdated entry='name' _onSuccess='text := name'/>", true),
        ("<UnsetBlackboard key='name'/><Sleep msec='{name}'/>", true),
        ("<SubTree ID='Far' _autoremap='true'/><Sleep msec='{name}'/>", false),
        ("<SubTree ID='Far' _autoremap='false'/><Sleep msec='{name}'/>", true),
        ("<Script code='x := absent_msgs.msg.State.FULL'/>", false),
    ] {
        let printed = folder(VERSION_4, nodes, "").bt("check --allow-unknown t.xml");
        assert_eq!(printed.expect(0, &[]).text.contains("nothing in the tree writes it"), warns, "{nodes}");
    }
}

#[test]
fn what_only_version_4_has_decides_the_version() {
    let (call, sub) = ("<SubTree ID='Sub' speed='fast'/>", tree("Sub", "<HasChanged value='{speed}'/>"));
    for (other, expected) in [
        ("<Sleep msec='1'/>", "in version 3 it would be the entry"),
        ("<Script code='a := 1'/>", "0 warnings"),
        ("<AlwaysSuccess _skipIf='true'/>", "0 warnings"),
        ("<SubTree ID='Sub' _autoremap='true'/>", "0 warnings"),
        ("<SequenceWithMemory><AlwaysSuccess/></SequenceWithMemory>", "0 warnings"),
        ("<SequenceStar><Script code='a := 1'/></SequenceStar>", "`SequenceStar` makes this file version 3"),
    ] {
        folder("", &format!("{call}{other}"), &sub).bt("check t.xml").expect(0, &[expected]);
    }
}

#[test]
fn a_node_of_version_4_with_other_ports_is_the_users_own_in_an_older_file() {
    for node in ["<Sleep seconds='2'/>", "<Sleep sec='2'/>", "<Action ID='Script' file='a.py'/>"] {
        for root in ["", "BTCPP_format='3'"] {
            let older = folder(root, node, "");
            older.bt("check --allow-unknown t.xml").expect(0, &["treated as an unknown type", "1 warning\n"]);
            older.bt("check t.xml").expect(1, &["for the built-in one, its ports are", "1 error,"]);
        }
        folder(VERSION_4, node, "").bt("check --allow-unknown t.xml").expect(1, &["has no port"]);
    }
    folder("", "<Timeout seconds='2'><Far/></Timeout>", "").bt("check --allow-unknown t.xml").expect(1, &[]);
    let own = tree("Sleep", "<Log message='my own {seconds}'/>");
    folder("", "<Sleep seconds='{@a}'/>", &own).bt("run t.xml --tree Main --set a=2").expect(0, &["Log"]);
}

#[test]
fn a_missing_file_gets_the_path_that_was_meant() {
    let folder = Folder::new(&[("part.xml", &file(&tree("Part", "<AlwaysSuccess/>")))]);
    std::fs::create_dir(folder.0.path().join("trees")).unwrap();
    for (written, help) in [
        ("part.xml", Some("write path=\"../part.xml\"")),
        ("../Part.xml", Some("did you mean `part.xml`?")),
        ("../part", Some("did you mean `part.xml`?")),
        ("../lift.xml", None),
    ] {
        std::fs::write(folder.0.path().join("trees/t.xml"), file(&format!("<include path='{written}'/>")))
            .unwrap();
        let printed = folder.bt("check trees/t.xml");
        let text = &printed.expect(1, &["cannot read", help.unwrap_or_default()]).text;
        assert_eq!(text.contains("help"), help.is_some(), "{text}");
    }
}

#[test]
fn a_short_name_suggests_the_long_one() {
    let nodes = "<Script code='present := 1; percentage := 2'/><Sleep msec='{percent}'/><Delay delay='1'><Retry/></Delay>";
    let hints = ["mean `percentage`?", "mean `delay_msec`?", "mean `RetryUntilSuccessful`?"];
    folder(VERSION_4, nodes, "").bt("check t.xml").expect(1, &hints);
}

#[test]
fn an_unwritten_entry_is_shown_at_the_call_that_names_it() {
    let trees = tree("Go", "<Log message='{room.name}'/>") + &tree("Park", "<Go room='{dock}'/>");
    Folder::new(&[("t.xml", &file(&trees))]).bt("check t.xml").expect(
        0,
        &["`dock.name` is read", "--> t.xml:3:", "room='{dock}'", "read at t.xml:2:", "1 warning"],
    );
}
