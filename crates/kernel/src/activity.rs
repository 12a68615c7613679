//! Actions that are under way: their start, and finding the ones whose end nobody saw.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_forge::Site;
use assize_forge::snapshot::{Snapshot, Store};
use assize_ledger::Tx;
use assize_record::body::{Authority, Receipt, Start};
use assize_record::*;

use crate::journal::{Chain, Journal, Tag, append, offset};
use crate::receipt::End;
use crate::{Caller, Error, Filed, Kernel, Machine, Result, root, spell};

/// No host lets one tool call run for this long.
pub(crate) const LONGEST_HOST_CALL: i64 = 60 * 60;

/// Past this many open calls a host is not reporting their ends, and most are given up for lost,
/// so that each new call costs the same. A late report is still sealed.
const MOST_OPEN: usize = 24;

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
        git_common: site.git_common.as_deref().map(spell).transpose()?,
        authority,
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

/// Whether a snapshot is to hold this target. A cache can be filled again, and scratch is not kept
/// unless it holds the only copy of some work.
pub(crate) fn is_kept(facts: &Facts) -> bool {
    match facts.place {
        Place::Workspace | Place::Outside | Place::System => true,
        Place::Scratch => facts.loss.count > 0,
        _ => false,
    }
}

/// The paths outside the workspace that an action names for change, which its snapshots must hold.
pub(crate) fn outside(case: &Case) -> Vec<String> {
    let named = |Observed { effect, facts }: &&Observed| {
        effect.verb.changes_files() && facts.place != Place::Workspace && is_kept(facts)
    };
    let paths = case.effects.iter().filter(named).filter_map(|seen| seen.effect.target.path());
    let mut paths: Vec<String> = paths.map(str::to_owned).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// Before a snapshot, coverage is a forecast. This corrects it by what the snapshot really missed.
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
    let (root, session, agent) =
        (start.root().to_owned(), start.session.clone(), start.agent.clone());
    let mut tags = [tags, &[Tag::Session(&session), Tag::Workspace(&root)]].concat();
    tags.extend(start.verdict.map(Tag::Action));
    tags.extend(start.undoes.iter().copied().map(Tag::Undoes));
    if start.before.is_some() {
        start.open = Journal(tx.reader()).open(&root)?;
        tags.push(Tag::Changes(&root));
    }
    append(tx, Chain::Agent(&agent), &tags, start, &[])
}

impl Journal<'_> {
    pub fn start_of(self, action: Hash) -> Result<Option<Filed<Start>>> {
        self.last(Tag::Action(action))?.map_or_else(|| self.get(action), |start| Ok(Some(start)))
    }

    pub fn receipt_of(self, action: Hash) -> Result<Option<Filed<Receipt>>> {
        self.last(Tag::Action(action))
    }

    /// The actions that may be changing a workspace now. Each start lists those that were, so
    /// this does not grow with the log.
    pub fn open(self, workspace: &str) -> Result<Vec<Hash>> {
        let Some(last) = self.last::<Start>(Tag::Changes(workspace))? else {
            return Ok(Vec::new());
        };
        let ended = self.after::<Receipt>(Tag::Workspace(workspace), last.seq)?;
        let open = last.body.open.iter().copied().chain([last.action()]);
        Ok(open
            .filter(|action| ended.iter().all(|receipt| receipt.body.action != *action))
            .collect())
    }
}

/// Shows other processes that one of ours is at work on an action, until it is dropped or we die.
pub(crate) struct Running {
    _lock: File,
}

impl Machine {
    /// Marks `session`'s action in the workspace of `site` as running.
    pub(crate) fn running(&self, site: &Site, session: &str) -> Result<Running> {
        let (file, path) = self.lock_file(&root(site)?, session)?;
        file.lock_shared().map_err(Error::io(&path))?;
        Ok(Running { _lock: file })
    }

    fn is_running(&self, start: &Start) -> Result<bool> {
        Ok(self.lock_file(start.root(), &start.session)?.0.try_lock().is_err())
    }

    /// Sessions share a fixed set of lock files, so that none is ever removed. A collision only
    /// delays the finding that an action was interrupted.
    fn lock_file(&self, workspace: &str, session: &str) -> Result<(File, PathBuf)> {
        let [slot, ..] = Hash::of_parts(&[workspace.as_bytes(), session.as_bytes()]).0;
        let path = self.folder("running")?.join(slot.to_string());
        let file = File::options().create(true).append(true).open(&path);
        Ok((file.map_err(Error::io(&path))?, path))
    }

    /// The site as it was at the start, even if the action deleted its folder or its repository.
    pub(crate) fn site_of(&self, start: &Start) -> Result<Site> {
        Ok(Site {
            cwd: start.cwd.clone().into(),
            workspace: start.workspace.clone().map(PathBuf::from),
            git_common: start.git_common.clone().map(PathBuf::from),
            ..self.site(Path::new("/"))?
        })
    }
}

impl Kernel {
    /// Takes the snapshot before an action. It also holds what open actions named outside, since
    /// it may have to serve as their end.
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

    /// Seals a receipt for each action whose end nobody saw, and returns those still under way.
    /// `over` says which of a host's actions are known to have ended.
    pub(crate) fn close_abandoned(
        &mut self,
        store: &Store,
        workspace: &str,
        deadline: Option<Instant>,
        over: impl Fn(&Start) -> bool,
    ) -> Result<Vec<Filed<Start>>> {
        let actions = self.journal().open(workspace)?;
        let crowded_out = if actions.len() > MOST_OPEN { actions.len() - MOST_OPEN / 4 } else { 0 };
        let mut open = Vec::new();
        for (age, action) in actions.into_iter().enumerate() {
            let Some(mut start) = self.journal().start_of(action)? else { continue };
            // A call that was put to a person and never reported was most likely declined, and
            // whatever changes in the folders that it named outside is not its doing.
            if start.body.authority == Authority::HostAsked {
                start.body.outside.clear();
            }
            let abandoned = match start.body.hosted {
                true => {
                    age < crowded_out
                        || over(&start.body)
                        || offset(start.time, LONGEST_HOST_CALL)? < Timestamp::now()
                }
                false => !self.machine.is_running(&start.body)?,
            };
            if !abandoned {
                open.push(start);
                continue;
            }
            // What changed once the next action began belongs to that one.
            let next = self.journal().after::<Start>(Tag::Changes(workspace), start.seq)?.pop();
            let after = next.and_then(|next| next.body.before);
            self.finish(store, &start, End { after, deadline, ..End::of(Ending::Unreported) })?;
        }
        Ok(open)
    }
}
