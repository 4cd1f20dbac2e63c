//! Telling new messages from copies and late arrivals, when several subscriptions receive one topic.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::DEPTH;
use crate::comms::transport::{Gid, MessageInfo, Qos};

/// A latched publisher sends what it has kept within this time of connecting.
const BACKLOG_TIME: Duration = Duration::from_secs(1);
/// Publishers come and go. Forgetting one costs at most a message that is received twice.
const MAX_PUBLISHERS: usize = 1024;

/// What was recently received from each publisher.
#[derive(Default)]
pub(super) struct MessageHistory(HashMap<Gid, PublisherHistory>);

#[derive(Default)]
struct PublisherHistory {
    /// When a latched subscription got its first message, since it last connected.
    connected_at: Option<Duration>,
    /// The source stamps of its last messages.
    recent: VecDeque<Duration>,
    /// The stamp of its newest message, and the subscription that had it first.
    newest: Option<(Duration, Qos)>,
    /// The greatest stamp and the greatest number of its messages.
    latest_stamp: Duration,
    latest_number: Option<u64>,
}

/// How a message came that was not seen before.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Arrival {
    /// Whether a later message came first, as when this one was lost and resent.
    pub is_superseded: bool,
    /// How old it already was. That is known only of a latched message from before the connection.
    /// Otherwise it is zero, so that the clocks of two machines need not agree.
    pub age: Duration,
    /// Whether a latched publisher has kept it, and a later one has already been received.
    pub is_replayed: bool,
    /// How many of its publisher's messages just before it have not come, where that is known.
    pub missed: u64,
}

impl MessageHistory {
    /// `None` for a copy. `now` is the steady time, and `stamp` the time since the epoch.
    pub fn classify(
        &mut self,
        info: MessageInfo,
        through: Qos,
        now: Duration,
        stamp: Duration,
    ) -> Option<Arrival> {
        if info.sent.is_zero() {
            return Some(Arrival::default());
        }
        if self.0.len() > MAX_PUBLISHERS {
            self.0.clear();
        }
        let history = self.0.entry(info.publisher).or_default();
        let is_backlog = through.latched && now <= *history.connected_at.get_or_insert(now) + BACKLOG_TIME;
        // A coarse clock can give two messages of a burst the same stamp.
        let is_next = info.number > history.latest_number;
        if !is_next && history.recent.iter().rev().any(|sent| *sent == info.sent) {
            return None;
        }
        if history.recent.len() == 4 * DEPTH {
            history.recent.pop_front();
        }
        history.recent.push_back(info.sent);
        // One subscription keeps the order, even if the publisher's clock is set back.
        let is_superseded = history.newest.is_some_and(|(newest, qos)| info.sent < newest && qos != through);
        if !is_superseded {
            history.newest = Some((info.sent, through));
        }
        let numbers = info.number.zip(history.latest_number);
        history.latest_number = history.latest_number.max(info.number);
        history.latest_stamp = history.latest_stamp.max(info.sent);
        Some(Arrival {
            is_superseded,
            is_replayed: is_backlog && info.sent < history.latest_stamp,
            missed: numbers.map_or(0, |(number, latest)| number.saturating_sub(latest).saturating_sub(1)),
            age: if is_backlog { stamp.saturating_sub(info.sent) } else { Duration::ZERO },
        })
    }

    /// Any publisher but these may send its backlog again. Its messages need not carry its ID in the graph.
    pub fn disconnect(&mut self, except: &[Gid]) {
        for (_, history) in self.0.iter_mut().filter(|(publisher, _)| !except.contains(publisher)) {
            history.connected_at = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEST_EFFORT: Qos = Qos { reliable: false, ..Qos::reliable(1) };
    const PUBLISHER: Gid = Gid([1; 16]);

    fn classify(history: &mut MessageHistory, sent: u64, through: Qos, now: u64) -> Option<(bool, u64)> {
        let (info, now) = (MessageInfo::new(PUBLISHER, Duration::from_secs(sent)), Duration::from_secs(now));
        history
            .classify(info, through, now, now)
            .map(|arrival| (arrival.is_superseded, arrival.age.as_secs()))
    }

    #[test]
    fn a_resent_message_counts_once_but_is_not_the_newest() {
        let history = &mut MessageHistory::default();
        assert_eq!(classify(history, 2, BEST_EFFORT, 2), Some((false, 0)));
        assert_eq!(classify(history, 1, Qos::reliable(1), 5), Some((true, 0)));
        assert_eq!(classify(history, 2, Qos::reliable(1), 5), None);
    }

    #[test]
    fn numbers_tell_messages_with_one_stamp_apart_and_show_a_gap() {
        let (history, time) = (&mut MessageHistory::default(), Duration::from_secs(1));
        let missed = [7, 8, 8, 11].map(|number| {
            let info = MessageInfo { number: Some(number), ..MessageInfo::new(PUBLISHER, time) };
            history.classify(info, Qos::reliable(1), time, time).map(|arrival| arrival.missed)
        });
        assert_eq!(missed, [Some(0), Some(0), None, Some(2)]);
    }

    #[test]
    fn only_a_latched_message_from_before_the_connection_has_an_age() {
        let history = &mut MessageHistory::default();
        assert_eq!(classify(history, 1, Qos::LATCHED, 10), Some((false, 9)));
        assert_eq!(classify(history, 2, Qos::LATCHED, 20), Some((false, 0)));
        history.disconnect(&[]);
        assert_eq!(classify(history, 3, Qos::LATCHED, 30), Some((false, 27)));
    }
}
