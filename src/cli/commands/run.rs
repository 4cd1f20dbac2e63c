//! `bt run`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::cli::params::ParamsArgs;
use crate::cli::{self, diagnostics};
use crate::engine::blackboard::Scope;
use crate::engine::runner::{Phase, Report, Request, RunResult, Settings};
use crate::engine::tree::{Event, NodeId, Registry, Status, Tree};
use crate::model::clock::{Clock, SteadyClock};
use crate::model::terminal::PrintableWriter;
use crate::model::value::Value;
use crate::monitor;
use crate::ros::types::types_if_installed;
use crate::testing::mock::{Mock, MockFrame, MockedRun, RunListener};
use crate::testing::scenario::parse_frame;

/// The longest time for which a signal goes unnoticed.
const POLL_PERIOD: Duration = Duration::from_millis(50);
/// The most characters of a value that are printed.
const VALUE_LENGTH: usize = 200;

/// Runs a tree with no ROS, and prints its transitions; exits with 0 only on SUCCESS
#[derive(clap::Args)]
pub(in crate::cli) struct RunArgs {
    /// Files, .btproj projects, folders or package://name/path
    #[arg(required_unless_present = "params", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    parameters: ParamsArgs,
    /// The tree to run, if not the main one
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// Set a blackboard entry first; a value in brackets, braces or quotes is YAML
    #[arg(long, value_name = "KEY=VALUE", value_parser = cli::parse_entry)]
    set: Vec<(String, Value)>,
    /// Replace leaves, by name, type, service, action or topic, with a mock that returns the next letter
    /// on each tick, in a loop: R, S or F. The name * is every ROS, threaded or unknown leaf
    #[arg(long, value_name = "NAME=RRS")]
    mock: Vec<Mock>,
    /// Give a TF frame, as a scenario does: '{frame: base_link, parent: map, x: 1, yaw: 0.5}'
    #[arg(long, value_name = "YAML", value_parser = parse_frame)]
    frame: Vec<MockFrame>,
    /// Halt the tree after this many ticks
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    ticks: Option<u64>,
    /// The time between ticks [default: that of --params, or 10]
    #[arg(long, value_name = "MS", value_parser = parse_period)]
    tick_period_ms: Option<Duration>,
}

fn parse_period(text: &str) -> Result<Duration> {
    let millis: f64 = text.parse()?;
    anyhow::ensure!((0.1..=60_000.0).contains(&millis), "it must be from 0.1 to 60000");
    Ok(Duration::from_secs_f64(millis / 1e3))
}

pub(in crate::cli) fn run(args: &RunArgs, registry: &Registry) -> Result<bool> {
    let node = args.parameters.node_setup(&args.paths, registry)?;
    let Some(library) = cli::load_without_errors(&node.tree_paths)? else { return Ok(false) };
    let root = args
        .tree
        .as_ref()
        .or(node.tree.as_ref())
        .map_or_else(|| library.main_tree(), |id| library.find(id, None))?;
    let clock = Arc::new(SteadyClock::default());
    let mut run = MockedRun::new(
        clock.clone(),
        types_if_installed,
        (args.mock.clone(), Vec::new()),
        TickPrinter::default(),
    );
    run.runner().entries().initialise(&node.inputs.entries)?;
    let registry = run.registry(registry, &library, true);
    let (builder, entries) =
        node.for_run(run.runner().builder(&registry, &library), node.signature_of(root.id()), &args.set)?;
    let tree = run.build(0, || {
        let mut tree = builder.build(&root).or_else(|error| {
            diagnostics::print(&mut io::stderr(), &error.errors)?;
            let hint = "; a leaf of an unknown type needs --mock NAME=S, or --mock '*=S'";
            anyhow::bail!(
                "`{}` cannot run{}",
                root.id(),
                if builder.has_unknown_name_error(&root, &error) { hint } else { "" }
            )
        })?;
        entries.into_iter().try_for_each(|(key, value)| tree.blackboard_mut().set(&key, value))?;
        tree.refuse_misspelt_inputs(&args.set)?;
        Ok(tree)
    })?;
    run.set_frames(&args.frame);
    (0..args.mock.len()).try_for_each(|mock| run.mocks().check_mock(mock, true))?;

    // Prints the messages of `Log` leaves. A package's own `bt` may already have a logger.
    let target = env_logger::Target::Pipe(Box::new(PrintableWriter(io::stderr())));
    let _ = env_logger::builder()
        .target(target)
        .filter_level(log::LevelFilter::Info)
        .format_target(false)
        .try_init();
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, signalled.clone())?;
    }
    *run.listener() =
        TickPrinter { started: Some(Instant::now()), statuses: tree.statuses(), ..TickPrinter::default() };
    run.simulation.comms.set_timeouts(node.timeouts);
    node.add_own_names(&run.simulation.comms);
    let tick_period = args.tick_period_ms.unwrap_or(node.settings.tick_period);
    run.start([&tree], Settings { tick_period, ..node.settings });
    run.runner().start(Request::new(tree, "bt", |_: &Report| {}));
    let (report, cleanup) = follow(&mut run, &*clock, |printer| {
        signalled.load(Ordering::Relaxed)
            || printer.write_error.is_some()
            || Some(printer.ticks) == args.ticks
    });
    run.listener().write_error.take().map_or(Ok(()), Err)?;
    run.mocks()
        .guesses
        .iter()
        .for_each(|field| log::warn!("{field} was taken as 0 or empty: the type is not known here."));
    print_report(&report, cleanup)?;
    Ok(report.is_success())
}

