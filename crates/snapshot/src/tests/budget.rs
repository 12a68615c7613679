//! The budget, hard links and collection.

use std::time::{Duration, SystemTime};

use super::*;

const MIB: usize = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn small_copies() -> Budget {
    Budget { file_bytes: 100, reserve_bytes: 0, ..Budget::default() }
}

fn size(bench: &Bench) -> usize {
    bench.store.collect(SystemTime::now()).unwrap().kept_bytes as usize
}

#[test]
fn a_large_file_that_was_just_written_is_held_like_any_other() {
    let bench = Bench::new("mkdir node_modules; mkfifo pipe; echo 1 >a");
    let (before, usual) = (bench.take(), bench.uncovered());
    fs::File::create(bench.path("large")).unwrap().set_len(33 * MIB as u64).unwrap();
    let after = bench.snapshot();
    assert_eq!(Vec::from_iter(after.uncovered.into_iter().map(|it| (it.path, it.why))), usual);
    assert_eq!(bench.changes(Window { before, after: after.id }), "+large");
    assert_eq!(bench.take(), after.id);
}

#[test]
fn a_linked_file_survives_deletion_and_renaming() {
    let bench = Bench::with(small_copies(), "seq 999 >big; seq 888 >moved; seq 777 >swapped");
    let (site, big) = (&bench.site, bench.path("big"));
    assert!(bench.store.could_keep(site, &big) && !bench.store.could_copy(site, &big));
    assert_eq!(bench.uncovered()[0], ("big".into(), Why::Linked));
    assert!(bench.store.could_keep(site, &site.cwd) && !bench.store.could_copy(site, &site.cwd));
    assert_eq!(bench.changes(bench.act("ln big ../twin; rm ../twin")), "");
    let first = bench.picture();
    let window = bench.act("rm big; mv moved m; chmod 600 m; seq 666 >s; mv s swapped");
    assert_eq!(bench.changes(window), "-big +m -moved ~swapped");
    let last = bench.picture();
    let undo = bench.undo(&[window]);
    assert_same(&bench.picture(), &first, "undone");
    bench.undo(&[undo]);
    assert_same(&bench.picture(), &last, "redone");
}

#[test]
fn a_linked_file_edited_in_place_is_lost_and_the_rest_is_restored() {
    let bench = Bench::with(small_copies(), "seq 999 >log; seq 888 >db; seq 777 >was; echo 1 >a");
    let in_place = "touch -r db ../time; printf X 1<>db; touch -r ../time db";
    let window = bench.act(&format!("echo >>log; {in_place}; mv was is; echo >>is; echo 2 >a"));
    assert_eq!(bench.changes(window), "~a ~db! +is ~log! -was!");
    let plan = bench.plan(&[window]);
    assert_eq!((plan.lost.join(" "), plan.left.join(" ")), ("db log was".into(), "is".into()));
    bench.store.apply(plan).unwrap();
    assert_eq!(bench.sh("cat a; ls"), "1\na\ndb\nis\nlog\n");
}

#[test]
fn small_files_come_first() {
    let budget = Budget { snapshot_bytes: 4 * MIB as u64, reserve_bytes: 0, ..Budget::default() };
    let bench = Bench::with(budget, "echo 1 >z");
    fs::write(bench.path("a"), noise(1, 3 * MIB)).unwrap();
    fs::write(bench.path("b"), noise(2, 2 * MIB)).unwrap();
    assert_eq!(bench.uncovered(), [("a".into(), Why::Linked)]);
}

#[test]
fn at_the_reserve_only_small_files_are_covered() {
    let bench = Bench::with(Budget { reserve_bytes: u64::MAX, ..Budget::default() }, "echo 1 >a");
    for name in ["big", "big2"] {
        fs::write(bench.path(name), noise(1, 2 * MIB)).unwrap();
    }
    assert_eq!(bench.uncovered()[0], ("big".into(), Why::OverBudget));
    assert!(!bench.store.could_keep(&bench.site, &bench.path("big")));
    assert!(bench.store.could_copy(&bench.site, &bench.path("a")));
    let window = bench.act("rm a big; mv big2 big3");
    assert_eq!(bench.changes(window), "-a -big! -big2! +big3");
    bench.store.apply(bench.plan(&[window])).unwrap();
    assert_eq!(bench.sh("ls"), "a\nbig3\n");
}

#[test]
fn many_uncovered_files_are_named_by_their_folder() {
    let bench = Bench::with(small_copies(), "mkdir d; seq 9999 | split -l 200 - d/; seq 99 >e");
    assert_eq!(bench.uncovered(), [("d".into(), Why::Linked), ("e".into(), Why::Linked)]);
}

