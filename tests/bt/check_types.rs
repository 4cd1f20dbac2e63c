//! `bt check` follows types through a tree, and says nothing where it does not know them.

use super::{Folder, Printed, file, tree};

/// Checks a tree of `nodes` beside the trees in `rest`.
fn check_with(nodes: &str, rest: &str) -> Printed {
    let main = tree("Main", &format!("<Sequence>{nodes}</Sequence>"));
    Folder::new(&[("t.xml", &file(&(main + rest)))]).bt("check t.xml")
}

fn script(code: &str) -> String {
    format!("<Script code=\"{}\"/>", code.replace('&', "&amp;").replace('<', "&lt;"))
}

fn each(items: &str, child: &str) -> String {
    format!("<ForEach items='{items}' item='{{d}}'>{child}</ForEach>")
}

const CLEAN: &[&str] = &["0 errors, 0 warnings"];

#[test]
fn what_cannot_work_in_a_script_is_an_error() {
    for (code, message) in [
        ("a := [1]; b := a + 1", "`a`: expected a number, found a list"),
        ("a := [1]; b := a == 1", "`a`: cannot compare a list with a number"),
        ("a := [1]; b := a ? 1 : 2", "a list is neither true nor false; test its `len`"),
        ("a := 1; b := a; c := b.x", "`b.x`: a number has no `.x`"),
        ("a := [{x: 1}]; b := a.x", "take an item first, as in `[0].x`"),
        ("a := 1; b := 'dock ' + a", "join them with `..`"),
        ("a := {x: 1}; b := 'at ' .. a", "`a`: expected a string, found a map"),
        ("a := {x: 1}; b := filter(a, d => d)", "cannot call `filter`: `a`: expected a list, found a map"),
        (
            "a := translate(pose(1, 2, 0, 'map'), 1, 0); b := a.position",
            "PoseStamped has no field `position`",
        ),
        ("a := compose(pose(1, 2, 0), inverse(pose(0, 0, 1))); b := a.positon", "did you mean `position`?"),
        ("a := pose(1, 2, 0, 'map'); b := yaw(a.header)", "expected a point, a pose or a transform"),
        ("a := sum([{x: 1}])", "expected a list of numbers"),
        ("a := len(sqrt(4))", "cannot call `len`: expected a list, string or map, found a number"),
        ("a := max_by([{x: 1}], d => d)", "a key must be a number"),
        ("a := [1]; b := f'{a:.2f}'", "`a`: expected a number, found a list"),
        ("a := map([[1]], row => map(row, x => x.y + len(row)))", "`x.y`: a number has no `.y`"),
    ] {
        check_with(&script(code), "").expect(1, &[message, "1 error, 0 warnings"]);
    }
}

#[test]
fn a_likely_slip_is_a_warning() {
    let found = script("found := []; found := append(found, {score: 1})");
    for (nodes, message) in [
        (found.clone() + &each("{found}", &script("x := d.scor")), "did you mean `score`?"),
        (found.clone() + &script("x := max_by(found, d => d.scor)"), "`d.scor`: the map has no field"),
        (found + &script("x := any(found, d => isset(d.scor))"), "did you mean `score`?"),
        (each("[{id: 1}]", "<Log message='at {d.idd}'/>"), "did you mean `id`?"),
        (script("best := 1; x := isset(bset)"), "did you mean `best`?"),
        (script("best := {x: 1}; y := isset(bset.x) ? bset.x : 0"), "did you mean `best.x`?"),
        (script("tries := 0; trise := tries + 1"), "did you mean `tries`?"),
        (script("respons.message := 'done'"), "did you mean `response.message`?"),
        (script("a := 1; b := (a = 2) ? 3 : 4"), "to compare, write `==`"),
        (script("a := 1; b := a = 2 ? 3 : 4"), "to compare, write `==`"),
        (script("state := 'idle'; state := 'busy'; x := state == 'idel'"), "did you mean 'idle'?"),
        (script("a := 1; x := a == 'ok'"), "a number never matches the string 'ok'"),
        (script("dock := 1") + &each("[{id: dock}]", "<AlwaysSuccess/>"), "for the entry, write `{dock}`"),
        (script("level := 'wran'") + "<Log message='a' level='{level}'/>", "expected debug, info"),
    ] {
        check_with(&nodes, "").expect(0, &[message, "0 errors, 1 warning"]);
    }
}

