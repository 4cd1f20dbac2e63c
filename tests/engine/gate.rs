//! A threaded leaf whose body does only what the test tells it to, over channels.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, ThreadId};
use std::time::Duration;

use anyhow::bail;
use bt_executor::{Input, Job, Outcome, Output, Registry, Status, ThreadedAction};
use parking_lot::Mutex;

use crate::rig::WATCHDOG;

pub enum Command {
    Post(i64),
    Return(Status),
    Fail,
    Panic,
    TimeOut,
    /// Waits until a halt wakes it.
    AwaitHalt,
    /// Waits in slices that a halt cannot wake.
    AwaitHaltSliced,
}

#[derive(Debug, PartialEq)]
pub enum Seen {
    Started {
        input: i64,
        detached: bool,
    },
    Posted,
    Slice(Duration),
    /// The halt override, and whether it ran on a worker.
    Override {
        on_worker: bool,
    },
    GuardDropped,
}

/// The test's end of one `<Gate name="..."/>`.
pub struct Gate {
    commands: Sender<Command>,
    seen: Receiver<Seen>,
    channels: Arc<LeafChannels>,
}

struct LeafChannels {
    commands: Mutex<Receiver<Command>>,
    seen: Sender<Seen>,
    threads: Mutex<Vec<ThreadId>>,
}

struct Leaf {
    channels: Arc<LeafChannels>,
    input: Input<i64>,
    output: Output<i64>,
    interruptible: bool,
}

impl Gate {
    pub fn command(&self, command: Command) {
        self.commands.send(command).unwrap();
    }

    #[track_caller]
    pub fn next(&self) -> Seen {
        self.seen.recv_timeout(WATCHDOG).expect("the leaf did nothing")
    }

    /// Waits for the body to start, and returns its input.
    #[track_caller]
    pub fn started(&self) -> i64 {
        loop {
            if let Seen::Started { input, .. } = self.next() {
                return input;
            }
        }
    }

    pub fn so_far(&self) -> Vec<Seen> {
        self.seen.try_iter().collect()
    }

    /// The thread of each body so far.
    pub fn threads(&self) -> Vec<ThreadId> {
        self.channels.threads.lock().clone()
    }
}

/// Registers `Gate`, and `Call`, which is the same but cannot be interrupted.
pub fn gates<const N: usize>(registry: &mut Registry, names: [&'static str; N]) -> [Gate; N] {
    let gates = names.map(|_| {
        let ((commands, leaf_commands), (leaf_seen, seen)) = (channel(), channel());
        let channels =
            LeafChannels { commands: Mutex::new(leaf_commands), seen: leaf_seen, threads: Mutex::default() };
        Gate { commands, seen, channels: Arc::new(channels) }
    });
    for (id, interruptible) in [("Gate", true), ("Call", false)] {
        let all: HashMap<_, _> =
            names.into_iter().zip(gates.iter().map(|gate| gate.channels.clone())).collect();
        registry.threaded(id, move |ports| {
            let (input, output) = (ports.input_or("in", 0), ports.output("out"));
            Ok(Leaf { channels: all[ports.text("name").unwrap()].clone(), input, output, interruptible })
        });
    }
    gates
}

impl Leaf {
    fn report(&self, seen: Seen) {
        let _ = self.channels.seen.send(seen);
    }
}

struct Guard<'a>(&'a Leaf);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.report(Seen::GuardDropped);
    }
}

impl ThreadedAction for Leaf {
    fn run(&self, job: &mut Job) -> Outcome {
        self.channels.threads.lock().push(thread::current().id());
        self.report(Seen::Started { input: job.get(&self.input)?, detached: job.is_detached() });
        loop {
            let command = self.channels.commands.lock().recv()?;
            match command {
                Command::Post(value) => {
                    job.set(&self.output, value);
                    self.report(Seen::Posted);
                }
                Command::Return(status) => return Ok(status),
                Command::Fail => bail!("the gripper jammed"),
                Command::Panic => {
                    let _guard = Guard(self);
                    panic!("index out of range");
                }
                Command::TimeOut => {
                    let waited = job.wait_until(Duration::from_millis(1), || None::<()>);
                    return Ok(waited.is_ok().into());
                }
                Command::AwaitHalt => job.wait_until(None, || None)?,
                Command::AwaitHaltSliced => job.wait_sliced(WATCHDOG, |slice| {
                    self.report(Seen::Slice(slice));
                    thread::sleep(slice);
                    None
                })?,
            }
        }
    }

    fn halt(&self) {
        self.report(Seen::Override { on_worker: thread::current().name() == Some("bt-worker") });
    }

    fn is_interruptible(&self) -> bool {
        self.interruptible
    }
}
