//! Between values and ROS parameter values.

use std::sync::Arc;

use rclrs::ParameterValue as Typed;
use ros_env::rcl_interfaces::msg::rmw::ParameterValue as Wire;

use crate::model::value::{PortValue, Value};

/// The value in a message, unless it is not set.
pub(in crate::ros::node) fn value_of(wire: &Wire) -> Option<Value> {
    fn list<T: Clone>(items: &[T], convert: impl Fn(T) -> Value) -> Value {
        items.iter().cloned().map(convert).collect::<Vec<_>>().into()
    }
    Some(match Typed::try_from(wire.clone()).ok()? {
        Typed::Bool(flag) => flag.into(),
        Typed::Integer(number) => number.into(),
        Typed::Double(number) => number.into(),
        Typed::String(text) => Value::Text(text),
        Typed::ByteArray(items) => list(&items, Value::from),
        Typed::BoolArray(items) => list(&items, Value::from),
        Typed::IntegerArray(items) => list(&items, Value::from),
        Typed::DoubleArray(items) => list(&items, Value::from),
        Typed::StringArray(items) => list(&items, Value::Text),
    })
}

/// The message for a value that came from a parameter, so that the items of a list are of one type.
pub(super) fn to_wire(value: &Value) -> Wire {
    fn list<T: PortValue>(value: &Value) -> Arc<[T]> {
        value.items().into_iter().flatten().filter_map(|item| T::from_value(&item).ok()).collect()
    }
    Wire::from(match (value, value.item(0)) {
        (Value::Bool(flag), _) => Typed::Bool(*flag),
        (Value::Int(number), _) => Typed::Integer(*number),
        (Value::Float(number), _) => Typed::Double(*number),
        (Value::Text(text), _) => Typed::String(text.clone()),
        (_, Some(Value::Bool(_))) => Typed::BoolArray(list(value)),
        (_, Some(Value::Int(_))) => Typed::IntegerArray(list(value)),
        (_, Some(Value::Float(_))) => Typed::DoubleArray(list(value)),
        _ => Typed::StringArray(list(value)),
    })
}
