//! The databases of a workspace that servers hold: which there are, which are kept, and why not.
//!
//! `find` reads their logins from the project. `listener` makes sure that a server is on this
//! machine before anything connects to it. The snapshot store then reads what has changed.

mod find;
pub(crate) mod listener;
mod register;
#[cfg(target_os = "linux")]
mod sockets;
mod stakes;

use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use assize_record::error::{Error, Result};
use assize_record::{Uncovered, Why};
use assize_snapshot::{Cover, Login, Server, Store, is_short_for};
use assize_workspace::Site;
use assize_workspace::links::resolve;
use serde::{Deserialize, Serialize};

use self::listener::Holder;
use self::register::Register;
pub use self::register::databases_last_seen;
pub(crate) use self::stakes::{is_only_statements, is_statement};
use crate::handle::Runner;
use crate::site::find_site;

/// One database, as a person is shown it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Database {
    /// Such as `db:postgres/shop`.
    pub name: String,
    /// Where it was found: a file, a variable, `db add`, or beside another on its server.
    pub source: String,
    /// Whether snapshots hold it.
    pub kept: bool,
    /// Why they do not.
    pub cause: Option<String>,
    /// Whether that is a fault to mend, and not meant.
    pub is_fault: bool,
}

/// A server at which running code may arrive.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KnownServer {
    pub name: String,
    /// As [`listener::address_of`] spells them.
    pub addresses: Vec<String>,
    /// Its port, if it is on another machine, whose address is not looked up.
    pub far_port: Option<u16>,
    pub is_kept: bool,
}

/// What a look at a workspace's databases found.
#[derive(Default)]
pub(crate) struct Databases {
    pub covers: Vec<Cover>,
    pub shown: Vec<Database>,
    pub servers: Vec<KnownServer>,
}

impl Databases {
    /// Those that could not be read, as a receipt lists them.
    pub fn uncovered(&self) -> impl Iterator<Item = Uncovered> {
        self.covers
            .iter()
            .filter_map(|it| Some(Uncovered { path: it.name.clone(), why: it.gap.as_ref()?.0 }))
    }
}

const ADDED: &str = "`assize db add`";
const BESIDE: &str = "the same server as another";

fn addresses(login: &Login) -> Vec<String> {
    let spell = |socket: PathBuf| resolve(&socket).display().to_string();
    match login.socket() {
        Some(socket) if !login.engine.sockets(login.port).contains(&socket) => vec![spell(socket)],
        _ if login.is_local() => {
            let sockets = login.engine.sockets(login.port).into_iter().map(spell);
            sockets.chain([format!("localhost:{}", login.port)]).collect()
        }
        _ => Vec::new(),
    }
}

impl Runner {
    /// Has the store read what has changed in the databases at `site`, by half the time to `deadline`.
    pub(crate) fn keep_databases(
        &self,
        store: &Store,
        site: &Site,
        deadline: Option<Instant>,
    ) -> Result<Databases> {
        let Some(top) = site.workspace.as_deref().filter(|_| self.reaches_servers) else {
            return Ok(Databases::default());
        };
        let (machine, mut found) = (self.machine(), find::logins(site, &self.machine().env));
        let mut register = Register::read(machine, top)?;
        let before = register.clone();
        // The person's shell lacks the agent's variables, and an action may have changed the files.
        let earlier = register.worked.iter().filter(|it| found.iter().all(|(own, _)| *own != it.0));
        let (named_now, earlier) = (found.len(), Vec::from_iter(earlier.cloned()));
        found.extend(earlier);
        let added = register.added.iter().map(|login| (login.clone(), ADDED.to_owned()));
        let all = Vec::from_iter(added.chain(found));
        let (mut databases, mut servers, mut holders) =
            (Databases::default(), Vec::new(), Vec::new());
        for (at, (login, source)) in all.iter().enumerate() {
            let is_added = at < register.added.len();
            let is_removed = !is_added && register.removed.contains(&login.name());
            let holder = match holders.iter().find(|(name, _)| *name == login.server()) {
                Some((_, holder)) => Holder::clone(holder),
                None => listener::holder(login, (site, &machine.env), &mut register.containers),
            };
            holders.push((login.server(), holder.clone()));
            let (mut addresses, far_port) =
                (addresses(login), Some(login.port).filter(|_| !login.is_local()));
            if is_added && !login.is_local() {
                let found =
                    (login.host.as_str(), login.port).to_socket_addrs().into_iter().flatten();
                addresses.extend(found.map(|it| it.to_string()));
            }
            databases.servers.push(KnownServer {
                name: login.server(),
                addresses,
                far_port,
                is_kept: false,
            });
            let cause = match holder {
                _ if is_removed => "it was taken out with `assize db remove`",
                Holder::Nobody => "its server is not running",
                Holder::Session => {
                    "an agent started its server, with its files in the workspace or a temp folder"
                }
                Holder::Far if !is_added => "it is on another machine",
                Holder::Other if !is_added => {
                    "no database server has its port, so a tunnel or a proxy may lead to another machine"
                }
                holder => {
                    let whole = matches!(holder, Holder::Server(_));
                    let container =
                        if let Holder::Server(container) = holder { container } else { None };
                    servers.push(Server {
                        login: login.clone(),
                        whole,
                        container,
                        folders: listener::folders(&machine.env, top),
                    });
                    continue;
                }
            };
            if at < register.added.len() + named_now {
                let (name, source, cause) = (login.name(), source.clone(), Some(cause.into()));
                databases.shown.push(Database {
                    name,
                    source,
                    kept: false,
                    cause,
                    is_fault: false,
                });
            }
        }
        // A database that was taken out is not read along with another on its server.
        for server in &mut servers {
            server.whole &=
                !register.removed.iter().any(|it| Path::new(it).starts_with(server.login.server()));
        }
        let is_taken_out =
            |name: &str| register.removed.iter().any(|it| Path::new(it).starts_with(name));
        let forgotten =
            |name: &str| is_taken_out(name) && servers.iter().all(|it| it.login.server() != name);
        if !servers.is_empty() || !register.removed.is_empty() {
            let half = deadline.map(|end| end - end.saturating_duration_since(Instant::now()) / 2);
            databases.covers = store.keep_databases(top, &servers, &forgotten, half)?;
        }
        let is_named_now = |name: &str| {
            all.iter().take(register.added.len() + named_now).any(|it| it.0.name() == name)
        };
        // A login that no longer works, and that nothing names any more, is of no interest.
        databases.covers.retain(|it| {
            it.gap.is_none()
                || !it.is_named
                || is_named_now(&it.name)
                || is_named_now(&it.server.login.server())
        });
        for Cover { name, server, is_named, gap } in &databases.covers {
            let own = all.iter().find(|(login, _)| *login == server.login);
            let source = own.filter(|_| *is_named).map_or(BESIDE, |(_, source)| source).into();
            let cause = gap.as_ref().map(|(_, cause)| machine.mask(cause));
            let (kept, is_fault) = (gap.is_none(), gap.is_some() && *is_named);
            databases.shown.retain(|it| it.name != *name);
            databases.shown.push(Database { name: name.clone(), source, kept, cause, is_fault });
            if let Some(own) = own.filter(|it| {
                *is_named && gap.as_ref().is_none_or(|it| it.0 != Why::Unreadable) && it.1 != ADDED
            }) {
                register.worked.retain(|(login, _)| login.name() != own.0.name());
                register.worked.push(own.clone());
            }
        }
        for server in &mut databases.servers {
            let on_it =
                || databases.covers.iter().filter(|it| it.server.login.server() == server.name);
            let is_out = register.removed.iter().any(|it| Path::new(it).starts_with(&server.name));
            server.is_kept = !is_out
                && on_it().next().is_some()
                && on_it().all(|it| it.gap.is_none() || !it.is_named);
        }
        databases.shown.sort_by(|a, b| a.name.cmp(&b.name));
        databases.shown.dedup_by(|a, b| a.name == b.name);
        register.worked.sort_by_key(|(login, _)| login.name());
        register.shown.clone_from(&databases.shown);
        if register != before {
            register.write(machine)?;
        }
        Ok(databases)
    }

