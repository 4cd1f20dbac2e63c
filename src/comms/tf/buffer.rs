//! The recent transforms of every frame, in bounded memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use foldhash::HashMap;

use super::arrival::TfArrival;
use super::lookup::TfPath;
use crate::comms::transport::MessageInfo;
use crate::model::geometry::Isometry;

/// How far back from its newest transform those of a frame are kept, as in tf2.
pub const HISTORY: Duration = Duration::from_secs(10);
pub(super) const MAX_FRAMES: usize = 10_000;
/// Of all frames together. Beyond it, a frame's history does not grow.
pub(super) const MAX_SAMPLES: usize = 500_000;
pub(super) const MAX_NAME_BYTES: usize = 1000;

/// A forest of frames, in which each frame's parent and pose change with time.
#[derive(Default)]
pub struct TfBuffer {
    pub(super) ids: HashMap<Arc<str>, FrameId>,
    pub(super) frames: Vec<TfFrame>,
    /// The places in `frames` that can be used again.
    free: Vec<FrameId>,
    pub(super) samples: usize,
    /// Kept between lookups, so that they do not allocate.
    pub(super) path: TfPath,
}

pub(super) type FrameId = usize;
/// A stamp, in a form that is quick to compare.
pub(super) type Nanos = u64;

#[derive(Default)]
pub(super) struct TfFrame {
    pub name: Arc<str>,
    /// The oldest first. A root has none, and a static frame has one.
    pub samples: VecDeque<TfSample>,
    /// `None` unless it is static.
    pub origin: Option<StaticOrigin>,
    /// `None` until a transform has arrived at a known time.
    pub arrival: Option<TfArrival>,
    /// The last walk that came through it, and after how many steps.
    pub visit: (u64, usize),
}

#[derive(Clone, Copy)]
pub(super) struct TfSample {
    pub stamp: Nanos,
    pub parent: FrameId,
    pub pose: Isometry,
}

/// The message that gave a static frame.
#[derive(Clone, Copy)]
pub(super) struct StaticOrigin {
    pub info: MessageInfo,
    pub has_lost_publisher: bool,
}

impl TfBuffer {
    /// Adds the pose of `child` in `parent` at a time. It replaces one with the same stamp, or a static one.
    pub fn insert(&mut self, parent: &str, child: &str, stamp: Duration, pose: Isometry) -> Result<()> {
        let frames = self.add_frames(parent, child)?;
        self.insert_sample(frames, stamp, pose)
    }

    pub(super) fn insert_sample(
        &mut self,
        (parent, child): (FrameId, FrameId),
        stamp: Duration,
        pose: Isometry,
    ) -> Result<()> {
        let (stamp, history) = (nanos(stamp), nanos(HISTORY));
        let (frame, sample) = (&mut self.frames[child], TfSample { stamp, parent, pose });
        let (samples, before) = (&mut frame.samples, self.samples);
        let others = before - samples.len();
        if frame.origin.take().is_some() {
            samples.clear();
        }
        let newest = samples.back().map_or(stamp, |newest| newest.stamp.max(stamp));
        ensure!(stamp + history >= newest, "it is more than {HISTORY:?} older than an earlier one");
        let index = match samples.back() {
            Some(last) if last.stamp >= stamp => samples.partition_point(|other| other.stamp < stamp),
            _ => samples.len(),
        };
        match samples.get_mut(index) {
            Some(same) if same.stamp == stamp => *same = sample,
            _ => samples.insert(index, sample),
        }
        // Two are needed to interpolate.
        while samples[0].stamp + history < newest || samples.len() > 2 && others + samples.len() > MAX_SAMPLES
        {
            samples.pop_front();
        }
        if samples.capacity() > 4 * samples.len() {
            samples.shrink_to(2 * samples.len());
        }
        self.samples = others + samples.len();
        Ok(())
    }

    /// Sets the pose of `child` in `parent` for all time, unless another publisher has set it since.
    pub(super) fn insert_static(
        &mut self,
        (parent, child): (&str, &str),
        pose: Isometry,
        origin: StaticOrigin,
    ) -> Result<()> {
        let (parent, child) = self.add_frames(parent, child)?;
        let frame = &mut self.frames[child];
        // Latched messages arrive in any order.
        let is_superseded = frame.origin.is_some_and(|old| {
            !old.has_lost_publisher
                && old.info.publisher != origin.info.publisher
                && (old.info.sent > origin.info.sent || origin.has_lost_publisher)
        });
        if !is_superseded {
            self.samples = self.samples + 1 - frame.samples.len();
            frame.samples = [TfSample { stamp: 0, parent, pose }].into();
            frame.origin = Some(origin);
        }
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        self.ids.len() + 2 > MAX_FRAMES || self.samples >= MAX_SAMPLES
    }

