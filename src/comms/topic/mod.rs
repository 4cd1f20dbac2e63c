//! Reading and publishing topics, in ways that never make the tick thread wait.

mod cache;
mod history;
mod latch;
mod publisher;
mod queue;

pub use cache::TopicCache;
pub use latch::{LatchAttachment, MessageLatch, MessageTest};
pub use publisher::QueuedPublisher;
pub use queue::MessageQueue;

/// How many messages the middleware keeps for a subscription or a publisher.
pub const DEPTH: usize = 100;
