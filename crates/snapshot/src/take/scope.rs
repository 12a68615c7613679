//! Where a walk must look, given the last snapshot and the paths that have changed since.
//!
//! The walk lists the folders that lead to a changed path, as it always does, and takes each other
//! folder from the last snapshot. So the result is that of a full scan.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use assize_record::{Hash, Why, lock};
use assize_workspace::{is_rebuildable, is_rebuildable_by_name};

use crate::watch::{Watch, Watcher};

/// A snapshot that the next can start from.
pub(crate) struct Baseline {
    pub id: Hash,
    pub root: Option<Hash>,
    pub roots: Vec<PathBuf>,
    pub notes: Notes,
}

/// What a walk found beside its trees.
#[derive(Default)]
pub(crate) struct Notes {
    pub uncovered: Vec<(Why, PathBuf)>,
    /// The files that are named like credentials.
    pub credentials: Vec<PathBuf>,
    /// The folders that are named like build folders, and whether each is one.
    pub built: Vec<(PathBuf, bool)>,
    /// The folders to list again, since they can come out differently with no event.
    pub recheck: Vec<PathBuf>,
    /// Something has no watch.
    pub is_partly_watched: bool,
    /// The folders that were taken from the baseline.
    pub reused: HashSet<OsString>,
}

/// The reach of one walk.
pub(crate) struct Scope<'a> {
    pub watcher: &'a dyn Watcher,
    /// The workspace and git's common folder, which are watched.
    tops: &'a [PathBuf],
    /// With none, the walk looks everywhere.
    pub baseline: Option<Baseline>,
    /// The paths to look at, and whether at all that is below each.
    paths: HashMap<OsString, bool>,
    notes: Mutex<Notes>,
}

impl<'a> Scope<'a> {
    pub fn everywhere(watcher: &'a dyn Watcher, tops: &'a [PathBuf]) -> Self {
        Self { watcher, tops, baseline: None, paths: HashMap::new(), notes: Mutex::default() }
    }

    /// The same reach, with no baseline.
    pub fn widened(&self) -> Self {
        Self::everywhere(self.watcher, self.tops)
    }

    /// Narrows it to what has `changed` since `baseline`, and to the `roots` that are not watched.
    pub fn narrowed(self, baseline: Baseline, changed: &[PathBuf], roots: &[PathBuf]) -> Self {
        let is_gits = |path: &PathBuf| {
            path.iter().any(|name| name == ".git")
                || self.tops.iter().skip(1).any(|common| path.starts_with(common))
        };
        let is_own_repository = self.tops.first().is_some_and(|top| top.join(".git").exists());
        let has_same_index = is_own_repository && !changed.iter().any(is_gits);
        let turned = baseline.notes.built.iter().filter(|(path, was)| {
            !(has_same_index && is_rebuildable_by_name(path)) && is_rebuildable(path) != *was
        });
        // A build folder that was a root last time is left out again.
        let others = roots.iter().chain(&baseline.roots).filter(|it| !self.tops.contains(it));
        let whole = Vec::from_iter(changed.iter().chain(others).chain(turned.map(|it| &it.0)));
        let mut paths = HashMap::new();
        for path in whole.iter().copied().chain(&baseline.notes.recheck) {
            // It stops at the first folder that is there already.
            path.ancestors().any(|up| paths.insert(up.into(), false).is_some());
        }
        paths.extend(whole.into_iter().map(|path| (path.into(), true)));
        Self { baseline: Some(baseline), paths, ..self }
    }

    /// None if nothing has changed at or below `path`. Otherwise, whether all below it may have.
    pub fn reach_at(&self, path: &Path) -> Option<bool> {
        self.paths.get(path.as_os_str()).copied()
    }

    pub fn is_top(&self, path: &Path) -> bool {
        self.tops.iter().any(|top| top == path)
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    /// The status of the entry `name` of `folder`, as it is once a watch would tell of any change.
    pub fn watched_status(
        &self,
        (folder, name): (&Path, &OsStr),
        status: impl Fn() -> io::Result<Metadata>,
    ) -> io::Result<Metadata> {
        let (path, first) = (folder.join(name), status());
        match first.as_ref().map(|it| (self.watcher.watch(&path, it), it.is_dir())) {
            Ok((Watch::Old, _)) => return first,
            Ok((Watch::New, _)) => return status(),
            Ok((Watch::None, true)) => self.notes().recheck.push(path),
            Ok((Watch::None, false)) | Err(_) => self.recheck(folder),
        }
        self.notes().is_partly_watched |= first.is_ok();
        first
    }

    /// Has the next walk list `folder`.
    pub fn recheck(&self, folder: &Path) {
        let all = &mut self.notes().recheck;
        if all.last().is_none_or(|last| last != folder) {
            all.push(folder.into());
        }
    }

    /// The notes of the walk, with those of the baseline on the folders that it took from there.
    pub fn finish(&self, uncovered: Vec<(Why, PathBuf)>) -> Notes {
        let mut notes = Notes { uncovered, ..std::mem::take(&mut *self.notes()) };
        if let Some(Baseline { notes: old, .. }) = &self.baseline {
            let reused = std::mem::take(&mut notes.reused);
            let stands = |path: &Path| path.ancestors().any(|up| reused.contains(up.as_os_str()));
            notes.uncovered.extend(old.uncovered.iter().filter(|it| stands(&it.1)).cloned());
            notes.credentials.extend(old.credentials.iter().filter(|it| stands(it)).cloned());
            notes.built.extend(old.built.iter().filter(|it| stands(&it.0)).cloned());
        }
        // More room or more time may cover these.
        let may_pass = |why| !matches!(why, Why::Rebuildable | Why::Special | Why::Linked);
        let passing = notes.uncovered.iter().filter(|(why, _)| may_pass(*why));
        notes.recheck.extend(passing.map(|(_, path)| path.clone()));
        notes
    }
}
