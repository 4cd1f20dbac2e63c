//! The threads that send every service reply of the process.
//!
//! Fast DDS blocks a reply for 100 ms, and then fails it, if its client is new and not yet matched. So
//! a reply is queued and tried again, and a thread is added while all others are in an attempt.

mod queue;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::RequestArrival;
use queue::{RETRY_TIME, ReplyQueue, Route};

const MAX_THREADS: usize = 8;
/// How long the last thread waits for more replies. The others end as soon as there are none.
const IDLE_TIME: Duration = Duration::from_secs(10);

pub(super) struct QueuedReply {
    pub service_name: String,
    /// One attempt to send it. It returns false if the client is not matched.
    pub attempt: Box<dyn FnMut() -> Result<bool> + Send>,
    /// Is told whether it was sent.
    pub done: Box<dyn FnOnce(bool) + Send>,
}

struct Senders {
    queue: ReplyQueue<QueuedReply>,
    threads: usize,
    /// How many of the threads are in an attempt.
    sending: usize,
}

static SENDERS: Mutex<Senders> = Mutex::new(Senders { queue: ReplyQueue::new(), threads: 0, sending: 0 });
static CHANGED: Condvar = Condvar::new();

/// Queues the reply to `request`. `service` is any number that identifies the service. It never blocks.
pub(super) fn send(service: usize, request: &RequestArrival, reply: QueuedReply) {
    let mut senders = SENDERS.lock();
    senders.queue.push(service, request, reply, Instant::now());
    senders.add_thread_if_needed();
    CHANGED.notify_all();
}

/// Follows the replies that were queued before it was made. A reply that its client has not taken is lost
/// with its service, so remove a service only after [`ReplyWatch::is_done`].
pub struct ReplyWatch {
    start: Instant,
    /// Known once they are all sent, so that later replies cannot put it off.
    taken_at: Option<Instant>,
}

impl ReplyWatch {
    /// Begins to follow.
    pub fn start() -> Self {
        Self { start: Instant::now(), taken_at: None }
    }

    /// Whether they are sent, and their clients have had the time to take them.
    pub fn is_done(&mut self) -> bool {
        self.taken_at = self.taken_at.or_else(|| SENDERS.lock().queue.taken_at(self.start));
        self.taken_at.is_some_and(|time| time <= Instant::now())
    }
}

/// Has the replies to many clients follow each other closely enough to be sent by `deadline`.
pub fn hurry_replies(deadline: Instant) {
    SENDERS.lock().queue.deadline = Some(deadline);
    CHANGED.notify_all();
}

/// Waits until the queued replies are sent. At `deadline` it drops the rest, and waits only for the
/// attempts under way, so that no thread holds a service afterwards.
pub fn flush_replies(deadline: Instant) {
    let mut senders = SENDERS.lock();
    CHANGED.wait_while_until(&mut senders, |senders| !senders.queue.is_empty(), deadline);
    let unsent = std::mem::replace(&mut senders.queue, ReplyQueue::new());
    CHANGED.wait_while(&mut senders, |senders| senders.sending > 0);
    drop(senders);
    if !unsent.is_empty() {
        log::warn!("Some replies could not be delivered before the shutdown.");
    }
}

impl Senders {
    fn add_thread_if_needed(&mut self) {
        if self.sending == self.threads && self.threads < MAX_THREADS && self.queue.next().is_some() {
            match thread::Builder::new().name("bt-replies".into()).spawn(serve) {
                Ok(_) => self.threads += 1,
                Err(error) => log::error!("Cannot start a thread to send replies: {error}"),
            }
        }
    }
}

fn serve() {
    let mut senders = SENDERS.lock();
    loop {
        match senders.queue.next() {
            Some((due, route)) if due <= Instant::now() => attempt(&mut senders, route),
            _ if senders.threads - senders.sending > 1 => break,
            Some((due, _)) => drop(CHANGED.wait_until(&mut senders, due)),
            None if CHANGED.wait_for(&mut senders, IDLE_TIME).timed_out() && senders.queue.is_empty() => {
                break;
            }
            None => {}
        }
    }
    senders.threads -= 1;
}

fn attempt(senders: &mut MutexGuard<'_, Senders>, route: Route) {
    let Some((queued, mut reply)) = senders.queue.begin(route, Instant::now()) else { return };
    senders.sending += 1;
    senders.add_thread_if_needed();
    let unsent = MutexGuard::unlocked(senders, || match (reply.attempt)() {
        Ok(false) => Some(reply),
        result => {
            reply.finish(result.map(drop));
            None
        }
    });
    if let Some(reply) = unsent {
        let expired = senders.queue.failed(route, (queued, reply), Instant::now());
        let error = || anyhow!("its client was not found within {} s", RETRY_TIME.as_secs());
        MutexGuard::unlocked(senders, || expired.into_iter().for_each(|reply| reply.finish(Err(error()))));
    } else {
        senders.queue.sent(route);
    }
    senders.sending -= 1;
    CHANGED.notify_all();
}

impl QueuedReply {
    fn finish(self, result: Result<()>) {
        if let Err(error) = &result {
            log::warn!("Cannot deliver a reply of {}: {error:#}", self.service_name);
        }
        (self.done)(result.is_ok());
    }
}
