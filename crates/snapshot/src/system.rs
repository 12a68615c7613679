//! Calls to the operating system that the standard library lacks.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::process::Command;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant, SystemTime};

pub(crate) use assize_workspace::site::is_missing;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType};

use crate::error::{At, Error};

/// Opens a folder only to name things in it. On Linux that needs no right to list it.
#[cfg(target_os = "linux")]
const PASS_THROUGH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const PASS_THROUGH: OFlags = OFlags::RDONLY;

/// How long to wait for a lock when there is no deadline.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Nanoseconds since 1970.
pub(crate) fn nanos(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn is_past(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| Instant::now() >= deadline)
}

/// Fails if `error` is the machine's fault and not the file's. To go on without the file would let
/// an action destroy it for good.
pub(crate) fn check_sound(error: io::Error, path: &Path) -> Result<(), Error> {
    const FAULTS: [Errno; 6] =
        [Errno::IO, Errno::NOSPC, Errno::DQUOT, Errno::NOMEM, Errno::MFILE, Errno::NFILE];
    let is_fault = Errno::from_io_error(&error).is_some_and(|errno| FAULTS.contains(&errno));
    if is_fault { Err(error).at(path) } else { Ok(()) }
}

/// Closing any descriptor of a file drops all of this process's POSIX locks on it, SQLite's too.
static CLOSING: RwLock<()> = RwLock::new(());

/// Keeps every [`Opened`] from closing. The thread that holds this must drop none.
pub(crate) fn keep_locks() -> RwLockWriteGuard<'static, ()> {
    CLOSING.write().unwrap_or_else(PoisonError::into_inner)
}

/// One of the user's files, which may be a database that another thread has locked.
pub(crate) struct Opened {
    file: File,
    /// Taken on drop, and released after the file, which is declared first.
    _closing: Option<RwLockReadGuard<'static, ()>>,
}

impl Deref for Opened {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self._closing = Some(CLOSING.read().unwrap_or_else(PoisonError::into_inner));
    }
}

/// Opens a regular file. A link or a pipe that took its place is neither followed nor waited on.
pub(crate) fn open_file(path: &Path) -> io::Result<(Opened, Metadata)> {
    open(path, OFlags::RDONLY)
}

pub(crate) fn open_to_write(path: &Path) -> io::Result<(Opened, Metadata)> {
    open(path, OFlags::RDWR)
}

fn open(path: &Path, access: OFlags) -> io::Result<(Opened, Metadata)> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags | OFlags::NOCTTY, Mode::empty())?);
    let file = Opened { file, _closing: None };
    let status = file.metadata()?;
    if status.is_file() { Ok((file, status)) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

/// What a message calls a process whose number is not known.
pub(crate) const SOMEONE: &str = "another process";

/// Another process that has a POSIX lock on `file`, as a message names it.
pub(crate) fn locker(file: &File) -> Option<String> {
    let lock = rustix::process::fcntl_getlk(file, &Flock::from(FlockType::WriteLock)).ok()??;
    Some(lock.pid.map_or(SOMEONE.into(), |pid| format!("process {}", pid.as_raw_nonzero())))
}

/// Another process that has this inode open, which is or was at `path`. Those of other users may
/// go unseen.
pub(crate) fn opener(path: &Path, inode: u64) -> Option<String> {
    let is_other = |pid: &u32| *pid != std::process::id();
    let pid = if cfg!(target_os = "linux") {
        // Names are compared first, since the status of a file on a dead mount never comes.
        let name = path.file_name()?.as_bytes();
        let device = path.ancestors().find_map(|it| fs::symlink_metadata(it).ok())?.dev();
        let is_it = |entry: fs::DirEntry| {
            let target = fs::read_link(entry.path()).unwrap_or_default();
            let target = target.file_name().unwrap_or_default().as_bytes();
            let is_named = target.starts_with(name);
            let is_same = |it: Metadata| it.ino() == inode && (is_named || it.dev() == device);
            (is_named || target.ends_with(b" (deleted)"))
                && fs::metadata(entry.path()).is_ok_and(is_same)
        };
        let has_it = |pid: &u32| {
            fs::read_dir(format!("/proc/{pid}/fd")).is_ok_and(|all| all.flatten().any(is_it))
        };
        let entries = fs::read_dir("/proc").ok()?.flatten();
        let mut others =
            entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).filter(is_other);
        // Asked again, since it may have finished starting between the two questions.
        others.find(|pid| has_it(pid) && !is_being_started(*pid) && has_it(pid))
    } else {
        fs::symlink_metadata(path).ok().filter(|status| status.ino() == inode)?;
        let listed = Command::new("/usr/sbin/lsof").args(["-t", "--"]).arg(path).output().ok()?;
        String::from_utf8_lossy(&listed.stdout).lines().flat_map(str::parse).find(is_other)
    };
    pid.map(|pid| format!("process {pid}"))
}

/// Whether `pid` is a child that another thread is starting, which has this process's descriptors
/// until its program is loaded.
fn is_being_started(pid: u32) -> bool {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let status = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = status.rsplit(|byte| *byte == b')').next().unwrap_or_default();
    // By their numbers in proc_pid_stat(5).
    let [parent, flags, code_start] = [4, 9, 26]
        .map(|number| str::from_utf8(fields).ok()?.split(' ').nth(number - 2)?.parse::<u64>().ok());
    parent == Some(std::process::id().into())
        && (flags.is_some_and(|it| it & FORKED_WITHOUT_EXEC != 0) || code_start == Some(0))
}

/// Opens the folder at an absolute path, and fails if any part of the path is a link.
pub(crate) fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    let flags = PASS_THROUGH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let root = rustix::fs::open("/", flags, Mode::empty())?;
    let enter = |folder, name| rustix::fs::openat(folder, name, flags, Mode::empty());
    Ok(path.iter().skip(1).try_fold(root, enter)?)
}

/// Makes a file's contents or a folder's entries durable.
pub(crate) fn sync(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Makes all that was written to the file systems of `folders` durable.
pub(crate) fn sync_file_systems<'a>(folders: impl Iterator<Item = &'a Path>) -> Result<(), Error> {
    let mut synced = HashSet::new();
    for (path, folder) in folders.filter_map(|path| Some((path, File::open(path).ok()?))) {
        if synced.insert(folder.metadata().at(path)?.dev()) {
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(&folder).at(path)?;
            #[cfg(not(target_os = "linux"))]
            {
                rustix::fs::sync();
                folder.sync_all().at(path)?;
            }
        }
    }
    Ok(())
}

/// The bytes that an ordinary user may still write on the file system of `path`.
pub(crate) fn free_bytes(path: &Path) -> Result<u64, Error> {
    let status = rustix::fs::statvfs(path).at(path)?;
    Ok(status.f_bavail.saturating_mul(status.f_frsize))
}

/// Locks the file at `path` by `how`, until the result is dropped or the process ends.
pub(crate) fn lock(
    path: &Path,
    how: fn(&File) -> Result<(), TryLockError>,
    deadline: Option<Instant>,
) -> Result<Lock, Error> {
    let deadline = deadline.or_else(|| Some(Instant::now() + PATIENCE));
    let file = private_file(path)?;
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
pub(crate) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Opens one of the store's own files, and makes it if need be.
pub(crate) fn private_file(path: &Path) -> Result<File, Error> {
    File::options().create(true).append(true).mode(0o600).open(path).at(path)
}
