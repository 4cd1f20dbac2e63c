//! `WaitForMessage`.

use std::sync::Arc;

use anyhow::Result;

use super::peer::Peer;
use super::topic::{Catch, Hook, listener};
use super::{conclude, nonzero};
use crate::ros::leaves::ports::WaitPorts;
use crate::ros::link::{Code, Link, Listener, Tap};
use crate::threaded::{Interrupted, Job, Outcome, ThreadedAction};
use crate::tree::Ports;

pub(super) struct WaitForMessage {
    ports: WaitPorts,
    listener: Peer<Listener>,
    catch: Arc<Catch>,
}

impl WaitForMessage {
    pub fn new(ports: &mut Ports, link: &Arc<Link>) -> Result<Self> {
        let mut declared = WaitPorts::declare(ports);
        let (listener, catch) =
            (listener(ports, &declared.topic, link)?, Catch::new(declared.until.take(), link));
        Ok(Self { ports: declared, listener, catch })
    }

    fn wait(&self, job: &mut Job) -> Result<()> {
        let listener = self.listener.get(job.get(&self.ports.topic.name)?)?;
        let mut state = self.catch.state.lock();
        (state.caught, state.waker) = (None, job.waker());
        drop(state);
        let hook = Hook::new(&self.catch, &listener);
        // A latched message is how things stand now, so it counts although it came earlier.
        if let Some(heard) = listener.newest().filter(|heard| heard.latched) {
            hook.hear(&heard.message);
        }
        match job.wait_until(nonzero(job.get(&self.ports.timeout)?), || self.catch.state.lock().caught.take())
        {
            Ok(message) => job.set(&self.ports.message, message?),
            Err(Interrupted::TimedOut(waited)) => {
                let silent =
                    listener.newest().is_none().then(|| format!(": {}", listener.silence().reason()));
                let (name, ms) = (listener.name(), waited.as_millis());
                let reason =
                    format!("no such message came on `{name}` in {ms} ms{}", silent.unwrap_or_default());
                return Err(Code::Timeout.because(reason).into());
            }
            Err(halted) => return Err(halted.into()),
        }
        Ok(())
    }
}

impl ThreadedAction for WaitForMessage {
    fn run(&self, job: &mut Job) -> Outcome {
        let result = self.wait(job);
        conclude(job, &self.ports.topic.error, result)
    }
}
