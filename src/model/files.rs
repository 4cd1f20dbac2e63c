//! Finding and reading the files that users name.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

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
