//! Plays a mission on the node's own runner, leaves, journal and store, and crashes the node at given steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::disk::{SlowStore, TornFile};
use super::missions::Mission;
use super::servers::{MissionServers, MissionStep};
use crate::comms::transport::Transport;
use crate::comms::type_name::InterfaceTypes;
use crate::comms::{GoalJournal, JournalEntry, leaves};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{
    BusyPolicy, Caller, Observer, Report, Request, RestoredLibraries, RestoredRun, RunResult, Settings,
};
use crate::engine::tree::{Registry, Tree};
use crate::model::clock::Clock;
use crate::model::value::PortValue;
use crate::model::xml::Library;
use crate::store::{Journal, journal_format};
use crate::testing::scenario::clock::FakeClock;
use crate::testing::sim::{InlineJournal, SimTransport, Simulation};

const SYNC_TIME: Duration = Duration::from_millis(1);
const BOOT_TIME: Duration = Duration::from_secs(5);
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CrashKind {
    Kill,
    KillWithWatchdog,
    /// It loses the journal and tears the store's last write. The servers are on other machines.
    PowerCut,
    /// The same, for the servers too.
    Reboot,
    Shutdown,
}

impl CrashKind {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        [Self::Kill, Self::KillWithWatchdog, Self::PowerCut, Self::PowerCut, Self::Reboot, Self::Shutdown]
            [rng.usize(..6)]
    }
}

#[derive(Debug, Default)]
pub(super) struct MissionRecord {
    pub steps: usize,
    /// The orders whose callers were told that they are accepted, and those that got a result.
    pub accepted: BTreeSet<usize>,
    pub answered: BTreeSet<usize>,
    /// Those that a restart has found. Their callers have gone.
    pub restored: BTreeSet<usize>,
    pub ends: BTreeMap<usize, OrderEnd>,
    pub finished: Vec<MissionStep>,
    pub has_overlap: bool,
    /// Whether a crash came after the journal had a goal, and before its server did.
    pub has_lost_goal: bool,
    pub open_goals: usize,
    pub persistent_count: i64,
}

#[derive(Debug, PartialEq)]
pub(super) struct OrderEnd {
    /// The result, the reason and any error of the cleanup.
    pub report: String,
    sum: i64,
    pub count: i64,
    pub had_unknown: bool,
    pub was_blocked: bool,
}

#[derive(Clone, Default)]
struct Witness(Arc<Mutex<MissionRecord>>);

struct OrderCaller(Witness, usize);

fn number(blackboard: &Blackboard, key: &str) -> i64 {
    blackboard.get(key).map_or(0, |value| value.as_f64().unwrap() as i64)
}

impl Observer for Witness {
    fn run_ended(&mut self, tree: &mut Tree, report: &Report) {
        let entry = |key| number(tree.blackboard(), key);
        if !matches!(report.ending, RunResult::Suspended) {
            let end = OrderEnd {
                report: report.to_string(),
                sum: entry("sum"),
                count: entry("count"),
                had_unknown: entry("unknown") > 0,
                was_blocked: entry("busy") > 0 || report.to_string().contains("may still be running"),
            };
            self.0.lock().ends.insert(entry("order") as usize, end);
        }
    }
}

impl Caller for OrderCaller {
    fn queued(&mut self) {
        self.0.0.lock().accepted.insert(self.1);
    }

    fn started(&mut self) {
        self.queued();
    }

    fn ended(self: Box<Self>, report: &Report, _: &Blackboard) {
        if !matches!(report.ending, RunResult::Suspended) {
            self.0.0.lock().answered.insert(self.1);
        }
    }
}

/// One process of the node.
struct MissionNode {
    simulation: Simulation,
    registry: Registry,
    store: Arc<SlowStore>,
    journal: TornFile,
    sync_ends_at: Option<Duration>,
}

