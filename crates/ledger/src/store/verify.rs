//! Checking the store itself: the log's rules, and then all that is kept beside the log.

use super::anchor::{self, Anchor};
use super::database::{Database, Param, Rows};
use super::index::{self, Census, Tally};
use super::locked;
use super::stored::{self, Stored};
use super::{Ledger, PATIENCE, Reader, Store, head};
use crate::ahead::{Ahead, Item};
use crate::audit::Audit;
use crate::checkpoint::Checkpoint;
use crate::key::Verifier;
use crate::{Error, Sealed, Texts, Verified};

type Each<'a> = &'a mut dyn FnMut(&Sealed, &Texts);

impl Ledger {
    /// Checks every entry, attachment, tree hash and index row, and the outside checkpoint, on all
    /// cores. Calls `each` on every entry in order; it may use [`Ledger::reader`].
    ///
    /// A fault stops all writers, until this finds none.
    pub fn verify(&self, each: &mut dyn FnMut(&Sealed, &Texts)) -> Result<Verified, Error> {
        let store = self.store()?;
        store.verify(each).map_err(|error| store.advise(error))
    }

    /// What is wrong with the outside checkpoint's own file, if it is lost or cannot be read.
    pub fn checkpoint_damage(&self) -> Result<Option<String>, Error> {
        let store = self.store()?;
        match store.anchored(&Anchor::lock(&store.home)?) {
            Err(Error::Fault { what, .. }) => Ok(Some(what)),
            anchored => anchored.map(|_| None),
        }
    }

    /// Writes such a checkpoint anew, for the entries that are here, if they all verify.
    pub fn renew_checkpoint(&self) -> Result<(), Error> {
        let store = self.store()?;
        let anchor = Anchor::lock(&store.home)?;
        if store.anchored(&anchor).is_ok() {
            return Ok(());
        }
        let signer = locked(&store.signer).clone();
        let check = |db: &dyn Database| {
            let reader = Reader::new(db);
            let head = Checkpoint::of(&reader.tree(0..reader.size()?)?);
            audit(db, Ok((head, signer.verifier.clone())), &mut |_, _| {}).map(|_| head)
        };
        let head = store.pool.with(|db| db.begin_read(), check).map_err(|it| store.advise(it))?;
        anchor.write(&head.sign(&signer))
    }

    /// Checks one entry's signature, its attachments and its place in the signed tree.
    pub fn verify_entry(&self, seq: u64) -> Result<(), Error> {
        self.store()?.at_head(|reader, head, signer| {
            let (_, Sealed { entry, .. }) = reader.checked_proof(seq, head, signer)?;
            let check = |sealed| reader.checked_attachment(seq, sealed).map(drop);
            entry.attachments.iter().try_for_each(check)
        })
    }
}

impl Store {
    fn verify(&self, each: Each<'_>) -> Result<Verified, Error> {
        // That moves the checkpoint up to what is about to be verified.
        let writers_refuse = matches!(self.at_head(|_, _, _| Ok(())), Err(Error::Fault { .. }));
        let anchored = self.anchored(&Anchor::lock(&self.home)?);
        let anchored = anchored.map(|(checkpoint, signer)| (checkpoint, signer.verifier.clone()));
        let is_anchored = anchored.is_ok();
        let verified = self.pool.with(|db| db.begin_read(), |db| audit(db, anchored, each));
        match &verified {
            Ok(_) => self.record(None, None)?,
            // Other nodes are not stopped for what is wrong in this home alone.
            Err(fault @ Error::Fault { .. }) if is_anchored => {
                let finding = fault.to_string();
                // The fault matters more than a failure to record it.
                let _ = self.record((!writers_refuse).then_some(&finding), Some(&finding));
            }
            Err(_) => {}
        }
        verified
    }

    /// Leaves a finding for the writers of this home, and for those of other nodes, or lifts it.
    fn record(&self, here: Option<&str>, everywhere: Option<&str>) -> Result<(), Error> {
        if self.home.finding()?.as_deref() != here {
            let _anchor = Anchor::lock(&self.home)?;
            self.home.set_finding(here)?;
        }
        let pool: &dyn Rows = &self.pool;
        let recorded = || pool.first("SELECT finding FROM head", &[], |[text, ..]| text.text());
        if self.node.is_none() || recorded()?.as_deref() == everywhere {
            return Ok(());
        }
        let update = |db: &dyn Database| {
            db.change("UPDATE head SET finding = $1", &[Param::Text(everywhere)])?;
            db.commit()
        };
        self.pool.with(|db| db.begin_write(PATIENCE, false), update)
    }
}

