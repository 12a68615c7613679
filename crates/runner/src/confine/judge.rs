//! Decides on the attempts of one command: turns each into effects for the gate, and keeps the old
//! bytes before it goes on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use assize_kernel::Machine;
use assize_record::error::Result;
use assize_record::{Enforced, Executor, Hash, Kind, Observed, Place, Role, Verb, Why, lock, text};
use assize_sandbox::{Attempt, Change, Judge, Process, credentials, usable_caches};
use assize_snapshot::{Snapshot, Store};
use assize_workspace::look::{Roles, is_tool_state, place_of};
use assize_workspace::{Site, is_rebuildable, paths};

use super::access::Access;
use super::account::{Account, Record};
use super::excuses::excuse;
use super::holds::{Gate, Outcome};
use super::map::{MANY, Map, Source, Zone};
use super::touch::{Touch, Way, born, effect, touches};
use super::{TICK, Terms};
use crate::site::find_site;

/// How long one call waits for its old bytes to be kept.
const KEEPING: Duration = Duration::from_secs(60);

pub(super) struct ActionJudge {
    site: Site,
    machine: Machine,
    roles: Roles,
    closed: Vec<PathBuf>,
    access: Access,
    /// It is locked only for moments, since all calls wait for it.
    map: Mutex<Map>,
    slow: Mutex<Slow>,
}

/// What only slow decisions use.
struct Slow {
    terms: Terms,
    /// Most commands never need it.
    gate: Option<Gate>,
    /// How the command began.
    began: Option<Record>,
    /// Folders that the command has set out to delete.
    tried: Vec<PathBuf>,
    /// The first error that closed the gate.
    fault: Option<String>,
}

impl ActionJudge {
    pub fn new(terms: Terms, machine: Machine) -> Result<Self> {
        let site = find_site(&machine, terms.case.cwd.as_ref())?;
        let secrets = credentials(&site, &machine.env);
        let closed =
            Vec::from_iter(secrets.iter().map(|it| it.1.clone()).chain([site.store.clone()]));
        let caches = usable_caches(&site, &machine.env);
        let mut map = Map::new(&site, &caches, &closed, terms.case.effects.clone());
        // A host's command has no start until it may change something.
        if terms.baseline.is_some() || terms.case.circumstances.runner != Executor::Host {
            let account = Account::join(&machine, &terms.case.workspace, terms.id)?;
            map.begin(&site, account, terms.baseline.as_ref());
        }
        let (roles, access) = (Roles::of(&site), Access::new(&terms, &site, secrets));
        let slow = Slow { terms, gate: None, began: None, tried: Vec::new(), fault: None };
        Ok(Self { site, machine, roles, closed, access, map: map.into(), slow: slow.into() })
    }

