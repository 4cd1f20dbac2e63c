//! Giving a tree its ports: from the element that calls it, or from outside.

use anyhow::Result;

use super::BuildState;
use super::attributes::{is_port, reject_unless_in};
use crate::engine::blackboard::{Scope, Slot};
use crate::engine::tree::ports::structured_literal;
use crate::engine::tree::{Ports, Registry};
use crate::model::diagnostic::{Severity, Span};
use crate::model::value::{Path, PortValue, StaticType, Type, Value};
use crate::model::xml::{Attribute, Direction, NodeModel, PortModel};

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
        if is_blank(given) {
            continue;
        }
        let mut declared = model.iter().flat_map(|model| &model.ports);
        let is_output = declared.any(|port| given.name == port.name && port.direction == Direction::Output);
        let bound = if is_output && is_bare_key(&given.value) {
            let key = ports.output_key(given);
            alias(ports.load, outer, inner, &given.name, key).map(Some)
        } else {
            ports.warn_of_unmarked_json(&given.name);
            if given.name == given.value {
                ports.warn_if_entry(&given.name);
            } else {
                ports.warn_if_field(&given.name);
            }
            bind(ports.load, outer, inner, &given.name, &given.value)
        };
        match bound {
            Ok(slot) => {
                let load = &mut *ports.load;
                if let Some(slot) = slot.filter(|slot| load.blackboard.scope(*slot) == outer) {
                    load.remaps.entry(slot).or_insert((load.uses.len(), (load.instance, given.span)));
                }
            }
            Err(error) => ports.error(&given.name, error),
        }
    }
    // As in BehaviorTree.CPP, with `_autoremap` the caller's entries are used instead of the defaults.
    for port in model.iter().filter(|_| !autoremap).flat_map(|model| &model.ports) {
        if ports.text(&port.name).is_none_or(str::is_empty) {
            match bind_default(ports.load, outer, inner, port) {
                Ok(true) => {}
                Ok(false) => ports.report_missing(&port.name),
                Err(error) => ports.error(&port.name, error.context("its default")),
            }
        }
    }
    inner
}

/// Editors save every port of the model, and leave the unused ones empty.
fn is_blank(given: &Attribute) -> bool {
    given.value.is_empty()
}

/// Whether `text` can only be meant as a key, although it has no braces.
fn is_bare_key(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || ['@', Path::SHARED].contains(&first))
        && structured_literal(text).is_none()
        && Value::parse_scalar(text).is_none()
}

/// Warns of each port in a call that the subtree, whose keys are in `inner`, never names.
/// One that the `enforced` model lacks is an error already.
pub(super) fn warn_of_unused_ports(
    load: &mut BuildState,
    (id, attributes): (&str, &[Attribute]),
    enforced: Option<&NodeModel>,
    inner: Scope,
) {
    let is_allowed =
        |given: &Attribute| enforced.is_none_or(|it| it.ports.iter().any(|port| given.name == port.name));
    for given in attributes.iter().filter(|given| is_port(given) && !is_blank(given) && is_allowed(given)) {
        if !load.blackboard.is_named(inner, &given.name) {
            let message = format!("`{id}` does not use the port `{}`, so it has no effect", given.name);
            load.report(
                Severity::Warning,
                given.span,
                message,
                Some("correct its name, or remove it".into()),
            );
        }
    }
}

/// Gives a tree that has no call, a main tree or a cleanup, the defaults of its model for the keys that `scope`
/// lacks. Whoever runs it sets the other ports.
pub(super) fn defaults(
    load: &mut BuildState,
    registry: &Registry,
    scope: Scope,
    model: &NodeModel,
    span: Span,
) {
    for port in &model.ports {
        let path = Path { root: false, key: &port.name, steps: Vec::new() };
        if load.blackboard.find_key(scope, &path).is_some() {
            continue;
        }
        if let Err(error) = bind_default(load, scope, scope, port) {
            let message = format!("the default of `{}` of `{}`: {error:#}", port.name, model.id);
            load.report(Severity::Error, span, message, None);
        }
        let slot = load.blackboard.resolve(scope, &path);
        load.blackboard.provide(slot);
        if load.type_rules.is_none() {
            continue;
        }
        let declared = (registry.port_type)(&port.type_name).unwrap_or_else(|unknown| {
            let message = format!("the type `{}` of a port is ignored: {}", port.type_name, unknown.reason);
            if let Some(added) = load.report_grouped(Severity::Warning, span, message, None) {
                added.is_not_installed = unknown.is_not_installed;
            }
            Type::Any
        });
        let is_known = port.direction == Direction::Output || load.blackboard.peek(slot).is_some();
        if let Some(rules) = &mut load.type_rules {
            rules.give(slot, if is_known { StaticType::Never } else { StaticType::of_type(&declared) });
            if port.direction == Direction::Output {
                rules.declare_output(slot, declared, (load.instance, span));
            }
        }
    }
}

/// Marks the root entries that will be set from outside, and returns them.
pub(super) fn inputs<'a>(load: &mut BuildState, keys: impl Iterator<Item = &'a String>) -> Vec<Slot> {
    let provide = |path| {
        let slot = load.blackboard.resolve(Scope::ROOT, &Path { steps: Vec::new(), ..path });
        load.blackboard.provide(slot);
        slot
    };
    keys.filter_map(|key| Path::parse(key).ok()).map(provide).collect()
}

/// Binds a port that was left out. Returns false if the port is required.
fn bind_default(load: &mut BuildState, outer: Scope, inner: Scope, port: &PortModel) -> Result<bool> {
    match port.default.as_deref() {
        None if port.direction != Direction::Output => return Ok(false),
        None | Some("") => load.blackboard.add_local(inner, &port.name, None),
        Some(default) => _ = bind(load, outer, inner, &port.name, default)?,
    }
    Ok(true)
}

/// Makes `port` an alias of the caller's entry, which it returns, or a constant.
fn bind(load: &mut BuildState, outer: Scope, inner: Scope, port: &str, text: &str) -> Result<Option<Slot>> {
    if let Some(key) = Path::in_braces(text) {
        return alias(load, outer, inner, port, if key == "=" { port } else { key }).map(Some);
    }
    let value = structured_literal(text).unwrap_or_else(|| Ok(Value::from_literal(text)))?;
    load.blackboard.add_local(inner, port, Some(value));
    Ok(None)
}

fn alias(load: &mut BuildState, outer: Scope, inner: Scope, port: &str, key: &str) -> Result<Slot> {
    let slot = load.blackboard.resolve(outer, &Path::parse(key)?);
    load.blackboard.alias(inner, port, slot);
    Ok(slot)
}
