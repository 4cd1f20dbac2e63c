//! The folder that holds a node's state, and the lock that keeps other nodes out of it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// A folder that this process has to itself, until this is dropped or the process ends.
pub struct StateDir {
    path: PathBuf,
    /// The lock is on the folder itself, so it works on a read-only disk. No child process inherits it.
    _lock: File,
}

impl StateDir {
    /// Makes the folder and locks it. The error is [`io::ErrorKind::WouldBlock`] if another node has it.
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        let lock = File::open(&path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::new(io::ErrorKind::WouldBlock, "another node is using it"))
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// A name beside `path`, for setting aside a file that cannot be read.
pub(super) fn unused_name(path: &Path) -> PathBuf {
    let mut names = (1..).map(|number: u32| path.with_added_extension(format!("unread-{number}")));
    names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_made_and_has_one_user_at_a_time() {
        let parent = tempfile::tempdir().unwrap();
        let path = parent.path().join("a/b");
        let first = StateDir::open(&path).unwrap();
        assert!(first.path().is_dir());
        assert_eq!(StateDir::open(&path).err().map(|error| error.kind()), Some(io::ErrorKind::WouldBlock));
        assert!(StateDir::open(&parent.path().join("a/c")).is_ok());
    }
}
