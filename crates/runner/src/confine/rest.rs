//! Keeps a file as the command has left it, while the command runs on. What a person or another agent
//! then does to that file is not taken for the command's work.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::time::{Duration, Instant, SystemTime};

use assize_record::Role;
use assize_record::error::Result;
use assize_sandbox::Process;
use assize_workspace::paths::in_git;

use super::TICK;
use super::account::Record;
use super::judge::ActionJudge;
use super::touch::{Touch, changed};

/// A file is at rest once no call has named it for this long.
const QUIET: Duration = Duration::from_millis(250);
/// A command that edits more files than this is at work on the whole tree.
const FILES: usize = 256;
/// Nobody edits a larger one by hand.
const BYTES: u64 = 1 << 20;
/// Snapshots take at most one part in this many of the time.
const SHARE: u32 = 20;

/// The files that a command has edited, each with the time of its last call, or none once it is kept.
#[derive(Default)]
pub(super) struct Edited(HashMap<PathBuf, Option<SystemTime>>);

impl Edited {
    /// Notes a call, and gives the files whose kept state it may outdate.
    pub fn stir(&mut self, touch: &Touch<'_>, is_old: impl Fn() -> bool) -> Vec<PathBuf> {
        let now = || Some(SystemTime::now());
        if touch.whole || touch.shared_file().is_some() {
            let kept = self.0.iter_mut().filter_map(|(path, last)| {
                std::mem::replace(last, now()).is_none().then(|| path.clone())
            });
            return kept.collect();
        }
        let is_file = touch.status.is_some_and(|it| it.is_file());
        let is_new = is_file && self.0.len() < FILES && !in_git(touch.path) && is_old();
        let is_followed = is_new || self.0.contains_key(touch.path);
        let was_kept = is_followed && self.0.insert(touch.path.into(), now()) == Some(None);
        Vec::from_iter(was_kept.then(|| touch.path.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those whose last call is long past, and has had its effect.
    fn quiet(&self) -> Vec<(PathBuf, SystemTime)> {
        let is_quiet = |(path, last): &(PathBuf, SystemTime)| {
            last.elapsed().is_ok_and(|ago| ago >= QUIET)
                && path.symlink_metadata().is_ok_and(|it| {
                    it.is_file()
                        && it.nlink() == 1
                        && it.len() <= BYTES
                        && changed(&it) >= *last - TICK
                })
        };
        self.0
            .iter()
            .filter_map(|(path, last)| Some((path.clone(), (*last)?)))
            .filter(is_quiet)
            .collect()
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
        files.retain(|(path, _)| self.roles.get(path) == Role::Ordinary);
        if !files.is_empty() {
            // An open or a mapped file changes with no further call.
            let processes = Process(std::process::id()).descendants().into_iter();
            let busy = Vec::from_iter(processes.flat_map(Process::writable_files));
            files.retain(|(path, _)| !busy.contains(path));
        }
        if files.is_empty() {
            return Ok(());
        }
        let store = self.while_undecided(|slow| self.gate(slow).map(|gate| gate.store.clone()))?;
        let snapshot = store.take(&self.site, &[], Some(Instant::now() + QUIET * 8))?;
        let top = self.site.workspace.as_deref().unwrap_or(Path::new("/"));
        let is_missed =
            |path: &Path| snapshot.uncovered.iter().any(|it| path.starts_with(top.join(&it.path)));
        let mut map = self.map();
        map.refresh()?;
        for (path, last) in files.into_iter().filter(|(path, _)| !is_missed(path)) {
            if let (true, Some(name)) =
                (map.edited.0.get(&path) == Some(&Some(last)), path.to_str())
            {
                map.add(&Record::Rests(name.into(), snapshot.id))?;
                map.edited.0.insert(path, None);
            }
        }
        Ok(())
    }
}