#[test]
fn a_tree_that_works_has_no_finding() {
    let set = |key: &str, value: &str| format!("<SetBlackboard output_key='{key}' value='{value}'/>");
    for nodes in [
        script("a := 0; a := {x: 1}; b := a.x"),
        script("a := {x: 1}; a.y := 2; b := a; c := b.y"),
        script("a := {x: 1}; k := 'y'; a[k] := 2; b := a.y"),
        script("a := [1]; a[0] := {x: 1}; b := a[0].x"),
        script("a := {x: 1}; b := isset(a.speed) ? a.speed : 0"),
        script("a := map([{x: 1}], d => isset(d.speed) ? d.speed : 0)"),
        script("a := [{x: 1}]; i := 0; b := isset(a[i].speed) ? a[i].speed : 0"),
        script("a := {x: 1}; b := contains(a, 'speed') ? a.speed : 0"),
        script("a := map([{x: 1}], d => contains(d, 'speed') ? d.speed : 0)"),
        script("a := inverse(pose(1, 2, 0, 'map')); b := a.child_frame_id + 'x'; c := distance([1, 2], a)"),
        script("a := [{x: 1}, {y: 2}]; b := a[1].y"),
        script("a := '2'; b := a * 2 + sum('1;2'); c := b == '7'; e := a + 'x'"),
        script("pose1 := 1; pose2 := pose1; goal := 1; x := isset(goals) || goal"),
        script("a := 1; a := [a]; a := [a]; b := a[0][0]"),
        script("response.message := 'a'; feedback.count := 1"),
        script("dock := 1") + &each("[{id: \"dock\"}]", "<AlwaysSuccess/>"),
        script("a := 1; key := 'a'") + &set("{key}", "{x: 1}") + &script("b := a.x"),
        set("a", "1;2") + &each("{a}", &script("b := d + 1")),
        script("wait := 'none'") + "<Sleep msec='{wait}' _skipIf=\"wait == 'none'\"/>",
    ] {
        check_with(&nodes, "").expect(0, CLEAN);
        Folder::of_node(&format!("<Sequence>{nodes}</Sequence>")).bt("run t.xml").expect(0, &[]);
    }
    // Whoever runs the tree may set it.
    check_with(&script("x := isset(target) ? target.x : 0; target := 0"), "").expect(0, CLEAN);
}

#[test]
fn types_go_into_and_out_of_each_call_of_a_subtree() {
    let pick = tree(
        "Pick",
        &format!("<Sequence>{}{}</Sequence>", script("best := list[0]"), "<AlwaysSuccess/>".repeat(40)),
    );
    let calls = |read: &str| {
        let call = |index| format!("<Pick list='{{list{index}}}' best='{{best{index}}}'/>");
        script("list0 := [1]; list1 := [2]; list2 := [[3]]") + &(0..3).map(call).collect::<String>() + read
    };
    check_with(&calls("<Sleep msec='{best1}'/>"), &pick).expect(0, CLEAN);
    check_with(&calls("<Sleep msec='{best2}'/>"), &pick)
        .expect(1, &["`best2`: this port takes", "not a list"]);
    check_with("<Go to='dock'/>", &tree("Go", "<Log message='{to.x}'/>"))
        .expect(0, &["an entry needs braces"]);
}

#[test]
fn a_tree_with_a_type_error_still_runs_up_to_that_node() {
    let nodes = script("a := [1]") + "<Sleep msec='{a}' _skipIf='true'/>";
    let folder = Folder::of_node(&format!("<Sequence>{nodes}</Sequence>"));
    folder.bt("check t.xml").expect(1, &["1 error"]);
    folder.bt("run t.xml").expect(0, &["SUCCESS"]);
}