/// Lets real time pass until the run is over.
fn follow(
    run: &mut MockedRun<TickPrinter>,
    clock: &dyn Clock,
    must_halt: impl Fn(&TickPrinter) -> bool,
) -> (Report, Option<RunResult>) {
    let mut is_halted = false;
    loop {
        if !run.step() {
            let due = run.events_due().into_iter().chain(run.simulation.loop_due()).min();
            std::thread::sleep(
                due.map_or(POLL_PERIOD, |due| due.saturating_sub(clock.now()).min(POLL_PERIOD)),
            );
        }
        let mut printer = run.listener();
        if let Some(end) = printer.end.take() {
            return end;
        }
        if !is_halted && must_halt(&printer) {
            run.runner().halt(None, drop);
            is_halted = true;
        }
    }
}

fn print_report(report: &Report, cleanup: Option<RunResult>) -> io::Result<()> {
    let describe = |result: &RunResult| {
        format!(
            "{}{}",
            result.name(),
            result.reason().map(|reason| format!(": {reason}")).unwrap_or_default()
        )
    };
    let mut out = PrintableWriter(io::stdout().lock());
    report
        .halt_errors()
        .cloned()
        .chain(report.pending.sentences())
        .try_for_each(|line| writeln!(out, "{line}"))?;
    cleanup.iter().try_for_each(|cleanup| writeln!(out, "cleanup: {}", describe(cleanup)))?;
    writeln!(out, "{}", describe(&report.ending))
}

/// Prints each tick that differs from the one before.
#[derive(Default)]
struct TickPrinter {
    started: Option<Instant>,
    ticks: u64,
    statuses: Vec<Status>,
    last_lines: String,
    /// The first error in printing, which halts the tree.
    write_error: Option<io::Error>,
    /// How the run ended, and its cleanup.
    end: Option<(Report, Option<RunResult>)>,
}

impl TickPrinter {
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
                let value = value.as_ref().map_or("unset".into(), |value| printable(&unambiguous(value)));
                Some(format!("  {{{key}}}{owner} = {value}\n"))
            }
        }
    }

    fn print(&mut self, text: &str) {
        if self.write_error.is_none() {
            self.write_error = io::stdout().write_all(text.as_bytes()).err();
        }
    }
}

impl RunListener for TickPrinter {
    fn observe(&mut self, tree: &mut Tree, events: &[Event], is_tick: bool) {
        self.ticks += u64::from(is_tick);
        let what = if is_tick { format!("tick {}", self.ticks) } else { "halt".into() };
        let lines: String = events.iter().filter_map(|event| self.line(tree, event)).collect();
        let is_repeat = lines == self.last_lines && self.statuses.contains(&Status::Running);
        if !lines.is_empty() && !is_repeat {
            let time = self.started.map(|started| started.elapsed()).unwrap_or_default();
            self.print(&format!("{what} at {:.3} s\n{lines}", time.as_secs_f64()));
        }
        self.last_lines = lines;
    }

    fn phase_changed(&mut self, _: &Tree, phase: Phase) {
        if phase == Phase::CleaningUp {
            self.print("cleanup\n");
        }
    }

    fn ended(&mut self, _: &Tree, report: &Report, cleanup: Option<RunResult>) {
        self.end = Some((report.clone(), cleanup));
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

/// A value as the trace shows it. A string is quoted if it would look like another value.
fn unambiguous(value: &Value) -> String {
    let needs_quotes = |text: &&str| {
        Value::parse_scalar(text).is_some()
            || text.starts_with(['[', '{'])
            || text.trim() != *text
            || ["", "unset"].contains(text)
    };
    value.as_str().filter(needs_quotes).map_or_else(
        || value.to_string_up_to(char::MAX.len_utf8() * VALUE_LENGTH),
        |text| format!("{text:?}"),
    )
}
