//! Sessions, observation and reports, where a test needs the operator's side or a second process.
//! `tests/mcp/test_observe.py` goes through every mode with the official client.

use serde_json::{Value, json};

use crate::mcp::Client;
use crate::project::{PASSPHRASE, Project, text};

/// The key of the seed 0, 1, ... 31, and its signatures over `scout:n1` to `scout:n3`.
const KEY: &str = "A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=";
const SIGNED: [&str; 3] = [
    "s7pGBqaik+1mv9r2teRbZG6Y7TtoAK95c9DfOzUb0JaqQM3yg4YIkIPGD9rjByUwD1oTXId1BrnORzNSNTCcAg==",
    "TGYrLgoRf9Emx1zKc1TPak+J9vWnqJzhNIC5X3G2WQlXHG/VhCyCeyVE8b3Nxrfaib9CmNh3jwKfeDVrFmpkDg==",
    "3XM6HDtpG+/llPSyAiP5AelVwIRsuQF7kCqkCpavxYSAdMppcZwYFWgef4waCAsQODRRfzfdOcf3qTDAIQFhBg==",
];

impl Client {
    fn init(&mut self, mode: &str) -> Value {
        self.call("arif_init", json!({"mode": mode})).unwrap()
    }

    /// Runs a command that must be sealed. Returns its receipt.
    fn forged(&mut self, command: &str) -> Value {
        let verdict =
            self.call("arif_judge", json!({"candidate": command, "domain": "zq"})).unwrap();
        let order = json!({"seal_verdict_id": verdict["seal_verdict_id"], "manifest": "@judged"});
        self.call("arif_forge", order).unwrap()
    }

    fn report(&mut self, kind: &str, subject: &str) -> Value {
        self.call("arif_report", json!({"kind": kind, "subject": subject, "force": true})).unwrap()
    }
}

fn summaries(project: &Project, kind: &str) -> Vec<String> {
    let log = project.json(&["log", "--limit", "100"]);
    let entries = log["entries"].as_array().unwrap().iter().rev();
    entries.filter(|entry| entry["kind"] == kind).map(|entry| text(&entry["summary"])).collect()
}

#[test]
fn a_registered_key_signs_for_its_actor_until_it_is_revoked() {
    let project = Project::new();
    project.enrol();
    let mut client = project.client();
    let mut judge = |actor: &str, nonce: &str, signature: &str| {
        let signed = json!({"candidate": "ls", "actor_id": actor, "nonce": nonce, "actor_signature": signature, "key_id": "k1"});
        client.call("arif_judge", signed)
    };
    assert!(
        judge("scout", "n1", SIGNED[0]).unwrap_err().contains("F11 Auth: scout has no such key")
    );
    let add = ["agent", "key", "add", "scout", "k1", KEY];
    project.assize(&add).refused("only a person");
    project.assize(&["agent", "key", "add", "scout", "k1", "c2hvcnQ="]).refused("no Ed25519");
    project.type_in(&add, &[PASSPHRASE]).passed();
    project.assize(&add).refused("has had a key");

    judge("scout", "n0", "").unwrap();
    judge("scout", "n1", SIGNED[0]).unwrap();
    assert!(judge("scout", "", SIGNED[1]).unwrap_err().starts_with("F11"));
    judge("scout", "n2", SIGNED[1]).unwrap();
    project.assize(&["agent", "key", "revoke", "scout", "k1"]).passed();
    assert!(judge("scout", "n3", SIGNED[2]).unwrap_err().contains("revoked"));
    judge("scout", "n4", "").unwrap();

    let standings = ["self-declared", "signed", "signed", "self-declared"];
    assert_eq!(summaries(&project, "actor"), standings.map(|it| format!("scout, {it}")));
    project.assize(&["agent", "key", "list"]).says("revoked");
    assert_eq!(project.json(&["verify"])["signatures"], 3);
}

