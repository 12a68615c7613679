//! Writes a database in one transaction. A table whose rows differ is filled anew. An object whose
//! definition differs is dropped and made again, and so is each that depends on it. `pg_dump` gives every
//! name in full, so an object depends on another only if its text has that name.

use std::collections::BTreeSet;
use std::io::Write;

use postgres::Transaction;

use super::survey::{Relation, Survey, in_full};
use super::{copied, read_rows, schema};
use crate::server::image::{Definition, Image, Table};
use crate::server::rows::{self, Rows};
use crate::server::{Engine, Fault, Rewrite, Rewritten, Work};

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

/// What is altered and not made anew, since others' objects lie in it.
const STANDING: &[&str] = &["schema ", "extension ", "default acl "];
const FOREIGN_KEY: &str = "FK CONSTRAINT ";

fn is_standing(table: &str) -> bool {
    STANDING.iter().any(|kind| table.starts_with(kind))
}

fn has_rows(table: &&Table) -> bool {
    !table.summary.quoted.is_empty()
}

/// Whether a definition has the full name of one of these objects. What a function does once it is
/// called binds it to nothing.
fn mentions(definition: &Definition, objects: &BTreeSet<&str>) -> bool {
    let is_code = ["FUNCTION ", "PROCEDURE "].iter().any(|it| definition.key.starts_with(it));
    let text = definition
        .text
        .split_once("\n    AS ")
        .filter(|_| is_code)
        .map_or(&*definition.text, |it| it.0);
    objects.iter().any(|name| {
        let mut rests = text.match_indices(name).filter_map(|(at, _)| text.get(at + name.len()..));
        rests.any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
    })
}

/// The tables that must be made anew, and the full names of their objects.
fn to_remake<'a>(now: &'a Image, target: &'a Image) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
    let definitions = |it: Option<&'a Table>| it.map(|it| &it.summary.definitions);
    let changes =
        now.differences(target).into_iter().filter(|it| definitions(it.1) != definitions(it.2));
    let mut remade = BTreeSet::from_iter(changes.map(|it| it.0));
    let tables = now.tables.iter().chain(&target.tables).filter(|it| !is_standing(it.0));
    let all = Vec::from_iter(
        tables.flat_map(|(name, it)| it.summary.definitions.iter().map(move |it| (&**name, it))),
    );
    let names = |definition: &'a Definition| {
        Some(definition.object.as_ref()?.1.split('(').next()?).filter(|it| it.contains('.'))
    };
    loop {
        let own = || all.iter().filter(|it| remade.contains(it.0));
        let mut objects = BTreeSet::from_iter(own().filter_map(|it| names(it.1)));
        let tables =
            remade.iter().flat_map(|name| [now, target].map(|it| it.tables.get(*name))).flatten();
        objects.extend(tables.flat_map(|it| it.summary.counters.keys()).map(String::as_str));
        // A partition's indexes are its parent's, so the two are made together.
        let attached = Vec::from_iter(own().filter(|it| it.1.key.starts_with("TABLE ATTACH ")));
        let is_parent = |it: &'a Definition| {
            names(it)
                .is_some_and(|name| attached.iter().any(|part| mentions(part.1, &[name].into())))
        };
        let depends = |it: &'a Definition| {
            !it.key.starts_with(FOREIGN_KEY) && (mentions(it, &objects) || is_parent(it))
        };
        let more = Vec::from_iter(
            all.iter().filter(|it| !remade.contains(it.0) && depends(it.1)).map(|it| it.0),
        );
        if more.is_empty() {
            return (remade, objects);
        }
        remade.extend(more);
    }
}

