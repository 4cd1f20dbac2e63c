//! Subscriptions and publishers.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use parking_lot::Mutex;

use super::channel::{ChannelHandle, PeerState, RclEntity};
use super::{DISCOVERY, EntityOptions, EventSink, is_news};
use crate::comms::transport::{
    MessageInfo, PublisherChannel, PublisherEvent, PublisherInfo, Qos, TopicEvent,
};
use crate::model::value::Value;
use crate::ros::rcl::{Message, MessageType, Publisher, Subscription, Waitable};

pub(super) struct SubscriptionEntity {
    subscription: Subscription,
    sink: EventSink<TopicEvent>,
    reported: Mutex<Option<Vec<PublisherInfo>>>,
    /// Since the epoch.
    created_at: Duration,
    /// How many messages have been taken since it was last empty or full.
    in_a_row: AtomicUsize,
}

impl SubscriptionEntity {
    pub fn new(
        EntityOptions { node, address, sink, .. }: EntityOptions<TopicEvent>,
        qos: Qos,
    ) -> Result<Self> {
        let subscription =
            Subscription::new(node, &address.name, &MessageType::load(&address.type_name)?, qos)?;
        let created_at = UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Self { subscription, sink, reported: Mutex::default(), created_at, in_a_row: 0.into() })
    }

    /// No middleware tells when a subscription drops a message, but it can only have done so if it was full.
    fn take_one(&self) -> Result<Option<(Message, MessageInfo)>> {
        let (taken, count) = (self.subscription.take()?, self.in_a_row.load(Relaxed) + 1);
        let ends_full_queue = count == self.subscription.qos.depth;
        self.in_a_row.store(if taken.is_none() || ends_full_queue { 0 } else { count }, Relaxed);
        Ok(taken.map(|(message, info)| (message, MessageInfo { ends_full_queue, ..info })))
    }

    /// How a message came. Cyclone DDS gives a latched publisher's old messages to volatile subscriptions too.
    fn qos_of(&self, info: MessageInfo) -> Qos {
        let (ours, is_sender) = (self.subscription.qos, |it: &PublisherInfo| it.id == info.publisher);
        if ours.latched || info.sent >= self.created_at {
            return ours;
        }
        let reported = self.reported.lock().iter().flatten().find(|it| is_sender(it)).map(|it| it.qos);
        let theirs =
            reported.or_else(|| Some(self.subscription.publishers().ok()?.into_iter().find(is_sender)?.qos));
        Qos { latched: theirs.is_some_and(|qos| qos.latched), ..ours }
    }
}

impl RclEntity for SubscriptionEntity {
    fn add_sources<'a>(&'a self, sources: &mut Vec<Waitable<'a>>, _: Duration) -> Option<Duration> {
        sources.push(Waitable::Subscription(&self.subscription));
        None
    }

    fn take(&self, _: &[bool], _: Duration) -> Result<()> {
        self.sink.report_all(
            || self.take_one(),
            |(message, info)| {
                TopicEvent::Message(info, self.qos_of(info), Box::new(move || message.to_value()))
            },
        )
    }

    fn look(&self, _: Duration, _: bool) -> Result<PeerState> {
        let publishers = self.subscription.publishers()?;
        if is_news(&self.reported, &publishers) {
            self.sink.report(TopicEvent::Graph(publishers));
        }
        Ok(PeerState::Settled)
    }
}

pub(super) struct PublisherEntity {
    publisher: Publisher,
    sink: EventSink<PublisherEvent>,
    reported: Mutex<Option<(usize, usize)>>,
    reported_subscriptions: Mutex<Option<Vec<(String, Qos)>>>,
    first_look: OnceLock<Duration>,
}

impl PublisherEntity {
    pub fn new(
        EntityOptions { node, address, sink, .. }: EntityOptions<PublisherEvent>,
        qos: Qos,
    ) -> Result<Self> {
        let publisher = Publisher::new(node, &address.name, &MessageType::load(&address.type_name)?, qos)?;
        let (reported, reported_subscriptions, first_look) = Default::default();
        Ok(Self { publisher, sink, reported, reported_subscriptions, first_look })
    }
}

impl RclEntity for PublisherEntity {
    fn look(&self, now: Duration, _: bool) -> Result<PeerState> {
        let subscriptions = self.publisher.subscriptions()?;
        let known = subscriptions.len();
        if is_news(&self.reported_subscriptions, &subscriptions) {
            self.sink.report(PublisherEvent::Subscriptions(subscriptions));
        }
        if now > *self.first_look.get_or_init(|| now) + DISCOVERY {
            return Ok(PeerState::Settled);
        }
        let matched = self.publisher.matched();
        if is_news(&self.reported, &(matched, known)) {
            self.sink.report(PublisherEvent::Graph { matched, known });
        }
        Ok(PeerState::Matching)
    }

    fn is_delivered(&self) -> bool {
        self.publisher.wait_until_delivered(Duration::ZERO).unwrap_or(true)
    }
}

impl PublisherChannel for ChannelHandle {
    fn publish(&self, message: &Value) -> Result<()> {
        self.check_gate()?;
        self.entity::<PublisherEntity>()?.publisher.publish(message)
    }
}
