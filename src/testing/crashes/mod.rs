//! The crash simulator: random durable missions, with the node killed at each of their steps and restarted.
//!
//! `missions` makes a mission whose course does not depend on timing. `node` plays it, one small step at a time,
//! against `servers` and a `disk` that tears writes. The checks here compare each play with one that had no crash.

mod disk;
mod every_node;
mod missions;
mod node;
mod own_leaves;
mod servers;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::faults::setting;
use missions::Mission;
use node::{CrashKind, MissionRecord, OrderEnd, play};

/// How long the test runs if it is not given a count. It then crashes each mission at only some of its steps.
const TIME_BUDGET: Duration = Duration::from_secs(15);
const SAMPLES: usize = 6;

fn check(mission: &Mission, [calm, crashed]: [&MissionRecord; 2], plan: &[(usize, CrashKind)]) -> Result<()> {
    let is_orderly = plan.iter().all(|(_, kind)| *kind == CrashKind::Shutdown);
    ensure!(
        !is_orderly || crashed.ends.values().all(|end| !end.had_unknown),
        "a shutdown has left a step unknown"
    );
    let steps: BTreeSet<_> = crashed.finished.iter().collect();
    ensure!(steps.len() == crashed.finished.len(), "a finished step was repeated");
    ensure!(!crashed.has_overlap, "a goal was sent while its earlier copy was running");
    ensure!(crashed.open_goals == 0, "a goal was left running");
    ensure!(
        crashed.accepted.iter().all(|order| crashed.ends.contains_key(order)),
        "an accepted order was lost"
    );
    ensure!(crashed.answered.is_disjoint(&crashed.restored), "an order came back after its result");
    // An order with no step can end before its first write, which the crash may or may not have lost.
    let was_stored = |order| crashed.accepted.contains(order) || crashed.restored.contains(order);
    let least: i64 =
        crashed.ends.iter().filter(|(order, _)| was_stored(order)).map(|(_, end)| end.count).sum();
    let counted = least..=crashed.ends.values().map(|end| end.count).sum();
    ensure!(counted.contains(&crashed.persistent_count), "the persistent count is not in {counted:?}");
    // A server may still be deciding on such a goal, so it blocks others for a minute.
    let is_excused = |end: &OrderEnd| end.had_unknown || end.was_blocked && crashed.has_lost_goal;
    for (order, end) in crashed.ends.iter().filter(|(_, end)| !is_excused(end)) {
        // Which of two parallel failures is the last depends on timing.
        let outcome = |end: &OrderEnd| {
            let parts = if mission.xml.contains("<ParallelAll") { 2 } else { usize::MAX };
            (Vec::from_iter(end.report.split(": ").take(parts).map(String::from)), end.sum, end.count)
        };
        ensure!(
            outcome(end) == outcome(&calm.ends[order]),
            "order {order} should have ended as {:?}",
            calm.ends[order]
        );
        let of_order = |record: &MissionRecord| {
            BTreeSet::from_iter(record.finished.iter().filter(|it| it.0 == *order).cloned())
        };
        ensure!(
            of_order(crashed) == of_order(calm),
            "order {order} should have made the steps {:?}",
            of_order(calm)
        );
    }
    Ok(())
}

#[test]
fn no_crash_repeats_a_step_or_loses_an_order() {
    let (first, count, start) =
        (setting("BT_CRASHES_FIRST").unwrap_or(0), setting("BT_CRASHES_COUNT"), Instant::now());
    let (mut missions, mut crashes, mut restored, mut unknown) = (0, 0, 0, 0);
    while count.map_or(start.elapsed() < TIME_BUDGET || missions < 3, |count| missions < count) {
        let seed = first + missions;
        let (mission, mut rng) = (Mission::random(seed), fastrand::Rng::with_seed(seed));
        let calm = play(&mission, &[]);
        assert_eq!(calm.ends.len(), mission.orders.len(), "{}\n{calm:?}", mission.xml);
        let plans = (0..calm.steps).map(|step| {
            let mut plan = vec![(step, CrashKind::random(&mut rng))];
            // Another while it is recovering.
            plan.extend((rng.u8(..4) == 0).then(|| (step + rng.usize(1..40), CrashKind::random(&mut rng))));
            plan
        });
        for plan in plans.step_by(if count.is_some() { 1 } else { calm.steps / SAMPLES + 1 }) {
            let crashed = play(&mission, &plan);
            if let Err(error) = check(&mission, [&calm, &crashed], &plan) {
                panic!(
                    "{}\n{crashed:#?}\n{error}, after {plan:?}. Replay it with BT_CRASHES_FIRST={seed} BT_CRASHES_COUNT=1",
                    mission.xml
                );
            }
            crashes += 1;
            restored += usize::from(!crashed.restored.is_empty());
            unknown += usize::from(crashed.ends.values().any(|end| end.had_unknown));
        }
        missions += 1;
    }
    println!(
        "{missions} missions, {crashes} plays with a crash, {restored} with a restored run, {unknown} with `unknown`, in {:.1?}.",
        start.elapsed()
    );
    assert!(2 * restored > crashes && 3 * unknown < 2 * restored, "many plays must be compared in full");
}
