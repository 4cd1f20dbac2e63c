//! The ROS 2 node: starting it, serving until a signal, and stopping it. `docs/node.md` is its manual.

mod arguments;
mod endpoints;
mod log_queue;
mod logging;
mod monitoring;
mod parameters;
mod requests;
mod services;
mod shutdown;
pub mod signals;
mod status;
mod tree_server;
mod tree_store;

use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures::channel::oneshot;
use rclrs::{CreateBasicExecutor, IntoNodeOptions, IntoPrimitiveOptions, RclrsErrorFilter, SpinOptions};
use ros_env::rosgraph_msgs;

use super::rcl::{self, NameKind};
use super::transport::RclTransport;
use super::work_queue::spawn;
use crate::comms::{Comms, leaves};
use crate::engine::runner::{Observer, Runner};
use crate::engine::tree::Registry;
use crate::model::clock::{Clock, ManualClock, SteadyClock};
use crate::model::panic::catch_panic;
use crate::model::value::Value;
use endpoints::Endpoint;
use parameters::Parameters;
use requests::RequestServers;
use shutdown::Shutdown;
use tree_server::TreeServer;
use tree_store::TreeStore;

/// Runs the whole `bt_executor` node on the process's arguments, until SIGINT or SIGTERM.
///
/// `register` is called once, before any tree is loaded, to add a package's own node types. It may
/// create clients, subscriptions and parameters on the node, which is spun on a thread of its own.
/// An error from it stops the start. This installs the process's `log` logger and signal handlers.
/// The exit code is 1 if a goal may still be running.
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
    exit_code(serve(register)).into()
}

/// Prints any error, and returns the exit code. If the console takes no more, it exits the process.
fn exit_code(result: Result<()>) -> u8 {
    if !logging::finish(result.as_ref().err()) {
        signal_hook::low_level::exit(result.is_err().into());
    }
    result.is_err().into()
}

/// The rclrs subscriptions, which must stay alive while the node runs.
type KeepAlive = Vec<Box<dyn Send>>;

/// The parameters that were given at launch.
type Overrides = Vec<(String, Value)>;

fn serve(register: impl FnOnce(&mut Registry, &rclrs::Node) -> Result<()>) -> Result<()> {
    let (stop, stopped) = mpsc::channel();
    let may_leave_goal = signals::watch(stop.clone())?;
    let (mut executor, node, helper, overrides) = create_nodes()?;
    let _log = logging::FlushGuard;
    let parameters = Parameters::new(&overrides);
    let mut keep = KeepAlive::new();
    let clock = clock(&node, parameters.boolean("use_sim_time"), &mut keep)?;
    let steady = Arc::new(SteadyClock::default());
    let transport = RclTransport::start(helper.clone(), steady.clone())?;
    let comms = Comms::new(transport.clone(), steady, clock.clone());
    let mut registry = Registry::new();
    leaves::register(&mut registry, &comms);
    register(&mut registry, &node)?;

    let (status, states) = status::observer();
    let (stream, event_producer) = monitoring::start(&node, &parameters, &registry, clock.clone())?;
    let observers: Vec<Box<dyn Observer>> = vec![status, Box::new(event_producer), Box::new(logging::RunLog)];
    let runner = Runner::new(clock.clone(), Arc::new(comms.clone()), observers)?;
    let endpoints = endpoints::read(&parameters, &helper)?;
    for endpoint in &endpoints {
        comms.add_own_name(&endpoint.name);
    }
    for name in ["~/run", "~/start", "~/execute"] {
        comms.add_own_name(&helper.resolve(name, NameKind::Service)?);
    }
    let endpoint_signatures = endpoints.iter().filter_map(Endpoint::signature).collect();
    let paths = parameters.strings("tree_paths").iter().map(|path| arguments::with_home(path)).collect();
    let tree_store = TreeStore::new(registry, paths, endpoint_signatures);
    let tree_server = Arc::new(TreeServer { runner, comms, clock, tree_store, parameters });
    tree_server.configure();
    tree_server.load();
    may_leave_goal.store(true, Ordering::SeqCst);
    let status_thread = status::start(&node, &tree_server, states)?;
    // Create no rclrs entity after this: a run may have begun, and a blocked log line holds rclrs's lock.
    let requests =
        RequestServers::start((&node, &helper), &tree_server, (&overrides, endpoints), stop.clone())?;

    let (end_spin, spin_ended) = oneshot::channel();
    let spin = spawn("bt-ros", move || {
        let options = SpinOptions::new().until_promise_resolved(spin_ended);
        let result = catch_panic(|| Ok(executor.spin(options).first_error()?));
        // A node whose own leaves can no longer receive must stop the robot.
        let _ = stop.send(());
        result.context("the node stopped serving")
    })?;
    log::info!("Ready, with {} trees.", tree_server.tree_store.ids().len());
    if stopped.try_recv().is_err() {
        if tree_server.parameters.boolean("autostart") {
            tree_server.autostart();
        }
        let _ = stopped.recv();
    }

    log::info!("Shutting down.");
    let shutdown = Shutdown::begin(&tree_server, &transport);
    let stopped_in_time = shutdown.stop_work();
    let goals_ended = shutdown.check_goals();
    may_leave_goal.store(goals_ended.is_err(), Ordering::SeqCst);
    if stopped_in_time {
        let _ = status_thread.join();
    }
    let (served, threads_ended) = requests.close(shutdown.reply_deadline());
    let threads_ended = shutdown.close() && threads_ended;
    stream.close();
    let _ = end_spin.send(());
    let served = spin.join().unwrap_or(Ok(())).and(served).and(goals_ended);
    if !stopped_in_time || !threads_ended || !tree_server.runner.stuck().is_empty() {
        // A thread that cannot be joined keeps the middleware running, which the C++
        // destructors of an ordinary exit would crash.
        signal_hook::low_level::exit(exit_code(served).into());
    }
    served
}

