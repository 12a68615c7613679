//! Where the databases of two snapshots differ, and a snapshot with only some of those changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use assize_record::Hash;

use super::image::{NOTES, Table, notes};
use super::keep::Found;
use super::rows::Rows;
use super::{Engine, PREFIX};
use crate::tree::{Body, Node, Tree};
use crate::view::{Delta, Reader, SERVERS, View, entry};
use crate::{Error, Store, Window, collect, system};

/// Whether a name is that of a table, and not of a database.
pub(crate) fn is_table(name: &Path) -> bool {
    name.iter().count() == 3
}

/// The database that a name is, or lies in.
pub(crate) fn database_of(name: &Path) -> PathBuf {
    name.iter().take(2).collect()
}

/// What is known of a change to a table, for saying whose it is.
pub struct TableChange<'a> {
    /// Such as `db:postgres/shop/people`.
    pub name: &'a Path,
    /// Whether the project names its database. Another may be another project's.
    pub is_named: bool,
    /// Whether its database is new.
    pub is_new: bool,
    /// Whether the table or some of its rows went. It reads them, so ask only if that matters.
    pub has_lost: &'a dyn Fn() -> bool,
}

impl Reader<'_> {
    /// Each table that differs, and each database that came or went, before its tables.
    pub fn table_deltas(&self, before: &View, after: &View) -> Result<Vec<Delta>, Error> {
        let mut deltas = Vec::new();
        let mut stack = vec![(PathBuf::new(), before.servers, after.servers)];
        while let Some((path, before, after)) = stack.pop() {
            let depth = path.iter().count();
            let is_known = |node: &Node| node.body != Body::Unknown;
            if before.body == after.body || !is_known(&before) || !is_known(&after) {
                continue;
            }
            if depth == 3 && !before.same(&after)
                || depth == 2 && before.is_absent() != after.is_absent()
            {
                deltas.push(Delta { path: path.clone(), before, after, git: None, built: None });
            }
            let (old, new) = (self.tree(&before)?, self.tree(&after)?);
            let is_alike_seen = depth != 1 || before.stamp.inode == after.stamp.inode;
            let names = BTreeSet::<&OsStr>::from_iter(old.0.iter().chain(&new.0).map(|it| &*it.0));
            for name in names.into_iter().rev().filter(|name| *name != NOTES) {
                let (before, after) = (entry(&before, &old, name), entry(&after, &new, name));
                if is_alike_seen || !before.is_absent() && !after.is_absent() {
                    stack.push((path.join(name), before, after));
                }
            }
        }
        Ok(deltas)
    }

    /// Whether the project names a database, as a snapshot has it.
    pub fn is_named(&self, view: &View, database: &Path) -> Result<bool, Error> {
        let server = self.tree(&self.node(view, database.parent().unwrap_or(database))?)?;
        let (found, name): (Found, _) =
            (notes(&self.objects, &server)?, database.file_name().and_then(OsStr::to_str));
        Ok(name.and_then(|it| found.databases.get(it)).is_some_and(|it| it.is_named))
    }

    /// For the table or the database of this name.
    pub fn rows(&self, name: &Path) -> Rows<'_> {
        let name = name.to_str().and_then(|it| it.strip_prefix(PREFIX)?.split(['@', '/']).next());
        Rows {
            objects: &self.objects,
            engine: name.and_then(Engine::named).unwrap_or(Engine::Postgres),
        }
    }

    pub fn table(&self, node: &Node) -> Result<Option<Table>, Error> {
        Table::load(&self.objects, node)
    }

    /// How many rows two states have, unless neither can have any.
    pub fn row_counts(&self, before: &Node, after: &Node) -> Option<[u64; 2]> {
        let tables = [before, after].map(|it| self.table(it).ok().flatten());
        let has_rows = |it: &Table| it.summary.count > 0 || !it.summary.quoted.is_empty();
        let is_counted = tables.iter().flatten().any(has_rows);
        is_counted.then(|| tables.map(|it| it.map_or(0, |it| it.summary.count)))
    }

    /// A change to a table, for a person: its definition as a diff, and only a count of its rows.
    pub fn table_diff(&self, name: &str, before: &Node, after: &Node) -> String {
        let what = match (before.is_absent(), after.is_absent()) {
            (true, _) => "created",
            (_, true) => "dropped",
            _ => "changed",
        };
        let rows =
            self.row_counts(before, after).map(|[old, new]| format!(", {old} -> {new} rows"));
        let [old, new] = [before, after].map(|node| {
            let all =
                self.table(node).ok().flatten().into_iter().flat_map(|it| it.summary.definitions);
            String::from_iter(all.map(|it| it.text + "\n"))
        });
        let definition = if old == new { String::new() } else { crate::hunks(&old, &new) };
        format!("{name}: {what}{}\n{definition}", rows.unwrap_or_default())
    }

    /// `servers`, with `node` as the database of this name.
    pub fn with_database(&self, servers: Node, name: &Path, node: Node) -> Result<Node, Error> {
        let (Some(server), Some(own)) = (name.iter().next(), name.file_name()) else {
            return Ok(servers);
        };
        let folder = self.below(servers, server)?;
        if folder.listing().is_none() {
            return Ok(servers);
        }
        self.with_entries(servers, vec![(server, self.with_entries(folder, vec![(own, node)])?)])
    }

    /// Stores a snapshot that has the files of `base`, and these `servers`.
    pub fn with_servers(&self, base: Hash, servers: Node) -> Result<Hash, Error> {
        let mut head = self.objects.tree(base)?;
        if head.get(SERVERS).is_none_or(|own| own.body == servers.body) {
            return Ok(base);
        }
        head.set(SERVERS, servers);
        let (id, now) = (self.objects.put(head.encode())?, system::nanos(SystemTime::now()));
        let stale = now.saturating_sub(collect::slack(&self.store.budget));
        self.objects.commit((id, None), &[], now, stale).map(|()| id)
    }

    /// `folder`, with these entries in place of its own.
    fn with_entries(&self, folder: Node, entries: Vec<(&OsStr, Node)>) -> Result<Node, Error> {
        let mut all = BTreeMap::from_iter(self.tree(&folder)?.0.iter().cloned());
        all.extend(entries.into_iter().map(|(name, node)| (name.into(), node)));
        all.retain(|_, node| !node.is_absent());
        let tree = self.objects.put(Tree(Vec::from_iter(all)).encode())?;
        self.objects.flush()?;
        let is_partial = matches!(folder.body, Body::Partial(_));
        Ok(folder.with(if is_partial { Body::Partial(tree) } else { Body::Folder(tree) }))
    }
}

