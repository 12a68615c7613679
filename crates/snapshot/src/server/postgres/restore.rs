//! Writes a database in one transaction. Where only rows differ, just those tables are filled anew.
//! Otherwise all is dropped and made again, since any object may depend on any other.

use std::io::Write;

use postgres::Transaction;

use super::survey::{Kind, Survey};
use crate::server::image::{Definition, Image, Table, is_redefined};
use crate::server::{Fault, Rewrite, Work, rows};

/// For each foreign key and trigger that would stand in the way of filling some tables: the statement
/// that takes it away, and the one that brings it back. Neither needs a superuser.
const IN_THE_WAY: &str = "
    WITH own AS (SELECT unnest($1::text[])::regclass AS id),
    whole AS (SELECT id FROM own UNION SELECT pg_partition_ancestors(id) FROM own)
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %1$s ADD CONSTRAINT %2$I %3$s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L',
            conrelid::regclass, conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint'))
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        AND (conrelid IN (TABLE whole) OR confrelid IN (TABLE whole))
    UNION ALL
    SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),
        format('ALTER TABLE %s ENABLE %s TRIGGER %I', tgrelid::regclass,
            CASE tgenabled WHEN 'A' THEN 'ALWAYS' END, tgname)
    FROM pg_trigger WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') AND tgrelid IN (TABLE own)";

/// What stays where both states have it: it may be another user's, and others' objects lie in it.
const STANDING: &[&str] = &["schema ", "extension ", "default acl "];

fn has_rows(table: &&Table) -> bool {
    !table.summary.quoted.is_empty()
}

pub(super) fn write(
    client: &mut postgres::Client,
    Rewrite { now, target, checks, .. }: Rewrite<'_>,
    work: Work<'_>,
) -> Result<(), Fault> {
    let (mut db, none) = (client.transaction()?, Image::default());
    db.batch_execute("SET LOCAL lock_timeout = '10s'")?;
    let changes = now.unwrap_or(&none).differences(target.unwrap_or(&none));
    let is_whole = changes.iter().any(|(_, now, target)| is_redefined(*now, *target));
    let is_touched = |name: &str| is_whole || changes.iter().any(|it| it.0 == name);
    let touched = |image: &'_ Image| {
        let tables = image.tables.iter().filter(|(name, _)| is_touched(name));
        Vec::from_iter(tables.map(|(_, table)| table.clone()))
    };
    let old = touched(now.unwrap_or(&none));
    let names = Vec::from_iter(old.iter().filter(has_rows).map(|it| it.summary.quoted.as_str()));
    if !names.is_empty() {
        db.batch_execute(&format!("LOCK TABLE {}", names.join(", ")))?;
    }
    if let Some(now) = now.filter(|_| checks) {
        let survey = Survey::take(&mut db)?;
        let is_changed = |table: &str, mark| now.tables.get(table).is_none_or(|it| it.mark != mark);
        let mut tables = survey.relations.iter().filter(|it| is_touched(&it.table));
        let changed =
            tables.find(|it| matches!(it.kind, Kind::Table(mark) if is_changed(&it.table, mark)));
        match changed {
            Some(relation) => return Err(Fault::Changed(relation.table.clone())),
            None if is_whole && survey.mark != now.catalogue.mark => {
                return Err(Fault::Changed("its schema".into()));
            }
            None => {}
        }
    }
    let Some(target) = target else { return Ok(()) };
    let (now, new) = (now.unwrap_or(&none), touched(target));
    let (before, after) = match is_whole {
        true => (clear(now, target) + &define(now, target, false), define(now, target, true)),
        false => {
            let (mut before, mut after) = (String::new(), String::new());
            for row in db.query(IN_THE_WAY, &[&names])? {
                before.extend([row.try_get(0)?, ";"]);
                after.extend([row.try_get(1)?, ";"]);
            }
            before.extend(names.iter().map(|name| format!("TRUNCATE ONLY {name};")));
            (before, after)
        }
    };
    db.batch_execute(&before)?;
    let total: u64 = new.iter().map(|it| it.bytes).sum();
    tracing::trace!(target: "progress", stage = "restoring a database", total);
    new.iter().try_for_each(|table| fill(&mut db, table, work))?;
    db.batch_execute(&after)?;
    Ok(db.commit()?)
}

fn is_standing(table: &str) -> bool {
    STANDING.iter().any(|kind| table.starts_with(kind))
}

/// Drops what `now` has, but for the schemas and extensions that `target` has too.
fn clear(now: &Image, target: &Image) -> String {
    let stays = |line: &&str| {
        let words = line.strip_prefix("DROP ").and_then(|it| it.split_once(" IF EXISTS "));
        words.is_some_and(|(kind, name)| {
            let table = format!("{} {}", kind.to_lowercase(), name.trim_matches([';', '"']));
            is_standing(&table) && (target.tables.contains_key(&table) || table == "schema public")
        })
    };
    String::from_iter(now.catalogue.clear.lines().filter(|it| !stays(it)).flat_map(|it| [it, "\n"]))
}

fn define(now: &Image, target: &Image, is_late: bool) -> String {
    let is_there = |(table, definition): &(&str, &Definition)| {
        let own = now.tables.get(*table).filter(|_| is_standing(table));
        own.is_some_and(|it| it.summary.definitions.contains(definition))
    };
    let text = |(table, definition): (&str, &Definition)| match is_standing(table) {
        true if !definition.text.contains("IF NOT EXISTS") => {
            definition.text.replacen("CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS ", 1) + "\n"
        }
        _ => format!("{}\n", definition.text),
    };
    target.definitions(is_late).filter(|it| !is_there(it)).map(text).collect()
}

fn fill(db: &mut Transaction<'_>, table: &Table, work: Work<'_>) -> Result<(), Fault> {
    if table.summary.count > 0 {
        let mut copy = db.copy_in(&table.summary.load)?;
        rows::stream::<Fault>(work.objects, table, |piece| {
            tracing::trace!(target: "progress", step = piece.len());
            Ok(copy.write_all(piece)?)
        })?;
        copy.finish()?;
    }
    for (sequence, (value, is_used)) in &table.summary.counters {
        // After a restart the sequence is this transaction's own, so that a rollback undoes `setval` too.
        db.batch_execute(&format!("ALTER SEQUENCE {sequence} RESTART"))?;
        db.execute("SELECT setval($1::text::regclass, $2, $3)", &[sequence, value, is_used])?;
    }
    Ok(())
}
