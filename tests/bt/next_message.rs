//! `NextMessage` in scenarios, and the warnings that point to it.

use super::{Folder, file, goal, on_topic, sequence, service, test, tree};

/// Takes a message, and adds it to `seen`; or else the error.
fn take(name: &str, more: &str) -> String {
    let notes =
        r#"message="{m}" error="{why}" _onSuccess="@seen += m.data" _onFailure="@seen += '(' + why + ')'""#;
    on_topic("NextMessage", name, &format!("{notes} {more}"))
}

fn times(count: usize, node: &str) -> String {
    format!("<Repeat num_cycles='{count}'><ForceSuccess>{node}</ForceSuccess></Repeat>")
}

/// A reply for each letter, with these other keys.
fn says(letters: &str, keys: &str) -> String {
    letters.chars().map(|letter| format!("{{outputs: {{message: {{data: {letter}}}}}, {keys}}}, ")).collect()
}

#[track_caller]
fn sees(nodes: &[&str], replies: &str, more: &str, seen: &str) -> super::Printed {
    let scenario = format!(
        "blackboard: {{seen: '', name: orders}}\nmocks: {{topic: orders, replies: [{replies}]}}\n{more}\n\
         expect: {{outcome: SUCCESS, entries: {{seen: '{seen}'}}}}"
    );
    let trees = file(&(tree("Main", &sequence(nodes)) + &tree("Take", &take("orders", ""))));
    let folder =
        Folder::new(&[("t.xml", &trees), ("s.yaml", &format!("trees: t.xml\ntree: Main\n{scenario}"))]);
    let printed = folder.bt("test s.yaml");
    printed.expect(0, &[]);
    printed
}

const SLEEP: &str = "<Sleep msec='5000'/>";

#[test]
fn each_message_comes_once_although_the_leaf_is_reached_late() {
    let six = times(6, &take("orders", "timeout_ms='1000'"));
    sees(&[SLEEP, &six], &says("abcde", "delay: 1ms"), "", "abcde(timeout)");
    sees(&[&six], &says("abcdef", "delay: 500ms"), "", "abcdef").expect(0, &["(3s simulated)"]);
}

#[test]
fn a_pause_and_a_halt_of_the_leaf_lose_nothing() {
    let replies = says("a", "delay: 2s") + &says("b", "");
    sees(&[&times(2, &take("orders", "timeout_ms='1500'"))], &replies, "pause_at: 1s\nresume_at: 9s", "ab");
    let halted = times(1, &format!("<Timeout msec='1000'>{}</Timeout>", take("orders", "")));
    sees(&[&halted, SLEEP, "<Take/><Take/>"], &replies, "", "ab");
}

#[test]
fn the_leaves_of_a_run_share_the_messages_and_the_greatest_depth() {
    let (shallow, late) = (take("/orders", "depth='1'"), take("{name}", ""));
    sees(&[SLEEP, &shallow, "<Take/><Take/>", &late], &says("abcd", ""), "", "abcd");
}

#[test]
fn an_overflow_fails_once_and_the_newest_messages_follow() {
    let three = times(3, &take("orders", "depth='2'"));
    sees(&[SLEEP, &three], &says("abcde", ""), "", "(overflow)de");
    let scenario = format!(
        "mocks: {{topic: orders, replies: [{}]}}\nexpect: {{outcome: FAILURE, reason: 'so 3 got dropped'}}",
        says("abcde", "")
    );
    test(&sequence(&[SLEEP, &on_topic("NextMessage", "orders", "depth='2'")]), &scenario).expect(0, &[]);
}

#[test]
fn a_name_from_an_entry_is_buffered_from_its_first_use() {
    let replies =
        "{silent: true}, ".to_owned() + &says("a", "at: 1s") + &says("b", "at: 6s") + &says("c", "");
    let xml = sequence(&[SLEEP, &take("{name}", ""), SLEEP, &take("{name}", "")]);
    let scenario = format!(
        "blackboard: {{seen: '', name: orders}}\nmocks: {{topic: orders, replies: [{replies}]}}\n\
         expect: {{outcome: SUCCESS, entries: {{seen: bc}}}}"
    );
    test(&xml, &scenario).expect(0, &[]);
}

#[test]
fn the_cleanup_gets_what_the_run_has_left() {
    let (next, main) = (take("orders", ""), "<BehaviorTree ID='Main' _cleanup='Rest'>");
    let xml = file(&format!("{main}<Inverter>{next}</Inverter></BehaviorTree>{}", tree("Rest", &next)));
    let scenario = format!(
        "trees: t.xml\ntree: Main\nblackboard: {{seen: ''}}\nmocks: {{topic: orders, replies: [{}]}}\n\
         expect: {{outcome: FAILURE, cleanup: SUCCESS, calls: [orders, orders], entries: {{seen: ab}}}}",
        says("abc", "")
    );
    Folder::new(&[("t.xml", &xml), ("s.yaml", &scenario)]).bt("test s.yaml").expect(0, &[]);
}

