//! A store that someone has changed behind the ledger's back.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use assize_ledger::{Error, Ledger, Query};
use tempfile::tempdir;

use crate::home::{Home, dialect, sqlite};
use crate::{append, draft, fault, filled, verify};

/// Changes the words of entries, and leaves all else.
fn reword(rows: &str) -> String {
    let text = dialect(
        "replace(entry, '1970', '1971')",
        "convert_to(replace(convert_from(entry, 'UTF8'), '1970', '1971'), 'UTF8')",
    );
    format!("UPDATE entries SET entry = {text} WHERE {rows}")
}

fn write(home: &Path) -> Result<(), Error> {
    Ledger::open(home)?.write(|tx| tx.append(draft("note", &[])).map(drop))
}

/// Nothing may be written or signed, and each refusal says how to recover.
#[track_caller]
fn assert_refused(home: &Path) {
    let open = || Ledger::open(home);
    let refusals = [
        write(home),
        open().and_then(|ledger| ledger.checkpoint().map(drop)),
        open().and_then(|ledger| ledger.export(&mut Vec::new())),
        verify(home).map(drop),
    ];
    for refusal in refusals {
        assert!(fault(refusal).1.contains("To recover"));
    }
}

fn damaged(size: u64, edit: &str) -> Home {
    let home = Home::new();
    drop(filled(&home.path(), size));
    home.sql(edit);
    home
}

#[test]
fn verify_names_the_first_entry_that_an_edit_touches_and_then_no_writer_goes_on() {
    let not_text = dialect("CAST(x'ff' AS TEXT)", "'\\xff'");
    let edits = [
        (&*reword("seq >= 4"), Some(4)),
        ("UPDATE entries SET entry = entry || ' ' WHERE seq = 0", Some(0)),
        (&format!("UPDATE entries SET entry = {not_text} WHERE seq = 2"), Some(2)),
        ("DELETE FROM entries WHERE seq = 2", Some(2)),
        ("DELETE FROM entries WHERE seq >= 6", Some(6)),
        ("DELETE FROM entries", Some(0)),
        (
            "DELETE FROM entries WHERE seq = 2;
             INSERT INTO entries SELECT 2, hashes, entry FROM entries WHERE seq = 4",
            Some(2),
        ),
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
        let home = damaged(8, edit);
        assert_eq!(fault(verify(&home.path())).0, first_bad, "{edit}");
        assert!(fault(write(&home.path())).1.contains("To recover"), "{edit}");
    }
}

#[test]
fn the_first_of_many_faults_is_named_in_a_long_store() {
    let home = Home::new();
    drop(filled(&home.path(), 400));
    for (edit, first_bad) in [
        (&*reword("seq IN (390, 399)"), 390),
        ("DELETE FROM lookup WHERE term = 'tag:n:300'", 300),
        ("DELETE FROM entries WHERE seq = 256", 256),
        ("UPDATE attachments SET text = 'x' WHERE seq = 255", 255),
        ("UPDATE entries SET hashes = substr(hashes, 2) WHERE seq = 130", 130),
    ] {
        home.sql(edit);
        assert_eq!(fault(verify(&home.path())).0, Some(first_bad), "{edit}");
    }
}

#[test]
fn a_finding_stops_every_node_until_verify_passes() {
    let home = Home::new();
    drop(filled(&home.path(), 8));
    let node = home.node("second");
    home.save("sound");
    home.sql(&reword("seq = 2"));
    fault(verify(&home.path()));
    assert!(fault(write(&node)).1.contains("at entry 2"));
    home.put_back("sound");
    fault(write(&home.path()));
    verify(&home.path()).unwrap();
    write(&home.path()).and(write(&node)).unwrap();
}

