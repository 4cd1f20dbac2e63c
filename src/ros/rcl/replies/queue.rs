//! Which reply may be sent when. It has no I/O and no clock.
//!
//! All clients of a service receive all of its replies, each into a queue that by default keeps the
//! last 10. So a reply is lost if 10 more follow before its client has taken it. Even the deepest queue keeps
//! only 5,000 on Fast DDS, so the replies to thousands of calls that have waited are spread out too.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::ros::rcl::RequestArrival;

/// How many replies of a service may be sent, counting from one that its client may not have taken yet.
const BURST: usize = 8;
/// How long a client gets to take its reply.
const TAKE_TIME: Duration = Duration::from_millis(200);
/// The least that it gets when a deadline is near.
const MIN_TAKE_TIME: Duration = Duration::from_millis(5);
/// How much longer it gets for each reply that is ahead of its own, and at most for all of them.
const BACKLOG_TIME: Duration = Duration::from_millis(2);
const MAX_BACKLOG_TIME: Duration = Duration::from_secs(4);
/// How many replies to calls that have waited one client gets at once, and the time between further ones.
/// Other replies come no faster than the client calls.
const DEEP_BURST: u32 = 2000;
const DEEP_PERIOD: Duration = Duration::from_micros(250);
/// How long the replies to a client that is not matched are tried again. Discovery can take 3 s.
pub(super) const RETRY_TIME: Duration = Duration::from_secs(6);
/// The least time between two attempts.
const RETRY_PERIOD: Duration = Duration::from_millis(20);
/// How many threads may be in a repeated attempt, so that others are left for first attempts.
const MAX_RETRYING: usize = 2;

/// A service's address, and a client of it.
pub(super) type Route = (usize, [u8; 16]);

/// The replies, of type `T`, that are not yet sent.
pub(super) struct ReplyQueue<T> {
    clients: BTreeMap<Route, ClientQueue<T>>,
    /// The last [`BURST`] replies of each service. `None` is one that needs no more time to be taken.
    recent: BTreeMap<usize, VecDeque<Option<(Route, Instant)>>>,
    /// When a slow client has worked through all the replies that were sent.
    backlog_end: Option<Instant>,
    /// When each client may get a whole [`DEEP_BURST`] again.
    rested: BTreeMap<Route, Instant>,
    /// When the services go.
    pub deadline: Option<Instant>,
}

struct ClientQueue<T> {
    /// Each with the time at which it was queued.
    replies: VecDeque<(Instant, T)>,
    /// When the reply that is in an attempt was queued.
    sending: Option<Instant>,
    /// Whether one of its calls has waited for longer than [`TAKE_TIME`].
    has_waited: bool,
    /// When the last attempt ended, if it failed.
    failed: Option<Instant>,
}

impl<T> ReplyQueue<T> {
    pub const fn new() -> Self {
        Self {
            clients: BTreeMap::new(),
            recent: BTreeMap::new(),
            backlog_end: None,
            rested: BTreeMap::new(),
            deadline: None,
        }
    }

    /// Whether no reply is waiting or being sent.
    pub fn is_empty(&self) -> bool {
        self.clients.is_empty()
    }

    /// When the replies that were queued up to `time` will have been taken. `None` while one is not sent.
    pub fn taken_at(&self, time: Instant) -> Option<Instant> {
        let oldest = |client: &ClientQueue<T>| client.sending.or(client.replies.front().map(|it| it.0));
        let are_sent = self.clients.values().filter_map(oldest).all(|queued| queued > time);
        are_sent.then(|| self.backlog_end.map_or(time, |end| end + TAKE_TIME))
    }

    pub fn push(&mut self, service: usize, request: &RequestArrival, reply: T, now: Instant) {
        let route = (service, request.client);
        // A client that calls again has taken the replies that were sent before.
        for sent in self.recent.get_mut(&service).into_iter().flatten() {
            sent.take_if(|(to, time)| *to == route && *time < request.received);
        }
        let new = || ClientQueue { replies: VecDeque::new(), sending: None, has_waited: false, failed: None };
        let client = self.clients.entry(route).or_insert_with(new);
        client.has_waited |= now > request.received + TAKE_TIME;
        client.replies.push_back((now, reply));
    }

