//! Snapshots that look only where something has changed, for a process that lives long.
//!
//! The walk lists the folders that lead to a changed path, as it always does, and takes each other
//! folder from the previous snapshot. So the result is that of a full scan.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use assize_record::{Hash, Why};
use assize_workspace::Site;

use super::{Snapshot, exact, roots};
use crate::{Budget, Error, Store};

/// Tells what has changed in a workspace, as a file watcher does.
pub trait ChangedPaths: Send {
    /// Each path in `workspace` whose contents or status have changed since the last call for it,
    /// or None if that is not known. Paths are absolute and lead through no link. A folder stands
    /// for all that is in it, and a rename changes both names.
    fn since_last_call(&mut self, workspace: &Path) -> Option<Vec<PathBuf>>;
}

/// Takes snapshots by a list of changed paths, and remembers the last one of each workspace.
pub struct Incremental {
    changes: Box<dyn ChangedPaths>,
    last: HashMap<PathBuf, (Settings, Baseline)>,
}

/// What decides a snapshot besides the files: its roots, the folders never entered, and the budget.
type Settings = (Vec<PathBuf>, [PathBuf; 2], Budget);

/// A snapshot that the next can start from.
pub(super) struct Baseline {
    pub id: Hash,
    pub root: Option<Hash>,
    pub recheck: Recheck,
}

/// What can come out differently with no change to its own path.
#[derive(Default)]
pub(super) struct Recheck {
    /// What is uncovered or named like a build folder, and the folders with a database's side files
    /// or with one of `inodes`.
    pub paths: Vec<PathBuf>,
    /// The files with several names.
    pub inodes: HashSet<u64>,
}

/// Where one walk must look. The default is everywhere.
#[derive(Default)]
pub(super) struct Scope {
    pub baseline: Option<Baseline>,
    /// The paths to look at, and whether at all that is below each.
    pub paths: HashMap<PathBuf, bool>,
    /// For the walk after this one.
    recheck: Mutex<Recheck>,
}

impl Incremental {
    /// One whose first snapshot of each workspace is a full scan.
    pub fn new(changes: Box<dyn ChangedPaths>) -> Self {
        Self { changes, last: HashMap::new() }
    }

    /// Takes the snapshot that [`Store::take`] would.
    pub fn take(
        &mut self,
        store: &Store,
        site: &Site,
        outside: &[PathBuf],
        deadline: Option<Instant>,
    ) -> Result<Snapshot, Error> {
        let Some(top) = &site.workspace else { return store.take(site, outside, deadline) };
        // The list is given only once, so after a failure there must be nothing to start from.
        let (last, changed) = (self.last.remove(top), self.changes.since_last_call(top));
        let closed = [site.store.clone(), store.folder.clone()];
        let settings = (roots(site, outside)?, closed, store.budget.clone());
        let baseline = last.filter(|(old, _)| *old == settings).map(|(_, baseline)| baseline);
        let scope = Scope::new(top, &settings.0, baseline, changed).unwrap_or_default();
        let (snapshot, next) = store.take_roots(site, &settings.0, deadline, Some(&scope))?;
        self.last.extend(next.map(|next| (top.clone(), (settings, next))));
        Ok(snapshot)
    }
}

impl Scope {
    /// None if everything must be scanned. The first of `roots` is the workspace, `top`.
    fn new(
        top: &Path,
        roots: &[PathBuf],
        baseline: Option<Baseline>,
        changed: Option<Vec<PathBuf>>,
    ) -> Option<Self> {
        let inside = |path: &PathBuf| exact(path).ok().filter(|path| path.starts_with(top));
        let (baseline, mut whole) = (baseline?, Vec::from_iter(roots.iter().skip(1).cloned()));
        whole.extend(changed?.iter().map(inside).collect::<Option<Vec<_>>>()?);
        let above = whole.iter().chain(&baseline.recheck.paths).flat_map(|path| path.ancestors());
        let above: HashSet<&Path> = above.collect();
        let mut paths = HashMap::from_iter(above.into_iter().map(|path| (path.to_owned(), false)));
        paths.extend(whole.into_iter().map(|path| (path, true)));
        Some(Self { baseline: Some(baseline), paths, ..Self::default() })
    }

    pub fn recheck(&self) -> MutexGuard<'_, Recheck> {
        self.recheck.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a full scan could differ from the walk just made: a new hard link changes a file
    /// elsewhere.
    pub fn is_in_doubt(&self) -> bool {
        let is_new = |old: &Baseline| !self.recheck().inodes.is_subset(&old.recheck.inodes);
        self.baseline.as_ref().is_some_and(is_new)
    }

    /// What the next snapshot must look at again. None if this one was cut short.
    pub fn finish(&self, uncovered: Vec<(Why, PathBuf)>) -> Option<Recheck> {
        let mut recheck = std::mem::take(&mut *self.recheck());
        for (why, path) in uncovered {
            recheck.paths.push((why != Why::OutOfTime).then_some(path)?);
        }
        Some(recheck)
    }
}