#[test]
fn a_long_chain_of_copies_is_followed_backwards() {
    let copies: String = (0..5000).map(|index| script(&format!("_a{index} := _a{}", index + 1))).collect();
    let chain = tree("Chain", &format!("<Sequence>{copies}{}</Sequence>", script("_a5000 := 1; b := _a0.x")));
    check_with("<Chain/>", &chain).expect(1, &["`_a0.x`: a number has no `.x`"]);
}

#[test]
fn a_model_is_compared_with_its_tree_and_its_endpoint() {
    let check = |id: &str, entry: &str| {
        let model = format!(
            "<TreeNodesModel><SubTree ID='{id}'><input_port name='rooms'/></SubTree></TreeNodesModel>"
        );
        let xml = file(&(tree("Main", &each("{rooms}", "<Log message='{d.name}'/>")) + &model));
        let yaml = "/**:\n  ros__parameters:\n    tree_paths: [t.xml]\n    blackboard_files: [site.yaml]\n    \
             endpoints: [go]\n    go: {type: std_srvs/srv/Trigger, tree: Main}\n";
        Folder::new(&[("t.xml", &xml), ("p.yaml", yaml), ("site.yaml", entry)]).bt("check --params p.yaml")
    };
    check("Main", "rooms: [{name: a}]").expect(0, CLEAN);
    check("Mian", "rooms: [{name: a}]").expect(0, &["the model `Mian` has no tree"]);
    check("Main", "romos: [{name: a}]").expect(0, &["needs the input `rooms`", "did you mean `romos`?"]);
    check("Main", "rooms: [{nmae: a}]").expect(0, &["`d.name`: the map has no field"]);
}

#[test]
fn a_port_that_its_tree_spells_otherwise_is_a_warning() {
    let check = |ports: &str, node: &str| {
        check_with(node, &format!("<TreeNodesModel><SubTree ID='Main'>{ports}</SubTree></TreeNodesModel>"))
    };
    let writes = script("reached := 1");
    check("<output_port name='reahced'/>", &writes)
        .expect(0, &["never uses its port `reahced`", "0 errors, 2 warnings"]);
    check("<output_port name='reached'/><output_port name='reaches'/>", &writes).expect(0, CLEAN);
    check("<output_port name='reached' tpye='int'/>", &writes).expect(0, &["did you mean `type`?"]);
}

#[test]
fn an_unused_port_is_compared_with_other_models_and_with_its_default() {
    let check = |port: &str, node: &str| {
        let model = |id, port| format!("<SubTree ID='{id}'><input_port {port}/></SubTree>");
        let models =
            ["A", "B"].map(|id| model(id, "name='timeout' default=''")).concat() + &model("Main", port);
        let trees = ["A", "B"].map(|id| tree(id, &script("seen := isset(code)"))).concat();
        check_with(node, &format!("{trees}<TreeNodesModel>{models}</TreeNodesModel>"))
    };
    let (idle, misspelt) = ("<AlwaysSuccess/>", "name='timeuot' default=''");
    check("name='timeout' default=''", idle).expect(0, CLEAN);
    check(misspelt, "<Log message='{timeuot}'/>").expect(0, CLEAN);
    for node in [idle, "<Script code='error := 1'/><SubTree ID='A' code='{error}'/>"] {
        check(misspelt, node).expect(0, &["port `timeuot`, but other models have `timeout`", "1 warning"]);
    }
    let reads = &script("seen := isset(goal)");
    for right in ["{goals}", "{@goal}", "{go.al}"] {
        check(&format!("name='goal' default='{right}'"), reads).expect(0, CLEAN);
    }
    check("name='goal' default='{gaol}'", reads).expect(0, &["did you mean `{goal}`?", "1 warning"]);
}

