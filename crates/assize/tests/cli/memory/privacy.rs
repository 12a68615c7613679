//! Who can read a memory, and what is left once it, or another text, is erased.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{holding, revision};
use crate::project::{PASSPHRASE, Project, text};

#[test]
fn a_revision_passes_on_the_tier_and_the_privacy_that_it_names() {
    let project = Project::new();
    let mut agent = project.client();
    let id = agent.remember("Pay is reviewed in May.");
    for (field, other) in [("tier", json!("L2")), ("payload", json!({"private": true}))] {
        let mut revised = revision(&id, "In June.");
        revised[field] = other;
        agent.refused(revised, "changes neither");
    }
}

#[test]
fn a_private_memory_is_not_anothers_to_read_by_any_door() {
    let project = Project::new();
    project.enrol();
    let [ours, theirs] = ["scout", "rival"].map(|name| project.commission(name));
    let mut scout = project.client_as(&ours);
    let id = scout.remember("The plan is Marmaladeq.");
    let shared = json!({"mode": "remember", "content": "The plan is public.", "payload": {"private": false}});
    let shared = text(&scout.memory(shared)["memory_id"]);
    let holds = ["promote", "forget"].map(|mode| text(&scout.on(mode, &id)["hold_id"]));
    for command in [["erase", &id], ["approve", &holds[0]], ["approve", &holds[1]]] {
        let guessed = project.type_in(&command, &["a wrong guess"]).refused("wrong passphrase");
        assert!(!guessed.stdout.contains("Marmaladeq"));
        project.type_in(&command, &[PASSPHRASE, "n"]).refused("Marmaladeq");
    }
    assert_eq!(project.assize_as(&theirs, &["export"]).refused("ask an operator").stdout, "");
    assert_eq!(project.verdict("assize export | grep plan"), "VOID");
    assert_eq!(scout.recall("plan").len(), 2);
    project.assize_as(&ours, &["show", &id]).says("Marmaladeq");
    project.assize_as(&ours, &["recall", "plan"]).says("Marmaladeq");

    for mut other in [project.client_as(&theirs), project.client()] {
        assert_eq!(other.recall("plan Marmaladeq"), ["The plan is public."]);
        for mode in ["inspect", "attest", "promote", "forget", "revise"] {
            other.refused(json!({"mode": mode, "memory_id": id, "content": "x"}), "no memory");
        }
        other.refused(revision(&shared, "The plan is off."), "scout's");
        assert_eq!(other.memory(json!({"mode": "audit"}))["checked"], 1);
        let log = other.call("arif_seal", json!({"mode": "changelog"}));
        let artifact = other.call("arif_forge", json!({"mode": "recall", "artifact_id": id}));
        assert!(!format!("{log:?}{artifact:?}").contains("Marmaladeq"));
    }
    for command in [&["show", &id][..], &["recall", "plan"], &["log"], &["holds"], &["status"]] {
        for ran in [project.assize(command), project.assize_as(&theirs, command)] {
            assert!(!ran.passed().stdout.contains("Marmaladeq"));
        }
    }
    project.client().refused(
        json!({"mode": "remember", "content": "x", "payload": {"private": true}}),
        "token",
    );
}

