//! `WaitForMessage`. It starts to listen within its tick, so it hears the answer to a `Publish` just before it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::peer::Peer;
use super::topic::{Catch, Hook, listener};
use super::{conclude_tick, fault, nonzero};
use crate::ros::leaves::ports::WaitPorts;
use crate::ros::link::{Code, Fault, Link, Listener, Tap};
use crate::tree::{Board, Ports, StatefulAction, Status};

pub(super) struct WaitForMessage {
    ports: WaitPorts,
    listener: Peer<Listener>,
    catch: Arc<Catch>,
    wait: Option<Wait>,
}

struct Wait {
    listener: Arc<Listener>,
    _hook: Arc<Hook>,
    since: Duration,
    limit: Option<Duration>,
}

impl WaitForMessage {
    pub fn new(ports: &mut Ports, link: &Arc<Link>) -> Result<Self> {
        let mut declared = WaitPorts::declare(ports);
        let (listener, catch) =
            (listener(ports, &declared.topic, link)?, Catch::new(declared.until.take(), link));
        Ok(Self { ports: declared, listener, catch, wait: None })
    }

    fn end(&mut self, board: &mut Board, result: Result<(), Fault>) -> Result<Status> {
        self.wait = None;
        conclude_tick(board, &self.ports.topic.error, result)
    }
}

impl Wait {
    fn overdue(&self, limit: Duration) -> Fault {
        let silent =
            self.listener.newest().is_none().then(|| format!(": {}", self.listener.silence().reason()));
        let (name, ms) = (self.listener.name(), limit.as_millis());
        Code::Timeout
            .because(format!("no such message came on `{name}` in {ms} ms{}", silent.unwrap_or_default()))
    }
}

impl StatefulAction for WaitForMessage {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        let listener = match self.listener.get(board.get(&self.ports.topic.name)?) {
            Ok(listener) => listener,
            Err(error) => return self.end(board, Err(fault(error))),
        };
        self.catch.take();
        let hook = Hook::new(&self.catch, &listener);
        // A latched message is how things stand now, so it counts although it came earlier.
        if let Some(heard) = listener.newest().filter(|heard| heard.latched) {
            hook.hear(&heard.message);
        }
        let limit = nonzero(board.get(&self.ports.timeout)?);
        self.wait = Some(Wait { listener, _hook: hook, since: board.now(), limit });
        self.running(board)
    }

    fn running(&mut self, board: &mut Board) -> Result<Status> {
        let result = match (self.catch.take(), &self.wait) {
            (Some(Ok(message)), _) => Ok(board.set(&self.ports.message, message)?),
            (Some(Err(fault)), _) => Err(fault),
            (None, Some(wait @ Wait { limit: Some(limit), .. })) if board.reached(wait.since + *limit) => {
                Err(wait.overdue(*limit))
            }
            (None, _) => return Ok(Status::Running),
        };
        self.end(board, result)
    }

    fn halt(&mut self, _: &mut Board) {
        self.wait = None;
    }

    fn survives_pause(&self) -> bool {
        true
    }
}
