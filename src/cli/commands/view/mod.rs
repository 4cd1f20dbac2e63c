//! `bt view`.

#[cfg(feature = "ros")]
mod follower;

use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::cli::{self, diagnostics};
use crate::engine::tree::{Builder, Registry};
use crate::monitor::viewer::{ViewModel, ViewServer, ViewSource};
use crate::monitor::{Completeness, RunInfo, Snapshot, StreamRecord, read_recording};

/// Shows tree files, a recording or a running node in a browser, until Ctrl-C
#[derive(clap::Args)]
pub(in crate::cli) struct ViewArgs {
    /// Tree files, folders or package://name/path; or the .mcap files of a recording, in order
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
    let is_recording = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "mcap");
    match &args.node {
        Some(name) => follow(server, name)?,
        None if args.paths.iter().any(is_recording) => {
            anyhow::ensure!(args.tree.is_none(), "a recording holds one tree; leave out --tree");
            serve(&server, &recording(&args.paths)?);
        }
        None => serve(&server, &files(args, registry)?),
    }
    Ok(true)
}

fn serve(server: &ViewServer, model: &ViewModel) {
    println!("Open {} in a browser. Ctrl-C ends this.", server.url());
    server.serve(model);
}

fn title(paths: &[PathBuf]) -> String {
    let names = paths.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    names.collect::<Vec<_>>().join(", ")
}

fn recording(paths: &[PathBuf]) -> Result<ViewModel> {
    const MAX_HISTORY_BYTES: usize = 1 << 30;
    let mut model = ViewModel::new(ViewSource::Recording, title(paths), MAX_HISTORY_BYTES);
    for path in paths {
        let keep = |record| {
            model.history.get_mut().push(record);
            Ok(())
        };
        if read_recording(path, keep)? == Completeness::Truncated {
            *model.notice.get_mut() = super::log::cut_off_warning(path);
        }
    }
    Ok(model)
}

/// Every tree that has at least one node, whether or not it can run.
fn files(args: &ViewArgs, registry: &Registry) -> Result<ViewModel> {
    let library = cli::load(&args.paths);
    let errors: Vec<_> = library.diagnostics().iter().filter(|finding| finding.is_error()).cloned().collect();
    diagnostics::print(&mut io::stderr(), &errors)?;
    let first = args.tree.as_ref().map(|id| library.find(id, None)).transpose()?.or(library.main_tree().ok());
    let trees = first.iter().cloned().chain(library.trees().filter(|tree| Some(tree) != first.as_ref()));

    let builder = Builder::new(registry, &library).allow_unknown(true);
    let (mut ids, mut has_errors) = (Vec::new(), !errors.is_empty());
    let mut model = ViewModel::new(ViewSource::Files(Vec::new()), title(&args.paths), usize::MAX);
    for tree in trees {
        let (findings, outline) = builder.check(&tree);
        has_errors |= findings.iter().any(|finding| finding.is_error());
        if outline.nodes().len() > 0 {
            model.history.get_mut().push(StreamRecord::Snapshot(Snapshot::new(RunInfo::new(
                ids.len().to_string(),
                0,
                &outline,
            ))));
            // Different files often use the same tree ID.
            let file = title(&[tree.document.source.name.clone().into()]);
            ids.push(if library.documents().len() > 1 {
                format!("{} ({file})", tree.id())
            } else {
                tree.id().into()
            });
        }
    }
    ensure!(!ids.is_empty(), "there is no tree to show; for a running node, use --node NAME");
    if has_errors {
        *model.notice.get_mut() = "These files have errors, which `bt check` lists.".into();
    }
    Ok(ViewModel { source: ViewSource::Files(ids), ..model })
}

#[cfg(feature = "ros")]
fn follow(server: ViewServer, name: &str) -> Result<()> {
    const MAX_HISTORY_BYTES: usize = 128 << 20;
    let follower = follower::NodeFollower::new(name)?;
    let model = std::sync::Arc::new(ViewModel::new(ViewSource::Node, name.into(), MAX_HISTORY_BYTES));
    let served = model.clone();
    std::thread::spawn(move || serve(&server, &served));
    follower.follow(&model)
}

#[cfg(not(feature = "ros"))]
fn follow(_: ViewServer, _: &str) -> Result<()> {
    anyhow::bail!("this `bt` was built without ROS, so it can only show files and recordings")
}
