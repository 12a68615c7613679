//! The script that takes a database from one state to another.

use std::io::{self, Write};

use super::schema::{BITS, BYTES, FLOAT, NUMBER};
use super::{NULL, quote};
use crate::server::image::{Definition, Image, Summary, Table};
use crate::server::rows::{self, Rows};
use crate::server::{Fault, Rewrite};

/// The bytes of rows in one statement.
const STATEMENT: usize = 512 << 10;
/// What a script fails with if a table with no key has gained or lost rows since it was read.
pub(super) const HAS_CHANGED: &str = "ERROR 1242";

/// A table's name, and its two states.
pub(super) type Change<'a> = (&'a str, Option<&'a Table>, Option<&'a Table>);

pub(super) fn definitions(table: Option<&Table>, is_late: bool) -> Vec<&Definition> {
    let all = table.into_iter().flat_map(|it| &it.summary.definitions);
    all.filter(|it| it.is_late == is_late).collect()
}

/// Whether a change makes the early or the late definitions anew. Triggers would fire for rows that are
/// put back.
pub(super) fn remakes(&(_, now, target): &Change<'_>, is_late: bool) -> bool {
    let digest = |table: Option<&Table>| table.map(|it| it.summary.digest);
    let differs = |is_late| definitions(now, is_late) != definitions(target, is_late);
    differs(false) || is_late && (differs(true) || digest(now) != digest(target))
}

pub(super) struct Script<'a> {
    pub out: &'a mut dyn Write,
    pub rows: Rows<'a>,
    /// The longest statement that the server takes.
    pub limit: usize,
}

