//! Carrying out an undo.
//!
//! New contents are first staged under spare names beside where they will go, so a full disk or a
//! damaged copy stops the undo before it has changed anything. Then renames put them in place, and
//! what they replace takes a spare name until the end, so that a failure can be rolled back.
//!
//! After a kill, each file is whole, in its old state or its new one. Snapshots do not see spare
//! names, and a journal in the store lets whoever finds the undo interrupted remove them.
//!
//! A database that stays a database is written in place instead, after all other files. Those
//! of servers come last, so that the files go back if one refuses.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustix::fs::{self as sys, Access, AtFlags, Gid, Mode, OFlags, RawMode, RenameFlags, Uid};
use rustix::io::Errno;

use super::databases::Reattach;
use super::reftable_lock;
use super::servers::{Applied, DatabaseStep};
use super::{Plan, Step};
use crate::database::{self, SIDES, Scratch};
use crate::error::{At, Error};
use crate::store::{JOURNALS, LETTERS, SPARE};
use crate::tree::{Body, Node};
use crate::view::{Reader, is_on_disk};
use crate::{Store, attributes, system};

/// With more steps than this, one sync of the file system is quicker than one for each file.
const FEW: usize = 256;

/// A change that was made, with what it takes to reverse it.
enum Done {
    Renamed { from: PathBuf, to: PathBuf },
    Exchanged(PathBuf, PathBuf),
    Made(PathBuf),
    Removed(PathBuf, Node),
    Mode(PathBuf, u32),
    Owner(PathBuf, Node),
    Rewritten { path: PathBuf, from: Node, to: Node },
}

/// An undo in progress.
struct Work<'a> {
    reader: Reader<'a>,
    steps: &'a BTreeMap<PathBuf, Step>,
    /// For each file that comes or goes: where its new state waits, and where its old one goes.
    spares: BTreeMap<&'a Path, (PathBuf, PathBuf)>,
    done: Vec<Done>,
    /// The modes to set at the end.
    modes: BTreeMap<PathBuf, u32>,
    /// Called before each change to the disk.
    checkpoint: &'a dyn Fn() -> io::Result<()>,
}

impl Store {
    /// Carries out a plan that has no conflicts: all of it, or on an error none of it.
    pub fn apply(&self, plan: Plan) -> Result<Applied, Error> {
        self.apply_with(plan, &|| Ok(()))
    }

    /// `checkpoint` is called before each change to the disk, and lets a test fail there.
    pub(crate) fn apply_with(
        &self,
        plan: Plan,
        checkpoint: &dyn Fn() -> io::Result<()>,
    ) -> Result<Applied, Error> {
        if !plan.conflicts.is_empty() {
            return Err(Error::Conflicts(plan.conflicts));
        }
        let _alone = system::lock(&self.folder.join("undo.lock"), File::try_lock, None)?;
        self.sweep_spares()?;
        for (path, step) in &plan.steps {
            check(self, path, &step.now)?;
        }
        let journals = self.folder.join(JOURNALS);
        let (mut file, journal) = tempfile::Builder::new()
            .prefix(SPARE)
            .rand_bytes(LETTERS)
            .tempfile_in(&journals)
            .and_then(|file| file.keep().map_err(io::Error::from))
            .at(&journals)?;
        let prefix = journal.file_name().unwrap_or_default().display().to_string();
        let mut work = Work {
            reader: Reader::new(self)?,
            spares: spares(&plan.steps, &prefix),
            steps: &plan.steps,
            done: Vec::new(),
            modes: BTreeMap::new(),
            checkpoint,
        };
        let folders: BTreeSet<&Path> = work.spares.values().filter_map(|s| s.0.parent()).collect();
        let list: Vec<&[u8]> = folders.iter().map(|path| path.as_os_str().as_bytes()).collect();
        file.write_all(&list.join(&0)).and_then(|()| file.sync_all()).at(&journal)?;
        system::sync(&journals)?;

        let applied = match work.run().and_then(|()| work.write_databases(&plan.databases)) {
            Ok(applied) => applied,
            Err(error) => {
                work.roll_back().map_err(|second| Error::Incomplete(second.into()))?;
                self.sweep_spares()?;
                return Err(error);
            }
        };
        let swept = self.sweep_spares().and_then(|left| left.map_or(Ok(()), Err));
        swept
            .and_then(|()| work.sync())
            .map(|()| applied)
            .map_err(|error| Error::Untidy(error.into()))
    }

