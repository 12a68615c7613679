//! Making the image of a database that others may be using.
//!
//! | the database | is read |
//! |---|---|
//! | is open in WAL mode | in a read transaction, which holds up no writer |
//! | is not being written | by a copy of its files, which SQLite then recovers as after a crash |
//! | is being written in rollback mode | by a copy, under SQLite's shared lock |
//!
//! To connect to a database that nobody has open would make side files, or replay a log into it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use assize_record::Hash;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use rustix::io::Errno;
use tempfile::TempDir;

use super::{COUNTERS, Counters, Files, Header, LOGS, SIDES, Use, WAL};
use super::{connect, cookie, side, status};
use crate::error::At;
use crate::store::objects::{Objects, hash_of};
use crate::store::pieces::Pieces;
use crate::system::{self, Lock, is_missing, is_past};
use crate::tree::{Node, Stamp};
use crate::{Error, Store};

/// The store's folder of images in the making.
const SCRATCH: &str = "scratch";
/// How long to look for a moment at which a database can be read.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long to wait for a pause in the writing, before a lock is taken that holds the writer up.
const COURTESY: Duration = Duration::from_millis(30);
/// How much is copied between two looks at the deadline.
const STEP_BYTES: u64 = 4 << 20;

/// A private folder, which is removed when this is dropped.
pub(crate) struct Scratch {
    folder: TempDir,
    _in_use: Lock,
}

impl Scratch {
    pub fn new(store: &Store) -> Result<Self, Error> {
        let all = store.folder.join(SCRATCH);
        let in_use = system::lock(&all.with_extension("lock"), File::try_lock_shared, None)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&all).at(&all)?;
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(&all).at(&all)?;
        Ok(Self { folder, _in_use: in_use })
    }

    /// Removes what a killed process left, unless some process is at work there.
    pub fn clear(store: &Store) {
        let all = store.folder.join(SCRATCH);
        let alone =
            || system::lock(&all.with_extension("lock"), File::try_lock, Some(Instant::now()));
        if all.exists()
            && let Ok(_alone) = alone()
        {
            // What stays is tried again next time.
            let _ = fs::remove_dir_all(&all);
        }
    }

    /// Makes an empty file, with no side files.
    pub(crate) fn file(&self, name: &str) -> io::Result<(PathBuf, File)> {
        let path = self.folder.path().join(name);
        for suffix in SIDES {
            fs::remove_file(side(&path, suffix))
                .or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })?;
        }
        Ok((path.clone(), create(&path)?))
    }
}

pub(crate) fn create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// A database's committed pages, in a scratch file.
pub(crate) struct Image {
    pub path: PathBuf,
    file: File,
    size: u64,
    pub counters: Counters,
}

impl Image {
    /// Takes the counters out of a scratch file.
    pub(crate) fn of(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        // Rolling back a database's first transaction leaves an empty file.
        let counters = Header::read(&file)?.as_ref().map(Header::counters).unwrap_or_default();
        set_counters(&file, Counters::default())?;
        Ok(Self { path: path.into(), size: file.metadata()?.len(), file, counters })
    }

    pub fn pieces(&self, deadline: Option<Instant>) -> Pieces<'_> {
        Pieces::of_pages(&self.file, self.size, deadline)
    }

    pub fn hash(self) -> io::Result<Hash> {
        let mut pieces = self.pieces(None);
        let hash = hash_of(&mut pieces);
        pieces.stopped.map_or(Ok(hash), Err)
    }
}

fn set_counters(file: &File, counters: Counters) -> io::Result<()> {
    if Header::read(file)?.is_none() {
        return Ok(());
    }
    COUNTERS.iter().zip(counters).try_for_each(|(at, word)| file.write_all_at(&word, *at as u64))
}

/// Writes a stored image into a new `file`, as the database at `path` was.
pub(crate) fn write_image(
    objects: &Objects,
    (image, counters): (Hash, Counters),
    mut file: &File,
    path: &Path,
) -> Result<(), Error> {
    objects.stream(image, |piece| file.write_all(piece).at(path))?;
    set_counters(file, counters).at(path)
}

/// The image of the database at `path`, and its status from just before that was read. Fails with
/// `InvalidData` if it is no database, and with `TimedOut` if it could not be read in time.
pub(crate) fn capture(
    path: &Path,
    scratch: &Scratch,
    deadline: Option<Instant>,
) -> io::Result<(Image, Node)> {
    let began = Instant::now();
    let mut unchanged: Option<(Stamp, Instant)> = None;
    loop {
        let node = status(path)?;
        let since = unchanged.filter(|(stamp, _)| *stamp == node.stamp).map(|(_, since)| since);
        let since = since.unwrap_or_else(Instant::now);
        unchanged = Some((node.stamp, since));
        // The second test is for a file system whose clock is ahead of ours.
        let settled = node.stamp.was_settled_at(system::nanos(SystemTime::now()))
            || since.elapsed() > node.stamp.tick();

        let files = Files::open(path)?;
        let (usage, mut image) = (files.usage(), None);
        if usage == Use::Served && files.is_safe_to_connect() {
            let _locks = system::keep_locks();
            image = read_served(&files, scratch, deadline)?;
        }
        if image.is_none() && settled {
            image = copy_at_rest(&files, usage, node.stamp, scratch, deadline)?;
        } else if image.is_none() && !files.is_wal() && began.elapsed() > COURTESY {
            image = copy_under_lock(&files, scratch, deadline)?;
        }
        if let Some(image) = image {
            return Ok((image, node));
        }
        if is_past(deadline) || began.elapsed() > PATIENCE + node.stamp.tick() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_micros(500));
    }
}

