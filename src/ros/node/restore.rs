//! Brings back the persistent entries and the durable runs of an earlier process.

use std::sync::atomic::Ordering;

use anyhow::{Context, Result};

use super::TreeServer;
use crate::comms::type_name::find_record_type;
use crate::engine::runner::{RestoredLibraries, RestoredRun};
use crate::model::panic::catch_panic;
use crate::ros::types::installed_types;
use crate::store::StoredState;

/// The origin of the run that `autostart` makes.
pub(super) const AUTOSTART: &str = "autostart";

impl TreeServer {
    /// Call it after the `$` entries have their first values.
    pub fn restore_entries(&self) -> Result<()> {
        let keys = self.parameters.persistent_entries()?;
        self.runner.entries().restore(&keys, &self.read_store()?.entries);
        Ok(())
    }

    /// The runs that the store has, at the first call. Those that cannot be built any more are set aside.
    pub fn take_saved_runs(&self) -> Result<Vec<RestoredRun>> {
        if self.has_restored.load(Ordering::SeqCst) {
            return Ok(Vec::new());
        }
        let (mut libraries, mut restored, mut unfit) = (RestoredLibraries::default(), Vec::new(), Vec::new());
        for (id, checkpoint) in self.read_store()?.runs {
            let read = || {
                RestoredRun::read((id, &checkpoint), &mut libraries, |source, library| {
                    source.build(self.runner.builder(&self.tree_store.registry, library), library)
                })
            };
            match catch_panic(read) {
                Ok(run) => restored.push(run),
                Err(error) => {
                    log::error!("Cannot restore run {}, {error:#}", id.number());
                    unfit.push(id);
                }
            }
        }
        if !unfit.is_empty() {
            let copy = self
                .run_file
                .set_aside(&unfit)
                .context("cannot set aside the runs that were not restored")?;
            log::error!("The runs that were not restored ({}) are kept in {}.", unfit.len(), copy.display());
        }
        self.has_restored.store(true, Ordering::SeqCst);
        Ok(restored)
    }

    fn read_store(&self) -> Result<StoredState> {
        self.run_file.read(&|name| find_record_type(name, installed_types))
    }
}
