//! The store's database: objects by hash, the live snapshots, and each folder's last listing.
//!
//! An object is either data or a list of the hashes of data, and its hash covers a first byte that
//! says which. Data is stored compressed where that pays, under the same hash.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use assize_record::Hash;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};

use super::pool::{Lent, Pool};
use super::{Store, schema};
use crate::error::Error;
use crate::system;
use crate::tree::{Glance, Tree};

/// New objects are written once this many bytes of them wait in memory.
const BATCH: usize = 4 << 20;
/// Each process that opens the database reads its whole log, so the log is kept this short.
const LOG_BYTES: u64 = 256 << 10;
/// While a process keeps it open, no other has to.
const LOG_BYTES_KEPT_OPEN: u64 = 4 << 20;
/// SQLite's cache in KiB: as it comes, and for a copy of many files, whose hashes fall all over the index.
const CACHE: (i64, i64) = (2000, 24_000);

const DATA: u8 = 0;
const LIST: u8 = 1;
/// Data, as one frame of Zstandard.
const PACKED: u8 = 2;
/// Less data than this is stored as it is.
const WORTH_PACKING: usize = 256;

/// A folder as it was last seen. All that its tree names is in the store, so a file whose status
/// still fits needs no reading.
#[derive(Default)]
pub(crate) struct Seen {
    pub hash: Hash,
    pub tree: Arc<Tree>,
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
    pool: Arc<Pool>,
    log_bytes: u64,
    /// So much is being copied that time counts for more than space.
    is_bulk: AtomicBool,
    inner: Mutex<Inner>,
}

struct Inner {
    db: Lent,
    waiting: Vec<(Hash, Vec<u8>)>,
    waiting_bytes: usize,
    /// The bytes that this connection has added since its last snapshot.
    added: u64,
}

impl Objects {
    pub fn open(store: &Store, deadline: Option<Instant>) -> Result<Self, Error> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let patience = left.unwrap_or(system::PATIENCE).max(Duration::from_millis(250));
        let pool = store.pool.clone();
        let db = match pool.take() {
            Some(db) => db.sqlite.busy_timeout(patience).map(|()| db)?,
            None => {
                // Never opened by us once it exists: closing it would drop SQLite's locks in this process.
                if !pool.path.exists() {
                    let lock = store.folder.join("create.lock");
                    let _alone = system::lock(&lock, File::try_lock, deadline)?;
                    schema::create(&pool.path)?;
                }
                pool.connect(patience)?
            }
        };
        schema::upgrade(&db.sqlite)?;
        let inner = Inner {
            db: Lent::new(db, pool.clone()),
            waiting: Vec::new(),
            waiting_bytes: 0,
            added: 0,
        };
        let log_bytes = if store.marks.is_some() { LOG_BYTES_KEPT_OPEN } else { LOG_BYTES };
        Ok(Self { pool, log_bytes, is_bulk: false.into(), inner: Mutex::new(inner) })
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `copy`, which stores a great many objects.
    pub fn in_bulk<T>(&self, copy: impl FnOnce() -> T) -> Result<T, Error> {
        let set = |is_bulk, cache: i64| {
            self.is_bulk.store(is_bulk, Relaxed);
            self.query(|db| db.pragma_update(None, "cache_size", -cache))
        };
        set(true, CACHE.1)?;
        let done = copy();
        set(false, CACHE.0).map(|()| done)
    }

    /// Has the queries until the next write or commit share their locks. They see nothing that others
    /// commit meanwhile.
    pub fn begin_reading(&self) -> Result<(), Error> {
        let db = &self.lock().db;
        if db.is_autocommit() {
            db.prepare_cached("BEGIN")?.execute([])?;
        }
        Ok(())
    }

