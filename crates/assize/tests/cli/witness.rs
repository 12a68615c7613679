//! Witnesses and kept checkpoints: what not even the ledger's own key can get past.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::thread;

use assize_ledger::Ledger;
use assize_ledger::witness::{Kept, Submission, origin_hash};
use serde_json::Value;

use crate::http;
use crate::project::{PASSPHRASE, Project, text, wait_until};
use crate::serve::Server;

/// An `assize witness` of a project's ledger.
pub struct Witness {
    process: Child,
    pub key: String,
    url: String,
}

impl Witness {
    /// Starts the one that lives in the folder `name`.
    pub fn start(project: &Project, name: &str, more: &[&str]) -> Self {
        let (log, folder) = (project.key(), format!("../{name}"));
        let mut command = project.command("assize");
        command.args(["witness", "--json", "--listen", "127.0.0.1:0", "--name", name]);
        command.args(["--log", &log, "--dir", &folder]).args(more).stdout(Stdio::piped());
        let mut witness =
            Self { process: command.spawn().unwrap(), key: String::new(), url: String::new() };
        let mut line = String::new();
        BufReader::new(witness.process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        (witness.key, witness.url) = (text(&said["key"]), text(&said["url"]));
        assert_eq!(said["config"], witness.config());
        witness
    }

    pub fn config(&self) -> String {
        config(&self.key, &self.url)
    }

    /// How an auditor names it, to have it asked.
    pub fn asked(&self) -> String {
        format!("{}@{}", self.key, self.url)
    }

    fn request(&self, line: &str, body: &str) -> (u16, String) {
        let answer = http::send(self.url.trim_start_matches("http://"), line, &[], body);
        (answer.status, answer.body)
    }

    fn add(&self, body: &str) -> (u16, String) {
        self.request("POST /add-checkpoint", body)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn config(key: &str, url: &str) -> String {
    format!("[[witness.servers]]\nkey = {key:?}\nurl = {url:?}\n")
}

impl Project {
    pub fn key(&self) -> String {
        text(&self.json(&["key"])["key"])
    }

    /// Starts a witness, and makes it this ledger's only one.
    pub fn witnessed(&self) -> Witness {
        let witness = Witness::start(self, "w1", &[]);
        self.write("../store/config.toml", witness.config());
        witness
    }

    /// Seals one more entry.
    fn grow(&self, word: &str) -> String {
        text(&self.json(&["check", &format!("echo {word}")])["id"])
    }

    fn copy_home(&self) {
        self.shell("cp -a ../store ../copy");
    }

    /// Puts the copy in the home's place, key and all.
    fn swap_homes(&self) {
        self.shell("mv ../store ../held && mv ../copy ../store && mv ../held ../copy");
    }

    fn size(&self) -> u64 {
        self.json(&["checkpoint"])["size"].as_u64().unwrap()
    }

    /// A request that takes a witness from `old` entries to `checkpoint`.
    fn submission(&self, old: u64, checkpoint: &str) -> String {
        let size = Kept::read(checkpoint).unwrap().size();
        let proof = Ledger::open(&self.store).unwrap().reader().consistency(old, size).unwrap();
        Submission { rotations: Vec::new(), old, proof, checkpoint }.body()
    }
}

#[test]
fn cosignatures_travel_in_the_store_an_export_and_a_proof() {
    let project = Project::new();
    project.assize(&["cosign"]).refused("lists no witness");
    let first = project.grow("first");
    let witnesses = [
        Witness::start(&project, "w1", &[]),
        Witness::start(&project, "w2", &["--algorithm", "ml-dsa-44"]),
    ];
    project.write("../store/config.toml", witnesses.each_ref().map(Witness::config).concat());
    project.write("../witnesses", witnesses.each_ref().map(|it| it.key.clone() + "\r\n").concat());
    let (key, demand) = (project.key(), ["--witness", "../witnesses"]);
    project.assize(&[&["verify"], &demand[..]].concat()).refused("no cosignature");

    project.assize(&["cosign"]).passed().says("w2 cosigned 3 entries");
    project.assize(&["cosign"]).passed();
    assert_eq!(project.size(), 4, "cosignatures are sealed once, and need none themselves");
    project.assize(&["verify", "--witnessed"]).passed().says("asked just now");
    drop(witnesses);
    let second = project.grow("second");
    project.shell(&format!(
        "assize export > ../export; assize prove {first} > ../first; assize prove {second} > ../second"
    ));
    for record in [&[][..], &["../export", "--key", &key]] {
        let verify = [&["verify"], record, &demand].concat();
        project.assize(&verify).refused("not the newest 1,");
        let found = project.json(&[&verify[..], &["--allow-uncovered", "1"]].concat());
        assert_eq!([&found["witnessed"]["covered"], &found["witnessed"]["uncovered"]], [3, 1]);
    }
    let verify = |proof| project.assize(&[&["verify", proof, "--key", &key], &demand[..]].concat());
    verify("../first").passed().says("w2: 3 entries");
    verify("../second").refused("too few witnesses");
    project.assize(&["verify", "--witnessed"]).refused("gave no answer");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_rollback_and_a_fork_are_caught_though_the_key_signed_them() {
    let project = Project::new();
    let (witness, key) = (project.witnessed(), project.key());
    project.grow("shared");
    project.assize(&["cosign"]).passed();
    project.copy_home();
    project.grow("one");
    project.grow("two");
    project.assize(&["cosign"]).passed();
    project.shell("assize checkpoint > ../kept");
    project.swap_homes();

    let caught = |fault: &str| {
        project.assize(&["verify"]).passed();
        project.shell("assize export > ../export");
        for record in [&[][..], &["../export", "--key", &key]] {
            for demand in [["--witness", &witness.asked()], ["--checkpoint", "../kept"]] {
                let ran = project.assize(&[&["verify"], record, &demand].concat());
                assert_eq!(ran.refused(fault).status, 1);
            }
        }
    };
    caught("rolled back");
    project.assize(&["cosign"]).refused("rolled back");
    let size = project.size();
    project.assize(&["cosign"]).refused("rolled back");
    assert_eq!(project.size(), size, "a refusal is sealed once");
    project.assize(&["status"]).says("The witness w1 refuses this log");
    project.assize(&["doctor"]).refused("The witness w1 refuses this log");
    project.assize(&["verify", "--witness", &witness.key]).refused("it refused this log");

    let forged = ["a", "b", "c"].map(|word| project.grow(word));
    caught("forked");
    project.assize(&["cosign"]).refused("forked");
    project.assize(&["prove", &forged[0], "--checkpoint", "../kept"]).refused("forked");
    project.run("touch still-works");

    project.swap_homes();
    project.assize(&["cosign"]).passed();
    project.assize(&["verify", "--witnessed", "--checkpoint", "../kept"]).passed();
}

#[test]
fn a_proof_shows_its_consistency_with_an_older_or_a_newer_checkpoint() {
    let project = Project::new();
    let (witness, key) = (project.witnessed(), project.key());
    project.shell("assize checkpoint | sed 's/$/\\r/' > ../older");
    let id = project.grow("proved");
    project.assize(&["cosign"]).passed();
    project.grow("later");
    project.shell(&format!("assize checkpoint > ../newer; assize prove {id} > ../plain"));
    let verify = |proof: &str, kept: &str| {
        project.assize(&[
            "verify",
            proof,
            "--key",
            &key,
            "--checkpoint",
            kept,
            "--witness",
            &witness.asked(),
        ])
    };
    for kept in ["../older", "../newer"] {
        project.shell(&format!("assize prove {id} --checkpoint {kept} > ../bridged"));
        verify("../bridged", kept).passed().says("agrees with the kept checkpoint");
    }
    verify("../plain", "../older").refused("does not show how it stands");
    project.write("../other", Project::new().assize(&["checkpoint"]).stdout);
    verify("../plain", "../other").refused("the kept checkpoint is of");
    verify("../plain", "README.md").refused("no checkpoint");
}

/// A server that gives every request this answer.
fn liar(status: u16, body: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = format!("Connection: close\r\nContent-Length: {}", body.len());
            // An answer that came before the request would be none.
            if stream.read(&mut [0; 16]).is_ok() {
                stream
                    .write_all(format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").as_bytes())
                    .ok();
                std::io::copy(&mut stream, &mut std::io::sink()).ok();
            }
        }
    });
    url
}

#[test]
fn a_witness_that_lies_harms_nothing() {
    let project = Project::new();
    let (honest, other) =
        (Witness::start(&project, "w1", &[]), Witness::start(&project, "w2", &[]));
    let (_, stale) = other.add(&project.submission(0, &project.assize(&["checkpoint"]).stdout));
    let lies = [
        (200, stale, "no valid cosignature"),
        (200, "x".repeat(1 << 20), "no valid cosignature"),
        (409, "1\n".into(), "kept asking"),
        (500, "\u{1b}[2J".into(), r"\u{1b}"),
        (409, "999\n".into(), "it says that it cosigned 999"),
    ];
    for (status, body, told) in lies {
        project.grow("more");
        let url = liar(status, body);
        project.write("../store/config.toml", config(&other.key, &url) + &honest.config());
        project.assize(&["cosign"]).refused(told).says("w1 cosigned");
        project
            .assize(&["verify", "--witnessed", "--quorum", "1"])
            .passed()
            .says("w2 does not count");
        project.assize(&["verify", "--witnessed"]).refused("too few witnesses");
    }
    project.write("../store/config.toml", other.config() + &honest.config());
    project.assize(&["status"]).says("w2 refuses");
    project.assize(&["cosign"]).passed();
    assert_eq!(project.json(&["status"])["notices"], serde_json::json!([]));
    project.assize(&["verify", "--witnessed"]).passed();
    let twice = ["verify", "--witness", &honest.key, "--witness", &honest.asked()];
    project.assize(&twice).refused("given twice");
    project.assize(&["verify", "--witnessed", "--quorum", "3"]).refused("a quorum is from 1");
    project.assize(&["verify", "--witness", &project.key()]).refused("not a witness's key");
}

#[test]
fn of_racing_requests_one_wins_and_a_restart_forgets_nothing() {
    let project = Project::new();
    let witness = project.witnessed();
    let latest = format!("GET /{}/checkpoint", origin_hash(&project.key()).unwrap());
    assert_eq!(witness.request(&latest, "").0, 404);
    let checkpoint = |word| {
        project.grow(word);
        project.assize(&["checkpoint"]).stdout
    };
    let checkpoints = ["a", "b", "c", "d", "e", "f"].map(checkpoint);
    let bodies = checkpoints.each_ref().map(|checkpoint| project.submission(0, checkpoint));
    let answers = thread::scope(|scope| {
        let witness = &witness;
        bodies
            .each_ref()
            .map(|body| scope.spawn(move || witness.add(body)))
            .map(|it| it.join().unwrap())
    });
    let winner = answers.iter().position(|(status, _)| *status == 200).unwrap();
    let size = Kept::read(&checkpoints[winner]).unwrap().size();
    let conflict = (409, format!("{size}\n"));
    assert_eq!(answers.iter().filter(|answer| **answer == conflict).count(), 5);
    assert_eq!(witness.add(&"x".repeat(Submission::BYTES + 1)).0, 413);

    let again = ["witness", "--log", &project.key(), "--dir", "../w1", "--listen", "127.0.0.1:0"];
    project.assize(&again).refused("another witness is running");
    let key = witness.key.clone();
    drop(witness);
    let witness = Witness::start(&project, "w1", &[]);
    assert_eq!((&witness.key, witness.add(&bodies[0])), (&key, conflict));
    let cosigned = format!("{}{}", checkpoints[winner], answers[winner].1);
    assert_eq!(witness.request(&latest, ""), (200, cosigned));

    project.shell("truncate -s 20 ../w1/*.json");
    assert_eq!(witness.add(&bodies[0]).0, 500);
    drop(witness);
    project.assize(&again).refused("is damaged");
}

#[test]
fn a_witness_follows_rotations_and_then_refuses_the_old_key() {
    let project = Project::new();
    project.enrol();
    let (witness, key) = (project.witnessed(), project.key());
    let early = project.grow("early");
    project.assize(&["cosign"]).passed();
    project.shell("assize checkpoint > ../kept");
    project.copy_home();
    for command in ["rotate", "revoke"] {
        project.type_in(&["ledger", command], &[PASSPHRASE]).passed();
    }
    project.shell(&format!("assize prove {early} > ../before"));
    project.assize(&["cosign"]).passed();
    project.grow("late");
    project.assize(&["cosign"]).passed();
    project.shell(&format!(
        "assize export > ../export; assize prove {early} --checkpoint ../kept > ../proof; \
         assize audit --checkpoint ../kept > ../report"
    ));
    let demands = ["--key", &key, "--witness", &witness.asked(), "--checkpoint", "../kept"];
    for file in ["../export", "../proof", "../report"] {
        project.assize(&[&["verify", file], &demands[..]].concat()).passed();
    }
    project.assize(&[&["verify", "../before"], &demands[..4]].concat()).passed();

    project.swap_homes();
    project.assize(&["cosign"]).refused("does not trust the key");
    project.assize(&["verify", "--witnessed"]).refused("signed by a key that is not here");
    project.type_in(&["ledger", "rotate"], &[PASSPHRASE]).passed();
    project.assize(&["cosign"]).refused("does not trust the key");
}

#[test]
fn the_server_gathers_cosignatures_on_a_timer() {
    let project = Project::new();
    let witness = Witness::start(&project, "w1", &[]);
    project.write(
        "../store/config.toml",
        format!("[witness]\nevery_seconds = 1\n{}", witness.config()),
    );
    let _server = Server::start(&project, &[]);
    for word in ["first", "second"] {
        project.grow(word);
        wait_until(|| project.assize(&["verify", "--witness", &witness.key]).status == 0);
    }
}
