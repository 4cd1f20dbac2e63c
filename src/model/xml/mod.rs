//! Parses XML into documents: plain data with source positions.
//!
//! [`Library`] is the entry point. This module checks only what needs no registry; node types, ports
//! and child counts are checked when a tree is built.

mod cursor;
mod document;
mod find_error;
mod library;
pub mod limits;
mod loader;
mod missing_file;
mod models;
mod parser;
mod standard;
#[cfg(test)]
mod tests;
mod version3;

pub(crate) use document::TreeIdentity;
pub use document::{
    Attribute, Direction, Document, Element, ElementId, NodeKind, NodeModel, PortModel, TreeDefinition,
    TreeRef,
};
pub use find_error::FindError;
pub use library::Library;
pub use loader::Packages;
pub(crate) use models::write_model_list;
pub use models::write_models;
pub(crate) use standard::{CONDITIONS, is_new_in_version4, is_standard};
pub(crate) use version3::is_version3_node;
