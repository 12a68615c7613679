//! What the ledger asks of a database. Both stores take the same statements, whose parameters are
//! `$1`, `$2` and so on, in that order.

use std::time::Duration;

use assize_record::FORMAT;

use super::home::Home;
use super::postgres::{Address, Postgres};
use super::sqlite::Sqlite;
use crate::Error;

/// A value that a statement is given.
#[derive(Clone, Copy)]
pub(super) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

impl From<u64> for Param<'_> {
    fn from(number: u64) -> Self {
        // Only the bound of a range is ever too large.
        Self::Int(Some(number.try_into().unwrap_or(i64::MAX)))
    }
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Param<'a> {
    fn from(text: &'a T) -> Self {
        Self::Text(Some(text.as_ref()))
    }
}

/// A value in a row. Text comes as bytes, since an edit may have left anything there.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Int(u64),
    Bytes(&'a [u8]),
    /// Nothing that the ledger writes.
    Other,
}

impl Cell<'_> {
    pub fn signed(number: i64) -> Self {
        number.try_into().map_or(Self::Other, Self::Int)
    }

    pub fn int(self) -> Option<u64> {
        if let Self::Int(number) = self { Some(number) } else { None }
    }

    pub fn bytes(self) -> Option<Vec<u8>> {
        if let Self::Bytes(bytes) = self { Some(bytes.to_vec()) } else { None }
    }

    pub fn text(self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }

    /// What `read` makes of a value that may be null.
    pub fn nullable<T>(self, read: fn(Self) -> Option<T>) -> Option<Option<T>> {
        if let Self::Null = self { Some(None) } else { read(self).map(Some) }
    }
}

/// The cells of a row, filled up with nulls.
pub(super) type Row<'a> = [Cell<'a>; 5];

/// Takes a row, and says whether it wants another. It must not use the same connection.
pub(super) type Each<'a> = &'a mut dyn FnMut(Row<'_>) -> bool;

/// Something that answers queries.
pub(super) trait Rows {
    fn scan(&self, sql: &'static str, params: &[Param<'_>], each: Each<'_>) -> Result<(), Error>;

    /// The server that answers in place of a database.
    fn source(&self) -> Option<&dyn super::Source> {
        None
    }

    /// Asks for the row of each of `seqs`, in their order, and takes them all.
    fn scan_each(&self, sql: &'static str, seqs: &[u64], each: Each<'_>) -> Result<(), Error> {
        seqs.iter().try_for_each(|&seq| self.scan(sql, &[seq.into()], each))
    }
}

impl dyn Rows + '_ {
    /// What `read` makes of the first row.
    pub fn first<T>(
        &self,
        sql: &'static str,
        params: &[Param<'_>],
        read: impl Fn(Row<'_>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let mut found = None;
        self.scan(sql, params, &mut |row| {
            found = read(row);
            false
        })?;
        Ok(found)
    }

    /// The numbers in the first column.
    pub fn numbers(&self, sql: &'static str, params: &[Param<'_>]) -> Result<Vec<u64>, Error> {
        let mut found = Vec::new();
        self.scan(sql, params, &mut |[number, ..]| {
            found.extend(number.int());
            true
        })?;
        Ok(found)
    }
}

/// One connection. Dropping it takes back what it has not committed.
pub(super) trait Database: Rows + Send {
    /// Begins a transaction that reads one state.
    fn begin_read(&self) -> Result<(), Error>;
    /// Begins a transaction as the only writer. A `busy` process has writers that share commits.
    fn begin_write(&self, patience: Duration, busy: bool) -> Result<(), Error>;
    /// Begins a transaction, and makes the tables in it unless they exist. Says whether it did.
    fn begin_ledger(&self) -> Result<bool, Error>;
    /// Writes one row. A failure may show only at a later call.
    fn change(&self, sql: &'static str, params: &[Param<'_>]) -> Result<(), Error>;
    /// Sets, releases or goes back to a savepoint. A failure may show only at a later call.
    fn savepoint(&self, sql: &'static str) -> Result<(), Error>;
    /// Returns once the transaction is durable.
    fn commit(&self) -> Result<(), Error>;
    /// Ends the transaction, if there is one.
    fn rollback(&self) -> Result<(), Error>;
    /// Whether a transaction is open and can still be committed.
    fn in_transaction(&self) -> bool;
    /// Whether it is of no more use, though a new connection may be.
    fn is_lost(&self) -> bool;
    /// Whether other homes write here too.
    fn is_shared(&self) -> bool;
    /// The format of the ledger, if there is one.
    fn format(&self) -> Result<Option<u64>, Error>;
    /// Refuses tables that were dropped, added or altered.
    fn check_schema(&self) -> Result<(), Error>;
    /// Makes sure that all which can be read is durable.
    fn sync(&self) -> Result<(), Error>;
    /// Begins a transaction as the only writer, and makes `lookup` anew in it, whatever its state.
    fn begin_index(&self) -> Result<(), Error>;
    /// Leaves no byte of an erased attachment in the tables' files.
    fn scrub(&self) -> Result<(), Error>;
}

/// Where a home's database is.
#[derive(Clone)]
pub(super) enum Location {
    Sqlite(Home),
    Postgres(Box<Address>),
}

impl Location {
    /// The database at `url`, or else the one that the home names, or else the home's own.
    pub fn of(home: &Home, url: Option<&str>) -> Result<Self, Error> {
        match url.map_or_else(|| home.url(), |url| Ok(Some(url.to_owned())))? {
            Some(url) => Self::at(&url),
            None => Ok(Self::Sqlite(home.clone())),
        }
    }

    pub fn at(url: &str) -> Result<Self, Error> {
        Ok(Self::Postgres(Box::new(Address::parse(url)?)))
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(address) => Some(&address.url),
        }
    }

    /// Its name, with no password.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(home) => home.database().display().to_string(),
            Self::Postgres(address) => address.name.clone(),
        }
    }

    /// Connects to a database that holds a ledger.
    pub fn open(&self) -> Result<Box<dyn Database>, Error> {
        let db: Box<dyn Database> = match self {
            Self::Sqlite(home) => Box::new(Sqlite::open(home)?),
            Self::Postgres(address) => Box::new(Postgres::connect(address)?),
        };
        match (format(&*db)?, self) {
            (Some(_), _) => Ok(db),
            (None, Self::Sqlite(_)) => Err(Error::at(0, "ledger.db holds no ledger")),
            (None, Self::Postgres(_)) => Err(Error::Setup(format!(
                "{} holds no ledger, though this home has a key to one; check the URL. To put a \
                 ledger or a restored backup there, run `assize ledger move`",
                self.name()
            ))),
        }
    }

    /// Connects, and begins a transaction in which the tables exist. Says whether they are new.
    pub fn create(&self) -> Result<(Box<dyn Database>, bool), Error> {
        let db: Box<dyn Database> = match self {
            Self::Sqlite(home) => Box::new(Sqlite::create(home)?),
            Self::Postgres(address) => Box::new(Postgres::connect(address)?),
        };
        format(&*db)?;
        let new = db.begin_ledger()?;
        Ok((db, new))
    }
}

fn format(db: &dyn Database) -> Result<Option<u64>, Error> {
    db.format()?.map(check_format).transpose()
}

pub(super) fn check_format(format: u64) -> Result<u64, Error> {
    if format > FORMAT.into() { Err(Error::Newer(format)) } else { Ok(format) }
}

pub(super) fn changed_tables() -> Error {
    Error::fault("its tables were changed; if only `lookup` was, run `assize ledger reindex`")
}
