//! Service calls from and to the node, its start, and its rest.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::rig::{Caller, Process, Rig, TRIGGER, loads};
use crate::{millis, rounds, row};

const ROUND_TRIP: &str = "A bare rcl round trip";

pub fn calls(rig: &Rig) -> Result<()> {
    let leaf = format!(r#"<CallService service_name="echo" type="{TRIGGER}"/>"#);
    rig.tree("Calls", &format!("<Sequence>{}</Sequence>", leaf.repeat(100)))?;
    rig.tree("Trivial", "<AlwaysSuccess/>")?;
    let endpoint = format!("served.type:={TRIGGER}");
    let _processes = [
        rig.role(&["echo"], "echo", &[])?,
        rig.executor("calls", &["tree:=Calls"])?,
        rig.executor(
            "trivial",
            &["tree:=Trivial", "endpoints:=[served]", "served.tree:=Trivial", &endpoint],
        )?,
    ];
    let mut echo = rig.caller("/echo", TRIGGER)?;
    let mut compare = |work, mut caller: Caller, runs, each: f64| {
        caller.trigger()?;
        let pairs = rounds(21, |_| Ok([caller.mean(runs)? * 1e3 / each, echo.mean(300)? * 1e3]))?;
        row(work, "µs", ROUND_TRIP, pairs);
        anyhow::Ok(())
    };
    compare("100 CallService leaves in a row, each", rig.caller("/calls/run", TRIGGER)?, 3, 100.0)?;
    compare("`~/run` of a trivial tree", rig.caller("/trivial/run", TRIGGER)?, 100, 1.0)?;
    compare("A service endpoint on a trivial tree", rig.caller("/served", TRIGGER)?, 100, 1.0)
}

pub fn idle(rig: &Rig) -> Result<()> {
    let ours = node_with_files(rig, 10)?("idle")?;
    let bare = rig.role(&["rclrs"], "bare", &[])?;
    ["/idle/run", "/bare/run"].into_iter().try_for_each(|name| rig.caller(name, TRIGGER)?.trigger())?;
    // Discovery goes on for a while.
    sleep(Duration::from_secs(3));
    let before = ours.cpu("bt-tick")?;
    row("The idle node", "% of a core", "A bare rclrs node", loads([&ours, &bare])?);
    ensure!(ours.cpu("bt-tick")? == before, "the tick thread ran while the node was idle");
    Ok(())
}

pub fn start(rig: &Rig) -> Result<()> {
    let ours = node_with_files(rig, 500)?;
    let first_reply = |name: String, start: &dyn Fn(&str) -> Result<Process>| {
        let mut process = None;
        millis(|| {
            process = Some(start(&name)?);
            rig.caller(&format!("/{name}/run"), TRIGGER)?.trigger()
        })
    };
    let bare = |name: &str| rig.role(&["rclrs"], name, &[]);
    let pairs = rounds(5, |n| {
        Ok([first_reply(format!("ours{n}"), &ours)?, first_reply(format!("bare{n}"), &bare)?])
    })?;
    row("Start to first reply, with 500 tree files", "ms", "A bare rclrs node", pairs);
    Ok(())
}

/// Writes missions of 41 nodes over 20 services and 5 actions, and gives the means to start a node on them.
fn node_with_files(rig: &Rig, files: usize) -> Result<impl Fn(&str) -> Result<Process>> {
    rig.tree("Trivial", "<AlwaysSuccess/>")?;
    for file in 1..files {
        rig.tree(&format!("Mission{file}"), &mission(file..file + 8))?;
    }
    Ok(|name: &str| rig.executor(name, &["tree:=Trivial"]))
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
