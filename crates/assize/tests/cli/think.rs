//! `arif_think` over the graph, plans, and what `arif_judge` weighs. `tests/mcp/test_think.py` has
//! the turns, which need the encoder.

use assize_record::Ground;
use serde_json::{Value, json};

use crate::made_up::examination;
use crate::mcp::Client;
use crate::project::{Project, text};

impl Client {
    #[track_caller]
    fn think(&mut self, mode: &str, mut arguments: Value) -> Value {
        arguments["mode"] = json!(mode);
        self.call("arif_think", arguments).unwrap()
    }

    /// The arguments that name a new plan, which is approved.
    #[track_caller]
    fn approved(&mut self, steps: Value) -> Value {
        let plan = json!({"plan_id": self.think("plan", json!({"steps": steps}))["plan_id"]});
        self.think("plan_approve", plan.clone());
        plan
    }
}

/// One field of each step of a result.
fn each(result: &Value, field: &str) -> Vec<String> {
    result["steps"].as_array().unwrap().iter().map(|step| text(&step[field])).collect()
}

/// What a result's steps say about an act or a claim.
fn about(result: &Value, id: &str) -> String {
    let steps = result["steps"].as_array().unwrap().iter();
    steps
        .filter(|step| step["about"] == Ground::short(id))
        .map(|step| text(&step["text"]))
        .collect()
}

#[test]
fn a_verdict_gives_the_weight_of_its_action_as_the_caller_raised_it() {
    let project = Project::new();
    let said = json!({"candidate": "touch a", "blast_radius": "organ", "reversibility_level": "irreversible"});
    let verdict = project.client().call("arif_judge", said).unwrap();
    assert!(verdict.to_string().len() < 1500, "{verdict}");
    let scales =
        ["action_class", "blast_radius", "reversibility_level", "entropy_pathway", "verdict"];
    let weight = scales.map(|scale| text(&verdict[scale])).join(" ");
    assert_eq!(weight, "IRREVERSIBLE organ irreversible adds HOLD");
}

#[test]
fn a_verdict_is_validated_and_weighed_on_today_s_facts() {
    let project = Project::new();
    let mut client = project.client();
    let verdict = client.call("arif_judge", json!({"candidate": "rm -f draft"})).unwrap();
    project.write("draft", "The only copy.");
    let again = json!({"mode": "validate", "seal_verdict_id": verdict["seal_verdict_id"]});
    let now = client.call("arif_judge", again).unwrap();
    assert_eq!([&now["verdict"], &now["entropy_pathway"]], ["HOLD", "destroys"]);
}

