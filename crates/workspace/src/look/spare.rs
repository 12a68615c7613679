//! Work that can go with no loss: it is the session's own, or other commits have taken it in.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::bstr::ByteSlice;

use crate::git::Repository;

/// More commits or files than this are not compared, and so count as lost.
const COMPARED: usize = 500;
/// The largest file that is.
const FILE_BYTES: u64 = 8 << 20;
/// How many of the refs that stay are searched, the newest first, and how far back each.
const KEEPERS: (usize, usize) = (8, 200);

/// What is known of the work of the session that acts. Where nothing is, the answer is no.
pub trait OwnWork {
    /// Whether it made this file, and nobody else has changed it.
    fn made(&self, path: &Path) -> bool;

    /// Whether its edits alone lead to the file as it is now, from contents that are `safe`.
    fn edited(&self, _path: &Path, _safe: &dyn Fn(&[u8]) -> bool) -> bool {
        false
    }

    /// Whether it wrote each of these lines into the file at this path of some work tree.
    fn wrote(&self, _inside: &Path, _lines: HashSet<&[u8]>) -> bool {
        false
    }

    /// Whether it made the ref with this full name.
    fn made_ref(&self, _name: &str) -> bool {
        false
    }

    /// Whether one of its actions ran in this second of Unix time.
    fn acted_at(&self, _second: i64) -> bool {
        false
    }
}

/// For a caller that knows only of whole files.
impl<F: Fn(&Path) -> bool> OwnWork for F {
    fn made(&self, path: &Path) -> bool {
        self(path)
    }
}

/// The lines that `new` has and `old` lacks, whatever their indentation and line ends.
pub fn added_lines<'a>(old: &[u8], new: &'a [u8]) -> HashSet<&'a [u8]> {
    let old = HashSet::<&[u8]>::from_iter(old.lines().map(<[u8]>::trim_ascii));
    new.lines()
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty() && !old.contains(line))
        .collect()
}

/// For each file that differs between two trees, its blob in each.
type Changes = BTreeMap<PathBuf, [Option<ObjectId>; 2]>;

/// Weighs the work in one repository.
pub(super) struct Scales<'a> {
    pub(super) repo: &'a Repository,
    pub(super) own: &'a dyn OwnWork,
}

