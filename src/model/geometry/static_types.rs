//! What the checker knows of the geometry functions. The type of a result is found by calling the function on examples.

use anyhow::Result;

use super::functions;
use super::placement::is_geometry_field;
use crate::model::value::{StaticType, Value};

/// Whether a value of `ty` may be a point, a pose, a transform or a quaternion.
pub(crate) fn may_be_placement(ty: &StaticType) -> bool {
    match ty {
        StaticType::Message(record) => record.fields.iter().any(|field| is_geometry_field(&field.name)),
        StaticType::List(item) => !item.is_compound(),
        _ => !ty.is_scalar(),
    }
}

pub(crate) fn pose(arguments: &[StaticType]) -> StaticType {
    let example = [0.0.into(), 0.0.into(), 0.0.into(), "map".into()];
    type_of(functions::pose(&example[..arguments.len()]))
}

pub(crate) fn translate(arguments: &[StaticType]) -> StaticType {
    by_example(&arguments[..1], functions::translate)
}

pub(crate) fn compose(arguments: &[StaticType]) -> StaticType {
    by_example(arguments, functions::compose)
}

pub(crate) fn inverse(arguments: &[StaticType]) -> StaticType {
    match by_example(arguments, functions::inverse) {
        // Depending on its frames, a stamped pose or point gains a `child_frame_id`.
        StaticType::Message(record)
            if record.position("header").is_some() && record.position("child_frame_id").is_none() =>
        {
            StaticType::Unknown
        }
        other => other,
    }
}

fn by_example(arguments: &[StaticType], function: fn(&[Value]) -> Result<Value>) -> StaticType {
    let mut examples = Vec::new();
    for argument in arguments {
        match argument {
            StaticType::Message(record) => examples.push(record.defaults().into()),
            StaticType::Never => return StaticType::Never,
            _ => return StaticType::Unknown,
        }
    }
    type_of(function(&examples))
}

fn type_of(result: Result<Value>) -> StaticType {
    result.as_ref().map_or(StaticType::Unknown, StaticType::of_value)
}
