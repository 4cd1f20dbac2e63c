//! The engine through its public API, with no ROS.

mod added_nodes;
mod child;
mod cleanups;
mod entries;
mod for_each;
mod gate;
mod halting;
mod ignored;
mod language;
mod literals;
mod loading;
mod nav2;
mod origins;
mod properties;
mod rig;
mod robot;
mod runner;
mod scheduling;
mod shared_entries;
mod subtrees;
