//! Scripted leaves that stand in for a robot, for `bt run` and `bt test`.

mod mock_leaf;
mod ros_leaves;
mod run_to_end;
mod script;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use parking_lot::Mutex;

pub(crate) use ros_leaves::ERRORS;
pub(crate) use run_to_end::{NextStep, RunDriver, TreeOutcome, TreeResult, run_to_end};
pub(crate) use script::{Mock, MockReply, MockScript, Selector};

use crate::engine::tree::{Ports, Registry};
use crate::model::diagnostic::did_you_mean;
use crate::model::value::Value;
use crate::model::xml::Library;
use mock_leaf::MockLeaf;
use ros_leaves::RosLeaf;

/// The most calls, and the most halts, that are kept.
pub(crate) const MAX_CALLS: usize = 100_000;

/// What a leaf can be called by.
#[derive(Clone, Debug)]
pub(crate) struct LeafNames {
    pub type_id: Arc<str>,
    /// Its `name` attribute.
    pub instance: Option<Arc<str>>,
    /// Its service, action or topic, where that is known.
    pub ros: Option<(Selector, Arc<str>)>,
}

impl LeafNames {
    /// Its names, the most telling first.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        let ros = self.ros.iter().map(|(_, name)| name);
        ros.chain(&self.instance).chain([&self.type_id]).map(|name| &**name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.all().any(|own| same_name(own, name))
    }
}

/// There is no namespace here, so `/dock` is `dock`.
fn same_name(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

/// One start, or one halt, of a stand-in.
#[derive(Clone, Debug)]
pub(crate) struct MockCall {
    pub leaf: LeafNames,
    pub time: Duration,
    /// A map from port to value.
    pub inputs: Value,
}

/// The mocks of one run, and what happened to them.
#[derive(Default)]
pub(crate) struct MockSet {
    /// Of two that fit a leaf equally well, the later counts.
    pub mocks: Vec<Mock>,
    /// The leaves whose calls are kept, by any of their names; `*` is all.
    pub watched: Vec<String>,
    /// Whether a threaded leaf that has no mock is an error when ticked, so that no thread starts.
    pub no_threads: bool,
    pub log: Mutex<MockLog>,
}

#[derive(Default)]
pub(crate) struct CallHistory {
    /// `None` is a call that was halted before it was sent.
    pub calls: Vec<Option<MockCall>>,
    pub halts: Vec<MockCall>,
}

#[derive(Default)]
pub(crate) struct MockLog {
    pub record: CallHistory,
    /// For each mock, how many of its replies are behind it.
    cursors: Vec<usize>,
    /// Every stand-in that was made, with the attributes that it has.
    made: Vec<(LeafNames, Vec<String>)>,
    /// The selectors of the stand-ins whose ROS name is only known when they start.
    unnamed: Vec<Selector>,
    /// The names of the leaves that were left as they are.
    real: BTreeSet<String>,
}

impl MockSet {
    /// `registry`, with stand-ins for the mocked leaves and for every leaf that would use ROS.
    pub fn install(self: &Arc<Self>, registry: &Registry, library: &Library) -> Registry {
        self.log.lock().cursors = vec![0; self.mocks.len()];
        let (mock_set, real, library) = (self.clone(), registry.clone(), library.clone());
        let mut registry = registry.clone();
        registry.intercept(move |ports| {
            let id = ports.type_id();
            let is_tree = !library.find(id, None).is_err_and(|error| error.is_unknown());
            let ros = RosLeaf::find(id).filter(|_| !is_tree || real.kind(id).is_some());
            let threaded = real.is_threaded(id);
            let runs =
                ros.is_none() && (is_tree || real.kind(id).is_some()) && !(threaded && mock_set.no_threads);
            let names = names_of(ports);
            let mock = mock_set.choose(&names, |mock| !runs || mock.name != "*");
            if mock.is_none() && ros.is_none() && (runs || !threaded) {
                mock_set.log.lock().real.extend(names.all().map(String::from));
                return None;
            }
            Some(Box::new(MockLeaf::new(mock_set.clone(), ports, names, ros, threaded)))
        });
        registry
    }

    /// Fails if a mock fits no leaf of the tree that was built, or sets a port that none of its leaves has.
    pub fn check_mock(&self, mock: &Mock) -> Result<()> {
        let log = self.log.lock();
        if mock.name == "*" || log.unnamed.iter().any(|unnamed| mock.selector.covers(*unnamed)) {
            return Ok(());
        }
        let fitting: Vec<_> = log.made.iter().filter(|(names, _)| mock.rank(names).is_some()).collect();
        if fitting.is_empty() {
            let help = log.suggest(&mock.name).unwrap_or("check how it is spelled in the tree".into());
            bail!("no leaf of the tree has the {} `{}`; {help}", mock.selector.key(), mock.name);
        }
        let ports = || fitting.iter().flat_map(|(_, ports)| ports).map(String::as_str);
        if let Some(port) = mock.output_ports().find(|port| !ports().any(|known| known == *port)) {
            let help =
                did_you_mean(port, ports()).unwrap_or("an output is named as the leaf's attribute is".into());
            bail!("`{}` has no output `{port}`; {help}", mock.name);
        }
        Ok(())
    }

    /// Fails unless a stand-in of the tree that was built may have this name.
    pub fn check_name(&self, name: &str) -> Result<()> {
        let log = self.log.lock();
        if log.made.iter().any(|(names, _)| names.has(name)) {
            return Ok(());
        }
        if log.real.contains(name) {
            bail!("`{name}` has no mock, and only the calls of mocks are seen; add one");
        }
        if log.unnamed.is_empty() {
            let help = log.suggest(name).unwrap_or("check how it is spelled in the tree".into());
            bail!("no leaf, service, action or topic of the tree is called `{name}`; {help}");
        }
        Ok(())
    }

    /// Whether a node of this type is real in the tree that was built: not every use of it is a stand-in.
    pub fn runs_as_it_is(&self, type_id: &str) -> bool {
        let log = self.log.lock();
        log.real.contains(type_id) || !log.made.iter().any(|(names, _)| &*names.type_id == type_id)
    }

    /// The index of the mock that fits a leaf best.
    fn choose(&self, names: &LeafNames, allowed: impl Fn(&Mock) -> bool) -> Option<usize> {
        let allowed = self.mocks.iter().zip(0..).filter(|(mock, _)| allowed(mock));
        allowed.filter_map(|(mock, index)| Some((mock.rank(names)?, index))).max().map(|(_, index)| index)
    }

    fn watches(&self, names: &LeafNames) -> bool {
        self.watched.iter().any(|name| name == "*" || names.has(name))
    }
}

impl MockLog {
    fn suggest(&self, name: &str) -> Option<String> {
        let made = self.made.iter().flat_map(|(names, _)| names.all());
        did_you_mean(name, made.chain(self.real.iter().map(String::as_str)).filter(|other| *other != name))
    }
}

fn names_of(ports: &Ports) -> LeafNames {
    LeafNames { type_id: ports.type_id().into(), instance: ports.text("name").map(Arc::from), ros: None }
}
