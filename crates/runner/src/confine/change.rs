//! Decides on an attempt to change files that the map could not settle.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use assize_record::error::Result;
use assize_record::programs::REPLACERS;
use assize_record::{Observed, Place, Role, Verb};
use assize_sandbox::{Change, Process};
use assize_workspace::look::{is_tool_state, place_of};
use assize_workspace::site::repository_of;
use assize_workspace::{Site, is_rebuildable, paths};

use super::account::{Account, Record};
use super::excuses::excuse;
use super::holds::Gate;
use super::map::{MANY, Zone};
use super::touch::{Touch, Way, born, effect};
use super::twins::inode;

use super::judge::{ActionJudge, Slow};

impl ActionJudge {
    pub(super) fn decide_on_change(
        &self,
        slow: &mut Slow,
        touches: &[Touch<'_>],
        process: Process,
    ) -> Result<bool> {
        let in_store = touches.iter().any(|touch| touch.path.starts_with(&self.site.store));
        let is_ours = (in_store || self.takes_back) && process.is_assize();
        if is_ours || touches.iter().any(Touch::is_forbidden) {
            return Ok(true);
        }
        if let Some(futile) = touches.iter().find(|touch| touch.is_futile()) {
            slow.tried.push(futile.path.into());
            return Ok(true);
        }
        let of_system = |it: &Touch<'_>| {
            matches!(place_of(&self.site, it.path, it.verb), Place::System | Place::Root)
        };
        if let Some(packager) =
            self.access.packager(process, touches.iter().all(of_system)).filter(|_| !in_store)
        {
            return self.map().add(&Record::Unconfined(packager)).map(|()| true);
        }
        touches.iter().try_for_each(|touch| self.keep_doomed_build(slow, touch, process))?;
        if !self.change_paths(slow, touches, process)? {
            return Ok(false);
        }
        let shared = touches.iter().find(|touch| self.map().has_unknown_names(touch));
        shared.map_or(Ok(true), |touch| self.keep_other_names(slow, touch, process))
    }

