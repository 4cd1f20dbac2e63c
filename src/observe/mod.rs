//! The event stream of a run, and its sinks.

mod event;

pub use event::Event;
