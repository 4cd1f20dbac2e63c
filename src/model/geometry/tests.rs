use std::f64::consts::FRAC_PI_2;

use anyhow::Result;

use super::functions::*;
use super::*;
use crate::model::message::parse_yaml;
use crate::model::value::{Type, Value};

type GeometryFunction = fn(&[Value]) -> Result<Value>;

/// The robot is at (1, 2), and faces along y.
const ROBOT: &str =
    "{header: {stamp: 5, frame_id: map}, pose: {position: {x: 1, y: 2}, orientation: {z: 1, w: 1}}}";

fn call(function: GeometryFunction, arguments: &str) -> Result<Value> {
    function(&Vec::from_iter(parse_yaml(&format!("[{arguments}]")).unwrap().items().unwrap()))
}

#[track_caller]
fn assert_near(value: Result<Value>, expected: f64) {
    let number = value.unwrap().as_f64().unwrap();
    assert!((number - expected).abs() < 1e-12, "{number} is not {expected}");
}

/// Checks the name of the type, the frame, and x, y, z and yaw.
#[track_caller]
fn assert_placed(value: Result<Value>, name: &str, frame: &str, expected: [f64; 4]) {
    let value = value.unwrap();
    let placement = Placement::read(&value).unwrap();
    assert_eq!(value.as_record().unwrap().record_type().name, format!("geometry_msgs/msg/{name}"));
    assert_eq!(placement.frame, frame);
    let actual = placement.pose.translation.extend(placement.pose.yaw());
    assert!(actual.abs_diff_eq(expected.into(), 1e-12), "{actual} is not {expected:?}");
}

#[test]
fn every_form_has_a_position() {
    for form in [
        "{x: 3, y: 4}",
        "{name: dock, y: 4, x: 3, z: 0}",
        "[3, 4]",
        "{x: 3, y: 4, theta: 1}",
        "{position: {x: 3, y: 4}}",
        "{translation: {x: 3, z: 4}, rotation: {yaw: 2}}",
        "{header: {frame_id: /map}, point: {x: 5}}",
        "{header: {frame_id: map}, child_frame_id: a, transform: {translation: {y: 5}}}",
        "{header: {frame_id: map}, pose: {pose: {position: {x: 3, y: 4}}, covariance: []}}",
    ] {
        assert_near(call(distance, &format!("{form}, {{header: {{frame_id: map}}, point: {{x: 0}}}}")), 5.0);
    }
}

#[test]
fn yaw_is_the_heading_of_any_rotation() {
    assert_near(call(yaw, ROBOT), FRAC_PI_2);
    assert_near(call(yaw, "{x: 0, y: 0, z: -1, w: 1}"), -FRAC_PI_2);
    assert_near(call(yaw, "{x: 0, y: 0, roll: 0.3, pitch: 0.4, yaw: -3}"), -3.0);
    assert_near(call(yaw, "{orientation: {roll: 0.3, pitch: 0.4, yaw: 2}}"), 2.0);
}

#[test]
fn results_keep_the_form_and_the_frame() {
    assert_placed(call(pose, "1, 2, 0.5"), "Pose", "", [1.0, 2.0, 0.0, 0.5]);
    assert_placed(call(pose, "1, 2, 0.5, map"), "PoseStamped", "map", [1.0, 2.0, 0.0, 0.5]);
    assert_placed(
        call(translate, &format!("{ROBOT}, 2, 1, 3")),
        "PoseStamped",
        "map",
        [0.0, 4.0, 3.0, FRAC_PI_2],
    );
    assert_placed(call(translate, "[1, 1], 2, 1"), "Point", "", [3.0, 2.0, 0.0, 0.0]);
    assert_placed(call(compose, &format!("{ROBOT}, [1, 0]")), "PointStamped", "map", [1.0, 3.0, 0.0, 0.0]);
    let mount = "{header: {frame_id: base}, child_frame_id: laser, transform: {translation: {x: 1}, rotation: {yaw: 1}}}";
    let seen = "{header: {frame_id: laser}, pose: {position: {x: 2}}}";
    let expected = [1.0 + 2.0 * 1_f64.cos(), 2.0 * 1_f64.sin(), 0.0, 1.0];
    assert_placed(call(compose, &format!("{mount}, {seen}")), "PoseStamped", "base", expected);
    assert_placed(
        call(inverse, mount),
        "TransformStamped",
        "laser",
        [-(1_f64.cos()), 1_f64.sin(), 0.0, -1.0],
    );
}

