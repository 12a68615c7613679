//! Snapshots, the changes between them, and undo.
//!
//! A snapshot is one Merkle `tree` that starts at `/`. It tells what is absent from what it does
//! not know, so two snapshots of different reach compare soundly. Trees and file contents lie in
//! one database (`objects`), and what is too large to copy is held by a hard link (`links`).
//!
//! `take` is a `walk` and then a copy, as far as there is `room`. `changes` reads two snapshots,
//! with `git`'s files as refs and an index. Undo is a `plan`, which `apply` carries out. A SQLite
//! `database` is read and written through SQLite.

mod apply;
mod changes;
mod collect;
mod database;
mod days;
mod diff;
mod error;
mod git;
mod index;
mod links;
mod objects;
mod plan;
mod plan_git;
mod room;
mod system;
mod take;
#[cfg(test)]
mod tests;
mod tree;
mod view;
mod walk;
mod worktrees;

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_record::{ChangeKind, Hash, Uncovered};

pub use changes::Subject;
pub use collect::Collected;
pub use diff::{as_text, hunks};
use error::At;
pub use error::Error;
use links::Links;
pub use plan::Plan;
pub use view::name;
pub use worktrees::Worktree;

/// Where the files of an undo in progress are listed, in the store.
const JOURNALS: &str = "journals";

/// How much the store may hold, and for how long.
#[derive(Clone, Debug)]
pub struct Budget {
    /// Larger files are linked, not copied.
    pub file_bytes: u64,
    /// The most that one snapshot holds as copies.
    pub snapshot_bytes: u64,
    /// The size at which the store stops taking new large content.
    pub store_bytes: u64,
    /// The free space at which the store stops taking new large content.
    pub reserve_bytes: u64,
    /// How long a snapshot lasts after it was last taken.
    pub keep: Duration,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            file_bytes: 256 << 20,
            snapshot_bytes: 2 << 30,
            store_bytes: 10 << 30,
            reserve_bytes: 1 << 30,
            keep: Duration::from_secs(14 * 24 * 60 * 60),
        }
    }
}

/// A snapshot that was just taken.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Equal ids mean no change. Different ids need not mean one: file times count too.
    pub id: Hash,
    /// What it does not hold in full. Where there is much, folders stand for what is in them.
    pub uncovered: Vec<Uncovered>,
}

/// The snapshots around one action.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Taken before it began.
    pub before: Hash,
    /// Taken after it ended.
    pub after: Hash,
}

/// The part of a window's changes that is one action's.
#[derive(Clone, Debug)]
pub struct Share {
    /// The snapshots around the action.
    pub window: Window,
    /// What changed there, and is not its own.
    pub except: BTreeSet<Subject>,
}

impl From<Window> for Share {
    fn from(window: Window) -> Self {
        Self { window, except: BTreeSet::new() }
    }
}

/// One thing that differs between two snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Spelled as in [`assize_record::Change::path`].
    pub name: String,
    /// The same in a form that does not depend on the workspace.
    pub subject: Subject,
    /// Absolute. None for what is named `git:`.
    pub path: Option<PathBuf>,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether it is a folder, or was one before it was deleted.
    pub folder: bool,
    /// False if its earlier state was not covered. Rebuildable folders, sockets and pipes hold
    /// nothing to lose, and count as restorable.
    pub restorable: bool,
    /// Whether it is or was a build or dependency folder, whose contents no snapshot holds.
    pub rebuildable: bool,
    /// Whether it is a SQLite database now.
    pub database: bool,
}

impl Difference {
    /// Whether `only`, as [`Store::plan_undo`] takes it, selects this.
    pub fn is_among(&self, only: &[PathBuf]) -> bool {
        changes::Choice::of(only).takes(self.path.as_deref(), &self.name)
    }
}

/// The snapshots of every workspace. Many processes may use it at once.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    budget: Budget,
    links: Links,
}

impl Store {
    /// Opens the store in `folder`, which is made if need be, for its owner alone.
    pub fn open(folder: &Path, budget: Budget) -> Result<Self, Error> {
        for part in [links::FOLDER, JOURNALS] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder.join(part)).at(folder)?;
        }
        let folder = folder.canonicalize().at(folder)?;
        Ok(Self { links: Links::new(&folder), folder, budget })
    }
}

/// Opens one of the store's own files, and makes it if need be.
fn private_file(path: &Path) -> Result<File, Error> {
    File::options().create(true).append(true).mode(0o600).open(path).at(path)
}
