//! Collection: forget expired snapshots, and free what no other needs.
//!
//! It marks without a lock and sweeps in short turns. Each turn shuts snapshots out, and first
//! marks those that were taken since the last.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use assize_record::Hash;
use rusqlite::Connection;

use crate::error::{At, Error};
use crate::store::days::Days;
use crate::store::links::Links;
use crate::store::objects::{Objects, key};
use crate::store::pieces::PIECE;
use crate::system::{self, is_past, private_file};
use crate::tree::{Body, Node, SMALL, Stamp};
use crate::{Budget, Store};

const HOUR: Duration = Duration::from_secs(60 * 60);
/// How often a snapshot looks for something to collect.
const USUALLY: Duration = Duration::from_secs(6 * 60 * 60);
/// The same when the store is full, or the last collection did not finish.
const WHEN_PRESSED: Duration = Duration::from_secs(10 * 60);
/// The most time that a snapshot gives to collection.
const ASIDE: Duration = Duration::from_secs(2);
/// After this long, the action that a snapshot was taken for is over.
const IDLE: Duration = Duration::from_secs(24 * 60 * 60);
/// The objects that one turn deletes.
const TURN: usize = 512;
/// The snapshots that stay, given the moment of expiry.
const LIVE: &str = "taken >= ? OR id IN (SELECT snapshot FROM pins)";

/// What a collection did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collected {
    /// The space that it gave back.
    pub freed_bytes: u64,
    /// The size of the store now.
    pub kept_bytes: u64,
    /// The snapshots that remain.
    pub snapshots: u64,
}

/// A snapshot that is taken again is recorded again only after this many nanoseconds, which saves
/// a sync. So each lasts that much longer than the budget says: an hour, by default.
pub(crate) fn slack(budget: &Budget) -> i64 {
    const HOURS_BY_DEFAULT: u32 = 14 * 24;
    system::nanos(SystemTime::UNIX_EPOCH + HOUR.min(budget.keep / HOURS_BY_DEFAULT))
}

/// What the live snapshots need.
struct Marks<'a> {
    objects: &'a Objects,
    store: &'a Links,
    /// The paths of which no copy is to stay.
    freed: &'a [PathBuf],
    deadline: Option<Instant>,
    /// Snapshots taken before this have expired.
    expiry: i64,
    /// Snapshots taken before this give up their copies of large files that are still in place.
    idle_before: i64,
    needed: HashSet<Hash>,
    /// Needed, but not in the store when last looked for. A snapshot may put them back.
    missing: Vec<Hash>,
    links: HashSet<PathBuf>,
    /// The trees of which everything is marked.
    whole: HashSet<Hash>,
    /// The trees of which only the only copies are marked, by where they were.
    thinned: HashSet<(PathBuf, Hash)>,
}

impl Store {
    /// Forgets the snapshots that have expired by `now`, and frees their space. At the cap or the
    /// reserve, snapshots that are a day old also give up copies of large files that still lie
    /// unchanged on the disk. An only copy stays for the whole period.
    pub fn collect(&self, now: SystemTime) -> Result<Collected, Error> {
        self.collect_until(&|time| now.checked_sub(time), false, &[], None)
    }

    /// The same, and frees every copy of the file or folder at `path` too.
    pub fn free(&self, path: &Path, now: SystemTime) -> Result<Collected, Error> {
        let names = crate::view::Reader::new(self)?.spellings(path)?;
        self.collect_until(&|time| now.checked_sub(time), false, &names, None)
    }

    /// Keeps the snapshots `ids` of `workspace` from expiring. With `only`, lets go of its others.
    pub fn pin(&self, workspace: &Path, ids: &[Hash], only: bool) -> Result<(), Error> {
        let objects = Objects::open(self, None)?;
        let pinned: HashSet<Hash> = objects.query(|db| {
            let mut all = db.prepare("SELECT snapshot FROM pins WHERE workspace = ?")?;
            all.query_map([key(workspace)], |row| row.get(0).map(Hash))?.collect()
        })?;
        if pinned == ids.iter().copied().collect() {
            return Ok(());
        }
        objects.write(true, |db| {
            db.execute("DELETE FROM pins WHERE workspace = ? AND ?", (key(workspace), only))?;
            let pin =
                |id: &Hash| db.execute("REPLACE INTO pins VALUES (?, ?)", (key(workspace), id.0));
            ids.iter().try_for_each(|id| pin(id).map(drop))
        })
    }

    /// The lock that snapshots share, and that a sweep takes for itself.
    pub(crate) fn sweep_lock(&self) -> PathBuf {
        self.folder.join("sweep.lock")
    }

