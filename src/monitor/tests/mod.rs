//! The event stream and its sinks, on trees that are ticked by hand.

mod broadcast;
mod fixture;
mod recording;
mod stream;
