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

pub enum Order {
    Post(i64),
    Return(Status),
    Fail,
    Panic,
    TimeOut,
    /// Waits in a way that a halt wakes.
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
    orders: Sender<Order>,
    seen: Receiver<Seen>,
    ends: Arc<Ends>,
}

struct Ends {
    orders: Mutex<Receiver<Order>>,
    seen: Sender<Seen>,
    threads: Mutex<Vec<ThreadId>>,
}

struct Leaf {
    ends: Arc<Ends>,
    input: Input<i64>,
    output: Output<i64>,
    interruptible: bool,
}

impl Gate {
    pub fn order(&self, order: Order) {
        self.orders.send(order).unwrap();
    }

    #[track_caller]
    pub fn next(&self) -> Seen {
        self.seen.recv_timeout(WATCHDOG).expect("the leaf did nothing")
    }

    /// Waits for the body to start, and gives its input.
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
        self.ends.threads.lock().clone()
    }
}

/// Registers `Gate`, and `Call`, which is the same but cannot be interrupted.
pub fn gates<const N: usize>(registry: &mut Registry, names: [&'static str; N]) -> [Gate; N] {
    let gates = names.map(|_| {
        let ((orders, their_orders), (their_seen, seen)) = (channel(), channel());
        let ends = Ends { orders: Mutex::new(their_orders), seen: their_seen, threads: Mutex::default() };
        Gate { orders, seen, ends: Arc::new(ends) }
    });
    for (id, interruptible) in [("Gate", true), ("Call", false)] {
        let all: HashMap<_, _> = names.into_iter().zip(gates.iter().map(|gate| gate.ends.clone())).collect();
        registry.threaded(id, move |ports| {
            let (input, output) = (ports.input_or("in", 0), ports.output("out"));
            Ok(Leaf { ends: all[ports.text("name").unwrap()].clone(), input, output, interruptible })
        });
    }
    gates
}

impl Leaf {
    fn tell(&self, seen: Seen) {
        let _ = self.ends.seen.send(seen);
    }
}

struct Guard<'a>(&'a Leaf);

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.0.tell(Seen::GuardDropped);
    }
}

impl ThreadedAction for Leaf {
    fn run(&self, job: &mut Job) -> Outcome {
        self.ends.threads.lock().push(thread::current().id());
        self.tell(Seen::Started { input: job.get(&self.input)?, detached: job.is_detached() });
        loop {
            let order = self.ends.orders.lock().recv()?;
            match order {
                Order::Post(value) => {
                    job.set(&self.output, value);
                    self.tell(Seen::Posted);
                }
                Order::Return(status) => return Ok(status),
                Order::Fail => bail!("the gripper jammed"),
                Order::Panic => {
                    let _guard = Guard(self);
                    panic!("index out of range");
                }
                Order::TimeOut => {
                    let waited = job.wait_until(Duration::from_millis(1), || None::<()>);
                    return Ok(waited.is_ok().into());
                }
                Order::AwaitHalt => job.wait_until(None, || None)?,
                Order::AwaitHaltSliced => job.wait_sliced(WATCHDOG, |slice| {
                    self.tell(Seen::Slice(slice));
                    thread::sleep(slice);
                    None
                })?,
            }
        }
    }

    fn halt(&self) {
        self.tell(Seen::Override { on_worker: thread::current().name() == Some("bt-worker") });
    }

    fn is_interruptible(&self) -> bool {
        self.interruptible
    }
}