#[test]
fn the_inverse_of_a_stamped_pose_still_knows_which_frame_it_takes() {
    let from_map = call(inverse, ROBOT).unwrap();
    let goal = |frame: &str| call(pose, &format!("1, 5, 0, {frame}")).unwrap();
    assert_placed(compose(&[from_map.clone(), goal("map")]), "PoseStamped", "", [3.0, 0.0, 0.0, -FRAC_PI_2]);
    let error = compose(&[from_map.clone(), goal("odom")]).unwrap_err().to_string();
    assert!(error.contains("`map` and `odom` differ"), "{error}");
    assert!(GeometryKind::Pose.stamped_type().coerce(&from_map).is_ok());
    assert_placed(inverse(&[from_map]), "PoseStamped", "map", [1.0, 2.0, 0.0, FRAC_PI_2]);
}

#[test]
fn a_result_has_exactly_the_fields_that_its_type_gives_a_map() {
    for kind in [GeometryKind::Point, GeometryKind::Pose, GeometryKind::Transform] {
        let value = kind.stamped(Isometry::IDENTITY, std::time::Duration::ZERO, "", "");
        let Type::Record(ty) = kind.stamped_type() else { unreachable!() };
        assert_eq!(value.to_string(), Value::from(ty.defaults()).to_string());
    }
}

#[test]
fn an_interpolated_rotation_turns_at_a_steady_rate_whatever_its_size() {
    let turned =
        |angle: f64| Isometry { rotation: glam::DQuat::from_rotation_z(1.0 + angle), ..Isometry::IDENTITY };
    for (angle, ratio) in
        [0.0, 1e-9, 1e-3, 0.089, 0.09, 2.0].into_iter().flat_map(|it| [(it, 0.3), (-it, 0.9)])
    {
        let opposite = Isometry { rotation: -turned(angle).rotation, ..Isometry::IDENTITY };
        for end in [turned(angle), opposite] {
            let between = turned(0.0).interpolate(end, ratio).rotation;
            assert!(between.abs_diff_eq(turned(angle * ratio).rotation, 1e-14), "{angle}: {between}");
        }
    }
}

#[test]
fn a_path_is_as_long_as_its_segments() {
    assert_near(call(path_length, "[[0, 0], [3, 4], {x: 3, y: 4, z: 2}]"), 7.0);
    assert_near(call(path_length, &format!("{{header: {{frame_id: map}}, poses: [{ROBOT}, [1, 0]]}}")), 2.0);
    assert_near(call(path_length, "{poses: []}"), 0.0);
    let along = |path| call(path_distances, path).unwrap();
    assert_eq!(along("[[1, 0], [4, 4], [4, 6]]"), [0.0, 5.0, 7.0].map(Value::from).to_vec().into());
    assert_eq!(along("{poses: []}"), Vec::<Value>::new().into());
}

#[test]
fn a_concave_polygon_holds_its_inside_and_its_edge_in_either_direction() {
    let mut corners = ["[0, 0]", "[4, 0]", "[4, 4]", "[4, 4]", "[2, 2]", "[0, 4]"];
    for _ in 0..2 {
        corners.reverse();
        let polygon = format!("{{header: {{frame_id: map}}, polygon: {{points: [{}]}}}}", corners.join(", "));
        for (x, y) in (-2..=10).flat_map(|x| (-2..=10).map(move |y| (f64::from(x) / 2.0, f64::from(y) / 2.0)))
        {
            let is_inside = (0.0..=4.0).contains(&x) && (0.0..=2.0 + (x - 2.0).abs()).contains(&y);
            assert_eq!(
                call(in_polygon, &format!("[{x}, {y}, 9], {polygon}")).unwrap(),
                is_inside.into(),
                "{x}, {y}"
            );
        }
    }
}

