//! Tests on real files and real git.

mod budget;
mod databases;
mod files;
mod generated;
mod repositories;
mod rows;
mod server;
mod size;
#[cfg(target_os = "linux")]
mod watched;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use assize_record::{ChangeKind, Hash, Why};
use assize_workspace::Site;
use tempfile::TempDir;

use super::{Budget, Error, Plan, Snapshot, Store, Window};

/// Every path below a folder, with its type and mode, and its bytes or target.
type Picture = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// A temporary home that has a workspace, `work`, and a store.
struct Bench {
    home: PathBuf,
    site: Site,
    store: Store,
    outside: Vec<PathBuf>,
    _folder: TempDir,
}

impl Bench {
    fn new(setup: &str) -> Self {
        Self::with(Budget::default(), setup)
    }

    fn with(budget: Budget, setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let work = home.join("work");
        fs::create_dir(&work).unwrap();
        let site = Site {
            cwd: work.clone(),
            workspace: Some(work),
            home: home.clone(),
            store: home.join("assize"),
            ..Site::default()
        };
        let store = Store::open(&site.store.join("snapshots"), budget).unwrap();
        let bench = Self { home, site, store, outside: Vec::new(), _folder: folder };
        bench.sh(setup);
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.site.cwd.join(name)
    }

    /// Runs a script in the workspace, and gives its output.
    fn sh(&self, script: &str) -> String {
        let mut sh = Command::new("sh");
        sh.args(["-ec", script]).current_dir(&self.site.cwd).env_clear();
        sh.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.home);
        sh.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CEILING_DIRECTORIES", &self.home);
        for who in ["AUTHOR", "COMMITTER"] {
            sh.env(format!("GIT_{who}_NAME"), "A").env(format!("GIT_{who}_EMAIL"), "a@example.com");
        }
        let output = sh.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn snapshot(&self) -> Snapshot {
        self.store.take(&self.site, &self.outside, None).unwrap()
    }

    fn take(&self) -> Hash {
        self.snapshot().id
    }

    fn uncovered(&self) -> Vec<(String, Why)> {
        self.snapshot().uncovered.into_iter().map(|each| (each.path, each.why)).collect()
    }

    fn around<T>(&self, action: impl FnOnce() -> T) -> Window {
        let before = self.take();
        action();
        Window { before, after: self.take() }
    }

    fn act(&self, script: &str) -> Window {
        self.around(|| self.sh(script))
    }

    /// The changes, as in `+new ~edited -gone -lost!`.
    fn changes(&self, window: Window) -> String {
        let show = |change: super::Difference| {
            let sign = match change.kind {
                ChangeKind::Created => '+',
                ChangeKind::Modified => '~',
                ChangeKind::Deleted => '-',
            };
            format!("{sign}{}{}", change.name, if change.restorable { "" } else { "!" })
        };
        self.store.changes(window).unwrap().into_iter().map(show).collect::<Vec<_>>().join(" ")
    }

    fn plan(&self, windows: &[Window]) -> Plan {
        self.store.plan_undo(windows, self.take(), &[]).unwrap()
    }

    /// Undoes `windows` with nothing lost, and gives the undo's own window.
    fn undo(&self, windows: &[Window]) -> Window {
        let plan = self.plan(windows);
        assert_eq!(plan.lost, [""; 0]);
        self.around(|| self.store.apply(plan).unwrap())
    }

    fn picture(&self) -> Picture {
        picture(&self.site.cwd)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(&self.home).output();
    }
}

fn picture(top: &Path) -> Picture {
    let (mut all, mut stack) = (Picture::new(), vec![top.to_owned()]);
    while let Some(path) = stack.pop() {
        let Ok(status) = path.symlink_metadata() else { continue };
        let mut bytes = Vec::new();
        if status.is_dir() {
            stack.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if status.is_symlink() {
            bytes = path.read_link().unwrap().into_os_string().into_vec();
        } else if status.is_file() {
            bytes = fs::read(&path).unwrap();
        }
        all.insert(path, (status.mode(), bytes));
    }
    all
}

/// Like `assert_eq!`, but names only the paths that differ.
#[track_caller]
fn assert_same(actual: &Picture, expected: &Picture, context: impl std::fmt::Debug) {
    let paths = actual.keys().chain(expected.keys());
    let differing: Vec<_> = paths.filter(|path| actual.get(*path) != expected.get(*path)).collect();
    assert!(differing.is_empty(), "{context:?}: {differing:?}");
}

fn chmod(path: &Path, mode: u32) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The seeds of a property. `ASSIZE_SEEDS=1000` makes for a longer search.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("ASSIZE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}
