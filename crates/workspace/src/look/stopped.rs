//! A merge, rebase or the like that has stopped, and what git itself wrote for it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::index::Entry;
use gix::index::entry::Stage;

use crate::git::Repository;
use crate::git::checkout::{COMPARED_BYTES, Checkout};

/// The refs that name the commit that is being brought in.
const INCOMING: &[&str] = &["MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
/// The ref of the tree that the last merge made.
const MERGED: &str = "AUTO_MERGE";
const REBASES: &[&str] = &["rebase-merge", "rebase-apply"];
const MARKERS: &[&str] = &["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

/// The state of whatever has stopped in one work tree, which may be nothing.
pub(super) struct Stopped<'a> {
    checkout: &'a Checkout,
    /// Whether there is something to abort.
    pub(super) is_under_way: bool,
    /// The tree of the files as the merge left them, markers and all.
    merged: Option<ObjectId>,
    /// The trees of the commits that are being brought in.
    incoming: Vec<ObjectId>,
}

impl<'a> Stopped<'a> {
    pub(super) fn find(checkout: &'a Checkout) -> Self {
        let repo = &checkout.repo;
        let has =
            |name: &&str| repo.git_dir().join(name).exists() || repo.update_of(name).is_some();
        let stops: Vec<&str> = INCOMING.iter().copied().filter(has).collect();
        // A later one is from `git stash pop`, and may hold the only copy of what was stashed.
        let in_time = stops.iter().any(|stop| merged_before(repo, stop) == Some(true));
        let merged = in_time.then(|| checkout.tree_of(MERGED)).flatten();
        let is_under_way = !stops.is_empty() || REBASES.iter().chain(&["sequencer"]).any(has);
        let incoming = stops.iter().filter_map(|name| checkout.tree_of(name)).collect();
        Self { checkout, is_under_way, merged, incoming }
    }

    /// The commit that an aborted rebase goes back to.
    pub(super) fn origin(&self) -> Option<String> {
        let git = self.checkout.repo.git_dir();
        let read = |folder: &&str| fs::read_to_string(git.join(folder).join("orig-head")).ok();
        REBASES.iter().find_map(read).map(|id| id.trim().into())
    }

    /// Whether git made the version `id` of an entry's file from commits, and so can make it again.
    pub(super) fn wrote(&self, entry: &Entry, path: &Path, id: ObjectId) -> bool {
        let has = |tree: &ObjectId| self.checkout.find(*tree, path) == Some(id);
        let in_conflict = entry.stage() != Stage::Unconflicted;
        self.incoming.iter().any(has)
            || match self.merged {
                Some(tree) => (in_conflict || id == entry.id) && has(&tree),
                None => in_conflict && self.has_only_sides(path).unwrap_or(false),
            }
    }

    /// Whether a file has markers, and else only lines of sides that are kept elsewhere. This is
    /// for `git am`, a stash and older versions of git, which leave no tree to compare with.
    fn has_only_sides(&self, path: &Path) -> Option<bool> {
        let checkout = self.checkout;
        let stash = checkout.tree_of("refs/stash").and_then(|tree| checkout.find(tree, path));
        let mut sides = Vec::new();
        for side in
            checkout.index.entries().get(checkout.index.entry_range(checkout.inside(path))?)?
        {
            let kept = self.is_under_way
                || side.stage() == Stage::Base
                || stash == Some(side.id)
                || checkout.is_committed(path, side.id);
            let small = checkout.repo.find_header(side.id).ok()?.size() <= COMPARED_BYTES;
            (kept && small).then_some(())?;
            sides.push(checkout.repo.find_blob(side.id).ok()?.take_data());
        }
        let known: HashSet<&[u8]> = sides.iter().flat_map(|side| side.lines()).collect();
        let text = fs::read(path).ok()?;
        let is_marker = |line: &[u8]| MARKERS.iter().any(|marker| line.starts_with_str(marker));
        Some(
            text.lines().any(is_marker)
                && text.lines().all(|it| is_marker(it) || known.contains(it)),
        )
    }
}

/// Whether the last merge made its tree no later than the ref `stop` was written.
fn merged_before(repo: &Repository, stop: &str) -> Option<bool> {
    let written = |path: &Path| -> Option<SystemTime> { path.metadata().ok()?.modified().ok() };
    let merged = match (repo.update_of(MERGED), repo.update_of(stop)) {
        (Some(merged), Some(stopped)) => return Some(merged <= stopped),
        // A reftable keeps no times, but git touches an object each time that it would write it.
        (Some(_), None) => {
            let tree = repo.id_of(MERGED).ok()??.to_string();
            let (folder, file) = tree.split_at(2);
            repo.common_dir().join("objects").join(folder).join(file)
        }
        (None, _) => repo.git_dir().join(MERGED),
    };
    Some(written(&merged)? <= written(&repo.git_dir().join(stop))?)
}
