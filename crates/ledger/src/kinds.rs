//! The ledger's own kinds of entry: the only bodies that it reads.

use std::collections::BTreeSet;

use assize_record::Entry;
use serde::Deserialize;

use crate::Error;
use crate::key::Verifier;

/// Entry 0, which names the first key.
pub(crate) const GENESIS: &str = "genesis";
/// Names the key that signs from the next entry on.
pub(crate) const ROTATION: &str = "rotation";
/// Names attachments that are gone.
pub(crate) const ERASURE: &str = "erasure";
/// The kinds that no caller may append.
pub(crate) const OWN: [&str; 3] = [GENESIS, ROTATION, ERASURE];

/// One attachment of one entry.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(crate) struct Erased {
    pub seq: u64,
    pub name: String,
}

/// The key that a genesis or a rotation names.
pub(crate) fn named_key(entry: &Entry) -> Result<Verifier, Error> {
    let key = entry.body.get("key").and_then(|key| Verifier::parse(key.as_str()?));
    key.ok_or_else(|| Error::at(entry.seq, "it names no verifier key"))
}

/// The key that takes over from `old` after a rotation.
pub(crate) fn next_key(rotation: &Entry, old: &Verifier) -> Result<Verifier, Error> {
    let new = named_key(rotation)?;
    if rotation.kind != ROTATION || new.origin != old.origin {
        return Err(Error::at(rotation.seq, "it is not a rotation to a key of this ledger"));
    }
    Ok(new)
}

/// The attachments that `entry` erases: none, unless it is an erasure.
pub(crate) fn erased(entry: &Entry) -> Result<BTreeSet<Erased>, Error> {
    if entry.kind != ERASURE {
        return Ok(BTreeSet::new());
    }
    let list = entry.body.get("erased").and_then(|list| BTreeSet::deserialize(list).ok());
    list.ok_or_else(|| Error::at(entry.seq, "it is an erasure without a list of attachments"))
}
