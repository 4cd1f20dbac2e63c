//! `busy_policy: update`, with the real leaves and run loop, as the servers see it.

mod commands;
mod fixture;
mod nav2;
mod rule;
mod servers;
