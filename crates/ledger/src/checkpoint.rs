//! C2SP checkpoints: the size and root of the tree, in a signed note.

use assize_record::Hash;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::key::{self, Signer, Verifier};
use crate::merkle::Frontier;

/// Signatures on one note, the ledger's included.
pub(crate) const SIGNATURES: usize = 100;

/// What a checkpoint says.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Checkpoint {
    pub size: u64,
    pub root: Hash,
}

/// A well-formed checkpoint of any log. None of its signatures has been checked.
pub(crate) struct Note<'a> {
    pub origin: &'a str,
    pub checkpoint: Checkpoint,
    /// What is signed: all before the blank line, extension lines included.
    pub text: &'a str,
    pub signatures: Vec<Signature<'a>>,
}

/// One signature line.
pub(crate) struct Signature<'a> {
    pub name: &'a str,
    /// The key's id, then the signature.
    bytes: Vec<u8>,
}

impl Checkpoint {
    pub fn of(tree: &Frontier) -> Self {
        Self { size: tree.size(), root: tree.root() }
    }

    pub fn sign(&self, signer: &Signer) -> String {
        let Verifier { origin, id, .. } = &signer.verifier;
        let text = self.text(origin);
        format!("{text}\n{}", signature_line(origin, *id, &signer.sign(text.as_bytes())))
    }

    /// Reads a note that `key` signed. Signatures by other keys, such as witnesses', are skipped.
    pub fn open(note: &str, key: &Verifier) -> Result<Self, &'static str> {
        let note = Note::parse(note).filter(|note| note.text == note.checkpoint.text(&key.origin));
        let note = note.ok_or("the checkpoint is malformed, or belongs to another ledger")?;
        match note.is_signed_by(key) {
            true => Ok(note.checkpoint),
            false => Err("the checkpoint does not carry one valid signature by the ledger's key"),
        }
    }

    /// Whether `proof` shows that `newer` extends this tree, which has at least one leaf.
    pub fn leads_to(self, newer: Self, proof: &[Hash]) -> bool {
        crate::verify_consistency((self.size, self.root), (newer.size, newer.root), proof)
    }

    fn text(&self, origin: &str) -> String {
        format!("{origin}\n{}\n{}\n", self.size, encode_hash(&self.root))
    }
}

impl<'a> Note<'a> {
    pub fn parse(note: &'a str) -> Option<Self> {
        if note.contains(|c| c < ' ' && c != '\n') {
            return None;
        }
        let (text, rest) = note.split_at(note.rfind("\n\n")? + 1);
        let mut lines = text.lines();
        let (origin, size, root) = (lines.next()?, lines.next()?, lines.next()?);
        let checkpoint = Checkpoint { size: decimal(size)?, root: decode_hash(root)? };
        let mut lines = rest.strip_prefix('\n')?.strip_suffix('\n')?.split('\n');
        let signatures = lines.by_ref().take(SIGNATURES).map(signature).collect::<Option<_>>()?;
        let whole = lines.next().is_none() && !text.lines().any(str::is_empty);
        whole.then_some(Self { origin, checkpoint, text, signatures })
    }

    /// The signatures that claim to be by the key with this name and id.
    pub fn signatures_of(&self, name: &str, id: [u8; 4]) -> Vec<&[u8]> {
        let named = self.signatures.iter().filter(|signature| signature.name == name);
        named.filter_map(|signature| signature.bytes.strip_prefix(&id)).collect()
    }

    /// Whether it carries one signature of `key`, and that is valid.
    pub fn is_signed_by(&self, key: &Verifier) -> bool {
        let ours = self.signatures_of(&key.origin, key.id);
        matches!(*ours, [signature] if key.verifies(self.text.as_bytes(), signature))
    }
}

pub(crate) fn signature_line(name: &str, id: [u8; 4], signature: &[u8]) -> String {
    format!("— {name} {}\n", BASE64_STANDARD.encode([&id, signature].concat()))
}

fn signature(line: &str) -> Option<Signature<'_>> {
    let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    (key::is_name(name) && bytes.len() > 4).then_some(Signature { name, bytes })
}

/// A number with no sign and no leading zero.
pub(crate) fn decimal(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

/// A hash as checkpoints and proofs spell it.
pub(crate) fn decode_hash(base64: &str) -> Option<Hash> {
    BASE64_STANDARD.decode(base64).ok()?.try_into().ok().map(Hash)
}

pub(crate) fn encode_hash(hash: &Hash) -> String {
    BASE64_STANDARD.encode(hash.0)
}

/// Hashes as proofs list them, one a line.
pub(crate) fn hash_lines(hashes: &[Hash]) -> String {
    hashes.iter().map(|hash| encode_hash(hash) + "\n").collect()
}