    /// Has the gate decide on what needs that, and keeps the old states.
    pub(super) fn change_paths(
        &self,
        slow: &mut Slow,
        touches: &[Touch<'_>],
        process: Process,
    ) -> Result<bool> {
        let in_store = touches.iter().any(|touch| touch.path.starts_with(&self.site.store));
        let mut open = Vec::new();
        for touch in touches {
            if !self.settles(touch)? && !self.is_expendable(slow, touch) {
                open.push(touch);
            }
            // Only that closer look may have shown a build folder.
            self.keep_doomed_build(slow, touch, process)?;
        }
        if !open.is_empty()
            && !in_store
            && self.map().account().is_none()
            && !self.begin_late(slow, process)?
        {
            return Ok(false);
        }
        let mut effects = Vec::new();
        for touch in &open {
            effects.extend(self.effect_of(slow, touch, process)?);
        }
        if !self.permits(slow, effects)? {
            return Ok(false);
        }
        for touch in open {
            if !self.keep(slow, touch, process)? {
                return Ok(false);
            }
        }
        // The first of its names is noted now, and the second will be.
        let sources =
            touches.iter().filter(|it| matches!(it.way, Way::Linked)).filter_map(|it| it.status);
        self.map().linked.extend(sources.filter(|it| it.nlink() == 1).map(inode));
        Ok(true)
    }

    /// Whether what is touched needs no keeping, as a closer look shows.
    fn is_expendable(&self, slow: &Slow, touch: &Touch<'_>) -> bool {
        let (path, (top, zone)) = (touch.path, self.map().zone(touch.path));
        if path.starts_with(&self.site.store) || self.map().moves_fixed(touch) {
            return false;
        }
        let baseline = slow.terms.baseline.as_ref();
        let folders = path
            .ancestors()
            .skip(usize::from(!touch.is_folder() && !touch.is(Change::CreateFolder)));
        let mut folders = folders.take_while(|up| *up != top && !self.site.holds_home(up));
        match zone {
            Zone::Scratch => !folders.any(|up| up.join(".git").exists()),
            // Git renews its index whenever it reads it.
            _ if baseline.is_none() && paths::in_git(path) => {
                matches!(zone, Zone::Kept(_)) && self.roles.get(path) == Role::Ordinary
            }
            _ => {
                let is_process = path
                    .strip_prefix("/proc")
                    .is_ok_and(|it| it.to_string_lossy().starts_with(char::is_numeric));
                let is_new_cache =
                    touch.status.is_none() && path.parent() == Some(&self.site.home.join(".cache"));
                let built = folders.filter(|up| is_rebuildable(up)).last();
                let Some(folder) = built.or(is_new_cache.then_some(path)) else {
                    return is_process;
                };
                let snapshot =
                    baseline.map(|it| it.snapshot).filter(|_| matches!(zone, Zone::Kept(_)));
                let is_tools = folder.ends_with("__pycache__")
                    || folder.parent().is_none_or(|up| is_tool_state(&self.site, up));
                let is_free = is_tools || built.is_none() || baseline.is_none();
                let outside = if is_free { Zone::Free } else { Zone::BuiltOutside };
                self.map().set_zone(folder, snapshot.map_or(outside, Zone::Built));
                self.settles(touch).unwrap_or(false)
            }
        }
    }

    /// Has a host's command judged again and begun, whose verdict was for reading alone.
    fn begin_late(&self, slow: &mut Slow, process: Process) -> Result<bool> {
        let Some(terms) = self.gate(slow)?.begin(&process.program())? else { return Ok(false) };
        let account = Account::join(&self.machine, &terms.case.workspace, terms.id)?;
        slow.began.iter().try_for_each(|began| account.add(began))?;
        self.map().begin(&self.site, account, terms.baseline.as_ref());
        slow.terms = terms;
        Ok(true)
    }

    /// What the gate must allow for `touch`, if anything.
    fn effect_of(
        &self,
        slow: &mut Slow,
        touch: &Touch<'_>,
        process: Process,
    ) -> Result<Option<Observed>> {
        let (site, path, by) = (&self.site, touch.path, process.program());
        let (role, (_, zone)) = (self.roles.get(path), self.map().zone(path));
        let is_own_key = role == Role::Credential && self.access.owns_key(path, process);
        let mut is_plain =
            role == Role::Ordinary || is_own_key || self.map().is_named_with_role(touch);
        if !is_plain && role.governs() {
            let is_made = self.roles.owner(path).is_some_and(|owner| self.map().is_made(owner));
            let excuse = excuse(site, &self.roles, touch, &by, is_made);
            is_plain = excuse.is_some();
            excuse.map(|it| self.map().add(&Record::Excused(it))).transpose()?;
        }
        let is_bounded = !path.starts_with(&site.store) && !self.map().moves_fixed(touch);
        let is_made = self.map().is_made(path);
        if is_plain && is_bounded && (is_made || !matches!(zone, Zone::Judged)) {
            return Ok(None);
        }
        let is_own_file = |from: &assize_sandbox::Entry| {
            let map = self.map();
            map.is_made(&from.path) || from.status.as_ref().is_some_and(|it| born(it) >= map.began)
        };
        let verb = match touch.way {
            Way::Replaced(from) if touch.status.is_some() && !is_own_file(from) => Verb::Delete,
            Way::Directly(Change::Remove) if !touch.is_folder() && REPLACERS.contains(&&*by) => {
                Verb::Write
            }
            _ => touch.verb,
        };
        let is_installed = self.access.may_replace_installed(site, path, &self.machine.env);
        let gate = self.gate(slow)?;
        let is_disposable = is_plain
            && is_bounded
            && (is_own_key
                || is_installed
                || gate.is_disposable(path)
                || verb != Verb::Write && is_gits(gate, site, touch, &by)?);
        let target = match verb {
            Verb::Delete if touch.verb != Verb::Delete => path,
            Verb::Delete if is_disposable => self.busy_folder(path).unwrap_or(path),
            Verb::Delete if is_plain => self.doomed_folder(slow, path, process).unwrap_or(path),
            _ => path,
        };
        let mut seen = self.gate(slow)?.observe_as(effect(verb, target, &by), is_disposable)?;
        if is_plain && (role != Role::Ordinary || is_disposable) {
            seen.facts.role = Role::Ordinary;
        }
        // A file of any size is copied just before it is written over, if there is room.
        seen.facts.uncovered &= touch.destroys() && !touch.is(Change::Write);
        Ok(Some(seen))
    }

    /// The folder of a tool's state in which so much has gone that it is best kept whole.
    fn busy_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let is_busy = |folder: &&Path| self.map().decisions.get(*folder) >= Some(&MANY);
        let folder = path.ancestors().skip(1).find(is_busy)?;
        let is_shared =
            folder.parent() == Some(&self.site.home) || self.site.store.starts_with(folder);
        (!is_shared && is_tool_state(&self.site, folder)).then_some(folder)
    }

    /// The folder that `process` is emptying. A person is asked about that, and not about the file
    /// at which it happened to begin.
    fn doomed_folder<'p>(&self, slow: &Slow, path: &'p Path, process: Process) -> Option<&'p Path> {
        let walked = Vec::from_iter(process.open_files().map(|(path, _)| path));
        let is_outside = |up: &&Path| {
            let holds_project = self.site.workspace.as_ref().is_some_and(|top| top.starts_with(up));
            !holds_project
                && matches!(place_of(&self.site, up, Verb::Delete), Place::Outside | Place::System)
        };
        let folders = path.ancestors().skip(1).take_while(is_outside);
        folders.filter(|up| walked.iter().chain(&slow.tried).any(|it| it == up)).last()
    }
}

/// Whether git is at its ordinary work in another checkout, or any program in another worktree of this
/// repository. Stopped half way, git would leave a checkout that no second try mends.
fn is_gits(gate: &Gate, site: &Site, touch: &Touch<'_>, by: &str) -> Result<bool> {
    if paths::in_git(touch.path) {
        return Ok(by == "git");
    }
    let Some(git) = touch.path.parent().and_then(repository_of) else { return Ok(false) };
    let is_ours = site.workspace.as_deref().and_then(repository_of) == Some(git);
    let is_committed =
        || Ok(gate.observe(effect(Verb::Delete, touch.path, by))?.facts.loss.count == 0);
    if by == "git" || is_ours { is_committed() } else { Ok(false) }
}
