//! The publishers that play the mocks of topics.
//!
//! A mock's current reply is published all the time. So a read gets a fresh copy, and a wait gets one
//! after the reply's `delay`. A reply that takes over is sent to every reader at once.

use std::time::Duration;

use anyhow::{Context, Result};

use super::leaf::LeafRole;
use super::servers::{PEER, lazy};
use super::stamps::stamped;
use super::{MockScript, MockSet, ReplyId, script};
use crate::comms::transport::{Address, MessageInfo, PublisherInfo, Qos, TopicEvent};
use crate::engine::tree::Status;
use crate::model::value::{Type, Value};
use crate::testing::sim::{ChannelId, SimEvent, SimTransport};

/// One leaf's topic, as its publisher sees it.
#[derive(Default)]
pub(super) struct TopicLink {
    /// The full name that the leaf used last, and its mock.
    name: Option<String>,
    mock: Option<usize>,
    /// The leaf's first subscription to each topic.
    subscribers: Vec<Subscriber>,
    /// The reply that the leaf was last shown, and its message.
    shown: Option<(ReplyId, Option<Value>)>,
    /// Whether a script tests each message.
    pub has_test: bool,
}

struct Subscriber {
    channel: ChannelId,
    qos: Qos,
    address: Address,
    sees_publisher: bool,
}

/// The wait of a `WaitForMessage`.
#[derive(Clone, Copy)]
pub(super) struct ServedWait {
    leaf: usize,
    since: Duration,
    reply: ReplyId,
    /// When its reply is published, unless it has been, and how many more ticks must come first.
    due: Option<Duration>,
    ticks_left: usize,
}

impl TopicLink {
    pub fn follow(&mut self, name: Option<String>, mock: Option<usize>) {
        (self.name, self.mock, self.shown) = (name, mock, None);
    }

    pub fn add(&mut self, channel: ChannelId, qos: Qos, address: Address) {
        if self.subscribers.iter().all(|other| other.address != address) {
            self.subscribers.push(Subscriber { channel, qos, address, sees_publisher: false });
        }
    }

    pub fn remove(&mut self, channel: ChannelId) {
        self.subscribers.retain(|subscriber| subscriber.channel != channel);
    }

    pub fn is_subscribed(&mut self) -> bool {
        self.subscriber().is_some()
    }

    pub fn subscribes_to(&self, name: &str) -> bool {
        self.subscribers.iter().any(|subscriber| subscriber.address.name == name)
    }

    /// Publishes on a topic that the leaf has subscribed to, even if it has moved on to another.
    pub fn publish_on(&mut self, name: &str, transport: &SimTransport, message: &Value) {
        let current = self.name.replace(name.into());
        self.publish(transport, message);
        self.name = current;
    }

    fn subscriber(&mut self) -> Option<&mut Subscriber> {
        self.subscribers.iter_mut().find(|subscriber| Some(&subscriber.address.name) == self.name.as_ref())
    }

    /// Puts the publisher into the graph, or takes it out.
    fn set_present(&mut self, transport: &SimTransport, is_present: bool) {
        let Some(subscriber) = self.subscriber().filter(|it| it.sees_publisher != is_present) else { return };
        subscriber.sees_publisher = is_present;
        let publisher =
            PublisherInfo { id: PEER, type_name: subscriber.address.type_name.clone(), qos: subscriber.qos };
        let graph = TopicEvent::Graph(Vec::from_iter(is_present.then_some(publisher)));
        transport.deliver(subscriber.channel, SimEvent::Topic(graph));
    }

    fn publish(&mut self, transport: &SimTransport, message: &Value) {
        self.set_present(transport, true);
        let (Some(subscriber), Some(record)) = (self.subscriber(), message.as_record()) else { return };
        let info = MessageInfo::new(PEER, Duration::ZERO);
        // A copy, since a reader tells a new message by its address. It is not latched, so each wait needs its own.
        let event =
            TopicEvent::Message(info, Qos { latched: false, ..subscriber.qos }, lazy(record.clone().into()));
        transport.deliver(subscriber.channel, SimEvent::Topic(event));
    }
}

