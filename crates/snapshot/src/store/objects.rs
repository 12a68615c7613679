//! The store's database: objects by hash, the live snapshots, and each folder's last listing.
//!
//! An object is either data or a list of the hashes of data, and its hash covers a first byte that
//! says which. Files are cut at fixed offsets, so a log that grows adds only its new end.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use assize_record::Hash;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use crate::error::{At, Error};
use crate::system;
use crate::tree::{Glance, Tree};

/// The size of the pieces of a file.
pub(crate) const PIECE: u64 = 128 << 10;
/// New objects are written once this many bytes of them wait in memory.
const BATCH: usize = 4 << 20;
/// Each process that opens the database reads its whole log, so the log is kept this short.
const LOG_BYTES: u64 = 256 << 10;

const DATA: u8 = 0;
const LIST: u8 = 1;

const FORMAT: u32 = 2;
/// Format 1 took a SQLite database for an ordinary file, so its listings must not be used again.
const UPGRADE: &str = "BEGIN IMMEDIATE; DELETE FROM folders; PRAGMA user_version = 2; COMMIT";
const SCHEMA: &str = "
    PRAGMA auto_vacuum = FULL;
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE objects (hash BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);
    CREATE TABLE snapshots (id BLOB PRIMARY KEY, taken INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE folders (path BLOB PRIMARY KEY, tree BLOB NOT NULL, seen INTEGER NOT NULL,
        glance BLOB) WITHOUT ROWID;
    PRAGMA user_version = 2;
    COMMIT;";

/// A folder as it was last seen. All that its tree names is in the store, so a file whose status
/// still fits needs no reading.
#[derive(Default)]
pub(crate) struct Seen {
    pub hash: Hash,
    pub tree: Tree,
    /// No entry was read before this time.
    pub at: i64,
}

/// A folder that a snapshot saw anew.
pub(crate) struct Sighting {
    /// What it is filed under.
    pub key: Vec<u8>,
    pub tree: Hash,
    /// Of its tree, if that has only copied files, each sure to show a later write in its status.
    pub glance: Option<Glance>,
}

/// One connection, which the threads of a snapshot share.
pub(crate) struct Objects {
    path: PathBuf,
    inner: Mutex<Inner>,
}

struct Inner {
    db: Connection,
    waiting: Vec<(Hash, Vec<u8>)>,
    waiting_bytes: usize,
    grew: bool,
}

impl Objects {
    pub fn open(store: &Path, deadline: Option<Instant>) -> Result<Self, Error> {
        let path = store.join("objects.db");
        // Never opened by us once it exists: closing it would drop SQLite's locks in this process.
        if !path.exists() {
            let _alone = system::lock(&store.join("create.lock"), File::try_lock, deadline)?;
            create(store, &path)?;
        }
        let db = Connection::open(&path)?;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        db.busy_timeout(left.unwrap_or(system::PATIENCE).max(Duration::from_millis(250)))?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        db.execute_batch("PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608")?;
        match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            FORMAT => {}
            1 => db.execute_batch(UPGRADE)?,
            other => return Err(Error::Newer(other)),
        }
        let inner = Inner { db, waiting: Vec::new(), waiting_bytes: 0, grew: false };
        Ok(Self { path, inner: Mutex::new(inner) })
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stores `pieces` as one object.
    pub fn put<P: AsRef<[u8]>>(&self, pieces: impl IntoIterator<Item = P>) -> Result<Hash, Error> {
        join(pieces, |kind, bytes| {
            let hash = Hash::of_parts(&[&[kind], bytes]);
            self.lock().add(hash, kind, bytes)?;
            Ok(hash)
        })
    }

    /// The stored bytes of one object, checked against its hash.
    fn load(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        let bytes: Option<Vec<u8>> = (self.lock().db)
            .prepare_cached("SELECT bytes FROM objects WHERE hash = ?")?
            .query_row([hash.0], |row| row.get(0))
            .optional()?;
        bytes.filter(|bytes| Hash::of(bytes) == hash).ok_or(Error::Damaged(hash))
    }

    /// The objects that `hash` is made of: none, if it is in one piece.
    pub fn pieces(&self, hash: Hash) -> Result<Vec<Hash>, Error> {
        Ok(listed(&self.load(hash)?).unwrap_or_default())
    }

    /// Hands the contents of an object to `sink`, a checked piece at a time.
    pub fn stream(
        &self,
        hash: Hash,
        mut sink: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut emit = |bytes: &[u8]| sink(bytes.get(1..).unwrap_or_default());
        let bytes = self.load(hash)?;
        match listed(&bytes) {
            Some(pieces) => pieces.into_iter().try_for_each(|piece| emit(&self.load(piece)?)),
            None => emit(&bytes),
        }
    }

    /// The start of an object's contents.
    pub fn first_piece(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        self.get(self.pieces(hash)?.first().copied().unwrap_or(hash))
    }

    pub fn get(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        let mut all = Vec::new();
        self.stream(hash, |piece| {
            all.extend_from_slice(piece);
            Ok(())
        })?;
        Ok(all)
    }

    pub fn tree(&self, hash: Hash) -> Result<Tree, Error> {
        Tree::decode(&self.get(hash)?).ok_or(Error::Damaged(hash))
    }

    pub fn has(&self, hash: Hash) -> Result<bool, Error> {
        self.lock().has(hash)
    }

    /// The folder that is filed under `key`, or an empty one.
    pub fn seen(&self, key: &[u8]) -> Result<Seen, Error> {
        let row = (self.lock().db)
            .prepare_cached("SELECT tree, seen FROM folders WHERE path = ?")?
            .query_row([key], |row| Ok((Hash(row.get(0)?), row.get(1)?)))
            .optional()?;
        match row.map(|(hash, at)| Ok(Seen { hash, tree: self.tree(hash)?, at })) {
            None | Some(Err(Error::Damaged(_))) => Ok(Seen::default()),
            Some(seen) => seen,
        }
    }

    /// The tree that is filed under `key`, if it was filed with this glance.
    pub fn seen_as(&self, key: &[u8], glance: Glance) -> Result<Option<Hash>, Error> {
        let sql = "SELECT tree FROM folders WHERE path = ? AND glance = ?";
        let db = &self.lock().db;
        let tree = db.prepare_cached(sql)?.query_row(params![key, glance], |row| row.get(0));
        Ok(tree.optional()?.map(Hash))
    }

    /// When a live snapshot was last recorded as taken.
    pub fn taken(&self, id: Hash) -> Result<Option<i64>, Error> {
        let sql = "SELECT taken FROM snapshots WHERE id = ?";
        Ok(self.lock().db.query_row(sql, [id.0], |row| row.get(0)).optional()?)
    }

    /// Records a snapshot, and the folders that were seen anew at `now`. Waits for the disk only
    /// if something is new, or the snapshot was last recorded before `stale`.
    pub fn commit(
        &self,
        id: Hash,
        folders: &[Sighting],
        now: i64,
        stale: i64,
    ) -> Result<(), Error> {
        let durable = self.taken(id)?.is_none_or(|taken| taken < stale) || self.lock().grew;
        if !durable && folders.is_empty() {
            return Ok(());
        }
        self.write(durable, |db| {
            let mut file = db.prepare("REPLACE INTO folders VALUES (?, ?, ?, ?)")?;
            for Sighting { key, tree, glance } in folders {
                file.execute(params![key, tree.0, now, glance])?;
            }
            if durable {
                db.execute("REPLACE INTO snapshots VALUES (?, ?)", params![id.0, now])?;
            }
            Ok(())
        })
    }

    /// Runs a query of one's own.
    pub fn query<T>(
        &self,
        run: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        Ok(run(&self.lock().db)?)
    }

    /// Writes the waiting objects and runs `more`, in one transaction.
    pub fn write(
        &self,
        durable: bool,
        more: impl FnOnce(&Transaction) -> rusqlite::Result<()>,
    ) -> Result<(), Error> {
        self.lock().write(durable, more)?;
        if self.file_bytes("db-wal") > LOG_BYTES { self.shorten_log() } else { Ok(()) }
    }

    /// Empties the log into the database, if that can be done now. A later writer will try again.
    pub fn shorten_log(&self) -> Result<(), Error> {
        let db = &self.lock().db;
        let wait: u32 = db.pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
        db.busy_timeout(Duration::ZERO)?;
        let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        Ok(db.busy_timeout(Duration::from_millis(wait.into()))?)
    }

    /// The size on disk.
    pub fn bytes(&self) -> u64 {
        self.file_bytes("db") + self.file_bytes("db-wal")
    }

    fn file_bytes(&self, extension: &str) -> u64 {
        fs::metadata(self.path.with_extension(extension)).map_or(0, |status| status.len())
    }
}

impl Inner {
    fn has(&self, hash: Hash) -> Result<bool, Error> {
        Ok(self.db.prepare_cached("SELECT 1 FROM objects WHERE hash = ?")?.exists([hash.0])?)
    }

    fn add(&mut self, hash: Hash, kind: u8, bytes: &[u8]) -> Result<(), Error> {
        if self.has(hash)? {
            return Ok(());
        }
        self.waiting.push((hash, [&[kind], bytes].concat()));
        self.waiting_bytes += bytes.len() + 256;
        self.grew = true;
        // The last commit of a snapshot syncs the log, and these batches with it.
        if self.waiting_bytes >= BATCH { self.write(false, |_| Ok(())) } else { Ok(()) }
    }

    fn write(
        &mut self,
        durable: bool,
        more: impl FnOnce(&Transaction) -> rusqlite::Result<()>,
    ) -> Result<(), Error> {
        self.db.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
        let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (hash, bytes) in &self.waiting {
            let sql = "INSERT OR IGNORE INTO objects VALUES (?, ?)";
            db.prepare_cached(sql)?.execute(params![hash.0, bytes])?;
        }
        more(&db)?;
        db.commit()?;
        self.waiting.clear();
        self.waiting_bytes = 0;
        Ok(())
    }
}

/// Makes the database under another name first, so that no process sees half of it.
fn create(store: &Path, path: &Path) -> Result<(), Error> {
    if path.exists() {
        return Ok(());
    }
    let draft = path.with_extension("new");
    File::options().create(true).write(true).truncate(true).mode(0o600).open(&draft).at(&draft)?;
    let db = Connection::open(&draft)?;
    db.execute_batch("PRAGMA synchronous = OFF")?;
    db.execute_batch(SCHEMA)?;
    db.close().map_err(|(_, error)| error)?;
    system::sync(&draft)?;
    fs::rename(&draft, path).at(path)?;
    store.ancestors().take(2).try_for_each(system::sync)
}

fn listed(object: &[u8]) -> Option<Vec<Hash>> {
    let hashes = object.strip_prefix(&[LIST])?;
    Some(hashes.as_chunks().0.iter().copied().map(Hash).collect())
}

/// The hash of the object that `pieces` make up, where `name` gives the hash of each part.
fn join<P: AsRef<[u8]>, E>(
    pieces: impl IntoIterator<Item = P>,
    mut name: impl FnMut(u8, &[u8]) -> Result<Hash, E>,
) -> Result<Hash, E> {
    let hashes = pieces.into_iter().map(|piece| name(DATA, piece.as_ref()).map(|hash| hash.0));
    match hashes.collect::<Result<Vec<_>, E>>()?.as_slice() {
        [] => name(DATA, &[]),
        [only] => Ok(Hash(*only)),
        several => name(LIST, several.as_flattened()),
    }
}

/// The hash that [`Objects::put`] would give.
pub(crate) fn hash_of<P: AsRef<[u8]>>(pieces: impl IntoIterator<Item = P>) -> Hash {
    let name = |kind, bytes: &[u8]| Ok(Hash::of_parts(&[&[kind], bytes]));
    let Ok(hash) = join::<P, std::convert::Infallible>(pieces, name);
    hash
}

/// The first `size` bytes of a file, in pieces. They end early at an error or the deadline.
pub(crate) struct Pieces<'a> {
    file: io::Take<&'a File>,
    deadline: Option<Instant>,
    /// Why they ended early.
    pub stopped: Option<io::Error>,
}

impl<'a> Pieces<'a> {
    pub fn new(file: &'a File, size: u64, deadline: Option<Instant>) -> Self {
        Self { file: file.take(size), deadline, stopped: None }
    }
}

impl Iterator for Pieces<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let size = self.file.limit().min(PIECE);
        let mut piece = Vec::with_capacity(size as usize);
        self.stopped = match size > 0 && system::is_past(self.deadline) {
            true => Some(io::ErrorKind::TimedOut.into()),
            false => (&mut self.file).take(size).read_to_end(&mut piece).err(),
        };
        (self.stopped.is_none() && !piece.is_empty()).then_some(piece)
    }
}
