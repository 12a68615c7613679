//! Writing, finding and proving.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use assize_ledger::{Draft, Error, LINE_BYTES, Ledger, Query, verify_consistency, verify_proof};
use serde_json::json;
use tempfile::tempdir;

use crate::home::Home;
use crate::{append, draft, filled, verify};

#[test]
fn first_use_makes_a_private_home_and_a_genesis() {
    let folder = tempdir().unwrap();
    let home = folder.path().join("new/home");
    let ledger = Ledger::open(&home).unwrap();
    let key = ledger.verifier_key().unwrap();
    let genesis = ledger.reader().at(0).unwrap().unwrap().entry;
    assert_eq!((&*genesis.kind, &*genesis.chain), ("genesis", "kernel"));
    assert_eq!(genesis.body, json!({"key": key}));
    for (path, mode) in [("", 0o700), ("keys/ledger.key", 0o600), ("ledger.db-wal", 0o600)] {
        assert_eq!(fs::metadata(home.join(path)).unwrap().permissions().mode() & 0o777, mode);
    }
    let reopened = std::thread::spawn(move || Ledger::open(&home)).join().unwrap().unwrap();
    assert_eq!(reopened.verifier_key().unwrap(), key);
    let other = folder.path().join("other");
    assert!(!key.starts_with(&verify(&other).unwrap().origin));
}

#[test]
fn an_interrupted_first_use_is_finished() {
    for lost in [&["ledger.checkpoint"][..], &["ledger.checkpoint", "ledger.db", "ledger.db-wal"]] {
        let home = tempdir().unwrap();
        let home = home.path();
        let key = Ledger::open(home).unwrap().verifier_key().unwrap();
        fs::rename(home.join("keys/ledger.key"), home.join("keys/ledger.key.new")).unwrap();
        lost.iter().for_each(|name| fs::remove_file(home.join(name)).unwrap());
        assert_eq!(verify(home).unwrap().size, 1);
        assert_eq!(Ledger::open(home).unwrap().verifier_key().unwrap(), key);
    }
}

#[test]
fn a_transaction_sees_its_appends_and_an_error_takes_them_back() {
    let home = Home::new();
    let mut ledger = filled(&home.path(), 3);
    let before = ledger.checkpoint().unwrap();
    let result: Result<(), Error> = ledger.write(|tx| {
        let first = tx.append(draft("hold", &["h"]))?;
        assert_eq!(tx.append(draft("hold", &[]))?.entry.prev, Some(first.id));
        assert_eq!(
            tx.reader().find(&Query { tag: Some("h".into()), ..Query::default() })?,
            [first]
        );
        Err(Error::Invalid("no".into()))
    });
    assert!(result.is_err());
    assert_eq!(ledger.checkpoint().unwrap(), before);
    let sealed = append(&mut ledger, draft("hold", &[]));
    assert_eq!((sealed.entry.seq, sealed.entry.prev), (3, None));
    assert_eq!(verify(&home.path()).unwrap().size, 4);
}

#[test]
fn find_agrees_with_a_filter_over_everything() {
    let home = Home::new();
    let mut ledger = Ledger::open(&home.path()).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let words = ["a", "a:b", "ab", "a\0b", "%", ""];
    let fill = |tx: &mut assize_ledger::Tx<'_>| {
        let mut word = || words[rng.usize(..5)];
        (0..40).try_for_each(|_| tx.append(draft(word(), &[word(), word()])).map(drop))
    };
    ledger.write(fill).unwrap();
    let mut all = Vec::new();
    ledger.verify(&mut |sealed, _| all.insert(0, sealed.clone())).unwrap();
    for _ in 0..500 {
        let mut word = || words.get(rng.usize(..9)).map(|&word| word.to_owned());
        let (kind, tag) = (word(), word());
        let mut bound = || [None, None, Some(rng.u64(..45)), Some(u64::MAX)][rng.usize(..4)];
        let (after, before) = (bound(), bound());
        let query = Query { kind, tag, after, before, limit: rng.bool().then(|| rng.usize(..4)) };
        let expected = all.iter().filter(|sealed| {
            let entry = &sealed.entry;
            query.kind.as_ref().is_none_or(|kind| *kind == entry.kind)
                && query.tag.as_ref().is_none_or(|tag| entry.tags.contains(tag))
                && after.is_none_or(|after| entry.seq > after)
                && before.is_none_or(|before| entry.seq < before)
        });
        let expected: Vec<_> = expected.take(query.limit.unwrap_or(99)).cloned().collect();
        assert_eq!(ledger.reader().find(&query).unwrap(), expected, "{query:?}");
    }
}

