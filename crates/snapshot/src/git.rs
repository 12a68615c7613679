//! A git folder in a snapshot, read as git would: refs, an index, objects and the rest.

mod capture;
pub(super) mod lock;
mod tables;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use gix::ObjectId;

pub(super) use self::capture::capture_tables;
pub(super) use self::tables::refs_of;
use super::Error;
use super::tree::{Body, Node, Tree};
use super::view::{Reader, View};
use assize_workspace::reftable::PLACEHOLDER;

pub(super) const STASH: &str = "refs/stash";
const STASH_LOG: &str = "logs/refs/stash";

/// What a path in a git folder is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Settings, hooks and the state of a merge or rebase: a file like any other.
    Plain,
    /// One of the places where refs are written.
    Refs,
    Index,
    /// The folder `objects` itself.
    Objects,
    /// Written once and never edited. Undo brings it back, but never removes it.
    Object,
    /// Grows by itself. Undo brings lost lines back, but never removes one.
    Reflog,
    /// A cache or a note to itself, which comes back only with the whole repository.
    Incidental,
    /// A running git's claim, which never comes back.
    Lock,
}

/// The first row that fits gives a path's role. A `*` at either end stands for anything.
const ROLES: &[(&str, Role)] = &[
    ("hooks/*", Role::Plain),
    ("*.lock", Role::Lock),
    ("gc.pid", Role::Lock),
    ("HEAD", Role::Refs),
    ("packed-refs", Role::Refs),
    ("refs/*", Role::Refs),
    ("reftable/*", Role::Refs),
    (STASH_LOG, Role::Refs),
    ("logs", Role::Reflog),
    ("logs/*", Role::Reflog),
    ("index", Role::Index),
    ("sharedindex.*", Role::Object),
    ("objects", Role::Objects),
    ("objects/info/alternates", Role::Plain),
    ("objects/info*", Role::Incidental),
    ("objects/pack/multi-pack-index*", Role::Incidental),
    ("objects/pack/tmp_*", Role::Incidental),
    ("objects/tmp_*", Role::Incidental),
    ("objects/*", Role::Object),
    ("lfs/objects*", Role::Object),
    ("lfs*", Role::Incidental),
    ("ORIG_HEAD", Role::Incidental),
    ("FETCH_HEAD", Role::Incidental),
    ("AUTO_MERGE", Role::Incidental),
    ("*_EDITMSG", Role::Incidental),
    ("gc.log", Role::Incidental),
    ("info/refs", Role::Incidental),
    ("fsmonitor--daemon*", Role::Incidental),
];

/// The entries of a common folder that all worktrees share. The rest are the main worktree's.
const SHARED: &[&str] = &[
    "branches",
    "config",
    "description",
    "hooks",
    "info",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "remotes",
    "rr-cache",
    "shallow",
    "worktrees",
];

/// The refs below `refs/` that each worktree has of its own.
const UNSHARED_REFS: &[&str] = &["refs/bisect", "refs/rewritten", "refs/worktree"];

/// The role of `path`, which lies in the git folder `git`.
pub(super) fn role(git: &Path, path: &Path) -> Role {
    let path = path.strip_prefix(git).unwrap_or(path).as_os_str().as_bytes();
    let fits = |pattern: &str| match pattern.as_bytes() {
        [b'*', end @ ..] => path.ends_with(end),
        [start @ .., b'*'] => path.starts_with(start),
        whole => path == whole,
    };
    ROLES.iter().find(|(pattern, _)| fits(pattern)).map_or(Role::Plain, |(_, role)| *role)
}

/// Whether a path, relative to a common folder, belongs to every worktree.
pub(super) fn is_shared(path: &Path) -> bool {
    let under = |table: &[&str]| table.iter().any(|entry| path.starts_with(entry));
    under(SHARED) && !under(UNSHARED_REFS)
}

/// Whether this is a repository's folder, a submodule's or a linked worktree's.
pub(super) fn is_git_folder(path: &Path, tree: &Tree) -> bool {
    let file = |name| tree.get(name).is_some_and(|node| node.is_file());
    let folder = |name| tree.get(name).is_some_and(|node| node.is_folder());
    path.ends_with(".git")
        || file("HEAD") && (file("commondir") || folder("objects") && folder("refs"))
}

/// The value of a ref.
#[derive(Clone, Debug)]
pub(super) struct Ref {
    /// An object's id, or `ref: ` and a name.
    pub target: Vec<u8>,
    /// What an annotated tag leads to, which a reftable must hold with it.
    pub peeled: Option<ObjectId>,
    /// For the stash, its reflog, which is the list of stashes.
    pub log: Vec<u8>,
}

impl PartialEq for Ref {
    fn eq(&self, other: &Self) -> bool {
        self.target == other.target && self.log == other.log
    }
}

/// Refs by name, `HEAD` among them.
pub(super) type Refs = BTreeMap<PathBuf, Ref>;