    /// Collects for a short while, if it is time to. Says whether that freed anything. Nobody has
    /// asked for it and the clock may be wrong, so only the days on which the store was used count.
    pub(crate) fn collect_if_due(&self, cramped: bool, deadline: Option<Instant>) -> bool {
        let (now, start) = (SystemTime::now(), Instant::now());
        let note = self.folder.join("collected");
        let Ok(last) = fs::metadata(&note).and_then(|status| status.modified()) else {
            // A new store has nothing to collect.
            let _ = private_file(&note);
            return false;
        };
        let due = now
            .duration_since(last)
            .map_or(true, |ago| ago > if cramped { WHEN_PRESSED } else { USUALLY });
        let time =
            deadline.map_or(ASIDE, |end| ASIDE.min(end.saturating_duration_since(start) / 2));
        let note_as = |time| private_file(&note).is_ok_and(|file| file.set_modified(time).is_ok());
        let Some(days) = due.then(|| Days::note(&self.folder, now).ok()).flatten() else {
            return false;
        };
        // A collection that does not finish is taken up again soon. The snapshot is good either way.
        if time < ASIDE / 20 || !note_as(now - USUALLY + WHEN_PRESSED) {
            return false;
        }
        let collected =
            self.collect_until(&|time| days.before(now, time), cramped, &[], Some(start + time));
        collected.is_ok_and(|collected| note_as(now) && collected.freed_bytes > SMALL)
    }

    /// `ago` gives the moment that lies some time back, if there is one.
    fn collect_until(
        &self,
        ago: &dyn Fn(Duration) -> Option<SystemTime>,
        cramped: bool,
        freed: &[PathBuf],
        deadline: Option<Instant>,
    ) -> Result<Collected, Error> {
        let at_once = Some(Instant::now());
        let wait = deadline.and(at_once);
        let _alone = system::lock(&self.folder.join("collect.lock"), File::try_lock, wait)?;
        self.tidy()?;
        let objects = Objects::open(self, deadline)?;
        let size = || Ok::<_, Error>(objects.bytes() + self.links.bytes()?);
        let (at_first, copies) = (size()?, objects.bytes());
        let ago = |time| ago(time).map_or(0, system::nanos);
        let expiry = ago(self.budget.keep).saturating_sub(slack(&self.budget));
        let marks = |idle_before| {
            let (objects, store) = (&objects, &self.links);
            let (needed, missing, links, whole, thinned) = Default::default();
            Marks {
                objects,
                store,
                freed,
                deadline,
                expiry,
                idle_before,
                needed,
                missing,
                links,
                whole,
                thinned,
            }
        };
        self.thin_built(0)?;
        self.sweep(marks(0))?;
        let full = objects.bytes() >= self.budget.store_bytes
            || system::free_bytes(&self.folder)? <= self.budget.reserve_bytes;
        if full || cramped && size()? >= at_first {
            self.sweep(marks(ago(IDLE)))?;
        }
        // Nothing says whose an object is, so all shares shrink alike.
        let left = (objects.bytes() as f64 / copies.max(1) as f64).min(1.0);
        let sql = "UPDATE shares SET bytes = CAST(bytes * ? AS INTEGER)";
        objects.write(false, |db| db.execute(sql, [left]).map(drop))?;
        let kept_bytes = size()?;
        let snapshots = objects.query(|db| hashes(db, "SELECT id FROM snapshots"))?.len() as u64;
        Ok(Collected { freed_bytes: at_first.saturating_sub(kept_bytes), kept_bytes, snapshots })
    }

    fn sweep(&self, mut marks: Marks) -> Result<(), Error> {
        let (objects, deadline) = (marks.objects, marks.deadline);
        let turn = |marks: &mut Marks| {
            let lock = system::lock(&self.sweep_lock(), File::try_lock, deadline)?;
            marks.snapshots().map(|()| lock)
        };
        marks.snapshots()?;
        let mut unneeded = objects.query(|db| hashes(db, "SELECT hash FROM objects"))?;
        unneeded.retain(|hash| !marks.needed.contains(hash));

        // Whatever could lead to an object is forgotten, durably, before the object goes.
        let lock = turn(&mut marks)?;
        objects.write(true, |db| {
            db.execute(&format!("DELETE FROM snapshots WHERE NOT ({LIVE})"), [marks.expiry])?;
            crate::timeline::forget_expired(db)?;
            let mut keys = db.prepare("SELECT path, tree FROM folders")?;
            let keys =
                keys.query_map([], |row| Ok((row.get::<_, Vec<u8>>(0)?, Hash(row.get(1)?))))?;
            for (key, tree) in keys.collect::<Result<Vec<_>, _>>()? {
                if !marks.whole.contains(&tree) {
                    db.prepare_cached("DELETE FROM folders WHERE path = ?")?.execute([key])?;
                }
            }
            Ok(())
        })?;
        for (link, _) in self.links.all()? {
            if !marks.links.contains(&link) {
                fs::remove_file(&link).at(&link)?;
            }
        }
        drop(lock);

        // A collection beside a snapshot is short, and may stop half way.
        if deadline.is_none() {
            tracing::trace!(target: "progress", stage = "deleting old copies", total = unneeded.len());
        }
        for batch in unneeded.chunks(TURN) {
            tracing::trace!(target: "progress", step = batch.len());
            // Long enough for a snapshot that is waiting to get its turn.
            std::thread::sleep(Duration::from_millis(2));
            let _lock = turn(&mut marks)?;
            objects.write(false, |db| {
                let mut delete = db.prepare("DELETE FROM objects WHERE hash = ?")?;
                let mut batch = batch.iter().filter(|hash| !marks.needed.contains(hash));
                batch.try_for_each(|hash| delete.execute([hash.0]).map(drop))
            })?;
        }
        objects.shorten_log()
    }
}

