//! The list of the runs that are under way or waiting, for other threads to read.

use std::time::Duration;

use super::context::RunnerContext;
use super::queue::{Candidate, Rank, WaitKind};
use super::{Phase, Request, RunId, Runner};
use crate::model::resources::Resources;

/// A run that is under way or waiting.
#[derive(Clone, Debug)]
pub struct RunListing {
    /// Its request.
    pub id: RunId,
    /// The [name](Request::name) that its caller gave it.
    pub name: Option<String>,
    /// The tree's ID.
    pub tree: String,
    /// Where the request came from.
    pub origin: String,
    /// Its priority.
    pub priority: i64,
    /// What it holds, or waits for.
    pub resources: Resources,
    /// Whether it is a background run.
    pub is_background: bool,
    /// `None` while it waits.
    pub phase: Option<Phase>,
    /// Whether it waits, and has been paused.
    pub is_paused: bool,
    /// When it began, or else when it was queued, since the epoch on the trees' clock.
    pub since: Duration,
    rank: Option<Rank>,
}

impl RunListing {
    /// The name of its phase, or `queued` or `queued_paused`.
    pub fn state(&self) -> &'static str {
        self.phase.map_or(if self.is_paused { "queued_paused" } else { "queued" }, Phase::name)
    }
}

impl Runner {
    /// The runs that are under way, oldest request first, and then those that wait, in their order.
    pub fn runs(&self) -> Vec<RunListing> {
        let listings: Vec<_> = self.shared.published.lock().runs.values().cloned().collect();
        let mut listings: Vec<_> = listings.iter().map(|listing| RunListing::clone(listing)).collect();
        listings.sort_by_key(|listing| listing.rank);
        listings
    }

    /// Like [`Runner::is_busy`], once the tick thread has taken every earlier request. This blocks until then,
    /// and is false if that thread has ended.
    pub(crate) fn has_requests(&self) -> bool {
        let (sender, reply) = std::sync::mpsc::channel();
        self.halt(Some(RunId::from_number(0)), move |outcome| drop(sender.send(outcome)));
        reply.recv().is_ok_and(|outcome| outcome.is_ok()) && self.is_busy()
    }

    /// Whether any run is under way or waiting.
    pub fn is_busy(&self) -> bool {
        !self.shared.published.lock().runs.is_empty()
    }
}

impl RunnerContext {
    pub fn list_waiting(&mut self, candidate: &Candidate, kind: WaitKind) {
        let listing = self.listing(candidate.id, &candidate.request, &candidate.resources);
        self.list(RunListing { is_paused: candidate.is_paused, rank: Some(candidate.rank(kind)), ..listing });
    }

    pub fn list_running(&mut self, id: RunId, request: &Request, phase: Phase) {
        let listing = self.listing(id, request, request.tree.run().resources());
        self.list(RunListing { phase: Some(phase), ..listing });
    }

    pub fn update_listing(&mut self, id: RunId, change: impl FnOnce(&mut RunListing)) {
        let changed =
            self.shared.published.lock().runs.get_mut(&id).map(std::sync::Arc::make_mut).map(change);
        if changed.is_some() {
            self.notify_runs_changed();
        }
    }

    pub fn unlist(&mut self, id: RunId) {
        let removed = self.shared.published.lock().runs.remove(&id);
        if removed.is_some() {
            self.notify_runs_changed();
        }
    }

    fn listing(&self, id: RunId, request: &Request, resources: &Resources) -> RunListing {
        RunListing {
            id,
            name: request.name.clone(),
            tree: request.tree_id().into(),
            origin: request.origin.clone(),
            priority: request.priority,
            resources: resources.clone(),
            is_background: request.is_background,
            phase: None,
            is_paused: false,
            since: self.shared.clock.stamp(),
            rank: None,
        }
    }

    fn list(&mut self, listing: RunListing) {
        self.shared.published.lock().runs.insert(listing.id, listing.into());
        self.notify_runs_changed();
    }

    fn notify_runs_changed(&mut self) {
        self.observers.iter_mut().for_each(|observer| observer.runs_changed());
    }
}
