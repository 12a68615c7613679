//! Undo in the databases of servers: which tables get which state, and writing that.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Planner, leads_back};
use crate::server::compare::{database_of, is_table};
use crate::server::image::{Image, Table};
use crate::server::keep::greet;
use crate::server::{Fault, Rewrite, Rewritten, Server, Work};
use crate::store::objects::Objects;
use crate::tree::Node;
use crate::view::Reader;
use crate::view::changes::{Edit, State, Subject};
use crate::{Cover, Error, Store, Window, system};

/// What is to happen to one database. None is no database.
#[derive(Debug)]
pub(crate) struct DatabaseStep {
    name: String,
    server: Server,
    now: Option<Image>,
    target: Option<Image>,
}

impl Fault {
    fn of(self, database: &str) -> Error {
        let cause = match self {
            Self::Store(error) => return error,
            Self::Said(cause) => cause,
            Self::OutOfTime => "its server does not answer".into(),
            Self::Changed(table) => format!("{table} changed meanwhile; try again"),
        };
        Error::Server(database.into(), cause)
    }
}

fn node(state: &State) -> Node {
    if let State::Path(node) = state { *node } else { Node::UNKNOWN }
}

impl Planner<'_> {
    /// Plans to revert each table among `all`.
    pub fn revert_tables(
        &mut self,
        all: &BTreeMap<Subject, Vec<Edit>>,
    ) -> Result<Vec<DatabaseStep>, Error> {
        let mut databases = BTreeMap::<PathBuf, Vec<_>>::new();
        for (subject, edits) in all.iter().filter(|it| matches!(it.0, Subject::Table(_))) {
            databases
                .entry(database_of(subject.place()))
                .or_default()
                .push((subject, edits.as_slice()));
        }
        let mut steps = Vec::new();
        for (database, edits) in databases {
            steps.extend(self.revert_database(&database, &edits)?);
        }
        Ok(steps)
    }

    /// The way to a database, which must have been read just now. One that is gone has only its server.
    fn way_to(&self, name: &str) -> Result<Server, Error> {
        let covers = || self.reader.store.covers.iter();
        let is_beside = |it: &&Cover| {
            it.gap.is_none()
                && it.server.whole
                && Path::new(name).starts_with(it.server.login.server())
        };
        let on_server =
            || covers().find(|it| Path::new(name).starts_with(it.server.login.server()));
        match covers()
            .find(|it| it.name == name)
            .or_else(|| covers().find(is_beside))
            .or_else(on_server)
        {
            Some(Cover { server, gap: None, .. }) => Ok(server.clone()),
            other => {
                let cause = other.and_then(|it| it.gap.as_ref()).map(|(_, cause)| cause.as_str());
                let cause = cause.unwrap_or("it cannot be reached; `assize db list` says why");
                Err(Error::Server(
                    name.into(),
                    format!("{cause}. To undo the rest, add --except {name}"),
                ))
            }
        }
    }

    fn revert_database(
        &mut self,
        database: &Path,
        all: &[(&Subject, &[Edit])],
    ) -> Result<Option<DatabaseStep>, Error> {
        let (name, objects) = (database.to_string_lossy().into_owned(), &self.reader.objects);
        let server = self.way_to(&name)?;
        let now = Image::load(objects, &self.node(database)?)?;
        let tables = now.iter().flat_map(|it| it.tables.clone()).collect();
        let (mut target, mut sources) = (Image { tables, ..Image::default() }, Vec::new());
        let mut whole = None;
        for &(subject, edits) in all {
            let Some(first) = edits.first() else { continue };
            let present = self.node(subject.place())?;
            let net = Edit { after: State::Path(present), ..first.clone() };
            let source = self.reader.node(&first.source, database)?;
            if !self.reader.can_restore(&node(&first.before))? {
                self.lost.insert(net.name);
                continue;
            }
            sources.extend((!sources.contains(&source)).then_some(source));
            if !is_table(subject.place()) {
                whole = Some((subject, net));
                continue;
            }
            let Some(state) =
                self.earlier_table(subject.place(), edits, present).map_err(|it| it.of(&name))?
            else {
                self.conflicts.insert(net.name);
                continue;
            };
            let own =
                subject.place().file_name().unwrap_or_default().to_string_lossy().into_owned();
            let summary = |table: Option<&Table>| table.map(|it| it.summary.clone());
            if summary(state.as_ref()) != summary(target.tables.get(&own)) {
                self.merged.extend((!leads_back(edits, &net.after)).then(|| net.name.clone()));
                let before = state.as_ref().map_or(Ok(Node::ABSENT), |it| it.store(objects))?;
                self.reverts.insert(subject.clone(), Edit { before: State::Path(before), ..net });
                target.tables.remove(&own);
                target.tables.extend(state.map(|table| (own, table)));
            }
        }
        objects.flush()?;
        let sources = sources.iter().filter_map(|it| Image::load(objects, it).transpose());
        for Image { catalogue, .. } in sources.collect::<Result<Vec<_>, _>>()?.iter().chain(&now) {
            match target.catalogue.name.is_empty() {
                true => target.catalogue = catalogue.clone(),
                false => target.order_also(&catalogue.order),
            }
        }
        let mut is_there = now.is_some() || !target.tables.is_empty();
        if let Some((subject, net)) =
            whole.filter(|(_, net)| net.before.is_absent() != net.after.is_absent())
        {
            // A new database in which others have made tables stays.
            is_there = !net.before.is_absent() || !target.tables.is_empty();
            match is_there == now.is_some() {
                true => drop(self.left.insert(net.name)),
                false => drop(self.reverts.insert(subject.clone(), net)),
            }
        }
        let target = is_there.then_some(target);
        let is_same = match (&now, &target) {
            (Some(now), Some(target)) => now.differences(target).is_empty(),
            (now, target) => now.is_none() && target.is_none(),
        };
        Ok((!is_same).then_some(DatabaseStep { name, server, now, target }))
    }

    /// The state of a table without `edits`, which may be that it is absent. None for a conflict.
    fn earlier_table(
        &self,
        name: &Path,
        edits: &[Edit],
        now: Node,
    ) -> Result<Option<Option<Table>>, Fault> {
        let (reader, rows) = (self.reader, self.reader.rows(name));
        if let Some(first) = edits.first().filter(|_| leads_back(edits, &State::Path(now))) {
            return Ok(Some(reader.table(&node(&first.before))?));
        }
        let work = Work { objects: &reader.objects, scratch: &reader.store.folder, deadline: None };
        let (mut state, none) = (reader.table(&now)?, Table::default());
        for edit in edits.iter().rev() {
            let [before, after] =
                [reader.table(&node(&edit.before))?, reader.table(&node(&edit.after))?];
            let is = |other: &Option<Table>| {
                other.as_ref().map(|it| &it.summary) == state.as_ref().map(|it| &it.summary)
            };
            // A table of Redis is only a prefix, which is there while a key has it.
            let is_prefix = [&before, &after, &state]
                .into_iter()
                .flatten()
                .all(|it| it.summary.definitions.is_empty());
            state = if is(&after) || is(&before) {
                before
            } else if is_prefix || before.is_some() && state.is_some() {
                let tables = [&before, &after, &state].map(|it| it.as_ref().unwrap_or(&none));
                let Some(merged) = rows.merge(work, tables)? else { return Ok(None) };
                Some(merged).filter(|it| !is_prefix || it.summary.count > 0)
            } else {
                return Ok(None);
            };
        }
        Ok(Some(state))
    }
}

