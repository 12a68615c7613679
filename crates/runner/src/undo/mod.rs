//! Undo is one more action: it has a start, a snapshot and a receipt, so it can be undone too.

mod irreversible;
mod others;
mod selection;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use assize_kernel::{Caller, Filed, Tag, check_seen, spell};
use assize_record::body::{Judgment, Receipt, Start};
use assize_record::error::{Error, Result};
use assize_record::{Change, Ending, Hash, Observed, text};
use assize_snapshot::{Difference, Plan, Share, Snapshot, Store, Subject};
use assize_workspace::look::is_tool_state;
use serde::Serialize;

use self::irreversible::{irreversible, is_deleted_build, lasting};
pub use self::others::Foreign;
use self::others::{foreign, gone_on, keep_worktrees_in_use};
use self::selection::{Changed, actions, by_workspace, locate_undoable, nothing, take_expired};
use crate::authorship::{Authorship, runs_other_code};
use crate::changes::{End, mind_build_folders};
use crate::confine::{Account, outside_tops};
use crate::handle::Runner;
use crate::history::Named;
use crate::life::{Running, new_start};
use crate::site::site_at_start;
pub use selection::{Selection, Undoable, resolve_paths};

/// What an undo would do.
#[derive(Default, Serialize, schemars::JsonSchema)]
pub struct UndoPlan {
    /// The actions, oldest first, each with its summary.
    pub actions: Vec<Named>,
    /// Their changes, which it takes back.
    pub reverts: Vec<Change>,
    /// Those of them that have been edited since in other lines, which stay.
    pub merged: Vec<String>,
    /// Files that have been edited since in the same lines. Any one of them stops it.
    pub conflicts: Vec<String>,
    /// What no snapshot holds, and it cannot bring back.
    pub lost: Vec<String>,
    /// What it leaves alone, with no loss: build folders, and folders that hold others' files.
    pub left: Vec<String>,
    /// What else the person must know, such as which process uses a database.
    pub notes: Vec<String>,
    /// What changed meanwhile and is, or may be, another's work. It leaves these too.
    pub others: Vec<Foreign>,
    /// What the actions did that no undo takes back, such as a push or an install.
    pub stays: Vec<String>,
    /// Whether they ran code, which may have changed a service that no snapshot reaches.
    pub ran_code: bool,
    /// Why some changes may be a person's, so that it takes `force`.
    pub doubts: Vec<String>,
    /// Where there is nothing to revert: the last action before these that has something.
    #[serde(skip)]
    earlier: Option<Named>,
    /// An earlier undo has taken back some of the actions.
    #[serde(skip)]
    is_undone: bool,
    #[serde(skip)]
    parts: Vec<Part>,
}

/// For each action that changed something: the effects of its verdict, and its own changes.
type Done = HashMap<Hash, (Vec<Observed>, Vec<Difference>)>;

/// The share of an undo that falls in one workspace.
struct Part {
    /// The start of the first action, which says where the workspace is.
    first: Start,
    outside: Vec<String>,
    actions: Vec<Hash>,
    now: Snapshot,
    plan: Plan,
}

