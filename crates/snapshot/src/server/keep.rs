//! Reads the databases of a workspace that have changed, for its next snapshots.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use assize_record::{Hash, Why};
use serde::{Deserialize, Serialize};

use super::image::{Image, NOTES, mark_of, notes, put_json};
use super::{Client, Fault, Server, Work, part};
use crate::store::objects::{Objects, Sighting, key};
use crate::tree::{Body, Glance, Node, Tree};
use crate::{Error, Store, collect, system, view};

/// How long a server may take to let us in.
const GREETING: Duration = Duration::from_secs(4);
/// The other databases of a server get this part of one's limit, together.
const OTHERS: u64 = 4;

/// Whether one database is kept.
#[derive(Clone, Debug)]
pub struct Cover {
    /// Such as `db:postgres/shop`.
    pub name: String,
    /// The way to it.
    pub server: Server,
    /// Whether the project names it. Otherwise it only shares a server with one that it does.
    pub is_named: bool,
    /// Why it is not kept, if it is not.
    pub gap: Option<(Why, String)>,
}

/// What was found on one server.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Found {
    /// By the last part of their names.
    pub databases: BTreeMap<String, Finding>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// The place among the server's logins of the one that read it.
    login: usize,
    pub is_named: bool,
    gap: Option<(Why, String)>,
}

fn key_of(kind: &str, workspace: &Path, name: &str) -> Vec<u8> {
    [kind.as_bytes(), key(workspace), name.as_bytes()].join(&0)
}

/// The servers of a workspace, as they were last read.
pub(crate) fn last_read(objects: &Objects, workspace: Option<&Path>) -> Result<Node, Error> {
    let seen = workspace.map(|top| objects.seen_as(&key_of("servers", top, ""), Glance::default()));
    Ok(seen.transpose()?.flatten().map_or(Node::UNKNOWN, |tree| Node::bare(Body::Partial(tree))))
}

impl Fault {
    fn gap(self) -> Result<(Why, String), Error> {
        match self {
            Self::Said(cause) | Self::Changed(cause) => Ok((Why::Unreadable, cause)),
            Self::OutOfTime => {
                Ok((Why::OutOfTime, "it was not read in time; `assize db list` reads it".into()))
            }
            Self::Store(error) => Err(error),
        }
    }
}

/// Connects and asks for the mark, but does not wait for a server that has been paused.
pub(crate) fn greet(server: &Server) -> Result<(Box<dyn Client>, Option<String>), Fault> {
    let ((answer, answered), server) = (mpsc::channel(), server.clone());
    std::thread::Builder::new().spawn(move || {
        let greeted = server.connect().and_then(|mut client| Ok((client.mark()?, client)));
        drop(answer.send(greeted));
    })?;
    let silent = |_| Fault::Said("its server does not answer".into());
    answered.recv_timeout(GREETING).map_err(silent)?.map(|(mark, client)| (client, mark))
}

impl Store {
    /// Reads what has changed in the databases of `servers`, so that the next snapshots of `workspace`
    /// have it. One that cannot be read stays in them as it last was, unless it is `forgotten`.
    pub fn keep_databases(
        &self,
        workspace: &Path,
        servers: &[Server],
        forgotten: &dyn Fn(&str) -> bool,
        deadline: Option<Instant>,
    ) -> Result<Vec<Cover>, Error> {
        let lock =
            self.folder.join(format!("servers-{:.2}.lock", Hash::of(key(workspace)).short()));
        let _alone = match system::lock(&lock, File::try_lock, deadline) {
            Err(Error::Busy) => return Ok(all_missed(servers, &Fault::OutOfTime.gap()?)),
            lock => lock?,
        };
        let _no_sweep = system::lock(&self.sweep_lock(), File::try_lock_shared, deadline)?;
        let objects = Objects::open(self, deadline)?;
        let work = Work { objects: &objects, scratch: &self.folder, deadline };
        let earlier = last_read(&objects, Some(workspace))?;
        let all = earlier.listing().and_then(|it| objects.tree(it).ok()).unwrap_or_default();
        let mut all = BTreeMap::from_iter(all.0);
        all.retain(|name, _| !forgotten(&name.to_string_lossy()));
        let mut by_name = BTreeMap::<String, Vec<&Server>>::new();
        servers.iter().for_each(|it| by_name.entry(it.login.server()).or_default().push(it));
        let read = |(name, logins): (&String, &Vec<&Server>)| {
            let earlier = all.get(&OsString::from(name)).copied().unwrap_or(Node::UNKNOWN);
            self.read_server(work, (&key_of("server", workspace, name), earlier), logins)
        };
        let results = std::thread::scope(|scope| {
            let threads = Vec::from_iter(by_name.iter().map(|it| scope.spawn(move || read(it))));
            Vec::from_iter(threads.into_iter().map(|it| it.join().unwrap_or(Err(Error::Busy))))
        });
        let (mut covers, mut sightings) = (Vec::new(), Vec::new());
        for (result, name) in results.into_iter().zip(by_name.keys()) {
            let Reading { node, sighting, covers: its } = result?;
            all.extend(node.map(|node| (name.into(), node)));
            sightings.extend(sighting);
            covers.extend(its);
        }
        let tree = objects.put(Tree(Vec::from_iter(all)).encode())?;
        if earlier.listing() != Some(tree) || !sightings.is_empty() {
            let (key, glance) = (key_of("servers", workspace, ""), Some(Glance::default()));
            sightings.push(Sighting { key, tree, glance });
            // A snapshot of its own keeps it all from a collection, until the workspace's has it.
            let head = view::head(&objects, (None, None), Body::Unknown, Body::Partial(tree))?;
            let now = system::nanos(SystemTime::now());
            let stale = now.saturating_sub(collect::slack(&self.budget));
            objects.commit(
                (objects.put(head.encode())?, Some(workspace)),
                &sightings,
                now,
                stale,
            )?;
        }
        Ok(covers)
    }

