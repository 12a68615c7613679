//! The SQLite file: its tables, and settings for processes that live a few milliseconds.

use std::cell::Cell as Flag;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use assize_record::FORMAT;
use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, params_from_iter};

use super::PATIENCE;
use super::database::{self, Cell, Database, Each, Param, Rows};
use super::home::{self, Home};
use crate::Error;

/// The log. `hashes` holds the roots of the perfect subtrees that end with the entry, its id first.
const LOG: &str = "\
CREATE TABLE attachments (seq INTEGER NOT NULL, name TEXT NOT NULL, erased_by INTEGER, \
    salt TEXT, text TEXT, PRIMARY KEY (seq, name)) STRICT;
CREATE TABLE entries (seq INTEGER PRIMARY KEY, hashes BLOB NOT NULL, entry TEXT NOT NULL) STRICT;
";
const INDEX: &str = "\
CREATE TABLE lookup (term TEXT, kind TEXT, seq INTEGER, PRIMARY KEY (term, kind, seq)) \
    STRICT, WITHOUT ROWID;
";

/// An entry changes a page of the index for each of its keys, so small pages keep commits short.
const PAGE_BYTES: i64 = 2048;
/// A process that finds no other has to read the whole write-ahead log, and emptying it costs
/// three more fsyncs. This size balances the two.
const WAL_BYTES: u64 = 512 * 1024;
/// A busy process would fill that with each commit, and while it lives no other has to read the log.
const BUSY_WAL_BYTES: u64 = 32 * 1024 * 1024;
const BUSY_CACHE_KIB: i64 = 16 * 1024;

pub(super) struct Sqlite {
    db: Connection,
    home: Home,
    inode: u64,
    busy: Flag<bool>,
    lost: Flag<bool>,
    /// The open transaction made the tables.
    new: Flag<bool>,
}

impl Sqlite {
    pub fn open(home: &Home) -> Result<Self, Error> {
        let path = home.database();
        let inode = match home::found(fs::metadata(&path), &path)? {
            Some(status) => status.ino(),
            None if home.is_node() => {
                let help = "set ASSIZE_DATABASE_URL, or write the URL to its database.url";
                return Err(Error::Setup(format!("this home's ledger is in PostgreSQL; {help}")));
            }
            None => return Err(Error::at(0, "ledger.db is missing")),
        };
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(path, flags)?;
        db.busy_timeout(PATIENCE)?;
        db.set_prepared_statement_cache_capacity(32);
        // By default every short process would create the log, copy it and delete it again.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // A trigger that someone planted could drop a row as it is written.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        db.pragma_update(None, "synchronous", "FULL")?;
        db.pragma_update(None, "fullfsync", true)?;
        db.pragma_update(None, "wal_autocheckpoint", 0)?;
        // A log that starts afresh shrinks to this, so only a full one is larger.
        db.pragma_update(None, "journal_size_limit", WAL_BYTES)?;
        let [busy, lost, new] = Default::default();
        Ok(Self { db, home: home.clone(), inode, busy, lost, new })
    }

    pub fn create(home: &Home) -> Result<Self, Error> {
        if !home.database().exists() {
            // SQLite gives its other files the mode of this one.
            home::open_private(&home.database())?;
        }
        Self::open(home)
    }

    fn run(&self, sql: &str) -> Result<(), Error> {
        Ok(self.db.prepare_cached(sql)?.execute([]).map(drop)?)
    }

    /// A process that has the file open would not notice by itself that the ledger has left it.
    fn check_in_place(&self) -> Result<(), Error> {
        let same = fs::metadata(self.home.database()).is_ok_and(|now| now.ino() == self.inode);
        self.lost.set(!same);
        if same && !self.home.has_url() {
            return Ok(());
        }
        Err(Error::Setup("the ledger was moved while this process ran; start it again".into()))
    }

    /// Copies the write-ahead log into the database. Says whether another process was in the way.
    fn copy_wal(&self, mode: &str) -> Result<bool, Error> {
        Ok(self.db.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |row| row.get(0))?)
    }
}

impl Rows for Sqlite {
    fn scan(&self, sql: &'static str, params: &[Param<'_>], each: Each<'_>) -> Result<(), Error> {
        let mut statement = self.db.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            let cell = |column| match (column < columns).then(|| row.get_ref(column)) {
                None | Some(Ok(ValueRef::Null)) => Cell::Null,
                Some(Ok(ValueRef::Integer(number))) => Cell::signed(number),
                Some(Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes))) => Cell::Bytes(bytes),
                Some(_) => Cell::Other,
            };
            if !each(std::array::from_fn(cell)) {
                break;
            }
        }
        Ok(())
    }

    /// Outside a transaction, each row would take its own locks.
    fn scan_each(&self, sql: &'static str, seqs: &[u64], each: Each<'_>) -> Result<(), Error> {
        let begins = seqs.len() > 2 && !self.in_transaction();
        begins.then(|| self.run("BEGIN")).transpose()?;
        let read = seqs.iter().try_for_each(|&seq| self.scan(sql, &[seq.into()], each));
        read.and(if begins { self.rollback() } else { Ok(()) })
    }
}

