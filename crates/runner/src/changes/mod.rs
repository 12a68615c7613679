//! What the snapshots around an action show.

mod protected;
mod rollback;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use assize_kernel::Filed;
use assize_record::body::{Authority, Rollback, Start};
use assize_record::error::{Error, Result};
use assize_record::*;
use assize_snapshot::{Applied, Difference, Earlier, Snapshot, Store, TableChange, Window};
use assize_workspace::Site;
use assize_workspace::look::roles;

use self::protected::ProtectedFileChanges;
use crate::authorship::{Authorship, authorship, is_foreseen, may_change_anything};
use crate::confine::Trace;
use crate::handle::Runner;
pub(crate) use rollback::mind_build_folders;

/// Bytes of a diff that are attached to a receipt. `assize diff` reads the snapshots instead.
const ATTACHED_DIFF: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct Changes {
    pub window: Option<Window>,
    pub differences: Vec<Difference>,
    pub diff: String,
    /// What others changed meanwhile, where the sandbox tells them apart.
    pub others: Vec<Difference>,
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

/// What is known of an action's end.
pub(crate) struct End<'a> {
    pub ending: Ending,
    /// The snapshot after it, if that is not to be taken now.
    pub after: Option<Hash>,
    pub deadline: Option<Instant>,
    pub allowance: Option<Allowance>,
    pub enforced: Enforced,
    pub stdout: &'a str,
    pub stderr: &'a str,
    /// A person may have answered the host's prompt meanwhile.
    pub prompting: bool,
    /// The step that failed, if that is to take back the whole action.
    pub roll_back_from: Option<usize>,
    /// What an undo or a restore wrote to the databases of servers.
    pub applied: Applied,
}

impl End<'_> {
    pub fn of(ending: Ending) -> Self {
        let (after, deadline, allowance, enforced, stdout, stderr, prompting, roll_back_from) =
            Default::default();
        Self {
            ending,
            after,
            deadline,
            allowance,
            enforced,
            stdout,
            stderr,
            prompting,
            roll_back_from,
            applied: Applied::default(),
        }
    }
}

