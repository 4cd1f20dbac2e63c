//! A real ROS leaf, with what its mock cannot learn or do through the transport.
//!
//! It tells the mocks when the leaf starts and is halted. And no server can make a leaf fail with, say,
//! `unavailable` after just the mock's `delay`. There the server ends the call, and this sets the error code.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::inputs::LeafInputs;
use super::leaf::{LeafNames, LeafRecord, LeafRole};
use super::message_shape::{MessageShape, is_empty_map};
use super::{MockSet, ReplyId, SharedMocks};
use crate::comms::transport::Transport;
use crate::comms::type_name::InterfaceTypes;
use crate::engine::tree::{AttemptOutput, Behavior, Board, Input, NodeState, Output, Ports, Status};
use crate::model::saved_state::SavedState;
use crate::model::value::{Type, Value};
use crate::model::xml::{Direction, NodeModel};

pub(super) struct ObservedLeaf {
    inner: Box<dyn Behavior>,
    mock_set: SharedMocks,
    leaf: usize,
    role: LeafRole,
    /// The port that names its service, action or topic.
    name: Option<Input<Arc<str>>>,
    inputs: LeafInputs,
    error: AttemptOutput,
    /// Its `cache_ms`. With that, it repeats a reply on later ticks.
    cache: Option<Duration>,
    /// Whether its `until` or `latch_if` may give another answer for the same message.
    test_reads_clock: bool,
    /// Whether its `qos` takes only latched publishers.
    is_latched: bool,
    /// The reply that it read last.
    last_read: Option<ReplyId>,
    is_running: bool,
}

impl ObservedLeaf {
    /// `inner` has declared its ports, and uses the group that is the next index of a leaf.
    pub fn new(
        inner: Box<dyn Behavior>,
        mock_set: SharedMocks,
        ports: &mut Ports,
        role: LeafRole,
        model: &NodeModel,
    ) -> Self {
        let mut mocks = mock_set.lock();
        let (mut record, mut inputs) = (LeafRecord::new(LeafNames::of(ports), role), LeafInputs::default());
        let type_name = ports.text("type").unwrap_or_default().trim();
        let parts = match role.peer().map(|(.., kind)| mocks.transport.load_type(type_name, kind)) {
            Some(Ok(InterfaceTypes::Known(parts))) => parts,
            _ => [Type::Any, Type::Any, Type::Any],
        };
        let name = role.peer().map(|(_, port, _)| ports.input(port));
        record.names.ros =
            role.peer().map(|peer| peer.0).zip(name.as_ref().and_then(|name| ports.known(name)));
        for port in &model.ports {
            if port.direction == Direction::Output {
                record.output_ports.push(port.name.to_string());
                continue;
            }
            record.input_ports.push(port.name.to_string());
            match role {
                _ if role.sends() != Some(&port.name) => inputs.add(ports, &port.name),
                // The server is what tells of these.
                LeafRole::ServiceCaller | LeafRole::GoalSender => {}
                _ => inputs.add_message(ports, &port.name, &parts[0]),
            }
        }
        record.sent = MessageShape::new(parts[0].clone(), type_name, None);
        for (port, part) in role.receives() {
            let (ty, entry) = (parts[*part].clone(), ports.typed_output(port, &parts[*part]).slot());
            record.received.push(MessageShape::new(ty, type_name, entry));
        }
        let test = ports.text("until").or(ports.text("latch_if")).filter(|test| !test.trim().is_empty());
        record.topic.has_test = test.is_some();
        let cache = (role == LeafRole::ServiceCaller).then(|| ports.optional::<Duration>("cache_ms"));
        let cache = cache.and_then(|cache| ports.known(&cache)?).filter(|period| !period.is_zero());
        let error: Output<Value> = ports.output("error");
        let (error, leaf) = (AttemptOutput::new(&error).reset_to("".into()), mocks.add_leaf(record));
        drop(mocks);
        let test_reads_clock = test.is_some_and(|test| test.contains("now"));
        let is_latched = ports.text("qos").is_some_and(|qos| qos.contains("latched"));
        Self {
            inner,
            mock_set,
            leaf,
            role,
            name,
            inputs,
            error,
            cache,
            test_reads_clock,
            is_latched,
            last_read: None,
            is_running: false,
        }
    }

