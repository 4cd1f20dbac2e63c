//! The messages of one topic that a run has not taken yet, and what was lost between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::history::Arrival;
use crate::comms::context::CommsContext;
use crate::comms::transport::MessageInfo;
use crate::comms::{Comms, ErrorCode, RosError};
use crate::model::value::Value;

/// Holds the newest `depth` messages that have arrived since it was created, in order.
pub struct MessageQueue {
    context: Arc<CommsContext>,
    name: String,
    since: Duration,
    state: Mutex<QueueState>,
}

struct QueueState {
    depth: usize,
    /// Each message, after what was lost just before it.
    messages: VecDeque<(MessageLoss, Value)>,
    /// Whether a loss has been logged since one was last taken.
    has_warned: bool,
    has_warned_of_mismatch: bool,
}

/// The messages that are missing at one place in the order.
#[derive(Clone, Copy, Default, PartialEq)]
struct MessageLoss {
    /// Pushed out of the queue.
    dropped: u64,
    /// Sent, and never received.
    missed: u64,
    /// Whether the subscription was full, so that the middleware may have dropped any number.
    is_possible: bool,
}

impl MessageQueue {
    pub fn new(comms: &Comms, name: &str, depth: usize) -> Arc<Self> {
        let state =
            QueueState { depth, messages: VecDeque::new(), has_warned: false, has_warned_of_mismatch: false };
        let context = comms.context.clone();
        Arc::new(Self { since: context.steady.now(), context, name: name.into(), state: Mutex::new(state) })
    }

    /// Makes room for at least `depth` messages.
    pub fn reserve(&self, depth: usize) {
        let mut state = self.state.lock();
        state.depth = state.depth.max(depth);
    }

    /// Drops the messages that it holds, and returns how many there were.
    pub fn discard(&self) -> usize {
        let messages = std::mem::take(&mut self.state.lock().messages);
        messages.len()
    }

    /// The oldest message. If any were lost before it, that is reported first, once.
    pub fn take(&self) -> Option<Result<Value, RosError>> {
        let mut state = self.state.lock();
        let loss = std::mem::take(&mut state.messages.front_mut()?.0);
        if loss == MessageLoss::default() {
            return state.messages.pop_front().map(|(_, message)| Ok(message));
        }
        state.has_warned = false;
        Some(Err(ErrorCode::Overflow.because(loss.describe(&self.name, state.depth))))
    }

    /// `is_reliable` if the subscription is, so that a gap is no part of its normal work.
    pub(super) fn push(&self, message: &Value, info: &MessageInfo, arrival: Arrival, is_reliable: bool) {
        if arrival.is_replayed || arrival.age > self.context.steady.now().saturating_sub(self.since) {
            return;
        }
        let missed = if is_reliable { arrival.missed } else { 0 };
        let mut loss = MessageLoss { dropped: 0, missed, is_possible: is_reliable && info.ends_full_queue };
        let mut state = self.state.lock();
        state.messages.push_back((loss, message.clone()));
        let oldest = (state.messages.len() > state.depth).then(|| state.messages.pop_front()).flatten();
        if let Some(((earlier, _), (next, _))) = oldest.as_ref().zip(state.messages.front_mut()) {
            next.dropped += earlier.dropped + 1;
            next.missed += earlier.missed;
            next.is_possible |= earlier.is_possible;
            loss = *next;
        }
        let is_news = loss != MessageLoss::default() && !std::mem::replace(&mut state.has_warned, true);
        let depth = state.depth;
        // Freeing a large message must not keep the leaf waiting.
        drop(state);
        if is_news {
            log::warn!("NextMessage is losing messages: {}.", loss.describe(&self.name, depth));
        }
    }

    /// A publisher's messages cannot be received. `mismatch` says what it does.
    pub(super) fn warn_of_mismatch(&self, mismatch: &str) {
        if !std::mem::replace(&mut self.state.lock().has_warned_of_mismatch, true) {
            log::warn!(
                "NextMessage receives nothing from a publisher of `{}` that {mismatch}. Its `qos` is reliable by default.",
                self.name
            );
        }
    }
}

impl MessageLoss {
    fn describe(self, name: &str, depth: usize) -> String {
        let Self { dropped, missed, is_possible } = self;
        let causes = [
            (dropped > 0)
                .then(|| format!("more than {depth} messages were waiting, so {dropped} got dropped")),
            (missed > 0).then(|| format!("the middleware lost {missed} of the messages that were sent")),
            is_possible
                .then(|| "the subscription was full, so the middleware may have dropped messages".into()),
        ];
        let causes: Vec<_> = causes.into_iter().flatten().collect();
        let owner = if missed > 0 { "the publisher's history depth, or `depth`" } else { "`depth`" };
        format!("on `{name}`, {}; raise {owner}", causes.join(", and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::comms::transport::Gid;
    use crate::comms::type_name::InterfaceTypes;
    use crate::model::clock::ManualClock;
    use crate::testing::sim::SimTransport;

    #[test]
    fn a_full_subscription_is_reported_even_if_its_last_message_is_dropped() {
        let clock = Arc::new(ManualClock::default());
        let transport =
            SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), Duration::ZERO);
        let queue = MessageQueue::new(&Comms::new(transport, clock.clone(), clock), "/orders", 1);
        for (number, ends_full_queue) in [(1, true), (2, false)] {
            let info = MessageInfo { ends_full_queue, ..MessageInfo::new(Gid([1; 16]), Duration::ZERO) };
            queue.push(&number.into(), &info, Arrival::default(), true);
        }
        let error = queue.take().unwrap().unwrap_err();
        assert!(error.reason().contains("1 got dropped, and the subscription was full"), "{error}");
        assert_eq!(queue.take().unwrap().unwrap(), 2.into());
        assert!(queue.take().is_none());
    }
}
