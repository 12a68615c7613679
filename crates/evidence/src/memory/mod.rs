//! The index by which memories are found. All of it follows from the ledger, so it can be thrown
//! away at any time. It answers with ids: what they say, and who may read it, is the ledger's word.

mod rank;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use assize_encoder::Vector;
use assize_record::{Hash, Timestamp};
use rayon::prelude::*;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};

use self::rank::Traits;
use crate::{Encode, Error, database, words};

pub use rank::Search;

/// Texts that are encoded between two writes.
const BATCH: usize = 64;
/// A search reads every vector, and mapping the file spares it a copy of each.
const MAPPED_BYTES: i64 = 1 << 30;

/// `place` orders the memories, and is the row of their `words`. Names are kept as short digests.
const TABLES: &str = "
    CREATE TABLE progress (size INTEGER NOT NULL, last BLOB NOT NULL) STRICT;
    CREATE TABLE memories (
        place INTEGER PRIMARY KEY, shelf INTEGER NOT NULL, tier INTEGER NOT NULL, until INTEGER,
        thread INTEGER NOT NULL, length INTEGER NOT NULL, asks INTEGER NOT NULL,
        dated INTEGER NOT NULL, label INTEGER, id BLOB NOT NULL UNIQUE, vector BLOB) STRICT;
    CREATE INDEX unencoded ON memories (place) WHERE vector IS NULL;";

/// One connection to the index. Several processes may use it at a time.
pub struct Index {
    db: Connection,
    /// Shared while the index is open, so that nobody discards it meanwhile.
    _lock: File,
}

/// A memory, as far as finding it goes.
pub struct Item {
    /// Its id.
    pub id: Hash,
    /// What it says.
    pub text: String,
    /// A name for those who may read it.
    pub shelf: String,
    /// Its tier.
    pub tier: u8,
    /// When it stops being found.
    pub until: Option<Timestamp>,
    /// Memories of one thread are each other's context, in the order in which they were first put.
    pub thread: String,
}

/// How much of the ledger the index holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reached {
    /// This many entries.
    pub size: u64,
    /// The last of which has this id.
    pub last: Hash,
}

/// The right to change the index, which one process has at a time.
pub struct Update<'a>(Transaction<'a>);

impl Index {
    /// Opens the index in `folder`, and creates it if there is none.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let lock = lock(folder, File::lock_shared)?;
        let db = database::open(&folder.join("index.db"), &[], |db| {
            let words =
                format!("CREATE VIRTUAL TABLE words USING fts5 (text, {})", words::TOKENIZER);
            Ok(db.execute_batch(&format!("{TABLES}{words}"))?)
        })?;
        db.pragma_update(None, "mmap_size", MAPPED_BYTES)?;
        Ok(Self { db, _lock: lock })
    }

    /// Deletes the index in `folder`, once nobody has it open.
    pub fn discard(folder: &Path) -> Result<(), Error> {
        let _lock = lock(folder, File::lock)?;
        for path in ["index.db-wal", "index.db-shm", "index.db"].map(|name| folder.join(name)) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.map_err(Error::file(&path))?,
            }
        }
        Ok(())
    }

    /// How much of the ledger it holds.
    pub fn reached(&self) -> Result<Option<Reached>, Error> {
        reached(&self.db)
    }

    /// Waits for other writers, and begins a change.
    pub fn update(&mut self) -> Result<Update<'_>, Error> {
        Ok(Update(self.db.transaction_with_behavior(TransactionBehavior::Immediate)?))
    }

    /// The text under which a memory is found.
    pub fn text(&self, id: Hash) -> Result<Option<String>, Error> {
        let sql = "SELECT text FROM memories JOIN words ON words.rowid = place WHERE id = ?";
        Ok(self.db.prepare_cached(sql)?.query_row([id.0], |row| row.get(0)).optional()?)
    }

    /// Whether it holds more than one memory.
    pub fn has_several(&self) -> Result<bool, Error> {
        Ok(self.db.prepare("SELECT 1 FROM memories LIMIT 1 OFFSET 1")?.exists([])?)
    }

    /// The newest `most` memories on these shelves that have a vector, the newest first.
    pub fn vectors(&self, shelves: &[String], most: usize) -> Result<Vec<(Hash, Vector)>, Error> {
        let shelves = Vec::from_iter(shelves.iter().map(|shelf| key(shelf).to_string())).join(",");
        let sql = format!(
            "SELECT id, vector FROM memories WHERE shelf IN ({shelves}) AND vector NOT NULL
             ORDER BY place DESC LIMIT ?"
        );
        let read = |row: &rusqlite::Row<'_>| {
            let (id, bytes) = (Hash(row.get(0)?), row.get_ref(1)?.as_blob()?);
            Ok((id, Vector::from_bytes(bytes).ok_or(rusqlite::Error::InvalidQuery)?))
        };
        Ok(self.db.prepare(&sql)?.query_map([most], read)?.collect::<Result<_, _>>()?)
    }

    /// Gives a vector to each memory that has none. Nobody waits while they are worked out.
    pub fn encode(&mut self, encoder: &dyn Encode) -> Result<(), Error> {
        let lacking = "SELECT place, text FROM memories CROSS JOIN words ON words.rowid = place
                       WHERE vector IS NULL ORDER BY place LIMIT ?";
        // The text may have been revised or erased meanwhile.
        let give = "UPDATE memories SET vector = ?3
                    WHERE place = ?1 AND (SELECT text FROM words WHERE rowid = ?1) = ?2";
        loop {
            let texts: Vec<(u64, String)> = (self.db.prepare_cached(lacking)?)
                .query_map([BATCH], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            if texts.is_empty() {
                return Ok(());
            }
            let vectors: Vec<_> =
                texts.par_iter().map(|(_, text)| encoder.vector(text)).collect::<Result<_, _>>()?;
            let Update(write) = self.update()?;
            for ((place, text), vector) in texts.iter().zip(vectors) {
                write.prepare_cached(give)?.execute((place, text, vector.to_bytes()))?;
            }
            write.commit()?;
        }
    }

    /// Leaves no byte of what was removed or replaced in any file of the index.
    pub fn scrub(&self) -> Result<(), Error> {
        self.db.execute_batch("INSERT INTO words (words) VALUES ('rebuild'); VACUUM")?;
        let busy = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY);
        match self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            false => Ok(()),
            true => Err(rusqlite::Error::SqliteFailure(busy, None).into()),
        }
    }
}

