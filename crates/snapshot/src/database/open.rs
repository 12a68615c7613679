//! Hard links to the files of each database that a server has open in WAL mode.
//!
//! A server goes on committing to a database that was deleted or replaced under it, and reports no
//! error. A new file would never get those commits, so undo gives the server's own files their
//! names back. The links go with the first snapshot after the server has closed the database,
//! unless it had lost its name before that: they then hold the only copy of those commits.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::capture::create;
use super::{Files, SHM, Use, WAL, owner, side, status};
use crate::store::days::Days;
use crate::{Store, system};

/// In the store. It has a folder for each database, under the number of its inode.
const FOLDER: &str = "open";
const NAME: &str = "db";
/// A file beside the links, which says that the database was seen open with no name of its own.
/// It holds the database's [`last_write`] at that moment.
const NAMELESS: &str = "nameless";
/// What each of the linked files adds to the database's name.
pub(crate) const PARTS: [&str; 3] = ["", WAL, SHM];

impl Store {
    /// Where the database with this inode is linked, if it is.
    pub(crate) fn open_link(&self, inode: u64) -> PathBuf {
        self.folder.join(FOLDER).join(inode.to_string()).join(NAME)
    }

    /// Links the database at `path`, if a server has it open. Without the links, as on another file
    /// system, undo makes a new file and names the server.
    pub(crate) fn link_if_open(&self, path: &Path, inode: u64) {
        // Apple's build of SQLite gives up a database when any name of it is removed.
        if !cfg!(target_os = "linux") || side(self.open_link(inode), SHM).exists() {
            return;
        }
        let link = |files: Files| -> io::Result<()> {
            let link = self.open_link(files.inode);
            if let (Use::Served, Some(folder)) = (files.usage(), link.parent())
                && self.links.would_take(&files.main.metadata()?)
            {
                DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
                PARTS.iter().try_for_each(|it| fs::hard_link(side(path, it), side(&link, it)))?;
            }
            Ok(())
        };
        let _ = Files::open(path).and_then(link);
    }

    /// Removes the links to databases that nobody has open any more.
    pub(crate) fn unlink_closed(&self) {
        for entry in fs::read_dir(self.folder.join(FOLDER)).into_iter().flatten().flatten() {
            let (link, mark) = (entry.path().join(NAME), entry.path().join(NAMELESS));
            let shm = system::open_file(&side(&link, SHM));
            let is_open = shm.is_ok_and(|(shm, _)| system::locker(&shm).is_some());
            let is_nameless = fs::symlink_metadata(&link).is_ok_and(|status| status.nlink() == 1);
            let marked = fs::symlink_metadata(&mark).and_then(|status| status.modified()).ok();
            let expiry = || {
                let now = SystemTime::now();
                Days::note(&self.folder, now).ok()?.before(now, self.budget.keep)
            };
            // What fails is tried again next time.
            let _ = match (is_open, is_nameless, marked) {
                (true, true, None) => {
                    last_write(&link).and_then(|it| create(&mark)?.write_all(&it))
                }
                (true, false, Some(_)) => fs::remove_file(&mark),
                (true, ..) => Ok(()),
                (false, true, Some(_)) if marked >= expiry() => Ok(()),
                (false, ..) => fs::remove_dir_all(entry.path()),
            };
        }
    }

    /// Where the file at `path` is linked, if it is part of a database that a server has open.
    fn part_link(&self, path: &Path, inode: u64) -> PathBuf {
        let of_side = |suffix: &&str| {
            let main = owner(path).filter(|main| side(main, suffix) == path)?;
            Some(side(self.open_link(main.symlink_metadata().ok()?.ino()), suffix))
        };
        [WAL, SHM].iter().find_map(of_side).unwrap_or_else(|| self.open_link(inode))
    }

    /// How many names the file at `path` has outside the store.
    pub fn names_of(&self, path: &Path) -> u64 {
        fs::symlink_metadata(path).map_or(0, |status| {
            let built = self.links.built.join(status.ino().to_string());
            let ours = [self.part_link(path, status.ino()), self.links.path(status.ino()), built];
            status.nlink() - ours.iter().filter(|link| is_same_file(path, link)).count() as u64
        })
    }

    /// Whether the file at `path` has a second name, other than in the store as an open database
    /// or a built file.
    pub fn has_second_name(&self, path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|status| {
            self.names_of(path) > 1 || is_same_file(path, &self.links.path(status.ino()))
        })
    }
}

/// Whether the database that is linked at `link` was left with no name while it was open.
pub(crate) fn is_nameless(link: &Path) -> bool {
    link.with_file_name(NAMELESS).exists()
}

/// Whether nothing has been written to it since the snapshot that found it nameless.
pub(crate) fn is_as_found(link: &Path) -> bool {
    let mark = fs::read(link.with_file_name(NAMELESS));
    mark.is_ok_and(|mark| last_write(link).is_ok_and(|now| mark == now))
}

fn last_write(link: &Path) -> io::Result<[u8; 8]> {
    status(link).map(|node| node.stamp.modified.to_le_bytes())
}

pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::symlink_metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}
