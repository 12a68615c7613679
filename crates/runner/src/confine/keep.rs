//! Keeps the old state of what is about to change, where no snapshot has it yet.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use assize_record::error::Result;
use assize_record::{Hash, Kind, Observed, Verb, Why};
use assize_sandbox::{Change, Process};
use assize_snapshot::{Snapshot, Store};
use assize_workspace::Site;
use assize_workspace::paths::{LOGS, in_git, is_named};

use super::account::{Account, Record};
use super::map::{Source, Zone};
use super::touch::{Touch, effect};
use super::twins::inode;
use super::{BY_HAND, TICK};

use super::judge::{ActionJudge, Slow};

/// How long one call waits for its old bytes to be kept.
const KEEPING: Duration = Duration::from_secs(60);

impl ActionJudge {
    /// Keeps and notes the old state. What cannot be kept is put to the gate as that.
    pub(super) fn keep(
        &self,
        slow: &mut Slow,
        touch: &Touch<'_>,
        process: Process,
    ) -> Result<bool> {
        let (path, (top, zone)) = (touch.path, self.map().zone(touch.path));
        let mut above = path.ancestors().take_while(|up| *up != top);
        if let (Zone::Scratch, Some(checkout)) = (zone, above.find(|up| up.join(".git").exists())) {
            self.keep_folder(slow, checkout)?;
        }
        let is_held = {
            let mut map = self.map();
            map.refresh()?;
            let (_, zone) = map.zone(path);
            map.note_if_held(touch, &zone)?
        };
        if is_held || self.keep_with_workspace(slow, touch)? {
            return Ok(true);
        }
        let in_place = touch.is(Change::Write) || touch.is(Change::Append) && !is_named(LOGS, path);
        let Snapshot { id, uncovered, .. } = self.take(slow, path, in_place)?;
        let is_gap = |why| match why {
            Why::Rebuildable | Why::Special => false,
            Why::Linked => touch.is(Change::Write),
            _ => touch.destroys(),
        };
        if uncovered.iter().any(|it| is_gap(it.why))
            && !self.map().is_named(touch, |it| it.facts.uncovered)
        {
            let (gate, by) = (self.gate(slow)?, process.program());
            let is_only_copy = gate.observe(effect(Verb::Delete, path, &by))?.facts.loss.count > 0;
            let mut seen = gate.observe(effect(touch.verb, path, &by))?;
            seen.facts.uncovered = true;
            if is_only_copy && !self.permits(slow, vec![seen])? {
                return Ok(false);
            }
        }
        self.note_durably(path, id, touch.whole).map(|()| true)
    }

    /// Keeps a file that has changed since the action began in a snapshot of all the workspace, so that
    /// this version is in its history. False if that is not the way, or does not hold it.
    fn keep_with_workspace(&self, slow: &mut Slow, touch: &Touch<'_>) -> Result<bool> {
        let (top, zone) = self.map().zone(touch.path);
        let is_file = touch.status.is_some_and(|it| it.is_file() && it.len() <= BY_HAND);
        let is_own = self.site.workspace.as_deref() == Some(top) && !in_git(touch.path);
        if !is_file || !is_own || !matches!(zone, Zone::Kept(Some(_))) {
            return Ok(false);
        }
        let (since, deadline) = (SystemTime::now() - TICK, Some(Instant::now() + KEEPING));
        let Snapshot { id, uncovered, .. } =
            self.gate(slow)?.store.take(&self.site, &[], deadline)?;
        if uncovered.iter().any(|gap| touch.path.starts_with(top.join(&gap.path))) {
            return Ok(false);
        }
        let source = Source::new(&self.site, id, since, &uncovered);
        self.map().set_zone(top, Zone::Kept(Some(Arc::new(source))));
        self.note_durably(touch.path, id, false).map(|()| true)
    }