    fn note_start(&self, mocks: &mut MockSet, board: &mut Board) -> Result<()> {
        if let Some(((selector, ..), name)) = self.role.peer().zip(self.name.as_ref()) {
            let (name, names) = (board.get(name)?, &mut mocks.leaves[self.leaf].names);
            if names.ros.as_ref().is_none_or(|(_, last)| *last != name) {
                names.ros = Some((selector, name));
                mocks.update_for_name(self.leaf);
            }
        }
        let record = &mut mocks.leaves[self.leaf];
        match &record.names.ros {
            _ if record.has_mock || self.role == LeafRole::Publisher => {}
            // The leaf itself reports a name that is not valid.
            Some(_) if record.full_name().is_none() => {}
            Some((selector, name)) => bail!("the {} `{name}` has no mock; add one", selector.key()),
            None => bail!("this leaf has no mock; add one"),
        }
        record.inputs = record.needs_inputs.then(|| self.inputs.read(board)).transpose()?;
        let entry = record.received.first().and_then(|shape| shape.entry);
        record.entry_value = entry.and_then(|entry| board.blackboard.peek(entry)).cloned();
        (record.start_number, record.has_call) = (Some(mocks.history.next_number()), false);
        record.has_timed_out = false;
        record.scripted_end.take_if(|_| self.cache.is_none());
        Ok(())
    }

    fn publish(&mut self, mocks: &mut MockSet, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let inputs = mocks.leaves[self.leaf].inputs.clone();
        let reply = mocks.choose(self.leaf, inputs.as_ref()).map(|mock| mocks.take_reply(self.leaf, mock).0);
        if mocks.counts_calls(self.leaf, reply) {
            board.wake_at(Duration::ZERO);
        }
        let error = reply.and_then(|reply| self.role.error_of(mocks.reply(reply))).map(String::from);
        let status = match &error {
            Some(error) => self.fail(error, board)?,
            None => self.inner.tick(node, board)?,
        };
        if status == Status::Success || error.is_some() {
            mocks.history.add_call(&mut mocks.leaves[self.leaf], mocks.transport.now(), inputs.as_ref());
        }
        Ok(status)
    }

    fn read(&mut self, mocks: &mut MockSet, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if !mocks.leaves[self.leaf].topic.is_subscribed() {
            // A name from an entry is subscribed to by its first read. Discovery takes no time here.
            board.without_recording(|board| self.inner.tick(node, board))?;
            mocks.transport.clone().flush(mocks);
            if !mocks.leaves[self.leaf].topic.is_subscribed() {
                return self.inner.tick(node, board);
            }
        }
        let reply = mocks.publish_for_read(self.leaf)?;
        // This read may get a message that `latch_if` has held, and only the next one the new reply.
        let is_new = self.last_read.replace(reply) != Some(reply);
        if mocks.counts_calls(self.leaf, Some(reply)) || self.test_reads_clock || is_new {
            board.wake_at(Duration::ZERO);
        }
        match mocks.reply(reply).outcome {
            // The message is sent again before it can get too old.
            Status::Success => board.without_waking(|board| self.inner.tick(node, board)),
            _ => self.inner.tick(node, board),
        }
    }

    fn wait(&mut self, mocks: &mut MockSet, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if self.is_running {
            mocks.continue_wait(self.leaf, self.test_reads_clock);
        } else {
            let status = self.inner.tick(node, board)?;
            if status != Status::Running {
                return Ok(status);
            }
            mocks.transport.clone().flush(mocks);
            let reply = mocks.begin_wait(self.leaf)?;
            if mocks.counts_calls(self.leaf, Some(reply)) {
                board.wake_at(Duration::ZERO);
            }
            // Only a latched message can be there in the tick that starts to listen.
            if !self.is_latched && !mocks.reply(reply).is_latched {
                return Ok(Status::Running);
            }
        }
        if self.test_reads_clock {
            board.wake_at(Duration::ZERO);
        }
        let status = self.inner.tick(node, board)?;
        let status = match mocks.leaves[self.leaf].scripted_end.take().filter(|_| status == Status::Running) {
            None => status,
            Some(end) => {
                self.inner.halt(node, board);
                match end {
                    Ok(()) => self.error.write(board, "".into()).map(|()| Status::Success)?,
                    Err(error) => self.fail(&error, board)?,
                }
            }
        };
        match status {
            Status::Running => mocks.advance_wait(self.leaf),
            _ => mocks.end_wait(self.leaf),
        }
        Ok(status)
    }

