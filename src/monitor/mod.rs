//! The event stream of the runs, and its sinks.
//!
//! The tick thread passes its buffers of [`Event`]s to an [`EventProducer`]. The [`Stream`]'s thread
//! converts them to [`StreamRecord`]s and sends those to every [`Sink`]. Readers get the same records from a
//! file or a topic.

mod broadcast;
mod causes;
mod converter;
#[cfg(feature = "mcap")]
mod folder;
#[cfg(feature = "groot2")]
mod groot2;
mod log_printer;
#[cfg(feature = "mcap")]
mod mcap_reader;
mod names;
mod node_stats;
#[cfg(feature = "mcap")]
mod part;
#[cfg(feature = "mcap")]
mod playback;
mod producer;
mod queue;
mod reader;
mod record;
#[cfg(feature = "mcap")]
mod recorder;
#[cfg(feature = "mcap")]
mod schemas;
mod source_tag;
mod state;
mod stream;
mod summary;
#[cfg(all(test, feature = "mcap"))]
mod tests;
mod timeline;
#[cfg(feature = "viewer")]
pub mod viewer;

pub(crate) use crate::model::terminal::printable;
pub use broadcast::{Broadcast, Publishers, StreamTopic};
#[cfg(feature = "groot2")]
pub use groot2::Groot2;
pub use log_printer::LogPrinter;
#[cfg(feature = "viewer")]
pub use names::short_paths;
#[cfg(feature = "mcap")]
pub use playback::{Playback, ReadProblem, recordings_in};
pub use producer::EventProducer;
pub use reader::StreamReader;
pub use record::{Change, EntryWrite, Heartbeat, RunInfo, RunOutcome, Snapshot, StreamRecord, StreamStep};
#[cfg(feature = "mcap")]
pub use recorder::Recorder;
pub use state::{Failure, NodeMark, TreeState};
pub use stream::{Sink, Stream};
pub(crate) use summary::clip;
pub use timeline::TimelineLine;

use crate::engine::tree::Event;
