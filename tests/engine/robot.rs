//! A runner with many requests, on a fake clock.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use bt_executor::Library;
use bt_executor::runner::{BusyPolicy, Report, Request, RunHandle, RunId, RunSelection, Runner};

use crate::rig::{Rig, WATCHDOG, ms};

pub struct Robot {
    pub runner: Runner,
    pub rig: Rig,
    library: Library,
    /// The origin and the report of each request that has ended.
    pub ends: (Sender<String>, Receiver<String>),
}

impl Robot {
    pub fn new(trees: &str) -> Self {
        let rig = Rig::new();
        let runner = Runner::new(rig.clock.clone(), Arc::new(()), Vec::new()).unwrap();
        Self { runner, rig, library: Library::from_text("runs.xml", trees), ends: channel() }
    }

    pub fn request(&self, origin: &str, tree: &str, policy: BusyPolicy) -> Request {
        let tree = self.library.find(tree, None).unwrap();
        let tree = self.runner.builder(&self.rig.registry, &self.library).build(&tree).unwrap();
        let (sender, name) = (self.ends.0.clone(), origin.to_owned());
        let caller = move |report: &Report| drop(sender.send(format!("{name} {report}")));
        Request { policy, ..Request::new(tree, origin, caller) }
    }

    pub fn start(&self, origin: &str, tree: &str, policy: BusyPolicy, priority: i64) -> RunId {
        self.runner.start(Request { priority, ..self.request(origin, tree, policy) })
    }

    pub fn queue(&self, origin: &str, tree: &str) -> RunId {
        self.start(origin, tree, BusyPolicy::Queue, 0)
    }

    /// Queues a call of `parent`, and returns the handle of its own run.
    pub fn call(&self, parent: Option<&RunHandle>, origin: &str, tree: &str) -> RunHandle {
        let request = Request { parent: parent.cloned(), ..self.request(origin, tree, BusyPolicy::Queue) };
        let handle = request.tree.run().clone();
        self.runner.start(request);
        handle
    }

    pub fn reply(
        &self,
        command: impl FnOnce(Box<dyn FnOnce(Result<String, String>) + Send>),
    ) -> Result<String, String> {
        let (sender, receiver) = channel();
        command(Box::new(move |reply| drop(sender.send(reply))));
        receiver.recv_timeout(WATCHDOG).unwrap()
    }

    pub fn halt(&self, runs: impl Into<RunSelection>) -> Result<String, String> {
        self.reply(|reply| self.runner.halt(runs, reply))
    }

    /// Each run's origin and state, once the tick thread has done what was due.
    pub fn runs(&self) -> String {
        for _ in 0..4 {
            self.halt(Some(RunId::from_number(u64::MAX))).unwrap();
        }
        let runs: Vec<_> =
            self.runner.runs().iter().map(|run| format!("{}:{}", run.origin, run.state())).collect();
        runs.join(" ")
    }

    pub fn next_end(&self) -> String {
        self.ends.1.recv_timeout(WATCHDOG).unwrap()
    }

    /// Lets `count` tick periods pass.
    pub fn periods(&self, count: usize) {
        for _ in 0..count {
            self.runs();
            self.rig.clock.advance(ms(10));
        }
        self.runs();
    }

    /// The value of a `$` entry, or nothing.
    pub fn entry(&self, key: &str) -> String {
        let entries = self.runner.entries().all().into_iter();
        entries.filter(|(name, _)| name == key).map(|(_, value)| value.to_string()).collect()
    }
}
