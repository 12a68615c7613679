//! Git's lock on a reftable, which an undo holds from when it replaces the list of tables until it
//! has ended or rolled back. Without it, a running git could delete a table that the new list names.
//!
//! The lock is a symbolic link to one of the undo's spare names. So it is cleared away with them,
//! after a kill too, and is never mistaken for a lock of git's own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use assize_workspace::reftable::{FOLDER, LIST};

use crate::Error;
use crate::error::At;

const LOCK: &str = "tables.list.lock";
/// How long a running git is waited for.
const WAIT: Duration = Duration::from_secs(2);

/// Takes the lock, if `path` is a list of tables. `spare` lies beside it.
pub(crate) fn take(path: &Path, spare: &Path) -> Result<(), Error> {
    if !path.ends_with(Path::new(FOLDER).join(LIST)) {
        return Ok(());
    }
    let (lock, end) = (path.with_file_name(LOCK), Instant::now() + WAIT);
    loop {
        match symlink(spare.file_name().unwrap_or_default(), &lock) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            taken => return taken.at(&lock),
        }
        if Instant::now() >= end {
            return Err(Error::Locked(lock));
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// Whether `name` in `folder` is a lock of the undo whose spare names start with `prefix`.
pub(crate) fn is_of(folder: &Path, name: &OsStr, prefix: &OsStr) -> bool {
    let spare = (name == LOCK).then(|| folder.join(name).read_link().ok()).flatten();
    spare.is_some_and(|spare| spare.as_os_str().as_bytes().starts_with(prefix.as_bytes()))
}
