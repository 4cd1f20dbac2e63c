//! Reads a point, a pose or a transform from a message, or from a map of the same shape.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use glam::{DQuat, DVec3};

use super::{Isometry, messages};
use crate::model::diagnostic::{did_you_mean, is_near_miss};
use crate::model::value::{PortValue, Record, RecordType, Type, Value};

/// The fields in which a stamped form, or another message, holds its geometry.
const WRAPPERS: [&str; 3] = ["pose", "transform", "point"];
/// The fields of a map such as `{x: 1, y: 2, yaw: 0.5}`, beside `x`, `y` and `z`.
const ANGLES: [&str; 4] = ["roll", "pitch", "yaw", "theta"];

/// Whether a message with a field of this name may be a point, a pose, a transform or a quaternion.
pub(crate) fn is_geometry_field(name: &str) -> bool {
    let own = ["position", "orientation", "translation", "rotation", "x", "y", "z"];
    WRAPPERS.contains(&name) || ANGLES.contains(&name) || own.contains(&name)
}

/// Which message a value is, or is shaped like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeometryKind {
    /// It has no orientation.
    Point,
    /// `position` and `orientation`.
    Pose,
    /// `translation` and `rotation`.
    Transform,
}

/// Where something is, and in which frame.
#[derive(Clone, Copy, Debug)]
pub struct Placement<'a> {
    /// Its form.
    pub kind: GeometryKind,
    /// Its numbers are finite. A point has the axes of its frame.
    pub pose: Isometry,
    /// `None` unless it has a header or a `frame_id`.
    pub stamp: Option<Duration>,
    /// The frame that it is in. Empty if that is not known.
    pub frame: &'a str,
    /// The frame whose pose it is. Empty if that is not known.
    pub child: &'a str,
}

impl<'a> Placement<'a> {
    /// Print an error with `{:#}` to see the field.
    pub fn read(value: &'a Value) -> Result<Self> {
        let Some(record) = value.as_record() else { return Self::of_list(value) };
        let inner = WRAPPERS.iter().find_map(|name| Some((name, record.get(name)?)));
        let mut placement = match inner {
            Some((name, inner)) => Self::read(inner).with_context(|| format!("field `{name}`"))?,
            None => Self::of_fields(record)?,
        };
        if let Some((stamp, frame)) = header(record)? {
            (placement.stamp, placement.frame) = (Some(stamp), common_frame(frame, placement.frame)?);
        }
        if let Some(child) = record.get("child_frame_id") {
            placement.child = frame_field(child).context("field `child_frame_id`")?;
        }
        Ok(placement)
    }

    /// A value with no header.
    pub fn plain(kind: GeometryKind, pose: Isometry) -> Self {
        Self { kind, pose, stamp: None, frame: "", child: "" }
    }

    /// The message of its kind, which is stamped if this is.
    pub fn to_value(self) -> Result<Value> {
        ensure!(self.pose.translation.is_finite(), "the result is too large for a number");
        let Some(stamp) = self.stamp else { return Ok(self.kind.plain(self.pose)) };
        Ok(self.kind.stamped(self.pose, stamp, self.frame, self.child))
    }

    /// `[x, y]` or `[x, y, z]`.
    fn of_list(value: &Value) -> Result<Self> {
        let Some(items) = value.items().filter(|_| matches!(value.list_len(), Some(2 | 3))) else {
            bail!("expected a point, a pose or a transform, found {}", value.describe());
        };
        let mut point = DVec3::ZERO;
        for (index, item) in items.enumerate() {
            point[index] = finite(&item).with_context(|| format!("item {index}"))?;
        }
        Ok(Self::plain(GeometryKind::Point, Isometry::at(point)))
    }

    fn of_fields(record: &Record) -> Result<Self> {
        for (kind, linear, angular) in [
            (GeometryKind::Pose, "position", "orientation"),
            (GeometryKind::Transform, "translation", "rotation"),
        ] {
            let (translation, rotation) = match (record.get(linear), record.get(angular)) {
                (None, None) => continue,
                (Some(translation), Some(rotation)) => (Some(translation), Some(rotation)),
                (None, rotation) => {
                    refuse_stand_in(record, linear, &["x", "y", "z"]).map(|()| (None, rotation))?
                }
                (translation, None) => {
                    refuse_stand_in(record, angular, &ANGLES)?;
                    refuse_near_miss(record, &["yaw", "theta"]).map(|()| (translation, None))?
                }
            };
            let translation = translation.map_or(Ok(DVec3::ZERO), vector);
            let rotation = rotation.map_or(Ok(DQuat::IDENTITY), rotation_of);
            let translation = translation.with_context(|| format!("field `{linear}`"))?;
            let rotation = rotation.with_context(|| format!("field `{angular}`"))?;
            return Ok(Self::plain(kind, Isometry { translation, rotation }));
        }
        Self::of_coordinates(record)
    }

