//! A part's folder, processes and clients.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bt_executor::Value;
use bt_executor::benchmarks::{Client, HelperNode, Message, ServiceType, WaitSet, Waitable};
use tempfile::TempDir;

use crate::{Pair, rounds};

/// The longest wait for anything.
pub const TIMEOUT: Duration = Duration::from_secs(30);
pub const TRIGGER: &str = "std_srvs/srv/Trigger";

pub struct Fixture {
    pub node: Arc<HelperNode>,
    folder: TempDir,
}

impl Fixture {
    pub fn new() -> Result<Self> {
        Ok(Self { node: HelperNode::new(&[], "bench", "/")?, folder: tempfile::tempdir()? })
    }

    /// Writes a file in the part's folder.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(fs::write(&path, text).map(|()| path)?)
    }

    /// Writes `trees/ID.xml`.
    pub fn tree(&self, id: &str, body: &str) -> Result<PathBuf> {
        let text = format!("<root BTCPP_format=\"4\"><BehaviorTree ID=\"{id}\">{body}</BehaviorTree></root>");
        self.write(&format!("trees/{id}.xml"), &text)
    }

    /// Starts `bt_executor` on the trees that were written, with `parameters` such as `tree:=Main`.
    pub fn executor(&self, name: &str, parameters: &[&str]) -> Result<Process> {
        self.start(Command::new(env!("CARGO_BIN_EXE_bt_executor")), name, parameters)
    }

    /// Starts one of [`crate::roles`], with its arguments.
    pub fn role(&self, role: &[&str], name: &str, parameters: &[&str]) -> Result<Process> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--as").args(role);
        self.start(command, name, parameters)
    }

    fn start(&self, mut command: Command, name: &str, parameters: &[&str]) -> Result<Process> {
        let folder = self.folder.path();
        command.args(["--ros-args", "-r", &format!("__node:={name}"), "-p", "tree_paths:=trees"]);
        command.args(parameters.iter().flat_map(|parameter| ["-p", parameter]));
        command.current_dir(folder).env("ROS_HOME", folder).env("ROS_LOG_DIR", folder);
        let mut child = command.stdout(Stdio::piped()).stderr(File::create(folder.join(name))?).spawn()?;
        Ok(Process { printed: BufReader::new(child.stdout.take().context("no output")?).lines(), child })
    }

    /// A bare rcl client, once its server is there. Its requests hold the type's defaults.
    pub fn caller(&self, name: &str, ty: &str) -> Result<Caller> {
        let ty = ServiceType::load(ty)?;
        let client = Client::new(&self.node, name, &ty)?;
        wait_until(name, || client.is_ready())?;
        let request = Message::new(&ty.request, &ty.request.defaults())?;
        Ok(Caller { client, request, waits: WaitSet::new(&self.node)? })
    }
}

pub fn wait_until(what: &str, mut is_there: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !is_there() {
        ensure!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        sleep(Duration::from_millis(1));
    }
    Ok(())
}

pub struct Caller {
    client: Client,
    request: Message,
    waits: WaitSet,
}

impl Caller {
    pub fn call(&mut self) -> Result<Message> {
        let Self { client, request, waits } = self;
        let sent = client.send(request)?;
        let reply = || Ok(client.take()?.and_then(|(number, reply)| (number == sent).then_some(reply)));
        take(waits, &[Waitable::Client(client)], reply)
    }

    /// Calls until any reply comes. A server that has not yet discovered its client cannot reply.
    pub fn call_until_reply(&mut self) -> Result<()> {
        for _ in 0..TIMEOUT.as_secs() {
            self.client.send(&self.request)?;
            if self.waits.wait(&[Waitable::Client(&self.client)], Some(Duration::from_secs(1)))?[0] {
                return Ok(());
            }
        }
        bail!("gave up waiting for a first reply")
    }

    /// Calls a Trigger, which must succeed.
    pub fn trigger(&mut self) -> Result<()> {
        expect_success(&self.call()?)
    }

    /// Sends requests without waiting for their replies.
    pub fn send(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.client.send(&self.request).map(drop))
    }

    /// Takes the replies to that many, which must all be successes.
    pub fn take_successes(&mut self, count: usize) -> Result<()> {
        let Self { client, waits, .. } = self;
        (0..count)
            .try_for_each(|_| expect_success(&take(waits, &[Waitable::Client(client)], || client.take())?.1))
    }
}

fn expect_success(reply: &Message) -> Result<()> {
    ensure!(reply.field("success") == Value::Bool(true), "{}", reply.field("message"));
    Ok(())
}

/// Sleeps on `sources` until `next` yields.
pub fn take<T>(
    waits: &mut WaitSet,
    sources: &[Waitable<'_>],
    mut next: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    loop {
        ensure!(waits.wait(sources, Some(TIMEOUT))?.contains(&true), "gave up waiting for a response");
        if let Some(taken) = next()? {
            return Ok(taken);
        }
    }
}

/// Dropping it stops it.
pub struct Process {
    child: Child,
    printed: Lines<BufReader<ChildStdout>>,
}

impl Process {
    /// Waits for the next number that it prints.
    pub fn figure(&mut self) -> Result<f64> {
        Ok(self.printed.next().context("a process ended without its figure")??.parse()?)
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The process that it has started.
    pub fn child_id(&self) -> Result<u32> {
        let is_child = |id: &u32| {
            let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
            status.contains(&format!("\nPPid:\t{}\n", self.id()))
        };
        let mut ids = fs::read_dir("/proc")?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
        ids.find(is_child).context("the node has no watchdog")
    }

    /// Sends a signal, such as `TERM`.
    pub fn send(&self, signal: &str) -> Result<()> {
        Ok(Command::new("kill").args(["-s", signal, &self.id().to_string()]).status().map(drop)?)
    }

    pub fn cpu(&self, prefix: &str) -> Result<f64> {
        cpu_time(self.id(), prefix)
    }
}

/// The milliseconds of CPU time of a process's threads whose names start with `prefix`.
pub fn cpu_time(process: u32, prefix: &str) -> Result<f64> {
    let of_thread = |thread: &Path| {
        fs::read_to_string(thread.join("comm")).ok().filter(|name| name.starts_with(prefix))?;
        fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    let threads = fs::read_dir(format!("/proc/{process}/task"))?;
    let total: f64 = threads.filter_map(|thread| of_thread(&thread.ok()?.path())).sum();
    ensure!(total > 0.0, "no CPU time was found for the threads `{prefix}*`");
    Ok(total / 1e6)
}

impl Drop for Process {
    fn drop(&mut self) {
        // A process that is killed outright leaves its shared memory behind, and stays in the graph.
        let _ = self.send("TERM");
        let _ = self.child.wait();
    }
}

/// The percentages of one core that two processes use side by side, in each of five spans of 2 s.
pub fn loads(processes: [&Process; 2]) -> Result<Vec<Pair>> {
    let used = || anyhow::Ok([processes[0].cpu("")?, processes[1].cpu("")?]);
    rounds(5, |_| {
        let (before, start) = (used()?, Instant::now());
        sleep(Duration::from_secs(2));
        let (after, seconds) = (used()?, start.elapsed().as_secs_f64());
        Ok([0, 1].map(|index| (after[index] - before[index]) / seconds / 10.0))
    })
}
