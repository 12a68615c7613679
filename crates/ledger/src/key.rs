//! Ed25519 keys, spelled as in C2SP signed notes.

use std::fmt;

use assize_record::Hash;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, VerifyingKey};

use crate::Error;

/// The signature type of Ed25519 in a signed note.
const ED25519: u8 = 1;
/// What starts a private key, as Go's `note` package writes it.
pub(crate) const PRIVATE: &str = "PRIVATE+KEY+";

/// A public key, and the origin of the ledger that it signs for.
#[derive(Clone, PartialEq)]
pub(crate) struct Verifier {
    pub origin: String,
    pub id: [u8; 4],
    key: VerifyingKey,
}

impl Verifier {
    pub fn new(origin: &str, key: VerifyingKey) -> Self {
        Self { origin: origin.to_owned(), id: id(origin, ED25519, key.as_bytes()), key }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (origin, _, bytes) = split(text)?;
        let verifier = Self::new(origin, VerifyingKey::try_from(&*bytes).ok()?);
        (verifier.to_string() == text).then_some(verifier)
    }

    /// A key that a person pasted or read from a file.
    pub fn from_argument(text: &str) -> Result<Self, Error> {
        Self::parse(trim(text)).ok_or_else(|| {
            let help = "give the whole line that `assize key` prints, which is ORIGIN+ID+KEY";
            Error::Invalid(format!("that is not a verifier key; {help}"))
        })
    }

    /// The id as an entry spells it.
    pub fn hex_id(&self) -> String {
        format!("{:08x}", u32::from_be_bytes(self.id))
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).and_then(|s| self.key.verify_strict(message, &s)).is_ok()
    }

    fn spell(&self, key: &[u8]) -> String {
        spell(&self.origin, self.id, ED25519, key)
    }
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(self.key.as_bytes()))
    }
}

/// A private key. Writers sign in turn, and AWS-LC does that in two thirds of dalek's time.
pub(crate) struct Signer {
    pub verifier: Verifier,
    seed: [u8; 32],
    key: Ed25519KeyPair,
}

impl Signer {
    pub fn new(origin: &str, seed: [u8; 32]) -> Result<Self, Error> {
        let failed = |why: String| Error::Invalid(format!("cannot set up the ledger's key: {why}"));
        let key = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|e| failed(e.to_string()))?;
        let public = key.public_key().as_ref();
        let public = VerifyingKey::try_from(public).map_err(|e| failed(e.to_string()))?;
        Ok(Self { verifier: Verifier::new(origin, public), seed, key })
    }

    /// A key for a new ledger, under an origin that no other has.
    pub fn generate() -> Result<Self, Error> {
        let origin = format!("assize/{:032x}", u128::from_be_bytes(random()?));
        Self::new(&origin, random()?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (origin, _, seed) = split(text.strip_prefix(PRIVATE)?)?;
        let signer = Self::new(origin, seed.try_into().ok()?).ok()?;
        (signer.secret() == text).then_some(signer)
    }

    /// A key for the same ledger, which takes this one and `secret` to know.
    pub fn successor(&self, secret: &Hash, salt: &Hash) -> Result<Self, Error> {
        let seed = Hash::of_parts(&[b"assize next key v1\0", &self.seed, &secret.0, &salt.0]);
        Self::new(&self.verifier.origin, seed.0)
    }

    /// The text of the key file.
    pub fn secret(&self) -> String {
        format!("{PRIVATE}{}", self.verifier.spell(&self.seed))
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.key.sign(message).as_ref().to_vec()
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(bytes)
}

/// Whether a signed note allows `name` for a key.
pub(crate) fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control() || c == '+')
}

/// The id of the public key `key`, whose signatures are of the type `code`.
pub(crate) fn id(name: &str, code: u8, key: &[u8]) -> [u8; 4] {
    let [a, b, c, d, ..] = Hash::of_parts(&[name.as_bytes(), &[b'\n', code], key]).0;
    [a, b, c, d]
}

/// A public or private key, as `NAME+ID+KEY`.
pub(crate) fn spell(name: &str, id: [u8; 4], code: u8, key: &[u8]) -> String {
    let key = BASE64_STANDARD.encode([&[code], key].concat());
    format!("{name}+{:08x}+{key}", u32::from_be_bytes(id))
}

/// The name, type and bytes of a key. The caller checks the rest, by spelling it again.
pub(crate) fn split(text: &str) -> Option<(&str, u8, Vec<u8>)> {
    let (name, rest) = text.split_once('+').filter(|(name, _)| is_name(name))?;
    let bytes = BASE64_STANDARD.decode(rest.split_once('+')?.1).ok()?;
    bytes.split_first().map(|(code, key)| (name, *code, key.into()))
}

/// Drops what pasting or an editor puts around a key.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}
