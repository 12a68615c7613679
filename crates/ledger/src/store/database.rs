//! The SQLite file: its tables, and settings for processes that live a few milliseconds.

use std::fs;

use assize_record::FORMAT;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::PATIENCE;
use super::home::{self, Home};
use crate::Error;

/// The tables, by name. `hashes` holds the roots of the perfect subtrees that end with the entry,
/// its id first.
const SCHEMA: &str = "\
CREATE TABLE attachments (seq INTEGER NOT NULL, name TEXT NOT NULL, erased_by INTEGER, \
    salt TEXT, text TEXT, PRIMARY KEY (seq, name)) STRICT;
CREATE TABLE entries (seq INTEGER PRIMARY KEY, hashes BLOB NOT NULL, entry TEXT NOT NULL) STRICT;
CREATE TABLE lookup (term TEXT, kind TEXT, seq INTEGER, PRIMARY KEY (term, kind, seq)) \
    STRICT, WITHOUT ROWID;
";

/// A process that finds no other has to read the whole write-ahead log, and emptying it costs
/// three more fsyncs. This size balances the two.
const WAL_BYTES: u64 = 512 * 1024;

/// Opens a database that is complete.
pub(super) fn open(home: &Home) -> Result<Connection, Error> {
    let path = home.database();
    if !path.try_exists().map_err(Error::file(&path))? {
        return Err(Error::at(0, "ledger.db is missing"));
    }
    let db = connect(home)?;
    match version(&db)? {
        ..=0 => Err(Error::at(0, "ledger.db holds no ledger")),
        version if version > FORMAT.into() => Err(Error::Newer(version.unsigned_abs())),
        _ => Ok(db),
    }
}

/// Unless they exist, makes the tables and lets `fill` write to them, all or nothing.
pub(super) fn create(
    home: &Home,
    fill: impl FnOnce(&Connection) -> Result<(), Error>,
) -> Result<Connection, Error> {
    // SQLite gives its other files the mode of this one.
    home::open_private(&home.database())?;
    let db = connect(home)?;
    if version(&db)? == 0 {
        db.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = db.unchecked_transaction()?;
        db.execute_batch(SCHEMA)?;
        db.pragma_update(None, "user_version", FORMAT)?;
        fill(&db)?;
        transaction.commit()?;
    }
    copy_wal(&db)?;
    Ok(db)
}

/// Refuses tables that were dropped, added or altered.
pub(super) fn check_schema(db: &Connection) -> Result<(), Error> {
    let sql = "SELECT group_concat(sql || ';' || char(10), '' ORDER BY name) FROM sqlite_schema \
               WHERE name NOT GLOB 'sqlite_*'";
    match db.query_row(sql, [], |row| row.get::<_, Option<String>>(0))? {
        Some(schema) if schema == SCHEMA => Ok(()),
        _ => Err(Error::fault("the tables of ledger.db were changed")),
    }
}

/// Keeps the write-ahead log short. It must come before a write: SQLite starts the log afresh only
/// at a write, and forgets that it may when the last process exits.
pub(super) fn trim_wal(db: &Connection, home: &Home) -> Result<(), Error> {
    if fs::metadata(home.wal()).is_ok_and(|wal| wal.len() > WAL_BYTES) {
        copy_wal(db)?;
    }
    Ok(())
}

fn copy_wal(db: &Connection) -> Result<(), Error> {
    Ok(db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?)
}

fn connect(home: &Home) -> Result<Connection, Error> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(home.database(), flags)?;
    db.busy_timeout(PATIENCE)?;
    // By default every short process would create the log, copy it and delete it again.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A trigger that someone planted could drop a row as it is written.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    db.pragma_update(None, "synchronous", "FULL")?;
    db.pragma_update(None, "fullfsync", true)?;
    db.pragma_update(None, "wal_autocheckpoint", 0)?;
    // A log that starts afresh shrinks to this, so only a full one is larger.
    db.pragma_update(None, "journal_size_limit", WAL_BYTES)?;
    Ok(db)
}

fn version(db: &Connection) -> Result<i64, Error> {
    Ok(db.pragma_query_value(None, "user_version", |row| row.get(0))?)
}
