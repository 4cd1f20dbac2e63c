//! When transforms arrive, so that a stamp in the future neither hides newer ones nor keeps a frame fresh.

use std::time::Duration;

use anyhow::Result;

use super::HISTORY;
use super::buffer::{FrameId, Nanos, TfBuffer, nanos};
use crate::model::geometry::Isometry;

/// How far ahead a publisher such as AMCL may stamp on purpose. A stamp beyond it is from a wrong clock.
const MAX_LEAD: Nanos = 2_000_000_000;

/// The arrival of a frame's last transform, on the trees' clock.
#[derive(Clone, Copy)]
pub(super) struct TfArrival {
    at: Nanos,
    /// When the next is to be expected.
    next_due: Nanos,
    /// Whether it was more than [`MAX_LEAD`] ahead.
    is_far_ahead: bool,
}

impl TfArrival {
    pub fn new(stamp: Nanos, at: Nanos, previous: Option<Self>) -> Self {
        let is_far_ahead = stamp > at + MAX_LEAD;
        let first_period = if is_far_ahead { 0 } else { MAX_LEAD };
        let period = previous.map_or(first_period, |previous| at.saturating_sub(previous.at));
        Self { at, next_due: at + period.min(MAX_LEAD), is_far_ahead }
    }
}

impl TfBuffer {
    /// Inserts a transform that has arrived `now`. It replaces those with a later stamp that is still in the future.
    pub(super) fn insert_received(
        &mut self,
        (parent, child): (&str, &str),
        stamp: Duration,
        pose: Isometry,
        now: Duration,
    ) -> Result<()> {
        let (parent, child) = self.add_frames(parent, child)?;
        let frame = &mut self.frames[child];
        let arrival = TfArrival::new(nanos(stamp), nanos(now), frame.arrival);
        // One that is far ahead is an outlier, unless the next is too.
        if let Some(last) = frame.arrival.as_mut().filter(|last| arrival.is_far_ahead && !last.is_far_ahead) {
            last.is_far_ahead = true;
            return Ok(());
        }
        if stamp + HISTORY >= now {
            while frame.samples.pop_back_if(|later| later.stamp > nanos(stamp.max(now))).is_some() {
                self.samples -= 1;
            }
        }
        self.insert_sample((parent, child), stamp, pose)?;
        self.frames[child].arrival = Some(arrival);
        Ok(())
    }

    /// The oldest frame on the path of the last lookup, and the time from which its age counts.
    ///
    /// That is a frame's newest stamp, but no later than when its next transform was due. A frame that is
    /// ahead of the `slowest` on purpose counts until its stamp.
    pub(super) fn oldest_on_path(&self, slowest: FrameId) -> Option<(Nanos, FrameId)> {
        let age_start = |id: FrameId| {
            let (frame, newest) = (&self.frames[id], self.frames[id].newest_nanos()?);
            let arrival = frame.arrival.filter(|arrival| id == slowest || newest > arrival.at + MAX_LEAD);
            Some((arrival.map_or(newest, |arrival| newest.min(arrival.next_due)), id))
        };
        self.on_path().filter_map(age_start).min()
    }
}
