//! SQLite databases, at rest and in use.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use super::server::{Server, serve_if_asked};
use super::*;
use crate::store::objects::{Objects, Sighting};
use crate::store::pieces::Pieces;
use crate::tree::{Body, Node, Tree};

const MODES: [&str; 4] = ["wal", "delete", "truncate", "persist"];
const FILL: &str = "CREATE TABLE t (x INTEGER, pad); CREATE INDEX i ON t (x);
    WITH RECURSIVE n (x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n WHERE x < 100)
    INSERT INTO t SELECT x, randomblob(2000) FROM n";
const COUNT: &str = "SELECT count(*) FROM t; PRAGMA integrity_check";
/// A transaction that has written to the disk and not committed.
const SPILL: &str = "PRAGMA cache_size = 2; BEGIN; UPDATE t SET pad = randomblob(3000), x = 0";

impl Bench {
    /// A server on a new database of 100 rows.
    fn serve(&self, name: &str, mode: &str) -> Server {
        let mut server = Server::open(&self.path(name));
        server.run(&format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = {mode}; {FILL}"));
        server
    }

    /// The answer of a process that comes and goes.
    fn sql(&self, name: &str, sql: &str) -> String {
        Server::open(&self.path(name)).ask(sql)
    }

    fn act_sql(&self, name: &str, sql: &str) -> Window {
        self.around(|| Server::open(&self.path(name)).run(sql))
    }

    /// Stores the workspace's files as store format 1 did.
    fn take_format1(&self) -> Hash {
        let objects = Objects::open(&self.store, None).unwrap();
        let mut tree = Tree::default();
        for path in self.picture().into_keys().skip(1) {
            let (file, status) = (fs::File::open(&path).unwrap(), path.metadata().unwrap());
            let hash = objects.put(Pieces::of_pages(&file, status.len(), None)).unwrap();
            tree.0.push((path.file_name().unwrap().into(), Node::new(Body::Copied(hash), &status)));
        }
        let listing = objects.put(tree.encode()).unwrap();
        let mut node = Node::new(Body::Folder(listing), &self.site.cwd.metadata().unwrap());
        let only = |name: &std::ffi::OsStr, node| Tree(vec![(name.into(), node)]);
        for name in self.site.cwd.ancestors().filter_map(Path::file_name) {
            node = Node::bare(Body::Partial(objects.put(only(name, node).encode()).unwrap()));
        }
        let mut head = crate::view::head(
            &objects,
            (self.site.workspace.as_deref(), None),
            node.body,
            Body::Unknown,
        )
        .unwrap();
        head.0.retain(|(name, _)| name != "images" && name != "servers");
        let id = objects.put(head.encode()).unwrap();
        let key = self.site.cwd.clone().into_os_string().into_vec();
        let seen = Sighting { key, tree: listing, glance: Some(tree.glance()) };
        objects.commit((id, None), &[seen], i64::MAX, 0).unwrap();
        objects.query(|db| db.execute_batch("PRAGMA user_version = 1")).unwrap();
        id
    }
}

#[test]
fn a_server_gets_the_rows_back_and_goes_on() {
    serve_if_asked();
    for mode in MODES {
        let bench = Bench::new("");
        let mut server = bench.serve("state", mode);
        let window = bench.act_sql("state", "DELETE FROM t WHERE x > 1; CREATE TABLE more (y)");
        assert_eq!(bench.changes(window), "~state", "{mode}");
        let diff = bench.store.diff(&[window], &[], &|_| false, 999).unwrap();
        assert_eq!(diff, "diff --git a/state b/state\nBinary files a/state and b/state differ\n");
        assert_eq!(server.ask(COUNT), "1 ok");

        let undo = bench.undo(&[window]);
        assert_eq!(server.ask(COUNT), "100 ok", "{mode}");
        assert!(server.ask("SELECT * FROM more").contains("no such table"));
        assert_eq!(bench.changes(Window { before: window.before, after: undo.after }), "");
        let redo = bench.undo(&[undo]);
        assert_eq!(server.ask(COUNT), "1 ok", "{mode}");
        bench.undo(&[redo]);
        server.run("INSERT INTO t VALUES (777, 0)");
        drop(server);
        assert_eq!(bench.sql("state", COUNT), "101 ok", "{mode}");
    }
}

#[test]
fn a_database_at_rest_is_untouched_by_a_snapshot_and_comes_back_byte_for_byte() {
    let actions = [
        "DELETE FROM t",
        "DROP TABLE t; VACUUM",
        "PRAGMA user_version = 7",
        "PRAGMA journal_mode = wal; DELETE FROM t",
        "PRAGMA journal_mode = delete; PRAGMA page_size = 1024; VACUUM",
        "PRAGMA journal_mode = delete; PRAGMA page_size = 65536; VACUUM; PRAGMA journal_mode = wal",
        "PRAGMA auto_vacuum = full; VACUUM",
    ];
    for mode in ["wal", "delete"] {
        let bench = Bench::new("");
        drop(bench.serve("db", mode));
        let first = bench.picture();
        bench.take();
        assert_same(&bench.picture(), &first, mode);
        for action in actions {
            let window = bench.act_sql("db", action);
            let last = bench.picture();
            let undo = bench.undo(&[window]);
            assert_same(&bench.picture(), &first, (mode, action));
            let redo = bench.undo(&[undo]);
            assert_same(&bench.picture(), &last, (mode, action));
            bench.undo(&[redo]);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_that_is_being_started_is_no_user_of_a_database() {
    let bench = Bench::new("");
    drop(bench.serve("db", "delete"));
    let (path, done) = (bench.path("db"), AtomicBool::new(false));
    let _open = fs::File::open(&path).unwrap();
    let users: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..100).for_each(|_| assert!(Command::new("true").status().unwrap().success()));
            done.store(true, Ordering::Relaxed);
        });
        let ask = || (!done.load(Ordering::Relaxed)).then(|| crate::database::user_of(&path));
        std::iter::from_fn(ask).flatten().collect()
    });
    assert_eq!(users, [""; 0]);
}

