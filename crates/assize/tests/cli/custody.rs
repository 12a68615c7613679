//! `assize ledger`, a damaged store, and writers that are killed. `tests/postgres` has the nodes.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use assize_ledger::{Ledger, Tx};
use serde_json::Value;

use crate::project::{PASSPHRASE, Project, Ran, text};

impl Project {
    fn ledger_root(&self) -> Value {
        self.assize(&["verify", "--json"]).passed().json()["root"].clone()
    }

    fn set_store_aside(&self) {
        fs::rename(&self.store, self.store.with_file_name("aside")).unwrap();
    }

    /// Changes the first place where the database's files hold `old`.
    fn edit_store(&self, old: &str, new: &str) {
        for file in ["ledger.db", "ledger.db-wal"].map(|name| self.store.join(name)) {
            let mut bytes = fs::read(&file).unwrap_or_default();
            if let Some(at) = bytes.windows(old.len()).position(|it| it == old.as_bytes()) {
                bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
                return fs::write(file, bytes).unwrap();
            }
        }
        panic!("{old} is not in the store");
    }
}

#[test]
fn an_operator_changes_the_key_and_the_first_one_still_verifies_everything() {
    let project = Project::new();
    project.enrol();
    let action = text(&project.run("echo one > a.txt")["id"]);
    let key = project.key();
    project.assize(&["ledger", "rotate"]).refused("only a person");
    project.type_in(&["ledger", "rotate"], &["not the passphrase"]).refused("wrong passphrase");
    let mut keys = HashSet::from([text(&project.json(&["ledger", "show"])["current_key"])]);
    assert!(keys.contains(&key));
    for command in ["rotate", "revoke"] {
        project.type_in(&["ledger", command, "--note", "yearly"], &[PASSPHRASE]).passed();
        project.run(&format!("echo {command} > a.txt"));
        assert!(keys.insert(text(&project.json(&["ledger", "show"])["current_key"])));
    }
    project.assize(&["log"]).says("ada revokes the ledger's key yearly");
    project.feed(&["replay", "-", "--key", &key], project.assize(&["export"]).stdout).passed();
    project
        .feed(&["verify", "-", "--key", &key], project.assize(&["prove", &action]).stdout)
        .passed();
}

#[test]
fn a_rotation_that_no_operator_ordered_does_not_verify() {
    let project = Project::new();
    let unordered = |_: &mut Tx<'_>, _: &str| Ok::<_, assize_ledger::Error>(Default::default());
    Ledger::open(&project.store).unwrap().rotate(false, unordered).unwrap();
    project.assize(&["verify"]).refused("entry 1").says("no operator signed");
}

#[test]
fn a_backup_of_a_live_home_restores_its_record_and_its_undo() {
    let project = Project::new();
    project.enrol();
    project.run("echo changed > README.md");
    let working = AtomicBool::new(true);
    let backup = std::thread::scope(|scope| {
        scope.spawn(|| {
            while working.load(Ordering::Relaxed) {
                assert_eq!(project.verdict("ls"), "SEAL");
            }
        });
        let backup = project.assize(&["ledger", "backup", "../backup", "--json"]);
        working.store(false, Ordering::Relaxed);
        backup.passed().json()
    });
    let key = project.root.join("../backup/keys/ledger.key");
    assert_eq!(fs::metadata(key).unwrap().permissions().mode() & 0o777, 0o600);
    project.assize(&["ledger", "backup", "../backup"]).refused("is not empty");
    project.assize(&["ledger", "backup", "../store/inner"]).refused("lies inside");
    project.assize(&["ledger", "restore", "../backup"]).refused("is not empty");

    project.set_store_aside();
    project.assize(&["ledger", "restore", "src"]).refused("is not a backup");
    assert_eq!(project.json(&["ledger", "restore", "../backup"]), backup);
    assert_eq!(project.ledger_root(), backup["root"]);
    project.assize(&["undo"]).passed();
    assert_eq!(project.read("README.md"), "A project.\n");
    project.approve(&project.hold("git push --force"));
    project.assize(&["replay"]).passed();
}

