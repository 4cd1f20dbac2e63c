//! Plain data and the languages that describe it: values, XML, scripts and message templates.
//!
//! Nothing here ticks a tree or starts a thread.

pub mod clock;
pub mod diagnostic;
pub mod entries;
pub mod files;
pub mod geometry;
pub mod message;
pub mod panic;
pub mod resources;
pub mod saved_state;
pub mod script;
pub mod status;
pub mod terminal;
pub mod value;
pub mod xml;
