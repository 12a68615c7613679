//! What one run of the hook tells the next ones, through files in the store: marks, which are empty
//! and last a day, and the reply that a second entry for the same event repeats.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use assize_kernel::Machine;
use assize_record::Hash;
use assize_record::limits::RECORD_BYTES;
use serde::{Deserialize, Serialize};

use crate::entry::{Scope, TIMEOUT};
use crate::host::{Host, Layout};
use crate::system::Result;

const FOLDER: &str = "marks";
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// The folder in the store with the answers that a second entry is yet to fetch.
const ANSWERS: &str = "answers";

/// By then no host still waits for the second entry.
const ANSWER_LIFE: Duration = Duration::from_secs(4 * TIMEOUT as u64);

/// All that a host gets from a hook.
#[derive(Default, Serialize, Deserialize)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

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
        let Ok(folder) = Machine::of_this_process().and_then(|it| it.folder(FOLDER)) else {
            return;
        };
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
        Some(Machine::of_this_process().ok()?.store.join(FOLDER).join(&self.0))
    }
}

/// Removes the files in `folder` that have not changed for `life`.
fn remove_older(folder: &Path, life: Duration) {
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

/// Whether the host may call a project's entry as well as the user's, as after a checkout of a commit
/// that holds one. A host keeps an entry after it has left the disk, some until they are restarted,
/// so that is remembered for the folder in which it started.
pub fn may_be_called_twice(
    host: &'static Host,
    scope: &Scope,
    start: Option<&PathBuf>,
    folders: &[PathBuf],
) -> bool {
    let Ok(user) = Layout::of_user(host) else { return false };
    let has = |layout: &Layout, option: &str| {
        let is_small =
            |status: fs::Metadata| status.is_file() && status.len() <= RECORD_BYTES as u64;
        let words = format!(" hook {} {option}", host.name);
        fs::metadata(&layout.hooks).is_ok_and(is_small)
            && fs::read_to_string(&layout.hooks).is_ok_and(|text| text.contains(&words))
    };
    let is_certain = match scope {
        Scope::Unmarked => has(&user, "--user") || has(&user, "--projects"),
        _ => user.in_projects(folders).iter().any(|layout| has(layout, "")),
    };
    let start = start.map(|folder| folder.as_os_str().as_bytes()).unwrap_or_default();
    let mark = Mark::named(&[b"twice", host.name.as_bytes(), start]);
    if is_certain {
        mark.set();
    }
    is_certain || mark.is_set()
}

/// Of the user's entry and the project's, the first to come judges and the second repeats its
/// answer. Neither steps back for the other, since a host may load only one of them.
pub fn once(event: &[u8], of_project: bool, judge: impl Fn() -> Result<Output>) -> Result<Output> {
    let Ok((path, mut file)) = lock_answer(event) else { return judge() };
    if let Ok((by_project, answer)) = serde_json::from_reader::<_, (bool, Output)>(&file)
        && by_project != of_project
        && fs::remove_file(path).is_ok()
    {
        return Ok(answer);
    }
    let answer = judge()?;
    let kept = serde_json::to_vec(&(of_project, &answer))?;
    // If it cannot be kept, the other entry judges for itself.
    file.set_len(0).and_then(|()| file.rewind()).and_then(|()| file.write_all(&kept)).ok();
    Ok(answer)
}

/// Removes the answers that wait for a second entry, since they quote commands.
pub fn drop_answers(machine: &Machine) {
    remove_older(&machine.store.join(ANSWERS), Duration::ZERO);
}

fn lock_answer(event: &[u8]) -> Result<(PathBuf, File)> {
    let folder = Machine::of_this_process()?.folder(ANSWERS)?;
    remove_older(&folder, ANSWER_LIFE);
    let path = folder.join(Hash::of(event).to_string());
    let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
    file.lock()?;
    Ok((path, file))
}
