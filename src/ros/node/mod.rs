//! The ROS 2 node: starting it, serving until a signal, and stopping it. `docs/node.md` is its manual.

mod arguments;
mod endpoints;
mod log_queue;
mod logging;
mod monitoring;
mod package_parameters;
mod parameters;
mod requests;
mod rivals;
mod services;
mod shutdown;
pub mod signals;
mod sim_time;
mod status;
mod tree_server;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context as _, Result};
use futures::channel::oneshot;
use rclrs::{CreateBasicExecutor, IntoNodeOptions, RclrsErrorFilter, SpinOptions};

use super::rcl::{self, NameKind};
use super::setup::overrides::{Overrides, ParameterSource};
use super::setup::tree_store::TreeStore;
use super::setup::{self, DEFAULT_NAME};
use super::transport::RclTransport;
use super::work_queue::spawn;
use crate::comms::{Comms, leaves};
use crate::engine::runner::{Observer, Runner, SHUTDOWN_TIME, State};
use crate::engine::tree::Registry;
use crate::model::clock::{Clock, SteadyClock};
use crate::model::panic::catch_panic;
use crate::model::value::Value;
use crate::monitor::Stream;
use endpoints::Endpoint;
use parameters::Parameters;
use requests::RequestServers;
use rivals::RivalServers;
use shutdown::Shutdown;
use sim_time::TopicClock;
use tree_server::TreeServer;

/// Runs the whole `bt_executor` node on the process's arguments, until SIGINT or SIGTERM.
///
/// `register` is called once, before any tree is loaded, to add a package's own node types. It may
/// create clients, subscriptions and parameters on the node, which is spun on a thread of its own.
/// Declare parameters there and no later. An error or a panic in it stops the start. This installs the process's `log` logger and signal handlers.
/// The exit code is 1 if the start failed, or a goal may still be running.
/// If a leaf is still blocked at the end, it exits the process instead of returning.
///
/// ```no_run
/// use std::sync::Arc;
///
/// fn main() -> std::process::ExitCode {
///     bt_executor::ros::run(|registry, node| {
///         let night = Arc::new(node.declare_parameter("night").default(false).mandatory()?);
///         registry.condition("IsNight", move |_| {
///             let night = night.clone();
///             move |_| Ok(night.get())
///         });
///         Ok(())
///     })
/// }
/// ```
pub fn run(register: impl FnOnce(&mut Registry, &rclrs::Node) -> Result<()>) -> ExitCode {
    exit_code(catch_panic(|| serve(register))).into()
}

/// Prints any error, and returns the exit code. If the console takes no more, it exits the process.
fn exit_code(result: Result<()>) -> u8 {
    if !logging::finish(result.as_ref().err()) {
        signal_hook::low_level::exit(result.is_err().into());
    }
    result.is_err().into()
}

/// The main node, the helper node, and the parameters that they were given.
struct RosNodes {
    main: rclrs::Node,
    helper: Arc<rcl::HelperNode>,
    overrides: Overrides,
}

/// What is there before any tree is loaded.
struct NodeCore {
    tree_server: Arc<TreeServer>,
    stream: Stream,
    states: Receiver<State>,
    endpoints: Vec<Endpoint>,
    /// The given parameters that a package has declared, and still holds.
    user_parameters: Vec<String>,
}

/// The threads that serve, as far as they were started.
#[derive(Default)]
struct ServingThreads {
    status: Option<JoinHandle<Result<()>>>,
    requests: Option<RequestServers>,
    /// The executor's thread, and what ends it.
    spin: Option<(JoinHandle<Result<()>>, oneshot::Sender<()>)>,
}

