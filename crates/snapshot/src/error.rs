//! What can go wrong with a snapshot or an undo.

use std::io;
use std::path::{Path, PathBuf};

use assize_record::Hash;

/// Why a snapshot could not be taken, read or restored.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The snapshot was collected.
    #[error("snapshot {} has expired or was erased, so its action can no longer be shown or undone", .0.short())]
    Expired(Hash),
    /// Stored bytes are missing, or do not fit their hash.
    #[error("the stored copy {} is missing or damaged; undo other files with --path, and run `assize repair`", .0.short())]
    Damaged(Hash),
    /// The plan has conflicts.
    #[error("changed since: {}; undo the later change first, or leave it out with --except", .0.join(", "))]
    Conflicts(Vec<String>),
    /// A path changed between the plan and its application.
    #[error("{0} changed while undo was running, so nothing was undone; try again")]
    Changed(PathBuf),
    /// A database cannot be restored while this process uses it.
    #[error(
        "{0} cannot be restored while {1} uses it, so nothing was undone; stop it, and try again"
    )]
    InUse(PathBuf, String),
    /// A server's database could not be written.
    #[error("{0} could not be restored: {1}")]
    Server(String, String),
    /// SQLite failed to write a database.
    #[error("{0} could not be restored: {1}; check its permissions and the free space")]
    NotRestored(PathBuf, rusqlite::Error),
    /// An undo failed, and so did putting things back.
    #[error("undo stopped half way ({0}); run it again to finish, or undo it to go back")]
    Incomplete(Box<Error>),
    /// An undo put every file in place, and then could not clear up or sync.
    #[error("every file was put back, and then: {0}. `assize status` removes what is left over")]
    Untidy(Box<Error>),
    /// A lock was not released in time.
    #[error("another process is holding the snapshot store; try again")]
    Busy,
    /// Git's lock on its refs was not released in time.
    #[error("git holds {0}, so nothing was undone; try again, or remove it if no git is running")]
    Locked(PathBuf),
    /// The store's disk has no room for a snapshot, which an undo needs too.
    #[error(
        "no snapshot can be taken, since the disk that holds {0} is full; free some space on it, outside that folder or with `assize gc`, and try again"
    )]
    Full(PathBuf),
    /// A later version wrote the store.
    #[error("the snapshot store has format {0}, which is too new; upgrade Assize")]
    Newer(u32),
    /// The store's database cannot be read.
    #[error("the snapshot store is damaged: {0}; a person can mend it with `assize repair`")]
    Corrupt(String),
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
    Database(rusqlite::Error),
    /// No thread could be started.
    #[error("could not start a snapshot: {0}; end some processes and try again")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// Names a full disk as the cause, if it is one. `free` is what the disk of `store` has left.
    pub(crate) fn or_full(self, store: &Path, free: Option<u64>) -> Self {
        // SQLite reports a journal that it cannot make or grow as other faults.
        let cramped = free.is_some_and(|free| free < crate::tree::SMALL);
        let full = match &self {
            Self::Io { source, .. } => {
                matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Database(error) => {
                cramped || error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull)
            }
            _ => false,
        };
        if full { Self::Full(store.to_owned()) } else { self }
    }
}

/// Names the path that a file operation failed on.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match error.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => Self::Corrupt(error.to_string()),
            _ => Self::Database(error),
        }
    }
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