    /// A point, or with an angle a pose. A map with other fields too must have both `x` and `y`.
    fn of_coordinates(record: &Record) -> Result<Self> {
        let has = |name| record.get(name).is_some();
        let is_known = |name| ["x", "y", "z"].contains(&name) || ANGLES.contains(&name);
        let is_only_that = || !record.values().is_empty() && record.fields().all(|(name, _)| is_known(name));
        if has("w") || !(has("x") && has("y") || is_only_that()) {
            let names: Vec<_> = record.fields().map(|(name, _)| name).take(10).collect();
            let ty = record.record_type();
            bail!(
                "expected a point, a pose or a transform, found a {ty} with the fields [{}]",
                names.join(", ")
            );
        }
        let point = DVec3::new(number(record, "x")?, number(record, "y")?, number(record, "z")?);
        if !has("z") {
            refuse_near_miss(record, &["z"])?;
        }
        if !has("yaw") && !has("theta") {
            refuse_near_miss(record, &["yaw", "theta", "orientation"])?;
        }
        if !ANGLES.into_iter().any(has) {
            return Ok(Self::plain(GeometryKind::Point, Isometry::at(point)));
        }
        let yaw = number(record, if has("yaw") { "yaw" } else { "theta" })?;
        let rotation =
            DQuat::from_euler(glam::EulerRot::ZYX, yaw, number(record, "pitch")?, number(record, "roll")?);
        Ok(Self::plain(GeometryKind::Pose, Isometry { translation: point, rotation }))
    }
}

/// A field that is left out has its default, unless another field seems to be meant for it.
fn refuse_stand_in(record: &Record, missing: &str, parts: &[&str]) -> Result<()> {
    for (name, _) in record.fields() {
        ensure!(!parts.contains(&name), "`{name}` belongs inside `{missing}`");
        if let Some(help) = did_you_mean(name, [missing]) {
            bail!("there is a field `{name}`; {help}");
        }
    }
    Ok(())
}

/// Other fields are ignored, unless one seems to be meant for one of the `missing` ones.
fn refuse_near_miss(record: &Record, missing: &[&str]) -> Result<()> {
    for (name, _) in record.fields() {
        let stem = ["_deg", "_rad"].iter().find_map(|unit| name.strip_suffix(unit)).unwrap_or(name);
        if let Some(meant) = missing.iter().find(|meant| is_near_miss(stem, meant)) {
            bail!("there is a field `{name}`; did you mean `{meant}`?");
        }
    }
    Ok(())
}

/// A frame's name as TF compares it: with no leading slash.
pub fn frame_name(written: &str) -> &str {
    written.strip_prefix('/').unwrap_or(written)
}

/// The frame that two values are both in. An empty one fits any.
pub(super) fn common_frame<'a>(a: &'a str, b: &'a str) -> Result<&'a str> {
    ensure!(
        a.is_empty() || b.is_empty() || a == b,
        "the frames `{a}` and `{b}` differ; bring both into one with TransformPose"
    );
    Ok(if a.is_empty() { b } else { a })
}

/// The stamp and the frame of a record's `header`. A `frame_id` of its own stands for one with a zero stamp.
pub(super) fn header(record: &Record) -> Result<Option<(Duration, &str)>> {
    let own = record.get("frame_id").map_or(Ok(""), frame_field).context("field `frame_id`")?;
    let Some(given) = record.get("header") else {
        return Ok((!own.is_empty()).then_some((Duration::ZERO, own)));
    };
    let read = || {
        let whole = Type::Record(messages::HEADER.clone()).coerce(given)?;
        let stamp = whole.as_record().and_then(|header| header.get("stamp")?.as_record());
        let part = |name| stamp.and_then(|stamp| u32::from_value(stamp.get(name)?).ok());
        let (sec, nanosec) = part("sec").zip(part("nanosec")).context("the stamp is negative")?;
        let frame =
            given.as_record().and_then(|header| header.get("frame_id")).map_or(Ok(""), frame_field)?;
        anyhow::Ok(Some((Duration::new(sec.into(), nanosec), common_frame(frame, own)?)))
    };
    read().context("field `header`")
}

fn frame_field(value: &Value) -> Result<&str> {
    let name = value.original_text().map(frame_name);
    name.with_context(|| {
        format!("expected the name of a frame, found {}; write it in quotes", value.describe())
    })
}

pub(super) fn finite(value: &Value) -> Result<f64> {
    let number = f64::from_value(value)?;
    ensure!(number.is_finite(), "expected a finite number, found {number}");
    Ok(number)
}

/// A field that is 0 if it is left out.
fn number(record: &Record, name: &str) -> Result<f64> {
    record.get(name).map_or(Ok(0.0), finite).with_context(|| format!("field `{name}`"))
}

/// The fields `names`, which are those of `ty`. A map may leave some out, or use the type's shorthand.
fn numbers<const N: usize>(value: &Value, ty: &Arc<RecordType>, names: [&str; N]) -> Result<[f64; N]> {
    let is_complete = |it: &&Record| it.fields().map(|(name, _)| name).eq(names);
    let Some(record) = value.as_record().filter(is_complete) else {
        return numbers(&Type::Record(ty.clone()).coerce(value)?, ty, names);
    };
    let mut all = [0.0; N];
    for (one, (name, value)) in all.iter_mut().zip(record.fields()) {
        *one = finite(value).with_context(|| format!("field `{name}`"))?;
    }
    Ok(all)
}

fn vector(value: &Value) -> Result<DVec3> {
    numbers(value, &messages::POINT, ["x", "y", "z"]).map(DVec3::from_array)
}

/// A quaternion as it is written, of any length.
pub fn quaternion(value: &Value) -> Result<DQuat> {
    numbers(value, &messages::QUATERNION, ["x", "y", "z", "w"]).map(DQuat::from_array)
}

/// A quaternion, scaled to length 1.
pub(super) fn rotation_of(value: &Value) -> Result<DQuat> {
    let given = quaternion(value)?;
    ensure!(given.length() > 1e-6, "the quaternion is zero, which is no rotation; for no turn, set `w` to 1");
    ensure!(given.length().is_finite(), "the quaternion is too large; its length should be 1");
    Ok(given.normalize())
}