impl Store {
    /// Stores a snapshot that has the files of `base`, and the databases at the end of `window` without
    /// the changes that are `taken_back`.
    pub fn rewind_tables(
        &self,
        base: Hash,
        window: Window,
        taken_back: &dyn Fn(&TableChange<'_>) -> bool,
    ) -> Result<Hash, Error> {
        let _no_sweep = system::lock(&self.sweep_lock(), File::try_lock_shared, None)?;
        let reader = Reader::new(self)?;
        let (before, after) = (reader.view(window.before)?, reader.view(window.after)?);
        let (deltas, mut servers) = (reader.table_deltas(&before, &after)?, after.servers);
        for same in deltas.chunk_by(|a, b| database_of(&a.path) == database_of(&b.path)) {
            let Some(name) = same.first().map(|it| database_of(&it.path)) else { continue };
            let (old, new) = (reader.node(&before, &name)?, reader.node(&after, &name)?);
            let (is_named, is_new) = (reader.is_named(&before, &name)?, old.is_absent());
            let is_taken = |delta: &&Delta| {
                let went = || {
                    let (old, new) =
                        (reader.table(&delta.before).ok()??, reader.table(&delta.after).ok()?);
                    reader.rows(&delta.path).went(&old, &old, new.as_ref()).ok()?
                };
                let has_lost = &|| delta.after.is_absent() || went().is_some();
                taken_back(&TableChange { name: &delta.path, is_named, is_new, has_lost })
            };
            let taken = Vec::from_iter(same.iter().filter(is_taken));
            let database = if taken.is_empty() {
                continue;
            } else if taken.len() == same.len() {
                old
            } else {
                let tables = taken.iter().filter(|it| is_table(&it.path));
                let tables = tables.filter_map(|it| Some((it.path.file_name()?, it.before)));
                let catalogue = reader.tree(&old)?.get(NOTES).map(|it| (OsStr::new(NOTES), it));
                reader.with_entries(
                    if new.is_absent() { old } else { new },
                    tables.chain(catalogue).collect(),
                )?
            };
            servers = reader.with_database(servers, &name, database)?;
        }
        reader.with_servers(base, servers)
    }
}
