//! Reading entries. Each is checked against its stored hash; signatures are left to `verify`.

use std::ops::Range;

use assize_record::{AttachmentRef, Hash, text};
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::index::Key;
use crate::attachment::{self, Attachment};
use crate::kinds::{self, Erased};
use crate::merkle::{self, Frontier};
use crate::{Error, Sealed};

/// SQLite's integers are signed.
const LAST_SEQ: u64 = i64::MAX.unsigned_abs();

/// Which entries to find. Each field that is set narrows it.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Of this kind.
    pub kind: Option<String>,
    /// With this tag.
    pub tag: Option<String>,
    /// With a `seq` above this.
    pub after: Option<u64>,
    /// With a `seq` below this.
    pub before: Option<u64>,
    /// At most this many.
    pub limit: Option<usize>,
}

/// A view of the log.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    db: &'a Connection,
}

impl<'a> Reader<'a> {
    pub(super) fn new(db: &'a Connection) -> Self {
        Self { db }
    }

    /// The number of entries.
    pub fn size(&self) -> Result<u64, Error> {
        let sql = "SELECT seq FROM entries WHERE seq >= 0 ORDER BY seq DESC LIMIT 1";
        Ok(self.row(sql, [], |row| row.get::<_, u64>(0))?.map_or(0, |last| last + 1))
    }

    /// The entry at `seq`, if the log is that long.
    pub fn at(&self, seq: u64) -> Result<Option<Sealed>, Error> {
        (seq < self.size()?).then(|| self.entry(seq)).transpose()
    }

    /// The one entry whose id starts with these six or more hex digits.
    pub fn by_id(&self, hex_prefix: &str) -> Result<Option<Sealed>, Error> {
        let digits = hex_prefix.trim().to_ascii_lowercase();
        if !(6..=64).contains(&digits.len()) || !digits.bytes().all(|b| b.is_ascii_hexdigit()) {
            return Err(Error::Invalid(format!(
                "{:?} is not an entry's id; give 6 to 64 of its hex digits, from `assize log`",
                text::clip(hex_prefix, 80)
            )));
        }
        let sql = "SELECT seq FROM lookup WHERE term >= ?1 AND term < ?1 || 'g' LIMIT 2";
        match *self.seqs(sql, [Key::id(&digits).term])? {
            [] => Ok(None),
            [seq] => match self.entry(seq)? {
                sealed if sealed.id.to_string().starts_with(&digits) => Ok(Some(sealed)),
                _ => Err(misfiled(seq)),
            },
            _ => Err(Error::Ambiguous(digits)),
        }
    }

    /// The entries that match, newest first. The cost depends on how many, not on the log's size.
    pub fn find(&self, query: &Query) -> Result<Vec<Sealed>, Error> {
        let start = query.after.map_or(0, |after| after.saturating_add(1));
        let end = query.before.unwrap_or(u64::MAX);
        let limit = query.limit.unwrap_or(usize::MAX);
        if query.tag.is_none() && query.kind.is_none() {
            let seqs = start..end.min(self.size()?);
            return seqs.rev().take(limit).map(|seq| self.entry(seq)).collect();
        }
        let key = Key::matching(query.tag.as_deref(), query.kind.as_deref());
        let read = |seq| match self.entry(seq)? {
            sealed if Key::all(&sealed).contains(&key) => Ok(sealed),
            _ => Err(misfiled(seq)),
        };
        self.filed(&key, start..end, limit)?.into_iter().map(read).collect()
    }

    /// The text of an attachment, checked against its sealed hash. None if the entry has no such
    /// attachment, or it was erased.
    pub fn attachment(&self, seq: u64, name: &str) -> Result<Option<String>, Error> {
        let sealed = self.at(seq)?.map(|sealed| sealed.entry.attachments).unwrap_or_default();
        match sealed.iter().find(|sealed| sealed.name == name) {
            Some(sealed) => Ok(self.checked_attachment(seq, sealed)?.text),
            None => Ok(None),
        }
    }

