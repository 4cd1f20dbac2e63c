//! The client side of a node's `~/execute`, for `bt call`.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use signal_hook::iterator::Signals;

use crate::comms::transport::Gid;
use crate::model::value::{Record, Value};
use crate::ros::rcl::{Client, HelperNode, Message, NameKind, ServiceType, WaitSet, Waitable};
use crate::ros::signals::{DUPLICATE_SIGNAL_WINDOW, stop_signals};

/// How often to check for a signal, and that the node is still there.
const POLL_PERIOD: Duration = Duration::from_millis(20);
/// How long the node may seem absent. That happens briefly while other nodes start or stop.
const NODE_LOST_TIMEOUT: Duration = Duration::from_secs(2);

/// Sends the scalar `parameters` to the `~/execute` of `node`, and returns its success flag and message.
///
/// It waits for the node for up to `timeout`. A signal halts that run and no other, and the reply
/// is still waited for, until a second signal.
pub(super) fn execute(
    node: &str,
    mut parameters: Vec<(String, Value)>,
    timeout: Duration,
) -> Result<(bool, String)> {
    let interrupts = interrupts()?;
    let run_id = uuid::Uuid::new_v4().simple().to_string();
    let helper = HelperNode::new(&[], &format!("bt_call_{run_id}"), "/")?;
    let node = node.trim_end_matches('/');
    let name = helper.resolve(&format!("{node}/execute"), NameKind::Service)?;
    let status = helper.resolve(&format!("{node}/status"), NameKind::Topic)?;
    let ty = ServiceType::load("rcl_interfaces/srv/SetParametersAtomically")?;
    let client = Client::new(&helper, &name, &ty)?;
    let send = |parameters: Vec<(String, Value)>| {
        let parameters: Vec<_> = parameters.into_iter().map(parameter).collect();
        client.send(&Message::new(&ty.request, &Record::map([("parameters", parameters.into())]).into())?)
    };

    let began = Instant::now();
    while !client.is_ready() {
        ensure!(interrupts.recv_timeout(POLL_PERIOD).is_err(), "interrupted before the tree was started");
        ensure!(
            began.elapsed() < timeout,
            "nothing serves {name}; check the node's name with `ros2 node list`, and ROS_DOMAIN_ID"
        );
    }
    ensure!(client.servers()? <= 1, "several nodes serve {name}, and each would run the tree; rename one");
    let instance = node_instance(&helper, &status)?;
    ensure!(interrupts.try_recv().is_err(), "interrupted before the tree was started");
    parameters.push(("run_id".into(), run_id.as_str().into()));
    let request = send(parameters)?;
    let (mut waits, mut seen, mut halted) = (WaitSet::new(&helper)?, Instant::now(), None::<Instant>);
    loop {
        waits.wait(&[Waitable::Client(&client)], Some(POLL_PERIOD))?;
        if let Some((_, reply)) = client.take()?.filter(|(number, _)| *number == request) {
            return read_result(&reply.to_value()).context("the reply has no result");
        }
        match (interrupts.try_recv(), halted) {
            (Ok(()), None) => {
                send(vec![("halt".into(), run_id.as_str().into())])?;
                halted = Some(Instant::now());
                eprintln!("Halting the run. Press Ctrl-C again to exit without waiting for it to stop.");
            }
            (Ok(()), Some(since)) if since.elapsed() > DUPLICATE_SIGNAL_WINDOW => {
                bail!("exited before the run had stopped")
            }
            _ => {}
        }
        let publishers = helper.publishers(&status)?;
        if client.is_ready()
            && instance.iter().all(|id| publishers.iter().any(|publisher| publisher.id == *id))
        {
            seen = Instant::now();
        }
        ensure!(
            seen.elapsed() < NODE_LOST_TIMEOUT,
            "the node went away without replying; its goals may still be running"
        );
    }
}

/// The ID of the node's `~/status` publisher, which tells it from a node that takes its place. A service
/// has no ID that the graph shows. `None` if the topic is remapped, or has other publishers too.
fn node_instance(helper: &HelperNode, status: &str) -> Result<Option<Gid>> {
    let began = Instant::now();
    loop {
        match &helper.publishers(status)?[..] {
            [] if began.elapsed() < NODE_LOST_TIMEOUT => std::thread::sleep(POLL_PERIOD),
            [publisher] => return Ok(Some(publisher.id)),
            _ => return Ok(None),
        }
    }
}

fn interrupts() -> Result<Receiver<()>> {
    let (sender, interrupts) = mpsc::channel();
    let mut signals = Signals::new(stop_signals()).context("cannot handle signals")?;
    std::thread::spawn(move || signals.forever().try_for_each(|_| sender.send(())));
    Ok(interrupts)
}

/// An `rcl_interfaces/msg/Parameter`, with the codes of `ParameterType`.
fn parameter((name, value): (String, Value)) -> Value {
    let (code, field) = match value {
        Value::Bool(_) => (1, "bool_value"),
        Value::Int(_) => (2, "integer_value"),
        Value::Float(_) => (3, "double_value"),
        _ => (4, "string_value"),
    };
    let value = Record::map([("type", Value::Int(code)), (field, value)]);
    Record::map([("name", name.into()), ("value", value.into())]).into()
}

fn read_result(reply: &Value) -> Option<(bool, String)> {
    let result = reply.as_record()?.get("result")?.as_record()?;
    Some((*result.get("successful")? == true.into(), result.get("reason")?.to_string()))
}
