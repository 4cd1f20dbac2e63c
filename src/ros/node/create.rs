//! Creates what lasts as long as the process: the ROS nodes, the registry, the runner and the event stream.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use rclrs::{CreateBasicExecutor, IntoNodeOptions};

use super::parameters::{self, Parameters};
use super::status::{self, StatusInbox};
use super::{TreeServer, arguments, logging, monitoring, state};
use crate::comms::{Comms, leaves};
use crate::engine::runner::{Observer, Runner};
use crate::engine::tree::Registry;
use crate::model::clock::Clock;
use crate::model::value::Value;
use crate::monitor::Stream;
use crate::ros::rcl::{self, NameKind};
use crate::ros::setup::DEFAULT_NAME;
use crate::ros::setup::overrides::{Overrides, ParameterSource};
use crate::ros::setup::tree_store::TreeStore;
use crate::store::RunFile;

/// The main node, the helper node, and the parameters that they were given.
pub(super) struct RosNodes {
    pub main: rclrs::Node,
    pub helper: Arc<rcl::HelperNode>,
    pub overrides: Overrides,
}

/// What is there before any tree is loaded.
pub(super) struct NodeCore {
    pub tree_server: Arc<TreeServer>,
    pub stream: Stream,
    pub states: StatusInbox,
    /// The given parameters that a package has declared, and still holds.
    pub user_parameters: Vec<String>,
}

/// The nodes, and the main one's executor. This also installs the log.
pub(super) fn create_nodes() -> Result<(rclrs::Executor, RosNodes)> {
    let all = arguments::of_process()?;
    let plain = arguments::without_parameters(&all);
    let context = rclrs::Context::new(plain.clone(), Default::default()).context("cannot start ROS")?;
    let options = || DEFAULT_NAME.start_parameter_services(false);
    // Which parameters apply depends on the node's remapped name, so create a temporary node to get it.
    let (name, namespace) = {
        let probe = context.create_basic_executor().create_node(options().enable_rosout(false))?;
        (probe.name(), probe.namespace())
    };
    let helper = rcl::HelperNode::new(&plain, &name, &namespace)?;
    let sources = arguments::parameters(&all).map(|(flag, value)| ParameterSource::read(flag, value));
    let overrides = Overrides::new(&sources.collect::<Result<Vec<_>>>()?, &helper.main_name())?;
    let for_rclrs = overrides.values().filter(|(name, value)| match *name {
        "use_sim_time" => matches!(value, Value::Bool(_)),
        name => !parameters::is_own(name),
    });
    let executor = context.create_executor(rcl::MainRuntime::default());
    let main = executor.create_node(options().arguments(arguments::from_parameters(for_rclrs)))?;
    logging::install(main.logger().clone());
    arguments::refuse_ignored(&all, &helper.unknown_arguments()?, overrides.has_trees())?;
    Ok((executor, RosNodes { main, helper, overrides }))
}

pub(super) fn create_core(
    RosNodes { main, helper, overrides }: &RosNodes,
    parameters: Parameters,
    comms: Comms,
    clock: Arc<dyn Clock>,
    register: impl FnOnce(&mut Registry, &rclrs::Node) -> Result<()>,
) -> Result<NodeCore> {
    let mut registry = Registry::new();
    leaves::register(&mut registry, &comms);
    let mut declared = overrides.declared_by(main, || register(&mut registry, main))?;
    let is_declared =
        |name: &str| declared.contains(name) || parameters::declared_in_rclrs(main, name).is_some();
    for ignored in overrides.refuse_unknown(&parameters, &is_declared)? {
        log::warn!("{ignored}.");
    }
    declared.retain(|name| parameters::declared_in_rclrs(main, name).is_some());
    let resolve = |name| Ok((name, helper.resolve(name, NameKind::Service)?));
    let run_services = Comms::RUN_NAMES.into_iter().map(resolve).collect::<Result<_>>()?;
    let stop_services = ["~/halt", "~/pause"].into_iter().map(resolve).collect::<Result<_>>()?;

    let state_dir = state::open_dir(&parameters, &helper.main_name())?;

    let (status, states) = status::observer();
    let (stream, event_producer) = monitoring::start((main, helper), &parameters, &registry, clock.clone())?;
    let observers: Vec<Box<dyn Observer>> =
        vec![status, Box::new(event_producer), Box::new(logging::RunLog(clock.clone()))];
    let runner = Runner::new(clock.clone(), Arc::new(comms.clone()), observers)?;
    let run_file = Arc::new(RunFile::new(state_dir.clone()));
    runner.set_store(run_file.clone());
    let tree_store = TreeStore::new(registry, Vec::new());
    let (background, is_loaded, endpoint_services, has_autostarted, has_restored) = Default::default();
    let tree_server = Arc::new(TreeServer {
        runner,
        comms,
        clock,
        tree_store,
        parameters,
        state_dir,
        run_file,
        has_restored,
        run_services,
        stop_services,
        background,
        is_loaded,
        endpoint_services,
        has_autostarted,
    });
    tree_server.configure();
    Ok(NodeCore { tree_server, stream, states, user_parameters: declared.into_iter().collect() })
}