/// Whatever fails, every thread that uses the middleware ends before this returns, or the process exits
/// here. Such a thread would crash in the C++ destructors of an ordinary exit.
fn serve(register: impl FnOnce(&mut Registry, &rclrs::Node) -> Result<()>) -> Result<()> {
    let (stop, stopped) = mpsc::channel();
    let has_failed = signals::watch(stop.clone())?;
    let (executor, nodes) = create_nodes()?;
    let _log = logging::FlushGuard;
    let parameters = Parameters::new(&nodes.overrides)?;
    let simulated =
        parameters.boolean("use_sim_time").then(|| TopicClock::subscribe(&nodes.main)).transpose()?;
    let steady = Arc::new(SteadyClock::default());
    let clock = simulated.as_ref().map_or(steady.clone() as Arc<dyn Clock>, |(clock, _)| clock.clone());
    let transport = RclTransport::start(nodes.helper.clone(), steady.clone())?;
    let comms = Comms::new(transport.clone(), steady, clock.clone());
    let core = catch_panic(|| create_core(&nodes, parameters, comms.clone(), clock, register));
    let NodeCore { tree_server, stream, states, endpoints, user_parameters } = match core {
        Ok(core) => core,
        Err(error) => {
            comms.close();
            return exit_unless(transport.stop(Instant::now() + SHUTDOWN_TIME), Err(error));
        }
    };

    has_failed.store(true, Ordering::SeqCst);
    let mut threads = ServingThreads::default();
    let started = catch_panic(|| {
        tree_server.load(&endpoints)?;
        let rivals = RivalServers::new(&nodes.helper, &endpoints)?;
        threads.status = Some(status::start(&nodes.main, &tree_server, states, rivals, stop.clone())?);
        let (ros, served) = ((&nodes.main, &nodes.helper), (user_parameters, endpoints));
        threads.requests = Some(RequestServers::start(ros, &tree_server, served, stop.clone())?);
        threads.spin = Some(spin(executor, stop)?);
        log::info!("Ready, with {} trees.", tree_server.tree_store.ids().len());
        if stopped.try_recv().is_err() {
            if tree_server.parameters.boolean("autostart") {
                tree_server.autostart()?;
            }
            let _ = stopped.recv();
        }
        log::info!("Shutting down.");
        Ok(())
    });

    let join = |thread: JoinHandle<Result<()>>| thread.join().unwrap_or(Ok(()));
    let shutdown = Shutdown::begin(&tree_server, &transport);
    if tree_server.runner.panic().is_some() {
        comms.cancel_all();
    }
    let stopped_in_time = shutdown.stop_work();
    let goals_ended = shutdown.check_goals();
    // Before any join: a blocked log line holds the lock that a thread needs to drop its rclrs entities.
    has_failed.store(
        started.is_err() || goals_ended.is_err() || tree_server.runner.panic().is_some(),
        Ordering::SeqCst,
    );
    let ticked = threads.status.filter(|_| stopped_in_time).map_or(Ok(()), join);
    let result = started.and(ticked).and(goals_ended);
    has_failed.fetch_or(result.is_err(), Ordering::SeqCst);
    let (served, threads_ended) =
        threads.requests.map_or((Ok(()), true), |requests| requests.close(shutdown.reply_deadline()));
    let threads_ended = shutdown.close() && threads_ended;
    stream.close();
    let spun = threads.spin.map_or(Ok(()), |(thread, end)| {
        let _ = end.send(());
        join(thread)
    });
    exit_unless(
        stopped_in_time && threads_ended && tree_server.runner.stuck().is_empty(),
        spun.and(served).and(result),
    )
}

/// Returns `result` if all threads have ended, and otherwise exits the process with it.
fn exit_unless(threads_ended: bool, result: Result<()>) -> Result<()> {
    if !threads_ended {
        signal_hook::low_level::exit(exit_code(result).into());
    }
    result
}

/// The nodes, and the main one's executor. This also installs the log.
fn create_nodes() -> Result<(rclrs::Executor, RosNodes)> {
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

fn create_core(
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
    let endpoints: Vec<Endpoint> =
        setup::endpoints::read(&parameters, &|name| helper.resolve(name, NameKind::Service))?;
    for endpoint in &endpoints {
        comms.add_own_name(&endpoint.name);
    }
    for name in Comms::RUN_NAMES {
        comms.add_own_name(&helper.resolve(name, NameKind::Service)?);
    }

    let (status, states) = status::observer();
    let (stream, event_producer) = monitoring::start(main, &parameters, &registry, clock.clone())?;
    let observers: Vec<Box<dyn Observer>> =
        vec![status, Box::new(event_producer), Box::new(logging::RunLog(clock.clone()))];
    let runner = Runner::new(clock.clone(), Arc::new(comms.clone()), observers)?;
    let endpoint_signatures = endpoints.iter().filter_map(Endpoint::signature).collect();
    let tree_store = TreeStore::new(registry, endpoint_signatures);
    let tree_server = Arc::new(TreeServer { runner, comms, clock, tree_store, parameters });
    tree_server.configure();
    Ok(NodeCore { tree_server, stream, states, endpoints, user_parameters: declared.into_iter().collect() })
}

/// Starts the executor's thread, and returns it with what ends it. If it fails, it sends on `stop`.
fn spin(
    mut executor: rclrs::Executor,
    stop: Sender<()>,
) -> Result<(JoinHandle<Result<()>>, oneshot::Sender<()>)> {
    let (end, ended) = oneshot::channel();
    let thread = spawn("bt-ros", move || {
        let options = SpinOptions::new().until_promise_resolved(ended);
        let result = catch_panic(|| Ok(executor.spin(options).first_error()?));
        // A node whose own leaves can no longer receive must stop the robot.
        let _ = stop.send(());
        result.context("the node stopped serving")
    })?;
    Ok((thread, end))
}

/// The time of `clock`, for a header.
fn stamp(clock: &dyn Clock) -> ros_env::builtin_interfaces::msg::rmw::Time {
    let now = clock.stamp();
    ros_env::builtin_interfaces::msg::rmw::Time { sec: now.as_secs() as i32, nanosec: now.subsec_nanos() }
}

/// Publishes a message. A failure is only logged.
fn publish<T: rosidl_runtime_rs::Message>(publisher: &rclrs::Publisher<T>, message: T) {
    if let Err(error) = publisher.publish(message) {
        log::warn!("Cannot publish on {}: {error}", publisher.topic_name());
    }
}
