//! Times the same lookups over five frames on bt_executor and on tf2, interleaved, and prints the ratios.
//!
//! The tf2 harness is in `BT_TF_PEER`. `tools/bench tf` builds it.

#[allow(dead_code, reason = "this benchmark takes no arguments")]
#[path = "../table.rs"]
mod table;

use std::hint::black_box;
use std::io::{Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bt_executor::benchmarks::{GeometryKind, Isometry, TfBuffer};
use glam::{DQuat, DVec3};
use parking_lot::Mutex;
use table::{figure, ratio, spread};

const FRAMES: [&str; 5] = ["map", "odom", "base_link", "arm_link", "camera_link"];
const ROUNDS: usize = 7;
/// A round counts its fastest batch, which another process is unlikely to have interrupted.
const BATCHES: u32 = 50;
const REPEATS: u32 = 500;
const END: Duration = Duration::from_secs(1_800_000_000);

/// Ten seconds of each frame at 100 Hz: its index, the stamp and the pose. Each is `lag` behind its parent.
fn history(lag: Duration) -> impl Iterator<Item = (usize, Duration, Isometry)> {
    let sample = move |age: u32, child: usize| {
        let travel = child as f64 + f64::from(age) * 0.003;
        let rotation = DQuat::from_axis_angle(DVec3::new(0.1, 0.2 * child as f64, 1.0).normalize(), travel);
        let stamp = END - Duration::from_millis(10) * age - lag * child as u32;
        (child, stamp, Isometry { translation: DVec3::new(travel, 0.5, 0.1), rotation })
    };
    (0..1000).rev().flat_map(move |age| (1..FRAMES.len()).map(move |child| sample(age, child)))
}

/// The nanoseconds of one lookup, and the mean x. It takes a lock, as tf2 does.
fn ours(lag: Duration, time: Option<Duration>, makes_message: bool) -> Result<(f64, f64)> {
    let buffer = Mutex::new(TfBuffer::default());
    for (child, stamp, pose) in history(lag) {
        buffer.lock().insert(FRAMES[child - 1], FRAMES[child], stamp, pose)?;
    }
    let (mut best, mut sum) = (Duration::MAX, 0.0);
    for _ in 0..BATCHES {
        let started = Instant::now();
        for _ in 0..REPEATS {
            let (target, source, time) = black_box((FRAMES[0], FRAMES[4], time));
            let pose = buffer.lock().lookup(target, source, time).ok().context("the lookup failed")?.pose;
            if makes_message {
                black_box(GeometryKind::Transform.stamped(pose, END, target, source));
            }
            sum += black_box(pose).translation.x;
        }
        best = best.min(started.elapsed());
    }
    Ok((best.as_secs_f64() * 1e9 / f64::from(REPEATS), sum / f64::from(BATCHES * REPEATS)))
}

fn theirs(peer: &str, lag: Duration, time: Option<Duration>) -> Result<(f64, f64)> {
    let mut input = tempfile::tempfile()?;
    for (child, stamp, pose) in history(lag) {
        let ([x, y, z], [i, j, k, w]) = (pose.translation.to_array(), pose.rotation.to_array());
        let (parent, child, stamp) = (FRAMES[child - 1], FRAMES[child], stamp.as_nanos());
        input.write_all(format!("{parent} {child} {stamp} {x} {y} {z} {i} {j} {k} {w}\n").as_bytes())?;
    }
    input.rewind()?;
    let numbers = [time.unwrap_or_default().as_nanos().to_string(), BATCHES.to_string(), REPEATS.to_string()];
    let output = Command::new(peer).args([FRAMES[0], FRAMES[4]]).args(numbers).stdin(input).output()?;
    ensure!(output.status.success(), "{peer} failed: {}", String::from_utf8_lossy(&output.stderr));
    let line = String::from_utf8(output.stdout)?;
    let (cost, x) = line.trim().split_once(' ').context("no result was printed")?;
    Ok((cost.parse()?, x.parse()?))
}

fn main() -> Result<()> {
    let (peer, ms) = (std::env::var("BT_TF_PEER").ok(), Duration::from_millis);
    if peer.is_none() {
        println!("tf2 is missing, so its columns are empty.\n");
    }
    println!("| Lookup over five frames | Unit | bt_executor | tf2 | Ratio | With the message | Ratio |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for (name, lag, time) in [
        ("The latest, with equal stamps", ms(0), None),
        ("The latest, interpolated", ms(2), None),
        ("55 ms ago, interpolated", ms(2), Some(END - ms(55))),
        ("5 s ago, interpolated", ms(2), Some(END - ms(5005))),
    ] {
        let [mut lookups, mut messages, mut tf2] = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS {
            let (cost, x) = ours(lag, time, false)?;
            lookups.push(cost);
            if let Some((cost, their_x)) = peer.as_ref().map(|peer| theirs(peer, lag, time)).transpose()? {
                ensure!((x - their_x).abs() < 1e-9, "{name}: x is {x}, and {their_x} in tf2");
                tf2.push(cost);
            }
            messages.push(ours(lag, time, true)?.0);
        }
        let median = |costs: &[f64]| spread(costs.to_vec()).map(|[_, it, _]| figure(it)).unwrap_or_default();
        let cells = [
            median(&lookups),
            median(&tf2),
            ratio(&tf2, &lookups),
            median(&messages),
            ratio(&tf2, &messages),
        ];
        println!("| {name} | ns | {} |", cells.join(" | "));
    }
    Ok(())
}
