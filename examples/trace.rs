//! Ticks a tree a given number of times, and prints what its leaves did on each tick as JSON.
//!
//! The conformance test compares this output with that of BehaviorTree.CPP.
//!
//! Usage: `trace TREE.xml TICKS`

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bt_executor::blackboard::Scope;
use bt_executor::{Board, Builder, Library, Ports, Registry, StatefulAction, Status};
use parking_lot::Mutex;
use serde_json::{Map, Value as Json, json};

type Events = Arc<Mutex<Vec<String>>>;

/// A leaf that returns the statuses in `seq` in turn: R (RUNNING), S (SUCCESS) or F (FAILURE).
struct Play {
    name: String,
    letters: Vec<char>,
    played: usize,
    events: Events,
}

impl Play {
    fn new(ports: &mut Ports, events: &Events) -> Self {
        let letters = ports.literal("seq").unwrap_or_default().chars().collect();
        Self {
            name: ports.text("name").unwrap_or_default().into(),
            letters,
            played: 0,
            events: events.clone(),
        }
    }

    fn play(&mut self) -> Result<Status> {
        let letter = self.letters.get(self.played).context("`seq` is empty")?;
        self.played = (self.played + 1) % self.letters.len();
        self.events.lock().push(format!("{}:{letter}", self.name));
        match letter {
            'R' => Ok(Status::Running),
            'S' => Ok(Status::Success),
            'F' => Ok(Status::Failure),
            _ => bail!("`seq` may only hold R, S and F"),
        }
    }
}

impl StatefulAction for Play {
    fn start(&mut self, _: &mut Board) -> Result<Status> {
        self.play()
    }

    fn running(&mut self, _: &mut Board) -> Result<Status> {
        self.play()
    }

    fn halt(&mut self, _: &mut Board) {
        self.events.lock().push(format!("{}:halt", self.name));
    }
}

/// One line for each tick of the main tree, then one with the root blackboard.
pub fn trace(library: &Library, ticks: usize) -> Result<Vec<Json>> {
    trace_with(Registry::new(), library, ticks)
}

/// Like [`trace`], with other built-in nodes.
pub fn trace_with(mut registry: Registry, library: &Library, ticks: usize) -> Result<Vec<Json>> {
    let events = Events::default();
    let (played, checked) = (events.clone(), events.clone());
    registry.stateful("Play", move |ports| Ok(Play::new(ports, &played)));
    registry.condition("Check", move |ports| {
        let mut check = Play::new(ports, &checked);
        move |_| Ok(check.play()? == Status::Success)
    });

    let mut tree = Builder::new(&registry, library).build(&library.main_tree()?)?;
    let mut lines = Vec::new();
    for _ in 0..ticks {
        let root = tree.tick()?;
        lines.push(json!({"events": std::mem::take(&mut *events.lock()), "root": root.name()}));
    }
    let board = tree.blackboard();
    let entries = board.entries().filter(|(slot, _)| board.scope(*slot) == Scope::ROOT);
    let keys = entries.map(|(slot, _)| board.name(slot));
    let entries: Map<_, _> = keys.filter_map(|key| Some((key.into(), json!(board.get(key)?)))).collect();
    lines.push(json!({"blackboard": entries}));
    Ok(lines)
}

fn main() -> Result<()> {
    let [_, path, ticks] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: trace TREE.xml TICKS")
    };
    for line in trace(&Library::load(&[path], &|_| None), ticks.parse()?)? {
        println!("{line}");
    }
    Ok(())
}
