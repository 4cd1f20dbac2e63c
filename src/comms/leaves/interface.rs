//! The `type` port: what is known at load of an interface, which may not be installed.

use crate::comms::Comms;
use crate::comms::type_name::{InterfaceKind, InterfaceTypes, MisspeltType, TypeName};
use crate::engine::tree::{Ports, UnknownPortType};
use crate::model::value::{Record, Type, Value};

/// An interface as a leaf names it.
pub(super) struct Interface {
    /// The full name.
    pub name: String,
    /// The message; the request and the response; or the goal, the result and the feedback.
    /// Each is [`Type::Any`] if it is not known here.
    pub parts: [Type; 3],
}

impl Interface {
    /// Away from the robot, a missing package is only a warning.
    pub fn declare(ports: &mut Ports, comms: &Comms, kind: InterfaceKind) -> Self {
        let text = ports.literal("type");
        ports.describe(&format!("package/{}/Name", kind.folder()));
        let mut interface = Self { name: String::new(), parts: [Type::Any, Type::Any, Type::Any] };
        let Some(text) = text else { return interface };
        match TypeName::parse(text, kind).map(|name| (name, comms.context.transport.load_type(text, kind))) {
            Err(error) => ports.error("type", error),
            Ok((_, Err(error))) if error.is::<MisspeltType>() => ports.error("type", error),
            Ok((_, Err(error))) => ports.not_installed("type", error),
            Ok((name, Ok(types))) => {
                interface.name = name.to_string();
                match types {
                    InterfaceTypes::Known(parts) => interface.parts = parts,
                    InterfaceTypes::Unchecked => {}
                    InterfaceTypes::PackageMissing => ports.warn_once(
                        "type",
                        format!(
                            "the package `{}` is not installed here, so fields are not checked",
                            name.package
                        ),
                    ),
                }
            }
        }
        interface
    }

    /// A part with every field at its default. If the type is not known, it has no fields.
    pub fn defaults(&self, part: usize) -> Value {
        match &self.parts[part] {
            Type::Record(record) => record.defaults().into(),
            _ => Record::map(Vec::<(String, Value)>::new()).into(),
        }
    }
}

/// The message that the `type` of a port in a model names. Editors also write C++ types there, which are
/// [`Type::Any`].
pub(super) fn port_type(name: &str, comms: &Comms) -> Result<Type, UnknownPortType> {
    // A unit such as `m/s` looks like the short form of a name, so that counts only if it is a message.
    match name.split('/').count() {
        2 => Ok(message_type(name, comms).unwrap_or(Type::Any)),
        3 => message_type(name, comms),
        // Models from C++ have this form, also for types that are no message.
        _ if name.contains("::msg::") => {
            Ok(message_type(&name.replace("::", "/"), comms).unwrap_or(Type::Any))
        }
        _ => Ok(Type::Any),
    }
}

fn message_type(name: &str, comms: &Comms) -> Result<Type, UnknownPortType> {
    let wrong = |reason| UnknownPortType { reason, is_not_installed: false };
    let kind = InterfaceKind::Message;
    let package = TypeName::parse(name, kind).map_err(|error| wrong(error.to_string()))?.package;
    match comms.context.transport.load_type(name, kind) {
        Ok(InterfaceTypes::Known([message, ..])) => Ok(message),
        Ok(InterfaceTypes::Unchecked) => Ok(Type::Any),
        Ok(InterfaceTypes::PackageMissing) => {
            Err(wrong(format!("the package `{package}` is not installed here")))
        }
        Err(error) => Err(UnknownPortType {
            reason: format!("{error:#}"),
            is_not_installed: !error.is::<MisspeltType>(),
        }),
    }
}

/// The value of a name such as `sensor_msgs.msg.BatteryState.POWER_SUPPLY_STATUS_FULL`.
pub(super) fn constant(name: &str, comms: &Comms) -> Option<Value> {
    let (InterfaceTypes::Known(parts), constant) = owner_of(name, comms)? else { return None };
    parts.iter().find_map(|part| match part {
        Type::Record(record) => record.constant(constant).cloned(),
        _ => None,
    })
}

/// Whether a name has the form of a constant, in an interface that cannot be read here.
pub(super) fn is_unchecked_constant(name: &str, comms: &Comms) -> bool {
    owner_of(name, comms).is_some_and(|(types, _)| !matches!(types, InterfaceTypes::Known(_)))
}

/// The interface that the full name of a constant starts with, and the rest of the name.
fn owner_of<'a>(name: &'a str, comms: &Comms) -> Option<(InterfaceTypes, &'a str)> {
    let (interface, constant) = name.rsplit_once('.')?;
    let folder = interface.split('.').nth(1)?;
    let kinds = [InterfaceKind::Message, InterfaceKind::Service, InterfaceKind::Action];
    let kind = kinds.into_iter().find(|kind| kind.folder() == folder)?;
    Some((comms.context.transport.load_type(&interface.replace('.', "/"), kind).ok()?, constant))
}
