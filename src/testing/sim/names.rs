//! ROS names, as a node `/bt_executor` with no remaps resolves them.

use anyhow::{Result, ensure};

/// The full name.
pub(in crate::testing) fn resolve(name: &str) -> Result<String> {
    let full = match name.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("/bt_executor{rest}"),
        _ if name.starts_with('/') => name.into(),
        _ => format!("/{name}"),
    };
    let is_token = |token: &str| {
        token.starts_with(|first: char| !first.is_ascii_digit())
            && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    ensure!(full[1..].split('/').all(is_token), crate::comms::transport::invalid_name(name));
    Ok(full)
}
