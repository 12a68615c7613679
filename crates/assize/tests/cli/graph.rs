//! The argument graph, and actions that rest on it.

use assize_ledger::Ledger;
use assize_record::Ground;
use serde_json::{Value, json};

use crate::made_up::{self, examination};
use crate::project::{PASSPHRASE, Project, Ran, text};
use crate::reason::{completion, framing, informed, with};

const AUDIT: &str = "An audit counted 41 queries on the orders_old table in the last 30 days.";

impl Project {
    pub fn make_up(&self, operand: &str, examinations: &[Value], relies_on: &[String]) -> String {
        let mut ledger = Ledger::open(&self.store).unwrap();
        ledger
            .write(|tx| made_up::append(tx, operand, examinations, relies_on))
            .unwrap()
            .to_string()
    }

    fn bring_down(&self, claim: &str) -> String {
        self.make_up("audited queries", &[examination(claim, "CONTRADICTED")], &[])
    }

    /// A whole turn of an agent, whose completion has `cited` in its list `field`. With `by_audit`,
    /// it goes by the audit and not by the report.
    fn reason_as(&self, token: &str, by_audit: bool, field: &str, cited: &[Value]) -> (Value, Ran) {
        self.write("../act.json", framing().to_string());
        let turn =
            self.assize_as(token, &["act", "frame", "../act.json", "--json"]).passed().json();
        let mut done = with(completion(&turn), field, json!(cited));
        if by_audit {
            let mut signals = turn["signals"].as_array().unwrap().iter();
            let signal = signals.find(|it| it["sub_question"] == "q1" && it["text"] == AUDIT);
            done["findings"][0] = json!({"sub_question": "q1", "signal": signal.unwrap()["id"], "quote": AUDIT, "observed": 41, "holds": false});
            done["judgment"] = json!({"holds": false, "conjunction_prose": "It is still read."});
            done["outcome"]["answer"] = json!("No.");
        }
        self.write("../act.json", done.to_string());
        let submit = ["act", "submit", &text(&turn["turn"]), "../act.json", "--json"];
        let submitted = self.assize_as(token, &submit);
        (turn, submitted)
    }

    pub fn standing(&self, act: &str) -> String {
        text(&self.json(&["show", act])["standing"])
    }
}

fn ids(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| text(&item["id"])).collect()
}

