//! What a leaf needs outside the process, such as a client or a subscription.

use std::any::Any;
use std::sync::Arc;

use super::Ports;
use crate::engine::run_handle::RunHandle;
use crate::model::diagnostic::Place;

/// A constructor only declares one, so that building or checking a tree has no effect outside.
/// Whoever holds it keeps it open.
pub(crate) trait Connection: Send + Sync {
    /// Called when a node has loaded the tree, and when a run of it begins. It must not block.
    fn open(&self);

    /// Called when a run begins, before its caller is told. It must not block.
    fn begin_run(&self) {}

    /// Whether a run may have its first tick. It must become true in bounded time.
    fn is_ready(&self) -> bool {
        true
    }

    /// The name of its service or action, while no server of that is in reach.
    fn missing_server(&self) -> Option<&str> {
        None
    }
}

impl Ports<'_> {
    /// The run that the tree is built for.
    pub(crate) fn run(&self) -> &RunHandle {
        &self.load.run
    }

    /// Adds a connection to the tree that is being built.
    pub(crate) fn connect(&mut self, connection: Arc<dyn Connection>) {
        self.load.connections.push(connection);
    }

    /// The one `T` that all nodes of the tree that is being built share, and so those of one run.
    pub(crate) fn shared<T: Any + Default + Send + Sync>(&mut self) -> Arc<T> {
        let shared = &mut self.load.shared;
        shared.iter().find_map(|other| other.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::<T>::default();
            shared.push(new.clone());
            new
        })
    }

    /// Stops the load if another node from the same builder gives `name` another type.
    pub(crate) fn declare_type(&mut self, port: &str, name: &str, type_name: &str) {
        if type_name.is_empty() {
            return;
        }
        let Some(source) = self.load.sources.get(self.load.instance as usize) else { return };
        let this = || (type_name.into(), Place { source: source.clone(), span: self.span_of(port) });
        let (first, place) = self.load.declared_types.lock().entry(name.into()).or_insert_with(this).clone();
        if first != type_name {
            let problem = format!("the {name} is also used with the type {first}, at {place}");
            self.error(port, format!("{problem}, and a name has one type; rename one"));
        }
    }
}
