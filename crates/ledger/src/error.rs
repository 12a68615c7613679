//! What can go wrong, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_record::FORMAT;
use rusqlite::ErrorCode;

/// Why the ledger could not do what was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The record is damaged.
    #[error("the record is damaged{}: {what}", place(*seq, *line))]
    Fault {
        /// The first bad entry, if the damage belongs to one.
        seq: Option<u64>,
        /// The line of an export, from 1.
        line: Option<u64>,
        /// What is wrong.
        what: String,
    },
    /// Several ids start with these digits.
    #[error("several entries have an id that starts with {0}; give more digits")]
    Ambiguous(String),
    /// An argument or a draft was refused, and nothing changed.
    #[error("{0}")]
    Invalid(String),
    /// A later version of Assize wrote this store or export.
    #[error("this ledger has format {0}, and this build reads format {FORMAT}; upgrade Assize")]
    Newer(u64),
    /// Another process kept the ledger locked for this long.
    #[error("another process has kept the ledger locked for {0:?}; resume or end it, then retry")]
    Busy(Duration),
    /// A file of the store could not be used.
    #[error("cannot use {}: {cause}; check its permissions and the free space", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// An export could not be read or written.
    #[error("cannot read or write the export: {0}; check its path and the free space")]
    Stream(io::Error),
    /// SQLite failed.
    #[error("the ledger's database failed: {0}; check its permissions and the free space")]
    Database(rusqlite::Error),
    /// PostgreSQL failed, or could not be reached.
    #[error("cannot use the ledger in {name}: {cause}; check that server, and the URL")]
    Postgres {
        /// The database's URL, without its password.
        name: String,
        /// What went wrong.
        cause: String,
        /// Whether a restart of the server would explain it.
        passing: bool,
    },
    /// The home, its key and its database do not fit together.
    #[error("{0}")]
    Setup(String),
    /// A server has the ledger, and this could not be done through it.
    #[error("{0}")]
    Elsewhere(String),
    /// A commit failed, or its answer was lost.
    #[error("{0}. The write is not acknowledged; `assize log` shows whether it stands")]
    Unacknowledged(String),
    /// The system has no random numbers for a key or a salt.
    #[error("the system gave no random numbers: {0}")]
    Random(getrandom::Error),
}

impl Error {
    /// Damage that belongs to no one entry.
    pub(crate) fn fault(what: impl Into<String>) -> Self {
        Self::Fault { seq: None, line: None, what: what.into() }
    }

    /// Damage to the entry `seq`.
    pub(crate) fn at(seq: u64, what: impl Into<String>) -> Self {
        Self::Fault { seq: Some(seq), line: None, what: what.into() }
    }

    /// Lays damage that has no place yet to the entry that was being read.
    pub(crate) fn or_at(self, seq: u64) -> Self {
        match self {
            Self::Fault { seq: None, what, .. } => Self::at(seq, what),
            other => other,
        }
    }

    /// Whether a new connection would only wait as long again, or fail alike.
    pub(crate) fn is_lasting(&self) -> bool {
        matches!(self, Self::Busy(_) | Self::Postgres { passing: false, .. })
    }

    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::fault(format!("SQLite cannot read the database: {error}"))
            }
            _ => Self::Database(error),
        }
    }
}

fn place(seq: Option<u64>, line: Option<u64>) -> String {
    match (seq, line) {
        (Some(seq), Some(line)) => format!(" at entry {seq} (line {line})"),
        (Some(seq), None) => format!(" at entry {seq}"),
        (None, Some(line)) => format!(" at line {line}"),
        (None, None) => String::new(),
    }
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(_) | Error::Ambiguous(_) => Self::Input(error.to_string()),
            _ => Self::Ledger(error.to_string()),
        }
    }
}
