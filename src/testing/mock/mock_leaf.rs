//! The leaf that plays the mock of a leaf or a subtree that does not use ROS.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::inputs::LeafInputs;
use super::leaf::LeafRecord;
use super::{Mock, MockScript, MockSet, ReplyId, SharedMocks};
use crate::engine::tree::{Behavior, Board, NodeState, Output, Ports, Status};
use crate::model::value::Value;

pub(super) struct MockLeaf {
    mock_set: SharedMocks,
    leaf: usize,
    /// Whether the real leaf works on a thread: it starts after the tick, and ends in a later one.
    is_threaded: bool,
    inputs: LeafInputs,
    outputs: Vec<(String, Output<Value>)>,
    active: Option<ActiveCall>,
}

/// A call in progress.
struct ActiveCall {
    reply: ReplyId,
    since: Duration,
    /// Where its mock's cursor was before, and its place among the starts.
    cursor: usize,
    number: u64,
}

impl MockLeaf {
    pub fn new(mock_set: SharedMocks, ports: &mut Ports, mut record: LeafRecord, is_threaded: bool) -> Self {
        let mut mocks = mock_set.lock();
        let fitting = mocks.mocks.iter().filter(|mock| mock.rank(&record.names).is_some());
        let mut written: Vec<_> = fitting.flat_map(Mock::output_ports).map(String::from).collect();
        written.sort();
        written.dedup();
        let mut inputs = LeafInputs::default();
        for given in
            ports.attributes().iter().filter(|given| given.name != "name" && !given.name.starts_with('_'))
        {
            record.output_ports.push(given.name.to_string());
            if !written.iter().any(|port| given.name == port) {
                record.input_ports.push(given.name.to_string());
                inputs.add(ports, &given.name);
            }
        }
        let outputs = written.into_iter().map(|port| (port.clone(), ports.output(&port))).collect();
        let leaf = mocks.add_leaf(record);
        drop(mocks);
        Self { mock_set, leaf, is_threaded, inputs, outputs, active: None }
    }

    fn start(&self, mocks: &mut MockSet, board: &mut Board) -> Result<ActiveCall> {
        let (number, record) = (mocks.history.next_number(), &mut mocks.leaves[self.leaf]);
        ensure!(record.has_mock, "this leaf has no mock; add one");
        record.inputs = record.needs_inputs.then(|| self.inputs.read(board)).transpose()?;
        record.start_number = Some(number);
        let mock = mocks.note_call(self.leaf, None);
        let Some(mock) = mocks.keep_mistake(mock).flatten() else { bail!("its mock has no reply") };
        let cursor = mocks.cursors[mock];
        let reply = match mocks.mocks[mock].script {
            MockScript::Ticks(_) => ReplyId { mock, index: 0 },
            MockScript::Calls(_) => mocks.take_reply(self.leaf, mock).0,
        };
        if mocks.counts_calls(self.leaf, Some(reply)) {
            board.wake_at(Duration::ZERO);
        }
        Ok(ActiveCall { reply, since: board.tick_time(), cursor, number })
    }

    /// Answers one tick of a call.
    fn proceed(&self, active: &ActiveCall, mocks: &mut MockSet, board: &mut Board) -> Result<Status> {
        let (reply, delay) = match &mocks.mocks[active.reply.mock].script {
            MockScript::Calls(replies) => {
                let reply = &replies[active.reply.index];
                (reply, reply.delay.max(Duration::from_nanos(self.is_threaded.into())))
            }
            MockScript::Ticks(letters) => {
                let used = &mut mocks.leaves[self.leaf].letters_used;
                *used += 1;
                (&letters[(*used - 1) % letters.len()], Duration::ZERO)
            }
        };
        if reply.outcome == Status::Running || !board.reached(active.since + delay) {
            return Ok(Status::Running);
        }
        for (port, value) in &reply.outputs {
            let (_, output) = self.outputs.iter().find(|(name, _)| name == port).context("no such output")?;
            board.set(output, value.clone())?;
        }
        mocks.leaves[self.leaf].has_call = false;
        Ok(match reply.outcome {
            Status::Failure => board.fail(reply.error.as_deref().unwrap_or("its mock failed")),
            outcome => outcome,
        })
    }
}

impl Behavior for MockLeaf {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let mocks = &mut *self.mock_set.lock();
        let active = match self.active.take() {
            Some(active) => active,
            None => self.start(mocks, board)?,
        };
        let status = self.proceed(&active, mocks, board)?;
        self.active = (status == Status::Running).then_some(active);
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, board: &mut Board) {
        let Some(active) = self.active.take() else { return };
        let mocks = &mut *self.mock_set.lock();
        if self.is_threaded && active.since == board.tick_time() {
            // A threaded leaf that is started and halted in one tick never runs.
            mocks.history.remove_call(active.number);
            mocks.cursors[active.reply.mock] = active.cursor;
        } else {
            mocks.history.add_halt(&mut mocks.leaves[self.leaf], mocks.transport.now());
        }
    }

    /// As a real action is, it is stopped by a pause, and started again by the resume.
    fn pause(&mut self, _: &mut Board) {
        if self.active.take().is_some() {
            let mocks = &mut *self.mock_set.lock();
            mocks.history.add_halt(&mut mocks.leaves[self.leaf], mocks.transport.now());
        }
    }
}
