//! A store and an export that an earlier build made, and how `tests/fixture` makes them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::project::{PASSPHRASE, Project, text};
use crate::reason::{completion, forbidden, framing, informed, with};

const STORE: [&str; 3] = ["ledger.db", "ledger.checkpoint", "keys/ledger.key"];

fn fixture(name: &str) -> String {
    format!("{}/tests/fixture/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Restores the store, and has `check` agree on it and the export, before and after an append.
fn check_fixture(check: &str) -> Value {
    let project = Project::new();
    project.assize(&["ledger", "restore", &fixture("store")]).passed();
    let (export, key) = (fixture("export.jsonl"), fixture("ledger.vkey"));
    let exported = project.assize(&[check, &export, "--key", &key, "--json"]).passed().json();
    assert_eq!(project.json(&[check]), exported);
    let (now, then) = (project.assize(&["export"]).stdout, fs::read_to_string(export).unwrap());
    assert!(now.lines().skip(1).eq(then.lines().skip(1)));
    for command in [&["log", "--limit", "1000"][..], &["holds"], &["graph"], &["status"]] {
        project.assize(command).passed();
    }
    project.run("echo later > later.txt");
    let later = project.assize(&[check, "--json"]).passed().json();
    assert!(later["entries"].as_u64() > exported["entries"].as_u64());
    exported
}

#[test]
fn this_build_opens_verifies_and_appends_to_an_earlier_ones_record() {
    assert!(check_fixture("verify")["signatures"].as_u64() >= Some(10));
}

#[test]
fn this_build_writes_an_earlier_ones_report_afresh() {
    let (project, key) = (Project::new(), fixture("ledger.vkey"));
    let afresh = project.assize(&["audit", &fixture("report.html"), "--key", &key]).passed().stdout;
    let direct = project.assize(&["audit", &fixture("export.jsonl"), "--key", &key]).stdout;
    assert!(afresh == direct);
    project.feed(&["verify", "-", "--key", &key], afresh).passed();
}

#[test]
#[ignore = "needs the model"]
fn this_build_replays_an_earlier_ones_record() {
    assert!(check_fixture("replay")["replayed"].as_u64() > Some(10));
}

#[test]
#[ignore = "needs the model"]
fn a_record_of_many_kinds_replays_and_names_no_folder_of_its_maker() {
    let project = informed();
    project.enrol();
    actions(&project);
    project.sign(&["ledger", "rotate", "--note", "routine"]);
    acts(&project);
    project.sign(&["ledger", "revoke", "--note", "a throwaway key"]);
    sessions(&project);
    project.assize(&["replay"]).passed();
    project.assize(&["ledger", "backup", "../backup"]).passed();
    let export = project.assize(&["export"]).passed().stdout;
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).map(PathBuf::from);
    for folder in checkout.into_iter().chain(std::env::home_dir()) {
        assert!(!export.contains(&format!("\"{}/", folder.display())), "{folder:?}");
    }

    let Some(out) = std::env::var_os("ASSIZE_FIXTURE").map(PathBuf::from) else { return };
    fs::create_dir_all(out.join("store/keys")).unwrap();
    for name in STORE {
        fs::copy(project.root.join("../backup").join(name), out.join("store").join(name)).unwrap();
    }
    fs::write(out.join("export.jsonl"), export).unwrap();
    fs::write(out.join("report.html"), project.assize(&["audit"]).stdout).unwrap();
    fs::write(out.join("ledger.vkey"), project.assize(&["key"]).stdout).unwrap();
}

impl Project {
    #[track_caller]
    fn sign(&self, arguments: &[&str]) {
        self.type_in(arguments, &[PASSPHRASE, "y"]).passed();
    }
}

fn actions(project: &Project) {
    project.run("echo héllo > a.txt && cat a.txt");
    project.assize(&["undo"]).passed();
    assert_eq!(project.verdict("assize approve 123456"), "VOID");
    ["one", "two", "three"].iter().for_each(|name| project.write(name, "the only copy"));
    project.approve(&project.hold("rm one"));
    project.run("rm one");
    let denied = project.hold("rm two");
    project.assize(&["deny", &denied, "--note", "keep it"]).passed();
    project.sign(&["erase", &denied]);
    project.sign(&["approve", &project.hold("rm three"), "--for", "1h"]);
    let grant = text(&project.json(&["holds"])["grants"][0]["id"]);
    project.run("rm three");
    project.assize(&["revoke", &grant]).passed();
    project.assize(&["stop", "--note", "a drill"]).passed();
    project.sign(&["resume"]);
    project.sign(&["policy", "set", "--built-in"]);
    project.commission("scout");
    project.sign(&[
        "agent",
        "key",
        "add",
        "scout",
        "k1",
        "A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=",
    ]);
    project.assize(&["agent", "key", "revoke", "scout", "k1"]).passed();
    project.assize(&["agent", "revoke", "scout"]).passed();
}

fn acts(project: &Project) {
    project.frame(&forbidden());
    let turn = project.frame(&framing());
    let act = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    project.assize(&["run", "--because", &act, "touch dropped"]).passed();
    let turn = project.frame(&framing());
    let declared = with(completion(&turn), "/carries/casualty_figures", json!(true));
    project.approve(&text(&project.submit(&turn, &declared).json()["hold_id"]));
}

fn sessions(project: &Project) {
    let mut client = project.client();
    let mut call = |tool, arguments| client.call(tool, arguments).unwrap();
    let lesson = json!({"mode": "remember", "content": "Deploys roll back with make undo."});
    let memory = call("arif_memory", lesson)["memory_id"].clone();
    let promote =
        json!({"mode": "promote", "memory_id": memory, "to_tier": "L4", "human_approval": true});
    project.approve(&text(&call("arif_memory", promote)["hold_id"]));
    let plan = call("arif_think", json!({"mode": "plan", "steps": ["touch b", "touch c"]}));
    call("arif_think", json!({"mode": "plan_approve", "plan_id": plan["plan_id"]}));
    for (tool, arguments) in [
        ("arif_forge", json!({"plan_id": plan["plan_id"]})),
        ("arif_init", json!({"mode": "epoch_open", "epoch_id": "first", "intent": "tidy up"})),
        ("arif_observe", json!({"query": "backup of the orders_old table"})),
        ("arif_report", json!({"kind": "blocked", "subject": "stuck", "thread_id": "t"})),
        ("arif_report", json!({"mode": "ack", "thread_id": "t"})),
        ("arif_judge", json!({"mode": "hold", "candidate": "echo later", "actor_id": "helper"})),
        ("arif_init", json!({"mode": "epoch_seal"})),
        ("arif_seal", json!({"payload": "All done.", "ack_irreversible": true})),
        ("arif_init", json!({"mode": "opt_out"})),
        ("arif_judge", json!({"candidate": "touch private"})),
    ] {
        call(tool, arguments);
    }
}
