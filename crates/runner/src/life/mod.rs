//! The one life of a prepared action: it begins with a snapshot and a sealed start, and finishes
//! with another snapshot and a sealed receipt. In between we run it, or a host does.

mod notices;
mod recover;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Instant;

use assize_gate::Constitution;
use assize_kernel::{Caller, Filed, FinishAction, Journal, Policy, StartAction, Tag, spell};
use assize_record::body::{Authority, Judgment, Receipt, Start};
use assize_record::error::{Error, Result};
use assize_record::programs::ELEVATORS;
use assize_record::*;
use assize_secrets::is_secret_name;
use assize_snapshot::{Difference, Snapshot, Store};
use assize_workspace::Site;

use self::notices::notices;
use self::recover::{RunningLock, mark_running};
use crate::authorship::is_foreseen;
use crate::changes::{End, listed};
use crate::confine::{Account, Trace};
use crate::databases::KnownServer;
use crate::handle::Runner;
use crate::history::Authored;
use crate::prepare::is_kept;
use crate::secrets::mask_for_output;
use crate::site::{root, site_at_start};

/// An action that names more files than this in build folders is clearing them out.
const BUILT_FILES: usize = 16;

/// An action that we have begun, and carry out ourselves.
pub(crate) struct Running {
    pub start: Filed<Start>,
    /// The case that let it go ahead. A person's undo has none.
    pub case: Option<Case>,
    pub lock: RunningLock,
}

/// A start in `caller`'s name. The kernel adds its verdict, and who let it go ahead.
pub(crate) fn new_start(
    caller: &Caller,
    site: &Site,
    summary: &str,
    before: Option<Snapshot>,
    outside: Vec<String>,
) -> Result<Start> {
    let (before, uncovered) = before.map(|it| (it.id, it.uncovered)).unzip();
    Ok(Start {
        verdict: None,
        summary: summary.into(),
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        cwd: spell(&site.cwd)?,
        workspace: site.workspace.as_deref().map(spell).transpose()?,
        reported_by: None,
        git_common: site.git_common.as_deref().map(spell).transpose()?,
        authority: Authority::Gate,
        node: None,
        hosted: false,
        before,
        outside,
        uncovered: uncovered.unwrap_or_default(),
        open: Vec::new(),
        undoes: Vec::new(),
        restores: None,
    })
}

impl Runner {
    /// Takes the snapshot before an action. If that `may_reach_servers`, their databases are read first,
    /// and it gives the servers that the project names.
    pub(crate) fn snapshot_before(
        &mut self,
        store: &Store,
        site: &Site,
        (outside, may_reach_servers): (&[String], bool),
        deadline: Option<Instant>,
    ) -> Result<(Snapshot, Vec<KnownServer>)> {
        let open = self.close_abandoned(store, &root(site)?, deadline, |_| false)?;
        let databases = may_reach_servers.then(|| self.keep_databases(store, site, deadline));
        let databases = databases.transpose()?.unwrap_or_default();
        let mut snapshot = self.look(store, site, (outside, &open), deadline)?;
        snapshot.uncovered.extend(databases.uncovered());
        Ok((snapshot, databases.servers))
    }

    /// Begins an action that we carry out. That spends its verdict, if `fresh` facts still give it.
    pub(crate) fn begin(
        &mut self,
        constitution: &Constitution,
        start: Start,
        verdict: Option<Filed<Judgment>>,
        fresh: Option<Case>,
    ) -> Result<Running> {
        let lock = mark_running(self.machine(), &start)?;
        let start = Start { verdict: verdict.as_ref().map(|verdict| verdict.id), ..start };
        let policy = Policy::of(constitution);
        let (start, case) = self.api.send(StartAction { start, fresh, policy, verdict })?;
        Ok(Running { start, case, lock })
    }

    /// Seals the receipt of an action that we carried out. An error says that it did run, so that
    /// nobody takes the error for a refusal and runs it again.
    pub(crate) fn finish_own(
        &mut self,
        store: &Store,
        running: Running,
        end: End<'_>,
    ) -> Result<Filed<Receipt>> {
        let (action, ending) = (running.start.action(), end.ending.clone());
        let unsealed = |cause| Error::Unsealed { action, ending, cause: Box::new(cause) };
        self.finish(store, &running.start, end).map_err(unsealed)
    }

