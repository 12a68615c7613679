//! Snapshots, diffs and undo of ordinary files.

use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant, SystemTime};

use super::*;

#[test]
fn lists_changes_and_nothing_else() {
    let bench = Bench::new("echo 1 >a; echo 2 >b; echo 3 >c; echo 4 >d; ln -s a link");
    assert_eq!(bench.take(), bench.take());
    let window =
        bench.act("echo 9 >a; rm b; touch c; chmod +x d; ln -sf c link; mkdir e; : >git:x");
    assert_eq!(bench.changes(window), "~a -b ~d +e +./git:x ~link");
    assert_eq!(bench.store.read(window.before, &bench.path("b")).unwrap().unwrap(), b"2\n");
    assert_eq!(bench.store.read(window.after, &bench.path("b")).unwrap(), None);
    let unchanged = |id, name| bench.store.unchanged_since(id, &bench.path(name)).unwrap();
    assert!(unchanged(window.before, "c") && unchanged(window.after, "b"));
    assert!(unchanged(window.after, "") && !unchanged(window.before, ""));
    assert!(!unchanged(window.before, "a") && !unchanged(window.before, "e"));
}

#[test]
fn sees_edits_that_keep_the_size_and_time() {
    let bench = Bench::new("");
    let (path, mut before) = (bench.path("a"), bench.take());
    for round in 0..40 {
        fs::write(&path, [round]).unwrap();
        fs::File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let after = bench.take();
        assert_eq!(bench.store.read(after, &path).unwrap().unwrap(), [round]);
        assert_ne!(std::mem::replace(&mut before, after), after);
    }
}

#[test]
fn restores_a_deleted_workspace_with_fresh_times() {
    let bench = Bench::new("mkdir -p a/empty; echo 1 >a/f; touch -t 200101010000 a/f; chmod 700 .");
    let first = bench.picture();
    let window = bench.around(|| fs::remove_dir_all(&bench.site.cwd).unwrap());
    assert_eq!(bench.changes(window), "-. -a -a/empty -a/f");
    bench.undo(&[window]);
    assert_same(&bench.picture(), &first, "");
    let age = bench.path("a/f").metadata().unwrap().modified().unwrap().elapsed().unwrap();
    assert!(age < Duration::from_secs(24 * 60 * 60));
}

#[test]
fn refuses_by_name_and_narrows_by_path() {
    let bench = Bench::new("mkdir -m 750 d; echo 1 >a; echo 1 >d/b; echo 1 >d/c");
    let window = bench.act("echo 2 >a; rm -r d");
    bench.sh("echo 3 >a");
    let error = bench.store.apply(bench.plan(&[window])).unwrap_err();
    assert!(matches!(error, Error::Conflicts(names) if names == ["a"]));
    assert!(!bench.path("d").exists());
    let plan = bench.store.plan_undo(&[window], bench.take(), &[bench.path("d/b")]).unwrap();
    bench.store.apply(plan).unwrap();
    assert_eq!(bench.sh("cat a; ls d"), "3\nb\n");
    assert_eq!(bench.path("d").metadata().unwrap().mode() & 0o777, 0o750);
}

#[test]
fn an_edit_between_two_windows_is_a_conflict_though_the_second_deleted_it() {
    let bench = Bench::new("");
    let created = bench.act("echo ours >a");
    bench.sh("echo theirs >a");
    assert_eq!(bench.plan(&[created, bench.act("rm a")]).conflicts, ["a"]);
}

#[test]
fn overlapping_windows_are_undone_together() {
    let bench = Bench::new("echo 0 >a");
    let mut inner = None;
    let outer = bench.around(|| (inner = Some(bench.act("echo 1 >a")), bench.sh("echo 2 >a")));
    bench.undo(&[outer, inner.unwrap()]);
    assert_eq!(bench.sh("cat a"), "0\n");
}

#[test]
fn stops_if_the_disk_changes_after_the_plan() {
    for meanwhile in ["echo 3 >a", "echo 3 >d/b", "rmdir d; ln -s ../elsewhere d", "echo >new/c"] {
        let bench = Bench::new("mkdir d ../elsewhere; echo 1 >a; echo 1 >d/b");
        let plan = bench.plan(&[bench.act("echo 2 >a; rm d/b; mkdir new")]);
        bench.sh(meanwhile);
        let last = bench.picture();
        assert!(bench.store.apply(plan).is_err(), "{meanwhile}");
        assert_same(&bench.picture(), &last, meanwhile);
        assert_eq!(bench.sh("ls -A ../elsewhere"), "");
    }
}

