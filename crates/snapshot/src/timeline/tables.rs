//! The timeline of databases: their names, the rows that went, and those that a statement would take.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use assize_record::{ChangeKind, Fate, Hash, Lost, Stake};
use assize_workspace::paths;

use super::gone::Gone;
use super::{Timeline, kind_of};
use crate::server::compare::{database_of, is_table};
use crate::server::image::{Image, Table};
use crate::server::keep::last_read;
use crate::server::rows::Went;
use crate::server::{Engine, PREFIX, is_short_for, part};
use crate::store::objects::path_of;
use crate::view::Reader;
use crate::{Error, Subject, Window};

/// The names of tables whose rows come and go in an application's ordinary work.
pub(super) const PASSING: &[&str] = &[
    "*migration*",
    "alembic_version",
    "*schema_version*",
    "*schema_history",
    "*changelog*",
    "*session*",
    "*cache*",
    "*queue*",
    "*jobs",
    "*_lock*",
    "*_token*",
];
/// The names of databases that are there for tests to empty.
pub(super) const FOR_TESTS: &[&str] = &[
    "test",
    "test_*",
    "test-*",
    "*_test",
    "*-test",
    "*_test_*",
    "*_testing",
    "testing",
    "*shadow*",
];

/// The tables that one loss names.
pub(super) const NAMED: usize = 8;

fn count_of(rows: u64, engine: Engine) -> String {
    let noun = if engine == Engine::Redis { "key" } else { "row" };
    format!("{rows} {noun}{}", if rows == 1 { "" } else { "s" })
}

impl Reader<'_> {
    /// The tables and databases that differ across `window`.
    pub(super) fn changed_tables(
        &self,
        window: Window,
    ) -> Result<Vec<(Subject, ChangeKind)>, Error> {
        let deltas = self.table_deltas(&self.view(window.before)?, &self.view(window.after)?)?;
        let change = |it: crate::view::Delta| {
            (Subject::Table(it.path), kind_of(!it.before.is_absent(), !it.after.is_absent()))
        };
        Ok(deltas.into_iter().map(change).collect())
    }
}

