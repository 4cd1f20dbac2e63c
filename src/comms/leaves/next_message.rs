//! `NextMessage`. A message leaves the queue only in the tick that outputs it, so a halt loses none.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::named_entity::declare_known;
use super::ports::{TimeoutPort, TopicPorts, fixed, nonzero};
use super::run_topics::{BufferOptions, BufferedTopic, RunTopics};
use super::wait_timeout::WaitTimeout;
use crate::comms::topic::DEPTH;
use crate::comms::transport::Qos;
use crate::comms::{Comms, RosError};
use crate::engine::tree::{AttemptOutput, Behavior, Board, Ports, Stateful, StatefulAction, Status};
use crate::model::saved_state::SavedState;

const MAX_DEPTH: usize = 100_000;

struct NextMessage {
    ports: TopicPorts,
    message: AttemptOutput,
    timeout_port: TimeoutPort,
    options: BufferOptions,
    topics: Arc<RunTopics>,
    /// The name that was used last, and its topic.
    topic: Option<(Arc<str>, Arc<BufferedTopic>)>,
    timeout: WaitTimeout,
}

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let declared = TopicPorts::declare(ports, comms);
    let message = AttemptOutput::new(&ports.typed_output("message", &declared.interface.parts[0]));
    let timeout_port = ports.optional("timeout_ms");
    let depth = usize::try_from(fixed(ports, "depth", DEPTH as i64)).unwrap_or(0);
    ports.describe("How many messages may wait; one more drops the oldest, and the leaf fails with overflow");
    if !(1..=MAX_DEPTH).contains(&depth) {
        ports.error("depth", format!("it must be from 1 to {MAX_DEPTH}"));
    }
    let options = BufferOptions {
        comms: comms.clone(),
        type_name: declared.interface.name.clone(),
        qos: declared.qos.unwrap_or(Qos::reliable(DEPTH)),
        depth: depth.clamp(1, MAX_DEPTH),
    };
    let topics = ports.shared::<RunTopics>();
    let topic =
        declare_known(ports, declared.naming(), |name| topics.declare(name, &options), |it| &it.address);
    if let Some((_, topic)) = &topic {
        ports.connect(topic.clone());
    }
    let timeout = WaitTimeout { since: None, timeout: None };
    let leaf = NextMessage { ports: declared, message, timeout_port, options, topics, topic, timeout };
    Ok(Box::new(Stateful::new(leaf)))
}

impl NextMessage {
    fn open_and_take(&mut self, board: &mut Board) -> Result<Status> {
        let name = board.get(&self.ports.name)?;
        if self.topic.as_ref().is_none_or(|(last, _)| *last != name) {
            match self.topics.find(&name, &self.options) {
                Ok(topic) => self.topic = Some((name, topic)),
                Err(error) => return self.fail(board, RosError::from_any(error)),
            }
        }
        self.running(board)
    }

    fn fail(&mut self, board: &mut Board, error: RosError) -> Result<Status> {
        self.halt(board);
        self.ports.error.finish_tick(board, Err(error))
    }
}

impl StatefulAction for NextMessage {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        self.timeout = WaitTimeout { since: None, timeout: nonzero(board.get(&self.timeout_port)?) };
        self.open_and_take(board)
    }

    fn running(&mut self, board: &mut Board) -> Result<Status> {
        // After a restart, a topic whose name is from an entry has to be found again.
        let Some((_, topic)) = &self.topic else { return self.open_and_take(board) };
        // The next tick gets another message, even if that looks the same.
        let taken = topic.queue().take().inspect(|_| board.wake_at(Duration::ZERO));
        match taken.or_else(|| self.timeout.error(topic.cache(), board).map(Err)) {
            None => Ok(Status::Running),
            Some(Err(error)) => self.fail(board, error),
            Some(Ok(message)) => {
                board.note_effect();
                self.message.write(board, message)?;
                self.ports.error.finish_tick(board, Ok(()))
            }
        }
    }

    fn halt(&mut self, board: &mut Board) {
        self.message.retract(board);
    }

    fn keep_state(&mut self, state: &mut SavedState) {
        self.message.keep_state(state);
        state.keep(&mut self.timeout.since);
        state.keep(&mut self.timeout.timeout);
    }

    fn survives_pause(&self) -> bool {
        true
    }
}
