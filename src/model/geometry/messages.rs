//! The types of `geometry_msgs` that results have. They are described here, so they need no ROS.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use glam::DVec3;

use super::{GeometryKind, Isometry};
use crate::model::value::{Field, Number, Record, RecordType, Role, Type, Value};

type MessageDescription = LazyLock<Arc<RecordType>>;

static TIME: MessageDescription = LazyLock::new(|| {
    let fields = [number("sec", Number::I32, 0.into()), number("nanosec", Number::U32, 0.into())];
    describe("builtin_interfaces/msg/Time", Role::Time, fields)
});
pub(super) static HEADER: MessageDescription = LazyLock::new(|| {
    describe("std_msgs/msg/Header", Role::Header, [nested("stamp", &TIME), text("frame_id")])
});
pub(super) static POINT: MessageDescription = LazyLock::new(|| geometry("Point", axes()));
static VECTOR: MessageDescription = LazyLock::new(|| geometry("Vector3", axes()));
pub(super) static QUATERNION: MessageDescription = LazyLock::new(|| {
    let fields = axes().into_iter().chain([number("w", Number::F64, 1.0.into())]);
    describe("geometry_msgs/msg/Quaternion", Role::Quaternion, fields)
});
static POSE: MessageDescription =
    LazyLock::new(|| geometry("Pose", [nested("position", &POINT), nested("orientation", &QUATERNION)]));
static TRANSFORM: MessageDescription = LazyLock::new(|| {
    geometry("Transform", [nested("translation", &VECTOR), nested("rotation", &QUATERNION)])
});
static POINT_STAMPED: MessageDescription =
    LazyLock::new(|| geometry("PointStamped", [nested("header", &HEADER), nested("point", &POINT)]));
static POSE_STAMPED: MessageDescription =
    LazyLock::new(|| geometry("PoseStamped", [nested("header", &HEADER), nested("pose", &POSE)]));
static TRANSFORM_STAMPED: MessageDescription = LazyLock::new(|| {
    let fields = [nested("header", &HEADER), text("child_frame_id"), nested("transform", &TRANSFORM)];
    geometry("TransformStamped", fields)
});

fn describe(name: &str, role: Role, fields: impl IntoIterator<Item = Field>) -> Arc<RecordType> {
    Arc::new(RecordType { name: name.into(), fields: Vec::from_iter(fields), role, ..RecordType::default() })
}

fn geometry(name: &str, fields: impl IntoIterator<Item = Field>) -> Arc<RecordType> {
    describe(&format!("geometry_msgs/msg/{name}"), Role::Plain, fields)
}

fn number(name: &str, number: Number, default: Value) -> Field {
    Field { name: name.into(), ty: Type::Number(number), default }
}

fn axes() -> [Field; 3] {
    ["x", "y", "z"].map(|name| number(name, Number::F64, 0.0.into()))
}

fn text(name: &str) -> Field {
    Field { name: name.into(), ty: Type::Text { max: None, wide: false }, default: "".into() }
}

fn nested(name: &str, ty: &Arc<RecordType>) -> Field {
    Field { name: name.into(), ty: Type::Record(ty.clone()), default: ty.defaults().into() }
}

fn message<const N: usize>(ty: &Arc<RecordType>, values: [Value; N]) -> Value {
    Record::new(ty.clone(), values.into()).into()
}

impl GeometryKind {
    /// The type of its stamped form.
    pub fn stamped_type(self) -> Type {
        Type::Record(Arc::clone(match self {
            Self::Point => &POINT_STAMPED,
            Self::Pose => &POSE_STAMPED,
            Self::Transform => &TRANSFORM_STAMPED,
        }))
    }

    /// A `Point`, `Pose` or `Transform`.
    pub fn plain(self, pose: Isometry) -> Value {
        // Adding zero turns -0 into 0.
        let vector = |ty| message(ty, (pose.translation + DVec3::ZERO).to_array().map(Value::Float));
        let rotation = || message(&QUATERNION, pose.rotation.to_array().map(|it| Value::Float(it + 0.0)));
        match self {
            Self::Point => vector(&POINT),
            Self::Pose => message(&POSE, [vector(&POINT), rotation()]),
            Self::Transform => message(&TRANSFORM, [vector(&VECTOR), rotation()]),
        }
    }

    /// Its stamped form. Only a transform has a field for `child`.
    pub fn stamped(self, pose: Isometry, stamp: Duration, frame: &str, child: &str) -> Value {
        let stamp = message(&TIME, [stamp.as_secs().into(), stamp.subsec_nanos().into()]);
        let (header, plain) = (message(&HEADER, [stamp, frame.into()]), self.plain(pose));
        match self {
            Self::Point => message(&POINT_STAMPED, [header, plain]),
            Self::Pose => message(&POSE_STAMPED, [header, plain]),
            Self::Transform => message(&TRANSFORM_STAMPED, [header, child.into(), plain]),
        }
    }
}

/// A `PoseStamped` whose `child_frame_id` can be read. It is a constant of the type, and not a field,
/// so that the pose still fits into a message.
pub(super) fn pose_with_child(pose: Value, child: &str) -> Value {
    let Some(pose) = pose.as_record() else { return pose };
    let constants = vec![("child_frame_id".into(), child.into())];
    let ty = RecordType { constants, ..RecordType::clone(pose.record_type()) };
    Record::new(Arc::new(ty), pose.values().to_vec()).into()
}
