//! Compares lookups with what tf2 0.7.6 answered on generated frame trees.
//!
//! `recorded.txt` has a line for each lookup of the first cases: `fails`, or the stamp in nanoseconds, the
//! translation and the quaternion. For a longer comparison, `BT_TF_CASES=FILE` writes 10,000 cases, and
//! `BT_TF_ANSWERS=FILE` reads the answers to them.

use std::fmt::Write;
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;
use glam::{DQuat, DVec3};

use super::TfBuffer;
use super::buffer::StaticOrigin;
use crate::comms::transport::{Gid, MessageInfo};
use crate::model::geometry::Isometry;

const RECORDED_CASES: u64 = 100;
const ALL_CASES: u64 = 10_000;
const LOOKUPS: usize = 6;
const TOLERANCE: f64 = 1e-9;
const SECOND: u64 = 1_000_000_000;

/// Frames are numbered, and stamps are in nanoseconds. A zero stamp is static, or the latest.
struct Case {
    /// The parent, the child, the stamp and the pose, in the order of arrival.
    transforms: Vec<(usize, usize, u64, Isometry)>,
    /// The target, the source and the stamp.
    lookups: Vec<(usize, usize, u64)>,
}

fn random_pose(rng: &mut Rng, scale: f64) -> Isometry {
    let mut number = || (rng.f64() * 2.0 - 1.0) * scale;
    Isometry {
        translation: DVec3::new(number(), number(), number()) * 10.0,
        rotation: DQuat::from_xyzw(number(), number(), number(), 1.0 - scale + number()).normalize(),
    }
}

/// Trees with static and moving frames, late and expired transforms, changes of parent, and cycles.
fn generate(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let (count, start) = (rng.usize(2..=12), rng.u64(100..1_800_000_000) * SECOND);
    let span = [SECOND / 10, 2 * SECOND, 25 * SECOND][rng.usize(..3)];
    let mut transforms = Vec::new();
    for child in 0..count {
        let pick_parent = |rng: &mut Rng| match child == 0 || rng.u8(..30) == 0 {
            true => (child + rng.usize(1..count)) % count,
            false => rng.usize(child.saturating_sub(3)..child),
        };
        let (mut parent, mut pose) = (pick_parent(rng), random_pose(rng, 1.0));
        if rng.u8(..20) < if child == 0 { 19 } else { 1 } {
            continue;
        }
        if rng.u8(..3) == 0 {
            transforms.extend((0..rng.u8(1..3)).map(|_| (pick_parent(rng), child, 0, random_pose(rng, 1.0))));
            continue;
        }
        let (samples, step) = (rng.u64(1..40), [1.0, 0.05, 1e-4, 0.0][rng.usize(..4)]);
        let (changes_parent, is_on_grid) = (rng.u8(..8) == 0, rng.bool());
        for index in 0..samples {
            if changes_parent && rng.u8(..5) == 0 {
                parent = pick_parent(rng);
            }
            pose = pose * random_pose(rng, step);
            pose.rotation = pose.rotation.normalize() * if rng.bool() { 1.0 } else { -1.0 };
            let jitter = if is_on_grid { 0 } else { rng.u64(..span / samples) };
            transforms.push((parent, child, start + span - index * (span / samples) - jitter, pose));
        }
    }
    match rng.bool() {
        true => rng.shuffle(&mut transforms),
        false => transforms.sort_by_key(|(_, _, stamp, _)| *stamp),
    }
    let lookup = |_| {
        let time = match rng.u8(..6) {
            0 | 1 => 0,
            2 => rng.choice(&transforms).map_or(start, |(_, _, stamp, _)| *stamp),
            3 => start + rng.u64(..span + span / 10),
            _ => start + span - rng.u64(..span / 3),
        };
        let target = if rng.u8(..40) == 0 { count } else { rng.usize(..count) };
        let source = if rng.u8(..40) == 0 { target } else { (target + rng.usize(1..count)) % count };
        (target, source, time)
    };
    let lookups = (0..LOOKUPS).map(lookup).collect();
    Case { transforms, lookups }
}

