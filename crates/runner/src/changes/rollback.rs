//! Takes back what a manifest changed before one of its steps failed.
//!
//! A snapshot cannot tell who wrote, and a person often edits while a build runs. So a snapshot is
//! taken between a manifest's commands, and a change goes back only if the step during which it
//! happened is known to make it. The rest stays in the receipt, for `undo`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use assize_kernel::{Caller, Filed};
use assize_record::body::{Judgment, Start};
use assize_record::error::Result;
use assize_record::{Action, ChangeKind, Effect, Hash, Kind, Needs, Observed, Step, Verb};
use assize_snapshot::{Difference, Plan, Store, Window};
use assize_workspace::Site;

use crate::authorship::{is_foreseen, runs_other_code};
use crate::handle::Runner;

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
                let needs = Needs { shell: action.needs.shell.clone(), ..Needs::default() };
                ahead.insert(first, Action { steps: steps.to_vec(), needs });
            }
            first += steps.len();
        }
        Some(Self { ahead, begun: Vec::new() })
    }

    /// The changes in `window`, stage by stage, from the last.
    fn changes(&self, store: &Store, window: Window) -> Result<Vec<(&Stage, Vec<Difference>)>> {
        let (mut stages, mut after) = (Vec::new(), window.after);
        for stage in self.begun.iter().rev() {
            let before = stage.before.unwrap_or(window.before);
            stages.push((stage, store.changes(Window { before, after })?));
            after = before;
        }
        Ok(stages)
    }
}

fn is_checkout(effect: &Effect) -> bool {
    effect.by.git_command().is_some_and(|it| CHECKS_OUT.contains(&it))
}

impl Stage {
    fn checks_out(&self) -> bool {
        self.effects.iter().any(|it| it.effect.verb.changes_files() && is_checkout(&it.effect))
    }

    /// Beside a checkout, which claims every change, the hooks of a commit or a push count too.
    fn runs_other_code(&self) -> bool {
        let beside_checkout =
            |it: &Observed| it.effect.verb.runs_code() && !is_checkout(&it.effect);
        match self.checks_out() {
            true => self.effects.iter().any(beside_checkout),
            false => runs_other_code(&self.effects),
        }
    }

    /// Those of its `changes` that someone else may have had a hand in.
    fn doubtful<'a>(&self, changes: &'a [Difference]) -> Vec<&'a Difference> {
        let (checks_out, runs_code) = (self.checks_out(), self.runs_other_code());
        let is_own = |change: &Difference| match runs_code {
            true => self.names_exactly(change),
            false => checks_out || is_foreseen(change, &self.effects),
        };
        changes.iter().filter(|change| !is_own(change)).collect()
    }

    /// Whether it moved or read a file that a `kept` change overwrites, so that it may have made the
    /// only copy.
    fn may_have_saved(&self, kept: &[&Difference]) -> bool {
        let takes = |it: &&Observed| matches!(it.effect.verb, Verb::Move | Verb::Read);
        let sources = self.effects.iter().filter(takes).filter_map(|it| it.effect.target.path());
        let sources: HashSet<&Path> = sources.map(Path::new).collect();
        let paths = kept.iter().filter_map(|change| change.path.as_deref());
        paths.flat_map(Path::ancestors).any(|path| sources.contains(path))
    }

    /// `git clean -fd && make` names every file, but cannot be behind an edit to one. So to name a
    /// folder counts only for the deletions in it. No effect says which ref moves, and a person may
    /// have committed.
    fn names_exactly(&self, change: &Difference) -> bool {
        let leads_to_target = |path: &Path| {
            let mut targets = self.effects.iter().filter_map(|it| it.effect.target.path());
            targets.any(|target| Path::new(target).starts_with(path))
        };
        let is_named = |path| change.kind == ChangeKind::Deleted || leads_to_target(path);
        is_foreseen(change, &self.effects) && change.path.as_deref().is_some_and(is_named)
    }
}