    /// The reply that is next, and when it is due.
    pub fn next(&self) -> Option<(Instant, Route)> {
        let retrying = self
            .clients
            .values()
            .filter(|client| client.sending.is_some() && client.failed.is_some())
            .count();
        let due = |(route, client): (&Route, &ClientQueue<T>)| {
            let is_held = client.sending.is_some() || client.failed.is_some() && retrying >= MAX_RETRYING;
            let (queued, _) = client.replies.front().filter(|_| !is_held)?;
            let ready = client.failed.map_or(*queued, |failed| failed + RETRY_PERIOD);
            let paced = match self.recent.get(&route.0).filter(|recent| recent.len() == BURST).map(|it| it[0])
            {
                Some(Some((to, sent))) if to != *route => ready.max(sent + self.take_time(sent)),
                _ => ready,
            };
            let spread = self.rested.get(route).and_then(|it| it.checked_sub(DEEP_PERIOD * (DEEP_BURST - 1)));
            Some((spread.map_or(paced, |spread| spread.max(paced)), ready, *route))
        };
        self.clients.iter().filter_map(due).min().map(|(due, _, route)| (due, route))
    }

    /// How long the client of a reply that was `sent` gets. Before a deadline, the clients that still wait
    /// share the time that is left, since a reply that is not sent is lost for certain.
    fn take_time(&self, sent: Instant) -> Duration {
        let bursts = (self.clients.len().div_ceil(BURST) + 1) as u32;
        let share = |end: Instant| end.saturating_duration_since(sent + TAKE_TIME) / bursts;
        self.deadline.map_or(TAKE_TIME, |end| share(end).clamp(MIN_TAKE_TIME, TAKE_TIME))
    }

    /// Begins an attempt at the reply that [`ReplyQueue::next`] gave. Call `sent` or `failed` after it.
    pub fn begin(&mut self, route: Route, now: Instant) -> Option<(Instant, T)> {
        let client = self.clients.get_mut(&route)?;
        client.sending = client.replies.front().map(|(queued, _)| *queued);
        let backlog_end = self.backlog_end.map_or(now, |end| end.max(now)) + BACKLOG_TIME;
        self.backlog_end = Some(backlog_end.min(now + MAX_BACKLOG_TIME));
        self.rested.retain(|_, rested| *rested > now);
        if client.has_waited {
            *self.rested.entry(route).or_insert(now) += DEEP_PERIOD;
        }
        // A client with more calls under way than a default queue holds must have a deeper one.
        let needs_time = client.replies.len() <= BURST;
        self.recent.retain(|_, recent| recent.iter().flatten().any(|(_, sent)| now < *sent + TAKE_TIME));
        if client.failed.is_none() {
            let recent = self.recent.entry(route.0).or_default();
            recent.push_back(needs_time.then_some((route, now)));
            recent.drain(..recent.len().saturating_sub(BURST));
        }
        client.replies.pop_front()
    }

    /// Ends an attempt that need not be repeated.
    pub fn sent(&mut self, route: Route) {
        if let Some(client) = self.clients.get_mut(&route) {
            (client.sending, client.failed) = (None, None);
        }
        self.clients.retain(|_, client| client.sending.is_some() || !client.replies.is_empty());
    }