    /// Removes what a snapshot left behind, and the spare files of an undo unless one is running.
    pub fn tidy(&self) -> Result<(), Error> {
        Scratch::clear(self);
        self.unlink_closed();
        match system::lock(&self.folder.join("undo.lock"), File::try_lock, Some(Instant::now())) {
            Err(Error::Busy) => Ok(()),
            alone => alone.and_then(|_alone| self.sweep_spares().map(drop)),
        }
    }

    /// Removes the spare files of every undo. The caller holds the lock that an undo needs. A folder
    /// that cannot be cleared must not stop every later undo, so it is left for the next sweep, and
    /// the cause is returned.
    fn sweep_spares(&self) -> Result<Option<Error>, Error> {
        let (journals, mut left) = (self.folder.join(JOURNALS), None);
        for journal in fs::read_dir(&journals).at(&journals)?.flatten() {
            let (path, prefix) = (journal.path(), journal.file_name());
            let list = fs::read(&path).at(&path)?;
            let folders = list.split(|byte| *byte == 0).filter(|folder| !folder.is_empty());
            let folders = folders.map(OsStr::from_bytes).map(Path::new);
            let faults = folders.filter_map(|folder| remove_spares(folder, &prefix).err());
            match faults.reduce(|first, _| first) {
                None => fs::remove_file(&path).at(&path)?,
                fault => left = fault,
            }
        }
        Ok(left)
    }
}

fn remove_spares(folder: &Path, prefix: &OsStr) -> Result<(), Error> {
    let open = match system::open_folder(folder) {
        Err(error) if system::is_missing(&error) => return Ok(()),
        open => open.at(folder)?,
    };
    let names = fs::read_dir(folder).at(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>().at(folder)?;
    names.retain(|name| {
        name.as_bytes().starts_with(prefix.as_bytes()) || reftable_lock::is_of(folder, name, prefix)
    });
    let earlier = if names.is_empty() { None } else { unlock(folder)? };
    let removed = names.iter().try_for_each(|name| sys::unlinkat(&open, name, AtFlags::empty()));
    earlier.map_or(Ok(()), |mode| set_mode(folder, mode))?;
    removed.at(folder)
}

/// Picks spare names in the nearest folder that is there both before and after the undo.
fn spares<'a>(
    steps: &'a BTreeMap<PathBuf, Step>,
    prefix: &str,
) -> BTreeMap<&'a Path, (PathBuf, PathBuf)> {
    let stays = |folder: &&Path| steps.get(*folder).is_none_or(Step::is_mode_only);
    let moving = steps.iter().filter(|(_, step)| !step.is_mode_only()).enumerate();
    let name = |(number, (path, _)): (usize, (&'a PathBuf, _))| {
        let folder = path.ancestors().skip(1).find(stays).unwrap_or(path);
        let spare = |side| folder.join(format!("{prefix}-{number}-{side}"));
        (path.as_path(), (spare("new"), spare("old")))
    };
    moving.map(name).collect()
}

impl Step {
    pub(crate) fn is_mode_only(&self) -> bool {
        self.bytes.is_none() && !self.early && self.now.same_contents(&self.target)
    }

    /// Whether a file or a link is to be put in place.
    fn is_staged(&self) -> bool {
        !self.is_mode_only() && !self.target.is_absent() && !self.target.is_folder()
    }

    /// Whether a database is to be written in place, if SQLite can do that.
    fn is_in_place(&self) -> bool {
        self.now.is_image() && self.target.is_image() && self.reattach.is_none()
    }
}

