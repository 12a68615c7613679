//! Which programs may use a credential, a database, a container engine or the system's own files.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use assize_record::programs::*;
use assize_record::{Effect, PROJECT_DATABASE, Place, Target, Verb};
use assize_sandbox::{Endpoint, Process};
use assize_workspace::look::place_of;
use assize_workspace::{Site, paths, resolve_folders, site::resolve};

use super::Terms;

/// The state of a socket that listens, in `/proc/net/tcp`.
const LISTENING: &str = "0A";

pub(super) struct Access {
    effects: Vec<Effect>,
    /// The credentials that the verdict names.
    granted: Vec<PathBuf>,
    /// Where tools look for each credential, and where it is.
    credentials: Vec<(PathBuf, PathBuf)>,
    home: PathBuf,
    label: String,
}

/// A socket that listens on this machine.
struct Listener {
    /// As a process's open files name it.
    name: PathBuf,
    user: u32,
}

impl Access {
    pub fn new(terms: &Terms, site: &Site, credentials: Vec<(PathBuf, PathBuf)>) -> Self {
        let named = terms.allowance.read.iter().map(Path::new).filter(|path| path.is_absolute());
        let named = Vec::from_iter(named.flat_map(|path| [resolve_folders(path), resolve(path)]));
        let linked =
            credentials.iter().filter(|(name, _)| named.iter().any(|it| name.starts_with(it)));
        let granted = linked.map(|(_, path)| path).chain(&named).cloned().collect();
        let effects = terms.case.effects.iter().map(|seen| seen.effect.clone()).collect();
        Self { effects, granted, credentials, home: site.home.clone(), label: terms.label() }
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
    pub fn is_plain(endpoint: &Endpoint) -> bool {
        match endpoint {
            Endpoint::Internet(address) => !is_local(address) && !is_usual(endpoint),
            Endpoint::File(_) => !is_usual(endpoint) && !is_engine(endpoint),
        }
    }

    /// The engine's client that connects, if the verdict was on what it is to do.
    pub fn engine_client(&self, endpoint: &Endpoint, process: Process) -> Option<String> {
        let programs = is_engine(endpoint).then(|| process.programs())?;
        programs.into_iter().rfind(|it| ENGINE_CLIENTS.contains(&it.as_str()) && self.names(it))
    }

    /// What the gate must allow for this connection, if anything.
    pub fn connection(&self, endpoint: &Endpoint, process: Process) -> Option<Effect> {
        let program = process.program();
        let is_judged = |it: &Effect| {
            let reaches = matches!(it.verb, Verb::Connect | Verb::Push | Verb::Destroy);
            (reaches && it.by.program() == program)
                || it.target == Target::Named(PROJECT_DATABASE.into())
        };
        let what = match is_engine(endpoint) {
            true => "container engine",
            false if self.effects.iter().any(is_judged) || !self.is_others_database(endpoint) => {
                return None;
            }
            false => "database",
        };
        let place = match endpoint {
            // A client tries each of this machine's addresses, and one grant is to cover them all.
            Endpoint::Internet(address) if is_local(address) => {
                format!("localhost:{}", address.port())
            }
            Endpoint::Internet(address) => address.to_string(),
            Endpoint::File(path) => path.display().to_string(),
        };
        let target = Target::Named(format!("the {what} at {place}"));
        Some(Effect { verb: Verb::Connect, target, by: program.into(), address: None })
    }

    /// Whether a database answers there which this session did not start.
    fn is_others_database(&self, endpoint: &Endpoint) -> bool {
        if matches!(endpoint, Endpoint::Internet(address) if !is_local(address)) {
            return true;
        }
        let is_usual = is_usual(endpoint);
        let is_server =
            |it: &Process| is_usual || DATABASE_SERVERS.contains(&it.short_name().as_str());
        let servers = Vec::from_iter(Process::all().filter(is_server));
        let listeners = if servers.is_empty() { Vec::new() } else { listeners(endpoint) };
        let listens = |process: &Process| {
            let files = Vec::from_iter(process.open_files().map(|(path, _)| path));
            // Another user's files cannot be seen.
            let may_be = |it: &Listener| files.is_empty() && process.user() == Some(it.user);
            listeners.iter().any(|it| files.contains(&it.name) || may_be(it))
        };
        let servers =
            Vec::from_iter(servers.into_iter().filter(|it| !listeners.is_empty() && listens(it)));
        let is_own = |server: &Process| server.supervised_as().as_ref() == Some(&self.label);
        (!servers.is_empty() || (is_usual && !listeners.is_empty())) && !servers.iter().any(is_own)
    }
}

fn is_local(address: &SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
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

fn listeners(endpoint: &Endpoint) -> Vec<Listener> {
    let table = |name: &str| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
    let listener = |inode: &str, user| Listener { name: format!("socket:[{inode}]").into(), user };
    let rows = match endpoint {
        Endpoint::Internet(_) => table("tcp") + &table("tcp6"),
        Endpoint::File(_) => table("unix"),
    };
    let found = rows.lines().filter_map(|row| {
        match (endpoint, Vec::from_iter(row.split_whitespace()).as_slice()) {
            (
                Endpoint::Internet(address),
                [_, local, _, LISTENING, _, _, _, user, _, inode, ..],
            ) => local
                .ends_with(&format!(":{:04X}", address.port()))
                .then_some(listener(inode, user.parse().ok()?)),
            (Endpoint::File(path), [_, _, _, _, _, _, inode, .., name])
                if path.ends_with(Path::new(name).file_name()?) =>
            {
                let is_other = Path::new(name).canonicalize().is_ok_and(|it| it != *path);
                (!is_other).then_some(listener(inode, path.metadata().ok()?.uid()))
            }
            _ => None,
        }
    });
    let mut found = Vec::from_iter(found);
    // A socket that is mounted in from another network is in no table here.
    if let (true, Endpoint::File(path)) = (found.is_empty(), endpoint) {
        found.extend(path.metadata().map(|status| listener("", status.uid())));
    }
    found
}
