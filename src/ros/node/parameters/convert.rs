//! Converts between blackboard values and ROS parameter values.

use std::sync::Arc;

use rclrs::ParameterValue as RclrsValue;
use ros_env::rcl_interfaces::msg::rmw::{Parameter, ParameterValue as ParameterMsg};

use crate::model::value::{PortValue, Value};

/// The value in a message, unless it is not set.
pub(in crate::ros::node) fn from_message(message: &ParameterMsg) -> Option<Value> {
    fn list<T: Clone>(items: &[T], convert: impl Fn(T) -> Value) -> Value {
        items.iter().cloned().map(convert).collect::<Vec<_>>().into()
    }
    Some(match RclrsValue::try_from(message.clone()).ok()? {
        RclrsValue::Bool(flag) => flag.into(),
        RclrsValue::Integer(number) => number.into(),
        RclrsValue::Double(number) => number.into(),
        RclrsValue::String(text) => Value::Text(text),
        RclrsValue::ByteArray(items) => list(&items, Value::from),
        RclrsValue::BoolArray(items) => list(&items, Value::from),
        RclrsValue::IntegerArray(items) => list(&items, Value::from),
        RclrsValue::DoubleArray(items) => list(&items, Value::from),
        RclrsValue::StringArray(items) => list(&items, Value::Text),
    })
}

/// About how many bytes the parameters hold.
pub(in crate::ros::node) fn size_of_parameters(parameters: &[Parameter]) -> usize {
    let size = |Parameter { name, value }: &Parameter| {
        let texts = value.string_array_value.iter().chain([name, &value.string_value]);
        texts.map(|text| size_of_val(text) + text.len()).sum::<usize>()
            + size_of_val(&value.byte_array_value[..])
            + size_of_val(&value.bool_array_value[..])
            + size_of_val(&value.integer_array_value[..])
            + size_of_val(&value.double_array_value[..])
    };
    size_of_val(parameters) + parameters.iter().map(size).sum::<usize>()
}

/// The message for a value that came from a parameter, so that the items of a list are of one type.
pub(in crate::ros::node) fn to_message(value: &Value) -> ParameterMsg {
    fn list<T: PortValue>(value: &Value) -> Arc<[T]> {
        value.items().into_iter().flatten().filter_map(|item| T::from_value(&item).ok()).collect()
    }
    ParameterMsg::from(match (value, value.item(0)) {
        (Value::Bool(flag), _) => RclrsValue::Bool(*flag),
        (Value::Int(number), _) => RclrsValue::Integer(*number),
        (Value::Float(number), _) => RclrsValue::Double(*number),
        (Value::Text(text), _) => RclrsValue::String(text.clone()),
        (_, Some(Value::Bool(_))) => RclrsValue::BoolArray(list(value)),
        (_, Some(Value::Int(_))) => RclrsValue::IntegerArray(list(value)),
        (_, Some(Value::Float(_))) => RclrsValue::DoubleArray(list(value)),
        _ => RclrsValue::StringArray(list(value)),
    })
}
