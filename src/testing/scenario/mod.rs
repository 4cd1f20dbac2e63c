//! Tests of trees, written in YAML and run with no ROS on a fake clock. See `docs/scenarios.md`.

pub(super) mod clock;
mod compare;
mod coverage;
mod crash;
mod expect;
mod fields;
mod frames;
mod idle;
mod junit;
mod listener;
mod mocks;
mod outcome;
mod parse;
mod requests;
mod run;
mod stops;
mod timeline;
mod trees;
mod unused;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use coverage::Coverage;
pub(crate) use frames::parse_frame;
pub(crate) use junit::write_junit;
pub(crate) use parse::{ScenarioFile, read_file};
pub(crate) use run::{Progress, ScenarioRunner};

use crate::engine::runner::{BusyPolicy, Settings};
use crate::model::message::yaml::Position;
use crate::model::value::Value;
use crate::testing::mock::{Mock, MockFrame};
use crate::testing::node_setup::NodeSetup;
use crash::CrashSetup;
use expect::Expect;
use requests::TimedRequest;
use stops::StopTimes;

/// The scenarios of one file.
pub(crate) struct Suite {
    /// The tree files, ready to load.
    pub trees: Vec<PathBuf>,
    pub scenarios: Vec<Scenario>,
}

/// Some requests to one node, and what should come of them.
pub(crate) struct Scenario {
    pub name: String,
    pub at: Position,
    setup: Setup,
    /// A scenario with no `requests` has one, for its `tree`.
    requests: Vec<TimedRequest>,
    background_trees: Vec<String>,
    expect: Expect,
}

impl Scenario {
    /// The root entries that it sets.
    pub fn inputs(&self) -> Vec<String> {
        self.given_entries().map(|(key, _)| key.clone()).chain(self.setup.node.keys()).collect()
    }

    fn given_entries(&self) -> impl Iterator<Item = &(String, Value)> {
        self.setup.blackboard.iter().chain(self.requests.iter().flat_map(|request| &request.inputs))
    }

    /// The name of a request or a background tree. Those of the requests are numbered first.
    fn name_of(&self, number: usize) -> &str {
        let requests = self.requests.iter().map(|request| &request.name);
        requests.chain(&self.background_trees).nth(number).map_or("", String::as_str)
    }

    /// What a message about one request begins with.
    fn label_of(&self, number: usize) -> String {
        self.setup.requests.as_ref().map(|_| format!("`{}`: ", self.name_of(number))).unwrap_or_default()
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
    /// It goes on until this time, even if its requests have ended.
    run_until: Option<Duration>,
    requests: Option<Vec<TimedRequest>>,
    background_trees: Option<Vec<String>>,
    /// For the requests that have none of their own.
    policy: BusyPolicy,
    /// For all runs but the background ones.
    stops: StopTimes,
    crashes: CrashSetup,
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
