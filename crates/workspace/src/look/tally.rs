//! The running count of what one effect would lose.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_record::Lost;

use super::OwnWork;
use crate::Site;
use crate::git::checkout::Checkouts;
use crate::rebuildable::is_rebuildable;

/// Files and folders that are examined for one effect.
const EXAMINED: u32 = 500_000;

/// How much more may be examined.
pub(super) struct Budget {
    deadline: Option<Instant>,
    left: u32,
}

impl Budget {
    pub(super) fn until(deadline: Option<Instant>) -> Self {
        Self { deadline, left: EXAMINED }
    }

    /// Pays for one more thing, if there is time and room for it.
    pub(super) fn spend(&mut self) -> bool {
        self.left = self.left.saturating_sub(1);
        self.left > 0 && self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }
}

/// What one effect would lose.
#[derive(Default)]
pub(super) struct Losses {
    pub(super) lost: Vec<Lost>,
    /// The files that hold it.
    pub(super) files: BTreeSet<PathBuf>,
    /// The build folders that go too, which is no loss.
    pub(super) build_folders: Vec<PathBuf>,
}

/// A count in progress, with what it takes to go on.
pub(super) struct Tally<'a> {
    pub(super) site: &'a Site,
    pub(super) own_work: &'a dyn OwnWork,
    pub(super) checkouts: &'a Checkouts,
    budget: Budget,
    losses: Losses,
}

impl<'a> Tally<'a> {
    pub(super) fn new(
        site: &'a Site,
        own_work: &'a dyn OwnWork,
        checkouts: &'a Checkouts,
        budget: Budget,
    ) -> Self {
        Self { site, own_work, checkouts, budget, losses: Losses::default() }
    }

    /// Whether one more thing may be examined. If not, the rest of `whole` counts as lost.
    pub(super) fn may_go_on(&mut self, whole: &Path) -> bool {
        let more = self.budget.spend();
        if !more {
            self.unexamined(whole);
        }
        more
    }

    /// Counts something that is no file: a stash, a commit or a tag.
    pub(super) fn add(&mut self, name: String, what: &str) {
        self.losses.lost.push(Lost { name, what: what.to_owned() });
    }

    /// Counts a file, unless this session made it.
    pub(super) fn file(&mut self, path: &Path, what: &str) {
        if !self.own_work.made(path) {
            self.path(path, what);
        }
    }

    /// Notes files that hold what has been counted under other names.
    pub(super) fn held_in(&mut self, files: Vec<PathBuf>) {
        self.losses.files.extend(files);
    }

    /// Notes that `folder` goes, and holds only output.
    pub(super) fn output(&mut self, folder: &Path) {
        self.losses.build_folders.extend(is_rebuildable(folder).then(|| folder.into()));
    }

    pub(super) fn unexamined(&mut self, path: &Path) {
        self.path(path, "not examined");
    }

    pub(super) fn unreadable(&mut self, path: &Path) {
        self.path(path, "unreadable");
    }

    /// How many things have been counted.
    pub(super) fn count(&self) -> usize {
        self.losses.lost.len()
    }

    /// Takes back all but the first `count` things.
    pub(super) fn keep_first(&mut self, count: usize) {
        self.losses.lost.truncate(count);
    }

    /// How `path` is shown to a person.
    pub(super) fn name(&self, path: &Path) -> String {
        let inside = self.site.workspace.as_ref().and_then(|top| path.strip_prefix(top).ok());
        let inside = inside.filter(|inside| inside.file_name().is_some());
        inside.unwrap_or(path).to_string_lossy().into_owned()
    }

    pub(super) fn finish(self) -> Losses {
        self.losses
    }

    fn path(&mut self, path: &Path, what: &str) {
        self.add(self.name(path), what);
        self.losses.files.insert(path.to_path_buf());
    }
}
