//! Appending entries, inside one write transaction.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};

use assize_record::limits::NAME_BYTES;
use assize_record::{AttachmentRef, Entry, FORMAT, Hash, Timestamp, text};
use serde_json::Value;

use super::Reader;
use super::database::{Database, Each, Param, Rows};
use super::index::Key;
use super::stored::{self, Stored};
use crate::ahead::{BATCH, BATCH_BYTES};
use crate::attachment::Attachment;
use crate::key::Signer;
use crate::merkle::Frontier;
use crate::{Error, LINE_BYTES, Sealed, kinds};

/// Bytes in a tag or in the name of a chain. The longest path fits, with a prefix.
const TERM_BYTES: usize = 8 * 1024;
/// Of how many chains the last entry is kept in mind.
const CHAINS: usize = 1024;

/// What the writer of an entry chooses. The ledger adds its place, its chain's link and a signature.
#[derive(Clone, Debug)]
pub struct Draft {
    /// When it happened.
    pub time: Timestamp,
    /// What `body` is. `genesis`, `rotation` and `erasure` are the ledger's own.
    pub kind: String,
    /// The hash chain to extend.
    pub chain: String,
    /// The keys to find it by.
    pub tags: Vec<String>,
    /// The record itself.
    pub body: Value,
    /// The name and text of each thing that must stay erasable.
    pub attachments: Vec<(String, String)>,
}

impl Draft {
    /// An entry of one of the ledger's own kinds.
    pub(super) fn own(kind: &str, body: Value) -> Self {
        let (time, kind, chain) = (Timestamp::now(), kind.into(), "kernel".into());
        Self { time, kind, chain, tags: Vec::new(), body, attachments: Vec::new() }
    }
}

/// The end of the log, with what is not yet committed.
#[derive(Default)]
pub(super) struct Tip {
    pub tree: Frontier,
    /// The last entries of some chains in that tree.
    chains: HashMap<String, Hash>,
    /// Its last entries, which go to the database when someone reads, or else at the commit. Most
    /// writers append last, and then need no savepoint, and one thread writes the rows of all.
    unwritten: RefCell<Vec<(Stored, BTreeSet<Key>)>>,
}

impl Tip {
    pub fn move_to(&mut self, tree: Frontier) {
        if tree != self.tree || self.chains.len() > CHAINS {
            self.chains.clear();
        }
        self.unwritten.get_mut().retain(|(stored, _)| stored.seq < tree.size());
        self.tree = tree;
    }

    /// Starts a transaction on a log that ends with `tree`.
    pub fn begin_at(&mut self, tree: Frontier) {
        self.unwritten.get_mut().clear();
        self.move_to(tree);
    }

    /// Gives the database the rows of all entries before `end`.
    pub fn write_out(&self, db: &dyn Database, end: u64) -> Result<(), Error> {
        let mut unwritten = self.unwritten.borrow_mut();
        let due = unwritten.partition_point(|(stored, _)| stored.seq < end);
        unwritten.drain(..due).try_for_each(|(stored, keys)| stored.insert(db, keys))
    }
}

/// Says that no other writer may follow before the commit.
#[derive(Default)]
pub(super) struct Last {
    /// The key that a rotation has put in force.
    pub successor: Option<Signer>,
}