impl Scales<'_> {
    /// Whether nothing of anyone else's goes with `lost`, the commits that only `tip` leads to,
    /// while those at `kept` stay.
    pub(super) fn spares_commits(
        &self,
        tip: ObjectId,
        lost: &[ObjectId],
        kept: &[ObjectId],
    ) -> bool {
        lost.is_empty()
            || lost.len() <= COMPARED && (self.are_own(lost) || self.are_taken_in(tip, lost, kept))
    }

    fn are_taken_in(&self, tip: ObjectId, lost: &[ObjectId], kept: &[ObjectId]) -> bool {
        let parents = lost.iter().flat_map(|id| self.parents(*id));
        let base = parents.filter(|id| !lost.contains(id)).max_by_key(|id| self.time(*id));
        let (changes, keepers) =
            (self.changes(base, tip).unwrap_or_default(), self.keepers(kept, base));
        !changes.is_empty()
            && changes.into_iter().all(|(path, blobs)| self.is_taken_in(&path, blobs, &keepers))
    }

    /// Whether the session made each of these commits, and wrote each line that they add.
    pub(super) fn are_own(&self, commits: &[ObjectId]) -> bool {
        let is_own = |id: &ObjectId| match self.parents(*id).as_slice() {
            _ if !self.is_made_in_session(*id) => false,
            parents @ ([] | [_]) => {
                self.changes(parents.first().copied(), *id).is_some_and(|changes| {
                    let moved = HashSet::<ObjectId>::from_iter(
                        changes.values().filter_map(|[old, _]| *old),
                    );
                    changes.iter().all(|(path, blobs)| {
                        blobs[1].is_some_and(|it| moved.contains(&it)) || self.is_own(path, *blobs)
                    })
                })
            }
            // What a merge brings in is in other commits.
            _ => true,
        };
        commits.len() <= COMPARED && commits.iter().all(is_own)
    }

    /// Whether each file of a stash is committed, is in the work tree, or is the session's own.
    pub(super) fn spares_stash(&self, stash: ObjectId) -> bool {
        let parents = self.parents(stash);
        let [base, staged, untracked @ ..] = parents.as_slice() else { return false };
        let head = Vec::from_iter(self.repo.id_of("HEAD").ok().flatten());
        let (keepers, is_new) = (self.keepers(&head, Some(*base)), self.is_made_in_session(stash));
        let is_spare = |(path, blobs): (PathBuf, [Option<ObjectId>; 2])| {
            // A copy that the session may discard keeps nothing.
            let file = self.repo.workdir().map(|top| top.join(&path));
            let file = file.filter(|it| !self.own.made(it) && !self.own.edited(it, &|_| true));
            let on_disk = file.and_then(|it| fs::read(it).ok());
            self.is_taken_in(&path, blobs, &keepers)
                || on_disk.is_some() && on_disk == blobs[1].and_then(|id| self.read(id))
                || is_new && self.is_own(&path, blobs)
        };
        let tracked = [stash, *staged].map(|part| self.changes(Some(*base), part));
        let mut parts =
            tracked.into_iter().chain(untracked.iter().map(|it| self.changes(None, *it)));
        parts.all(|changes| changes.is_some_and(|all| all.into_iter().all(is_spare)))
    }

    /// Whether the session wrote each line that the second blob has and the first lacks.
    pub(super) fn is_own(&self, inside: &Path, blobs: [Option<ObjectId>; 2]) -> bool {
        self.with_added_lines(blobs, |lines| lines.is_empty() || self.own.wrote(inside, lines))
    }

    fn with_added_lines(
        &self,
        blobs: [Option<ObjectId>; 2],
        test: impl Fn(HashSet<&[u8]>) -> bool,
    ) -> bool {
        let [old, new] = blobs.map(|id| id.map_or(Some(Vec::new()), |id| self.read(id)));
        old.zip(new).is_some_and(|(old, new)| test(added_lines(&old, &new)))
    }

    /// An amend or a rebase keeps the time at which a commit was first written.
    fn is_made_in_session(&self, id: ObjectId) -> bool {
        let written = || Some(self.repo.find_commit(id).ok()?.author().ok()?.seconds());
        written().is_some_and(|second| self.own.acted_at(second))
    }

    /// Whether one of `keepers` has the change to a file, alone or merged with others.
    fn is_taken_in(
        &self,
        path: &Path,
        [old, new]: [Option<ObjectId>; 2],
        keepers: &[ObjectId],
    ) -> bool {
        let mut seen = HashSet::from([old]);
        let mut versions =
            keepers.iter().map(|it| self.blob_at(*it, path)).filter(|it| seen.insert(*it));
        let merges = |version: Option<ObjectId>| {
            let (old, new, version) = (self.read(old?)?, self.read(new?)?, self.read(version?)?);
            Some(diffy::merge_bytes(&old, &version, &new).ok()? == version)
        };
        // What the session has typed in again is its own, and may go in turn.
        versions.any(|version| version == new || merges(version) == Some(true))
            && !self.with_added_lines([old, new], |lines| {
                !lines.is_empty() && self.own.wrote(path, lines)
            })
    }

    /// The commits that may have taken in work which began at `base`.
    fn keepers(&self, kept: &[ObjectId], base: Option<ObjectId>) -> Vec<ObjectId> {
        let mut tips = Vec::from_iter(BTreeSet::from_iter(kept.iter().copied()));
        tips.sort_by_cached_key(|id| std::cmp::Reverse(self.time(*id)));
        let since = |tip: &ObjectId| {
            let walk = self.repo.rev_walk([*tip]).first_parent_only().with_hidden(base).all();
            walk.into_iter().flatten().flatten().take(KEEPERS.1).map(|it| it.id)
        };
        tips.iter().take(KEEPERS.0).flat_map(since).collect()
    }

    /// None if there are too many, or a tree cannot be read.
    fn changes(&self, old: Option<ObjectId>, new: ObjectId) -> Option<Changes> {
        let tree = |id| Some(self.repo.find_commit(id).ok()?.tree_id().ok()?.detach());
        let mut stack = vec![(PathBuf::new(), [old.and_then(tree), Some(tree(new)?)])];
        let mut changes = Changes::new();
        while let Some((folder, trees)) = stack.pop() {
            let mut entries = BTreeMap::<_, [Option<ObjectId>; 2]>::new();
            for (side, id) in trees.into_iter().enumerate().filter_map(|(at, id)| Some((at, id?))) {
                for entry in self.repo.find_tree(id).ok()?.iter() {
                    let entry = entry.ok()?;
                    let key =
                        (folder.join(entry.filename().to_path_lossy()), entry.mode().is_tree());
                    *entries.entry(key).or_default().get_mut(side)? = Some(entry.object_id());
                }
            }
            for ((path, is_tree), ids) in entries.into_iter().filter(|(_, [old, new])| old != new) {
                if is_tree { stack.push((path, ids)) } else { changes.extend([(path, ids)]) }
            }
            (changes.len() <= COMPARED).then_some(())?;
        }
        Some(changes)
    }

    fn blob_at(&self, commit: ObjectId, path: &Path) -> Option<ObjectId> {
        let tree = self.repo.find_commit(commit).ok()?.tree().ok()?;
        Some(tree.lookup_entry_by_path(path).ok()??.object_id())
    }

    fn read(&self, blob: ObjectId) -> Option<Vec<u8>> {
        (self.repo.find_header(blob).ok()?.size() <= FILE_BYTES).then_some(())?;
        Some(self.repo.find_blob(blob).ok()?.take_data())
    }

    fn parents(&self, id: ObjectId) -> Vec<ObjectId> {
        let commit = self.repo.find_commit(id);
        commit.map(|it| it.parent_ids().map(|id| id.detach()).collect()).unwrap_or_default()
    }

    fn time(&self, id: ObjectId) -> Option<i64> {
        Some(self.repo.find_commit(id).ok()?.time().ok()?.seconds)
    }
}
