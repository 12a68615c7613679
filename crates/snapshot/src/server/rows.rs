//! The rows of a table, a line each: storing them, telling which went, and merging.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufWriter, Seek, Write};

use assize_record::Hash;

use super::image::{Summary, Table};
use super::{Engine, Fault, Work};
use crate::Error;
use crate::store::objects::Objects;
use crate::store::pieces::Pieces;
use crate::system::is_past;

/// The values of a larger table are not compared, only its keys.
const COMPARED: u64 = 8 << 20;

/// Takes rows, and stores them unless they are those of an earlier table.
pub(crate) struct Writer<'a> {
    work: Work<'a>,
    file: Option<BufWriter<File>>,
    count: u64,
    bytes: u64,
    sum: u128,
}

impl<'a> Writer<'a> {
    pub fn new(work: Work<'a>) -> Self {
        Self { work, file: None, count: 0, bytes: 0, sum: 0 }
    }

    /// `row` has no line end.
    pub fn add(&mut self, row: &[u8]) -> Result<(), Fault> {
        self.add_as(row, row)
    }

    /// The same for a row that equals any other with this `identity`.
    pub fn add_as(&mut self, row: &[u8], identity: &[u8]) -> Result<(), Fault> {
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                let file = tempfile::tempfile_in(self.work.scratch)?;
                none.insert(BufWriter::with_capacity(1 << 18, file))
            }
        };
        file.write_all(row).and_then(|()| file.write_all(b"\n"))?;
        let hash =
            u128::from_le_bytes(Hash::of(identity).0.first_chunk().copied().unwrap_or_default());
        self.sum = self.sum.wrapping_add(hash);
        (self.count, self.bytes) = (self.count + 1, self.bytes + row.len() as u64 + 1);
        let is_late = self.count.is_multiple_of(1024) && is_past(self.work.deadline);
        if is_late { Err(Fault::OutOfTime) } else { Ok(()) }
    }

    /// Gives the rows to `table`.
    pub fn finish(self, table: &mut Table, earlier: Option<&Table>) -> Result<(), Fault> {
        let Some(file) = self.file else {
            (table.summary.count, table.summary.digest, table.bytes) = Default::default();
            return Ok(());
        };
        let digest = Hash::of(self.sum.to_le_bytes());
        (table.summary.count, table.summary.digest, table.bytes) = (self.count, digest, self.bytes);
        let same = earlier.filter(|it| it.summary.digest == digest).map(|it| it.rows);
        if let Some(rows) = same.filter(|rows| self.work.objects.has(*rows).unwrap_or(false)) {
            table.rows = rows;
            return Ok(());
        }
        let mut file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.rewind()?;
        let mut pieces = Pieces::new(&file, self.bytes, self.work.deadline);
        table.rows = self.work.objects.put(&mut pieces)?;
        match pieces.stopped {
            Some(error) if error.kind() == io::ErrorKind::TimedOut => Err(Fault::OutOfTime),
            stopped => stopped.map_or(Ok(()), |error| Err(error.into())),
        }
    }
}

/// Hands the stored bytes of a table's rows to `sink`, a piece at a time.
pub(crate) fn stream<E: From<Error>>(
    objects: &Objects,
    table: &Table,
    mut sink: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    if table.summary.count == 0 {
        return Ok(());
    }
    let pieces = Some(objects.pieces(table.rows)?).filter(|all| !all.is_empty());
    pieces.unwrap_or(vec![table.rows]).into_iter().try_for_each(|it| sink(&objects.get(it)?))
}

/// The same, a row at a time.
pub(crate) fn each<E: From<Error>>(
    objects: &Objects,
    table: &Table,
    mut sink: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut start = Vec::new();
    stream(objects, table, |piece| {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            start.extend_from_slice(part);
            if let Some(row) = start.strip_suffix(b"\n") {
                sink(row)?;
                start.clear();
            }
        }
        Ok(())
    })
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// Hashes in order, with repeats.
#[derive(Default)]
struct Bag(Vec<u64>);

impl Bag {
    fn count(&self, hash: u64) -> usize {
        self.0.partition_point(|it| *it <= hash) - self.0.partition_point(|it| *it < hash)
    }

    /// Each distinct one, and how often it is there.
    fn counts(&self) -> impl Iterator<Item = (u64, usize)> {
        self.0.chunk_by(u64::eq).filter_map(|same| Some((*same.first()?, same.len())))
    }

