//! The engine through its public API, with no ROS.

mod gate;
mod halting;
mod language;
mod loading;
mod nav2;
mod properties;
mod rig;
mod runner;