/// None where SQLite will not read the database now. A fault of the machine is an error.
fn unless_refused<T>(result: rusqlite::Result<T>) -> io::Result<Option<T>> {
    match result.map_err(|error| error.sqlite_error_code()) {
        Err(Some(ErrorCode::DiskFull)) => Err(Errno::NOSPC.into()),
        Err(Some(ErrorCode::OutOfMemory)) => Err(Errno::NOMEM.into()),
        result => Ok(result.ok()),
    }
}

/// A connection in a read transaction, and the schema cookie.
fn begin(path: &Path, access: OpenFlags) -> rusqlite::Result<(Connection, i32)> {
    let db = connect(path, access)?;
    db.execute_batch("BEGIN")?;
    cookie(&db).map(|cookie| (db, cookie))
}

/// Reads a database that is open in WAL mode. The caller holds [`system::keep_locks`].
pub(super) fn read_served(
    files: &Files,
    scratch: &Scratch,
    deadline: Option<Instant>,
) -> io::Result<Option<Image>> {
    let (copy, _) = scratch.file("image")?;
    let read = || {
        // A read-only connection could not remove the side files, were the server to leave first.
        let (source, cookie) = begin(files.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let mut target = connect(&copy, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        let backup = Backup::new(&source, &mut target)?;
        let pages = (STEP_BYTES / u64::from(files.header.page_size())) as i32;
        let mut step = StepResult::More;
        while step == StepResult::More && !is_past(deadline) {
            step = backup.step(pages)?;
        }
        // Trying for a last checkpoint would turn a new connection away for a moment.
        let served = files.usage() == Use::Served;
        source.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, served)?;
        Ok((step == StepResult::Done).then_some(cookie))
    };
    let Some(cookie) = unless_refused(read())?.flatten() else { return Ok(None) };
    // The copy has counters of its own.
    let [changes, _, valid_for, version] = files.header.counters();
    let counters = [changes, cookie.to_be_bytes(), valid_for, version];
    Ok(Some(Image { counters, ..Image::of(&copy)? }))
}

/// Copies the files without a lock. None if they no longer have `stamp` afterwards.
fn copy_at_rest(
    files: &Files,
    usage: Use,
    stamp: Stamp,
    scratch: &Scratch,
    deadline: Option<Instant>,
) -> io::Result<Option<Image>> {
    let (path, file) = scratch.file("image")?;
    copy(&files.main, &file, deadline)?;
    drop(file);
    for log in LOGS.into_iter().filter(|log| (*log, usage) != (WAL, Use::Foreign)) {
        let source = side(files.path, log);
        if fs::symlink_metadata(&source).is_ok_and(|status| status.is_file() && status.len() > 0) {
            match system::open_file(&source) {
                Err(error) if is_missing(&error) => return Ok(None),
                source => copy(&source?.0, &create(&side(&path, log))?, deadline)?,
            }
        }
    }
    if files.inode != stamp.inode || status(files.path)?.stamp != stamp {
        return Ok(None);
    }
    recover(&path)?;
    Image::of(&path).map(Some)
}

/// Has SQLite replay or roll back the logs of a scratch copy. One that it rejects stays as it is.
pub(crate) fn recover(path: &Path) -> io::Result<()> {
    if !LOGS.iter().any(|log| side(path, log).exists()) {
        return Ok(());
    }
    let replay = || {
        let db = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        cookie(&db)?;
        db.execute_batch("PRAGMA synchronous = OFF; PRAGMA wal_checkpoint(TRUNCATE)")
    };
    match replay().map_err(|error| error.sqlite_error_code()) {
        Ok(()) | Err(Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) => Ok(()),
        Err(Some(ErrorCode::DiskFull)) => Err(Errno::NOSPC.into()),
        Err(Some(ErrorCode::SystemIoFailure)) => Err(Errno::IO.into()),
        Err(_) => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Copies a database in rollback mode, while no writer can touch it.
fn copy_under_lock(
    files: &Files,
    scratch: &Scratch,
    deadline: Option<Instant>,
) -> io::Result<Option<Image>> {
    if !files.is_safe_to_connect() {
        return Ok(None);
    }
    let _locks = system::keep_locks();
    // Being read-only, it is refused where it would have to roll a journal back.
    let reader = unless_refused(begin(files.path, OpenFlags::SQLITE_OPEN_READ_ONLY))?;
    if reader.is_none() || files.is_wal() || !files.is_safe_to_connect() {
        return Ok(None);
    }
    copy_main(files, scratch, deadline).map(Some)
}

/// The image of a database whose main file is whole, and which the caller has locked.
pub(super) fn copy_main(
    files: &Files,
    scratch: &Scratch,
    deadline: Option<Instant>,
) -> io::Result<Image> {
    let (path, file) = scratch.file("image")?;
    copy(&files.main, &file, deadline)?;
    Image::of(&path)
}

fn copy(from: &File, mut to: &File, deadline: Option<Instant>) -> io::Result<()> {
    while io::copy(&mut from.take(STEP_BYTES), &mut to)? == STEP_BYTES {
        if is_past(deadline) {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
    Ok(())
}
