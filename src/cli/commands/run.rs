//! `bt run`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::cli::{self, diagnostics};
use crate::engine::blackboard::Scope;
use crate::engine::tree::Event;
use crate::engine::tree::{Builder, NodeId, Registry, Status, Tree};
use crate::model::value::Value;
use crate::monitor;
use crate::testing::mock::{Mock, MockSet, NextStep, RunDriver, TreeOutcome, run_to_end};

/// The longest time for which a signal goes unnoticed.
const POLL_PERIOD: Duration = Duration::from_millis(50);
/// The most characters of a value that are printed.
const VALUE_LENGTH: usize = 200;

/// Runs a tree with no ROS, and prints its transitions; exits with 0 only on SUCCESS
#[derive(clap::Args)]
pub(in crate::cli) struct RunArgs {
    /// Files, .btproj projects, folders or package://name/path
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The tree to run, if not the main one
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// Set a blackboard entry first; a value in brackets, braces or quotes is YAML
    #[arg(long, value_name = "KEY=VALUE", value_parser = cli::parse_entry)]
    set: Vec<(String, Value)>,
    /// Replace leaves, by name, type, service, action or topic, with a mock that returns the next letter
    /// on each tick, in a loop: R, S or F. The name * is every leaf that cannot run otherwise
    #[arg(long, value_name = "NAME=RRS")]
    mock: Vec<Mock>,
    /// Halt the tree after this many ticks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    ticks: Option<u64>,
    /// The time between ticks
    #[arg(long, value_name = "MS", default_value = "10", value_parser = parse_period)]
    tick_period_ms: Duration,
}

fn parse_period(text: &str) -> Result<Duration> {
    let millis: f64 = text.parse()?;
    anyhow::ensure!((0.1..=60_000.0).contains(&millis), "it must be from 0.1 to 60000");
    Ok(Duration::from_secs_f64(millis / 1e3))
}

pub(in crate::cli) fn run(args: &RunArgs, registry: &Registry) -> Result<bool> {
    let Some(library) = cli::load_without_errors(&args.paths)? else { return Ok(false) };
    let root = args.tree.as_ref().map_or_else(|| library.main_tree(), |id| library.find(id, None))?;
    let mock_set = Arc::new(MockSet { mocks: args.mock.clone(), ..MockSet::default() });
    let registry = mock_set.install(registry, &library);
    let builder = Builder::new(&registry, &library);
    let mut tree = builder.build(&root).or_else(|error| {
        diagnostics::print(&mut io::stderr(), &error.errors)?;
        let hint = "; a leaf of an unknown type needs --mock NAME=S, or --mock '*=S'";
        anyhow::bail!(
            "`{}` cannot run{}",
            root.id(),
            if builder.has_unknown_name_error(&root, &error) { hint } else { "" }
        )
    })?;
    args.mock.iter().try_for_each(|mock| mock_set.check_mock(mock))?;
    args.set.iter().try_for_each(|(key, value)| tree.blackboard_mut().set(key, value.clone()))?;

    // Prints the messages of `Log` leaves. A package's own `bt` may already have a logger.
    let _ = env_logger::builder().filter_level(log::LevelFilter::Info).format_target(false).try_init();
    let mut printer = TickPrinter::new(&tree, args)?;
    let (ending, cleanup) = run_to_end(&mut tree, &mut printer);
    printer.written?;
    let mut out = io::stdout();
    cleanup.iter().try_for_each(|cleanup| writeln!(out, "cleanup: {cleanup}"))?;
    writeln!(out, "{ending}")?;
    Ok(ending.outcome == TreeOutcome::Answered(Status::Success))
}

/// Prints each tick that differs from the one before, and sleeps until the next.
struct TickPrinter {
    period: Duration,
    started: Instant,
    next_tick: Instant,
    ticks: u64,
    last_tick: Option<u64>,
    cleanup_ends: Option<Instant>,
    signalled: Arc<AtomicBool>,
    halting: bool,
    statuses: Vec<Status>,
    last_lines: String,
    /// The first error in printing, which halts the tree.
    written: io::Result<()>,
}

