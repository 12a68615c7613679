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
mod words;

pub use database::Encode;
pub use download::{download_model, model_at_hand};
pub use error::Error;
pub use library::{
    Document, Guard, Ingested, Library, Progress, Skipped, files_under, read_file, stamp,
};
pub use read::{Passage, passages};
pub use web::{Address, Engine, FetchSettings, Found, SearchSettings, Web, WebSettings};
pub use words::keywords;