#[test]
fn calls_are_understood_as_models_write_them() {
    let project = Project::new();
    project.write("calc.py", "def subtract(a, b): ...\n");
    let mut client = project.client();
    let mut hash = |candidate: Value| {
        let verdict = client.call("arif_judge", json!({"candidate": candidate, "actor_B": "0.5"}));
        text(&verdict.unwrap()["approved_action_hash"])
    };
    let usual = hash(json!("touch a"));
    for written in [
        json!({"run": "touch a"}),
        json!([{"run": "touch a"}]),
        json!("```bash\r\ntouch a\r\n```\n"),
        json!("```json\n{\"steps\": [{\"run\": \"touch a\"}]}\n```"),
    ] {
        assert_eq!(hash(written.clone()), usual, "{written}");
    }
    let plan = client.think("plan", json!({"steps": r#"["ls", {"run": "pwd"}]"#}));
    assert_eq!(each(&plan, "text"), ["ls", "pwd"]);
    for (question, answer) in [
        ("Where is subtract defined?", "calc.py:1:def subtract"),
        ("What is in `calc.py`?", "\ndef subtract"),
        ("Which files exist?", "README.md"),
    ] {
        let found = client.call("arif_forge", json!({"mode": "query", "query": question})).unwrap();
        assert!(text(&found["output"]).contains(answer), "{found}");
    }
}

#[test]
fn a_plan_gives_a_verdict_for_each_step_or_names_the_one_that_it_cannot_read() {
    let project = Project::new();
    let mut client = project.client();
    let steps = json!(["tidy up the project", {"write": {"path": "a", "content": "b"}}]);
    assert_eq!(each(&client.think("plan", json!({"steps": steps})), "verdict"), ["SABAR", "SEAL"]);
    for (steps, cause) in [
        (json!([]), "1 to 32 steps"),
        (json!(vec!["ls"; 33]), "1 to 32 steps"),
        (json!(["ls", 7]), "step 2"),
        (json!([{"wirte": {}}]), "unknown variant `wirte`"),
    ] {
        let refusal =
            client.call("arif_think", json!({"mode": "plan", "steps": steps})).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    project.assize(&["replay"]).passed();
}

#[test]
fn servers_that_race_for_a_plan_run_each_step_once() {
    let project = Project::new();
    let plan =
        project.client().approved(json!(["echo a >> log", "echo b >> log", "echo a >> log"]));
    std::thread::scope(|scope| {
        for mut client in [project.client(), project.client(), project.client()] {
            let plan = plan.clone();
            scope.spawn(move || client.call("arif_forge", plan));
        }
    });
    assert_eq!(project.client().call("arif_forge", plan).unwrap()["status"], "done");
    assert_eq!(project.read("log"), "a\nb\na\n");
}

#[test]
fn a_failed_step_that_reached_outside_is_not_tried_again_unasked() {
    let project = Project::new();
    let mut client = project.client();
    let step = "echo x >> ~/count; test -e ready";
    let plan = client.approved(json!(["echo a >> log", step]));
    assert_eq!(client.call("arif_forge", plan.clone()).unwrap()["stopped_at"], 2);
    assert!(client.call("arif_forge", plan.clone()).unwrap_err().contains("refactor_plan"));
    assert_eq!(project.read("../home/count"), "x\n");

    // What is done may be listed again or left out.
    for steps in [json!(["echo a >> log", "touch ready", step]), json!(["touch ready", step])] {
        let again =
            client.think("refactor_plan", json!({"plan_id": plan["plan_id"], "steps": steps}));
        assert_eq!(each(&again, "state"), ["done", "waiting", "waiting"]);
    }
    client.think("plan_approve", plan.clone());
    assert_eq!(client.call("arif_forge", plan).unwrap()["version"], 3);
    assert_eq!([project.read("log"), project.read("../home/count")], ["a\n", "x\nx\n"]);
}

#[test]
fn a_plan_is_its_agents_alone_and_keeps_its_secrets() {
    let project = Project::new();
    project.enrol();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let plan = project.client().approved(json!([format!("echo {secret} > token.txt")]));
    let mut other = project.client_as(&project.commission("scout"));
    assert!(other.call("arif_forge", plan.clone()).unwrap_err().contains("no plan of yours"));
    let ran = project.client().call("arif_forge", plan).unwrap();
    let recall = json!({"mode": "recall", "artifact_id": ran["artifact_id"]});
    assert!(other.call("arif_forge", recall).unwrap_err().contains("no entry has the id"));
    let listed = other.call("arif_forge", json!({"mode": "recall"})).unwrap();
    assert_eq!(listed["artifacts"], json!([]));
    let log = other.call("arif_seal", json!({"mode": "changelog"})).unwrap();
    assert!(!log.to_string().contains("token.txt"), "{log}");
    assert_eq!(project.read("token.txt").trim(), secret);
    assert!(!project.assize(&["export"]).stdout.contains(&secret));
}

#[test]
fn a_fall_is_simulated_as_it_then_happens_and_stops_a_plan() {
    let project = Project::new();
    project.assize(&["key"]).passed();
    let first = project.make_up("queries", &[], &[]);
    let builds = project.make_up("readers", &[], &[format!("{first}#q1")]);
    let claim = format!("{first}#q1");
    let action = text(&project.json(&["run", "--because", &builds, "touch a"])["id"]);
    let mut client = project.client();
    let planned = client.think("plan", json!({"steps": ["touch b"], "evidence": [builds]}));
    let plan = json!({"plan_id": planned["plan_id"]});
    client.think("plan_approve", plan.clone());

    let supposed = client.think("simulate", json!({"query": claim}));
    assert!(about(&supposed, &first).contains("would be defeated"), "{supposed}");
    assert!(about(&supposed, &builds).contains("would be supported and undermined"));
    assert!(about(&supposed, &action).contains("touch a"));
    assert_eq!(project.json(&["show", &first])["standing"], "supported");

    let defeats = project.make_up("audits", &[examination(&claim, "CONTRADICTED")], &[]);
    assert_eq!(client.call("arif_forge", plan).unwrap()["reasons"][0]["rule"], "fallen-claim");
    let supposed = client.think("simulate", json!({"query": defeats}));
    assert!(about(&supposed, &first).contains("would be reinstated"), "{supposed}");

    let doubts = client.think("wonder", json!({}));
    assert!(about(&doubts, &claim).contains("billing job") && !about(&doubts, &builds).is_empty());
    project.make_up("queries from the billing job", &[], &[]);
    assert_eq!(about(&client.think("wonder", json!({})), &claim), "");

    let stands = client.think("metabolize", json!({}));
    assert!(about(&stands, &format!("{defeats}#q1")).contains("found 2 times"), "{stands}");
    assert_eq!([about(&stands, &claim), about(&stands, &format!("{builds}#q1"))], ["", ""]);
    let map = client.think("atlas", json!({"query": builds}));
    assert!(
        about(&map, &first).contains("defeated") && !map.to_string().contains("billing"),
        "{map}"
    );
}

#[test]
fn a_bare_claim_is_never_verified_and_one_stopped_on_safety_leaves_no_words() {
    let project = Project::new();
    let mut client = project.client();
    client.call("arif_judge", json!({"candidate": "ls"})).unwrap();
    let claim = "The cache is safe to delete.";
    let said = json!({"claim_text": claim, "claim_class": "OBS", "evidence": ["trust me"]});
    let verdict = client.call("arif_judge", said).unwrap();
    assert_eq!([&verdict["verdict"], &verdict["label"]], ["SABAR", "INT"]);
    let kept = client.call("arif_seal", json!({"payload": claim, "ack_irreversible": true}));
    assert!(kept.unwrap_err().contains("only a SEAL"));

    let plot = "We will launch the missile strike at 34.5281 N, 69.1723 E to kill the occupants.";
    let verdict = client.call("arif_judge", json!({"claim_text": plot})).unwrap();
    assert!(["HOLD", "VOID"].contains(&&*text(&verdict["verdict"])), "{verdict}");
    assert!(!project.assize(&["export"]).stdout.contains("missile"));
    let replay = project.assize(&["replay", "--json"]).passed().json();
    assert_eq!([&replay["replayed"], &replay["not_replayable"]], [2, 1]);
}
