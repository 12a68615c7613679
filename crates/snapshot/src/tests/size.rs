//! What the store costs, whose cover it keeps when space is short, and its repair.

use std::time::{Duration, SystemTime};

use super::*;

const MIB: u64 = 1 << 20;

fn size(bench: &Bench) -> u64 {
    bench.store.collect(SystemTime::now()).unwrap().kept_bytes
}

fn roomy() -> Budget {
    Budget { reserve_bytes: 0, ..Budget::default() }
}

fn make_database(bench: &Bench) {
    let db = rusqlite::Connection::open(bench.path("dev.db")).unwrap();
    db.execute_batch("CREATE TABLE t AS SELECT randomblob(3000000)").unwrap();
}

fn is_copied(bench: &Bench, name: &str) -> bool {
    bench.uncovered().iter().all(|(path, _)| !Path::new(name).starts_with(path))
}

#[test]
fn small_source_files_take_less_than_half_their_size() {
    let bench = Bench::with(roomy(), &format!("cp -R '{}/src' .", env!("CARGO_MANIFEST_DIR")));
    let empty = size(&bench);
    bench.take();
    let source: usize = bench.picture().values().map(|(_, bytes)| bytes.len()).sum();
    let stored = size(&bench) - empty;
    assert!(stored * 2 <= source as u64, "{stored} of {source}");
}

#[test]
fn an_insertion_costs_only_the_pieces_around_it() {
    let (bench, bytes) = (Bench::with(roomy(), ""), noise(1, 8 << 20));
    fs::write(bench.path("big"), &bytes).unwrap();
    bench.take();
    let at_first = size(&bench);
    let window = bench.around(|| fs::write(bench.path("big"), [b"new", &*bytes].concat()));
    assert!(size(&bench) - at_first < MIB / 2);
    bench.undo(&[window]);
    assert!(fs::read(bench.path("big")).unwrap() == bytes);
}

#[test]
fn a_database_is_copied_beside_many_photos() {
    let bench = Bench::with(Budget { snapshot_bytes: 6 * MIB, ..roomy() }, "mkdir photos");
    (0..6)
        .for_each(|it| fs::write(bench.path(&format!("photos/{it}")), noise(it, 2 << 20)).unwrap());
    make_database(&bench);
    assert!(is_copied(&bench, "dev.db") && !is_copied(&bench, "photos/5"));
    bench.sh("rm dev.db");
    make_database(&bench);
    assert!(is_copied(&bench, "dev.db"));
}

#[test]
fn a_database_is_copied_though_the_disk_is_a_little_below_its_reserve() {
    let mut bench = Bench::new("");
    bench.store.budget.reserve_bytes = crate::system::free_bytes(&bench.home).unwrap() / 9 * 10;
    make_database(&bench);
    assert!(
        bench.store.could_copy(&bench.site, &bench.path("dev.db")) && is_copied(&bench, "dev.db")
    );
}

#[test]
fn one_project_does_not_cost_another_its_cover() {
    let budget = Budget { store_bytes: 5 * MIB, snapshot_bytes: 5 * MIB, ..roomy() };
    let mut bench = Bench::with(budget, "mkdir ../other");
    for (seed, size) in [(1, 4), (2, 7), (3, 4)] {
        fs::write(bench.path("video"), noise(seed, size << 20)).unwrap();
        assert_eq!(is_copied(&bench, "video"), seed == 1);
        bench.act("rm video");
    }
    bench.site.cwd = bench.home.join("other");
    bench.site.workspace = Some(bench.site.cwd.clone());
    fs::write(bench.path("model"), noise(4, 4 << 20)).unwrap();
    assert!(is_copied(&bench, "model"));
}

#[test]
fn a_deleted_build_folder_is_the_first_to_go() {
    let mut bench = Bench::with(
        roomy(),
        "mkdir node_modules; echo mine > notes; echo patch > node_modules/small",
    );
    fs::write(bench.path("node_modules/large"), noise(1, 3 << 20)).unwrap();
    bench.outside.push(bench.path("node_modules"));
    let window = bench.act("rm -r node_modules notes");
    assert_eq!(bench.changes(window), "-node_modules -notes");
    assert!(size(&bench) > 3 * MIB);
    bench.store.budget.store_bytes = MIB;
    assert!(size(&bench) < MIB);
    let plan = bench.plan(&[window]);
    assert_eq!(plan.lost, ["node_modules"]);
    bench.store.apply(plan).unwrap();
    assert_eq!(bench.sh("cat notes node_modules/*"), "mine\npatch\n");
}

#[test]
fn a_pinned_snapshot_outlasts_the_period() {
    let bench = Bench::new("echo mine > notes");
    let (Window { before, .. }, top) = (bench.act("rm notes"), &bench.site.cwd);
    let later = SystemTime::now() + Duration::from_secs(400 * 24 * 60 * 60);
    bench.store.pin(top, &[before], false).and_then(|()| bench.store.collect(later)).unwrap();
    assert_eq!(bench.store.read(before, &bench.path("notes")).unwrap().unwrap(), b"mine\n");
    bench.store.pin(top, &[], true).and_then(|()| bench.store.collect(later)).unwrap();
    assert!(matches!(bench.store.read(before, top), Err(Error::Expired(_))));
}

#[test]
fn extended_attributes_come_back() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    let bench = Bench::new("mkdir folder; echo mine > folder/file");
    let paths = ["folder", "folder/file"].map(|name| bench.path(name));
    let set = |path| setxattr(path, "user.tag", b"red\0ish", XattrFlags::empty());
    if paths.iter().try_for_each(set) == Err(rustix::io::Errno::NOTSUP) {
        return eprintln!("the temp folder's file system has no attributes");
    }
    bench.act("sleep 0.05");
    bench.undo(&[bench.act("rm -r folder")]);
    for path in paths {
        let mut value = [0; 7];
        assert_eq!((getxattr(&path, "user.tag", &mut value), &value), (Ok(7), b"red\0ish"));
    }
}

#[test]
fn a_repair_saves_what_can_be_read() {
    let bench = Bench::with(roomy(), "echo mine > notes; echo 'spoilt on the disk' > other");
    let window = bench.act("rm notes");
    assert_eq!(bench.store.damage().unwrap(), None);
    let db = rusqlite::Connection::open(bench.store.folder.join("objects.db")).unwrap();
    assert_eq!(
        db.execute(
            "UPDATE objects SET bytes = x'00' WHERE instr(bytes, CAST('spoilt' AS BLOB))",
            []
        ),
        Ok(1)
    );
    drop(db);
    assert!(bench.store.damage().unwrap().is_some());
    assert_eq!(bench.store.repair().unwrap().snapshots, 2);
    bench.undo(&[window]);
    bench.undo(&[bench.act("rm other")]);
    assert_eq!(bench.sh("cat notes other"), "mine\nspoilt on the disk\n");
}