#[test]
fn after_an_opt_out_the_ledger_has_only_hashes_and_all_still_works() {
    let project = Project::new();
    project.enrol();
    project.write("zq-notes.txt", "zq only copy\n");
    let mut client = project.client();
    let session = text(&client.init("opt_out")["session_id"]);

    let wrote = client.forged("echo zq-words | tee zq-file.txt");
    let action = text(&wrote["artifact_id"]);
    let held = client.call("arif_judge", json!({"candidate": "rm zq-notes.txt", "actor_id": "zq"}));
    let hold = text(&held.unwrap()["hold_id"]);
    project.approve(&hold).says("rm zq-notes.txt");
    client.forged("rm zq-notes.txt");
    assert!(!project.has("zq-notes.txt"));
    for (tool, arguments) in [
        ("arif_init", json!({"mode": "epoch_open", "epoch_id": "zq-epoch", "intent": "zq"})),
        ("arif_init", json!({"mode": "epoch_seal"})),
        ("arif_memory", json!({"mode": "remember", "content": "zq lesson"})),
        ("arif_observe", json!({"query": "zq lesson"})),
        ("arif_observe", json!({"mode": "entropy_dS"})),
        ("arif_report", json!({"kind": "blocked", "subject": "zq stuck", "thread_id": "zq"})),
        ("arif_report", json!({"mode": "ack", "thread_id": "zq"})),
        ("arif_judge", json!({"mode": "hold", "candidate": "echo zq"})),
        ("arif_seal", json!({"payload": "zq record", "ack_irreversible": true})),
    ] {
        client.call(tool, arguments).unwrap();
    }
    let recalled = client.call("arif_memory", json!({"query": "lesson"})).unwrap();
    assert_eq!(recalled["memories"][0]["content"], "zq lesson");
    project.assize(&["reports"]).says("zq stuck");
    project.assize(&["show", &action]).says("zq-words");
    project.assize(&["undo", "--session", &session, "--yes"]).passed();
    assert!(project.has("zq-notes.txt") && !project.has("zq-file.txt"));
    project.run("touch ordinary");

    let export = project.assize(&["export"]).passed().stdout;
    let guess = json!({"steps": [{"run": "rm zq-notes.txt"}]}).to_string();
    for marker in ["zq-", "zq ", "\"zq\"", &assize_record::Hash::of(guess).to_string()] {
        assert_eq!(export.lines().find(|line| line.contains(marker)), None);
    }
    assert!(export.contains("touch ordinary"));
    project.write("../export", export);
    let key = project.assize(&["key"]).stdout;
    project.assize(&["replay", "../export", "--key", key.trim()]).passed();
    let replay = project.json(&["replay"]);
    assert_eq!((&replay["replayed"], &replay["not_replayable"]), (&json!(1), &json!(4)));

    let private = format!("grep -rl 'zq-words$' {}/withheld | wc -l", project.store.display());
    let before = project.shell(&private);
    let receipt = project.json(&["show", &action])["receipts"][0]["id"].clone();
    project.type_in(&["erase", &text(&receipt)], &[PASSPHRASE, "y"]).passed();
    assert_ne!(project.shell(&private), before);

    std::fs::remove_dir_all(project.store.join("withheld").join(session)).unwrap();
    project.assize(&["log"]).says("withheld");
    project.run("touch later");
    for command in ["verify", "replay", "status", "holds", "reports"] {
        assert!(!project.assize(&[command]).passed().stdout.contains("zq-"), "{command}");
    }
}

#[test]
fn a_record_is_sealed_only_under_a_good_and_fresh_signature() {
    let project = Project::new();
    project.enrol();
    project.type_in(&["agent", "key", "add", "scout", "k1", KEY], &[PASSPHRASE]).passed();
    let mut client = project.client();
    client.forged("touch a");
    let mut seal = |nonce: &str, signature: &str| {
        let signed = json!({"payload": "Done.", "ack_irreversible": true, "actor_id": "scout", "nonce": nonce, "actor_signature": signature});
        client.call("arif_seal", signed)
    };
    assert!(seal("n1", SIGNED[1]).unwrap_err().contains("does not match"));
    seal("n1", SIGNED[0]).unwrap();
    assert!(seal("n1", SIGNED[0]).unwrap_err().contains("signed before"));
    assert_eq!(summaries(&project, "record").len(), 1);
    assert_eq!(summaries(&project, "actor"), ["scout, signed"]);

    let epoch = json!({"mode": "epoch_open", "nonce": "e1"});
    client.call("arif_init", epoch.clone()).unwrap();
    assert!(client.call("arif_init", epoch).unwrap_err().contains("nonce has been used"));
}