impl Runner {
    pub(crate) fn changes(
        &self,
        store: &Store,
        site: &Site,
        filed: &Filed<Start>,
        effects: &[Observed],
        (end, trace): (&End<'_>, &Trace),
    ) -> Result<Changes> {
        let start = &filed.body;
        if start.before.is_none() && trace.states.is_empty() {
            return Ok(Changes::default());
        }
        let outside = [start.outside.clone(), trace.outside(site)].concat();
        let reaches = start.before.is_some() && (may_reach_servers(effects) || start.takes_back());
        let store = &if start.takes_back() { store.for_restoring() } else { store.clone() };
        let covers = RefCell::new(Vec::new());
        let take = || {
            let databases = reaches.then(|| self.keep_databases(store, site, end.deadline));
            let databases = databases.transpose()?.unwrap_or_default();
            let mut snapshot = self.snapshot(store, site, &outside, end.deadline)?;
            snapshot.uncovered.extend(databases.uncovered());
            covers.replace(databases.covers);
            Ok::<_, Error>(snapshot)
        };
        let given = |id| {
            Ok(Snapshot { id, uncovered: Vec::new(), has_unclaimed: false, has_servers: true })
        };
        // No other snapshot holds what it changed outside.
        let closing = end.after.filter(|_| trace.states.is_empty() && !trace.is_whole);
        let Snapshot { id: after, uncovered: mut unseen, has_servers, .. } =
            closing.map_or_else(take, given)?;
        unseen.retain(|path| !start.uncovered.contains(path));
        let window_to = |after| {
            let mut before = first_state(store, start, trace, after)?;
            if has_servers && start.takes_back() {
                return Ok(store.with_applied(Window { before, after }, &end.applied)?);
            }
            if let Some(first) = start.before.filter(|_| has_servers) {
                let is_own =
                    |change: &TableChange<'_>| reaches && is_own_table(change, start, (end, trace));
                before = store.rewind_tables(before, Window { before: first, after }, &is_own)?;
            }
            Ok::<_, Error>(Window { before, after })
        };
        let is_edited = |it: &&Earlier| {
            it.source.is_some_and(|id| store.unchanged_since(id, &it.path).is_ok_and(|same| !same))
        };
        let left = trace.resting.iter().filter(|_| end.roll_back_from.is_none()).filter(is_edited);
        let after = store.rewind(after, &Vec::from_iter(left.cloned()))?;
        let mut window = window_to(after)?;
        let (Window { before, after }, mut differences) = (window, store.changes(window)?);
        let others = start.before.filter(|first| trace.is_whole && *first != before);
        let others = others.map(|first| store.changes(Window { before: first, after: before }));
        let others = others.transpose()?.unwrap_or_default();
        let may_not_have_run =
            end.ending == Ending::Unreported && trace.enforced == Enforced::default();
        if differences.is_empty() || (may_not_have_run && never_ran(start, effects, &differences)) {
            let window =
                Some(Window { before, after: if differences.is_empty() { after } else { before } });
            return Ok(Changes { window, unseen, others, ..Changes::default() });
        }
        let role = roles(site);
        let secret = |path: &Path| role(path) == Role::Credential;
        let diff = store.diff(&[window], &[], &secret, ATTACHED_DIFF)?;
        let changed_secrets = differences.iter().flat_map(|d| &d.path).filter(|path| secret(path));
        let credentials =
            changed_secrets.filter_map(|path| store.read(before, path).ok()?).collect();

        let judged = &[effects, &trace.excused].concat();
        let governing =
            ProtectedFileChanges { store, site, window, effects: judged, prompting: end.prompting };
        let mut protected =
            if start.takes_back() { Vec::new() } else { governing.among(&differences) };
        // Where nobody saw the action end, a person may well have made the change.
        let named = |change: &&&Difference| {
            trace.is_whole || (end.ending.was_seen() && governing.is_known(change))
        };
        let mut known =
            Vec::from_iter(protected.iter().filter(named).map(|&change| change.clone()));
        if !trace.is_whole {
            known = self.own_changes(store, filed, window, known)?.own;
        }
        let paths = Vec::from_iter(known.iter().filter_map(|change| change.path.clone()));
        let revert = || store.apply(store.plan_undo(&[window], window.after, &paths)?);
        let mut reverted = Vec::new();
        if !paths.is_empty() && revert().is_ok() {
            protected.retain(|change| !known.contains(change));
            reverted.extend(known.into_iter().map(|change| change.name));
        }
        let unexplained = protected.iter().map(|change| change.name.clone()).collect();
        if !reverted.is_empty() {
            window = window_to(take()?.id)?;
            differences = store.changes(window)?;
        }
        let mut rollback = None;
        if let Some(step) = end.roll_back_from.filter(|_| !differences.is_empty()) {
            let changed = (window, differences.as_slice());
            let kept = self.shared(store, (filed, effects), changed, (trace, &others))?;
            let fault = rollback::roll_back(
                &store.reaching(&covers.borrow()),
                (start, effects),
                changed,
                &kept,
            )
            .err();
            // The disk has the last word on what was taken back.
            let snapshot = std::mem::replace(&mut window, window_to(take()?.id)?).after;
            let mut undone = std::mem::replace(&mut differences, store.changes(window)?);
            let stayed: HashSet<&str> = differences.iter().map(|d| d.name.as_str()).collect();
            undone.retain(|difference| !stayed.contains(difference.name.as_str()));
            rollback = Some(Rollback {
                step: step as u64,
                snapshot,
                changes: listed(&undone, |difference| is_foreseen(difference, effects)),
                changed: undone.len() as u64,
                fault: fault.map(|fault| self.machine().mask(&fault.to_string())),
            });
        }
        Ok(Changes {
            window: Some(window),
            differences,
            diff,
            others,
            unseen,
            reverted,
            unexplained,
            credentials,
            rollback,
        })
    }

    /// Sorts by author the `changes` of an action that is just ending.
    pub(crate) fn own_changes(
        &self,
        store: &Store,
        start: &Filed<Start>,
        window: Window,
        changes: Vec<Difference>,
    ) -> Result<Authorship> {
        let effects = self.journal().effects_of(start.action())?;
        authorship(self.journal(), store, (start, &effects, None), window, changes, &HashSet::new())
    }
}

/// The snapshot that differs from `after` by what the action did. Where the sandbox did not see all
/// of that, all that changed in its reach counts.
fn first_state(store: &Store, start: &Start, trace: &Trace, after: Hash) -> Result<Hash> {
    let Some(before) = start.before.filter(|_| !trace.is_whole) else {
        return Ok(store.rewind(after, &trace.states)?);
    };
    if trace.states.is_empty() {
        return Ok(before);
    }
    let reach = start.workspace.iter().chain(&start.git_common).chain(&start.outside);
    let whole = reach.map(|top| Earlier { path: top.into(), source: Some(before), whole: true });
    Ok(store.rewind(after, &Vec::from_iter(whole.chain(trace.states.iter().cloned())))?)
}

/// Whether a change to a table is an action's. Any connection may have made it, so all are if the action
/// connected to that server, or no sandbox saw whether it did. Otherwise only a loss is.
fn is_own_table(change: &TableChange<'_>, start: &Start, (end, trace): (&End<'_>, &Trace)) -> bool {
    let has_connected =
        trace.servers.iter().any(|it| change.name.starts_with(it)) && end.ending.was_seen();
    // Of one that was not read before it, the snapshot has some earlier state.
    let is_known = start.uncovered.iter().all(|it| !change.name.starts_with(&it.path));
    is_known
        && (!trace.is_whole
            || has_connected && change.is_named
            || (change.has_lost)()
            || has_connected && change.is_new)
}

/// A call that was declined at the host's prompt sends no event. Where it, or one that runs no
/// code, did nothing that it names, the changes since are someone else's.
fn never_ran(start: &Start, effects: &[Observed], differences: &[Difference]) -> bool {
    start.hosted
        && (start.authority == Authority::HostAsked || !may_change_anything(effects))
        && !differences.iter().any(|difference| is_foreseen(difference, effects))
}

/// The first of some differences, as a receipt lists them.
pub(crate) fn listed(
    differences: &[Difference],
    foreseen: impl Fn(&Difference) -> bool,
) -> Vec<Change> {
    let change = |d: &Difference| Change {
        path: d.name.clone(),
        kind: d.kind,
        foreseen: foreseen(d),
        rows: d.rows,
    };
    differences.iter().take(limits::LISTED_CHANGES).map(change).collect()
}