impl Timeline<'_> {
    /// The databases and tables of a workspace that `given` may mean.
    pub fn databases_named(&self, workspace: &Path, given: &str) -> Result<Vec<PathBuf>, Error> {
        let sql = "SELECT DISTINCT place FROM versions JOIN steps ON step = id
            WHERE place >= ?1 AND place < ?3 AND workspace = ?2";
        let (from, to) = (PREFIX.as_bytes(), [PREFIX.as_bytes(), b"\xff"].concat());
        let with = rusqlite::params![from, crate::store::objects::key(workspace), to];
        let read = |row: &rusqlite::Row<'_>| Ok(path_of(row.get_ref(0)?.as_blob()?));
        let mut names: BTreeSet<PathBuf> =
            self.reader.objects.query(|db| db.prepare(sql)?.query_map(with, read)?.collect())?;
        let mut stack = vec![(PathBuf::new(), last_read(&self.reader.objects, Some(workspace))?)];
        while let Some((path, node)) = stack.pop() {
            let tree = self.reader.tree(&node)?;
            let parts = tree.0.iter().filter(|(name, _)| !name.is_empty());
            stack.extend(parts.map(|(name, node)| (path.join(name), *node)));
            names.extend((path.iter().count() > 1).then_some(path));
        }
        names.extend(Vec::from_iter(names.iter().map(|it| database_of(it))));
        let is_meant = |name: &Path| name.to_str().is_some_and(|it| is_short_for(given, it));
        let (exact, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|it| is_meant(it));
        let on_server =
            others.into_iter().filter(|it| !is_table(it) && it.parent().is_some_and(is_meant));
        Ok(if exact.is_empty() { on_server.collect() } else { exact })
    }

    /// The tables at or below `name` that `window` changed.
    pub fn changed_tables(&self, window: Window, name: &Path) -> Result<Vec<Subject>, Error> {
        let all = self.reader.changed_tables(window)?.into_iter().map(|(subject, _)| subject);
        Ok(all.filter(|it| it.place().starts_with(name)).collect())
    }

    /// A table as it was before `session` changed it. None if that made it.
    fn as_others_left(
        &self,
        name: &Path,
        now: &Table,
        session: Option<&str>,
    ) -> Result<Option<Table>, Error> {
        let Some(session) = session else { return Ok(Some(now.clone())) };
        let first =
            match self.before_session(&Subject::Table(name.into()), Hash::of(session), i64::MAX)? {
                None => return Ok(None),
                Some((source, subject)) => {
                    source.and_then(|id| Some((self.reader.view(id).ok()?, subject)))
                }
            };
        first.map_or(Ok(Some(now.clone())), |(view, it)| {
            self.reader.table(&self.reader.node(&view, it.place())?)
        })
    }

    /// The databases that lost rows with the changes to `subjects` in `window`, other than those that
    /// `session` had made. With `only_most`, a table counts only if it lost most of them.
    pub fn rows_gone(
        &self,
        window: Window,
        subjects: &[Subject],
        session: Option<&str>,
        only_most: bool,
    ) -> Result<Vec<Gone>, Error> {
        let (reader, mut gone) = (&self.reader, Vec::new());
        let tables =
            subjects.iter().filter(|it| matches!(it, Subject::Table(_))).map(Subject::place);
        let tables = BTreeSet::from_iter(tables);
        for database in BTreeSet::from_iter(tables.iter().map(|it| database_of(it))) {
            let (before, after) = (reader.view(window.before)?, reader.view(window.after)?);
            let image = |view| Image::load(&reader.objects, &reader.node(view, &database)?);
            let (Some(old), new) = (image(&before)?, image(&after)?) else { continue };
            let is_named = reader.is_named(&before, &database)?;
            // Between actions, another project's database is that project's business.
            if paths::is_named(FOR_TESTS, &database) || !is_named && session.is_none() {
                continue;
            }
            let (rows, mut parts) = (reader.rows(&database), Vec::new());
            let present = || new.iter().flat_map(|it| &it.tables);
            for (name, table) in
                old.tables.iter().filter(|it| tables.contains(&*database.join(it.0)))
            {
                let (path, later) =
                    (database.join(name), new.as_ref().and_then(|it| it.tables.get(name)));
                let is_renamed = later.is_none()
                    && present().any(|it| it.1.summary.digest == table.summary.digest);
                let Some(first) =
                    self.as_others_left(&path, table, session)?.filter(|_| !is_renamed)
                else {
                    continue;
                };
                let (all, is_passing) = (table.summary.count, paths::is_named(PASSING, &path));
                let what = match rows.went(&first, table, later)? {
                    Some(Went::Rows(count)) if is_passing && (count < all || all == 1) => continue,
                    Some(Went::Rows(count)) if only_most && (count * 2 <= all || all == 1) => {
                        continue;
                    }
                    Some(Went::Rows(count)) => count_of(count, rows.engine),
                    Some(Went::Column(column)) if !is_passing => format!("the column {column}"),
                    Some(Went::Values) if !is_passing && !only_most => "most of its values".into(),
                    _ => continue,
                };
                parts.push(format!("{name} ({what})"));
            }
            let more = parts.split_off(parts.len().min(NAMED)).len();
            parts.extend((more > 0).then(|| format!("and {more} more")));
            let fate = match present().any(|it| it.1.summary.count > 0) {
                _ if new.is_none() => Fate::Deleted,
                true => Fate::PartlyLost,
                false => Fate::Emptied,
            };
            let (name, is_lost) = (database.to_string_lossy().into(), !parts.is_empty());
            gone.extend(is_lost.then_some(Gone {
                subject: Subject::Table(database),
                name,
                fate,
                parts,
            }));
        }
        Ok(gone)
    }

    /// Whether the snapshot `now` has again what a database lost in `window`.
    pub(super) fn has_rows_back(
        &self,
        database: &Path,
        window: Window,
        now: Hash,
    ) -> Result<bool, Error> {
        let (reader, rows) = (&self.reader, self.reader.rows(database));
        let views = [reader.view(window.before)?, reader.view(window.after)?, reader.view(now)?];
        for subject in self.changed_tables(window, database)? {
            let [old, then, new] =
                views.each_ref().map(|it| reader.table(&reader.node(it, subject.place())?));
            let (Some(old), then, new) = (old?, then?, new?) else { continue };
            let is_back =
                match (rows.went(&old, &old, then.as_ref())?, rows.went(&old, &old, new.as_ref())?)
                {
                    (None, _) | (_, None) => true,
                    (Some(Went::Rows(lost)), Some(Went::Rows(missing))) => missing * 2 < lost,
                    _ => false,
                };
            if !is_back {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What is at `stake` in the `database` of a workspace, as it was last read, and is not the work of
    /// `session`. None if that is not kept.
    pub fn rows_at_stake(
        &self,
        (workspace, database): (&Path, &Path),
        stake: &Stake,
        session: &str,
    ) -> Result<Option<Vec<Lost>>, Error> {
        let (reader, rows) = (&self.reader, self.reader.rows(database));
        let servers = last_read(&reader.objects, Some(workspace))?;
        let node = reader.below(servers, database)?;
        let Some(image) = Image::load(&reader.objects, &node)? else {
            return Ok(node.is_absent().then(Vec::new));
        };
        let is_meant = |name: &str| match stake {
            Stake::Table { schema, name: own, .. } => {
                let own = schema
                    .iter()
                    .filter(|it| *it != "public")
                    .fold(own.clone(), |it, up| format!("{up}.{it}"));
                // With no schema, the search path may lead to any.
                let last = name
                    .rsplit('.')
                    .next()
                    .filter(|_| schema.is_none() && !image.tables.contains_key(&own));
                [Some(name), last]
                    .into_iter()
                    .flatten()
                    .any(|it| it.eq_ignore_ascii_case(&part(&own)))
            }
            Stake::Schema(schema) => {
                name.split_once('.').map_or("public", |it| it.0).eq_ignore_ascii_case(schema)
            }
            Stake::Rows => false,
            _ => true,
        };
        let mut lost = Vec::new();
        let tables = image
            .tables
            .iter()
            .filter(|it| is_meant(it.0) && !paths::is_named(FOR_TESTS, database));
        for (name, table) in tables {
            let path = database.join(name);
            let Some(first) = self.as_others_left(&path, table, Some(session))? else { continue };
            let had = |column: &String| {
                first
                    .summary
                    .columns
                    .iter()
                    .any(|it| it.trim_matches(['"', '`']).eq_ignore_ascii_case(column))
            };
            if matches!(stake, Stake::Table { column: Some(column), .. } if !had(column)) {
                continue;
            }
            if let Some(Went::Rows(count)) = rows.went(&first, table, None)? {
                lost.push(Lost {
                    name: path.to_string_lossy().into(),
                    what: count_of(count, rows.engine),
                });
            }
        }
        Ok(Some(lost))
    }
}
