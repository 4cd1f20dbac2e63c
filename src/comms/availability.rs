//! Whether the server of a service or an action can be reached, and the error if it cannot.

use std::time::Duration;

use super::{ErrorCode, RosError};

/// The most requests that await a response from one server. Default servers queue 10, and drop the rest.
pub(super) const WINDOW: usize = 8;
/// A response can arrive this long after the news that its server has gone.
pub(super) const LATE_RESPONSE: Duration = Duration::from_millis(100);
/// How long the graph may take to list a peer that is already sending and receiving.
pub(super) const GRAPH_LAG: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Availability {
    pub servers: usize,
    /// Whether a request would reach a server. It is briefly false while a second one comes or goes.
    pub is_ready: bool,
    /// Why there is no client.
    pub open_error: Option<String>,
}

impl Availability {
    /// Why a request has had no response after `waited`. `server` is its kind and name.
    pub fn timeout_error(&self, server: &str, was_sent: bool, waited: Duration) -> RosError {
        let ms = waited.as_millis();
        match (&self.open_error, self.servers) {
            _ if was_sent || self.is_ready => {
                ErrorCode::Timeout.because(format!("the {server} did not answer in {ms} ms"))
            }
            (Some(error), _) => ErrorCode::Invalid.because(error),
            (None, 0) => ErrorCode::Unavailable.because(format!("no {server} appeared in {ms} ms")),
            (None, _) => ErrorCode::Unavailable
                .because(format!("the {server} could not be reached in {ms} ms; check its type")),
        }
    }
}
