//! The user's documents, kept as passages in one SQLite file.

mod files;
mod ingest;
mod search;

use std::fs::File;
use std::path::{Path, PathBuf};

use assize_record::{Hash, Timestamp};
use rusqlite::{Connection, Row, Transaction, TransactionBehavior};
use serde::Serialize;

use crate::{Error, database};

pub use files::{read_file, stamp};
pub use ingest::{Guard, Ingested, Progress, Skipped, files_under};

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

/// Format 2. A document is on the shelf of each project that ingested it, or on the one named ''
/// for all. One from format 1 is on none, so all see it, and is to be `recut` under its headings.
const PROJECTS: &str = "
ALTER TABLE documents ADD stamp BLOB;
ALTER TABLE documents ADD recut INTEGER NOT NULL DEFAULT 1;
CREATE TABLE shelves (path TEXT, project TEXT, PRIMARY KEY (path, project)) STRICT, WITHOUT ROWID;";

/// Whether a document is for all.
const FOR_ALL: &str =
    "(SELECT coalesce(min(project), '') = '' FROM shelves WHERE shelves.path = documents.path)";

/// Whether the project `:project` sees a document: one for all, one of a project that it lies in, or
/// one that lies in it.
fn visible() -> String {
    format!(
        "(:project = '' OR {FOR_ALL} OR instr(documents.path, :project || '/') = 1 OR EXISTS (
            SELECT 1 FROM shelves WHERE shelves.path = documents.path
            AND instr(:project || '/', project || '/') = 1))"
    )
}

/// The documents that were ingested. Several processes may use one library at a time.
pub struct Library {
    db: Connection,
    /// Whose documents it sees and takes in. Empty for all.
    project: String,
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
    /// The projects that ingested it. Empty if it is for all.
    pub projects: Vec<String>,
}

impl Library {
    /// Opens the library in `file`, and creates it if there is none.
    pub fn open(file: &Path) -> Result<Self, Error> {
        if let Some(folder) = file.parent() {
            std::fs::create_dir_all(folder).map_err(Error::file(folder))?;
        }
        let db = database::open(file, &[PROJECTS], |db| {
            db.execute_batch(TABLES)?;
            search::create(db)
        })?;
        search::prepare(&db)?;
        Ok(Self { db, project: String::new() })
    }

    /// The same, as one project has it.
    pub fn of_project(self, project: &str) -> Self {
        Self { project: project.into(), ..self }
    }

    /// The documents that have a passage with this very text.
    pub fn holding(&self, text: &str) -> Result<Vec<String>, Error> {
        let sql = format!(
            "SELECT DISTINCT path FROM passages JOIN documents ON documents.id = document
             WHERE {} AND text = :text",
            visible()
        );
        let mut query = self.db.prepare(&sql)?;
        let paths = query.query_map((&self.project, text), |row| row.get(0))?;
        Ok(paths.collect::<Result<_, _>>()?)
    }

    /// Forgets these files, and the files in these folders. Returns how many there were. One that this
    /// project shares with others stays theirs.
    pub fn remove(&mut self, paths: &[PathBuf]) -> Result<u64, Error> {
        let mut removed = 0;
        for path in paths {
            for (document, _) in self.under(&ingest::resolve(path))? {
                let own = "DELETE FROM shelves WHERE path = ?1 AND project = ?2 AND EXISTS (
                    SELECT 1 FROM shelves WHERE path = ?1 AND project != ?2) AND NOT EXISTS (
                    SELECT 1 FROM shelves WHERE path = ?1 AND project = '')";
                if self.db.execute(own, [&document, &self.project])? == 0 {
                    self.forget(&document)?;
                }
                removed += 1;
            }
        }
        self.collect()?;
        Ok(removed)
    }

    /// Whether it holds no document.
    pub fn is_empty(&self) -> Result<bool, Error> {
        let sql = format!("SELECT 1 FROM documents WHERE {}", visible());
        Ok(!self.db.prepare(&sql)?.exists([&self.project])?)
    }

    /// Every document, by path.
    pub fn documents(&self) -> Result<Vec<Document>, Error> {
        let mut query = self.db.prepare(&format!(
            "SELECT path, hash, bytes, captured,
                (SELECT count(*) FROM passages WHERE document = documents.id),
                (SELECT json_group_array(project) FROM shelves
                    WHERE shelves.path = documents.path AND NOT {FOR_ALL})
             FROM documents WHERE {} ORDER BY path",
            visible()
        ))?;
        let documents = query.query_map([&self.project], |row| {
            let path: String = row.get(0)?;
            Ok(Document {
                served: is_served(&path),
                path: path.into(),
                hash: Hash(row.get(1)?),
                bytes: row.get(2)?,
                captured: time(row, 3)?,
                passages: row.get(4)?,
                projects: serde_json::from_str(row.get_ref(5)?.as_str()?).unwrap_or_default(),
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
        self.db.execute("DELETE FROM shelves WHERE path = ?", [path])?;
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
