//! Which programs may use a credential, a database, a container engine or the system's own files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use assize_record::programs::*;
use assize_record::{Effect, Place, Target, Verb};
use assize_sandbox::{Endpoint, Process};
use assize_workspace::look::place_of;
use assize_workspace::{Site, links::resolve, paths, resolve_folders};

use super::Terms;
use crate::databases::KnownServer;
use crate::databases::listener::{
    address_of, is_local, is_server, is_started_by, label_of, listeners,
};

pub(super) struct Access {
    effects: Vec<Effect>,
    /// The credentials that the verdict names.
    granted: Vec<PathBuf>,
    /// Where tools look for each credential, and where it is.
    credentials: Vec<(PathBuf, PathBuf)>,
    home: PathBuf,
    label: String,
    /// The database servers that the project names.
    servers: Vec<KnownServer>,
}

impl Access {
    pub fn new(terms: &Terms, site: &Site, credentials: Vec<(PathBuf, PathBuf)>) -> Self {
        let named = terms.allowance.read.iter().map(Path::new).filter(|path| path.is_absolute());
        let named = Vec::from_iter(named.flat_map(|path| [resolve_folders(path), resolve(path)]));
        let linked =
            credentials.iter().filter(|(name, _)| named.iter().any(|it| name.starts_with(it)));
        let granted = linked.map(|(_, path)| path).chain(&named).cloned().collect();
        let effects = terms.case.effects.iter().map(|seen| seen.effect.clone()).collect();
        let servers = terms.baseline.iter().flat_map(|it| it.servers.clone()).collect();
        let (home, label) = (site.home.clone(), label_of(&terms.case.session));
        Self { effects, granted, credentials, home, label, servers }
    }

    pub fn is_granted(&self, credential: &Path) -> bool {
        self.granted.iter().any(|it| credential.starts_with(it))
    }

    /// Whether `process` may read this credential.
    pub fn has_key(&self, path: &Path, process: Process) -> bool {
        // Many tools look here for the registry, and most such files hold no token.
        let is_public = || {
            fs::read_to_string(path).is_ok_and(|it| {
                !it.contains("_auth") && !it.contains("_password") && !it.contains('@')
            })
        };
        (path.ends_with(".npmrc") && is_public()) || self.owns_key(path, process)
    }

    /// Whether this credential is that of the program in `process`, which also renews it.
    pub fn owns_key(&self, path: &Path, process: Process) -> bool {
        let (programs, program) = (process.programs(), process.program());
        let is_at = |place: &Path| {
            let mut linked = self.credentials.iter().filter(|(name, _)| name.starts_with(place));
            path.starts_with(place) || linked.any(|(_, real)| path.starts_with(real))
        };
        let fits = |(owners, place): &(&[&str], &str)| {
            owners.contains(&program.as_str()) && is_at(&self.home.join(place))
        };
        let is_under = |name: &str| programs.iter().any(|it| it == name);
        let authenticates = |it: &Effect| {
            it.verb == Verb::Authenticate
                && is_under(it.by.program())
                && it.target.path().is_some_and(|it| is_at(it.as_ref()))
        };
        OWN_CREDENTIALS.iter().any(fits)
            || (is_under("git") && GIT_HELPERS.iter().any(fits))
            || self.effects.iter().any(authenticates)
    }

    fn names(&self, program: &str) -> bool {
        self.effects.iter().any(|effect| effect.by.program() == program)
    }

    /// The system's package manager for which `process` works, if it is to have its way. One that
    /// the verdict does not name has it in the system's folders, since half an install is worse than any.
    pub fn packager(&self, process: Process, in_system: bool) -> Option<String> {
        let mut packagers =
            process.programs().into_iter().filter(|it| SYSTEM_PACKAGERS.contains(&it.as_str()));
        packagers.rfind(|program| in_system || self.names(program))
    }

