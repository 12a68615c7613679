//! Reads a workspace: what its paths are, what git holds of them, and what an action would lose.

pub mod browse;
mod git;
pub mod links;
pub mod look;
pub mod paths;
mod rebuildable;
pub mod reftable;
pub mod site;
pub mod switches;

pub use git::close_repository;
pub use links::resolve_folders;
pub use rebuildable::{is_rebuildable, is_rebuildable_by_name, may_be_rebuildable};
pub use site::Site;
