//! The commands that talk to a running node, and the client that they share.

pub(in crate::cli) mod call;
mod client;
pub(in crate::cli) mod control;
pub(in crate::cli) mod ps;
mod run_list;
