//! Which of the given parameters a package declares in its `register`.
//!
//! rclrs cannot list its parameters, and forgets one when its handle is dropped, as after
//! `.mandatory()?.get()`. So each is first stored as an undeclared value, which a declaration takes over.

use std::collections::BTreeSet;

use anyhow::Result;
use rclrs::{DeclarationError, ParameterValue as RclrsValue};

use crate::ros::node::parameters::{declared_in_rclrs, is_own, to_message};
use crate::ros::setup::overrides::{Overrides, UNSET};

impl Overrides {
    /// Calls `register`, and returns the given parameters that it has declared on `node`.
    pub(super) fn declared_by(
        &self,
        node: &rclrs::Node,
        register: impl FnOnce() -> Result<()>,
    ) -> Result<BTreeSet<String>> {
        let offered = || self.values().filter(|(name, _)| !is_own(name) && *name != UNSET);
        for (name, value) in offered() {
            if let Ok(value) = RclrsValue::try_from(to_message(value)) {
                node.use_undeclared_parameters().set(name, value)?;
            }
        }
        let registered = register();
        // Dropping the handle of a declaration that succeeds removes the undeclared value.
        let was_declared = |name: &&str| {
            declared_in_rclrs(node, name).is_none()
                || node.declare_parameter::<RclrsValue>(*name).optional().is_err()
        };
        let (declared, left): (Vec<_>, Vec<_>) = offered().map(|(name, _)| name).partition(was_declared);
        match registered {
            Ok(()) => Ok(declared.into_iter().map(Into::into).collect()),
            // rclrs does not say which parameter it was.
            Err(error) if error.is::<DeclarationError>() && !left.is_empty() => {
                Err(error.context(format!("cannot declare a parameter; check `{}`", left.join("`, `"))))
            }
            Err(error) => Err(error),
        }
    }
}
