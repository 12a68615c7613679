//! The keys of the `lookup` table. All of them follow from the entries, and each query is one range.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use assize_record::Hash;

use super::anchor::Anchor;
use super::database::{Cell, Database};
use super::{Ledger, Reader};
use crate::{Error, Sealed, Verified};

/// A longer name is filed under its hash, since PostgreSQL bounds the size of a key.
const LONGEST_NAME: usize = 512;
/// For how many entries one pass over the table keeps a sum.
const WINDOW: u64 = 1 << 22;
const REBUILD: &str = "`assize ledger reindex` rebuilds it";

/// A term, and the kind of entry that it is narrowed to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub term: String,
    pub kind: String,
}

impl Key {
    /// The key of an id, or the start of the range of ids with these first digits.
    pub fn id(digits: &str) -> Self {
        Self { term: format!("id:{digits}"), kind: String::new() }
    }

    pub fn chain(chain: &str) -> Self {
        Self { term: term("chain", chain), kind: String::new() }
    }

    /// The key of the entries that have both, where both are given.
    pub fn matching(tag: Option<&str>, kind: Option<&str>) -> Self {
        Self {
            term: tag.map_or_else(String::new, |tag| term("tag", tag)),
            kind: kind.map_or_else(String::new, |kind| format!("kind:{kind}")),
        }
    }

    /// Every key of an entry.
    pub fn all(Sealed { id, entry, .. }: &Sealed) -> BTreeSet<Self> {
        let kind = Some(entry.kind.as_str());
        let tags = entry.tags.iter().map(|tag| Some(tag.as_str()));
        tags.flat_map(|tag| [Self::matching(tag, None), Self::matching(tag, kind)])
            .chain([Self::matching(None, kind), Self::chain(&entry.chain)])
            .chain([Self::id(&id.to_string())])
            .collect()
    }

    /// Whether it is one of [`Self::all`] the keys of `entry`, other than its id.
    pub fn finds(&self, entry: &assize_record::Entry) -> bool {
        let has_kind = self.kind.strip_prefix("kind:") == Some(&entry.kind);
        let has_tag = || entry.tags.iter().any(|tag| term("tag", tag) == self.term);
        match self.kind.is_empty() {
            true => has_tag() || term("chain", &entry.chain) == self.term,
            false => has_kind && (self.term.is_empty() || has_tag()),
        }
    }

    /// Files the entry `seq` under it.
    pub fn insert(&self, db: &dyn Database, seq: u64) -> Result<(), Error> {
        let sql = "INSERT INTO lookup (term, kind, seq) VALUES ($1, $2, $3)";
        db.change(sql, &[(&self.term).into(), (&self.kind).into(), seq.into()])
    }
}

fn term(sort: &str, name: &str) -> String {
    match name.len() {
        ..=LONGEST_NAME => [sort, ":", name].concat(),
        _ => format!("{sort}#{}", Hash::of(name)),
    }
}

impl Ledger {
    /// Makes the index anew from the entries, and then verifies the store.
    pub fn reindex(&mut self) -> Result<Verified, Error> {
        let store = self.store()?;
        let fill = |db: &dyn Database| {
            let reader = Reader::new(db);
            reader.each_stored(reader.size()?, |stored| {
                Key::all(&stored.parse()?).iter().try_for_each(|key| key.insert(db, stored.seq))
            })?;
            db.commit()
        };
        let anchor = Anchor::lock(&store.home)?;
        store.pool.with(|db| db.begin_index(), fill).map_err(|error| store.advise(error))?;
        drop(anchor);
        self.verify(&mut |_, _| {})
    }
}

/// Sums up keys, by a hash that whoever edited the table could not know.
#[derive(Clone, Default)]
pub(super) struct Tally(RandomState);

impl Tally {
    pub fn sum(&self, keys: &BTreeSet<Key>) -> u64 {
        let hashes = keys.iter().map(|key| self.hash(key.term.as_bytes(), key.kind.as_bytes()));
        hashes.fold(0, u64::wrapping_add)
    }

    fn hash(&self, term: &[u8], kind: &[u8]) -> u64 {
        self.0.hash_one((term, kind))
    }
}

/// Checks the table against the entries by reading it through, rather than by a query for each key.
pub(super) struct Census<'a> {
    reader: Reader<'a>,
    size: u64,
    pub tally: Tally,
    /// The sum of the rows of each entry to come.
    sums: std::vec::IntoIter<u64>,
    /// The first entry that is filed under a key that is not its own.
    stray: Option<u64>,
    /// Whether a row names no entry.
    orphans: bool,
}

impl<'a> Census<'a> {
    pub fn new(reader: Reader<'a>, size: u64) -> Self {
        let (tally, sums) = Default::default();
        Self { reader, size, tally, sums, stray: None, orphans: false }
    }

    /// Takes the next entry, and the sum of its keys if that is known.
    pub fn check(&mut self, sealed: &Sealed, sum: Option<u64>) -> Result<(), Error> {
        let seq = sealed.entry.seq;
        if self.sums.len() == 0 {
            self.count_from(seq).map_err(|error| match error {
                Error::Fault { what, .. } => {
                    Error::fault(format!("in the index, {what}; {REBUILD}"))
                }
                other => other,
            })?;
        }
        if self.sums.next() == Some(sum.unwrap_or_else(|| self.tally.sum(&Key::all(sealed)))) {
            return Ok(());
        }
        for key in Key::all(sealed) {
            if self.reader.filed(&key, seq..seq + 1, 1)?.is_empty() {
                return Err(misfiled(seq));
            }
        }
        self.stray.get_or_insert(seq);
        Ok(())
    }

    pub fn finish(self) -> Result<(), Error> {
        match self.stray {
            Some(seq) => Err(misfiled(seq)),
            None if self.orphans => {
                Err(Error::fault(format!("the index has rows that no entry seals; {REBUILD}")))
            }
            None => Ok(()),
        }
    }

    fn count_from(&mut self, start: u64) -> Result<(), Error> {
        let mut sums = vec![0_u64; WINDOW.min(self.size - start) as usize];
        self.reader.db.scan("SELECT term, kind, seq FROM lookup", &[], &mut |row| {
            match row {
                [Cell::Bytes(term), Cell::Bytes(kind), Cell::Int(seq), ..] if seq < self.size => {
                    if let Some(sum) =
                        seq.checked_sub(start).and_then(|at| sums.get_mut(at as usize))
                    {
                        *sum = sum.wrapping_add(self.tally.hash(term, kind));
                    }
                }
                _ => self.orphans = true,
            }
            true
        })?;
        self.sums = sums.into_iter();
        Ok(())
    }
}

pub(super) fn misfiled(seq: u64) -> Error {
    Error::at(seq, format!("the index does not agree with it; {REBUILD}"))
}
