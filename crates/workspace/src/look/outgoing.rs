//! What a commit, a push or a release takes along, searched for secrets that are new there.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_record::GitStage;
use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::index::fs::Metadata;

use super::discards::{Pathspec, is_file};
use super::files::children;
use super::tally::Budget;
use crate::git::checkout::{COMPARED_BYTES, Checkout};
use crate::git::{self, Repository};
use crate::site::{git_folder, work_tree};

/// Where a package's files are built, which git usually ignores.
const PACKAGED: &str = "dist";

/// Contents on their way out.
pub enum Outgoing {
    /// These files of the work tree at this top go into a commit.
    Files(PathBuf, GitStage),
    /// The tags and commits that lead to `sent` go to a remote, but for those that lead to `there`.
    #[expect(missing_docs, reason = "the variant describes its fields")]
    Commits { repo: PathBuf, sent: Vec<ObjectId>, there: Vec<ObjectId> },
    /// This project is published: all that git does not ignore, and what was built for that.
    Project(PathBuf),
    /// This text is written to a file of a work tree, from which a commit would take it.
    Text(PathBuf, Vec<u8>),
    /// This file or folder is sent as it is.
    Path(PathBuf),
}

/// A secret in a file.
pub struct Spotted {
    /// What it is called.
    pub name: String,
    /// Its bytes.
    pub value: Vec<u8>,
}

/// Finds the secrets in the contents of a file, whose path is relative to its project.
type Finder<'a> = &'a dyn Fn(&Path, &[u8]) -> Vec<Spotted>;

struct Search<'a> {
    find: Finder<'a>,
    budget: Budget,
    is_cut_short: bool,
    /// Each value, its name, and the files that have it.
    found: BTreeMap<Vec<u8>, (String, BTreeSet<PathBuf>)>,
}

impl Outgoing {
    /// Each secret in it, as `NAME in FILE`. What could not be searched by `deadline` counts as one.
    pub fn secrets(&self, find: Finder<'_>, deadline: Option<Instant>) -> Vec<String> {
        let budget = Budget::until(deadline);
        let mut search = Search { find, budget, is_cut_short: false, found: BTreeMap::new() };
        let searched = match self {
            Self::Files(top, stage) => search.stage(top, stage),
            Self::Commits { repo, sent, there } => search.commits(repo, sent, there),
            Self::Project(top) => search.project(top),
            Self::Text(path, bytes) => search.text(path, bytes),
            Self::Path(path) => {
                search.folder(path, path.parent().unwrap_or(path), &|_, _| true);
                Ok(())
            }
        };
        let places = search.found.values().flat_map(|(name, files)| {
            files.iter().map(move |file| format!("{name} in {}", file.display()))
        });
        // A commit stays here, so in doubt it is left to the push.
        let is_open = (searched.is_err() || search.is_cut_short)
            && !matches!(self, Self::Files(..) | Self::Text(..));
        let rest = is_open.then(|| "that may be in what could not be searched".into());
        BTreeSet::from_iter(places).into_iter().chain(rest).collect()
    }
}

/// Whether `git add -A` would take a file at `path`.
pub fn would_be_committed(path: &Path) -> bool {
    let checkout = work_tree(path).and_then(|top| Checkout::open(top).ok());
    checkout.is_some_and(|it| it.tracks(path) || it.ignores(path, false) == Some(false))
}