impl DatabaseStep {
    /// Carries it out, and gives the step that would reverse it.
    pub(super) fn apply(&self, store: &Store, objects: &Objects) -> Result<Self, Error> {
        let (now, target) = (self.now.as_ref(), self.target.as_ref());
        let database = now.or(target).map_or("", |it| it.catalogue.name.as_str());
        let work = Work { objects, scratch: &store.folder, deadline: None };
        let write = || greet(&self.server)?.0.write(Rewrite { database, now, target }, work);
        let written = std::thread::scope(|scope| scope.spawn(write).join());
        let Rewritten { found, mut target } =
            written.unwrap_or(Err(Fault::OutOfTime)).map_err(|it| it.of(&self.name))?;
        // The server has new marks for what was written.
        target.iter_mut().for_each(|it| it.catalogue.mark = 0);
        Ok(Self {
            name: self.name.clone(),
            server: self.server.clone(),
            now: target,
            target: found,
        })
    }
}

/// What an undo wrote to the databases of servers.
#[derive(Debug, Default)]
pub struct Applied(pub(super) Vec<DatabaseStep>);

impl Store {
    /// `window`, with just what was `applied` as its changes to databases. An app may have written to
    /// the same tables meanwhile, and that is not the undo's work.
    pub fn with_applied(
        &self,
        window: Window,
        Applied(reversals): &Applied,
    ) -> Result<Window, Error> {
        let _no_sweep = system::lock(&self.sweep_lock(), File::try_lock_shared, None)?;
        let reader = Reader::new(self)?;
        let servers = reader.view(window.after)?.servers;
        let with = |base, side: fn(&DatabaseStep) -> &Option<Image>| {
            let mut servers = servers;
            for step in reversals {
                let node = side(step).as_ref().map(|it| it.store(&reader.objects)).transpose()?;
                servers = reader.with_database(
                    servers,
                    step.name.as_ref(),
                    node.unwrap_or(Node::ABSENT),
                )?;
            }
            reader.with_servers(base, servers)
        };
        Ok(Window {
            before: with(window.before, |it| &it.target)?,
            after: with(window.after, |it| &it.now)?,
        })
    }
}
