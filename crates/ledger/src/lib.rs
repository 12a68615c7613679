//! The signed, append-only ledger of Assize and its verifier.
//! `docs/reference/ledger.md` specifies the format.
//!
//! [`Ledger`] is the store. [`verify_export`] and [`verify_proof`] are for a stranger: they need a
//! verifier key and nothing else.

mod ahead;
mod attachment;
mod audit;
mod checkpoint;
mod error;
pub mod excerpt;
mod export;
mod key;
mod kinds;
mod merkle;
mod proof;
mod sealed;
mod store;
mod texts;
#[cfg(test)]
mod vectors;
pub mod witness;

pub use audit::Verified;
pub use error::Error;
pub use export::verify_export;
pub use merkle::verify_consistency;
pub use proof::verify_proof;
pub use sealed::Sealed;
pub use store::{Draft, Invitation, Ledger, Query, Reader, Source, Tx};
pub use texts::{ERASED, TEXTS};

/// Bytes in one entry, and in any other line of an export. The largest action fits even when JSON
/// spells each of its bytes with six.
pub const LINE_BYTES: usize = 32 * 1024 * 1024;

/// The attachments of an entry that have not been erased, by name.
pub type Texts = std::collections::BTreeMap<String, String>;
