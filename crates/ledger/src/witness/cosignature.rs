//! The keys of witnesses, and both kinds of cosignature in `c2sp.org/tlog-cosignature`.

use std::fmt;

use assize_record::{Timestamp, text};
use aws_lc_rs::signature::{
    ED25519, Ed25519KeyPair, KeyPair, ML_DSA_44, ML_DSA_44_SIGNING, PqdsaKeyPair,
    UnparsedPublicKey, VerificationAlgorithm,
};

use crate::Error;
use crate::checkpoint::{Note, signature_line};
use crate::key::{self, PRIVATE};

/// How a witness signs. The value is its signature type in a signed note.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// Short keys, which every verifier knows.
    #[default]
    Ed25519 = 4,
    /// Safe against quantum computers.
    MlDsa44 = 6,
}

/// The name and public key of a witness.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cosigner {
    name: String,
    algorithm: Algorithm,
    key: Vec<u8>,
}

/// The private key of a witness.
pub(super) struct Secret {
    pub cosigner: Cosigner,
    pair: Pair,
}

enum Pair {
    Ed25519(Ed25519KeyPair),
    MlDsa44(PqdsaKeyPair),
}

impl Algorithm {
    /// What checks its signatures, and the length of its public keys.
    fn verifier(self) -> (&'static dyn VerificationAlgorithm, usize) {
        match self {
            Self::Ed25519 => (&ED25519, 32),
            Self::MlDsa44 => (&ML_DSA_44, 1312),
        }
    }
}

impl Cosigner {
    /// Reads a verifier key that a person pasted or read from a file.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = key::trim(text);
        let cosigner = Self::split(text).filter(|cosigner| {
            cosigner.key.len() == cosigner.algorithm.verifier().1 && cosigner.to_string() == text
        });
        cosigner.ok_or_else(|| {
            Error::Invalid(format!(
                "`{}` is not a witness's key; give the whole NAME+ID+KEY that `assize witness` prints",
                text::clip(text, 40)
            ))
        })
    }

    /// The witness's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The algorithm of its key.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Refuses a list in which one key would count twice, even under two names.
    pub fn check_distinct<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<(), Error> {
        let mut keys = std::collections::HashSet::new();
        match all.into_iter().find(|one| !keys.insert(&one.key)) {
            Some(Self { name, .. }) => {
                Err(Error::Invalid(format!("the key of {name} is given twice; give it once")))
            }
            None => Ok(()),
        }
    }

    /// This witness's signature line in `answer`, if it is a valid cosignature of `checkpoint`.
    pub fn accept(&self, checkpoint: &str, answer: &str) -> Option<String> {
        let whole = [checkpoint, answer].concat();
        let note = Note::parse(&whole).filter(|note| checkpoint.starts_with(note.text))?;
        self.time_of(&note)?;
        Some(signature_line(
            &self.name,
            self.id(),
            note.signatures_of(&self.name, self.id()).first()?,
        ))
    }

    /// When it cosigned `note`, if it did.
    pub(super) fn time_of(&self, note: &Note<'_>) -> Option<Timestamp> {
        let signatures = note.signatures_of(&self.name, self.id());
        let (time, signature) = signatures.first()?.split_first_chunk()?;
        let time = u64::from_be_bytes(*time);
        let key = UnparsedPublicKey::new(self.algorithm.verifier().0, &self.key);
        key.verify(&self.message(note, time)?, signature).ok().filter(|()| time > 0)?;
        Timestamp::from_second(time.try_into().ok()?).ok()
    }

    fn message(&self, note: &Note<'_>, time: u64) -> Option<Vec<u8>> {
        let sized =
            |text: &str| Some([&[u8::try_from(text.len()).ok()?], text.as_bytes()].concat());
        Some(match self.algorithm {
            Algorithm::Ed25519 => format!("cosignature/v1\ntime {time}\n{}", note.text).into(),
            Algorithm::MlDsa44 => [
                b"subtree/v1\n\0".as_slice(),
                &sized(&self.name)?,
                &time.to_be_bytes(),
                &sized(note.origin)?,
                &0_u64.to_be_bytes(),
                &note.checkpoint.size.to_be_bytes(),
                &note.checkpoint.root.0,
            ]
            .concat(),
        })
    }

    fn id(&self) -> [u8; 4] {
        key::id(&self.name, self.algorithm as u8, &self.key)
    }

    fn spell(&self, key: &[u8]) -> String {
        key::spell(&self.name, self.id(), self.algorithm as u8, key)
    }

    /// The parts of a public or private key. The caller checks its id.
    fn split(text: &str) -> Option<Self> {
        let (name, code, key) = key::split(text).filter(|(name, ..)| is_name(name))?;
        let algorithm =
            [Algorithm::Ed25519, Algorithm::MlDsa44].into_iter().find(|one| *one as u8 == code)?;
        Some(Self { name: name.into(), algorithm, key })
    }
}

impl fmt::Display for Cosigner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spell(&self.key))
    }
}

impl Secret {
    /// The text of a new key's file.
    pub fn generate(name: &str, algorithm: Algorithm) -> Result<String, Error> {
        let seed: [u8; 32] = key::random()?;
        let secret = Self::new(name, algorithm, &seed).filter(|_| is_name(name));
        let rule = "a witness's name is like example.com/w1: up to 255 bytes, with no space or +";
        let secret = secret.ok_or_else(|| Error::Invalid(rule.into()))?;
        Ok(format!("{PRIVATE}{}\n", secret.cosigner.spell(&seed)))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().strip_prefix(PRIVATE)?;
        let Cosigner { name, algorithm, key: seed } = Cosigner::split(text)?;
        Self::new(&name, algorithm, &seed).filter(|secret| secret.cosigner.spell(&seed) == text)
    }

    /// The signature line for `note`. None if the clock or the origin does not fit the format.
    pub fn cosign(&self, note: &Note<'_>, now: Timestamp) -> Option<String> {
        let time = u64::try_from(now.as_second()).ok().filter(|time| *time > 0)?;
        let message = self.cosigner.message(note, time)?;
        let signature = match &self.pair {
            Pair::Ed25519(pair) => pair.try_sign(&message).ok()?.as_ref().to_vec(),
            Pair::MlDsa44(pair) => {
                let mut signature = vec![0; ML_DSA_44_SIGNING.signature_len()];
                pair.sign(&message, &mut signature).ok().map(|_| signature)?
            }
        };
        let signature = [&time.to_be_bytes(), signature.as_slice()].concat();
        Some(signature_line(&self.cosigner.name, self.cosigner.id(), &signature))
    }

    fn new(name: &str, algorithm: Algorithm, seed: &[u8]) -> Option<Self> {
        let (key, pair) = match algorithm {
            Algorithm::Ed25519 => {
                let pair = Ed25519KeyPair::from_seed_unchecked(seed).ok()?;
                (pair.public_key().as_ref().to_vec(), Pair::Ed25519(pair))
            }
            Algorithm::MlDsa44 => {
                let pair = PqdsaKeyPair::from_seed(&ML_DSA_44_SIGNING, seed).ok()?;
                (pair.public_key().as_ref().to_vec(), Pair::MlDsa44(pair))
            }
        };
        Some(Self { cosigner: Cosigner { name: name.into(), algorithm, key }, pair })
    }
}

fn is_name(name: &str) -> bool {
    key::is_name(name) && u8::try_from(name.len()).is_ok()
}
