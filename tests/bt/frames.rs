//! The TF leaves, on the frames of scenarios and of `bt run`.

use crate::{Folder, goal, sequence, test};

const ROBOT: &str = "
frames:
  - {frame: odom, parent: map, x: 10}
  - {frame: camera, parent: base_link, z: 1}
  - frame: base_link
    parent: odom
    y: 2
    poses: [{x: 1}, {at: 1min, x: 5}, {at: 2min, silent: true}]
";

fn sleep(seconds: f64) -> String {
    format!(r#"<Sleep msec="{}"/>"#, seconds * 1e3)
}

fn seen_at(stamp: &str, more: &str) -> String {
    let pose = format!("{{header: {{stamp: {stamp}, frame_id: camera}}, pose: {{position: {{x: 0.5}}}}}}");
    format!(r#"<TransformPose pose="{pose}" target_frame="map" output="{{out}}" error="{{why}}" {more}/>"#)
}

#[test]
fn the_leaves_give_stamped_messages_through_static_and_moving_frames() {
    let tree = sequence(&[
        &sleep(61.0),
        r#"<GetRobotPose pose="{here}" error="{why}"/>"#,
        r#"<LookupTransform target_frame="camera" source_frame="/map" transform="{t}"/>"#,
        r#"<TransformPose pose="{here}" target_frame="camera" output="{back}"/>"#,
    ]);
    let expect = "
expect:
  outcome: SUCCESS
  entries:
    why: ''
    here: {header: {frame_id: map, stamp: 60.999}, pose: {position: {x: 15, y: 2}, orientation: {w: 1}}}
    t: {header: {frame_id: camera}, child_frame_id: map, transform: {translation: {x: -15, y: -2, z: -1}}}
    back: {header: {frame_id: camera}, pose: {position: {x: 0, y: 0, z: -1}}}";
    test(&tree, &format!("{ROBOT}{expect}")).expect(0, &[]);
}

#[test]
fn a_pose_is_transformed_at_its_stamp_and_waits_for_that_time() {
    let at = |now: f64, stamp, more, expect: &str| {
        test(&sequence(&[&sleep(now), &seen_at(stamp, more)]), &format!("{ROBOT}expect: {expect}"))
            .expect(0, &[]);
    };
    let x = |x| format!("{{outcome: SUCCESS, entries: {{out.pose.position: {{x: {x}, z: 1}}}}}}");
    let fails =
        |reason| format!("{{outcome: FAILURE, reason: '{reason}', entries: {{why: timeout, out: null}}}}");
    at(65.0, "59.95", "", &x(11.5));
    at(65.0, "0", "", &x(15.5));
    at(59.5, "60.25", "", &x(15.5));
    at(59.5, "now", "", &x(11.5));
    at(59.5, "now", r#"timeout_ms="0""#, &fails("`base_link` is too old"));
    at(50.0, "59", r#"timeout_ms="60000""#, &x(11.5));
    at(
        59.5,
        "60.75",
        "",
        &fails("the frame `base_link` is too old: its newest transform is from before the stamp 60.750"),
    );
    at(59.5, "60.25", r#"timeout_ms="0""#, &fails("`base_link` is too old"));
    at(75.0, "59", "", &fails("the stamp 59.000 is too old"));
    at(130.0, "0", "", &fails("more than 500 ms ago"));
    at(130.0, "0", r#"max_age_ms="0""#, &x(15.5));
}

#[test]
fn a_guard_stops_its_goal_when_a_frame_grows_old_and_takes_back_its_pose() {
    let tree = format!(
        r#"<ReactiveSequence><GetRobotPose pose="{{here}}"/>{}</ReactiveSequence>"#,
        goal("drive", "")
    );
    let expect = "
mocks: {action: drive, delay: 1h}
expect:
  outcome: FAILURE
  reason: 'timeout: the frame `base_link` is too old'
  calls: [drive]
  cancels: [drive]
  entries: {here: null}";
    test(&tree, &format!("{ROBOT}{expect}")).expect(0, &["2m 500ms simulated"]);
}

#[test]
fn time_is_skipped_while_a_leaf_waits_for_a_frame_that_appears_later() {
    let tree =
        r#"<LookupTransform target_frame="map" source_frame="tag" transform="{t}" timeout_ms="7000000"/>"#;
    let scenario = "
frames: {frame: tag, parent: map, poses: {at: 1h, x: 3}}
expect: {outcome: SUCCESS, entries: {t.transform.translation.x: 3}}";
    let printed = test(tree, scenario);
    assert!(!printed.expect(0, &["1h simulated"]).text.contains("slow"));
}

#[test]
fn a_failure_names_the_frame_and_the_cause() {
    let frames = "
frames:
  - {frame: base_link, parent: odom}
  - {frame: dock, parent: map}
  - {frame: a, parent: b}
  - {frame: b, parent: a}";
    for (source, code, reason) in [
        ("dok", "unavailable", "the frame `dok` is missing; did you mean `dock`?"),
        (
            "base_link",
            "unavailable",
            "`map` and `base_link` are not connected: their trees end at `map` and `odom`",
        ),
        ("a", "invalid", "the frame `a` is in a cycle"),
        ("{blank}", "invalid", "the name of a frame is empty"),
    ] {
        let tree =
            format!(r#"<LookupTransform target_frame="map" source_frame="{source}" error="{{why}}"/>"#);
        let expect = format!("expect: {{outcome: FAILURE, reason: '{reason}', entries: {{why: {code}}}}}");
        test(&tree, &format!("{frames}\nblackboard: {{blank: ''}}\n{expect}")).expect(0, &[]);
    }
}

#[test]
fn a_bad_pose_is_invalid_and_an_unset_one_is_an_error() {
    let tree = r#"<TransformPose pose="{seen}" target_frame="map"/>"#;
    for (seen, reason) in [
        ("{position: {x: 1}}", "invalid: `pose` has no `header.frame_id`"),
        ("{header: {frame_id: map}, pose: {orientation: {w: 0}}}", "the quaternion is zero"),
    ] {
        test(
            tree,
            &format!("blackboard: {{seen: {seen}}}\nexpect: {{outcome: FAILURE, reason: '{reason}'}}"),
        )
        .expect(0, &[]);
    }
    test(tree, "expect: {outcome: ERROR, reason: seen}").expect(0, &[]);
}

#[test]
fn a_scenario_replaces_a_frame_of_its_file_or_mocks_the_leaf() {
    let scenarios = "
frames: {frame: base_link, parent: map, x: 1}
scenarios:
  - {name: shared, expect: {outcome: SUCCESS, entries: {here.pose.position.x: 1}}}
  - name: own
    frames: {frame: base_link, parent: map, y: 2}
    expect: {outcome: SUCCESS, entries: {here.pose.position: {x: 0, y: 2}}}
  - {name: mocked, mocks: {name: GetRobotPose, outcome: FAILURE}, expect: {outcome: FAILURE}}";
    test(r#"<GetRobotPose pose="{here}"/>"#, scenarios).expect(0, &["3 passed"]);
}

#[test]
fn a_mistake_in_a_frame_is_an_error_with_its_place() {
    for (frames, message) in [
        ("{frame: a}", "needs a `parent`"),
        ("{frame: a, parent: a}", "cannot be its own parent"),
        ("{frame: a, parent: b, yew: 1}", "did you mean `yaw`?"),
        ("{frame: a, parent: b, x: far}", "field `x`: expected a number"),
        ("{frame: a, parent: b, poses: []}", "`poses` is empty"),
        ("{frame: a, parent: b, poses: [{x: 1}, {x: 2}]}", "needs an `at` that is later"),
        ("{frame: a, parent: b, poses: [{x: 1, silent: true}]}", "a silent frame has no pose"),
        ("[{frame: a, parent: b}, {frame: a, parent: c}]", "given twice"),
    ] {
        test("<GetRobotPose/>", &format!("frames: {frames}\nexpect: {{outcome: SUCCESS}}"))
            .expect(1, &["line 2", message]);
    }
}

#[test]
fn scripts_find_the_nearest_dock_and_a_pose_in_front_of_it() {
    let code = "dock := min_by(docks, d => distance(here, d)); goal := translate(dock, -0.5, 0); \
        ahead := compose(inverse(here), pose(14, 2, 0, 'map')); way := path_length([here, dock]); \
        inside := in_polygon(here, [[10, 0], [12, 0], [11, 3]]); heading := yaw(goal)";
    let tree = sequence(&[r#"<GetRobotPose pose="{here}"/>"#, &format!(r#"<Script code="{code}"/>"#)]);
    let expect = "
blackboard: {docks: [{name: a, x: 0, y: 0, yaw: 0}, {name: b, x: 12, y: 2, yaw: 0}]}
expect:
  outcome: SUCCESS
  entries: {dock.name: b, goal.position.x: 11.5, ahead.pose.position.x: 3, way: 1, inside: true, heading: 0}";
    test(&tree, &format!("{ROBOT}{expect}")).expect(0, &[]);
}

#[test]
fn check_knows_the_fields_of_the_outputs() {
    let tree =
        sequence(&[r#"<GetRobotPose pose="{here}"/>"#, r#"<Script code="x := here.pose.positon.x"/>"#]);
    Folder::of_node(&tree).bt("check t.xml").expect(1, &["did you mean `position`?"]);
}

#[test]
fn run_takes_frames() {
    let folder = Folder::of_node(&sequence(&[
        r#"<GetRobotPose pose="{here}" max_age_ms="0"/>"#,
        r#"<ScriptCondition code="here.pose.position.x == 3"/>"#,
    ]));
    folder.bt("run t.xml").expect(1, &["the frame `map` is missing; `/tf` has no publisher"]);
    let frames = ["{frame: odom, parent: map, x: 1}", "{frame: base_link, parent: odom, poses: {x: 2}}"];
    let output =
        folder.command("run t.xml").args(frames.iter().flat_map(|it| ["--frame", it])).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_pose_from_the_first_tick_keeps_its_time_and_the_clock_starts_at_zero() {
    let start = r#"<ScriptCondition code="now() * 1e9 == 0"/><GetRobotPose pose="{p}"/>"#;
    let back = r#"<TransformPose pose="{p}" target_frame="base_link" output="{out}"/>"#;
    for (wait, expect) in [
        (5.0, "{outcome: SUCCESS, entries: {out.pose.position.x: 0}}"),
        (60.0, "{outcome: FAILURE, reason: is too old}"),
    ] {
        let frames = "frames: {frame: base_link, parent: map, poses: [{x: 1}, {at: 2s, x: 5}]}";
        test(&sequence(&[start, &sleep(wait), back]), &format!("{frames}\nexpect: {expect}")).expect(0, &[]);
    }
}

#[test]
fn a_stamp_of_now_is_no_guard_and_needs_a_timeout() {
    let guard = |stamp| format!("<ReactiveSequence>{}{}</ReactiveSequence>", seen_at(stamp, ""), sleep(0.3));
    let check = |node: &str| Folder::of_node(node).bt("check t.xml");
    check(&guard("now")).expect(0, &["`TransformPose` is a guard", "leave out the stamp"]);
    check(&seen_at("now", r#"timeout_ms="0""#)).expect(0, &["TF has not reached `now`"]);
    check(&sequence(&[&guard("0"), &seen_at("now", "")])).expect(0, &["0 warnings"]);
    for (stamp, outcome) in [("now", "FAILURE"), ("0", "SUCCESS")] {
        let tree = format!(r#"<Timeout msec="2000">{}</Timeout>"#, guard(stamp));
        test(&tree, &format!("{ROBOT}expect: {{outcome: {outcome}}}")).expect(0, &[]);
    }
}

#[test]
fn a_lookup_within_a_cycle_or_from_an_unknown_frame_to_itself_fails() {
    let frames = "frames: [{frame: a, parent: b, x: 1}, {frame: b, parent: a, x: 1}, {frame: c, parent: a}]";
    for (target, source, why) in [
        ("a", "b", "invalid"),
        ("b", "a", "invalid"),
        ("b", "c", "invalid"),
        ("a", "c", ""),
        ("c", "c", ""),
        ("mpa", "mpa", "unavailable"),
    ] {
        let leaf =
            format!(r#"<GetRobotPose global_frame="{target}" robot_base_frame="{source}" error="{{why}}"/>"#);
        let outcome = if why.is_empty() { "SUCCESS" } else { "FAILURE" };
        test(&leaf, &format!("{frames}\nexpect: {{outcome: {outcome}, entries: {{why: '{why}'}}}}"))
            .expect(0, &[]);
    }
}

#[test]
fn a_pose_in_an_entry_may_leave_out_fields() {
    let tree = r#"<TransformPose pose="{p}" target_frame="map" output="{out}"/>"#;
    let scenario = "blackboard: {p: {header: {frame_id: odom}}}
expect: {outcome: SUCCESS, entries: {out.pose.position.x: 10}}";
    test(tree, &format!("{ROBOT}{scenario}")).expect(0, &[]);
}
