//! The client side of a node's services.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use signal_hook::iterator::Signals;

use crate::comms::transport::Gid;
use crate::model::value::{Record, Value};
use crate::ros::rcl::{Client, HelperNode, Message, NameKind, ServiceType, WaitSet, Waitable};
use crate::ros::signals::stop_signals;

/// How often to check for a signal, and that the node is still there.
const POLL_PERIOD: Duration = Duration::from_millis(20);
/// How long the node may seem absent. That happens briefly while other nodes start or stop.
const NODE_LOST_TIMEOUT: Duration = Duration::from_secs(2);

// The arguments of every command that talks to a node.
#[derive(clap::Args)]
pub(super) struct NodeArgs {
    /// The node's name, such as /robot/bt_executor
    node: String,
    /// How long to look for the node
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    wait: Duration,
}

/// It takes over SIGINT, SIGTERM and the standard output.
pub(super) struct NodeClient {
    pub helper: Arc<HelperNode>,
    /// The standard output, for the command's result.
    pub out: File,
    node: String,
    timeout: Duration,
    interrupts: Receiver<()>,
}

/// One of the node's services, which has been found.
pub(super) struct NodeService<'a> {
    node: &'a NodeClient,
    name: String,
    ty: ServiceType,
    client: Client,
}

/// A reply's success flag and message.
pub(super) type NodeReply = (bool, String);

impl NodeClient {
    pub fn new(args: &NodeArgs) -> Result<Self> {
        let (interrupts, out) = (interrupts()?, take_stdout().context("cannot use the standard output")?);
        let helper = HelperNode::new(&[], &format!("bt_client_{}", uuid::Uuid::new_v4().simple()), "/")?;
        Ok(Self { helper, out, node: args.node.trim_end_matches('/').into(), timeout: args.wait, interrupts })
    }

    /// The full name of the node's `~/name`.
    pub fn resolve(&self, name: &str, kind: NameKind) -> Result<String> {
        self.helper.resolve(&format!("{}/{name}", self.node), kind)
    }

    /// Calls `find` until it gives something. Fails at a signal, or after `--wait` with the problem `missing`.
    pub fn discover<T>(&self, missing: &str, mut find: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let began = Instant::now();
        loop {
            let found = find()?;
            let wait = if found.is_some() { Duration::ZERO } else { POLL_PERIOD };
            let is_late = began.elapsed() >= self.timeout;
            ensure!(self.interrupts.recv_timeout(wait).is_err(), "interrupted before anything was sent");
            if let Some(found) = found {
                return Ok(found);
            }
            ensure!(!is_late, "{missing}; check the node's name with `ros2 node list`, and ROS_DOMAIN_ID");
        }
    }

    /// Waits for `~/execute`.
    pub fn execute_service(&self) -> Result<NodeService<'_>> {
        self.service("execute", "rcl_interfaces/srv/SetParametersAtomically")
    }

    /// Waits for the Trigger service `~/name`.
    pub fn trigger_service(&self, name: &str) -> Result<NodeService<'_>> {
        self.service(name, "std_srvs/srv/Trigger")
    }

    fn service(&self, name: &str, type_name: &str) -> Result<NodeService<'_>> {
        let (name, ty) = (self.resolve(name, NameKind::Service)?, ServiceType::load(type_name)?);
        let client = Client::new(&self.helper, &name, &ty)?;
        self.discover(&format!("nothing serves {name}"), || Ok(client.is_ready().then_some(())))?;
        Ok(NodeService { node: self, name, ty, client })
    }
}

impl NodeService<'_> {
    pub fn ensure_one_server(&self) -> Result<()> {
        ensure!(
            self.client.servers()? <= 1,
            "several nodes serve {}, and each gets every request; rename one",
            self.name
        );
        Ok(())
    }

    /// Sends the request of a Trigger service, and returns its number.
    pub fn send_empty(&self) -> Result<i64> {
        self.client.send(&Message::new(&self.ty.request, &self.ty.request.defaults())?)
    }

    /// Sends scalar `parameters` to `~/execute`, and returns the request's number.
    pub fn send_parameters(&self, parameters: Vec<(String, Value)>) -> Result<i64> {
        let parameters: Vec<_> = parameters.into_iter().map(parameter).collect();
        let request = Record::map([("parameters", parameters.into())]).into();
        self.client.send(&Message::new(&self.ty.request, &request)?)
    }

    /// Like [`NodeService::wait_for_reply`], until the first signal.
    pub fn reply(&self, request: i64) -> Result<NodeReply> {
        self.wait_for_reply(request, |is_interrupted| {
            ensure!(!is_interrupted, "interrupted after the request was sent, and before its reply");
            Ok(())
        })
    }

    /// Waits for as long as the node is there. `poll` is called meanwhile, with whether a signal has come.
    pub fn wait_for_reply(
        &self,
        request: i64,
        mut poll: impl FnMut(bool) -> Result<()>,
    ) -> Result<NodeReply> {
        let (helper, status) = (&self.node.helper, self.node.resolve("status", NameKind::Topic)?);
        // The first publishers of `~/status` tell the node from one that takes its place. A service has no
        // ID that the graph shows. There are none if the topic is remapped.
        let (mut waits, mut seen, mut first) = (WaitSet::new(helper)?, Instant::now(), Vec::<Gid>::new());
        loop {
            let publishers: Vec<_> =
                helper.publishers(&status)?.iter().map(|publisher| publisher.id).collect();
            if first.is_empty() {
                first.clone_from(&publishers);
            }
            if self.client.is_ready() && (first.is_empty() || first.iter().any(|id| publishers.contains(id)))
            {
                seen = Instant::now();
            }
            let is_lost = seen.elapsed() >= NODE_LOST_TIMEOUT;
            waits.wait(&[Waitable::Client(&self.client)], Some(POLL_PERIOD))?;
            while let Some((number, reply)) = self.client.take()? {
                if number == request {
                    return read_reply(&reply.to_value()).context("the reply has no result");
                }
            }
            ensure!(!is_lost, "the node went away without replying; its goals may still be running");
            poll(self.node.interrupts.try_recv().is_ok())?;
        }
    }
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Returns the standard output, and sends what others write there to the standard error. Fast DDS logs there.
fn take_stdout() -> io::Result<File> {
    let out = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(out.into())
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

/// Reads the reply of `~/execute`, or of a Trigger service.
fn read_reply(reply: &Value) -> Option<NodeReply> {
    let reply = reply.as_record()?;
    let (result, flag, message) = match reply.get("result") {
        Some(result) => (result.as_record()?, "successful", "reason"),
        None => (reply, "success", "message"),
    };
    Some((*result.get(flag)? == true.into(), result.get(message)?.to_string()))
}
