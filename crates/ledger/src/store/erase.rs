//! Erasing attachments. The entries that sealed them stay, and the log still verifies.

use assize_record::Hash;
use serde_json::json;

use super::anchor::Anchor;
use super::{Draft, Ledger, Tx};
use crate::{Error, Sealed, kinds};

impl Tx<'_> {
    /// Erases all that is still attached to these entries, on the strength of the entry `order`.
    /// Returns the erasure, or none if nothing was left. The bytes stay in the files until
    /// [`Ledger::scrub`].
    pub fn erase(&mut self, seqs: &[u64], order: Hash) -> Result<Option<Sealed>, Error> {
        self.erase_where(seqs, |_, _| true, order)
    }

    /// The same for those attachments that are `wanted`, by their entry and their name.
    pub fn erase_where(
        &mut self,
        seqs: &[u64],
        wanted: impl Fn(u64, &str) -> bool,
        order: Hash,
    ) -> Result<Option<Sealed>, Error> {
        let mut erased = std::collections::BTreeSet::new();
        for &seq in seqs {
            // A damaged attachment is refused, since erasing it would hide the damage.
            for sealed in self.reader().entry(seq)?.entry.attachments {
                if wanted(seq, &sealed.name)
                    && self.reader().checked_attachment(seq, &sealed)?.erased_by.is_none()
                {
                    erased.insert((seq, sealed.name));
                }
            }
        }
        if erased.is_empty() {
            return Ok(None);
        }
        let list: Vec<_> =
            erased.iter().map(|(seq, name)| json!({"name": name, "seq": seq})).collect();
        let erasure =
            self.seal(Draft::own(kinds::ERASURE, json!({"erased": list, "order": order})))?;
        self.torn = true;
        for (seq, name) in &erased {
            let sql = "UPDATE attachments SET salt = NULL, text = NULL, erased_by = $1 \
                       WHERE seq = $2 AND name = $3";
            self.db.change(sql, &[erasure.entry.seq.into(), (*seq).into(), name.into()])?;
        }
        self.torn = false;
        Ok(Some(erasure))
    }
}

impl Ledger {
    /// Leaves no byte of an erased attachment in the database's files. PostgreSQL's write-ahead log
    /// and its replicas are beyond its reach.
    pub fn scrub(&mut self) -> Result<(), Error> {
        let _anchor = Anchor::lock(&self.store()?.home)?;
        self.store()?.pool.with(|db| db.scrub(), |_| Ok(()))
    }
}