#[test]
fn a_reader_hands_out_nothing_that_was_edited() {
    let home = damaged(8, &reword("seq = 2"));
    let ledger = home.open();
    home.sql(
        "UPDATE attachments SET text = 'x' WHERE seq = 3;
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
fn a_log_whose_tail_was_cut_edited_or_forged_is_refused_also_by_a_node_that_lags() {
    for edit in [
        "DELETE FROM entries WHERE seq = 7",
        &reword("seq = 7"),
        "INSERT INTO entries SELECT 8, hashes, entry FROM entries WHERE seq = 4",
    ] {
        let home = Home::new();
        let node = home.node("second");
        drop(filled(&home.path(), 8));
        home.sql(edit);
        assert_refused(&node);
        assert_refused(&home.path());
    }
}

#[test]
fn an_old_copy_is_refused_until_the_newest_is_put_back() {
    let home = Home::new();
    drop(filled(&home.path(), 3));
    let node = home.node("second");
    home.save("old");
    let mut running = filled(&home.path(), 5);
    home.save("new");
    home.put_back("old");
    fault(running.write(|tx| tx.append(draft("note", &[]))));
    assert_eq!(fault(verify(&home.path())).0, Some(3));
    assert_refused(&home.path());
    fault(write(&node));
    home.put_back("new");
    append(&mut running, draft("note", &[]));
    assert_eq!(verify(&node).unwrap().size, 6);
}

#[test]
fn a_fork_is_refused_whatever_its_length() {
    let home = Home::new();
    drop(filled(&home.path(), 3));
    home.save("old");
    let path = home.path().join("ledger.checkpoint");
    let old = fs::read(&path).unwrap();
    append(&mut home.open(), draft("one", &[]));
    let true_one = fs::read(&path).unwrap();
    for size in [4, 9] {
        home.put_back("old");
        fs::write(&path, &old).unwrap();
        drop(filled(&home.path(), size));
        fs::write(&path, &true_one).unwrap();
        assert_refused(&home.path());
    }
}

#[test]
fn a_lost_or_ruined_file_never_starts_a_new_ledger() {
    let names = ["ledger.checkpoint", "keys/ledger.key", "ledger.db"];
    for name in &names[..dialect(3, 2)] {
        for content in [None, Some(""), Some("something else altogether")] {
            let home = damaged(3, "SELECT count(*) FROM entries");
            let path = home.path().join(name);
            content.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            assert_refused(&home.path());
        }
    }
}

#[test]
fn a_checkpoint_that_a_crash_left_behind_catches_up() {
    let home = Home::new();
    let path = home.path().join("ledger.checkpoint");
    let old = filled(&home.path(), 3).checkpoint().unwrap();
    let ledger = filled(&home.path(), 6);
    fs::write(&path, old).unwrap();
    assert_eq!(verify(&home.path()).unwrap().size, 6);
    ledger.verify_entry(5).unwrap();
    let newest = filled(&home.path(), 7).checkpoint().unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap().trim_end(), newest.trim_end());
}

#[test]
fn a_damaged_index_is_rebuilt_from_the_entries() {
    for edit in ["DELETE FROM lookup", "UPDATE lookup SET seq = seq + 10", "DROP TABLE lookup"] {
        let home = Home::new();
        let sound = filled(&home.path(), 8).verify(&mut |_, _| {}).unwrap();
        home.sql(edit);
        assert!(fault(verify(&home.path())).1.contains("assize ledger reindex"), "{edit}");
        assert_eq!(home.open().reindex().unwrap(), sound);
        write(&home.path()).unwrap();
    }
}

#[test]
fn an_index_whose_page_cannot_be_read_is_rebuilt_too() {
    let home = tempdir().unwrap();
    let (home, file) = (home.path(), home.path().join("ledger.db"));
    let sound = filled(home, 8).verify(&mut |_, _| {}).unwrap();
    sqlite(home, "SELECT count(*) FROM entries");
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'lookup'";
    let db = rusqlite::Connection::open(&file).unwrap();
    let page: u64 = db.query_row(sql, [], |row| row.get(0)).unwrap();
    let size: u64 = db.pragma_query_value(None, "page_size", |row| row.get(0)).unwrap();
    drop(db);
    let file = fs::File::options().write(true).open(file).unwrap();
    file.write_all_at(&vec![0xff; size as usize], (page - 1) * size).unwrap();
    assert!(fault(verify(home)).1.contains("assize ledger reindex"));
    assert_eq!(Ledger::open(home).unwrap().reindex().unwrap(), sound);
}

#[test]
fn a_trigger_cannot_swallow_a_row_unnoticed() {
    let trigger = dialect(
        "CREATE TRIGGER t BEFORE INSERT ON lookup BEGIN SELECT raise(IGNORE); END",
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER t BEFORE INSERT ON lookup FOR EACH ROW EXECUTE FUNCTION f()",
    );
    let home = damaged(3, trigger);
    let written = write(&home.path()).is_ok();
    let notes = Query { kind: Some("note".into()), ..Query::default() };
    assert_eq!(home.open().reader().find(&notes).unwrap().len(), 2 + usize::from(written));
    assert!(fault(verify(&home.path())).1.contains("tables were changed"));
}

#[test]
fn a_newer_store_is_refused() {
    let home = damaged(2, dialect("PRAGMA user_version = 3", "UPDATE head SET format = 3"));
    assert!(matches!(Ledger::open(&home.path()), Err(Error::Newer(3))));
}
