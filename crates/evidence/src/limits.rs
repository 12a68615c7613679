//! The bounds on what is read, fetched and ranked.

use std::time::Duration;

/// Bytes in one file.
pub const FILE_BYTES: u64 = 64 << 20;
/// Passages in one document.
pub const PASSAGES: usize = 100_000;
/// Estimated tokens in a passage. With its headings it fits the encoder's 256.
pub const PASSAGE_TOKENS: usize = 210;
/// Estimated tokens of the headings that are ranked with a passage.
pub const HEADING_TOKENS: usize = 40;
/// Levels of nesting in HTML.
pub const HTML_DEPTH: usize = 512;
/// Bytes that one stream of a PDF inflates to.
pub const PDF_STREAM_BYTES: u64 = 256 << 20;
/// Bytes in one fetched page or search answer.
pub const PAGE_BYTES: u64 = 5 << 20;
/// Passages taken from one fetched page.
pub const PAGE_PASSAGES: usize = 2_000;
/// Redirects followed for one page.
pub const REDIRECTS: usize = 5;
/// Results taken from one engine.
pub const RESULTS: usize = 8;
/// Results of one engine whose pages are fetched.
pub const FETCHED: usize = 4;
/// The time for one search of all engines with its pages, or for one fetch.
pub const WEB_TIME: Duration = Duration::from_secs(20);
