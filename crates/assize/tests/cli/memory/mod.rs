//! `arif_memory` and `recall`. With no model, recall goes by words alone.

mod privacy;

use std::fs;
use std::path::{Path, PathBuf};

use assize_record::Timestamp;
use serde_json::{Value, json};

use crate::mcp::Client;
use crate::project::{Project, text};
use crate::reason::{completion, framing, informed};

impl Client {
    #[track_caller]
    pub fn memory(&mut self, arguments: Value) -> Value {
        self.call("arif_memory", arguments).unwrap()
    }

    #[track_caller]
    fn refused(&mut self, arguments: Value, words: &str) {
        let refusal = self.call("arif_memory", arguments).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }

    #[track_caller]
    fn remember(&mut self, content: &str) -> String {
        text(&self.memory(json!({"mode": "remember", "content": content}))["memory_id"])
    }

    #[track_caller]
    fn recall(&mut self, query: &str) -> Vec<String> {
        let found = self.memory(json!({"query": query}));
        found["memories"].as_array().unwrap().iter().map(|one| text(&one["content"])).collect()
    }

    #[track_caller]
    fn on(&mut self, mode: &str, id: &str) -> Value {
        self.memory(json!({"mode": mode, "memory_id": id}))
    }

    #[track_caller]
    fn promote(&mut self, id: &str, tier: &str) -> String {
        let asked =
            json!({"mode": "promote", "memory_id": id, "to_tier": tier, "human_approval": true});
        text(&self.memory(asked)["hold_id"])
    }
}

fn revision(id: &str, content: &str) -> Value {
    json!({"mode": "revise", "memory_id": id, "new_content": content})
}

/// The files below `folder` that hold `bytes`.
pub fn holding(folder: &Path, bytes: &[u8]) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let search = |path: PathBuf| match fs::read(&path) {
        Ok(all) => Vec::from_iter(all.windows(bytes.len()).any(|run| run == bytes).then_some(path)),
        Err(_) if path.is_dir() => holding(&path, bytes),
        Err(_) => Vec::new(),
    };
    paths.flat_map(search).collect()
}

#[test]
fn a_memory_is_recalled_with_its_provenance_and_keeps_its_history() {
    let project = Project::new();
    let mut agent = project.client();
    agent.remember("The canteen serves soup on Fridays.");
    let payload = json!({"truth_class": "DERIVED", "provenance": "CI log"});
    let request = json!({"mode": "remember", "content": "Deploys roll back with make undo.", "payload": payload, "idempotency_key": "k", "trace_id": "t"});
    let kept = agent.memory(request.clone());
    assert_eq!(agent.memory(request), kept);
    agent.refused(
        json!({"mode": "remember", "content": "Other.", "idempotency_key": "k"}),
        "another text",
    );
    let (id, expires) = (text(&kept["memory_id"]), text(&kept["expires"]));
    let left = expires.parse::<Timestamp>().unwrap().duration_since(Timestamp::now());
    assert_eq!((&kept["tier"], left.as_hours() / 24), (&json!("L3"), 89));

    let found = project
        .client()
        .memory(json!({"query": "how to roll back a deploy", "payload": {"limit": 1}}));
    let [best] = found["memories"].as_array().unwrap().as_slice() else { panic!("{found}") };
    let said = ["memory_id", "provenance", "standing", "state"].map(|field| text(&best[field]));
    assert_eq!(said, [&id, "CI log", "unexamined", "fresh"]);

    assert_eq!(agent.on("attest", &id)["attested_by"], json!(["local"]));
    assert_eq!(agent.memory(revision(&id, "Deploys roll back with just revert."))["memory_id"], id);
    project.assize(&["recall", "deploys"]).passed().says("just revert");
    assert!(!agent.recall("make undo").concat().contains("make undo"));
    let whole = agent.on("inspect", &id);
    assert_eq!(whole["history"][0]["content"], "Deploys roll back with make undo.");
    assert!(whole["attested_by"].is_null() && whole["history"][2]["event"] == "revised");

    let secret = format!("ghp_{}", "aB3".repeat(12));
    agent.remember(&format!("The bot's token is {secret}"));
    assert!(holding(&project.store, secret.as_bytes()).is_empty());
    agent.refused(json!({"mode": "remember", "content": " "}), "empty");
    agent.refused(json!({"mode": "remember", "content": "x".repeat(70_000)}), "over the limit");
    agent.refused(json!({"query": "soup", "payload": {"limit": 0}}), "limit");
    agent.refused(
        json!({"mode": "remember", "content": "x", "payload": {"relies_on": [id]}}),
        "no act",
    );
    agent.recall("\"soup\" AND (NEAR * ?");
    project.assize(&["stop"]).passed();
    agent.refused(json!({"mode": "remember", "content": "More."}), "stopped");
}

