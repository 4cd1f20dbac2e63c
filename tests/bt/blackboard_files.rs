//! YAML files of initial entries.

use super::{Folder, Printed};

/// Runs a tree that prints the entry `a`, with this `site.yaml`.
fn run(site: impl AsRef<[u8]>) -> Printed {
    let folder = Folder::of_node(r#"<Script code="seen := a"/>"#);
    folder.write("p.yaml", "/**: {ros__parameters: {tree_paths: t.xml, blackboard_files: site.yaml}}");
    folder.write("site.yaml", site);
    folder.bt("run --params p.yaml")
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let text = "a:\n  - name: Küche\n    x: 1.5\n";
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = run(text);
    let seen = expected.expect(0, &["Küche", "1.5"]).text.lines().find(|it| it.contains("{seen}")).unwrap();
    run(utf16).expect(0, &[seen]);
    for text in [
        &format!("\u{feff}{}", text.replace('\n', "\r\n")),
        &format!("%YAML 1.1\n---\n# Rooms\n{text}...\n"),
        r#"{"a": [{"name": "K\u00fcche", "x": 1.5}]}"#,
        "room: &room {name: Küche, x: 1.5}\na: [*room]",
        "room: &room {name: Küche, x: 0}\na: [{<<: *room, x: 1.5}]",
        "b: &b {name: Küche}\nc: &c {name: hall, x: 1.5}\na: [{<<: [*b, *c]}]",
    ] {
        run(text).expect(0, &[seen]);
    }
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let keys: String = (0..1001).map(|key| format!("k{key}: 1\n")).collect();
    let levels = (1..30).map(|level| format!("l{level}: &l{level} [*l{0}, *l{0}]\n", level - 1));
    let aliases = format!("l0: &l0 [1]\n{}", levels.collect::<String>());
    for (text, cause) in [
        ("a: 1\nb: 2\na: 3", "line 3, column 1 of the YAML: the field `a` is given twice"),
        ("a:\n  - x: 1\n    y:\n", "line 3"),
        ("b: 1\na: [null]", "line 2, column 5 of the YAML: a value cannot be null"),
        ("a:\n\tb: 1", "line 2 is indented with a tab"),
        ("a: 1\n---\na: 2", "line 2, column 1 of the YAML: a second document"),
        ("a: 1\na.b: 2", "line 2, column 1 of the YAML: cannot set `a.b`"),
        ("a: {<<: 1}", "`<<` takes a map"),
        ("/**:\n  ros__parameters: {a: 1}", "this is a ROS parameter file"),
        ("- a: 1", "it is not a map"),
        ("\n", "it is empty"),
        (&keys, "the limit is 1000"),
        (&aliases, "aliases may add at most"),
        (&"#".repeat(5 << 20), "larger than 4 MiB"),
    ] {
        run(text).expect(1, &["`site.yaml`", cause]);
    }
    run(b"a: 1\nb: K\xfcche").expect(1, &["`site.yaml`", "line 2 is not UTF-8"]);
}

#[test]
fn the_later_source_of_an_entry_wins() {
    let folder =
        Folder::of_node(r#"<Script code="all := a .. b .. c .. d .. e .. f .. g .. home.x .. home.y"/>"#);
    let from =
        |first: char, value: u8| (first..='g').map(|key| format!("{key}: {value}, ")).collect::<String>();
    let files = "blackboard_files: [1.yaml, none.yaml, 2.yaml]";
    let entries = format!("blackboard: {{{} home: {{y: 3}}}}", from('c', 3));
    folder.write("1.yaml", format!("{{{} home: {{x: 1, y: 1}}}}", from('a', 1)));
    folder.write("none.yaml", "# a: 9\n");
    folder.write("2.yaml", format!("{{{}}}", from('b', 2)));
    folder.write("p.yaml", format!("/**: {{ros__parameters: {{tree_paths: t.xml, {files}, {entries}}}}}"));
    folder.bt("run --params p.yaml --set g=4").expect(0, &["123333413"]);

    folder.write("tests/4.yaml", format!("{{{}}}", from('d', 4)));
    folder.write("tests/6.yaml", format!("{{{}}}", from('f', 6)));
    let expect = "expect: {outcome: SUCCESS, entries: {all: '123456713'}}";
    let own = format!("{{name: a, blackboard: {{g: 7}}, blackboard_files: 6.yaml, {expect}}}");
    let shared = format!("blackboard: {{{}}}\nblackboard_files: [4.yaml]", from('e', 5));
    folder.write("tests/s.yaml", format!("{shared}\nscenarios: [{own}]"));
    folder.bt("test tests --params p.yaml").expect(0, &["1 passed"]);
}