impl Update<'_> {
    /// How much of the ledger the index holds, now that no other process can add to it.
    pub fn reached(&self) -> Result<Option<Reached>, Error> {
        reached(&self.0)
    }

    /// Adds a memory at `place`, or changes it where it is.
    pub fn put(&self, place: u64, item: &Item) -> Result<(), Error> {
        let Traits { length, asks, dated, label } = Traits::of(&item.text);
        let (shelf, thread) = (key(&item.shelf), key(&item.thread));
        let until = item.until.map(Timestamp::as_second);
        let sql = "
            INSERT INTO memories VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, NULL)
            ON CONFLICT (id) DO UPDATE SET
                shelf = ?2, tier = ?3, until = ?4, length = ?6, asks = ?7, dated = ?8, label = ?9,
                vector = iif((SELECT text FROM words WHERE rowid = place) = ?11, vector, NULL)
            RETURNING place";
        let (id, tier, text) = (item.id.0, item.tier, &item.text);
        let row = (place, shelf, tier, until, thread, length, asks, dated, label, id, text);
        let place: u64 = self.0.prepare_cached(sql)?.query_row(row, |row| row.get(0))?;
        let sql = "INSERT OR REPLACE INTO words (rowid, text) VALUES (?, ?)";
        self.0.prepare_cached(sql)?.execute((place, text))?;
        Ok(())
    }

    /// Takes a memory out, if it is there.
    pub fn remove(&self, id: Hash) -> Result<(), Error> {
        let sql = "DELETE FROM words WHERE rowid = (SELECT place FROM memories WHERE id = ?)";
        self.0.prepare_cached(sql)?.execute([id.0])?;
        self.0.prepare_cached("DELETE FROM memories WHERE id = ?")?.execute([id.0])?;
        Ok(())
    }

    /// Takes every memory out.
    pub fn clear(&self) -> Result<(), Error> {
        Ok(self.0.execute_batch("DELETE FROM memories; DELETE FROM words")?)
    }

    /// Makes the change, which brings the index this far.
    pub fn commit(self, Reached { size, last }: Reached) -> Result<(), Error> {
        let sql = "INSERT OR REPLACE INTO progress (rowid, size, last) VALUES (0, ?, ?)";
        self.0.execute(sql, (size, last.0))?;
        Ok(self.0.commit()?)
    }
}

/// The same for two texts that differ only in white space, the case of the first letter, or a full
/// stop that ends the last word. Any other mark or capital may be what a command or a unit means.
pub fn gist(text: &str) -> Hash {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let unstopped = text.strip_suffix('.').filter(|rest| rest.ends_with(char::is_alphanumeric));
    let mut letters = unstopped.unwrap_or(&text).chars();
    let first = letters.next().into_iter().flat_map(char::to_lowercase);
    Hash::of(first.chain(letters).collect::<String>())
}

fn reached(db: &Connection) -> Result<Option<Reached>, Error> {
    let read = |row: &rusqlite::Row<'_>| Ok(Reached { size: row.get(0)?, last: Hash(row.get(1)?) });
    Ok(db.query_row("SELECT size, last FROM progress", [], read).optional()?)
}

fn lock(folder: &Path, take: fn(&File) -> io::Result<()>) -> Result<File, Error> {
    let path = folder.join("lock");
    let file = File::create(&path).map_err(Error::file(&path))?;
    take(&file).map_err(Error::file(&path))?;
    Ok(file)
}

/// A name as a number, which is quicker to scan.
fn key(name: &str) -> i64 {
    i64::from_le_bytes(Hash::of(name).0.first_chunk().copied().unwrap_or_default())
}
