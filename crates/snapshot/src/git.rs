//! What the files of a git folder are for, and how its refs are written.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use assize_workspace::reftable::{Stack, Value};
use gix::ObjectId;
use gix::bstr::ByteSlice;

use crate::tree::Tree;

pub(crate) const STASH: &str = "refs/stash";
pub(crate) const STASH_LOG: &str = "logs/refs/stash";

/// What a path in a git folder is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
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
pub(crate) fn role(git: &Path, path: &Path) -> Role {
    let path = path.strip_prefix(git).unwrap_or(path).as_os_str().as_bytes();
    let fits = |pattern: &str| match pattern.as_bytes() {
        [b'*', end @ ..] => path.ends_with(end),
        [start @ .., b'*'] => path.starts_with(start),
        whole => path == whole,
    };
    ROLES.iter().find(|(pattern, _)| fits(pattern)).map_or(Role::Plain, |(_, role)| *role)
}

/// Whether a path, relative to a common folder, belongs to every worktree.
pub(crate) fn is_shared(path: &Path) -> bool {
    let under = |table: &[&str]| table.iter().any(|entry| path.starts_with(entry));
    under(SHARED) && !under(UNSHARED_REFS)
}

/// Whether this is a repository's folder, a submodule's or a linked worktree's.
pub(crate) fn is_git_folder(path: &Path, tree: &Tree) -> bool {
    let file = |name| tree.get(name).is_some_and(|node| node.is_file());
    let folder = |name| tree.get(name).is_some_and(|node| node.is_folder());
    path.ends_with(".git")
        || file("HEAD") && (file("commondir") || folder("objects") && folder("refs"))
}

/// The value of a ref.
#[derive(Clone, Debug)]
pub(crate) struct Ref {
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
pub(crate) type Refs = BTreeMap<PathBuf, Ref>;

/// The name and id on a line of `packed-refs`.
pub(crate) fn packed_ref(line: &[u8]) -> Option<(&Path, &[u8])> {
    let mut words = line.trim_ascii_end().splitn(2, |byte| *byte == b' ');
    let (id, name) = (words.next()?, Path::new(OsStr::from_bytes(words.next()?)));
    // The name becomes a path to write to, so it must stay in its place.
    let plain = name.components().all(|part| matches!(part, Component::Normal(_)));
    (plain && name.starts_with("refs") && !id.starts_with(b"#")).then_some((name, id))
}

pub(crate) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

impl Ref {
    pub fn of(value: Value) -> Self {
        let (target, peeled) = match value {
            Value::Id(id, peeled) => (id.to_string().into(), peeled),
            Value::Symbolic(name) => ([b"ref: ", name.as_bytes()].concat(), None),
        };
        Self { target, peeled, log: Vec::new() }
    }

    /// As a reftable holds it. None for the contents of a broken file.
    pub fn value(&self) -> Option<Value> {
        match self.target.strip_prefix(b"ref: ") {
            Some(name) => Some(Value::Symbolic(name.into())),
            None => Some(Value::Id(ObjectId::from_hex(&self.target).ok()?, self.peeled)),
        }
    }
}

/// The refs of a stack, without git's notes to itself. None if it is damaged.
pub(crate) fn refs_of(stack: &Stack) -> Option<Refs> {
    let mut refs = Refs::new();
    for (name, record) in stack.refs()? {
        let mut value = Ref::of(record.value);
        if name == STASH {
            value.log = stack.log(&name)?;
        }
        let name = path_of(&name)?;
        if role(Path::new(""), name) != Role::Incidental {
            refs.insert(name.into(), value);
        }
    }
    Some(refs)
}

/// A valid name of a ref. Only such a one may become a path to write to.
pub(crate) fn path_of(name: &[u8]) -> Option<&Path> {
    gix::validate::reference::name_partial(name.as_bstr()).ok()?;
    Some(Path::new(OsStr::from_bytes(name)))
}
