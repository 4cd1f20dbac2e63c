//! The parameter values on the command line and in its files.

use std::collections::BTreeMap;
use std::ptr;

use anyhow::Result;

use super::ffi::{self, check, slice, text};
use crate::model::value::Value;

/// The values meant for the node with the full name `node`, sorted by name.
pub(super) fn for_node(arguments: &ffi::rcl_arguments_t, node: &str) -> Result<Vec<(String, Value)>> {
    let (mut copy, mut found) = (ptr::null_mut(), BTreeMap::new());
    // SAFETY: rcl gives null or a copy that is ours, whose counts are those of its arrays.
    unsafe {
        check(ffi::rcl_arguments_get_param_overrides(arguments, &mut copy))?;
        let Some(all) = copy.as_ref() else { return Ok(Vec::new()) };
        for (&pattern, given) in
            slice(all.node_names, all.num_nodes).iter().zip(slice(all.params, all.num_nodes))
        {
            if matches(&segments(&text(pattern)), &segments(node)) {
                let names = slice(given.parameter_names, given.num_params).iter();
                let pairs = names.zip(slice(given.parameter_values, given.num_params));
                found.extend(pairs.map(|(&name, variant)| (text(name), value(variant))));
            }
        }
        ffi::rcl_yaml_node_struct_fini(copy);
    }
    Ok(found.into_iter().collect())
}

fn segments(name: &str) -> Vec<&str> {
    name.split('/').filter(|segment| !segment.is_empty()).collect()
}

/// `*` stands for one segment, and `**` for any number.
fn matches(pattern: &[&str], name: &[&str]) -> bool {
    match (pattern, name) {
        (["**", rest @ ..], _) => (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])),
        ([wanted, rest @ ..], [first, others @ ..]) => {
            (*wanted == "*" || wanted == first) && matches(rest, others)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}

/// # Safety
/// `variant` must be filled by rcl: each pointer is null or valid.
unsafe fn value(variant: &ffi::rcl_variant_t) -> Value {
    fn list<T: Copy>(items: &[T], convert: impl Fn(T) -> Value) -> Value {
        items.iter().copied().map(convert).collect::<Vec<_>>().into()
    }
    // SAFETY: guaranteed by the caller.
    unsafe {
        let string = |pointer: *mut _| Value::from(text(pointer));
        (variant.bool_value.as_ref().map(|&flag| flag.into()))
            .or_else(|| variant.integer_value.as_ref().map(|&number| number.into()))
            .or_else(|| variant.double_value.as_ref().map(|&number| number.into()))
            .or_else(|| (!variant.string_value.is_null()).then(|| string(variant.string_value)))
            .or_else(|| variant.byte_array_value.as_ref().map(|a| list(slice(a.values, a.size), Value::from)))
            .or_else(|| variant.bool_array_value.as_ref().map(|a| list(slice(a.values, a.size), Value::from)))
            .or_else(|| {
                variant.integer_array_value.as_ref().map(|a| list(slice(a.values, a.size), Value::from))
            })
            .or_else(|| {
                variant.double_array_value.as_ref().map(|a| list(slice(a.values, a.size), Value::from))
            })
            .or_else(|| variant.string_array_value.as_ref().map(|a| list(slice(a.data, a.size), string)))
            .unwrap_or_else(|| Vec::new().into())
    }
}
