//! The budget: which files are copied, which are linked, and which are left uncovered.

use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use assize_record::Why;
use assize_workspace::Site;
use assize_workspace::is_rebuildable;
use assize_workspace::site::is_git_folder;
use rustix::fs::Access;

use crate::database;
use crate::git::{self, Role};
use crate::store::objects::{Objects, Seen};
use crate::system::{free_bytes, is_missing};
use crate::tree::{Body, SMALL, Stamp};
use crate::{Error, Store};

/// What a snapshot may add in small files when the budget is spent, so that edits stay covered.
const ALLOWANCE: u64 = 16 << 20;
/// The same for databases and files of up to that size, while a quarter of the reserve is free.
const WIDER_ALLOWANCE: u64 = 64 << 20;
/// The most entries that are looked at to tell whether a folder could be kept.
const LOOK: usize = 200_000;

/// How a file may be kept. A link is tried first.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub link: bool,
    pub copy: bool,
}

/// What a file is. Room goes to them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// One of git's own, other than an object.
    Git,
    /// A large database. It is written in place, which a link does not survive.
    Database,
    Small,
    /// It is never edited, so it is as safe behind a link as in a copy.
    Object,
    Large,
    /// It lies in a build folder that is about to be deleted.
    Built,
}

/// What is left of the budget, during one snapshot.
pub(super) struct Room {
    file: u64,
    snapshot: u64,
    store: u64,
    allowance: u64,
    wider_allowance: u64,
    /// The disk can do without the space of a linked file that is deleted.
    may_link: bool,
    /// The cap or the reserve has stopped a copy or a link.
    pub cramped: bool,
}

impl Room {
    /// The room for files of these `sizes`, in a snapshot of `workspace`.
    pub fn new(
        store: &Store,
        objects: &Objects,
        workspace: Option<&Path>,
        sizes: impl Iterator<Item = u64> + Clone,
    ) -> Result<Self, Error> {
        let (budget, mut free) = (&store.budget, free_bytes(&store.folder)?);
        let wanted = sizes.clone().filter(|size| *size <= budget.file_bytes);
        let wanted = wanted.fold(0, u64::saturating_add).min(budget.snapshot_bytes);
        if free < budget.reserve_bytes.saturating_add(wanted) {
            store.thin_built(wanted)?;
            free = free_bytes(&store.folder)?;
        }
        let under_cap = budget.store_bytes.saturating_sub(objects.share_of(workspace)?);
        let allowance = ALLOWANCE.min(budget.snapshot_bytes);
        // Going on would leave ordinary edits uncovered, for no reason that the budget gives.
        if sizes.filter(|size| *size <= SMALL).sum::<u64>().min(allowance) > free / 4 {
            return Err(Error::Full(store.folder.clone()));
        }
        let spare = free.saturating_sub(budget.reserve_bytes / 4);
        Ok(Self {
            file: budget.file_bytes,
            snapshot: budget.snapshot_bytes,
            store: under_cap.min(free.saturating_sub(budget.reserve_bytes)),
            allowance: allowance.min(free / 4),
            wider_allowance: WIDER_ALLOWANCE.min(budget.snapshot_bytes / 32).min(spare),
            may_link: spare > 0,
            cramped: false,
        })
    }

    /// Sets room aside for a file.
    pub fn allot(&mut self, size: u64, need: Need) -> Way {
        let spend = |left: &mut u64| left.checked_sub(size).map(|rest| *left = rest).is_some();
        if need == Need::Built {
            return Way { link: true, copy: size <= SMALL && spend(&mut self.store) };
        }
        let fits = size <= self.file && size <= self.snapshot;
        self.cramped |= self.store == 0 || fits && size > self.store;
        let is_modest = size <= self.file && (need == Need::Database || size <= ALLOWANCE);
        let copy = fits && spend(&mut self.store) && spend(&mut self.snapshot)
            || size <= self.file.min(SMALL) && spend(&mut self.allowance)
            || is_modest && need != Need::Object && spend(&mut self.wider_allowance);
        let link =
            if need == Need::Object { !copy || size > SMALL } else { !copy && self.may_link };
        Way { copy, link }
    }
}