#[test]
fn a_reader_or_a_checkpoint_is_no_change_and_no_conflict() {
    let bench = Bench::new("");
    drop(bench.serve("db", "wal"));
    let mut server = Server::open(&bench.path("db"));
    assert_eq!(bench.changes(bench.around(|| server.run(COUNT))), "");
    let window = bench.act_sql("db", "DELETE FROM t");
    assert_eq!(bench.changes(bench.act_sql("db", "PRAGMA wal_checkpoint(TRUNCATE)")), "");
    assert_eq!(bench.changes(bench.around(|| drop(server))), "");
    assert!(bench.store.unchanged_since(window.after, &bench.site.cwd).unwrap());
    bench.undo(&[window]);
    assert_eq!(bench.sql("db", COUNT), "100 ok");
}

#[test]
fn a_later_commit_is_a_conflict_whenever_it_comes() {
    for mode in ["wal", "delete"] {
        // Between the plan and its application, and at the last moment.
        for late in [false, true] {
            let bench = Bench::new("echo 1 >a");
            let server = std::cell::RefCell::new(bench.serve("db", mode));
            let window = bench.around(|| (bench.sh("rm a"), bench.sql("db", "DELETE FROM t")));
            let (plan, done) = (bench.plan(&[window]), Cell::new(false));
            let commit = || {
                if !done.replace(true) {
                    server.borrow_mut().run("INSERT INTO t VALUES (777, 0)");
                }
                Ok(())
            };
            if !late {
                commit().unwrap();
            }
            assert!(matches!(bench.store.apply_with(plan, &commit), Err(Error::Changed(_))));
            assert_eq!(bench.plan(&[window]).conflicts, ["db"]);
            assert_eq!(bench.sql("db", "SELECT x FROM t"), "777");
            assert!(!bench.path("a").exists());
        }
    }
}

