//! PostgreSQL. Rows go by `COPY`, a table at a time, and definitions come from `pg_dump`.

mod restore;
mod schema;
mod survey;

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use postgres::error::SqlState;
use postgres::{Config, IsolationLevel, NoTls, Transaction};

use self::survey::{Kind, Relation, Survey};
use super::image::{Image, Summary};
use super::rows::Writer;
use super::{Client, Fault, Rewrite, Rewritten, Server, Work};

/// So that equal rows are equal text.
const SETTINGS: &str = "SET DateStyle = ISO; SET IntervalStyle = postgres;
    SET TimeZone = UTC; SET extra_float_digits = 3; SET bytea_output = hex; SET row_security = off;
    SET synchronize_seqscans = off; SET standard_conforming_strings = on; SET xmloption = content;
    SET check_function_bodies = off; SET statement_timeout = 0; SET lock_timeout = '3s';
    SET idle_in_transaction_session_timeout = 0; SET client_min_messages = error; SET jit = off";

/// The transactions that have ended. Unlike the position in the log, it moves just when a commit shows.
const MARK: &str =
    "SELECT concat(pg_postmaster_start_time(), txid_current_snapshot()), pg_is_in_recovery()";

const DATABASES: &str = "SELECT datname::text, CASE WHEN has_database_privilege(oid, 'CONNECT')
    THEN pg_database_size(oid) END FROM pg_database WHERE datallowconn AND NOT datistemplate";

pub(super) struct Postgres {
    server: Server,
    /// It is connected to any one of the databases.
    client: postgres::Client,
    database: String,
}

impl From<postgres::Error> for Fault {
    fn from(error: postgres::Error) -> Self {
        use std::error::Error;
        match (error.as_db_error(), error.source()) {
            (Some(said), _) if *said.code() == SqlState::QUERY_CANCELED => Self::OutOfTime,
            (Some(said), _) if *said.code() == SqlState::LOCK_NOT_AVAILABLE => {
                Self::Said("another connection keeps a table locked; end its transaction".into())
            }
            (Some(said), _) if *said.code() == SqlState::INSUFFICIENT_PRIVILEGE => Self::Said(
                format!("{}. Give the URL of a user who may to `assize db add`", said.message()),
            ),
            // The details would show rows.
            (Some(said), _) => Self::Said(said.message().into()),
            (_, Some(cause)) => Self::Said(format!("{error}: {cause}")),
            _ => Self::Said(error.to_string()),
        }
    }
}

fn open(
    Server { login, .. }: &Server,
    database: &str,
) -> Result<postgres::Client, postgres::Error> {
    let mut config = Config::new();
    match login.socket().as_deref().and_then(std::path::Path::parent) {
        Some(folder) => config.host_path(folder),
        None => config.host(&login.host),
    };
    config.port(login.port).user(&login.user).password(&login.password).dbname(database);
    config.application_name("assize").connect_timeout(Duration::from_secs(5));
    let mut client = config.connect(NoTls)?;
    client.batch_execute(SETTINGS).map(|()| client)
}

/// A connection to the first of `databases` that is there.
fn open_any<'a>(
    server: &Server,
    databases: impl IntoIterator<Item = &'a str>,
) -> Result<(postgres::Client, String), Fault> {
    let mut fault = Fault::Said("it has no database to connect to".into());
    for database in databases {
        match open(server, database) {
            Err(error) if error.code() == Some(&SqlState::INVALID_CATALOG_NAME) => {
                fault = error.into()
            }
            opened => return Ok((opened?, database.into())),
        }
    }
    Err(fault)
}

impl Postgres {
    pub fn connect(server: &Server) -> Result<Self, Fault> {
        let (client, database) =
            open_any(server, [&server.login.database, "postgres", "template1"])?;
        Ok(Self { server: server.clone(), client, database })
    }

    /// One that can stay open. In the project's own database it would be in the way of `DROP DATABASE`,
    /// and the server ends it soon, since a shutdown may wait for it. None if the user may have only so
    /// many.
    pub fn for_marks(server: &Server) -> Option<Self> {
        let (mut client, database) = open_any(server, ["postgres"]).ok()?;
        client.batch_execute("SET idle_session_timeout = '10s'").ok()?;
        let unlimited = "SELECT FROM pg_roles WHERE rolname = session_user AND rolconnlimit < 0";
        client.query_opt(unlimited, &[]).ok()??;
        Some(Self { server: server.clone(), client, database })
    }

    fn enter(&mut self, database: &str) -> Result<(), Fault> {
        if self.database != database || self.client.is_closed() {
            (self.client, self.database) = (open(&self.server, database)?, database.into());
        }
        Ok(())
    }
}

