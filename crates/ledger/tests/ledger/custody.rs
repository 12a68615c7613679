//! Keys that change, copies, moves, and further nodes.

use std::fs;

use assize_ledger::{Error, Ledger, verify_export, verify_proof};
use assize_record::Hash;
use tempfile::tempdir;

use crate::home::{Home, new_schema, server};
use crate::{append, draft, fault, filled, verify};

fn rotate(ledger: &mut Ledger, revoke: bool) {
    ledger.rotate(revoke, |_, _| Ok::<_, Error>(Hash::default())).unwrap();
}

fn export(ledger: &Ledger) -> Vec<u8> {
    let mut out = Vec::new();
    ledger.export(&mut out).unwrap();
    out
}

#[track_caller]
fn assert_setup<T>(result: Result<T, Error>, words: &str) {
    match result.err() {
        Some(Error::Setup(said)) => assert!(said.contains(words), "{said}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_first_key_verifies_everything_after_rotations() {
    let home = Home::new();
    let mut ledger = filled(&home.path(), 3);
    let key = ledger.verifier_key().unwrap();
    // The later ones fall among entries that are opened ahead, under the key before.
    for (size, revoke) in [(5, false), (140, true), (141, false), (270, false)] {
        let old = fs::read(home.path().join("keys/ledger.key")).unwrap();
        rotate(&mut filled(&home.path(), size), revoke);
        assert_ne!(fs::read(home.path().join("keys/ledger.key")).unwrap(), old);
    }
    append(&mut ledger, draft("note", &[]));
    let exported = verify_export(&mut export(&ledger).as_slice(), &key, &mut |_, _| {});
    assert_eq!(exported.unwrap(), verify(&home.path()).unwrap());
    assert_eq!(ledger.verifier_key().unwrap(), key);
    assert_ne!(ledger.current_key().unwrap(), key);
    for seq in [0, 5, 6, 141, 271] {
        assert_eq!(verify_proof(&ledger.prove(seq).unwrap(), &key).unwrap().entry.seq, seq);
    }
}

#[test]
fn a_rotation_that_a_crash_cut_short_is_finished_or_forgotten() {
    for (committed, anchored) in [(false, false), (true, false), (true, true)] {
        let home = Home::new();
        drop(filled(&home.path(), 3));
        home.save("before");
        let [key, next, anchor] = ["keys/ledger.key", "keys/ledger.key.next", "ledger.checkpoint"]
            .map(|name| home.path().join(name));
        let (old_key, old_anchor) = (fs::read(&key).unwrap(), fs::read(&anchor).unwrap());
        rotate(&mut home.open(), true);
        fs::rename(&key, &next).unwrap();
        fs::write(&key, &old_key).unwrap();
        if !anchored {
            fs::write(&anchor, old_anchor).unwrap();
        }
        if !committed {
            home.put_back("before");
        }
        append(&mut home.open(), draft("note", &[]));
        assert_eq!(verify(&home.path()).unwrap().size, 4 + u64::from(committed));
        assert_eq!(fs::read(&key).unwrap() != old_key, committed);
    }
}

#[test]
fn a_copy_is_a_home_with_the_same_log() {
    let home = Home::new();
    let mut ledger = filled(&home.path(), 140);
    rotate(&mut ledger, false);
    ledger.write(|tx| tx.erase(&[3], Hash::default())).unwrap();
    ledger.scrub().unwrap();
    let copied = ledger.copy_to(&home.beside("copy")).unwrap();
    assert_eq!((&copied, copied.erased), (&verify(&home.path()).unwrap(), 2));
    let mut copy = Ledger::open(&home.beside("copy")).unwrap();
    assert_eq!(export(&copy), export(&ledger));
    append(&mut copy, draft("note", &[]));
    assert!(matches!(ledger.copy_to(&home.beside("copy")), Err(Error::Invalid(_))));

    home.sql("UPDATE attachments SET text = 'x' WHERE seq = 6");
    assert_eq!(fault(ledger.copy_to(&home.beside("bad"))).0, Some(6));
    assert!(Ledger::open(&home.beside("bad")).is_err());
}

#[test]
fn other_nodes_follow_a_rotation_and_must_join_again_after_a_revocation() {
    let home = Home::new();
    let mut first = filled(&home.path(), 3);
    let node = home.node("second");
    let mut second = Ledger::open(&node).unwrap();
    rotate(&mut first, false);
    rotate(&mut first, false);
    append(&mut second, draft("note", &[]));
    rotate(&mut second, false);
    append(&mut first, draft("note", &[]));
    rotate(&mut first, true);
    rotate(&mut first, false);
    if server().is_some() {
        assert_ne!(first.node(), second.node());
        assert_setup(second.write(|tx| tx.append(draft("note", &[]))), "assize ledger join");
        verify(&node).unwrap();
        home.node("second");
    }
    append(&mut second, draft("note", &[]));
    assert_eq!(verify(&node).unwrap(), verify(&home.path()).unwrap());
}

#[test]
fn a_ledger_moves_to_postgres_whole_or_not_at_all() {
    let home = tempdir().unwrap();
    let mut ledger = filled(home.path(), 140);
    let before = export(&ledger);
    assert_setup(ledger.move_to("elsewhere"), "URL");
    assert_setup(ledger.invite(), "assize ledger move");
    let Some((url, _)) = new_schema() else { return };
    let taken = Home::new();
    drop(taken.open());
    let taken = fs::read_to_string(taken.path().join("database.url")).unwrap();
    assert_setup(ledger.move_to(&taken), "holds another log");

    let root = ledger.move_to(&url).unwrap().root;
    // As after a crash just before the home was switched over.
    fs::remove_file(home.path().join("database.url")).unwrap();
    assert_eq!(ledger.move_to(&url).unwrap().root, root);
    assert_setup(ledger.write(|tx| tx.append(draft("note", &[]))), "was moved");
    let mut moved = Ledger::open(home.path()).unwrap();
    assert_eq!(export(&moved), before);
    append(&mut moved, draft("note", &[]));
    assert_eq!(verify(home.path()).unwrap().size, 141);
}

#[test]
fn a_node_with_the_wrong_key_or_database_starts_no_new_ledger() {
    let Some((empty, _)) = new_schema() else { return };
    let (home, other) = (Home::new(), Home::new());
    drop((filled(&home.path(), 3), other.open()));
    let url = fs::read_to_string(home.path().join("database.url")).unwrap();
    assert_setup(Ledger::open_at(&other.path(), Some(&url)), "assize ledger join");
    assert_setup(Ledger::open_at(&home.beside("new"), Some(&url)), "assize ledger join");
    assert_setup(Ledger::open_at(&home.path(), Some(&empty)), "holds no ledger");
    assert_setup(Ledger::join(&other.path(), &home.open().invite().unwrap(), None), "of its own");
    assert_eq!(verify(&home.node("new")).unwrap().size, 3);
    fs::remove_file(home.path().join("database.url")).unwrap();
    assert_setup(Ledger::open(&home.path()), "is in PostgreSQL");
}
