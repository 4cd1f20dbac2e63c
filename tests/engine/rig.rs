//! A registry with scripted leaves, a fake clock, and a log of what the leaves did.

use std::sync::Arc;
use std::time::Duration;

use bt_executor::clock::ManualClock;
use bt_executor::{Board, Builder, Library, Registry, Result, StatefulAction, Status, Tree, Value};
use parking_lot::Mutex;

/// How long a test waits for something that should happen at once.
pub const WATCHDOG: Duration = Duration::from_secs(60);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A library whose main tree is `body`, with `more` beside it.
pub fn library(body: &str, more: &str) -> Library {
    let main = format!("<BehaviorTree ID=\"Main\">{body}</BehaviorTree>");
    Library::from_text(
        "test.xml",
        &format!("<root BTCPP_format=\"4\" main_tree_to_execute=\"Main\">{main}{more}</root>"),
    )
}

/// A node with one `Play` leaf for each sequence, named a, b and so on.
pub fn node(tag: &str, attributes: &str, sequences: &[&str]) -> String {
    let leaves = ('a'..).zip(sequences).map(|(name, seq)| format!(r#"<Play name="{name}" seq="{seq}"/>"#));
    // A decorator resets its leaf, so that the leaf starts again whenever it is ticked.
    let leaves: String = leaves.map(|leaf| format!(r#"<Timeout msec="0">{leaf}</Timeout>"#)).collect();
    format!("<{tag} {attributes}>{leaves}</{tag}>")
}

pub fn json(text: &str) -> Value {
    Value::from_json(text).unwrap()
}

/// Sets the fields of a JSON object as root entries.
pub fn set(tree: &mut Tree, entries: &str) {
    for (key, value) in json(entries).as_record().unwrap().fields() {
        tree.blackboard_mut().set(key, value.clone()).unwrap();
    }
}

/// Ticks until the tree is no longer RUNNING.
pub fn run(tree: &mut Tree) -> Result<Status, String> {
    let mut ticks = (0..1000).map(|_| tree.tick().map_err(|fault| fault.to_string()));
    ticks.find(|status| *status != Ok(Status::Running)).expect("the tree does not end")
}

/// Checks that the findings are one line each, and contain these strings.
#[track_caller]
pub fn finds(body: &str, more: &str, expected: &[&str]) {
    let findings = Rig::new().findings(body, more);
    assert_eq!(findings.lines().count(), expected.len(), "{findings}");
    for (line, expected) in findings.lines().zip(expected) {
        assert!(line.contains(expected), "{line:?} lacks {expected:?}");
    }
}

pub struct Rig {
    pub registry: Registry,
    pub clock: Arc<ManualClock>,
    log: Arc<Mutex<Vec<String>>>,
}

/// `<Play name="a" seq="RRS"/>` returns the status of each letter in turn, and then starts over. K is SKIPPED.
struct Play {
    name: String,
    letters: Vec<char>,
    log: Arc<Mutex<Vec<String>>>,
}

impl StatefulAction for Play {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        self.log.lock().push(format!("{}:start", self.name));
        self.running(board)
    }

    fn running(&mut self, _: &mut Board) -> Result<Status> {
        let letter = self.letters[0];
        self.letters.rotate_left(1);
        self.log.lock().push(format!("{}:{letter}", self.name));
        Ok(match letter {
            'R' => Status::Running,
            'K' => Status::Skipped,
            _ => (letter == 'S').into(),
        })
    }

    fn halt(&mut self, _: &mut Board) {
        self.log.lock().push(format!("{}:halt", self.name));
    }
}

impl Rig {
    pub fn new() -> Self {
        let mut rig = Self { registry: Registry::new(), clock: Arc::default(), log: Arc::default() };
        rig.clock.advance(Duration::ZERO);
        let log = rig.log.clone();
        rig.registry.stateful("Play", move |ports| {
            let letters = ports.literal("seq").unwrap_or_default().chars().collect();
            Ok(Play { name: ports.text("name").unwrap_or_default().into(), letters, log: log.clone() })
        });
        rig
    }

    pub fn tree(&self, body: &str) -> Tree {
        self.tree_with(body, "")
    }

    pub fn tree_with(&self, body: &str, more: &str) -> Tree {
        let library = library(body, more);
        let built = Builder::new(&self.registry, &library)
            .clock(self.clock.clone())
            .build(&library.main_tree().unwrap());
        built.unwrap_or_else(|error| panic!("{error}"))
    }

    /// Every finding of a check, one per line.
    pub fn findings(&self, body: &str, more: &str) -> String {
        let library = library(body, more);
        let (found, _) = Builder::new(&self.registry, &library).check(&library.main_tree().unwrap());
        found.iter().map(|found| format!("{:?} {found}\n", found.severity)).collect()
    }

    /// What the `Play` leaves did since the last call.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock())
    }

    /// Ticks once, and returns the leaves' statuses and halts, then the root's status.
    pub fn tick(&self, tree: &mut Tree) -> String {
        let status = tree.tick().unwrap();
        let events = self.take_log().into_iter().filter(|event| !event.ends_with(":start"));
        events.chain([status.to_string()]).collect::<Vec<_>>().join(" ")
    }

    /// Checks one tick after another of a new tree.
    #[track_caller]
    pub fn expect(&self, body: &str, ticks: &[&str]) {
        let mut tree = self.tree(body);
        assert_eq!(ticks.iter().map(|_| self.tick(&mut tree)).collect::<Vec<_>>(), ticks);
        drop(tree);
        self.take_log();
    }
}