    fn has_repeats(&self) -> bool {
        self.counts().any(|(_, count)| count > 1)
    }
}

/// Reads the rows of one engine.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub objects: &'a Objects,
    pub engine: Engine,
}

/// What went from a table.
pub(crate) enum Went {
    Rows(u64),
    Column(String),
    /// The rows are there, and most of what they held is not.
    Values,
}

impl Rows<'_> {
    fn fields(self, row: &[u8]) -> impl Iterator<Item = &[u8]> {
        row.split(|byte| *byte == b'\t')
    }

    /// A row is known by its primary key, or else by its first column.
    fn key(self, table: &Table, row: &[u8]) -> u64 {
        let key = if table.summary.key.is_empty() { &[0][..] } else { &table.summary.key };
        let fields = key.iter().filter_map(|at| self.fields(row).nth(*at));
        fields.fold(0, |all, field| all.rotate_left(5) ^ hash(field))
    }

    /// All of a row, but for the dump of a value in Redis, whose bytes can differ for the same one.
    pub fn identity(self, row: &[u8]) -> &[u8] {
        let end = (self.engine == Engine::Redis).then(|| row.iter().rposition(|it| *it == b'\t'));
        end.flatten().and_then(|end| row.get(..end)).unwrap_or(row)
    }

    fn id(self, row: &[u8]) -> u64 {
        hash(self.identity(row))
    }

    /// A test for the rows that `table` does not have, or not that often.
    pub fn lacked_by(self, table: &Table) -> Result<impl FnMut(&[u8]) -> bool, Error> {
        let Bag(own) = self.bag(table, |row| Some(self.id(row)))?;
        let mut used = vec![0; own.len()];
        Ok(move |row: &[u8]| {
            let id = self.id(row);
            let first = own.partition_point(|it| *it < id);
            let spare = used.get_mut(first).filter(|used| own.get(first + **used) == Some(&id));
            spare.map(|used| *used += 1).is_none()
        })
    }

    fn bag(self, table: &Table, of: impl Fn(&[u8]) -> Option<u64>) -> Result<Bag, Error> {
        let mut all = Vec::new();
        each::<Error>(self.objects, table, |row| {
            all.extend(of(row));
            Ok(())
        })?;
        all.sort_unstable();
        Ok(Bag(all))
    }

    /// What `new` lacks of `old`, and `first` had too.
    pub fn went(
        self,
        first: &Table,
        old: &Table,
        new: Option<&Table>,
    ) -> Result<Option<Went>, Error> {
        let none = Table::default();
        let new = new.unwrap_or(&none);
        let (was, is) = (&old.summary, &new.summary);
        if was.count == 0 || first.summary.count == 0 || was.digest == is.digest {
            return Ok(None);
        }
        let key_of = |it: &Summary| {
            let key = if it.key.is_empty() { &[0][..] } else { &it.key };
            Vec::from_iter(key.iter().filter_map(|at| it.columns.get(*at).cloned()))
        };
        let is_alike = |it: &Summary| it.count == 0 || key_of(it) == key_of(was);
        let count = if is_alike(is) && is_alike(&first.summary) {
            // A key of Redis that was to expire is no loss.
            let lasts =
                |row: &[u8]| self.engine != Engine::Redis || self.fields(row).nth(1) == Some(b"0");
            let old_keys = self.bag(old, |row| lasts(row).then(|| self.key(old, row)))?;
            let keys = |table| self.bag(table, |row| Some(self.key(table, row)));
            let is_other = first.summary.digest != was.digest;
            let (first_keys, new_keys) = (is_other.then(|| keys(first)).transpose()?, keys(new)?);
            let gone = old_keys.counts().map(|(key, count)| {
                let theirs = first_keys.as_ref().map_or(count, |it| it.count(key).min(count));
                theirs.saturating_sub(new_keys.count(key)) as u64
            });
            gone.sum()
        } else {
            was.count.min(first.summary.count).saturating_sub(is.count)
        };
        if count > 0 || self.engine == Engine::Redis || is.count == 0 {
            return Ok((count > 0).then_some(Went::Rows(count)));
        }
        let is_dropped =
            |it: &&String| !is.columns.contains(it) && first.summary.columns.contains(it);
        // With as many columns as before, it was renamed.
        if is.columns.len() < was.columns.len() {
            return Ok(was.columns.iter().find(is_dropped).cloned().map(Went::Column));
        }
        let is_compared = was.count > 1 && old.bytes.max(new.bytes) <= COMPARED;
        let is_theirs = first.summary.count * 2 >= was.count;
        Ok((is_compared && is_theirs && !self.has_most_values(old, new)?).then_some(Went::Values))
    }

    fn has_most_values(self, old: &Table, new: &Table) -> Result<bool, Error> {
        let mut values = std::collections::HashSet::new();
        each::<Error>(self.objects, new, |row| {
            values.extend(self.fields(row).map(hash));
            Ok(())
        })?;
        let (mut found, mut all) = (0, 0);
        each::<Error>(self.objects, old, |row| {
            for value in self.fields(row) {
                all += value.len();
                found += usize::from(values.contains(&hash(value))) * value.len();
            }
            Ok(())
        })?;
        Ok(found * 2 >= all)
    }

    /// `now` without the change from `before` to `after`. None if that is to undo what others did.
    pub fn merge(
        self,
        work: Work<'_>,
        [before, after, now]: [&Table; 3],
    ) -> Result<Option<Table>, Fault> {
        let [b, a, n] = [before, after, now].map(|it| &it.summary);
        let mut merged = match [&a.definitions, &n.definitions].map(|it| *it == b.definitions) {
            [true, _] | [_, true] => now.clone(),
            _ if n.definitions == a.definitions => before.clone(),
            _ => return Ok(None),
        };
        let fits = |rows: &Table, merged: &Table| {
            let (rows, merged) = (&rows.summary, &merged.summary);
            // A later value may not fit an earlier type.
            rows.count == 0 || (&rows.columns, &rows.types) == (&merged.columns, &merged.types)
        };
        if a.digest == b.digest && fits(now, &merged) {
            merged.fill_from(now);
        } else if n.digest == a.digest && fits(before, &merged) {
            merged.fill_from(before);
        } else if ![before, after, now].iter().all(|it| fits(it, &merged))
            || !self.merge_rows(work, [before, after, now], &mut merged)?
        {
            return Ok(None);
        }
        for (name, counter) in &mut merged.summary.counters {
            let values = [b, n].into_iter().filter_map(|it| it.counters.get(name).copied());
            *counter = values.max().unwrap_or(*counter);
        }
        Ok(Some(Table { mark: 0, ..merged }))
    }

    fn merge_rows(
        self,
        work: Work<'_>,
        tables: [&Table; 3],
        merged: &mut Table,
    ) -> Result<bool, Fault> {
        let ([before, after, now], whole) =
            (tables, |table| self.bag(table, |row| Some(self.id(row))));
        let (b, a, n) = (whole(before)?, whole(after)?, whole(now)?);
        // How often a row is to be there. One that is back already does not come twice.
        let wanted = |row: u64| match (b.count(row), a.count(row), n.count(row)) {
            (b, a, n) if b >= a => n.max(b.min(n + b - a)),
            (b, a, n) => n.min(b.max(n.saturating_sub(a - b))),
        };
        let is_gone_since =
            |row: &[u8]| a.count(self.id(row)) > b.count(self.id(row)).max(n.count(self.id(row)));
        let changed_since =
            self.bag(after, |row| is_gone_since(row).then(|| self.key(now, row)))?;
        let (mut rows, mut keys) = (Writer::new(work), Vec::new());
        let mut written = std::collections::HashMap::<u64, usize>::new();
        let mut is_clean = true;
        for (table, is_earlier) in [(now, false), (before, true)] {
            each::<Fault>(self.objects, table, |row| {
                let (id, key) = (self.id(row), self.key(now, row));
                let is_written = match (wanted(id), n.count(id)) {
                    (wanted, present) if wanted == present => !is_earlier,
                    (wanted, _) => {
                        let count = written.entry(id).or_default();
                        *count += 1;
                        *count <= wanted
                    }
                };
                is_clean &= !(is_written && is_earlier && changed_since.count(key) > 0);
                keys.extend(is_written.then_some(key));
                if is_written { rows.add_as(row, self.identity(row)) } else { Ok(()) }
            })?;
        }
        keys.sort_unstable();
        let repeats =
            |table| self.bag(table, |row| Some(self.key(now, row))).map(|it| it.has_repeats());
        if !is_clean || Bag(keys).has_repeats() && !repeats(before)? && !repeats(now)? {
            return Ok(false);
        }
        rows.finish(merged, None)?;
        Ok(self.objects.flush().map(|()| true)?)
    }
}
