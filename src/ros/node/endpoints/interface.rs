//! The installed type of an endpoint.

use anyhow::Result;

use crate::comms::type_name::InterfaceKind;
use crate::engine::check::{FEEDBACK, REQUEST, RESPONSE};
use crate::model::value::Type;
use crate::ros::rcl::{ActionType, MessageType, ServiceType};
use crate::ros::setup::endpoints::{EndpointConfig, EndpointInterface};
use crate::ros::setup::tree_store::InputDecl;

/// An endpoint that can be served.
pub(in crate::ros::node) type Endpoint = EndpointConfig<InterfaceType>;

pub(crate) enum InterfaceType {
    Service(ServiceType),
    Action(Box<ActionType>),
}

impl EndpointInterface for InterfaceType {
    fn load(name: &str, kind: InterfaceKind) -> Result<Self> {
        match kind {
            InterfaceKind::Action => Ok(Self::Action(ActionType::load(name)?.into())),
            _ => ServiceType::load(name).map(Self::Service),
        }
    }

    fn types(&self) -> [Type; 3] {
        let entries = self.entries();
        [0, 1, 2].map(|index| entries.get(index).map_or(Type::Any, |(_, ty)| ty.value_type()))
    }
}

impl InterfaceType {
    /// The type of a service's response, or of an action's result.
    pub fn response(&self) -> &MessageType {
        match self {
            Self::Service(ty) => &ty.response,
            Self::Action(ty) => &ty.result,
        }
    }

    /// The root entries of a served tree, and their types.
    pub fn entries(&self) -> Vec<(&'static str, &MessageType)> {
        match self {
            Self::Service(ty) => vec![(REQUEST, &ty.request), (RESPONSE, &ty.response)],
            Self::Action(ty) => vec![(REQUEST, &ty.goal), (RESPONSE, &ty.result), (FEEDBACK, &ty.feedback)],
        }
    }

    pub fn input_decls(&self) -> Vec<InputDecl> {
        self.entries().into_iter().map(|(key, ty)| (key.into(), ty.value_type())).collect()
    }
}

impl Endpoint {
    /// The service that its requests come to.
    pub fn request_service(&self) -> String {
        match self.interface {
            InterfaceType::Service(_) => self.name.clone(),
            InterfaceType::Action(_) => format!("{}/_action/send_goal", self.name),
        }
    }
}
