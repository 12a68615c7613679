//! The ledger as its callers see it, on real files.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "these are tests")]

mod damage;
mod export;
mod processes;
mod store;

use std::fmt::Debug;
use std::path::Path;

use assize_ledger::{Draft, Error, Ledger, Sealed, Verified};
use assize_record::Timestamp;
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
    let fill = |tx: &mut assize_ledger::Tx<'_>| {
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

/// The entry that a fault names, and its message.
#[track_caller]
fn fault<T: Debug>(result: Result<T, Error>) -> (Option<u64>, String) {
    match result {
        Err(Error::Fault { seq, what, .. }) => (seq, what),
        other => panic!("expected a fault, got {other:?}"),
    }
}
