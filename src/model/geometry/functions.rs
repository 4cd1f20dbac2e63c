//! The geometry functions of scripts. The caller has checked the number of arguments.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use glam::{DQuat, DVec2, DVec3};

use super::placement::{common_frame, finite, header, rotation_of};
use super::{GeometryKind, Isometry, Placement, frame_name, messages};
use crate::model::value::Value;

/// A point this close to the edge of a polygon, in metres, is on it.
const EDGE_WIDTH: f64 = 1e-9;

/// `pose(x, y, yaw)`, or `pose(x, y, yaw, frame)` for a stamped one.
pub fn pose(arguments: &[Value]) -> Result<Value> {
    let [x, y, yaw] = [0, 1, 2].map(|index| argument(arguments, index, finite));
    let pose = Isometry { translation: DVec3::new(x?, y?, 0.0), rotation: DQuat::from_rotation_z(yaw?) };
    let Some(frame) = arguments.get(3) else { return Ok(GeometryKind::Pose.plain(pose)) };
    let name = frame.original_text().map(frame_name);
    let name = name.with_context(|| format!("expected the name of a frame, found {}", frame.describe()))?;
    Ok(GeometryKind::Pose.stamped(pose, Duration::ZERO, name, ""))
}

/// `yaw(p)`, which also takes a quaternion.
pub fn yaw(arguments: &[Value]) -> Result<Value> {
    let pose = match arguments[0].as_record().and_then(|record| record.get("w")) {
        Some(_) => Isometry { rotation: rotation_of(&arguments[0])?, ..Isometry::IDENTITY },
        None => oriented(&arguments[0])?.pose,
    };
    Ok(pose.yaw().into())
}

/// `distance(a, b)`.
pub fn distance(arguments: &[Value]) -> Result<Value> {
    let (a, b) = (argument(arguments, 0, Placement::read)?, argument(arguments, 1, Placement::read)?);
    common_frame(a.frame, b.frame)?;
    length(a.pose.translation.distance(b.pose.translation))
}

/// `translate(p, x, y, z)`, along the axes of `p`. `z` may be left out.
pub fn translate(arguments: &[Value]) -> Result<Value> {
    let (start, mut offset) = (argument(arguments, 0, Placement::read)?, DVec3::ZERO);
    for index in 1..arguments.len() {
        offset[index - 1] = argument(arguments, index, finite)?;
    }
    Placement { pose: start.pose * Isometry::at(offset), ..start }.to_value()
}

/// `compose(a, b)`: `b`, which is relative to `a`, in the frame of `a`.
pub fn compose(arguments: &[Value]) -> Result<Value> {
    let (a, b) = (argument(arguments, 0, Placement::read)?, argument(arguments, 1, Placement::read)?);
    if a.child.is_empty() {
        common_frame(a.frame, b.frame)?;
    } else {
        let (child, frame) = (a.child, b.frame);
        ensure!(
            frame.is_empty() || frame == child,
            "the frames `{child}` and `{frame}` differ; argument 2 must be in the child frame of argument 1"
        );
    }
    // A zero stamp stands for any time, so the other says more.
    let stamp = b.stamp.filter(|stamp| !stamp.is_zero()).or(a.stamp).or(b.stamp);
    Placement { pose: a.pose * b.pose, stamp, frame: a.frame, ..b }.to_value()
}

/// `inverse(p)`. Its frame and its child frame change places.
pub fn inverse(arguments: &[Value]) -> Result<Value> {
    let given = Placement::read(&arguments[0])?;
    let inverse = Placement { pose: given.pose.inverse(), frame: given.child, child: given.frame, ..given };
    let value = inverse.to_value()?;
    let needs_child = given.kind != GeometryKind::Transform && !inverse.child.is_empty();
    Ok(if needs_child { messages::pose_with_child(value, inverse.child) } else { value })
}

/// `path_length(path)`.
pub fn path_length(arguments: &[Value]) -> Result<Value> {
    let (points, _) = points(&arguments[0], "")?;
    length(points.windows(2).fold(0.0, |sum, pair| sum + pair[0].distance(pair[1])))
}

/// `path_distances(path)`: how far along the path each point is.
pub fn path_distances(arguments: &[Value]) -> Result<Value> {
    let (points, _) = points(&arguments[0], "")?;
    let (mut sum, previous) = (0.0, points.first().into_iter().chain(&points));
    let along = points.iter().zip(previous).map(|(point, previous)| {
        sum += point.distance(*previous);
        length(sum)
    });
    Ok(along.collect::<Result<Vec<_>>>()?.into())
}

/// `in_polygon(p, polygon)`, seen from above. The edge is inside.
pub fn in_polygon(arguments: &[Value]) -> Result<Value> {
    let place = argument(arguments, 0, Placement::read)?;
    let (corners, frame) = argument(arguments, 1, |polygon| points(polygon, ""))?;
    common_frame(place.frame, frame)?;
    ensure!(corners.len() >= 3, "a polygon needs at least 3 points, and this has {}", corners.len());
    let relative = || corners.iter().map(|corner| (*corner - place.pose.translation).truncate());
    let mut is_inside = false;
    for (from, to) in relative().zip(relative().cycle().skip(1)) {
        if is_on_edge(from, to) {
            return Ok(true.into());
        }
        // Counts the edges that cross the ray from the point along x.
        is_inside ^= (from.y > 0.0) != (to.y > 0.0) && (from.perp_dot(to) > 0.0) == (to.y > from.y);
    }
    Ok(is_inside.into())
}

/// Whether the origin is on the line between two corners.
fn is_on_edge(from: DVec2, to: DVec2) -> bool {
    let edge = to - from;
    let ratio = if edge == DVec2::ZERO { 0.0 } else { -from.dot(edge) / edge.length_squared() };
    from.lerp(to, ratio.clamp(0.0, 1.0)).length() <= EDGE_WIDTH
}

fn argument<'a, T>(all: &'a [Value], index: usize, read: impl FnOnce(&'a Value) -> Result<T>) -> Result<T> {
    read(&all[index]).with_context(|| format!("argument {}", index + 1))
}

fn oriented(value: &Value) -> Result<Placement<'_>> {
    let placement = Placement::read(value)?;
    ensure!(placement.kind != GeometryKind::Point, "a point has no orientation; give a pose or a transform");
    Ok(placement)
}

fn length(metres: f64) -> Result<Value> {
    ensure!(metres.is_finite(), "the result is too large for a number");
    Ok(metres.into())
}

/// The positions in a path, a polygon or a list, and their frame. `frame` is that of what holds `value`.
fn points<'a>(value: &'a Value, mut frame: &'a str) -> Result<(Vec<DVec3>, &'a str)> {
    if let Value::List(items) = value {
        let mut read = |item| {
            let placement = Placement::read(item)?;
            frame = common_frame(frame, placement.frame)?;
            anyhow::Ok(placement.pose.translation)
        };
        let all =
            items.iter().enumerate().map(|(index, item)| read(item).with_context(|| format!("item {index}")));
        return Ok((all.collect::<Result<_>>()?, frame));
    }
    let inner = |name| Some((value.as_record()?, name, value.as_record()?.get(name)?));
    let (record, name, inner) =
        (["poses", "points", "polygon"].into_iter().find_map(inner)).with_context(|| {
            format!("expected a path, a polygon or a list of points, found {}", value.describe())
        })?;
    let frame = common_frame(frame, header(record)?.map_or("", |(_, frame)| frame))?;
    points(inner, frame).with_context(|| format!("field `{name}`"))
}
