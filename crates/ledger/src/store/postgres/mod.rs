//! The ledger's tables in PostgreSQL. Text is kept as `bytea`, which holds a NUL, and which neither
//! an encoding nor a locale can touch.

mod address;
mod link;
mod tls;

use std::cell::Cell as Flag;
use std::time::Duration;

use assize_record::FORMAT;

pub(super) use self::address::Address;
use self::link::Link;
use super::PATIENCE;
use super::database::{self, Database, Each, Param, Rows};
use crate::Error;

/// The log, as on SQLite. Writers queue on the one row of `head`, which `head.rs` describes.
const LOG: &str = "
CREATE TABLE attachments (seq bigint, name bytea, erased_by bigint, salt bytea, text bytea,
    PRIMARY KEY (seq, name));
CREATE TABLE entries (seq bigint PRIMARY KEY, hashes bytea NOT NULL, entry bytea NOT NULL);
CREATE TABLE head (format bigint NOT NULL, size bigint, signature bytea, finding bytea);";
const INDEX: &str =
    "CREATE TABLE lookup (term bytea, kind bytea, seq bigint, PRIMARY KEY (term, kind, seq));";

/// The columns of those tables that are plain: durable, and with nothing that could hide a row.
const COLUMNS: &str = "
SELECT convert_to(string_agg(relname || '.' || attname || ':' || format_type(atttypid, NULL), ' '
    ORDER BY relname, attnum), 'UTF8')
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
WHERE pg_class.oid IN (SELECT to_regclass(unnest('{attachments,entries,head,lookup}'::text[])))
    AND relkind = 'r' AND relpersistence = 'p' AND NOT relrowsecurity
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid)
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = pg_class.oid)";
const EXPECTED_COLUMNS: &str = "\
attachments.seq:bigint attachments.name:bytea attachments.erased_by:bigint attachments.salt:bytea \
attachments.text:bytea entries.seq:bigint entries.hashes:bytea entries.entry:bytea \
head.format:bigint head.size:bigint head.signature:bytea head.finding:bytea \
lookup.term:bytea lookup.kind:bytea lookup.seq:bigint";

/// Every query is one range of a primary key, whatever the statistics of a young table say. A
/// stricter `synchronous_commit` than `on` is kept.
const SETTINGS: &str = "
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// A node that freezes while it writes is cut off before the others run out of patience.
const FROZEN: Duration = Duration::from_secs(15);
/// How long a statement may take that goes through a whole table.
const WHOLE_TABLE: Duration = Duration::from_secs(3600);
/// The advisory lock under which tables are made: "assize" in ASCII.
const CREATING: u64 = 0x6173_7369_7a65;

pub(super) struct Postgres {
    link: Link,
    schema: String,
    in_transaction: Flag<bool>,
}

impl Postgres {
    pub fn connect(address: &Address) -> Result<Self, Error> {
        let (link, schema) = (Link::connect(address)?, format!("\"{}\"", address.schema));
        link.post_batch(format!("SET search_path = {schema}; {SETTINGS}"))?;
        let db = Self { link, schema, in_transaction: Flag::new(false) };
        if !db.holds("SELECT current_setting('fsync')::bool::int::bigint", &[])? {
            let fault = "runs with fsync off, so a crash could lose what was acknowledged";
            return Err(Error::Setup(format!("{} {fault}; turn it on", address.name)));
        }
        Ok(db)
    }

    fn holds(&self, sql: &'static str, params: &[Param<'_>]) -> Result<bool, Error> {
        Ok((self as &dyn Rows).numbers(sql, params)? == [1])
    }

    fn run(&self, sql: impl Into<String>) -> Result<(), Error> {
        self.link.post_batch(sql.into())?;
        self.link.settle()
    }

    fn begin(&self, sql: impl Into<String>) -> Result<(), Error> {
        self.in_transaction.set(true);
        self.run(sql)
    }

    fn end(&self, sql: &str) -> Result<(), Error> {
        // PostgreSQL takes the commit of a failed transaction for a rollback, and reports no error.
        self.link.settle()?;
        self.in_transaction.set(false);
        self.run(sql)?;
        self.link.allow(Duration::ZERO);
        Ok(())
    }
}