    /// Seals the receipt of an action.
    pub(crate) fn finish(
        &mut self,
        store: &Store,
        start: &Filed<Start>,
        end: End<'_>,
    ) -> Result<Filed<Receipt>> {
        let action = start.action();
        let account = Account::find(self.machine(), start.body.root(), action)?;
        let mut start = Cow::Borrowed(start);
        // Another process has just sealed all that the sandbox saw, so the other changes are not its.
        if account.is_none() && self.journal().receipt_of(action)?.is_some_and(|it| it.body.traced)
        {
            start.to_mut().body.before = None;
        }
        let (start, begun) = (&*start, &start.body);
        let verdict = self.journal().get::<Judgment>(action)?.map(|entry| entry.body);
        let effects = verdict.as_ref().map_or(&[][..], |verdict| &verdict.case.effects);
        let site = site_at_start(self.machine(), begun)?;
        let trace = account.as_ref().map(Account::cut).transpose()?.unwrap_or_default();
        let changes = self.changes(store, &site, start, effects, (&end, &trace))?;
        let mut losses = Vec::new();
        if let Some(window) =
            changes.window.filter(|_| !changes.differences.is_empty() || !trace.is_empty())
        {
            let sorted;
            let own = match trace.is_whole || begun.takes_back() {
                true => &changes.differences,
                false => {
                    sorted = self.own_changes(store, start, window, changes.differences.clone())?;
                    &sorted.own
                }
            };
            losses =
                self.claim(store, &site, &Authored { start, effects, window, own, trace: &trace })?;
        }
        // Much else may have changed before an interrupted undo was found, so only the paths that it
        // set out to revert count as foreseen.
        let cut_short = !end.ending.was_seen();
        let aimed_at = changed_by(self.journal(), if cut_short { &begun.undoes } else { &[] })?;
        let foreseen = |difference: &Difference| match begun.takes_back() {
            false => is_foreseen(difference, effects),
            true => !cut_short || aimed_at.contains(&difference.name),
        };
        let gone: Vec<&Difference> = changes
            .differences
            .iter()
            .filter(|d| d.kind != ChangeKind::Created && !d.restorable)
            .take(limits::LISTED_CHANGES)
            .collect();
        // What we ran ourselves and saw end, we know more of.
        let own = if end.allowance.is_some() { &end.enforced } else { &trace.enforced };
        let elevators =
            effects.iter().filter(|it| matches!(it.effect.verb, Verb::Elevate | Verb::Unconfine));
        let elevators =
            elevators.map(|it| it.effect.by.program()).filter(|it| ELEVATORS.contains(it));
        let unconfined = BTreeSet::from_iter(
            elevators.map(String::from).chain(trace.enforced.unconfined.clone()),
        );
        let unconfined = Vec::from_iter(unconfined);
        let receipt = Receipt {
            action,
            summary: begun.summary.clone(),
            session: begun.session.clone(),
            authority: begun.authority,
            reported_by: None,
            ending: match (end.ending, trace.failure) {
                (Ending::Reported, Some(status)) => Ending::Exited(status),
                (ending, _) => ending,
            },
            snapshots: changes.window.map(|window| [window.before, window.after]),
            from: start.seq,
            changes: listed(&changes.differences, foreseen),
            changed: changes.differences.len() as u64,
            uncovered: begun.uncovered.iter().cloned().chain(changes.unseen).collect(),
            allowance: end.allowance,
            enforced: Enforced { unconfined, ..own.clone() },
            traced: trace.is_whole,
            others: listed(&changes.others, |_| false),
            overlaps: Vec::new(),
            reverted: changes.reverted,
            lost: gone.iter().map(|gone| gone.name.clone()).collect(),
            rollback: changes.rollback,
        };
        let notices = notices(begun, &receipt, &changes.unexplained, &gone, effects);
        let changed_protected = !(receipt.reverted.is_empty() && changes.unexplained.is_empty());

        // Masking cannot know every secret that a credential file holds.
        let shows_secrets = effects
            .iter()
            .any(|seen| seen.facts.role == Role::Credential && seen.effect.verb == Verb::Read);
        // Nor that of a variable which only the host's shell has.
        let words = begun.summary.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let mut variables = words.filter(|it| it.contains('_') && !it.contains(char::is_lowercase));
        let prints_variable =
            variables.any(is_secret_name) && end.stdout.split_whitespace().count() == 1;
        let mask = LazyCell::new(|| mask_for_output(self.machine(), &site, &changes.credentials));
        let output = |text: &str| match shows_secrets || prints_variable || text.is_empty() {
            true => String::new(),
            false => mask.text(text),
        };
        let outputs = [end.stdout, end.stderr, &changes.diff].map(output);
        let after = changes.window.map(|window| window.after);
        let sealed = self.api.send(FinishAction {
            start: start.clone(),
            attempts: trace.allowed.clone(),
            outputs,
            verdict,
            receipt,
            notices,
            losses,
            changed_protected,
            cut: end.after.is_some(),
        })?;
        crate::alerts::wake(self.machine());
        self.recheck_changed(action, &changes.differences);
        // The kernel keeps an earlier receipt where another process was quicker, or nothing is new.
        let is_ours = sealed.body.snapshots.map(|[_, after]| after) == after;
        if let Some(account) = account.filter(|_| is_ours || changes.differences.is_empty()) {
            account.seal(&trace, after)?;
        }
        Ok(sealed)
    }