#[test]
fn bad_input_is_an_error_that_names_the_cause() {
    let odom = "{header: {frame_id: odom}, point: {x: 1}}";
    let differ = "the frames `map` and `odom` differ";
    let cases: &[(GeometryFunction, &str, &str)] = &[
        (distance, &format!("{ROBOT}, {odom}"), differ),
        (compose, &format!("{ROBOT}, {odom}"), differ),
        (distance, &format!("{ROBOT}, {{x: 3, y: 4, frame_id: odom}}"), differ),
        (in_polygon, &format!("{ROBOT}, {{frame_id: odom, points: [[0, 0], [1, 0], [0, 1]]}}"), differ),
        (translate, "{x: 3, y: 0, yw: 1.57}, -1, 0", "a field `yw`; did you mean `yaw`?"),
        (translate, "{x: 3, y: 0, yaw_deg: 90}, -1, 0", "did you mean `yaw`?"),
        (translate, "{x: 3, y: 0, pitch: 0, Theta: 1}, -1, 0", "did you mean `theta`?"),
        (translate, "{x: 3, y: 0, yaw: 0, Z: 1}, -1, 0", "did you mean `z`?"),
        (translate, "{x: 3, y: 0, orientaton: {w: 1}}, -1, 0", "did you mean `orientation`?"),
        (translate, "{position: {x: 3}, yw: 1}, -1, 0", "did you mean `yaw`?"),
        (path_length, &format!("{{header: {{frame_id: map}}, poses: [{odom}]}}"), differ),
        (in_polygon, &format!("{ROBOT}, [{odom}, {odom}, {odom}]"), differ),
        (yaw, "{orientation: {x: 0, y: 0, z: 0, w: 0}}", "field `orientation`: the quaternion is zero"),
        (yaw, "[1, 2]", "a point has no orientation"),
        (pose, "1, 'NaN', 0", "argument 2: expected a finite number, found NaN"),
        (
            distance,
            "[0, 0], {pose: {position: {x: 'inf'}}}",
            "argument 2: field `pose`: field `position`: field `x`",
        ),
        (distance, "[1e308, 0], [-1e308, 0]", "too large"),
        (translate, "[1e308, 0], 1e308, 0", "too large"),
        (inverse, "{position: {x: 1}, orientaton: {w: 1}}", "did you mean `orientation`?"),
        (inverse, "{position: {x: 1}, yaw: 1}", "`yaw` belongs inside `orientation`"),
        (inverse, "{position: {x: 1, why: 2}}", "has no field `why`"),
        (inverse, "{x: 1, why: 2}", "found a map with the fields [x, why]"),
        (inverse, "dock", "expected a point, a pose or a transform, found the string \"dock\""),
        (path_length, "7", "expected a path, a polygon or a list of points, found 7"),
        (in_polygon, "[0, 0], [[0, 0], [1, 1]]", "at least 3 points, and this has 2"),
    ];
    for (function, arguments, part) in cases {
        let error = format!("{:#}", call(*function, arguments).unwrap_err());
        assert!(error.contains(part), "{arguments}: {error}");
    }
}

#[test]
fn a_map_keeps_its_frame_id_and_may_have_other_fields() {
    let extras = "name: a, zone: 1, raw: 2, vz: 3, bay: 4, beta: 5, role: b, z1: 6";
    let moved = |more: &str| call(translate, &format!("{{x: 3, y: 0, {more}}}, -1, 0"));
    assert_placed(moved(extras), "Point", "", [2.0, 0.0, 0.0, 0.0]);
    assert_placed(moved("theta: 0, frame_id: odom"), "PoseStamped", "odom", [2.0, 0.0, 0.0, 0.0]);
}