impl Case {
    fn text(&self) -> String {
        let mut text = String::from("case\n");
        for (parent, child, stamp, pose) in &self.transforms {
            let ([x, y, z], [i, j, k, w]) = (pose.translation.to_array(), pose.rotation.to_array());
            writeln!(text, "set f{parent} f{child} {stamp} {x} {y} {z} {i} {j} {k} {w}").unwrap();
        }
        for (target, source, stamp) in &self.lookups {
            writeln!(text, "lookup f{target} f{source} {stamp}").unwrap();
        }
        text
    }

    /// The stamp and the pose of each lookup that succeeds.
    fn answers(&self) -> Vec<Option<(u64, Isometry)>> {
        let (mut buffer, name) = (TfBuffer::default(), |frame| format!("f{frame}"));
        let info = MessageInfo::new(Gid([0; 16]), Duration::ZERO);
        for &(parent, child, stamp, pose) in &self.transforms {
            let (parent, child) = (&*name(parent), &*name(child));
            // What is too late is refused, and the lookups show whether tf2 did the same.
            let _ = match stamp {
                0 => buffer.insert_static(
                    (parent, child),
                    pose,
                    StaticOrigin { info, has_lost_publisher: false },
                ),
                _ => buffer.insert(parent, child, Duration::from_nanos(stamp), pose),
            };
        }
        let answer = |&(target, source, stamp): &(usize, usize, u64)| {
            let time = (stamp > 0).then(|| Duration::from_nanos(stamp));
            let answer = buffer.lookup(&name(target), &name(source), time).ok()?;
            let time = answer.slowest.filter(|_| time.is_none()).map_or(stamp, |(latest, _)| latest);
            Some((time, answer.pose))
        };
        self.lookups.iter().map(answer).collect()
    }
}

fn parse(line: &str) -> Option<(u64, Isometry)> {
    let (stamp, numbers) = (line != "fails").then(|| line.split_once(' ').unwrap())?;
    let numbers: Vec<f64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
    let (translation, rotation) = (DVec3::from_slice(&numbers), DQuat::from_slice(&numbers[3..]));
    Some((stamp.parse().unwrap(), Isometry { translation, rotation }))
}

#[test]
fn lookups_agree_with_tf2_and_fail_where_it_does() {
    if let Ok(file) = env::var("BT_TF_CASES") {
        fs::write(file, String::from_iter((0..ALL_CASES).map(|seed| generate(seed).text()))).unwrap();
    }
    let (cases, recorded) = match env::var("BT_TF_ANSWERS") {
        Ok(file) => (ALL_CASES, fs::read_to_string(file).unwrap()),
        Err(_) => (RECORDED_CASES, include_str!("recorded.txt").into()),
    };
    let (mut recorded, mut failures, mut worst) = (recorded.lines().map(parse), 0, 0.0_f64);
    for seed in 0..cases {
        let case = generate(seed);
        for (lookup, ours) in case.lookups.iter().zip(case.answers()) {
            let theirs = recorded.next().expect("an answer is missing");
            let place = || format!("seed {seed}, lookup {lookup:?}: ours is {ours:?}, and tf2's {theirs:?}");
            assert_eq!(ours.is_some(), theirs.is_some(), "{}", place());
            let Some(((stamp, ours), (their_stamp, theirs))) = ours.zip(theirs) else {
                failures += 1;
                continue;
            };
            // A quaternion and its negative are the same rotation.
            let turn =
                (ours.rotation - theirs.rotation).length().min((ours.rotation + theirs.rotation).length());
            let offset = ours.translation.distance(theirs.translation);
            assert!(turn <= TOLERANCE && offset <= TOLERANCE, "{}", place());
            // From a frame to itself, tf2 gives the stamp of the frame's transform to its parent.
            assert!(stamp == their_stamp || lookup.0 == lookup.1, "{}", place());
            worst = worst.max(turn).max(offset);
        }
    }
    assert!(recorded.next().is_none());
    println!(
        "{} lookups, of which {failures} fail; the greatest difference is {worst:e}",
        cases as usize * LOOKUPS
    );
}
