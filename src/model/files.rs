//! Finding and reading the files that users name.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::xml::Packages;

/// The files with one of these extensions in a folder, at any depth, sorted by name. Symbolic links are
/// followed, and hidden files and folders are skipped.
pub(crate) fn find_files(
    folder: &Path,
    extensions: &[&str],
) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let is_visible =
        |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let is_wanted = |entry: &DirEntry| {
        let extension = entry.path().extension().unwrap_or_default();
        entry.file_type().is_file() && extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted))
    };
    let walk =
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible);
    // A link back to a parent folder is not an error: its files are found through that folder.
    walk.filter(move |entry| entry.as_ref().map_or_else(|error| error.loop_ancestor().is_none(), is_wanted))
        .map(|entry| entry.map(DirEntry::into_path))
}

/// Reads a file. Fails if it has more than `limit` bytes.
pub(crate) fn read_bytes(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size, limit)?;
    // A pipe reports no size, so the bytes that are read are counted too.
    let mut bytes = Vec::with_capacity(size as usize);
    check_size(file.take(limit as u64 + 1).read_to_end(&mut bytes)? as u64, limit)?;
    Ok(bytes)
}

/// Fails if a file of this size exceeds `limit`, which is a multiple of 1 MiB.
pub(crate) fn check_size(size: u64, limit: usize) -> io::Result<()> {
    if size <= limit as u64 {
        return Ok(());
    }
    Err(io::Error::other(format!("it is larger than {} MiB, which is the limit", limit >> 20)))
}

/// Reads a file of UTF-8, or of UTF-16 with a byte order mark. Fails if it has more than `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: usize) -> anyhow::Result<String> {
    let bytes = read_bytes(path, limit)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if let Some(at) = text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
        let line = text[..at].matches('\n').count() + 1;
        anyhow::bail!("line {line} is not UTF-8 text; save the file as UTF-8");
    }
    Ok(text.into_owned())
}

/// The file that `path` names. It is a `package://` path, or else relative to `package` or to `folder`.
pub(crate) fn resolve_path(
    folder: &Path,
    path: &Path,
    package: Option<&str>,
    packages: &Packages,
) -> Result<PathBuf, String> {
    let (package, path) = match path.to_str().and_then(|path| path.strip_prefix("package://")) {
        Some(rest) => {
            let (package, path) = rest.split_once('/').unwrap_or((rest, ""));
            (package, Path::new(path.trim_start_matches('/')))
        }
        None => match package.filter(|package| !package.is_empty() && path.is_relative()) {
            Some(package) => (package, path),
            None => return Ok(folder.join(path)),
        },
    };
    packages(package).map(|share| share.join(path)).ok_or_else(|| {
        format!("the ROS package `{package}` is not found; build it, and source its workspace")
    })
}
