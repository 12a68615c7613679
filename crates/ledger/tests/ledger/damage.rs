//! A store that someone has changed behind the ledger's back.

use std::fs;
use std::path::Path;

use assize_ledger::{Error, Ledger, Query};
use tempfile::tempdir;

use crate::{append, draft, fault, filled, verify};

/// Closing this connection also moves everything into `ledger.db`.
fn sql(home: &Path, statements: &str) {
    rusqlite::Connection::open(home.join("ledger.db")).unwrap().execute_batch(statements).unwrap();
}

/// Nothing may be written or signed, and each refusal says how to recover.
#[track_caller]
fn assert_refused(home: &Path) {
    let open = || Ledger::open(home);
    let refusals = [
        open().and_then(|mut ledger| ledger.write(|tx| tx.append(draft("note", &[])).map(drop))),
        open().and_then(|ledger| ledger.checkpoint().map(drop)),
        open().and_then(|ledger| ledger.export(&mut Vec::new())),
        verify(home).map(drop),
    ];
    for refusal in refusals {
        assert!(fault(refusal).1.contains("To recover"));
    }
}

#[test]
fn verify_names_the_first_entry_that_an_edit_touches() {
    let edits = [
        ("UPDATE entries SET entry = replace(entry, '1970', '1971') WHERE seq >= 4", Some(4)),
        ("UPDATE entries SET entry = entry || ' ' WHERE seq = 0", Some(0)),
        ("UPDATE entries SET entry = CAST(x'ff' AS TEXT) WHERE seq = 2", Some(2)),
        ("DELETE FROM entries WHERE seq = 2", Some(2)),
        ("DELETE FROM entries WHERE seq >= 6", Some(6)),
        ("DELETE FROM entries", Some(0)),
        ("REPLACE INTO entries SELECT 2, hashes, entry FROM entries WHERE seq = 4", Some(2)),
        ("INSERT INTO entries SELECT 8, hashes, entry FROM entries WHERE seq = 4", Some(8)),
        ("INSERT INTO entries SELECT -1, hashes, entry FROM entries WHERE seq = 4", None),
        ("UPDATE entries SET hashes = substr(hashes, 1, 64) WHERE seq = 3", Some(3)),
        ("UPDATE attachments SET text = 'x' WHERE seq = 6", Some(6)),
        ("UPDATE attachments SET salt = 'AAAA'", Some(3)),
        ("UPDATE attachments SET salt = NULL, text = NULL, erased_by = 7", Some(3)),
        ("UPDATE attachments SET salt = NULL, text = NULL, erased_by = 70", Some(3)),
        ("DELETE FROM attachments WHERE name = 'err'", Some(3)),
        ("INSERT INTO attachments VALUES (1, 'x', NULL, '', '')", None),
        ("DELETE FROM lookup WHERE term = 'tag:n:5' AND kind = ''", Some(5)),
        ("UPDATE lookup SET seq = 6 WHERE term = 'tag:n:5'", Some(5)),
        ("INSERT INTO lookup VALUES ('tag:approved', '', 4)", Some(4)),
        ("INSERT INTO lookup VALUES ('tag:approved', '', 40)", None),
        ("DROP TABLE lookup", None),
    ];
    for (edit, first_bad) in edits {
        let home = tempdir().unwrap();
        drop(filled(home.path(), 8));
        sql(home.path(), edit);
        assert_eq!(fault(verify(home.path())).0, first_bad, "{edit}");
    }
}