impl Store {
    /// Gives up what deleted build folders hold beyond the cap or a tenth of the free space, or at
    /// the cost of the reserve and of `wanted` bytes more.
    pub(crate) fn thin_built(&self, wanted: u64) -> Result<(), Error> {
        let (budget, free) = (&self.budget, free_bytes(&self.folder)?);
        self.links.thin_built(|size| {
            let spare = (free + size).saturating_sub(budget.reserve_bytes.saturating_add(wanted));
            budget.store_bytes.min(spare / 10)
        })
    }

    /// Whether the deletion of this file or folder could be undone after a snapshot. Rebuildable
    /// folders within it do not count against it. This is a forecast: [`crate::Snapshot`] tells.
    pub fn could_keep(&self, site: &Site, path: &Path) -> bool {
        self.forecast(site, path, true).unwrap_or(false)
    }

    /// The same for an overwrite in place, which a hard link does not survive.
    pub fn could_copy(&self, site: &Site, path: &Path) -> bool {
        self.forecast(site, path, false).unwrap_or(false)
    }

    /// Whether `path` is a build or dependency folder of the workspace, or lies in one.
    pub fn leaves_out(site: &Site, path: &Path) -> bool {
        let inside = |folder: &&Path| {
            site.workspace.as_ref().is_some_and(|top| folder.starts_with(top) && folder != top)
        };
        path.ancestors().take_while(inside).any(|path| is_rebuildable(path) && path.is_dir())
    }

    /// None where something could not be looked at.
    fn forecast(&self, site: &Site, path: &Path, link_will_do: bool) -> Option<bool> {
        let status = match fs::symlink_metadata(path) {
            Err(error) if is_missing(&error) => return Some(true),
            status => status.ok()?,
        };
        let overlaps = |store: &Path| path.starts_with(store) || store.starts_with(path);
        if overlaps(&site.store)
            || overlaps(&self.folder)
            || !(status.is_file() || status.is_dir() || status.is_symlink())
            || Self::leaves_out(site, path)
        {
            return Some(false);
        }

        let objects = Objects::open(self, None).ok()?;
        let size = if status.is_dir() { 0 } else { status.len() };
        let mut room =
            Room::new(self, &objects, site.workspace.as_deref(), [size].into_iter()).ok()?;
        let top = path;
        let mut keeps = |path: &Path, status: &Metadata, seen: &Seen, git: Option<&Path>| {
            // A side file is kept only if all of its database is.
            let mut named = database::owner(path).into_iter().chain((path == top).then_some(path));
            let main = named.find(|path| database::is_at(path));
            let unit = main.and_then(|main| database::status(main).ok());
            let (path, stamp) =
                (main.unwrap_or(path), unit.map_or(Stamp::of(status), |it| it.stamp));
            // Git never edits an object in place, so a link holds even a large pack.
            let immutable = git.is_some_and(|git| git::role(git, path) == Role::Object);
            let link_will_do = (link_will_do || immutable) && !main.is_some_and(database::has_log);
            let known = path.file_name().and_then(|name| seen.tree.get(name));
            let known = known.filter(|old| old.stamp.is_untouched(&stamp));
            match known.map(|old| old.body) {
                Some(Body::Copied(_) | Body::Database(..)) => true,
                Some(Body::Linked(_)) => link_will_do,
                Some(Body::Unkept(Why::OverBudget)) => false,
                _ => {
                    let need = if main.is_some() { Need::Database } else { Need::Large };
                    let way = room.allot(stamp.size, if immutable { Need::Object } else { need });
                    (way.copy || link_will_do && way.link && self.links.would_take(status))
                        && rustix::fs::access(path, Access::READ_OK).is_ok()
                }
            }
        };
        let seen = |folder: &Path| objects.seen(folder.as_os_str().as_bytes()).ok();
        if !status.is_dir() {
            return Some(status.is_symlink() || keeps(path, &status, &seen(path.parent()?)?, None));
        }
        let (mut folders, mut left) = (vec![(path.to_owned(), None)], LOOK);
        while let Some((folder, git)) = folders.pop() {
            let git = if is_git_folder(&folder) { Some(folder.clone()) } else { git };
            let seen = seen(&folder)?;
            for entry in fs::read_dir(&folder).ok()? {
                left = left.checked_sub(1)?;
                let entry = entry.ok()?;
                let (path, status) = (entry.path(), entry.metadata().ok()?);
                if status.is_dir() && !is_rebuildable(&path) {
                    folders.push((path, git.clone()));
                } else if status.is_file() && !keeps(&path, &status, &seen, git.as_deref()) {
                    return Some(false);
                }
            }
        }
        Some(true)
    }
}
