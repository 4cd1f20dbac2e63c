//! Points, poses and transforms: their maths, their messages, and the functions of scripts.

pub mod functions;
mod isometry;
pub mod messages;
mod placement;
pub(crate) mod static_types;

pub use isometry::Isometry;
pub(crate) use placement::is_geometry_field;
pub use placement::{GeometryKind, Placement, frame_name, quaternion};

#[cfg(test)]
mod tests;
