//! The tables of the store's database: making them, upgrading them, and making them anew from a
//! database that is damaged.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_record::Hash;
use rusqlite::{Connection, OptionalExtension, params};

use super::objects::{Objects, unpack};
use crate::error::{At, Error};
use crate::{Store, database, system};

pub(super) const FILE: &str = "objects.db";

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
/// What a repair carries over beside the objects.
const SALVAGED: [&str; 7] =
    ["snapshots", "shares", "pins", "workspaces", "moves", "steps", "versions"];
/// After this many objects in a row that cannot be read, there are taken to be no more.
const MOST_UNREADABLE: u32 = 100_000;

/// Makes the database under another name first, so that no process sees half of it.
pub(super) fn create(path: &Path) -> Result<(), Error> {
    if path.exists() {
        return Ok(());
    }
    let (draft, db) = draft(path)?;
    finish(db, &draft, path)
}

fn draft(path: &Path) -> Result<(PathBuf, Connection), Error> {
    let draft = path.with_extension("new");
    File::options().create(true).write(true).truncate(true).mode(0o600).open(&draft).at(&draft)?;
    let db = Connection::open(&draft)?;
    ["PRAGMA synchronous = OFF", FIRST_TABLES, TO_FORMAT_3]
        .into_iter()
        .try_for_each(|sql| db.execute_batch(sql))?;
    Ok((draft, db))
}

fn finish(db: Connection, draft: &Path, path: &Path) -> Result<(), Error> {
    db.close().map_err(|(_, error)| error)?;
    system::sync(draft)?;
    fs::rename(draft, path).at(path)?;
    path.ancestors().skip(1).take(2).try_for_each(system::sync)
}

pub(super) fn upgrade(db: &Connection) -> Result<(), Error> {
    match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
        FORMAT => Ok(()),
        0 => Err(Error::Corrupt("its database is empty".into())),
        1..FORMAT => Ok(db.execute_batch(TO_FORMAT_3)?),
        newer => Err(Error::Newer(newer)),
    }
}

/// What a repair did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repaired {
    /// Where the damaged database now lies.
    pub set_aside: PathBuf,
    /// The snapshots that it saved. They may lack some files.
    pub snapshots: u64,
}

impl Store {
    /// What is wrong with the store, if anything is. It reads every object.
    pub fn damage(&self) -> Result<Option<String>, Error> {
        let check = |db: &Connection| {
            let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            let mut all = db.prepare("SELECT hash, bytes FROM objects")?;
            let all =
                all.query_map([], |row| Ok(unpack(Hash(row.get(0)?), row.get(1)?).is_some()))?;
            let spoilt = all.filter(|is_sound| !matches!(is_sound, Ok(true))).count();
            Ok(match spoilt {
                _ if verdict != "ok" => Some("its database is malformed".into()),
                0 => None,
                _ => Some(format!("{spoilt} of its objects do not fit their hash")),
            })
        };
        match Objects::open(&self.folder, None).and_then(|objects| objects.query(check)) {
            Err(Error::Corrupt(damage)) => Ok(Some(damage)),
            checked => checked,
        }
    }

    /// Makes the database anew from all that can still be read of it.
    pub fn repair(&self) -> Result<Repaired, Error> {
        let _alone = system::lock(&self.sweep_lock(), File::try_lock, None)?;
        let _unmade = system::lock(&self.folder.join("create.lock"), File::try_lock, None)?;
        let path = self.folder.join(FILE);
        let (draft, new) = draft(&path)?;
        let snapshots = salvage(&Connection::open(&path)?, &new)?;
        let set_aside =
            path.with_extension(format!("damaged-{}", system::nanos(SystemTime::now())));
        for suffix in database::SIDES.into_iter().chain([""]) {
            match fs::rename(database::side(&path, suffix), database::side(&set_aside, suffix)) {
                Err(error) if system::is_missing(&error) => {}
                renamed => renamed.at(&path)?,
            }
        }
        finish(new, &draft, &path).map(|()| Repaired { set_aside, snapshots })
    }
}

/// Gives the number of snapshots that were saved. Only a failure to write is an error.
fn salvage(old: &Connection, new: &Connection) -> Result<u64, Error> {
    // With this, SQLite reads a file that is shorter than its header says.
    let _ = old.execute_batch("PRAGMA writable_schema = ON");
    let new = new.unchecked_transaction()?;
    let (mut next, mut unreadable) = (0_i64, 0);
    let sql = "SELECT rowid, hash, bytes FROM objects WHERE rowid >= ? ORDER BY rowid LIMIT 1";
    while let (Ok(mut read), ..MOST_UNREADABLE) = (old.prepare_cached(sql), unreadable) {
        let row = |row: &rusqlite::Row| Ok((row.get(0)?, Hash(row.get(1)?), row.get(2)?));
        match read.query_row::<(i64, Hash, Vec<u8>), _, _>([next], row).optional() {
            Ok(None) => break,
            Ok(Some((number, hash, bytes))) => {
                (next, unreadable) = (number.max(next) + 1, 0);
                if unpack(hash, bytes.clone()).is_some() {
                    new.execute("REPLACE INTO objects VALUES (?, ?)", params![hash.0, bytes])?;
                }
            }
            Err(_) => (next, unreadable) = (next + 1, unreadable + 1),
        }
    }
    for table in SALVAGED {
        let Ok(mut read) = old.prepare(&format!("SELECT * FROM {table}")) else { continue };
        let width = read.column_count();
        let write =
            format!("INSERT OR IGNORE INTO {table} VALUES ({})", vec!["?"; width].join(","));
        let values = |row: &rusqlite::Row| (0..width).map(|at| row.get(at)).collect();
        for row in read.query_map([], values).into_iter().flatten().map_while(Result::ok) {
            new.execute(&write, rusqlite::params_from_iter::<Vec<rusqlite::types::Value>>(row))?;
        }
    }
    new.execute("DELETE FROM snapshots WHERE id NOT IN (SELECT hash FROM objects)", [])?;
    let saved: i64 = new.query_row("SELECT count(*) FROM snapshots", [], |row| row.get(0))?;
    Ok(new.commit().map(|()| saved.unsigned_abs())?)
}