#[test]
fn the_longest_tags_and_chains_are_told_apart() {
    let home = Home::new();
    let (mut ledger, mut rng) = (home.open(), fastrand::Rng::with_seed(3));
    let stem = String::from_iter((0..8191).map(|_| rng.alphanumeric()));
    for name in ["a", "b", "a"].map(|end| format!("{stem}{end}")) {
        let sealed = append(&mut ledger, Draft { chain: name.clone(), ..draft("note", &[&name]) });
        let found = ledger.reader().find(&Query { tag: Some(name), ..Query::default() }).unwrap();
        assert_eq!(found.get(1).map(|earlier| earlier.id), sealed.entry.prev);
    }
    assert_eq!(verify(&home.path()).unwrap().size, 4);
}

#[test]
fn an_id_is_found_by_its_first_digits() {
    let home = Home::new();
    let mut ledger = filled(&home.path(), 4);
    let sealed = append(&mut ledger, draft("note", &[]));
    let reader = ledger.reader();
    for id in [sealed.id.to_string(), sealed.id.short().to_uppercase()] {
        assert_eq!(reader.by_id(&id).unwrap().as_ref(), Some(&sealed));
    }
    assert_eq!(reader.by_id(&"f".repeat(20)).unwrap(), None);
    assert_eq!(reader.at(u64::MAX).unwrap(), None);
    for bad in ["abcde", "abcdeg", &"a".repeat(65)] {
        assert!(matches!(reader.by_id(bad), Err(Error::Invalid(_))));
    }
    // Two real ids share six digits only among thousands of entries.
    let digits = sealed.id.short();
    home.sql(&format!("INSERT INTO lookup VALUES ('id:{digits}', '', 1)"));
    assert!(matches!(reader.by_id(&digits), Err(Error::Ambiguous(_))));
}

#[test]
fn attachments_come_back_and_equal_texts_seal_different_hashes() {
    let home = Home::new();
    let ledger = filled(&home.path(), 7);
    let reader = ledger.reader();
    assert_eq!(reader.attachment(3, "out").unwrap().unwrap(), "a\r\n\0é");
    assert_eq!(reader.attachment(3, "err").unwrap().unwrap(), "");
    assert_eq!(reader.attachment(3, "other").unwrap(), None);
    assert_eq!(reader.attachment(99, "out").unwrap(), None);
    let sealed = |seq| reader.at(seq).unwrap().unwrap().entry.attachments;
    assert_ne!(sealed(3)[0].hash, sealed(6)[0].hash);
}

#[test]
fn a_draft_that_could_never_verify_is_refused_and_the_transaction_goes_on() {
    let home = Home::new();
    let mut ledger = Ledger::open(&home.path()).unwrap();
    let good = || draft("note", &[]);
    let attached = |text: String| ("a".to_owned(), text);
    let bad = [
        draft("genesis", &[]),
        draft("rotation", &[]),
        draft("erasure", &[]),
        draft("", &[]),
        draft("note", &[""]),
        Draft { body: json!(u64::MAX), ..good() },
        Draft { body: json!(1e18), ..good() },
        Draft { body: (0..127).fold(json!(0), |inner, _| json!([inner])), ..good() },
        Draft { attachments: vec![attached("x".into()), attached("y".into())], ..good() },
        Draft { attachments: vec![attached("x".repeat(LINE_BYTES))], ..good() },
    ];
    let write = |tx: &mut assize_ledger::Tx<'_>| {
        for draft in bad {
            assert!(matches!(tx.append(draft), Err(Error::Invalid(_))));
        }
        tx.append(good())
    };
    assert_eq!(ledger.write(write).unwrap().entry.seq, 1);
    assert_eq!(verify(&home.path()).unwrap().size, 2);
}

#[test]
fn every_entry_and_every_earlier_size_can_be_proved() {
    let home = Home::new();
    let mut roots = HashMap::new();
    for size in 1..=11 {
        let ledger = filled(&home.path(), size);
        let key = ledger.verifier_key().unwrap();
        let root = verify(&home.path()).unwrap().root;
        roots.insert(size, root);
        for seq in 0..size {
            let proved = verify_proof(&ledger.prove(seq).unwrap(), &key).unwrap();
            assert_eq!(Some(proved), ledger.reader().at(seq).unwrap());
            let proof = ledger.reader().consistency(seq + 1, size).unwrap();
            assert!(verify_consistency((seq + 1, roots[&(seq + 1)]), (size, root), &proof));
        }
        ledger.verify_entry(size - 1).unwrap();
        assert!(matches!(ledger.prove(size), Err(Error::Invalid(_))));
        assert!(matches!(ledger.reader().consistency(size + 1, size), Err(Error::Invalid(_))));
    }
}

#[test]
fn the_write_ahead_log_stays_short_under_short_lived_writers() {
    let home = tempdir().unwrap();
    for _ in 0..150 {
        append(&mut Ledger::open(home.path()).unwrap(), draft("note", &["a"]));
        assert!(fs::metadata(home.path().join("ledger.db-wal")).unwrap().len() < 640 * 1024);
    }
}
