//! The tables of the store's database, and their upgrade.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::error::{At, Error};
use crate::system;

pub(crate) const FILE: &str = "objects.db";

const FORMAT: u32 = 3;
/// Small pages waste less beside small objects.
const FIRST_TABLES: &str = "
    PRAGMA page_size = 2048;
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    CREATE TABLE objects (hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);
    CREATE TABLE snapshots (id BLOB PRIMARY KEY, taken INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE folders (path BLOB PRIMARY KEY, tree BLOB NOT NULL, seen INTEGER NOT NULL,
        glance BLOB) WITHOUT ROWID;";
/// Earlier listings must not be used again: they lack extended attributes, and those of format 1
/// take a SQLite database for an ordinary file. `timeline` describes the last four tables.
const TO_FORMAT_3: &str = "
    BEGIN IMMEDIATE;
    DELETE FROM folders;
    CREATE TABLE IF NOT EXISTS shares (workspace BLOB PRIMARY KEY, bytes INTEGER) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS pins (workspace BLOB, snapshot BLOB,
        PRIMARY KEY (workspace, snapshot)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS workspaces (path BLOB PRIMARY KEY, identity BLOB, head BLOB,
        began INTEGER) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS moves (former BLOB, inode INTEGER, path BLOB);
    CREATE TABLE IF NOT EXISTS steps (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace BLOB,
        before BLOB, after BLOB, time INTEGER);
    CREATE TABLE IF NOT EXISTS versions (step INTEGER, place BLOB, kind INTEGER, action BLOB,
        session BLOB, PRIMARY KEY (step, place)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS versions_by_place ON versions (place);
    CREATE INDEX IF NOT EXISTS unclaimed ON versions (step) WHERE action IS NULL AND kind > 0;
    PRAGMA user_version = 3;
    COMMIT;";
/// Makes the database under another name first, so that no process sees half of it.
pub(super) fn create(path: &Path) -> Result<(), Error> {
    if path.exists() {
        return Ok(());
    }
    let (draft, db) = draft(path)?;
    finish(db, &draft, path)
}

pub(crate) fn draft(path: &Path) -> Result<(PathBuf, Connection), Error> {
    let draft = path.with_extension("new");
    File::options().create(true).write(true).truncate(true).mode(0o600).open(&draft).at(&draft)?;
    let db = Connection::open(&draft)?;
    ["PRAGMA synchronous = OFF", FIRST_TABLES, TO_FORMAT_3]
        .into_iter()
        .try_for_each(|sql| db.execute_batch(sql))?;
    Ok((draft, db))
}

pub(crate) fn finish(db: Connection, draft: &Path, path: &Path) -> Result<(), Error> {
    db.close().map_err(|(_, error)| error)?;
    system::sync(draft)?;
    fs::rename(draft, path).at(path)?;
    path.ancestors().skip(1).take(2).try_for_each(system::sync)
}

pub(super) fn upgrade(db: &Connection) -> Result<(), Error> {
    match db.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))? {
        FORMAT => Ok(()),
        0 => Err(Error::Corrupt("its database is empty".into())),
        1..FORMAT => Ok(db.execute_batch(TO_FORMAT_3)?),
        newer => Err(Error::Newer(newer)),
    }
}
