//! The engine through its public API, with no ROS.

mod added_nodes;
mod child;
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
mod runner;
mod scheduling;
mod subtrees;
