//! A receipt for one entry, in the format `c2sp.org/tlog-proof@v1`.

use assize_record::Hash;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::checkpoint::{Checkpoint, decimal, decode_hash, hash_lines};
use crate::excerpt::ATTACHMENT;
use crate::export::read_attachment;
use crate::key::Verifier;
use crate::witness::{Demands, Sightings, Witnessed};
use crate::{Error, Sealed, TEXTS, attachment, kinds, merkle, texts};

const HEADER: &str = "c2sp.org/tlog-proof@v1";
/// Starts the line of `extra` that ties the proof's checkpoint to another.
pub(crate) const BRIDGE: &str = "consistency ";

pub(crate) struct Proof<'a> {
    /// The bytes of every rotation and then of the entry, with line feeds between them. A bridge
    /// may come first, and the entry's texts come just before it.
    pub extra: String,
    pub index: u64,
    pub path: Vec<Hash>,
    pub note: &'a str,
}

/// Checks a proof against the key of its ledger's genesis, and returns the entry that it proves.
pub fn verify_proof(proof: &str, verifier_key: &str) -> Result<Sealed, Error> {
    let key = Verifier::from_argument(verifier_key)?;
    Proof::read(proof)?.verify(key)
}

impl Demands {
    /// Like [`verify_proof`], and the proof must meet these demands.
    pub fn verify_proof(
        &self,
        proof: &str,
        verifier_key: &str,
    ) -> Result<(Sealed, Witnessed), Error> {
        let key = Verifier::from_argument(verifier_key)?;
        let proof = Proof::read(proof)?;
        let (sealed, mut seen) = proof.check(key)?;
        seen.carry(self, proof.note);
        Ok((sealed, self.meet(&seen, proof.index..proof.index + 1)?))
    }
}

impl<'a> Proof<'a> {
    pub fn text(&self) -> String {
        let (extra, path) = (BASE64_STANDARD.encode(&self.extra), hash_lines(&self.path));
        format!("{HEADER}\nextra {extra}\nindex {}\n{path}\n{}", self.index, self.note)
    }

    pub fn verify(&self, key: Verifier) -> Result<Sealed, Error> {
        Ok(self.check(key)?.0)
    }

    /// The entry, and what else the proof shows of the log.
    fn check(&self, mut key: Verifier) -> Result<(Sealed, Sightings), Error> {
        let fault = |what: &str| Error::at(self.index, what);
        let mut lines = self.extra.split('\n').peekable();
        let line = lines.next_back().unwrap_or_default();
        let mut before = lines.clone();
        let texts = before.next_back().filter(|line| line.starts_with(ATTACHMENT));
        let mut lines = if texts.is_some() { before } else { lines };
        let bridge = lines.next_if(|line| line.starts_with(BRIDGE));
        let mut seen = Sightings::new(key.clone());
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
            seen.keys.push(key.clone());
            if rotation.seq < self.index {
                entry_key = key.clone();
            }
        }
        let sealed = Sealed::placed(self.index, Sealed::open(line, &entry_key))?;
        let signed @ Checkpoint { size, root } =
            Checkpoint::open(self.note, &key).map_err(fault)?;
        let included = merkle::verify_inclusion((self.index, sealed.id), (size, root), &self.path);
        if !included || last_rotation >= size {
            return Err(fault("it is not at that place in the tree that the checkpoint signs"));
        }
        let sealed = with_texts(sealed, texts)?;
        seen.note(signed);
        if let Some(bridge) = bridge {
            seen.note(cross(bridge, signed).ok_or_else(|| fault("its consistency proof is bad"))?);
        }
        Ok((sealed, seen))
    }

    fn read(text: &'a str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| match text.contains('\r') || text.starts_with('\u{feff}') {
            true => Error::fault(
                "an editor gave the proof CRLF line ends or a byte order mark; save it without them",
            ),
            false => Error::fault(format!("this is not a {HEADER} as `assize prove` writes it")),
        })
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

/// `sealed` with the texts on this `line`, which must be there if it has any.
fn with_texts(sealed: Sealed, line: Option<&str>) -> Result<Sealed, Error> {
    let seq = sealed.entry.seq;
    match (texts::reference(&sealed.entry), line.map(read_attachment)) {
        (None, None) => Ok(sealed),
        (Some(reference), Some(Some(found))) => {
            found.check(seq, reference)?;
            sealed.with_texts(found.text.as_deref())
        }
        _ => Err(attachment::damaged(seq, TEXTS)),
    }
}

/// The tree that a bridge names, if it is of one history with `signed`.
fn cross(bridge: &str, signed: Checkpoint) -> Option<Checkpoint> {
    let mut words = bridge.strip_prefix(BRIDGE)?.split(' ');
    let other = Checkpoint { size: decimal(words.next()?)?, root: decode_hash(words.next()?)? };
    let path: Vec<Hash> = words.map(decode_hash).collect::<Option<_>>()?;
    let (old, new) = if other.size < signed.size { (other, signed) } else { (signed, other) };
    old.leads_to(new, &path).then_some(other)
}
