//! What outlasts the node's process. `docs/crashes.md` is its manual.

mod journal;
mod journal_dir;
pub mod journal_format;
#[cfg(test)]
mod journal_tests;
mod run_database;
mod run_file;
#[cfg(test)]
mod run_tests;
mod state_dir;

pub use journal::{Journal, JournalFile};
pub use journal_dir::{leave_end, open_journal};
pub use run_database::{RunDatabase, StoredState};
pub use run_file::RunFile;
pub use state_dir::StateDir;
use state_dir::unused_name;
