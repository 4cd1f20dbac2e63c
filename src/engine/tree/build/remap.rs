//! Giving a tree its ports: from the element that calls it, or from outside.

use anyhow::Result;

use super::BuildState;
use super::attributes::{is_port, reject_unless_in};
use crate::engine::blackboard::Scope;
use crate::engine::tree::Ports;
use crate::engine::tree::ports::structured_literal;
use crate::model::diagnostic::{Severity, Span};
use crate::model::value::{Path, PortValue, Value};
use crate::model::xml::{Direction, NodeModel, PortModel};

/// Creates the scope of the subtree that `ports` calls. A call by tag may only use the model's ports.
pub(super) fn call(ports: &mut Ports, model: Option<&NodeModel>, as_tag: bool) -> Scope {
    let outer = ports.site.scope;
    let autoremap = ports.text("_autoremap").filter(|text| !text.trim().is_empty()).is_some_and(|text| {
        bool::from_value(&text.into()).map_err(|error| ports.error("_autoremap", error)).unwrap_or(false)
    });
    let inner = ports.load.blackboard.add_scope(autoremap.then_some(outer));
    for given in ports.attributes().iter().filter(|given| is_port(given)) {
        if let Some(model) = model.filter(|_| as_tag) {
            reject_unless_in(model, given, ports);
        }
        if let Err(error) = bind(ports.load, outer, inner, &given.name, &given.value) {
            ports.error(&given.name, error);
        }
    }
    // As in BehaviorTree.CPP, with `_autoremap` the caller's entries are used instead of the defaults.
    for port in model.iter().filter(|_| !autoremap).flat_map(|model| &model.ports) {
        if ports.text(&port.name).is_none() {
            match bind_default(ports.load, outer, inner, port) {
                Ok(true) => {}
                Ok(false) => ports.report_missing(&port.name),
                Err(error) => ports.error(&port.name, error.context("its default")),
            }
        }
    }
    inner
}

/// Gives a tree that is run directly the defaults of its model. Whoever runs it sets the other ports.
pub(super) fn root(load: &mut BuildState, model: &NodeModel, span: Span) {
    for port in &model.ports {
        let path = Path { root: true, key: &port.name, steps: Vec::new() };
        if load.blackboard.has_key(&path) {
            continue;
        }
        if let Err(error) = bind_default(load, Scope::ROOT, Scope::ROOT, port) {
            let message = format!("the default of `{}` of `{}`: {error:#}", port.name, model.id);
            load.report(Severity::Error, span, message, None);
        }
        let slot = load.blackboard.resolve(Scope::ROOT, &path);
        load.blackboard.provide(slot);
    }
}

/// Marks the root entries that will be set from outside.
pub(super) fn inputs<'a>(load: &mut BuildState, keys: impl Iterator<Item = &'a String>) {
    for path in keys.filter_map(|key| Path::parse(key).ok()) {
        let slot = load.blackboard.resolve(Scope::ROOT, &Path { steps: Vec::new(), ..path });
        load.blackboard.provide(slot);
    }
}

/// Binds a port that was left out. Returns false if the port is required.
fn bind_default(load: &mut BuildState, outer: Scope, inner: Scope, port: &PortModel) -> Result<bool> {
    match port.default.as_deref() {
        None if port.direction != Direction::Output => return Ok(false),
        None | Some("") => load.blackboard.add_local(inner, &port.name, None),
        Some(default) => bind(load, outer, inner, &port.name, default)?,
    }
    Ok(true)
}

/// Makes `port` an alias of the caller's entry, or a constant.
fn bind(load: &mut BuildState, outer: Scope, inner: Scope, port: &str, text: &str) -> Result<()> {
    if let Some(key) = Path::in_braces(text) {
        let slot = load.blackboard.resolve(outer, &Path::parse(if key == "=" { port } else { key })?);
        load.blackboard.alias(inner, port, slot);
    } else {
        let value = structured_literal(text).unwrap_or_else(|| Ok(Value::from_literal(text)))?;
        load.blackboard.add_local(inner, port, Some(value));
    }
    Ok(())
}
