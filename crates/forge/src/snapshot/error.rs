//! What can go wrong with a snapshot or an undo.

use std::io;
use std::path::{Path, PathBuf};

use assize_record::Hash;

/// Why a snapshot could not be taken, read or restored.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The snapshot was collected.
    #[error("snapshot {} has expired, so its action can no longer be shown or undone", .0.short())]
    Expired(Hash),
    /// Stored bytes are missing, or do not fit their hash.
    #[error("the stored copy {} is missing or damaged; undo other files with --path", .0.short())]
    Damaged(Hash),
    /// The plan has conflicts.
    #[error("changed since: {}; undo the later change first, or narrow it with --path", .0.join(", "))]
    Conflicts(Vec<String>),
    /// A path changed between the plan and its application.
    #[error("{0} changed while undo was running, so nothing was undone; try again")]
    Changed(PathBuf),
    /// An undo failed, and so did putting things back.
    #[error("undo stopped half way ({0}); run it again to finish, or undo it to go back")]
    Incomplete(Box<Error>),
    /// A lock was not released in time.
    #[error("another process is holding the snapshot store; try again")]
    Busy,
    /// A later version wrote the store.
    #[error("the snapshot store has format {0}, which is too new; upgrade Assize")]
    Newer(u32),
    /// A path that is not absolute, or leads through `..` of a folder that is absent.
    #[error("cannot take a snapshot of {0}: give an absolute path without `..`")]
    Inexact(PathBuf),
    /// A file operation failed.
    #[error("{path}: {source}; check its permissions and the free space")]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The store's database failed.
    #[error("the snapshot store failed: {0}; check its permissions and the free space")]
    Database(#[from] rusqlite::Error),
    /// No thread could be started.
    #[error("could not start a snapshot: {0}; end some processes and try again")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// Names the path that a file operation failed on.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}
