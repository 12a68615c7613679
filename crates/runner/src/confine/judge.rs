//! The judge of one command: it turns each attempt that needs a decision into effects for the gate.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Once, Weak};

use assize_kernel::Machine;
use assize_record::error::Result;
use assize_record::{Enforced, Executor, Kind, Observed, Place, Role, Verb, lock, text};
use assize_sandbox::{Attempt, Judge, Process, credentials, usable_caches};
use assize_secrets::Mask;
use assize_workspace::Site;
use assize_workspace::look::Roles;
use assize_workspace::paths::lies_in;

use super::Terms;
use super::access::Access;
use super::account::{Account, Record};
use super::holds::{Gate, Outcome};
use super::map::Map;
use super::push::may_be_pushing;
use super::touch::{Touch, effect, touches};
use super::twins::Twins;
use crate::prepare::is_taking_back;
use crate::secrets::OutputMask;
use crate::site::site_of_case;

pub(super) struct ActionJudge {
    pub site: Site,
    pub machine: Machine,
    pub roles: Roles,
    closed: Vec<PathBuf>,
    pub access: Access,
    mask: Option<OutputMask>,
    /// The verdict lets it run an undo or a restore, which keeps its own record.
    pub takes_back: bool,
    /// It is locked only for moments, since all calls wait for it.
    map: Mutex<Map>,
    slow: Mutex<Slow>,
    /// For the thread that keeps files at rest, which starts at the first edit.
    watched: (Weak<Self>, Once),
}

/// What only slow decisions use.
pub(super) struct Slow {
    pub terms: Terms,
    /// Most commands never need it.
    gate: Option<Gate>,
    /// How the command began.
    pub began: Option<Record>,
    /// Folders that the command has set out to delete.
    pub tried: Vec<PathBuf>,
    pub twins: Twins,
    /// The kept servers that it has connected to.
    connected: HashSet<String>,
    /// The pushes that were searched for secrets, and whether each may go on.
    pub pushes: HashMap<Process, bool>,
    /// The workspace has been searched for those.
    pub has_searched: bool,
    /// The first error that closed the gate.
    fault: Option<String>,
}

impl ActionJudge {
    pub fn new(terms: Terms, machine: Machine) -> Result<Arc<Self>> {
        let site = site_of_case(&machine, &terms.case)?;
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
        let mask = OutputMask::of(&machine, &site, &terms.case, &terms.action);
        let (gate, began, tried, twins, connected, pushes, has_searched, fault) =
            Default::default();
        let takes_back = terms.case.effects.iter().any(|seen| is_taking_back(&seen.effect));
        let slow =
            Slow { terms, gate, began, tried, twins, connected, pushes, has_searched, fault };
        Ok(Arc::new_cyclic(|judge| Self {
            site,
            machine,
            roles,
            closed,
            access,
            mask,
            takes_back,
            map: map.into(),
            slow: slow.into(),
            watched: (judge.clone(), Once::new()),
        }))
    }

    pub(super) fn map(&self) -> MutexGuard<'_, Map> {
        lock(&self.map)
    }

    /// Does some work while no slow decision is under way.
    pub(super) fn while_undecided<T>(&self, work: impl FnOnce(&mut Slow) -> T) -> T {
        work(&mut lock(&self.slow))
    }

    /// Notes that a change is about to go on.
    fn stir(&self, touch: &Touch<'_>) -> Result<()> {
        let (mut map, (judge, once)) = (self.map(), &self.watched);
        map.stir(touch, self.site.workspace.as_deref())?;
        if !map.edited.is_empty() {
            once.call_once(|| {
                let judge = judge.clone();
                drop(std::thread::Builder::new().spawn(move || super::rest::watch(&judge)));
            });
        }
        Ok(())
    }

    pub(super) fn settles(&self, touch: &Touch<'_>) -> Result<bool> {
        let is_in_store = lies_in(touch.path, &self.site.store);
        Ok(!is_in_store && self.map().settle(touch, || self.roles.get(touch.path))?)
    }

    pub(super) fn gate<'s>(&self, slow: &'s mut Slow) -> Result<&'s mut Gate> {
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
            Attempt::Connect(_) if !self.may_push(slow, process)? => return Ok(false),
            Attempt::Connect(endpoint) if self.access.is_plain(endpoint) => None,
            Attempt::Connect(endpoint) => {
                if let Some(client) = self.access.engine_client(endpoint, process) {
                    // The engine can write wherever the client asks.
                    [Record::Unconfined(client), Record::Unseen]
                        .iter()
                        .try_for_each(|it| self.map().add(it))?;
                    return Ok(true);
                }
                if let Some(server) = self.access.server_at(endpoint).filter(|it| it.is_kept) {
                    if slow.connected.insert(server.name.clone()) {
                        self.map().add(&Record::Connected(server.name))?;
                    }
                    return Ok(true);
                }
                self.access.connection(endpoint, process)
            }
            _ => {
                let touches = touches(attempt);
                let allows = self.decide_on_change(slow, &touches, process)?;
                touches.iter().filter(|_| allows).try_for_each(|touch| self.stir(touch))?;
                return Ok(allows);
            }
        };
        let Some(effect) = unread else { return Ok(true) };
        let mut seen = self.gate(slow)?.observe(effect)?;
        // A disk shows every file on it.
        if seen.effect.verb == Verb::Read && seen.facts.place != Place::Store {
            seen.facts.role = Role::Credential;
        }
        self.permits(slow, vec![seen])
    }

    /// Whether the gate, or a person, allows these effects.
    pub(super) fn permits(&self, slow: &mut Slow, effects: Vec<Observed>) -> Result<bool> {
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
}

impl Judge for ActionJudge {
    fn closed(&self) -> Vec<PathBuf> {
        self.closed.clone()
    }

    fn masks(&self) -> bool {
        self.mask.is_some()
    }

    fn mask(&self) -> Arc<Mask> {
        self.mask.as_ref().map(OutputMask::get).unwrap_or_default()
    }

    fn allows_at_once(&self, attempt: &Attempt, process: Process) -> bool {
        match attempt {
            Attempt::Read(path) => {
                self.mask.iter().for_each(|mask| mask.learn(path));
                let is_closed = self.closed.iter().any(|it| path.starts_with(it));
                let is_disk = path.starts_with("/dev") && !path.is_file();
                let is_secret = is_disk || (is_closed && self.roles.get(path) == Role::Credential);
                let is_open =
                    !is_secret || self.access.is_granted(path) || self.map().is_made(path);
                is_open && !path.starts_with(&self.site.store)
            }
            Attempt::Connect(endpoint) => {
                self.access.is_plain(endpoint) && !may_be_pushing(process)
            }
            _ if self.takes_back => false,
            _ => touches(attempt).iter().all(|touch| {
                self.map().build_at_stake(touch).is_none()
                    && self.settles(touch).unwrap_or(false)
                    && !self.map().has_unknown_names(touch)
                    && self.stir(touch).is_ok()
            }),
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

    fn note_failure(&self, status: i32) {
        // With no such record the receipt has only what the host says.
        let _ = self.map().add(&Record::Failed(status));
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
        if slow.gate.is_some() {
            crate::alerts::hand_over(&self.machine);
        }
    }
}