impl Runner {
    /// Works out what undoing the selected actions would do now.
    pub fn plan_undo(&mut self, cwd: &Path, selection: &Selection) -> Result<UndoPlan> {
        let store = self.store()?;
        let mut selected = self.select(&store, cwd, selection, true)?;
        let (mut plan, only) = (UndoPlan::default(), resolve_paths(cwd, &selection.paths));
        plan.stays.extend(take_expired(&store, &mut selected).iter().map(|it| {
            format!(
                "the changes of `{}`, whose snapshots are gone",
                text::clip(&it.body.summary, 80)
            )
        }));
        let _ahead = self.api.client().map(|it| it.read_ahead(&selected)).transpose()?;
        let changed =
            self.with_their_undos(self.with_earlier_tries(self.changed(selected.clone())?)?)?;
        let (all, mut done, store) = (actions(&selected), Done::new(), store.remembering());
        for changed in by_workspace(changed) {
            let mut sorted = self.by_author(&store, &changed, &all, (&only, selection.all))?;
            sorted.iter_mut().for_each(|it| it.except(&resolve_paths(cwd, &selection.except)));
            self.plan_part(&store, &changed, &sorted, &only, &mut plan)?;
            for (changed, sorted) in changed.iter().zip(sorted) {
                let (effects, own) = done.entry(changed.receipt.body.action).or_default();
                changed.effects(self.journal())?.clone_into(effects);
                own.extend(sorted.own);
            }
        }
        // Whoever names paths, or a rollback, expects nothing else back.
        if only.is_empty() && !selection.rollback {
            self.note_what_stays(&selected, &done, &mut plan)?;
        }
        for Filed { body, .. } in selected.iter().filter(|_| plan.reverts.is_empty()) {
            plan.is_undone |= self.journal().is_undone(body.action)?;
        }
        let plain = selection.action.is_none()
            && selection.session.is_none()
            && only.is_empty()
            && selection.turn.is_none();
        if let Some(last) = selected.first().filter(|_| plain && selection.since.is_none()) {
            plan.notes.extend(self.passed_over(last)?);
        }
        if let Some(first) =
            selected.last().filter(|_| plan.reverts.is_empty() && !plan.stays.is_empty())
        {
            let earlier = self.earlier_change(&store, &first.body)?;
            plan.earlier = earlier.map(|it| Named { id: it.action, summary: it.summary });
        }
        Ok(plan)
    }

    /// Names the last action after `receipt` that ran code. It may have done what no snapshot shows.
    fn passed_over(&self, receipt: &Filed<Receipt>) -> Result<Option<String>> {
        let journal = self.journal();
        let Some(start) = journal.start_of(receipt.body.action)? else { return Ok(None) };
        for later in journal.after::<Start>(Tag::Changes(&start.body.place()), receipt.seq)? {
            if runs_other_code(&journal.effects_of(later.action())?) {
                let summary = text::clip(&later.body.summary, 80);
                return Ok(Some(format!(
                    "passes over the later `{summary}`: no snapshot shows a change by it"
                )));
            }
        }
        Ok(None)
    }

    /// Adds what the `selected` receipts did beyond their own changes to files and refs.
    fn note_what_stays(
        &self,
        selected: &[Filed<Receipt>],
        done: &Done,
        plan: &mut UndoPlan,
    ) -> Result<()> {
        let mut named = HashSet::new();
        for Filed { body, .. } in selected.iter().rev() {
            let unchanged;
            let (effects, own) = match done.get(&body.action) {
                Some(known) => known,
                None => {
                    unchanged = (self.journal().effects_of(body.action)?, Vec::new());
                    &unchanged
                }
            };
            let stays = irreversible(self.journal(), body, effects, own)?;
            plan.stays.extend(stays.into_iter().filter(|it| named.insert(it.clone())));
            plan.left.retain(|name| !own.iter().any(|it| it.name == *name && is_deleted_build(it)));
            plan.ran_code |= runs_other_code(effects);
        }
        Ok(())
    }

    /// Carries out a plan, or none of it. Returns one receipt for each workspace.
    pub fn undo(
        &mut self,
        caller: &Caller,
        plan: &mut UndoPlan,
        force: bool,
    ) -> Result<Vec<Filed<Receipt>>> {
        plan.check(force)?;
        let summary = plan.summary();
        plan.parts.drain(..).map(|part| self.undo_part(caller, part, &summary, None)).collect()
    }

    /// An agent's `undo` step, which reaches only its own session's actions.
    pub(crate) fn undo_own(
        &mut self,
        caller: &Caller,
        verdict: Filed<Judgment>,
        id: &str,
    ) -> Result<Filed<Receipt>> {
        let action = self.journal().action_id(id)?;
        if self.journal().start_of(action)?.is_none_or(|start| start.body.session != caller.session)
        {
            return Err(Error::Refused(format!("{id} is not an action that this session ran")));
        }
        let selection = Selection { action: Some(id.into()), ..Selection::default() };
        let mut plan = self.plan_undo(&caller.cwd, &selection)?;
        plan.check(false)?;
        let summary = plan.summary();
        let part = plan.parts.pop().ok_or_else(nothing)?;
        self.undo_part(caller, part, &summary, Some(verdict))
    }

