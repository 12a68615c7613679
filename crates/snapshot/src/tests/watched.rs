//! Snapshots of a watched workspace, compared with full scans.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant, SystemTime};

use assize_workspace::look::credentials_in;
use fastrand::Rng;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::*;
use crate::Watched;

impl Bench {
    /// Takes a snapshot with `watched`, and finds that a full scan gives the same.
    #[track_caller]
    fn check(&self, watched: &Watched, context: impl std::fmt::Debug) {
        let mut searched = credentials_in(&self.site.cwd, usize::MAX).0;
        searched.sort();
        let known = watched.credentials(&self.site.cwd);
        let ours = watched.take(&self.store, &self.site, &self.outside, None).unwrap();
        let full = self.snapshot();
        let differ = self.changes(Window { before: ours.id, after: full.id });
        assert_eq!((ours.id, ours.uncovered), (full.id, full.uncovered), "{context:?} {differ}");
        assert!(
            known.as_ref().is_none_or(|it| *it == searched),
            "{context:?} {known:?} {searched:?}"
        );
    }

    /// Whether a snapshot with `watched` lists the folder `name`.
    fn lists(&self, watched: &Watched, name: &str) -> bool {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).unwrap();
        inotify::add_watch(&queue, self.path(name), WatchFlags::OPEN).unwrap();
        watched.take(&self.store, &self.site, &self.outside, None).unwrap();
        rustix::io::read(&queue, &mut [0; 4096]).is_ok()
    }

    /// Waits until the status of each file is sure to show a later write, and takes a snapshot.
    fn settle(&self, watched: &Watched) {
        std::thread::sleep(Duration::from_millis(25));
        self.check(watched, "at rest");
    }

    /// Opens files more often than the watcher waits before it asks which are still open.
    fn age(&self, watched: &Watched) {
        self.sh("rm -rf many; mkdir many; cd many; seq 1500 | xargs touch");
        (0..4).for_each(|_| self.settle(watched));
    }

    /// Makes more changes than the watcher can hold.
    fn overflow(&self) {
        let folder = fs::File::open(self.path("p")).unwrap();
        let name = |count: u32| format!("flood{count}");
        fs::write(self.path("p/flood0"), "").unwrap();
        for count in 0..101_000 {
            rustix::fs::renameat(&folder, name(count), &folder, name(count + 1)).unwrap();
        }
    }
}

/// A process that has mapped a file and closed it. For each line that it gets, it writes to another page.
struct Mapper(Child);

