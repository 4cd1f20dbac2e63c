//! The interface types that are installed here. This builds without ROS, and then knows no fields.

use anyhow::Result;

use super::packages::share_folder;
use crate::comms::type_name::{InterfaceKind, InterfaceTypes, TypeName};

/// For checking and testing trees away from the robot, where a package may be missing.
pub fn types_if_installed(name: &str, kind: InterfaceKind) -> Result<InterfaceTypes> {
    let package = TypeName::parse(name, kind)?.package;
    match installed_types(name, kind) {
        // Loaded types are remembered, so the disk is searched only for the others.
        Err(_) if share_folder(package).is_none() => Ok(InterfaceTypes::PackageMissing),
        types => types,
    }
}

/// An error if the type is not installed.
#[cfg(feature = "ros")]
pub(super) fn installed_types(name: &str, kind: InterfaceKind) -> Result<InterfaceTypes> {
    use super::rcl::{ActionType, MessageType, ServiceType};
    use crate::model::value::Type;

    Ok(InterfaceTypes::Known(match kind {
        InterfaceKind::Message => [MessageType::load(name)?.value_type(), Type::Any, Type::Any],
        InterfaceKind::Service => ServiceType::load(name)
            .map(|ty| [ty.request.value_type(), ty.response.value_type(), Type::Any])?,
        InterfaceKind::Action => ActionType::load(name)
            .map(|ty| [ty.goal, ty.result, ty.feedback].map(|part| part.value_type()))?,
    }))
}

#[cfg(not(feature = "ros"))]
fn installed_types(_: &str, _: InterfaceKind) -> Result<InterfaceTypes> {
    Ok(InterfaceTypes::Unchecked)
}
