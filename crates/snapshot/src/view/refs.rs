//! A git folder in a snapshot, read as git would. A reftable reads as the refs and reflogs of an
//! ordinary repository.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use assize_workspace::reftable::{FOLDER, LIST, PLACEHOLDER, Stack};

use super::{Reader, View};
use crate::Error;
use crate::git::{Ref, Refs, Role, STASH, STASH_LOG, lines, packed_ref, path_of, refs_of, role};
use crate::tree::{Body, Node};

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
                let bytes = if node.is_folder() { None } else { self.contents(&node)? };
                let Some(bytes) = bytes else { return Ok(None) };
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

    /// Whether a git folder keeps its refs in a reftable.
    pub fn has_tables(&self, git: Node) -> Result<bool, Error> {
        let list = self.below(git, Path::new(FOLDER).join(LIST))?;
        Ok(list.is_file() && list.stamp.size > 0)
    }

    /// The stack in the folder `tables`. None unless it is kept, and whole.
    pub fn stack(&self, tables: Node) -> Result<Option<Stack>, Error> {
        Stack::load(|name| self.contents(&self.below(tables, name)?))
    }

    /// The refs of a git folder that has tables. None also if its file `HEAD` has been spoilt, which
    /// no ref would show.
    fn table_refs(&self, git: Node) -> Result<Option<Refs>, Error> {
        let head = self.contents(&self.below(git, "HEAD")?)?;
        if head.is_none_or(|head| head.trim_ascii() != PLACEHOLDER) {
            return Ok(None);
        }
        Ok(self.stack(self.below(git, FOLDER)?)?.as_ref().and_then(refs_of))
    }

    /// What a git folder's `HEAD` holds, as a file would spell it.
    pub fn head(&self, git: Node) -> Result<Option<Vec<u8>>, Error> {
        if !self.has_tables(git)? {
            let head = self.below(git, "HEAD")?;
            let start: &[u8] = if matches!(head.body, Body::Symlink(_)) { b"ref: " } else { b"" };
            return Ok(self.contents(&head)?.map(|it| [start, &it].concat()));
        }
        let head = self.stack(self.below(git, FOLDER)?)?.and_then(|stack| stack.find(b"HEAD")?);
        Ok(head.map(|head| Ref::of(head.value).target))
    }

    /// The bytes in the reflog of a git folder's `HEAD`, if it has one.
    pub fn head_log_size(&self, git: Node) -> Result<Option<u64>, Error> {
        if !self.has_tables(git)? {
            return Ok(Some(self.below(git, "logs/HEAD")?)
                .filter(Node::is_file)
                .map(|it| it.stamp.size));
        }
        let log = self.stack(self.below(git, FOLDER)?)?.and_then(|stack| stack.log(b"HEAD"));
        Ok(log.map(|log| log.len() as u64))
    }

    /// The reflogs in the reftable of `git` that were cut between two states of that folder. Each
    /// has the path that its file would have, and the earlier folder of tables in place of a file.
    pub fn cut_logs(
        &self,
        git: &Path,
        old: Node,
        new: Node,
    ) -> Result<Vec<(PathBuf, Node)>, Error> {
        if !self.has_tables(old)? {
            return Ok(Vec::new());
        }
        let tables = self.below(old, FOLDER)?;
        let stacks = self.stack(tables)?.zip(self.stack(self.below(new, FOLDER)?)?);
        let cut = stacks.and_then(|(old, new)| old.logs_cut_in(&new)).unwrap_or_default();
        let names = cut.iter().filter(|name| *name != STASH).filter_map(|name| path_of(name));
        Ok(names.map(|name| (git.join("logs").join(name), tables)).collect())
    }
}