    fn site_with_store(&self, cwd: &Path) -> Result<(Site, Store, Register)> {
        let site = find_site(self.machine(), cwd)?;
        let fault = || Error::Input("this folder is no workspace; run that in a project".into());
        let register =
            Register::read(self.machine(), site.workspace.as_deref().ok_or_else(fault)?)?;
        let store = self.store_under(&self.constitution_at(&site)?)?;
        Ok((site, store, register))
    }

    /// The databases of the workspace at `cwd`. It reads those that have changed.
    pub fn databases(&self, cwd: &Path) -> Result<Vec<Database>> {
        let (site, store, _) = self.site_with_store(cwd)?;
        Ok(self.keep_databases(&store, &site, None)?.shown)
    }

    /// Has the database at `url` kept for the workspace at `cwd`, wherever it is. Refuses if it cannot be.
    pub fn add_database(&self, cwd: &Path, url: &str) -> Result<Database> {
        let (site, store, before) = self.site_with_store(cwd)?;
        let form = "that is no database's URL; its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE, or the same with mysql or redis";
        let login = Login::parse(url).ok_or_else(|| Error::Input(form.into()))?;
        let (login, mut register) = (find::complete(login, &self.machine().env), before.clone());
        let name = login.name();
        register.removed.retain(|it| *it != name);
        register.added.retain(|it| it.name() != name);
        register.added.push(login);
        register.write(self.machine())?;
        let shown = self.keep_databases(&store, &site, None)?.shown;
        match shown.into_iter().find(|it| Path::new(&it.name).starts_with(&name)) {
            Some(database) if database.kept => Ok(database),
            other => {
                before.write(self.machine())?;
                let cause = other
                    .and_then(|it| it.cause)
                    .unwrap_or_else(|| "its server has no database".into());
                Err(Error::Refused(format!(
                    "{name} was not added, since it cannot be kept: {cause}"
                )))
            }
        }
    }

    /// Stops keeping a database of the workspace at `cwd`, and forgets its password. Gives its full name.
    pub fn remove_database(&self, cwd: &Path, name: &str) -> Result<String> {
        let (site, store, mut register) = self.site_with_store(cwd)?;
        let given = format!("db:{}", name.trim_start_matches("db:"));
        let found =
            find::logins(&site, &self.machine().env).into_iter().map(|(login, _)| login.name());
        let known = register.shown.iter().map(|it| it.name.clone()).chain(found);
        let meant =
            std::collections::BTreeSet::from_iter(known.filter(|it| is_short_for(&given, it)));
        let Some(name) = meant.first().filter(|_| meant.len() == 1).cloned() else {
            return Err(Error::Input(format!(
                "{given} is not one database of this workspace; `assize db list` has their names"
            )));
        };
        register.added.retain(|it| it.name() != name);
        register.worked.retain(|(it, _)| it.name() != name);
        register.removed.push(name.clone());
        register.write(self.machine())?;
        self.keep_databases(&store, &site, None).map(|_| name)
    }
}
