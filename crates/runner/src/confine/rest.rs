//! Keeps a file as the command has left it, while the command runs on. What a person or another agent
//! then does to that file is not taken for the command's work, and is kept before the command writes again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::{Duration, Instant, SystemTime};

use assize_record::Role;
use assize_record::error::Result;
use assize_sandbox::{Change, Process};
use assize_snapshot::Snapshot;
use assize_workspace::paths::in_git;

use super::account::Record;
use super::by_path::ByPath;
use super::judge::ActionJudge;
use super::touch::{Touch, changed};
use super::{BY_HAND, TICK};

/// A file is at rest once no call has named it for this long.
const QUIET: Duration = Duration::from_millis(250);
/// A command that writes more files than this is at work on the whole tree.
const FILES: usize = 1024;
/// Snapshots take at most one part in this many of the time.
const SHARE: u32 = 20;

/// The files that a command has written.
#[derive(Default)]
pub(super) struct Edited(ByPath<Followed>);

#[derive(Clone, Copy, PartialEq)]
struct Followed {
    /// The time of the last call that named it.
    last: SystemTime,
    /// Its own time, once it is at rest.
    rests: Option<SystemTime>,
    /// It is the workspace's and was there before, so a snapshot is to hold it at rest.
    is_old: bool,
}

impl Edited {
    /// Notes a call, and gives the files whose kept state it may outdate.
    pub fn stir(
        &mut self,
        touch: &Touch<'_>,
        is_kept: bool,
        is_old: impl Fn() -> bool,
    ) -> Vec<PathBuf> {
        let wake = |path: &Path, file: &mut Followed| {
            file.last = SystemTime::now();
            (file.rests.take().is_some() && file.is_old).then(|| path.to_owned())
        };
        if touch.whole || touch.shared_file().is_some() {
            let mut woken = Vec::new();
            self.0.retain(|path, file| {
                woken.extend(wake(path, file));
                true
            });
            return woken;
        }
        if let Some(file) = self.0.get_mut(touch.path) {
            return Vec::from_iter(wake(touch.path, file));
        }
        let may_be_file = touch.status.map_or(!touch.is(Change::CreateFolder), |it| it.is_file());
        if is_kept && may_be_file && self.0.len() < FILES && !in_git(touch.path) {
            let (last, is_old) = (SystemTime::now(), touch.status.is_some() && is_old());
            self.0.insert(touch.path, Followed { last, rests: None, is_old });
        }
        Vec::new()
    }

    /// Whether the file came to rest, and someone else has changed it since. It says so once.
    pub fn is_others(&mut self, touch: &Touch<'_>) -> bool {
        let Some((file, status)) = self.0.get_mut(touch.path).zip(touch.status) else {
            return false;
        };
        let has_changed = file.rests.is_some_and(|time| time != changed(status));
        file.rests = file.rests.map(|_| changed(status));
        has_changed
    }

    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    /// Those whose last call is long past and has had its effect, each with its own time. It forgets
    /// those that are gone.
    fn quiet(&mut self) -> Vec<(PathBuf, Followed, SystemTime)> {
        let mut quiet = Vec::new();
        self.0.retain(|path, file| {
            if file.rests.is_some() || !file.last.elapsed().is_ok_and(|ago| ago >= QUIET) {
                return true;
            }
            let status = path.symlink_metadata().ok();
            let status = status.filter(|it| it.is_file() && it.nlink() == 1 && it.len() <= BY_HAND);
            let time = status.as_ref().map(changed).filter(|time| *time >= file.last - TICK);
            quiet.extend(time.map(|time| (path.to_owned(), *file, time)));
            status.is_some()
        });
        quiet
    }
}

/// Keeps what comes to rest, for as long as there is a judge.
pub(super) fn watch(judge: &Weak<ActionJudge>) {
    let mut pause = QUIET;
    loop {
        std::thread::sleep(pause);
        let began = Instant::now();
        // Without it, later edits to those files count as the command's.
        let Some(Ok(())) = judge.upgrade().map(|judge| judge.keep_resting()) else { return };
        pause = (QUIET / 2).max(began.elapsed() * SHARE);
    }
}

impl ActionJudge {
    fn keep_resting(&self) -> Result<()> {
        let mut files = self.while_undecided(|_| self.map().edited.quiet());
        if !files.is_empty() {
            // An open or a mapped file changes with no further call.
            let processes = Process(std::process::id()).descendants().into_iter();
            let busy = Vec::from_iter(processes.flat_map(Process::writable_files));
            files.retain(|(path, ..)| !busy.contains(path));
        }
        let is_wanted =
            |path: &Path, file: &Followed| file.is_old && self.roles.get(path) == Role::Ordinary;
        let mut snapshot = None;
        if files.iter().any(|(path, file, _)| is_wanted(path, file)) {
            let store = self.while_undecided(|slow| self.gate(slow).map(|it| it.store.clone()))?;
            snapshot = Some(store.take(&self.site, &[], Some(Instant::now() + QUIET * 8))?);
        }
        let top = self.site.workspace.as_deref().unwrap_or(Path::new("/"));
        let mut map = self.map();
        map.refresh()?;
        for (path, file, time) in files {
            // It was closed between the two looks, or a call has come meanwhile.
            let is_still = path.symlink_metadata().is_ok_and(|it| changed(&it) == time);
            if !is_still || map.edited.0.get(&path) != Some(&file) {
                continue;
            }
            let holds = |it: &&Snapshot| {
                !it.uncovered.iter().any(|gap| path.starts_with(top.join(&gap.path)))
            };
            let held = snapshot.as_ref().filter(holds).filter(|_| is_wanted(&path, &file));
            if let Some((name, snapshot)) = path.to_str().zip(held) {
                map.add(&Record::Rests(name.into(), snapshot.id))?;
            }
            map.edited.0.insert(&path, Followed { rests: Some(time), ..file });
        }
        Ok(())
    }
}
