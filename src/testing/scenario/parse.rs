//! Parses a YAML file into scenarios.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::crash::CrashSetup;
use super::expect::{Expect, RunNames};
use super::fields::{Fields, pairs, text, time, value};
use super::frames::add_frames;
use super::mocks::mocks;
use super::requests::{TimedRequest, check_requests, policy, read_requests};
use super::stops::StopTimes;
use super::{PlacedMock, Scenario, Setup, Suite};
use crate::engine::blackboard::read_entry_file;
use crate::model::files::read_bytes;
use crate::model::message::yaml::{self, YamlNode};
use crate::model::xml::Packages;
use crate::testing::node_setup::NodeSetup;

const SETUP: &[&str] = &[
    "tree",
    "requests",
    "background_trees",
    "busy_policy",
    "run_until",
    "blackboard",
    "blackboard_files",
    "mocks",
    "frames",
    "tick_period",
    "time_limit",
    "halt_at",
    "pause_at",
    "resume_at",
    "crash_at",
    "resume_after_restart",
    "persistent_entries",
    "server_timeout",
    "cancel_timeout",
    "cleanup_timeout",
];
const SCENARIO: &[&str] = &["name", "expect"];

/// What a scenario file is read with.
pub(crate) struct ScenarioFile<'a> {
    pub path: &'a Path,
    pub packages: &'a Packages,
    /// Gives what the file leaves out.
    pub node: &'a Arc<NodeSetup>,
}

impl ScenarioFile<'_> {
    /// A path that is written in the file.
    fn beside(&self, name: &YamlNode) -> Result<PathBuf> {
        let name = text(name)?;
        Ok(if name.starts_with("package://") { name.into() } else { self.path.with_file_name(name) })
    }
}

/// Reads a scenario file. With `skip_other_yaml`, YAML of another kind is `None` and not an error.
pub(crate) fn read_file(file: &ScenarioFile, skip_other_yaml: bool) -> Result<Option<Suite>> {
    const SCENARIO_FILE_KEYS: [&str; 3] = ["trees", "scenarios", "expect"];
    let bytes = read_bytes(file.path, yaml::MAX_LENGTH).context("cannot read it")?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if skip_other_yaml && !SCENARIO_FILE_KEYS.iter().any(|key| text.contains(key)) {
        return Ok(None);
    }
    ensure!(!malformed, "it is not valid UTF-8; save it as UTF-8");
    let root = yaml::read(&text)?;
    let keys = root.as_ref().and_then(|root| pairs(root).ok()).unwrap_or_default();
    if skip_other_yaml && !keys.iter().any(|(key, _)| SCENARIO_FILE_KEYS.contains(&&*key.name)) {
        return Ok(None);
    }
    suite(&root.context("it is empty; a scenario file has `trees` and `scenarios`")?, file).map(Some)
}

fn suite(root: &YamlNode, file: &ScenarioFile) -> Result<Suite> {
    let has_list = pairs(root)?.iter().any(|(key, _)| &*key.name == "scenarios");
    let own = if has_list { &[][..] } else { SCENARIO };
    let fields = Fields::new(root, "a scenario file", &[&["trees", "scenarios"], SETUP, own])?;
    let (trees, tree) = match fields.list("trees", |name| file.beside(name))? {
        Some(trees) => (trees, None),
        None => (file.node.tree_paths.clone(), file.node.tree.clone()),
    };
    ensure!(
        !trees.is_empty(),
        "`trees` is missing; name the tree files, relative to this one, or give --params"
    );

    let defaults = Setup {
        node: file.node.clone(),
        tree,
        blackboard: Vec::new(),
        mocks: Vec::new(),
        frames: Vec::new(),
        settings: file.node.settings.clone(),
        server_timeout: file.node.timeouts.server,
        time_limit: Duration::from_secs(2 * 3600),
        run_until: None,
        requests: None,
        background_trees: None,
        policy: file.node.policy.clone(),
        stops: StopTimes::default(),
        crashes: CrashSetup::of_node(file.node),
    };
    if !has_list {
        let name = file.path.file_stem().unwrap_or_default().to_string_lossy();
        return Ok(Suite { trees, scenarios: vec![scenario(root, &fields, &defaults, file, Some(&name))?] });
    }
    let mut shared = setup(&fields, &defaults, file)?;
    shared.mocks.iter_mut().for_each(|mock| mock.is_own = false);
    let read =
        |node| scenario(node, &Fields::new(node, "a scenario", &[SCENARIO, SETUP])?, &shared, file, None);
    let scenarios = fields.list("scenarios", read)?.unwrap_or_default();
    ensure!(!scenarios.is_empty(), "`scenarios` is empty; add one");
    Ok(Suite { trees, scenarios })
}

