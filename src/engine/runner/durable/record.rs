//! The layout of a checkpoint: the request, the run's progress, the tree's state, and last its time.

use anyhow::{Context, Result, bail, ensure};

use super::Checkpoint;
use crate::engine::runner::queue::Candidate;
use crate::engine::runner::{BusyPolicy, Caller, Request, RunId, RunResult};
use crate::engine::tree::{NodeId, Tree, TreeSource};
use crate::model::saved_state::{SavedState, StateField};
use crate::model::value::Value;
use crate::model::xml::Library;

/// See [`Tree::keep_time`].
const TIME_VALUES: usize = 2;

#[derive(Default)]
struct RunHead {
    source: TreeSource,
    origin: String,
    name: Option<String>,
    priority: i64,
    preemptible: bool,
    is_paused: bool,
    is_held: bool,
    /// `None` while it waits.
    progress: Option<SavedProgress>,
}

/// How far a run has come, apart from its tree.
#[derive(Clone, Default)]
pub(in crate::engine::runner) struct RunProgress {
    pub has_ticked: bool,
    /// Why its main tree has stopped, if it has.
    pub result: Option<RunResult>,
    pub errors: Vec<String>,
    pub is_in_main_cleanup: bool,
}

/// A [`RunProgress`]. A result is its kind, and any node and text that it has.
type SavedProgress = (bool, Option<(String, NodeId, String)>, Vec<String>, bool);

impl StateField for RunHead {
    fn keep_in(&mut self, state: &mut SavedState) {
        state.group(|state| {
            state.keep(&mut self.source);
            state.keep(&mut self.origin);
            state.keep(&mut self.name);
            state.keep(&mut self.priority);
            state.keep(&mut self.preemptible);
            state.keep(&mut self.is_paused);
            state.keep(&mut self.is_held);
            state.keep(&mut self.progress);
        });
    }
}

pub(super) fn checkpoint(
    request: &mut Request,
    (is_paused, is_held): (bool, bool),
    progress: Option<RunProgress>,
) -> Checkpoint {
    let Request { tree, origin, name, priority, preemptible, .. } = request;
    let mut head = RunHead {
        source: tree.source().cloned().unwrap_or_default(),
        origin: origin.clone(),
        name: name.clone(),
        priority: *priority,
        preemptible: *preemptible,
        is_paused,
        is_held,
        progress: progress
            .map(|it| (it.has_ticked, it.result.map(save_result), it.errors, it.is_in_main_cleanup)),
    };
    SavedState::save(|state| {
        state.keep(&mut head);
        tree.keep_state(state);
        tree.keep_time(state);
    })
}

/// Whether two checkpoints of a run differ in more than their time.
pub(super) fn has_changed(a: &[Value], b: &[Value]) -> bool {
    a[..a.len().saturating_sub(TIME_VALUES)] != b[..b.len().saturating_sub(TIME_VALUES)]
}

fn save_result(result: RunResult) -> (String, NodeId, String) {
    let (kind, node, text) = match result {
        RunResult::Success => ("success", None, String::new()),
        RunResult::Unconfirmed => ("unconfirmed", None, String::new()),
        RunResult::Skipped => ("skipped", None, String::new()),
        RunResult::Failure(fault) => ("failure", Some(fault.node().id), fault.reason),
        RunResult::Error(fault) => ("error", Some(fault.node().id), fault.reason),
        RunResult::Aborted(reason) => ("aborted", None, reason),
        RunResult::Preempted(origin) => ("preempted", None, origin),
        RunResult::Halted | RunResult::Shutdown | RunResult::Suspended | RunResult::Refused(_) => {
            ("halted", None, String::new())
        }
    };
    (kind.into(), node.unwrap_or_default(), text)
}

fn restore_result((kind, node, text): (String, NodeId, String), tree: &Tree) -> Result<RunResult> {
    Ok(match kind.as_str() {
        "success" => RunResult::Success,
        "unconfirmed" => RunResult::Unconfirmed,
        "skipped" => RunResult::Skipped,
        "failure" => RunResult::Failure(tree.restored_fault(node, text)),
        "error" => RunResult::Error(tree.restored_fault(node, text)),
        "aborted" => RunResult::Aborted(text),
        "preempted" => RunResult::Preempted(text),
        "halted" => RunResult::Halted,
        _ => bail!("`{kind}` is not a result"),
    })
}

/// The files of the runs that were restored so far, each parsed once.
#[derive(Default)]
pub(crate) struct RestoredLibraries(Vec<Library>);

impl RestoredLibraries {
    fn find(&mut self, files: &Value) -> Result<&Library> {
        if self.0.iter().all(|library| library.sources() != files) {
            self.0.push(Library::from_sources(files)?);
        }
        self.0.iter().find(|library| library.sources() == files).context("its files are missing")
    }
}

/// A run from before a restart, with its tree as it was.
pub(crate) struct RestoredRun {
    pub id: RunId,
    pub tree: Tree,
    head: RunHead,
    progress: Option<RunProgress>,
}

impl RestoredRun {
    /// `build` calls [`TreeSource::build`] with a builder of the runner.
    pub fn read(
        (id, checkpoint): (RunId, &[Value]),
        libraries: &mut RestoredLibraries,
        build: impl FnOnce(&TreeSource, &Library) -> Result<Tree>,
    ) -> Result<Self> {
        let mut head = RunHead::default();
        let rest = SavedState::restore(checkpoint, |state| state.keep(&mut head))?;
        let restore = || {
            let mut tree =
                build(&head.source, libraries.find(head.source.files.as_ref().context("it has no files")?)?)?;
            let rest = SavedState::restore(rest, |state| tree.keep_state(state))?;
            ensure!(rest.len() == TIME_VALUES, "it was saved with other nodes");
            SavedState::restore(rest, |state| tree.keep_time(state))?;
            let progress = head.progress.take().map(|(has_ticked, result, errors, is_in_main_cleanup)| {
                let result = result.map(|result| restore_result(result, &tree)).transpose()?;
                anyhow::Ok(RunProgress { has_ticked, result, errors, is_in_main_cleanup })
            });
            anyhow::Ok((progress.transpose()?, tree))
        };
        let (progress, tree) =
            restore().with_context(|| format!("`{}` for {}", head.source.id, head.origin))?;
        Ok(Self { id, tree, head, progress })
    }

    /// What its caller called it.
    pub fn name(&self) -> Option<&str> {
        self.head.name.as_deref()
    }

    /// Where its request came from.
    pub fn origin(&self) -> &str {
        &self.head.origin
    }

    pub(super) fn into_candidate(self, caller: impl Caller + 'static, resumes: bool) -> Candidate {
        let RunHead { origin, name, priority, preemptible, is_paused, is_held, .. } = self.head;
        let request = Request::new(self.tree, origin, caller);
        let request = Request { policy: BusyPolicy::Queue, name, priority, preemptible, ..request };
        Candidate {
            is_paused: is_paused || !resumes,
            is_held: is_held || !resumes,
            progress: self.progress.map(Box::new),
            ..Candidate::new(self.id, request)
        }
    }
}
