//! Threads of one process, which share commits.

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use assize_ledger::{Error, Ledger, Query, Tx};

use crate::home::{Home, dialect};
use crate::{claim, claimed, draft, filled, verify};

#[test]
fn each_writer_stands_or_falls_alone() {
    let home = Home::new();
    let nodes = [home.path(), home.node("second")];
    let client = |number: usize| {
        let mut ledger = Ledger::open(&nodes[number % 2]).unwrap();
        let mut rng = fastrand::Rng::with_seed(number as u64);
        let turn = |_| {
            let fate = rng.u8(..8);
            // Reading its entry back puts that in the database, behind a savepoint.
            let claim = |tx: &mut Tx<'_>| {
                let id = claim(tx)?;
                assert!(number % 4 < 2 || tx.reader().by_id(&id.to_string())?.is_some());
                Ok::<_, Error>(id)
            };
            let write = |tx: &mut Tx<'_>| match (claim(tx)?, fate) {
                (_, 0) => panic::resume_unwind(Box::new(())),
                (_, 1 | 2) => Err(Error::Invalid("no".into())),
                (id, _) => Ok(id),
            };
            let id = panic::catch_unwind(AssertUnwindSafe(|| ledger.write(write))).ok()?;
            assert_eq!(id.is_ok(), fate > 2, "{id:?}");
            let id = id.ok()?.to_string();
            assert!(ledger.reader().by_id(&id).unwrap().is_some(), "acknowledged, not committed");
            Some(id)
        };
        Vec::from_iter((0..15).filter_map(turn))
    };
    let ids: HashSet<_> = thread::scope(|scope| {
        let clients = Vec::from_iter((0..16).map(|number| scope.spawn(move || client(number))));
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(claimed(&home.path()), ids);
}

/// Has `second` wait while a first writer appends. Returns what each was told, and whether the
/// second came before the first was committed.
fn pair(
    home: &Home,
    first: impl FnOnce(&mut Tx<'_>) + Send,
    second: impl FnOnce(&mut Tx<'_>) -> Result<(), Error>,
) -> ([Result<(), Error>; 2], bool) {
    let (mut one, mut two, outside) = (home.open(), home.open(), home.open());
    let ((begun, wait), mut shared) = (mpsc::channel(), false);
    let told = thread::scope(|scope| {
        let first = scope.spawn(move || {
            one.write(|tx| {
                begun.send(()).unwrap();
                thread::sleep(Duration::from_millis(50));
                tx.append(draft("first", &[])).map(|_| first(tx))
            })
        });
        wait.recv().unwrap();
        let second = two.write(|tx| {
            shared = tx.reader().size()? > outside.reader().size()?;
            second(tx)
        });
        [first.join().unwrap(), second]
    });
    (told, shared)
}

#[test]
fn writers_that_wait_share_a_commit_unless_one_asks_not_to() {
    let home = Home::new();
    let shares = |first: fn(&mut Tx<'_>)| pair(&home, first, |_| Ok(())).1;
    assert!((0..50).any(|_| shares(|_| {})));
    assert!(!(0..3).any(|_| shares(|tx| tx.commit_before_others())));
}

#[test]
fn nobody_is_acknowledged_whose_shared_commit_fails() {
    let home = Home::new();
    let ledger = filled(&home.path(), 2);
    let tear = |tx: &mut Tx<'_>| {
        let mut draft = draft("second", &[]);
        draft.attachments.push(("out".into(), String::new()));
        tx.append(draft).map(drop)
    };
    let shared = (0..50).find_map(|_| {
        // The second writer's row will clash with this one.
        let size = ledger.reader().size().unwrap();
        home.sql(&format!("INSERT INTO attachments (seq, name) VALUES ({}, 'out')", size + 1));
        let (told, shared) = pair(&home, |_| {}, tear);
        home.sql("DELETE FROM attachments");
        shared.then_some((told, size))
    });
    let ([first, second], size) = shared.unwrap();
    assert!(matches!(first, Err(Error::Unacknowledged(_))), "{first:?}");
    assert!(second.is_err());
    assert_eq!(verify(&home.path()).unwrap().size, size);
}

#[test]
fn a_connection_that_breaks_during_a_write_never_runs_it_twice() {
    let home = Home::new();
    let (mut ledger, mut runs) = (filled(&home.path(), 2), 0);
    let cut = dialect(
        "",
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks
         WHERE relation = 'head'::regclass AND pid <> pg_backend_pid()",
    );
    let told = ledger.write(|tx| {
        runs += 1;
        tx.append(draft("cut", &[]))?;
        home.sql(cut);
        Ok::<_, Error>(())
    });
    let found = ledger.reader().find(&Query { kind: Some("cut".into()), ..Query::default() });
    assert_eq!((runs, told.is_ok(), found.unwrap().len()), dialect((1, true, 1), (1, false, 0)));
    ledger.write(|tx| tx.append(draft("note", &[]))).unwrap();
    verify(&home.path()).unwrap();
}
