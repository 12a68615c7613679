//! Actions that are under way: their start, and which of them run at the same time.

use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_ledger::{Query, Tx};
use assize_record::body::{Authority, Judgment, Receipt, Start};
use assize_record::*;
use assize_snapshot::{Snapshot, Store};
use assize_workspace::Site;

use crate::journal::{Chain, Journal, Tag, append, tagged};
use crate::{Caller, Error, Filed, Kernel, Machine, Result, root, spell};

/// No host lets one tool call run for this long.
pub(crate) const LONGEST_HOST_CALL: i64 = 60 * 60;
/// How many receipts are read at once to see which actions have ended. Actions that only read can
/// add any number, so past this each open action is asked about on its own.
const RECENT_RECEIPTS: usize = 8;

impl Filed<Start> {
    /// The action's id.
    pub(crate) fn action(&self) -> Hash {
        self.body.verdict.unwrap_or(self.id)
    }
}

/// A start with no snapshot yet, in `caller`'s name.
pub(crate) fn start(
    caller: &Caller,
    site: &Site,
    summary: &str,
    authority: Authority,
) -> Result<Start> {
    Ok(Start {
        verdict: None,
        summary: summary.into(),
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        cwd: spell(&site.cwd)?,
        workspace: site.workspace.as_deref().map(spell).transpose()?,
        reported_by: None,
        git_common: site.git_common.as_deref().map(spell).transpose()?,
        authority,
        node: None,
        hosted: false,
        before: None,
        outside: Vec::new(),
        uncovered: Vec::new(),
        open: Vec::new(),
        undoes: Vec::new(),
    })
}

/// Who lets a sealed action go ahead, given what its verdict cites.
pub(crate) fn authority(cites: &[Hash]) -> Authority {
    if cites.is_empty() { Authority::Gate } else { Authority::Operator }
}

/// An action that names more files than this in build folders is clearing them out.
const BUILT_FILES: usize = 16;

/// Whether a snapshot is to hold this target. A cache can be filled again, and scratch is not kept
/// unless it holds the only copy of some work.
pub(crate) fn is_kept(facts: &Facts) -> bool {
    match facts.place {
        Place::Workspace | Place::Outside | Place::System => true,
        Place::Scratch => facts.loss.count > 0,
        _ => false,
    }
}

/// What an action names for change, and its snapshots would not hold otherwise: paths outside the
/// workspace, and a few single files in build folders, where a person may have put one by hand.
pub(crate) fn outside(case: &Case) -> Vec<String> {
    let changed = || case.effects.iter().filter(|seen| seen.effect.verb.changes_files());
    let beyond = changed().filter(|it| it.facts.place != Place::Workspace && is_kept(&it.facts));
    let built = || changed().filter(|it| it.facts.rebuildable && it.facts.kind == Kind::File);
    let few = built().count() <= BUILT_FILES;
    let paths = beyond.chain(built().filter(|_| few)).filter_map(|seen| seen.effect.target.path());
    let mut paths: Vec<String> = paths.map(str::to_owned).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Marks the targets that the snapshot really missed. Until it is taken, that is only a forecast.
pub(crate) fn mark_uncovered(case: &mut Case, missed: &[Uncovered]) {
    let workspace = Path::new(&case.workspace);
    for Observed { effect, facts } in &mut case.effects {
        let overwrites = effect.verb == Verb::Write && facts.kind == Kind::File;
        let destroys = overwrites || facts.loss.count > 0;
        let Some(target) = effect.target.path().map(Path::new).filter(|_| destroys) else {
            continue;
        };
        facts.uncovered |= missed.iter().any(|Uncovered { path, why }| {
            let path = workspace.join(path);
            let gap = matches!(why, Why::OverBudget | Why::OutOfTime | Why::Unreadable);
            gap && (target.starts_with(&path) || path.starts_with(target))
        });
    }
}

/// Seals a start, naming the actions that are still under way in its workspace.
pub(crate) fn begin(tx: &mut Tx<'_>, mut start: Start, tags: &[Tag<'_>]) -> Result<Filed<Start>> {
    let (root, session, agent) = (start.place(), start.session.clone(), start.agent.clone());
    let mut tags = [tags, &[Tag::Session(&session), Tag::Workspace(&root)]].concat();
    start.node = tx.node().filter(|_| start.reported_by.is_none());
    tags.extend(start.verdict.map(Tag::Action));
    tags.extend(start.undoes.iter().copied().map(Tag::Undoes));
    if start.before.is_some() {
        start.open = Journal(tx.reader()).open(&root)?;
        tags.push(Tag::Changes(&root));
    }
    append(tx, Chain::Agent(&agent), &tags, start, &[])
}

