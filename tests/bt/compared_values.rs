//! The values that a scenario gives and expects.

use super::{sequence, test};

fn entry(code: &str, expected: &str) -> super::Printed {
    let scenario = format!("expect: {{outcome: SUCCESS, entries: {{a: {expected}}}}}");
    test(&format!("<Script code=\"a := {code}\"/>"), &scenario)
}

#[test]
fn numbers_are_equal_as_in_a_script() {
    entry("2.9999999732", "3").expect(0, &[]);
    entry("2.999999", "3").expect(1, &["`a` should be 3, but is 2.999999"]);
}

#[test]
fn long_strings_are_shown_where_they_differ() {
    let start = "é".repeat(100);
    entry(&format!("'{start} pit'"), &format!("'{start} pat'"))
        .expect(1, &[r#"from character 103, "it" should be "at""#]);
}

#[test]
fn a_mocked_log_is_filled_in() {
    let nodes = sequence(&["<Script code='n := 3'/>", "<Log name='sum' message='Saw {n} shelves'/>"]);
    let scenario = "mocks: [{name: sum}]\n\
                    expect: {outcome: SUCCESS, calls: [{name: sum, with: {message: Saw 3 shelves}}]}";
    test(&nodes, scenario).expect(0, &[]);
}

#[test]
fn a_mock_stamps_each_message_that_it_sends() {
    let read = |key: &str| {
        format!(
            "<Sleep msec='5000'/><ReadTopic topic_name='p' type='geometry_msgs/msg/PointStamped' message='{{{key}}}'/>"
        )
    };
    let ages = "<Script code='gap := b.header.stamp.sec - a.header.stamp.sec; age := int(now()) - b.header.stamp.sec'/>";
    let repeated = format!(
        "<Repeat num_cycles='2'><Sequence><Script code='a := b' _skipIf='!isset(b)'/>{}</Sequence></Repeat>",
        read("b")
    );
    for header in ["{stamp: now, frame_id: now}", "auto"] {
        let scenario = format!(
            "mocks: [{{topic: p, outputs: {{message: {{header: {header}}}}}}}]\n\
             expect: {{outcome: SUCCESS, entries: {{gap: 5, age: 0}}}}"
        );
        test(&sequence(&[&repeated, ages]), &scenario).expect(0, &[]);
    }
}
