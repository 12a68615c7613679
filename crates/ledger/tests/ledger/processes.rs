//! Many processes on one home. Each is this test binary, run again as a writer.

use std::collections::HashSet;
use std::env;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use assize_ledger::{Error, Ledger, Query};
use tempfile::tempdir;

use crate::{draft, verify};

const HOME: &str = "LEDGER_TEST_HOME";
const SEALED: &str = "sealed ";

fn spawn(test: &str, home: &Path) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("processes::{test}"), "--nocapture"]);
    command.env(HOME, home).stdout(Stdio::piped()).spawn().unwrap()
}

/// Claims the next number as the kernel spends a nonce: it looks, then appends.
fn claim(home: &Path) {
    let newest = Query { tag: Some("counter".into()), limit: Some(1), ..Query::default() };
    let sealed = Ledger::open(home).unwrap().write(|tx| {
        let last = tx.reader().find(&newest)?.pop().and_then(|last| last.entry.body.as_u64());
        let mut draft = draft("claim", &["counter"]);
        draft.body = (last.unwrap_or(0) + 1).into();
        Ok::<_, Error>(tx.append(draft)?.id)
    });
    println!("\n{SEALED}{}", sealed.unwrap());
}

fn acknowledged(output: impl Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(output).lines();
    lines.filter_map(|line| Some(line.ok()?.strip_prefix(SEALED)?.to_owned()))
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

#[test]
fn many_race_to_create_and_write() {
    if let Some(home) = env::var_os(HOME) {
        return (0..20).for_each(|_| claim(home.as_ref()));
    }
    let folder = tempdir().unwrap();
    let home = folder.path().join("home");
    let writers: Vec<_> = (0..12).map(|_| spawn("many_race_to_create_and_write", &home)).collect();
    let mut ids = HashSet::new();
    for writer in writers {
        verify(&home).unwrap();
        let output = writer.wait_with_output().unwrap();
        assert!(output.status.success());
        ids.extend(acknowledged(output.stdout.as_slice()));
    }
    assert_eq!(ids.len(), 12 * 20);
    assert_eq!(claimed(&home), ids);
}

#[test]
fn killed_writers_lose_nothing_that_was_acknowledged() {
    if let Some(home) = env::var_os(HOME) {
        return (0..1000).for_each(|_| claim(home.as_ref()));
    }
    let home = tempdir().unwrap();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut ids = HashSet::new();
    for _ in 0..8 {
        let start = |_| spawn("killed_writers_lose_nothing_that_was_acknowledged", home.path());
        for mut writer in Vec::from_iter((0..4).map(start)) {
            let mut acknowledged = acknowledged(writer.stdout.take().unwrap());
            ids.extend(acknowledged.by_ref().take(rng.usize(..4)));
            writer.kill().unwrap();
            ids.extend(acknowledged);
            assert_eq!(writer.wait().unwrap().code(), None, "a writer stopped by itself");
        }
    }
    assert!(!ids.is_empty() && claimed(home.path()).is_superset(&ids));
}
