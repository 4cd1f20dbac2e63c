//! From text to documents: plain data with source positions.

mod document;

pub use document::{
    Attribute, Direction, Document, Element, ElementId, NodeKind, NodeModel, PortModel, TreeDefinition,
    TreeRef,
};
