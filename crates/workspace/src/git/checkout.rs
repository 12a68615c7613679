//! What a repository knows of the files in its work tree.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use gix::ObjectId;
use gix::bstr::{BStr, BString, ByteSlice};
use gix::index::Entry;
use gix::index::entry::{Mode, Stage, Stat, stat};
use gix::index::fs::Metadata;
use gix::objs::Kind::Blob;
use gix::worktree::stack::state::ignore::Source;

use super::Repository;

/// The largest file that is read to compare it. A larger one that the index does not vouch for
/// counts as changed.
pub(crate) const COMPARED_BYTES: u64 = 32 * 1024 * 1024;
/// A file up to this size is read without first asking whether git has one like it.
const SMALL_BYTES: u64 = 16 * 1024;

/// The repositories that have been opened, by their top folder.
#[derive(Default)]
pub(crate) struct Checkouts(RefCell<HashMap<PathBuf, Option<Rc<Checkout>>>>);

impl Checkouts {
    /// The repository at `top`, unless it cannot be read.
    pub(crate) fn at(&self, top: &Path) -> Option<Rc<Checkout>> {
        let open = || Checkout::open(top).ok().map(Rc::new);
        self.0.borrow_mut().entry(top.to_path_buf()).or_insert_with(open).clone()
    }
}

/// A repository's last commit, for a question that needs no index.
pub(crate) struct Head {
    pub(crate) repo: Repository,
    top: PathBuf,
    tree: ObjectId,
    trees: Trees,
}

impl Head {
    pub(crate) fn open(top: &Path) -> gix::Result<Self> {
        let repo = super::open(top)?;
        Ok(Self { tree: super::head_tree(&repo)?, repo, top: top.into(), trees: Trees::default() })
    }

    /// What it holds at `path`.
    pub(crate) fn file(&self, path: &Path) -> Option<ObjectId> {
        let inside = path.strip_prefix(&self.top).ok()?.as_os_str().as_bytes();
        self.trees.find(&self.repo, self.tree, inside.into())
    }
}

/// The entries of the trees that have been read.
#[derive(Default)]
struct Trees(RefCell<HashMap<ObjectId, HashMap<BString, ObjectId>>>);

impl Trees {
    fn find(&self, repo: &Repository, tree: ObjectId, path: &BStr) -> Option<ObjectId> {
        let entries = |tree| {
            let tree = repo.find_tree(tree).ok()?;
            let entries = tree.decode().ok()?.entries;
            Some(entries.iter().map(|entry| (entry.filename.into(), entry.oid.into())).collect())
        };
        let mut trees = self.0.borrow_mut();
        path.split_str("/").try_fold(tree, |tree, name| {
            let entries = trees.entry(tree).or_insert_with(|| entries(tree).unwrap_or_default());
            entries.get(name.as_bstr()).copied()
        })
    }
}

/// A repository with its index and its `HEAD`. Paths are absolute.
pub(crate) struct Checkout {
    pub(crate) repo: Repository,
    pub(crate) top: PathBuf,
    pub(crate) index: Arc<gix::index::File>,
    /// The tree of `HEAD`, which is empty before the first commit.
    pub(crate) head: ObjectId,
    trees: Trees,
    committed: OnceCell<HashSet<ObjectId>>,
    sizes: OnceCell<HashSet<u64>>,
    ignores: RefCell<gix::worktree::Stack>,
}

impl Checkout {
    pub(crate) fn open(top: &Path) -> gix::Result<Self> {
        let repo = super::open(top)?;
        let index = super::index_of(&repo)?;
        let head = super::head_tree(&repo)?;
        let ignores = repo.excludes(&index, None, Source::default())?.detach().into();
        Ok(Self {
            repo,
            top: top.to_path_buf(),
            index,
            head,
            trees: Trees::default(),
            committed: OnceCell::new(),
            sizes: OnceCell::new(),
            ignores,
        })
    }

