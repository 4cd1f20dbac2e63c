//! Follows the goals on one action server, from before they are sent until they have ended.
//!
//! Only a result or a status proves that a goal has ended; the answer to a cancel never does. This
//! file has the states, and the rest is split by cause: what we send, what the server answers, and
//! what time and the graph reveal.

mod answers;
mod requests;
mod watch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::contact::Contact;
use super::goals::Mailbox;
use super::ledger::Ledger;
use super::{Fault, Terms};
use crate::ros::dynamic::{ActionClient, GoalId, Message};
use requests::{Ask, Requests};

/// How many goals that are believed to be over are remembered, in case they are not.
const MAX_DORMANT: usize = 1024;

pub(super) struct Tracker {
    pub contact: Contact<ActionClient>,
    ledger: Arc<Ledger>,
    /// Goals that are not yet sent. An ID in `order` whose goal was withdrawn is skipped.
    queued: HashMap<GoalId, Queued>,
    /// Those that need not wait for halted goals, and those that do.
    order: [VecDeque<GoalId>; 2],
    /// Goals that the server may be running.
    goals: HashMap<GoalId, Tracked>,
    /// Goals whose server exited or does not know them. Any sign of life gets them cancelled.
    dormant: VecDeque<(GoalId, Tracked)>,
    requests: Requests,
    /// When the server last sent anything.
    heard: Instant,
    pinged: Instant,
    polled: Instant,
    /// When this process last came out of a stall, after which old messages look new.
    stalled: Option<Instant>,
    statuses_read: Instant,
    /// Statuses are read until then even with no goal, as a server that returns may list a dormant one.
    alert_until: Instant,
}

struct Queued {
    request: Message,
    terms: Terms,
    owner: Arc<Mailbox>,
    since: Instant,
}

struct Tracked {
    /// `None` once its leaf has let go. It is then in the ledger, unless it is dormant.
    owner: Option<Arc<Mailbox>>,
    terms: Terms,
    /// The run that sent it.
    run: u64,
    accepted: bool,
    /// When it was sent, and later when it was accepted.
    since: Instant,
    /// The number of the latest request of each [`Ask`].
    numbers: [Option<i64>; 4],
    cancel_at: Option<Instant>,
    cancels: u32,
    /// When to ask for the result again, and how many more times if nothing comes.
    probe_at: Option<Instant>,
    probes_left: u32,
    /// How many times in a row the server did not know it.
    unknown: u32,
}

impl Tracker {
    pub fn new(contact: Contact<ActionClient>, ledger: Arc<Ledger>) -> Self {
        let now = Instant::now();
        Self {
            contact,
            ledger,
            queued: HashMap::default(),
            order: Default::default(),
            goals: HashMap::default(),
            dormant: VecDeque::new(),
            requests: Requests::default(),
            heard: now,
            pinged: now,
            polled: now,
            stalled: None,
            statuses_read: now,
            alert_until: now,
        }
    }

    pub fn submit(&mut self, id: GoalId, request: Message, terms: Terms, owner: Arc<Mailbox>) {
        self.queued.insert(id, Queued { request, terms, owner, since: Instant::now() });
        self.order[usize::from(terms.waits)].push_back(id);
        self.send_due();
    }

    pub fn is_queued(&self, id: GoalId) -> bool {
        self.queued.contains_key(&id)
    }

    pub fn is_idle(&self) -> bool {
        self.queued.is_empty() && self.goals.is_empty()
    }

    pub fn owes_cancel(&self) -> bool {
        let is_owed = |goal: &Tracked| !goal.accepted || goal.cancel_at.is_some();
        self.contact.servers > 0 && (!self.requests.cancels.is_empty() || self.goals.values().any(is_owed))
    }

    /// Takes a goal from its owner, who is told of `fault`, and has it cancelled. It is idempotent.
    pub fn release(&mut self, id: GoalId, fault: Option<Fault>) {
        let owner = self.queued.remove(&id).map(|queued| queued.owner).or_else(|| {
            let goal = self.goals.get_mut(&id)?;
            let owner = goal.owner.take()?;
            let reachable = self.contact.servers > 0;
            self.ledger.open(id, &self.contact.name, goal.run, goal.terms.holds_others, reachable);
            // A cancel that overtakes its goal is refused, so that one waits for the acceptance.
            if goal.accepted {
                self.requests.cancels.push_back(id);
            }
            Some(owner)
        });
        if let Some((owner, fault)) = owner.zip(fault) {
            owner.post(|news| news.end = Some(Err(fault)));
        }
    }

    pub fn release_all(&mut self, fault: &Fault) {
        for id in self.queued.keys().chain(self.goals.keys()).copied().collect::<Vec<_>>() {
            self.release(id, Some(fault.clone()));
        }
    }

    /// Forgets a goal that is known to be over, and gives its owner.
    fn finish(&mut self, id: GoalId) -> Option<Arc<Mailbox>> {
        let goal = self.goals.remove(&id)?;
        self.requests.forget(&goal);
        self.ledger.close(id);
        goal.owner
    }

    /// Stops following a goal that is believed to be over, and gives its owner.
    fn shelve(&mut self, id: GoalId) -> Option<Arc<Mailbox>> {
        let mut goal = self.goals.remove(&id)?;
        self.ledger.close(id);
        if self.dormant.len() == MAX_DORMANT {
            self.dormant.pop_front().inspect(|(_, oldest)| self.requests.forget(oldest));
        }
        let owner = goal.owner.take();
        self.dormant.push_back((id, goal));
        owner
    }

    /// Notes that the server has the goal, even one that was believed to be over.
    fn mark_accepted(&mut self, id: GoalId) {
        if !self.goals.contains_key(&id) {
            let at = self.dormant.iter().position(|(dormant, _)| *dormant == id);
            let Some((_, goal)) = at.and_then(|at| self.dormant.remove(at)) else { return };
            self.ledger.open(id, &self.contact.name, goal.run, goal.terms.holds_others, true);
            self.goals.insert(id, Tracked { accepted: false, ..goal });
        }
        let Some(goal) = self.goals.get_mut(&id).filter(|goal| !goal.accepted) else { return };
        (goal.accepted, goal.since, goal.unknown) = (true, Instant::now(), 0);
        match &goal.owner {
            Some(owner) => owner.post(|news| news.accepted = true),
            None => self.requests.cancels.push_back(id),
        }
        self.ask(id, Ask::Result);
    }
}

impl Tracked {
    fn sent(queued: &Queued, run: u64) -> Self {
        Self {
            owner: Some(queued.owner.clone()),
            terms: queued.terms,
            run,
            accepted: false,
            since: Instant::now(),
            numbers: [None; 4],
            cancel_at: None,
            cancels: 0,
            probe_at: None,
            probes_left: 0,
            unknown: 0,
        }
    }

    /// Has the result asked for again. A server that has lost the goal says so at once.
    fn doubt(&mut self, at: Instant) {
        self.probe_at.get_or_insert(at);
        self.probes_left = 3;
    }
}
