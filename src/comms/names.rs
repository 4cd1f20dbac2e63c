//! The rules of ROS names. The node and `bt` both use these, so they accept the same names.

use anyhow::{Context, Result, ensure};

/// The longest full name, which leaves the middleware room for its prefix.
const MAX_LENGTH: usize = 247;

/// The full name that `name` has on the node `node` in `namespace`, before remaps.
///
/// It differs from rcl in two cases. In the root namespace, `{ns}/a` is `/a`, where rcl makes `//a` and
/// refuses it. And `~a` is refused, as `~ab` is.
pub fn expand(name: &str, node: &str, namespace: &str) -> Result<String> {
    try_expand(name, node, namespace).with_context(|| format!("{name:?} is not a valid ROS name"))
}

fn try_expand(name: &str, node: &str, namespace: &str) -> Result<String> {
    ensure!(!name.is_empty(), "it is empty");
    let prefix = namespace.trim_end_matches('/');
    let mut full = name.replace("{namespace}", "{ns}");
    if full == "~" || full.starts_with("~/") {
        full = format!("{prefix}/{node}{}", &full[1..]);
    } else if let Some(rest) = full.strip_prefix("{ns}/") {
        full = format!("{prefix}/{rest}");
    }
    full = full.replace("{node}", node).replace("{ns}", namespace);
    if !full.starts_with('/') {
        full = format!("{prefix}/{full}");
    }
    ensure!(!full.contains('~'), "`~` must come first, and be followed by `/`");
    ensure!(!full.contains(['{', '}']), "the only substitutions are `{{node}}` and `{{ns}}`");
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '/';
    ensure!(full.chars().all(is_allowed), "use letters, digits, `_` and `/`");
    for part in full[1..].split('/') {
        ensure!(!part.is_empty(), "it cannot end with `/`, or contain `//`");
        ensure!(!part.starts_with(|first: char| first.is_ascii_digit()), "start no part with a digit");
    }
    ensure!(full.len() <= MAX_LENGTH, "in full it has {} characters; the limit is {MAX_LENGTH}", full.len());
    Ok(full)
}

/// Refuses the full name of an action if the names of its services would be too long.
pub(super) fn check_action(full: &str) -> Result<()> {
    let (length, limit) = (full.len(), MAX_LENGTH - "/_action/cancel_goal".len());
    ensure!(
        length <= limit,
        "{full:?} is not a valid ROS name: it has {length} characters; the limit for an action is {limit}"
    );
    Ok(())
}
