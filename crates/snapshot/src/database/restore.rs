//! Writing an image into a database in one transaction, so that its connections go on with it.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use assize_record::Hash;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use rustix::fs::{Access, FlockOperation};

use super::capture::{copy_main, read_served};
use super::{COUNTERS, Files, Header, LOGS, Scratch, Use};
use super::{connect, cookie, side, user_of, write_image};
use crate::error::At;
use crate::store::objects::Objects;
use crate::store::pieces::PIECE;
use crate::system;
use crate::tree::{Body, Node};
use crate::{Error, Store};

/// How long to wait for another process's transaction to end.
const PATIENCE: Duration = Duration::from_secs(5);

/// Why an image was not written.
enum Refusal {
    Busy,
    /// SQLite cannot write it into this file, or not byte for byte.
    Unfit,
    /// It is not in the state that was expected.
    Differs,
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Takes the database at `path` from the state `now` to `target`. False if that takes a new file,
/// which nobody would miss, since nobody has this one open.
pub(crate) fn rewrite(
    store: &Store,
    objects: &Objects,
    path: &Path,
    now: &Node,
    target: &Node,
) -> Result<bool, Error> {
    let (Body::Database(expected, _), Body::Database(image, counters)) = (now.body, target.body)
    else {
        return Ok(false);
    };
    let scratch = Scratch::new(store)?;
    let (source, file) = scratch.file("source").at(path)?;
    write_image(objects, (image, counters), &file, &source)?;
    let began = Instant::now();
    loop {
        let files = Files::open(path).map_err(|_| Error::Changed(path.to_owned()))?;
        let in_use = |user: String| Error::InUse(path.to_owned(), user);
        match write(&files, expected, (&source, &file), &scratch) {
            Ok(()) => break,
            Err(Refusal::Busy) if began.elapsed() < PATIENCE => {}
            Err(Refusal::Busy) => {
                return Err(in_use(user_of(path).unwrap_or(system::SOMEONE.into())));
            }
            Err(Refusal::Unfit) => return user_of(path).map_or(Ok(false), |it| Err(in_use(it))),
            // Damage can read one way in a copy and another in place. The caller checks again.
            Err(Refusal::Differs) if user_of(path).is_none() => return Ok(false),
            Err(Refusal::Differs) => return Err(Error::Changed(path.to_owned())),
            Err(Refusal::Failed(error)) => return Err(error),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    // Every row is back by now, whatever becomes of this.
    let _ = restore_header(path, &file);
    Ok(true)
}

fn write(
    files: &Files,
    expected: Hash,
    (source, image): (&Path, &File),
    scratch: &Scratch,
) -> Result<(), Refusal> {
    let (path, usage, is_wal) = (files.path, files.usage(), files.is_wal());
    let header = Header::read(image).at(source)?.ok_or(Refusal::Unfit)?;
    let size = image.metadata().at(source)?.len();
    if is_wal && usage == Use::Locked {
        return Err(Refusal::Busy);
    }
    // SQLite cannot change the page size in WAL mode, and drops what follows the last page.
    let other_pages = is_wal && header.page_size() != files.header.page_size();
    let inexact = other_pages || header.bytes() != size;
    if usage == Use::Foreign
        || header.bytes() > size
        || !files.is_safe_to_connect()
        || rustix::fs::access(path, Access::WRITE_OK).is_err()
        || inexact && user_of(path).is_none()
    {
        return Err(Refusal::Unfit);
    }
    let refusal = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => Refusal::Busy,
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::OutOfMemory) => {
            Error::NotRestored(path.to_owned(), error).into()
        }
        _ => Refusal::Unfit,
    };
    let mut source = connect(source, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(refusal)?;
    if other_pages {
        let (resized, _) = scratch.file("resized").at(path)?;
        source = resize(&source, files.header.page_size(), &resized).map_err(refusal)?;
    }

    let _locks = system::keep_locks();
    let mut db = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(refusal)?;
    db.busy_timeout(PATIENCE).and_then(|()| cookie(&db)).map_err(refusal)?;
    db.execute_batch("PRAGMA fullfsync = ON").map_err(refusal)?;
    let backup = Backup::new(&source, &mut db).map_err(refusal)?;
    // A step of no pages takes the write lock, so no commit can come between the check and the copy.
    if backup.step(0).map_err(refusal)? != StepResult::More {
        return Err(Refusal::Busy);
    }
    let found = match files.is_wal() {
        true => read_served(files, scratch, None).at(path)?.ok_or(Refusal::Unfit)?,
        false => copy_main(files, scratch, None).at(path)?,
    };
    if found.hash().at(path)? != expected {
        return Err(Refusal::Differs);
    }
    if backup.step(-1).map_err(refusal)? != StepResult::Done {
        return Err(Refusal::Busy);
    }
    drop(backup);
    // The log holds every page now. A later checkpoint does as well as this one.
    let _ = db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
    Ok(())
}

/// Rebuilds a database in the empty file `path`, with another page size and the same row ids.
fn resize(source: &Connection, page_size: u32, path: &Path) -> rusqlite::Result<Connection> {
    source.pragma_update(None, "page_size", page_size)?;
    let name = ValueRef::Text(path.as_os_str().as_bytes());
    source.execute("VACUUM INTO ?", [name])?;
    connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// Gives the database the very header that `image` has, so that git finds it unchanged. That turns
/// back the counters by which a connection checks its cache, so there must be none.
fn restore_header(path: &Path, image: &File) -> io::Result<()> {
    let (file, _) = system::open_to_write(path)?;
    let Some(header) = Header::read(image)? else { return Ok(()) };
    if user_of(path).is_some() {
        return Ok(());
    }
    let _locks = system::keep_locks();
    rustix::fs::fcntl_lock(&*file, FlockOperation::NonBlockingLockExclusive)?;
    let write = || {
        let size = image.metadata()?.len();
        // Someone may have come, committed and gone.
        let same_fields = |now: Header| {
            let mut fields = (20..header.0.len()).step_by(4).filter(|at| !COUNTERS.contains(at));
            fields.all(|at| now.word(at) == header.word(at))
        };
        if LOGS.iter().any(|log| side(path, log).exists())
            || file.metadata()?.len() != size
            || !Header::read(&file)?.is_some_and(same_fields)
        {
            return Ok(());
        }
        for at in (header.0.len() as u64..size).step_by(PIECE as usize) {
            let read = |file: &File| {
                let mut piece = vec![0; PIECE.min(size - at) as usize];
                file.read_exact_at(&mut piece, at).map(|()| piece)
            };
            if read(&file)? != read(image)? {
                return Ok(());
            }
        }
        file.write_all_at(&header.0, 0)?;
        file.sync_all()
    };
    let written = write();
    rustix::fs::fcntl_lock(&*file, FlockOperation::NonBlockingUnlock)?;
    written
}
