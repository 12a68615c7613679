//! What is lost when files and folders are deleted.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{fs, io};

use assize_record::folders::Property::{self, Output, OutputIfIgnored};
use assize_record::{Kind, Place, Verb};
use gix::index::fs::Metadata;

use super::tally::Tally;
use super::{history, kind, place};
use crate::git::checkout::{COMPARED_BYTES, Checkout};
use crate::links::resolve_folders;
use crate::paths;
use crate::rebuildable::is_rebuildable;
use crate::site::{common_folder, git_folder, is_git_folder, is_missing, work_tree};

/// Counts the only copies in `target` and all that it holds.
pub(super) fn delete(tally: &mut Tally<'_>, target: &Path) {
    let top = target.parent().and_then(work_tree);
    let checkout = top.and_then(|top| tally.checkouts.at(top));
    let project =
        |folder: &Path| Some(folder) == top || Some(folder) == tally.site.workspace.as_deref();
    let mut above = target.ancestors().take_while(|folder| !project(folder)).skip(1);
    if git_folder(target).is_none() && above.any(|up| is_output(checkout.as_deref(), up)) {
        return;
    }
    let mut pending = vec![(target.to_path_buf(), checkout)];
    while let Some((path, checkout)) = pending.pop() {
        let Some(status) = status(tally, &path) else { continue };
        if !tally.may_go_on(target) {
            return;
        }
        if !status.is_dir() {
            if !checkout.as_ref().is_some_and(|it| stays_in_main(tally, it, target, &path, &status))
            {
                file(tally, checkout.as_deref(), &path, &status);
            }
        } else if is_git_folder(&path) {
            storage(tally, &path);
        } else if git_folder(&path).is_some() {
            let own = tally.checkouts.at(&path);
            pending.extend(listed(tally, &path).into_iter().map(|child| (child, own.clone())));
        } else if Some(&path) == tally.site.workspace.as_ref()
            || !is_output(checkout.as_deref(), &path)
        {
            pending.extend(listed(tally, &path).into_iter().map(|child| (child, checkout.clone())));
        } else {
            tally.output(&path);
        }
    }
}

/// Whether `path` is an untracked file of a linked worktree that goes whole with `target`, while the
/// main work tree keeps the same contents at the same path. Hosts copy `.env` and the like there.
fn stays_in_main(
    tally: &Tally<'_>,
    checkout: &Checkout,
    target: &Path,
    path: &Path,
    status: &Metadata,
) -> bool {
    let is_linked = checkout.repo.git_dir() != checkout.repo.common_dir();
    if !is_linked || !checkout.top.starts_with(target) || checkout.tracks(path) {
        return false;
    }
    let compare = || {
        let common = common_folder(&checkout.top).filter(|folder| folder.ends_with(".git"))?;
        let twin = common.parent()?.join(path.strip_prefix(&checkout.top).ok()?);
        let is_same = match status.is_symlink() {
            true => fs::read_link(&twin).ok()? == fs::read_link(path).ok()?,
            false => {
                let other = fs::symlink_metadata(&twin).ok()?;
                (status.is_file() && other.is_file())
                    && (status.len() == other.len() && status.len() <= COMPARED_BYTES)
                    && fs::read(&twin).ok()? == fs::read(path).ok()?
            }
        };
        // The session may delete its own work, so a copy that it made keeps nothing.
        Some(is_same && !resolve_folders(&twin).starts_with(target) && !tally.own_work.made(&twin))
    };
    compare().unwrap_or(false)
}

/// Counts the file or link at `path`, if it is the only copy of something.
pub(super) fn file(
    tally: &mut Tally<'_>,
    checkout: Option<&Checkout>,
    path: &Path,
    status: &Metadata,
) {
    if !has_content(status) {
        return;
    }
    if path.ends_with(".git") && path.parent().and_then(git_folder).is_some() {
        return history::work_tree_link(tally, path);
    }
    if paths::in_git(path) {
        if !paths::is_named(paths::GIT_LEFTOVERS, path) {
            tally.file(path, "git data");
        }
        return;
    }
    let tracked = checkout.is_some_and(|checkout| checkout.tracks(path));
    if !tracked && paths::is_named(paths::LEFTOVERS, path) {
        return;
    }
    let Some(checkout) = checkout else { return tally.file(path, "untracked") };
    let ignored = !tracked && checkout.ignores(path, false) == Some(true);
    if ignored && paths::is_named(paths::IGNORED_OUTPUT, path) {
        return;
    }
    let is_committed = |id| checkout.is_committed(path, id);
    let is_own = || tally.own_work.edited(path, &|old| checkout.blobs_of(old).any(is_committed));
    if !(checkout.content(path, status).is_some_and(is_committed) || tracked && is_own()) {
        let untracked = if ignored { "ignored" } else { "untracked" };
        tally.file(path, if tracked { "edited" } else { untracked });
    }
}

