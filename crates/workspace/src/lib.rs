//! Reads a workspace: what its paths are, what git holds of them, and what an action would lose.

pub mod browse;
pub mod look;
pub mod paths;
pub mod reftable;
pub mod site;

pub use site::{Site, resolve_folders};
