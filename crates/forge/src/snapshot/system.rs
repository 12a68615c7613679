//! Calls to the operating system that the standard library lacks.

use std::collections::HashSet;
use std::fs::{File, Metadata, TryLockError};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::error::{At, Error};
use crate::run::os::{PASS_THROUGH, sync_file_system};
pub(super) use crate::site::is_missing;

/// How long to wait for a lock when there is no deadline.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// Nanoseconds since 1970.
pub(super) fn nanos(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}

pub(super) fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

/// Fails if `error` is the machine's fault and not the file's. To go on without the file would let
/// an action destroy it for good.
pub(super) fn check_sound(error: io::Error, path: &Path) -> Result<(), Error> {
    const FAULTS: [Errno; 6] =
        [Errno::IO, Errno::NOSPC, Errno::DQUOT, Errno::NOMEM, Errno::MFILE, Errno::NFILE];
    let is_fault = Errno::from_io_error(&error).is_some_and(|errno| FAULTS.contains(&errno));
    if is_fault { Err(error).at(path) } else { Ok(()) }
}

/// Opens a regular file. A link or a pipe that took its place is neither followed nor waited on.
pub(super) fn open_file(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags | OFlags::NOCTTY, Mode::empty())?);
    let status = file.metadata()?;
    if status.is_file() { Ok((file, status)) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

/// Opens the folder at an absolute path, and fails if any part of the path is a link.
pub(super) fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    let flags = PASS_THROUGH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let root = rustix::fs::open("/", flags, Mode::empty())?;
    let enter = |folder, name| rustix::fs::openat(folder, name, flags, Mode::empty());
    Ok(path.iter().skip(1).try_fold(root, enter)?)
}

/// Makes a file's contents or a folder's entries durable.
pub(super) fn sync(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Makes all that was written to the file systems of `folders` durable.
pub(super) fn sync_file_systems<'a>(folders: impl Iterator<Item = &'a Path>) -> Result<(), Error> {
    let mut synced = HashSet::new();
    for (path, folder) in folders.filter_map(|path| Some((path, File::open(path).ok()?))) {
        if synced.insert(folder.metadata().at(path)?.dev()) {
            sync_file_system(&folder).at(path)?;
        }
    }
    Ok(())
}

/// The bytes that an ordinary user may still write on the file system of `path`.
pub(super) fn free_bytes(path: &Path) -> Result<u64, Error> {
    let status = rustix::fs::statvfs(path).at(path)?;
    Ok(status.f_bavail.saturating_mul(status.f_frsize))
}

/// Locks the file at `path` by `how`, until the result is dropped or the process ends.
pub(super) fn lock(
    path: &Path,
    how: fn(&File) -> Result<(), TryLockError>,
    deadline: Option<Instant>,
) -> Result<Lock, Error> {
    let deadline = deadline.or_else(|| Some(Instant::now() + PATIENCE));
    let file = super::private_file(path)?;
    loop {
        match how(&file) {
            Ok(()) => return Ok(Lock(file)),
            Err(TryLockError::Error(error)) => return Err(error).at(path),
            Err(TryLockError::WouldBlock) if is_past(deadline) => return Err(Error::Busy),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// A lock that is held.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the descriptor.
        let _ = self.0.unlock();
    }
}