    fn undo_part(
        &mut self,
        caller: &Caller,
        Part { first, outside, actions, now, plan }: Part,
        summary: &str,
        verdict: Option<Filed<Judgment>>,
    ) -> Result<Filed<Receipt>> {
        let site = site_at_start(self.machine(), &first)?;
        let constitution = match verdict {
            Some(_) => self.constitution_at(&site)?,
            None => self.kernel().base_constitution()?,
        };
        let start =
            Start { undoes: actions, ..new_start(caller, &site, summary, Some(now), outside)? };
        let store = self.store_under(&constitution)?;
        let running = self.begin(&constitution, start, verdict, None)?;
        self.take_back(&store, running, plan)
    }

    /// Applies the plan of an undo or a restore that has begun, and seals its receipt.
    pub(crate) fn take_back(
        &mut self,
        store: &Store,
        running: Running,
        plan: Plan,
    ) -> Result<Filed<Receipt>> {
        let (applied, workspace) = (store.apply(plan), running.start.body.root().to_owned());
        let stderr = &applied.as_ref().err().map(ToString::to_string).unwrap_or_default();
        let (applied, fault) =
            applied.map_or_else(|it| (Default::default(), Some(it)), |it| (it, None));
        let end = End { stderr, applied, ..End::of(Ending::Exited(fault.is_some().into())) };
        let receipt = self.finish_own(store, running, end);
        fault.map_or(Ok(()), Err)?;
        // Should this fail, `status` settles what has come back.
        let _ = self.lost(store, &workspace);
        receipt
    }

