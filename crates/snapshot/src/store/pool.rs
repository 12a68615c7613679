//! What the handles of one process on one store share: its idle connections, and what was last
//! read. Both go with the last handle.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use assize_record::{Hash, lock};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::schema;
use crate::Error;
use crate::database::Counts;
use crate::tree::{Stamp, Tree};

const MOST_IDLE: usize = 4;
const MOST_COUNTED: usize = 64;
/// How many entries the trees of one generation may have. Each takes about 200 bytes.
const ENTRIES: usize = 20_000;

pub(crate) struct Pool {
    /// The database.
    pub path: PathBuf,
    /// With the status that the database had when the last of them was given back.
    idle: Mutex<(Option<Stamp>, Vec<Open>)>,
    trees: Mutex<Trees>,
    /// The rows of the SQLite images that were last counted, the newest last.
    counted: Mutex<VecDeque<(Hash, Counts)>>,
}

/// A connection, and the file that it has open.
pub(super) struct Open {
    pub sqlite: Connection,
    inode: Option<u64>,
}

/// One that goes back to its pool when it is dropped.
pub(super) struct Lent(Option<Open>, Arc<Pool>);

impl Lent {
    pub fn new(db: Open, pool: Arc<Pool>) -> Self {
        Self(Some(db), pool)
    }
}

impl std::ops::Deref for Lent {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().map_or_else(|| unreachable!("only its drop takes it"), |db| &db.sqlite)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|db| self.1.put(db));
    }
}

/// Once the newer generation is full, it takes the place of the older.
#[derive(Default)]
struct Trees {
    newer: HashMap<Hash, Arc<Tree>>,
    older: HashMap<Hash, Arc<Tree>>,
    entries: usize,
    /// The folders that the heads of snapshots name.
    paths: HashMap<Hash, PathBuf>,
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(out)
    }
}

impl Pool {
    /// That of the store in `folder`.
    pub fn of(folder: &Path) -> Arc<Self> {
        static OPEN: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());
        let (path, mut open) = (folder.join(schema::FILE), lock(&OPEN));
        open.retain(|pool| pool.strong_count() > 0);
        open.iter().filter_map(Weak::upgrade).find(|it| it.path == path).unwrap_or_else(|| {
            let (idle, trees, counted) = Default::default();
            let new = Arc::new(Self { path, idle, trees, counted });
            open.push(Arc::downgrade(&new));
            new
        })
    }

    /// An idle connection, unless the database has been replaced or written to since.
    pub(super) fn take(&self) -> Option<Open> {
        let (now, (then, idle)) = (self.stamp(), &mut *lock(&self.idle));
        if now != *then {
            idle.clear();
            *lock(&self.trees) = Trees::default();
        }
        idle.pop()
    }

    /// A new one, which waits this long for other writers.
    pub(super) fn connect(&self, patience: Duration) -> Result<Open, Error> {
        let (inode, sqlite) = (self.stamp().map(|it| it.inode), Connection::open(&self.path)?);
        sqlite.busy_timeout(patience)?;
        sqlite.set_prepared_statement_cache_capacity(48);
        sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        sqlite.execute_batch("PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608")?;
        Ok(Open { sqlite, inode })
    }

    fn put(&self, db: Open) {
        let (now, (then, idle)) = (self.stamp(), &mut *lock(&self.idle));
        *then = now;
        idle.push(db);
        idle.retain(|db| db.inode == now.map(|it| it.inode) && db.sqlite.is_autocommit());
        idle.truncate(MOST_IDLE);
    }

    fn stamp(&self) -> Option<Stamp> {
        self.path.metadata().ok().as_ref().map(Stamp::of)
    }

    pub fn tree(&self, hash: Hash) -> Option<Arc<Tree>> {
        let trees = &mut *lock(&self.trees);
        trees.newer.get(&hash).cloned().or_else(|| {
            let tree = trees.older.remove(&hash)?;
            trees.add(hash, tree.clone());
            Some(tree)
        })
    }

    /// The rows of `image`, which it has `count` find unless it knows them.
    pub fn counts(
        &self,
        image: Hash,
        count: impl FnOnce() -> Result<Counts, Error>,
    ) -> Result<Counts, Error> {
        let known = lock(&self.counted).iter().find(|it| it.0 == image).map(|it| it.1.clone());
        let counts = known.map_or_else(count, Ok)?;
        let counted = &mut *lock(&self.counted);
        counted.retain(|it| it.0 != image);
        // What could not be read may have met a full disk.
        counted.extend(counts.is_some().then(|| (image, counts.clone())));
        counted.drain(..counted.len().saturating_sub(MOST_COUNTED));
        Ok(counts)
    }

    /// The path that the object `hash` spells, which it has `read` find unless it knows it.
    pub fn path(
        &self,
        hash: Hash,
        read: impl FnOnce() -> Result<Option<PathBuf>, Error>,
    ) -> Result<Option<PathBuf>, Error> {
        if let Some(known) = lock(&self.trees).paths.get(&hash) {
            return Ok(Some(known.clone()));
        }
        Ok(read()?.inspect(|path| drop(lock(&self.trees).paths.insert(hash, path.clone()))))
    }

    pub fn keep_tree(&self, hash: Hash, tree: Tree) -> Arc<Tree> {
        let tree = Arc::new(tree);
        lock(&self.trees).add(hash, tree.clone());
        tree
    }
}

impl Trees {
    fn add(&mut self, hash: Hash, tree: Arc<Tree>) {
        if self.entries > ENTRIES {
            (self.older, self.entries) = (std::mem::take(&mut self.newer), 0);
        }
        self.entries += tree.0.len() + 1;
        self.newer.insert(hash, tree);
    }
}