/// Checks a database, in one transaction, against a checkpoint and the key that signed that.
pub(super) fn audit(
    db: &dyn Database,
    anchored: Result<(Checkpoint, Verifier), Error>,
    each: Each<'_>,
) -> Result<Verified, Error> {
    db.check_schema()?;
    let reader = Reader::new(db);
    let size = reader.size()?;
    tracing::trace!(target: "progress", stage = "checking entries", total = size);
    let mut audit = Audit::new(reader.genesis_key()?);
    let mut census = Census::new(reader, size);
    let (mut ahead, mut unread, tally) = (Ahead::default(), 0..size, census.tally.clone());
    let mut read = || match (!unread.is_empty()).then(|| reader.batch(unread.clone())) {
        None => Vec::new(),
        Some(Ok(batch)) => {
            unread.start += batch.len() as u64;
            let row = |stored| Ok(Row { stored, tally: tally.clone(), sum: None });
            batch.into_iter().map(row).collect()
        }
        Some(Err(error)) => {
            unread.start = size;
            vec![Err(error)]
        }
    };
    while let Some((row, opened)) = ahead.next(&audit.key, &mut read) {
        let Row { stored, sum, .. } = row?;
        let seq = stored.seq;
        let (sealed, texts) =
            audit_row(reader, &mut audit, stored, opened).map_err(|error| error.or_at(seq))?;
        census.check(&sealed, sum)?;
        // A bad checkpoint is reported after the entries, whose faults are more exact.
        if let Some((anchored, key)) = anchored.as_ref().ok().filter(|at| at.0.size == seq + 1) {
            audit.matches(*anchored)?;
            if audit.key != *key {
                return Err(Error::fault("the entries are signed by another key than this home's"));
            }
        }
        each(&sealed, &texts);
    }
    anchor::check_size(anchored?.0, size)?;
    if db.is_shared() {
        head::vouched(db, Checkpoint::of(&audit.tree), &audit.key)?;
    }
    let verified = audit.finish()?;
    census.finish()?;
    for (table, sql, rows) in [
        ("entries", "SELECT count(*) FROM entries", size),
        ("attachments", "SELECT count(*) FROM attachments", verified.attachments + verified.erased),
    ] {
        if reader.db.numbers(sql, &[])? != [rows] {
            return Err(Error::fault(format!("the table {table} has rows that no entry seals")));
        }
    }
    Ok(verified)
}

fn audit_row(
    reader: Reader<'_>,
    audit: &mut Audit,
    mut stored: Stored,
    opened: Option<Sealed>,
) -> Result<(Sealed, Texts), Error> {
    let seq = stored.seq;
    let (sealed, completed) = match opened.filter(|it| stored.hashes.starts_with(&it.id.0)) {
        Some(sealed) => audit.opened(sealed)?,
        None => audit.entry(stored.line()?)?,
    };
    if stored.hashes != stored::hashes(&completed) {
        return Err(Error::at(seq, "the tree hashes in its row are wrong"));
    }
    let mut texts = Texts::new();
    for reference in &sealed.entry.attachments {
        let found = stored.take(reference)?;
        if found.erased_by.is_some() {
            reader.check_attachment(seq, reference, &found)?;
        }
        audit.attachment(seq, reference, found, &mut texts)?;
    }
    Ok((sealed.with_texts_from(&mut texts)?, texts))
}

/// An entry on its way through [`Ahead`], which also sums up its keys.
struct Row {
    stored: Stored,
    tally: Tally,
    sum: Option<u64>,
}

impl Item for Result<Row, Error> {
    fn bytes(&self) -> usize {
        self.as_ref().map_or(0, |row| row.stored.bytes())
    }

    fn entry(&self) -> Option<&str> {
        self.as_ref().ok()?.stored.line.as_deref()
    }

    fn prepare(&mut self, opened: Option<&Sealed>) {
        if let Ok(row) = self {
            row.sum = opened.map(|sealed| row.tally.sum(&index::Key::all(sealed)));
        }
    }
}
