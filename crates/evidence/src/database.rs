//! An SQLite file of words and vectors, which several processes may use at a time.

use std::path::Path;
use std::time::{Duration, Instant};

use assize_encoder::{Encoder, Vector};
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};

use crate::Error;

/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(60);

/// What gives a text its meaning. Pass an [`Encoder`].
pub trait Encode: Sync {
    /// The vector of `text`.
    fn vector(&self, text: &str) -> Result<Vector, Error>;
}

impl Encode for Encoder {
    fn vector(&self, text: &str) -> Result<Vector, Error> {
        Ok(self.encode(text)?)
    }
}

/// The similarity of the vector in a column to `asked`, in millionths.
pub(crate) fn similarity(row: &Row<'_>, column: usize, asked: &Vector) -> rusqlite::Result<i64> {
    let vector = Vector::from_bytes(row.get_ref(column)?.as_blob()?);
    Ok(vector.ok_or(rusqlite::Error::InvalidQuery)?.similarity(asked).into())
}

/// Opens `file`, and has `create` make its first tables if it is new. Each of `steps` leads from one
/// format to the next. A file of a later format, or with another encoder's vectors, is refused.
pub(crate) fn open(
    file: &Path,
    steps: &[&str],
    create: impl FnOnce(&Connection) -> Result<(), Error>,
) -> Result<Connection, Error> {
    let mut db = Connection::open(file)?;
    db.busy_timeout(PATIENCE)?;
    db.execute_batch(
        "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY",
    )?;
    let format = steps.len() as i64 + 1;
    if version(&db)? < format {
        use_wal(&db)?;
        let write = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if version(&write)? == 0 {
            create(&write)?;
            write.execute_batch("CREATE TABLE encoder (id TEXT NOT NULL) STRICT")?;
            write.execute("INSERT INTO encoder VALUES (?)", [assize_encoder::ID])?;
        }
        let found = version(&write)?;
        for (step, _) in steps.iter().zip(1..).filter(|(_, from)| *from >= found) {
            write.execute_batch(step)?;
        }
        write.pragma_update(None, "user_version", format.max(found))?;
        write.commit()?;
    }
    let encoder = || db.query_row("SELECT id FROM encoder", [], |row| row.get(0));
    if version(&db)? != format || encoder() != Ok(assize_encoder::ID.to_string()) {
        return Err(Error::Format(file.into()));
    }
    Ok(db)
}

/// SQLite does not wait for the lock that this change needs.
fn use_wal(db: &Connection) -> Result<(), Error> {
    let start = Instant::now();
    while let Err(error) = db.pragma_update(None, "journal_mode", "WAL") {
        let busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
        if !busy || start.elapsed() > PATIENCE {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

fn version(db: &Connection) -> Result<i64, Error> {
    Ok(db.pragma_query_value(None, "user_version", |row| row.get(0))?)
}