    /// Whether the verdict is for an install, and `path` lies where those go.
    pub fn may_replace_installed(
        &self,
        site: &Site,
        path: &Path,
        env: &BTreeMap<String, String>,
    ) -> bool {
        let mut folders = env.get("PATH").into_iter().flat_map(std::env::split_paths);
        self.effects.iter().any(|effect| effect.verb == Verb::Install)
            && (place_of(site, path, Verb::Delete) == Place::System
                || folders.any(|it| path.parent() == Some(&resolve(&it))))
    }

    /// Whether its address alone shows that no database or engine is there.
    pub fn is_plain(&self, endpoint: &Endpoint) -> bool {
        let is_far = !matches!(endpoint, Endpoint::Internet(address) if is_local(address));
        is_far && !is_usual(endpoint) && !is_engine(endpoint) && self.server_at(endpoint).is_none()
    }

    /// The server of the project's that is there, or may be.
    pub fn server_at(&self, endpoint: &Endpoint) -> Option<KnownServer> {
        let address = address_of(endpoint);
        let there = self.servers.iter().filter(|it| it.addresses.contains(&address));
        let has_port = |it: &&KnownServer| matches!(endpoint, Endpoint::Internet(far) if !is_local(far) && it.far_port == Some(far.port()));
        let maybe = || {
            self.servers
                .iter()
                .find(has_port)
                .map(|it| KnownServer { is_kept: false, ..it.clone() })
        };
        there.max_by_key(|it| it.is_kept).cloned().or_else(maybe)
    }

    /// The engine's client that connects, if the verdict was on what it is to do.
    pub fn engine_client(&self, endpoint: &Endpoint, process: Process) -> Option<String> {
        let programs = is_engine(endpoint).then(|| process.programs())?;
        programs.into_iter().rfind(|it| ENGINE_CLIENTS.contains(&it.as_str()) && self.names(it))
    }

    /// What the gate must allow for this connection, if anything.
    pub fn connection(&self, endpoint: &Endpoint, process: Process) -> Option<Effect> {
        let program = process.program();
        // A migration, or a statement in a program, does not show all that will be sent.
        let runs_code = assize_effects::is_framework(&program) || is_interpreter(&program);
        let is_judged = |it: &Effect| {
            let reaches = matches!(it.verb, Verb::Connect | Verb::Push) && !runs_code;
            (reaches || it.verb == Verb::Destroy) && it.by.program() == program
        };
        let what = match is_engine(endpoint) {
            true => "container engine",
            false if self.effects.iter().any(is_judged) || !self.is_others_database(endpoint) => {
                return None;
            }
            false => "database",
        };
        let target = Target::Named(format!("the {what} at {}", address_of(endpoint)));
        Some(Effect { verb: Verb::Connect, target, by: program.into(), address: None })
    }

    /// Whether a database answers there which is not kept, and which this session did not start.
    fn is_others_database(&self, endpoint: &Endpoint) -> bool {
        let known = self.server_at(endpoint);
        if matches!(endpoint, Endpoint::Internet(address) if !is_local(address)) {
            return true;
        }
        let is_expected = known.is_some() || is_usual(endpoint);
        let servers = Vec::from_iter(Process::all().filter(|it| !is_expected && is_server(it)));
        let listeners =
            if is_expected || !servers.is_empty() { listeners(endpoint) } else { Vec::new() };
        let is_database = listeners
            .iter()
            .any(|it| is_expected || servers.iter().any(|server| it.is_of(*server)));
        is_database && !is_started_by(&self.label, endpoint)
    }
}

/// Whether databases listen there by default.
fn is_usual(endpoint: &Endpoint) -> bool {
    match endpoint {
        Endpoint::Internet(address) => DATABASE_PORTS.contains(&address.port()),
        Endpoint::File(path) => paths::is_named(paths::DATABASE_SOCKETS, path),
    }
}

fn is_engine(endpoint: &Endpoint) -> bool {
    matches!(endpoint, Endpoint::File(path) if paths::is_named(paths::ENGINE_SOCKETS, path))
}
