//! The only copies that went: finding them, telling of them, and settling them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use assize_kernel::{Filed, Journal, NoteWorkspace, Tag};
use assize_record::body::{Authority, Start};
use assize_record::error::{Error, Result};
use assize_record::upkeep::{CopyLost, what_became_of};
use assize_record::{ChangeKind, Fate, Hash, Observed, Timestamp, Verb, limits, text, unplaced};
use assize_snapshot::{Claim, Difference, Gone, Store, Subject, Timeline, Window, summarise};
use assize_workspace::Site;
use serde::Serialize;

use super::Named;
use crate::authorship::{is_named, runs_other_code};
use crate::confine::Trace;
use crate::databases::is_only_statements;
use crate::handle::Runner;
use crate::site::{root, site_of_workspace};

/// Where one step loses more than this, folders stand for what was in them.
const LISTED: usize = 32;

/// An only copy that went, and that nobody has brought back or dismissed.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct LostCopy {
    /// The loss.
    pub id: Hash,
    /// Its workspace.
    pub workspace: String,
    /// Its path or ref, as a receipt spells it.
    pub name: String,
    /// What became of it.
    pub fate: Fate,
    /// For a database, the tables that lost something, as in `people (500 rows)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// When that was noticed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The action that did it. None if no hook saw that.
    pub author: Option<Named>,
    /// The command that brings it back, in any folder.
    pub command: String,
    /// False where the copy is known to be gone, as after damage to the store.
    pub kept: bool,
}

/// A loss, as a person is shown it.
pub fn lost_copy(journal: Journal<'_>, loss: Filed<CopyLost>) -> Result<LostCopy> {
    let Filed { id, time, body: CopyLost { workspace, name, fate, parts, action, .. }, .. } = loss;
    let author = Named::of(journal, action)?;
    let quoted =
        text::quote(&if name.starts_with('-') { format!("./{name}") } else { name.clone() })
            .to_string();
    let command = format!("assize restore {quoted} --at {} --yes", id.short());
    Ok(LostCopy { id, workspace, name, fate, parts, time, author, command, kept: true })
}

/// What the agent is told of the losses that its action did not name.
pub(crate) fn told_of_losses(journal: Journal<'_>, action: Hash) -> Result<Option<String>> {
    Ok(tell_of(action, journal.all::<CopyLost>(Tag::Action(action))?))
}

pub(crate) fn tell_of(action: Hash, mut losses: Vec<Filed<CopyLost>>) -> Option<String> {
    losses.retain(|loss| !loss.body.foreseen);
    let told =
        losses.iter().rev().map(|it| what_became_of(&it.body.name, it.body.fate, &it.body.parts));
    let told = Vec::from_iter(told).join(", ");
    (!losses.is_empty()).then(|| {
        format!(
            "Assize: {}, and there was no other copy. If that was not meant, run `assize undo {}`. \
             If it was, tell the user.",
            text::line(&text::clip(&told, 1000)),
            action.short()
        )
    })
}

/// The changes that an action is the author of.
pub(crate) struct Authored<'a> {
    pub start: &'a Filed<Start>,
    pub effects: &'a [Observed],
    pub window: Window,
    pub own: &'a [Difference],
    pub trace: &'a Trace,
}

fn entries(
    site: &Site,
    window: Window,
    gone: Vec<Gone>,
) -> impl Iterator<Item = (Subject, CopyLost)> {
    let gone = summarise(gone, site.workspace.as_deref(), LISTED);
    gone.into_iter().take(limits::LISTED_CHANGES).map(move |Gone { subject, name, fate, parts }| {
        let (workspace, snapshots) = (String::new(), [window.before, window.after]);
        (
            subject,
            CopyLost { workspace, name, fate, parts, snapshots, action: None, foreseen: false },
        )
    })
}

fn window_of(loss: &CopyLost) -> Window {
    Window { before: loss.snapshots[0], after: loss.snapshots[1] }
}