#[test]
fn a_promotion_is_a_hold_that_an_operator_denies_or_approves() {
    let project = Project::new();
    project.enrol();
    let mut agent = project.client();
    agent.refused(json!({"mode": "remember", "content": "x", "tier": "L4"}), "operator");
    let id = agent.remember("Releases need no review.");
    let hold = agent.promote(&id, "L4");
    project.assize(&["holds"]).says("promote memory");
    project.assize(&["approve", &hold]).refused("only a person");
    project.assize(&["deny", &hold, "-n", "untrue"]).passed();
    assert_eq!(
        agent.on("promote", &id),
        json!({"status": "denied", "hold_id": hold, "note": "untrue"})
    );

    agent.memory(revision(&id, "Releases need one review."));
    project.approve(&agent.promote(&id, "L6")).says("Releases need one review.");
    assert_eq!(agent.memory(json!({"mode": "metabolize"})), json!({"expired": 0, "merged": 0}));
    assert_eq!(agent.memory(json!({"mode": "audit"}))["tiers"], json!({"L6": 1}));
    assert_eq!(project.assize(&["replay", "--json"]).passed().json()["signatures"], 3);
}

#[test]
#[ignore = "needs the model"]
fn a_memory_is_not_served_once_its_ground_has_fallen() {
    let project = informed();
    let turn = project.frame(&framing());
    let act = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    let mut agent = project.client();
    let mut rest = |content: &str, payload: Value| {
        let request = json!({"mode": "remember", "content": content, "payload": payload});
        text(&agent.memory(request)["memory_id"])
    };
    let unread = rest(
        "Nothing reads orders_old.",
        json!({"relies_on": [format!("{}#q1", act.split_at(12).0)]}),
    );
    let droppable = rest("orders_old can go.", json!({"provenance": act}));
    rest("orders_old has a fresh backup.", json!({"relies_on": [format!("{act}#q2")]}));
    let found = agent.memory(json!({"query": "orders_old"}))["memories"].take();
    let standings: Vec<_> = found.as_array().unwrap().iter().map(|one| &one["standing"]).collect();
    assert_eq!(standings, ["supported"; 4]);

    let quote = "served 41 queries in the last 30 days";
    project.write("notes/billing.md", format!("The orders_old table {quote}, all from billing.\n"));
    project.assize(&["ingest", "notes"]).passed();
    let turn = project.frame(&framing());
    let mut signals = turn["signals"].as_array().unwrap().iter();
    let signal =
        signals.find(|one| one["sub_question"] == "q1" && text(&one["text"]).contains(quote));
    let mut defeat = completion(&turn);
    defeat["findings"][0] = json!({"sub_question": "q1", "signal": signal.unwrap()["id"], "quote": quote, "observed": 41, "holds": false});
    defeat["judgment"] = json!({"holds": false, "conjunction_prose": "The billing note says that the table is still read, so it cannot go."});
    defeat["outcome"]["answer"] = json!("No.");
    defeat["examinations"] = json!([{
        "claim": format!("{act}#q1"), "finding": "q1", "basis": "CONTRADICTED",
        "argument": "The billing job read the table 41 times in those 30 days.",
        "residual_doubt": {"operand": "queries from the billing job", "op": "<=", "value": 0},
    }]);
    project.submit(&turn, &defeat).passed();

    let found = agent.memory(json!({"query": "orders_old"}));
    assert_eq!(found["memories"].as_array().unwrap().len(), 2, "{found}");
    for id in [&act, &unread, &droppable] {
        assert!(found["fallen"].as_array().unwrap().contains(&json!(id)));
        assert_eq!(agent.on("inspect", id)["standing"], "defeated");
    }
    project.assize(&["recall", "orders_old", "--tier", "L5"]).says("defeated");
    project.assize(&["impact", &format!("{act}#q1"), "--json"]).says(&unread);
    agent.refused(json!({"mode": "promote", "memory_id": unread}), "no longer stands");
    agent.refused(
        json!({"mode": "remember", "content": "x", "payload": {"provenance": act}}),
        "no longer stands",
    );
    assert_eq!(agent.memory(json!({"mode": "audit"}))["fallen"], json!([droppable, unread]));
}
