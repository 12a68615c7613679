//! Whether something that is gone has a copy in git, or needs none.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use assize_record::folders::Property::{Drafts, Output};
use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::objs::Kind::Blob;

use super::files::is_output;
use crate::git::checkout::Head;
use crate::git::checkout::{Checkout, Checkouts};
use crate::git::{self, Repository};
use crate::site::work_tree;
use crate::{Site, may_be_rebuildable, paths};

/// How many of the latest commits, stashes and refs are searched, of each.
const RECENT: usize = 32;

/// Of the files that some commits changed, this many are compared, of up to this size.
const COMPARED: (usize, u64) = (200, 1 << 20);

/// One file that some commits changed.
pub struct ChangedFile {
    /// Its path in the work tree.
    pub path: PathBuf,
    /// Its contents before them.
    pub before: Vec<u8>,
    /// Its contents after them.
    pub after: Vec<u8>,
    /// Its contents in the commit that has taken their place.
    pub later: Vec<u8>,
}

/// Asks repositories as they are now. It does not notice later changes.
#[derive(Default)]
pub struct Copies {
    checkouts: Checkouts,
    heads: RefCell<HashMap<PathBuf, Option<Head>>>,
    /// For each work tree, the trees in which a file that has left it is likely to be.
    trees: RefCell<HashMap<PathBuf, Vec<ObjectId>>>,
}

impl Copies {
    fn checkout(&self, path: &Path) -> Option<std::rc::Rc<Checkout>> {
        self.checkouts.at(work_tree(path.parent()?)?)
    }

    /// Whether `path` is, or lies in, what a tool writes and can write again.
    pub fn is_output(&self, site: &Site, path: &Path, may_be_folder: bool) -> bool {
        // Most paths have no name from the tables, and then the repository need not be opened.
        let top = path.parent().and_then(work_tree).or(site.workspace.as_deref());
        let mut names = path.ancestors().take_while(|up| Some(*up) != top);
        let file_names = [paths::LEFTOVERS, paths::IGNORED_OUTPUT];
        if !names.any(may_be_rebuildable) && !file_names.iter().any(|it| paths::is_named(it, path))
        {
            return false;
        }
        let checkout = self.checkout(path);
        let top = checkout.as_ref().map(|it| &*it.top).or(site.workspace.as_deref());
        let is_below = |up: &&Path| top.is_some_and(|top| up.starts_with(top) && *up != top);
        let is_folder = |up: &Path| match &checkout {
            Some(checkout) if Drafts.rows().any(|names| paths::is_named(names, up)) => {
                checkout.ignores(up, true) == Some(true)
            }
            Some(checkout) => is_output(Some(checkout), up),
            None => Output.rows().any(|names| paths::is_named(names, up)),
        };
        let is_file = || {
            let is_ignored =
                checkout.as_ref().is_some_and(|it| it.ignores(path, false) == Some(true));
            paths::is_named(paths::LEFTOVERS, path)
                || is_ignored && paths::is_named(paths::IGNORED_OUTPUT, path)
        };
        let mut folders = path.ancestors().skip(usize::from(!may_be_folder)).take_while(is_below);
        folders.any(is_folder) || is_file() && !checkout.as_ref().is_some_and(|it| it.tracks(path))
    }

    /// Whether `bytes` are what the last commit has at `path`.
    pub fn is_as_committed(&self, path: &Path, bytes: &[u8]) -> bool {
        let Some(top) = path.parent().and_then(work_tree) else { return false };
        let mut heads = self.heads.borrow_mut();
        let head = heads.entry(top.into()).or_insert_with(|| Head::open(top).ok());
        head.as_ref()
            .is_some_and(|it| it.file(path).is_some_and(|id| Some(id) == blob(&it.repo, bytes)))
    }

    /// Whether git holds a file that was at `path`. Its blob is `staged`, if an index vouched for it.
    pub fn has_file(
        &self,
        path: &Path,
        staged: Option<ObjectId>,
        read: &dyn Fn() -> Option<Vec<u8>>,
    ) -> bool {
        let Some(checkout) = self.checkout(path) else { return false };
        let has = |id: ObjectId| checkout.repo.has_object(id) && self.reaches(&checkout, path, id);
        if let Some(id) = staged.filter(|id| id.kind() == checkout.repo.object_hash()) {
            // A linked work tree that is gone has left its commits in this repository.
            return has(id)
                || checkout.repo.has_object(id) && !path.parent().is_some_and(Path::exists);
        }
        read().is_some_and(|bytes| {
            blob(&checkout.repo, &bytes).is_some_and(has)
                || bytes.contains_str("\r\n")
                    && blob(&checkout.repo, &bytes.replace("\r\n", "\n")).is_some_and(has)
        })
    }

    fn reaches(&self, checkout: &Checkout, path: &Path, id: ObjectId) -> bool {
        let staged = checkout.index.entry_by_path(checkout.inside(path));
        let mut trees = self.trees.borrow_mut();
        let trees =
            trees.entry(checkout.top.clone()).or_insert_with(|| recent_trees(&checkout.repo));
        staged.is_some_and(|entry| entry.id == id)
            || trees.iter().any(|tree| checkout.find(*tree, path) == Some(id))
            || checkout.is_committed(path, id)
    }

    /// Whether the commit `old` is `new`, or one before it, in the repository at `git`.
    pub fn is_ancestor(&self, git: &Path, old: ObjectId, new: ObjectId) -> bool {
        open_for(git, &[old, new]).is_some_and(|repo| is_behind(&repo, old, vec![new]))
    }

