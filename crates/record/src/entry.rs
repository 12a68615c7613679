//! The envelope of every ledger entry. `docs/ledger.md` is its specification.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Hash;

/// The version of the envelope.
pub const FORMAT: u32 = 1;

/// One entry. Its canonical bytes are a leaf of the Merkle log, and its id is that leaf's hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// [`FORMAT`] when it was written.
    pub v: u32,
    /// Its place in the log, from 0.
    pub seq: u64,
    /// When it was sealed.
    pub time: Timestamp,
    /// What `body` is.
    pub kind: String,
    /// The hash chain that it extends: `agent:NAME`, `refusals` or `kernel`.
    pub chain: String,
    /// The id of the entry before it in that chain, or none at the chain's genesis.
    pub prev: Option<Hash>,
    /// The keys under which a store indexes it. Being sealed, they let any index be rebuilt.
    pub tags: Vec<String>,
    /// The record itself.
    pub body: Value,
    /// Text that is kept beside the entry, so that it can be erased.
    pub attachments: Vec<AttachmentRef>,
    /// The id of the ledger key that signed it.
    pub key: String,
    /// Base64 Ed25519 over all the other fields.
    pub sig: String,
}

/// What an entry seals of an attachment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttachmentRef {
    /// Its name, unique in the entry.
    pub name: String,
    /// SHA-256 of a random salt and the text. Without the salt it gives nothing away.
    pub hash: Hash,
}
