//! Reassembles the stream from the messages of its topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use super::broadcast::StepBatch;
use super::{RunInfo, Snapshot, StreamRecord, StreamStep, StreamTopic};

/// The maximum number of changes that a reader keeps while it waits for snapshots.
const MAX_BACKLOG: usize = 1_000_000;

/// Puts each run's snapshots and steps in order, in whatever order they arrive.
#[derive(Default)]
pub struct StreamReader {
    /// By its ID: a run, and the `seq` of its last record.
    runs: HashMap<String, (Arc<RunInfo>, u64)>,
    backlog: BTreeMap<(String, u64), StreamStep>,
    backlog_changes: usize,
}

impl StreamReader {
    /// Handles one message, and calls `each` with every record that is now next in its run, after checking it.
    pub fn receive(
        &mut self,
        topic: StreamTopic,
        json: &str,
        mut each: impl FnMut(&Arc<RunInfo>, StreamRecord),
    ) -> Result<()> {
        let id = match topic {
            StreamTopic::Heartbeat => return Ok(()),
            StreamTopic::Events => {
                let StepBatch::<StreamStep> { run, steps } = serde_json::from_str(json)?;
                self.backlog_changes += steps.iter().map(|step| step.changes.len()).sum::<usize>();
                self.backlog.extend(steps.into_iter().map(|step| ((run.clone(), step.seq), step)));
                run
            }
            StreamTopic::Snapshot => {
                let next = Snapshot::from_json(json.as_bytes())?;
                let (run, known) = (next.run.clone(), self.runs.get(&next.run.id));
                if !known.is_some_and(|(known, seq)| known.is_same_run(&run) && *seq >= next.state.seq) {
                    self.runs.insert(run.id.clone(), (run.clone(), next.state.seq));
                    each(&run, StreamRecord::Snapshot(next));
                }
                run.id.clone()
            }
        };
        while let Some((run, seq)) = self.runs.get_mut(&id)
            && let Some((_, step)) = self
                .backlog
                .extract_if((id.clone(), 0)..=(id.clone(), seq.saturating_add(1)), |_, _| true)
                .next()
        {
            self.backlog_changes -= step.changes.len();
            if step.seq > *seq {
                step.check(run)?;
                *seq = step.seq;
                each(run, StreamRecord::Step(step));
            }
        }
        while self.backlog_changes > MAX_BACKLOG {
            let oldest = self.backlog.pop_first().map(|(_, step)| step.changes.len());
            self.backlog_changes -= oldest.unwrap_or(self.backlog_changes);
        }
        Ok(())
    }

    /// Frees what it keeps of a run.
    pub fn forget(&mut self, id: &str) {
        self.runs.remove(id);
    }
}
