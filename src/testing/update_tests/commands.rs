//! Halts, pauses, preemption and cleanup around the second run for an update.

use std::sync::mpsc::{Receiver, channel};

use super::fixture::{Call, RESEND, UpdateFixture, goal};
use crate::engine::runner::{BusyPolicy, Phase, Reply};

fn command(send: impl FnOnce(Reply)) -> Receiver<Result<String, String>> {
    let (sender, receiver) = channel();
    send(Box::new(move |reply| drop(sender.send(reply))));
    receiver
}

/// A tree with a cleanup, which has driven to `first` for 50 ms.
fn driving(first: i32, attributes: &str) -> UpdateFixture {
    let (main, cleanup) = (goal("drive", "{request.x}", attributes), goal("stow", "0", ""));
    let mut fixture = UpdateFixture::with_trees(&format!(
        "<BehaviorTree ID='Main' _cleanup='Stow'>{main}</BehaviorTree><BehaviorTree ID='Stow'>{cleanup}</BehaviorTree>"
    ));
    fixture.call(&format!(r#"{{"x": {first}}}"#));
    fixture.wait(50);
    fixture
}

/// The tree has failed on the first request, and its cleanup runs ahead of the second run.
fn between_runs() -> (UpdateFixture, Call) {
    let mut fixture = driving(-1, "");
    let call = fixture.call(r#"{"x": 2}"#);
    fixture.wait(100);
    assert_eq!(fixture.runner().state().phase, Phase::CleaningUp);
    (fixture, call)
}

#[test]
fn a_cleanup_comes_before_the_second_run_unless_the_first_succeeded() {
    let (mut fixture, call) = between_runs();
    assert_eq!((fixture.result(&call), &*fixture.goals()), ("SUCCESS", "drive -1 Aborted, stow 0, drive 2"));
    let mut fixture = driving(1, "");
    let call = fixture.call(r#"{"x": 2}"#);
    assert_eq!((fixture.result(&call), &*fixture.goals()), ("SUCCESS", "drive 1, drive 2"));
}

#[test]
fn a_halt_or_a_cancel_at_any_time_ends_both_runs() {
    for (time, goals) in [
        (10, "drive -1 Canceled, stow 0"),
        (100, "drive -1 Aborted, stow 0"),
        (200, "drive -1 Aborted, stow 0, drive 2 Canceled, stow 0"),
    ] {
        for is_cancel in [false, true] {
            let mut fixture = driving(-1, "");
            let call = fixture.call(r#"{"x": 2}"#);
            fixture.wait(time);
            let halt = command(|reply| fixture.runner().halt(is_cancel.then_some(call.id), reply));
            assert_eq!((fixture.result(&call), &*fixture.goals()), ("HALTED", goals));
            assert_eq!(fixture.wait_for(&halt), Ok("Main: HALTED".into()));
            fixture.wait(300);
            assert_eq!(fixture.goals(), goals);
        }
    }
}

#[test]
fn a_shutdown_between_the_runs_starts_nothing() {
    let (mut fixture, call) = between_runs();
    fixture.runner().begin_shutdown();
    assert_eq!((fixture.result(&call), &*fixture.goals()), ("HALTED", "drive -1 Aborted, stow 0"));
}

#[test]
fn a_request_between_the_runs_replaces_the_second() {
    for policy in [BusyPolicy::Preempt, BusyPolicy::Update("request".into())] {
        let (mut fixture, second) = between_runs();
        let third = fixture.call_with(r#"{"x": 3}"#, policy);
        assert_eq!([fixture.result(&second), fixture.result(&third)], ["PREEMPTED", "SUCCESS"]);
        assert_eq!(fixture.goals(), "drive -1 Aborted, stow 0, drive 3");
    }
}

#[test]
fn a_pause_between_the_runs_holds_the_second() {
    let (mut fixture, call) = between_runs();
    let pause = command(|reply| fixture.runner().pause(reply));
    assert_eq!(fixture.wait_for(&pause), Ok("paused".into()));
    fixture.wait(300);
    assert_eq!(fixture.goals(), "drive -1 Aborted, stow 0");
    fixture.runner().resume(drop);
    assert_eq!((fixture.result(&call), &*fixture.goals()), ("SUCCESS", "drive -1 Aborted, stow 0, drive 2"));

    let (mut fixture, call) = between_runs();
    let pause = command(|reply| fixture.runner().pause(reply));
    fixture.runner().resume(drop);
    assert!(fixture.wait_for(&pause).is_err());
    assert_eq!(fixture.result(&call), "SUCCESS");
}

#[test]
fn an_update_during_a_pause_waits_for_the_resume() {
    for (attributes, paused, resumed) in [
        (RESEND, "drive 1 Canceled", "drive 1 Canceled, drive 2"),
        ("", "drive 1 Canceled", "drive 1 Canceled, drive 1, drive 2"),
        (&format!("{RESEND} on_pause='finish'"), "drive 1", "drive 1, drive 2"),
    ] {
        let mut fixture = driving(1, attributes);
        fixture.runner().pause(drop);
        fixture.wait(20);
        let call = fixture.call(r#"{"x": 2}"#);
        fixture.wait(300);
        assert_eq!(fixture.goals(), paused);
        fixture.runner().resume(drop);
        assert_eq!((fixture.result(&call), &*fixture.goals()), ("SUCCESS", resumed));
    }
}
