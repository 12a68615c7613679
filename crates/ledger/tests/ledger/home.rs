//! A home on the store under test: SQLite, or PostgreSQL if `LEDGER_TEST_DATABASE` has a URL.

use std::path::{Path, PathBuf};
use std::{env, fs};

use assize_ledger::Ledger;
use tempfile::{TempDir, tempdir};

const TABLES: [&str; 3] = ["entries", "attachments", "lookup"];

pub fn server() -> Option<String> {
    env::var("LEDGER_TEST_DATABASE").ok()
}

/// The URL of a schema that no other test uses, and its name.
pub fn new_schema() -> Option<(String, String)> {
    let schema = format!("t{:016x}", fastrand::u64(..));
    Some((format!("{}?schema={schema}", server()?), schema))
}

pub struct Home {
    folder: TempDir,
    schema: Option<String>,
}

impl Home {
    pub fn new() -> Self {
        let (url, schema) = new_schema().unzip();
        let home = Self { folder: tempdir().unwrap(), schema };
        if let Some(url) = url {
            fs::create_dir(home.path()).unwrap();
            fs::write(home.path().join("database.url"), url).unwrap();
        }
        home
    }

    pub fn path(&self) -> PathBuf {
        self.beside("home")
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn open(&self) -> Ledger {
        Ledger::open(&self.path()).unwrap()
    }

    /// Another home on the same log. With SQLite that can only be the same one.
    pub fn node(&self, name: &str) -> PathBuf {
        if self.schema.is_none() {
            return self.path();
        }
        Ledger::join(&self.beside(name), &self.open().invite().unwrap(), None).unwrap();
        self.beside(name)
    }

    /// Changes the tables behind the ledger's back.
    pub fn sql(&self, statements: &str) {
        let Some((url, schema)) = server().zip(self.schema.as_ref()) else {
            return sqlite(&self.path(), statements);
        };
        let mut client = postgres::Client::connect(&url, postgres::NoTls).unwrap();
        client.batch_execute(&format!("SET search_path = {schema}; {statements}")).unwrap();
    }

    /// Keeps a copy of the database as it is now.
    pub fn save(&self, name: &str) {
        for table in self.tables() {
            let copy = format!("CREATE TABLE {}{name}_{table} AS", self.copies());
            self.with_copies(&format!("{copy} SELECT * FROM {table}"));
        }
    }

    pub fn put_back(&self, name: &str) {
        for table in self.tables() {
            let copy = format!("SELECT * FROM {}{name}_{table}", self.copies());
            self.with_copies(&format!("DELETE FROM {table}; INSERT INTO {table} {copy}"));
        }
    }

    fn tables(&self) -> impl Iterator<Item = &str> {
        TABLES.into_iter().chain(self.schema.as_ref().map(|_| "head"))
    }

    fn copies(&self) -> &str {
        if self.schema.is_some() { "" } else { "copies." }
    }

    fn with_copies(&self, statements: &str) {
        let attach = format!("ATTACH '{}' AS copies;", self.beside("copies").display());
        self.sql(&format!("{} {statements}", if self.schema.is_some() { "" } else { &attach }));
    }
}

/// Closing this connection also moves everything into `ledger.db`.
pub fn sqlite(home: &Path, statements: &str) {
    rusqlite::Connection::open(home.join("ledger.db")).unwrap().execute_batch(statements).unwrap();
}

/// Whichever of two spellings the store under test takes.
pub fn dialect<T>(sqlite: T, postgres: T) -> T {
    if server().is_some() { postgres } else { sqlite }
}
