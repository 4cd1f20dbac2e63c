//! Reads from the parameters which trees are served as services and actions.

use anyhow::{Context, Result, bail, ensure};

use super::on_failure::OnFailure;
use super::parameters::{self, ENDPOINT_POLICIES, Parameters, busy_policy};
use crate::comms::type_name::{InterfaceKind, InterfaceTypes};
use crate::engine::check::EndpointSignature;
use crate::engine::runner::BusyPolicy;
use crate::engine::tree::Tree;
use crate::model::diagnostic::did_you_mean;
use crate::model::value::{PortValue, Type, Value};
use crate::ros::types::types_if_installed;

const SETTINGS: [&str; 10] = [
    "name",
    "type",
    "tree",
    "prepare",
    "subtrees",
    "busy_policy",
    "priority",
    "run_id",
    "preemptible",
    "on_failure",
];

/// The name and the type of BehaviorTree.ROS2's action.
const EXECUTE_TREE: (&str, &str) = ("bt_execution", "btcpp_ros2_interfaces/action/ExecuteTree");

/// The services that the node serves besides those for parameters. An endpoint cannot use their names.
pub(crate) const NODE_SERVICES: &[&str] = &[
    "~/run",
    "~/start",
    "~/halt",
    "~/pause",
    "~/resume",
    "~/acknowledge",
    "~/reload",
    "~/entries",
    "~/list_trees",
    "~/execute",
];

/// The further services of a managed node.
pub(crate) const LIFECYCLE_SERVICES: [&str; 5] = [
    "~/change_state",
    "~/get_state",
    "~/get_available_states",
    "~/get_available_transitions",
    "~/get_transition_graph",
];

/// Gives the full name of a service, after remapping.
pub(crate) type ResolveService<'a> = &'a dyn Fn(&str) -> Result<String>;

/// A service or action type: on the node one that can be served, and in `bt` what is known of it.
pub(crate) trait EndpointInterface: Sized {
    fn load(name: &str, kind: InterfaceKind) -> Result<Self>;

    /// The request or goal, the response or result, and the feedback. [`Type::Any`] if not known.
    fn types(&self) -> [Type; 3];
}

pub(crate) struct EndpointConfig<I> {
    /// The full name, after remapping.
    pub name: String,
    pub kind: InterfaceKind,
    pub interface: I,
    pub(crate) handler: Handler,
    /// The ID of the tree that checks and completes each request.
    pub(crate) prepare: Option<String>,
    /// The IDs that a request may replace, each with the script that names the replacement.
    pub(crate) subtrees: Vec<(String, String)>,
    /// `None` means the node's `busy_policy`.
    pub(crate) policy: Option<BusyPolicy>,
    pub(crate) priority: EndpointPriority,
    /// A script.
    run_id: Option<String>,
    pub(crate) preemptible: bool,
    pub(crate) on_failure: OnFailure,
}

/// An endpoint's `priority`.
pub(crate) enum EndpointPriority {
    Fixed(i64),
    Script(String),
}

impl EndpointPriority {
    /// The priority of the request that `tree` was built for.
    pub fn of(&self, tree: &mut Tree) -> Result<i64> {
        match self {
            Self::Fixed(priority) => Ok(*priority),
            Self::Script(code) => tree.priority(code).with_context(|| format!("its `priority`, `{code}`")),
        }
    }
}

/// How a request is handled.
pub(crate) enum Handler {
    /// A run of the tree with this ID.
    Tree(String),
    /// `btcpp_ros2_interfaces`: a run of the tree that the goal names.
    ExecuteTree,
    /// `btcpp_ros2_interfaces`: the list of trees.
    GetTrees,
}

/// The endpoints that the parameters name, and those of BehaviorTree.ROS2 where its interfaces are installed.
pub(crate) fn read<I: EndpointInterface>(
    parameters: &Parameters,
    resolve: ResolveService,
) -> Result<Vec<EndpointConfig<I>>> {
    let mut endpoints: Vec<EndpointConfig<I>> = Vec::new();
    let is_free = |taken: &[EndpointConfig<I>], new: &EndpointConfig<I>| {
        taken.iter().all(|other| other.name != new.name)
    };
    for key in parameters.strings("endpoints") {
        let endpoint =
            read_endpoint(&key, parameters, resolve).with_context(|| format!("the endpoint `{key}`"))?;
        ensure!(is_free(&endpoints, &endpoint), "two endpoints have the name {}; rename one", endpoint.name);
        endpoints.push(endpoint);
    }
    let standard = [
        (EXECUTE_TREE.0, EXECUTE_TREE.1, Handler::ExecuteTree),
        ("get_loaded_trees", "btcpp_ros2_interfaces/srv/GetTrees", Handler::GetTrees),
    ];
    for (name, ty, handler) in standard {
        let kind = kind_of(ty)?;
        match I::load(ty, kind) {
            Ok(interface) => {
                let name = resolve(name)?;
                let on_failure = OnFailure::default();
                let endpoint = EndpointConfig {
                    name,
                    kind,
                    interface,
                    handler,
                    prepare: None,
                    subtrees: Vec::new(),
                    policy: None,
                    priority: EndpointPriority::Fixed(0),
                    run_id: None,
                    preemptible: true,
                    on_failure,
                };
                endpoints.extend(is_free(&endpoints, &endpoint).then_some(endpoint));
            }
            Err(error) => log::debug!("`{name}` is not served: {error:#}"),
        }
    }
    Ok(endpoints)
}

