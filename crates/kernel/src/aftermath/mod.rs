//! What the snapshots around an action show.

mod rollback;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use assize_record::body::{Authority, Rollback, Start};
use assize_record::*;
use assize_snapshot::{Difference, Snapshot, Store, Window};
use assize_workspace::Site;
use assize_workspace::look::roles;

pub(crate) use self::rollback::{Failure, Trail};
use crate::authorship::{Authorship, in_git};
use crate::governance::ProtectedChanges;
use crate::receipt::End;
use crate::{Filed, Kernel, Result};

/// Bytes of a diff that are attached to a receipt. `assize diff` reads the snapshots instead.
const ATTACHED_DIFF: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct Aftermath {
    pub window: Option<Window>,
    pub differences: Vec<Difference>,
    pub diff: String,
    /// What only the snapshot after it does not hold.
    pub unseen: Vec<Uncovered>,
    /// Changes to what governs its agent that no verdict allowed: those that it is known to have
    /// made and that were put back, and the rest.
    pub reverted: Vec<String>,
    pub unexplained: Vec<String>,
    /// What credential files held before it changed them.
    pub credentials: Vec<Vec<u8>>,
    pub rollback: Option<Rollback>,
}

impl Kernel {
    pub(crate) fn aftermath(
        &self,
        store: &Store,
        site: &Site,
        filed: &Filed<Start>,
        effects: &[Observed],
        end: &End<'_>,
    ) -> Result<Aftermath> {
        let start = &filed.body;
        let Some(before) = start.before else { return Ok(Aftermath::default()) };
        let outside: Vec<PathBuf> = start.outside.iter().map(PathBuf::from).collect();
        let take = || store.take(site, &outside, end.deadline);
        let given = |id| Ok(Snapshot { id, uncovered: Vec::new() });
        let Snapshot { id: after, uncovered: mut unseen } = end.after.map_or_else(take, given)?;
        unseen.retain(|path| !start.uncovered.contains(path));
        let mut window = Window { before, after };
        let mut differences = store.changes(window)?;
        if differences.is_empty()
            || (end.ending == Ending::Unreported && never_ran(start, effects, &differences))
        {
            let window =
                Some(Window { before, after: if differences.is_empty() { after } else { before } });
            return Ok(Aftermath { window, unseen, ..Aftermath::default() });
        }
        let role = roles(site);
        let secret = |path: &Path| role(path) == Role::Credential;
        let diff = store.diff(&[window], &[], &secret, ATTACHED_DIFF)?;
        let changed_secrets = differences.iter().flat_map(|d| &d.path).filter(|path| secret(path));
        let credentials =
            changed_secrets.filter_map(|path| store.read(before, path).ok()?).collect();

        let governing = ProtectedChanges { store, site, window, effects, prompting: end.prompting };
        let mut protected =
            if start.undoes.is_empty() { governing.among(&differences) } else { Vec::new() };
        // Where nobody saw the action end, a person may well have made the change.
        let named = |change: &&&Difference| end.ending.was_seen() && governing.is_known(change);
        let named = protected.iter().filter(named).map(|&change| change.clone()).collect();
        let known = self.own_changes(store, filed, window, named)?.own;
        let paths = Vec::from_iter(known.iter().filter_map(|change| change.path.clone()));
        let revert = || store.apply(store.plan_undo(&[window], window.after, &paths)?);
        let mut reverted = Vec::new();
        if !paths.is_empty() && revert().is_ok() {
            protected.retain(|change| !known.contains(change));
            reverted.extend(known.into_iter().map(|change| change.name));
        }
        let unexplained = protected.iter().map(|change| change.name.clone()).collect();
        if !reverted.is_empty() {
            window.after = take()?.id;
            differences = store.changes(window)?;
        }
        let mut rollback = None;
        if let Some(Failure { step, trail }) =
            end.roll_back_from.as_ref().filter(|_| !differences.is_empty())
        {
            let fault = self.roll_back(store, filed, effects, trail, window, &differences).err();
            // The disk has the last word on what was taken back.
            let snapshot = std::mem::replace(&mut window.after, take()?.id);
            let mut undone = std::mem::replace(&mut differences, store.changes(window)?);
            let stayed: HashSet<&str> = differences.iter().map(|d| d.name.as_str()).collect();
            undone.retain(|difference| !stayed.contains(difference.name.as_str()));
            rollback = Some(Rollback {
                step: *step as u64,
                snapshot,
                changes: listed(&undone, |difference| is_foreseen(difference, effects)),
                changed: undone.len() as u64,
                fault: fault.map(|fault| self.machine.mask(&fault.to_string())),
            });
        }
        Ok(Aftermath {
            window: Some(window),
            differences,
            diff,
            unseen,
            reverted,
            unexplained,
            credentials,
            rollback,
        })
    }

    /// Sorts by author the `changes` of an action that is just ending.
    fn own_changes(
        &self,
        store: &Store,
        start: &Filed<Start>,
        window: Window,
        changes: Vec<Difference>,
    ) -> Result<Authorship> {
        self.journal().authorship(store, (start, None), window, changes, &HashSet::new())
    }
}

/// A call that was declined at the host's prompt sends no event. Where it, or one that runs no
/// code, did nothing that it names, the changes since are someone else's.
fn never_ran(start: &Start, effects: &[Observed], differences: &[Difference]) -> bool {
    start.hosted
        && (start.authority == Authority::HostAsked || !may_change_anything(effects))
        && !differences.iter().any(|difference| is_foreseen(difference, effects))
}

/// Whether an action can change files that it does not name.
pub(crate) fn may_change_anything(effects: &[Observed]) -> bool {
    effects.iter().any(|seen| seen.effect.verb.runs_code() || seen.facts.place == Place::Unknown)
}

/// The first of some differences, as a receipt lists them.
pub(crate) fn listed(
    differences: &[Difference],
    foreseen: impl Fn(&Difference) -> bool,
) -> Vec<Change> {
    let change =
        |d: &Difference| Change { path: d.name.clone(), kind: d.kind, foreseen: foreseen(d) };
    differences.iter().take(limits::LISTED_CHANGES).map(change).collect()
}

/// Whether an effect named this change.
pub(crate) fn is_foreseen(difference: &Difference, effects: &[Observed]) -> bool {
    is_named(difference.path.as_deref(), difference.kind, effects)
}

/// The same for a change at an absolute `path`, or with none to git's refs, index or history.
pub(crate) fn is_named(path: Option<&Path>, kind: ChangeKind, effects: &[Observed]) -> bool {
    let names = |Observed { effect, .. }: &Observed| match (&effect.target, path) {
        (Target::Path(target), Some(path)) => {
            let parent = kind == ChangeKind::Created && Path::new(target).starts_with(path);
            parent || path.starts_with(target)
        }
        (Target::Path(target), None) => in_git(Path::new(target)),
        (Target::Git { repo, part }, Some(path)) => {
            let discarded = match part {
                GitPart::Resolutions { .. } => path.starts_with(repo),
                GitPart::Edits { paths, .. }
                | GitPart::Untracked { paths, .. }
                | GitPart::Submodules { paths, .. } => {
                    paths.iter().any(|named| path.starts_with(named))
                        || (paths.is_empty() && path.starts_with(repo))
                }
                _ => false,
            };
            (discarded && effect.verb == Verb::Delete) || in_git(path)
        }
        (Target::Git { .. }, None) => true,
        (Target::Named(_) | Target::Unknown(_), _) => false,
    };
    effects.iter().filter(|seen| seen.effect.verb.changes_files()).any(names)
}
