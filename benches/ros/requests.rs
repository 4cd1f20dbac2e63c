//! Service calls from and to the node, its start-up time, and its idle load.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bt_executor::benchmarks::{GoalId, GoalStatus};

use crate::fixture::{Fixture, Process, TRIGGER, loads};
use crate::goals::{ACTION, GoalClient};
use crate::{millis, paired, rounds, row, rows};

pub fn calls(fixture: &Fixture) -> Result<()> {
    let leaf = format!(r#"<CallService service_name="echo" type="{TRIGGER}"/>"#);
    fixture.tree("Calls", &format!("<Sequence>{}</Sequence>", leaf.repeat(100)))?;
    fixture.tree("Trivial", "<AlwaysSuccess/>")?;
    let (service, action) = (format!("service.type:={TRIGGER}"), format!("action.type:={ACTION}"));
    let endpoints = ["endpoints:=[service, action]", "service.tree:=Trivial", "action.tree:=Trivial"];
    let _processes = [
        fixture.role(&["echo"], "echo", &[])?,
        fixture.executor("calls", &["tree:=Calls"])?,
        fixture.executor("trivial", &[&endpoints[..], &["tree:=Trivial", &service, &action]].concat())?,
    ];
    let mut echo = fixture.caller("/echo", TRIGGER)?;
    let mut compare = |work, (runs, each): (usize, f64), run: &mut dyn FnMut() -> Result<()>| {
        run()?;
        let pairs = rounds(21, |_| Ok([mean(runs, &mut *run)? / each, mean(300, || echo.trigger())?]))?;
        row(work, "µs", "A bare rcl round trip", pairs);
        anyhow::Ok(())
    };
    for (work, name, sizes) in [
        ("100 CallService leaves in a row, each", "/calls/run", (3, 100.0)),
        ("`~/run` of a trivial tree", "/trivial/run", (100, 1.0)),
        ("A service endpoint on that tree", "/service", (100, 1.0)),
    ] {
        let mut caller = fixture.caller(name, TRIGGER)?;
        compare(work, sizes, &mut || caller.trigger())?;
    }
    let mut client = GoalClient::new(fixture, "/action")?;
    compare("An action endpoint, for each of a goal's two requests", (10, 2.0), &mut || {
        client.start(&[GoalId::random()]).and_then(|()| client.end(GoalStatus::Succeeded))
    })
}

/// The mean microseconds of `count` runs in a row.
fn mean(count: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    Ok(millis(|| (0..count).try_for_each(|_| run()))? * 1e3 / count as f64)
}

pub fn idle(fixture: &Fixture) -> Result<()> {
    let ours = node_with_files(fixture, 10)?("idle")?;
    let bare = fixture.role(&["rclrs"], "bare", &[])?;
    ["/idle/run", "/bare/run"].into_iter().try_for_each(|name| fixture.caller(name, TRIGGER)?.trigger())?;
    // Discovery goes on for a while.
    sleep(Duration::from_secs(3));
    let before = ours.cpu("bt-tick")?;
    row("The idle node", "% of a core", "A bare rclrs node", loads([&ours, &bare])?);
    ensure!(ours.cpu("bt-tick")? == before, "the tick thread ran while the node was idle");
    Ok(())
}

pub fn start(fixture: &Fixture) -> Result<()> {
    let ours = node_with_files(fixture, 500)?;
    let first_reply = |name: String, start: &dyn Fn(&str) -> Result<Process>| {
        let (began, process) = (Instant::now(), start(&name)?);
        let mut run = fixture.caller(&format!("/{name}/run"), TRIGGER)?;
        run.call_until_reply()?;
        let figures = [began.elapsed().as_secs_f64() * 1e3, process.cpu("")?];
        run.trigger().map(|()| figures)
    };
    let bare = |name: &str| fixture.role(&["rclrs"], name, &[]);
    let samples = rounds(7, |n| {
        Ok(paired(first_reply(format!("ours{n}"), &ours)?, first_reply(format!("bare{n}"), &bare)?))
    })?;
    let works = ["Start to first reply, with 500 tree files", "Its CPU time"];
    rows(works.map(|work| (work, "ms")), "A bare rclrs node", &samples);
    Ok(())
}

/// Writes missions of 41 nodes over 20 services and 5 actions, and returns a function to start a node.
fn node_with_files(fixture: &Fixture, files: usize) -> Result<impl Fn(&str) -> Result<Process>> {
    fixture.tree("Trivial", "<AlwaysSuccess/>")?;
    for file in 1..files {
        fixture.tree(&format!("Mission{file}"), &mission(file..file + 8))?;
    }
    Ok(|name: &str| fixture.executor(name, &["tree:=Trivial"]))
}

/// A sequence with five nodes for each step.
pub fn mission(steps: std::ops::Range<usize>) -> String {
    let step = |step: usize| {
        format!(
            r#"<Fallback name="step {step}">
  <Script code="order := {step} % 10"/>
  <RetryUntilSuccessful num_attempts="3">
    <CallService service_name="tool{}" type="std_srvs/srv/SetBool" request="{{data: true}}"/>
  </RetryUntilSuccessful>
  <SendGoal action_name="arm{}" type="test_msgs/action/Fibonacci" goal="{{order: {{order}}}}"/>
</Fallback>
"#,
            step % 20,
            step % 5
        )
    };
    format!("<Sequence>\n{}</Sequence>", steps.map(step).collect::<String>())
}