impl Script<'_> {
    pub fn write(&mut self, Rewrite { database, now, target }: Rewrite<'_>) -> Result<(), Fault> {
        let Some(target) = target else {
            return Ok(writeln!(self.out, "DROP DATABASE IF EXISTS {};", quote(database))?);
        };
        let create = target.catalogue.create.iter().filter(|_| now.is_none());
        writeln!(self.out, "{}\nUSE {};", String::from_iter(create.cloned()), quote(database))?;
        let none = Image::default();
        let changes = now.unwrap_or(&none).differences(target);
        let has_rows = |it: &&Change<'_>| it.2.is_some_and(|it| !it.summary.quoted.is_empty());
        let (tables, others): (Vec<_>, Vec<_>) = changes.iter().partition(has_rows);
        let (remade, kept): (Vec<_>, Vec<_>) =
            tables.iter().copied().partition(|it| remakes(it, false));
        let anew = [&*others, &*remade].concat();
        [true, false].into_iter().try_for_each(|is_late| self.clear(&anew, is_late))?;
        self.define(target, &anew, false)?;

        // No other connection may write while a table lacks its triggers.
        let has_triggers =
            |it: &Change<'_>| [it.1, it.2].iter().any(|it| !definitions(*it, true).is_empty());
        writeln!(self.out, "SET autocommit = 0;")?;
        if tables.iter().any(has_triggers) {
            let locks =
                tables.iter().filter_map(|it| Some(format!("{} WRITE", it.2?.summary.quoted)));
            writeln!(self.out, "LOCK TABLES {};", Vec::from_iter(locks).join(", "))?;
        }
        self.clear(&kept, true)?;
        for change in &tables {
            let now = change.1.filter(|_| !remakes(change, false));
            change
                .2
                .map_or(Ok(()), |target| self.fill(now.unwrap_or(&Table::default()), target))?;
        }
        writeln!(self.out, "COMMIT;")?;
        self.define(target, &tables, true)?;
        writeln!(self.out, "UNLOCK TABLES;")?;
        Ok(self.define(target, &others, true)?)
    }

    /// Repeats the statements with which a dump drops each object before it makes it.
    fn clear(&mut self, changes: &[Change<'_>], is_late: bool) -> io::Result<()> {
        let old = changes
            .iter()
            .filter(|it| remakes(it, is_late))
            .flat_map(|it| definitions(it.1, is_late));
        for (at, line) in old.flat_map(|it| it.text.lines().enumerate()) {
            // The body of a routine may drop things too.
            let own =
                line.strip_prefix("/*!5").filter(|_| line.trim_end_matches(';').ends_with("` */"));
            let words = Vec::from_iter(own.unwrap_or_default().split(' ').skip(1).take(2));
            let is_code =
                matches!(*words, ["DROP", "TRIGGER" | "PROCEDURE" | "FUNCTION" | "EVENT"]);
            if is_code || at == 0 && line.starts_with("DROP ") {
                writeln!(self.out, "{};", line.trim_end_matches(';'))?;
            }
        }
        Ok(())
    }

    fn define(&mut self, target: &Image, changes: &[Change<'_>], is_late: bool) -> io::Result<()> {
        let is_remade = |name| changes.iter().any(|it| it.0 == name && remakes(it, is_late));
        let mut all = target.definitions(is_late).filter(|(name, _)| is_remade(*name));
        all.try_for_each(|(_, definition)| writeln!(self.out, "{}", definition.text))
    }

    fn fill(&mut self, now: &Table, target: &Table) -> Result<(), Fault> {
        let (Summary { quoted, columns, key, kinds, digest, .. }, empty) =
            (&target.summary, Table::default());
        if now.summary.digest == *digest {
            return Ok(());
        }
        let names = |all: &[usize]| {
            Vec::from_iter(all.iter().filter_map(|at| Some(columns.get(*at)?.as_str()))).join(", ")
        };
        let (mut now, mut is_gone, mut has_gone) = (now, self.rows.lacked_by(target)?, false);
        if !key.is_empty() && key.iter().all(|at| kinds.chars().nth(*at) != Some(FLOAT)) {
            let start = format!("DELETE FROM {quoted} WHERE ({}) IN (", names(key));
            self.send([&start, ")"], now, &mut is_gone, key)?;
        } else {
            rows::each::<Fault>(self.rows.objects, now, |row| {
                has_gone |= is_gone(row);
                Ok(())
            })?;
        }
        if has_gone {
            // No condition is sure to pick one row of a table with no key, so all are written anew.
            let count = now.summary.count;
            writeln!(self.out, "DELETE FROM {quoted}; SET @deleted = row_count();")?;
            writeln!(
                self.out,
                "SELECT (SELECT 1 UNION SELECT 2 FROM dual WHERE @deleted <> {count});"
            )?;
            now = &empty;
        }
        let every = Vec::from_iter(0..columns.len());
        let start = format!("INSERT INTO {quoted} ({}) VALUES ", names(&every));
        self.send([&start, ""], target, &mut self.rows.lacked_by(now)?, &every)
    }

    /// Writes statements that list the `picked` fields of the rows that are `wanted`.
    fn send(
        &mut self,
        [start, end]: [&str; 2],
        table: &Table,
        wanted: &mut dyn FnMut(&[u8]) -> bool,
        picked: &[usize],
    ) -> Result<(), Fault> {
        let (mut written, mut list) = (0, Vec::new());
        rows::each::<Fault>(self.rows.objects, table, |row| {
            if !wanted(row) {
                return Ok(());
            }
            list.clear();
            values(&mut list, row, &table.summary.kinds, picked);
            if start.len() + list.len() + 16 > self.limit {
                let name = &table.summary.quoted;
                return Err(Fault::Said(format!(
                    "a row of {name} is too large; raise `max_allowed_packet`"
                )));
            }
            if written > 0 && written + list.len() > STATEMENT.min(self.limit / 2) {
                written = writeln!(self.out, "{end};").map(|()| 0)?;
            }
            self.out.write_all(if written == 0 { start.as_bytes() } else { b"," })?;
            written += list.len() + 1;
            Ok(self.out.write_all(&list)?)
        })?;
        if written > 0 {
            writeln!(self.out, "{end};")?;
        }
        Ok(())
    }
}

/// Adds the `picked` fields of a row, as a list of literals that are no longer than they must be.
fn values(list: &mut Vec<u8>, row: &[u8], kinds: &str, picked: &[usize]) {
    let fields = row.split(|byte| *byte == b'\t').zip(kinds.chars()).enumerate();
    for (_, (field, kind)) in fields.filter(|(at, _)| picked.binary_search(at).is_ok()) {
        list.push(if list.is_empty() { b'(' } else { b',' });
        if field == NULL || matches!(kind, FLOAT | BITS | NUMBER) {
            list.extend_from_slice(match field {
                NULL => b"NULL",
                // As an integer it would lose its sign.
                b"-0" => b"-0e0",
                _ => field,
            });
            continue;
        }
        list.extend_from_slice(if kind == BYTES { b"_binary'" } else { b"'" });
        let mut bytes = field.iter().copied();
        while let Some(byte) = bytes.next() {
            match (byte, (byte == b'\\').then(|| bytes.next()).flatten()) {
                (_, Some(b'0')) => list.push(0),
                (_, Some(escaped)) => list.extend([byte, escaped]),
                (b'\'', _) => list.extend([byte, byte]),
                _ => list.push(byte),
            }
        }
        list.push(b'\'');
    }
    list.push(b')');
}
