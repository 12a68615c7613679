//! Finding the files that the user means, and reading their bytes.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use serde::Serialize;

use crate::limits::FILE_BYTES;
use crate::read::{Format, is_binary};

/// What must stay out of the library.
pub trait Guard {
    /// Why this file or folder must not be read, if it must not. Links are already resolved.
    fn refusal(&self, path: &Path) -> Option<String>;
    /// `text` without its secrets. It is applied before anything is stored.
    fn mask(&self, text: &str) -> String;
}

/// A file that was not ingested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// Its path, as text.
    pub path: String,
    /// The cause, and what to do about it.
    pub why: String,
    /// True if the user named it or it should have been readable. False for what any folder may
    /// hold, such as an image.
    pub fault: bool,
}

impl Skipped {
    pub(super) fn new(path: &Path, why: impl ToString, fault: bool) -> Self {
        Self { path: path.to_string_lossy().into(), why: why.to_string(), fault }
    }
}

/// A regular file that may be read.
pub(super) struct Source {
    pub path: String,
    /// The path by which the user named it.
    pub root: String,
    pub bytes: u64,
}

/// The absolute form of `path` with links resolved, as far as it exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = path.ancestors().find_map(|above| {
        let (real, rest) = (above.canonicalize().ok()?, path.strip_prefix(above).ok()?);
        Some(real.components().chain(rest.components()).collect())
    });
    real.unwrap_or(path)
}

/// Adds the files at or below `root`, which is resolved, to `sources`.
pub(super) fn walk(
    root: &Path,
    guard: &dyn Guard,
    sources: &mut BTreeMap<String, Source>,
    skipped: &mut Vec<Skipped>,
) {
    if let Some(why) = guard.refusal(root) {
        return skipped.push(Skipped::new(root, why, true));
    }
    for entry in entries(root) {
        let (entry, meta) = match entry.and_then(|e| e.metadata().map(|meta| (e, meta))) {
            Ok(found) => found,
            Err(error) => {
                skipped.push(unwalkable(root, &error));
                continue;
            }
        };
        let (path, named) = (entry.path(), entry.depth() == 0);
        let mut skip = |why: &str, fault| skipped.push(Skipped::new(path, why, fault));
        if meta.is_dir() {
            continue;
        } else if meta.is_symlink() {
            // Someone else's folder must not be able to pull in the user's other files.
            skip("it is a link; name it to ingest what it points to", named);
        } else if !meta.is_file() {
            skip("it is not a regular file", named);
        } else if let Some(why) = guard.refusal(path) {
            skip(&why, named);
        } else if let Some(name) = path.to_str() {
            let root = root.to_string_lossy().into();
            let source = Source { path: name.into(), root, bytes: meta.len() };
            if named || !sources.contains_key(name) {
                sources.insert(name.into(), source);
            }
        } else {
            skip("its name is not UTF-8; rename it", true);
        }
    }
}

/// The regular files that an ingest of `root` would come to: none that is hidden or ignored.
pub fn files_under(root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let described = |entry: ignore::DirEntry| Some((entry.path().into(), entry.metadata().ok()?));
    entries(root).flatten().filter_map(described).filter(|(_, status)| status.is_file())
}

fn entries(root: &Path) -> ignore::Walk {
    let mut walk = WalkBuilder::new(root);
    // Outside a repository only the folder's own ignore files count, and none above it.
    let in_repository = root.ancestors().any(|above| above.join(".git").exists());
    walk.require_git(in_repository).parents(in_repository).git_global(false);
    walk.sort_by_file_name(Ord::cmp).build()
}

fn unwalkable(root: &Path, error: &ignore::Error) -> Skipped {
    let path = if let ignore::Error::WithPath { path, .. } = error { path } else { root };
    match error.io_error() {
        Some(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            Skipped::new(path, "it cannot be read, as nothing is there; check the path", true)
        }
        Some(cause) => Skipped::new(path, format!("it cannot be read: {}", cause.kind()), true),
        None => Skipped::new(path, error, true),
    }
}

impl Source {
    /// The file's bytes and their format.
    pub fn read(&self) -> Result<(Vec<u8>, Format), Skipped> {
        let path = Path::new(&self.path);
        let failed = |cause| Skipped::new(path, format!("it cannot be read: {cause}"), true);
        let mut file = File::open(path).map_err(failed)?.take(FILE_BYTES + 1);
        let mut bytes = Vec::new();
        file.by_ref().take(8192).read_to_end(&mut bytes).map_err(failed)?;
        let format = match Format::of_path(path) {
            _ if bytes.starts_with(b"%PDF-") => Format::Pdf,
            Some(format) => format,
            None if is_binary(&bytes) => {
                return Err(Skipped::new(path, "it is a binary file", self.path == self.root));
            }
            None => Format::Text,
        };
        if self.bytes <= FILE_BYTES {
            file.read_to_end(&mut bytes).map_err(failed)?;
        }
        if self.bytes.max(bytes.len() as u64) > FILE_BYTES {
            let why = format!("it is larger than {} MiB; split it", FILE_BYTES >> 20);
            return Err(Skipped::new(path, why, true));
        }
        Ok((bytes, format))
    }
}