#[test]
fn a_field_that_is_named_nearly_as_its_value_and_never_used_is_a_warning() {
    let check = |code: &str| {
        check_with(&(script("path := {header: 1}; full := true; weight := 2") + &script(code)), "")
    };
    check("a := {n: 1, heder: path.header}").expect(0, &["did you mean `header`?", "1 warning"]);
    check("a := {height: weight}; b := a.height").expect(0, CLEAN);
    check("a := {Weight: weight}").expect(0, CLEAN);
    check_with("<Log message='Which one, left?: lift' _description='The door, side: wide'/>", "")
        .expect(0, CLEAN);
    check("eight := 8; a := max(1, full ? eight: weight)").expect(0, CLEAN);
}

#[test]
fn the_entries_of_the_main_tree_are_told_from_those_of_a_subtree() {
    let check = |code: &str| check_with(&(script("found := []") + "<Note/>"), &tree("Note", &script(code)));
    check("@found := append(@found, 1)").expect(0, CLEAN);
    check("found := append(@found, 1); @count := len(found)").expect(0, CLEAN);
    check("found := append(@found, 1)").expect(0, &["did you mean `@found`?", "1 warning"]);

    let unused = |code: &str| {
        let library = file(&tree("Note", &script(code))).replace("<root", "<root _library='true'");
        Folder::new(&[("t.xml", &library)]).bt("check t.xml")
    };
    unused("@found := append(@found, @limit)").expect(0, CLEAN);
    unused("@found := append(@found, limit)").expect(0, &["`limit` is read", "1 warning"]);
}

#[test]
fn a_word_that_is_ordered_against_a_number_is_a_warning_that_names_the_call() {
    let check =
        |limit: &str, code: &str| check_with(&format!("<Low limit='{limit}'/>"), &tree("Low", &script(code)));
    check("25", "low := 0.5 < limit").expect(0, CLEAN);
    check("none", "low := limit != 'none' && 0.5 < limit").expect(0, CLEAN);
    check("25%", "low := 0.5 < limit").expect(0, &["the string '25%'", "called from t.xml:2", "1 warning"]);
}

#[test]
fn a_port_may_be_used_from_outside_its_tree() {
    let model = "<TreeNodesModel><SubTree ID='Main'><input_port name='lift'/></SubTree></TreeNodesModel>";
    for (node, callee) in [
        ("<Other _autoremap='true'/>", "<Log message='{lift}'/>"),
        ("<Other/>", "<Log message='{@lift}'/>"),
        ("<Script code='{left}'/>", "<AlwaysSuccess/>"),
    ] {
        let nodes = script("left := 'a := 1'") + "<Log message='{left}'/>" + node;
        check_with(&nodes, &(tree("Other", callee) + model)).expect(0, CLEAN);
    }
}

#[cfg(feature = "ros")]
mod installed {
    use super::*;

    fn read(ty: &str, key: &str, more: &str) -> String {
        format!("<WaitForMessage topic_name='{key}' type='{ty}' message='{{{key}}}' {more}/>")
    }

    fn publish(ty: &str, message: &str) -> String {
        format!("<Publish topic_name='out' type='{ty}' message=\"{message}\"/>")
    }

    #[test]
    fn the_types_of_messages_are_followed() {
        let inputs = read("nav_msgs/Path", "path", "") + &read("std_msgs/String", "health", "");
        for (nodes, message) in [
            (each("{path.poses}", "<Log message='{d.pos}'/>"), "no field `pos`; did you mean `pose`?"),
            (each("{path}", "<AlwaysSuccess/>"), "did you mean its field `poses`?"),
            (script("a := filter(path.poses, d => d.pose.positon.x > 0)"), "did you mean `position`?"),
            (script("a := reverse(path.poses); i := 0; b := a[i].heder"), "did you mean `header`?"),
            (script("a := health == 'ok'"), "with a string; did you mean its field `data`?"),
            (script("path.header := health.data"), "expected a std_msgs/msg/Header, found a string"),
            (publish("geometry_msgs/Pose", "{path.poses[0]}"), "did you mean its field `pose`?"),
            (publish("std_msgs/String", "{data: {health}}"), "did you mean its field `data`?"),
            (read("std_msgs/String", "b", "until=\"b == 'ok'\""), "did you mean its field `data`?"),
        ] {
            check_with(&(inputs.clone() + &nodes), "").expect(1, &[message, "1 error, 0 warnings"]);
        }
    }