#[test]
fn a_run_buffers_only_the_names_that_it_has_used_last() {
    let from =
        |name: &str| format!("<Script code=\"name := {name}\"/>{}", take("{name}", "timeout_ms='100'"));
    let each = times(130, &sequence(&["<Script code='n += 1'/>", &from("'t' .. str(n)")]));
    let node = sequence(&[&each, "<Script code=\"seen := ''\"/>", &from("'t3'"), &from("'t1'")]);
    let scenario = format!(
        "blackboard: {{seen: '', n: 0}}\nmocks: {{topic: '*', replies: [{}]}}\n\
         expect: {{outcome: FAILURE, entries: {{seen: b(timeout)}}}}",
        says("ab", "")
    );
    test(&node, &scenario).expect(0, &[]);
}

#[test]
fn a_failing_reply_comes_in_its_turn() {
    let replies = says("a", "") + "{at: 1h, error: overflow}, " + &says("b", "");
    sees(&[&times(3, &take("orders", ""))], &replies, "", "a(overflow)b").expect(0, &["(1h"]);
}

#[test]
fn equal_messages_are_not_skipped_as_idle_time() {
    let next = on_topic("NextMessage", "orders", "timeout_ms='1000'");
    let scenario =
        format!("mocks: {{topic: orders, replies: [{}]}}\nexpect: {{outcome: FAILURE}}", says("aaaaaa", ""));
    test(&format!("<KeepRunningUntilFailure>{next}</KeepRunningUntilFailure>"), &scenario)
        .expect(0, &["(1s 60ms"]);
}

#[test]
fn bt_run_plays_letters() {
    let folder = Folder::of_node(&on_topic("NextMessage", "orders", ""));
    folder.bt("run t.xml --mock orders=RRS").expect(0, &["tick 3", "RUNNING -> SUCCESS"]);
    folder.bt("run t.xml --mock orders=RF").expect(1, &["tick 2", "timeout"]);
}

#[test]
fn a_bad_depth_is_an_error() {
    for depth in ["0", "-1", "100001"] {
        let folder = Folder::of_node(&on_topic("NextMessage", "orders", &format!("depth='{depth}'")));
        folder.bt("check t.xml").expect(1, &["from 1 to 100000"]);
    }
}

#[test]
fn a_wait_that_misses_messages_is_a_warning() {
    let wait = |more: &str| on_topic("WaitForMessage", "t", &format!("message='{{m}}' {more}"));
    let looped =
        |steps: &[&str]| format!("<KeepRunningUntilFailure>{}</KeepRunningUntilFailure>", sequence(steps));
    let (plain, call, drive) = (wait(""), service("s", ""), goal("a", ""));
    for (node, warning) in [
        (looped(&[&plain, &drive]), "between two rounds"),
        (looped(&["<Wait/>", &drive]), "between two rounds"),
        (sequence(&[&call, &plain]), "during the `CallService`"),
        (
            sequence(&[&drive, "<Log message='x'/>", "<Timeout msec='9'><Wait/></Timeout>"]),
            "during the `SendGoal`",
        ),
        (looped(&[&wait("until='true'"), &drive]), ""),
        (looped(&[&on_topic("Publish", "ask", ""), &plain]), ""),
        (looped(&[&on_topic("WaitForMessage", "t", ""), &drive]), ""),
        (
            looped(&[&plain
                .replace("std_msgs/msg/String", "sensor_msgs/msg/Image")
                .replace("\"t\"", "\"i\"")]),
            "",
        ),
        (sequence(&[&call, &wait("qos='latched'")]), ""),
        (sequence(&[&call, SLEEP, &plain]), ""),
        (sequence(&[&plain, &call]), ""),
        (format!("<Parallel>{call}{plain}</Parallel>"), ""),
    ] {
        let printed = Folder::new(&[("t.xml", &file(&(tree("Main", &node) + &tree("Wait", &plain))))])
            .bt("check t.xml");
        assert_eq!(
            printed.expect(0, &[warning]).text.contains("use NextMessage"),
            !warning.is_empty(),
            "{node}"
        );
    }
    let guard = format!("<ReactiveSequence>{}{drive}</ReactiveSequence>", on_topic("NextMessage", "t", ""));
    Folder::of_node(&guard).bt("check t.xml").expect(0, &["`NextMessage` is a guard"]);
}