pub(super) fn write(
    client: &mut postgres::Client,
    rewrite: Rewrite<'_>,
    work: Work<'_>,
) -> Result<Rewritten, Fault> {
    let (mut db, none) = (client.transaction()?, Image::default());
    db.batch_execute("SET LOCAL lock_timeout = '10s'")?;
    let (now, planned) = (rewrite.now.unwrap_or(&none), rewrite.target.unwrap_or(&none));
    let (remade, objects) = to_remake(now, planned);
    let mut touched = BTreeSet::from_iter(now.differences(planned).into_iter().map(|it| it.0));
    touched.extend(&remade);
    let quoted = |names: &BTreeSet<&str>| {
        let tables = names.iter().filter_map(|name| now.tables.get(*name)).filter(has_rows);
        Vec::from_iter(tables.map(|it| it.summary.quoted.as_str()))
    };
    db.batch_execute(&String::from_iter(
        quoted(&touched).iter().map(|it| format!("LOCK TABLE ONLY {it};")),
    ))?;

    // What has been written since the plan stays, and nothing more can be now.
    let (relations, mut found) =
        (Survey::relations(&mut db, &|it| touched.contains(it))?, now.clone());
    let (own, others): (Vec<_>, Vec<_>) =
        relations.into_iter().partition(|it| touched.contains(&*it.table));
    let mut present = schema::of(now);
    read_rows(&mut db, &own, (&mut present, now), work)?;
    found.tables.extend(present.tables.into_iter().filter(|it| touched.contains(&*it.0)));
    work.objects.flush()?;
    let written = rewrite.rebased(
        rewrite.now.map(|_| found),
        Rows { objects: work.objects, engine: Engine::Postgres },
        work,
    )?;
    let Some(target) = &written.target else { return Ok(written) };

    let is_made = |(table, it): &(&str, &Definition)| match remade.contains(table) {
        true => {
            !is_standing(table)
                || now.tables.get(*table).is_none_or(|old| !old.summary.definitions.contains(it))
        }
        false => {
            it.key.starts_with(FOREIGN_KEY) && mentions(it, &objects)
                || is_note_on_key(target, table, it, &objects)
        }
    };
    let define = |is_late| {
        String::from_iter(
            target.definitions(is_late).filter(is_made).map(|(table, it)| creation(table, it)),
        )
    };
    db.batch_execute(&clear(now, target, &remade))?;
    let (mut before, mut after) = (define(false), String::new());
    let refilled = quoted(&touched.difference(&remade).copied().collect());
    for row in in_full(&mut db, IN_THE_WAY, &[&refilled])? {
        before.extend([row.try_get(0)?, ";"]);
        after.extend([row.try_get(1)?, ";"]);
    }
    before.extend(refilled.iter().map(|name| format!("TRUNCATE ONLY {name};")));
    db.batch_execute(&before)?;
    let new = || touched.iter().filter_map(|name| target.tables.get(*name));
    let total: u64 = new().map(|it| it.bytes).sum();
    tracing::trace!(target: "progress", stage = "restoring a database", total);
    fill_all(&mut db, new().collect(), work)?;
    db.batch_execute(&(after + &define(true)))?;

    // A drop takes along what depends on it, so all else must be seen to be there still.
    let left = Survey::relations(&mut db, &|_| false)?;
    let is_left = |it: &&Relation| {
        left.iter().any(|other| (&other.quoted, &other.columns) == (&it.quoted, &it.columns))
    };
    match others.iter().find(|it| !is_left(it)) {
        Some(taken) => {
            Err(Fault::Said(format!("{} depends on what would be dropped", taken.quoted)))
        }
        None => Ok(db.commit().map(|()| written)?),
    }
}

/// Whether it is the comment on a foreign key that is made anew.
fn is_note_on_key(image: &Image, table: &str, note: &Definition, objects: &BTreeSet<&str>) -> bool {
    let own = image.tables.get(table).into_iter().flat_map(|it| &it.summary.definitions);
    note.key.starts_with("COMMENT CONSTRAINT ")
        && own.into_iter().any(|it| it.key.starts_with(FOREIGN_KEY) && mentions(it, objects))
}

/// Drops the objects of the `remade` tables, but for the schemas and extensions that `target` has too.
fn clear(now: &Image, target: &Image, remade: &BTreeSet<&str>) -> String {
    let all = Vec::from_iter(now.definitions(false).chain(now.definitions(true)));
    let goes = |table: &str| {
        remade.contains(table) && !(is_standing(table) && target.tables.contains_key(table))
    };
    let drop = |(table, definition): (&str, &Definition)| {
        let (kind, name) = definition.object.as_ref().filter(|_| goes(table))?;
        Some(format!(
            "DROP {kind} IF EXISTS {name} {};",
            if is_standing(table) { "" } else { "CASCADE" }
        ))
    };
    all.into_iter().rev().filter_map(drop).collect()
}

fn creation(table: &str, Definition { text, .. }: &Definition) -> String {
    match is_standing(table) && !text.contains("IF NOT EXISTS") {
        true => text.replacen("CREATE SCHEMA ", "CREATE SCHEMA IF NOT EXISTS ", 1) + "\n",
        false => format!("{text}\n"),
    }
}

/// A check on one table may read another, so one that refuses its rows is tried again after the rest.
fn fill_all(
    db: &mut Transaction<'_>,
    mut tables: Vec<&Table>,
    work: Work<'_>,
) -> Result<(), Fault> {
    loop {
        let (mut refused, mut fault) = (Vec::new(), None);
        for table in &tables {
            let mut attempt = db.transaction()?;
            match fill(&mut attempt, table, work) {
                Err(said @ Fault::Said(_)) => {
                    refused.push(*table);
                    fault = Some(said);
                }
                filled => filled.and_then(|()| Ok(attempt.commit()?))?,
            }
        }
        if refused.is_empty() || refused.len() == tables.len() {
            return fault.map_or(Ok(()), Err);
        }
        tables = refused;
    }
}

fn fill(db: &mut Transaction<'_>, table: &Table, work: Work<'_>) -> Result<(), Fault> {
    if table.summary.count > 0 {
        let mut copy = db.copy_in(&format!("COPY {} FROM STDIN", copied(&table.summary)))?;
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
