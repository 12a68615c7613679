//! Entries that take the private key to write: rotations, erasures, and lies that the key signed.

use assize_record::{Entry, Hash, Timestamp};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::audit::Audit;
use crate::{Sealed, Verified, kinds, verify_export};

fn draft(kind: &str, body: Value) -> Draft {
    Draft {
        time: Timestamp::UNIX_EPOCH,
        kind: kind.into(),
        chain: "kernel".into(),
        tags: Vec::new(),
        body,
        attachments: vec![("out".into(), "secret".into())],
    }
}

fn seal(ledger: &mut Ledger, kind: &str, body: Value) -> Sealed {
    ledger.write(|tx| tx.seal(draft(kind, body))).unwrap()
}

fn ledger() -> (TempDir, Ledger) {
    let home = tempdir().unwrap();
    let mut ledger = Ledger::open(home.path()).unwrap();
    seal(&mut ledger, "note", json!(1));
    (home, ledger)
}

fn signer(ledger: &Ledger) -> Arc<Signer> {
    locked(&ledger.store().unwrap().signer).clone()
}

fn sql(ledger: &Ledger, statement: &str) {
    let db = rusqlite::Connection::open(ledger.store().unwrap().home.database()).unwrap();
    db.execute_batch(statement).unwrap();
}

fn erase(ledger: &mut Ledger) {
    seal(ledger, kinds::ERASURE, json!({"erased": [{"seq": 1, "name": "out"}], "why": "asked"}));
}

fn export(ledger: &Ledger) -> String {
    let mut out = Vec::new();
    ledger.export(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn check(ledger: &Ledger, export: &str) -> Result<Verified, Error> {
    verify_export(&mut export.as_bytes(), &ledger.verifier_key()?, &mut |_, _| {})
}

fn first_bad<T>(result: Result<T, Error>) -> Option<u64> {
    if let Err(Error::Fault { seq, .. }) = result { seq } else { None }
}

#[test]
fn a_retired_key_signs_neither_entries_nor_checkpoints() {
    let (_home, mut ledger) = ledger();
    let old = signer(&ledger);
    ledger.rotate(false, |_, _| Ok::<_, Error>(Hash::default())).unwrap();
    let (export, head) =
        (export(&ledger), ledger.store().unwrap().at_head(|_, head, _| Ok(head)).unwrap());
    let line = |signer| crate::export::checkpoint_line(&head.sign(signer));
    let new = signer(&ledger);
    assert_eq!(first_bad(check(&ledger, &export.replace(&line(&new), &line(&old)))), Some(3));

    let forge = |db: &dyn database::Database| {
        let mut tip = tx::Tip::default();
        tip.move_to(Reader::new(db).tree(0..3)?);
        Tx::new(db, &old, &mut tip, false).seal(draft("note", json!(2)))?;
        db.commit()
    };
    ledger.store().unwrap().pool.with(|db| db.begin_write(PATIENCE, false), forge).unwrap();
    assert_eq!(first_bad(ledger.verify(&mut |_, _| {})), Some(3));
    assert_eq!(first_bad(ledger.checkpoint()), Some(3));
}

#[test]
fn an_attachment_is_absent_exactly_where_an_erasure_names_it() {
    let (_home, mut ledger) = ledger();
    erase(&mut ledger);
    assert_eq!(first_bad(ledger.verify(&mut |_, _| {})), Some(1), "the text is still there");
    assert_eq!(first_bad(check(&ledger, &export(&ledger))), Some(1));

    sql(&ledger, "UPDATE attachments SET salt = NULL, text = NULL, erased_by = 2 WHERE seq = 1");
    let export = export(&ledger);
    assert_eq!(check(&ledger, &export).unwrap(), ledger.verify(&mut |_, _| {}).unwrap());
    assert_eq!(check(&ledger, &export).unwrap().erased, 1);
    assert_eq!(ledger.reader().attachment(1, "out").unwrap(), None);
    ledger.verify_entry(1).unwrap();
    for line in ["", "{\"attachment\":\"out\",\"erased_by\":3}\n"] {
        let changed = export.replace("{\"attachment\":\"out\",\"erased_by\":2}\n", line);
        assert_eq!(first_bad(check(&ledger, &changed)), Some(1));
    }
}

#[test]
fn a_signature_does_not_excuse_an_entry_that_breaks_a_rule() {
    let (_home, ledger) = ledger();
    let true_entry = ledger.reader().entry(1).unwrap().entry;
    let foreign = json!({"key": Signer::new("elsewhere", [1; 32]).unwrap().verifier.to_string()});
    let audit = |change: &dyn Fn(&mut Entry)| {
        let mut entry = Entry { sig: String::new(), ..true_entry.clone() };
        change(&mut entry);
        let mut audit = Audit::new(ledger.reader().genesis_key()?);
        audit.entry(&ledger.reader().line(0)?)?;
        audit.entry(&Sealed::sign(entry, &signer(&ledger))?.1).map(drop)
    };
    audit(&|_| {}).unwrap();
    let lies: [&dyn Fn(&mut Entry); 8] = [
        &|entry| entry.prev = None,
        &|entry| entry.prev = Some(Hash::default()),
        &|entry| entry.seq = 2,
        &|entry| entry.key = "00000000".into(),
        &|entry| entry.attachments.push(entry.attachments[0].clone()),
        &|entry| entry.kind = kinds::GENESIS.into(),
        &|entry| entry.kind = kinds::ERASURE.into(),
        &|entry| (entry.kind, entry.body) = (kinds::ROTATION.into(), foreign.clone()),
    ];
    for (number, lie) in lies.iter().enumerate() {
        assert_eq!(first_bad(audit(lie)), Some(1), "lie {number}");
    }
}

#[test]
fn a_half_written_entry_is_never_committed() {
    let (_home, mut ledger) = ledger();
    sql(&ledger, "INSERT INTO attachments (seq, name) VALUES (2, 'out')");
    let careless = |tx: &mut Tx<'_>| Ok::<_, Error>(tx.append(draft("note", json!(2))).is_ok());
    assert!(ledger.write(careless).is_err());
    assert_eq!(ledger.reader().size().unwrap(), 2);
}
