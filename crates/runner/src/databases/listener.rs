//! Who listens at an address of this machine: a database server, a container's, or something else.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use assize_record::lock;
use assize_record::programs::DATABASE_SERVERS;
use assize_sandbox::{Endpoint, Process};
use assize_snapshot::{Container, Engine, Login, output_of};
use assize_workspace::Site;
use assize_workspace::links::resolve;

/// The state of a socket that listens, in `/proc/net/tcp`.
const LISTENING: &str = "0A";
const PATIENCE: Duration = Duration::from_secs(3);
/// The variables by which a container engine's client finds it.
pub(crate) const ENGINE_VARIABLES: &[&str] =
    &["HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_HOST"];

type Variables = BTreeMap<String, String>;

/// Who has the address of a login.
#[derive(Clone)]
pub(super) enum Holder {
    /// It is not this machine's.
    Far,
    Nobody,
    Server(Option<Container>),
    /// A server that an agent started, whose files snapshots hold or need not.
    Session,
    /// Another program, which may lead anywhere.
    Other,
}

/// A socket that listens on this machine.
pub(crate) struct Listener {
    /// As a process's open files name it.
    name: PathBuf,
    user: u32,
}

pub(crate) fn is_local(address: &SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

/// A client tries each of this machine's addresses, and one name stands for them all.
pub(crate) fn address_of(endpoint: &Endpoint) -> String {
    match endpoint {
        Endpoint::Internet(address) if is_local(address) => format!("localhost:{}", address.port()),
        Endpoint::Internet(address) => address.to_string(),
        Endpoint::File(path) => path.display().to_string(),
    }
}

/// Where a login of this machine connects.
pub(super) fn endpoint_of(login: &Login) -> Endpoint {
    let port = Endpoint::Internet((Ipv4Addr::LOCALHOST, login.port).into());
    login.socket().map_or(port, |socket| Endpoint::File(resolve(&socket)))
}

/// The folders on the `PATH`, but for those of the workspace: a tool gets a password, and no sandbox.
pub(crate) fn folders(env: &Variables, workspace: &Path) -> Vec<PathBuf> {
    let all = env.get("PATH").into_iter().flat_map(std::env::split_paths);
    all.filter(|it| it.is_absolute() && !it.starts_with(workspace)).collect()
}

pub(crate) fn is_server(process: &Process) -> bool {
    DATABASE_SERVERS.contains(&process.short_name().as_str())
}

impl Listener {
    /// The database server that has it. The last few are asked first, which spares a look at all processes.
    fn server(&self) -> Option<Process> {
        static LAST: Mutex<VecDeque<(PathBuf, Process)>> = Mutex::new(VecDeque::new());
        let has_it = |process: &Process| is_server(process) && self.is_of(*process);
        let known = lock(&LAST).iter().find(|it| it.0 == self.name).map(|it| it.1);
        known.filter(has_it).or_else(|| {
            let (found, mut last) = (Process::all().find(has_it)?, lock(&LAST));
            last.push_front((self.name.clone(), found));
            last.truncate(16);
            Some(found)
        })
    }

    /// Whether `process` has it or, being another user's, may have. Root also runs tunnels and proxies.
    pub fn is_of(&self, process: Process) -> bool {
        let mut files = process.open_files().map(|(path, _)| path).peekable();
        match files.peek() {
            None => process.user() == Some(self.user) && self.user != 0,
            Some(_) => files.any(|it| it == self.name),
        }
    }
}

/// What the processes of one session are known by.
pub(crate) fn label_of(session: &str) -> String {
    assize_record::Hash::of(session).short()
}

/// Whether the session whose processes have this `label` started what listens at `endpoint`.
pub(crate) fn is_started_by(label: &str, endpoint: &Endpoint) -> bool {
    let listeners = listeners(endpoint);
    let own = Process::all()
        .filter(|it| !listeners.is_empty() && it.supervised_as().as_deref() == Some(label));
    own.into_iter().any(|process| listeners.iter().any(|it| it.is_of(process)))
}

pub(super) fn holder(
    login: &Login,
    (site, env): (&Site, &Variables),
    known: &mut Vec<(String, Container)>,
) -> Holder {
    if !login.is_local() {
        return Holder::Far;
    }
    let (endpoint, top) = (endpoint_of(login), site.workspace.as_deref().unwrap_or(&site.cwd));
    let in_container = || {
        container(login, env, &folders(env, top)).map(Some).map_or(Holder::Other, Holder::Server)
    };
    if cfg!(target_os = "macos") {
        return match names_by_lsof(login).as_slice() {
            [] => Holder::Nobody,
            names if names.iter().all(|it| DATABASE_SERVERS.contains(&it.as_str())) => {
                Holder::Server(None)
            }
            _ => in_container(),
        };
    }
    let listeners = listeners(&endpoint);
    let Some(first) = listeners.first() else { return Holder::Nobody };
    let socket = format!("{} {}", login.server(), first.name.display());
    if let Some((_, container)) = known.iter().find(|(name, _)| *name == socket) {
        return Holder::Server(Some(container.clone()));
    }
    // One address of the port may be a server's, and another a tunnel's.
    if let Some(owners) = listeners.iter().map(Listener::server).collect::<Option<Vec<_>>>() {
        let is_passing = |folder: PathBuf| {
            let is_scratch = site.scratch.iter().any(|it| folder.starts_with(it))
                && !folder.starts_with(&site.home);
            is_scratch || folder.starts_with(top)
        };
        let is_sessions =
            |it: &Process| it.supervised_as().is_some() && it.folder().is_some_and(is_passing);
        return if owners.iter().any(is_sessions) { Holder::Session } else { Holder::Server(None) };
    }
    let holder = in_container();
    known.retain(|(name, _)| name.split(' ').next() != Some(&login.server()));
    if let Holder::Server(Some(container)) = &holder {
        known.push((socket, container.clone()));
    }
    holder
}

fn names_by_lsof(login: &Login) -> Vec<String> {
    let mut lsof = Command::new("/usr/sbin/lsof");
    match login.socket() {
        Some(socket) => lsof.args(["+c0", "-Fc", "--"]).arg(socket),
        None => {
            lsof.args(["+c0", "-Fc", "-nP", "-sTCP:LISTEN"]).arg(format!("-iTCP:{}", login.port))
        }
    };
    let listed = output_of(&mut lsof, PATIENCE).unwrap_or_default();
    listed.lines().filter_map(|line| line.strip_prefix('c')).map(String::from).collect()
}

/// The container of this machine that publishes the port of `login`, if its image is that server's.
fn container(login: &Login, env: &Variables, folders: &[PathBuf]) -> Option<Container> {
    let variables =
        ENGINE_VARIABLES.iter().filter_map(|name| Some(((*name).into(), env.get(*name)?.clone())));
    let variables: Vec<(String, String)> = variables.collect();
    let find = |name: &str| {
        let client = folders.iter().map(|it| it.join(name)).find(|it| it.is_file())?;
        let ask = |words: &[&str]| {
            let mut command = Command::new(&client);
            command.env_clear().env("PATH", std::env::join_paths(folders).ok()?);
            output_of(command.envs(variables.iter().cloned()).args(words), PATIENCE)
        };
        // An engine on another machine publishes its ports there.
        let engine = || ask(&["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]);
        if name == "docker" && !engine()?.starts_with("unix://") {
            return None;
        }
        let listed = ask(&["ps", "--format", "{{.ID}}\t{{.Image}}\t{{.Ports}}"])?;
        listed.lines().find_map(|line| {
            let mut fields = line.split('\t');
            let (id, engine) = (fields.next()?.into(), engine_of_image(fields.next()?)?);
            let (_, inner) = fields.next()?.split_once(&format!(":{}->", login.port))?;
            let (port, client, env) =
                (inner.split('/').next()?.parse().ok()?, client.clone(), variables.clone());
            (engine == login.engine).then_some(Container { client, env, id, port })
        })
    };
    ["docker", "podman"].into_iter().filter(|_| login.socket().is_none()).find_map(find)
}

pub(crate) fn listeners(endpoint: &Endpoint) -> Vec<Listener> {
    let table = |name: &str| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
    let listener = |inode: &str, user| Listener { name: format!("socket:[{inode}]").into(), user };
    #[cfg(target_os = "linux")]
    if let Endpoint::Internet(address) = endpoint
        && let Some(found) = super::sockets::listening_on(address.port())
    {
        return found.into_iter().map(|(inode, user)| listener(&inode.to_string(), user)).collect();
    }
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

/// The engine that an image such as `docker.io/postgis/postgis:16` is named for.
pub(super) fn engine_of_image(image: &str) -> Option<Engine> {
    let name = image.split('@').next()?.rsplit('/').next()?.split(':').next()?;
    let name = name.trim_end_matches("-server").trim_end_matches("-stack");
    Engine::named(name).or(name.starts_with("timescaledb").then_some(Engine::Postgres))
}

/// The engine of the SQL server that listens on a port of this machine.
pub(super) fn engine_at(port: u16) -> Option<Engine> {
    let listeners = listeners(&Endpoint::Internet((Ipv4Addr::LOCALHOST, port).into()));
    let mut servers = Process::all().filter(|it| !listeners.is_empty() && is_server(it));
    let name = servers.find(|server| listeners.iter().any(|it| it.is_of(*server)))?.short_name();
    Engine::named(&name).or(Engine::named(name.trim_end_matches('d')))
}