    fn map(&self) -> MutexGuard<'_, Map> {
        lock(&self.map)
    }

    fn settles(&self, touch: &Touch<'_>) -> Result<bool> {
        let is_in_store = touch.path.starts_with(&self.site.store);
        Ok(!is_in_store && self.map().settle(touch, || self.roles.get(touch.path))?)
    }

    fn gate<'s>(&self, slow: &'s mut Slow) -> Result<&'s mut Gate> {
        match &mut slow.gate {
            Some(gate) => Ok(gate),
            none => Ok(none.insert(Gate::open(&self.machine, &self.site, &slow.terms)?)),
        }
    }

    fn decide(&self, slow: &mut Slow, attempt: &Attempt, process: Process) -> Result<bool> {
        let unread = match attempt {
            Attempt::Read(path) if process.is_assize() || self.access.has_key(path, process) => {
                None
            }
            Attempt::Read(path) => Some(effect(Verb::Read, path, &process.program())),
            Attempt::Connect(endpoint) => {
                if let Some(client) = self.access.engine_client(endpoint, process) {
                    // The engine can write wherever the client asks.
                    [Record::Unconfined(client), Record::Unseen]
                        .iter()
                        .try_for_each(|it| self.map().add(it))?;
                    return Ok(true);
                }
                self.access.connection(endpoint, process)
            }
            _ => return self.decide_on_change(slow, &touches(attempt), process),
        };
        let Some(effect) = unread else { return Ok(true) };
        let mut seen = self.gate(slow)?.observe(effect)?;
        // A disk shows every file on it.
        if seen.effect.verb == Verb::Read && seen.facts.place != Place::Store {
            seen.facts.role = Role::Credential;
        }
        self.permits(slow, vec![seen])
    }

    fn decide_on_change(
        &self,
        slow: &mut Slow,
        touches: &[Touch<'_>],
        process: Process,
    ) -> Result<bool> {
        let in_store = touches.iter().any(|touch| touch.path.starts_with(&self.site.store));
        if (in_store && process.is_assize()) || touches.iter().any(Touch::is_forbidden) {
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
        let mut open = Vec::new();
        for touch in touches {
            if !self.settles(touch)? && !self.is_expendable(slow, touch) {
                open.push(touch);
            }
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
                self.map().set_zone(folder, snapshot.map_or(Zone::Free, Zone::Built));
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
            _ => touch.verb,
        };
        let is_installed = self.access.may_replace_installed(site, path, &self.machine.env);
        let gate = self.gate(slow)?;
        let is_disposable =
            is_plain && is_bounded && (is_own_key || is_installed || gate.is_disposable(path));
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
        // Undo cannot find a file's other names.
        seen.facts.uncovered |= seen.facts.linked && touch.is(Change::Write) && !is_disposable;
        seen.facts.uncovered &= touch.destroys();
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

    /// Whether the gate, or a person, allows these effects.
    fn permits(&self, slow: &mut Slow, effects: Vec<Observed>) -> Result<bool> {
        let mut allowed = Vec::new();
        for seen in effects {
            match self.gate(slow)?.judge(&seen)? {
                Outcome::Refused => return Ok(false),
                Outcome::Allowed => allowed.push(seen),
                Outcome::Approved(approved) => {
                    for seen in approved {
                        self.map().add(&Record::Excused(seen.clone()))?;
                        self.open_folder(slow, &seen)?;
                        let deleted =
                            seen.effect.target.path().filter(|_| seen.effect.verb == Verb::Delete);
                        // Should it go on to the next file, the person is asked about them all.
                        slow.tried.extend(
                            deleted.and_then(|it| Path::new(it).parent()).map(PathBuf::from),
                        );
                        self.map().named.push(seen);
                    }
                }
            }
        }
        for seen in allowed {
            self.open_folder(slow, &seen)?;
            let mut map = self.map();
            if let Some(path) = seen.effect.target.path().map(Path::new) {
                map.passed.insert((seen.effect.verb, path.into()));
                let folders = path.ancestors().skip(1).take(if seen.facts.kind == Kind::Absent {
                    1
                } else {
                    4
                });
                folders.for_each(|up| *map.decisions.entry(up.into()).or_default() += 1);
            }
            map.add(&Record::Allowed(seen))?;
        }
        Ok(true)
    }

    /// Keeps a folder whose deletion is allowed, so that all in it goes on at once.
    fn open_folder(&self, slow: &mut Slow, Observed { effect, facts }: &Observed) -> Result<()> {
        let is_doomed = effect.verb == Verb::Delete && facts.kind == Kind::Folder;
        let top = effect.target.path().map(Path::new).filter(|_| is_doomed);
        top.map_or(Ok(()), |top| self.keep_folder(slow, top))
    }

    fn keep_folder(&self, slow: &mut Slow, top: &Path) -> Result<()> {
        if matches!(self.map().zone(top), (_, Zone::Kept(_))) {
            return Ok(());
        }
        let since = SystemTime::now() - TICK;
        let Snapshot { id, uncovered } = self.take(slow, top)?;
        let source = Source::new(&self.bare_site(), id, since, &uncovered);
        self.map().set_zone(top, Zone::Kept(Some(Arc::new(source))));
        Ok(())
    }

    fn bare_site(&self) -> Site {
        Site { workspace: None, git_common: None, ..self.site.clone() }
    }

    fn take(&self, slow: &mut Slow, path: &Path) -> Result<Snapshot> {
        let store: &Store = &self.gate(slow)?.store;
        Ok(store.take(&self.bare_site(), &[path.into()], Some(Instant::now() + KEEPING))?)
    }

    /// Keeps and notes the old state. What cannot be kept is put to the gate as that.
    fn keep(&self, slow: &mut Slow, touch: &Touch<'_>, process: Process) -> Result<bool> {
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
        if is_held {
            return Ok(true);
        }
        let Snapshot { id, uncovered } = self.take(slow, path)?;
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

    fn note_durably(&self, path: &Path, snapshot: Hash, whole: bool) -> Result<()> {
        let map = self.map();
        map.note(path, Some(snapshot), whole)?;
        map.account().map_or(Ok(()), Account::sync)
    }
}

impl Judge for ActionJudge {
    fn closed(&self) -> Vec<PathBuf> {
        self.closed.clone()
    }

    fn allows_at_once(&self, attempt: &Attempt) -> bool {
        match attempt {
            Attempt::Read(path) => {
                let is_secret =
                    path.starts_with("/dev") || self.roles.get(path) == Role::Credential;
                let is_open =
                    !is_secret || self.access.is_granted(path) || self.map().is_made(path);
                is_open && !path.starts_with(&self.site.store)
            }
            Attempt::Connect(endpoint) => Access::is_plain(endpoint),
            _ => touches(attempt).iter().all(|touch| self.settles(touch).unwrap_or(false)),
        }
    }

    fn allows(&self, attempt: &Attempt, process: Process) -> bool {
        let slow = &mut *lock(&self.slow);
        self.decide(slow, attempt, process).unwrap_or_else(|error| {
            slow.fault.get_or_insert_with(|| error.to_string());
            false
        })
    }

    fn begin(&self, enforced: &Enforced, traced: bool) {
        let slow = &mut *lock(&self.slow);
        // Organs are not confined.
        let traced = traced && slow.terms.case.calls.is_empty();
        let began = Record::Began {
            enforced: enforced.clone(),
            traced,
            supervisor: std::process::id(),
            at: self.map().last_change(),
        };
        // With no such record the receipt goes by the snapshots.
        let _ = self.map().add(slow.began.insert(began));
    }

    fn note_unseen(&self) {
        // The account cannot be written, so no later change goes on either.
        let _ = self.map().add(&Record::Unseen);
    }

    fn report(&self) -> Option<String> {
        let slow = &mut *lock(&self.slow);
        let told = slow.gate.as_mut().map_or(Ok(None), Gate::report);
        let told = told.unwrap_or_else(|error| slow.fault.replace(error.to_string()).and(None));
        let fault = slow.fault.take().map(|fault| {
            let fault = self.machine.mask(&text::line(&fault));
            format!("Assize could not judge what the command tried, and refused it: {fault}. If that is not yours to mend, ask the user to run `assize doctor`.")
        });
        told.into_iter().chain(fault).reduce(|all, line| all + "\n" + &line)
    }

    fn end(&self) {
        let slow = &mut *lock(&self.slow);
        let has_run_on = {
            let mut map = self.map();
            map.account().inspect(|account| account.leave());
            map.refresh().is_ok() && map.has_been_cut
        };
        if has_run_on {
            let id = slow.terms.id;
            // Should this fail, the next action or `status` seals it.
            let _ = self.gate(slow).and_then(|gate| gate.runner.catch_up(id));
        }
    }
}