/// The right to append, which one writer has at a time.
pub struct Tx<'a> {
    pub(super) db: &'a dyn Database,
    pub(super) signer: &'a Signer,
    tip: &'a mut Tip,
    /// Whether earlier writers share the transaction.
    follows: bool,
    /// The tree as it was before the first append.
    before: Option<Frontier>,
    /// Whether it has set its savepoint.
    saved: Cell<bool>,
    /// Whether rows could not be written.
    failed: Cell<bool>,
    pub(super) last: Option<Last>,
    /// An entry is half written, so nothing may be committed, even if the caller carries on.
    pub(super) torn: bool,
    pub(super) node: Option<Hash>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(
        db: &'a dyn Database,
        signer: &'a Signer,
        tip: &'a mut Tip,
        follows: bool,
    ) -> Self {
        let (saved, failed) = Default::default();
        Self {
            db,
            signer,
            tip,
            follows,
            before: None,
            saved,
            failed,
            last: None,
            torn: false,
            node: None,
        }
    }

    /// Signs `draft` and adds it to the log. After [`Error::Invalid`] the transaction is unchanged.
    pub fn append(&mut self, draft: Draft) -> Result<Sealed, Error> {
        if kinds::OWN.contains(&draft.kind.as_str()) {
            return Err(Error::Invalid(format!("only the ledger writes the kind {}", draft.kind)));
        }
        let sealed = self.sign(draft)?;
        let unwritten = self.tip.unwritten.get_mut();
        if unwritten.len() >= BATCH
            || unwritten.last().is_some_and(|(last, _)| last.bytes() > BATCH_BYTES)
        {
            self.write_out()?;
        }
        Ok(sealed)
    }

    /// Reads the log, with what this transaction has appended.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self)
    }

    /// The node that writes: see [`Ledger::node`](super::Ledger::node).
    pub fn node(&self) -> Option<Hash> {
        self.node
    }

    /// Lets no other writer see what this one appends until it is committed. That matters for an
    /// entry which they would copy to an index outside the ledger.
    pub fn commit_before_others(&mut self) {
        self.last.get_or_insert_default();
    }

    /// Appends an entry of any kind, and writes its rows at once.
    pub(super) fn seal(&mut self, draft: Draft) -> Result<Sealed, Error> {
        let sealed = self.sign(draft)?;
        self.write_out().map(|()| sealed)
    }

    fn sign(&mut self, draft: Draft) -> Result<Sealed, Error> {
        self.check_intact()?;
        check_names(&draft)?;
        let Draft { time, kind, chain, tags, body, attachments } = draft;
        let salted = attachments.into_iter().map(|(name, text)| salt(name, text));
        let (kept, attachments): (Vec<_>, Vec<_>) = salted.collect::<Result<_, _>>()?;
        let entry = Entry {
            v: FORMAT,
            seq: self.tip.tree.size(),
            time,
            kind,
            prev: self.chain_head(&chain)?,
            chain,
            tags,
            body,
            attachments,
            key: self.signer.verifier.hex_id(),
            sig: String::new(),
        };
        let (sealed, line) = Sealed::sign(entry, self.signer)?;
        self.before.get_or_insert_with(|| self.tip.tree.clone());
        self.tip.chains.insert(sealed.entry.chain.clone(), sealed.id);
        let hashes = stored::hashes(&self.tip.tree.push(sealed.id));
        let stored = Stored { seq: sealed.entry.seq, hashes, line: Some(line), attachments: kept };
        self.tip.unwritten.get_mut().push((stored, Key::all(&sealed)));
        Ok(sealed)
    }

    /// Keeps or takes back what was appended. After an error the transaction must not be committed.
    /// The first writer has no savepoint: it leaves the tree as it was, so that nothing is.
    pub(super) fn end(self, keep: bool) -> Result<Option<Last>, Error> {
        self.check_intact()?;
        let Some(before) = self.before else { return Ok(None) };
        if !keep {
            self.tip.move_to(before);
        }
        if self.saved.get() {
            if !keep {
                self.db.savepoint("ROLLBACK TO writer")?;
            }
            self.db.savepoint("RELEASE writer")?;
        }
        Ok(self.last.filter(|_| keep))
    }

    fn check_intact(&self) -> Result<(), Error> {
        if self.torn || self.failed.get() || !self.db.in_transaction() {
            let what = "the database failed earlier in this transaction, so nothing was written";
            return Err(Error::Invalid(what.into()));
        }
        Ok(())
    }

    fn chain_head(&self, chain: &str) -> Result<Option<Hash>, Error> {
        if let Some(&id) = self.tip.chains.get(chain) {
            return Ok(Some(id));
        }
        let reader = self.reader();
        let last = reader.filed(&Key::chain(chain), 0..self.tip.tree.size(), 1)?.pop();
        last.map(|seq| Ok(reader.tree(seq..seq + 1)?.root())).transpose()
    }

    /// Writes the rows of earlier writers, and then its own behind a savepoint.
    fn write_out(&self) -> Result<(), Error> {
        let write = || {
            if let Some(before) = self.before.as_ref().filter(|_| self.follows && !self.saved.get())
            {
                self.tip.write_out(self.db, before.size())?;
                self.db.savepoint("SAVEPOINT writer")?;
                self.saved.set(true);
            }
            self.tip.write_out(self.db, u64::MAX)
        };
        self.check_intact()?;
        write().inspect_err(|_| self.failed.set(true))
    }
}

impl Rows for Tx<'_> {
    fn scan(&self, sql: &'static str, params: &[Param<'_>], each: Each<'_>) -> Result<(), Error> {
        self.write_out().and_then(|()| self.db.scan(sql, params, each))
    }

    fn scan_each(&self, sql: &'static str, seqs: &[u64], each: Each<'_>) -> Result<(), Error> {
        self.write_out().and_then(|()| self.db.scan_each(sql, seqs, each))
    }
}

fn salt(name: String, text: String) -> Result<(Attachment, AttachmentRef), Error> {
    let (kept, sealed) = Attachment::new(name, text)?;
    match kept.line()?.len() {
        ..=LINE_BYTES => Ok((kept, sealed)),
        bytes => Err(Error::Invalid(format!(
            "the attachment {:?} has {bytes} bytes as JSON, and {LINE_BYTES} fit",
            kept.name
        ))),
    }
}

fn check_names(draft: &Draft) -> Result<(), Error> {
    let check = |field: &str, name: &str, limit: usize| {
        if (1..=limit).contains(&name.len()) {
            return Ok(());
        }
        let name = text::clip(name, 40);
        Err(Error::Invalid(format!("an entry's {field} has 1 to {limit} bytes, unlike {name:?}")))
    };
    check("kind", &draft.kind, NAME_BYTES)?;
    check("chain", &draft.chain, TERM_BYTES)?;
    draft.tags.iter().try_for_each(|tag| check("tag", tag, TERM_BYTES))?;
    let mut seen = HashSet::new();
    for (name, _) in &draft.attachments {
        check("attachment name", name, NAME_BYTES)?;
        if !seen.insert(name) {
            return Err(Error::Invalid(format!("two attachments are named {name:?}")));
        }
    }
    Ok(())
}
