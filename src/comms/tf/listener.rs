//! What the TF leaves of all trees share: the two subscriptions, and the frames that they have received.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::frames::KnownFrames;
use super::subscription::TfSubscription;
use super::{HISTORY, MIN_LATENCY, TfProblem};
use crate::comms::RosError;
use crate::comms::context::CommsContext;
use crate::comms::transport::Address;
use crate::model::diagnostic::did_you_mean;
use crate::model::geometry::{Isometry, frame_name};

/// It subscribes when it is opened, and until it is dropped.
pub struct TfListener {
    context: Arc<CommsContext>,
    frames: Arc<Mutex<KnownFrames>>,
    /// In the order of [`TOPICS`](super::TOPICS).
    topics: [Arc<TfSubscription>; 2],
}

/// Asks for the pose of the source frame in the target frame.
#[derive(Clone, Debug, PartialEq)]
pub struct TfQuery {
    /// The target and the source, as they are written.
    pub frames: [Arc<str>; 2],
    /// `None` is the latest time that all frames between the two have reached.
    pub time: Option<Duration>,
    /// How long ago that latest time may be.
    pub max_age: Option<Duration>,
    /// Whether a static frame counts only while its publisher is there.
    pub require_publisher: bool,
    /// Whether a frame must be known for a lookup from it to itself. In tf2 it need not be.
    pub require_known: bool,
}

/// The answer to a [`TfQuery`].
#[derive(Clone, Copy, Debug)]
pub struct TfResult {
    pub pose: Isometry,
    /// The time that it is for. It is zero, for any time, if none was asked for and no frame changes.
    pub stamp: Duration,
    /// How soon the same query may fail only because time has passed.
    pub expires_in: Option<Duration>,
}

impl TfQuery {
    pub fn target(&self) -> &str {
        frame_name(self.frames[0].trim())
    }

    pub fn source(&self) -> &str {
        frame_name(self.frames[1].trim())
    }
}

impl TfListener {
    pub(in crate::comms) fn new(context: &Arc<CommsContext>, [moving, fixed]: [Address; 2]) -> Self {
        let frames = Arc::default();
        let topics = [(moving, false), (fixed, true)]
            .map(|(address, is_static)| TfSubscription::new(context, &frames, address, is_static));
        Self { context: context.clone(), frames, topics }
    }

    /// Subscribes, unless it has. This does not wait.
    pub fn open(&self) {
        self.topics.iter().for_each(TfSubscription::open);
    }

    /// Whether it is so new that a publisher may not have found it yet. This becomes false in bounded time.
    pub fn is_discovering(&self) -> bool {
        let [(opened_at, first), (_, second)] = self.topics.each_ref().map(|topic| topic.discovery());
        let (now, discovery) = (self.context.steady.now(), self.context.transport.discovery_time());
        !discovery.is_zero()
            && now < opened_at + self.context.server_timeout()
            && first.max(second).is_none_or(|found_at| now < found_at + discovery)
    }

    /// How long it is until a transform with this stamp can have arrived.
    pub fn time_until(&self, stamp: Duration) -> Duration {
        (stamp + MIN_LATENCY).saturating_sub(self.context.tree_clock.stamp())
    }

    /// Answers from what has been received. It neither waits nor allocates.
    pub fn lookup(&self, query: &TfQuery) -> Result<TfResult, TfProblem> {
        let mut frames = self.frames.lock();
        let (now, buffer) = (frames.read_clock(&self.context).unwrap_or_default(), &mut frames.buffer);
        if query.require_known && query.target() == query.source() && !buffer.ids.contains_key(query.target())
        {
            return Err(TfProblem::Missing { is_target: true });
        }
        let max_age = query.max_age.filter(|_| query.time.is_none());
        let is_too_old = |stamp: Duration| max_age.is_some_and(|limit| now.saturating_sub(stamp) > limit);
        let answer =
            buffer.lookup(query.target(), query.source(), query.time).map_err(|problem| match problem {
                TfProblem::NoCommonTime { frame, stamp, .. } if is_too_old(stamp) => {
                    TfProblem::TooOld { frame }
                }
                other => other,
            })?;
        if let Some(id) = buffer.cycle_on_path() {
            return Err(TfProblem::Cycle { frame: buffer.name(id) });
        }
        if let Some(id) = answer.abandoned.filter(|_| query.require_publisher) {
            return Err(TfProblem::PublisherGone { frame: buffer.name(id) });
        }
        let Some((newest, slowest)) = answer.slowest else {
            return Ok(TfResult {
                pose: answer.pose,
                stamp: query.time.unwrap_or_default(),
                expires_in: None,
            });
        };
        let (age_start, oldest) = buffer.oldest_on_path(slowest).unwrap_or((newest, slowest));
        let [newest, age_start] = [newest, age_start].map(Duration::from_nanos);
        if is_too_old(age_start) {
            return Err(TfProblem::TooOld { frame: buffer.name(oldest) });
        }
        let stamp = query.time.unwrap_or(newest);
        let limits = [max_age.map(|age| age_start.saturating_add(age)), Some(stamp.saturating_add(HISTORY))];
        let expires_in = limits.into_iter().filter_map(|limit| limit?.checked_sub(now)).min();
        Ok(TfResult { pose: answer.pose, stamp, expires_in })
    }

    /// Changes when [`TfListener::describe`] may have more to say of the same problem.
    pub fn revision(&self) -> (u64, usize) {
        let frames = self.frames.lock();
        (frames.revision, frames.buffer.ids.len())
    }

    /// The error for a problem, with its likely cause.
    pub fn describe(&self, query: &TfQuery, problem: &TfProblem) -> RosError {
        let (silence, blamed) = (self.topics[0].silence(), problem.frames(query));
        let frames = self.frames.lock();
        let refusal = |reason| format!("a {reason}");
        let mut cause = blamed.iter().find_map(|frame| frames.refusal(frame)).map(refusal);
        if matches!(problem, TfProblem::Missing { .. }) && cause.is_none() {
            let mut names: Vec<_> = frames.buffer.ids.keys().map(|name| &**name).collect();
            names.sort_unstable();
            cause = did_you_mean(blamed[0], names)
                .or_else(|| frames.any_refusal().map(refusal))
                .or(silence)
                .or_else(|| frames.buffer.ids.is_empty().then(|| "no frame is known".into()));
        }
        let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
        problem.code().because(format!("{}{cause}", problem.sentence(query)))
    }
}
