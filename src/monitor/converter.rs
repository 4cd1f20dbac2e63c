//! Turns the batches of one run into records.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use compact_str::CompactString;
use foldhash::HashMap;
use serde_json::Value as Json;

use super::queue::{Batch, FullState, StreamedRun};
use super::summary::{clip, summarise};
use super::{Change, EntryWrite, Event, Failure, NodeMark, RunInfo, Sink, Snapshot, StreamStep, TreeState};
use crate::engine::blackboard::Slot;
use crate::engine::tree::{Outline, Status};
use crate::model::value::Value;

/// The maximum number of characters of a node's reason that are kept.
const MAX_REASON_CHARS: usize = 1000;

type SlotNames = HashMap<Slot, (u32, CompactString)>;

/// One run, on the stream's thread.
pub(super) struct RunConverter {
    pub run: Arc<StreamedRun>,
    pub now: Snapshot,
    /// Whether `now` is from before the first reader joined.
    pub is_outdated: bool,
    names: SlotNames,
}

impl RunConverter {
    pub fn new(run: Arc<StreamedRun>, outline: &Outline) -> Self {
        let id = humantime::format_rfc3339_micros(run.real).to_string();
        let info = RunInfo::new(id, run.stamp.as_nanos() as u64, outline);
        let now = Snapshot::new(RunInfo { background: run.is_background, ..info });
        Self { run, now, is_outdated: false, names: SlotNames::default() }
    }

    /// Tells the tick thread whether to record the run.
    pub fn set_wanted(&mut self, is_wanted: bool) {
        if is_wanted && !self.run.is_wanted.load(Ordering::Relaxed) {
            self.is_outdated = true;
            self.run.needs_full_state.store(true, Ordering::Relaxed);
        }
        self.run.is_wanted.store(is_wanted, Ordering::Release);
    }

    /// Passes the records of `batch` to the sinks. Returns its buffer of events, if that is worth using again.
    pub fn convert(&mut self, batch: Batch, sinks: &mut [Box<dyn Sink>]) -> Option<Vec<Event>> {
        let Batch { time, phase, names, full_state, mut events, outcome, .. } = batch;
        let time_ns = time.as_nanos() as u64;
        self.names.extend(names.into_iter().map(|(slot, scope, key)| (slot, (scope.index() as u32, key))));
        if let Some(full_state) = full_state {
            let state = TreeState { time_ns, phase: phase.name().into(), ..TreeState::default() };
            self.restart(&full_state, state);
            sinks.iter_mut().for_each(|sink| sink.snapshot(&self.now));
        }
        let now = &mut self.now;
        let mut changes: Vec<_> = events.drain(..).map(|event| change(event, &self.names)).collect();
        // One very large tick may have left the buffer oversized.
        let is_reusable = (1..(4 * changes.len()).max(1 << 16)).contains(&events.capacity());
        changes.extend((now.state.phase != phase.name()).then(|| Change::Phase(phase.name().into())));
        changes.extend(outcome.map(|mut outcome| {
            if let Some((_, message)) = &mut outcome.origin {
                *message = clip(message, MAX_REASON_CHARS);
            }
            outcome.reason = clip(&outcome.reason, 4 * MAX_REASON_CHARS);
            Change::End(outcome)
        }));
        if !changes.is_empty() {
            let step = StreamStep { seq: now.state.seq + 1, time_ns, changes };
            now.state.advance(&step);
            sinks.iter_mut().for_each(|sink| sink.step(&step, now));
        }
        is_reusable.then_some(events)
    }

    fn restart(&mut self, full_state: &FullState, mut state: TreeState) {
        let now = &mut self.now;
        if now.state.lost == 0 && full_state.lost > 0 {
            log::warn!("Events of `{}` are being lost: recording or publishing cannot keep up", now.run.tree);
        }
        (state.seq, state.lost) = (now.state.seq + 1, full_state.lost);
        state.marks = full_state.statuses.iter().map(|status| NodeMark::Idle.then(*status)).collect();
        full_state
            .entries
            .iter()
            .for_each(|(slot, value)| state.write(&entry(*slot, Some(value), &self.names)));
        (now.state, self.is_outdated) = (state, false);
    }
}

fn change(event: Event, names: &SlotNames) -> Change {
    match event {
        Event::Transition { node, status, cause } => {
            let (cause, node) = (cause.unwrap_or(node).index() as u32, node.index() as u32);
            match status {
                Status::Running => Change::Running(node),
                Status::Success => Change::Success(node),
                Status::Failure => Change::Failure(Failure { node, cause }),
                Status::Idle | Status::Skipped => Change::Idle(node),
            }
        }
        Event::Write { slot, value } => Change::Write(Box::new(entry(slot, value.as_ref(), names))),
        Event::Reason { node, text } => {
            Change::Reason { node: node.index() as u32, text: clip(&text, MAX_REASON_CHARS).into() }
        }
    }
}

fn entry(slot: Slot, value: Option<&Value>, names: &SlotNames) -> EntryWrite {
    let (scope, key) = names[&slot].clone();
    EntryWrite { scope, key, value: value.map_or(Json::Null, summarise) }
}