impl Rows for Postgres {
    fn scan(&self, sql: &'static str, params: &[Param<'_>], each: Each<'_>) -> Result<(), Error> {
        self.link.scan(sql, params, each)
    }

    fn scan_each(&self, sql: &'static str, seqs: &[u64], each: Each<'_>) -> Result<(), Error> {
        self.link.scan_each(sql, seqs, each)
    }
}

impl Database for Postgres {
    fn begin_read(&self) -> Result<(), Error> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    fn begin_write(&self, patience: Duration, _: bool) -> Result<(), Error> {
        // Each later statement sees all that the last holder of the lock committed.
        self.begin(format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = {}; SELECT FROM head FOR UPDATE",
            patience.as_millis().max(1),
            FROZEN.as_millis(),
        ))
    }

    fn begin_ledger(&self) -> Result<bool, Error> {
        let lock = format!("SELECT pg_advisory_xact_lock({CREATING})");
        self.begin(format!("BEGIN ISOLATION LEVEL READ COMMITTED; {lock}"))?;
        self.link.allow(WHOLE_TABLE);
        if self.format()?.is_some() {
            return Ok(false);
        }
        // `IF NOT EXISTS` would need the right to make one, even where it exists.
        let sql = "SELECT count(*) FROM pg_namespace WHERE nspname = current_schema()";
        if !self.holds(sql, &[])? {
            self.run(format!("CREATE SCHEMA IF NOT EXISTS {}", self.schema))?;
        }
        self.run(format!("{LOG} {INDEX} INSERT INTO head (format) VALUES ({FORMAT})"))?;
        Ok(true)
    }

    fn change(&self, sql: &'static str, params: &[Param<'_>]) -> Result<(), Error> {
        self.link.post_change(sql, params)
    }

    fn savepoint(&self, sql: &'static str) -> Result<(), Error> {
        self.link.post_batch(sql.into())
    }

    fn commit(&self) -> Result<(), Error> {
        self.end("COMMIT")
    }

    fn rollback(&self) -> Result<(), Error> {
        if self.in_transaction.get() { self.end("ROLLBACK") } else { Ok(()) }
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction.get() && !self.is_lost()
    }

    fn is_lost(&self) -> bool {
        self.link.is_lost()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn format(&self) -> Result<Option<u64>, Error> {
        let sql = "SELECT count(*) FROM pg_tables WHERE tablename = 'head' \
                   AND '\"' || schemaname || '\"' = convert_from($1, 'UTF8')";
        if !self.holds(sql, &[(&self.schema).into()])? {
            return Ok(None);
        }
        let format = (self as &dyn Rows).numbers("SELECT format FROM head", &[])?.pop();
        format.map(Some).ok_or_else(|| Error::fault("the table head has lost its row"))
    }

    fn check_schema(&self) -> Result<(), Error> {
        // Whole tables are read next.
        self.link.allow(WHOLE_TABLE);
        match (self as &dyn Rows).first(COLUMNS, &[], |[columns, ..]| columns.text())? {
            Some(columns) if columns == EXPECTED_COLUMNS => Ok(()),
            _ => Err(database::changed_tables()),
        }
    }

    fn sync(&self) -> Result<(), Error> {
        // A commit is flushed before anyone can see it.
        Ok(())
    }

    fn begin_index(&self) -> Result<(), Error> {
        self.begin_write(PATIENCE, false)?;
        self.run(format!("DROP TABLE IF EXISTS lookup; {INDEX}"))
    }

    fn scrub(&self) -> Result<(), Error> {
        self.link.allow(WHOLE_TABLE);
        self.run(format!("SET lock_timeout = {}", PATIENCE.as_millis()))?;
        self.run("VACUUM FULL attachments")?;
        self.end("RESET lock_timeout")
    }
}