    /// The proof that the first `new_size` entries extend the first `old_size`.
    pub fn consistency(&self, old_size: u64, new_size: u64) -> Result<Vec<Hash>, Error> {
        let size = self.size()?;
        if old_size > new_size || new_size > size {
            return Err(Error::Invalid(format!(
                "no proof leads from {old_size} entries to {new_size} in a log of {size}"
            )));
        }
        self.roots(merkle::consistency(old_size, new_size))
    }

    /// An entry that must exist.
    pub(super) fn entry(&self, seq: u64) -> Result<Sealed, Error> {
        Sealed::placed(seq, Sealed::parse(&self.line(seq)?))
    }

    /// The bytes of an entry that must exist.
    pub(super) fn line(&self, seq: u64) -> Result<String, Error> {
        let sql = "SELECT CAST(entry AS BLOB), hashes FROM entries WHERE seq = ?";
        let row = self.row(sql, [seq], |row| <(Vec<u8>, Vec<u8>)>::try_from(row))?;
        let (line, hashes) = row.ok_or_else(|| missing(seq))?;
        let line = String::from_utf8(line).ok();
        line.filter(|line| hashes.starts_with(&merkle::leaf(line.as_bytes()).0))
            .ok_or_else(|| Error::at(seq, "its row was edited, and no longer matches its id"))
    }

    /// The tree hashes that are stored with an entry.
    pub(super) fn hashes(&self, seq: u64) -> Result<Vec<u8>, Error> {
        let sql = "SELECT hashes FROM entries WHERE seq = ?";
        self.row(sql, [seq], |row| row.get(0))?.ok_or_else(|| missing(seq))
    }

    pub(super) fn tree(&self, leaves: Range<u64>) -> Result<Frontier, Error> {
        Frontier::load(leaves, |last, level| {
            let hashes = self.hashes(last)?;
            let hash = hashes.as_chunks().0.get(level as usize).copied();
            hash.map(Hash).ok_or_else(|| Error::at(last, "a tree hash is missing from its row"))
        })
    }

    pub(super) fn roots(&self, subtrees: Vec<Range<u64>>) -> Result<Vec<Hash>, Error> {
        subtrees.into_iter().map(|leaves| Ok(self.tree(leaves)?.root())).collect()
    }

    /// The places in `range` that the index has under `key`, newest first.
    pub(super) fn filed(
        &self,
        key: &Key,
        range: Range<u64>,
        limit: usize,
    ) -> Result<Vec<u64>, Error> {
        let sql = "SELECT seq FROM lookup WHERE term = ? AND kind = ? AND seq >= ? AND seq < ? \
                   ORDER BY seq DESC";
        let bounds = (&key.term, &key.kind, range.start.min(LAST_SEQ), range.end.min(LAST_SEQ));
        let mut statement = self.db.prepare_cached(sql)?;
        let seqs = statement.query_map(bounds, |row| row.get(0))?;
        Ok(seqs.take(limit).collect::<Result<_, _>>()?)
    }

    /// An attachment that matches its hash, or that an erasure names.
    pub(super) fn checked_attachment(
        &self,
        seq: u64,
        sealed: &AttachmentRef,
    ) -> Result<Attachment, Error> {
        let name = &sealed.name;
        let sql = "SELECT salt, text, erased_by FROM attachments WHERE seq = ? AND name = ?";
        let row = self.row(sql, (seq, name), |row| Ok(row.try_into().ok()))?.flatten();
        let (salt, text, erased_by) = row.ok_or_else(|| attachment::damaged(seq, name))?;
        let found = Attachment { name: name.clone(), salt, text, erased_by };
        found.check(seq, sealed)?;
        if let Some(erasure) = erased_by {
            let named = self.at(erasure)?.map(|by| kinds::erased(&by.entry)).transpose()?;
            if !named.is_some_and(|named| named.contains(&Erased { seq, name: name.clone() })) {
                return Err(attachment::wrongly_erased(seq, name));
            }
        }
        Ok(found)
    }

    fn seqs(&self, sql: &str, params: impl Params) -> Result<Vec<u64>, Error> {
        let mut statement = self.db.prepare_cached(sql)?;
        Ok(statement.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, Error> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read).optional()?)
    }
}

pub(super) fn misfiled(seq: u64) -> Error {
    Error::at(seq, "the index does not agree with it")
}

fn missing(seq: u64) -> Error {
    Error::at(seq, "it is missing from the database")
}
