//! Checking the store itself: the log's rules, and then all that is kept beside the log.

use super::anchor::{self, Anchor};
use super::index::Key;
use super::{Ledger, database, reader, tx};
use crate::audit::Audit;
use crate::{Error, Sealed, Texts, Verified};

impl Ledger {
    /// Checks every entry, attachment, tree hash and index row, and the outside checkpoint. Calls
    /// `each` on every entry in order; it may use [`Ledger::reader`].
    pub fn verify(&self, each: &mut dyn FnMut(&Sealed, &Texts)) -> Result<Verified, Error> {
        self.audit(each).map_err(|error| self.home.advise(error))
    }

    /// Checks one entry's signature, its attachments and its place in the signed tree.
    pub fn verify_entry(&self, seq: u64) -> Result<(), Error> {
        self.at_head(|head| {
            let (_, Sealed { entry, .. }) = self.checked_proof(seq, head)?;
            let check = |sealed| self.reader().checked_attachment(seq, sealed).map(drop);
            entry.attachments.iter().try_for_each(check)
        })
    }

    fn audit(&self, each: &mut dyn FnMut(&Sealed, &Texts)) -> Result<Verified, Error> {
        // A bad checkpoint is reported after the entries, whose faults are more exact.
        let anchored = Anchor::lock(&self.home)?.read(&self.signer.verifier);
        let _snapshot = self.db.unchecked_transaction()?;
        database::check_schema(&self.db)?;
        let size = self.reader().size()?;
        let mut audit = Audit::new(self.genesis_key()?);
        let mut keys = 0;
        for seq in 0..size {
            let (sealed, texts) =
                self.audit_row(&mut audit, seq).map_err(|error| error.or_at(seq))?;
            keys += self.audit_keys(&sealed)?;
            if let Some(anchored) = anchored.as_ref().ok().filter(|at| at.size == seq + 1) {
                audit.matches(*anchored)?;
            }
            each(&sealed, &texts);
        }
        anchor::check_size(anchored?, size)?;
        if audit.key != self.signer.verifier {
            return Err(Error::fault("the entries are signed by another key than keys/ledger.key"));
        }
        let verified = audit.finish()?;
        if self.count("lookup")? != keys {
            return Err(self.stray_key(size)?.map_or_else(|| strays("lookup"), reader::misfiled));
        }
        let attachments = verified.attachments + verified.erased;
        for (table, rows) in [("entries", size), ("attachments", attachments)] {
            if self.count(table)? != rows {
                return Err(strays(table));
            }
        }
        Ok(verified)
    }

    fn audit_row(&self, audit: &mut Audit, seq: u64) -> Result<(Sealed, Texts), Error> {
        let reader = self.reader();
        let (sealed, completed) = audit.entry(&reader.line(seq)?)?;
        if reader.hashes(seq)? != tx::stored_hashes(&completed) {
            return Err(Error::at(seq, "the tree hashes in its row are wrong"));
        }
        let mut texts = Texts::new();
        for reference in &sealed.entry.attachments {
            audit.attachment(
                seq,
                reference,
                reader.checked_attachment(seq, reference)?,
                &mut texts,
            )?;
        }
        Ok((sealed, texts))
    }

    /// Checks that the index has every key of an entry, and returns how many those are.
    fn audit_keys(&self, sealed: &Sealed) -> Result<u64, Error> {
        let seq = sealed.entry.seq;
        let keys = Key::all(sealed);
        for key in &keys {
            if self.reader().filed(key, seq..seq + 1, 1)?.is_empty() {
                return Err(reader::misfiled(seq));
            }
        }
        Ok(keys.len() as u64)
    }

    /// The first entry that the index has under a key that is not its own.
    fn stray_key(&self, size: u64) -> Result<Option<u64>, Error> {
        let sql = "SELECT seq, count(*) FROM lookup WHERE seq >= 0 AND seq < ? \
                   GROUP BY seq ORDER BY seq";
        let mut statement = self.db.prepare(sql)?;
        for row in statement.query_map([size], |row| <(u64, usize)>::try_from(row))? {
            let (seq, keys) = row?;
            if Key::all(&self.reader().entry(seq)?).len() != keys {
                return Ok(Some(seq));
            }
        }
        Ok(None)
    }

    fn count(&self, table: &str) -> Result<u64, Error> {
        Ok(self.db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))?)
    }
}

fn strays(table: &str) -> Error {
    Error::fault(format!("the table {table} has rows that no entry seals"))
}
