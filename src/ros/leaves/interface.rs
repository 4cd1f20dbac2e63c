//! The `type` port: what is known at load of an interface, which may not be installed.

use anyhow::Result;

use crate::engine::tree::Ports;
use crate::model::value::{Type, Value};
use crate::ros::packages::share_folder;
use crate::ros::type_name::{InterfaceKind, TypeName};

const UNKNOWN: [Type; 3] = [Type::Any, Type::Any, Type::Any];

/// An interface as a leaf names it.
pub(super) struct Interface {
    #[cfg_attr(not(feature = "ros"), allow(dead_code, reason = "only live leaves load it"))]
    pub name: String,
    /// The message; the request and the response; or the goal, the result and the feedback.
    /// Each is [`Type::Any`] if it is not known here.
    pub parts: [Type; 3],
}

impl Interface {
    /// A package that is missing is only a warning, since trees are also checked away from the robot.
    pub fn declare(ports: &mut Ports, kind: InterfaceKind) -> Self {
        let name = ports.literal("type");
        ports.describe(&format!("package/{}/Name", kind.folder()));
        let parts = name.map(|name| {
            let package = TypeName::parse(name, kind)?.package;
            let parts = parts(name, kind);
            // Loaded types are remembered, so the disk is searched only for the others.
            if parts.is_err() && share_folder(package).is_none() {
                ports.warn(
                    "type",
                    format!("the package `{package}` is not installed here, so fields are not checked"),
                );
                return Ok(UNKNOWN);
            }
            parts
        });
        let parts = parts.transpose().map_err(|error| ports.error("type", error)).ok().flatten();
        Self { name: name.unwrap_or_default().into(), parts: parts.unwrap_or(UNKNOWN) }
    }
}

#[cfg(feature = "ros")]
fn parts(name: &str, kind: InterfaceKind) -> Result<[Type; 3]> {
    use crate::ros::rcl::{ActionType, MessageType, ServiceType};

    Ok(match kind {
        InterfaceKind::Message => [MessageType::load(name)?.value_type(), Type::Any, Type::Any],
        InterfaceKind::Service => ServiceType::load(name)
            .map(|ty| [ty.request.value_type(), ty.response.value_type(), Type::Any])?,
        InterfaceKind::Action => ActionType::load(name)
            .map(|ty| [ty.goal, ty.result, ty.feedback].map(|part| part.value_type()))?,
    })
}

#[cfg(not(feature = "ros"))]
fn parts(_: &str, _: InterfaceKind) -> Result<[Type; 3]> {
    Ok(UNKNOWN)
}

/// The value of a name such as `sensor_msgs.msg.BatteryState.POWER_SUPPLY_STATUS_FULL`.
pub(super) fn constant(name: &str) -> Option<Value> {
    let (interface, constant) = name.rsplit_once('.')?;
    let folder = interface.split('.').nth(1)?;
    let kind = [InterfaceKind::Message, InterfaceKind::Service, InterfaceKind::Action]
        .into_iter()
        .find(|kind| kind.folder() == folder)?;
    parts(&interface.replace('.', "/"), kind).ok()?.iter().find_map(|part| match part {
        Type::Record(record) => record.constant(constant).cloned(),
        _ => None,
    })
}