fn read_endpoint<I: EndpointInterface>(
    key: &str,
    parameters: &Parameters,
    resolve: ResolveService,
) -> Result<EndpointConfig<I>> {
    ensure!(key != "blackboard", "its settings would be entries of the blackboard; rename it");
    let settings = parameters.under(&format!("{key}."));
    let is_known = |name: &str| {
        SETTINGS.contains(&name) || ["on_failure.", "subtrees."].iter().any(|group| name.starts_with(group))
    };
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
    let name = resolve(text("name")?.as_deref().unwrap_or(key))?;
    let is_builtin = |service: &&str| resolve(service).is_ok_and(|own| own == name);
    let managed = LIFECYCLE_SERVICES.iter().filter(|_| parameters.boolean("lifecycle"));
    ensure!(
        !NODE_SERVICES.iter().chain(&parameters::SERVICES).chain(managed).any(is_builtin),
        "the node itself serves {name}"
    );
    let ty = match text("type")? {
        None if key == EXECUTE_TREE.0 => EXECUTE_TREE.1.into(),
        _ => required("type")?,
    };
    let kind = kind_of(&ty)?;
    let interface = I::load(&ty, kind)?;
    let [_, response, _] = interface.types();
    let script = |setting: &str| match get(setting) {
        None => Ok(None),
        Some(Value::Text(code)) => Ok(Some(code.to_string())),
        Some(other) => bail!("`{key}.{setting}` must be a script, not {}", other.describe()),
    };
    ensure!(get("subtrees").is_none(), "`{key}.subtrees` must be a map from the ID of a tree to a script");
    let mut subtrees = Vec::new();
    for (id, _) in parameters.under(&format!("{key}.subtrees.")) {
        subtrees.extend(script(&format!("subtrees.{id}"))?.map(|code| (id, code)));
    }
    let prepare = text("prepare")?;
    Ok(EndpointConfig {
        name,
        kind,
        on_failure: OnFailure::read(&format!("{key}.on_failure"), parameters, (&ty, kind), &response)?,
        interface,
        handler: match text("tree")? {
            None if ty == EXECUTE_TREE.1 && prepare.is_none() && subtrees.is_empty() => Handler::ExecuteTree,
            _ => Handler::Tree(required("tree")?),
        },
        prepare,
        subtrees,
        policy: (text("busy_policy")?.map(|name| busy_policy(&name, ENDPOINT_POLICIES)).transpose())
            .with_context(|| format!("`{key}.busy_policy`"))?,
        priority: match get("priority").unwrap_or(0.into()) {
            Value::Text(code) => EndpointPriority::Script(code.to_string()),
            other => EndpointPriority::Fixed(
                i64::from_value(&other)
                    .with_context(|| format!("`{key}.priority` must be an integer or a script"))?,
            ),
        },
        run_id: script("run_id")?,
        preemptible: match get("preemptible") {
            None => true,
            Some(Value::Bool(flag)) => flag,
            Some(other) => bail!("`{key}.preemptible` must be true or false, not {}", other.describe()),
        },
    })
}

fn kind_of(ty: &str) -> Result<InterfaceKind> {
    match ty.split('/').collect::<Vec<_>>()[..] {
        [_, "srv", _] => Ok(InterfaceKind::Service),
        [_, "action", _] => Ok(InterfaceKind::Action),
        _ => {
            bail!("{ty:?} is not a service or action type; write `package/srv/Name` or `package/action/Name`")
        }
    }
}

impl EndpointInterface for InterfaceTypes {
    fn load(name: &str, kind: InterfaceKind) -> Result<Self> {
        types_if_installed(name, kind)
    }

    fn types(&self) -> [Type; 3] {
        match self {
            Self::Known(types) => types.clone(),
            Self::PackageMissing | Self::Unchecked => [Type::Any, Type::Any, Type::Any],
        }
    }
}

impl<I: EndpointInterface> EndpointConfig<I> {
    /// The `run_id` of the request that `tree` was built for.
    pub fn run_id_of(&self, tree: &mut Tree) -> Result<Option<String>> {
        let Some(code) = &self.run_id else { return Ok(None) };
        tree.name_from(code).with_context(|| format!("its `run_id`, `{code}`"))
    }

    /// The name and the code of each setting that is a script.
    pub fn scripts(&self) -> impl Iterator<Item = (&str, &String)> {
        let priority = if let EndpointPriority::Script(code) = &self.priority { Some(code) } else { None };
        priority
            .map(|code| ("priority", code))
            .into_iter()
            .chain(self.run_id.iter().map(|code| ("run_id", code)))
            .chain(self.subtrees.iter().map(|(_, code)| ("subtrees", code)))
    }

    /// The ID of the tree that it runs, and the typed entries that the tree must accept.
    pub fn signature(&self) -> Option<EndpointSignature> {
        let Handler::Tree(tree) = &self.handler else { return None };
        let [request, response, feedback] = self.interface.types();
        let feedback = (self.kind == InterfaceKind::Action).then_some(feedback);
        Some(EndpointSignature { tree: tree.clone(), request, response, feedback })
    }

    /// [`EndpointConfig::signature`], and the same for its `prepare` tree.
    pub fn signatures(&self) -> impl Iterator<Item = EndpointSignature> {
        let prepare = self.signature().zip(self.prepare.clone());
        self.signature().into_iter().chain(prepare.map(|(served, tree)| EndpointSignature { tree, ..served }))
    }
}
