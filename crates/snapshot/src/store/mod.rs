//! The folder that keeps snapshots: its budget, its `objects` and its `links`.

pub(crate) mod days;
pub(crate) mod links;
pub(crate) mod objects;
pub(crate) mod pieces;
pub(crate) mod pool;
pub(crate) mod schema;

use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use assize_workspace::links::real_path;

use self::links::Links;
use self::pool::Pool;
use crate::Cover;
use crate::error::{At, Error};
use crate::server::marks::Marks;
use crate::view::compared::Remembered;

/// Where the files of an undo in progress are listed, in the store.
pub(crate) const JOURNALS: &str = "journals";
/// A journal's name is this and some random letters. The spare names of its undo begin with it.
pub(crate) const SPARE: &str = ".assize-undo-";
pub(crate) const LETTERS: usize = 8;

/// How much the store may hold, and for how long.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Budget {
    /// Larger files are linked, not copied.
    pub file_bytes: u64,
    /// A larger database on a server is not kept.
    pub database_bytes: u64,
    /// The most that one snapshot copies anew.
    pub snapshot_bytes: u64,
    /// The size at which the store stops taking a workspace's new large content.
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
            database_bytes: 256 << 20,
            snapshot_bytes: 2 << 30,
            store_bytes: 10 << 30,
            reserve_bytes: 1 << 30,
            keep: Duration::from_secs(14 * 24 * 60 * 60),
        }
    }
}

/// The snapshots of every workspace. Many processes may use it at once.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) folder: PathBuf,
    pub(crate) budget: Budget,
    pub(crate) links: Links,
    pub(crate) pool: Arc<Pool>,
    /// The databases that have just been read.
    pub(crate) covers: Arc<[Cover]>,
    pub(crate) reads_any: bool,
    /// Only a process that lives long has these.
    pub(crate) marks: Option<Arc<Marks>>,
    pub(crate) remembered: Option<Arc<Remembered>>,
}

impl Store {
    /// Opens the store in `folder`, which is made if need be, for its owner alone.
    pub fn open(folder: &Path, budget: Budget) -> Result<Self, Error> {
        for part in [links::FOLDER, links::BUILT, JOURNALS].map(|part| folder.join(part)) {
            if !part.is_dir() {
                DirBuilder::new().recursive(true).mode(0o700).create(part).at(folder)?;
            }
        }
        let folder = real_path(folder).at(folder)?;
        Ok(Self {
            links: Links::new(&folder),
            pool: Pool::of(&folder),
            folder,
            budget,
            covers: Arc::default(),
            reads_any: false,
            marks: None,
            remembered: None,
        })
    }

    /// How much it may hold.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// The same store, for a snapshot that copies a file of any size if there is room.
    pub fn for_overwrite(&self) -> Self {
        let budget = Budget { file_bytes: u64::MAX, snapshot_bytes: u64::MAX, ..self.budget };
        Self { budget, ..self.clone() }
    }

    /// Whether a file that is linked is to be copied after all.
    pub(crate) fn copies_all(&self) -> bool {
        self.budget.file_bytes == u64::MAX
    }

    /// Whether a file of this name belongs to an undo that is running, or was killed.
    pub(crate) fn is_spare(&self, name: &OsStr) -> bool {
        let journal = name.as_bytes().get(..SPARE.len() + LETTERS);
        let journal = journal.filter(|name| name.starts_with(SPARE.as_bytes()));
        journal
            .is_some_and(|name| self.folder.join(JOURNALS).join(OsStr::from_bytes(name)).exists())
    }
}