impl Work<'_> {
    fn run(&mut self) -> Result<(), Error> {
        let steps = self.steps;
        for (path, step) in steps.iter().filter(|(_, step)| step.is_staged() && !step.is_in_place())
        {
            self.stage(path, step)?;
        }
        if steps.len() > FEW {
            self.sync()?;
        }
        // Whatever goes, or changes its type, is taken away first, from the bottom up.
        let is_swap = |step: &Step| step.is_staged() && !step.now.is_folder();
        let moving = || steps.iter().filter(|(_, step)| !step.is_mode_only());
        for (path, step) in moving().rev().filter(|(_, s)| !s.now.is_absent() && !is_swap(s)) {
            self.take_away(path, step)?;
        }
        for (path, step) in moving().filter(|(_, step)| step.target.is_folder()) {
            self.prepare(path)?;
            make_folder(path, &step.target)?;
            self.done.push(Done::Made(path.clone()));
            attributes::restore(&self.reader.objects, path, &step.target)?;
            set_mode(path, step.target.mode | 0o700)?;
        }
        for early in [true, false] {
            let files = moving().filter(|(_, step)| step.is_staged() && !step.is_in_place());
            for (path, step) in files.filter(|(_, step)| step.early == early) {
                self.put_in_place(path, step)?;
            }
        }
        for (path, step) in moving() {
            self.rewrite(path, step)?;
        }
        for (path, step) in steps.iter().filter(|(_, it)| it.now.owner != it.target.owner) {
            if step.is_mode_only() || step.is_in_place() {
                (self.checkpoint)().at(path)?;
                beside(path).map(|(folder, name)| give(&folder, name, &step.target))?;
                self.done.push(Done::Owner(path.clone(), step.now));
            }
        }
        // Folders are closed last. A linked file's mode is its twins' too, so it waited as well.
        for (path, step @ Step { target, .. }) in steps {
            let linked = matches!(target.body, Body::Linked(_));
            if target.is_folder() || linked || target.is_image() || step.is_mode_only() {
                self.modes.insert(path.clone(), target.mode);
            } else {
                self.modes.remove(path);
            }
        }
        for (path, mode) in std::mem::take(&mut self.modes).into_iter().rev() {
            (self.checkpoint)().at(&path)?;
            let earlier = fs::symlink_metadata(&path).at(&path)?.mode();
            if earlier & 0o7777 != mode & 0o7777 {
                set_mode(&path, mode)?;
                self.done.push(Done::Mode(path, earlier));
            }
        }
        Ok(())
    }

    fn write_databases(&self, all: &[DatabaseStep]) -> Result<Applied, Error> {
        let apply = |step: &DatabaseStep| step.apply(self.reader.store, &self.reader.objects);
        let mut reversals = Vec::new();
        for step in all {
            match apply(step) {
                Ok(reversal) => reversals.push(reversal),
                Err(error) => {
                    let back = reversals.iter().try_for_each(|it| apply(it).map(drop));
                    return Err(
                        back.map_or_else(|second| Error::Incomplete(second.into()), |()| error)
                    );
                }
            }
        }
        self.reader.objects.flush().map(|()| Applied(reversals))
    }

    /// Gets ready to add or remove the entry `path`, whose folder may be read-only.
    fn prepare(&mut self, path: &Path) -> Result<(), Error> {
        (self.checkpoint)().at(path)?;
        if let Some(folder) = path.parent()
            && let Some(mode) = unlock(folder)?
        {
            self.modes.insert(folder.to_owned(), mode);
            self.done.push(Done::Mode(folder.to_owned(), mode));
        }
        Ok(())
    }

    fn spares_of(&self, path: &Path) -> (PathBuf, PathBuf) {
        self.spares.get(path).cloned().unwrap_or_default()
    }

    fn stage(
        &mut self,
        path: &Path,
        Step { target, bytes, reattach, .. }: &Step,
    ) -> Result<(), Error> {
        let (spare, _) = self.spares_of(path);
        self.prepare(&spare)?;
        let (folder, name) = beside(&spare)?;
        let objects = &self.reader.objects;
        if let Some(Reattach { from, .. }) = reattach {
            let parts = SIDES.into_iter().filter(|it| database::side(from, it).is_file());
            return parts.chain([""]).try_for_each(|part| {
                let (from, name) = (database::side(from, part), database::side(name, part));
                sys::linkat(sys::CWD, from, &folder, name, AtFlags::empty()).at(path)
            });
        }
        match target.body {
            Body::Symlink(hash) => {
                sys::symlinkat(objects.get(hash)?, &folder, name).at(path)?;
                give(&folder, name, target);
                Ok(())
            }
            // The file itself comes back, with its own time, which other snapshots know it by.
            Body::Linked(_) if self.reader.links.is_intact(target) => {
                let link = self.reader.links.of(target);
                sys::linkat(sys::CWD, link, &folder, name, AtFlags::empty()).at(path)
            }
            Body::Copied(hash) | Body::Database(hash, _) => {
                let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = sys::openat(&folder, name, flags, Mode::RUSR | Mode::WUSR).at(path)?;
                let mut file = File::from(file);
                match (bytes, target.body) {
                    (Some(bytes), _) => file.write_all(bytes).at(path)?,
                    (None, Body::Database(_, counters)) => {
                        database::write_image(objects, (hash, counters), &file, path)?;
                    }
                    (None, _) => objects.stream(hash, |piece| file.write_all(piece).at(path))?,
                }
                give(&folder, name, target);
                attributes::restore(objects, &spare, target)?;
                sys::fchmod(&file, permissions(target.mode)).at(path)?;
                if self.steps.len() <= FEW { file.sync_all().at(path) } else { Ok(()) }
            }
            _ => Err(Error::Changed(path.to_owned())),
        }
    }

    fn take_away(&mut self, path: &Path, step: &Step) -> Result<(), Error> {
        self.prepare(path)?;
        if step.now.is_folder() {
            let mode = fs::symlink_metadata(path).at(path)?.mode();
            // This fails if anything has been put in it.
            remove_folder(path)?;
            self.modes.remove(path);
            self.done.push(Done::Removed(path.to_owned(), Node { mode, ..step.now }));
            return Ok(());
        }
        let (_, old) = self.spares_of(path);
        let is_database = self.check_file(path, &step.now)?;
        self.rename(path, &old)?;
        if is_database { self.rename_sides(path, &old) } else { Ok(()) }
    }

    /// Checks a file that is about to lose its name, and says whether it is a database.
    fn check_file(&self, path: &Path, now: &Node) -> Result<bool, Error> {
        check(self.reader.store, path, now)?;
        if !self.reader.is_database(now) {
            return Ok(false);
        }
        let mut reattached = self.steps.values().filter_map(|step| step.reattach.as_ref());
        match database::user_of(path) {
            Some(user) if !reattached.any(|it| it.inode == now.stamp.inode) => {
                Err(Error::InUse(path.to_owned(), user))
            }
            _ => Ok(true),
        }
    }

    fn rename_sides(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        for suffix in SIDES {
            let side = database::side(from, suffix);
            if fs::symlink_metadata(&side).is_ok_and(|status| status.is_file()) {
                self.rename(&side, &database::side(to, suffix))?;
            }
        }
        Ok(())
    }

    /// Writes the earlier state into a database that is at `path` by now, if the step asks for that.
    fn rewrite(&mut self, path: &Path, step: &Step) -> Result<(), Error> {
        let from = match &step.reattach {
            Some(reattach) => reattach.rewrite,
            None => step.is_in_place().then_some(step.now),
        };
        let Some(from) = from else { return Ok(()) };
        self.prepare(path)?;
        if database::rewrite(self.reader.store, &self.reader.objects, path, &from, &step.target)? {
            self.done.push(Done::Rewritten { path: path.to_owned(), from, to: step.target });
            return Ok(());
        }
        if step.reattach.is_some() {
            return Err(Error::Changed(path.to_owned()));
        }
        self.stage(path, step)?;
        self.put_in_place(path, step)
    }

    fn put_in_place(&mut self, path: &Path, step: &Step) -> Result<(), Error> {
        let (new, old) = self.spares_of(path);
        self.prepare(path)?;
        let replaces = !step.now.is_absent() && !step.now.is_folder();
        if replaces {
            reftable_lock::take(path, &new)?;
        }
        let was_database = replaces && self.check_file(path, &step.now)?;
        // SQLite would apply the side files that it finds to whichever database has the name. Those
        // of a linked database that is still open are its own.
        let keeps_sides = || {
            let linked = matches!(step.target.body, Body::Linked(_)) && step.reattach.is_none();
            linked && database::user_of(&new).is_some()
        };
        if was_database || self.reader.is_database(&step.target) && !keeps_sides() {
            self.rename_sides(path, &old)?;
            self.rename_sides(&new, path)?;
        }
        if replaces {
            if rename_with(&new, path, RenameFlags::EXCHANGE)? {
                self.done.push(Done::Exchanged(new, path.to_owned()));
                return Ok(());
            }
            self.rename(path, &old)?;
        }
        self.rename(&new, path)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        self.prepare(to)?;
        rename(from, to)?;
        self.done.push(Done::Renamed { from: from.to_owned(), to: to.to_owned() });
        Ok(())
    }

    fn roll_back(&mut self) -> Result<(), Error> {
        let reader = &self.reader;
        self.done.drain(..).rev().try_for_each(|done| match done {
            Done::Renamed { from, to } => rename(&to, &from),
            Done::Exchanged(a, b) => rename_with(&a, &b, RenameFlags::EXCHANGE).map(drop),
            Done::Made(path) => remove_folder(&path),
            Done::Removed(path, node) => {
                make_folder(&path, &node).and_then(|()| set_mode(&path, node.mode))
            }
            Done::Mode(path, mode) => set_mode(&path, mode),
            Done::Owner(path, node) => beside(&path).map(|(up, name)| give(&up, name, &node)),
            Done::Rewritten { path, from, to } => {
                database::rewrite(reader.store, &reader.objects, &path, &to, &from)?
                    .then_some(())
                    .ok_or(Error::Changed(path))
            }
        })
    }

    fn sync(&self) -> Result<(), Error> {
        let staged = self.spares.values().map(|(new, _)| new);
        let mut folders: BTreeSet<&Path> =
            self.steps.keys().chain(staged).filter_map(|path| path.parent()).collect();
        folders.retain(|folder| folder.is_dir());
        if self.steps.len() > FEW {
            return system::sync_file_systems(folders.into_iter());
        }
        // A folder that this user may not list cannot be synced.
        let open = |folder| Some((folder, File::open(folder).ok()?));
        folders.into_iter().filter_map(open).try_for_each(|(path, file)| file.sync_all().at(path))
    }
}

