//! What the goal journal and the watchdog cost, and how soon the watchdog cancels.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::fixture::{Fixture, TRIGGER, cpu_time, wait_until};
use crate::goals::{GoalServer, arrival, send_goals};
use crate::{rounds, row};

/// No folder can be made there, so the node keeps no journal.
const UNGUARDED: [&str; 2] = ["watchdog:=false", "state_dir:=/dev/null/state"];

pub fn journal(fixture: &Fixture) -> Result<()> {
    const ROUNDS: usize = 41;
    const GOALS: usize = 50;
    // A server lists ended goals in its status, so each round has a new one, for which the node waits.
    let start = |name: &str, parameters: &[&str]| {
        let round = |round| send_goals(&format!("{name}{round}"), GOALS + 5);
        fixture
            .tree(name, &format!("<Sequence>{}</Sequence>", (0..ROUNDS).map(round).collect::<String>()))?;
        let own = [&format!("tree:={name}"), "autostart:=true", "server_timeout_ms:=60000"];
        fixture.executor(name, &[&own, parameters].concat())
    };
    let (_nodes, mut servers) = ([start("ours", &[])?, start("bare", &UNGUARDED)?], Vec::new());
    let pairs = rounds(ROUNDS, |round| {
        let mut time = |name| {
            let server = GoalServer::start_with(fixture, &format!("/{name}{round}"), true)?;
            let (first, last) = (arrival(&server.goals, 5)?, arrival(&server.goals, GOALS)?);
            servers.push(server);
            anyhow::Ok((last - first).as_secs_f64() * 1e6 / GOALS as f64)
        };
        Ok([time("ours")?, time("bare")?])
    })?;
    row("50 SendGoal leaves in a row, each", "µs", "The node with no journal and no watchdog", pairs);
    Ok(())
}

pub fn watchdog(fixture: &Fixture) -> Result<()> {
    let server = GoalServer::start(fixture, "/drive")?;
    fixture.tree("Main", &send_goals("drive", 1))?;
    let node = fixture.executor("idle", &[])?;
    fixture.caller("/idle/run", TRIGGER)?;
    let (watchdog, process) = (node.child_id()?, node.id());
    sleep(Duration::from_secs(3));
    let loads = rounds(5, |_| {
        let used = || anyhow::Ok([cpu_time(watchdog, "")?, cpu_time(process, "")?]);
        let before = used()?;
        sleep(Duration::from_secs(2));
        used().map(|after| [0, 1].map(|index| (after[index] - before[index]) * 1e3 / 2.0))
    })?;
    row("The idle watchdog", "µs of CPU a second", "Its idle node", loads);
    row("Its own memory", "MB", "Its node's", [[own_memory(watchdog)?, own_memory(process)?]]);
    drop(node);

    let pairs = rounds(21, |round| {
        let time = |signal: &str| {
            let node = fixture.executor(&format!("{signal}{round}"), &["autostart:=true"])?;
            arrival(&server.goals, 1)?;
            sleep(Duration::from_millis(300));
            let (watchdog, sent) = (node.child_id()?, Instant::now());
            node.send(signal)?;
            let millis = (arrival(&server.cancels, 1)? - sent).as_secs_f64() * 1e3;
            // Whoever adopts it may be slow to reap it, and one that has exited has no memory map.
            wait_until("the watchdog to exit", || own_memory(watchdog).is_err())?;
            anyhow::Ok(millis)
        };
        Ok([time("KILL")?, time("TERM")?])
    })?;
    row("SIGKILL, until the server has the cancel", "ms", "SIGTERM, on which the node cancels", pairs);
    Ok(())
}

/// The megabytes that a process has written to. The rest is files, which it shares or can read again.
fn own_memory(process: u32) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{process}/smaps_rollup"))?;
    let line = text.lines().find_map(|line| line.strip_prefix("Private_Dirty:")).context("no memory map")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? / 1e3)
}