    fn read_server(
        &self,
        work: Work<'_>,
        (key, earlier): (&[u8], Node),
        logins: &[&Server],
    ) -> Result<Reading, Error> {
        let glance_of = |marks: Vec<(&Server, Option<String>)>| {
            let each = marks.into_iter().map(|(Server { login, whole, .. }, mark)| {
                Some((mark?, login.name(), login.user.clone(), *whole))
            });
            let (all, limit) = (each.collect::<Option<Vec<_>>>()?, self.budget.database_bytes);
            Hash::of(format!("{all:?}{limit}{}", self.reads_any)).0.first_chunk().copied()
        };
        let known_as = |glance: Option<Glance>| {
            let known = glance.map(|glance| work.objects.seen_as(key, glance)).transpose()?;
            Ok::<_, Error>(known.flatten().filter(|tree| earlier.listing() == Some(*tree)))
        };
        if let Some(open) = &self.marks
            && let Some(glance) = glance_of(logins.iter().map(|it| (*it, open.ask(it))).collect())
        {
            if let Some(tree) = known_as(Some(glance))? {
                let found = notes(work.objects, &work.objects.tree(tree)?)?;
                return Ok(Reading::of(tree, found, logins, (None, Vec::new())));
            }
            // The change may be a limit on the user's connections.
            logins.iter().for_each(|server| open.close(server));
        }
        let (mut clients, mut covers, mut marks) = (Vec::new(), Vec::new(), Vec::new());
        for server in logins {
            match greet(server) {
                Ok((client, mark)) => {
                    marks.push((*server, mark));
                    clients.push((*server, client));
                }
                Err(fault) => covers.extend(all_missed(&[(*server).clone()], &fault.gap()?)),
            }
        }
        // A password that is out of date costs nothing while another works.
        covers.retain(|it| clients.iter().all(|(server, _)| server.login.name() != it.name));
        if clients.is_empty() {
            return Ok(Reading { node: None, sighting: None, covers });
        }
        let (glance, greeted) = (glance_of(marks), Vec::from_iter(clients.iter().map(|it| it.0)));
        if let Some(open) = self.marks.as_ref().filter(|_| greeted.len() == logins.len()) {
            logins.iter().for_each(|server| open.open(server, work.scratch));
        }
        let (tree, found, sighting) = match known_as(glance)? {
            Some(tree) => (tree, notes(work.objects, &work.objects.tree(tree)?)?, None),
            None => {
                let (tree, found) = match self.read_databases(work, earlier, &mut clients) {
                    Ok(read) => read,
                    Err(fault) => {
                        let servers = Vec::from_iter(logins.iter().map(|it| (*it).clone()));
                        let covers = all_missed(&servers, &fault.gap()?);
                        return Ok(Reading { node: None, sighting: None, covers });
                    }
                };
                // What may be mended with no commit is tried again.
                let is_settled = |it: &Finding| match it.gap {
                    Some((Why::Unreadable, _)) => !it.is_named,
                    Some((Why::OutOfTime, _)) => false,
                    _ => true,
                };
                let glance = glance.filter(|_| found.databases.values().all(is_settled));
                (tree, found, Some(Sighting { key: key.into(), tree, glance }))
            }
        };
        Ok(Reading::of(tree, found, &greeted, (sighting, covers)))
    }