fn check(store: &Store, path: &Path, expected: &Node) -> Result<(), Error> {
    // Seen through a link that is itself to be replaced, the path may seem to be something else.
    let behind_link = || path.parent().is_some_and(|up| system::open_folder(up).is_err());
    match expected.is_absent() && behind_link() || is_on_disk(store, path, expected)? {
        true => Ok(()),
        false => Err(Error::Changed(path.to_owned())),
    }
}

/// The folder of `path`, opened through no link, and the name in it.
fn beside(path: &Path) -> Result<(OwnedFd, &OsStr), Error> {
    let (folder, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or_default());
    Ok((system::open_folder(folder).at(folder)?, name))
}

/// False if the file system does not know `flags`.
fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> Result<bool, Error> {
    let ((source, old), (target, new)) = (beside(from)?, beside(to)?);
    let renamed = match flags.is_empty() {
        true => sys::renameat(source, old, target, new),
        false => sys::renameat_with(source, old, target, new, flags),
    };
    match renamed {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if !flags.is_empty() => Ok(false),
        renamed => renamed.map(|()| true).at(to),
    }
}

/// Renames to a name that is free.
fn rename(from: &Path, to: &Path) -> Result<(), Error> {
    if !rename_with(from, to, RenameFlags::NOREPLACE)? {
        if fs::symlink_metadata(to).is_ok() {
            return Err(Error::Changed(to.to_owned()));
        }
        rename_with(from, to, RenameFlags::empty())?;
    }
    Ok(())
}

