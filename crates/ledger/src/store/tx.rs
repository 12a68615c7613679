//! Appending entries, inside one write transaction.

use std::collections::HashSet;

use assize_record::limits::NAME_BYTES;
use assize_record::{AttachmentRef, Entry, FORMAT, Hash, Timestamp, text};
use rusqlite::Connection;
use serde_json::Value;

use super::Reader;
use super::index::Key;
use crate::attachment::Attachment;
use crate::checkpoint::Checkpoint;
use crate::key::Signer;
use crate::merkle::Frontier;
use crate::{Error, LINE_BYTES, Sealed, kinds};

/// Bytes in a tag or in the name of a chain. The longest path fits, with a prefix.
const TERM_BYTES: usize = 8 * 1024;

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

/// The right to append, which one process has at a time.
pub struct Tx<'a> {
    pub(super) db: &'a Connection,
    signer: &'a Signer,
    tree: Frontier,
    /// An entry is half written, so nothing may be committed, even if the caller carries on.
    pub(super) torn: bool,
}

impl<'a> Tx<'a> {
    pub(super) fn new(db: &'a Connection, signer: &'a Signer, tree: Frontier) -> Self {
        Self { db, signer, tree, torn: false }
    }

    /// Signs `draft` and adds it to the log. After [`Error::Invalid`] the transaction is unchanged.
    pub fn append(&mut self, draft: Draft) -> Result<Sealed, Error> {
        if kinds::OWN.contains(&draft.kind.as_str()) {
            return Err(Error::Invalid(format!("only the ledger writes the kind {}", draft.kind)));
        }
        self.seal(draft)
    }

    /// Reads the log, with what this transaction has appended.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self.db)
    }

    pub(super) fn seal(&mut self, draft: Draft) -> Result<Sealed, Error> {
        self.check_intact()?;
        check_names(&draft)?;
        let Draft { time, kind, chain, tags, body, attachments } = draft;
        let salted = attachments.into_iter().map(|(name, text)| salt(name, text));
        let (kept, attachments): (Vec<_>, Vec<_>) = salted.collect::<Result<_, _>>()?;
        let entry = Entry {
            v: FORMAT,
            seq: self.tree.size(),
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
        let (sealed, line) = Sealed::sign(&entry, self.signer)?;
        self.torn = true;
        self.insert(&sealed, &line, &kept)?;
        self.torn = false;
        Ok(sealed)
    }

    /// The checkpoint that a commit would make true.
    pub(super) fn finish(self) -> Result<Checkpoint, Error> {
        self.check_intact()?;
        Ok(Checkpoint::of(&self.tree))
    }

    fn check_intact(&self) -> Result<(), Error> {
        // After some failures SQLite rolls back by itself, and would then commit each statement.
        if self.torn || self.db.is_autocommit() {
            let what = "the database failed earlier in this transaction, so nothing was written";
            return Err(Error::Invalid(what.into()));
        }
        Ok(())
    }

    fn chain_head(&self, chain: &str) -> Result<Option<Hash>, Error> {
        let reader = self.reader();
        let last = reader.filed(&Key::chain(chain), 0..self.tree.size(), 1)?.pop();
        last.map(|seq| Ok(reader.tree(seq..seq + 1)?.root())).transpose()
    }

    fn insert(&mut self, sealed: &Sealed, line: &str, kept: &[Attachment]) -> Result<(), Error> {
        let seq = sealed.entry.seq;
        let hashes = stored_hashes(&self.tree.push(sealed.id));
        let sql = "INSERT INTO entries (seq, hashes, entry) VALUES (?, ?, ?)";
        self.db.prepare_cached(sql)?.execute((seq, hashes, line))?;
        for Attachment { name, salt, text, .. } in kept {
            let sql = "INSERT INTO attachments (seq, name, salt, text) VALUES (?, ?, ?, ?)";
            self.db.prepare_cached(sql)?.execute((seq, name, salt, text))?;
        }
        for Key { term, kind } in Key::all(sealed) {
            let sql = "INSERT INTO lookup (term, kind, seq) VALUES (?, ?, ?)";
            self.db.prepare_cached(sql)?.execute((term, kind, seq))?;
        }
        Ok(())
    }
}

/// The `hashes` column of an entry that completes these subtrees.
pub(super) fn stored_hashes(completed: &[Hash]) -> Vec<u8> {
    completed.iter().flat_map(|hash| hash.0).collect()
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
