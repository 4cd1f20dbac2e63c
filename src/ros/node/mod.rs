//! The ROS 2 node: starting it, serving until a signal, and stopping it. `docs/node.md` is its manual.

mod arguments;
mod behavior_tree_log;
mod crash_guard;
mod create;
mod endpoints;
mod execute;
mod lifecycle;
mod log_queue;
mod logging;
mod monitoring;
mod package_parameters;
mod parameters;
mod requests;
mod restore;
mod rivals;
mod run_list;
mod services;
mod shutdown;
pub mod signals;
mod sim_time;
mod state;
mod status;
mod steps;
mod tree_server;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use futures::channel::oneshot;
use rclrs::{RclrsErrorFilter, SpinOptions};

use super::transport::RclTransport;
use super::work_queue::spawn;
use crate::comms::Comms;
use crate::engine::runner::SHUTDOWN_TIME;
use crate::engine::tree::Registry;
use crate::model::clock::{Clock, SteadyClock};
use crate::model::diagnostic::counted;
use crate::model::panic::catch_panic;
use crate::model::value::{Record, Value};
use crash_guard::CrashGuard;
use create::{NodeCore, create_core, create_nodes};
use lifecycle::Lifecycle;
use parameters::Parameters;
use requests::{Admission, RequestServers};
use rivals::RivalServers;
use shutdown::Shutdown;
use sim_time::TopicClock;
use steps::NodeSteps;
use tree_server::TreeServer;

/// The reason for a refusal once the process is stopping.
const SHUTTING_DOWN: &str = "shutting down";

/// Runs the whole `bt_executor` node on the process's arguments, until SIGINT or SIGTERM.
///
/// `register` is called once, before any tree is loaded, to add a package's own node types. It may
/// create clients, subscriptions and parameters on the node, which is spun on a thread of its own.
/// Declare parameters there and no later. An error or a panic in it stops the start. This installs the process's `log` logger and signal handlers.
/// The exit code is 1 if the start failed, a goal may still be running, or the tick thread was blocked.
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

/// The threads that serve, as far as they were started.
#[derive(Default)]
struct ServingThreads {
    status: Option<JoinHandle<Result<()>>>,
    requests: Option<RequestServers>,
    lifecycle: Option<Lifecycle>,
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
    let NodeCore { tree_server, stream, states, user_parameters } = match core {
        Ok(core) => core,
        Err(error) => {
            comms.close();
            return exit_unless(transport.stop(Instant::now() + SHUTDOWN_TIME), Err(error));
        }
    };

    has_failed.store(true, Ordering::SeqCst);
    let admission = Admission::new(tree_server.clone());
    let steps = NodeSteps::new(&admission, &nodes.helper, states.waker(), stop.clone());
    let (mut threads, mut crash_guard) = (ServingThreads::default(), None);
    let started = catch_panic(|| {
        crash_guard = Some(CrashGuard::start(&nodes, &tree_server, &transport)?);
        let is_managed = tree_server.parameters.boolean("lifecycle");
        let endpoints = (!is_managed).then(|| steps.load()).transpose()?;
        if is_managed {
            steps.unload()?;
            admission.close(&lifecycle::first_refusal());
        } else {
            // Before any request can take a saved run's number or its resources, or a halt can miss it.
            steps.restore()?;
        }
        let rivals = RivalServers::new(&nodes.helper)?;
        threads.status = Some(status::start(&nodes.main, &tree_server, states, rivals, stop.clone())?);
        threads.requests =
            Some(RequestServers::start(&nodes.main, &admission, user_parameters, stop.clone())?);
        threads.spin = Some(spin(executor, stop.clone())?);
        match endpoints {
            Some(endpoints) => {
                steps.serve(endpoints)?;
                log::info!("Ready, with {}.", counted(tree_server.tree_store.ids().len(), "tree"));
            }
            None => {
                threads.lifecycle = Some(Lifecycle::start(&nodes.helper, &nodes.main.name(), &steps, stop)?);
                log::info!("Ready, with no trees until the transition `configure`.");
            }
        }
        if stopped.try_recv().is_err() {
            if !is_managed {
                steps.activate()?;
            }
            let _ = stopped.recv();
        }
        log::info!("Shutting down.");
        Ok(())
    });

    let join = |thread: JoinHandle<Result<()>>| thread.join().unwrap_or(Ok(()));
    let shutdown = Shutdown::begin(&tree_server, &transport);
    if let Some(lifecycle) = &threads.lifecycle {
        lifecycle.begin_exit();
    }
    if tree_server.runner.panic().is_some() {
        comms.cancel_all();
    }
    let stopped_in_time = shutdown.stop_work();
    let work_ended = shutdown.check_work(stopped_in_time);
    // Before any join: a blocked log line holds the lock that a thread needs to drop its rclrs entities.
    has_failed.store(
        started.is_err() || work_ended.is_err() || tree_server.runner.panic().is_some(),
        Ordering::SeqCst,
    );
    let ticked = threads.status.filter(|_| stopped_in_time).map_or(Ok(()), join);
    let result = started.and(ticked).and(work_ended);
    has_failed.fetch_or(result.is_err(), Ordering::SeqCst);
    admission.close(SHUTTING_DOWN);
    let endpoints_served = shutdown.finish_replies(&steps);
    let (managed, has_settled) =
        threads.lifecycle.map_or((Ok(()), true), |lifecycle| lifecycle.close(result.is_ok()));
    // A transition that was under way may have undone both.
    admission.close(SHUTTING_DOWN);
    let endpoints_served = endpoints_served.and(steps.close_endpoints(Instant::now()));
    let (served, work_ended) = threads.requests.map_or((Ok(()), true), RequestServers::close);
    let served = served.and(endpoints_served).and(managed);
    let threads_ended = shutdown.close() && work_ended && has_settled;
    drop(crash_guard);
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

/// A time since the epoch, as a `builtin_interfaces/msg/Time`.
fn time_value(time: Duration) -> Value {
    Record::map([("sec", time.as_secs().into()), ("nanosec", time.subsec_nanos().into())]).into()
}

/// Publishes a message. A failure is only logged.
fn publish<T: rosidl_runtime_rs::Message>(publisher: &rclrs::Publisher<T>, message: T) {
    if let Err(error) = publisher.publish(message) {
        log::warn!("Cannot publish on {}: {error}", publisher.topic_name());
    }
}
