//! The user's documents, kept as passages in one SQLite file.

mod ingest;
mod search;

use std::fs::File;
use std::path::{Path, PathBuf};

use assize_record::{Hash, Timestamp};
use rusqlite::{Connection, Row, Transaction, TransactionBehavior};
use serde::Serialize;

use crate::{Error, database};

pub use ingest::{Guard, Ingested, Progress, Skipped, files_under};

/// The version of the tables, and of the way that documents are cut.
const FORMAT: i64 = 1;

/// `root` is the path that the user named. `key` is the digest of what is encoded for a passage,
/// so equal passages share a vector.
const TABLES: &str = "
    CREATE TABLE documents (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, root TEXT NOT NULL,
        hash BLOB NOT NULL, bytes INTEGER NOT NULL, captured INTEGER NOT NULL) STRICT;
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY,
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
        key BLOB NOT NULL, place TEXT NOT NULL, headings TEXT NOT NULL, text TEXT NOT NULL) STRICT;
    CREATE INDEX passages_by_document ON passages (document);
    CREATE INDEX passages_by_key ON passages (key);
    CREATE TABLE vectors (key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL) STRICT;";

/// The documents that were ingested. Several processes may use one library at a time.
pub struct Library {
    db: Connection,
}

/// A file in the library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Document {
    /// Its absolute path, with links resolved.
    pub path: PathBuf,
    /// The digest of its bytes when it was read.
    pub hash: Hash,
    /// Its size then.
    pub bytes: u64,
    /// How many passages it gave.
    pub passages: u64,
    /// When it was last read.
    pub captured: Timestamp,
    /// False while the file is gone or cannot be opened. No search returns it then.
    pub served: bool,
}

impl Library {
    /// Opens the library in `file`, and creates it if there is none.
    pub fn open(file: &Path) -> Result<Self, Error> {
        if let Some(folder) = file.parent() {
            std::fs::create_dir_all(folder).map_err(Error::file(folder))?;
        }
        let db = database::open(file, FORMAT, |db| {
            db.execute_batch(TABLES)?;
            search::create(db)
        })?;
        search::prepare(&db)?;
        Ok(Self { db })
    }

    /// Forgets these files, and the files in these folders. Returns how many there were.
    pub fn remove(&mut self, paths: &[PathBuf]) -> Result<u64, Error> {
        let mut removed = 0;
        for path in paths {
            for (document, _) in self.under(&ingest::resolve(path))? {
                removed += self.forget(&document)?;
            }
        }
        self.collect()?;
        Ok(removed)
    }

    /// Whether it holds no document.
    pub fn is_empty(&self) -> Result<bool, Error> {
        Ok(!self.db.prepare("SELECT 1 FROM documents")?.exists([])?)
    }

    /// Every document, by path.
    pub fn documents(&self) -> Result<Vec<Document>, Error> {
        let mut query = self.db.prepare(
            "SELECT path, hash, bytes, captured,
                    (SELECT count(*) FROM passages WHERE document = documents.id)
             FROM documents ORDER BY path",
        )?;
        let documents = query.query_map([], |row| {
            let path: String = row.get(0)?;
            Ok(Document {
                served: is_served(&path),
                path: path.into(),
                hash: Hash(row.get(1)?),
                bytes: row.get(2)?,
                captured: time(row, 3)?,
                passages: row.get(4)?,
            })
        })?;
        Ok(documents.collect::<Result<_, _>>()?)
    }

    /// The documents at or below `path`, each with the path by which it was named.
    fn under(&self, path: &Path) -> Result<Vec<(String, String)>, Error> {
        // `0` is the character after `/`.
        let mut query = self.db.prepare_cached(
            "SELECT path, root FROM documents WHERE path = ?1 OR (path > ?1 || '/' AND path < ?1 || '0')",
        )?;
        let path = path.to_string_lossy();
        let rows = query.query_map([path.trim_end_matches('/')], |row| row.try_into())?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn forget(&self, path: &str) -> Result<u64, Error> {
        Ok(self.db.execute("DELETE FROM documents WHERE path = ?", [path])? as u64)
    }

    /// Drops the vectors that no passage has any more.
    fn collect(&self) -> Result<(), Error> {
        self.db.execute("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM passages)", [])?;
        Ok(())
    }

    fn write(&mut self) -> Result<Transaction<'_>, Error> {
        Ok(self.db.transaction_with_behavior(TransactionBehavior::Immediate)?)
    }
}

fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    let second = row.get(column)?;
    Timestamp::from_second(second)
        .map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, second))
}

fn is_served(path: &str) -> bool {
    Path::new(path).is_file() && File::open(path).is_ok()
}

/// What is encoded and matched for a passage.
fn ranked_text(headings: &str, text: &str) -> String {
    if headings.is_empty() { text.into() } else { format!("{headings}\n{text}") }
}

#[cfg(test)]
mod tests;
