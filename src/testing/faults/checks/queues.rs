//! What `NextMessage` gives: each message of its run once and in order, or else an overflow.

use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, require};
use crate::engine::tree::Status;
use crate::testing::faults::history::{Fact, History, Moment, NEVER};
use crate::testing::faults::schedule::{Middleware, RosName, Setup};
use crate::testing::faults::trees::{LeafKind, QUEUE_DEPTH};

struct OrderRecord {
    peer: usize,
    published: Moment,
    /// Its first delivery, and whether that was of a backlog.
    delivered: Moment,
    is_backlog: bool,
}

/// What the leaves of one run have been told.
#[derive(Default)]
struct RunReads {
    run: Moment,
    /// From when the run certainly buffers.
    since: Moment,
    /// By peer: the last message that was taken, and when.
    last_taken: BTreeMap<usize, (usize, Moment)>,
    taken: BTreeSet<usize>,
    last_take: Moment,
    last_overflow: Moment,
    /// The messages that an overflow has accounted for.
    reported: BTreeSet<usize>,
}

pub fn messages_come_once_and_in_order(history: &History, setup: &Setup) -> Finding {
    let (mut orders, mut runs) = (BTreeMap::<usize, OrderRecord>::new(), BTreeMap::new());
    for (moment, fact) in history.since(0) {
        match *fact {
            Fact::Published { message, peer, name: RosName::Orders, .. } => {
                let (published, delivered) = (moment, NEVER);
                orders.insert(message, OrderRecord { peer, published, delivered, is_backlog: false });
            }
            Fact::MessageDelivered { message, is_backlog } => {
                if let Some(order) = orders.get_mut(&message).filter(|order| order.delivered == NEVER) {
                    (order.delivered, order.is_backlog) = (moment, is_backlog);
                }
            }
            Fact::Ticked { attempt, status, ref error, output, .. } => {
                let attempt = &history.attempts[attempt];
                if attempt.leaf.kind != LeafKind::NextMessage {
                    continue;
                }
                let (run, since) = (attempt.run_began, attempt.started);
                let reads = runs.entry(run).or_insert_with(|| RunReads { run, since, ..RunReads::default() });
                if !attempt.leaf.is_named_late {
                    reads.since = run;
                }
                match output.filter(|_| status == Status::Success) {
                    Some(number) => reads.take(history, setup, &orders, (moment, number))?,
                    None if error.as_deref() == Some("overflow") => reads.overflow(&orders, moment)?,
                    None => {
                        let waiting = reads.waiting(history, &orders).next();
                        require!(waiting.is_none(), moment, "message {waiting:?} is not given");
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

impl RunReads {
    /// The messages that the run has received, and that it has neither been given nor told of.
    fn waiting(
        &self,
        history: &History,
        orders: &BTreeMap<usize, OrderRecord>,
    ) -> impl Iterator<Item = usize> {
        let since = history.time(self.since);
        let waits =
            move |order: &OrderRecord| history.time(order.published) > since && order.delivered != NEVER;
        orders
            .iter()
            .filter(move |(number, order)| {
                waits(order) && !self.taken.contains(number) && !self.reported.contains(number)
            })
            .map(|it| *it.0)
    }

    fn overflow(&mut self, orders: &BTreeMap<usize, OrderRecord>, moment: Moment) -> Finding {
        let untaken = orders.iter().filter(|(number, it)| {
            !self.taken.contains(number) && (self.run..moment).contains(&it.delivered)
        });
        // A message that had not come when a later one of its publisher did.
        let has_gap = orders.values().any(|lost| {
            let overtakes = |it: &OrderRecord| (self.run..lost.delivered).contains(&it.delivered);
            orders.values().any(|it| it.peer == lost.peer && it.published > lost.published && overtakes(it))
        });
        require!(
            untaken.count() > QUEUE_DEPTH || has_gap,
            moment,
            "an overflow is reported, and nothing is lost"
        );
        self.last_overflow = moment;
        Ok(())
    }

    fn take(
        &mut self,
        history: &History,
        setup: &Setup,
        orders: &BTreeMap<usize, OrderRecord>,
        (moment, number): (Moment, usize),
    ) -> Finding {
        let order = &orders[&number];
        require!(!self.taken.contains(&number), moment, "message {number} is given twice");
        let is_old = order.is_backlog && history.time(order.published) < history.time(self.run);
        require!(order.delivered > self.run && !is_old, moment, "message {number} is from before the run");
        let skipped = self.waiting(history, orders).filter(|other| orders[other].delivered < order.delivered);
        let skipped: Vec<_> = skipped.collect();
        let is_reported = self.last_overflow > self.last_take;
        require!(
            skipped.is_empty() || is_reported,
            moment,
            "the messages {skipped:?} are dropped in silence"
        );
        if let Some((last, taken)) = self.last_taken.insert(order.peer, (number, moment)) {
            require!(last < number, moment, "message {number} is given after {last}");
            // Cyclone DDS does not number messages.
            let shows_gaps = setup.middleware != Middleware::Cyclone && setup.stop_qos != Some("best_effort");
            let has_gap = orders.range(last + 1..number).any(|(_, other)| other.peer == order.peer);
            let is_silent = shows_gaps && has_gap && self.last_overflow < taken;
            require!(!is_silent, moment, "the loss between messages {last} and {number} is not reported");
        }
        if is_reported {
            // Also those from before `since`, which a leaf that is yet to be ticked may move back.
            self.reported.extend(orders.iter().filter(|it| it.1.delivered < order.delivered).map(|it| *it.0));
        }
        self.last_take = moment;
        self.taken.insert(number);
        Ok(())
    }
}
