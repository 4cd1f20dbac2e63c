//! The publisher that plays the TF frames of a scenario.
//!
//! A frame that changes is published all the time. So whenever the clock has moved, this sends what a
//! steady publisher would have sent meanwhile, as far as the node still keeps that.

use std::time::Duration;

use super::servers::{PEER, lazy};
use crate::comms::tf::{HISTORY, MIN_LATENCY};
use crate::comms::transport::{Address, MessageInfo, PublisherInfo, Qos, TopicEvent};
use crate::model::geometry::{GeometryKind, Isometry};
use crate::model::value::{Record, Value};
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, SimEvent, SimTransport};

/// The [group](Address::group) of the TF leaves, which no other leaf has.
pub(super) const TF_GROUP: usize = usize::MAX;
/// The longest time between two transforms of a frame.
const PERIOD: Duration = Duration::from_millis(100);
const MOMENT: Duration = Duration::from_nanos(1);

/// A TF frame, as a scenario gives it.
#[derive(Clone, Debug)]
pub(crate) struct MockFrame {
    pub name: String,
    pub is_static: bool,
    /// In the order of their times. A static frame has one.
    pub poses: Vec<MockPose>,
}

/// Where a frame is, from a time until that of its next pose.
#[derive(Clone, Debug)]
pub(crate) struct MockPose {
    pub at: Duration,
    pub parent: String,
    /// `None` if nothing is published.
    pub pose: Option<Isometry>,
}

#[derive(Default)]
pub(super) struct FramePublisher {
    pub frames: Vec<MockFrame>,
    /// The types of leaf that look up these frames.
    pub leaf_types: Vec<&'static str>,
    /// The node's subscriptions. The latched one is that of the static frames.
    channels: Vec<(ChannelId, Qos)>,
    /// The stamp of time zero.
    epoch: Duration,
    /// The time up to which the frames that change have been published.
    published: Option<Duration>,
}

impl FramePublisher {
    /// Takes what the node has done, and returns true, if the channel is one of TF.
    pub fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: &Outgoing) -> bool {
        match outgoing {
            Outgoing::Open(ChannelKind::Subscription(qos), address) if address.group == TF_GROUP => {
                self.connect(transport, (channel, *qos), address);
                true
            }
            Outgoing::Close => self.channels.extract_if(.., |(other, _)| *other == channel).count() > 0,
            _ => false,
        }
    }

    /// Publishes the frames that change, up to the present. Returns whether one has taken a new pose.
    pub fn publish_due(&mut self, transport: &SimTransport) -> bool {
        let Some(channel) = self.channels.iter().find(|(_, qos)| !qos.latched).copied() else { return false };
        let now = transport.now();
        let (has_changed, from) =
            (self.next_change().is_some_and(|at| at <= now), self.published.replace(now));
        let from = from.map_or(Duration::ZERO, |time| time + MOMENT);
        let moving = self.frames.iter().filter(|frame| !frame.is_static);
        let transforms = moving.flat_map(|frame| frame.transforms(from, now, self.epoch)).collect();
        publish(transport, channel, transforms);
        has_changed
    }

    /// When a frame next takes a new pose.
    pub fn next_change(&self) -> Option<Duration> {
        let published = self.published?;
        let next = |frame: &MockFrame| Some(frame.poses.get(frame.count_until(published))?.at);
        self.frames.iter().filter_map(next).min().filter(|_| !self.channels.is_empty())
    }

    fn connect(&mut self, transport: &SimTransport, (channel, qos): (ChannelId, Qos), address: &Address) {
        self.channels.push((channel, qos));
        if !self.frames.is_empty() {
            let publisher = PublisherInfo { id: PEER, type_name: address.type_name.clone(), qos };
            transport.deliver(channel, SimEvent::Topic(TopicEvent::Graph(vec![publisher])));
        }
        if qos.latched {
            let fixed = self.frames.iter().filter(|frame| frame.is_static);
            let transforms = fixed.filter_map(|frame| frame.transform(&frame.poses[0], Duration::ZERO));
            publish(transport, (channel, qos), transforms.collect());
        } else {
            (self.epoch, self.published) = (transport.stamp().saturating_sub(transport.now()), None);
            self.publish_due(transport);
        }
    }
}

impl MockFrame {
    /// How many of its poses have begun by `time`.
    fn count_until(&self, time: Duration) -> usize {
        self.poses.partition_point(|pose| pose.at <= time)
    }

    /// What is published from `from` to `now`: each pose at its first and last moment, and steadily between.
    fn transforms(&self, from: Duration, now: Duration, epoch: Duration) -> impl Iterator<Item = Value> {
        (self.count_until(from).saturating_sub(1)..self.count_until(now)).flat_map(move |index| {
            let pose = &self.poses[index];
            let end = self.poses.get(index + 1).map_or(now, |next| now.min(next.at - MOMENT));
            // A pose that goes on has just been published.
            let start = if pose.at < from { from + PERIOD } else { pose.at };
            let steady = std::iter::successors(Some(start.max(end.saturating_sub(HISTORY))), |time| {
                Some(*time + PERIOD)
            });
            let times = steady.take_while(move |time| *time < end).chain((from <= end).then_some(end));
            times.filter_map(move |time| self.transform(pose, stamp(epoch + time)))
        })
    }

    fn transform(&self, pose: &MockPose, stamp: Duration) -> Option<Value> {
        Some(GeometryKind::Transform.stamped(pose.pose?, stamp, &pose.parent, &self.name))
    }
}

/// The stamp of a transform that arrives at `time`. It lags, as on a robot. It is never zero, which means the latest.
fn stamp(time: Duration) -> Duration {
    time.saturating_sub(MIN_LATENCY).max(MOMENT)
}

fn publish(transport: &SimTransport, (channel, qos): (ChannelId, Qos), transforms: Vec<Value>) {
    if !transforms.is_empty() {
        let (info, message) =
            (MessageInfo::new(PEER, Duration::ZERO), Record::map([("transforms", transforms.into())]));
        transport.deliver(channel, SimEvent::Topic(TopicEvent::Message(info, qos, lazy(message.into()))));
    }
}
