//! What one run of the hook tells the next ones: empty files in the store, which last a day.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use assize_kernel::{folder_in_store, path_in_store};
use assize_record::Hash;

const FOLDER: &str = "marks";
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Mark(String);

impl Mark {
    pub fn named(parts: &[&[u8]]) -> Self {
        let parts = Vec::from_iter(parts.iter().map(|part| Hash::of(part).0));
        Self(Hash::of(parts.concat()).to_string())
    }

    pub fn is_set(&self) -> bool {
        self.path().is_some_and(|path| path.exists() && !is_older(&path, LIFE))
    }

    /// A store that cannot take it blocks the call anyway, and says why.
    pub fn set(&self) {
        let Ok(folder) = folder_in_store(FOLDER) else { return };
        let path = folder.join(&self.0);
        if !path.exists() {
            remove_older(&folder, LIFE);
        }
        File::create(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
    }

    /// Clears it, and tells whether it was set.
    pub fn take(&self) -> bool {
        self.path().is_some_and(|path| fs::remove_file(path).is_ok())
    }

    fn path(&self) -> Option<PathBuf> {
        Some(path_in_store(FOLDER).ok()?.join(&self.0))
    }
}

/// Removes the files in `folder` that have not changed for `life`.
pub fn remove_older(folder: &Path, life: Duration) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_older(&entry.path(), life) {
            // Another hook may have been quicker.
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn is_older(file: &Path, life: Duration) -> bool {
    let age = file.metadata().and_then(|status| status.modified()).map(|time| time.elapsed());
    matches!(age, Ok(Ok(age)) if age > life)
}
