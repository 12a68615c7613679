//! What leaves the store for others to check: the key, checkpoints, proofs and exports.

use std::io::{BufWriter, Write};

use assize_record::Hash;

use super::{Ledger, Reader};
use crate::checkpoint::Checkpoint;
use crate::key::Signer;
use crate::proof::Proof;
use crate::{Error, Sealed, export, merkle};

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

    /// The proof that the log extends its first `old_size` entries. To match a checkpoint while
    /// others write, give its size to [`Reader::consistency`].
    pub fn prove_consistency(&self, old_size: u64) -> Result<Vec<Hash>, Error> {
        self.store()?.at_head(|reader, head, _| reader.consistency(old_size, head.size))
    }

    /// Writes the whole log as JSON Lines, as it is at one moment. Writers do not wait for it.
    pub fn export(&self, out: &mut dyn Write) -> Result<(), Error> {
        let mut out = BufWriter::new(out);
        let mut write = |line: &str| writeln!(out, "{line}").map_err(Error::Stream);
        self.store()?.at_head(|reader, head, signer| {
            write(&export::header())?;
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
        if seq >= head.size {
            return Err(Error::Invalid(format!(
                "there is no entry {seq} in a log of {}",
                head.size
            )));
        }
        let lines =
            self.rotations(0..head.size)?.into_iter().chain([seq]).map(|seq| self.line(seq));
        let proof = Proof {
            extra: lines.collect::<Result<Vec<_>, _>>()?.join("\n"),
            index: seq,
            path: self.roots(merkle::inclusion(seq, head.size))?,
            note: &head.sign(signer),
        };
        Ok((proof.text(), proof.verify(self.genesis_key()?)?))
    }
}
