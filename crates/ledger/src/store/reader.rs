//! Reading entries. Each is checked against its stored hash; signatures are left to `verify`.

use std::ops::Range;

use assize_record::{AttachmentRef, Entry, Hash, text};

use super::database::Rows;
use super::index::{Key, misfiled};
use super::stored::{self, Stored};
use crate::attachment::{self, Attachment};
use crate::key::Verifier;
use crate::kinds::{self, Erased};
use crate::merkle::{self, Frontier};
use crate::{Error, Sealed, TEXTS, texts};

/// Which entries to find. Each field that is set narrows it.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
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
    pub(super) db: &'a dyn Rows,
}

impl<'a> Reader<'a> {
    pub(super) fn new(db: &'a dyn Rows) -> Self {
        Self { db }
    }

    /// The number of entries.
    pub fn size(&self) -> Result<u64, Error> {
        if let Some(source) = self.db.source() {
            return source.size();
        }
        let sql = "SELECT seq FROM entries WHERE seq >= 0 ORDER BY seq DESC LIMIT 1";
        Ok(self.db.numbers(sql, &[])?.pop().map_or(0, |last| last + 1))
    }

    /// The entry at `seq`, if the log is that long.
    pub fn at(&self, seq: u64) -> Result<Option<Sealed>, Error> {
        if let Some(source) = self.db.source() {
            let (after, before) = (seq.checked_sub(1), seq.checked_add(1));
            return Ok(source.find(&Query { after, before, ..Query::default() })?.pop());
        }
        (seq < self.size()?).then(|| self.whole(self.entry(seq)?)).transpose()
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
        if let Some(source) = self.db.source() {
            return source.by_id(&digits);
        }
        let sql = "SELECT seq FROM lookup WHERE term >= $1 AND term < $2 LIMIT 2";
        let (first, end) = (Key::id(&digits).term, Key::id(&format!("{digits}g")).term);
        match *self.db.numbers(sql, &[(&first).into(), (&end).into()])? {
            [] => Ok(None),
            [seq] => match self.entry(seq)? {
                sealed if sealed.id.to_string().starts_with(&digits) => {
                    self.whole(sealed).map(Some)
                }
                _ => Err(misfiled(seq)),
            },
            _ => Err(Error::Ambiguous(digits)),
        }
    }

    /// The entries that match, newest first. The cost depends on how many, not on the log's size.
    pub fn find(&self, query: &Query) -> Result<Vec<Sealed>, Error> {
        if let Some(source) = self.db.source() {
            return source.find(query);
        }
        let start = query.after.map_or(0, |after| after.saturating_add(1));
        let end = query.before.unwrap_or(u64::MAX);
        let limit = query.limit.unwrap_or(usize::MAX);
        if query.tag.is_none() && query.kind.is_none() {
            let seqs = start..end.min(self.size()?);
            let found =
                self.stored(&Vec::from_iter(seqs.rev().take(limit)), |stored| stored.parse());
            return self.all_whole(found?);
        }
        self.under(&Key::matching(query.tag.as_deref(), query.kind.as_deref()), start..end, limit)
    }

    /// Whether any entry has this tag. Only the index is read, so a long entry costs no more.
    pub fn has(&self, tag: &str) -> Result<bool, Error> {
        if let Some(source) = self.db.source() {
            let query = Query { tag: Some(tag.into()), limit: Some(1), ..Query::default() };
            return Ok(!source.find(&query)?.is_empty());
        }
        Ok(!self.filed(&Key::matching(Some(tag), None), 0..u64::MAX, 1)?.is_empty())
    }

    /// The newest `limit` entries of a hash chain among the places `seqs`, newest first.
    pub fn on_chain(
        &self,
        chain: &str,
        seqs: Range<u64>,
        limit: usize,
    ) -> Result<Vec<Sealed>, Error> {
        self.under(&Key::chain(chain), seqs, limit)
    }

    fn under(&self, key: &Key, seqs: Range<u64>, limit: usize) -> Result<Vec<Sealed>, Error> {
        let read = |stored: Stored| match stored.parse()? {
            sealed if key.finds(&sealed.entry) => Ok(sealed),
            _ => Err(misfiled(stored.seq)),
        };
        self.all_whole(self.stored(&self.filed(key, seqs, limit)?, read)?)
    }

    /// `sealed` with the texts that are kept beside it.
    fn whole(&self, sealed: Sealed) -> Result<Sealed, Error> {
        let texts = self.texts_of(&sealed.entry)?;
        sealed.with_texts(texts.and_then(|it| it.text).as_deref())
    }

    /// The same for many, in one round trip.
    fn all_whole(&self, all: Vec<Sealed>) -> Result<Vec<Sealed>, Error> {
        let having = all.iter().filter(|it| texts::reference(&it.entry).is_some());
        let sql = "SELECT seq, name, salt, text, erased_by FROM attachments \
                   WHERE seq = $1 AND name = 'texts'";
        let seqs = Vec::from_iter(having.map(|it| it.entry.seq));
        let rows = (!seqs.is_empty())
            .then(|| self.rows(sql, &seqs, |_, [_, cells @ ..]| Ok(stored::attachment(cells))));
        let mut rows = rows.transpose()?.into_iter().flatten();
        let whole = |sealed: Sealed| {
            let Some(reference) = texts::reference(&sealed.entry) else { return Ok(sealed) };
            let seq = sealed.entry.seq;
            let found = rows.next().flatten().ok_or_else(|| attachment::damaged(seq, TEXTS))?;
            self.check_attachment(seq, reference, &found)?;
            sealed.with_texts(found.text.as_deref())
        };
        all.into_iter().map(whole).collect()
    }

