//! Snapshots, the changes between them, and undo.
//!
//! A snapshot is one Merkle `tree` that starts at `/`. It tells what is absent from what it does
//! not know, so two snapshots of different reach compare soundly. The `store` has trees and file
//! contents in one database, and keeps what is too large to copy by a hard link.
//!
//! `take` makes a snapshot, `view` reads and compares them, `undo` plans and applies a way back,
//! `timeline` notes what changed from each to the next, and `collect` frees what has expired.
//! `watch` tells `take` where to look. `git` and `database` know the files of git and of SQLite, and `server` the databases of servers.

mod attributes;
mod collect;
mod database;
mod erase;
mod error;
mod git;
mod repair;
mod server;
mod store;
mod system;
mod take;
#[cfg(test)]
mod tests;
mod timeline;
mod tree;
mod undo;
mod view;
mod watch;

pub use collect::Collected;
pub use erase::Occurrences;
pub use error::Error;
pub use repair::Repaired;
pub use server::compare::TableChange;
pub use server::keep::Cover;
pub use server::{Container, Engine, Login, Server, is_database_name, is_short_for, output_of};
pub use store::{Budget, Store};
pub use take::Snapshot;
pub use take::rewind::Earlier;
pub use timeline::Timeline;
pub use timeline::claims::{Claim, Unclaimed};
pub use timeline::gone::{Gone, summarise};
pub use timeline::versions::Version;
pub use undo::Plan;
pub use undo::servers::Applied;
pub use view::changes::{Difference, Share, Subject, Window};
pub use view::diff::{as_text, hunks};
pub use view::name;
pub use view::worktrees::Worktree;
pub use watch::Watched;