    #[test]
    fn a_word_in_a_message_is_a_warning_if_an_entry_of_that_name_would_fit() {
        let inputs = script("dock := 'a'") + &read("nav_msgs/OccupancyGrid", "map", "");
        let check = |word: &str| {
            check_with(&(inputs.clone() + &publish("std_msgs/Header", &format!("{{frame_id: {word}}}"))), "")
        };
        check("dock").expect(0, &["for the entry, write `{dock}`"]);
        check("map.header.frame_id").expect(0, &["write `{map.header.frame_id}`"]);
        for right in ["{dock}", "'dock'", "map", "odom"] {
            check(right).expect(0, CLEAN);
        }
    }

    #[test]
    fn a_subtree_is_also_checked_by_the_types_in_its_model() {
        let check = |ty: &str, code: &str| {
            let ports = format!("<input_port name='path' type='{ty}'/><output_port name='cut' type='{ty}'/>");
            let model = format!("<TreeNodesModel><SubTree ID='Cut'>{ports}</SubTree></TreeNodesModel>");
            let of_unknown_type = script("plan := 0; plan := []; path := {name: 'a'}");
            check_with(
                &(of_unknown_type + "<Cut path='{plan}' cut='{short}'/>"),
                &(tree("Cut", &script(code)) + &model),
            )
        };
        let path = "nav_msgs/msg/Path";
        check(path, "cut := {header: path.header, poses: slice(path.poses, 1)}").expect(0, CLEAN);
        check(path, "cut := path; name := @path.name").expect(0, CLEAN);
        let once = "0 errors, 1 warning";
        check(path, "cut := path; a := path.posse")
            .expect(0, &["did you mean `poses`?", "model of `Cut`", once]);
        check(path, "cut := {points: path.poses}").expect(0, &["`cut`: this output does not fit", once]);
        check(path, "cut := path.poses[0]").expect(0, &["expected a nav_msgs/msg/Path", once]);
        check(path, "cut := {header: {frame: 'map'}, poses: path.poses}")
            .expect(0, &["field `header`", "no field `frame`", once]);
        check("nav_msgs::msg::Path", "cut := path; a := path.posse")
            .expect(0, &["did you mean `poses`?", once]);
        check(path, "cut := path; n := 3; a := n == 'ok'; b := path.posse")
            .expect(0, &["0 errors, 2 warnings"]);
        check("nav_msgs/msg/Paht", "cut := path").expect(0, &["did you mean `Path`?", once]);
    }

    #[test]
    fn an_optional_field_that_is_named_nearly_as_its_entry_is_a_warning() {
        let check = |field: &str| {
            let message = format!("{{x: 1, {field}?: {{height}}}}");
            check_with(
                &(script("height := 1")
                    + &format!(
                        "<Publish topic_name='p' type='geometry_msgs/msg/Point' message='{message}'/>"
                    )),
                "",
            )
        };
        check("height").expect(0, CLEAN);
        check("heigth").expect(0, &["did you mean `height`?", "1 warning"]);
    }

    #[test]
    fn a_model_may_name_the_message_of_an_input() {
        let check = |ty: &str, code: &str| {
            let port = format!("<input_port name='path' type='{ty}'/>");
            check_with(
                &script(code),
                &format!("<TreeNodesModel><SubTree ID='Main'>{port}</SubTree></TreeNodesModel>"),
            )
        };
        check("nav_msgs/msg/Path", "a := path.poses[0].pose").expect(0, CLEAN);
        check("nav_msgs/msg/Path", "a := path.poses[0].heder").expect(1, &["did you mean `header`?"]);
        check("nav_msgs/Path", "a := path.poses[0].heder").expect(1, &["did you mean `header`?"]);
        check("nav_msgs/msg/Paht", "a := path.poses").expect(0, &["did you mean `Path`?", "1 warning"]);
        for ignored in ["not_installed/msg/Path", "nav_msgs/msg/Later", "nav_msgs/mgs/Path"] {
            check(ignored, "a := path.heder").expect(0, &["of a port is ignored", "0 errors, 1 warning"]);
        }
        for unknown in ["", "std::vector&lt;int>", "m/s"] {
            check(unknown, "a := path.heder").expect(0, CLEAN);
        }
    }

