//! Takes back what a manifest changed before one of its steps failed.
//!
//! A snapshot cannot tell who wrote, and a person often edits while a build runs. So a snapshot is
//! taken between a manifest's commands, and a change goes back only if the step during which it
//! happened is known to make it. The rest stays in the receipt, for `undo`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use assize_forge::Site;
use assize_forge::snapshot::{Difference, Store, Window};
use assize_record::body::{Judgment, Start};
use assize_record::{Action, ChangeKind, Hash, Needs, Observed, Step};

use super::is_foreseen;
use crate::{Caller, Filed, Kernel, Result};

/// The git commands that write files which they do not name, from what the repository holds.
const CHECKS_OUT: &[&str] = &[
    "am",
    "bisect",
    "checkout",
    "cherry-pick",
    "merge",
    "pull",
    "rebase",
    "reset",
    "revert",
    "stash",
    "switch",
];

/// The course of a manifest, in stages. A stage is one command, or a row of file steps.
pub(crate) struct Trail {
    /// The stages that have not begun, by their first step.
    ahead: BTreeMap<usize, Action>,
    begun: Vec<Stage>,
}

struct Stage {
    /// The snapshot at its start. The first stage has that of the whole action.
    before: Option<Hash>,
    effects: Vec<Observed>,
}

/// A manifest that failed.
pub(crate) struct Failure {
    /// The step that failed, from 0.
    pub step: usize,
    pub trail: Trail,
}

impl Trail {
    /// None for a lone command, which keeps what it did, as it would in a shell.
    pub fn of(action: &Action) -> Option<Self> {
        let is_command = |step: &Step| {
            matches!(step, Step::Run(_) | Step::Start(_) | Step::Commit { .. } | Step::Call { .. })
        };
        if matches!(action.steps.as_slice(), [Step::Run(_) | Step::Start(_) | Step::Commit { .. }])
        {
            return None;
        }
        let (mut ahead, mut first) = (BTreeMap::new(), 0);
        for steps in action.steps.chunk_by(|a, b| !is_command(a) && !is_command(b)) {
            // The verdict's own effects describe a manifest that is all one stage.
            if steps.len() < action.steps.len() {
                ahead.insert(first, Action { steps: steps.to_vec(), needs: Needs::default() });
            }
            first += steps.len();
        }
        Some(Self { ahead, begun: Vec::new() })
    }

    /// The names of the changes in `window` that git's checkouts made, and of those that someone
    /// else may have had a hand in.
    fn attribute(&self, store: &Store, window: Window) -> Result<[HashSet<String>; 2]> {
        let (mut by_git, mut doubtful) = (HashSet::new(), HashSet::new());
        let mut after = window.after;
        for stage in self.begun.iter().rev() {
            let before = stage.before.unwrap_or(window.before);
            let (checks_out, runs_code) = (stage.checks_out(), stage.runs_other_code());
            for change in store.changes(Window { before, after })? {
                let is_own = if runs_code {
                    stage.names_exactly(&change)
                } else {
                    checks_out || is_foreseen(&change, &stage.effects)
                };
                by_git.extend(checks_out.then(|| change.name.clone()));
                doubtful.extend((!is_own).then_some(change.name));
            }
            after = before;
        }
        Ok([by_git, doubtful])
    }
}

impl Stage {
    fn checks_out(&self) -> bool {
        self.effects.iter().any(|Observed { effect, .. }| {
            let command = effect.by.strip_prefix("git ").and_then(|rest| rest.split(' ').next());
            effect.verb.changes_files() && command.is_some_and(|it| CHECKS_OUT.contains(&it))
        })
    }

    fn runs_other_code(&self) -> bool {
        self.effects
            .iter()
            .any(|it| it.effect.verb.runs_code() && !it.effect.by.starts_with("git "))
    }

    /// `git clean -fd && make` names every file, but cannot be behind an edit to one. So to name a
    /// folder counts only for the deletions in it.
    fn names_exactly(&self, change: &Difference) -> bool {
        let leads_to_target = |path: &Path| {
            let mut targets = self.effects.iter().filter_map(|it| it.effect.target.path());
            targets.any(|target| Path::new(target).starts_with(path))
        };
        is_foreseen(change, &self.effects)
            && (change.kind == ChangeKind::Deleted
                || change.path.as_deref().is_none_or(leads_to_target))
    }
}

impl Kernel {
    /// Notes the stage that begins at `step`, if one does. A fault here does not stop the action:
    /// a stage whose effects are not known has no change of its own.
    pub(crate) fn begin_stage(
        &self,
        trail: &mut Trail,
        step: usize,
        caller: &Caller,
        store: &Store,
        site: &Site,
        start: &Start,
    ) {
        let Some(action) = trail.ahead.remove(&step).filter(|_| start.before.is_some()) else {
            return;
        };
        let matter = self.gather(caller, action);
        let effects = matter.map(|matter| matter.case.effects).unwrap_or_default();
        let Some(last) = trail.begun.last_mut() else {
            return trail.begun.push(Stage { before: None, effects });
        };
        let outside: Vec<PathBuf> = start.outside.iter().map(PathBuf::from).collect();
        match store.take(site, &outside, None) {
            Ok(snapshot) => trail.begun.push(Stage { before: Some(snapshot.id), effects }),
            // With no snapshot between them, the two stages are one.
            Err(_) => last.effects.extend(effects),
        }
    }

    /// Reverts those of a window's `differences` that are known to be the action's own.
    pub(crate) fn roll_back(
        &self,
        store: &Store,
        start: &Filed<Start>,
        effects: &[Observed],
        trail: &Trail,
        window: Window,
        differences: &[Difference],
    ) -> Result<()> {
        let [by_git, mut doubtful] = trail.attribute(store, window)?;
        let journal = self.journal();
        for other in journal.overlaps(start)? {
            // A person's undo has no verdict, and may have touched anything.
            let Some(other) = journal.get::<Judgment>(other)? else { return Ok(()) };
            let contested =
                differences.iter().filter(|it| is_foreseen(it, &other.body.case.effects));
            doubtful.extend(contested.map(|difference| difference.name.clone()));
        }
        // A checkout goes back whole or not at all: to drop a stash and leave its files loses work.
        if !by_git.is_disjoint(&doubtful) {
            doubtful.extend(by_git.iter().cloned());
        }
        let is_own = |it: &&Difference| {
            !doubtful.contains(&it.name) && (by_git.contains(&it.name) || is_foreseen(it, effects))
        };
        let (own, kept): (Vec<_>, Vec<_>) = differences.iter().partition(is_own);
        let only = if kept.is_empty() { Vec::new() } else { narrowed(&own, &kept) };
        if kept.is_empty() || !only.is_empty() {
            store.apply(store.plan_undo(&[window], window.after, &only)?)?;
        }
        Ok(())
    }
}

/// The fewest paths that select `own` and nothing of `kept`. A path selects all that is below it.
fn narrowed(own: &[&Difference], kept: &[&Difference]) -> Vec<PathBuf> {
    let kept_paths = kept.iter().filter_map(|difference| difference.path.as_deref());
    let holding: HashSet<&Path> = kept_paths.flat_map(Path::ancestors).collect();
    let mut only: Vec<PathBuf> = Vec::new();
    for Difference { path, name, .. } in own {
        let path = path.as_deref().unwrap_or(Path::new(name));
        if !holding.contains(path) && only.last().is_none_or(|last| !path.starts_with(last)) {
            only.push(path.to_owned());
        }
    }
    only
}