    /// Keeps a file under each of its names. One that is not found could not be brought back.
    pub(super) fn keep_other_names(
        &self,
        slow: &mut Slow,
        touch: &Touch<'_>,
        process: Process,
    ) -> Result<bool> {
        let Some(status) = touch.shared_file() else { return Ok(true) };
        let (file, count) = (inode(status), self.gate(slow)?.store.names_of(touch.path));
        let (touched, beside) = (self.map().touched(), touch.path.parent().unwrap_or(touch.path));
        let near = touched.iter().map(|(path, whole)| (&**path, (!whole).then_some(0)));
        let mut places = [(touch.path, Some(0)), (beside, Some(1))].into_iter().chain(near);
        let mut workspace = self.site.workspace.iter().map(|top| (&**top, None));
        while (slow.twins.of(file).len() as u64) < count {
            let far =
                || workspace.next().filter(|_| !std::mem::replace(&mut slow.has_searched, true));
            let Some((place, depth)) = places.next().or_else(far) else { break };
            slow.twins.search(place, depth);
        }
        if (slow.twins.of(file).len() as u64) < count {
            for folder in self.gate(slow)?.folders_changed_outside()? {
                slow.twins.search(&folder, Some(1));
            }
        }
        let names = slow.twins.of(file);
        let is_judged = self.map().is_named(touch, |it| it.facts.linked || it.facts.uncovered);
        if (names.len() as u64) < count && !is_judged {
            let mut seen =
                self.gate(slow)?.observe(effect(Verb::Write, touch.path, &process.program()))?;
            seen.facts.uncovered = true;
            if !self.permits(slow, vec![seen])? {
                return Ok(false);
            }
        }
        for (path, status) in names.iter().filter(|(path, _)| path != touch.path) {
            let twin = Touch { path, status: Some(status), ..*touch };
            if !self.change_paths(slow, &[twin], process)? {
                return Ok(false);
            }
        }
        self.map().linked.insert(file);
        Ok(true)
    }

    /// Keeps a folder whose deletion is allowed, so that all in it goes on at once.
    pub(super) fn open_folder(
        &self,
        slow: &mut Slow,
        Observed { effect, facts }: &Observed,
    ) -> Result<()> {
        let is_doomed = effect.verb == Verb::Delete && facts.kind == Kind::Folder;
        let top = effect.target.path().map(Path::new).filter(|_| is_doomed);
        top.map_or(Ok(()), |top| self.keep_folder(slow, top))
    }

    /// Keeps a build folder that `process` has set out to empty. A compiler that drops some of its
    /// own files deep in one is not worth that.
    pub(super) fn keep_doomed_build(
        &self,
        slow: &mut Slow,
        touch: &Touch<'_>,
        process: Process,
    ) -> Result<()> {
        let Some(top) = self.map().build_at_stake(touch) else { return Ok(()) };
        let is_emptying = touch.path == top
            || touch.verb == Verb::Delete
                && (touch.path.parent() == Some(top)
                    || slow.tried.iter().any(|it| top.starts_with(it) || it.parent() == Some(top))
                    || process.program() == "rm"
                    || process.open_files().any(|(open, _)| top.starts_with(open)));
        if is_emptying {
            let Snapshot { id, .. } = self.take(slow, top, false)?;
            self.map().kept_builds.insert(top.into());
            self.map().add(&Record::KeptBuild(top.to_string_lossy().into()))?;
            self.note_durably(top, id, true)?;
        }
        Ok(())
    }

    fn keep_folder(&self, slow: &mut Slow, top: &Path) -> Result<()> {
        if matches!(self.map().zone(top), (_, Zone::Kept(_))) {
            return Ok(());
        }
        let since = SystemTime::now() - TICK;
        let Snapshot { id, uncovered, .. } = self.take(slow, top, false)?;
        let source = Source::new(&self.bare_site(), id, since, &uncovered);
        self.map().set_zone(top, Zone::Kept(Some(Arc::new(source))));
        Ok(())
    }

    fn bare_site(&self) -> Site {
        Site { workspace: None, git_common: None, ..self.site.clone() }
    }

    /// A link does not survive a write `in_place`, so for that a file of any size is copied.
    fn take(&self, slow: &mut Slow, path: &Path, in_place: bool) -> Result<Snapshot> {
        let store: &Store = &self.gate(slow)?.store;
        let store = if in_place { &store.for_overwrite() } else { store };
        Ok(store.take(&self.bare_site(), &[path.into()], Some(Instant::now() + KEEPING))?)
    }

    fn note_durably(&self, path: &Path, snapshot: Hash, whole: bool) -> Result<()> {
        let map = self.map();
        map.note(path, Some(snapshot), whole)?;
        map.account().map_or(Ok(()), Account::sync)
    }
}