impl Mapper {
    fn of(path: &Path) -> Self {
        // Python's own module would keep a descriptor.
        let script = "import ctypes, os, sys
c = ctypes.CDLL(None); c.mmap.restype = ctypes.c_void_p
file = os.open(sys.argv[1], os.O_RDWR)
at = c.mmap(None, ctypes.c_size_t(1 << 17), 3, 1, file, ctypes.c_long(0)); os.close(file)
print(flush=True)
for page, line in enumerate(sys.stdin): ctypes.memset(at + page % 32 * 4096, 65 + page, 1); print(flush=True)";
        let mut python = Command::new("python3");
        python.args(["-c", script]).arg(path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut new = Self(python.spawn().unwrap());
        new.hear();
        new
    }

    fn hear(&mut self) {
        let line = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        assert!(line.is_some(), "it has ended");
    }

    fn write(&mut self) {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
        self.hear();
    }
}

impl Drop for Mapper {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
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
    "mkdir -p p/h; echo $$ >>p/h/file; ln -f p/h/file ../link",
    "echo $$ >>../link",
    "ln -f ../link p/q/other-name",
    "mv p/h ../away; echo $$ >>../away/file; mv ../away p/back$$",
    "mkdir -p p/e/f; echo A=$$ >p/e/f/.env; echo $$ >p/q/node_modules/.env",
    "rm -r p/e",
    "chmod 700 p/q",
    "cd ..; mv work old; cp -a old work; rm -rf old",
];

#[test]
fn a_watched_snapshot_is_that_of_a_full_scan() {
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let snapshot_bytes = if seed % 4 == 3 { 600_000 } else { 1 << 30 };
        let mut bench = Bench::with(
            Budget { file_bytes: 200_000, snapshot_bytes, ..Budget::default() },
            "git init -q --template=; git config maintenance.auto false; mkdir ../outside
             mkdir -p p/q/node_modules/m p/q/target/t p/r p/db; echo 1 >p/q/node_modules/m/file
             mkdir p/m; head -c 131072 /dev/zero >p/m/mapped; ln p/m/mapped ../mapped",
        );
        let db = rusqlite::Connection::open(bench.path("p/db/data")).unwrap();
        db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
        // One seed in four has too few watches.
        let start = || Watched::with_watches(if seed % 4 == 2 { 25 } else { 10_000 });
        let (mut watched, mut mapper) = (start(), None);
        for round in 0..50 {
            match rng.u8(..20) {
                _ if round == 40 && seed % 4 == 1 && bench.path("p").is_dir() => bench.overflow(),
                0 => drop(db.execute_batch("INSERT INTO t VALUES (random())")),
                1..6 => generated::mutate(&mut rng, &bench.site.cwd, 6),
                6..9 => {
                    mapper.get_or_insert_with(|| Mapper::of(&bench.home.join("mapped"))).write()
                }
                9 if rng.bool() => mapper = None,
                // All that is left of a process that was killed is in the store.
                9 => watched = start(),
                10 => {
                    let roots = ["../outside", "p/q/node_modules", "p/q/target/t", "p/r"];
                    let root = |name: &&str| assize_workspace::links::resolve(&bench.path(name));
                    bench.outside = roots.iter().filter(|_| rng.bool()).map(root).collect();
                }
                _ => drop(bench.sh(&format!("({}) || true", rng.choice(SCRIPTS).unwrap()))),
            }
            bench.check(&watched, (seed, round));
        }
    }
}

#[test]
fn a_write_through_a_new_hard_link_outside_shows() {
    let (bench, watched) = (Bench::new("mkdir a b; echo 1 >a/file"), Watched::beside(0));
    bench.age(&watched);
    for script in ["ln a/file ../link", "echo 2 >>../link", "ln ../link b/link", "echo 3 >>b/link"]
    {
        bench.sh(script);
        bench.check(&watched, script);
        bench.age(&watched);
    }
}

#[test]
fn a_write_to_a_file_that_has_long_been_mapped_shows() {
    let bench = Bench::new("mkdir a b; head -c 131072 /dev/zero | tee a/early >b/late");
    let (mut early, watched) = (Mapper::of(&bench.path("a/early")), Watched::beside(0));
    bench.age(&watched);
    let mut late = Mapper::of(&bench.path("b/late"));
    bench.age(&watched);
    for (mapper, name) in [(&mut early, "a/early"), (&mut late, "b/late")] {
        mapper.write();
        let id = watched.take(&bench.store, &bench.site, &[], None).unwrap().id;
        assert_eq!(bench.store.read(id, &bench.path(name)).unwrap().unwrap()[0], b'A');
    }
}

#[test]
fn a_folder_with_no_change_is_listed_only_in_doubt() {
    let mut bench =
        Bench::new("git init -q; mkdir -p a/__pycache__ p; echo 1 >a/file; echo 1 >p/file");
    let watched = Watched::beside(0);
    bench.settle(&watched);
    let lists = |bench: &Bench| {
        bench.sh("echo more >>p/file");
        bench.lists(&watched, "a")
    };
    assert!(!lists(&bench));
    bench.outside.push(bench.home.join("outside"));
    assert!(!lists(&bench), "another root");
    bench.overflow();
    assert!(lists(&bench), "an overflow");
    assert!(watched.take(&bench.store, &bench.site, &[], Some(Instant::now())).is_ok());
    assert!(lists(&bench), "cut short");
    bench.store.budget.file_bytes += 1;
    assert!(lists(&bench), "another budget");
    bench.store.collect(SystemTime::now() + Duration::from_secs(100 * 24 * 60 * 60)).unwrap();
    assert!(lists(&bench), "collected");
    assert!(!lists(&bench));

    let starved = Watched::with_watches(0);
    bench.settle(&starved);
    assert!(bench.lists(&starved, "a"), "no watches");
}