#[test]
fn a_damaged_copy_is_never_restored() {
    let bench = Bench::new("echo precious >a; echo other >b");
    let plan = bench.plan(&[bench.act("rm a b")]);
    let db = rusqlite::Connection::open(bench.store.folder.join("objects.db")).unwrap();
    let sql = "UPDATE objects SET bytes = ? WHERE bytes = ?";
    assert_eq!(db.execute(sql, [b"\0OTHER\n", b"\0other\n"]).unwrap(), 1);
    assert!(matches!(bench.store.apply(plan), Err(Error::Damaged(_))));
    assert_eq!(bench.sh("ls -A"), "");
}

#[test]
fn covers_named_paths_outside_and_their_missing_folders() {
    let mut bench = Bench::new("cd ..; mkdir dots; echo 1 >dots/rc; ln -s dots/rc .rc; echo 1 >x");
    let unnamed = bench.take();
    bench.outside = ["new/deep/file", ".rc", "x"].map(|name| bench.home.join(name)).into();
    assert_eq!(bench.changes(Window { before: unnamed, after: bench.take() }), "");
    assert_eq!(bench.changes(Window { before: bench.take(), after: unnamed }), "");
    let window = bench.act("cd ..; mkdir -p new/deep; echo >new/deep/file; echo 2 >.rc; : >other");
    let shown = |window| bench.changes(window).replace(bench.home.to_str().unwrap(), "");
    assert_eq!(shown(window), "~/dots/rc +/new +/new/deep +/new/deep/file");
    assert_eq!(shown(bench.undo(&[window])), "~/dots/rc -/new -/new/deep -/new/deep/file");
    assert_eq!(bench.sh("cd ..; cat .rc; ls"), "1\nassize\ndots\nother\nwork\nx\n");
    let relative = bench.store.take(&bench.site, &["a".into()], None);
    assert!(matches!(relative, Err(Error::Inexact(_))));
}

#[test]
fn the_store_is_private_and_never_covered() {
    let mut bench = Bench::new("echo secret >.env");
    bench.site.workspace = Some(bench.home.clone());
    assert_eq!(bench.changes(bench.act("echo key >../assize/key")), "");
    assert!(!bench.store.could_keep(&bench.site, &bench.home));
    for (path, (mode, _)) in picture(&bench.store.folder) {
        assert_eq!(mode & 0o077, 0, "{path:?}");
    }
}

#[test]
fn leaves_what_it_could_not_bring_back() {
    let bench = Bench::new("mkdir -p old/__pycache__; echo >old/__pycache__/a.pyc");
    let _socket = UnixListener::bind(bench.path("s")).unwrap();
    let expected = [("old/__pycache__".into(), Why::Rebuildable), ("s".into(), Why::Special)];
    assert_eq!(bench.uncovered(), expected);
    let window = bench.act("mv old new; rm s; mkdir mine");
    let listed = "+mine +new +new/__pycache__ -old -old/__pycache__ -s";
    assert_eq!(bench.changes(window), listed);
    bench.sh("echo >mine/theirs");
    let left = ["mine", "new", "new/__pycache__", "old/__pycache__", "s"];
    assert_eq!(bench.plan(&[window]).left, left);
    bench.undo(&[window]);
    assert_eq!(bench.sh("find . -type f | sort"), "./mine/theirs\n./new/__pycache__/a.pyc\n");
}

#[test]
fn undoes_a_mode_that_hides_the_contents() {
    let bench = Bench::new("mkdir d; echo 1 >d/a; echo 2 >b");
    let first = bench.picture();
    let window = bench.act("chmod 0 b d");
    assert_eq!(bench.changes(window), "~b ~d");
    bench.undo(&[window]);
    assert_same(&bench.picture(), &first, "");
}

#[test]
fn a_late_snapshot_says_so_and_invents_no_change() {
    let bench = Bench::new("mkdir d; echo 1 >d/a");
    let late = bench.store.take(&bench.site, &[], Some(Instant::now())).unwrap();
    assert_eq!((&*late.uncovered[0].path, late.uncovered[0].why), (".", Why::OutOfTime));
    assert_eq!(bench.changes(Window { before: late.id, after: bench.take() }), "");
    assert_eq!(bench.changes(Window { before: bench.take(), after: late.id }), "");
    let window = bench.act("echo 2 >d/a");
    assert_eq!(bench.store.plan_undo(&[window], late.id, &[]).unwrap().lost, ["d/a"]);
}

