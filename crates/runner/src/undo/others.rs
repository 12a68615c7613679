//! What an undo leaves alone since others have gone on with it, and who those were.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use assize_record::error::Result;
use assize_record::{ChangeKind, Ending, Hash, text};
use assize_snapshot::{Difference, Plan, Share, Store, Subject, Window};
use assize_workspace::paths;
use serde::Serialize;

use super::UndoPlan;
use super::selection::Changed;
use crate::authorship::{Author, Authorship};
use crate::handle::Runner;

/// How many conflicts are traced to a later action.
const TRACED: usize = 8;

/// A change that an undo leaves to someone else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Foreign {
    /// The path or ref. A folder stands for what changed in it.
    pub path: String,
    /// The action that made it, or may have. None where nobody is known to have.
    pub action: Option<Hash>,
    /// Whether it is known not to be the work of the actions that are undone.
    pub certain: bool,
}

/// The changes that `plan` must do without, so that what has gone on since neither stops it nor is
/// touched. It tells of each in `all`. A path that is named in `only` is not among them.
pub(super) fn gone_on(
    store: &Store,
    (changed, sorted): (&[Changed], &[Authorship]),
    (plan, now, only): (&Plan, Hash, &[PathBuf]),
    runs_on: impl Fn(&Changed) -> bool,
    all: &mut UndoPlan,
) -> Result<BTreeSet<Subject>> {
    let mut left = BTreeSet::new();
    let own = || {
        let each = changed.iter().zip(sorted);
        let own = each.flat_map(|(changed, it)| it.own.iter().map(move |change| (changed, change)));
        own.filter(|(_, it)| {
            !only.iter().any(|name| name == it.path.as_deref().unwrap_or(it.name.as_ref()))
        })
    };
    let made = own().map(|(_, it)| it).filter(|it| it.kind == ChangeKind::Created);
    let made = BTreeSet::from_iter(made.map(|it| &it.subject));
    for (changed, change) in own() {
        let (Some(name), receipt) = (plan.name_of(&change.subject), &changed.receipt.body) else {
            continue;
        };
        let is_foreseen = || receipt.changes.iter().any(|it| it.path == change.name && it.foreseen);
        let has_gone_on = plan.conflicts.contains(name) || plan.merged.contains(name);
        let is_left = match &change.subject {
            Subject::Path(path) if paths::is_named(paths::LOGS, path) && !change.folder => {
                has_gone_on
                    || receipt.ending == Ending::RanOn
                        && (!made.contains(&change.subject) || runs_on(changed))
            }
            // It is a log by any other name.
            Subject::Path(_) if plan.grown.contains(name) => {
                receipt.ending == Ending::RanOn || !receipt.traced && !is_foreseen()
            }
            Subject::Index(_) => has_gone_on && !plan.reverts.is_empty(),
            _ => false,
        };
        if is_left && left.insert(change.subject.clone()) {
            all.left.push(name.clone());
        }
    }
    let mut branches = BTreeMap::<&Subject, (&str, Window)>::new();
    for (changed, change) in own() {
        let name = plan.name_of(&change.subject).filter(|name| plan.conflicts.contains(name));
        let Some(name) = name else { continue };
        if matches!(&change.subject, Subject::Ref(_, name) if name.starts_with("refs/heads")) {
            branches.entry(&change.subject).or_insert((name, changed.window)).1.after =
                changed.window.after;
        }
    }
    for (branch, (name, Window { before, after })) in branches {
        if store.timeline()?.is_built_on(branch, [before, after, now])? {
            // The files go back as changes to be committed, as after `git revert --no-commit`.
            let git = branch.place().to_owned();
            left.extend([
                branch.clone(),
                Subject::Ref(git.clone(), "HEAD".into()),
                Subject::Index(git),
            ]);
            all.stays.push(format!("its commits on {name}, since others have been made on top"));
        }
    }
    Ok(left)
}

impl Runner {
    /// Says which action last changed each of the first things that are in conflict.
    pub(super) fn later_authors(
        &self,
        store: &Store,
        sorted: &[Authorship],
        plan: &Plan,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for name in plan.conflicts.iter().take(TRACED) {
            let Some(change) = sorted
                .iter()
                .flat_map(|it| &it.own)
                .find(|it| plan.name_of(&it.subject) == Some(name))
            else {
                continue;
            };
            let latest = store.timeline()?.versions(&change.subject, |_| false)?;
            let action = latest.first().and_then(|version| version.action);
            if let Some(start) = action.map(|it| self.journal().start_of(it)).transpose()?.flatten()
            {
                let (id, summary) = (start.action().short(), text::clip(&start.body.summary, 80));
                notes.push(format!("{name} was last changed by {id} `{summary}`"));
            }
        }
        Ok(notes)
    }
}

/// Keeps each new worktree that `plan` cannot remove, since someone has gone on to work there: takes
/// the changes that made it out of `shares`. Gives their names.
pub(super) fn keep_worktrees_in_use(
    store: &Store,
    (sorted, shares): (&[Authorship], &mut [Share]),
    (plan, now): (&Plan, Hash),
) -> Result<Vec<String>> {
    let own = || sorted.iter().flat_map(|sorted| &sorted.own);
    let new_folders = own().filter(|it| it.folder && it.kind == ChangeKind::Created);
    let occupied = Vec::from_iter(new_folders.filter(|it| plan.left.contains(&it.name)));
    if occupied.is_empty() {
        return Ok(Vec::new());
    }
    let worktrees = store.worktrees(Window { before: now, after: now })?;
    let mut names = Vec::new();
    for worktree in &worktrees {
        let is_top = |it: &Difference| it.path.as_ref() == Some(&worktree.top);
        let Some(top) = occupied.iter().find(|it| is_top(it)) else { continue };
        for maker in sorted.iter().filter(|it| it.own.iter().any(is_top)) {
            let made = || maker.own.iter().map(|it| &it.subject).filter(|it| worktree.has(it));
            let its = shares.iter_mut().filter(|share| share.window == maker.window);
            its.for_each(|share| share.except.extend(made().cloned()));
        }
        names.push(top.name.clone());
    }
    Ok(names)
}

/// The changes that are left to others, without those in a folder that is listed itself.
pub(super) fn foreign(sorted: &[Authorship], only: &[PathBuf], plan: &Plan) -> Vec<Foreign> {
    let reverted: BTreeSet<&Subject> = plan.reverts.iter().map(|change| &change.subject).collect();
    let all = sorted.iter().flat_map(|sorted| &sorted.others);
    let all = all.filter(|(change, _)| !change.rebuildable && !reverted.contains(&change.subject));
    let all = BTreeMap::from_iter(all.map(|(change, author)| (&change.subject, (change, author))));
    let mut listed: Vec<(&Difference, &Author)> = Vec::new();
    for (change, author) in all.into_values().filter(|(change, _)| change.is_among(only)) {
        let within = |(last, _): &(&Difference, _)| {
            change.path.as_ref().zip(last.path.as_ref()).is_some_and(|(it, up)| it.starts_with(up))
        };
        if !listed.last().is_some_and(within) {
            listed.push((change, author));
        }
    }
    let describe = |(change, author): (&Difference, &Author)| {
        let (action, certain) = match author {
            Author::Other(action) => (Some(*action), true),
            Author::Perhaps(action) => (Some(*action), false),
            Author::Worktree => (None, false),
            Author::Nobody => (None, true),
        };
        Foreign { path: change.name.clone(), action, certain }
    };
    listed.into_iter().map(describe).collect()
}