/// The name and id on a line of `packed-refs`.
pub(super) fn packed_ref(line: &[u8]) -> Option<(&Path, &[u8])> {
    let mut words = line.trim_ascii_end().splitn(2, |byte| *byte == b' ');
    let (id, name) = (words.next()?, Path::new(OsStr::from_bytes(words.next()?)));
    // The name becomes a path to write to, so it must stay in its place.
    let plain = name.components().all(|part| matches!(part, Component::Normal(_)));
    (plain && name.starts_with("refs") && !id.starts_with(b"#")).then_some((name, id))
}

pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

impl Reader<'_> {
    /// The refs of a git folder, loose, packed or in a reftable. None unless the snapshot holds them all.
    pub fn refs(&self, git: Node) -> Result<Option<Refs>, Error> {
        if self.has_tables(git)? {
            return self.table_refs(git);
        }
        let mut refs = Refs::new();
        let mut add = |name: &Path, target: &[u8]| {
            let target = target.trim_ascii().into();
            refs.insert(name.into(), Ref { target, peeled: None, log: Vec::new() });
        };
        let mut stack = Vec::new();
        for name in ["HEAD", "refs", "packed-refs"] {
            stack.push((PathBuf::from(name), self.below(git, name)?));
        }
        while let Some((name, node)) = stack.pop() {
            if let Body::Folder(_) = node.body {
                stack.extend(self.tree(&node)?.0.iter().map(|(entry, at)| (name.join(entry), *at)));
            } else if !node.is_absent() && role(Path::new(""), &name) != Role::Lock {
                let Some(bytes) = self.contents(&node)? else { return Ok(None) };
                match node.body {
                    Body::Symlink(_) => add(&name, &[b"ref: ", &*bytes].concat()),
                    _ if name != Path::new("packed-refs") => add(&name, &bytes),
                    _ => lines(&bytes).filter_map(packed_ref).for_each(|(name, id)| add(name, id)),
                }
            }
        }
        // These files stand in for a reftable, which has gone.
        if refs.get(Path::new("HEAD")).is_some_and(|head| head.target == PLACEHOLDER)
            || refs.remove(Path::new("refs/heads")).is_some_and(|file| !file.target.is_empty())
        {
            return Ok(None);
        }
        if let Some(stash) = refs.get_mut(Path::new(STASH))
            && let file = self.below(git, STASH_LOG)?
            && !file.is_absent()
        {
            let Some(log) = self.contents(&file)? else { return Ok(None) };
            stash.log = log;
        }
        Ok(Some(refs))
    }

    /// Where a one-line file such as `.git` or `gitdir` points.
    pub fn pointer(&self, view: &View, file: &Path) -> Result<Option<PathBuf>, Error> {
        let node = self.node(view, file)?;
        let Some(bytes) = self.contents(&node)? else { return Ok(None) };
        let target = bytes.strip_prefix(b"gitdir: ").unwrap_or(&bytes).trim_ascii();
        let mut path = PathBuf::new();
        for part in file.with_file_name("").join(OsStr::from_bytes(target)).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        Ok(Some(path))
    }

    /// The git folder that has the workspace's own `HEAD` and index.
    pub fn own_git(&self, view: &View) -> Result<Option<PathBuf>, Error> {
        let Some(dot_git) = view.workspace.as_ref().map(|top| top.join(".git")) else {
            return Ok(None);
        };
        Ok(Some(self.pointer(view, &dot_git)?.unwrap_or(dot_git)))
    }

    /// Whether the `HEAD` and index in `git` belong to a worktree that the snapshot does not cover.
    pub fn is_elsewhere(&self, view: &View, git: &Path) -> Result<bool, Error> {
        let (Some(top), Some(own)) = (&view.workspace, self.own_git(view)?) else {
            return Ok(false);
        };
        let linked = !self.node(view, &git.join("commondir"))?.is_absent();
        let worktree = if linked { self.pointer(view, &git.join("gitdir"))? } else { None };
        Ok(match (worktree, &view.common) {
            _ if git == own => false,
            (Some(dot_git), _) => {
                !dot_git.starts_with(top) && !self.node(view, &dot_git)?.is_file()
            }
            (None, Some(common)) if own.starts_with(common.join("worktrees")) => {
                git.starts_with(common) && !git.starts_with(&own)
            }
            (None, _) => false,
        })
    }

    /// The branches of `git` that are checked out elsewhere, each with that worktree's git folder.
    pub fn checked_out(
        &self,
        view: &View,
        git: &Path,
    ) -> Result<BTreeMap<PathBuf, PathBuf>, Error> {
        let worktrees = git.join("worktrees");
        let linked = self.tree(&self.node(view, &worktrees)?)?;
        let mut branches = BTreeMap::new();
        for folder in linked.0.iter().map(|(name, _)| worktrees.join(name)).chain([git.into()]) {
            if self.is_elsewhere(view, &folder)?
                && let Some(head) = self.head(self.node(view, &folder)?)?
                && let Some(branch) = head.trim_ascii().strip_prefix(b"ref: ")
            {
                branches.insert(OsStr::from_bytes(branch).into(), folder);
            }
        }
        Ok(branches)
    }
}