impl Search<'_> {
    fn may_go_on(&mut self) -> bool {
        self.is_cut_short |= !self.budget.spend();
        !self.is_cut_short
    }

    fn contents(&mut self, name: &Path, bytes: &[u8]) {
        for Spotted { name: called, value } in (self.find)(name, bytes) {
            self.found.entry(value).or_insert((called, BTreeSet::new())).1.insert(name.into());
        }
    }

    fn file(&mut self, path: &Path, top: &Path) {
        let is_small =
            path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= COMPARED_BYTES);
        if let Some(bytes) = is_small.then(|| fs::read(path).ok()).flatten() {
            self.contents(path.strip_prefix(top).unwrap_or(path), &bytes);
        }
    }

    /// The files at or below `start` that are `wanted`, as are their folders. No other repository's is.
    fn folder(&mut self, start: &Path, top: &Path, wanted: &dyn Fn(&Path, bool) -> bool) {
        let mut pending = vec![start.to_owned()];
        while let Some(path) = pending.pop().filter(|_| self.may_go_on()) {
            let is_folder = path.symlink_metadata().is_ok_and(|it| it.is_dir());
            let is_apart = || path.ends_with(".git") || (is_folder && git_folder(&path).is_some());
            if path != start && (is_apart() || !wanted(&path, is_folder)) {
                continue;
            }
            match is_folder {
                true => pending.extend(children(&path).unwrap_or_default()),
                false => self.file(&path, top),
            }
        }
    }

    fn stage(&mut self, top: &Path, stage: &GitStage) -> gix::Result<()> {
        let checkout = &Checkout::open(top)?;
        let pathspec = stage.edits.as_ref().map(|paths| Pathspec::new(checkout, paths));
        let staged = stage.staged && !checkout.has_nothing_staged();
        for entry in checkout.index.entries().iter().filter(|entry| is_file(entry)) {
            let inside = entry.path(&checkout.index);
            let is_picked = pathspec.as_ref().is_some_and(|it| it.matches(inside));
            if !is_picked && !staged {
                continue;
            }
            let path = checkout.path(inside);
            let committed = checkout.find(checkout.head, &path);
            if is_picked {
                let status = Metadata::from_path_no_follow(&path).ok();
                if status.and_then(|status| checkout.content(&path, &status)) != committed {
                    self.file(&path, top);
                }
            } else if committed != Some(entry.id) {
                self.blob(&checkout.repo, OsStr::from_bytes(inside).as_ref(), entry.id)?;
            }
        }
        if let Some(pathspec) = pathspec.filter(|_| stage.untracked) {
            self.folder(top, top, &|path, is_folder| {
                let inside = checkout.inside(path);
                let is_picked = match is_folder {
                    true => pathspec.may_match_in(inside),
                    false => pathspec.matches(inside) && !checkout.tracks(path),
                };
                is_picked && (stage.ignored || checkout.ignores(path, is_folder) != Some(true))
            });
        }
        self.forget_those_in(&checkout.repo, &[checkout.head])
    }

    fn text(&mut self, path: &Path, bytes: &[u8]) -> gix::Result<()> {
        let Some(top) = work_tree(path) else { return Ok(()) };
        self.contents(path.strip_prefix(top).unwrap_or(path), bytes);
        let repo = git::open(top)?;
        self.forget_those_in(&repo, &[git::head_tree(&repo)?])
    }

    fn project(&mut self, top: &Path) -> gix::Result<()> {
        let checkout = git_folder(top).map(|_| Checkout::open(top)).transpose()?;
        self.folder(top, top, &|path, is_folder| match &checkout {
            Some(it) => {
                it.ignores(path, is_folder) != Some(true)
                    || it.tracks(path)
                    || it.tracks_in(path)
                    || path.starts_with(top.join(PACKAGED))
            }
            None => !crate::is_rebuildable(path) && !crate::paths::is_named_as_credential(path),
        });
        Ok(())
    }

    fn commits(&mut self, repo: &Path, sent: &[ObjectId], there: &[ObjectId]) -> gix::Result<()> {
        let repo = &git::open(repo)?;
        let tree_of = |commit: ObjectId| -> gix::Result<ObjectId> {
            Ok(repo.find_object(commit)?.peel_to_commit()?.tree_id()?.detach())
        };
        let there =
            Vec::from_iter(there.iter().copied().filter(|id| repo.find_commit(*id).is_ok()));
        for tag in sent.iter().filter_map(|id| repo.find_tag(*id).ok()) {
            let name = format!("the message of the tag {}", tag.decode()?.name);
            self.contents(name.as_ref(), &tag.data);
        }
        let peeled = sent.iter().filter_map(|id| repo.find_object(*id).ok()?.peel_to_commit().ok());
        let sent = Vec::from_iter(peeled.map(|it| it.id).filter(|id| !there.contains(id)));
        if sent.is_empty() && self.found.is_empty() {
            return Ok(());
        }
        let mut seen = HashSet::new();
        for commit in repo.rev_walk(sent).with_hidden(there.clone()).all()? {
            let commit = repo.find_commit(commit?.id)?;
            let name = format!("the message of {}", commit.id.to_hex_with_len(12));
            self.contents(name.as_ref(), commit.message_raw_sloppy());
            // A shallow clone lacks the oldest parents.
            let parents =
                Vec::from_iter(commit.parent_ids().filter_map(|it| tree_of(it.detach()).ok()));
            self.tree(repo, Path::new(""), (tree_of(commit.id)?, &parents), &mut seen)?;
            if self.is_cut_short {
                break;
            }
        }
        let trees = there.into_iter().filter(|_| !self.found.is_empty()).map(tree_of);
        self.forget_those_in(repo, &trees.collect::<gix::Result<Vec<_>>>()?)
    }

    /// What `tree` has and none of the `older` ones.
    fn tree(
        &mut self,
        repo: &Repository,
        folder: &Path,
        (tree, older): (ObjectId, &[ObjectId]),
        seen: &mut HashSet<ObjectId>,
    ) -> gix::Result<()> {
        let older = older.iter().map(|id| entries(repo, *id)).collect::<gix::Result<Vec<_>>>()?;
        for (name, (id, is_tree)) in entries(repo, tree)? {
            let before = Vec::from_iter(older.iter().filter_map(|it| it.get(&name)));
            if before.contains(&&(id, is_tree)) || !self.may_go_on() {
                continue;
            }
            if is_tree {
                let trees = Vec::from_iter(before.iter().filter(|it| it.1).map(|it| it.0));
                self.tree(repo, &folder.join(name), (id, &trees), seen)?;
            } else if seen.insert(id) {
                self.blob(repo, &folder.join(name), id)?;
            }
        }
        Ok(())
    }

    fn blob(&mut self, repo: &Repository, name: &Path, id: ObjectId) -> gix::Result<()> {
        small_blob(repo, id)?.into_iter().for_each(|bytes| self.contents(name, &bytes));
        Ok(())
    }

    /// Forgets the values that these trees hold already, under any name.
    fn forget_those_in(&mut self, repo: &Repository, trees: &[ObjectId]) -> gix::Result<()> {
        let mut pending = Vec::from_iter(trees.iter().map(|id| (*id, true)));
        // Most often it is in the last version of the same file.
        for file in self.found.values().flat_map(|(_, files)| files).take(64) {
            for tree in trees.iter().take(16) {
                let entry = repo.find_tree(*tree)?.lookup_entry_by_path(file)?;
                pending.extend(
                    entry.filter(|it| it.mode().is_blob()).map(|it| (it.object_id(), false)),
                );
            }
        }
        let mut seen = HashSet::new();
        while let Some((id, is_tree)) =
            pending.pop().filter(|_| !self.found.is_empty() && self.budget.spend())
        {
            if !seen.insert(id) {
                continue;
            }
            if is_tree {
                pending.extend(entries(repo, id)?.into_values());
            } else if let Ok(Some(bytes)) = small_blob(repo, id) {
                self.found.retain(|value, _| !bytes.contains_str(value));
            }
        }
        Ok(())
    }
}

/// The files and folders of a tree, each with its id and whether it is a folder.
fn entries(repo: &Repository, tree: ObjectId) -> gix::Result<BTreeMap<PathBuf, (ObjectId, bool)>> {
    let tree = repo.find_tree(tree)?;
    let all =
        tree.decode()?.entries.into_iter().filter(|it| it.mode.is_blob() || it.mode.is_tree());
    let named =
        all.map(|it| (OsStr::from_bytes(it.filename).into(), (it.oid.into(), it.mode.is_tree())));
    Ok(named.collect())
}

fn small_blob(repo: &Repository, id: ObjectId) -> gix::Result<Option<Vec<u8>>> {
    let is_small = repo.find_header(id)?.size() <= COMPARED_BYTES;
    is_small.then(|| Ok(repo.find_blob(id)?.take_data())).transpose()
}
