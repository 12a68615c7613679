//! What leaves the store for others to check: the key, checkpoints, proofs and exports.

use std::io::{BufWriter, Write};

use assize_record::body::Body;

use super::{Ledger, Query, Reader};
use crate::checkpoint::{Checkpoint, encode_hash};
use crate::key::{Signer, Verifier};
use crate::proof::{BRIDGE, Proof};
use crate::witness::{Cosigned, Kept};
use crate::{Error, Sealed, export, merkle};

/// How many of the newest cosigned checkpoints compete to stand in a proof.
const CANDIDATES: usize = 16;

impl Ledger {
    /// The key that a stranger needs, as a C2SP verifier key. It is the one in the genesis.
    pub fn verifier_key(&self) -> Result<String, Error> {
        let store = self.store()?;
        Ok(self.reader().genesis_key().map_err(|error| store.advise(error))?.to_string())
    }

    /// A signed C2SP checkpoint of the whole log.
    pub fn checkpoint(&self) -> Result<String, Error> {
        self.store()?.at_head(|_, head, signer| Ok(head.sign(signer)))
    }

    /// A `c2sp.org/tlog-proof@v1` for the entry `seq`, with the entry's bytes in `extra`.
    pub fn prove(&self, seq: u64) -> Result<String, Error> {
        self.store()?.at_head(|reader, head, signer| Ok(reader.checked_proof(seq, head, signer)?.0))
    }

    /// Like [`Ledger::prove`], under the recent checkpoint with the most cosignatures, if one covers
    /// the entry. With `kept`, the proof also shows that it is of the same history as that.
    pub fn prove_witnessed(&self, seq: u64, kept: Option<&Kept>) -> Result<String, Error> {
        let (reader, key) = (self.reader(), Verifier::from_argument(&self.verifier_key()?)?);
        let (kind, limit) = (Some(Cosigned::KIND.into()), Some(CANDIDATES));
        let cosigned = reader.find(&Query { kind, limit, ..Query::default() })?;
        let cosigned = cosigned.iter().filter_map(Cosigned::of).filter(|one| one.size > seq);
        let best = cosigned.rev().max_by_key(|one| one.checkpoint.lines().count());
        // Even where it is not used: signing the head checks that the store is whole.
        let head = self.checkpoint()?;
        let note = best.map_or(head, |one| one.checkpoint);
        let size = Kept::read(&note)?.size();
        check_logged(seq, size)?;
        let mut bridge = None;
        if let Some(kept) = kept {
            let (other, logged) = (kept.checkpoint_of(&key.origin)?, reader.size()?);
            let here = |size| reader.roots(std::iter::once(0..size).collect());
            if other.size > logged || here(other.size)? != [other.root] {
                return Err(kept.conflict(logged));
            }
            let path = reader.consistency(size.min(other.size), size.max(other.size))?;
            let hashes: Vec<_> = [other.root].iter().chain(&path).map(encode_hash).collect();
            bridge = Some(format!("{BRIDGE}{} {}", other.size, hashes.join(" ")));
        }
        Ok(reader.proof(seq, size, &note, bridge)?.0)
    }

    /// The bytes of the rotations among the first `size` entries, in order.
    pub fn rotations(&self, size: u64) -> Result<Vec<String>, Error> {
        let reader = self.reader();
        reader.rotations(0..size)?.into_iter().map(|seq| reader.line(seq)).collect()
    }

    /// Writes the whole log as JSON Lines, as it is at one moment. Writers do not wait for it.
    pub fn export(&self, out: &mut dyn Write) -> Result<(), Error> {
        let mut out = BufWriter::new(out);
        let mut write = |line: &str| writeln!(out, "{line}").map_err(Error::Stream);
        self.store()?.at_head(|reader, head, signer| {
            write(&export::header(assize_record::FORMAT))?;
            tracing::trace!(target: "progress", stage = "writing entries", total = head.size);
            reader.each_stored(head.size, |mut stored| {
                tracing::trace!(target: "progress", step = 1_u64);
                write(stored.line()?)?;
                stored.parse()?.entry.attachments.iter().try_for_each(|sealed| {
                    let found = stored.take(sealed)?;
                    reader.check_attachment(stored.seq, sealed, &found)?;
                    write(&found.line()?)
                })
            })?;
            write(&export::checkpoint_line(&head.sign(signer)))
        })?;
        out.flush().map_err(Error::Stream)
    }
}

impl Reader<'_> {
    /// The text of a proof that was checked as a stranger would, and the entry that it proves.
    pub(super) fn checked_proof(
        &self,
        seq: u64,
        head: Checkpoint,
        signer: &Signer,
    ) -> Result<(String, Sealed), Error> {
        check_logged(seq, head.size)?;
        self.proof(seq, head.size, &head.sign(signer), None)
    }

    /// The same under `note`, a checkpoint of `size` entries.
    fn proof(
        &self,
        seq: u64,
        size: u64,
        note: &str,
        bridge: Option<String>,
    ) -> Result<(String, Sealed), Error> {
        let lines = self.rotations(0..size)?.into_iter().chain([seq]).map(|seq| self.line(seq));
        let mut extra = bridge.map(Ok).into_iter().chain(lines).collect::<Result<Vec<_>, _>>()?;
        if let Some(texts) = self.texts_of(&self.entry(seq)?.entry)? {
            extra.insert(extra.len() - 1, texts.line()?);
        }
        let path = self.roots(merkle::inclusion(seq, size))?;
        let proof = Proof { extra: extra.join("\n"), index: seq, path, note };
        Ok((proof.text(), proof.verify(self.genesis_key()?)?))
    }
}

fn check_logged(seq: u64, size: u64) -> Result<(), Error> {
    let absent = || Error::Invalid(format!("there is no entry {seq} in a log of {size}"));
    (seq < size).then_some(()).ok_or_else(absent)
}
