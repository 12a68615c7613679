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
const PRIVATE: &str = "PRIVATE+KEY+";

/// A public key, and the origin of the ledger that it signs for.
#[derive(Clone, PartialEq)]
pub(crate) struct Verifier {
    pub origin: String,
    pub id: [u8; 4],
    key: VerifyingKey,
}

impl Verifier {
    pub fn new(origin: &str, key: VerifyingKey) -> Self {
        let hash = Hash::of_parts(&[origin.as_bytes(), &[b'\n', ED25519], key.as_bytes()]);
        let [a, b, c, d, ..] = hash.0;
        Self { origin: origin.to_owned(), id: [a, b, c, d], key }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (origin, bytes) = split(text)?;
        let verifier = Self::new(origin, VerifyingKey::from_bytes(&bytes).ok()?);
        (verifier.to_string() == text).then_some(verifier)
    }

    /// A key that a person pasted or read from a file.
    pub fn from_argument(text: &str) -> Result<Self, Error> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        Self::parse(text).ok_or_else(|| {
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
        let key = BASE64_STANDARD.encode([&[ED25519], key].concat());
        format!("{}+{}+{key}", self.origin, self.hex_id())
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
        let (origin, seed) = split(text.strip_prefix(PRIVATE)?)?;
        let signer = Self::new(origin, seed).ok()?;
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

fn split(text: &str) -> Option<(&str, [u8; 32])> {
    let (origin, rest) = text.split_once('+').filter(|(origin, _)| is_name(origin))?;
    let (_id, key) = rest.split_once('+')?;
    let key = BASE64_STANDARD.decode(key).ok()?;
    Some((origin, key.strip_prefix(&[ED25519])?.try_into().ok()?))
}