#[test]
fn a_growing_log_or_a_wide_folder_adds_only_what_changed() {
    let bench = Bench::with(Budget { reserve_bytes: 0, ..Budget::default() }, "");
    fs::write(bench.path("log"), noise(1, 3 * MIB)).unwrap();
    bench.sh("seq 4000 | xargs touch");
    bench.take();
    let at_first = size(&bench);
    let windows = [(); 4].map(|()| bench.act("echo line >>log"));
    assert!(size(&bench) < at_first + MIB / 2);
    bench.undo(&windows);
    assert!(fs::read(bench.path("log")).unwrap() == noise(1, 3 * MIB));
}

#[test]
fn hundreds_of_files_are_restored_at_once() {
    let bench = Bench::new("mkdir d; seq 300 | split -l 1 - d/");
    let first = bench.picture();
    bench.undo(&[bench.act("rm -r d")]);
    assert_same(&bench.picture(), &first, "");
}

#[test]
fn an_only_copy_is_kept_for_the_period_even_above_the_cap() {
    let budget = Budget { file_bytes: 2 * MIB as u64, reserve_bytes: 0, ..Budget::default() };
    let mut bench = Bench::with(budget.clone(), "");
    for (seed, name, size) in [(1, "copied", 2), (2, "linked", 3), (3, "stays", 2)] {
        fs::write(bench.path(name), noise(seed, size * MIB)).unwrap();
    }
    let (first, window) = (bench.picture(), bench.act("rm copied linked"));
    bench.store.budget.store_bytes = 1;
    let in_days = |days| bench.store.collect(SystemTime::now() + DAY * days).unwrap();
    assert!(in_days(0).kept_bytes as usize > 7 * MIB);
    let collected = in_days(13);
    assert_eq!((collected.kept_bytes as usize / MIB, collected.snapshots), (5, 2));
    bench.undo(&[window]);
    assert_same(&bench.picture(), &first, "");

    bench.store.budget = budget;
    let again = bench.act("rm *");
    assert_eq!(bench.changes(again), "-copied -linked -stays");
    let collected = bench.store.collect(SystemTime::now() + DAY * 15).unwrap();
    assert_eq!((collected.kept_bytes as usize / MIB, collected.snapshots), (0, 0));
    assert!(collected.freed_bytes as usize > 7 * MIB);
    assert!(matches!(bench.store.changes(window), Err(Error::Expired(_))));
}

#[test]
fn a_snapshot_after_a_collection_holds_everything_again() {
    let bench = Bench::new("git init -q; echo 1 >a; git add a; git commit -qm a; sleep 0.1");
    let first = bench.picture();
    bench.take();
    bench.store.collect(SystemTime::now() + DAY * 15).unwrap();
    bench.undo(&[bench.act("rm -rf a .git")]);
    assert_same(&bench.picture(), &first, "");
}

#[test]
fn a_snapshot_collects_when_it_is_due() {
    let bench = Bench::new("echo 1 >a");
    let old = bench.take();
    let db = rusqlite::Connection::open(bench.store.folder.join("objects.db")).unwrap();
    bench.sh("echo 2 >a");
    let new = bench.take();
    db.execute("UPDATE snapshots SET taken = 0 WHERE id = ?", [old.0]).unwrap();
    assert!(bench.store.read(old, &bench.path("a")).is_ok());
    let due = "touch -t 200101010000 ../assize/snapshots/collected";
    bench.sh(due);
    bench.take();
    assert!(bench.store.read(old, &bench.path("a")).is_ok(), "the store was used on no other day");
    bench.sh(&format!("seq 100 115 > ../assize/snapshots/days; {due}"));
    bench.take();
    assert!(matches!(bench.store.read(old, &bench.path("a")), Err(Error::Expired(_))));
    assert_eq!(bench.store.read(new, &bench.path("a")).unwrap().unwrap(), b"2\n");
}

#[test]
fn a_full_disk_is_named_with_what_to_do() {
    let database = rusqlite::Connection::open_in_memory().unwrap();
    let fill = "PRAGMA max_page_count = 2; CREATE TABLE t AS SELECT zeroblob(99999)";
    let error = Error::from(database.execute_batch(fill).unwrap_err());
    let said = error.or_full(Path::new("/store"), None).to_string();
    assert!(said.contains("/store is full; free some space"), "{said}");
    assert!(matches!(Error::Busy.or_full(Path::new("/store"), Some(0)), Error::Busy));
}