/// Makes a folder that is open to its owner, and no more open to others than it is to be.
fn make_folder(path: &Path, node: &Node) -> Result<(), Error> {
    let (folder, name) = beside(path)?;
    sys::mkdirat(&folder, name, permissions(node.mode | 0o700)).at(path)?;
    give(&folder, name, node);
    Ok(())
}

fn remove_folder(path: &Path) -> Result<(), Error> {
    let (folder, name) = beside(path)?;
    sys::unlinkat(folder, name, AtFlags::REMOVEDIR).at(path)
}

/// Gives a new entry to its earlier owner, where this user may.
fn give(folder: &OwnedFd, name: &OsStr, node: &Node) {
    let (user, group) = (Uid::from_raw(node.owner.0), Gid::from_raw(node.owner.1));
    let _ = sys::chownat(folder, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
}

/// Makes a read-only folder writable, and gives its earlier mode.
fn unlock(folder: &Path) -> Result<Option<u32>, Error> {
    if sys::access(folder, Access::WRITE_OK | Access::EXEC_OK) != Err(Errno::ACCESS) {
        return Ok(None);
    }
    let mode = fs::symlink_metadata(folder).at(folder)?.mode();
    set_mode(folder, mode | 0o700).map(|()| Some(mode))
}

fn set_mode(path: &Path, mode: u32) -> Result<(), Error> {
    let (folder, name) = beside(path)?;
    if path.is_symlink() {
        return Err(Error::Changed(path.to_owned()));
    }
    sys::chmodat(folder, name, permissions(mode), AtFlags::empty()).at(path)
}

fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode((mode & 0o7777) as RawMode)
}
