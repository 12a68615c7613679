//! Writes a database. Rows go in one transaction, and where a table has a key only those that differ.
//! Definitions cannot be rolled back, so it first tries whether it may make them, and after a failure
//! puts them back itself.

use std::collections::BTreeSet;
use std::io::Write;

use super::schema::{BITS, BYTES, FLOAT, NUMBER};
use super::{Mysql, NULL, quote};
use crate::Error;
use crate::server::image::{Definition, Image, Summary, Table, mark_of};
use crate::server::rows::{self, Rows};
use crate::server::{Client, Engine, Fault, Rewrite, Rewritten, Work};

/// The bytes of rows in one statement.
const STATEMENT: usize = 512 << 10;
const PROBE: &str = "assize_probe";

type Change<'a> = (&'a str, Option<&'a Table>, Option<&'a Table>);

fn definitions(table: Option<&Table>, is_late: bool) -> Vec<&Definition> {
    let all = table.into_iter().flat_map(|it| &it.summary.definitions);
    all.filter(|it| it.is_late == is_late).collect()
}

/// Whether a change makes the early or the late definitions anew. Triggers would fire for rows that are
/// put back.
fn remakes(&(_, now, target): &Change<'_>, is_late: bool) -> bool {
    let digest = |table: Option<&Table>| table.map(|it| it.summary.digest);
    let differs = |is_late| definitions(now, is_late) != definitions(target, is_late);
    differs(false) || is_late && (differs(true) || digest(now) != digest(target))
}

pub(super) fn write(
    mysql: &mut Mysql,
    rewrite: Rewrite<'_>,
    work: Work<'_>,
) -> Result<Rewritten, Fault> {
    let (Rewrite { database, now, target }, none) = (rewrite, Image::default());
    let rows = Rows { objects: work.objects, engine: Engine::Mysql };
    if let Some((now, target)) = now.zip(target) {
        probe(mysql, database, &now.differences(target), work)?;
    }
    let mark = mysql.mark()?.map(mark_of);
    let is_current = |it: &&Image| mark == Some(it.catalogue.mark);
    let read = |now| mysql.read(database, now, work);
    let found = now.filter(is_current).cloned().map(Ok).or_else(|| now.map(read)).transpose()?;
    work.objects.flush()?;
    let written = rewrite.rebased(found, rows, work)?;
    let Rewritten { found, target } = &written;
    let run = |mysql: &Mysql, now: Option<&Image>, target: Option<&Image>| {
        mysql.run(work, |out| script(out, Rewrite { database, now, target }, rows)).map(drop)
    };
    let Err(fault) = run(mysql, found.as_ref(), target.as_ref()) else {
        let changes = found.as_ref().unwrap_or(&none).differences(target.as_ref().unwrap_or(&none));
        // A next id that stays too high harms nothing.
        let _ = mysql.run(work, |out| set_counters(out, database, &changes));
        return Ok(written);
    };
    let mut put_back = || {
        let Some(found) = found else { return run(mysql, None, None) };
        let present = mysql.read(database, found, work)?;
        work.objects.flush()?;
        let mut back = Image { catalogue: found.catalogue.clone(), ..present.clone() };
        for (name, old, new) in found.differences(target.as_ref().unwrap_or(&none)) {
            let all = old.zip(new).zip(present.tables.get(name));
            let merged = all
                .map(|((old, new), now)| rows.merge(work, [old, new, now]))
                .transpose()?
                .flatten();
            // One that was made anew may lack its rows, and one that was not its triggers.
            let merged = merged.filter(|_| !remakes(&(name, old, new), false));
            let table = old.map(|old| {
                let mut table = old.clone();
                table.fill_from(merged.as_ref().unwrap_or(old));
                table
            });
            back.tables.remove(name);
            back.tables.extend(table.map(|it| (name.into(), it)));
        }
        run(mysql, Some(&present), Some(&back))
    };
    match (put_back(), fault) {
        (Err(Fault::Said(second)), Fault::Said(first)) => {
            let cause = Error::Server(database.into(), format!("{first}, and then {second}"));
            Err(Error::Incomplete(cause.into()).into())
        }
        (_, fault) => Err(fault),
    }
}

