//! Snapshots whose cost follows what has changed, for a process that lives long.
//!
//! The walk puts a watch on each file and folder before it reads its status, and the next walk looks
//! only where the watcher has seen a change. Whatever is in doubt is scanned.

#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "linux")]
mod writers;

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use assize_record::lock;
use assize_workspace::Site;
use assize_workspace::look::{credentials_in, is_searched_for_credentials};
use assize_workspace::paths::is_named_as_credential;

use crate::server::marks::Marks;
use crate::take::roots;
use crate::take::scope::{Baseline, Scope};
use crate::{Budget, Error, Snapshot, Store, system};

/// How many workspaces are watched at once. Any other is scanned.
const WORKSPACES: usize = 16;
/// One that has had no snapshot for this long gives up its watches once another is in use.
const UNUSED: Duration = Duration::from_secs(10 * 60);

/// Tells what has changed among the paths that it was given.
pub(crate) trait Watcher: Send + Sync {
    /// Each path whose contents or status have changed since the last call, under all its names. A
    /// folder stands for all that is in it. None if it has lost track, and is of no more use.
    fn changed(&self) -> Option<Vec<PathBuf>>;

    /// Watches `path`, which has just had this status, and if it is a folder, the names in it.
    fn watch(&self, path: &Path, status: &Metadata) -> Watch;
}

/// Whether a path is watched.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a watcher"))]
pub(crate) enum Watch {
    Old,
    /// From now on, so its status must be read again.
    New,
    None,
}

/// The workspaces that are watched. Any number of threads may use it at once.
pub struct Watched {
    /// Each with the time of its last snapshot.
    workspaces: Mutex<HashMap<PathBuf, (Instant, Shared)>>,
    /// How many more watches they may take.
    spare: Arc<AtomicUsize>,
    marks: Arc<Marks>,
}

/// The standard lock has no time limit.
type Shared = Arc<parking_lot::Mutex<Workspace>>;

#[derive(Default)]
struct Workspace {
    watcher: Option<Box<dyn Watcher>>,
    last: Option<(Settings, Baseline)>,
    /// What has changed since that.
    changed: Vec<PathBuf>,
}

/// What decides a snapshot besides the files: the watched roots, the folders never entered, and
/// the budget.
type Settings = (Vec<PathBuf>, [PathBuf; 2], Budget);

impl Watched {
    /// One that takes at most half of the user's watches, since editors and build tools need theirs,
    /// and half as many again for each of the `others` like it.
    pub fn beside(others: u32) -> Self {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
        let limit: usize = limit.ok().and_then(|it| it.trim().parse().ok()).unwrap_or(0);
        Self::with_watches((limit / 2).unbounded_shr(others))
    }

    /// One that takes at most this many watches.
    pub fn with_watches(most: usize) -> Self {
        Self { workspaces: Mutex::default(), spare: Arc::new(most.into()), marks: Arc::default() }
    }

    /// `store`, with a quicker way to find that a database server has not changed.
    pub fn with_servers(&self, store: Store) -> Store {
        Store { marks: Some(self.marks.clone()), ..store }
    }

    /// Takes the snapshot that [`Store::take`] would.
    pub fn take(
        &self,
        store: &Store,
        site: &Site,
        outside: &[PathBuf],
        deadline: Option<Instant>,
    ) -> Result<Snapshot, Error> {
        let left = deadline.map(|end| end.saturating_duration_since(Instant::now()));
        let shared = site.workspace.as_deref().and_then(|top| self.workspace(top));
        let locked =
            shared.as_ref().and_then(|it| it.try_lock_for(left.unwrap_or(system::PATIENCE) / 2));
        let Some((mut workspace, top)) = locked.zip(site.workspace.as_deref()) else {
            return store.take(site, outside, deadline);
        };
        let (tops, roots) = (roots(site, &[])?, roots(site, outside)?);
        workspace.synchronise();
        if workspace.watcher.is_none() {
            workspace.watcher = self.new_watcher(top);
        }
        // After a failure there must be nothing to start from.
        let (last, changed) = (workspace.last.take(), std::mem::take(&mut workspace.changed));
        let Some(watcher) = &workspace.watcher else { return store.take(site, outside, deadline) };
        let closed = [site.store.clone(), store.folder.clone()];
        let (settings, mut scope) =
            ((tops.clone(), closed, store.budget.clone()), Scope::everywhere(&**watcher, &tops));
        if let Some((_, baseline)) = last.filter(|(old, _)| *old == settings) {
            scope = scope.narrowed(baseline, &changed, &roots);
        }
        let (snapshot, next) = store.take_roots(site, &roots, deadline, Some(&scope))?;
        workspace.last = next.map(|next| (settings, next));
        Ok(snapshot)
    }

    /// The files that are named like credentials in the workspace at `top`, as a search would find
    /// them now. None if that is not known.
    pub fn credentials(&self, top: &Path) -> Option<Vec<PathBuf>> {
        let shared = lock(&self.workspaces).get(top)?.1.clone();
        let mut workspace = shared.try_lock()?;
        workspace.synchronise();
        let notes = &workspace.last.as_ref().filter(|it| !it.1.notes.is_partly_watched)?.1.notes;
        let is_searched = |folder: &Path| {
            folder.ancestors().take_while(|up| *up != top).all(is_searched_for_credentials)
        };
        let mut found = Vec::new();
        for path in notes.credentials.iter().chain(&workspace.changed) {
            let Ok(status) = path.symlink_metadata() else { continue };
            if status.is_dir() && path.starts_with(top) && is_searched(path) {
                found.extend(credentials_in(path, usize::MAX).0);
            } else if !status.is_dir() && is_named_as_credential(path) && path.starts_with(top) {
                found.extend(path.parent().is_some_and(is_searched).then(|| path.clone()));
            }
        }
        found.sort();
        found.dedup();
        Some(found)
    }

    fn workspace(&self, top: &Path) -> Option<Shared> {
        let mut all = lock(&self.workspaces);
        all.retain(|other, (used, _)| other == top || used.elapsed() < UNUSED);
        if !all.contains_key(top) {
            all.retain(|other, _| other.exists());
            if all.len() >= WORKSPACES {
                return None;
            }
        }
        let (used, shared) = all.entry(top.into()).or_insert((Instant::now(), Shared::default()));
        *used = Instant::now();
        Some(shared.clone())
    }

    fn new_watcher(&self, top: &Path) -> Option<Box<dyn Watcher>> {
        #[cfg(target_os = "linux")]
        return Some(Box::new(inotify::Inotify::new(top, self.spare.clone()).ok()?));
        #[cfg(not(target_os = "linux"))]
        Some((top, &self.spare)).and(None)
    }
}

impl Workspace {
    /// Takes in all that has changed up to now.
    fn synchronise(&mut self) {
        match self.watcher.as_ref().and_then(|it| it.changed()) {
            Some(changed) => self.changed.extend(changed),
            None => *self = Self::default(),
        }
        self.changed.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        self.changed.dedup();
    }
}