impl MissionNode {
    fn start(clock: &Arc<FakeClock>, (store, journal): (SlowStore, &[u8]), witness: &Witness) -> Self {
        let transport =
            SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), Duration::ZERO);
        // Each process has IDs of its own.
        (0..witness.0.lock().steps * 10).for_each(|_| _ = transport.new_goal_id());
        let simulation = Simulation::new(clock.clone(), transport, vec![Box::new(witness.clone())]);
        let (runner, store, mut registry) = (&simulation.node.runner, Arc::new(store), Registry::new());
        leaves::register(&mut registry, &simulation.comms);
        let (earlier, journal) = (journal_format::read(journal, "boot").unwrap(), TornFile::default());
        let notes = InlineJournal(Journal::new(Some(Box::new(journal.clone())), "boot", earlier));
        let open = notes.0.open_goals();
        notes.save();
        simulation.comms.keep_journal(Arc::new(notes), &open);
        runner.configure(Settings { tick_period: Duration::from_millis(100), ..Settings::default() });
        runner.set_store(store.clone());

        let stored = store.database.lock().read(&|_| None).unwrap();
        runner.entries().set("$count", 0.into()).unwrap();
        runner.entries().restore(&["$count".into()], &stored.entries);
        let (mut libraries, mut requests, mut record) =
            (RestoredLibraries::default(), Vec::new(), witness.0.lock());
        for (id, checkpoint) in stored.runs {
            let run = RestoredRun::read((id, &checkpoint), &mut libraries, |source, library| {
                source.build(runner.builder(&registry, library), library)
            });
            let run = run.unwrap();
            record.restored.insert(number(run.tree.blackboard(), "order") as usize);
            requests.push(run.into_request(|_: &Report| {}, true));
        }
        runner.restore(requests);
        drop(record);
        Self { simulation, registry, store, journal, sync_ends_at: None }
    }

    /// Does the smallest thing that can happen next. Returns false if nothing is left to do.
    fn step(&mut self, clock: &FakeClock, servers: &mut MissionServers) -> bool {
        let (simulation, now) = (&mut self.simulation, clock.now());
        if self.store.is_writing() && *self.sync_ends_at.get_or_insert(now + SYNC_TIME) <= now {
            self.sync_ends_at = None;
            self.store.commit();
            return true;
        }
        let mut bodies = 0;
        let one_body = |_: &_| std::mem::replace(&mut bodies, 1) == 0;
        if simulation.transport.exchange(servers) || simulation.node.workers().poll_inline(one_body) {
            return true;
        }
        if simulation.node.has_exited() {
            return false;
        }
        if simulation.node.is_woken() || simulation.loop_due().is_some_and(|due| due <= now) {
            simulation.turn(servers);
            return true;
        }
        let is_busy = simulation.node.runner.is_busy() || servers.open_goals() > 0 || self.store.is_writing();
        let next =
            [simulation.loop_due(), simulation.events_due(servers).filter(|_| is_busy), self.sync_ends_at];
        next.into_iter().flatten().min().map(|time| clock.set(time)).is_some()
    }
}

/// `crashes` are in the order of their steps.
pub(super) fn play(mission: &Mission, crashes: &[(usize, CrashKind)]) -> MissionRecord {
    play_from(SlowStore::new(), mission, crashes)
}

pub(super) fn play_from(
    store: SlowStore,
    mission: &Mission,
    crashes: &[(usize, CrashKind)],
) -> MissionRecord {
    let (clock, witness) = (Arc::new(FakeClock::default()), Witness::default());
    let (mut node, mut servers) =
        (MissionNode::start(&clock, (store, &[]), &witness), MissionServers::default());
    servers.seed = mission.seed;
    let library = Library::from_text("mission.xml", &mission.xml);
    for (order, priority) in mission.orders.iter().enumerate() {
        let runner = &node.simulation.node.runner;
        let builder = runner.builder(&node.registry, &library).inputs_of(&[("order".into(), 0.into())]);
        let mut tree = builder
            .build(&library.main_tree().unwrap())
            .unwrap_or_else(|error| panic!("{error}\n{}", mission.xml));
        tree.blackboard_mut().set("order", order).unwrap();
        let request = Request::new(tree, "client", OrderCaller(witness.clone(), order));
        runner.start(Request { policy: BusyPolicy::Queue, priority: *priority, ..request });
    }
    for step in 0.. {
        assert!(
            step < MAX_STEPS,
            "it does not end after {crashes:?}:\n{}\nThe seed is {}",
            mission.xml,
            mission.seed
        );
        witness.0.lock().steps = step + 1;
        if let Some((_, kind)) = crashes.iter().find(|(at, _)| *at == step) {
            let rng = &mut fastrand::Rng::with_seed(mission.seed ^ (step as u64) << 32);
            match kind {
                CrashKind::Shutdown => {
                    node.simulation.node.runner.begin_shutdown();
                    while node.step(&clock, &mut servers) {}
                }
                CrashKind::KillWithWatchdog => servers.cancel_all(clock.now()),
                CrashKind::Reboot => servers.reboot(),
                CrashKind::Kill | CrashKind::PowerCut => {}
            }
            let is_power_cut = matches!(kind, CrashKind::PowerCut | CrashKind::Reboot);
            let (store, journal) = (node.store.after_crash(is_power_cut, rng), node.journal.bytes());
            node.simulation.node.crash();
            let notes = journal_format::read(&journal, "boot").unwrap();
            let is_lost =
                |(id, note): &(_, _)| matches!(note, Some(JournalEntry::Open(_))) && !servers.has_goal(*id);
            witness.0.lock().has_lost_goal |= !is_power_cut && notes.iter().any(is_lost);
            servers.disconnect();
            clock.set(clock.now() + Duration::from_millis(rng.u64(0..100)) + BOOT_TIME * is_power_cut.into());
            servers.end_due_goals(clock.now());
            node = MissionNode::start(&clock, (store, if is_power_cut { &[] } else { &journal }), &witness);
        }
        if !node.step(&clock, &mut servers) {
            break;
        }
    }
    let stored = node.store.database.lock().read(&|_| None).unwrap();
    let left = node.simulation.node.runner.runs();
    assert!(
        stored.runs.is_empty(),
        "{left:?} is left after {crashes:?}:\n{}\nThe seed is {}",
        mission.xml,
        mission.seed
    );
    let persistent_count = stored.entries.get("$count").map_or(0, |count| i64::from_value(count).unwrap());
    let (open_goals, record) = (servers.open_goals(), std::mem::take(&mut *witness.0.lock()));
    MissionRecord {
        finished: servers.finished,
        has_overlap: servers.has_overlap,
        open_goals,
        persistent_count,
        ..record
    }
}
