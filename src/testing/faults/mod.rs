//! The fault simulator: random trees, commands and faults, run on the node's own code and checked from
//! the servers' side. CONTRIBUTING.md says how to run and extend it.
//!
//! A seed gives a [`Schedule`], which is plain data. The `driver` plays it against the `world`, which
//! writes a [`History`](history::History). The `checks` read that, and `shrink` makes a failure small.

mod allocations;
mod checks;
mod driver;
mod generate;
mod history;
mod probes;
mod requests;
mod schedule;
mod shrink;
mod survivors;
mod trees;
mod world;

use std::time::{Duration, Instant};

use checks::Violation;
use schedule::{Schedule, ScheduleStep};

/// How long the test runs if it is not given a count.
const TIME_BUDGET: Duration = Duration::from_secs(30);

/// Simulated time.
type Millis = u64;

fn first_violation(schedule: &Schedule) -> Option<Violation> {
    checks::violations(schedule, &driver::play(schedule)).next()
}

fn describe(schedule: &Schedule) -> String {
    format!("{schedule}\n{}", driver::play(schedule))
}

pub(super) fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, and is {text:?}")))
}

#[test]
fn no_schedule_breaks_a_guarantee() {
    play_schedules(generate::schedule, TIME_BUDGET);
}

#[test]
fn no_crash_breaks_a_guarantee() {
    play_schedules(generate::crash_schedule, TIME_BUDGET / 3);
}

#[test]
fn the_checks_notice_a_node_that_forgets_its_goals_in_a_crash() {
    let forgetful = |seed| {
        let mut schedule = generate::crash_schedule(seed);
        for (_, step) in &mut schedule.steps {
            if let ScheduleStep::Crash(crash) = step {
                crash.forgets_goals = true;
            }
        }
        checks::violations(&schedule, &driver::play(&schedule)).map(|it| it.rule).collect::<Vec<_>>()
    };
    let broken: Vec<_> = (0..300).flat_map(forgetful).collect();
    for rule in ["motions do not overlap", "after a halt succeeds", "cancels each goal", "every goal ends"] {
        assert!(broken.iter().any(|it| it.contains(rule)), "no schedule breaks the rule \"{rule}\"");
    }
}

fn play_schedules(generate: fn(u64) -> Schedule, budget: Duration) {
    let (replay, start) = (setting("BT_FAULTS_SEED"), Instant::now());
    let first = replay.or(setting("BT_FAULTS_FIRST")).unwrap_or(0);
    let count = replay.map(|_| 1).or(setting("BT_FAULTS_COUNT"));
    let mut done = 0;
    while count.map_or(start.elapsed() < budget, |count| done < count) {
        let (seed, schedule) = (first + done, generate(first + done));
        done += 1;
        if let Some(violation) = first_violation(&schedule) {
            let (small, violation) = shrink::shrink(schedule, violation);
            panic!(
                "{}\n{violation}\nThis is schedule {done}, shrunk. Replay it with BT_FAULTS_SEED={seed}",
                describe(&small)
            );
        }
        if replay.is_some() {
            println!("{}", describe(&schedule));
        }
    }
    println!("{done} schedules from seed {first} broke no guarantee, in {:.1?}.", start.elapsed());
}

#[test]
fn a_seed_replays_identically() {
    let traces = || (0..200).map(|seed| describe(&generate::schedule(seed))).collect::<Vec<_>>();
    let (first, second) = (traces(), std::thread::spawn(traces).join().unwrap());
    for (seed, (first, second)) in first.iter().zip(&second).enumerate() {
        assert_eq!(first, second, "seed {seed}");
    }
    assert_ne!(first[0], first[1]);
}

/// A check that nothing reaches cannot fail.
#[test]
fn the_schedules_reach_every_outcome() {
    let traces: String = (0..1000).map(|seed| driver::play(&generate::schedule(seed)).to_string()).collect();
    let errors =
        ["unavailable", "timeout", "rejected", "aborted", "canceled", "server_lost", "busy", "failed"];
    let results = ["SUCCESS", "FAILURE", "HALTED", "PREEMPTED", "REFUSED", "ERROR"];
    let facts =
        ["WrittenOff", "CleaningUp", "Paused", "BodyReturned", "MessageSent", "is_backlog: true", "overflow"];
    let runs = [
        "Background",
        "CleanupOf",
        "queue is full",
        "goes first",
        "higher priority",
        "that called it",
        "waits for a resume",
    ];
    for word in errors.into_iter().chain(results).chain(facts).chain(runs) {
        assert!(traces.contains(word), "no schedule shows {word}");
    }
}