impl MockSet {
    /// Publishes the next reply for a `ReadTopic` that is about to read.
    pub(super) fn publish_for_read(&mut self, leaf: usize) -> Result<ReplyId> {
        let (id, _) = self.take_topic_reply(leaf)?;
        let is_new = self.leaves[leaf].topic.shown.as_ref().is_none_or(|(shown, _)| *shown != id);
        if is_new && matches!(self.mocks[id.mock].script, MockScript::Calls(_)) {
            self.show_to_readers(id, Some(leaf))?;
        }
        self.show(leaf, id)?;
        let error = LeafRole::Reader.error_of(self.reply(id));
        self.leaves[leaf].scripted_end = error.map(|error| Err(error.into()));
        Ok(id)
    }

    /// Takes the next reply for a `WaitForMessage` that has begun to listen.
    pub(super) fn begin_wait(&mut self, leaf: usize) -> Result<ReplyId> {
        let ((reply, ticks_left), now) = (self.take_topic_reply(leaf)?, self.transport.now());
        self.leaves[leaf].topic.set_present(&self.transport, true);
        self.waits.push(ServedWait { leaf, since: now, reply, due: None, ticks_left });
        self.schedule(self.waits.len() - 1, reply, now);
        self.publish_due(now);
        Ok(reply)
    }

    /// Counts a further tick of a wait. With `repeat`, its last message is sent again.
    pub(super) fn continue_wait(&mut self, leaf: usize, repeat: bool) {
        let now = self.transport.now();
        let Some(wait) = self.waits.iter_mut().find(|wait| wait.leaf == leaf) else { return };
        wait.ticks_left = wait.ticks_left.saturating_sub(1);
        if repeat && self.mocks[wait.reply.mock].replies()[wait.reply.index].outcome == Status::Success {
            wait.due.get_or_insert(now);
        }
        self.publish_due(now);
    }

    /// Moves on to the next reply, if a wait has had its message and goes on.
    pub(super) fn advance_wait(&mut self, leaf: usize) {
        let Some(index) = self.waits.iter().position(|wait| wait.leaf == leaf && wait.due.is_none()) else {
            return;
        };
        let (ServedWait { reply: id, since, .. }, now) = (self.waits[index], self.transport.now());
        let MockScript::Calls(replies) = &self.mocks[id.mock].script else { return };
        let next = ReplyId { index: script::reply_index(replies, id.index + 1, now), ..id };
        match replies[next.index].at {
            _ if next == id => {}
            Some(_) => self.take_over_wait(index, next, since),
            // Silence lasts for the whole wait.
            None if replies[id.index].outcome == Status::Running => {}
            None => {
                self.cursors[id.mock] = self.cursors[id.mock].max(next.index + 1);
                self.schedule(index, next, now);
            }
        }
    }

    pub(super) fn end_wait(&mut self, leaf: usize) {
        self.waits.retain(|wait| wait.leaf != leaf);
    }

    /// Publishes what is due by `now`. Returns whether there was anything.
    pub(super) fn publish_due(&mut self, now: Duration) -> bool {
        let mut has_published = false;
        loop {
            let is_due = |wait: &ServedWait| wait.ticks_left == 0 && wait.due.is_some_and(|time| time <= now);
            let result = if let Some(index) = self.waits.iter().position(is_due) {
                self.answer_wait(index)
            } else if let Some((_, mock, index)) = self.timed_replies.pop_front_if(|(time, ..)| *time <= now)
            {
                self.take_over(ReplyId { mock, index })
            } else {
                return has_published;
            };
            self.keep_mistake(result);
            has_published = true;
        }
    }

    pub(super) fn next_message_due(&self) -> Option<Duration> {
        let waits = self.waits.iter().filter(|wait| wait.ticks_left == 0).filter_map(|wait| wait.due);
        waits.chain(self.timed_replies.front().map(|(time, ..)| *time)).min()
    }

    fn take_topic_reply(&mut self, leaf: usize) -> Result<(ReplyId, usize)> {
        let record = &mut self.leaves[leaf];
        let inputs = record.inputs.take();
        self.history.add_call(record, self.transport.now(), inputs.as_ref());
        let mock = record.topic.mock.context("it has no mock")?;
        Ok(self.take_reply(leaf, mock))
    }

