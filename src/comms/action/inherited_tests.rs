//! What a leaf gets for a goal that it reclaims, for each thing that the journal and the server may know.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::{GoalHandle, GoalJournal, GoalOptions, OpenGoal};
use crate::comms::Comms;
use crate::comms::transport::{ActionEvent, ActionRequest, CancelOutcome, Gid, GoalId, GoalStatus};
use crate::comms::type_name::InterfaceTypes;
use crate::engine::run_handle::{RunHandle, RunSet};
use crate::engine::runner::OutstandingWork;
use crate::model::clock::{Clock, ManualClock};
use crate::store::{Journal, JournalFile};
use crate::testing::sim::{ChannelId, Outgoing, Peers, SimEvent, SimTransport};

const ID: GoalId = GoalId([9; 16]);
const SERVER: Gid = Gid([1; 16]);
const TYPE: &str = "sim/action/Drive";
const OPTIONS: GoalOptions = GoalOptions {
    timeout: None,
    wait_for_cancel: true,
    cancel_on_pause: true,
    gap: Duration::ZERO,
    is_durable: true,
};

/// A server that answers at once. With no status, it is not there.
struct OneGoalServer {
    status: Option<GoalStatus>,
    goals: usize,
    events: VecDeque<(ChannelId, ActionEvent)>,
}

impl Peers for OneGoalServer {
    fn receive(&mut self, _: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        let Some(status) = &mut self.status else { return };
        let event = match outgoing {
            Outgoing::Open(..) => ActionEvent::Graph { servers: vec![SERVER], is_ready: true },
            Outgoing::Action(number, _, ActionRequest::Goal(_)) => {
                self.goals += 1;
                ActionEvent::GoalResponse(number, false)
            }
            Outgoing::Action(number, _, ActionRequest::Cancel) if *status == GoalStatus::Executing => {
                *status = GoalStatus::Canceled;
                ActionEvent::CancelResponse(number, CancelOutcome::Agreed)
            }
            Outgoing::Action(number, _, ActionRequest::Cancel) => {
                ActionEvent::CancelResponse(number, CancelOutcome::NotRunning)
            }
            Outgoing::Action(number, _, ActionRequest::Result) if *status != GoalStatus::Executing => {
                ActionEvent::Result(number, *status, Box::new(|| "there".into()))
            }
            _ => return,
        };
        self.events.push_back((channel, event));
    }

    fn deliver_due(&mut self, transport: &SimTransport) -> bool {
        self.events
            .pop_front()
            .map(|(channel, event)| transport.deliver(channel, SimEvent::Action(event)))
            .is_some()
    }

    fn next_due(&self) -> Option<Duration> {
        None
    }
}

/// One life of a node.
struct Life {
    clock: Arc<ManualClock>,
    transport: Arc<SimTransport>,
    comms: Comms,
    server: OneGoalServer,
    run: RunHandle,
}

impl Life {
    fn new(journal: Option<&Arc<Journal>>, status: Option<GoalStatus>) -> Self {
        let clock = Arc::new(ManualClock::default());
        let transport =
            SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), Duration::from_secs(4));
        let comms = Comms::new(transport.clone(), clock.clone(), clock.clone());
        if let Some(journal) = journal {
            comms.keep_journal(journal.clone(), &journal.open_goals());
        }
        let server = OneGoalServer { status, goals: 0, events: VecDeque::new() };
        Self { clock, transport, comms, server, run: RunHandle::default() }
    }

    fn wait(&mut self, seconds: u64) {
        for _ in 0..seconds * 10 {
            while self.transport.exchange(&mut self.server) {}
            self.clock.advance(Duration::from_millis(100));
        }
    }

    fn reclaim(&self) -> GoalHandle {
        self.comms.action("drive", TYPE).unwrap().reclaim(ID, (OPTIONS, &self.run), Waker::noop().clone())
    }

    /// Sends a goal, with the disk's part done when it is asked for.
    fn send(&mut self) -> GoalHandle {
        let client = self.comms.action("drive", TYPE).unwrap();
        let goal = client.send(ID, 0.into(), (OPTIONS, &self.run), None, Waker::noop().clone());
        for _ in 0..2 {
            client.dispatch();
            self.wait(1);
        }
        goal
    }

    fn has_halted_goal(&self) -> bool {
        !self.comms.pending(&RunSet::ALL).goals_have_ended()
    }
}

fn outcome(goal: &GoalHandle) -> String {
    let updates = goal.take_updates();
    match updates.end {
        None => "waiting".into(),
        Some(Ok(_)) if updates.was_never_sent => "never sent".into(),
        Some(Ok((status, result))) => format!("{status:?} {}", result()),
        Some(Err(error)) => error.code.to_string(),
    }
}

