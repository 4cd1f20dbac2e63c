//! The processes that run beside the node. Each ends on SIGTERM.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use bt_executor::benchmarks::{
    HelperNode, MessageType, Service, ServiceType, Subscription, WaitSet, Waitable,
};
use bt_executor::value::Record;
use bt_executor::{Status, Value};
use futures::channel::oneshot;
use rclrs::{CreateBasicExecutor, RclrsErrorFilter, SpinOptions};
use ros_env::std_srvs::srv::{Trigger, Trigger_Request, Trigger_Response};
use signal_hook::consts::SIGTERM;
use signal_hook::iterator::Signals;

use crate::data::{GET_PLAN, SENSOR, plan};
use crate::durable::page_syncs;
use crate::fixture::TRIGGER;
use crate::goals::{Lateness, bare_goals};

pub fn run(role: &str, arguments: &[String]) -> Result<ExitCode> {
    match (role, arguments) {
        ("timed", _) => return Ok(timed()),
        ("rclrs", _) => rclrs()?,
        ("echo", _) => serve("/echo", TRIGGER, &success(), || Ok(()))?,
        ("syncing", [name, count, ..]) => {
            serve(name, TRIGGER, &success(), page_syncs(name, count.parse()?)?)?
        }
        ("planner", _) => serve("/plan", GET_PLAN, &plan()?, || Ok(()))?,
        ("subscriber", [topic, ty, ..]) => subscribe(topic, ty)?,
        ("goals", [action, ..]) => bare_goals(action)?,
        _ => bail!("there is no role `{role}`"),
    }
    Ok(ExitCode::SUCCESS)
}

/// The node, with a leaf that prints the lateness of its ticks when it has seen enough of them.
fn timed() -> ExitCode {
    bt_executor::ros::run(|registry, _| {
        registry.action("Lateness", |_| {
            let mut lateness = Lateness::default();
            move |_| {
                let Some(p99) = lateness.tick() else { return Ok(Status::Running) };
                println!("{p99}");
                Ok(Status::Success)
            }
        });
        Ok(())
    })
}

/// An rclrs node with nothing but `~/run`.
fn rclrs() -> Result<()> {
    let (mut signals, (stop, stopped)) = (Signals::new([SIGTERM])?, oneshot::channel());
    std::thread::spawn(move || signals.forever().next().map(|_| stop.send(())));
    let mut executor = rclrs::Context::default_from_env()?.create_basic_executor();
    let node = executor.create_node("bare")?;
    let answer = |_: Trigger_Request| Trigger_Response { success: true, ..Default::default() };
    let _service = node.create_service::<Trigger, _>("~/run", answer)?;
    Ok(executor.spin(SpinOptions::new().until_promise_resolved(stopped)).first_error()?)
}

fn success() -> Value {
    Record::map([("success", true.into())]).into()
}

/// Does `work` before each reply.
fn serve(name: &str, ty: &str, reply: &Value, work: impl Fn() -> Result<()>) -> Result<()> {
    let (node, ty) = (HelperNode::new(&[], "server", "/")?, ServiceType::load(ty)?);
    let (service, reply) = (Service::new(&node, name, &ty)?, ty.response.value_type().coerce(reply)?);
    on_each(&node, Waitable::Service(&service), || {
        service
            .take()?
            .map_or(Ok(()), |(from, _)| work().and_then(|()| service.respond_at_once(&from, &reply)))
    })
}

/// Takes each message, and does nothing with it.
fn subscribe(topic: &str, ty: &str) -> Result<()> {
    let node = HelperNode::new(&[], "subscriber", "/")?;
    let subscription = Subscription::new(&node, topic, &MessageType::load(ty)?, SENSOR)?;
    on_each(&node, Waitable::Subscription(&subscription), || subscription.take().map(drop))
}

fn on_each(node: &Arc<HelperNode>, source: Waitable<'_>, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let (mut waits, stopped) = (WaitSet::new(node)?, Arc::<AtomicBool>::default());
    signal_hook::flag::register(SIGTERM, stopped.clone())?;
    while !stopped.load(Relaxed) {
        waits.wait(&[source], Some(Duration::from_millis(200)))?;
        work()?;
    }
    Ok(())
}