    /// The time of a reply has come.
    fn take_over(&mut self, id: ReplyId) -> Result<()> {
        let is_silent = self.reply(id).outcome == Status::Running;
        for index in 0..self.waits.len() {
            let ServedWait { reply, due, since, .. } = self.waits[index];
            if reply.mock == id.mock && reply.index < id.index && (due.is_none() || is_silent) {
                self.take_over_wait(index, id, since);
            }
        }
        self.show_to_readers(id, None)
    }

    /// A publisher that goes does not end a wait, which can only time out.
    fn take_over_wait(&mut self, index: usize, id: ReplyId, since: Duration) {
        self.schedule(index, id, since);
        if self.reply(id).outcome == Status::Failure {
            self.waits[index].due = None;
        }
    }

    /// Has a wait get this reply, its `delay` after `from`.
    fn schedule(&mut self, index: usize, id: ReplyId, from: Duration) {
        let reply = self.reply(id);
        let due = (reply.outcome != Status::Running).then(|| self.transport.now().max(from + reply.delay));
        (self.waits[index].reply, self.waits[index].due) = (id, due);
        self.usage.replies.insert(id);
    }

    fn answer_wait(&mut self, index: usize) -> Result<()> {
        let ServedWait { leaf, reply: id, .. } = self.waits[index];
        self.waits[index].due = None;
        let end = match LeafRole::Waiter.error_of(self.reply(id)) {
            Some(error) => Err(error.into()),
            // No message has been given, so it stands for whichever the leaf waits for.
            None if self.mocks[id.mock].message(id.index).is_none() && self.leaves[leaf].topic.has_test => {
                Ok(())
            }
            None => return self.show(leaf, id),
        };
        self.leaves[leaf].scripted_end.get_or_insert(end);
        Ok(())
    }

    fn show_to_readers(&mut self, id: ReplyId, except: Option<usize>) -> Result<()> {
        let reply = self.reply(id);
        if reply.outcome == Status::Success && self.mocks[id.mock].message(id.index).is_none() {
            return Ok(());
        }
        for leaf in (0..self.leaves.len()).filter(|leaf| Some(*leaf) != except) {
            let record = &self.leaves[leaf];
            let is_behind = record.topic.shown.as_ref().is_none_or(|(shown, _)| shown.index < id.index);
            if record.role == LeafRole::Reader && record.topic.mock == Some(id.mock) && is_behind {
                self.show(leaf, id)?;
            }
        }
        Ok(())
    }

    /// The whole message for a leaf: the one that is `given`, or else what its entry held.
    pub(super) fn topic_message(&mut self, leaf: usize, given: Option<&Value>) -> Result<Value> {
        let record = &self.leaves[leaf];
        let held = record.entry_value.clone().filter(|held| {
            held.as_record().is_some_and(|held| {
                let ty = held.record_type();
                ty.name.is_empty() || Type::Record(ty.clone()) == record.received[0].ty
            })
        });
        self.complete(leaf, 0, given.or(held.as_ref()))
    }

    /// Makes a leaf's publisher do what a reply says: send its message, fall silent, or go.
    fn show(&mut self, leaf: usize, id: ReplyId) -> Result<()> {
        let mocks = self.mocks.clone();
        let reply = &mocks[id.mock].replies()[id.index];
        let record = &mut self.leaves[leaf];
        let (last, given) = (record.topic.shown.take(), mocks[id.mock].message(id.index));
        self.usage.replies.insert(id);
        let is_fixed = |given: &Value| stamped(given, &record.received[0].ty, Duration::ZERO).is_none();
        let message = match (reply.outcome, last) {
            (Status::Success, Some((shown, message))) if shown == id && given.is_some_and(is_fixed) => {
                message
            }
            (Status::Success, _) => Some(self.topic_message(leaf, given)?),
            (outcome, last) => {
                // It was sent up to this moment, so its age counts from here.
                let falls_silent = outcome == Status::Running && reply.at.is_some();
                if let Some(message) = last.and_then(|(_, message)| message).filter(|_| falls_silent) {
                    record.topic.publish(&self.transport, &message);
                }
                record.topic.set_present(&self.transport, outcome == Status::Running);
                None
            }
        };
        let topic = &mut self.leaves[leaf].topic;
        if let Some(message) = &message {
            topic.publish(&self.transport, message);
        }
        topic.shown = Some((id, message));
        Ok(())
    }
}