    fn read_databases(
        &self,
        work: Work<'_>,
        earlier: Node,
        clients: &mut [(&Server, Box<dyn Client>)],
    ) -> Result<(Hash, Found), Fault> {
        let objects = work.objects;
        let earlier = earlier.listing().and_then(|it| objects.tree(it).ok()).unwrap_or_default();
        let last: Found = notes(objects, &earlier).unwrap_or_default();
        let (mut wanted, mut found) = (Vec::new(), Found::default());
        for (login, (server, client)) in clients.iter_mut().enumerate() {
            let own = &server.login.database;
            let all = client.databases()?;
            let is_named = |name: &String| name == own || own.is_empty();
            if !own.is_empty() && all.iter().all(|(name, _)| name != own) {
                // It is known to be absent, and whoever makes it has made all that is in it.
                found.databases.insert(part(own), Finding { login, is_named: true, gap: None });
            }
            let all = all.into_iter().filter(|(name, _)| server.whole || is_named(name));
            wanted.extend(all.map(|(name, size)| (!is_named(&name), size, name, login)));
        }
        wanted.sort();
        let limit = self.budget.database_bytes;
        let (mut folder, mut for_others) = (BTreeMap::<OsString, Node>::new(), limit / OTHERS);
        let total: u64 = wanted.iter().map(|it| it.1).filter(|size| *size <= limit).sum();
        tracing::trace!(target: "progress", stage = "copying databases for undo", total);
        for (is_other, size, database, login) in wanted {
            let name = part(&database);
            let Some((_, client)) = clients.get_mut(login) else { continue };
            if folder.contains_key(&OsString::from(&name)) {
                continue;
            }
            let old = earlier.get(&name).filter(|node| node.listing().is_some());
            let room =
                system::free_bytes(&self.folder)?.saturating_sub(self.budget.reserve_bytes / 4);
            let is_large = size > limit || is_other && size > for_others;
            // One that has just outgrown its limit is read once more, so that what led to that is known.
            let was_kept = last.databases.get(&name).is_some_and(|it| it.gap.is_none());
            let too_large = || {
                let [size, limit] =
                    [size, if is_other { limit / OTHERS } else { limit }].map(|it| it >> 20);
                let whose =
                    if is_other { "the server's other databases get" } else { "one is kept up to" };
                let next = "raise `database_mib` in the constitution";
                (Why::OverBudget, format!("it has {size} MiB, and {whose} {limit} MiB; {next}"))
            };
            let read = if is_large && !(old.is_some() && (was_kept || self.reads_any)) {
                Err(too_large())
            } else if size > room / 2 {
                Err((Why::Unreadable, "the disk has no room for a copy".into()))
            } else {
                for_others = for_others.saturating_sub(if is_other { size } else { 0 });
                let image = old.and_then(|it| Image::load(objects, &it).ok()?).unwrap_or_default();
                match client.read(&database, &image, work) {
                    Ok(mut image) => {
                        image.catalogue.name = database;
                        Ok(image.store(objects)?)
                    }
                    Err(fault) => Err(fault.gap()?),
                }
            };
            tracing::trace!(target: "progress", step = if size <= limit { size } else { 0 });
            let unread = |why| old.unwrap_or(Node::bare(Body::Unlisted(why)));
            folder.insert(name.clone().into(), read.clone().unwrap_or_else(|(why, _)| unread(why)));
            let gap = read.err().or_else(|| (is_large && !self.reads_any).then(too_large));
            found.databases.insert(name, Finding { login, is_named: !is_other, gap });
        }
        folder.insert(NOTES.into(), Node::bare(Body::Copied(put_json(objects, &found)?)));
        Ok((objects.put(Tree(Vec::from_iter(folder)).encode())?, found))
    }

    /// The same store, which reads a database of any size if it has an earlier version of that.
    pub fn for_restoring(&self) -> Self {
        Self { reads_any: true, ..self.clone() }
    }

    /// The same store, whose plans may write to the databases that are kept among these.
    pub fn reaching(&self, covers: &[Cover]) -> Self {
        Self { covers: covers.into(), ..self.clone() }
    }
}

struct Reading {
    /// None if the server could not be read.
    node: Option<Node>,
    sighting: Option<Sighting>,
    covers: Vec<Cover>,
}

impl Reading {
    /// That of a server whose databases are in `tree`, as these `logins` found them.
    fn of(
        tree: Hash,
        Found { databases }: Found,
        logins: &[&Server],
        (sighting, mut covers): (Option<Sighting>, Vec<Cover>),
    ) -> Self {
        for (name, Finding { login, is_named, gap }) in databases {
            let Some(server) = logins.get(login) else { continue };
            let name = format!("{}/{name}", server.login.server());
            covers.retain(|it| it.name != name);
            covers.push(Cover { name, server: (*server).clone(), is_named, gap });
        }
        // Other logins see other databases, so only what the same ones saw tells of a new one.
        let sees =
            logins.iter().map(|it| (&it.login.user, (!it.whole).then_some(&it.login.database)));
        let mut node = Node::bare(Body::Folder(tree));
        node.stamp.inode = mark_of(format!("{:?}", std::collections::BTreeSet::from_iter(sees)));
        Self { node: Some(node), sighting, covers }
    }
}

fn all_missed(servers: &[Server], gap: &(Why, String)) -> Vec<Cover> {
    let missed = |server: &Server| Cover {
        name: server.login.name(),
        server: server.clone(),
        is_named: true,
        gap: Some(gap.clone()),
    };
    servers.iter().map(missed).collect()
}
