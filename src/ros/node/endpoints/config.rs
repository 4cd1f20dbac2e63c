//! Reads from the parameters which trees are served as services and actions.

use anyhow::{Context, Result, bail, ensure};

use super::on_failure::OnFailure;
use crate::engine::check::EndpointSignature;
pub(super) use crate::engine::check::{FEEDBACK, REQUEST, RESPONSE};
use crate::engine::runner::BusyPolicy;
use crate::model::diagnostic::did_you_mean;
use crate::model::value::Value;
use crate::ros::node::parameters::{self, Parameters};
use crate::ros::node::services;
use crate::ros::node::tree_store::InputDecl;
use crate::ros::rcl::{ActionType, HelperNode, MessageType, NameKind, ServiceType};

const SETTINGS: [&str; 6] = ["name", "type", "tree", "busy_policy", "preemptible", "on_failure"];

pub(in crate::ros::node) struct Endpoint {
    /// The full name, after remapping.
    pub name: String,
    pub(super) interface: InterfaceType,
    pub(super) handler: Handler,
    /// `None` means the node's `busy_policy`.
    pub(super) policy: Option<BusyPolicy>,
    pub(super) preemptible: bool,
    pub(super) on_failure: OnFailure,
}

pub(super) enum InterfaceType {
    Service(ServiceType),
    Action(Box<ActionType>),
}

/// How a request is handled.
pub(super) enum Handler {
    /// A run of the tree with this ID.
    Tree(String),
    /// `btcpp_ros2_interfaces`: a run of the tree that the goal names.
    ExecuteTree,
    /// `btcpp_ros2_interfaces`: the list of trees.
    GetTrees,
}

/// The endpoints that the parameters name, and those of BehaviorTree.ROS2 where its interfaces are installed.
pub(in crate::ros::node) fn read(parameters: &Parameters, node: &HelperNode) -> Result<Vec<Endpoint>> {
    let mut endpoints: Vec<Endpoint> = Vec::new();
    let is_free = |taken: &[Endpoint], new: &Endpoint| taken.iter().all(|other| other.name != new.name);
    for key in parameters.strings("endpoints") {
        let endpoint =
            read_endpoint(&key, parameters, node).with_context(|| format!("the endpoint `{key}`"))?;
        ensure!(is_free(&endpoints, &endpoint), "two endpoints have the name {}; rename one", endpoint.name);
        endpoints.push(endpoint);
    }
    let standard = [
        ("bt_execution", "btcpp_ros2_interfaces/action/ExecuteTree", Handler::ExecuteTree),
        ("get_loaded_trees", "btcpp_ros2_interfaces/srv/GetTrees", Handler::GetTrees),
    ];
    for (name, ty, handler) in standard {
        match InterfaceType::load(ty) {
            Ok(interface) => {
                let name = node.resolve(name, NameKind::Service)?;
                let on_failure = OnFailure::default();
                let endpoint =
                    Endpoint { name, interface, handler, policy: None, preemptible: true, on_failure };
                endpoints.extend(is_free(&endpoints, &endpoint).then_some(endpoint));
            }
            Err(error) => log::debug!("`{name}` is not served: {error:#}"),
        }
    }
    Ok(endpoints)
}

fn read_endpoint(key: &str, parameters: &Parameters, node: &HelperNode) -> Result<Endpoint> {
    ensure!(key != "blackboard", "its settings would be entries of the blackboard; rename it");
    let settings = parameters.under(&format!("{key}."));
    let is_known = |name: &str| SETTINGS.contains(&name) || name.starts_with("on_failure.");
    if let Some((unknown, _)) = settings.iter().find(|(name, _)| !is_known(name)) {
        let hint = did_you_mean(unknown, SETTINGS)
            .unwrap_or_else(|| format!("the settings are {}", SETTINGS.join(", ")));
        bail!("it has no setting `{unknown}`; {hint}");
    }
    let get = |setting: &str| parameters.get(&format!("{key}.{setting}"));
    let text = |setting: &str| match get(setting) {
        None => Ok(None),
        Some(Value::Text(text)) if !text.is_empty() => Ok(Some(text.to_string())),
        Some(other) => bail!("`{key}.{setting}` must be a name, not {}", other.describe()),
    };
    let required =
        |setting: &str| text(setting)?.with_context(|| format!("set the parameter `{key}.{setting}`"));
    let name = node.resolve(text("name")?.as_deref().unwrap_or(key), NameKind::Service)?;
    let is_builtin = |service: &str| node.resolve(service, NameKind::Service).is_ok_and(|own| own == name);
    let mut builtin = services::names().chain(parameters::SERVICES);
    ensure!(!builtin.any(is_builtin), "the node itself serves {name}");
    let interface = InterfaceType::load(&required("type")?)?;
    Ok(Endpoint {
        name,
        on_failure: OnFailure::read(&format!("{key}.on_failure"), parameters, &interface)?,
        interface,
        handler: Handler::Tree(required("tree")?),
        policy: match text("busy_policy")?.as_deref() {
            None => None,
            Some("reject") => Some(BusyPolicy::Reject),
            Some("preempt") => Some(BusyPolicy::Preempt),
            Some("update") => Some(BusyPolicy::Update(REQUEST.into())),
            Some(other) => bail!("`{key}.busy_policy` must be reject, preempt or update, not {other:?}"),
        },
        preemptible: match get("preemptible") {
            None => true,
            Some(Value::Bool(flag)) => flag,
            Some(other) => bail!("`{key}.preemptible` must be true or false, not {}", other.describe()),
        },
    })
}

impl InterfaceType {
    fn load(ty: &str) -> Result<Self> {
        match ty.split('/').collect::<Vec<_>>()[..] {
            [_, "srv", _] => ServiceType::load(ty).map(Self::Service),
            [_, "action", _] => Ok(Self::Action(ActionType::load(ty)?.into())),
            _ => bail!(
                "{ty:?} is not a service or action type; write `package/srv/Name` or `package/action/Name`"
            ),
        }
    }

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

    /// The ID of the tree that it runs, and the typed entries that the tree must accept.
    pub fn signature(&self) -> Option<EndpointSignature> {
        match &self.handler {
            Handler::Tree(id) => {
                let mut types = self.interface.input_decls().into_iter().map(|(_, ty)| ty);
                let (request, response, feedback) = (types.next()?, types.next()?, types.next());
                Some(EndpointSignature { tree: id.clone(), request, response, feedback })
            }
            Handler::ExecuteTree | Handler::GetTrees => None,
        }
    }
}