/// The main node with its executor and its log, the helper node, and the parameters that were given.
fn create_nodes() -> Result<(rclrs::Executor, rclrs::Node, Arc<rcl::HelperNode>, Overrides)> {
    let all = arguments::of_process()?;
    arguments::refuse_nested_lists(&all)?;
    let context = rclrs::Context::new(arguments::without_parameters(&all), Default::default());
    let context = context.context("cannot start ROS")?;
    let options = || "bt_executor".start_parameter_services(false);
    // Which parameters apply depends on the node's remapped name, so create a temporary node to get it.
    let (name, namespace) = {
        let probe = context.create_basic_executor().create_node(options().enable_rosout(false))?;
        (probe.name(), probe.namespace())
    };
    let helper = rcl::HelperNode::new(&all, &name, &namespace)?;
    let overrides = helper.parameter_overrides()?;
    let for_rclrs = overrides.iter().filter(|(name, value)| match name.as_str() {
        "use_sim_time" => matches!(value, Value::Bool(_)),
        name => !parameters::is_own(name),
    });
    let executor = context.create_executor(rcl::MainRuntime::default());
    let node = executor.create_node(options().arguments(arguments::from_parameters(for_rclrs)))?;
    logging::install(node.logger().clone());
    if let ignored @ [_, ..] = &arguments::ignored(&all)[..] {
        log::warn!(
            "The node does not read `{}`. Write `--ros-args -p NAME:=VALUE` or `--ros-args --params-file FILE`.",
            ignored.join(" ")
        );
    }
    Ok((executor, node, helper, overrides))
}

/// Real time, or with `simulated` the time on `/clock`.
fn clock(node: &rclrs::Node, simulated: bool, keep: &mut KeepAlive) -> Result<Arc<dyn Clock>> {
    if !simulated {
        return Ok(Arc::new(SteadyClock::default()));
    }
    let clock = Arc::new(ManualClock::default());
    let updated = clock.clone();
    let on_clock = move |message: rosgraph_msgs::msg::Clock| {
        let seconds = Duration::from_secs(message.clock.sec.try_into().unwrap_or(0));
        updated.set_stamp(seconds + Duration::from_nanos(message.clock.nanosec.into()));
    };
    keep.push(Box::new(node.create_subscription("/clock".qos(rclrs::QOS_PROFILE_CLOCK), on_clock)?));
    Ok(clock)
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