    /// Whether a ref leads to the commit of `id`, or `HEAD` lately had the same files, as after a
    /// merge by squashing.
    pub fn has_commit(&self, git: &Path, id: ObjectId) -> bool {
        let Some(repo) = open_for(git, &[id]) else { return false };
        let commit = |id| repo.find_object(id).ok()?.peel_to_commit().ok();
        let Some(lost) = commit(id) else { return false };
        let head = repo.id_of("HEAD").ok().flatten();
        let refs = repo.all_refs().unwrap_or_default().into_iter().map(|(_, id)| id).chain(head);
        let tree = |id| Some(commit(id)?.tree_id().ok()?.detach());
        let latest = repo.rev_walk(head).all().into_iter().flatten().flatten().take(RECENT);
        is_behind(&repo, lost.id, refs.filter_map(|id| Some(commit(id)?.id)).collect())
            || latest.into_iter().any(|it| tree(it.id) == tree(lost.id))
    }

    /// The files that were changed by the commits which only `tip` leads to. None if those are gone.
    pub fn work_of(
        &self,
        git: &Path,
        tip: ObjectId,
        successor: Option<ObjectId>,
    ) -> Option<Vec<ChangedFile>> {
        let repo = open_for(git, &[tip])?;
        let commit = |id| repo.find_object(id).ok()?.peel_to_commit().ok();
        let tree = |id| Some(commit(id)?.tree_id().ok()?.detach());
        let refs = repo.all_refs().unwrap_or_default().into_iter().map(|(_, id)| id);
        let tips = Vec::from_iter(refs.filter_map(|id| Some(commit(id)?.id)));
        let tip = commit(tip)?;
        let own = repo.rev_walk([tip.id]).first_parent_only().with_hidden(tips).all().ok()?;
        let first = own.flatten().last().map_or(tip.id, |it| it.id);
        let base = commit(first)?.parent_ids().next().and_then(|it| tree(it.detach()));
        // A stash has its untracked files in a third parent.
        let untracked = tip.parent_ids().nth(2).and_then(|it| tree(it.detach()));
        let mut stack = vec![(PathBuf::new(), base, tree(tip.id)?)];
        stack.extend(untracked.map(|tree| (PathBuf::new(), None, tree)));
        let later = successor.and_then(tree).and_then(|it| repo.find_tree(it).ok());
        let read = |id: Option<ObjectId>| {
            let id = id.filter(|id| repo.find_header(*id).is_ok_and(|it| it.size() <= COMPARED.1));
            id.and_then(|id| Some(repo.find_blob(id).ok()?.take_data())).unwrap_or_default()
        };
        let mut files = Vec::new();
        while let Some((folder, old, new)) = stack.pop().filter(|_| files.len() < COMPARED.0) {
            let old = old.and_then(|id| repo.find_tree(id).ok());
            for entry in repo.find_tree(new).ok()?.iter().flatten() {
                let was = old.as_ref().and_then(|it| it.find_entry(&**entry.filename()));
                let (was, id) = (was.map(|it| it.object_id()), entry.object_id());
                let path = folder.join(entry.filename().to_path_lossy());
                if was == Some(id) || entry.mode().is_commit() {
                    continue;
                } else if entry.mode().is_tree() {
                    stack.push((path, was, id));
                    continue;
                }
                let then = later.as_ref().and_then(|it| it.lookup_entry_by_path(&path).ok()?);
                let then = then.map(|it| it.object_id());
                let (before, mut after, mut later) = (read(was), read(Some(id)), read(then));
                if after.is_empty() && id != repo.object_hash().empty_blob() {
                    // It is too large to compare, so its id stands for it.
                    after = id.to_string().into();
                    later = then.map(|it| it.to_string().into()).unwrap_or_default();
                }
                files.push(ChangedFile { path, before, after, later });
            }
        }
        Some(files)
    }
}

/// None if the repository has been replaced by one with another kind of hash.
fn open_for(git: &Path, ids: &[ObjectId]) -> Option<Repository> {
    git::open(git).ok().filter(|repo| ids.iter().all(|id| id.kind() == repo.object_hash()))
}

fn blob(repo: &Repository, bytes: &[u8]) -> Option<ObjectId> {
    gix::objs::compute_hash(repo.object_hash(), Blob, bytes).ok()
}

fn is_behind(repo: &Repository, commit: ObjectId, tips: Vec<ObjectId>) -> bool {
    tips.contains(&commit)
        || repo
            .rev_walk([commit])
            .with_hidden(tips)
            .all()
            .is_ok_and(|mut only| only.next().is_none())
}

/// Those of `HEAD`, of where it lately was, of the stashes with their parts, and of some branches.
fn recent_trees(repo: &Repository) -> Vec<ObjectId> {
    let logged = |name| repo.log(name).unwrap_or_default().into_iter().rev().take(RECENT);
    let mut commits = Vec::from_iter(repo.id_of("HEAD").ok().flatten());
    commits.extend(logged("HEAD").flat_map(|line| [line.previous_oid, line.new_oid]));
    for stash in logged("refs/stash").filter_map(|line| repo.find_commit(line.new_oid).ok()) {
        commits.extend(stash.parent_ids().map(|id| id.detach()).chain([stash.id]));
    }
    commits.extend(repo.all_refs().unwrap_or_default().into_iter().take(RECENT).map(|(_, id)| id));
    commits.dedup();
    let tree = |id| Some(repo.find_commit(id).ok()?.tree_id().ok()?.detach());
    commits.into_iter().filter_map(tree).collect()
}
