//! One module for each `bt` command, with its arguments and its `run` function.
//!
//! To add a command, create its file here, and add it to `Subcommand` and `main` in the parent module.

pub(super) mod check;
pub(super) mod log;
pub(super) mod model;
#[cfg(feature = "ros")]
pub(super) mod node;
pub(super) mod run;
pub(super) mod test;
mod test_warnings;
#[cfg(feature = "viewer")]
pub(super) mod view;