impl Journal<'_> {
    /// An action's start. A person's undo has no verdict, so its id is that of the start itself.
    pub fn start_of(self, action: Hash) -> Result<Option<Filed<Start>>> {
        self.last(Tag::Action(action))?.map_or_else(|| self.get(action), |start| Ok(Some(start)))
    }

    /// The effects that an action's verdict names. A person's undo has no verdict, and so none.
    pub fn effects_of(self, action: Hash) -> Result<Vec<Observed>> {
        Ok(self.get::<Judgment>(action)?.map(|it| it.body.case.effects).unwrap_or_default())
    }

    pub fn receipt_of(self, action: Hash) -> Result<Option<Filed<Receipt>>> {
        self.last(Tag::Action(action))
    }

    /// The actions that were under way at `start`, or have begun since.
    pub fn overlaps(self, start: &Filed<Start>) -> Result<Vec<Hash>> {
        let later = self.after::<Start>(Tag::Changes(&start.body.place()), start.seq)?;
        Ok(start.body.open.iter().copied().chain(later.iter().rev().map(Filed::action)).collect())
    }

    /// The actions that may be changing a workspace now. Each start lists those that were, so
    /// this does not grow with the log.
    pub fn open(self, workspace: &str) -> Result<Vec<Hash>> {
        let Some(last) = self.last::<Start>(Tag::Changes(workspace))? else {
            return Ok(Vec::new());
        };
        let since = Query { after: Some(last.seq), ..tagged(Some(Tag::Workspace(workspace))) };
        let recent = self.find::<Receipt>(Query { limit: Some(RECENT_RECEIPTS), ..since })?;
        let mut open = Vec::new();
        for action in last.body.open.iter().copied().chain([last.action()]) {
            let ended = recent.iter().any(|receipt| receipt.body.action == action)
                || (recent.len() == RECENT_RECEIPTS && self.receipt_of(action)?.is_some());
            open.extend((!ended).then_some(action));
        }
        Ok(open)
    }
}

impl Machine {
    pub(crate) fn check_ran_here(&self, start: &Start) -> Result<()> {
        if start.reported_by != self.name {
            let (summary, machine) = (&start.summary, start.reported_by.as_deref());
            let fault = format!("`{summary}` ran on {}", machine.unwrap_or("the server"));
            return Err(Error::Refused(format!("{fault}, which has its snapshots; ask there")));
        }
        Ok(())
    }

    /// The site as it was at the start, even if the action deleted its folder or its repository.
    pub(crate) fn site_of(&self, start: &Start) -> Result<Site> {
        self.check_ran_here(start)?;
        Ok(Site {
            cwd: start.cwd.clone().into(),
            workspace: start.workspace.clone().map(PathBuf::from),
            git_common: start.git_common.clone().map(PathBuf::from),
            ..self.site(Path::new("/"))?
        })
    }
}

impl Kernel {
    /// Takes the snapshot before an action. It also holds the paths outside the workspace that open
    /// actions named, since it becomes their closing snapshot if nobody reports their end.
    pub(crate) fn snapshot_before(
        &mut self,
        store: &Store,
        site: &Site,
        outside: &[String],
        deadline: Option<Instant>,
    ) -> Result<Snapshot> {
        let open = self.close_abandoned(store, &root(site)?, deadline, |_| false)?;
        let theirs = open.iter().flat_map(|start| &start.body.outside);
        let paths: Vec<PathBuf> = outside.iter().chain(theirs).map(PathBuf::from).collect();
        Ok(store.take(site, &paths, deadline)?)
    }
}
