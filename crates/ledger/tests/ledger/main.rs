//! The ledger as its callers see it, on a real database. `tests/postgres/check` runs this suite
//! again on PostgreSQL.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "these are tests")]

mod custody;
mod damage;
mod export;
mod groups;
mod home;
mod processes;
mod store;

use std::collections::HashSet;
use std::fmt::Debug;
use std::path::Path;

use assize_ledger::{Draft, Error, Ledger, Query, Sealed, Tx, Verified};
use assize_record::{Hash, Timestamp};
use serde_json::json;

fn draft(kind: &str, tags: &[&str]) -> Draft {
    Draft {
        time: Timestamp::UNIX_EPOCH,
        kind: kind.into(),
        chain: "agent:a".into(),
        tags: tags.iter().map(|&tag| tag.into()).collect(),
        body: json!({"command": "echo \"é\" > f\n", "key": "k", "n": 1.5, "sig": "not the envelope's"}),
        attachments: Vec::new(),
    }
}

fn append(ledger: &mut Ledger, draft: Draft) -> Sealed {
    ledger.write(|tx| tx.append(draft)).unwrap()
}

/// A ledger of `size` entries on two chains. Every third has two attachments.
fn filled(home: &Path, size: u64) -> Ledger {
    let mut ledger = Ledger::open(home).unwrap();
    let fill = |tx: &mut Tx<'_>| {
        (tx.reader().size()?..size).try_for_each(|seq| {
            let mut draft = draft("note", &["all", &format!("n:{seq}")]);
            draft.chain = format!("agent:{}", seq % 2);
            if seq % 3 == 0 {
                draft.attachments =
                    vec![("out".into(), "a\r\n\0é".into()), ("err".into(), "".into())];
            }
            tx.append(draft).map(drop)
        })
    };
    ledger.write(fill).unwrap();
    ledger
}

fn verify(home: &Path) -> Result<Verified, Error> {
    Ledger::open(home)?.verify(&mut |_, _| {})
}

/// Claims the next number as the kernel spends a nonce: it looks, then appends.
fn claim(tx: &mut Tx<'_>) -> Result<Hash, Error> {
    let newest = Query { tag: Some("counter".into()), limit: Some(1), ..Query::default() };
    let last = tx.reader().find(&newest)?.pop().and_then(|last| last.entry.body.as_u64());
    Ok(tx
        .append(Draft { body: (last.unwrap_or(0) + 1).into(), ..draft("claim", &["counter"]) })?
        .id)
}

/// The ids in the ledger, which must verify and hold each number once.
fn claimed(home: &Path) -> HashSet<String> {
    let mut ids = HashSet::new();
    let verified = Ledger::open(home).unwrap().verify(&mut |sealed, _| {
        if sealed.entry.seq > 0 {
            assert_eq!(sealed.entry.body, sealed.entry.seq);
            ids.insert(sealed.id.to_string());
        }
    });
    verified.unwrap();
    ids
}

/// The entry that a fault names, and its message.
#[track_caller]
fn fault<T: Debug>(result: Result<T, Error>) -> (Option<u64>, String) {
    match result {
        Err(Error::Fault { seq, what, .. }) => (seq, what),
        other => panic!("expected a fault, got {other:?}"),
    }
}