    fn take(&mut self, mocks: &mut MockSet, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        if !self.is_running {
            let record = &mut mocks.leaves[self.leaf];
            let inputs = record.inputs.take();
            mocks.history.add_call(record, mocks.transport.now(), inputs.as_ref());
            if mocks.counts_calls(self.leaf, None) {
                board.wake_at(Duration::ZERO);
            }
        }
        let mut status = self.inner.tick(node, board)?;
        if status != Status::Running {
            return Ok(status);
        }
        // A name from an entry has just been subscribed to. Discovery takes no time here.
        mocks.transport.clone().flush(mocks);
        let error = mocks.serve_idle_taker(self.leaf, board)?;
        status = self.inner.tick(node, board)?;
        if status == Status::Running
            && let Some(error) = error.or_else(|| mocks.take_stream_failure(self.leaf, board))
        {
            board.wake_at(Duration::ZERO);
            self.inner.halt(node, board);
            return self.fail(&error, board);
        }
        Ok(status)
    }

    /// Gives up on a goal as its `timeout_ms` would, which cancels it.
    fn time_out(&mut self, mocks: &mut MockSet, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        self.inner.halt(node, board);
        if let Some(entry) = mocks.leaves[self.leaf].received[0].entry {
            board.blackboard.write(entry, mocks.complete(self.leaf, 0, None)?)?;
        }
        self.fail("timeout", board)
    }

    fn fail(&mut self, error: &str, board: &mut Board) -> Result<Status> {
        self.error.write(board, error.into())?;
        Ok(board.fail(&format!("{error}: its mock failed")))
    }

    /// With no answer, the real leaf writes its type's defaults. It has none for a type that is not known.
    fn supply_defaults(&self, mocks: &mut MockSet, board: &mut Board) -> Result<()> {
        let Some(shape) = mocks.leaves[self.leaf].received.first().filter(|_| self.role.sends().is_some())
        else {
            return Ok(());
        };
        match shape.entry.filter(|_| shape.inferred_defaults().is_some()) {
            Some(entry) if board.blackboard.peek(entry).is_some_and(is_empty_map) => {
                board.blackboard.write(entry, mocks.complete(self.leaf, 0, None)?)
            }
            _ => Ok(()),
        }
    }
}

impl Behavior for ObservedLeaf {
    fn tick(&mut self, node: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mock_set = self.mock_set.clone();
        let mocks = &mut *mock_set.lock();
        if let Some(mistake) = &mocks.mistake {
            bail!("{mistake:#}");
        }
        if !self.is_running {
            self.note_start(mocks, board)?;
        }
        mocks.leaves[self.leaf].is_paused = false;
        mocks.count_tick(self.leaf);
        let mut status = match self.role {
            LeafRole::Publisher => self.publish(mocks, node, board)?,
            LeafRole::Reader => self.read(mocks, node, board)?,
            LeafRole::Taker => self.take(mocks, node, board)?,
            LeafRole::Waiter => self.wait(mocks, node, board)?,
            _ if mocks.leaves[self.leaf].has_timed_out => self.time_out(mocks, node, board)?,
            _ if self.cache.is_some_and(|period| mocks.note_idle_renewal(self.leaf, period)) => {
                board.without_waking(|board| self.inner.tick(node, board))?
            }
            _ => self.inner.tick(node, board)?,
        };
        self.is_running = status == Status::Running;
        if self.is_running {
            return Ok(status);
        }
        self.supply_defaults(mocks, board)?;
        let record = &mut mocks.leaves[self.leaf];
        record.has_call = false;
        if let Some(Err(error)) = &record.scripted_end {
            let keeps_status = match status {
                Status::Failure => self.role.can_be_told(error),
                // A message that `latch_if` held is read even after its publisher has gone.
                _ => self.role == LeafRole::Reader,
            };
            if !keeps_status {
                status = self.fail(error, board)?;
            }
        }
        Ok(status)
    }

    fn halt(&mut self, node: &mut NodeState, board: &mut Board) {
        self.inner.halt(node, board);
        self.error.retract(board);
        self.is_running = false;
        let mocks = &mut *self.mock_set.lock();
        mocks.end_wait(self.leaf);
        mocks.history.add_halt(&mut mocks.leaves[self.leaf], mocks.transport.now());
        let supplied = self.supply_defaults(mocks, board);
        mocks.keep_mistake(supplied);
    }

    fn keep_state(&mut self, node: &NodeState, state: &mut SavedState) {
        // A wait has lost its subscription, and so is a new call of its mock.
        let is_running = state.exchange(self.is_running && self.role != LeafRole::Waiter);
        self.is_running |= is_running;
        self.error.keep_state(state);
        self.inner.keep_state(node, state);
    }

    fn prepare_resume(&mut self, board: &Board) -> bool {
        self.inner.prepare_resume(board)
    }

    fn pause(&mut self, board: &mut Board) {
        self.mock_set.lock().leaves[self.leaf].is_paused = true;
        self.inner.pause(board);
    }
}
