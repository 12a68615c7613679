//! `arif_memory` and `recall`. With no model, recall goes by words alone.

mod privacy;

use std::fs;
use std::path::{Path, PathBuf};

use assize_record::Timestamp;
use serde_json::{Value, json};

use crate::mcp::Client;
use crate::project::{PASSPHRASE, Project, text};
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
        self.remember_in("L3", content)
    }

    #[track_caller]
    fn remember_in(&mut self, tier: &str, content: &str) -> String {
        text(
            &self.memory(json!({"mode": "remember", "tier": tier, "content": content}))["memory_id"],
        )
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
fn holding(folder: &Path, bytes: &[u8]) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let search = |path: PathBuf| match fs::read(&path) {
        Ok(all) => Vec::from_iter(all.windows(bytes.len()).any(|run| run == bytes).then_some(path)),
        Err(_) => holding(&path, bytes),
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
fn an_answer_is_found_by_the_question_before_it_in_its_own_session() {
    let project = Project::new();
    let (mut agent, mut other) = (project.client(), project.client());
    agent.remember("Which port does the staging database use?");
    other.remember("It listens on 8080, the port of the blog.");
    agent.remember("It listens on 6543, the port of the pooler.");
    other.remember("It listens on 2525, the port of the mailer.");
    let found = agent.recall("staging database port");
    assert!(found.iter().find(|one| one.contains("listens")).unwrap().contains("6543"));
}

#[test]
fn a_short_fact_comes_before_a_long_neighbour_that_names_a_time() {
    let project = Project::new();
    let mut agent = project.client();
    agent.remember("Backups: nightly.");
    agent.remember("The flaky test is caused by a clock skew, and a restart mends it for a day.");
    agent.remember("Run the linter before each commit, or the build will be red by the morning.");
    assert_eq!(agent.recall("when do nightly backups run")[0], "Backups: nightly.");
}

#[test]
fn each_tier_reaches_as_far_as_it_should() {
    let project = Project::new();
    project.enrol();
    project.shell("git init -q ../other");
    let mut agent = project.client();
    let mut elsewhere = Client::of(project.command("assize").args(["-C", "../other"]));
    let ids = ["L1", "L2", "L3"].map(|tier| agent.remember_in(tier, &format!("Kiwi of {tier}")));
    assert_eq!(agent.recall("kiwi").len(), 3);
    assert_eq!(
        agent.memory(json!({"query": "kiwi", "tier": "l2"}))["memories"][0]["memory_id"],
        ids[1]
    );
    assert_eq!(project.client().recall("kiwi"), ["Kiwi of L3"]);
    assert!(elsewhere.recall("kiwi").is_empty());
    elsewhere.refused(json!({"mode": "inspect", "memory_id": ids[2]}), "no memory");

    project.approve(&agent.promote(&ids[0], "L6")).says("Kiwi of L1");
    assert_eq!(elsewhere.recall("kiwi"), ["Kiwi of L1"]);
    let canon = elsewhere.on("inspect", &ids[0]);
    assert!(canon["expires"].is_null() && canon["truth_class"] == "sealed");
    project.assize(&["replay"]).passed();
}

#[test]
fn nothing_gets_above_l3_or_changes_there_without_an_operator() {
    let project = Project::new();
    project.enrol();
    let mut agent = project.client();
    for (tier, why) in [("L4", "operator"), ("L5", "acts"), ("L6", "operator")] {
        agent.refused(json!({"mode": "remember", "content": "x", "tier": tier}), why);
    }
    agent.refused(
        json!({"mode": "remember", "content": "x", "payload": {"truth_class": "sealed"}}),
        "operator",
    );
    let id = agent.remember("Releases need two reviews.");
    let hold = agent.promote(&id, "L4");
    assert_eq!(agent.promote(&id, "L4"), hold);
    assert_eq!(agent.on("attest", &id)["tier"], "L3");
    project.assize(&["holds"]).says("promote memory");
    project.assize(&["approve", &hold]).refused("only a person");

    agent.memory(revision(&id, "Releases need no review."));
    project.type_in(&["approve", &hold], &[PASSPHRASE]).refused("is over");
    let hold = agent.promote(&id, "L4");
    project.assize(&["deny", &hold, "-n", "untrue"]).passed();
    assert_eq!(
        agent.on("promote", &id),
        json!({"status": "denied", "hold_id": hold, "note": "untrue"})
    );

    agent.memory(revision(&id, "Releases need one review."));
    project.approve(&agent.promote(&id, "L4"));
    assert_eq!(project.json(&["holds"])["holds"], json!([]));
    agent.refused(revision(&id, "Releases need no review."), "an operator signed");
    agent.refused(json!({"mode": "promote", "memory_id": id, "to_tier": "L3"}), "upward");
    agent.remember("Releases need one review.");
    assert_eq!(agent.memory(json!({"mode": "metabolize"}))["merged"], 0);
    assert_eq!(agent.memory(json!({"mode": "audit"}))["tiers"], json!({"L3": 1, "L4": 1}));
    assert_eq!(project.json(&["verify"])["signatures"], 2);
}

#[test]
fn metabolize_ends_what_is_over_and_merges_only_what_says_the_same() {
    let project = Project::new();
    let mut earlier = project.client();
    let passing = earlier.remember_in("L2", "The build is red.");
    earlier.call("arif_seal", json!({"mode": "session_close", "payload": "done"})).unwrap();
    let mut agent = project.client();
    let texts = ["The limit is 5.", "the  limit is 5", "The limit is -5.", "The limit is not 5."];
    let ids = texts.map(|content| agent.remember(content));
    assert_eq!(agent.memory(json!({"mode": "metabolize"})), json!({"expired": 1, "merged": 1}));
    assert_eq!(agent.memory(json!({"mode": "metabolize"})), json!({"expired": 0, "merged": 0}));
    assert_eq!(agent.recall("limit").len(), 3);
    let merged = agent.on("inspect", &ids[0]);
    assert_eq!([&merged["merged_into"], &merged["content"]], [&ids[1], texts[0]]);
    assert_eq!(agent.on("inspect", &passing)["state"], "expired");
}

#[test]
#[ignore = "needs faketime"]
fn the_clock_ends_a_passing_memory_and_makes_a_lasting_one_stale() {
    let project = Project::new();
    let mut agent = project.client();
    let ids = ["L1", "L2", "L3"].map(|tier| agent.remember_in(tier, &format!("Soup in {tier}.")));
    let later = |offset| Client::of(project.command("faketime").args(["-f", offset, "assize"]));
    for (offset, states) in [
        ("+50m", ["fresh", "fresh", "fresh"]),
        ("+70m", ["expired", "fresh", "fresh"]),
        ("+9h", ["expired", "expired", "fresh"]),
        ("+73h", ["expired", "expired", "stale"]),
    ] {
        let mut agent = later(offset);
        assert_eq!(ids.each_ref().map(|id| text(&agent.on("inspect", id)["state"])), states);
    }
    let mut agent = later("+74h");
    assert_eq!(agent.recall("soup"), ["Soup in L3."]);
    assert_eq!(agent.memory(json!({"mode": "metabolize"}))["expired"], 2);
}

#[test]
fn a_mark_or_a_capital_can_make_another_fact() {
    let project = Project::new();
    let mut agent = project.client();
    let pairs = [
        ["Ignore *.log", "Ignore .log"],
        ["git checkout .", "git checkout"],
        ["cd ..", "cd ."],
        ["0 5 * * *", "* * * 0 5"],
        ["git branch -d", "git branch -D"],
        ["-d deletes", "-D deletes"],
        ["100 MB", "100 Mb"],
    ];
    for content in pairs.as_flattened() {
        agent.remember(content);
    }
    assert_eq!(agent.memory(json!({"mode": "metabolize"}))["merged"], 0);
}

#[test]
fn the_index_is_shared_by_many_and_rebuilt_when_lost_or_damaged() {
    let project = Project::new();
    std::thread::scope(|scope| {
        for n in 0..4 {
            let project = &project;
            scope.spawn(move || {
                let mut agent = project.client();
                for word in ["a", "b"].map(|letter| format!("plum{n}{letter}")) {
                    agent.remember(&format!("Fruit {word}"));
                    assert!(agent.recall(&word).concat().contains(&word));
                }
            });
        }
    });
    let (mut agent, index) = (project.client(), project.store.join("memory/index.db"));
    let before = agent.recall("fruit");
    assert_eq!(before.len(), 8);
    let whole = fs::read(&index).unwrap();
    for damaged in [&b"no database"[..], &whole[..whole.len() / 2], &[]] {
        fs::write(&index, damaged).unwrap();
        assert_eq!(agent.recall("fruit"), before);
    }
    fs::remove_dir_all(index.parent().unwrap()).unwrap();
    assert_eq!(agent.recall("fruit"), before);

    let other = Project::new();
    other.client().remember("Fruit of another ledger");
    fs::copy(other.store.join("memory/index.db"), &index).unwrap();
    assert_eq!(agent.recall("fruit"), before);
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