#[test]
fn a_reader_hands_out_nothing_that_was_edited() {
    let home = tempdir().unwrap();
    let ledger = filled(home.path(), 8);
    sql(
        home.path(),
        "UPDATE entries SET entry = replace(entry, 'echo', 'true') WHERE seq = 2;
         UPDATE attachments SET text = 'x' WHERE seq = 3;
         INSERT INTO lookup VALUES ('tag:approved', '', 4);",
    );
    let reader = ledger.reader();
    assert_eq!(fault(reader.at(2)).0, Some(2));
    assert_eq!(fault(ledger.verify_entry(2)).0, Some(2));
    assert_eq!(fault(reader.attachment(3, "out")).0, Some(3));
    assert_eq!(fault(ledger.verify_entry(3)).0, Some(3));
    let approved = Query { tag: Some("approved".into()), ..Query::default() };
    assert_eq!(fault(reader.find(&approved)).0, Some(4));
    ledger.verify_entry(6).unwrap();
}

#[test]
fn a_log_whose_tail_was_cut_edited_or_forged_is_refused() {
    for edit in [
        "DELETE FROM entries WHERE seq = 7",
        "UPDATE entries SET entry = replace(entry, 'echo', 'true') WHERE seq = 7",
        "INSERT INTO entries SELECT 8, hashes, entry FROM entries WHERE seq = 4",
    ] {
        let home = tempdir().unwrap();
        drop(filled(home.path(), 8));
        sql(home.path(), edit);
        assert_refused(home.path());
    }
}

#[test]
fn an_old_copy_is_refused_until_the_newest_is_put_back() {
    let folder = tempdir().unwrap();
    let home = folder.path();
    let copy = |from: &str, to: &str| {
        sql(home, "SELECT count(*) FROM entries");
        fs::copy(home.join(from), home.join(to)).unwrap();
    };
    drop(filled(home, 3));
    copy("ledger.db", "old");
    drop(filled(home, 5));
    copy("ledger.db", "new");
    copy("old", "ledger.db");
    assert_eq!(fault(verify(home)).0, Some(3));
    assert_refused(home);
    copy("new", "ledger.db");
    assert_eq!(filled(home, 6).verify(&mut |_, _| {}).unwrap().size, 6);
}

#[test]
fn a_fork_of_the_same_length_is_refused() {
    let folder = tempdir().unwrap();
    let (home, fork) = (folder.path().join("home"), folder.path().join("fork"));
    drop(filled(&home, 3));
    fs::create_dir_all(fork.join("keys")).unwrap();
    for name in ["ledger.db", "ledger.db-wal", "ledger.checkpoint", "keys/ledger.key"] {
        fs::copy(home.join(name), fork.join(name)).unwrap();
    }
    append(&mut Ledger::open(&home).unwrap(), draft("one", &[]));
    append(&mut Ledger::open(&fork).unwrap(), draft("another", &[]));
    fs::copy(home.join("ledger.checkpoint"), fork.join("ledger.checkpoint")).unwrap();
    assert_refused(&fork);
}

#[test]
fn a_lost_or_ruined_file_never_starts_a_new_ledger() {
    for name in ["ledger.db", "ledger.checkpoint", "keys/ledger.key"] {
        for content in [None, Some(""), Some("something else altogether")] {
            let home = tempdir().unwrap();
            drop(filled(home.path(), 3));
            sql(home.path(), "SELECT count(*) FROM entries");
            let path = home.path().join(name);
            content.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            assert_refused(home.path());
        }
    }
}

#[test]
fn a_checkpoint_that_a_crash_left_behind_catches_up() {
    let home = tempdir().unwrap();
    let path = home.path().join("ledger.checkpoint");
    let old = filled(home.path(), 3).checkpoint().unwrap();
    let ledger = filled(home.path(), 6);
    fs::write(&path, old).unwrap();
    assert_eq!(verify(home.path()).unwrap().size, 6);
    ledger.verify_entry(5).unwrap();
    let newest = filled(home.path(), 7).checkpoint().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap().trim_end(), newest.trim_end());
}

#[test]
fn a_newer_store_is_refused() {
    let home = tempdir().unwrap();
    drop(filled(home.path(), 2));
    sql(home.path(), "PRAGMA user_version = 2");
    assert!(matches!(Ledger::open(home.path()), Err(Error::Newer(2))));
}
