//! Takes back what a manifest changed before one of its steps failed.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use assize_kernel::Filed;
use assize_record::body::Start;
use assize_record::error::Result;
use assize_record::{ChangeKind, Kind, Observed, Verb};
use assize_snapshot::{Difference, Plan, Store, Window};

use crate::authorship::is_surely_named;
use crate::confine::Trace;
use crate::handle::Runner;

impl Runner {
    /// Those of a failed action's `differences` in which someone else may have had a hand.
    pub(crate) fn shared<'d>(
        &self,
        store: &Store,
        (start, effects): (&Filed<Start>, &[Observed]),
        (window, differences): (Window, &'d [Difference]),
        (trace, others): (&Trace, &[Difference]),
    ) -> Result<Vec<&'d Difference>> {
        if trace.is_whole {
            let has_used_git = others.iter().any(|change| change.path.is_none());
            let is_shared = |it: &&Difference| {
                it.path.as_deref().map_or(has_used_git, |it| trace.is_edited_since(it))
            };
            return Ok(differences.iter().filter(is_shared).collect());
        }
        let others = self.own_changes(store, start, window, differences.to_vec())?.others;
        let others: BTreeSet<_> = others.iter().map(|(change, _)| &change.subject).collect();
        let is_shared =
            |it: &&Difference| !is_surely_named(it, effects) || others.contains(&it.subject);
        Ok(differences.iter().filter(is_shared).collect())
    }
}

/// Reverts a window's `differences`, but for those that are `kept`. If one of those is more than a new
/// file, all stays: a backup must not go while the file that it saved stays overwritten. What stays
/// is in the receipt, for `undo`.
pub(super) fn roll_back(
    store: &Store,
    (start, effects): (&Start, &[Observed]),
    (window, differences): (Window, &[Difference]),
    kept: &[&Difference],
) -> Result<()> {
    let mut only = Vec::new();
    if !kept.is_empty() {
        let subjects: BTreeSet<_> = kept.iter().map(|change| &change.subject).collect();
        only = narrowed(
            &Vec::from_iter(differences.iter().filter(|it| !subjects.contains(&it.subject))),
            kept,
        );
        if only.is_empty()
            || kept.iter().any(|it| it.kind != ChangeKind::Created || it.path.is_none())
        {
            return Ok(());
        }
    }
    let mut plan = store.plan_undo(&[window], window.after, &only)?;
    mind_build_folders(&mut plan, start.root(), effects);
    Ok(store.apply(plan).map(drop)?)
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
