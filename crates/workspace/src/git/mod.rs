//! Opening repositories. Git is never asked, so no hook, filter or other program runs.

pub(crate) mod checkout;
mod index;
mod refs;
mod revisions;

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use assize_record::text;
use gix::ObjectId;
use gix::index::entry::Mode;
use gix::worktree::stack::state::ignore::Source;

use self::checkout::Checkout;
use self::index::index_of;
pub(crate) use self::refs::Repository;
use crate::site::{is_git_folder, work_tree};

/// Opens the repository whose work tree or git folder is `path`.
pub(crate) fn open(path: &Path) -> gix::Result<Repository> {
    // Git does not check the index's trailing hash either, and it is most of the cost of reading.
    let options = gix::open::Options::default().config_overrides(["index.skipHash=true"]);
    Repository::new(gix::open_opts(path, options)?)
}

/// Checks that the repository at `top`, if there is one, can be read: its settings, index, refs,
/// last commit and rules for ignored files.
///
/// # Errors
/// Why it cannot, in one line. Its committed files then count as only copies.
pub fn readable(top: &Path) -> Result<(), String> {
    if top.join(".git").symlink_metadata().is_err() && !is_git_folder(top) {
        return Ok(());
    }
    let explain = |part: &'static str| {
        move |error: gix::Error| {
            let mut causes: Vec<String> = error.iter_errors().map(ToString::to_string).collect();
            causes.dedup();
            text::line(&format!("{part}: {}", causes.join(": "))).into_owned()
        }
    };
    let repo = open(top).map_err(explain("it does not open"))?;
    repo.index_or_empty().map_err(explain("its index"))?;
    repo.all_refs().and_then(|_| repo.log("refs/stash")).map_err(explain("its refs"))?;
    head_tree(&repo).and_then(|tree| repo.find_tree(tree)).map_err(explain("its last commit"))?;
    Checkout::open(top).map(drop).map_err(explain("its rules for ignored files"))
}

/// Whether the repository at `top` has a branch of this short name.
pub fn has_branch(top: &Path, name: &str) -> bool {
    open(top).and_then(|repo| repo.id_of(format!("refs/heads/{name}"))).is_ok_and(|id| id.is_some())
}

/// The tree of `HEAD`, which is empty before the first commit.
pub(crate) fn head_tree(repo: &Repository) -> gix::Result<ObjectId> {
    match repo.id_of("HEAD")? {
        Some(id) => Ok(repo.find_object(id)?.peel_to_commit()?.tree_id()?.detach()),
        None => repo.branch().map(|_| repo.object_hash().empty_tree()),
    }
}

/// Whether git tracks anything in `folder`, or that cannot be ruled out.
pub(crate) fn may_track(folder: &Path) -> bool {
    let Some(top) = work_tree(folder) else { return false };
    let tracks = ask(top, folder, |repo, inside| {
        let index = index_of(repo).ok()?;
        Some(index.path_is_directory(inside.as_os_str().as_bytes().into()))
    });
    top == folder || tracks.unwrap_or(true)
}

/// Whether git ignores `folder`.
pub(crate) fn is_ignored(folder: &Path) -> bool {
    let Some(top) = work_tree(folder).filter(|top| *top != folder) else { return false };
    let ignored = ask(top, folder, |repo, inside| {
        let index = index_of(repo).ok()?;
        let mut rules = repo.excludes(&index, None, Source::default()).ok()?;
        Some(rules.at_path(inside, Some(Mode::DIR)).ok()?.is_excluded())
    });
    ignored.unwrap_or(false)
}

/// The contents of `file` in its repository's last commit, if it is there and has at most `limit`
/// bytes.
pub fn committed(file: &Path, limit: u64) -> Option<Vec<u8>> {
    let top = work_tree(file.parent()?)?;
    let repo = open(top).ok()?;
    file_in(&repo, head_tree(&repo).ok()?, file.strip_prefix(top).ok()?, limit)
}

/// Its contents in the first few branches of remotes. None if no remote is known to have a branch.
pub fn pushed(file: &Path, limit: u64) -> Option<Vec<Vec<u8>>> {
    let top = work_tree(file.parent()?)?;
    let (repo, inside) = (open(top).ok()?, file.strip_prefix(top).ok()?);
    let mut refs = repo.all_refs().ok()?;
    refs.retain(|(name, _)| name.starts_with(b"refs/remotes/"));
    refs.sort_by_key(|(name, _)| name.len());
    let versions = refs.iter().take(8).filter_map(|(_, id)| file_in(&repo, *id, inside, limit));
    (!refs.is_empty()).then(|| versions.collect())
}

fn file_in(repo: &Repository, revision: ObjectId, path: &Path, limit: u64) -> Option<Vec<u8>> {
    let tree = repo.find_object(revision).ok()?.peel_to_tree().ok()?;
    let entry = tree.lookup_entry_by_path(path).ok()??;
    let small = repo.find_header(entry.object_id()).ok()?.size() <= limit;
    small.then(|| Some(repo.find_blob(entry.object_id()).ok()?.take_data()))?
}

thread_local! {
    static LAST: RefCell<Option<(PathBuf, Repository)>> = const { RefCell::new(None) };
}

/// Closes the repository that this thread keeps open, so that its settings are read anew.
pub fn close_repository() {
    LAST.take();
}

/// Asks the repository at `top` about `path`. A walk asks the same one many times, so the last
/// stays open.
fn ask(
    top: &Path,
    path: &Path,
    question: impl FnOnce(&Repository, &Path) -> Option<bool>,
) -> Option<bool> {
    LAST.with_borrow_mut(|last| {
        if last.as_ref().is_none_or(|(known, _)| known != top) {
            *last = Some((top.to_path_buf(), open(top).ok()?));
        }
        question(&last.as_ref()?.1, path.strip_prefix(top).ok()?)
    })
}
