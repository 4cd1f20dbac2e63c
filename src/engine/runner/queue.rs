//! The requests that wait for resources, in the order in which they may start.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::durable::RunProgress;
use super::{Request, RunId};
use crate::engine::run_handle::RunHandle;
use crate::model::resources::Resources;

/// The most memory that the waiting requests may hold together.
const MAX_BYTES: usize = 512 << 20;
/// About how much memory a node of a built tree takes.
const NODE_BYTES: usize = 400;

/// A request that the runner has, and that has not begun.
pub(super) struct Candidate {
    pub id: RunId,
    pub request: Request,
    pub resources: Resources,
    /// Whether a pause came while it waited. It then begins paused.
    pub is_paused: bool,
    /// How far it had come before a restart.
    pub progress: Option<Box<RunProgress>>,
    /// Whether that pause was for it alone, or is from a restart. In the queue it then lets the others pass, and does not begin.
    pub is_held: bool,
    /// For a restored one that goes on by itself: until when it waits for its servers, on the steady clock.
    pub resumes_by: Option<Duration>,
}

/// Why a request waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WaitKind {
    /// It takes the place of runs that are ending.
    Successor,
    Queued,
}

/// A place in the queue. The lowest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    pub priority: Reverse<i64>,
    pub kind: WaitKind,
    id: RunId,
}

impl Candidate {
    pub fn new(id: RunId, request: Request) -> Self {
        let (is_paused, is_held, progress, resumes_by) = Default::default();
        Self { id, resources: request.resources(), request, is_paused, is_held, progress, resumes_by }
    }

    pub fn rank(&self, kind: WaitKind) -> Rank {
        Rank { priority: Reverse(self.request.priority), kind, id: self.id }
    }

    fn bytes(&self) -> usize {
        self.request.bytes + NODE_BYTES * self.request.tree.outline().nodes().len()
    }
}

/// Only the first of a lane can be the next to start, so the work for each request does not grow with their number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct LaneKey {
    resources: Resources,
    kind: WaitKind,
    /// The calls of a run have lanes of their own, by its number.
    parent: Option<u64>,
    is_held: bool,
}

#[derive(Default)]
pub(super) struct RunQueue {
    lanes: BTreeMap<LaneKey, BTreeMap<Rank, Candidate>>,
    places: HashMap<RunId, (LaneKey, Rank)>,
    bytes: usize,
}

impl RunQueue {
    /// Why there is no room for `candidate`, if at most `limit` requests may wait.
    pub fn why_full(&self, candidate: &Candidate, limit: usize) -> Option<String> {
        let count = self.places.len();
        match () {
            _ if count >= limit => Some(format!("the queue is full, with {count} requests (`max_queued`)")),
            _ if count > 0 && self.bytes + candidate.bytes() > MAX_BYTES => {
                Some(format!("the queue is full: its {count} requests hold {} MiB", self.bytes >> 20))
            }
            _ => None,
        }
    }

    pub fn push(&mut self, candidate: Candidate, kind: WaitKind) {
        let rank = candidate.rank(kind);
        let lane = LaneKey {
            resources: candidate.resources.clone(),
            kind,
            parent: candidate.request.parent.as_ref().map(RunHandle::number),
            is_held: candidate.is_held && kind == WaitKind::Queued,
        };
        self.bytes += candidate.bytes();
        self.places.insert(candidate.id, (lane.clone(), rank));
        self.lanes.entry(lane).or_default().insert(rank, candidate);
    }

    pub fn remove(&mut self, id: RunId) -> Option<Candidate> {
        let (key, rank) = self.places.remove(&id)?;
        let lane = self.lanes.get_mut(&key)?;
        let candidate = lane.remove(&rank)?;
        if lane.is_empty() {
            self.lanes.remove(&key);
        }
        self.bytes -= candidate.bytes();
        Some(candidate)
    }

    pub fn get(&self, id: RunId) -> Option<&Candidate> {
        let (key, rank) = self.places.get(&id)?;
        self.lanes.get(key)?.get(rank)
    }

    /// Changes a request, which keeps its rank.
    pub fn update<T>(&mut self, id: RunId, change: impl FnOnce(&mut Candidate) -> T) -> Option<T> {
        let (kind, mut candidate) = (self.places.get(&id)?.1.kind, self.remove(id)?);
        let result = change(&mut candidate);
        self.push(candidate, kind);
        Some(result)
    }

    /// The first request of each lane that is not held, in order.
    pub fn heads(&self) -> Vec<(Rank, &Candidate)> {
        let heads =
            self.lanes.iter().filter_map(|(key, lane)| lane.first_key_value().filter(|_| !key.is_held));
        let mut heads: Vec<_> = heads.map(|(rank, candidate)| (*rank, candidate)).collect();
        heads.sort_by_key(|(rank, _)| *rank);
        heads
    }

    /// The calls that runs have made, and that wait.
    pub fn calls_of_runs(&self) -> impl Iterator<Item = &Candidate> {
        let lanes = self.lanes.iter().filter(|(key, _)| key.parent.is_some());
        lanes.flat_map(|(_, lane)| lane.values())
    }

    /// Every request, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Candidate> {
        self.lanes.values().flat_map(BTreeMap::values)
    }
}
