//! The event stream and its sinks, on trees that are ticked by hand.

mod broadcast;
mod recording;
mod rig;
mod stream;
