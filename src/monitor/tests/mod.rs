//! The event stream and its sinks, on trees that are ticked by hand.

mod broadcast;
mod damage;
pub(super) mod fixture;
mod recording;
mod side_by_side;
mod stream;
