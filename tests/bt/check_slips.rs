//! `bt check` finds a slip, reports it once, and says what was meant.

use super::{Folder, Printed, file, tree};

const CLEAN: &[&str] = &["0 errors, 0 warnings"];
const SITE: &str = "shelves: [{name: A, x: 1, y: 0, yaw: 0.5}, {name: B, x: 3, y: 0, yaw: 0}]";

/// Checks `trees`, of which the node runs `Main` and serves `Served`, with this site file.
fn check_project(trees: &str, site: &str) -> Printed {
    let yaml = "/**:\n  ros__parameters:\n    tree_paths: [t.xml]\n    tree: Main\n    blackboard_files: [site.yaml]\n    \
                endpoints: [go]\n    go: {type: std_srvs/srv/Trigger, tree: Served}\n";
    let xml = file(&(tree("Main", "<Job/>") + &tree("Served", "<Job/>") + trees));
    Folder::new(&[("t.xml", &xml), ("p.yaml", yaml), ("site.yaml", site)]).bt("check --params p.yaml")
}

fn job(nodes: &str) -> String {
    tree("Job", &format!("<Sequence>{nodes}</Sequence>"))
}

fn script(code: &str) -> String {
    format!("<Script code=\"{code}\"/>")
}

fn check_script(code: &str) -> Printed {
    check_project(&job(&script(code)), SITE)
}

#[test]
fn a_slip_in_a_script_is_one_warning() {
    for (code, message) in [
        ("a := {x: 1, y: 2}; b := '{a.x:.3f} {a.y}'", "write `f` before its quote"),
        ("found := append(found, 1)", "begin with `found := []`"),
        ("a := map(@shelves, s => f'{s.name:.0%}')", "`s.name`: expected a number"),
        ("a := len(shelves)", "did you mean `@shelves`?"),
        ("a := map(@shelves, s => s.yw)", "did you mean `yaw`?"),
    ] {
        check_script(code).expect(0, &[message, "0 errors, 1 warning"]);
    }
}

#[test]
fn a_script_that_only_looks_like_a_slip_has_no_finding() {
    for code in [
        "x := 1; a := '{x: 1}' + '{x:1}' + '{other}' + f'{{x}}'",
        "found := []; found := append(found, 1)",
        "found := isset(found) ? found : []; found := append(found, 1)",
        "@shelves := append(@shelves, 1)",
        "a := '2.5'; b := f'{a:.1f}'",
        "a := 'none'; b := a == 'none' ? a : f'{a:.1f}'",
        "a := 1 in := 2 b := in + a",
    ] {
        check_script(code).expect(0, CLEAN);
    }
}

#[test]
fn an_error_is_reported_once_and_causes_no_warning() {
    for (code, message) in [
        ("a := sortby(@shelves, s => s.x); b := 1", "did you mean `sort_by`?"),
        ("a := filter(@shelves, s => s.name in ['A']); b := 1", "write `contains(b, a)`"),
        ("a := 1; b := a not in [1]", "write `contains(b, a)`"),
        ("a := [1] + [2]; b := 1", "write `concat(a, b)`"),
    ] {
        check_project(&job(&(script(code) + "<Log message='{a} {b}'/>")), SITE)
            .expect(1, &[message, "1 error, 0 warnings"]);
    }
    let model =
        "<TreeNodesModel><SubTree ID='Wait'><input_port name='ms' default='1'/></SubTree></TreeNodesModel>";
    check_project(&(job("<Wait mss='5'/>") + &tree("Wait", "<Sleep msec='{ms}'/>") + model), SITE)
        .expect(1, &["has no port `mss`", "note: the node would not start", "1 error, 0 warnings"]);
}

#[test]
fn a_field_that_is_given_to_a_subtree_needs_braces() {
    let check = |port: &str| {
        let nodes = script("order := {item: 'tea'}") + &format!("<Say text='{port}'/>");
        check_project(&(job(&nodes) + &tree("Say", "<Log message='{text}'/>")), SITE)
    };
    check("order.item").expect(0, &["write `{order.item}`", "0 errors, 1 warning"]);
    for right in ["{order.item}", "order.yaml", "order", "menu.item"] {
        check(right).expect(0, CLEAN);
    }
}

#[test]
fn an_entry_that_nothing_writes_makes_no_word_suspect() {
    let nodes = "<ForEach items='[{frame: map}]' item='{d}'><Log message='{d} {map}'/></ForEach>";
    check_project(&job(nodes), SITE).expect(0, &["the entry `map` is read", "0 errors, 1 warning"]);
}

#[test]
fn a_cleanup_is_pointed_to_its_own_entries() {
    for (key, meant) in [("_reson", "`_reason`?"), ("result", "`_result`?")] {
        let main = "<BehaviorTree ID='Main' _cleanup='End'><AlwaysSuccess/></BehaviorTree>";
        let xml = file(&(tree("End", &format!("<Log message='{{{key}}}'/>")) + main));
        Folder::new(&[("t.xml", &xml)]).bt("check t.xml").expect(0, &["did you mean", meant]);
    }
}

#[test]
fn an_odd_item_of_a_site_file_is_a_warning() {
    let trees = job(&script("a := map(@shelves, s => [s.name, s.yaw, s.room, distance(s, [0, 0])])"));
    let check = |item: &str| {
        check_project(
            &trees,
            &format!("shelves: [{{name: A, x: 1, y: 0, yaw: 0, room: 12, note: 0.5}}, {{{item}}}]"),
        )
    };
    for (item, message) in [
        ("name: B, x: 1, y: 0, yw: 0", "has the field `yw`, where other items have `yaw`"),
        ("nmae: B, x: 1, y: 0", "has the field `nmae`"),
        ("name: B, x: 1, Y: 0", "has the field `Y`"),
        ("name: B, x: 1, y: 5m", "has the string \"5m\" in `y`"),
    ] {
        check(item).expect(0, &["`shelves[1]`", message, "0 errors, 1 warning"]);
    }
    for item in ["name: B, x: 1, y: 0", "x: '1', y: 0, room: 12b, note: tall", "x: 1, y: 0, raw: 1, nite: 2"]
    {
        check(item).expect(0, CLEAN);
    }
}

#[cfg(feature = "ros")]
#[test]
fn what_is_added_to_a_list_in_a_message_must_fit() {
    let check = |item: &str| {
        let code = format!("path.poses := append(path.poses, {item})");
        let nodes = format!("<SetMessage type='nav_msgs/msg/Path' output='{{path}}'/>{}", script(&code));
        check_project(&job(&nodes), SITE)
    };
    check("pose(1, 2, 0)")
        .expect(1, &["cannot add to `path.poses`", "fits in the field `pose`", "1 error, 0 warnings"]);
    check("pose(1, 2, 0, 'map')").expect(0, CLEAN);
    check("{pose: pose(1, 2, 0)}").expect(0, CLEAN);
}