fn scenario(
    node: &YamlNode,
    fields: &Fields,
    shared: &Setup,
    file: &ScenarioFile,
    name: Option<&str>,
) -> Result<Scenario> {
    let name = fields.get("name", text)?.or(name.map(String::from));
    let name = name.ok_or_else(|| node.at.error("this scenario has no `name`"))?;
    let setup = setup(fields, shared, file)?;
    setup.stops.check(&setup.crashes.times).map_err(|error| node.at.error(error))?;
    let requests = setup.requests.clone().unwrap_or_else(|| vec![TimedRequest::only(node.at)]);
    let of_node = setup.requests.as_ref().map(|_| setup.node.background_trees.clone());
    let background_trees = setup.background_trees.clone().or(of_node).unwrap_or_default();
    for request in &requests {
        request.stops.check(&setup.crashes.times).map_err(|error| request.at.error(error))?;
    }
    check_requests(&setup, &background_trees, node.at)?;
    let names = RunNames { requests: setup.requests.as_deref(), background_trees: &background_trees };
    let expect = fields.get("expect", |node| Expect::read(node, &names))?;
    let expect =
        expect.ok_or_else(|| node.at.error("this scenario has no `expect`; give it an `outcome`"))?;
    Ok(Scenario { name, at: node.at, setup, requests, background_trees, expect })
}

fn setup(fields: &Fields, shared: &Setup, file: &ScenarioFile) -> Result<Setup> {
    let mut setup = shared.clone();
    let (tree, requests) = (fields.get("tree", text)?, read_requests(fields, &setup.node)?);
    let background_trees = fields.list("background_trees", text)?;
    // The file's mocks may be meant for its other trees.
    if tree.is_some() && (tree != shared.tree || shared.requests.is_some())
        || requests.is_some()
        || background_trees.is_some()
    {
        setup.mocks.iter_mut().for_each(|mock| mock.must_fit = false);
    }
    setup.requests = requests.or(setup.requests.filter(|_| tree.is_none()));
    setup.tree = tree.or(setup.tree);
    setup.background_trees = background_trees.or(setup.background_trees);
    setup.policy = fields.get("busy_policy", policy)?.unwrap_or(setup.policy);
    for path in fields.list("blackboard_files", |name| file.beside(name))?.unwrap_or_default() {
        let earlier = [&file.node.inputs.entries[..], &setup.blackboard].concat();
        setup.blackboard.extend(read_entry_file(&path, file.packages, &earlier)?);
    }
    setup.blackboard.extend(fields.map("blackboard", value)?);
    let place = |node: &YamlNode| -> Result<Vec<_>> {
        let mocks = mocks(node, !shared.mocks.is_empty())?;
        Ok(mocks
            .into_iter()
            .map(|mock| PlacedMock { mock, at: node.at, must_fit: true, is_own: true })
            .collect())
    };
    setup.mocks.extend(fields.list("mocks", place)?.into_iter().flatten().flatten());
    add_frames(fields, &mut setup.frames)?;
    let settings = &mut setup.settings;
    settings.tick_period = fields.get("tick_period", period)?.unwrap_or(settings.tick_period);
    for (key, setting) in [
        ("server_timeout", &mut setup.server_timeout),
        ("cancel_timeout", &mut settings.cancel_timeout),
        ("cleanup_timeout", &mut settings.cleanup_timeout),
    ] {
        *setting = fields.get(key, timeout)?.unwrap_or(*setting);
    }
    setup.stops.read(fields)?;
    setup.crashes.read(fields)?;
    setup.time_limit = fields.get("time_limit", time)?.unwrap_or(shared.time_limit);
    setup.run_until = fields.get("run_until", time)?.or(shared.run_until);
    Ok(setup)
}

fn timeout(node: &YamlNode) -> Result<Duration> {
    Some(time(node)?).filter(|time| !time.is_zero()).ok_or_else(|| node.at.error("a timeout cannot be 0"))
}

fn period(node: &YamlNode) -> Result<Duration> {
    let allowed = Duration::from_micros(100)..=Duration::from_secs(60);
    Some(time(node)?)
        .filter(|period| allowed.contains(period))
        .ok_or_else(|| node.at.error("the tick period must be from 0.1ms to 60s"))
}