#[test]
fn a_snapshot_beside_a_busy_writer_holds_whole_transactions() {
    const WHOLE: &str = "SELECT count(DISTINCT x) FROM t; PRAGMA integrity_check";
    for mode in ["wal", "delete"] {
        let (bench, stop) = (Bench::new(""), AtomicBool::new(false));
        let mut server = bench.serve("db", mode);
        server.run("UPDATE t SET x = 0, pad = randomblob(20000); PRAGMA cache_size = 10");
        let snapshots = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !stop.load(Ordering::Relaxed) {
                    server.run("UPDATE t SET x = x + 1, pad = randomblob(20000)");
                }
            });
            // On a slow machine one may find no moment between two transactions, and says so.
            let taken = (0..100).map(|_| bench.store.take(&bench.site, &[], None));
            let kept = taken.flatten().filter(|snapshot| snapshot.uncovered.is_empty());
            let kept = Vec::from_iter(kept.take(4));
            stop.store(true, Ordering::Relaxed);
            kept
        });
        assert_eq!(snapshots.len(), 4);
        for snapshot in snapshots {
            bench.undo(&[Window { before: snapshot.id, after: bench.take() }]);
            assert_eq!(server.ask(WHOLE), "1 ok", "{mode}");
        }
    }
}

#[test]
fn the_logs_of_a_crashed_writer_count_and_stay_as_they_are() {
    for (mode, log) in [("wal", "db-wal"), ("delete", "db-journal")] {
        let bench = Bench::new("");
        let mut server = bench.serve("db", mode);
        server.run(SPILL);
        server.crash();
        let first = bench.picture();
        assert!(first[&bench.path(log)].1.len() > 99_999);
        let before = bench.take();
        assert_same(&bench.picture(), &first, mode);
        bench.sh(&format!("rm {log}"));
        let window = Window { before, after: bench.take() };
        assert_eq!(bench.changes(window), "~db");
        bench.undo(&[window]);
        assert_eq!(bench.sh("ls"), "db\n");
        assert_eq!(bench.sql("db", &format!("SELECT sum(x) FROM t; {COUNT}")), "5050 100 ok");
    }
}

#[test]
fn a_locked_database_is_captured_and_its_undo_fails_whole() {
    for mode in ["wal", "delete"] {
        let bench = Bench::new("echo 1 >a");
        drop(bench.serve("db", mode));
        let mut server = Server::open(&bench.path("db"));
        server.run("PRAGMA locking_mode = exclusive; INSERT INTO t VALUES (0, 0)");
        assert_eq!(bench.changes(bench.around(|| server.run(SPILL))), "");
        server.run("ROLLBACK");
        let window = bench.around(|| (bench.sh("rm a"), server.run("DELETE FROM t")));
        assert_eq!(bench.changes(window), "-a ~db");
        let error = bench.store.apply(bench.plan(&[window])).unwrap_err();
        assert!(matches!(error, Error::InUse(..)), "{error}");
        assert!(!bench.path("a").exists());
        assert_eq!(server.ask(COUNT), "0 ok");
        drop(server);
        bench.undo(&[window]);
        assert_eq!(bench.sql("db", COUNT), "101 ok");
    }
}

#[test]
fn a_damaged_read_only_or_false_database_comes_back_byte_for_byte() {
    let bench = Bench::new("echo mine >notes; echo too >notes-journal");
    drop(bench.serve("good", "wal"));
    bench.sh("head -c 9000 good >cut; cat good notes >long; cp good shut; chmod 444 shut");
    fs::write(bench.path("false"), [b"SQLite format 3\0\x10\0", &*noise(1, 5000)].concat())
        .unwrap();
    let first = bench.picture();
    let actions = [
        "rm -f *",
        "chmod u+w shut; for f in *; do printf X | dd of=$f bs=1 seek=4500 conv=notrunc; done",
        "printf XXXX | dd of=good bs=1 seek=20 conv=notrunc",
        "printf XXXX | dd of=good conv=notrunc",
        "cp cut good; cp false long; : >cut",
        "chmod 600 shut",
    ];
    for action in actions {
        let window = bench.act(action);
        let last = bench.picture();
        let undo = bench.undo(&[window]);
        assert_same(&bench.picture(), &first, action);
        let redo = bench.undo(&[undo]);
        assert_same(&bench.picture(), &last, action);
        bench.undo(&[redo]);
    }
}

