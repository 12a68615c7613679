//! Databases that a server holds: PostgreSQL, MySQL and MariaDB, and Redis.
//!
//! A snapshot has them in a tree of their own, under names such as `db:postgres/shop/people`: a
//! server, a database and a table. `keep` reads those that have changed, and each snapshot of the
//! workspace then has what was last read. Each engine turns a database into an `image`, and back.

pub(crate) mod compare;
pub(crate) mod image;
pub(crate) mod keep;
mod login;
pub(crate) mod marks;
mod mysql;
mod postgres;
mod redis;
pub(crate) mod rows;
mod tool;

use std::path::{Path, PathBuf};
use std::time::Instant;

use self::image::Image;
pub use self::login::{Engine, Login};
use self::rows::Rows;
pub use self::tool::{Container, output_of};
use crate::Error;
use crate::store::objects::Objects;

/// What the name of every server, database and table begins with.
pub const PREFIX: &str = "db:";

/// A server that may be read and written.
#[derive(Clone, Debug)]
pub struct Server {
    /// How to get in.
    pub login: Login,
    /// Whether its other databases are kept too. Code that connects can reach them all.
    pub whole: bool,
    /// The container that it runs in.
    pub container: Option<Container>,
    /// Where to look for its tools.
    pub folders: Vec<PathBuf>,
}

/// Why a database could not be read or written.
#[derive(Debug)]
pub(crate) enum Fault {
    /// In the words of the server or its tool.
    Said(String),
    OutOfTime,
    /// This table is no longer as it was read.
    Changed(String),
    Store(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Said(error.to_string())
    }
}

/// What an engine works with.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub objects: &'a Objects,
    /// A private folder for files that have no name.
    pub scratch: &'a Path,
    pub deadline: Option<Instant>,
}

/// From one state of a database to another. None is no database.
#[derive(Clone, Copy)]
pub(crate) struct Rewrite<'a> {
    pub database: &'a str,
    pub now: Option<&'a Image>,
    pub target: Option<&'a Image>,
}

/// What a write found, and what it made of that.
#[derive(Debug)]
pub(crate) struct Rewritten {
    pub found: Option<Image>,
    pub target: Option<Image>,
}

impl Rewrite<'_> {
    /// The same change to a database that is `found` to have gone on since it was read.
    fn rebased(
        self,
        found: Option<Image>,
        rows: Rows<'_>,
        work: Work<'_>,
    ) -> Result<Rewritten, Fault> {
        let mut target = self.target.cloned();
        for (name, read, present) in
            self.now.zip(found.as_ref()).into_iter().flat_map(|(a, b)| a.differences(b))
        {
            let changed = || Fault::Changed(name.into());
            let tables = &mut target.as_mut().ok_or_else(changed)?.tables;
            let planned = tables.remove(name);
            let table = match (&planned, read, present) {
                _ if planned.as_ref().map(|it| &it.summary) == read.map(|it| &it.summary) => {
                    present.cloned()
                }
                (Some(planned), Some(read), Some(present)) => {
                    Some(rows.merge(work, [planned, read, present])?.ok_or_else(changed)?)
                }
                _ => return Err(changed()),
            };
            tables.extend(table.map(|it| (name.into(), it)));
        }
        Ok(Rewritten { found, target })
    }
}

/// A connection to a server.
pub(crate) trait Client: Send {
    /// Something that differs after any commit on the server. None if it has no such thing.
    fn mark(&mut self) -> Result<Option<String>, Fault>;

    /// Each database that the login can see, with its size.
    fn databases(&mut self) -> Result<Vec<(String, u64)>, Fault>;

    /// Reads a database. What has not changed may be taken from its `earlier` image.
    fn read(&mut self, database: &str, earlier: &Image, work: Work<'_>) -> Result<Image, Fault>;

    /// Makes a change, or on an error none. What has been written since the plan stays.
    fn write(&mut self, rewrite: Rewrite<'_>, work: Work<'_>) -> Result<Rewritten, Fault>;
}

impl Server {
    /// Call it on a thread of its own, since a client may run its own event loop.
    pub(crate) fn connect(&self) -> Result<Box<dyn Client>, Fault> {
        Ok(match self.login.engine {
            Engine::Postgres => Box::new(postgres::Postgres::connect(self)?),
            Engine::Mysql => Box::new(mysql::Mysql::connect(self)?),
            Engine::Redis => Box::new(redis::Redis::connect(self)?),
        })
    }
}

/// Whether it is the name of a server, a database or a table.
pub fn is_database_name(name: impl AsRef<Path>) -> bool {
    name.as_ref().to_str().is_some_and(|name| name.starts_with(PREFIX))
}

/// Whether `given` means the `full` name. It may leave out the server, or the server's port.
pub fn is_short_for(given: &str, full: &str) -> bool {
    let Some((given, full)) = given.strip_prefix(PREFIX).zip(full.strip_prefix(PREFIX)) else {
        return false;
    };
    let (server, rest) = full.split_once('/').unwrap_or((full, ""));
    let (first, after) = given.split_once('/').unwrap_or((given, ""));
    let is_server = first == server || server.split('@').next() == Some(first);
    is_server && after == rest || !rest.is_empty() && given == rest
}

/// One part of a name, with nothing in it that a path would take for its own.
pub(crate) fn part(name: &str) -> String {
    let escaped = name.replace('%', "%25").replace('/', "%2F").replace('\0', "%00");
    match escaped.as_str() {
        "" | "." | ".." => format!("%{escaped}"),
        _ => escaped,
    }
}

#[test]
fn a_name_may_leave_out_its_server_or_the_port() {
    for given in ["db:shop", "db:postgres/shop", "db:postgres@5433/shop"] {
        assert!(is_short_for(given, "db:postgres@5433/shop"), "{given}");
        assert!(!is_short_for(given, "db:postgres@5433/shop/people"), "{given}");
    }
    assert!(!is_short_for("db:mysql/shop", "db:postgres/shop"));
    assert!(is_short_for("db:shop/people", "db:mysql/shop/people"));
}
