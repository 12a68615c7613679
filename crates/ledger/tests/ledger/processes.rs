//! Many processes on one log. Each is this test binary, run again as a writer.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use assize_ledger::Ledger;

use crate::home::{Home, dialect};
use crate::{claim, claimed, verify};

const HOME: &str = "LEDGER_TEST_HOME";
const SEALED: &str = "sealed ";

fn spawn(test: &str, home: &Path) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("processes::{test}"), "--nocapture"]);
    command.env(HOME, home).stdout(Stdio::piped()).spawn().unwrap()
}

/// Any failure, on a lock or otherwise, ends the process with a status.
fn write(home: &Path) {
    println!("\n{SEALED}{}", Ledger::open(home).unwrap().write(claim).unwrap());
}

fn acknowledged(output: impl Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(output).lines();
    let ids = lines.filter_map(|line| Some(line.ok()?.strip_prefix(SEALED)?.to_owned()));
    ids.filter(|id| id.len() == 64)
}

#[test]
fn many_race_to_create_and_write() {
    let rounds = dialect(20, 4);
    if let Some(home) = env::var_os(HOME) {
        return (0..rounds).for_each(|_| write(home.as_ref()));
    }
    let home = Home::new();
    let start = |_| spawn("many_race_to_create_and_write", &home.path());
    let mut ids = HashSet::new();
    for writer in Vec::from_iter((0..12).map(start)) {
        verify(&home.path()).unwrap();
        let output = writer.wait_with_output().unwrap();
        assert!(output.status.success());
        ids.extend(acknowledged(output.stdout.as_slice()));
    }
    assert_eq!(ids.len(), 12 * rounds);
    assert_eq!(claimed(&home.path()), ids);
}

#[test]
fn eight_writers_that_are_killed_a_thousand_times_lose_nothing_acknowledged() {
    if let Some(home) = env::var_os(HOME) {
        return (0..10_000).for_each(|_| write(home.as_ref()));
    }
    let home = Home::new();
    let nodes = [home.path(), home.node("second")];
    let test = "eight_writers_that_are_killed_a_thousand_times_lose_nothing_acknowledged";
    let place = |seed: usize| {
        let (mut rng, mut ids) = (fastrand::Rng::with_seed(seed as u64), Vec::new());
        for _ in 0..125 {
            let mut writer = spawn(test, &nodes[seed % 2]);
            let mut acknowledged = acknowledged(writer.stdout.take().unwrap());
            // Some die as they start, and the others somewhere in a later write.
            ids.extend(acknowledged.by_ref().take(usize::from(rng.u8(..3) == 0)));
            thread::sleep(Duration::from_micros(rng.u64(..12_000)));
            writer.kill().unwrap();
            ids.extend(acknowledged);
            assert_eq!(writer.wait().unwrap().code(), None, "a writer stopped by itself");
        }
        ids
    };
    let ids: HashSet<_> = thread::scope(|scope| {
        let places = Vec::from_iter((0..8).map(|seed| scope.spawn(move || place(seed))));
        places.into_iter().flat_map(|place| place.join().unwrap()).collect()
    });
    assert!(ids.len() > 250 && claimed(&home.path()).is_superset(&ids));
}
