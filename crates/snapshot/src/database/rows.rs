//! How many rows each table of a stored image has.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rusqlite::OpenFlags;

use super::{Scratch, connect, write_image};
use crate::Error;
use crate::error::At;
use crate::tree::{Body, Node};
use crate::view::Reader;

/// The ordinary tables, without those in which a virtual table keeps its index.
const TABLES: &str = "SELECT name FROM pragma_table_list \
    WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'";

/// How many rows each table has. None for a database that SQLite cannot read.
pub(crate) type Counts = Option<Arc<BTreeMap<String, u64>>>;

/// None also if `node` is no database.
pub(crate) fn row_counts(reader: &Reader<'_>, node: &Node) -> Result<Counts, Error> {
    let Body::Database(image, counters) = node.body else { return Ok(None) };
    reader.store.pool.counts(image, || {
        let scratch = Scratch::new(reader.store)?;
        let (path, file) = scratch.file("counted").at(&reader.store.folder)?;
        write_image(&reader.objects, (image, counters), &file, &path)?;
        Ok(count_rows(&path))
    })
}

/// Those of the scratch file at `path`.
pub(crate) fn count_rows(path: &Path) -> Counts {
    let count = || {
        let db = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let mut tables = db.prepare(TABLES)?;
        let counted = tables.query_map([], |row| {
            let name: String = row.get(0)?;
            let all = format!("SELECT count(*) FROM \"{}\"", name.replace('"', "\"\""));
            Ok((name, db.query_row(&all, [], |row| row.get::<_, i64>(0))?.unsigned_abs()))
        })?;
        counted.collect::<rusqlite::Result<_>>()
    };
    count().ok().map(Arc::new)
}