fn journal_with_goal(is_accepted: bool) -> Arc<Journal> {
    let journal = Journal::new(None, "", Vec::new());
    journal.open(&OpenGoal {
        id: ID,
        action: "/drive".into(),
        type_name: TYPE.into(),
        resources: None,
        blocks_others: true,
        is_durable: true,
        is_accepted,
        servers: vec![(SERVER, None)],
    });
    journal.into()
}

#[test]
fn a_reclaimed_goal_ends_as_its_server_says_with_or_without_a_journal() {
    use GoalStatus::{Executing, Succeeded, Unknown};
    for (status, expected) in
        [(Executing, "Canceled there"), (Succeeded, "Succeeded there"), (Unknown, "unknown")]
    {
        for journal in [None, Some(Journal::new(None, "", Vec::new()).into()), Some(journal_with_goal(true))]
        {
            let mut life = Life::new(journal.as_ref(), Some(status));
            life.run.pause(Duration::ZERO);
            let goal = life.reclaim();
            assert!(life.has_halted_goal() && goal.take_updates().was_paused);
            life.wait(9);
            assert_eq!((&*outcome(&goal), life.has_halted_goal()), (expected, false));
            if let Some(journal) = journal {
                assert_eq!(outcome(&Life::new(Some(&journal), None).reclaim()), expected);
            }
        }
    }
}

#[test]
fn a_result_is_kept_for_a_leaf_that_comes_after_the_server_has_forgotten_it() {
    let mut life = Life::new(Some(&journal_with_goal(false)), Some(GoalStatus::Succeeded));
    life.wait(1);
    life.server.status = Some(GoalStatus::Unknown);
    assert_eq!(outcome(&life.reclaim()), "Succeeded there");
}

#[test]
fn a_goal_that_a_server_may_be_deciding_on_blocks_for_a_minute() {
    let mut life = Life::new(Some(&journal_with_goal(false)), Some(GoalStatus::Unknown));
    let goal = life.reclaim();
    life.wait(55);
    assert_eq!((&*outcome(&goal), life.has_halted_goal()), ("unknown", true));
    life.wait(15);
    assert!(!life.has_halted_goal());
}

#[test]
fn with_no_server_the_leaf_waits_for_the_unpaused_timeout_and_the_goal_for_an_acknowledge() {
    for journal in [None, Some(journal_with_goal(true))] {
        let mut life = Life::new(journal.as_ref(), None);
        life.run.pause(Duration::ZERO);
        let goal = life.reclaim();
        assert!(life.comms.acknowledge().is_err(), "discovery has had no time");
        life.wait(100);
        assert_eq!(outcome(&goal), "waiting");
        life.run.resume(life.clock.now());
        life.comms.resume(&life.run);
        life.wait(11);
        assert_eq!((&*outcome(&goal), life.has_halted_goal()), ("busy", true));
        assert!(life.comms.acknowledge().is_ok());
        assert_eq!((&*outcome(&life.reclaim()), life.has_halted_goal()), ("unknown", false));
    }
}

#[test]
fn the_journal_tells_a_goal_that_never_went_out_from_one_that_was_rejected() {
    for (status, expected) in [(None, "never sent"), (Some(GoalStatus::Unknown), "rejected")] {
        let journal = Arc::new(Journal::new(None, "", Vec::new()));
        let _goal = Life::new(Some(&journal), status).send();
        assert_eq!(outcome(&Life::new(Some(&journal), None).reclaim()), expected);
    }
}

struct FullDisk;

impl JournalFile for FullDisk {
    fn replace(&mut self, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::StorageFull.into())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.replace(bytes)
    }
}

#[test]
fn a_full_disk_stops_a_durable_goal_and_no_other() {
    let journal = Arc::new(Journal::new(Some(Box::new(FullDisk)), "", Vec::new()));
    let mut life = Life::new(Some(&journal), Some(GoalStatus::Unknown));
    assert_eq!((&*outcome(&life.send()), life.server.goals), ("failed", 0));
    let (client, options) =
        (life.comms.action("drive", TYPE).unwrap(), GoalOptions { is_durable: false, ..OPTIONS });
    let _goal = client.send(GoalId([2; 16]), 0.into(), (options, &life.run), None, Waker::noop().clone());
    for _ in 0..2 {
        life.wait(1);
        client.dispatch();
    }
    life.wait(1);
    assert_eq!(life.server.goals, 1);
}
