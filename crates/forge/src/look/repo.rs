//! Opening repositories. Only gix reads them, so no hook, filter or other program ever runs.

use std::cell::RefCell;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::index::entry::Mode;
use gix::worktree::stack::state::ignore::Source;

use crate::site::work_tree;

/// Opens the repository whose work tree or git folder is `path`.
pub(super) fn open(path: &Path) -> gix::Result<gix::Repository> {
    // Git does not check the index's trailing hash either, and it is most of the cost of reading.
    let options = gix::open::Options::default().config_overrides(["index.skipHash=true"]);
    gix::open_opts(path, options)
}

/// Whether git tracks anything in `folder`, or that cannot be ruled out.
pub(crate) fn may_track(folder: &Path) -> bool {
    let Some(top) = work_tree(folder) else { return false };
    let tracks = ask(top, folder, |repo, inside| {
        let index = repo.index_or_empty().ok()?;
        Some(index.path_is_directory(inside.as_os_str().as_bytes().into()))
    });
    top == folder || tracks.unwrap_or(true)
}

/// Whether git ignores `folder`.
pub(crate) fn is_ignored(folder: &Path) -> bool {
    let Some(top) = work_tree(folder).filter(|top| *top != folder) else { return false };
    let ignored = ask(top, folder, |repo, inside| {
        let index = repo.index_or_empty().ok()?;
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
    let entry =
        repo.head_tree().ok()?.lookup_entry_by_path(file.strip_prefix(top).ok()?).ok()??;
    let small = repo.find_header(entry.object_id()).ok()?.size() <= limit;
    small.then(|| Some(repo.find_blob(entry.object_id()).ok()?.take_data()))?
}

/// Asks the repository at `top` about `path`. A walk asks the same one many times, so the last
/// stays open. Gix reads the index again once it has changed.
fn ask(
    top: &Path,
    path: &Path,
    question: impl FnOnce(&gix::Repository, &Path) -> Option<bool>,
) -> Option<bool> {
    thread_local! {
        static LAST: RefCell<Option<(PathBuf, gix::Repository)>> = const { RefCell::new(None) };
    }
    LAST.with_borrow_mut(|last| {
        if last.as_ref().is_none_or(|(known, _)| known != top) {
            *last = Some((top.to_path_buf(), open(top).ok()?));
        }
        question(&last.as_ref()?.1, path.strip_prefix(top).ok()?)
    })
}