/// Fails unless this user may make each trigger, view and routine that would be dropped or made.
fn probe(
    mysql: &Mysql,
    database: &str,
    changes: &[Change<'_>],
    work: Work<'_>,
) -> Result<(), Fault> {
    let mut wanted = BTreeSet::new();
    for (change, is_late) in changes.iter().flat_map(|it| [(it, false), (it, true)]) {
        let all = [change.1, change.2].into_iter().flat_map(|it| definitions(it, is_late));
        for Definition { text, .. } in all.filter(|_| remakes(change, is_late)) {
            let is_code = text.contains(" TRIGGER ") || text.contains(" FUNCTION ");
            let definers =
                text.split("DEFINER=").skip(1).filter_map(|it| it.split([' ', '*']).next());
            wanted.extend(definers.map(|definer| (definer, is_code, change.0)));
        }
    }
    let (mut tried, start) = (BTreeSet::new(), format!("USE {};", quote(database)));
    for (definer, is_code, table) in wanted.into_iter().filter(|it| tried.insert((it.0, it.1))) {
        let (make, remove) = match is_code {
            true => (
                format!(
                    "CREATE TABLE {PROBE} (a int PRIMARY KEY); CREATE DEFINER={definer} TRIGGER {PROBE}
                    BEFORE INSERT ON {PROBE} FOR EACH ROW SET NEW.a = 1"
                ),
                format!("DROP TABLE IF EXISTS {PROBE}"),
            ),
            false => (format!("CREATE DEFINER={definer} VIEW {PROBE} AS SELECT 1"), format!("DROP VIEW IF EXISTS {PROBE}")),
        };
        if let Err(Fault::Said(cause)) =
            mysql.run(work, |out| Ok(writeln!(out, "{start} {remove}; {make}; {remove};")?))
        {
            mysql.ask(&format!("{start} {remove}"))?;
            return Err(Fault::Said(format!(
                "this user may not make what {definer} defined for {table} ({cause}). Give the URL of one who \
                 may to `assize db add`"
            )));
        }
    }
    Ok(())
}

fn script(
    out: &mut dyn Write,
    Rewrite { database, now, target }: Rewrite<'_>,
    rows: Rows<'_>,
) -> Result<(), Fault> {
    let Some(target) = target else {
        return Ok(writeln!(out, "DROP DATABASE IF EXISTS {};", quote(database))?);
    };
    let (create, none) = (
        if now.is_none() { target.catalogue.create.join("\n") } else { String::new() },
        Image::default(),
    );
    writeln!(out, "{create}\nUSE {};", quote(database))?;
    let changes = now.unwrap_or(&none).differences(target);
    for (change, is_late) in
        [true, false].into_iter().flat_map(|late| changes.iter().map(move |it| (it, late)))
    {
        let old = definitions(change.1, is_late).into_iter().filter(|_| remakes(change, is_late));
        for line in old.flat_map(|it| it.text.lines()) {
            let statement =
                line.trim_start_matches(|c: char| "/*! ".contains(c) || c.is_ascii_digit());
            if statement.starts_with("DROP ")
                && statement.contains(" IF EXISTS ")
                && line.starts_with(['/', 'D'])
            {
                writeln!(out, "{};", line.trim_end_matches(';'))?;
            }
        }
    }
    let define = |out: &mut dyn Write, is_late| {
        let is_remade = |name| changes.iter().any(|it| it.0 == name && remakes(it, is_late));
        let mut all = target.definitions(is_late).filter(|(name, _)| is_remade(*name));
        all.try_for_each(|(_, definition)| writeln!(out, "{}", definition.text))
    };
    define(out, false)?;
    writeln!(out, "START TRANSACTION;")?;
    for change @ &(_, now, target) in &changes {
        let Some(target) = target.filter(|it| !it.summary.quoted.is_empty()) else { continue };
        let now = now.filter(|_| !remakes(change, false));
        if now.is_none_or(|now| now.summary.digest != target.summary.digest) {
            fill(out, (now, target), rows)?;
        }
    }
    writeln!(out, "COMMIT;")?;
    Ok(define(out, true)?)
}

fn fill(
    out: &mut dyn Write,
    (now, target): (Option<&Table>, &Table),
    rows: Rows<'_>,
) -> Result<(), Fault> {
    let Summary { quoted, columns, key, kinds, .. } = &target.summary;
    let is_exact = !key.is_empty() && key.iter().all(|at| kinds.chars().nth(*at) != Some(FLOAT));
    let (empty, now) = (Table::default(), now.filter(|_| is_exact));
    let names = |all: &[usize]| {
        Vec::from_iter(all.iter().filter_map(|at| Some(columns.get(*at)?.as_str()))).join(", ")
    };
    if now.is_none() {
        writeln!(out, "DELETE FROM {quoted};")?;
    }
    let every = Vec::from_iter(0..columns.len());
    let mut send =
        |(start, end): (String, &str), (from, other): (&Table, &Table), picked: &[usize]| {
            let (is_new, mut statement) = (rows.lacked_by(other)?, Vec::new());
            rows::each::<Fault>(rows.objects, from, |row| {
                if is_new(row) {
                    statement.extend_from_slice(if statement.is_empty() {
                        start.as_bytes()
                    } else {
                        b","
                    });
                    values(&mut statement, row, kinds, picked);
                }
                if statement.len() > STATEMENT {
                    out.write_all(&std::mem::take(&mut statement))
                        .and_then(|()| writeln!(out, "{end};"))?;
                }
                Ok(())
            })?;
            let last = (!statement.is_empty())
                .then(|| out.write_all(&statement).and_then(|()| writeln!(out, "{end};")));
            Ok::<_, Fault>(last.unwrap_or(Ok(()))?)
        };
    if let Some(now) = now {
        send(
            (format!("DELETE FROM {quoted} WHERE ({}) IN (", names(key)), ")"),
            (now, target),
            key,
        )?;
    }
    send(
        (format!("INSERT INTO {quoted} ({}) VALUES ", names(&every)), ""),
        (target, now.unwrap_or(&empty)),
        &every,
    )
}

/// Adds the `picked` fields of a row, as a list of literals. The client's escapes are those of SQL.
fn values(statement: &mut Vec<u8>, row: &[u8], kinds: &str, picked: &[usize]) {
    let fields = row.split(|byte| *byte == b'\t').zip(kinds.chars()).enumerate();
    let mut before = b'(';
    for (_, (field, kind)) in fields.filter(|(at, _)| picked.binary_search(at).is_ok()) {
        statement.push(std::mem::replace(&mut before, b','));
        match kind {
            _ if field == NULL => statement.extend_from_slice(b"NULL"),
            FLOAT | BITS | NUMBER => statement.extend_from_slice(field),
            _ => {
                statement.extend_from_slice(if kind == BYTES { b"_binary'" } else { b"'" });
                for part in field.split_inclusive(|byte| *byte == b'\'') {
                    statement.extend_from_slice(part);
                    statement.extend(part.last().filter(|it| **it == b'\''));
                }
                statement.push(b'\'');
            }
        }
    }
    statement.push(b')');
}

fn set_counters(out: &mut dyn Write, database: &str, changes: &[Change<'_>]) -> Result<(), Fault> {
    writeln!(out, "USE {};", quote(database))?;
    for Summary { quoted, counters, .. } in
        changes.iter().filter_map(|it| it.2).map(|it| &it.summary)
    {
        for (next, _) in counters.values() {
            writeln!(out, "ALTER TABLE {quoted} AUTO_INCREMENT = {next};")?;
        }
    }
    Ok(())
}