    /// `path` as git spells it.
    pub(crate) fn inside<'p>(&self, path: &'p Path) -> &'p BStr {
        path.strip_prefix(&self.top).unwrap_or(path).as_os_str().as_bytes().into()
    }

    /// The path that git spells `inside`.
    pub(crate) fn path(&self, inside: &BStr) -> PathBuf {
        self.top.join(std::ffi::OsStr::from_bytes(inside))
    }

    /// Whether the index has `path`, in conflict or not.
    pub(crate) fn tracks(&self, path: &Path) -> bool {
        self.index.entry_range(self.inside(path)).is_some()
    }

    /// Whether the index has anything in `folder`.
    pub(crate) fn tracks_in(&self, folder: &Path) -> bool {
        folder == self.top || self.index.path_is_directory(self.inside(folder))
    }

    /// Whether git's rules ignore `path`. None if they cannot be read.
    pub(crate) fn ignores(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let mode = if is_folder { Mode::DIR } else { Mode::FILE };
        let inside = path.strip_prefix(&self.top).ok()?;
        let mut rules = self.ignores.borrow_mut();
        Some(rules.at_path(inside, Some(mode), &self.repo.objects).ok()?.is_excluded())
    }

    /// Whether the index is known to be just what `HEAD` holds.
    pub(crate) fn has_nothing_staged(&self) -> bool {
        self.index.tree().is_some_and(|tree| tree.num_entries.is_some() && tree.id == self.head)
    }

    /// The blob that the file or link at `path` would be stored as. None if it cannot be read, or
    /// cannot be equal to anything that git has.
    pub(crate) fn content(&self, path: &Path, status: &Metadata) -> Option<ObjectId> {
        let entry = self.index.entry_by_path_and_stage(self.inside(path), Stage::Unconflicted);
        if let Some(entry) = entry.filter(|entry| self.vouches(entry, status)) {
            return Some(entry.id);
        }
        if status.is_symlink() {
            return self.blobs_of(fs::read_link(path).ok()?.as_os_str().as_bytes()).next();
        }
        let sizes = || self.index.entries().iter().map(|entry| entry.stat.size.into()).collect();
        let comparable = status.len() <= SMALL_BYTES
            || entry.is_some()
            || self.sizes.get_or_init(sizes).contains(&status.len())
            || self.find(self.head, path).is_some();
        if !status.is_file() || status.len() > COMPARED_BYTES || !comparable {
            return None;
        }
        let bytes = fs::read(path).ok()?;
        let mut blobs = self.blobs_of(&bytes);
        let id = blobs.next()?;
        let converted = |entry: &&Entry| entry.id != id && blobs.next() == Some(entry.id);
        Some(entry.filter(converted).map_or(id, |entry| entry.id))
    }

    /// The blob of `bytes`, then that with plain line ends if they have CRLF. Such a checkout differs
    /// from its blob in nothing that anyone wrote.
    pub(crate) fn blobs_of(&self, bytes: &[u8]) -> impl Iterator<Item = ObjectId> {
        let hash =
            |bytes: &[u8]| gix::objs::compute_hash(self.repo.object_hash(), Blob, bytes).ok();
        let converted = move || {
            let is_text = bytes.contains_str("\r\n") && !bytes.contains(&0);
            is_text.then(|| hash(&bytes.replace("\r\n", "\n")))?
        };
        hash(bytes).into_iter().chain(std::iter::once_with(converted).flatten())
    }

    /// Whether `HEAD` holds the blob `id`, at `path` or anywhere else.
    pub(crate) fn is_committed(&self, path: &Path, id: ObjectId) -> bool {
        let all = || self.blobs(self.head).into_iter().flatten().map(|(_, id)| id).collect();
        self.find(self.head, path) == Some(id)
            || (self.repo.has_object(id) && self.committed.get_or_init(all).contains(&id))
    }

    /// The tree that a revision stands for.
    pub(crate) fn tree_of(&self, revision: &str) -> Option<ObjectId> {
        let object = self.repo.find_object(self.repo.resolve(revision)?).ok()?;
        Some(object.peel_to_tree().ok()?.id)
    }

    /// What `tree` holds at `path`.
    pub(crate) fn find(&self, tree: ObjectId, path: &Path) -> Option<ObjectId> {
        self.trees.find(&self.repo, tree, self.inside(path))
    }

    /// Every file and link in `tree`, as git spells it.
    pub(crate) fn blobs(&self, tree: ObjectId) -> gix::Result<Vec<(BString, ObjectId)>> {
        let all = self.repo.find_tree(tree)?.traverse().breadthfirst.files()?;
        let blobs = all.into_iter().filter(|entry| entry.mode.is_blob_or_symlink());
        Ok(blobs.map(|entry| (entry.filepath, entry.oid)).collect())
    }

    /// Whether the file is as it was when `entry` was made. An entry as new as the index itself
    /// proves nothing: the file could have changed again within one tick of the clock.
    fn vouches(&self, entry: &Entry, status: &Metadata) -> bool {
        let options = stat::Options { use_nsec: true, ..stat::Options::default() };
        Stat::from_fs(status).is_ok_and(|now| now.matches(&entry.stat, options))
            && !entry.stat.is_racy(self.index.timestamp(), options)
    }
}