    /// Drops the transforms of the frames that `is_unwanted`, and then the frames that nothing names.
    pub(super) fn forget(&mut self, is_unwanted: impl Fn(&TfFrame) -> bool) {
        let mut is_named = vec![false; self.frames.len()];
        for (id, frame) in self.frames.iter_mut().enumerate() {
            if is_unwanted(frame) {
                self.samples -= std::mem::take(&mut frame.samples).len();
                (frame.origin, frame.arrival) = (None, None);
            }
            for sample in &frame.samples {
                (is_named[id], is_named[sample.parent]) = (true, true);
            }
        }
        self.free.extend(self.ids.extract_if(|_, id| !is_named[*id]).map(|(_, id)| id));
    }

    pub(super) fn add_frames(&mut self, parent: &str, child: &str) -> Result<(FrameId, FrameId)> {
        ensure!(!parent.is_empty(), "its `header.frame_id` is empty");
        ensure!(!child.is_empty(), "its `child_frame_id` is empty");
        ensure!(parent != child, "it is its own parent");
        Ok((self.add_frame(parent)?, self.add_frame(child)?))
    }

    fn add_frame(&mut self, name: &str) -> Result<FrameId> {
        if let Some(id) = self.ids.get(name) {
            return Ok(*id);
        }
        ensure!(name.len() <= MAX_NAME_BYTES, "a frame's name is longer than {MAX_NAME_BYTES} bytes");
        ensure!(self.ids.len() < MAX_FRAMES, "there are already {MAX_FRAMES} frames, which is the limit");
        let id = self.free.pop().unwrap_or_else(|| {
            self.frames.push(TfFrame::default());
            self.frames.len() - 1
        });
        self.frames[id].name = name.into();
        self.ids.insert(self.frames[id].name.clone(), id);
        Ok(id)
    }
}

impl TfFrame {
    /// The stamp of its newest transform, unless it is static or a root.
    pub fn newest(&self) -> Option<Duration> {
        self.newest_nanos().map(Duration::from_nanos)
    }

    #[inline]
    pub fn newest_nanos(&self) -> Option<Nanos> {
        self.samples.back().filter(|_| self.origin.is_none()).map(|sample| sample.stamp)
    }

    /// The index of the last sample up to `time`, or of the newest. `None` if its samples do not reach the time.
    #[inline]
    pub fn index_at(&self, time: Option<Nanos>) -> Option<usize> {
        let (samples, last) = (&self.samples, self.samples.len().checked_sub(1)?);
        let Some(time) = time.filter(|_| self.origin.is_none()) else { return Some(last) };
        let newest = samples[last].stamp;
        if time >= newest {
            return (time == newest).then_some(last);
        }
        // Publishers have a steady rate, so this guess is usually right.
        let oldest = Some(samples[0].stamp).filter(|oldest| *oldest <= time)?;
        let guess = ((time - oldest) * last as u64 / (newest - oldest)) as usize;
        let is_right = samples[guess].stamp <= time && time < samples[guess + 1].stamp;
        Some(if is_right { guess } else { samples.partition_point(|sample| sample.stamp <= time) - 1 })
    }

    /// Its pose at `time`, for which [`TfFrame::index_at`] gave `index`. It keeps a pose until its parent changes.
    #[inline]
    pub fn pose_at(&self, index: usize, time: Option<Nanos>) -> Isometry {
        let before = &self.samples[index];
        match self.samples.get(index + 1).zip(time) {
            Some((after, time)) if time > before.stamp && after.parent == before.parent => {
                let ratio = (time - before.stamp) as f64 / (after.stamp - before.stamp) as f64;
                before.pose.interpolate(after.pose, ratio)
            }
            _ => before.pose,
        }
    }
}

/// The stamp of any message fits.
#[inline]
pub(super) fn nanos(time: Duration) -> Nanos {
    time.as_nanos() as Nanos
}