impl Database for Sqlite {
    fn begin_read(&self) -> Result<(), Error> {
        self.check_in_place()?;
        self.run("BEGIN")
    }

    fn begin_write(&self, _: Duration, busy: bool) -> Result<(), Error> {
        self.check_in_place()?;
        if busy && !self.busy.replace(true) {
            self.db.pragma_update(None, "journal_size_limit", BUSY_WAL_BYTES)?;
            self.db.pragma_update(None, "cache_size", -BUSY_CACHE_KIB)?;
            // That is where a savepoint keeps its pages.
            self.db.pragma_update(None, "temp_store", "MEMORY")?;
        }
        // This must come before a write: SQLite starts the log afresh only at a write, and forgets
        // that it may when the last process exits.
        let limit = if self.busy.get() { BUSY_WAL_BYTES } else { WAL_BYTES };
        if fs::metadata(self.home.wal()).is_ok_and(|wal| wal.len() > limit) {
            self.copy_wal("PASSIVE")?;
        }
        self.run("BEGIN IMMEDIATE")?;
        // So that an older build says to upgrade, and does not take the new entries for damage.
        if self.format()?.is_some_and(|format| format < FORMAT.into()) {
            self.db.pragma_update(None, "user_version", FORMAT)?;
        }
        Ok(())
    }

    fn begin_ledger(&self) -> Result<bool, Error> {
        self.new.set(self.format()?.is_none());
        if self.new.get() {
            self.db.pragma_update(None, "page_size", PAGE_BYTES)?;
            self.db.pragma_update(None, "journal_mode", "WAL")?;
            self.db
                .execute_batch(&format!("BEGIN; {LOG}{INDEX} PRAGMA user_version = {FORMAT}"))?;
        } else {
            self.run("BEGIN")?;
        }
        Ok(self.new.get())
    }

    fn change(&self, sql: &'static str, params: &[Param<'_>]) -> Result<(), Error> {
        Ok(self.db.prepare_cached(sql)?.execute(params_from_iter(params)).map(drop)?)
    }

    fn savepoint(&self, sql: &'static str) -> Result<(), Error> {
        self.run(sql)
    }

    fn commit(&self) -> Result<(), Error> {
        self.run("COMMIT")?;
        if self.new.take() {
            self.copy_wal("TRUNCATE")?;
        }
        Ok(())
    }

    fn rollback(&self) -> Result<(), Error> {
        if self.in_transaction() { self.run("ROLLBACK") } else { Ok(()) }
    }

    fn in_transaction(&self) -> bool {
        // After some failures SQLite rolls back by itself, and would then commit each statement.
        !self.db.is_autocommit()
    }

    fn is_lost(&self) -> bool {
        self.lost.get()
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn format(&self) -> Result<Option<u64>, Error> {
        let version: i64 = self.db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Ok((version > 0).then_some(version.unsigned_abs()))
    }

    fn check_schema(&self) -> Result<(), Error> {
        let sql = "SELECT group_concat(sql || ';' || char(10), '' ORDER BY name) \
                   FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'";
        match self.db.query_row(sql, [], |row| row.get::<_, Option<String>>(0))? {
            Some(schema) if schema == [LOG, INDEX].concat() => Ok(()),
            _ => Err(database::changed_tables()),
        }
    }

    fn sync(&self) -> Result<(), Error> {
        // A writer may have died between writing its entries and syncing them.
        home::sync(&self.home.wal())
    }

    fn begin_index(&self) -> Result<(), Error> {
        self.begin_write(PATIENCE, false)?;
        if self.db.execute_batch("DROP TABLE IF EXISTS lookup").is_err() {
            // Pages that cannot be read cannot be freed either, so they are left behind.
            self.rollback()?;
            self.db.execute_batch(
                "BEGIN IMMEDIATE; PRAGMA writable_schema = ON;
                 DELETE FROM sqlite_schema WHERE tbl_name = 'lookup';
                 PRAGMA writable_schema = RESET",
            )?;
        }
        Ok(self.db.execute_batch(INDEX)?)
    }

    /// SQLite leaves copies of a row wherever it has moved one, so this writes the file anew.
    fn scrub(&self) -> Result<(), Error> {
        self.db.execute_batch("PRAGMA temp_store = DEFAULT; VACUUM")?;
        self.busy.set(false);
        self.db.pragma_update(None, "journal_size_limit", WAL_BYTES)?;
        if self.copy_wal("TRUNCATE")? { Err(Error::Busy(PATIENCE)) } else { Ok(()) }
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, place: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(place),
            Self::Text(text) => text.to_sql(place),
            Self::Bytes(bytes) => bytes.to_sql(place),
        }
    }
}
