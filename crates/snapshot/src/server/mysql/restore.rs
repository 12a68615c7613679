//! Writes a database. Rows go in one transaction, and where a table has a key only those that differ.
//! Definitions cannot be rolled back, so it first tries whether it may make them, and after a failure
//! puts them back itself.

use std::collections::BTreeSet;
use std::io::Write;

use super::script::{Change, HAS_CHANGED, Script, definitions, remakes};
use super::{Mysql, quote};
use crate::Error;
use crate::server::image::{Definition, Image, Summary, mark_of};
use crate::server::rows::Rows;
use crate::server::{Client, Engine, Fault, Rewrite, Rewritten, Work};

const PROBE: &str = "assize_probe";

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
    let limit = mysql.ask("SELECT @@max_allowed_packet")?.trim().parse().unwrap_or(usize::MAX);
    let mark = mysql.mark()?.map(mark_of);
    let is_current = |it: &&Image| mark == Some(it.catalogue.mark);
    let read = |now| mysql.read(database, now, work);
    let found = now.filter(is_current).cloned().map(Ok).or_else(|| now.map(read)).transpose()?;
    work.objects.flush()?;
    let written = rewrite.rebased(found, rows, work)?;
    let Rewritten { found, target } = &written;
    let run = |mysql: &Mysql, now: Option<&Image>, target: Option<&Image>| {
        mysql
            .run(work, |out| Script { out, rows, limit }.write(Rewrite { database, now, target }))
            .map(drop)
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
        (_, Fault::Said(cause)) if cause.starts_with(HAS_CHANGED) => {
            Err(Fault::Changed("a table with no key".into()))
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
