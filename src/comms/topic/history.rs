//! Telling new messages from copies and late arrivals, when several subscriptions receive one topic.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use super::DEPTH;
use crate::comms::transport::{Gid, MessageInfo, Qos};

/// A latched publisher sends what it has kept within this time, unless the link drops meanwhile.
const BACKLOG_TIME: Duration = Duration::from_secs(1);
/// No middleware keeps a connection over a link that is down for longer than this.
const LONGEST_LEASE: Duration = Duration::from_secs(60);
/// Two messages whose ages at arrival differ by less were delayed alike.
const JITTER: Duration = Duration::from_millis(20);
/// Publishers come and go. Forgetting one costs at most a message that is received twice.
const MAX_PUBLISHERS: usize = 1024;

/// What was recently received from each publisher.
#[derive(Default)]
pub(super) struct MessageHistory(HashMap<Gid, PublisherHistory>);

#[derive(Default)]
struct PublisherHistory {
    /// From the first message that a latched subscription got, since it last connected.
    backlog: Option<Backlog>,
    /// The source stamps of its last messages.
    recent: VecDeque<Duration>,
    /// The stamp of its newest message, and the subscription that had it first.
    newest: Option<(Duration, Qos)>,
    /// The greatest stamp and the greatest number of its messages.
    latest_stamp: Duration,
    latest_number: Option<u64>,
}

/// The messages that a latched publisher had kept when it connected. Nothing marks their end.
struct Backlog {
    /// When the first came, since the epoch.
    connected_at: Duration,
    /// On the steady clock: until when any message is one of them, and after when none is.
    burst_ends: Duration,
    ends: Duration,
    /// The age of the last one at its arrival, by its stamp.
    last_age: Duration,
}

impl Backlog {
    fn begin(now: Duration, stamp: Duration) -> Self {
        let (burst_ends, ends) = (now + BACKLOG_TIME, now + LONGEST_LEASE);
        Self { connected_at: stamp, burst_ends, ends, last_age: Duration::ZERO }
    }

    /// The age of a message, if it is one of them. After a gap, only its stamp can say so.
    fn age_of(&mut self, sent: Duration, now: Duration, stamp: Duration) -> Option<Duration> {
        let age = stamp.saturating_sub(sent);
        if now > self.burst_ends {
            // Messages that keep pace with their stamps are new, from a clock that is behind.
            let keeps_pace = age.abs_diff(self.last_age) < JITTER;
            if now > self.ends || sent >= self.connected_at || keeps_pace {
                self.ends = Duration::ZERO;
                return None;
            }
            self.burst_ends = now + BACKLOG_TIME;
        }
        self.last_age = age;
        Some(age)
    }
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
        let backlog =
            through.latched.then(|| history.backlog.get_or_insert_with(|| Backlog::begin(now, stamp)));
        let age = backlog.and_then(|backlog| backlog.age_of(info.sent, now, stamp));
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
            is_replayed: age.is_some() && info.sent < history.latest_stamp,
            missed: numbers.map_or(0, |(number, latest)| number.saturating_sub(latest).saturating_sub(1)),
            age: age.unwrap_or_default(),
        })
    }

    /// Any publisher but these may send its backlog again. Its messages need not carry its ID in the graph.
    pub fn disconnect(&mut self, except: &[Gid]) {
        for (_, history) in self.0.iter_mut().filter(|(publisher, _)| !except.contains(publisher)) {
            history.backlog = None;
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
        assert_eq!(classify(history, 12, Qos::LATCHED, 20), Some((false, 0)));
        history.disconnect(&[]);
        assert_eq!(classify(history, 13, Qos::LATCHED, 30), Some((false, 17)));
    }

    fn ages<const N: usize>(messages: [(u64, u64); N]) -> [u64; N] {
        let history = &mut MessageHistory::default();
        messages.map(|(sent, now)| classify(history, sent, Qos::LATCHED, now).unwrap().1)
    }

    #[test]
    fn the_rest_of_a_backlog_keeps_its_age_when_the_link_drops_in_the_middle() {
        assert_eq!(ages([(1, 10), (2, 15), (8, 15), (9, 30), (31, 32)]), [9, 13, 7, 21, 0]);
    }

    #[test]
    fn a_clock_that_is_behind_ages_only_the_first_messages() {
        assert_eq!(ages([(1, 1001), (3, 1003), (4, 1005)]), [1000, 0, 0]);
        assert_eq!(ages([(1, 1009), (20, 1020), (22, 1022)]), [1008, 1000, 0]);
        assert_eq!(ages([(1, 1009), (100, 1100)]), [1008, 0]);
    }
}
