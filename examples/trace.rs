//! Ticks a tree a given number of times, and prints what its leaves did on each tick as JSON.
//!
//! Usage: `trace TREE.xml TICKS`

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bt_executor::blackboard::Scope;
use bt_executor::tree::{NodeInfo, Outline};
use bt_executor::value::Path;
use bt_executor::xml::NodeKind;
use bt_executor::{Board, Builder, Library, Ports, Registry, StatefulAction, Status};
use parking_lot::Mutex;
use serde_json::{Map, Value as Json, json};

type Events = Arc<Mutex<Vec<String>>>;

/// A leaf that answers with the letters of `seq` in turn: R, S or F.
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

/// The scope and the key that a node's `key` is remapped to, or `None` for a subtree's constant.
fn follow<'a>(outline: &'a Outline, node: NodeInfo<'a>, key: &'a str) -> Option<(Scope, &'a str)> {
    let here = Some((node.instance().scope, key));
    let Some(caller) = outline.node(node.instance().root).parent() else { return here };
    let given = |name| caller.attributes().iter().find(|given| given.name == name).map(|given| &given.value);
    match given(key) {
        Some(text) => follow(
            outline,
            caller,
            Path::in_braces(text).map(|outer| if outer == "=" { key } else { outer })?,
        ),
        None if given("_autoremap").is_some_and(|on| on == "true") && !key.starts_with('_') => {
            follow(outline, caller, key)
        }
        None => here,
    }
}

/// The second names under which BehaviorTree.CPP lists root entries: `@a` as well as `a`, if the
/// first port to name `a` does so through a remap to `{@a}`. They are printed so that traces compare.
fn second_names(outline: &Outline) -> Vec<&str> {
    let mut named = HashSet::new();
    let mut names = Vec::new();
    for node in outline.nodes().filter(|node| node.kind() != NodeKind::SubTree) {
        for key in node.attributes().iter().filter_map(|given| Path::in_braces(&given.value)) {
            let target = key
                .strip_prefix('@')
                .map_or_else(|| follow(outline, node, key), |key| Some((Scope::ROOT, key)));
            match target {
                Some((Scope::ROOT, key)) if key.strip_prefix('@').is_some_and(|key| !named.contains(key)) => {
                    names.push(key)
                }
                Some((Scope::ROOT, key)) => drop(named.insert(key)),
                _ => {}
            }
        }
    }
    names
}

/// One line for each tick of the main tree, then one with the root blackboard.
pub fn trace(library: &Library, ticks: usize) -> Result<Vec<Json>> {
    let events = Events::default();
    let mut registry = Registry::new();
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
    let keys = entries.map(|(slot, _)| board.name(slot)).chain(second_names(tree.outline()));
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
