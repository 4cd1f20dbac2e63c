//! The requests that wait for resources, in the order in which they may start.

use std::cmp::Reverse;
use std::collections::BTreeMap;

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
        Self { id, resources: request.resources(), request, is_paused: false, progress: None }
    }

    pub fn rank(&self, kind: WaitKind) -> Rank {
        Rank { priority: Reverse(self.request.priority), kind, id: self.id }
    }

    fn bytes(&self) -> usize {
        self.request.bytes + NODE_BYTES * self.request.tree.outline().nodes().len()
    }
}

/// Only the first of a lane can be the next to start, so the work for each request does not grow with their number.
/// The calls of a run have lanes of their own, by its number.
type LaneKey = (Resources, WaitKind, Option<u64>);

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
        let lane =
            (candidate.resources.clone(), kind, candidate.request.parent.as_ref().map(RunHandle::number));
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

    pub fn get_mut(&mut self, id: RunId) -> Option<&mut Candidate> {
        let (key, rank) = self.places.get(&id)?;
        self.lanes.get_mut(key)?.get_mut(rank)
    }

    /// The first request of each lane, in order.
    pub fn heads(&self) -> Vec<(Rank, &Candidate)> {
        let heads = self.lanes.values().filter_map(BTreeMap::first_key_value);
        let mut heads: Vec<_> = heads.map(|(rank, candidate)| (*rank, candidate)).collect();
        heads.sort_by_key(|(rank, _)| *rank);
        heads
    }

    /// The calls that runs have made, and that wait.
    pub fn calls_of_runs(&self) -> impl Iterator<Item = &Candidate> {
        let lanes = self.lanes.iter().filter(|((.., parent), _)| parent.is_some());
        lanes.flat_map(|(_, lane)| lane.values())
    }

    /// Every request, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Candidate> {
        self.lanes.values().flat_map(BTreeMap::values)
    }
}
