//! Text beside an entry. The entry seals only a salted hash, so the text can be erased.

use assize_record::{AttachmentRef, Hash, canonical};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::{Error, key};

/// The salt has one length, so that no byte can move between it and the text.
const SALT_BYTES: usize = 32;

/// An attachment as a store and an export hold it: a salt and a text, or the entry that erased them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attachment {
    #[serde(rename = "attachment")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub salt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erased_by: Option<u64>,
}

impl Attachment {
    /// Salts `text`. Returns what to keep and what to seal.
    pub fn new(name: String, text: String) -> Result<(Self, AttachmentRef), Error> {
        let salt = key::random()?;
        let sealed = AttachmentRef { name: name.clone(), hash: hash(&salt, &text) };
        let salt = Some(BASE64_STANDARD.encode(salt));
        Ok((Self { name, salt, text: Some(text), erased_by: None }, sealed))
    }

    /// Its line in an export.
    pub fn line(&self) -> Result<String, Error> {
        canonical::to_string(self).map_err(|error| Error::fault(error.to_string()))
    }

    /// Checks it against what the entry `seq` sealed. The caller checks a claim of erasure.
    pub fn check(&self, seq: u64, sealed: &AttachmentRef) -> Result<(), Error> {
        let intact = match (&self.salt, &self.text, self.erased_by) {
            (Some(salt), Some(text), None) => {
                let salt = BASE64_STANDARD.decode(salt).ok().and_then(|salt| salt.try_into().ok());
                salt.is_some_and(|salt| hash(&salt, text) == sealed.hash)
            }
            (None, None, Some(erasure)) => erasure > seq,
            _ => false,
        };
        if intact && self.name == sealed.name { Ok(()) } else { Err(damaged(seq, &sealed.name)) }
    }
}

pub(crate) fn damaged(seq: u64, name: &str) -> Error {
    Error::at(seq, format!("its attachment {name:?} is missing or was changed"))
}

pub(crate) fn wrongly_erased(seq: u64, name: &str) -> Error {
    Error::at(seq, format!("its attachment {name:?} is gone, but no erasure accounts for that"))
}

fn hash(salt: &[u8; SALT_BYTES], text: &str) -> Hash {
    Hash::of_parts(&[salt, text.as_bytes()])
}