impl TickPrinter {
    fn new(tree: &Tree, args: &RunArgs) -> io::Result<Self> {
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, signalled.clone())?;
        }
        Ok(Self {
            period: args.tick_period_ms,
            started: Instant::now(),
            next_tick: Instant::now(),
            ticks: 0,
            last_tick: args.ticks,
            cleanup_ends: None,
            signalled,
            halting: false,
            statuses: tree.statuses(),
            last_lines: String::new(),
            written: Ok(()),
        })
    }

    fn line(&mut self, tree: &Tree, event: &Event) -> Option<String> {
        match event {
            Event::Transition { node, status, .. } => {
                let before = std::mem::replace(&mut self.statuses[node.index()], *status);
                let after = if *status == Status::Idle { "halted" } else { status.name() };
                (*status != Status::Idle || before == Status::Running)
                    .then(|| format!("{}: {before} -> {after}\n", label(tree, *node)))
            }
            Event::Reason { node, text } => Some(format!("{}: {}\n", label(tree, *node), printable(text))),
            Event::Write { slot, value } => {
                let board = tree.blackboard();
                let key = board.name(*slot);
                let owner = tree.outline().instances().iter().find(|owner| owner.scope == board.scope(*slot));
                let owner = owner.filter(|owner| owner.scope != Scope::ROOT);
                let owner = owner.map(|owner| format!(" in {}", owner.tree.id())).unwrap_or_default();
                let value = value.as_ref().map_or("unset".into(), |value| printable(&value.to_string()));
                Some(format!("  {{{key}}}{owner} = {value}\n"))
            }
        }
    }

    fn print(&mut self, text: &str) {
        if self.written.is_ok() {
            self.written = io::stdout().write_all(text.as_bytes());
        }
    }

    fn must_halt(&self) -> bool {
        match self.cleanup_ends {
            Some(end) => Instant::now() >= end,
            None => {
                self.signalled.load(Ordering::Relaxed)
                    || self.written.is_err()
                    || Some(self.ticks) == self.last_tick
            }
        }
    }
}

impl RunDriver for TickPrinter {
    fn observe(&mut self, tree: &Tree, events: &[Event]) {
        self.ticks += u64::from(!self.halting);
        let what =
            if std::mem::take(&mut self.halting) { "halt".into() } else { format!("tick {}", self.ticks) };
        let lines: String = events.iter().filter_map(|event| self.line(tree, event)).collect();
        let is_repeat = lines == self.last_lines && self.statuses.contains(&Status::Running);
        if !lines.is_empty() && !is_repeat {
            self.print(&format!("{what} at {:.3} s\n{lines}", self.started.elapsed().as_secs_f64()));
        }
        self.last_lines = lines;
    }

    fn wait(&mut self, _: &mut Tree) -> NextStep {
        self.next_tick = Instant::now().max(self.next_tick + self.period);
        while !self.must_halt() {
            match self.next_tick.checked_duration_since(Instant::now()) {
                Some(left) => std::thread::sleep(left.min(POLL_PERIOD)),
                None => return NextStep::Tick,
            }
        }
        self.halting = true;
        NextStep::Halt
    }

    fn begin_cleanup(&mut self, limit: Duration) {
        self.cleanup_ends = Some(Instant::now() + limit);
        self.print("cleanup\n");
    }
}

/// A node's type and name, indented by its depth.
fn label(tree: &Tree, node: NodeId) -> String {
    let node = tree.outline().node(node);
    let indent = "  ".repeat(std::iter::successors(Some(node), |node| node.parent()).count());
    match (printable(node.type_id()), node.name()) {
        (type_id, name) if name == node.type_id() => format!("{indent}{type_id}"),
        (type_id, name) => format!("{indent}{type_id} {name:?}"),
    }
}

/// `text` on one line of bounded length, with no terminal control characters.
fn printable(text: &str) -> String {
    monitor::printable(&monitor::clip(text, VALUE_LENGTH))
}
