//! Sending requests so that the caller never waits for a peer.

use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

use crate::comms::transport::RequestNumber;
use crate::ros::rcl::{Client, Message, middleware};
use crate::ros::work_queue::WorkQueue;

/// Sends the requests of one entity, in order.
///
/// On DDS that is a plain call. On Zenoh a send can block for a minute while a peer is frozen, so
/// another thread does it. The sequence number is known ahead, since each client counts from 1.
pub(super) struct RequestSender {
    first_number: i64,
    /// The queue, and how many requests each client of the entity has been given.
    background: Option<(Arc<WorkQueue>, Mutex<[i64; 3]>)>,
}

impl RequestSender {
    pub fn new(first_number: i64) -> Self {
        Self {
            first_number,
            background: middleware()
                .contains("zenoh")
                .then(|| (WorkQueue::unlimited("bt-sender"), Mutex::default())),
        }
    }

    /// The number by which a response is reported.
    pub fn number(&self, sequence_number: i64) -> RequestNumber {
        self.first_number + sequence_number
    }

    /// `index` tells the clients of the entity apart.
    pub fn send(&self, client: &Arc<Client>, index: usize, request: Message) -> Result<RequestNumber> {
        let Some((queue, counts)) = &self.background else { return Ok(self.number(client.send(&request)?)) };
        let (client, mut counts) = (client.clone(), counts.lock());
        counts[index] += 1;
        let expected = counts[index];
        queue.push(0, move || {
            let sent = client.send(&request).and_then(|number| {
                ensure!(
                    number == expected,
                    "it was given the sequence number {number} instead of {expected}"
                );
                Ok(())
            });
            if let Err(error) = sent {
                log::error!("A request may be lost: {error:#}");
            }
        });
        Ok(self.number(expected))
    }
}
