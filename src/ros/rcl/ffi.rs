//! The generated bindings, and the few conventions that all calls to them share.

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, c_char};

use anyhow::{Context, Result, bail};

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
mod bindings {
    include!(concat!(env!("OUT_DIR"), "/rcl.rs"));
}
pub(super) use bindings::*;

/// An rcl struct at a fixed address, which starts as zeros as rcl requires.
#[derive(Default)]
pub(super) struct Handle<T>(Box<UnsafeCell<T>>);

// SAFETY: rcl's structs belong to no thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: a handle gives out only a raw pointer, so it is for its owner to keep calls apart. rcl marks
// these as not thread-safe: creating and destroying, which hold the `lifecycle` lock; the take functions,
// which hold their entity's `take_lock`; and waiting, which needs `&mut`. Sending, publishing and
// triggering are marked thread-safe. Counts and graph queries only read the handle, and rmw locks its graph.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    pub(super) fn get(&self) -> *mut T {
        self.0.get()
    }
}

/// Turns a return code into rcl's error message, and clears that from the thread.
pub(super) fn check(code: rcl_ret_t) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    // SAFETY: the error state is thread-local, and its string is terminated.
    let reason = unsafe {
        let reason = text(rcutils_get_error_string().str_.as_ptr());
        rcutils_reset_error();
        reason
    };
    bail!("{}", reason.split(", at ").next().unwrap_or_default())
}

/// Whether a call succeeded, where the code `nothing` means only that there was nothing to get.
pub(super) fn found(code: rcl_ret_t, nothing: u32) -> Result<bool> {
    if code == nothing as rcl_ret_t { Ok(false) } else { check(code).map(|()| true) }
}

/// Checks the return code of a destructor, which can only log an error.
pub(super) fn released(code: rcl_ret_t) {
    if let Err(error) = check(code) {
        log::warn!("cannot release a ROS resource: {error}");
    }
}

pub(super) fn allocator() -> rcutils_allocator_t {
    // SAFETY: no preconditions.
    unsafe { rcutils_get_default_allocator() }
}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).with_context(|| format!("{text:?} contains a NUL character"))
}

/// Copies a C string.
///
/// # Safety
/// `pointer` must point to a terminated string.
pub(super) unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: guaranteed by the caller.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// A C array, whose pointer may be null when it is empty.
///
/// # Safety
/// `pointer` must point to `len` items that outlive the slice.
pub(super) unsafe fn slice<'a, T>(pointer: *const T, len: usize) -> &'a [T] {
    // SAFETY: guaranteed by the caller.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(pointer, len) } }
}
