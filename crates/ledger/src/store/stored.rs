//! An entry as the tables hold it: writing one, and reading many in order.

use std::ops::Range;

use assize_record::{AttachmentRef, Hash};

use super::Reader;
use super::database::{Cell, Database, Param, Row};
use super::index::Key;
use crate::ahead::{BATCH, BATCH_BYTES};
use crate::attachment::{self, Attachment};
use crate::{Error, Sealed, merkle};

/// The rows of one entry, not yet checked.
pub(super) struct Stored {
    pub seq: u64,
    /// The roots of the perfect subtrees that end with it, its id first.
    pub hashes: Vec<u8>,
    /// Its bytes, if they are text.
    pub line: Option<String>,
    pub attachments: Vec<Attachment>,
}

impl Stored {
    /// Its bytes, if they match the id beside them.
    pub fn line(&self) -> Result<&str, Error> {
        let matches = |line: &&str| self.hashes.starts_with(&merkle::leaf(line.as_bytes()).0);
        let edited = || Error::at(self.seq, "its row was edited, and no longer matches its id");
        self.line.as_deref().filter(matches).ok_or_else(edited)
    }

    pub fn parse(&self) -> Result<Sealed, Error> {
        let (line, id) = (self.line()?, self.hashes.first_chunk().copied().unwrap_or_default());
        Sealed::placed(self.seq, Sealed::parse_as(assize_record::Hash(id), line))
    }

    /// Takes out the attachment that should match `sealed`.
    pub fn take(&mut self, sealed: &AttachmentRef) -> Result<Attachment, Error> {
        let place = self.attachments.iter().position(|found| found.name == sealed.name);
        let place = place.ok_or_else(|| attachment::damaged(self.seq, &sealed.name))?;
        Ok(self.attachments.swap_remove(place))
    }

    pub fn bytes(&self) -> usize {
        let texts = self.attachments.iter().map(|found| &found.text).chain([&self.line]);
        texts.flatten().map(String::len).sum()
    }

    pub fn insert(
        &self,
        db: &dyn Database,
        keys: impl IntoIterator<Item = Key>,
    ) -> Result<(), Error> {
        let seq = self.seq.into();
        let sql = "INSERT INTO entries (seq, hashes, entry) VALUES ($1, $2, $3)";
        db.change(sql, &[seq, Param::Bytes(&self.hashes), Param::Text(self.line.as_deref())])?;
        for Attachment { name, salt, text, erased_by } in &self.attachments {
            let sql = "INSERT INTO attachments (seq, name, salt, text, erased_by) \
                       VALUES ($1, $2, $3, $4, $5)";
            let (salt, text) = (Param::Text(salt.as_deref()), Param::Text(text.as_deref()));
            let erased_by = erased_by.map_or(Param::Int(None), Param::from);
            db.change(sql, &[seq, name.into(), salt, text, erased_by])?;
        }
        keys.into_iter().try_for_each(|key| key.insert(db, self.seq))
    }
}

impl Reader<'_> {
    /// What `read` makes of the rows of entries that must exist, without their attachments.
    pub(super) fn stored<T>(
        &self,
        seqs: &[u64],
        read: impl Fn(Stored) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let sql = "SELECT seq, hashes, entry FROM entries WHERE seq = $1";
        self.rows(sql, seqs, |seq, [_, hashes, line, ..]| read(row(seq, hashes, line)))
    }

    /// What `read` makes of one row for each of `seqs`. A row starts with its `seq`.
    pub(super) fn rows<T>(
        &self,
        sql: &'static str,
        seqs: &[u64],
        read: impl Fn(u64, Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let (mut found, mut wanted) = (Vec::new(), seqs.iter().copied().peekable());
        self.db.scan_each(sql, seqs, &mut |row @ [seq, ..]| {
            found.extend(wanted.next_if(|&next| seq.int() == Some(next)).map(|seq| read(seq, row)));
            true
        })?;
        found.into_iter().chain(wanted.map(|seq| Err(missing(seq)))).collect()
    }

    /// Goes through the first `size` entries, in bounded memory.
    pub(super) fn each_stored(
        &self,
        size: u64,
        mut each: impl FnMut(Stored) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut next = 0;
        while next < size {
            let batch = self.batch(next..size)?;
            next += batch.len() as u64;
            batch.into_iter().try_for_each(&mut each)?;
        }
        Ok(())
    }

    /// The first entries of a range: at least one, and at most a batch.
    pub(super) fn batch(&self, Range { start, end }: Range<u64>) -> Result<Vec<Stored>, Error> {
        // A page that cannot be read is laid to the entry that needs it.
        let batch = self.stretch(start..end.min(start + BATCH as u64));
        batch.or_else(|_| self.stretch(start..start + 1)).map_err(|error| error.or_at(start))
    }

    fn stretch(&self, Range { start, end }: Range<u64>) -> Result<Vec<Stored>, Error> {
        let (mut found, mut bytes) = (Vec::new(), 0);
        let sql =
            "SELECT seq, hashes, entry FROM entries WHERE seq >= $1 AND seq < $2 ORDER BY seq";
        self.db.scan(sql, &[start.into(), end.into()], &mut |[seq, hashes, line, ..]| {
            let next = seq.int().filter(|&seq| seq == start + found.len() as u64);
            let Some(stored) = next.map(|seq| row(seq, hashes, line)) else { return false };
            bytes += stored.bytes();
            found.push(stored);
            bytes < BATCH_BYTES
        })?;
        if found.is_empty() {
            return Err(missing(start));
        }
        let (end, mut last) = (start + found.len() as u64, start);
        let sql = "SELECT seq, name, salt, text, erased_by FROM attachments \
                   WHERE seq >= $1 AND seq < $2 ORDER BY seq";
        self.db.scan(sql, &[start.into(), end.into()], &mut |[
            seq,
            name,
            salt,
            text,
            erased_by,
        ]| {
            let Some(seq) = seq.int().filter(|seq| (last..end).contains(seq)) else { return true };
            let place = (seq - start) as usize;
            if seq > last && bytes >= 2 * BATCH_BYTES {
                found.truncate(place);
                return false;
            }
            last = seq;
            let attachment = attachment([name, salt, text, erased_by]);
            if let Some((stored, attachment)) = found.get_mut(place).zip(attachment) {
                bytes += attachment.text.as_ref().map_or(0, String::len);
                stored.attachments.push(attachment);
            }
            true
        })?;
        Ok(found)
    }
}

/// The `hashes` column of an entry that completes these subtrees.
pub(super) fn hashes(completed: &[Hash]) -> Vec<u8> {
    completed.iter().flat_map(|hash| hash.0).collect()
}

pub(super) fn attachment([name, salt, text, erased_by]: [Cell<'_>; 4]) -> Option<Attachment> {
    Some(Attachment {
        name: name.text()?,
        salt: salt.nullable(Cell::text)?,
        text: text.nullable(Cell::text)?,
        erased_by: erased_by.nullable(Cell::int)?,
    })
}

fn missing(seq: u64) -> Error {
    Error::at(seq, "it is missing from the database")
}

fn row(seq: u64, hashes: Cell<'_>, line: Cell<'_>) -> Stored {
    let hashes = hashes.bytes().unwrap_or_default();
    Stored { seq, hashes, line: line.text(), attachments: Vec::new() }
}
