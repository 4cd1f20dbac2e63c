//! The given parameters that are not the node's own: a package's, another node's, or mistakes.

use anyhow::{Result, bail, ensure};

use super::{Audience, Override, Overrides, UNSET};
use crate::model::diagnostic::{Diagnostic, Severity};
use crate::ros::setup::declarations;
use crate::ros::setup::parameters::Parameters;

impl Overrides {
    /// Fails on a parameter that was meant for this node, but is neither its own nor one that a package
    /// has declared. Returns a finding for each other unknown one.
    pub fn refuse_unknown(
        &self,
        own: &Parameters,
        is_declared: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Diagnostic>> {
        let is_known = |name: &str| name == UNSET || is_declared(name) || own.get(name).is_some();
        let mut ignored = Vec::new();
        for (name, given) in self.0.iter().filter(|(name, _)| !is_known(name)) {
            let source = &given.source;
            if self.is_of_endpoint(name) {
                // Taking a name off that list is how an endpoint is turned off.
                let problem =
                    format!("`{name}` in {source} is ignored: its endpoint is not listed in `endpoints`");
                ensure!(self.0.contains_key("endpoints"), problem);
                ignored.push(Diagnostic::new(Severity::Warning, problem, None));
            } else if let Some(hint) = self.mistake(name, given, is_declared) {
                let is_shared = given.audience != Audience::ThisNode;
                let way_out =
                    if is_shared { " (If it is another node's, give it to that node only.)" } else { "" };
                bail!("there is no parameter `{name}`, which {source} sets; {hint}{way_out}");
            } else {
                let is_expected = given.audience == Audience::ManyNodes || is_of_every_node(name);
                let severity = if is_expected { Severity::Note } else { Severity::Warning };
                let message = format!("`{name}` in {source} is ignored: this node has no such parameter");
                ignored.push(Diagnostic::new(severity, message, None));
            }
        }
        Ok(ignored)
    }

    /// What to write instead, if this unknown parameter was meant for this node.
    fn mistake(&self, name: &str, given: &Override, is_declared: &dyn Fn(&str) -> bool) -> Option<String> {
        if is_of_every_node(name) {
            return None;
        }
        // Beside the name that it resembles, it is another node's parameter.
        let is_missing = |meant: &String| self.0.get(meant).is_none_or(|other| other.source != given.source);
        let is_near_enough = |meant: &String| {
            // `endpoint` and Nav2's `server_timeout` are common names. If the first is a typo, the
            // endpoint's settings show that.
            meant != "endpoints"
                && name != "server_timeout"
                && (name.len() > 4 || given.value.as_str().is_some())
                && (given.audience == Audience::AnyNode
                    || strsim::osa_distance(name, meant) <= meant.len() / 8)
        };
        let meant = declarations::meant_by(name).filter(is_near_enough).filter(is_missing);
        let declared = || one_edit_from(name).filter(is_missing).find(|it| is_declared(it));
        let names_trees = name.contains("tree") || given.value.to_string().contains(".xml");
        if let Some(meant) = meant.or_else(declared) {
            Some(format!("did you mean `{meant}`?"))
        } else if names_trees && !self.has_trees() {
            Some("give the tree files as `tree_paths`".into())
        } else {
            let is_ours = given.audience == Audience::ThisNode || declarations::has_wrong_shape(name);
            is_ours.then(|| declarations::hint(name))
        }
    }

    /// Whether `name` is in a group that has a `type` and a `tree`, as the settings of an endpoint do.
    fn is_of_endpoint(&self, name: &str) -> bool {
        let is_endpoint = |key: &str| {
            ["type", "tree"].iter().all(|setting| self.0.contains_key(&format!("{key}.{setting}")))
        };
        name.match_indices('.').any(|(end, _)| is_endpoint(&name[..end]))
    }
}

/// Every rclcpp and rclpy node has these, so `ros2 param dump` and templates put them into files.
fn is_of_every_node(name: &str) -> bool {
    name.starts_with("qos_overrides.") || name == "start_type_description_service"
}

/// The names that `name` may be a typo of. rclrs cannot list its parameters, but can be asked for each.
fn one_edit_from(name: &str) -> impl Iterator<Item = String> {
    let places = (0..=name.len()).filter(move |_| name.is_ascii() && (4..100).contains(&name.len()));
    places.flat_map(move |at| {
        let (before, rest) = name.split_at(at);
        let after = rest.get(1..).unwrap_or_default();
        let swapped = rest.get(..2).map(|two| format!("{before}{}{}{}", &two[1..], &two[..1], &rest[2..]));
        let with = move |letter| [format!("{before}{letter}{rest}"), format!("{before}{letter}{after}")];
        ('a'..='z').chain(['_']).flat_map(with).chain([format!("{before}{after}")]).chain(swapped)
    })
}
