//! A receipt for one entry, in the format `c2sp.org/tlog-proof@v1`.

use assize_record::Hash;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::checkpoint::{Checkpoint, decode_hash};
use crate::key::Verifier;
use crate::{Error, Sealed, kinds, merkle};

const HEADER: &str = "c2sp.org/tlog-proof@v1";

pub(crate) struct Proof<'a> {
    /// The bytes of every rotation and then of the entry, with line feeds between them.
    pub extra: String,
    pub index: u64,
    pub path: Vec<Hash>,
    pub note: &'a str,
}

/// Checks a proof against the key of its ledger's genesis, and returns the entry that it proves.
pub fn verify_proof(proof: &str, verifier_key: &str) -> Result<Sealed, Error> {
    let key = Verifier::from_argument(verifier_key)?;
    match Proof::parse(proof) {
        Some(proof) => proof.verify(key),
        None if proof.contains('\r') || proof.starts_with('\u{feff}') => Err(Error::fault(
            "an editor gave the proof CRLF line ends or a byte order mark; save it without them",
        )),
        None => Err(Error::fault(format!("this is not a {HEADER} as `assize prove` writes it"))),
    }
}

impl<'a> Proof<'a> {
    pub fn text(&self) -> String {
        let extra = BASE64_STANDARD.encode(&self.extra);
        let path: String = self.path.iter().map(|h| BASE64_STANDARD.encode(h.0) + "\n").collect();
        format!("{HEADER}\nextra {extra}\nindex {}\n{path}\n{}", self.index, self.note)
    }

    pub fn verify(&self, mut key: Verifier) -> Result<Sealed, Error> {
        let fault = |what: &str| Error::at(self.index, what);
        let mut lines = self.extra.split('\n');
        let line = lines.next_back().unwrap_or_default();
        let mut entry_key = key.clone();
        let mut last_rotation = 0;
        for line in lines {
            let rotation = Sealed::open(line, &key)
                .map_err(|what| fault(&format!("a rotation in its proof is bad: {what}")))?
                .entry;
            if rotation.seq <= last_rotation {
                return Err(fault("the rotations in its proof are out of order"));
            }
            last_rotation = rotation.seq;
            key = kinds::next_key(&rotation, &key)?;
            if rotation.seq < self.index {
                entry_key = key.clone();
            }
        }
        let sealed = Sealed::placed(self.index, Sealed::open(line, &entry_key))?;
        let Checkpoint { size, root } = Checkpoint::open(self.note, &key).map_err(fault)?;
        let included = merkle::verify_inclusion((self.index, sealed.id), (size, root), &self.path);
        if !included || last_rotation >= size {
            return Err(fault("it is not at that place in the tree that the checkpoint signs"));
        }
        Ok(sealed)
    }

    fn parse(text: &'a str) -> Option<Self> {
        let (head, note) = text.split_once("\n\n")?;
        let mut lines = head.split('\n').skip(1);
        let extra = BASE64_STANDARD.decode(lines.next()?.strip_prefix("extra ")?).ok()?;
        let index = lines.next()?.strip_prefix("index ")?.parse().ok()?;
        let path = lines.map(decode_hash).collect::<Option<_>>()?;
        let proof = Self { extra: String::from_utf8(extra).ok()?, index, path, note };
        (proof.text() == text).then_some(proof)
    }
}