    /// Ends an attempt whose client was not matched. Returns the replies to it that have run out of time.
    pub fn failed(&mut self, route: Route, reply: (Instant, T), now: Instant) -> Vec<T> {
        let Some(client) = self.clients.get_mut(&route) else { return vec![reply.1] };
        (client.sending, client.failed) = (None, Some(now));
        client.replies.push_front(reply);
        let count = client.replies.iter().take_while(|(queued, _)| now >= *queued + RETRY_TIME).count();
        let expired = client.replies.drain(..count).map(|(_, reply)| reply).collect();
        self.clients.retain(|_, client| client.sending.is_some() || !client.replies.is_empty());
        expired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(queue: &mut ReplyQueue<u8>, client: u8, now: Instant) {
        queue.push(
            0,
            &RequestArrival { sequence: 1, client: [client; 16], sent: 0, received: now },
            client,
            now,
        );
    }

    /// Sends every reply when it is due, and returns how long after `now` that was.
    fn send_all(queue: &mut ReplyQueue<u8>, now: Instant) -> Vec<Duration> {
        let mut clock = now;
        let send = || {
            let (due, route) = queue.next()?;
            clock = clock.max(due);
            queue.begin(route, clock);
            queue.sent(route);
            Some(clock - now)
        };
        std::iter::from_fn(send).collect()
    }

    #[test]
    fn replies_to_different_clients_are_sent_in_bursts() {
        let (mut queue, now) = (ReplyQueue::new(), Instant::now());
        (0..20).for_each(|client| push(&mut queue, client, now));
        let expected: Vec<_> = (0..20).map(|index| TAKE_TIME * (index / BURST as u32)).collect();
        assert_eq!(send_all(&mut queue, now), expected);
    }

    #[test]
    fn before_a_deadline_the_clients_share_the_time_that_is_left() {
        let left = Duration::from_secs(3);
        for (count, least_gap) in [(20u16, TAKE_TIME), (200, TAKE_TIME / 2), (1000, TAKE_TIME / 10)] {
            let (mut queue, now) = (ReplyQueue::new(), Instant::now());
            queue.deadline = Some(now + left);
            for client in (0..count).map(|number| u128::from(number).to_le_bytes()) {
                queue.push(0, &RequestArrival { sequence: 1, client, sent: 0, received: now }, 0, now);
            }
            let times = send_all(&mut queue, now);
            assert!(
                times.len() == usize::from(count) && times[times.len() - 1] + TAKE_TIME <= left,
                "{count}"
            );
            assert!(times.windows(BURST + 1).all(|it| it[BURST] - it[0] >= least_gap), "{count}");
        }
    }

    #[test]
    fn the_time_to_take_replies_begins_when_they_are_sent_and_grows_with_their_number() {
        for (count, backlog) in [(1, BACKLOG_TIME), (100, BACKLOG_TIME * 100), (5000, MAX_BACKLOG_TIME)] {
            let (mut queue, now) = (ReplyQueue::new(), Instant::now());
            assert_eq!(queue.taken_at(now), Some(now));
            (0..count).for_each(|_| push(&mut queue, 0, now));
            assert_eq!(queue.taken_at(now), None);
            queue.begin((0, [0; 16]), now);
            assert_eq!(queue.taken_at(now), None);
            queue.sent((0, [0; 16]));
            send_all(&mut queue, now);
            push(&mut queue, 1, now + RETRY_PERIOD);
            assert_eq!(queue.taken_at(now), Some(now + backlog + TAKE_TIME));
        }
    }

    #[test]
    fn thousands_of_replies_to_calls_that_have_waited_are_spread_out() {
        let (mut queue, received) = (ReplyQueue::new(), Instant::now());
        let request = RequestArrival { sequence: 1, client: [0; 16], sent: 0, received };
        let now = received + TAKE_TIME * 2;
        (0..10_000).for_each(|_| queue.push(0, &request, 0, now));
        let expected = (1..=10_000u32).map(|count| DEEP_PERIOD * count.saturating_sub(DEEP_BURST));
        assert!(send_all(&mut queue, now).into_iter().eq(expected));
    }

    #[test]
    fn calls_in_a_row_are_not_slowed() {
        let (mut queue, start) = (ReplyQueue::new(), Instant::now());
        (0..100).for_each(|_| push(&mut queue, 0, start));
        assert_eq!(send_all(&mut queue, start), [Duration::ZERO; 100]);
        for turn in 1..100 {
            let now = start + TAKE_TIME + Duration::from_micros(turn.into());
            push(&mut queue, turn % 3, now);
            assert_eq!(send_all(&mut queue, now), [Duration::ZERO]);
        }
    }

    #[test]
    fn a_failed_reply_is_tried_again_after_the_others_until_its_time_is_up() {
        let (mut queue, now) = (ReplyQueue::new(), Instant::now());
        let route = (0, [1; 16]);
        push(&mut queue, 1, now);
        let reply = queue.begin(route, now).unwrap();
        assert!(queue.failed(route, reply, now).is_empty());
        push(&mut queue, 2, now);
        assert_eq!(send_all(&mut queue, now), [Duration::ZERO, RETRY_PERIOD]);

        push(&mut queue, 1, now);
        let reply = queue.begin(route, now).unwrap();
        assert_eq!(queue.failed(route, reply, now + RETRY_TIME), [1]);
        assert!(queue.is_empty());
    }
}
