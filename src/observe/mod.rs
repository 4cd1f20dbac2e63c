//! The event stream of a run, and its sinks.
//!
//! The tick thread hands its buffers of [`Event`]s to a [`Tap`]. The [`Stream`]'s thread turns them
//! into [`Frame`]s, which every [`Sink`] gets, and which readers get back from a file or a topic.

mod broadcast;
mod causes;
mod event;
mod folder;
mod frame;
mod groot2;
mod narrator;
mod note;
mod playback;
mod queue;
mod recorder;
mod state;
mod stream;
mod summary;
mod tally;
mod tap;

pub use broadcast::{Broadcast, Follower, Publishers, Topic};
pub use causes::Link;
pub use event::Event;
pub use frame::{Change, Entry, Frame, NodeRow, Outcome, Run, Snapshot, Step, VERSION};
pub use groot2::Groot2;
pub use narrator::Narrator;
pub use note::Note;
pub use playback::{Extent, read_recording};
pub use recorder::Recorder;
pub use state::{Failure, Mark, State};
pub use stream::{Sink, Stream};
pub(crate) use summary::{clip, printable};
pub use tap::Tap;
