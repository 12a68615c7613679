//! The envelope of every ledger entry. `docs/reference/ledger.md` is its specification.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Hash, canonical};

/// The version of the envelope. Entries of every earlier one stand beside it in a log.
pub const FORMAT: u32 = 2;

/// One entry. Its canonical bytes are a leaf of the Merkle log, and its id is that leaf's hash.
// The fields stand in canonical order, which `Entry::canonical` relies on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Text that is kept beside the entry, so that it can be erased.
    pub attachments: Vec<AttachmentRef>,
    /// The record itself.
    pub body: Value,
    /// The hash chain that it extends: `agent:NAME`, `refusals` or `kernel`.
    pub chain: String,
    /// The id of the ledger key that signed it.
    pub key: String,
    /// What `body` is.
    pub kind: String,
    /// The id of the entry before it in that chain, or none at the chain's genesis.
    pub prev: Option<Hash>,
    /// Its place in the log, from 0.
    pub seq: u64,
    /// Base64 Ed25519 over all the other fields.
    pub sig: String,
    /// The keys under which a store indexes it. Being sealed, they let any index be rebuilt.
    pub tags: Vec<String>,
    /// When it was sealed.
    pub time: Timestamp,
    /// [`FORMAT`] when it was written.
    pub v: u32,
}

impl Entry {
    /// What [`canonical::to_string`] gives, without a copy of the body where that is in order.
    pub fn canonical(&self) -> Result<String, canonical::Error> {
        match canonical::is_in_order(&self.body) && self.seq <= canonical::LARGEST_INTEGER {
            true => Ok(serde_json::to_string(self)?),
            false => canonical::to_string(self),
        }
    }
}

/// What an entry seals of an attachment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttachmentRef {
    /// SHA-256 of a random salt and the text. Without the salt it gives nothing away.
    pub hash: Hash,
    /// Its name, unique in the entry.
    pub name: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn its_own_canonical_text_is_the_general_one() {
        let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
        for (body, in_order) in [
            (json!({"a": [{"b": 1, "c": "é\n"}], "d": null}), true),
            (json!({"a": [{"c": 1, "b": 2}]}), false),
            (json!({"\u{ffff}": 1, "\u{1f600}": 2}), false),
            (json!([2.0]), false),
            (deep, false),
        ] {
            assert_eq!(canonical::is_in_order(&body), in_order, "{body}");
            let (hash, text) = (Hash::of("x"), || "x".to_owned());
            let entry = Entry {
                attachments: vec![AttachmentRef { hash, name: text() }],
                body,
                chain: text(),
                key: text(),
                kind: text(),
                prev: Some(hash),
                seq: 7,
                sig: text(),
                tags: vec![text()],
                time: Timestamp::UNIX_EPOCH,
                v: FORMAT,
            };
            assert_eq!(entry.canonical().unwrap(), canonical::to_string(&entry).unwrap());
        }
    }
}