#[test]
#[ignore = "needs the model"]
fn an_action_is_undone_when_its_claim_falls_and_the_claim_comes_back() {
    let project = informed();
    project.enrol();
    let [scout, auditor] = ["scout", "auditor"].map(|name| project.commission(name));
    project.write("notes/audit.txt", AUDIT);
    project.assize(&["ingest", "notes"]).passed();
    let commit = |token: &str, examinations: &[Value]| {
        let (turn, submitted) =
            project.reason_as(token, token == auditor, "/examinations", examinations);
        (turn, text(&submitted.passed().json()["id"]))
    };
    let (_, first) = commit(&scout, &[]);
    let claim = format!("{first}#q1");
    let ran = project
        .assize_as(&scout, &["run", "--json", "--because", &Ground::short(&first), "rm README.md"]);
    let action = text(&ran.passed().json()["id"]);
    project.assize(&["why", "README.md"]).passed().says("| is 2 days old").says("report.md");

    let (turn, second) = commit(&auditor, &[examination(&claim, "CONTRADICTED")]);
    assert_eq!(ids(&turn["priors"]), [&*first]);
    assert_eq!(turn["priors"][0]["ranking"]["contestation"], 500);
    assert!(text(&project.json(&["show", &second])["attachments"]["priors"]).contains("authority"));
    assert_eq!(project.standing(&first), "defeated");
    project.assize(&["status"]).says(&format!("assize impact {}#q1", Ground::short(&first)));
    project.assize(&["run", "--because", &first, "touch a"]).refused("SABAR");
    project.assize(&["agent", "list"]).says("scout  Brier 0.810 over 1");
    let (turn, refused) = project.reason_as(&scout, true, "/relies_on", &[json!(claim)]);
    refused.refused("relies-on-fallen");
    assert_eq!([ids(&turn["priors"]), ids(&turn["thread"])].concat(), [&*second]);

    assert_eq!(ids(&project.json(&["impact", &claim])["actions"]), [&*action]);
    project.assize(&["undo", &action]).passed();
    assert_eq!(project.read("README.md"), "A project.\n");
    assert_eq!(project.json(&["impact", &first])["actions"][0]["undone"], true);

    commit(
        &scout,
        &[examination(&format!("{second}#q1"), "SOURCE_WITHDRAWN")].map(|withdrawn| {
            with(withdrawn, "/residual_doubt", json!({"operand": "audits", "op": ">", "value": 0}))
        }),
    );
    assert_eq!([&first, &second].map(|act| project.standing(act)), ["reinstated", "defeated"]);
    project.assize(&["run", "--because", &first, "rm README.md"]).passed();
    project.write("draft", "The only copy.");
    project.approve(&text(&project.json(&["run", "--because", &first, "rm draft"])["hold_id"]));
    project.run("rm draft");

    let own_only = "[[rule]]\nid = 'own-claims'\nfloor = 'F6'\nverdict = 'SABAR'\nverbs = ['defeat']\n\
        when = 'context.agent != context.author'\nfact = '{by} may not defeat {target}.'\n\
        next = 'Ask.'\nfires = [{author = 'a'}]\nspares = [{}]\n";
    project.write("../draft.toml", project.assize(&["policy", "show"]).stdout + own_only);
    let changed = project.json(&["replay", "--policy", "../draft.toml"]);
    assert_eq!(changed["mismatches"].as_array().unwrap().len(), 2);
    project.type_in(&["policy", "set", "../draft.toml"], &[PASSPHRASE]).passed();
    let defeat = [examination(&claim, "CONTRADICTED")];
    project.reason_as(&auditor, true, "/examinations", &defeat).1.refused("auditor may not defeat");
    project.assize(&["replay"]).passed();
}

#[test]
fn why_and_impact_join_an_action_to_the_acts_that_it_rests_on() {
    let project = Project::new();
    project.run("touch plain");
    project.assize(&["why", "plain"]).passed().says("cites no act");
    project.assize(&["status"]).passed();
    assert!(!project.store.join("graph").exists());

    project.enrol();
    let base = project.make_up("queries", &[], &[]);
    let claim = format!("{base}#q1");
    let top = project.make_up("owners", &[], std::slice::from_ref(&claim));
    project.write("draft", "the only copy");
    let held = project.json(&["run", "--because", &top, "rm draft"]);
    project.approve(&text(&held["hold_id"])).says("which is supported").says(&Ground::short(&top));
    let action = text(&project.run("rm draft")["id"]);
    project.assize(&["run", "--because", &format!("{base}#q2"), "touch b"]).passed();
    project.assize(&["why", "draft"]).says("ada approves").says(&Ground::short(&base));
    assert_eq!(project.json(&["why", "draft"])["action"]["id"], action);

    project.bring_down(&claim);
    assert_eq!(ids(&project.json(&["impact", &claim])["actions"]), [action]);
    assert_eq!(project.json(&["show", &top])["undermined"], true);
    project.assize(&["run", "--json", "--because", &top, "touch c"]).refused("fallen-claim");
}

#[test]
fn a_provenance_that_is_an_object_cites_its_acts() {
    let project = Project::new();
    let (act, mut agent) = (project.make_up("queries", &[], &[]), project.client());
    let payload = json!({"provenance": {"act": act}});
    let kept = agent.memory(json!({"mode": "remember", "content": "Unread.", "payload": payload}));
    project.bring_down(&format!("{act}#q1"));
    let found = agent.memory(json!({"query": "unread", "tier": "l3"}));
    assert_eq!(found["fallen"], json!([kept["memory_id"]]));
}