    fn plan_part(
        &self,
        store: &Store,
        changed: &[Changed],
        sorted: &[Authorship],
        only: &[PathBuf],
        all: &mut UndoPlan,
    ) -> Result<()> {
        let starts = || changed.iter().map(|changed| &changed.start);
        let outermost =
            starts().min_by_key(|start| (start.git_common.is_some(), start.root().len()));
        let Some(mut first) = outermost.cloned() else { return Ok(()) };
        let nested = starts().map(Start::root).filter(|root| *root != first.root());
        let mut outside = Vec::from_iter(nested.map(str::to_owned));
        outside.extend(
            starts().flat_map(|start| start.outside.iter().chain(&start.git_common).cloned()),
        );
        outside.retain(|path| Some(path) != first.git_common.as_ref());
        // Its snapshots are read as if they had been taken where the workspace is now.
        let moved = first.before.and_then(|id| store.timeline().ok()?.workspace_in(id));
        if let Some(top) = moved.and_then(|it| spell(&it).ok()).filter(|top| top != first.root()) {
            (first.cwd, first.workspace) = (top.clone(), Some(top));
        }
        let site = site_at_start(self.machine(), &first)?;
        let own = || sorted.iter().flat_map(|sorted| &sorted.own);
        outside.extend(outside_tops(&site, own().filter_map(|change| change.path.as_deref())));
        let built =
            own().filter(|change| change.kept_build).filter_map(|change| change.path.as_deref());
        outside.extend(built.filter_map(Path::to_str).map(str::to_owned));
        outside.sort();
        outside.dedup();
        let has_tables = own().any(|change| matches!(change.subject, Subject::Table(_)));
        let databases = has_tables
            .then(|| self.keep_databases(&store.for_restoring(), &site, None))
            .transpose()?;
        let store = &store.reaching(&databases.unwrap_or_default().covers);
        let now = self.snapshot(store, &site, &outside, None)?;
        let effects = changed.iter().map(|it| it.effects(self.journal()));
        let effects = effects.collect::<Result<Vec<_>>>()?;
        let mut shares: Vec<Share> = sorted.iter().flat_map(Authorship::shares).collect();
        if only.is_empty() {
            let kept = lasting(store, &first, sorted, &effects);
            shares.iter_mut().for_each(|share| share.except.extend(kept.iter().cloned()));
        }
        let mut plan = store.plan_undo(&shares, now.id, only)?;
        let worktrees = keep_worktrees_in_use(store, (sorted, &mut shares), (&plan, now.id))?;
        if !worktrees.is_empty() {
            plan = store.plan_undo(&shares, now.id, only)?;
            all.others.extend(worktrees.into_iter().map(|path| Foreign {
                path,
                action: None,
                certain: false,
            }));
        }
        let runs_on = |Changed { start, receipt, .. }: &Changed| {
            let account = Account::find(self.machine(), start.root(), receipt.body.action);
            account.ok().flatten().is_some_and(|it| !it.has_ended())
        };
        let left = gone_on(store, (changed, sorted), (&plan, now.id, only), runs_on, all)?;
        if !left.is_empty() {
            shares.iter_mut().for_each(|share| share.except.extend(left.iter().cloned()));
            plan = store.plan_undo(&shares, now.id, only)?;
        }
        for (Changed { start, .. }, effects) in changed.iter().zip(&effects) {
            mind_build_folders(&mut plan, start.root(), effects);
        }
        // A tool goes on using its own state, which is no reason to refuse the rest.
        let is_state =
            |name: &mut String| name.starts_with('/') && is_tool_state(&site, name.as_ref());
        if only.is_empty() && !plan.reverts.is_empty() {
            plan.left.extend(plan.conflicts.extract_if(.., is_state));
        }
        all.others.extend(foreign(sorted, only, &plan));

        let receipts = || changed.iter().map(|changed| &changed.receipt.body);
        let mut foreseen = BTreeMap::new();
        for change in receipts().flat_map(|receipt| &receipt.changes) {
            *foreseen.entry(change.path.as_str()).or_insert(true) &= change.foreseen;
        }
        all.reverts.extend(plan.reverts.iter().map(|difference| Change {
            path: difference.name.clone(),
            kind: difference.kind,
            foreseen: foreseen.get(difference.name.as_str()) == Some(&true),
            rows: difference.rows,
        }));
        if let (false, Some(gone)) = (
            plan.conflicts.is_empty(),
            first.workspace.as_ref().filter(|top| !Path::new(top).exists()),
        ) {
            return Err(Error::Refused(format!(
                "the workspace {gone} is gone; undo in the folder that it has become, or bring it back with `assize restore`"
            )));
        }
        all.conflicts.extend_from_slice(&plan.conflicts);
        all.notes.extend(self.later_authors(store, sorted, &plan)?);
        all.merged.extend_from_slice(&plan.merged);
        all.lost.extend_from_slice(&plan.lost);
        all.left.extend_from_slice(&plan.left);
        all.notes.extend_from_slice(&plan.notes);
        let (mut actions, mut selected) = (Vec::new(), HashSet::new());
        for (Changed { receipt: Filed { body, .. }, .. }, sorted) in changed.iter().zip(sorted) {
            if !selected.insert(body.action) {
                continue;
            }
            if body.changed == 0 && sorted.own.is_empty() {
                selected.remove(&body.action);
                continue;
            }
            actions.push(body.action);
            if only.is_empty() || sorted.own.iter().any(|it| it.is_among(only)) {
                all.actions.push(Named { id: body.action, summary: body.summary.clone() });
            }
        }
        for receipt in receipts() {
            all.doubts.extend(self.doubts(receipt, &selected)?);
        }
        all.parts.extend((!actions.is_empty()).then_some(Part {
            first,
            outside,
            actions,
            now,
            plan,
        }));
        Ok(())
    }

    /// Why some of a receipt's changes may not be its action's.
    fn doubts(&self, receipt: &Receipt, selected: &HashSet<Hash>) -> Result<Vec<String>> {
        let (id, mut doubts) = (receipt.action.short(), Vec::new());
        if receipt.traced || receipt.changes.iter().all(|change| change.foreseen) {
            return Ok(doubts);
        }
        if !receipt.ending.was_seen() {
            doubts.push(format!("nobody saw {id} end, so later edits may count as its own"));
        }
        for other in receipt.overlaps.iter().filter(|other| !selected.contains(other)) {
            // Its receipt ends where this action began, and it may have run on.
            let last = self.journal().receipt_of(*other)?.map(|receipt| receipt.body);
            if last.is_some_and(|last| last.ending == Ending::Unreported && last.changed > 0) {
                doubts.push(format!("{id} ran at the same time as {}", other.short()));
            }
        }
        Ok(doubts)
    }

