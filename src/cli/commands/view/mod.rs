//! `bt view`.

#[cfg(feature = "ros")]
mod follower;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::{self, diagnostics};
use crate::engine::tree::{Builder, Registry};
use crate::model::xml::Library;
use crate::monitor::viewer::{History, RecordingIndex, TimelineChoice, ViewModel, ViewServer, ViewSource};
use crate::monitor::{Playback, RunInfo, Snapshot, StreamRecord, recordings_in, short_paths};

/// Shows tree files, a recording or a running node in a browser, until Ctrl-C
#[derive(clap::Args)]
pub(in crate::cli) struct ViewArgs {
    /// Tree files, folders or package://name/path; or a node's record_dir, or files from it in any order
    #[arg(required_unless_present = "node", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show a running node instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["paths", "tree"])]
    #[arg(num_args = 0..=1, default_missing_value = "/bt_executor")]
    node: Option<String>,
    /// The tree to show first, if not the main one
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// The port on 127.0.0.1; 0 is any that is free
    #[arg(long, default_value_t = 0)]
    port: u16,
}

pub(in crate::cli) fn run(args: &ViewArgs, registry: &Registry) -> Result<bool> {
    let server = ViewServer::bind(args.port)?;
    if let Some(name) = &args.node {
        return follow(server, name).map(|()| true);
    }
    let has_recordings = args.paths.iter().any(|path| path.is_dir() && !recordings_in(path).is_empty());
    let library = (!args.paths.iter().any(|path| is_recording(path))).then(|| cli::load(&args.paths));
    let model = match library.filter(|library| !has_recordings || library.trees().next().is_some()) {
        Some(library) => {
            let mut model = files(&library, args, registry)?;
            let hint =
                "There are also recordings here. To see them, give their files, or a folder with no trees.";
            model.notices.extend(has_recordings.then(|| hint.into()));
            model
        }
        None => {
            ensure!(args.tree.is_none(), "a recording holds one tree; leave out --tree");
            recordings(&args.paths)?
        }
    };
    serve(&server, &model);
    Ok(true)
}

/// Whether it is named like an MCAP file, or starts like one.
fn is_recording(path: &Path) -> bool {
    let mut start = [0; mcap::MAGIC.len()];
    path.extension().is_some_and(|extension| extension == "mcap")
        || path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == mcap::MAGIC
}

fn serve(server: &ViewServer, model: &ViewModel) {
    println!("Open {} in a browser. Ctrl-C ends this.", server.url());
    server.serve(model);
}

fn title(paths: &[PathBuf]) -> String {
    short_paths(paths).join(", ")
}

fn recordings(paths: &[PathBuf]) -> Result<ViewModel> {
    const MAX_INDEX_BYTES: usize = 32 << 20;
    let index = RecordingIndex::new(Playback::open(paths), MAX_INDEX_BYTES);
    super::log::print_problems(index.problems());
    ensure!(!index.is_empty(), "there is no run to show");
    let notices = index.problems().iter().map(|problem| format!("Warning: {problem}.")).collect();
    Ok(ViewModel { source: ViewSource::Recording(index), title: title(paths), notices })
}

/// Every tree that has at least one node, whether or not it can run.
fn files(library: &Library, args: &ViewArgs, registry: &Registry) -> Result<ViewModel> {
    let errors: Vec<_> = library.diagnostics().iter().filter(|finding| finding.is_error()).cloned().collect();
    diagnostics::print(&mut io::stderr(), &errors)?;
    let first = args.tree.as_ref().map(|id| library.find(id, None)).transpose()?.or(library.main_tree().ok());
    let trees = first.iter().cloned().chain(library.trees().filter(|tree| Some(tree) != first.as_ref()));
    // Different files often use the same tree ID, and different folders the same file name.
    let paths: Vec<_> = library.documents().map(|document| &document.source.name).collect();
    let file_names: HashMap<_, _> = paths.iter().copied().zip(short_paths(&paths)).collect();

    let builder = Builder::new(registry, library).allow_unknown(true);
    let (mut choices, mut history, mut has_errors) = (Vec::new(), History::default(), !errors.is_empty());
    let mut uses = HashMap::new();
    for tree in trees {
        let (findings, outline) = builder.check(&tree);
        has_errors |= findings.iter().any(|finding| finding.is_error());
        if outline.nodes().len() > 0 {
            let at = choices.len();
            history.push(StreamRecord::Snapshot(Snapshot::new(RunInfo::new(at.to_string(), 0, &outline))));
            let label = match paths.len() {
                1 => tree.id().into(),
                _ => format!("{} ({})", tree.id(), file_names[&tree.document.source.name]),
            };
            let number = *uses.entry(label.clone()).and_modify(|count| *count += 1).or_insert(1);
            choices.push(TimelineChoice {
                label: if number > 1 { format!("{label} #{number}") } else { label },
                at,
            });
        }
    }
    ensure!(!choices.is_empty(), "there is no tree to show; for a running node, use --node NAME");
    let notices =
        Vec::from_iter(has_errors.then(|| "These files have errors, which `bt check` lists.".into()));
    Ok(ViewModel { source: ViewSource::Files(choices, history), title: title(&args.paths), notices })
}

#[cfg(feature = "ros")]
fn follow(server: ViewServer, name: &str) -> Result<()> {
    const MAX_HISTORY_BYTES: usize = 128 << 20;
    let follower = follower::NodeFollower::new(name)?;
    let live = std::sync::Arc::new(crate::monitor::viewer::LiveNode::new(MAX_HISTORY_BYTES).into());
    let source = ViewSource::Node(std::sync::Arc::clone(&live));
    let model = ViewModel { source, title: name.into(), notices: Vec::new() };
    std::thread::spawn(move || serve(&server, &model));
    follower.follow(&live)
}

#[cfg(not(feature = "ros"))]
fn follow(_: ViewServer, _: &str) -> Result<()> {
    anyhow::bail!("this `bt` was built without ROS, so it can only show files and recordings")
}
