//! No part of a scenario or a tree is without effect in silence.

use super::{Folder, file, goal, service, test, tree};

const UNKNOWN_GOAL: &str =
    "<SendGoal action_name='drive' type='not_installed/action/Move' goal='{order: 1}'/>";

#[test]
fn the_warnings_of_the_trees_that_run_are_shown_once() {
    let trees = tree("Main", "<Sequence><Part/><Part/><Own/><Reads value='{given}'/></Sequence>")
        + &tree("Part", "<AlwaysSuccess _skipif='true'/>")
        + &tree("Other", "<Sequence _failureif='true'><Reads/></Sequence>")
        + &tree("Reads", "<ScriptCondition code='value'/>");
    let yaml = "
trees: t.xml
tree: Main
blackboard: {given: 1}
mocks: {name: Own}
scenarios: [{name: a, expect: {outcome: SUCCESS}}, {name: b, expect: {outcome: SUCCESS}}]";
    let printed = Folder::new(&[("t.xml", &file(&trees)), ("a.yaml", yaml), ("b.yaml", yaml)]).bt("test .");
    printed.expect(0, &["warning", "_skipif", "ok ", "4 passed"]);
    assert_eq!(printed.text.matches("warning").count(), 1, "{}", printed.text);
}

#[test]
fn contradictory_keys_are_an_error() {
    for (mock, cause) in [
        ("outcome: SUCCESS, error: aborted", "makes the outcome FAILURE"),
        ("replies: [{outcome: RUNNING, error: aborted}]", "makes the outcome FAILURE"),
        ("outcome: RUNNING, offline: 1s", "makes the outcome FAILURE"),
        ("error: aborted, replies: [SUCCESS]", "would never be used"),
        ("error: aborted, offline: 1s", "gives the error `server_lost`"),
        ("offline: always", "or write `forever`"),
        ("latched: true", "is for a topic"),
    ] {
        test(&goal("a", ""), &format!("mocks: {{action: a, {mock}}}\nexpect: {{outcome: SUCCESS}}"))
            .expect(1, &["ERROR", "line 2", cause]);
    }
    test(
        &goal("a", ""),
        "mocks: {action: a, error: rejected, replies: [FAILURE, SUCCESS]}\nexpect: {outcome: FAILURE}",
    )
    .expect(0, &[]);
}

#[test]
fn a_misspelt_success_of_an_unknown_type_is_an_error() {
    let call = "<CallService service_name='s' type='not_installed/srv/Do'/>";
    for (field, code, text) in [("sucess", 1, "did you mean `success`?"), ("successful", 0, "ok ")] {
        let mocks = format!("mocks: {{service: s, outputs: {{response: {{{field}: false}}}}}}");
        test(call, &format!("{mocks}\nexpect: {{outcome: SUCCESS}}")).expect(code, &[text]);
    }
}

#[test]
fn a_when_must_match_a_call() {
    let mocks = |goal| {
        format!("mocks: [{{action: drive}}, {{action: drive, when: {{goal: {goal}}}, error: aborted}}]")
    };
    for (goal, miss) in [("{ordr: 1}", "`goal.ordr` should be 1, but is unset"), ("{order: 9}", "but is 1")] {
        test(UNKNOWN_GOAL, &format!("{}\nexpect: {{outcome: SUCCESS}}", mocks(goal)))
            .expect(1, &["FAILED", "no call of `drive` got the reply", miss]);
    }
    // One scenario is enough for a mock of the file.
    let node = goal("drive", "goal='{order: {n}}'");
    let first = format!(
        "{}\nscenarios:\n- {{name: a, blackboard: {{n: 1}}, expect: {{outcome: SUCCESS}}}}",
        mocks("{order: 2}")
    );
    test(&node, &first).expect(1, &["ok ", "ERROR", "in every scenario", "no call of `drive`"]);
    let yaml =
        format!("trees: t.xml\n{first}\n- {{name: b, blackboard: {{n: 2}}, expect: {{outcome: FAILURE}}}}");
    let folder = Folder::new(&[("t.xml", &file(&tree("Main", &node))), ("s.yaml", &yaml)]);
    folder.bt("test s.yaml").expect(0, &["2 passed"]);
    folder.bt("test s.yaml --filter a").expect(0, &["1 passed"]);
}

#[test]
fn a_misspelling_of_a_name_from_an_entry_fails() {
    let run = |used, mock, not_called| {
        let scenario = format!(
            "blackboard: {{n: {used}}}\nmocks: [{{name: '*'}}, {mock}]\nexpect: {{outcome: SUCCESS, not_called: [{not_called}]}}"
        );
        test(&goal("{n}", ""), &scenario)
    };
    run("drive", "{action: drve, error: aborted}", "").expect(1, &["`drve`; did you mean `drive`?"]);
    run("drive", "", "drve").expect(1, &["`drve` in this run; did you mean `drive`?"]);
    // These may be what another run would use.
    run("dock_a", "", "dock_b").expect(0, &["note: not_called: no leaf had the name `dock_b`"]);
    run("arm1", "{action: arm2, error: aborted}", "arm2").expect(0, &["note: ", "the failure of `arm2`"]);
    run("lift, spare: left", "{action: left}", "left").expect(0, &[]);
}

#[test]
fn an_entry_that_is_expected_unset_must_exist() {
    let trees = tree("Main", "<Sequence><Part/><Script code='fault := 1' _skipIf='true'/></Sequence>")
        + &tree("Part", "<Script code='inner := 1'/>");
    let run = |key| {
        let yaml =
            format!("trees: t.xml\ntree: Main\nexpect: {{outcome: SUCCESS, entries: {{{key}: null}}}}");
        Folder::new(&[("t.xml", &file(&trees)), ("s.yaml", &yaml)]).bt("test s.yaml")
    };
    run("fualt").expect(1, &["no tree has an entry `fualt`; did you mean `fault`?"]);
    run("inner").expect(0, &["note: `entries`: the main tree does not name `inner`"]);
    assert!(!run("fault").expect(0, &[]).text.contains("note"));
}

#[test]
fn a_fault_that_comes_too_late_gets_a_note() {
    let run = |setup| test(&service("s", ""), &format!("{setup}\nexpect: {{outcome: SUCCESS}}"));
    for (setup, note) in [
        ("mocks: {service: s}\nhalt_at: 1h", "the run was over before 1h, so it was not halted"),
        ("mocks: {service: s, replies: [SUCCESS, {at: 5min, delay: 1s}]}", "before the reply of `s` at 5m"),
        ("mocks: {service: s, replies: [SUCCESS, FAILURE]}", "no call got the failure in reply 2 of `s`"),
    ] {
        run(setup).expect(0, &["ok ", "note: ", note]);
    }
    assert!(!run("mocks: {service: s, replies: [SUCCESS, SUCCESS]}").expect(0, &[]).text.contains("note"));
}
