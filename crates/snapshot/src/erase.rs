//! Erases a text from the store. A copy that holds it is freed, as by a collection. A listing cannot
//! lose one name and keep its id, so a snapshot that has the text in a name goes whole.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_record::Hash;
use gix::bstr::ByteSlice;

use crate::collect::hashes;
use crate::error::{At, Error};
use crate::store::objects::Objects;
use crate::tree::Body;
use crate::{Store, system};

/// Where a text stands in the store.
#[derive(Debug, Default)]
pub struct Occurrences {
    /// The files and tables of which some copy holds it.
    pub copies: BTreeSet<PathBuf>,
    /// The snapshots that have it in a name.
    pub snapshots: Vec<Hash>,
    objects: HashSet<Hash>,
    links: HashSet<PathBuf>,
}

impl Occurrences {
    /// Whether it stands nowhere.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.links.is_empty()
    }
}

/// Seeks a text in contents that come a piece at a time.
struct Seeker<'a> {
    text: &'a [u8],
    rest: Vec<u8>,
    has_found: bool,
}

impl Seeker<'_> {
    fn take(&mut self, piece: &[u8]) {
        self.rest.extend_from_slice(piece);
        self.has_found |= self.rest.contains_str(self.text);
        self.rest.drain(..self.rest.len().saturating_sub(self.text.len()));
    }
}

impl Store {
    /// Reads all of the store for `text`.
    pub fn find_text(&self, text: &[u8]) -> Result<Occurrences, Error> {
        let (objects, mut found) = (Objects::open(self, None)?, Occurrences::default());
        let seeker = || Seeker { text, rest: Vec::new(), has_found: false };
        let all = objects.query(|db| hashes(db, "SELECT hash FROM objects"))?;
        tracing::trace!(target: "progress", stage = "searching the snapshots", total = all.len());
        for hash in all {
            tracing::trace!(target: "progress", step = 1_u64);
            let mut seeker = seeker();
            let read = objects.stream(hash, |piece| {
                seeker.take(piece);
                Ok(())
            });
            match read {
                Ok(()) | Err(Error::Damaged(_)) => {
                    found.objects.extend(seeker.has_found.then_some(hash))
                }
                Err(error) => return Err(error),
            }
        }
        let mut buffer = vec![0; 1 << 20];
        for (link, _) in self.links.all()?.into_iter().filter(|(_, status)| status.is_file()) {
            let (mut seeker, mut file) = (seeker(), File::open(&link).at(&link)?);
            while let size @ 1.. = file.read(&mut buffer).at(&link)? {
                seeker.take(buffer.get(..size).unwrap_or_default());
            }
            found.links.extend(seeker.has_found.then_some(link));
        }
        let mut seen = HashMap::new();
        for id in objects.query(|db| hashes(db, "SELECT id FROM snapshots"))? {
            if !found.is_empty()
                && self.names_it(&objects, (id, Path::new("")), &mut found, &mut seen)
            {
                found.snapshots.push(id);
            }
        }
        Ok(found)
    }

    /// Whether the listing at `path`, or one below it, is among the objects that were `found`. It adds
    /// the paths of the copies that are.
    fn names_it(
        &self,
        objects: &Objects,
        (hash, path): (Hash, &Path),
        found: &mut Occurrences,
        seen: &mut HashMap<Hash, bool>,
    ) -> bool {
        if let Some(known) = seen.get(&hash) {
            return *known;
        }
        let mut names_it = found.objects.contains(&hash);
        for (name, node) in objects.tree(hash).unwrap_or_default().0 {
            let path =
                if !path.has_root() && name == "root" { "/".into() } else { path.join(name) };
            let holds_it = match node.body {
                Body::Folder(tree) | Body::Partial(tree) => {
                    names_it |= self.names_it(objects, (tree, &path), found, seen);
                    false
                }
                Body::Linked(_) => found.links.contains(&self.links.of(&node)),
                Body::Table(summary, rows) => {
                    [summary, rows].iter().any(|it| found.objects.contains(it))
                }
                Body::Copied(it) | Body::Database(it, _) | Body::Symlink(it) => {
                    found.objects.contains(&it)
                }
                _ => false,
            };
            found.copies.extend(holds_it.then_some(path));
        }
        seen.insert(hash, names_it);
        names_it
    }

    /// Leaves no byte of `text` in the store's files. What still lies in a workspace is copied again by
    /// its next snapshot.
    pub fn erase_text(&self, text: &[u8]) -> Result<(), Error> {
        let lock = system::lock(&self.sweep_lock(), File::try_lock, None)?;
        let (found, objects) = (self.find_text(text)?, Objects::open(self, None)?);
        objects.write(true, |db| {
            for id in &found.snapshots {
                db.execute("DELETE FROM snapshots WHERE id = ?", [id.0])?;
                db.execute("DELETE FROM pins WHERE snapshot = ?", [id.0])?;
            }
            for hash in &found.objects {
                db.execute("DELETE FROM objects WHERE hash = ?", [hash.0])?;
            }
            // The next snapshot must not count on anything that has gone.
            db.execute("DELETE FROM folders WHERE ? OR instr(path, ?)", (!found.is_empty(), text))?;
            db.execute("DELETE FROM versions WHERE instr(place, ?)", [text])?;
            crate::timeline::forget_expired(db)
        })?;
        found.links.iter().try_for_each(|link| fs::remove_file(link).at(link))?;
        drop(lock);
        // The rest of a copy that has gone may hold half of the text.
        self.collect(SystemTime::now())?;
        let scrub = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)";
        objects.query(|db| db.execute_batch(scrub))
    }
}
