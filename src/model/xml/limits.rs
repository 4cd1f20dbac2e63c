//! Limits on tree files. Each is far above real use, and exceeding it is an error.

/// The size of one file, in bytes.
pub const FILE_BYTES: usize = 32 << 20;
/// The nesting depth of nodes in one `<BehaviorTree>`.
pub const DEPTH: usize = 256;
/// Attributes of one element.
pub const ATTRIBUTES: usize = 256;
/// Files that include one another, in a chain.
pub const INCLUDE_DEPTH: usize = 64;
/// Errors and warnings in the XML of one file, after which the rest of it is not read.
pub const DIAGNOSTICS: usize = 1000;
