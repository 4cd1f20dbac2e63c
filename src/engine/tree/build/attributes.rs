//! The attributes that are not ports of a node: its conditions, and unknown attributes.

use crate::engine::tree::conditions::{Conditions, NAMES, is_precondition};
use crate::engine::tree::ports::compile_script;
use crate::engine::tree::update::NodePart;
use crate::engine::tree::{Ports, Registry};
use crate::model::diagnostic::{Severity, did_you_mean, suggest};
use crate::model::xml::{Attribute, NodeModel};

/// What only the call of a subtree has.
const CALL_SETTINGS: [&str; 2] = ["_autoremap", "_cleanup"];

/// Whether an attribute must be a port. Editors keep their own under `_` or an XML namespace.
pub(super) fn is_port(given: &Attribute) -> bool {
    !(given.name.starts_with('_') || given.name == "name" || given.name.contains(':'))
}

/// Compiles the node's pre- and post-conditions, and warns of attributes that look like one.
pub(super) fn conditions(ports: &mut Ports, warnings: bool) -> Option<Box<Conditions>> {
    let mut conditions: Option<Box<Conditions>> = None;
    for given in ports.attributes().iter().filter(|given| given.name.starts_with('_')) {
        match NAMES.iter().position(|name| given.name == name) {
            Some(_) if given.value.trim().is_empty() => {}
            Some(which) => {
                ports.load.node_uses.current.1 = NodePart::Script(which as u8);
                let first_use = ports.load.uses.len();
                let mut script = ports.compile(&given.name, |names| compile_script(&given.value, names));
                if let Some(script) = &mut script {
                    ports.check_script(&given.name, first_use, script, is_precondition(which));
                }
                conditions.get_or_insert_default().scripts[which] = script;
            }
            None if given.name == "_resources" => {
                ports.error(
                    "_resources",
                    "this belongs on a `<BehaviorTree>`; a run takes its resources at its start",
                );
            }
            None if warnings && !CALL_SETTINGS.contains(&given.name.as_str()) => {
                if let Some(hint) = did_you_mean(&given.name, NAMES.into_iter().chain(CALL_SETTINGS)) {
                    let message = format!("`{}` is not a condition, and does nothing", given.name);
                    ports.load.report(Severity::Warning, given.span, message, Some(hint));
                }
            }
            None => {}
        }
    }
    ports.load.node_uses.current.1 = NodePart::Behavior;
    conditions
}

/// Reports each attribute that the node's constructor did not declare as a port.
pub(super) fn reject_unknown(ports: &mut Ports, registry: &Registry) {
    let mut model = None;
    for (index, given) in ports.attributes().iter().enumerate() {
        if !ports.load.taken[index]
            && is_port(given)
            && let Some(model) = model.get_or_insert_with(|| registry.model(ports.type_id()))
        {
            reject_unless_in(model, given, ports);
        }
    }
}

pub(super) fn reject_unless_in(model: &NodeModel, given: &Attribute, ports: &mut Ports) {
    let names = || model.ports.iter().map(|port| port.name.as_str());
    if names().any(|name| given.name == name) {
        return;
    }
    let help = suggest(&given.name, names()).or_else(|| did_you_mean(&given.name, NAMES));
    let help = help.unwrap_or_else(|| model.describe_ports());
    let message = format!("`{}` has no port `{}`", model.id, given.name);
    ports.load.report(Severity::Error, given.span, message, Some(help));
}