/// A table and its columns, as `COPY` takes them.
fn copied(Summary { quoted, columns, .. }: &Summary) -> String {
    if columns.is_empty() { quoted.clone() } else { format!("{quoted} ({})", columns.join(", ")) }
}

/// Gives the tables of `image` the rows and the sequences of `relations`.
fn read_rows(
    db: &mut Transaction<'_>,
    relations: &[Relation],
    (image, earlier): (&mut Image, &Image),
    work: Work<'_>,
) -> Result<(), Fault> {
    for Relation { table: name, quoted, columns, types, key, kind, .. } in relations {
        let unknown = || Fault::Said(format!("no definition of {quoted} was found"));
        let table = image.tables.get_mut(name).ok_or_else(unknown);
        let (table, mark) = match *kind {
            Kind::Table(mark) => (table?, mark),
            Kind::Sequence(state) => {
                table?.summary.counters.insert(quoted.clone(), state);
                continue;
            }
            Kind::FilledView | Kind::Other => continue,
        };
        let (summary, old) = (&mut table.summary, earlier.tables.get(name));
        (summary.quoted, summary.columns, summary.key) =
            (quoted.clone(), columns.clone(), key.clone());
        summary.types.clone_from(types);
        if let Some(old) = old.filter(|it| it.mark == mark) {
            table.fill_from(old);
            continue;
        }
        let copy = db.copy_out(&format!("COPY {} TO STDOUT", copied(summary)))?;
        let (mut copy, mut line) = (BufReader::with_capacity(1 << 16, copy), Vec::new());
        let mut rows = Writer::new(work);
        while copy.read_until(b'\n', &mut line)? > 0 {
            rows.add(line.strip_suffix(b"\n").unwrap_or(&line))?;
            line.clear();
        }
        rows.finish(table, old)?;
        table.mark = mark;
    }
    Ok(())
}

impl Client for Postgres {
    fn mark(&mut self) -> Result<Option<String>, Fault> {
        let row = self.client.query_typed_one(MARK, &[])?;
        match row.try_get(1)? {
            true => Err(Fault::Said("it is a standby of another server".into())),
            false => Ok(Some(row.try_get(0)?)),
        }
    }

    fn databases(&mut self) -> Result<Vec<(String, u64)>, Fault> {
        let mut all = Vec::new();
        for row in self.client.query(DATABASES, &[])? {
            let size: Option<i64> = row.try_get(1)?;
            all.push((row.try_get(0)?, size.unwrap_or(0).unsigned_abs()));
        }
        Ok(all)
    }

    fn read(&mut self, database: &str, earlier: &Image, work: Work<'_>) -> Result<Image, Fault> {
        self.enter(database)?;
        let reading =
            self.client.build_transaction().isolation_level(IsolationLevel::RepeatableRead);
        let mut db = reading.read_only(true).start()?;
        let left =
            work.deadline.map(|it| it.saturating_duration_since(Instant::now()).as_millis() + 1);
        db.batch_execute(&format!("SET LOCAL statement_timeout = {}", left.unwrap_or(0)))?;
        let survey = Survey::take(&mut db)?;
        let mut image = match survey.mark == earlier.catalogue.mark {
            true => schema::of(earlier),
            false => schema::read(&mut db, (&self.server, database), &survey, work)?,
        };
        image.catalogue.mark = survey.mark;
        read_rows(&mut db, &survey.relations, (&mut image, earlier), work)?;
        Ok(image)
    }

    fn write(&mut self, rewrite: Rewrite<'_>, work: Work<'_>) -> Result<Rewritten, Fault> {
        let Rewrite { database, now, target } = rewrite;
        let beside = |server: &Server| {
            let others = ["postgres", "template1"].into_iter().filter(|it| *it != database);
            open_any(server, others).map(|(client, _)| client)
        };
        let remove = format!("DROP DATABASE \"{}\" WITH (FORCE)", database.replace('"', "\"\""));
        if let (None, Some(target)) = (now, target) {
            let (mut client, mut statements) =
                (beside(&self.server)?, target.catalogue.create.iter());
            statements.next().map(|it| client.batch_execute(it)).transpose()?;
            // A setting that only a superuser may give must not keep the rows from coming back.
            statements.for_each(|it| drop(client.batch_execute(it)));
        }
        let written =
            self.enter(database).and_then(|()| restore::write(&mut self.client, rewrite, work));
        if (now.is_none() && written.is_err()) || (target.is_none() && written.is_ok()) {
            beside(&self.server)?.batch_execute(&remove)?;
        }
        written
    }
}