#[test]
fn a_new_database_goes_with_its_side_files_once_it_is_closed() {
    let bench = Bench::new("");
    let before = bench.take();
    bench.sh("mkdir d");
    let server = bench.serve("d/db", "wal");
    let window = Window { before, after: bench.take() };
    assert_eq!(bench.changes(window), "+d +d/db");
    let plan = bench.plan(&[window]);
    assert_eq!((plan.left.join(" "), plan.reverts.len()), ("d d/db".into(), 0));
    assert!(plan.notes[0].contains("has d/db open"));
    server.crash();
    let undo = bench.undo(&[window]);
    assert_eq!(bench.sh("ls -A"), "");
    bench.undo(&[undo]);
    assert_eq!(bench.sql("d/db", COUNT), "100 ok");
}

/// What takes a database from its name, with the changes that this makes.
const REMOVALS: [(&str, &str); 6] = [
    ("rm db", "-db"),
    ("rm db*", "-db"),
    ("mv db moved", "-db +moved"),
    ("mkdir d; mv db* d", "+d +d/db -db"),
    ("cp other new; mv new db", "~db"),
    ("rm db*; echo text >db", "~db"),
];

#[test]
fn a_removed_database_comes_back_without_the_logs_that_it_left() {
    for (action, changes) in REMOVALS.into_iter().chain([("cp other db", "~db")]) {
        let bench = Bench::new("");
        bench.sql("other", "CREATE TABLE other (y)");
        let mut server = bench.serve("db", "wal");
        server.run("PRAGMA wal_checkpoint(TRUNCATE); DELETE FROM t WHERE x > 50");
        server.crash();
        let window = bench.act(action);
        assert_eq!(bench.changes(window), changes, "{action}");
        bench.undo(&[window]);
        assert_eq!(bench.sh("ls"), "db\nother\n", "{action}");
        assert_eq!(bench.sql("db", COUNT), "50 ok", "{action}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_keeps_the_database_that_was_removed_under_it() {
    let more = [("rm db-*", "~db"), ("cp other db", "~db")];
    for (action, changes) in REMOVALS.into_iter().chain(more) {
        let bench = Bench::new("");
        bench.sql("other", "CREATE TABLE other (y)");
        let mut server = bench.serve("db", "wal");
        server.run("PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO t VALUES (0, 0)");
        let windows = [bench.act_sql("db", "DELETE FROM t WHERE x = 5"), bench.act(action)];
        assert_eq!(bench.changes(windows[1]), changes, "{action}");
        assert_eq!(bench.plan(&windows).notes, [""; 0], "{action}");
        bench.undo(&windows);
        server.run("INSERT INTO t VALUES (777, 0)");
        assert_eq!(bench.sql("db", COUNT), "102 ok", "{action}");
        assert!(!bench.store.has_second_name(&bench.path("db")));
        drop(server);
        bench.take();
        assert_eq!(bench.sh("ls; find . -type f -links +1"), "db\nother\n", "{action}");
        assert_eq!(bench.sql("db", COUNT), "102 ok", "{action}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_an_action_wrote_before_it_removed_a_served_database_is_undone_too() {
    for removal in ["rm db*", "mkdir d; mv db* d"] {
        let bench = Bench::new("");
        let mut server = bench.serve("db", "wal");
        bench.undo(&[bench.around(|| (bench.sql("db", "DELETE FROM t"), bench.sh(removal)))]);
        server.run("INSERT INTO t VALUES (777, 0)");
        assert_eq!(bench.sql("db", COUNT), "101 ok", "{removal}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn commits_to_a_removed_database_are_never_dropped_in_silence() {
    let after = |action| {
        let bench = Bench::new("");
        bench.sql("other", "CREATE TABLE other (y)");
        let mut server = bench.serve("db", "wal");
        let window = bench.act(action);
        server.run("INSERT INTO t VALUES (777, 0)");
        (server, bench, window)
    };
    for (action, running) in [("rm db*", true), ("rm db*", false), ("rm db", false)] {
        let (server, bench, window) = after(action);
        let _server = running.then_some(server);
        assert!(bench.plan(&[window]).notes[0].contains("with all commits since"));
        bench.undo(&[window]);
        assert_eq!(bench.sql("db", COUNT), "101 ok");
    }

    let (server, bench, window) = after("rm db*; cp other db");
    assert_eq!(bench.plan(&[window]).conflicts, ["db"]);
    drop(server);
    let note = bench.plan(&[window]).notes.remove(0);
    bench.undo(&[window]);
    assert_eq!(bench.sql("db", COUNT), "100 ok");
    assert_eq!(bench.sql(note.split_once("they are in ").unwrap().1, COUNT), "101 ok");

    // As where no link can be made.
    let (server, bench, window) = after("rm db");
    bench.sh("rm -r ../assize/snapshots/open");
    drop(server);
    let plan = bench.plan(&[window]);
    assert!(plan.conflicts == ["db"] && plan.notes[0].starts_with("db-wal has later commits"));
    bench.sh("mv db-wal ..");
    bench.undo(&[window]);
    assert_eq!(bench.sql("db", COUNT), "100 ok");
}

#[test]
fn a_server_in_rollback_mode_gets_its_file_back_or_is_named() {
    let bench = Bench::new("");
    let mut server = bench.serve("db", "delete");
    bench.undo(&[bench.act("mv db moved")]);
    server.run("INSERT INTO t VALUES (777, 0)");
    assert_eq!((bench.sh("ls"), bench.sql("db", COUNT)), ("db\n".into(), "101 ok".into()));
    let window = bench.act("rm db");
    if cfg!(target_os = "linux") {
        assert!(bench.plan(&[window]).notes[0].ends_with("restart it"));
    }
    bench.undo(&[window]);
    assert_eq!(bench.sql("db", COUNT), "101 ok");
}

#[test]
fn a_server_gets_the_rows_back_in_another_page_size() {
    for mode in ["wal", "delete"] {
        let bench = Bench::new("");
        bench.serve("db", mode).run("DROP INDEX i; DELETE FROM t WHERE x <= 10");
        let resize = "PRAGMA journal_mode = delete; DELETE FROM t; PRAGMA page_size = 1024; VACUUM";
        let window = bench.act_sql("db", &format!("{resize}; PRAGMA journal_mode = {mode}"));
        let mut server = Server::open(&bench.path("db"));
        assert_eq!(server.ask("PRAGMA page_size; SELECT count(*) FROM t"), "1024 0");
        bench.undo(&[window]);
        server.run("INSERT INTO t VALUES (777, 0)");
        assert_eq!(server.ask(&format!("SELECT min(rowid) FROM t; {COUNT}")), "11 91 ok");
    }
}

#[test]
fn nothing_of_a_database_that_is_too_large_is_put_back() {
    let budget = Budget { file_bytes: 100_000, reserve_bytes: 0, ..Budget::default() };
    let bench = Bench::with(budget, "echo 1 >a");
    drop(bench.serve("db", "wal"));
    bench.undo(&[bench.act("rm db")]);
    let mut server = Server::open(&bench.path("db"));
    for left in [99, 98] {
        let delete = format!("DELETE FROM t WHERE x > {left}");
        let window = bench.around(|| (bench.sh("echo 2 >a"), server.run(&delete)));
        assert_eq!(bench.changes(window), "~a ~db!");
        let plan = bench.plan(&[window]);
        assert_eq!(plan.lost, ["db"]);
        bench.store.apply(plan).unwrap();
        assert_eq!(bench.sql("db", COUNT), format!("{left} ok"));
    }
    assert_eq!(bench.uncovered(), [("db".into(), Why::OverBudget)]);
    for name in ["db", "db-wal", ""] {
        assert!(!bench.store.could_keep(&bench.site, &bench.path(name)), "{name}");
    }
}

#[test]
fn a_failure_at_any_step_leaves_every_database_as_it_was() {
    let bench = Bench::new("");
    let mut servers = [bench.serve("a", "wal"), bench.serve("b", "delete")];
    bench.serve("c", "wal").crash();
    let window = bench.around(|| {
        servers.iter_mut().for_each(|server| server.run("DELETE FROM t"));
        bench.sh("mv c d; mv c-wal d-wal")
    });
    for at in 0.. {
        let steps = Cell::new(0);
        let full = || match steps.replace(steps.get() + 1) == at {
            true => Err(std::io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        };
        let Err(error) = bench.store.apply_with(bench.plan(&[window]), &full) else { break };
        assert!(matches!(error, Error::Io { .. }), "{at}: {error}");
        assert_eq!(bench.changes(Window { before: window.after, after: bench.take() }), "", "{at}");
    }
    assert_eq!(["a", "b", "c"].map(|name| bench.sql(name, COUNT)), ["100 ok"; 3]);
}

#[test]
fn an_unchanged_database_is_not_read_again() {
    let mut bench = Bench::new("mkdir d");
    let mut server = bench.serve("served", "wal");
    drop(bench.serve("d/closed", "wal"));
    for _ in 0..2 {
        std::thread::sleep(Duration::from_millis(50));
        bench.take();
    }
    // From here on, what has to be read is named as uncovered.
    bench.store.budget.file_bytes = 0;
    assert_eq!(bench.sql("served", COUNT), "100 ok");
    assert_eq!(bench.uncovered(), []);
    server.run("DELETE FROM t");
    assert_eq!(bench.uncovered(), [("served".into(), Why::OverBudget)]);
}

#[test]
fn a_capture_ends_at_the_deadline() {
    let bench = Bench::new("");
    let _server = bench.serve("db", "wal");
    let scratch = crate::database::Scratch::new(&bench.store).unwrap();
    bench.sql("db", "INSERT INTO t VALUES (0, zeroblob(9000000))");
    let late = crate::database::capture(&bench.path("db"), &scratch, Some(Instant::now()));
    assert_eq!(late.err().map(|error| error.kind()), Some(std::io::ErrorKind::TimedOut));
}

#[test]
fn a_database_outside_is_one_unit_by_any_of_its_names() {
    for name in ["db", "db-wal"] {
        let mut bench = Bench::new("");
        bench.outside = vec![bench.home.join(name)];
        let mut server = bench.serve("../db", "wal");
        let window = bench.around(|| server.run("DELETE FROM t"));
        assert_eq!(bench.changes(window), format!("~{}/db", bench.home.display()));
        bench.undo(&[window]);
        assert_eq!(server.ask(COUNT), "100 ok");
    }
}

#[test]
fn a_collection_keeps_an_image() {
    let bench = Bench::new("");
    bench.serve("db", "wal").crash();
    let window = bench.act("rm db*");
    bench.store.collect(SystemTime::now()).unwrap();
    bench.undo(&[window]);
    assert_eq!(bench.sql("db", COUNT), "100 ok");
    assert_eq!(bench.sh("ls -A ../assize/snapshots/scratch"), "");
}

#[test]
fn a_snapshot_of_format_1_is_undone_through_sqlite() {
    let bench = Bench::new("echo 1 >a");
    let mut server = bench.serve("db", "wal");
    let before = bench.take_format1();
    server.run("DELETE FROM t");
    bench.sh("echo 2 >a");
    let window = Window { before, after: bench.take_format1() };
    server.run("PRAGMA wal_checkpoint(TRUNCATE)");
    assert_eq!(bench.changes(Window { before: window.after, after: bench.take_format1() }), "");
    assert_eq!(bench.changes(window), "~a ~db");
    bench.undo(&[window]);
    server.run("INSERT INTO t VALUES (777, 0)");
    assert_eq!((bench.sh("cat a"), bench.sql("db", COUNT)), ("1\n".into(), "101 ok".into()));
}

#[test]
fn a_torn_copy_of_format_1_is_not_put_back() {
    let bench = Bench::new("");
    let mut server = bench.serve("db", "delete");
    bench.sh("cp db ../first");
    server.run("DELETE FROM t WHERE x % 2");
    drop(server);
    bench.sh("cp db ../whole; dd if=../first of=db bs=4096 count=9 conv=notrunc");
    let before = bench.take_format1();
    bench.sh("cp ../whole db");
    let plan = bench.plan(&[Window { before, after: bench.take_format1() }]);
    assert_eq!((plan.lost, plan.reverts), (vec!["db".to_owned()], vec![]));
}