#[test]
fn an_edited_row_stops_the_writers_until_a_sound_backup_is_restored() {
    let project = Project::new();
    project.run("echo first");
    project.run("echo second");
    let root = project.json(&["ledger", "backup", "../sound"])["root"].clone();
    project.set_store_aside();
    project.assize(&["ledger", "restore", "../sound"]).passed();
    project.edit_store("echo first", "echo worst");
    project.assize(&["verify"]).refused("damaged at entry").says("To recover");
    project.assize(&["run", "echo third"]).refused("found a fault").says("assize ledger restore");
    project.assize(&["doctor"]).refused("It takes no entry");
    project.assize(&["ledger", "backup", "../unsound"]).refused("damaged at entry");

    fs::rename(&project.store, project.root.join("../edited")).unwrap();
    project.assize(&["ledger", "restore", "../edited"]).refused("does not verify");
    project.assize(&["ledger", "restore", "../sound"]).passed();
    assert_eq!(project.ledger_root(), root);
    project.run("echo third");
}

#[test]
fn corrupt_indexes_are_rebuilt_from_the_ledger() {
    let project = Project::new();
    project.run("echo first");
    project.assize(&["ledger", "backup", "../backup"]).passed();
    project.set_store_aside();
    let root = project.json(&["ledger", "restore", "../backup"])["root"].clone();
    project.edit_store("chain:kernel", "chain:kernex");
    project.assize(&["verify"]).refused("assize ledger reindex");
    assert_eq!(project.json(&["ledger", "reindex"])["root"], root);
    for command in [&["graph"][..], &["recall", "anything"], &["ledger", "reindex"]] {
        for folder in ["graph", "memory"] {
            for file in fs::read_dir(project.store.join(folder)).unwrap() {
                fs::write(file.unwrap().path(), [0xa5; 8192]).unwrap();
            }
        }
        project.assize(command).passed();
    }
    project.run("echo second");
}

#[test]
fn an_agent_may_only_look() {
    let project = Project::new();
    for command in ["ledger backup b", "ledger rotate", "ledger invite f", "serve", "witness"] {
        assert_eq!(project.verdict(&format!("assize {command}")), "VOID", "{command}");
    }
    assert_eq!(project.verdict("assize ledger show"), "SEAL");
    project.enrol();
    let token = project.commission("scout");
    let mut backup = project.command("assize");
    backup.args(["ledger", "backup", "../b"]).env("ASSIZE_AGENT_TOKEN", token);
    Ran::from(backup.output().unwrap()).refused("F11");
}

#[test]
fn commands_that_are_killed_at_random_lose_no_verdict_that_they_gave() {
    let project = Project::new();
    let began = Instant::now();
    project.verdict("ls");
    let lifetime = began.elapsed() * 4;
    let place = |seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let round = |round| {
            let mut check = project.command("assize");
            check.args(["check", "--json", &format!("echo {seed} {round}")]);
            let mut check = check.stdout(Stdio::piped()).spawn().unwrap();
            if round > 0 {
                std::thread::sleep(lifetime.min(Duration::from_secs(1)).mul_f64(rng.f64()));
                check.kill().unwrap();
            }
            let output = check.wait_with_output().unwrap();
            assert!(output.status.code().is_none_or(|code| code == 0), "{output:?}");
            Some(text(&serde_json::from_slice::<Value>(&output.stdout).ok()?["id"]))
        };
        Vec::from_iter((0..6).filter_map(round))
    };
    let given: Vec<String> = std::thread::scope(|scope| {
        let places = Vec::from_iter((0..8).map(|seed| scope.spawn(move || place(seed))));
        places.into_iter().flat_map(|place| place.join().unwrap()).collect()
    });
    let log = project.json(&["log", "--limit", "100"]).to_string();
    assert!(given.len() >= 8 && given.iter().all(|id| log.contains(id)));
    project.assize(&["replay"]).passed();
}
