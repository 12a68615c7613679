//! What can go wrong, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

/// Why evidence could not be gathered.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A document has no text that can be read.
    #[error("{0}")]
    Unreadable(String),
    /// The web settings are wrong.
    #[error("{0}; correct it in config.toml")]
    Settings(String),
    /// An address may not be fetched.
    #[error("{0}")]
    Refused(String),
    /// A server could not be reached, or its answer is of no use.
    #[error("{0}")]
    Network(String),
    /// A file of a model could not be downloaded.
    #[error(
        "cannot download {file} of the model {model}: {cause}; retry, or put that model's files in {}",
        folder.display()
    )]
    Download {
        /// The model's name.
        model: &'static str,
        /// The file's name.
        file: &'static str,
        /// Where it belongs.
        folder: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// The library was written by a version of Assize that stores or encodes differently.
    #[error(
        "another version of Assize wrote {}; use that version, or delete the file and ingest again",
        .0.display()
    )]
    Format(PathBuf),
    /// A file of the library or the encoder could not be used.
    #[error("cannot use {}: {cause}; check its permissions and the free space", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The library's database failed.
    #[error("cannot use the library: {0}; if it is damaged, delete it and ingest again")]
    Database(#[from] rusqlite::Error),
    /// The encoder failed.
    #[error(transparent)]
    Encoder(#[from] assize_encoder::Error),
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }

    /// Whether an error of the index is one that building it anew would mend.
    pub(crate) fn is_damage(&self) -> bool {
        let passing = [rusqlite::ErrorCode::DatabaseBusy, rusqlite::ErrorCode::DiskFull];
        match self {
            Error::Database(error) => {
                !error.sqlite_error_code().is_some_and(|code| passing.contains(&code))
            }
            other => matches!(other, Error::Format(_)),
        }
    }
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        if error.is_damage() { Self::Index(error.to_string()) } else { Self::other(error) }
    }
}