#[test]
fn snapshots_and_collections_run_at_once_while_files_vanish() {
    let bench = Bench::new("echo steady >keep");
    std::thread::scope(|threads| {
        let takers = [(); 3].map(|()| threads.spawn(|| [(); 8].map(|()| bench.take())));
        threads.spawn(|| [(); 4].map(|()| bench.store.collect(SystemTime::now()).unwrap()));
        for round in (0..).take_while(|_| takers.iter().any(|taker| !taker.is_finished())) {
            fs::create_dir_all(bench.path("a/b")).unwrap();
            fs::write(bench.path("a/b/c"), noise(round, 9)).unwrap();
            fs::remove_dir_all(bench.path("a")).unwrap();
        }
        for id in takers.into_iter().flat_map(|taker| taker.join().unwrap()) {
            assert_eq!(bench.store.read(id, &bench.path("keep")).unwrap().unwrap(), b"steady\n");
            bench.store.read(id, &bench.path("a/b/c")).unwrap();
        }
    });
}

#[test]
fn shows_the_net_diff_without_what_others_did() {
    let bench =
        Bench::new("umask 22; echo 1 >a; echo 1 >b; echo x >.env; echo 1 >t; printf '\\0' >z");
    let first = bench.act("echo 2 >a; echo 2 >b; echo y >.env; echo 2 >t; chmod 755 z; mkdir e");
    bench.sh("echo theirs >b");
    let second = bench.act("printf 3 >a; echo 1 >t; rm b; ln -s a l; echo >>z");
    let hide = |path: &Path| path.ends_with(".env");
    let diff =
        |only: &[PathBuf], max| bench.store.diff(&[first, second], only, &hide, max).unwrap();
    let expected = "\
diff --git a/.env b/.env\nFiles a/.env and b/.env differ (contents hidden)
diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+3\n\\ No newline at end of file
diff --git a/b b/b\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n-1\n+2
diff --git a/b b/b\ndeleted file mode 100644\n--- a/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-theirs
folder e: created
diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+a
\\ No newline at end of file
diff --git a/z b/z\nold mode 100644\nnew mode 100755\nBinary files a/z and b/z differ\n";
    assert_eq!(diff(&[], 9999), expected);
    assert_eq!(diff(&[bench.path("e")], 9999), "folder e: created\n");
    assert!(diff(&[], 30).starts_with("diff --git a/.env b/.env\n… the diff is cut"));
}

#[test]
fn a_rewrite_too_costly_to_compare_is_still_a_valid_patch() {
    let bench = Bench::new("seq 30000 >a");
    let window = bench.act("sort -r a -o a; printf end >>a");
    let diff = bench.store.diff(&[window], &[], &|_| false, usize::MAX).unwrap();
    fs::write(bench.home.join("patch"), diff).unwrap();
    bench.sh("git apply -R ../patch; seq 30000 | cmp - a");
}

#[test]
fn a_folder_that_is_known_at_a_glance_shows_every_change() {
    for (script, changes) in [
        ("true", ""),
        ("echo 3 >d/a; touch -r d/b d/a", "~d/a"),
        ("chmod 600 d/b", "~d/b"),
        ("mv d/a d/c", "-d/a +d/c"),
        ("mv d/a x; mv d/b d/a; mv x d/b", "~d/a ~d/b"),
        ("rm d/b", "-d/b"),
        ("rm d/b; ln -s a d/b", "~d/b"),
        ("mv d x; mv e d; mv x e", "~d/a ~e/a"),
    ] {
        let bench = Bench::new("mkdir d e; echo 1 >d/a; echo 2 >d/b; cp d/b e; cp d/b e/a");
        bench.sh("chmod 644 d/b e/b; touch -r d/b d/a");
        // Only files older than a tick of the clock are known by their status.
        std::thread::sleep(Duration::from_millis(30));
        let (before, window) = (bench.picture(), bench.act(script));
        assert_eq!(bench.changes(window), changes, "{script}");
        bench.undo(&[window]);
        assert_same(&bench.picture(), &before, script);
    }
}
