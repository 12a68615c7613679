//! What a database has, with marks that tell what has changed without reading it out.

use std::collections::HashMap;

use postgres::types::ToSql;
use postgres::{Row, SimpleQueryMessage, Transaction};

use crate::server::image::mark_of;
use crate::server::{Fault, part};

/// Each relation but an extension's, with the table that it belongs to, and what beside its rows decides
/// how those are printed.
const RELATIONS: &str = "
    SELECT c.oid, nspname::text, relname::text, relkind::text, c.oid::regclass::text, relispopulated,
        ARRAY(SELECT quote_ident(attname) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            ORDER BY attnum),
        coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = c.oid),
            (SELECT refobjid FROM pg_depend WHERE relkind = 'S' AND deptype IN ('a', 'i')
                AND (classid, objid, refclassid) = ('pg_class'::regclass, c.oid, 'pg_class'::regclass)
                LIMIT 1),
            c.oid),
        concat_ws(' ', c.oid, relfilenode, (SELECT sum(xmin::text::int8) FROM pg_enum),
            (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid),
            (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid >= 16384 AND EXISTS (
                SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
                WHERE attrelid = c.oid AND atttypid >= 16384 AND typtype <> 'e'))),
        ARRAY(SELECT quote_ident(attname) FROM pg_attribute JOIN pg_index ON indrelid = attrelid
            WHERE attrelid = c.oid AND indisprimary AND attnum = ANY(indkey)),
        ARRAY(SELECT format_type(atttypid, atttypmod) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            ORDER BY attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND relkind <> 'c' AND NOT EXISTS (SELECT FROM pg_depend
        WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
    ORDER BY nspname, relname";

const CATALOGUES: &str = "
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared
        AND has_table_privilege(oid, 'SELECT') AND relname !~ '^pg_(statistic$|largeobject)'
    ORDER BY 1";

const DATABASE: &str = "SELECT oid, (SELECT setconfig FROM pg_db_role_setting
    WHERE (setdatabase, setrole) = (d.oid, 0)) FROM pg_database d WHERE datname = current_database()";

/// Each new or changed row has the id of a later transaction than the one that it replaces.
const ROWS: &str = "SELECT count(*), sum(hashint8(xmin::text::int8)) FROM ONLY";

pub(super) struct Survey {
    /// It differs once a definition has changed.
    pub mark: u64,
    pub relations: Vec<Relation>,
}

pub(super) struct Relation {
    pub schema: String,
    pub name: String,
    pub quoted: String,
    /// The name under which it is kept: for an index or a sequence, that of its table.
    pub table: String,
    pub columns: Vec<String>,
    pub types: Vec<String>,
    /// The places among them of its primary key.
    pub key: Vec<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// With the mark of its rows.
    Table(u64),
    Sequence((i64, bool)),
    /// A materialised view that has been filled.
    FilledView,
    Other,
}

/// The name under which an object is kept.
pub(super) fn kept_as(schema: &str, name: &str) -> String {
    part(&if matches!(schema, "public" | "-") { name.into() } else { format!("{schema}.{name}") })
}

/// The answer to a query that is to give each name with its schema. At other times the user's own path
/// holds, since the functions behind an index or a check may need it.
pub(super) fn in_full(
    db: &mut Transaction<'_>,
    query: &str,
    with: &[&(dyn ToSql + Sync)],
) -> Result<Vec<Row>, Fault> {
    db.batch_execute("SET search_path = ''")?;
    let rows = db.query(query, with)?;
    Ok(db.batch_execute("RESET search_path").map(|()| rows)?)
}

/// The first row of each of `queries`, as text.
fn answers(db: &mut Transaction<'_>, queries: &[String]) -> Result<Vec<[String; 2]>, Fault> {
    let rows = db.simple_query(&queries.join(";"))?.into_iter().filter_map(|it| match it {
        SimpleQueryMessage::Row(row) => {
            Some([0, 1].map(|at| row.get(at).unwrap_or_default().into()))
        }
        _ => None,
    });
    Ok(rows.collect())
}

impl Survey {
    pub fn take(db: &mut Transaction<'_>) -> Result<Self, Fault> {
        let mut queries = vec![DATABASE.into()];
        for row in db.query(CATALOGUES, &[])? {
            queries.push(format!("{ROWS} {}", row.try_get::<_, &str>(0)?));
        }
        let mark = mark_of(format!("{:?}", answers(db, &queries)?));
        Ok(Self { mark, relations: Self::relations(db, &|_| true)? })
    }

    /// All relations. Only those of the tables that are `wanted` are looked into.
    pub fn relations(
        db: &mut Transaction<'_>,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Relation>, Fault> {
        let (rows, mut names) = (in_full(db, RELATIONS, &[])?, HashMap::<u32, String>::new());
        for row in &rows {
            names.insert(row.try_get(0)?, kept_as(row.try_get(1)?, row.try_get(2)?));
        }
        let (mut relations, mut queries) = (Vec::new(), Vec::new());
        for row in &rows {
            let Some(table) = names.get(&row.try_get(7)?).cloned() else { continue };
            let (schema, name, quoted): (_, _, String) =
                (row.try_get(1)?, row.try_get(2)?, row.try_get(4)?);
            let (kind, query) = match (row.try_get(3)?, row.try_get(5)?) {
                _ if !wanted(&table) => (Kind::Other, None),
                ("r", _) => (Kind::Table(mark_of(row.try_get::<_, &str>(8)?)), Some(ROWS)),
                ("S", _) => (Kind::Sequence((1, false)), Some("SELECT last_value, is_called FROM")),
                ("m", true) => (Kind::FilledView, None),
                _ => (Kind::Other, None),
            };
            queries.extend(query.map(|query| format!("{query} {quoted}")));
            let (columns, key): (Vec<String>, Vec<String>) = (row.try_get(6)?, row.try_get(9)?);
            let own = columns.iter().enumerate().filter(|it| key.contains(it.1)).map(|it| it.0);
            // Part of a key, whose rest is generated, is none.
            let key =
                Some(Vec::from_iter(own)).filter(|it| it.len() == key.len()).unwrap_or_default();
            relations.push(Relation {
                schema,
                name,
                quoted,
                table,
                columns,
                types: row.try_get(10)?,
                key,
                kind,
            });
        }
        let asked =
            relations.iter_mut().filter(|it| matches!(it.kind, Kind::Table(_) | Kind::Sequence(_)));
        for (Relation { kind, .. }, [first, second]) in asked.zip(answers(db, &queries)?) {
            *kind = match kind {
                Kind::Table(shape) => Kind::Table(mark_of(format!("{shape} {first} {second}"))),
                _ => Kind::Sequence((first.parse().unwrap_or(1), second == "t")),
            };
        }
        Ok(relations)
    }
}
