//! The publishers that play the mocks of topics for `NextMessage`.
//!
//! Each reply is one message. It is sent once, at its time, whether or not a leaf waits for it.

use std::time::Duration;

use anyhow::Result;

use super::leaf::LeafRole;
use super::{MockReply, MockScript, MockSet, ReplyId};
use crate::engine::tree::{Board, Status};

/// The replies of one mock on one topic.
pub(super) struct MessageStream {
    /// The full name, and the first leaf that has it.
    name: String,
    leaf: usize,
    next: ReplyId,
    /// When the reply before `next` was played.
    since: Duration,
}

impl MockSet {
    /// Starts the stream of a `NextMessage` that has got its name. What was due earlier has been missed.
    pub(super) fn begin_stream(&mut self, leaf: usize) {
        let Some((name, mock)) = self.stream_key(leaf).filter(|_| self.stream_of(leaf).is_none()) else {
            return;
        };
        let (MockScript::Calls(replies), since) = (&self.mocks[mock].script, self.transport.now()) else {
            return;
        };
        let mut time = since;
        let is_missed = |(index, reply): (usize, &MockReply)| {
            time = reply.at.unwrap_or(time) + reply.delay;
            (time < since).then_some(index + 1)
        };
        let index = replies.iter().enumerate().filter_map(is_missed).max().unwrap_or(0);
        self.streams.push(MessageStream { name, leaf, next: ReplyId { mock, index }, since });
    }

    /// Sends a message that is due. Returns whether there was one.
    pub(super) fn send_due_message(&mut self, now: Duration) -> bool {
        let is_due = |stream| self.message_time(stream).is_some_and(|time| time <= now);
        let Some(index) = self.streams.iter().position(is_due) else { return false };
        let (leaf, id) = (self.streams[index].leaf, self.advance_stream(index));
        if self.reply(id).outcome == Status::Success {
            let sent = self.send_message(self.streams[index].name.clone(), leaf, id);
            self.keep_mistake(sent);
        }
        true
    }

    pub(super) fn next_stream_due(&self) -> Option<Duration> {
        self.streams.iter().filter_map(|stream| self.message_time(stream)).min()
    }

    /// Sends what is due to a `NextMessage` that has found no message. Returns the error of a letter `F`.
    pub(super) fn serve_idle_taker(&mut self, leaf: usize, board: &Board) -> Result<Option<String>> {
        let Some((name, mock)) = self.stream_key(leaf) else { return Ok(None) };
        let id = if let MockScript::Ticks(letters) = &self.mocks[mock].script {
            let used = &mut self.leaves[leaf].letters_used;
            let id = ReplyId { mock, index: *used % letters.len() };
            *used += 1;
            board.wake_at(Duration::ZERO);
            if self.reply(id).outcome == Status::Success {
                self.send_message(name, leaf, id)?;
            }
            id
        } else {
            while self.send_due_message(self.transport.now()) {
                self.has_news = true;
            }
            return Ok(None);
        };
        Ok(LeafRole::Taker.error_of(self.reply(id)).map(String::from))
    }

    /// The error of a reply whose turn has come, for a leaf that has taken every message before it.
    pub(super) fn take_stream_failure(&mut self, leaf: usize, board: &Board) -> Option<String> {
        let index = self.stream_of(leaf)?;
        let left = self.reply_time(&self.streams[index])?.saturating_sub(self.transport.now());
        let error = LeafRole::Taker.error_of(self.reply(self.streams[index].next))?.into();
        if !board.reached(board.tick_time() + left) {
            return None;
        }
        self.advance_stream(index);
        Some(error)
    }

    /// A leaf's full name, and its mock.
    fn stream_key(&self, leaf: usize) -> Option<(String, usize)> {
        let record = &self.leaves[leaf];
        Some((record.full_name()?, self.fitting(record).max()?.1))
    }

    fn stream_of(&self, leaf: usize) -> Option<usize> {
        let (name, mock) = self.stream_key(leaf)?;
        self.streams.iter().position(|stream| stream.name == name && stream.next.mock == mock)
    }

    fn reply_time(&self, stream: &MessageStream) -> Option<Duration> {
        let reply = self.mocks[stream.next.mock].replies().get(stream.next.index)?;
        Some(reply.at.unwrap_or(stream.since) + reply.delay)
    }

    /// When the next reply is played, unless it is a failure.
    fn message_time(&self, stream: &MessageStream) -> Option<Duration> {
        let is_heard =
            self.has_begun && self.takers().any(|leaf| self.leaves[leaf].topic.subscribes_to(&stream.name));
        self.reply_time(stream).filter(|_| is_heard && self.reply(stream.next).outcome != Status::Failure)
    }

    fn advance_stream(&mut self, index: usize) -> ReplyId {
        let stream = &mut self.streams[index];
        let id = stream.next;
        (stream.next.index, stream.since) = (id.index + 1, self.transport.now());
        self.usage.replies.insert(id);
        id
    }

    fn takers(&self) -> impl Iterator<Item = usize> {
        (0..self.leaves.len()).filter(|leaf| self.leaves[*leaf].role == LeafRole::Taker)
    }

    /// The leaves on a topic share a subscription, which is in the group of one of them.
    fn send_message(&mut self, name: String, leaf: usize, id: ReplyId) -> Result<()> {
        let mocks = self.mocks.clone();
        let message = self.topic_message(leaf, mocks[id.mock].message(id.index))?;
        for leaf in self.takers().collect::<Vec<_>>() {
            self.leaves[leaf].topic.publish_on(&name, &self.transport, &message);
        }
        Ok(())
    }
}
