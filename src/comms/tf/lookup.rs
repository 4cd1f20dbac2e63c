//! Finds the path between two frames, and the transform along it.

use std::sync::Arc;
use std::time::Duration;

use super::TfProblem;
use super::buffer::{FrameId, Nanos, TfBuffer, nanos};
use crate::model::geometry::Isometry;

/// The steps from two frames up to their common ancestor: each a frame, and the index of its sample.
#[derive(Default)]
pub(super) struct TfPath {
    from_source: Vec<(FrameId, usize)>,
    from_target: Vec<(FrameId, usize)>,
    /// Numbers the walks, for [`TfFrame::visit`](super::buffer::TfFrame::visit).
    walks: u64,
}

/// What a lookup has found.
#[derive(Clone, Copy, Debug)]
pub struct TfAnswer {
    /// The pose of the source frame in the target frame.
    pub pose: Isometry,
    /// Of the frames on the path that change, the one whose newest transform is the oldest, and that stamp.
    pub(super) slowest: Option<(Nanos, FrameId)>,
    /// A static frame on the path whose publisher has gone.
    pub(super) abandoned: Option<FrameId>,
}

/// Why two frames have no path at a time.
enum NoPath {
    /// The frames at which the walks from the target and from the source ended.
    Apart([FrameId; 2]),
    /// A frame in the cycle.
    Cycle(FrameId),
}

impl TfBuffer {
    /// The pose of `source` in `target` at `time`, or else at the latest time that all frames between them have reached.
    pub fn lookup(
        &mut self,
        target: &str,
        source: &str,
        time: Option<Duration>,
    ) -> Result<TfAnswer, TfProblem> {
        if target == source {
            self.path.from_source.clear();
            self.path.from_target.clear();
            return Ok(TfAnswer { pose: Isometry::IDENTITY, slowest: None, abandoned: None });
        }
        let find = |name, is_target| self.ids.get(name).copied().ok_or(TfProblem::Missing { is_target });
        let ends = (find(target, true)?, find(source, false)?);
        let (time, mut slowest) = (time.map(nanos), None);
        if time.is_none() {
            self.walk(ends, None).map_err(|failure| self.unconnected(failure))?;
            slowest = self.slowest();
        }
        let at = time.or(slowest.map(|(stamp, _)| stamp));
        if at.is_some() {
            self.walk(ends, at).map_err(|failure| self.explain(failure, ends, time))?;
        }
        let mut abandoned = None;
        let mut along = |steps: &[(FrameId, usize)]| {
            let poses = steps.iter().map(|&(id, index)| {
                let frame = &self.frames[id];
                if frame.origin.is_some_and(|origin| origin.has_lost_publisher) {
                    abandoned = Some(id);
                }
                frame.pose_at(index, at)
            });
            poses.reduce(|below, above| above * below)
        };
        let pose = match (along(&self.path.from_target), along(&self.path.from_source)) {
            (Some(target), Some(source)) => target.inverse() * source,
            (Some(target), None) => target.inverse(),
            (None, source) => source.unwrap_or(Isometry::IDENTITY),
        };
        Ok(TfAnswer { pose, slowest: slowest.or_else(|| self.slowest()), abandoned })
    }

    pub(super) fn name(&self, id: FrameId) -> Arc<str> {
        self.frames[id].name.clone()
    }

    /// Fills the path, with the parents that the frames have at `time`, or else their newest.
    fn walk(&mut self, (target, source): (FrameId, FrameId), time: Option<Nanos>) -> Result<(), NoPath> {
        let TfPath { from_source, from_target, walks } = &mut self.path;
        from_source.clear();
        from_target.clear();
        *walks += 2;
        let (first, second, mut id) = (*walks - 1, *walks, source);
        while id != target {
            let frame = &mut self.frames[id];
            if frame.visit.0 == first {
                return Err(NoPath::Cycle(id));
            }
            frame.visit = (first, from_source.len());
            let Some(index) = frame.index_at(time) else { break };
            from_source.push((id, index));
            id = frame.samples[index].parent;
        }
        if id == target {
            return Ok(());
        }
        let (source_top, mut id) = (id, target);
        loop {
            let frame = &mut self.frames[id];
            match std::mem::replace(&mut frame.visit, (second, 0)) {
                (walk, steps) if walk == first => {
                    from_source.truncate(steps);
                    return Ok(());
                }
                (walk, _) if walk == second => return Err(NoPath::Cycle(id)),
                _ => {}
            }
            let index = frame.index_at(time).ok_or(NoPath::Apart([id, source_top]))?;
            from_target.push((id, index));
            id = frame.samples[index].parent;
        }
    }

    /// A frame on the path of the last lookup that is its own ancestor. tf2 answers within a cycle, but
    /// differently in the two directions.
    pub(super) fn cycle_on_path(&self) -> Option<FrameId> {
        let parent = |id: &FrameId| Some(self.frames[*id].samples.back()?.parent);
        let is_own_ancestor = |id: &FrameId| {
            std::iter::successors(parent(id), parent).take(self.frames.len()).any(|above| above == *id)
        };
        // All that is above a frame of a cycle is in the cycle too.
        let tops = [self.path.from_source.last(), self.path.from_target.last()];
        tops.into_iter().flatten().map(|(id, _)| *id).find(is_own_ancestor)
    }

    pub(super) fn on_path(&self) -> impl Iterator<Item = FrameId> {
        self.path.from_source.iter().chain(&self.path.from_target).map(|(id, _)| *id)
    }

    fn slowest(&self) -> Option<(Nanos, FrameId)> {
        self.on_path().filter_map(|id| Some((self.frames[id].newest_nanos()?, id))).min()
    }

    #[cold]
    fn unconnected(&self, failure: NoPath) -> TfProblem {
        match failure {
            NoPath::Apart(roots) => TfProblem::NotConnected { roots: roots.map(|id| self.name(id)) },
            NoPath::Cycle(id) => TfProblem::Cycle { frame: self.name(id) },
        }
    }

    /// Why there is no path at the time that was `asked` for, or else at the latest. It blames a frame
    /// between the two if it can, since a walk may also stop above their common ancestor.
    #[cold]
    fn explain(&mut self, failure: NoPath, ends: (FrameId, FrameId), asked: Option<Nanos>) -> TfProblem {
        let NoPath::Apart(tops) = failure else { return self.unconnected(failure) };
        if let Err(failure) = self.walk(ends, None) {
            return self.unconnected(failure);
        }
        let slowest = self.slowest();
        let time = asked.or(slowest.map(|(stamp, _)| stamp));
        let lacks_time = |id: &FrameId| {
            self.frames[*id].newest_nanos().is_some() && self.frames[*id].index_at(time).is_none()
        };
        let is_behind = |id: &FrameId| self.frames[*id].newest_nanos() < time;
        // A frame that has gone past the time comes first, since no wait can help it.
        let blamed = self.on_path().filter(lacks_time).min_by_key(is_behind);
        let Some(id) = blamed.or(tops.into_iter().find(lacks_time)) else { return self.unconnected(failure) };
        match slowest.filter(|_| asked.is_none()) {
            Some((stamp, slowest)) => TfProblem::NoCommonTime {
                frame: self.name(slowest),
                stamp: Duration::from_nanos(stamp),
                other: self.name(id),
            },
            None if is_behind(&id) => TfProblem::AfterNewest { frame: self.name(id) },
            None => TfProblem::BeforeOldest { frame: self.name(id) },
        }
    }
}