#[test]
#[ignore = "needs the model"]
fn an_act_that_stands_does_not_repeat_a_claim_that_fell() {
    let project = informed();
    let turn = project.frame(&with(framing(), "/logic/rollup", json!("ANY")));
    let prose = text(&completion(&turn)["judgment"]["conjunction_prose"]);
    let act = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    let claim = format!("{act}#q1");
    let question = "Is the orders_old table safe to drop?";
    let resting = project.make_up(question, &[], std::slice::from_ref(&claim));
    project.assize(&["recall", "orders_old"]).says(&prose);

    project.bring_down(&claim);
    let recalled = project.assize(&["recall", "orders_old"]).says("q2: How old").stdout;
    assert!(!recalled.contains(&prose) && !recalled.contains("q1: "), "{recalled}");
    let priors = project.frame(&framing())["priors"].take();
    for id in [act, resting] {
        let prior = priors.as_array().unwrap().iter().find(|prior| prior["id"] == id);
        assert_eq!(prior.unwrap()["conjunction_prose"], "");
    }
}

#[test]
fn the_manuals_policy_requires_a_standing_act() {
    let project = Project::new();
    let manual =
        include_str!("../../../../docs/concepts/graph.md").split("```toml\n").nth(1).unwrap();
    project.write(".assize/policy.toml", manual.split("```").next().unwrap());
    project.assize(&["policy", "test"]).passed();
    let (act, command) = (project.make_up("queries", &[], &[]), "touch migrations/2.sql");
    assert_eq!(project.verdict(command), "SABAR");
    project.assize(&["check", "--because", &act, command]).passed();
}

#[test]
fn an_agents_text_is_never_a_diagrams_syntax() {
    let project = Project::new();
    let act = project.make_up("a\\\"] --> b[\"<b>\n%%{x}`", &[], &[]);
    project.bring_down(&format!("{act}#q1"));
    let draw = |format| project.assize(&["graph", "--format", format]).passed();
    let dot = draw("dot").says(r#"a\\\"] --> b[\"<b>"#).says("q1 CONTRADICTED by q1").stdout;
    let mermaid = draw("mermaid").says("a#92;#34;#93; --#62; b#91;#34;#60;b#62;").stdout;
    assert_eq!([dot.lines().count(), mermaid.lines().count()], [6, 5]);
}

#[test]
fn an_unused_verdict_lapses_and_its_confidence_is_scored() {
    let project = Project::new();
    project.enrol();
    let (token, act) = (project.commission("scout"), project.make_up("queries", &[], &[]));
    let (mut agent, claim) = (project.client_as(&token), format!("{act}#q1"));
    let evidence = json!(["a note", "abcdef123456", {"claim": Ground::short(&claim)}]);
    let proposal = json!({"candidate": "touch a", "evidence": evidence, "actor_B": 0.5});
    let verdict = agent.call("arif_judge", proposal.clone()).unwrap()["seal_verdict_id"].take();
    let memory =
        json!({"mode": "remember", "content": "Unread.", "payload": {"relies_on": [claim]}});
    let memory = text(&agent.memory(memory)["memory_id"]);
    assert_eq!(ids(&project.json(&["why", &memory])["acts"]), [&*act]);

    let audit = project.bring_down(&claim);
    let impact = project.json(&["impact", &act]);
    assert_eq!(
        (&impact["unused_verdicts"], ids(&impact["memories"])),
        (&json!([verdict]), vec![memory])
    );
    let refused =
        agent.call("arif_forge", json!({"seal_verdict_id": verdict, "manifest": "@judged"}));
    assert!(refused.unwrap_err().contains("now give SABAR") && !project.has("a"));
    assert_eq!(agent.call("arif_judge", proposal).unwrap()["verdict"], "SABAR");
    project.assize(&["agent", "list"]).says("scout  Brier 0.250 over 1");
    let scores = project.json(&["agent", "list"]);
    project.assize(&["graph", "--rebuild"]).passed();
    assert_eq!(project.json(&["agent", "list"]), scores);
    project.bring_down(&format!("{audit}#q1"));
    let reinstated = project.assize(&["agent", "list"]).says("maker  Brier 0.56");
    assert!(!reinstated.stdout.contains("scout  Brier"), "{reinstated:?}");

    project.assize(&["agent", "revoke", "scout"]).passed();
    assert!(agent.call("arif_judge", json!({"candidate": "ls"})).unwrap_err().contains("revoked"));
}