    /// The same for the queries of `read`.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.begin_reading()?;
        let result = read();
        self.lock().end_reading().and(result)
    }

    /// Stores `pieces` as one object.
    pub fn put<P: AsRef<[u8]>>(&self, pieces: impl IntoIterator<Item = P>) -> Result<Hash, Error> {
        join(pieces, |kind, bytes| {
            let hash = Hash::of_parts(&[&[kind], bytes]);
            if !self.has(hash)? {
                // Outside the lock, so that each thread compresses its own.
                let is_bulk = self.is_bulk.load(Relaxed);
                let stored = pack(kind, bytes, is_bulk);
                self.lock().add(hash, stored, if is_bulk { 4 * BATCH } else { BATCH })?;
            }
            Ok(hash)
        })
    }

    /// The bytes of one object, checked against its hash.
    fn load(&self, hash: Hash) -> Result<Vec<u8>, Error> {
        let bytes: Option<Vec<u8>> = (self.lock().db)
            .prepare_cached("SELECT bytes FROM objects WHERE hash = ?")?
            .query_row([hash.0], |row| row.get(0))
            .optional()?;
        bytes.and_then(|bytes| unpack(hash, bytes)).ok_or(Error::Damaged(hash))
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

    /// Whether `other` gives just the contents of an object, wherever either was cut.
    pub fn is_equal(&self, hash: Hash, mut other: impl Read) -> Result<bool, Error> {
        let (pieces, mut theirs) = (self.pieces(hash)?, Vec::new());
        for piece in if pieces.is_empty() { vec![hash] } else { pieces } {
            let ours = self.get(piece)?;
            theirs.resize(ours.len(), 0);
            if other.read_exact(&mut theirs).is_err() || ours != theirs {
                return Ok(false);
            }
        }
        Ok(other.read(&mut [0]).is_ok_and(|more| more == 0))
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

    /// The same, from memory if it was read lately. So it may have left the store since.
    pub fn shared_tree(&self, hash: Hash) -> Result<Arc<Tree>, Error> {
        let read = || self.tree(hash).map(|tree| self.pool.keep_tree(hash, tree));
        self.pool.tree(hash).map_or_else(read, Ok)
    }

    /// Stores a tree that is soon to be read.
    pub fn put_tree(&self, tree: Tree) -> Result<Hash, Error> {
        self.put(tree.encode()).inspect(|hash| drop(self.pool.keep_tree(*hash, tree)))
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
        match row.map(|(hash, at)| Ok(Seen { hash, tree: self.shared_tree(hash)?, at })) {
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
        self.query(|db| db.prepare_cached(sql)?.query_row([id.0], |row| row.get(0)).optional())
    }

    /// The part of the store that the snapshots of `workspace` have added.
    pub fn share_of(&self, workspace: Option<&Path>) -> Result<u64, Error> {
        let sql = "SELECT bytes FROM shares WHERE workspace = ?";
        let read = |row: &rusqlite::Row<'_>| row.get::<_, i64>(0);
        let share =
            self.query(|db| db.prepare_cached(sql)?.query_row([key(workspace)], read).optional());
        Ok(share?.map_or(0, i64::unsigned_abs).min(self.bytes()))
    }

    /// Records a snapshot, and the folders that were seen anew at `now`. Waits for the disk only
    /// if something is new, or the snapshot was last recorded before `stale`.
    pub fn commit(
        &self,
        (id, workspace): (Hash, Option<&Path>),
        folders: &[Sighting],
        now: i64,
        stale: i64,
    ) -> Result<(), Error> {
        self.lock().end_reading()?;
        let added = std::mem::take(&mut self.lock().added) as i64;
        let durable = added > 0 || self.taken(id)?.is_none_or(|taken| taken < stale);
        if !durable && folders.is_empty() {
            return Ok(());
        }
        self.write(durable, |db| {
            let mut file = db.prepare_cached("REPLACE INTO folders VALUES (?, ?, ?, ?)")?;
            for Sighting { key, tree, glance } in folders {
                file.execute(params![key, tree.0, now, glance])?;
            }
            if durable {
                db.prepare_cached("REPLACE INTO snapshots VALUES (?, ?)")?
                    .execute(params![id.0, now])?;
                let sql = "INSERT INTO shares VALUES (?1, ?2)
                    ON CONFLICT DO UPDATE SET bytes = bytes + ?2";
                db.prepare_cached(sql)?.execute(params![key(workspace), added])?;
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
        if self.file_bytes("db-wal") > self.log_bytes { self.shorten_log() } else { Ok(()) }
    }

    /// Writes the waiting objects, so that they can be read.
    pub fn flush(&self) -> Result<(), Error> {
        let is_idle = self.lock().waiting.is_empty();
        if is_idle { Ok(()) } else { self.write(false, |_| Ok(())) }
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
        fs::metadata(self.pool.path.with_extension(extension)).map_or(0, |status| status.len())
    }
}

impl Inner {
    fn end_reading(&self) -> Result<(), Error> {
        if !self.db.is_autocommit() {
            self.db.prepare_cached("ROLLBACK")?.execute([])?;
        }
        Ok(())
    }

    fn has(&self, hash: Hash) -> Result<bool, Error> {
        Ok(self.db.prepare_cached("SELECT 1 FROM objects WHERE hash = ?")?.exists([hash.0])?)
    }

    fn add(&mut self, hash: Hash, stored: Vec<u8>, batch: usize) -> Result<(), Error> {
        self.added += stored.len() as u64;
        self.waiting_bytes += stored.len() + 256;
        self.waiting.push((hash, stored));
        // The last commit of a snapshot syncs the log, and these batches with it.
        if self.waiting_bytes >= batch { self.write(false, |_| Ok(())) } else { Ok(()) }
    }

    fn write(
        &mut self,
        durable: bool,
        more: impl FnOnce(&Transaction) -> rusqlite::Result<()>,
    ) -> Result<(), Error> {
        self.end_reading()?;
        self.db.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
        let db = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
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

/// A path, as the database has it.
pub(crate) fn key<'p>(path: impl Into<Option<&'p Path>>) -> &'p [u8] {
    path.into().map_or(&[], |path| path.as_os_str().as_bytes())
}

/// The reverse of [`key`].
pub(crate) fn path_of(key: &[u8]) -> PathBuf {
    std::ffi::OsStr::from_bytes(key).into()
}

fn pack(kind: u8, bytes: &[u8], is_bulk: bool) -> Vec<u8> {
    thread_local!(static PACKER: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default());
    let compress = |packer: &mut zstd::bulk::Compressor<'_>| {
        // Most source files are this small, and a higher level costs them little time.
        let level = if bytes.len() <= 32 << 10 { 6 } else { 3 };
        packer.set_compression_level(if is_bulk { 1 } else { level }).ok()?;
        packer.compress(bytes).ok()
    };
    let packed =
        (kind == DATA && bytes.len() >= WORTH_PACKING).then(|| PACKER.with_borrow_mut(compress));
    match packed.flatten().filter(|packed| packed.len() < bytes.len() - bytes.len() / 16) {
        Some(packed) => [&[PACKED], &*packed].concat(),
        None => [&[kind], bytes].concat(),
    }
}

/// An object's first byte and the rest, unless what is `stored` does not fit its hash.
pub(crate) fn unpack(hash: Hash, stored: Vec<u8>) -> Option<Vec<u8>> {
    thread_local!(static READER: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
    let bytes = match stored.strip_prefix(&[PACKED]) {
        Some(frame) => {
            let size = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
            // A damaged frame may claim any size.
            let mut bytes = vec![DATA; 1 + usize::try_from(size).ok().filter(|it| *it < 1 << 30)?];
            let data = bytes.get_mut(1..)?;
            READER.with_borrow_mut(|reader| reader.decompress_to_buffer(frame, data)).ok()?;
            bytes
        }
        None => stored,
    };
    (Hash::of(&bytes) == hash).then_some(bytes)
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
