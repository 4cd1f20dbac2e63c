//! One measurement on bt_executor, as `benches/peer/peer.cpp` does on BehaviorTree.CPP.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bt_executor::benchmarks::{Playback, Recorder, Stream, StreamRecord};
use bt_executor::clock::SteadyClock;
use bt_executor::runner::Observer;
use bt_executor::{Builder, Job, Library, Outcome, Registry, Status, ThreadedAction, Tree};

use crate::Sample;

static VISITS: AtomicU64 = AtomicU64::new(0);

/// Counts a visit on the tick thread, at the cost of the peers' plain increment.
pub fn visit() {
    VISITS.store(VISITS.load(Relaxed) + 1, Relaxed);
}

pub fn take_visits() -> u64 {
    VISITS.swap(0, Relaxed)
}

struct Body(fn(&mut Job) -> Result<()>);

impl ThreadedAction for Body {
    fn run(&self, job: &mut Job) -> Outcome {
        VISITS.fetch_add(1, Relaxed);
        self.0(job).map(|()| Status::Success)
    }
}

fn sleep_through(slice: Duration) -> Option<()> {
    sleep(slice);
    None
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    for (id, answer) in [("Yes", true), ("No", false)] {
        registry.condition(id, move |_| {
            move |_| {
                visit();
                Ok(answer)
            }
        });
    }
    registry.action("Add", |ports| {
        let (input, output) = (ports.input::<f64>("in"), ports.output::<f64>("out"));
        move |board| {
            visit();
            board.set(&output, board.get(&input)? + 1.0).map(|()| Status::Success)
        }
    });
    registry.threaded("Body", |_| Ok(Body(|_| Ok(()))));
    registry.threaded("Sliced", |_| Ok(Body(|job| Ok(job.wait_sliced(None, sleep_through)?))));
    registry.threaded("Wakeable", |_| Ok(Body(|job| Ok(job.wait_until(None, || None)?))));
    registry
}

pub fn nanos<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_nanos() as f64, result)
}

fn resident_bytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    Ok(kilobytes.context("no VmRSS")?.parse::<f64>()? * 1024.0)
}

pub fn measure(work: &str, path: &str, repeats: u64) -> Result<Sample> {
    let (text, registry) = (std::fs::read_to_string(path)?, registry());
    let load = || -> Result<Tree> {
        let library = Library::from_text(path, &text);
        let mut tree = Builder::new(&registry, &library).build(&library.main_tree()?)?;
        tree.blackboard_mut().set("a", 1.0)?;
        Ok(tree)
    };
    let total = match work {
        "load" => (0..repeats).map(|_| load_once(load).map(|(took, _)| took)).sum::<Result<_>>()?,
        "memory" => {
            let before = resident_bytes()?;
            let _kept = (0..repeats).map(|_| load_once(load)).collect::<Result<Vec<_>>>()?;
            resident_bytes()? - before
        }
        "tick" => tick(load()?, repeats)?,
        "record" => record(load()?, repeats)?,
        "start" => start(load()?, repeats)?,
        "halt" => halt(load()?, repeats)?,
        _ => bail!("there is no work `{work}`"),
    };
    Ok(Sample { cost: total / repeats as f64, visits: take_visits() })
}

fn load_once(load: impl FnOnce() -> Result<Tree>) -> Result<(f64, Tree)> {
    let (took, tree) = nanos(load);
    let mut tree = tree?;
    tree.tick()?;
    Ok((took, tree))
}

fn tick(mut tree: Tree, repeats: u64) -> Result<f64> {
    tree.tick()?;
    take_visits();
    let (took, ticked) = nanos(|| (0..repeats).try_for_each(|_| tree.tick().map(drop)));
    Ok(ticked.map(|()| took)?)
}

/// Calls the stream as the runner does, and fails unless the files hold every tick.
fn record(mut tree: Tree, repeats: u64) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let recorder = Box::new(Recorder::new(folder.path(), 1 << 30));
    let (stream, mut producer) = Stream::start(Arc::new(SteadyClock::default()), vec![recorder])?;
    producer.run_started(&mut tree);
    let (began, mut total) = (Instant::now(), 0.0);
    for tick in 1..=repeats {
        sleep(Duration::from_millis(tick).saturating_sub(began.elapsed()));
        let (took, ticked) = nanos(|| {
            producer.woken(&mut tree);
            tree.tick().map(|_| producer.tree_changed(&mut tree))
        });
        total += ticked.map(|()| took)?;
    }
    stream.close();
    let records = Playback::open(&[folder.path().into()]);
    let steps = records.filter(|record| matches!(record, StreamRecord::Step(_))).count() as u64;
    ensure!(steps == repeats, "only {steps} of {repeats} ticks were recorded");
    Ok(total)
}

fn start(mut tree: Tree, repeats: u64) -> Result<f64> {
    let once = |_| {
        let (took, mut status) = nanos(|| tree.tick());
        while status? == Status::Running {
            sleep(Duration::from_micros(200));
            status = tree.tick();
        }
        Ok(took)
    };
    (0..repeats).map(once).sum()
}

fn halt(mut tree: Tree, repeats: u64) -> Result<f64> {
    let leaves = tree.outline().nodes().len() as u64 - 1;
    let once = |round| {
        tree.tick()?;
        loop {
            sleep(Duration::from_millis(2));
            if VISITS.load(Relaxed) == round * leaves {
                let (took, halted) = nanos(|| tree.halt());
                return Ok(halted.map(|()| took)?);
            }
        }
    };
    (1..=repeats).map(once).sum()
}
