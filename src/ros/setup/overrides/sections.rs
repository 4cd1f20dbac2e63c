//! Which sections of a parameter file apply to the node, and which were meant to but do not.
//!
//! A file may serve many nodes, other executors among them. So a section that does not match is an
//! error only where the node would otherwise run without the settings that were written for it.

use anyhow::{Result, bail};

use super::source::{ParameterSection, ParameterSource};
use crate::model::diagnostic::are_of_a_series;
use crate::ros::setup::DEFAULT_NAME;
use crate::ros::setup::parameters::is_own;

/// The node's parameters that other kinds of node have too.
const COMMON: [&str; 3] = ["use_sim_time", "autostart", "groot2_port"];

/// Whether a section's key selects the node with this full name. Wildcards match as they do in rclcpp.
pub(super) fn selects(key: &str, node: &str) -> bool {
    matches(&segments(key), &segments(node))
}

/// Whether a section's key ends in a node's name, so that other kinds of node do not get it.
pub(super) fn ends_in_name(key: &str) -> bool {
    !key.ends_with('*')
}

fn segments(name: &str) -> Vec<&str> {
    name.split('/').filter(|segment| !segment.is_empty()).collect()
}

/// `*` stands for one segment, and `**` for any number.
fn matches(pattern: &[&str], name: &[&str]) -> bool {
    match (pattern, name) {
        (["**", rest @ ..], _) => (0..=name.len()).any(|skipped| matches(rest, &name[skipped..])),
        ([wanted, rest @ ..], [first, others @ ..]) => {
            (*wanted == "*" || wanted == first) && matches(rest, others)
        }
        _ => pattern.is_empty() && name.is_empty(),
    }
}

/// Fails if a source was meant for `node`, but misses it. `has_trees` is whether any gives it `tree_paths`.
pub(super) fn refuse_missed(sources: &[ParameterSource], node: &str, has_trees: bool) -> Result<()> {
    let names_node = |source: &ParameterSource| {
        source.sections.iter().any(|section| selects(&section.key, node) && ends_in_name(&section.key))
    };
    let has_own_file = sources.iter().any(|source| source.is_users_file && names_node(source));
    for source in sources.iter().filter(|source| !names_node(source)) {
        let (matching, others): (Vec<_>, Vec<_>) =
            source.sections.iter().partition(|section| selects(&section.key, node));
        let gives_settings = matching.iter().any(|section| is_for_executor(section));
        let is_only_for_executors = others.iter().all(|section| is_for_executor(section));
        let was_meant = |section: &&&ParameterSection| {
            let name = segments(&section.key).pop().unwrap_or_default();
            let has_our_name = [DEFAULT_NAME, segments(node).pop().unwrap_or_default()].contains(&name);
            let is_all_there_is = !gives_settings && !has_own_file && (has_our_name || is_only_for_executors);
            let holds_the_trees = !has_trees && section.values.iter().any(|(name, _)| name == "tree_paths");
            is_slip(&section.key, node) && section.values.iter().any(|(name, _)| is_own(name))
                || is_for_executor(section) && (is_all_there_is || holds_the_trees)
        };
        if let Some(ParameterSection { key, .. }) = others.iter().find(was_meant) {
            bail!(
                "{} has settings for `{key}`, but this node is `{node}`; write `{node}`, or `/**` for any node",
                source.label
            );
        }
        if matching.is_empty() && source.is_users_file && !has_trees {
            bail!(
                "{} has no section for this node; add one for `{node}`, or `/**` for any node",
                source.label
            );
        }
    }
    Ok(())
}

/// The keys of the sections that set up another executor than `node`.
pub(crate) fn other_executors<'a>(sources: &'a [ParameterSource], node: &str) -> Vec<&'a str> {
    let sections = sources.iter().flat_map(|source| &source.sections);
    sections.filter(|it| !selects(&it.key, node) && is_for_executor(it)).map(|it| it.key.as_str()).collect()
}

fn is_for_executor(section: &ParameterSection) -> bool {
    section.values.iter().any(|(name, _)| is_own(name) && !COMMON.contains(&name.as_str()))
}

/// Whether `key` is the node's name without its namespace, or with a typo.
fn is_slip(key: &str, node: &str) -> bool {
    let (key, node) = (segments(key), segments(node));
    let (Some((written, namespace)), Some((name, _))) = (key.split_last(), node.split_last()) else {
        return false;
    };
    let is_here = namespace.is_empty() || matches(&[namespace, &[*name]].concat(), &node);
    // `bt_1` and `bt_2`, or `bt_a` and `bt_b`, are two nodes.
    let is_typo = !are_of_a_series(written, name)
        && name.len() > 4
        && strsim::osa_distance(&written.to_lowercase(), &name.to_lowercase()) <= 1;
    is_here && (written == name || is_typo)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file is its sections, written `key=parameter`.
    fn starts(node: &str, files: &[&str]) -> bool {
        let section = |text: &str| {
            let (key, name) = text.split_once('=').unwrap();
            ParameterSection { key: key.into(), values: vec![(name.into(), true.into())] }
        };
        let source = |file: &&str| ParameterSource {
            label: String::new(),
            is_users_file: true,
            sections: file.split(' ').map(section).collect(),
            misread: Vec::new(),
        };
        let sources: Vec<_> = files.iter().map(source).collect();
        let mut sections = sources.iter().flat_map(|source| &source.sections);
        let has_trees = sections.any(|it| selects(&it.key, node) && it.values[0].0 == "tree_paths");
        refuse_missed(&sources, node, has_trees).is_ok()
    }

    #[test]
    fn a_section_that_was_meant_for_the_node_must_match() {
        for files in [
            &["bt_executor=tree_paths"][..],
            &["amcl=alpha"],
            &["/**=use_sim_time brain=tree_paths amcl=alpha"],
            &["/**=tick_period_ms /r2/bt_executor=tree_paths"],
            &["/**=tree_paths bt_executor=autostart"],
            &["/**=tree_paths /r1/bt_executer=tree"],
            &["/**=tree_paths /**/bt_exector=tree"],
            &["/r2/bt_executor=tree amcl=alpha", "/**=tree_paths"],
            &["brain=tree", "/**=tree_paths"],
        ] {
            assert!(!starts("/r1/bt_executor", files), "{files:?}");
        }
    }

    #[test]
    fn sections_for_other_nodes_are_left_alone() {
        for files in [
            &["/**=use_sim_time amcl=alpha lifecycle_manager=autostart"][..],
            &["/r1/bt_executor=tree_paths /r2/bt_executor=tree_paths bt_executor=tree"],
            &["/*/bt_executor=tree_paths amcl=alpha"],
            &["/r1/**=tree_paths /r2/**=tree_paths"],
            &["/**=tree_paths /r2/bt_executor=tree /r1/bt_executor2=tree /r1/arm=tree"],
            &["amcl=alpha arm=tree_paths", "/**=tree_paths"],
            &["/r2/bt_executor=tree_paths", "/r1/bt_executor=tree_paths"],
        ] {
            assert!(starts("/r1/bt_executor", files), "{files:?}");
        }
    }
}
