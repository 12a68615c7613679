//! A document's file as it is now.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use assize_record::{Hash, Timestamp};

use super::ingest::Source;
use crate::{Error, Passage, read};

/// Some file systems keep time so coarsely that a change within this long leaves no mark.
const COARSE_SECONDS: i64 = 2;

/// What changes whenever the file does. None if it is gone, or has changed too lately to tell.
pub fn stamp(path: &Path) -> Option<Hash> {
    let it = fs::symlink_metadata(path).ok()?;
    let marks = (it.ino(), it.len(), it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
    (it.ctime() + COARSE_SECONDS < Timestamp::now().as_second())
        .then(|| Hash::of(format!("{marks:?}")))
}

/// The passages of the file at `path`, which has no link in it. None if its digest is still `known`.
pub fn read_file(
    path: &str,
    known: Hash,
    mask: &dyn Fn(&str) -> String,
) -> Result<Option<Vec<Passage>>, Error> {
    let source = Source::at(path).ok_or_else(|| Error::Unreadable("it is gone".into()))?;
    let (bytes, format) = source.read().map_err(|skipped| Error::Unreadable(skipped.why))?;
    let (document, now) = (Hash::of(&bytes), read::now());
    let pieces =
        (document != known).then(|| read::pieces(&bytes, format, None, mask)).transpose()?;
    Ok(pieces.map(|all| all.into_iter().map(|it| it.passage(path, document, now)).collect()))
}

/// Whether the file still has the bytes that were read, with this stamp and this digest.
pub(super) fn is_current(path: &str, then: Option<Hash>, digest: Hash) -> bool {
    let read = || Source::at(path)?.read().ok();
    (then.is_some() && then == stamp(path.as_ref()))
        || read().is_some_and(|(bytes, _)| Hash::of(bytes) == digest)
}

/// When the file was last changed, to the second.
pub(super) fn modified(path: &str) -> Option<Timestamp> {
    Timestamp::from_second(fs::metadata(path).ok()?.mtime()).ok()
}
