//! What leaves the store for others to check: the key, checkpoints, proofs and exports.

use std::io::{BufWriter, Write};

use assize_record::Hash;

use super::anchor::Anchor;
use super::index::Key;
use super::{Ledger, home};
use crate::checkpoint::Checkpoint;
use crate::key::Verifier;
use crate::proof::Proof;
use crate::{Error, Sealed, export, kinds, merkle};

impl Ledger {
    /// The key that a stranger needs, as a C2SP verifier key. It is the one in the genesis.
    pub fn verifier_key(&self) -> Result<String, Error> {
        Ok(self.genesis_key()?.to_string())
    }

    /// A signed C2SP checkpoint of the whole log.
    pub fn checkpoint(&self) -> Result<String, Error> {
        self.at_head(|head| Ok(head.sign(&self.signer)))
    }

    /// A `c2sp.org/tlog-proof@v1` for the entry `seq`, with the entry's bytes in `extra`.
    pub fn prove(&self, seq: u64) -> Result<String, Error> {
        self.at_head(|head| Ok(self.checked_proof(seq, head)?.0))
    }

    /// The proof that the log extends its first `old_size` entries. To match a checkpoint while
    /// others write, give its size to [`Reader::consistency`](crate::Reader::consistency).
    pub fn prove_consistency(&self, old_size: u64) -> Result<Vec<Hash>, Error> {
        self.at_head(|head| self.reader().consistency(old_size, head.size))
    }

    /// Writes the whole log as JSON Lines, as it is at one moment. Writers do not wait for it.
    pub fn export(&self, out: &mut dyn Write) -> Result<(), Error> {
        let reader = self.reader();
        let mut out = BufWriter::new(out);
        let mut write = |line: &str| writeln!(out, "{line}").map_err(Error::Stream);
        self.at_head(|head| {
            write(&export::header())?;
            for seq in 0..head.size {
                let line = reader.line(seq)?;
                write(&line)?;
                for sealed in Sealed::placed(seq, Sealed::parse(&line))?.entry.attachments {
                    write(&reader.checked_attachment(seq, &sealed)?.line()?)?;
                }
            }
            write(&export::checkpoint_line(&head.sign(&self.signer)))
        })?;
        out.flush().map_err(Error::Stream)
    }

    pub(super) fn genesis_key(&self) -> Result<Verifier, Error> {
        kinds::named_key(&self.reader().entry(0)?.entry)
    }

    /// Runs `read` on one state of the log that is safe to sign: durable, and an extension of
    /// everything signed before.
    pub(super) fn at_head<T>(
        &self,
        read: impl FnOnce(Checkpoint) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let run = || {
            // Read before the database is, so that it cannot be ahead.
            let anchored = Anchor::lock(&self.home)?.read(&self.signer.verifier)?;
            let _snapshot = self.db.unchecked_transaction()?;
            let head = Checkpoint::of(&self.head(anchored)?);
            if head != anchored {
                // Its writer may have died between writing the newest entries and syncing them.
                home::sync(&self.home.wal())?;
            }
            read(head)
        };
        run().map_err(|error| self.home.advise(error))
    }

    /// The text of a proof that was checked as a stranger would, and the entry that it proves.
    pub(super) fn checked_proof(
        &self,
        seq: u64,
        head: Checkpoint,
    ) -> Result<(String, Sealed), Error> {
        if seq >= head.size {
            return Err(Error::Invalid(format!(
                "there is no entry {seq} in a log of {}",
                head.size
            )));
        }
        let reader = self.reader();
        let rotations = Key::matching(None, Some(kinds::ROTATION));
        let rotations = reader.filed(&rotations, 0..head.size, usize::MAX)?;
        let lines = rotations.into_iter().rev().chain([seq]).map(|seq| reader.line(seq));
        let proof = Proof {
            extra: lines.collect::<Result<Vec<_>, _>>()?.join("\n"),
            index: seq,
            path: reader.roots(merkle::inclusion(seq, head.size))?,
            note: &head.sign(&self.signer),
        };
        Ok((proof.text(), proof.verify(self.genesis_key()?)?))
    }
}
