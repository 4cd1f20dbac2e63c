//! Runs side by side, and the queue.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::fixture::{Fixture, TRIGGER, loads};
use crate::{millis, paired, rounds, row};

const RUNS: usize = 200;

pub fn side_by_side(fixture: &Fixture) -> Result<()> {
    for leaves in [8, 48] {
        let steps = r#"<Script code="n := 1"/><ScriptCondition code="n > 0"/>"#.repeat(leaves / 2);
        let monitor =
            format!("<KeepRunningUntilFailure><Sequence>{steps}</Sequence></KeepRunningUntilFailure>");
        let trees = format!(
            r#"<root BTCPP_format="4">
                 <BehaviorTree ID="Small" _resources="">{monitor}</BehaviorTree>
                 <BehaviorTree ID="Large"><Parallel>{}</Parallel></BehaviorTree>
               </root>"#,
            "<Small/>".repeat(RUNS)
        );
        fixture.write("trees/runs.xml", &trees)?;
        let start = |name: String, tree: &str, count: usize| {
            let process = fixture.executor(&name, &[&format!("tree:={tree}")])?;
            let mut caller = fixture.caller(&format!("/{name}/start"), TRIGGER)?;
            (0..count).try_for_each(|_| caller.trigger()).map(|()| process)
        };
        let many = start(format!("many{leaves}"), "Small", RUNS)?;
        let one = start(format!("one{leaves}"), "Large", 1)?;
        // Discovery goes on for a while.
        sleep(Duration::from_secs(3));
        let work = format!("{RUNS} runs of {} nodes at 100 Hz", leaves + 2);
        row(&work, "% of a core", "One run of them all", loads([&many, &one])?);
    }
    Ok(())
}

pub fn queue(fixture: &Fixture) -> Result<()> {
    let trees = r#"<root BTCPP_format="4">
      <BehaviorTree ID="Hold">
        <Sequence><Script code="$gaps := []; $last := 0"/><Sleep msec="3600000"/></Sequence>
      </BehaviorTree>
      <BehaviorTree ID="Order">
        <Sequence>
          <Script code="$first := now()" _skipIf="$last > 0"/>
          <Script code="$gaps := append($gaps, now() - $last)" _skipIf="$last &lt; 1 || len($gaps) == 500"/>
          <Script code="$last := now()"/>
        </Sequence>
      </BehaviorTree>
      <BehaviorTree ID="Release"><AlwaysSuccess/></BehaviorTree>
      <BehaviorTree ID="Gap" _resources="">
        <Script code="response.message := f'{($last - $first) * 1e6} {sort_by($gaps, gap => gap)[494] * 1e6}'"/>
      </BehaviorTree>
    </root>"#;
    fixture.write("trees/queue.xml", trees)?;
    let mut parameters = vec!["tree:=Hold".into(), "endpoints:=[Order, Release, Gap]".into()];
    for (tree, policy) in [("Order", "queue"), ("Release", "preempt"), ("Gap", "reject")] {
        parameters.extend(
            [("type", TRIGGER), ("tree", tree), ("busy_policy", policy)]
                .map(|(key, value)| format!("{tree}.{key}:={value}")),
        );
    }
    let _node = fixture.executor("queue", &parameters.iter().map(String::as_str).collect::<Vec<_>>())?;
    let caller = |name| fixture.caller(name, TRIGGER);
    let (mut hold, mut orders) = (caller("/queue/start")?, caller("/Order")?);
    let (mut release, mut gap) = (caller("/Release")?, caller("/Gap")?);
    let _echo = fixture.role(&["echo"], "echo", &[])?;
    let mut echo = fixture.caller("/echo", TRIGGER)?;
    let mut drain = |count: usize| {
        hold.trigger()?;
        for _ in 0..count / 100 {
            orders.send(100)?;
            sleep(Duration::from_millis(20));
        }
        sleep(Duration::from_millis(500));
        release.send(1)?;
        orders.take_successes(count)?;
        release.take_successes(1)?;
        let figures = gap.call()?.field("message").to_string();
        let (took, gap) = figures.split_once(' ').context("no figures")?;
        anyhow::Ok([took.parse::<f64>()? / count as f64, gap.parse()?])
    };
    let samples = rounds(5, |_| {
        let (long, short) = (drain(10_000)?, drain(1000)?);
        Ok(paired(long, [short[0], millis(|| (0..1000).try_for_each(|_| echo.trigger()))?]))
    })?;
    row("10,000 queued requests drain, each", "µs", "The same with 1,000", samples.iter().map(|it| it[0]));
    row(
        "From one queued run to the next, p99",
        "µs",
        "A bare rcl round trip",
        samples.iter().map(|it| it[1]),
    );
    Ok(())
}
