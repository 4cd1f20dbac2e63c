//! The life of a client, service, publisher or subscription.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::HelperNode;
use super::ffi::{Handle, c_string, check, rcl_node_t, rcl_ret_t, released};
use super::node::lifecycle;

type Init<T, S, O> =
    unsafe extern "C" fn(*mut T, *const rcl_node_t, *const S, *const c_char, *const O) -> rcl_ret_t;
type Fini<T> = unsafe extern "C" fn(*mut T, *mut rcl_node_t) -> rcl_ret_t;

/// An initialised rcl entity, which keeps its node alive.
pub(super) struct OwnedEntity<T> {
    handle: Handle<T>,
    fini: Fini<T>,
    /// Held during each take, since rcl's take functions are not thread-safe.
    pub(super) take_lock: Mutex<()>,
    pub(super) node: Arc<HelperNode>,
    pub(super) name: CString,
}

impl<T: Default> OwnedEntity<T> {
    /// # Safety
    /// `init` and `fini` must be rcl's pair for `T`, and `support` must be type support that stays loaded.
    pub(super) unsafe fn new<S, O>(
        node: &Arc<HelperNode>,
        full_name: &str,
        support: *const S,
        options: &O,
        (init, fini): (Init<T, S, O>, Fini<T>),
    ) -> Result<Self> {
        let (handle, name) = (Handle::default(), c_string(full_name)?);
        let _lock = lifecycle();
        // SAFETY: guaranteed by the caller; the handle is zeroed and the node is valid.
        check(unsafe { init(handle.get(), node.handle.get(), support, name.as_ptr(), options) })
            .with_context(|| {
                format!(
                    "cannot use `{full_name}`; a name has one type, and this one may be in use with another"
                )
            })?;
        Ok(Self { handle, fini, take_lock: Mutex::default(), node: node.clone(), name })
    }

    pub(super) fn get(&self) -> *mut T {
        self.handle.get()
    }
}

impl<T> Drop for OwnedEntity<T> {
    fn drop(&mut self) {
        let _lock = lifecycle();
        // SAFETY: the entity was initialised on this node, and is not used again.
        released(unsafe { (self.fini)(self.handle.get(), self.node.handle.get()) });
    }
}
