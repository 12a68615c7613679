//! Finds damage to the store's database, and makes it anew from what can still be read.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::SystemTime;

use assize_record::Hash;
use rusqlite::{Connection, OptionalExtension, params};

use crate::error::{At, Error};
use crate::store::objects::{Objects, unpack};
use crate::store::schema::{FILE, draft, finish};
use crate::{Store, database, system};

/// What a repair carries over beside the objects.
const SALVAGED: [&str; 7] =
    ["snapshots", "shares", "pins", "workspaces", "moves", "steps", "versions"];
/// After this many objects in a row that cannot be read, there are taken to be no more.
const MOST_UNREADABLE: u32 = 100_000;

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
        match Objects::open(self, None).and_then(|objects| objects.query(check)) {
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
        // SQLite reads nothing of a file that lacks its mark.
        let file = File::options().write(true).open(&path);
        file.and_then(|it| it.write_all_at(b"SQLite format 3\0", 0)).at(&path)?;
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