    /// The attachment with the texts of `entry`, if it has one.
    pub(super) fn texts_of(&self, entry: &Entry) -> Result<Option<Attachment>, Error> {
        texts::reference(entry).map(|it| self.checked_attachment(entry.seq, it)).transpose()
    }

    /// The text of an attachment, checked against its sealed hash. None if the entry has no such
    /// attachment, or it was erased.
    pub fn attachment(&self, seq: u64, name: &str) -> Result<Option<String>, Error> {
        if let Some(source) = self.db.source() {
            return source.attachment(seq, name);
        }
        let sealed = (seq < self.size()?).then(|| self.entry(seq)).transpose()?;
        let sealed = sealed.map(|sealed| sealed.entry.attachments).unwrap_or_default();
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

    /// An entry that must exist, as it was signed.
    pub(super) fn entry(&self, seq: u64) -> Result<Sealed, Error> {
        self.stored(&[seq], |stored| stored.parse())?.pop().ok_or_else(|| misfiled(seq))
    }

    /// The bytes of an entry that must exist.
    pub(super) fn line(&self, seq: u64) -> Result<String, Error> {
        Ok(self.stored(&[seq], |stored| stored.line().map(str::to_owned))?.concat())
    }

    pub(super) fn genesis_key(&self) -> Result<Verifier, Error> {
        kinds::named_key(&self.entry(0)?.entry)
    }

    /// The places of the rotations in `range`, oldest first.
    pub(super) fn rotations(&self, range: Range<u64>) -> Result<Vec<u64>, Error> {
        let key = Key::matching(None, Some(kinds::ROTATION));
        Ok(self.filed(&key, range, usize::MAX)?.into_iter().rev().collect())
    }

    pub(super) fn tree(&self, leaves: Range<u64>) -> Result<Frontier, Error> {
        Ok(self.trees(&[leaves])?.pop().unwrap_or_default())
    }

    pub(super) fn roots(&self, subtrees: Vec<Range<u64>>) -> Result<Vec<Hash>, Error> {
        Ok(self.trees(&subtrees)?.iter().map(Frontier::root).collect())
    }

    fn trees(&self, subtrees: &[Range<u64>]) -> Result<Vec<Frontier>, Error> {
        let peaks = subtrees.iter().cloned().flat_map(merkle::peaks);
        let sql = "SELECT seq, hashes FROM entries WHERE seq = $1";
        let seqs = Vec::from_iter(peaks.map(|(last, _)| last));
        let mut rows = self.rows(sql, &seqs, |_, [_, hashes, ..]| Ok(hashes.bytes()))?.into_iter();
        let mut stored = |last, level| {
            let hashes = rows.next().flatten().unwrap_or_default();
            let hash = hashes.as_chunks().0.get(level as usize).copied();
            hash.map(Hash).ok_or_else(|| Error::at(last, "a tree hash is missing from its row"))
        };
        subtrees.iter().map(|leaves| Frontier::load(leaves.clone(), &mut stored)).collect()
    }

    /// The places in `range` that the index has under `key`, newest first.
    pub(super) fn filed(
        &self,
        Key { term, kind }: &Key,
        Range { start, end }: Range<u64>,
        limit: usize,
    ) -> Result<Vec<u64>, Error> {
        // SQLite would plan the query again for each value of a bare `$5`.
        let sql = "SELECT seq FROM lookup WHERE term = $1 AND kind = $2 AND seq >= $3 AND seq < $4 \
                   ORDER BY seq DESC LIMIT CAST($5 AS BIGINT)";
        let limit = limit as u64;
        self.db.numbers(sql, &[term.into(), kind.into(), start.into(), end.into(), limit.into()])
    }

    /// An attachment that matches its hash, or that an erasure names.
    pub(super) fn checked_attachment(
        &self,
        seq: u64,
        sealed: &AttachmentRef,
    ) -> Result<Attachment, Error> {
        let name = &sealed.name;
        let sql =
            "SELECT name, salt, text, erased_by FROM attachments WHERE seq = $1 AND name = $2";
        let found = self
            .db
            .first(sql, &[seq.into(), name.into()], |[cells @ .., _]| stored::attachment(cells));
        let found = found?.ok_or_else(|| attachment::damaged(seq, name))?;
        self.check_attachment(seq, sealed, &found).map(|()| found)
    }

    pub(super) fn check_attachment(
        &self,
        seq: u64,
        sealed: &AttachmentRef,
        found: &Attachment,
    ) -> Result<(), Error> {
        found.check(seq, sealed)?;
        let Some(erasure) = found.erased_by else { return Ok(()) };
        let named = self.at(erasure)?.map(|by| kinds::erased(&by.entry)).transpose()?;
        if named.is_some_and(|named| named.contains(&Erased { seq, name: sealed.name.clone() })) {
            return Ok(());
        }
        Err(attachment::wrongly_erased(seq, &sealed.name))
    }
}
