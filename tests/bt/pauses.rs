//! `pause_at` and `resume_at`.

use super::{goal, sequence, test};

#[test]
fn a_pause_stops_leaves_and_timers_and_a_resume_starts_them_again() {
    let node = sequence(&["<Sleep msec='60000'/>", &goal("drive", ""), "<Own/>"]);
    let scenario = "
pause_at: [30s, 11min, 31min]
resume_at: [10min, 30min, 1h]
mocks: [{action: drive, delay: 45s}, {name: Own, delay: 1min}]
expect: {outcome: SUCCESS, calls: [drive, drive, Own, Own], halts: [drive, Own], cancels: [drive]}";
    test(&node, scenario).expect(0, &["(1h 1m simulated)"]);
}

#[test]
fn a_timed_reply_follows_the_scenario_clock_through_a_pause() {
    let node = "<RetryUntilSuccessful num_attempts='-1'><Ready/></RetryUntilSuccessful>";
    let scenario = "
pause_at: 1min
resume_at: 9min
mocks: {name: Ready, replies: [FAILURE, {at: 10min, outcome: SUCCESS}]}
expect: {outcome: SUCCESS}";
    test(node, scenario).expect(0, &["(10m simulated)"]);
}

#[test]
fn a_run_that_is_never_resumed_is_running_at_the_limit() {
    test("<Sleep msec='5000'/>", "pause_at: 1s\nexpect: {outcome: RUNNING}").expect(0, &["(2h simulated)"]);
}

#[test]
fn wrong_pauses_are_explained() {
    for (times, cause) in [
        ("resume_at: 1s", "needs one in `pause_at`"),
        ("pause_at: [1s, 2s]", "needs one in `resume_at`"),
        ("pause_at: 2s\nresume_at: 2s", "must be after its `pause_at`"),
        ("pause_at: [1s, 2s]\nresume_at: [3s, 4s]", "before the next one"),
        ("pause_at: 1", "`1` is not a time"),
        ("pause_at: 6s\nresume_at: 7s", "the tree had stopped before 6s"),
        ("server_timeout: 0s", "cannot be 0"),
    ] {
        test("<Sleep msec='5000'/>", &format!("{times}\nexpect: {{outcome: SUCCESS}}")).expect(1, &[cause]);
    }
}

#[test]
fn a_tree_can_tell_a_pause_from_the_cancel_of_another_client() {
    let node = goal("drive", "on_pause='fail' error='{why}'");
    let expect = |why: &str| format!("expect: {{outcome: FAILURE, entries: {{why: {why}}}}}");
    let paused = "pause_at: 1s\nresume_at: 2s\nmocks: {action: drive, delay: 1min}\n";
    test(&node, &format!("{paused}{}", expect("paused"))).expect(0, &[]);
    test(&node, &format!("mocks: {{action: drive, error: canceled}}\n{}", expect("canceled"))).expect(0, &[]);
}
