//! Takes back what a manifest changed before one of its steps failed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use assize_forge::snapshot::{Difference, Store, Window};
use assize_record::body::{Judgment, Start};
use assize_record::{Action, Observed, Step};

use super::{is_foreseen, may_change_anything};
use crate::gather::forge_runner;
use crate::{Caller, Filed, Kernel, Result};

/// The step at which a manifest failed.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    /// Its number, from 0.
    pub step: usize,
    /// Whether a step before it ran code that can change files which it does not name.
    follows_code: bool,
}

/// Whether an action is to happen whole or not at all. A lone command keeps what it did, as it
/// would in a shell.
pub(crate) fn is_all_or_nothing(action: &Action) -> bool {
    !matches!(action.steps.as_slice(), [Step::Run(_) | Step::Start(_) | Step::Commit { .. }])
}

impl Kernel {
    /// The failure of `action` at `step`. Where its earlier steps cannot be read, they count as
    /// having run no code, so that a doubt reverts nothing.
    pub(crate) fn failure(&self, caller: &Caller, mut action: Action, step: usize) -> Failure {
        action.steps.truncate(step);
        let earlier = (step > 0).then(|| self.gather(caller, action, forge_runner(), None).ok());
        let follows_code =
            earlier.flatten().is_some_and(|it| may_change_anything(&it.case.effects));
        Failure { step, follows_code }
    }

    /// Reverts those of a window's `differences` that count as the action's own. A person often
    /// edits while tests run, so code that only failed is no ground to revert what nothing named.
    pub(crate) fn roll_back(
        &self,
        store: &Store,
        start: &Filed<Start>,
        effects: &[Observed],
        failure: Failure,
        window: Window,
        differences: &[Difference],
    ) -> Result<()> {
        let journal = self.journal();
        let others = journal.overlaps(start)?.into_iter().map(|id| journal.get::<Judgment>(id));
        let others = others.collect::<Result<Vec<_>>>()?;
        let is_own = |difference: &&Difference| {
            // A person's undo has no verdict, and may have touched anything.
            let contested = others.iter().any(|other| {
                other.as_ref().is_none_or(|other| is_foreseen(difference, &other.body.case.effects))
            });
            let unrivalled = others.is_empty() && failure.follows_code;
            unrivalled || !contested && is_foreseen(difference, effects)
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
