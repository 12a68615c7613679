//! What a database has, with marks that tell what has changed without reading it out.

use std::collections::HashMap;

use postgres::{SimpleQueryMessage, Transaction};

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
            (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT EXISTS (SELECT FROM pg_depend
        WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
    ORDER BY nspname, relname";

const CATALOGUES: &str = "
    SELECT oid::regclass::text FROM pg_class
    WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r' AND NOT relisshared
        AND has_table_privilege(oid, 'SELECT') AND relname !~ '^pg_(statistic$|largeobject)'
    ORDER BY 1";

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
        let mut queries =
            vec!["SELECT oid, 0 FROM pg_database WHERE datname = current_database()".into()];
        for row in db.query(CATALOGUES, &[])? {
            queries.push(format!("{ROWS} {}", row.try_get::<_, &str>(0)?));
        }
        let mark = mark_of(format!("{:?}", answers(db, &queries)?));
        let (rows, mut names) = (db.query(RELATIONS, &[])?, HashMap::<u32, String>::new());
        queries.clear();
        for row in &rows {
            names.insert(row.try_get(0)?, kept_as(row.try_get(1)?, row.try_get(2)?));
            let quoted: &str = row.try_get(4)?;
            queries.push(match row.try_get(3)? {
                "r" => format!("{ROWS} {quoted}"),
                "S" => format!("SELECT last_value, is_called FROM {quoted}"),
                _ => continue,
            });
        }
        let (mut states, mut relations) = (answers(db, &queries)?.into_iter(), Vec::new());
        for row in &rows {
            let mut state = || states.next().unwrap_or_default();
            let kind = match (row.try_get(3)?, row.try_get(5)?) {
                ("r", _) => {
                    Kind::Table(mark_of(format!("{:?}{}", state(), row.try_get::<_, &str>(8)?)))
                }
                ("S", _) => {
                    let [value, is_used] = state();
                    Kind::Sequence((value.parse().unwrap_or(1), is_used == "t"))
                }
                ("m", true) => Kind::FilledView,
                _ => Kind::Other,
            };
            let Some(table) = names.get(&row.try_get(7)?).cloned() else { continue };
            let (schema, name, quoted) = (row.try_get(1)?, row.try_get(2)?, row.try_get(4)?);
            relations.push(Relation {
                schema,
                name,
                quoted,
                table,
                columns: row.try_get(6)?,
                kind,
            });
        }
        Ok(Self { mark, relations })
    }
}