    /// What is left of the changes of an action or a session, after their undos.
    pub fn diff_of(&mut self, what: Undoable<'_>) -> Result<String> {
        let (workspace, selection) = locate_undoable(self.journal(), what)?;
        self.net_diff(&workspace, &selection, true)
    }

    /// What an undo would do now, to these `paths` or to all, and the digest of that. One that cannot be
    /// done is refused.
    pub fn propose_undo(
        &mut self,
        what: Undoable<'_>,
        paths: &[PathBuf],
    ) -> Result<(UndoPlan, Hash)> {
        let (workspace, selection) = locate_undoable(self.journal(), what)?;
        let plan = self.plan_undo(&workspace, &Selection { paths: paths.into(), ..selection })?;
        plan.check_with(
            true,
            ["choose the other files on its page of changes", "choose it on its page of changes"],
        )?;
        let digest = Hash::of(serde_json::to_string(&plan)?);
        Ok((plan, digest))
    }

    /// Undoes it in an operator's name, if the plan, with its doubts, is the one that they saw.
    pub fn undo_as(
        &mut self,
        operator: &str,
        (what, paths): (Undoable<'_>, &[PathBuf]),
        seen: Hash,
    ) -> Result<(UndoPlan, Vec<Filed<Receipt>>)> {
        let (mut plan, digest) = self.propose_undo(what, paths)?;
        check_seen(seen, digest)?;
        let caller = self.kernel().caller(locate_undoable(self.journal(), what)?.0)?;
        // No agent's name has a colon.
        let caller = Caller { agent: format!("operator:{operator}"), ..caller };
        let receipts = self.undo(&caller, &mut plan, true)?;
        Ok((plan, receipts))
    }
}

impl UndoPlan {
    /// Refuses a plan that cannot or may not be carried out.
    pub fn check(&self, force: bool) -> Result<()> {
        self.check_with(force, ["leave these out with --except PATH", "name it with --path"])
    }

    /// The same, given how a person leaves files out and picks one.
    fn check_with(&self, force: bool, [leave_out, pick]: [&str; 2]) -> Result<()> {
        let fault = if !self.conflicts.is_empty() {
            let files = text::clip(&self.conflicts.join(", "), 2000).into_owned();
            format!("edited since: {files}. Undo the later edits first, or {leave_out}")
        } else if self.reverts.is_empty() && !self.lost.is_empty() {
            format!("no snapshot holds {}", text::clip(&self.lost.join(", "), 2000))
        } else if self.reverts.is_empty() && !self.stays.is_empty() {
            let earlier = self.earlier.iter().map(|Named { id, summary }| {
                format!(". To undo `{summary}`, which came before: assize undo {}", id.short())
            });
            let stays = self.stays.join("; ");
            format!(
                "undo cannot take back {}{}",
                text::clip(&stays, 2000),
                String::from_iter(earlier)
            )
        } else if self.is_undone {
            "that is undone already. To go further back, name an earlier action or turn".into()
        } else if self.reverts.is_empty() && !self.others.is_empty() {
            let paths = Vec::from_iter(self.others.iter().map(|it| it.path.as_str())).join(", ");
            let paths = text::clip(&paths, 2000);
            format!("{paths} may be another's work. To revert one all the same, {pick}")
        } else if self.reverts.is_empty() && !self.left.is_empty() {
            format!(
                "it changed only {}, which undo leaves alone",
                text::clip(&self.left.join(", "), 2000)
            )
        } else if self.reverts.is_empty() {
            "there is nothing to take back: it changed nothing, or is undone already".into()
        } else if !force && !self.doubts.is_empty() {
            format!("{}. Check `assize diff`, then add --force", self.doubts.join("; "))
        } else {
            return Ok(());
        };
        let fault = [&[fault], &*self.notes].concat().join(". ");
        Err(Error::Refused(format!("nothing was undone: {fault}")))
    }

    /// Whether all that the actions are known to have done is taken back.
    pub fn is_whole(&self) -> bool {
        self.lost.is_empty() && self.stays.is_empty() && self.others.iter().all(|it| it.certain)
    }

    fn summary(&self) -> String {
        match self.actions.as_slice() {
            [only] => format!("undo {}", only.id.short()),
            several => format!("undo {} actions", several.len()),
        }
    }
}
