//! The bytes of an entry, and the signature inside them.

use assize_record::{Entry, FORMAT, Hash, canonical};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::key::{Signer, Verifier};
use crate::{Error, LINE_BYTES, merkle};

/// Starts what an entry's signature covers. No signed note may hold a NUL, so neither kind of
/// signature can pass for the other.
const CONTEXT: &str = "assize entry v1\0";
/// Only strings and a number follow `sig` in canonical order, so the last match is the envelope's.
const SIG: &str = r#","sig":""#;

/// An entry that is in the log.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Sealed {
    /// Its leaf hash.
    pub id: Hash,
    /// What it says, with the texts that are kept beside it put back.
    pub entry: Entry,
    /// Those texts have been erased.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
}

impl Sealed {
    /// Signs `entry`. Returns it as every later reader will see it, and its bytes.
    pub(crate) fn sign(mut entry: Entry, signer: &Signer) -> Result<(Self, String), Error> {
        let refuse = |why: String| Error::Invalid(format!("cannot seal this entry: {why}"));
        entry.body.sort_all_objects();
        let blank = entry.canonical().map_err(|error| refuse(error.to_string()))?;
        let (before, _, after) = split(&blank).ok_or_else(|| refuse("it has no `sig`".into()))?;
        entry.sig = BASE64_STANDARD.encode(signer.sign(message(before, after).as_bytes()));
        let line = [before, SIG, &entry.sig, "\"", after].concat();
        if line.len() > LINE_BYTES {
            return Err(refuse(format!("it has {} bytes, and {LINE_BYTES} fit", line.len())));
        }
        let sealed = match canonical::is_in_order(&entry.body) {
            true => Self { id: merkle::leaf(line.as_bytes()), entry, erased: false },
            // Deep nesting and huge whole floats can be written, but would never verify.
            false => Self::parse_canonical(&line).map_err(refuse)?,
        };
        Ok((sealed, line))
    }

    /// Reads bytes that `key` must have signed. The signature comes first, so that no memory is
    /// spent on a forger's JSON.
    pub(crate) fn open(line: &str, key: &Verifier) -> Result<Self, String> {
        let (before, signature, after) = split(line).ok_or("this is not a signed entry")?;
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        let id = key.hex_id();
        if !key.verifies(message(before, after).as_bytes(), &signature) {
            return Err(if before.contains(&format!(r#","key":"{id}","kind":"#)) {
                "its signature does not match, so it was changed after it was sealed".into()
            } else {
                format!("it is not signed by the key {id}; check that the key is this ledger's")
            });
        }
        let sealed = Self::parse_canonical(line)?;
        if sealed.entry.key != id {
            return Err(format!("it names another key than {id}, which signed it"));
        }
        Ok(sealed)
    }

    /// Reads bytes without judging them.
    pub(crate) fn parse(line: &str) -> Result<Self, String> {
        Self::parse_as(merkle::leaf(line.as_bytes()), line)
    }

    /// The same, for bytes whose `id` has been worked out.
    pub(crate) fn parse_as(id: Hash, line: &str) -> Result<Self, String> {
        let entry: Entry =
            serde_json::from_str(line).map_err(|error| format!("it cannot be read: {error}"))?;
        if !(1..=FORMAT).contains(&entry.v) {
            return Err(format!("it has format {} in a ledger of format {FORMAT}", entry.v));
        }
        Ok(Self { id, entry, erased: false })
    }

    /// What was read at the place `seq`, if it is the entry that belongs there.
    pub(crate) fn placed(seq: u64, read: Result<Self, String>) -> Result<Self, Error> {
        let sealed = read.map_err(|what| Error::at(seq, what))?;
        if sealed.entry.seq != seq {
            return Err(Error::at(seq, format!("entry {} stands in its place", sealed.entry.seq)));
        }
        Ok(sealed)
    }

    fn parse_canonical(line: &str) -> Result<Self, String> {
        let sealed = Self::parse(line)?;
        if sealed.entry.canonical().map_err(|error| error.to_string())? != line {
            return Err("its bytes are not canonical".into());
        }
        Ok(sealed)
    }
}

/// What comes before the `sig` member, its value, and what comes after.
fn split(line: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = line.rsplit_once(SIG)?;
    let (signature, after) = rest.split_once('"')?;
    Some((before, signature, after))
}

fn message(before: &str, after: &str) -> String {
    [CONTEXT, before, after].concat()
}
