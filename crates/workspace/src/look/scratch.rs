//! What is lost in a temp folder: only work that lies in a repository.

use std::collections::VecDeque;
use std::fs;
use std::path::Path;

use assize_record::{Kind, Place, Verb};

use super::tally::Tally;
use super::{files, kind, place};
use crate::paths::is_rebuildable;
use crate::site::{git_folder, is_git_folder, work_tree};

/// Entries that are looked at to find repositories, the shallowest first. The rest is scratch.
const SEARCHED: usize = 10_000;

/// Counts the only copies in the repositories that `target` holds, or in the one that it lies in.
pub(super) fn delete(tally: &mut Tally<'_>, target: &Path) {
    let is_apart = |top: &Path| place::of_path(tally.site, top, Verb::Delete) == Place::Scratch;
    if target.parent().and_then(work_tree).is_some_and(is_apart) {
        return files::delete(tally, target);
    }
    let mut folders =
        VecDeque::from_iter((kind(target) == Kind::Folder).then(|| target.to_owned()));
    let mut left = SEARCHED;
    while let Some(folder) = folders.pop_front() {
        if git_folder(&folder).is_some() || is_git_folder(&folder) {
            files::delete(tally, &folder);
        } else if left > 0 && !is_rebuildable(&folder) {
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(left) {
                left -= 1;
                folders.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then(|| entry.path()));
            }
        }
    }
}
