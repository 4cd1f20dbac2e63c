//! Takes received transforms into the buffer, and keeps out those that are wrong or from another time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::arrival::TfArrival;
use super::buffer::{MAX_NAME_BYTES, StaticOrigin, nanos};
use super::{HISTORY, TfBuffer};
use crate::comms::context::CommsContext;
use crate::model::geometry::{Placement, frame_name, quaternion};
use crate::model::value::Value;

/// How far the square of a quaternion's length may be from 1, as in tf2.
const LENGTH_TOLERANCE: f64 = 0.01;
/// A clock that is set back by less has only been corrected.
const MIN_JUMP: Duration = Duration::from_millis(100);
/// For this long after a jump back, messages from before it may still arrive.
const JUMP_SETTLING: Duration = Duration::from_secs(2);
/// How often a full buffer is searched for frames that are no longer published.
const SWEEP_PERIOD: Duration = Duration::from_secs(1);
/// For how many frames it is remembered why a transform was ignored.
const MAX_REFUSALS: usize = 100;

/// The buffer, and what guards it.
#[derive(Default)]
pub(super) struct KnownFrames {
    pub buffer: TfBuffer,
    /// The trees' clock when it was last read: its time that never goes back, and its stamp.
    last_reading: Option<(Duration, Duration)>,
    /// The length of the last jump back, and the steady time at which it has settled.
    jump: Option<(Duration, Duration)>,
    next_sweep: Duration,
    /// The frames of which a transform has been ignored, each with the reason if that was its last.
    refusals: BTreeMap<String, Option<String>>,
    /// Counts the changes to `refusals`.
    pub revision: u64,
}

impl KnownFrames {
    /// The stamp of the trees' clock, once that has started. If it has jumped back, only the static frames are kept.
    pub fn read_clock(&mut self, context: &CommsContext) -> Option<Duration> {
        let clock = Some(&context.tree_clock).filter(|clock| clock.has_started())?;
        // In this order, time that passes between the readings cannot look like a jump.
        let (before, stamp, after) = (clock.now(), clock.stamp(), clock.now());
        if let Some((then, old_stamp)) = self.last_reading.replace((after, stamp)) {
            let jump = (old_stamp + before.saturating_sub(then)).saturating_sub(stamp);
            if jump >= MIN_JUMP {
                log::warn!("The time has jumped back by {jump:.1?}, so only the static TF frames are kept.");
                self.buffer.forget(|frame| frame.origin.is_none());
                self.jump = Some((jump, context.steady.now() + JUMP_SETTLING));
            }
        } else {
            // These came before the time was known.
            self.buffer.forget(|frame| frame.newest().is_some_and(|newest| newest > stamp + HISTORY));
            for frame in &mut self.buffer.frames {
                frame.arrival = frame.newest_nanos().map(|newest| TfArrival::new(newest, nanos(stamp), None));
            }
        }
        Some(stamp)
    }

    /// Takes a `TFMessage`. Only a static one has an `origin`.
    pub fn receive(&mut self, context: &CommsContext, message: &Value, origin: Option<StaticOrigin>) {
        let Some(Value::List(transforms)) = message.as_record().and_then(|it| it.get("transforms")) else {
            return;
        };
        let (now, steady) = (self.read_clock(context), context.steady.now());
        if self.buffer.is_full() && steady >= self.next_sweep {
            self.next_sweep = steady + SWEEP_PERIOD;
            self.buffer.forget(|frame| match frame.origin {
                Some(origin) => origin.has_lost_publisher,
                None => frame.newest().is_some_and(|newest| Some(newest + HISTORY) < now),
            });
        }
        self.jump.take_if(|(_, settled)| steady >= *settled);
        for transform in transforms.iter() {
            let result = self.insert(transform, origin, now);
            if result.is_err() || !self.refusals.is_empty() {
                self.note(transform, result);
            }
        }
    }

    /// Why the last transform of a frame was ignored, if it was.
    pub fn refusal(&self, frame: &str) -> Option<&str> {
        self.refusals.get(frame)?.as_deref()
    }

    pub fn any_refusal(&self) -> Option<&str> {
        self.refusals.values().find_map(Option::as_deref)
    }

    fn insert(
        &mut self,
        transform: &Value,
        origin: Option<StaticOrigin>,
        now: Option<Duration>,
    ) -> Result<()> {
        let Placement { pose, stamp, frame, child, .. } = Placement::read(transform)?;
        let rotation = || transform.as_record()?.get("transform")?.as_record()?.get("rotation");
        let length = quaternion(rotation().context("it has no rotation")?)?.length();
        ensure!(
            (length * length - 1.0).abs() < LENGTH_TOLERANCE,
            "its quaternion has length {length:.3}, not 1"
        );
        if let Some(origin) = origin {
            return self.buffer.insert_static((frame, child), pose, origin);
        }
        let stamp = stamp.unwrap_or_default();
        if self.jump.zip(now).is_some_and(|((length, _), now)| stamp > now + length / 2) {
            return Ok(());
        }
        let Some(now) = now else { return self.buffer.insert(frame, child, stamp, pose) };
        ensure!(
            stamp <= now + HISTORY,
            "its stamp is more than {HISTORY:?} in the future; check the clocks and `use_sim_time`"
        );
        self.buffer.insert_received((frame, child), stamp, pose, now)
    }

    /// Remembers what became of a transform. The first that is ignored of each frame is logged.
    fn note(&mut self, transform: &Value, result: Result<()>) {
        let child =
            transform.as_record().and_then(|it| it.get("child_frame_id")?.as_str()).map_or("", frame_name);
        let child = &child[..child.floor_char_boundary(MAX_NAME_BYTES)];
        let reason = result.err().map(|error| format!("transform of `{child}` was ignored: {error:#}"));
        let has_room = self.refusals.len() < MAX_REFUSALS;
        match (self.refusals.get_mut(child), reason) {
            (Some(known), reason) if *known != reason => *known = reason,
            (None, Some(reason)) if has_room => {
                log::warn!("A {reason}.");
                self.refusals.insert(child.into(), Some(reason));
            }
            _ => return,
        }
        self.revision += 1;
    }
}