impl Runner {
    /// Names an action as the author of its changes, and gives the only copies that went with them.
    pub(crate) fn claim(
        &self,
        store: &Store,
        site: &Site,
        done: &Authored<'_>,
    ) -> Result<Vec<CopyLost>> {
        let Authored { start, effects, window, own, trace } = *done;
        let (begun, timeline) = (&start.body, store.timeline()?);
        let first = match begun.before {
            None => self.journal().start_of(start.action())?.and_then(|it| it.body.before),
            before => before,
        };
        let is_alone = !trace.is_whole && begun.open.is_empty() && runs_other_code(effects);
        let session = Some(begun.session.as_str()).filter(|_| !begun.takes_back());
        let changed = timeline.claim(&Claim {
            workspace: begun.root().as_ref(),
            action: start.action(),
            session,
            since: first,
            window,
            resting: &trace.resting,
            first_states: &trace.first_states(),
            own: &own.iter().map(|change| &change.subject).collect(),
            // What it made and removed again shows only where another snapshot fell in between.
            touched: &|path| trace.has_touched(path) || is_alone && !path.exists(),
        })?;
        if changed.is_empty() || session.is_none() && !self.is_redo(begun)? {
            return Ok(Vec::new());
        }
        let names = |subject: &Subject, effects: &[Observed]| {
            let path = matches!(subject, Subject::Path(_)).then(|| subject.place());
            !matches!(subject, Subject::Table(_)) && is_named(path, ChangeKind::Deleted, effects)
        };
        // A person who let it through had been shown what it would lose.
        let was_shown = matches!(begun.authority, Authority::Operator | Authority::HostAsked);
        let shown = effects.iter().filter(|_| was_shown).chain(&trace.excused);
        let shown = Vec::from_iter(shown.filter(|it| it.effect.verb == Verb::Delete).cloned());
        let mut gone = timeline.gone(site, window, &changed, session)?;
        gone.retain(|it| !names(&it.subject, &shown));
        // A statement that says which rows go is an edit, unless it takes most of a table.
        let is_shown = was_shown && effects.iter().any(|it| it.effect.verb == Verb::Destroy);
        let is_edit = is_only_statements(effects);
        gone.extend(timeline.rows_gone(
            window,
            if is_shown { &[] } else { &changed },
            session,
            is_edit,
        )?);
        if session.is_none() {
            // Only what had been lost, and had come back, is lost again.
            let earlier = self.journal().all::<CopyLost>(Tag::Workspace(&begun.place()))?;
            gone.retain(|it| earlier.iter().any(|loss| loss.body.name == it.name));
        }
        let foresee = |(subject, loss)| CopyLost { foreseen: names(&subject, effects), ..loss };
        let losses = Vec::from_iter(entries(site, window, gone).map(foresee));
        if !losses.is_empty() {
            store.pin(begun.root().as_ref(), &[window.before, window.after], false)?;
        }
        Ok(losses)
    }

    /// Whether it undoes an undo or a restore.
    fn is_redo(&self, start: &Start) -> Result<bool> {
        let undone = start.undoes.first().map(|id| self.journal().start_of(*id)).transpose()?;
        Ok(undone.flatten().is_some_and(|it| it.body.takes_back()))
    }

    /// Seals the losses in the changes that no action has claimed, unless `now` has them back.
    pub(super) fn seal_unclaimed_losses(
        &mut self,
        store: &Store,
        site: &Site,
        open: &[Filed<Start>],
        now: Hash,
    ) -> Result<()> {
        let (workspace, timeline) = (root(site)?, store.timeline()?);
        let open = Vec::from_iter(open.iter().filter_map(|start| start.body.before));
        let unclaimed = timeline.unclaimed(workspace.as_ref(), &open)?;
        for step in &unclaimed {
            let gone = timeline.gone(site, step.window, &step.subjects, None);
            let rows = || timeline.rows_gone(step.window, &step.subjects, None, true);
            let mut gone = match gone.and_then(|files| Ok([files, rows()?].concat())) {
                Err(assize_snapshot::Error::Expired(_) | assize_snapshot::Error::Damaged(_)) => {
                    continue;
                }
                gone => gone?,
            };
            gone.retain(|it| !timeline.is_back(&it.subject, step.window, now).unwrap_or(false));
            let losses = Vec::from_iter(entries(site, step.window, gone).map(|(_, loss)| loss));
            if !losses.is_empty() {
                store.pin(workspace.as_ref(), &[step.window.before, step.window.after], false)?;
                let workspace = workspace.clone();
                self.api.send(NoteWorkspace { workspace, losses, ..NoteWorkspace::default() })?;
            }
        }
        Ok(timeline.leave_unclaimed(&unclaimed)?)
    }

    /// The losses in a workspace that are not settled, also under the names that it had before.
    pub(crate) fn open_losses(
        &self,
        timeline: &Timeline<'_>,
        workspace: &Path,
    ) -> Result<Vec<Filed<CopyLost>>> {
        let mut losses = Vec::new();
        for name in timeline.names_of(workspace)? {
            let is_here = |loss: &Filed<CopyLost>| {
                timeline
                    .workspace_in(loss.body.snapshots[0])
                    .map_or(name == workspace, |it| it == workspace)
            };
            let open = self.journal().open_losses(Some(&name.to_string_lossy()))?;
            losses.extend(open.into_iter().filter(is_here));
        }
        losses.sort_by_key(|loss| loss.seq);
        losses.dedup_by_key(|loss| loss.seq);
        Ok(losses)
    }

