//! The parameter values on the command line and in its files.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::ptr;

use anyhow::{Result, anyhow};
use rustix::fs::{MemfdFlags, memfd_create};

use super::ffi::{self, c_string, check, released, slice, text};
use crate::model::value::Value;
use crate::ros::setup::overrides::ParameterSection;

/// Parses the text of a parameter file. rcl reads only files, and only UTF-8 correctly.
pub fn parse_parameter_file(text: &str) -> Result<Vec<ParameterSection>> {
    let mut copy = File::from(memfd_create("parameters", MemfdFlags::CLOEXEC)?);
    copy.write_all(text.as_bytes())?;
    parse_parameters("--params-file", &format!("/proc/self/fd/{}", copy.as_raw_fd()))
}

/// Parses one `--params-file` or `-p` with its argument, as every ROS node does.
pub fn parse_parameters(flag: &str, argument: &str) -> Result<Vec<ParameterSection>> {
    let owned = [c_string("--ros-args")?, c_string(flag)?, c_string(argument)?];
    let (argv, mut copy) = (owned.each_ref().map(|argument| argument.as_ptr()), ptr::null_mut());
    // SAFETY: the strings outlive the parse, which releases the arguments if it fails. rcl gives null or
    // a copy that is ours, whose counts are those of its arrays.
    unsafe {
        let mut parsed = ffi::rcl_get_zero_initialized_arguments();
        // The start of rcl's message only repeats the argument.
        check(ffi::rcl_parse_arguments(3, argv.as_ptr(), ffi::allocator(), &mut parsed)).map_err(
            |error| anyhow!("{}", error.to_string().rsplit("Error: ").next().unwrap_or_default().trim()),
        )?;
        let copied = check(ffi::rcl_arguments_get_param_overrides(&parsed, &mut copy));
        released(ffi::rcl_arguments_fini(&mut parsed));
        copied?;
        let Some(all) = copy.as_ref() else { return Ok(Vec::new()) };
        let section = |(&key, given): (&*mut _, &ffi::rcl_node_params_t)| {
            let names = slice(given.parameter_names, given.num_params).iter();
            let pairs = names.zip(slice(given.parameter_values, given.num_params));
            let values = pairs.map(|(&name, variant)| (text(name), value(variant))).collect();
            ParameterSection { key: text(key), values }
        };
        let keys = slice(all.node_names, all.num_nodes).iter();
        let sections = keys.zip(slice(all.params, all.num_nodes)).map(section).collect();
        ffi::rcl_yaml_node_struct_fini(copy);
        Ok(sections)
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
