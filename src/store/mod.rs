//! What outlasts the node's process. `docs/crashes.md` is its manual.

mod state_dir;

pub use state_dir::StateDir;
