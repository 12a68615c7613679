//! C2SP checkpoints: the size and root of the tree, in a signed note.

use assize_record::Hash;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::key::{self, Signer, Verifier};
use crate::merkle::Frontier;

/// Signatures on one note, the ledger's included.
const SIGNATURES: usize = 100;

/// What a checkpoint says.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Checkpoint {
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    pub fn of(tree: &Frontier) -> Self {
        Self { size: tree.size(), root: tree.root() }
    }

    pub fn sign(&self, signer: &Signer) -> String {
        let Verifier { origin, id, .. } = &signer.verifier;
        let text = self.text(origin);
        let signature = [id.as_slice(), &signer.sign(text.as_bytes())].concat();
        format!("{text}\n— {origin} {}\n", BASE64_STANDARD.encode(signature))
    }

    /// Reads a note that `key` signed. Signatures by other keys, such as witnesses', are skipped.
    pub fn open(note: &str, key: &Verifier) -> Result<Self, &'static str> {
        let (checkpoint, signatures) = Self::parse(note, key)
            .ok_or("the checkpoint is malformed, or belongs to another ledger")?;
        let mut ours = signatures
            .iter()
            .filter(|(name, _)| *name == key.origin)
            .filter_map(|(_, bytes)| bytes.strip_prefix(&key.id));
        let text = checkpoint.text(&key.origin);
        match (ours.next(), ours.next()) {
            (Some(signature), None) if key.verifies(text.as_bytes(), signature) => Ok(checkpoint),
            _ => Err("the checkpoint does not carry one valid signature by the ledger's key"),
        }
    }

    fn parse<'a>(note: &'a str, key: &Verifier) -> Option<(Self, Vec<Signature<'a>>)> {
        let mut lines = note.split('\n').skip(1);
        let size = lines.next()?.parse().ok()?;
        let checkpoint = Self { size, root: decode_hash(lines.next()?)? };
        let rest = note.strip_prefix(&checkpoint.text(&key.origin))?;
        let mut lines = rest.strip_prefix('\n')?.strip_suffix('\n')?.split('\n');
        let signatures = lines.by_ref().take(SIGNATURES).map(signature).collect::<Option<_>>()?;
        lines.next().is_none().then_some((checkpoint, signatures))
    }

    fn text(&self, origin: &str) -> String {
        format!("{origin}\n{}\n{}\n", self.size, BASE64_STANDARD.encode(self.root.0))
    }
}

/// A key's name, then its id and signature.
type Signature<'a> = (&'a str, Vec<u8>);

fn signature(line: &str) -> Option<Signature<'_>> {
    let (name, encoded) = line.strip_prefix("— ")?.split_once(' ')?;
    let bytes = BASE64_STANDARD.decode(encoded).ok()?;
    (key::is_name(name) && bytes.len() > 4).then_some((name, bytes))
}

/// A hash as checkpoints and proofs spell it.
pub(crate) fn decode_hash(base64: &str) -> Option<Hash> {
    BASE64_STANDARD.decode(base64).ok()?.try_into().ok().map(Hash)
}
