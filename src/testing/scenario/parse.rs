//! Parses a YAML file into scenarios.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::fields::{Fields, map, one_of, pairs, text, time, value, value_or_null};
use super::frames::add_frames;
use super::mocks::{SELECTORS, mocks, selected};
use super::{Expect, ExpectedCall, PlacedMock, Scenario, Setup, Suite, TreeOutcome};
use crate::engine::blackboard::read_entry_file;
use crate::model::files::read_bytes;
use crate::model::message::yaml::{self, YamlNode};
use crate::model::xml::Packages;
use crate::testing::mock::{MAX_CALLS, Selector};
use crate::testing::node_setup::NodeSetup;

const SETUP: &[&str] = &[
    "tree",
    "blackboard",
    "blackboard_files",
    "mocks",
    "frames",
    "tick_period",
    "time_limit",
    "halt_at",
    "pause_at",
    "resume_at",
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
        halt_at: None,
        pause_at: Vec::new(),
        resume_at: Vec::new(),
        must_pause: false,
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
    let expect = fields.get("expect", expect)?;
    let expect =
        expect.ok_or_else(|| node.at.error("this scenario has no `expect`; give it an `outcome`"))?;
    let setup = setup(fields, shared, file)?;
    check_pauses(&setup).map_err(|error| node.at.error(error))?;
    Ok(Scenario { name, at: node.at, setup, expect })
}

fn check_pauses(Setup { pause_at, resume_at, .. }: &Setup) -> Result<()> {
    ensure!(resume_at.len() <= pause_at.len(), "each time in `resume_at` needs one in `pause_at`");
    ensure!(
        pause_at.len() <= resume_at.len() + 1,
        "each time in `pause_at` but the last needs one in `resume_at`"
    );
    let mut resumes = resume_at.iter();
    let times: Vec<_> = pause_at.iter().flat_map(|pause| [Some(pause), resumes.next()]).flatten().collect();
    ensure!(
        times.is_sorted_by(|a, b| a < b),
        "each `resume_at` must be after its `pause_at`, and before the next one"
    );
    Ok(())
}

fn setup(fields: &Fields, shared: &Setup, file: &ScenarioFile) -> Result<Setup> {
    let mut setup = shared.clone();
    if let Some(tree) = fields.get("tree", text)?.filter(|tree| Some(tree) != shared.tree.as_ref()) {
        setup.tree = Some(tree);
        // The file's mocks may be meant for its other trees.
        setup.mocks.iter_mut().for_each(|mock| mock.must_fit = false);
    }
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
    setup.must_pause = fields.node("pause_at").is_some();
    if let Some(times) = fields.list("pause_at", time)? {
        (setup.pause_at, setup.resume_at) = (times, Vec::new());
    }
    setup.resume_at = fields.list("resume_at", time)?.unwrap_or(setup.resume_at);
    setup.time_limit = fields.get("time_limit", time)?.unwrap_or(shared.time_limit);
    setup.halt_at = fields.get("halt_at", time)?.or(shared.halt_at);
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

fn expect(node: &YamlNode) -> Result<Expect> {
    let known =
        ["outcome", "reason", "cleanup", "calls", "not_called", "halts", "cancels", "unconfirmed", "entries"];
    let fields = Fields::new(node, "`expect`", &[&known])?;
    let outcome = |node| one_of(node, &TreeOutcome::ALL, TreeOutcome::name);
    let list = |name: &str, keys: &[&str]| -> Result<Option<Vec<ExpectedCall>>> {
        let mut remaining = MAX_CALLS - 1;
        Ok(fields.list(name, |node| calls(node, keys, &mut remaining))?.map(|calls| calls.concat()))
    };
    Ok(Expect {
        outcome: fields
            .get("outcome", outcome)?
            .ok_or_else(|| node.at.error("`expect` needs an `outcome`"))?,
        reason: fields.get("reason", text)?,
        cleanup: fields.get("cleanup", outcome)?,
        calls: list("calls", &["with", "times"])?,
        not_called: list("not_called", &[])?.unwrap_or_default(),
        halts: list("halts", &["times"])?,
        cancels: list("cancels", &["times"])?,
        unconfirmed: list("unconfirmed", &["times"])?,
        entries: fields.map("entries", value_or_null)?,
    })
}

/// One item of a list of calls, which stands for `times` of them.
fn calls(node: &YamlNode, keys: &[&str], remaining: &mut usize) -> Result<Vec<ExpectedCall>> {
    if let Some(name) = node.text() {
        return Ok(vec![ExpectedCall { name: name.into(), at: node.at, with: None }]);
    }
    let fields = Fields::new(node, "this item", &[&SELECTORS.map(Selector::key), keys])?;
    let (_, name) = selected(node, &fields)?;
    let count = |node: &YamlNode| {
        let count = text(node)?.parse().ok().filter(|count| (1..=*remaining).contains(count));
        count.ok_or_else(|| {
            node.at.error(format!("`times` must be from 1 to {remaining}; for none, use `not_called`"))
        })
    };
    let times = fields.get("times", count)?.unwrap_or(1);
    *remaining = remaining.saturating_sub(times);
    let with = fields.get("with", map)?;
    Ok(vec![ExpectedCall { name, at: node.at, with }; times])
}
