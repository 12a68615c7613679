//! The evidence that Assize gathers for itself: the user's documents, web and literature search,
//! and the ranking that picks the passages that bear on a question.
//!
//! Every call blocks. In an async program, make it on a blocking thread.

mod database;
mod download;
mod error;
mod http;
mod library;
mod limits;
pub mod memory;
#[cfg(test)]
mod mock;
mod read;
mod web;

use std::path::Path;

use assize_encoder::{Encoder, Vector};
use assize_record::{Hash, Timestamp};
use serde::{Deserialize, Serialize};

pub use download::download_encoder;
pub use error::Error;
pub use library::{Document, Ingested, Library, Skipped, files_under, keywords};
pub use read::{decode, passages};
pub use web::{Address, Engine, FetchSettings, Found, SearchSettings, Web, WebSettings};

/// A part of a document, in the document's own words, that can be quoted alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    /// The words.
    pub text: String,
    /// A path or a URL.
    pub source: String,
    /// Where it stands, with the headings above it: `lines 10-24 (Backups)`, `page 3`, `row 7`.
    pub place: String,
    /// The digest of the whole document's bytes.
    pub document: Hash,
    /// When those bytes were read.
    pub captured: Timestamp,
}

/// What must stay out of the library.
pub trait Guard {
    /// Why this file or folder must not be read, if it must not. Links are already resolved.
    fn refusal(&self, path: &Path) -> Option<String>;
    /// `text` without its secrets. It is applied before anything is stored.
    fn mask(&self, text: &str) -> String;
}

/// What gives a text its meaning. Pass an [`Encoder`].
pub trait Encode: Sync {
    /// The vector of `text`.
    fn vector(&self, text: &str) -> Result<Vector, Error>;
}

impl Encode for Encoder {
    fn vector(&self, text: &str) -> Result<Vector, Error> {
        Ok(self.encode(text)?)
    }
}

/// How far a long job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Bytes dealt with.
    pub done: u64,
    /// Bytes in all.
    pub total: u64,
}

fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