pub(crate) fn hashes(db: &Connection, sql: &str) -> rusqlite::Result<Vec<Hash>> {
    db.prepare(sql)?.query_map([], |row| row.get(0).map(Hash))?.collect()
}

impl Marks<'_> {
    /// Marks what the live snapshots need. What is marked already is not gone through again.
    fn snapshots(&mut self) -> Result<(), Error> {
        let live: Vec<(Hash, i64)> = self.objects.query(|db| {
            let sql = &format!("SELECT id, taken FROM snapshots WHERE {LIVE} ORDER BY taken DESC");
            let row = |row: &rusqlite::Row| Ok((Hash(row.get(0)?), row.get(1)?));
            db.prepare(sql)?.query_map([self.expiry], row)?.collect()
        })?;
        self.in_time()?;
        for hash in std::mem::take(&mut self.missing) {
            self.needed.remove(&hash);
            self.object(hash)?;
        }
        for (id, taken) in live {
            self.tree(id, Path::new(""), taken < self.idle_before)?;
        }
        Ok(())
    }

    fn in_time(&self) -> Result<(), Error> {
        if is_past(self.deadline) { Err(Error::Busy) } else { Ok(()) }
    }

    /// Marks the tree at `path`. If it is `idle`, large files that are still there are passed over.
    fn tree(&mut self, hash: Hash, path: &Path, idle: bool) -> Result<(), Error> {
        let is_new = match idle || self.freed.iter().any(|freed| freed.starts_with(path)) {
            true => !self.whole.contains(&hash) && self.thinned.insert((path.into(), hash)),
            false => self.whole.insert(hash),
        };
        if !is_new {
            return Ok(());
        }
        self.in_time()?;
        self.object(hash)?;
        let tree = match self.objects.tree(hash) {
            // What it named is out of reach already, and must not keep the store from shrinking.
            Err(Error::Damaged(_)) => return Ok(()),
            tree => tree?,
        };
        for (name, node) in tree.0 {
            let is_root = !path.has_root() && name == "root";
            let path = if is_root { "/".into() } else { path.join(name) };
            self.needed.extend(node.attributes);
            match node.body {
                _ if self.freed.iter().any(|freed| path.starts_with(freed)) => {
                    self.listings(&node)?
                }
                // Nothing of a server's database lies on the disk as it is.
                Body::Folder(tree) | Body::Partial(tree) => {
                    self.tree(tree, &path, idle && path.has_root())?
                }
                Body::Linked(_) => drop(self.links.insert(self.store.of(&node))),
                Body::Database(image, _) => self.object(image)?,
                Body::Table(summary, rows) => {
                    [summary, rows].into_iter().try_for_each(|it| self.object(it))?
                }
                Body::Copied(_) if idle && is_still_there(&path, &node) => {}
                Body::Copied(file) if node.stamp.size > PIECE => self.object(file)?,
                Body::Copied(hash) | Body::Symlink(hash) => drop(self.needed.insert(hash)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Marks what a snapshot needs to be read, below a path whose copies go.
    fn listings(&mut self, node: &Node) -> Result<(), Error> {
        self.needed.extend(node.attributes);
        if let Body::Symlink(target) = node.body {
            self.needed.insert(target);
        }
        let Some(hash) = node.listing().filter(|it| self.thinned.insert((PathBuf::new(), *it)))
        else {
            return Ok(());
        };
        self.object(hash)?;
        let tree = self.objects.tree(hash).unwrap_or_default();
        tree.0.iter().try_for_each(|(_, node)| self.listings(node))
    }

    /// Marks an object that may be in pieces.
    fn object(&mut self, hash: Hash) -> Result<(), Error> {
        if self.needed.insert(hash) {
            match self.objects.pieces(hash) {
                Err(Error::Damaged(_)) => self.missing.push(hash),
                pieces => self.needed.extend(pieces?),
            }
        }
        Ok(())
    }
}

fn is_still_there(path: &Path, node: &Node) -> bool {
    node.stamp.size > SMALL
        && path.symlink_metadata().is_ok_and(|now| Stamp::of(&now) == node.stamp)
}