    /// What a loss took: the one path or ref, or for a folder that is partly lost, its files.
    pub(crate) fn taken<'t>(
        timeline: &'t Timeline<'_>,
        site: &'t Site,
        loss: &CopyLost,
    ) -> Result<Box<dyn Iterator<Item = Result<Subject>> + 't>> {
        let (window, top) = (window_of(loss), PathBuf::from(root(site)?));
        let subject = timeline.subject_named(window, &top, &loss.name)?;
        if loss.fate != Fate::PartlyLost || matches!(subject, Some(Subject::Table(_))) {
            return Ok(Box::new(subject.into_iter().map(Ok)));
        }
        let changed = subject.map(|it| timeline.changed_below(window, it.place())).transpose()?;
        let gone = timeline.each_gone(site, window, changed.unwrap_or_default(), None)?;
        Ok(Box::new(gone.map(|it| Ok(it?.subject))))
    }

    /// What is lost in a workspace, oldest first. It settles what has come back.
    pub fn lost(&mut self, store: &Store, workspace: &str) -> Result<Vec<LostCopy>> {
        let (top, timeline) = (Path::new(workspace), store.timeline()?);
        let mut losses = self.open_losses(&timeline, top)?;
        if !losses.is_empty() {
            let site = site_of_workspace(self.machine(), top)?;
            let names = losses.iter().map(|loss| &loss.body.name);
            let now = self.snapshot(store, &site, names.filter(|it| it.starts_with('/')), None)?.id;
            let is_back = |loss: &mut Filed<CopyLost>| {
                let window = window_of(&loss.body);
                let is_back = |it: Subject| timeline.is_back(&it, window, now).unwrap_or(false);
                let taken = Self::taken(&timeline, &site, &loss.body);
                taken.is_ok_and(|mut all| all.all(|it| it.is_ok_and(is_back)))
            };
            let back = Vec::from_iter(losses.extract_if(.., is_back));
            self.settle(&back, true)?;
        }
        let pinned = HashSet::<Hash>::from_iter(losses.iter().flat_map(|loss| loss.body.snapshots));
        store.pin(top, &Vec::from_iter(pinned), true)?;
        let shown = |loss: Filed<CopyLost>| {
            let subject = timeline.subject_named(window_of(&loss.body), top, &loss.body.name);
            let version = |it| timeline.version_in(loss.body.snapshots[0], &it).ok()?;
            let kept = subject.ok().flatten().and_then(version).is_some_and(|it| it.kept);
            Ok(LostCopy { workspace: workspace.into(), kept, ..lost_copy(self.journal(), loss)? })
        };
        losses.into_iter().map(shown).collect()
    }

    /// The same for all workspaces.
    pub fn lost_anywhere(&mut self, store: &Store) -> Result<Vec<LostCopy>> {
        let (timeline, mut lost) = (store.timeline()?, Vec::new());
        let place = |loss: &Filed<CopyLost>| {
            let place = timeline.workspace_in(loss.body.snapshots[0]);
            place.unwrap_or_else(|| unplaced(&loss.body.workspace).1.into())
        };
        let mut tops = BTreeSet::from_iter(self.journal().open_losses(None)?.iter().map(place));
        tops.extend(timeline.workspaces()?);
        for top in tops.iter().filter_map(|top| top.to_str()) {
            self.catch_up_in(store, top, None, |_| false)?;
            lost.extend(self.lost(store, top)?);
        }
        lost.sort_by_key(|loss| loss.time);
        Ok(lost)
    }

    pub(crate) fn settle(&mut self, losses: &[Filed<CopyLost>], is_back: bool) -> Result<()> {
        for same in losses.chunk_by(|a, b| a.body.workspace == b.body.workspace) {
            let Some(place) = same.first().map(|it| it.body.workspace.as_str()) else { continue };
            // A client names its folders without its own name.
            let workspace =
                if self.api.client().is_some() { unplaced(place).1 } else { place }.into();
            let settled = same.iter().map(|loss| (loss.id, is_back)).collect();
            self.api.send(NoteWorkspace { workspace, settled, ..NoteWorkspace::default() })?;
        }
        Ok(())
    }

    /// Refuses what is a person's to do and takes no signature, if an agent's command has started it.
    pub fn check_not_confined(&self) -> Result<()> {
        let fault = "F13 Sovereign: that is an operator's command; ask the user to run it at their own terminal";
        let label = assize_sandbox::Process(std::process::id()).supervised_as();
        label.map_or(Ok(()), |_| Err(Error::Refused(fault.into())))
    }

    /// Notes that a person has seen these losses. Their copies then expire as any other does.
    pub fn dismiss(&mut self, ids: &[String]) -> Result<Vec<CopyLost>> {
        let loss = |id: &String| {
            let fault = || Error::Input(format!("{id} is no loss; `assize status` lists those"));
            self.journal().named::<CopyLost>(id)?.ok_or_else(fault)
        };
        let losses = ids.iter().map(loss).collect::<Result<Vec<_>>>()?;
        self.settle(&losses, false)?;
        let store = self.store()?;
        let timeline = store.timeline()?;
        let places = losses.iter().filter_map(|it| timeline.workspace_in(it.body.snapshots[0]));
        for workspace in HashSet::<PathBuf>::from_iter(places) {
            let open = self.open_losses(&timeline, &workspace)?;
            store.pin(
                &workspace,
                &Vec::from_iter(open.iter().flat_map(|it| it.body.snapshots)),
                true,
            )?;
        }
        Ok(losses.into_iter().map(|loss| loss.body).collect())
    }
}