#[test]
fn no_other_session_seals_the_plan_of_one_that_opted_out() {
    let project = Project::new();
    let (mut private, mut clear) = (project.client(), project.client());
    private.init("opt_out");
    let plan = json!({"mode": "plan", "query": "zq-goal", "steps": ["touch zq-file"]});
    let id = private.call("arif_think", plan).unwrap()["plan_id"].take();
    private.call("arif_think", json!({"mode": "plan_approve", "plan_id": id})).unwrap();
    for mode in ["plan_review", "plan_approve", "simulate", "refactor_plan"] {
        let refusal = clear.call("arif_think", json!({"mode": mode, "plan_id": id, "steps": "ls"}));
        assert!(refusal.unwrap_err().contains("opted out"), "{mode}");
    }
    assert!(clear.call("arif_forge", json!({"plan_id": id})).is_err());
    private.call("arif_forge", json!({"plan_id": id, "manifest": "Carry out the plan"})).unwrap();
    assert!(project.has("zq-file") && !project.assize(&["export"]).stdout.contains("zq-"));
}

#[test]
fn a_session_s_authority_only_narrows() {
    let project = Project::new();
    let mut client = project.client();
    let early = client.call("arif_judge", json!({"candidate": "touch a"})).unwrap();
    let mut ask = |wanted: &str, commands: [&str; 2]| {
        let resume = json!({"mode": "resume", "requested_authority": wanted});
        let granted = text(&client.call("arif_init", resume).unwrap()["authority"]);
        let judged =
            commands.map(|command| client.call("arif_judge", json!({"candidate": command})));
        assert!(matches!(&judged, [Ok(_), Err(refusal)] if refusal.contains("F11")), "{judged:?}");
        granted
    };
    assert_eq!(ask("LIMITED_MUTATE", ["touch b; make", "git push"]), "LIMITED_MUTATE");
    assert_eq!(ask("OBSERVE_ONLY", ["cat README.md 2>/dev/null", "touch b"]), "OBSERVE_ONLY");
    assert_eq!(ask("SOVEREIGN", ["ls", "make"]), "OBSERVE_ONLY");
    let order = json!({"seal_verdict_id": early["seal_verdict_id"], "manifest": "@judged"});
    assert!(client.call("arif_forge", order).is_err() && !project.has("a"));
}

#[test]
fn the_operator_gets_one_message_a_window_whatever_agents_do() {
    let project = Project::new();
    let mut client = project.client();
    client.report("done", "for peers alone");
    assert!(client.report("decision", "first")["message_id"].is_string());
    for subject in ["second", "second", "\u{1b}[2Jthird"] {
        assert!(client.report("blocked", subject)["message_id"].is_null());
        let flushed = client.call("arif_report", json!({"mode": "flush", "force": true})).unwrap();
        assert!(flushed["message_id"].is_null() && flushed["due"].is_string());
    }
    let shown = project.assize(&["status"]).says("first").says(r"\u{1b}[2Jthird");
    assert!(!shown.stdout.contains("peers"));
    let mail = project.json(&["reports", "--read"]);
    let size = |list: &Value| list.as_array().unwrap().len();
    assert_eq!((size(&mail["messages"]), size(&mail["waiting"])), (1, 3));

    project.write("../store/config.toml", "[reports]\nwindow_seconds = 0\n");
    let mail = project.json(&["reports"]);
    assert_eq!((size(&mail["messages"]), size(&mail["messages"][0]["reports"])), (1, 3));
    assert_eq!(size(&project.json(&["reports", "--all"])["messages"]), 2);
    assert_eq!(project.verdict("assize reports --read"), "VOID");
}
