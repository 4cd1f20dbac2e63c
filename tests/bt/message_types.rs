//! The messages of mocks, with and without their types.

use super::{sequence, test};

const UNKNOWN: &str = r#"<SendGoal action_name="spin" type="not_installed/action/Spin" result="{result}"
                                   _post="code := result.error_code; text := result.error_msg"/>"#;

#[test]
fn an_unknown_type_has_the_fields_that_the_tree_reads() {
    for (mock, outcome) in [
        ("outcome: SUCCESS", "SUCCESS"),
        ("error: aborted", "FAILURE"),
        ("error: rejected", "FAILURE"),
        ("error: unavailable", "FAILURE"),
    ] {
        let scenario = format!(
            "mocks: {{action: spin, {mock}}}\nexpect: {{outcome: {outcome}, entries: {{code: 0, text: ''}}}}"
        );
        test(UNKNOWN, &scenario)
            .expect(0, &["not checked", "`result.error_code` of not_installed/action/Spin"]);
    }
}

#[test]
fn an_unknown_type_has_the_fields_of_its_other_replies() {
    let node = sequence(&[UNKNOWN, UNKNOWN, "<ScriptCondition code='len(result.path) == 0'/>"]);
    let scenario = "
mocks: {action: spin, replies: [{outputs: {result: {path: [1], error_code: 3, error_msg: a}}}, SUCCESS]}
expect: {outcome: SUCCESS, entries: {code: 0}}";
    assert!(!test(&node, scenario).expect(0, &[]).text.contains("not checked"));
}

#[test]
fn a_field_of_an_unknown_type_is_not_made_up_beside_its_misspelling() {
    test(UNKNOWN, "mocks: {action: spin, outputs: {result: {eror_code: 3}}}\nexpect: {outcome: SUCCESS}")
        .expect(1, &["got ERROR", "no field `error_code`; did you mean `eror_code`?"]);
}

#[cfg(feature = "ros")]
mod installed {
    use crate::{on_topic, sequence, service, test};

    #[test]
    fn a_misspelt_field_is_an_error_wherever_it_is() {
        let call = service("s", "request='{data: true}' response='{r}'");
        let reads = sequence(&[&call, "<ScriptCondition code='r.sucess'/>"]);
        for (node, mock, expect) in [
            (&service("s", "request='{dta: true}'"), "", ""),
            (&on_topic("WaitForMessage", "t", "until='dta == 1'"), "", ""),
            (&reads, "", ""),
            (&call, "outputs: {response: {sucess: true}}", ""),
            (&call, "replies: [SUCCESS, {outputs: {response: {sucess: true}}}]", ""),
            (&call, "when: {request: {dta: true}}", ""),
            (&call, "", "calls: {service: s, with: {request: {dta: true}}}"),
            (&call, "", "entries: {r.sucess: null}"),
            (&call, "", "entries: {r: {sucess: true}}"),
        ] {
            test(node, &format!("mocks: {{name: '*', {mock}}}\nexpect: {{outcome: SUCCESS, {expect}}}"))
                .expect(1, &["has no field", "did you mean"]);
        }
    }

    #[test]
    fn expectations_are_written_as_trees_write_messages() {
        let publish = |ty, message| format!("<Publish topic_name='t' type='{ty}' message='{message}'/>");
        for (ty, message, other) in [
            ("builtin_interfaces/Duration", "1.5", "1.25"),
            (
                "geometry_msgs/PoseStamped",
                "{header: auto, pose: {orientation: {yaw: 1}}}",
                "{pose: {orientation: {yaw: 2}}}",
            ),
            ("sensor_msgs/BatteryState", "{percentage: 0.1, present: yes}", "{percentage: 0.1001}"),
            (
                "sensor_msgs/BatteryState",
                "{power_supply_status: POWER_SUPPLY_STATUS_FULL}",
                "{present: true}",
            ),
        ] {
            for (with, code) in [(message, 0), (other, 1)] {
                let expect =
                    format!("expect: {{outcome: SUCCESS, calls: {{topic: t, with: {{message: {with}}}}}}}");
                test(&publish(ty, message), &expect).expect(code, &[["ok ", "should be"][code as usize]]);
            }
        }
    }
}