    #[test]
    fn the_types_of_an_endpoint_are_followed() {
        let yaml = "/**:\n  ros__parameters:\n    tree_paths: [t.xml]\n    endpoints: [go]\n    \
                    go: {type: std_srvs/srv/SetBool, tree: Main}\n";
        for (code, exit, message) in [
            ("copy := request; response.success := copy.data", 0, CLEAN[0]),
            ("copy := request; response.success := copy.dta", 1, "did you mean `data`?"),
            ("response.success := request", 1, "expected a boolean, found a std_srvs"),
            ("reply.message := 'a'", 0, "did you mean `response.message`?"),
        ] {
            let xml = file(&tree("Main", &script(code)));
            Folder::new(&[("t.xml", &xml), ("p.yaml", yaml)])
                .bt("check --params p.yaml")
                .expect(exit, &[message]);
        }
    }
}

#[cfg(feature = "ros")]
#[test]
fn a_script_may_assign_to_a_missing_field_only_if_it_tests_that_field() {
    let xml = |code| file(&tree("Main", &script(code)));
    let yaml = "/**: {ros__parameters: {tree_paths: t.xml, endpoints: [e], e: {type: std_srvs/srv/Trigger, tree: Main}}}";
    let check = |code| Folder::new(&[("t.xml", &xml(code)), ("p.yaml", yaml)]).bt("check --params p.yaml");
    check("isset(response.later) ? (response.later := 1) : 0").expect(0, &["0 errors"]);
    check("isset(response.later) ? (response.other := 1) : 0").expect(1, &["no field `other`"]);
}

#[test]
fn a_script_that_tests_a_field_may_be_given_messages_of_several_types() {
    let calls = "<GetRobotPose pose='{a}'/><D v='{a}'/><D v='{a.pose}'/>";
    let callee = |code| tree("D", &script(&format!("@sum += {code}")));
    let either = callee("isset(v.pose) ? v.pose.position.x : v.position.x");
    let main = script("sum := 0") + calls;
    check_with(&main, &either).expect(0, CLEAN);
    let xml = file(&(tree("Main", &format!("<Sequence>{main}</Sequence>")) + &either));
    let scenario = "trees: t.xml\ntree: Main\nframes: {frame: base_link, parent: map, x: 2}
expect: {outcome: SUCCESS, entries: {sum: 4}}";
    Folder::new(&[("t.xml", &xml), ("s.yaml", scenario)]).bt("test s.yaml").expect(0, &[]);
    check_with(&main, &callee("isset(v.pose) ? v.pose.position.q : 0")).expect(1, &["no field `q`"]);
    check_with(&main, &callee("isset(v.pose) ? 0 : v.positon.x")).expect(0, &["did you mean `position`?"]);
}

#[test]
fn a_whole_message_is_not_searched_among_strings() {
    check_with(&script("a := pose(0, 0, 0); b := contains(['ok'], a)"), "")
        .expect(1, &["`a`: cannot compare"]);
}

#[test]
fn a_subtree_of_a_cleanup_reads_its_cause_through_autoremap() {
    let call = |id: &str| format!("<SubTree ID='{id}' _autoremap='true'/>");
    let trees = "<BehaviorTree ID='Main' _cleanup='K'><SubTree ID='Fail' _cleanup='K'/></BehaviorTree>"
        .to_owned()
        + &tree("Fail", "<AlwaysFailure name='jam'/>")
        + &tree("K", &call("J"))
        + &tree("J", &call("Show"))
        + &tree("Show", "<Log message='after {_result}:' value='{_reason}'/>");
    let folder = Folder::new(&[("t.xml", &file(&trees))]);
    folder.bt("check t.xml").expect(0, CLEAN);
    folder.bt("run t.xml --tree Main").expect(1, &["after FAILURE: AlwaysFailure \"jam\""; 2]);
}