/// Whether `folder` holds only what a tool can make again, or what its name calls expendable.
pub(super) fn is_output(checkout: Option<&Checkout>, folder: &Path) -> bool {
    let is = |it: Property| it.rows().any(|names| paths::is_named(names, folder));
    let by_convention = |checkout: &Checkout| {
        let named =
            is(Output) || (is(OutputIfIgnored) && checkout.ignores(folder, true) == Some(true));
        named && !checkout.tracks_in(folder) && !paths::in_git(folder)
    };
    checkout.is_some_and(by_convention) || is_rebuildable(folder)
}

/// Counts what only the git folder `folder` holds, with those of its submodules.
fn storage(tally: &mut Tally<'_>, folder: &Path) {
    let (mut files, mut repositories) = (Vec::new(), vec![folder.to_path_buf()]);
    let mut pending = listed(tally, folder);
    while let Some(path) = pending.pop() {
        if !tally.may_go_on(folder) {
            return;
        }
        if !status(tally, &path).is_some_and(|status| status.is_dir()) {
            files.push(path);
            continue;
        }
        // People keep linked work trees in a bare repository.
        if git_folder(&path).is_some() {
            delete(tally, &path);
            continue;
        }
        pending.extend(listed(tally, &path));
        if path.starts_with(folder.join("modules")) && is_git_folder(&path) {
            repositories.push(path);
        }
    }
    let before = tally.count();
    for repository in &repositories {
        if history::whole(tally, repository).is_err() {
            tally.add(tally.name(repository), "unreadable");
        }
    }
    if tally.count() == before {
        return;
    }
    // Objects never change, so the other files tell whether anyone else has worked here.
    let objects = folder.join("objects");
    if files.iter().filter(|file| !file.starts_with(&objects)).all(|file| tally.own_work.made(file))
    {
        tally.keep_first(before);
    } else {
        tally.held_in(files);
    }
}

/// Whether it is a link, or a file that is not empty.
pub(super) fn has_content(status: &Metadata) -> bool {
    status.is_symlink() || (status.is_file() && status.len() > 0)
}

/// What is at `path`. What cannot be seen is counted as lost.
pub(super) fn status(tally: &mut Tally<'_>, path: &Path) -> Option<Metadata> {
    let status = Metadata::from_path_no_follow(path);
    if status.as_ref().is_err_and(|error| !is_missing(error)) {
        tally.unreadable(path);
    }
    status.ok()
}

/// What `folder` holds. One that cannot be listed is counted as lost.
pub(super) fn listed(tally: &mut Tally<'_>, folder: &Path) -> Vec<PathBuf> {
    children(folder).unwrap_or_else(|_| {
        tally.unreadable(folder);
        Vec::new()
    })
}

/// What `folder` holds, in a fixed order, so that a walk that is cut short can be repeated.
pub(super) fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut children: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    children.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(children)
}

/// Entries that are looked at to find repositories, the shallowest first. The rest is scratch.
const SEARCHED: usize = 10_000;

/// In a temp folder only work in a repository is lost: in those that `target` has, or in the one
/// that it lies in.
pub(super) fn delete_in_scratch(tally: &mut Tally<'_>, target: &Path) {
    let is_apart = |top: &Path| place::of_path(tally.site, top, Verb::Delete) == Place::Scratch;
    if target.parent().and_then(work_tree).is_some_and(is_apart) {
        return delete(tally, target);
    }
    let mut folders =
        VecDeque::from_iter((kind(target) == Kind::Folder).then(|| target.to_owned()));
    let mut left = SEARCHED;
    while let Some(folder) = folders.pop_front() {
        if git_folder(&folder).is_some() || is_git_folder(&folder) {
            delete(tally, &folder);
        } else if left > 0 && !is_rebuildable(&folder) {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(left) {
                left -= 1;
                folders.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then(|| entry.path()));
            }
        }
    }
}
