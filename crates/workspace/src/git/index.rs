//! Git's index. That of a large repository takes longer to read than all else in a verdict, so the
//! last few stay in memory until their files change.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use assize_record::lock;
use gix::index::{File, State};

use super::Repository;

const KEPT: usize = 4;

/// An index's path, inode, size and time of change.
type Version = (PathBuf, u64, u64, Duration);

/// The index of `repo`, which is empty if there is no such file.
pub(super) fn index_of(repo: &Repository) -> gix::Result<Arc<File>> {
    static LAST: Mutex<VecDeque<(Version, Arc<File>)>> = Mutex::new(VecDeque::new());
    let (path, now) = (repo.index_path(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let status = match path.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            return Ok(Arc::new(File::from_state(State::new(repo.object_hash()), path)));
        }
        Err(_) => return repo.open_index().map(Arc::new),
        Ok(status) => status,
    };
    let changed = Duration::new(status.ctime().unsigned_abs(), status.ctime_nsec() as u32);
    let version = (path, status.ino(), status.len(), changed);
    if let Some((_, index)) = lock(&LAST).iter().find(|(known, _)| *known == version) {
        return Ok(index.clone());
    }
    lock(&LAST).retain(|(known, _)| known.0 != version.0);
    let index = Arc::new(repo.open_index()?);
    // Another could be written within the same tick of the file system's clock.
    let tick = Duration::from_millis(if changed.subsec_nanos() == 0 { 2020 } else { 20 });
    if changed.saturating_add(tick) < now {
        let mut last = lock(&LAST);
        last.push_front((version, index.clone()));
        last.truncate(KEPT);
    }
    Ok(index)
}
