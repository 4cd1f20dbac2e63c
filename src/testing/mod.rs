//! Runs trees with no robot: mock leaves, and the scenarios of `bt test`.

#[cfg(test)]
mod crashes;
#[cfg(test)]
mod faults;
pub mod mock;
pub mod node_setup;
pub mod scenario;
pub mod sim;
#[cfg(test)]
mod update_tests;
