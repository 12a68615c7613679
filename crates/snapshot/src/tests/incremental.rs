//! Snapshots by a list of changed paths, compared with full scans.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;

use super::*;
use crate::{ChangedPaths, Incremental};

type Answer = Arc<Mutex<Option<Vec<PathBuf>>>>;

impl ChangedPaths for Answer {
    fn since_last_call(&mut self, _: &Path) -> Option<Vec<PathBuf>> {
        self.lock().unwrap().take()
    }
}

struct Watcher {
    answer: Answer,
    snapshots: Incremental,
}

impl Watcher {
    /// One that has taken its first snapshot.
    fn of(bench: &Bench) -> Self {
        let answer = Answer::default();
        let mut new = Self { snapshots: Incremental::new(Box::new(answer.clone())), answer };
        new.take(bench, None, None).unwrap();
        new
    }

    fn take(
        &mut self,
        bench: &Bench,
        changed: Option<Vec<PathBuf>>,
        deadline: Option<Instant>,
    ) -> Result<Snapshot, Error> {
        *self.answer.lock().unwrap() = changed;
        self.snapshots.take(&bench.store, &bench.site, &bench.outside, deadline)
    }

    #[track_caller]
    fn check(&mut self, bench: &Bench, changed: Vec<PathBuf>, context: impl std::fmt::Debug) {
        let (listed, full) = (self.take(bench, Some(changed), None).unwrap(), bench.snapshot());
        let differ = bench.changes(Window { before: listed.id, after: full.id });
        assert_eq!(
            (listed.id, listed.uncovered),
            (full.id, full.uncovered),
            "{context:?} {differ}"
        );
    }
}

/// The status of each path. That of a folder does not move with its entries.
fn statuses(top: &Path) -> BTreeMap<PathBuf, crate::tree::Node> {
    let node = |path: &Path| {
        crate::tree::Node::new(crate::tree::UNREAD, &path.symlink_metadata().unwrap())
    };
    picture(top).into_keys().map(|path| (path.clone(), node(&path))).collect()
}

/// What a watcher would report of `action`.
fn changed_by<T>(bench: &Bench, action: impl FnOnce() -> T) -> Vec<PathBuf> {
    let (before, contents) = (statuses(&bench.site.cwd), bench.picture());
    action();
    let (after, now) = (statuses(&bench.site.cwd), bench.picture());
    let differs = |path: &&PathBuf| {
        before.get(*path) != after.get(*path) || contents.get(*path) != now.get(*path)
    };
    let all: Vec<&PathBuf> = before.keys().chain(after.keys()).filter(differs).collect();
    // A folder that came or went stands for what is in it.
    let is_outermost = |path: &&&PathBuf| !all.iter().any(|up| Some(&***up) == path.parent());
    all.iter().filter(is_outermost).map(|path| (*path).clone()).collect()
}

const SCRIPTS: &[&str] = &[
    "git add -A; git commit -qm more",
    "git checkout -qb other$$; git gc -q",
    "git add -f p/q/node_modules",
    "git rm -qr --cached p/q/node_modules",
    "echo $$ >p/q/node_modules/m/file",
    "echo target >.gitignore; touch p/q/Cargo.toml",
    "rm -f .gitignore p/q/Cargo.toml",
    "head -c 300000 /dev/urandom >p/r/large$(($$ % 3))",
    "rm p/r/large*",
    "mkfifo p/r/pipe",
    "mkdir -p p/s/objects/ab p/s/refs p/s/x/node_modules; echo $$ >p/s/HEAD",
    "rm -r p/s/refs",
    "mv p/r p/moved; mv p/q p/r; mv p/moved p/q",
    "echo $$ >>../outside/file",
];

#[test]
fn a_list_of_changed_paths_gives_the_snapshot_of_a_full_scan() {
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let snapshot_bytes = if seed % 4 == 3 { 400_000 } else { 1 << 30 };
        let mut bench = Bench::with(
            Budget { file_bytes: 200_000, snapshot_bytes, ..Budget::default() },
            "git init -q --template=; git config maintenance.auto false; mkdir ../outside
             mkdir -p p/q/node_modules/m p/q/target/t p/r p/db; echo 1 >p/q/node_modules/m/file",
        );
        bench.outside = vec![bench.home.join("outside")];
        let db = rusqlite::Connection::open(bench.path("p/db/data")).unwrap();
        db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
        let mut watcher = Watcher::of(&bench);
        for round in 0..30 {
            let changed = changed_by(&bench, || match rng.u8(..8) {
                0 => db.execute_batch("INSERT INTO t VALUES (random())").unwrap(),
                1..4 => generated::mutate(&mut rng, &bench.site.cwd, 6),
                _ => drop(bench.sh(&format!("({}) || true", rng.choice(SCRIPTS).unwrap()))),
            });
            watcher.check(&bench, changed, (seed, round));
        }
    }
}

#[test]
fn a_write_through_one_hard_link_shows_under_the_others() {
    let bench = Bench::new("mkdir a b; echo 1 >a/file");
    let mut watcher = Watcher::of(&bench);
    for script in ["ln a/file b/link", "echo 2 >>b/link", "rm b/link"] {
        bench.sh(script);
        watcher.check(&bench, vec![bench.path("b/link")], script);
    }
}

#[test]
fn what_is_not_listed_is_looked_at_only_in_doubt() {
    let mut bench = Bench::new("mkdir a b; echo 1 >a/file; echo 1 >b/file");
    let mut watcher = Watcher::of(&bench);
    let mut sees = |bench: &Bench, changed: Option<&str>, deadline| {
        bench.sh("echo more >>a/file");
        let changed = changed.map(|name| vec![bench.path(name)]);
        let id = watcher.take(bench, changed, deadline).ok()?.id;
        Some(
            bench.store.read(id, &bench.path("a/file")).unwrap()?
                == bench.sh("cat a/file").as_bytes(),
        )
    };
    let other = Some("b/file");
    assert_eq!(sees(&bench, other, None), Some(false));
    for changed in [None, Some("a"), Some("a/file"), Some("b/../a/file"), Some("/elsewhere")] {
        assert_eq!(sees(&bench, changed, None), Some(true), "{changed:?}");
    }
    assert_eq!(sees(&bench, other, Some(Instant::now())), None);
    assert_eq!(sees(&bench, other, None), Some(true), "cut short");
    bench.outside.push("relative".into());
    assert_eq!(sees(&bench, other, None), None);
    bench.outside.clear();
    assert_eq!(sees(&bench, other, None), Some(true), "failed");
    bench.outside.push(bench.home.join("outside"));
    assert_eq!(sees(&bench, other, None), Some(true), "other roots");
    bench.store.budget.file_bytes += 1;
    assert_eq!(sees(&bench, other, None), Some(true), "another budget");
    bench.store.collect(SystemTime::now() + Duration::from_secs(100 * 24 * 60 * 60)).unwrap();
    assert_eq!(sees(&bench, other, None), Some(true), "collected");
    assert_eq!(sees(&bench, other, None), Some(false));
}