impl Runner {
    /// Notes the stage that begins at `step`, if one does. A fault here does not stop the action:
    /// a stage whose effects are not known has no change of its own.
    pub(crate) fn begin_stage(
        &mut self,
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
        let prepared = self.prepare(caller, action);
        let effects = prepared.map(|prepared| prepared.case.effects).unwrap_or_default();
        let Some(last) = trail.begun.last_mut() else {
            return trail.begun.push(Stage { before: None, effects });
        };
        match self.snapshot(store, site, &start.outside, None) {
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
        let stages = trail.changes(store, window)?;
        let mut doubtful = Vec::from_iter(stages.iter().flat_map(|(stage, it)| stage.doubtful(it)));
        if must_keep_history(&stages) {
            return Ok(());
        }
        let others = self.own_changes(store, start, window, differences.to_vec())?.share().except;
        doubtful.extend(differences.iter().filter(|it| others.contains(&it.subject)));
        // Even where this action's claim is the better one, the other may have had a hand in it.
        let journal = self.journal();
        for other in journal.overlaps(start)? {
            // A person's undo has no verdict, and may have touched anything.
            let Some(other) = journal.get::<Judgment>(other)? else { return Ok(()) };
            doubtful
                .extend(differences.iter().filter(|it| is_foreseen(it, &other.body.case.effects)));
        }
        let checkouts = stages.iter().filter(|(stage, _)| stage.checks_out());
        let by_git = Vec::from_iter(checkouts.flat_map(|(_, changes)| changes));
        let (doubtful, by_git) =
            (names(&with_dependants(doubtful, &stages, &by_git)), names(&by_git));
        let is_own = |it: &&Difference| {
            !doubtful.contains(&*it.name)
                && (by_git.contains(&*it.name) || is_foreseen(it, effects))
        };
        let (own, kept): (Vec<_>, Vec<_>) = differences.iter().partition(is_own);
        let only = if kept.is_empty() { Vec::new() } else { narrowed(&own, &kept) };
        if kept.is_empty() || !only.is_empty() {
            let mut plan = store.plan_undo(&[window], window.after, &only)?;
            mind_build_folders(&mut plan, start.body.root(), effects);
            store.apply(plan)?;
        }
        Ok(())
    }
}

/// Whether a change to git's refs or index must stay, and with it the files that it records. It must
/// if it may be a person's, or if a later stage overwrites a file of which it may hold the only copy.
fn must_keep_history(stages_from_last: &[(&Stage, Vec<Difference>)]) -> bool {
    let (is_git, mut overwritten) = (|change: &Difference| change.path.is_none(), false);
    stages_from_last.iter().any(|(stage, changes)| {
        let doubtful = stage.doubtful(changes);
        let stays =
            doubtful.iter().copied().any(is_git) || (overwritten && changes.iter().any(is_git));
        overwritten |= doubtful.iter().any(|it| it.kind != ChangeKind::Created && !it.folder);
        stays
    })
}

fn names<'a>(changes: &[&'a Difference]) -> HashSet<&'a str> {
    changes.iter().map(|change| change.name.as_str()).collect()
}

/// The changes that are `kept`, and those that must stay with them. To drop a stash and leave its
/// files loses work, and so does dropping the backup of a file that stays overwritten.
fn with_dependants<'a>(
    mut kept: Vec<&'a Difference>,
    stages: &'a [(&Stage, Vec<Difference>)],
    by_git: &[&'a Difference],
) -> Vec<&'a Difference> {
    let (mut stages, mut by_git) = (Vec::from_iter(stages), by_git);
    loop {
        let savers =
            Vec::from_iter(stages.extract_if(.., |(stage, _)| stage.may_have_saved(&kept)));
        let splits_checkout = !names(by_git).is_disjoint(&names(&kept));
        if savers.is_empty() && !splits_checkout {
            return kept;
        }
        kept.extend(savers.into_iter().flat_map(|(_, changes)| changes));
        if splits_checkout {
            kept.extend(std::mem::take(&mut by_git));
        }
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

/// A later build may remake or clear out a file that an action named, which is no reason to refuse.
/// What the action moved out of a build folder stays where it is, unless it can go back.
pub(crate) fn mind_build_folders(plan: &mut Plan, root: &str, effects: &[Observed]) {
    for (at, Observed { effect, facts }) in effects.iter().enumerate() {
        let Some(from) = effect.target.path().filter(|_| facts.rebuildable) else { continue };
        let name = from.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
        plan.left.extend(plan.conflicts.extract_if(.., |it| Some(it.as_str()) == name));
        let next = effects.get(at + 1).filter(|next| next.effect.verb == Verb::Write);
        if let Some(to) = next.and_then(|next| next.effect.target.path())
            && effect.verb == Verb::Move
            && facts.kind != Kind::Absent
        {
            plan.spare_move(Path::new(from), Path::new(to));
        }
    }
}