    /// Seals what the processes that `action` left running have changed since its last receipt.
    /// Call it before each later action, and when they end.
    pub fn catch_up(&mut self, action: Hash) -> Result<()> {
        let journal = self.journal();
        let (Some(start), Some(last)) = (journal.start_of(action)?, journal.receipt_of(action)?)
        else {
            return Ok(());
        };
        let account = Account::find(self.machine(), start.body.root(), action)?;
        let mut trace = account.as_ref().map(Account::trace).transpose()?;
        if let (Some(account), Some(seen)) = (&account, &mut trace)
            && seen.is_new
            && last.body.traced
        {
            // Whoever sealed that receipt was killed before noting it here.
            account.seal(seen, last.body.snapshots.map(|[_, after]| after))?;
            let Ok(rest) = account.trace() else { return Ok(()) };
            *seen = rest;
        }
        match account.zip(trace) {
            Some((account, trace)) if trace.is_whole || start.body.hosted => {
                self.catch_up_on_account(start, &account, &trace)
            }
            _ if last.body.traced => Ok(()),
            _ => self.catch_up_by_snapshots(start),
        }
    }

    fn catch_up_on_account(
        &mut self,
        mut start: Filed<Start>,
        account: &Account,
        trace: &Trace,
    ) -> Result<()> {
        let Some(_alone) = account.claim() else { return Ok(()) };
        let store = self.store()?;
        let is_as_it_was = |(path, source): (&Path, Option<Hash>)| match source {
            Some(snapshot) => store.unchanged_since(snapshot, path).unwrap_or(false),
            None => path.symlink_metadata().is_err(),
        };
        if trace.allowed.is_empty() && trace.first_states().into_iter().all(is_as_it_was) {
            // It is cut all the same, so that what it does next is noted, and sealed at its end.
            let is_idle = trace.is_empty() && !trace.is_new;
            return if is_idle { account.remove_if_done() } else { account.pass_over(trace) };
        }
        let last = self.journal().last::<Receipt>(Tag::Workspace(start.body.root()))?;
        start.seq = last.map_or(start.seq, |last| last.seq);
        (start.body.before, start.body.open, start.body.uncovered) = Default::default();
        self.finish(&store, &start, End::of(Ending::RanOn)).map(drop)
    }

    /// Where no sandbox sees them, all that changed since the workspace's last receipt counts.
    fn catch_up_by_snapshots(&mut self, mut start: Filed<Start>) -> Result<()> {
        let journal = self.journal();
        let root = start.body.root().to_owned();
        let last = journal.first_back::<Receipt>(Tag::Workspace(&root), |last| {
            Ok(last.body.snapshots.is_some())
        })?;
        // An action that is under way will take these changes into its own receipt.
        let Some(last) = last.filter(|_| journal.open(&root).is_ok_and(|open| open.is_empty()))
        else {
            return Ok(());
        };
        (start.seq, start.body.before) = (last.seq, last.body.snapshots.map(|[_, after]| after));
        start.body.open.clear();
        let store = self.store()?;
        self.finish(&store, &start, End::of(Ending::RanOn)).map(drop)
    }
}

/// The changes that the receipts of `actions` list, by name.
fn changed_by(journal: Journal<'_>, actions: &[Hash]) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for action in actions {
        for Filed { body, .. } in journal.all::<Receipt>(Tag::Action(*action))? {
            let rolled_back = body.rollback.into_iter().flat_map(|rollback| rollback.changes);
            names.extend(body.changes.into_iter().chain(rolled_back).map(|change| change.path));
        }
    }
    Ok(names)
}

/// What an action names for change, and its snapshots would not hold otherwise: paths outside the
/// workspace, a few single files in build folders, and the build folders that it deletes. A person
/// may have put something in one by hand.
pub(crate) fn outside_paths(case: &Case) -> Vec<String> {
    let changed = || case.effects.iter().filter(|seen| seen.effect.verb.changes_files());
    let beyond = changed().filter(|it| it.facts.place != Place::Workspace && is_kept(&it.facts));
    let built = || changed().filter(|it| it.facts.rebuildable && it.facts.kind == Kind::File);
    let few = built().count() <= BUILT_FILES;
    let paths = beyond.chain(built().filter(|_| few)).filter_map(|seen| seen.effect.target.path());
    let mut paths: Vec<String> = paths.map(str::to_owned).collect();
    for Observed { effect, facts } in changed().filter(|it| it.effect.verb == Verb::Delete) {
        paths.extend(facts.build_folders.iter().filter(|_| is_kept(facts)).cloned());
        let inside = effect.target.path().map(Path::new).filter(|_| facts.rebuildable);
        let doomed = match facts.kind {
            Kind::Folder => inside,
            Kind::File if !few => inside.and_then(Path::parent),
            _ => None,
        };
        paths.extend(doomed.and_then(Path::to_str).map(str::to_owned));
    }
    paths.sort();
    paths.dedup();
    paths
}
