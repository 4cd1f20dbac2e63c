//! A tree's calls to the services and actions that run trees on its own node.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::transport::{GoalId, RequestNumber};
use super::{Comms, Entity, ErrorCode, RosError};
use crate::engine::run_handle::RunHandle;
use crate::model::resources::Resources;

/// Whether a request to a name is sure to need one of these resources.
type NeedsAnyOf = Box<dyn Fn(&Resources) -> bool + Send + Sync>;

#[derive(Default)]
pub(super) struct OwnNames(Mutex<BTreeMap<String, NeedsAnyOf>>);

/// What identifies a request that the node has received.
#[derive(Clone, Copy)]
pub enum OwnRequest {
    /// The sequence number that its client gave it.
    Call(RequestNumber),
    Goal(GoalId),
}

/// The run of this node that has sent a request.
pub struct OwnSender {
    pub run: RunHandle,
    /// Whether its leaf still waits for the reply.
    pub is_waiting: Box<dyn Fn() -> bool + Send>,
}

impl Comms {
    /// The services by which every node runs trees. See [`Comms::add_own_name`].
    pub const RUN_NAMES: [&str; 3] = ["~/run", "~/start", "~/execute"];

    /// Notes the full name of a service or action that runs a tree on this node. A leaf that calls it
    /// fails with `invalid` if `needs_any_of` the resources of its run, since it would wait for itself.
    pub fn add_own_name(
        &self,
        name: &str,
        needs_any_of: impl Fn(&Resources) -> bool + Send + Sync + 'static,
    ) {
        self.own_names.0.lock().insert(name.into(), Box::new(needs_any_of));
    }

    /// Undoes every [`Comms::add_own_name`].
    pub fn clear_own_names(&self) {
        self.own_names.0.lock().clear();
    }

    /// The run that has sent a request which has just arrived at `name`, if it is one of this node.
    pub fn sender_of(&self, name: &str, request: OwnRequest) -> Option<OwnSender> {
        let pool = &self.context.pool;
        match request {
            OwnRequest::Call(sequence) => {
                pool.services.named(name).iter().find_map(|client| client.take_sender(sequence))
            }
            OwnRequest::Goal(id) => pool.actions.named(name).iter().find_map(|client| client.sender(id)),
        }
    }

    pub(super) fn refuse_own_name(&self, entity: &impl Entity) -> Result<(), RosError> {
        let name = &entity.address().name;
        if self.own_names.0.lock().get(name).is_some_and(|needs_any_of| needs_any_of(self.run.resources())) {
            return Err(ErrorCode::Invalid.because(format!(
                "`{name}` is served by this node, and would wait for this very run to end; use a SubTree \
                 instead, or give the two trees other `_resources`"
            )));
        }
        Ok(())
    }
}
