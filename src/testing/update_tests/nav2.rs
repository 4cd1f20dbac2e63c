//! The wrappers in config/ around Nav2's default tree.

use std::path::Path;
use std::time::Duration;

use super::fixture::UpdateFixture;
use super::servers::{PlanGoal, ServedGoal};
use crate::comms::transport::GoalStatus;
use crate::model::value::{Path as FieldPath, Value};
use crate::model::xml::Library;

/// The nodes of Nav2's default tree, navigate_to_pose_w_replanning_and_recovery.xml.
const MAIN_TREE: &str = include_str!("../../../test/support/nav2_tree.xml");

const WRAPPERS: [&str; 2] = ["DriveToPose", "ServeNavigateToPose"];

fn library() -> Library {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    let main = folder.path().join("main.xml");
    std::fs::write(&main, MAIN_TREE).unwrap();
    let paths = ["trees/nav2", "config/nav2_navigator.xml", "config/nav2_server.xml"].map(|it| root.join(it));
    let library = Library::load(&[&paths[..], &[main]].concat(), &|_| None);
    library.with_replacement("NavigationTree", "MainTree", &|_| None).unwrap().0
}

fn number(value: &Value, path: &str) -> i64 {
    value.at(&FieldPath::parse(path).unwrap().steps).unwrap().as_f64().unwrap() as i64
}

fn drives(goals: &[ServedGoal]) -> impl Iterator<Item = &ServedGoal> {
    goals.iter().filter(|goal| goal.action == "follow_path")
}

fn destination(drive: &Value) -> i64 {
    number(drive, "goal.path.poses[1]")
}

/// Each path differs from the last. The first `stuck` drives fail after 50 ms. Of the others, one that
/// has the destination of the drive that it replaces ends when that would have, and any other takes `length`.
fn nav2(wrapper: &'static str, stuck: usize, length: u64) -> UpdateFixture {
    let plan: PlanGoal = Box::new(move |action, goal, earlier| match action {
        "compute_path_to_pose" => {
            let path = format!(r#"{{"poses": [{}, {}]}}"#, earlier.len(), number(goal, "goal.goal"));
            (60, GoalStatus::Succeeded, format!(r#"{{"error_code": 0, "path": {path}}}"#))
        }
        "follow_path" if drives(earlier).count() < stuck => {
            (50, GoalStatus::Aborted, r#"{"error_code": 105}"#.into())
        }
        "follow_path" => {
            let is_same = |drive: &&ServedGoal| destination(&drive.value) == destination(goal);
            let replans = drives(earlier).skip(stuck).filter(is_same).count() as u64;
            (
                length.saturating_sub(replans * 1060).max(20),
                GoalStatus::Succeeded,
                r#"{"error_code": 0}"#.into(),
            )
        }
        _ => (500, GoalStatus::Succeeded, r#"{"error_code": 0}"#.into()),
    });
    UpdateFixture::serve(library(), wrapper, plan)
}

/// Updates the pose from 5 to 9 after `time`, and returns the poses that the robot arrived at.
fn arrivals(fixture: &mut UpdateFixture, time: u64) -> Vec<i64> {
    fixture.call(r#"{"pose": 5, "behavior_tree": ""}"#);
    fixture.wait(time);
    let call = fixture.call(r#"{"pose": 9, "behavior_tree": ""}"#);
    assert_eq!(fixture.result(&call), "SUCCESS", "at {time} ms");
    let arrived = drives(&fixture.servers.goals).filter(|drive| drive.status == GoalStatus::Succeeded);
    arrived.map(|drive| destination(&drive.value)).collect()
}

#[test]
fn a_new_pose_is_driven_to_without_a_stop() {
    for wrapper in WRAPPERS {
        let mut fixture = nav2(wrapper, 0, 1500);
        assert_eq!(arrivals(&mut fixture, 500), [9]);
        assert!(drives(&fixture.servers.goals).all(|drive| drive.status != GoalStatus::Canceled));
    }
}

#[test]
fn a_pose_that_comes_after_the_last_plan_has_begun_gets_a_second_run() {
    for (wrapper, time) in WRAPPERS.into_iter().flat_map(|it| [(it, 1090), (it, 1400)]) {
        assert_eq!(arrivals(&mut nav2(wrapper, 0, 1500), time), [5, 9]);
    }
}

#[test]
fn a_new_pose_ends_a_recovery_and_is_driven_to_once() {
    for wrapper in WRAPPERS {
        let mut fixture = nav2(wrapper, 4, 1500);
        assert_eq!(arrivals(&mut fixture, 600), [9]);
        let spins = fixture.servers.goals.iter().filter(|goal| goal.action == "spin");
        assert_eq!(spins.map(|spin| spin.status).collect::<Vec<_>>(), [GoalStatus::Canceled]);
    }
}

#[test]
fn a_pose_that_comes_at_any_time_is_driven_to_by_exactly_one_run() {
    let mut late = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut fixture =
            nav2(WRAPPERS[seed as usize % 2], random.choice([0, 0, 1, 2, 4]).unwrap(), random.u64(950..1250));
        fixture.servers.latency = Duration::from_millis(random.u64(0..12));
        arrivals(&mut fixture, random.u64(0..1500));
        let (goals, label) = (&fixture.servers.goals, format!("seed {seed}: {}", fixture.goals()));
        let last = drives(goals).last().unwrap();
        assert_eq!((destination(&last.value), last.status), (9, GoalStatus::Succeeded), "{label}");
        // Only a run that never drove to the new pose is followed by another.
        let earlier_runs = &goals[..*fixture.runs.last().unwrap()];
        assert!(drives(earlier_runs).all(|drive| destination(&drive.value) == 5), "{label}");
        assert!(fixture.runs.len() <= 2, "{label}");
        late += fixture.runs.len() - 1;
    }
    assert!((20..180).contains(&late), "{late}");
}