#[test]
fn a_forgotten_memory_is_in_no_file_while_the_server_still_runs() {
    let project = Project::new();
    project.enrol();
    let mut agent = project.client();
    let first = "Zanzibarq lives at nine Quixotz street in the old town";
    let second = format!("Zanzibarq moved. {}", "Xylophonq ".repeat(2_000));
    let payload = json!({"provenance": "Wombatz said so", "topic": "Wombatz"});
    agent.memory(json!({"mode": "remember", "content": first, "payload": payload}));
    let id = agent.remember(first);
    agent.memory(json!({"mode": "metabolize"}));
    (0..30).for_each(|n| drop(agent.remember(&format!("Note {n}: {}", "filler ".repeat(50)))));
    agent.memory(revision(&id, &second));
    project.assize(&["stop", "-n", "at nine QUIXOTZ street in the"]).passed();
    project.type_in(&["resume"], &[PASSPHRASE]).passed();

    let asked = agent.memory(json!({"mode": "forget", "memory_id": id, "human_approval": true}));
    assert_eq!(agent.recall("Zanzibarq").first(), Some(&second));
    assert!(holding(&project.store, b"Zanzibarq").len() > 1);
    project.approve(&text(&asked["hold_id"])).says("cannot reach the quote that is sealed in stop");

    let export = project.assize(&["export"]).passed().stdout;
    for word in ["anzibarq", "uixotz street in the old", "ylophonq", "ombatz"] {
        assert_eq!(holding(&project.store, word.as_bytes()), [] as [PathBuf; 0], "{word}");
        assert!(!export.contains(word));
    }
    assert!(!agent.recall("Zanzibarq").concat().contains("Zanzibarq"));
    assert_eq!(agent.on("forget", &id)["status"], "forgotten");
    assert_eq!(agent.on("inspect", &id)["content"], "");
    agent.refused(revision(&id, "Back again."), "forgotten");
    assert_eq!(agent.memory(json!({"mode": "audit"}))["tiers"], json!({"L3": 30}));
    assert_eq!(project.json(&["holds"])["holds"], json!([]));
    project.assize(&["replay"]).passed();
    project.feed(&["replay", "-", "--key", &project.key()], export).passed();
}

#[test]
#[ignore = "needs the model"]
fn a_memory_is_found_by_its_meaning_and_its_vector_goes_with_it() {
    let project = Project::new();
    project.enrol();
    let mut agent = project.client();
    let ids = ["Invoices are due monthly.", "My puppy fears thunder.", "Use tabs in makefiles."]
        .map(|content| agent.remember(content));
    assert_eq!(agent.recall("which pet is scared of storms")[0], "My puppy fears thunder.");
    // A row holds the id, and then the vector.
    let id: assize_record::Hash = ids[1].parse().unwrap();
    let index = fs::read(project.store.join("memory/index.db")).unwrap();
    let rows = index.windows(96).filter_map(|run| run.strip_prefix(&id.0));
    let vector = rows.max_by_key(|bytes| std::collections::BTreeSet::from_iter(*bytes).len());
    project.approve(&text(&agent.on("forget", &ids[1])["hold_id"]));
    assert!(holding(&project.store, &vector.unwrap()[..24]).is_empty());
}

#[test]
fn an_operator_erases_an_entrys_attachments() {
    let project = Project::new();
    project.enrol();
    project.run("printf 'Plati%s' pusq");
    let receipt = text(&project.json(&["log"])["entries"][0]["id"]);
    assert_eq!(project.verdict(&format!("assize erase {receipt}")), "VOID");
    project.assize(&["erase", &receipt]).refused("only a person");
    project.type_in(&["erase", &receipt], &["not the passphrase"]).refused("passphrase");
    project.type_in(&["erase", &receipt], &[PASSPHRASE, ""]).refused("nothing was signed");
    project.assize(&["show", &receipt]).says("Platipusq");
    for erased in ["Erased 2 attachments", "Erased 0"] {
        project.type_in(&["erase", &receipt], &[PASSPHRASE, "y"]).passed().says(erased);
    }
    assert!(holding(&project.store, b"Platipusq").is_empty());
    project.assize(&["show", &receipt]).passed();
    project.assize(&["replay"]).passed();
    let signature = text(&project.json(&["log"])["entries"][0]["id"]);
    project.assize(&["erase", &signature]).refused("no attachment");

    let secret = format!("ghp_{}", "aB3".repeat(12));
    project.write("notes.txt", "The only copy.\n");
    let hold = project.hold(&format!("rm notes.txt; echo {secret}"));
    assert!(!holding(&project.store, secret.as_bytes()).is_empty());
    project.type_in(&["erase", &hold], &[PASSPHRASE, "y"]).passed();
    assert!(holding(&project.store, secret.as_bytes()).is_empty());
}
