//! Tests of trees, written in YAML and run with no ROS on a fake clock. See `docs/scenarios.md`.

mod clock;
mod compare;
mod coverage;
mod fields;
mod frames;
mod idle;
mod junit;
mod mocks;
mod outcome;
mod parse;
mod run;
mod timeline;
mod unused;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use coverage::Coverage;
pub(crate) use frames::parse_frame;
pub(crate) use junit::write_junit;
pub(crate) use parse::{ScenarioFile, read_file};
pub(crate) use run::{Progress, ScenarioRunner};

use crate::engine::runner::Settings;
use crate::model::message::yaml::Position;
use crate::model::value::Value;
use crate::testing::mock::{Mock, MockFrame};
use crate::testing::node_setup::NodeSetup;
use outcome::TreeOutcome;

/// The scenarios of one file.
pub(crate) struct Suite {
    /// The tree files, ready to load.
    pub trees: Vec<PathBuf>,
    pub scenarios: Vec<Scenario>,
}

/// One run of one tree, and what it should do.
pub(crate) struct Scenario {
    pub name: String,
    pub at: Position,
    setup: Setup,
    expect: Expect,
}

impl Scenario {
    /// The root entries that it sets.
    pub fn inputs(&self) -> Vec<String> {
        self.setup.blackboard.iter().map(|(key, _)| key.clone()).chain(self.setup.node.keys()).collect()
    }
}

/// The settings that a scenario can inherit from the top of its file.
#[derive(Clone)]
struct Setup {
    node: Arc<NodeSetup>,
    tree: Option<String>,
    /// Set after the entries of `node`.
    blackboard: Vec<(String, Value)>,
    mocks: Vec<PlacedMock>,
    frames: Vec<MockFrame>,
    settings: Settings,
    server_timeout: Duration,
    time_limit: Duration,
    halt_at: Option<Duration>,
    pause_at: Vec<Duration>,
    resume_at: Vec<Duration>,
    /// Whether the pauses are the scenario's own, so that each must happen.
    must_pause: bool,
}

#[derive(Clone)]
struct PlacedMock {
    mock: Mock,
    at: Position,
    /// Whether it must fit a leaf of this scenario's tree.
    must_fit: bool,
    /// Whether it is written in this scenario, and not for all of the file.
    is_own: bool,
}

struct Expect {
    outcome: TreeOutcome,
    /// A substring of the failure reason or error message.
    reason: Option<String>,
    cleanup: Option<TreeOutcome>,
    calls: Option<Vec<ExpectedCall>>,
    not_called: Vec<ExpectedCall>,
    halts: Option<Vec<ExpectedCall>>,
    cancels: Option<Vec<ExpectedCall>>,
    unconfirmed: Option<Vec<ExpectedCall>>,
    /// `None` is an entry that must be unset.
    entries: Vec<(String, Option<Value>)>,
}

#[derive(Clone)]
struct ExpectedCall {
    name: String,
    at: Position,
    /// Some of its inputs, by port.
    with: Option<Value>,
}

/// The result of one scenario.
pub(crate) struct ScenarioReport {
    pub name: String,
    pub result: TestResult,
    /// What may not be as its author meant.
    pub notes: Vec<String>,
    /// The time that passed on the fake clock. `elapsed` is the real time.
    pub simulated: Duration,
    pub elapsed: Duration,
}

pub(crate) enum TestResult {
    Passed,
    /// It ran, with these differences.
    Failed(String),
    /// It could not run, for this reason.
    Error(String),
}
