//! Literals and conditions that do not mean what they seem to get a warning, and their right forms get none.

use crate::rig::finds;

const SHOW: &str = "<BehaviorTree ID='Show'><Log message='it' value='{k}'/></BehaviorTree>";

/// Checks nodes that follow a write of `k`.
#[track_caller]
fn check(nodes: &str, expected: &[&str]) {
    finds(&format!("<Sequence><Script code='k := 1'/>{nodes}</Sequence>"), SHOW, expected);
}

fn around(tag: &str, attributes: &str, children: usize) -> String {
    format!("<{tag} {attributes}>{}</{tag}>", "<AlwaysSuccess/>".repeat(children))
}

#[test]
fn an_assignment_as_a_condition() {
    let warning = ["this condition assigns a value"];
    for code in ["k = 2", "k := 2", "k = 2 || k == 3", "k > 0 || !(k = 2)", "k += 1; k = 2"] {
        check(&around("Precondition", &format!("if='{code}'"), 1), &warning);
        check(&format!("<ScriptCondition code='{code}'/>"), &warning);
        for name in ["_skipIf", "_successIf", "_failureIf", "_while"] {
            check(&format!("<AlwaysSuccess {name}='{code}'/>"), &warning);
        }
        check(&format!("<Script code='{code}' _post='{code}'/>"), &[]);
    }
    for code in ["k == 2", "k -= 1", "ok := k > 2", "k = 2; k > 1"] {
        check(&format!("<ScriptCondition code='{code}'/>"), &[]);
    }
}

#[test]
fn a_key_without_braces() {
    for (nodes, key) in [
        (around("Switch2", "variable='k' case_1='1' case_2='2'", 3), "k"),
        (around("Switch2", "variable='k' case_1='{k}'", 3), "k"),
        (around("Switch2", "variable='input.kind' case_1='lab'", 3), "input.kind"),
        (around("ForEach", "items='rooms'", 1), "rooms"),
        (around("LoopString", "queue='k'", 1), "k"),
        ("<Log message='it' value='@k'/>".into(), "@k"),
        ("<Show k='k'/>".into(), "k"),
    ] {
        check(&nodes, &[&format!("for the entry, write `{{{key}}}`")]);
    }
    for nodes in [
        around("Switch2", "variable='{k}' case_1='k'", 3),
        around("Switch2", "variable='lab' case_1='{k}'", 3),
        around("Switch2", "variable='lab' case_1='lab'", 3),
        around("ForEach", "items='k;'", 1),
        around("ForEach", "items='[k]'", 1),
        around("LoopString", "queue='lab'", 1),
        "<Log message='k' value='lab'/><Show k='lab'/>".into(),
    ] {
        check(&nodes, &[]);
    }
}

#[test]
fn an_entry_inside_a_string() {
    check("<Log message='in' value='room {k}'/>", &["`{k}` inside a string is not replaced"]);
    check(
        "<Log message='in' value='{k} of {late.x}'/><Script code='late := k'/>",
        &["`{k}` inside", "`{late.x}` inside"],
    );
    check("<SetBlackboard output_key='s' value='room {k}'/>", &["`{k}` inside"]);
    check("<Log message='room {k}' value='room {other} {}'/><Log message='{k}'/>", &[]);
    check("<Log message='room {other} {}'/>", &["this text is not filled in"]);
}

#[test]
fn json_without_its_prefix() {
    check("<SetBlackboard output_key='m' value='{}'/>", &["write `json:{}`"]);
    check("<SetBlackboard output_key='m' value='[1, 2]'/>", &["write `json:[1, 2]`"]);
    check("<Show k='{}'/>", &["write `json:{}`"]);
    check("<SetBlackboard output_key='m' value='json:{}'/><Show k='[draft]'/><Show k='{a: 1}'/>", &[]);
}

#[test]
fn numbers_that_are_stored_as_strings() {
    let with = |first: &str, b: &str, code: &str| {
        format!(
            "{first}<SetBlackboard output_key='a' value='9'/><SetBlackboard output_key='b' value='{b}'/>\
             <ScriptCondition code='{code}'/>"
        )
    };
    for code in ["a > b", "k > 0 || 0 <= a <= b", "a + b == 19", "a > b ? (b := a) : 0"] {
        check(&with("", "10", code), &["`a` and `b` are strings"]);
    }
    for code in ["a > 5", "a > k", "a == b", "a - b > 0", "b := k; a > b"] {
        check(&with("", "10", code), &[]);
    }
    check(&with("", "json:10", "a > b"), &[]);
    check(&with("", "lab", "a > b"), &[]);
    check(&with("<Script code='b := 0'/>", "10", "a > b"), &[]);
}

#[test]
fn a_variable_index_in_a_port_points_to_a_script() {
    check("<Log message='in' value='{kinds[k]}'/>", &["use a Script"]);
}
