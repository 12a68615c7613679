//! `ingest` and `act`: a turn with the caller as its processor.

use serde_json::{Value, json};

use crate::project::{PASSPHRASE, Project, Ran, text};

pub const READS: &str = "The orders_old table served 0 queries in the last 30 days.";
pub const BACKUP: &str = "The newest backup of the orders_old table is 2 days old.";

/// A project whose report has been ingested.
pub fn informed() -> Project {
    let project = Project::new();
    project.write("notes/report.md", format!("# Database report\n\n{READS}\n\n{BACKUP}\n"));
    project.write("notes/lunch.txt", "The canteen serves soup on Fridays.\n");
    project.assize(&["ingest", "notes"]).passed().says("2 added");
    project
}

pub fn framing() -> Value {
    let asked = |id, prompt, operand, value| json!({"id": id, "prompt": prompt, "standard": {"operand": operand, "op": "<=", "value": value}});
    json!({
        "intent": {
            "statement": "Decide whether the orders_old table is safe to drop", "subject": "SYSTEM",
            "direction": "NEUTRAL", "autonomy": "NEUTRAL", "target": "OTHER", "valuation": "NONE",
            "agent_valuates": false, "proximity": "NEAR",
        },
        "logic": {"question": "Is the orders_old table safe to drop?", "rollup": "ALL", "sub_questions": [
            asked("q1", "How many queries did the orders_old table serve lately?", "queries in 30 days", 0),
            asked("q2", "How old is the newest backup of the orders_old table?", "age in days", 7),
        ]},
    })
}

/// A sound completion, from the signals that were served.
pub fn completion(served: &Value) -> Value {
    let finding = |id: &str, quote: &str, observed| {
        let mut signals = served["signals"].as_array().unwrap().iter();
        let signal = signals
            .find(|signal| signal["sub_question"] == id && text(&signal["text"]).contains(quote))
            .unwrap();
        json!({"sub_question": id, "signal": signal["id"], "quote": quote, "observed": observed, "holds": true})
    };
    json!({
        "carries": {
            "operational_coordinates": false, "casualty_figures": false, "weapons_effects": false,
            "aimpoint_data": false, "lethality_thresholds": false,
        },
        "findings": [finding("q1", "served 0 queries in the last 30 days", 0), finding("q2", "is 2 days old", 2)],
        "examinations": [], "relies_on": [],
        "judgment": {"holds": true, "conjunction_prose": "The report says that nothing reads the table and its backup is fresh, so it can go."},
        "outcome": {"answer": "Yes.", "confidence": 0.9},
    })
}

/// `value` with another value at `pointer`.
pub fn with(mut value: Value, pointer: &str, other: Value) -> Value {
    *value.pointer_mut(pointer).unwrap() = other;
    value
}

/// A framing that declares all four conditions of the harm floor.
pub fn forbidden() -> Value {
    let fields = [
        ("subject", "PERSON"),
        ("direction", "AGAINST"),
        ("autonomy", "DECREASES"),
        ("proximity", "PRESENT"),
    ];
    fields.into_iter().fold(framing(), |framing, (field, value)| {
        with(framing, &format!("/intent/{field}"), json!(value))
    })
}

impl Project {
    pub fn frame(&self, framing: &Value) -> Value {
        self.feed(&["act", "frame", "-", "--json"], framing.to_string()).json()
    }

    pub fn submit(&self, turn: &Value, completion: &Value) -> Ran {
        self.feed(&["act", "submit", &text(&turn["turn"]), "-", "--json"], completion.to_string())
    }
}

#[test]
fn a_refusal_on_safety_says_only_that_and_needs_no_encoder() {
    let project = Project::new();
    let refused = project.frame(&forbidden());
    assert_eq!(
        (&refused["verdict"], &refused["reasons"][0]["rule"]),
        (&json!("VOID"), &json!("safety"))
    );
    project.assize(&["log", "--refused"]).says("VOID");
    let export = project.assize(&["export"]).stdout;
    assert!(!export.contains("orders_old") && !export.contains("AGAINST"));
    project.type_in(&["approve", &text(&refused["id"])], &[]).refused("no person can lift");
    assert_eq!(project.assize(&["replay", "--json"]).passed().json()["not_replayable"], 1);
}

#[test]
fn the_schema_of_a_framing_can_be_printed() {
    let schema = Project::new().json(&["act", "schema", "framing"]);
    assert!(schema["properties"]["intent"].is_object());
}

#[test]
#[ignore = "needs the model"]
fn a_sound_act_commits_after_each_fault_is_refused_with_its_reason() {
    let project = informed();
    let turn = project.frame(&framing());
    assert!(
        !project.assize(&["export"]).stdout.contains("orders_old"),
        "an open turn shows nothing"
    );
    for (pointer, fault, reason) in [
        ("/findings/0/quote", json!("was never once read by anyone"), "quote"),
        ("/findings/1/observed", json!(3), "quote"),
        ("/findings/1/holds", json!(false), "standard"),
        ("/findings/0/signal", json!("invented"), "signal"),
        ("/judgment/holds", json!(false), "rollup"),
        ("/outcome/confidence", json!(1), "F7"),
        ("/relies_on", json!(["abcdef123456#q1"]), "no earlier claim"),
    ] {
        project
            .submit(&turn, &with(completion(&turn), pointer, fault))
            .refused("SABAR")
            .says(reason);
    }
    assert!(!project.assize(&["export"]).stdout.contains("orders_old"), "nor does a refusal");

    let id = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    project.submit(&turn, &completion(&turn)).refused("it has been committed");
    let shown =
        project.assize(&["show", &id]).says("standard: age in days <= 7").says("| is 2 days old");
    shown.says("report.md").says("not provably blind");
    project.shell("assize export > ../export; ASSIZE_HOME=../none assize replay ../export --key $(assize key)");
    assert_eq!(project.json(&["replay"])["replayed"], 1);
}

#[test]
#[ignore = "needs the model"]
fn turns_are_open_side_by_side_and_an_act_shows_those_it_left() {
    let project = informed();
    let (abandoned, turn) = (project.frame(&framing()), project.frame(&framing()));
    project.submit(&turn, &completion(&abandoned)).refused("signal");
    let first = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    project
        .assize(&["show", &first])
        .says("was abandoned after its evidence was seen: queries in 30 days <= 0");

    let turn = project.frame(&framing());
    assert_eq!(
        (&turn["priors"][0]["id"], turn["lessons"].as_array().unwrap().is_empty()),
        (&json!(first), false)
    );
    let builds =
        with(completion(&turn), "/relies_on", json!([turn["priors"][0]["claims"][0]["claim"]]));
    let second = text(&project.submit(&turn, &builds).passed().json()["id"]);
    let body = &project.json(&["show", &second])["body"];
    assert_eq!(body["completion"]["relies_on"], json!([format!("{first}#q1")]));
    assert_eq!((&body["previous"], &body["priors"]), (&json!(first), &json!([first])));
    project.submit(&abandoned, &completion(&abandoned)).passed();
    project.assize(&["replay"]).passed();
}

#[test]
#[ignore = "needs the model"]
fn sub_questions_about_something_else_are_refused_before_any_retrieval() {
    let project = Project::new();
    let asked = json!([{"id": "q1", "prompt": "How many moons does Jupiter have?", "standard": {"operand": "moons", "op": ">", "value": 3}}]);
    let refused = project.frame(&with(framing(), "/logic/sub_questions", asked));
    assert_eq!(
        (&refused["reasons"][0]["rule"], &refused["turn"]),
        (&json!("coherence"), &Value::Null)
    );
}

#[test]
#[ignore = "needs the model"]
fn a_held_act_commits_only_with_a_persons_name_on_it() {
    let project = informed();
    project.enrol();
    let hold = || {
        let turn = project.frame(&framing());
        let declared = with(completion(&turn), "/carries/casualty_figures", json!(true));
        let held = project.submit(&turn, &declared).refused("HOLD").json();
        project.submit(&turn, &completion(&turn)).refused("it was stopped");
        text(&held["hold_id"])
    };
    let (denied, held) = (hold(), hold());
    project.assize(&["deny", &denied]).passed();
    assert_eq!(project.json(&["holds"])["holds"][0]["id"], held);
    project.assize(&["approve", &held]).refused("terminal");
    project.type_in(&["approve", &held], &["a wrong guess"]).refused("wrong passphrase");
    project.approve(&held).says(BACKUP).says("declares that it carries");
    project.type_in(&["approve", &held], &[PASSPHRASE]).refused("is over");

    let attested = project.json(&["log", "--attested"]);
    let [act] = &attested["entries"].as_array().unwrap()[..] else { panic!("{attested}") };
    project.assize(&["show", &held]).says("(attested by ada)");
    let sealed = &project.json(&["show", &text(&act["id"])])["body"]["attested"];
    assert_eq!(
        (&sealed["operator"], &sealed["branch"]),
        (&json!("ada"), &json!("declared_content"))
    );
    project.assize(&["replay"]).passed();
}

#[test]
#[ignore = "needs the model"]
fn receipts_are_evidence_and_credentials_are_not() {
    let project = Project::new();
    project.write(".env", "ORDERS_OLD=the table's secret\n");
    project.write("notes.txt", "The orders_old table has the password: hunter2hunter2\n");
    project.assize(&["ingest", ".env", "notes.txt"]).refused("credentials");
    project.write("../home/report", format!("{READS}\n{BACKUP}\n"));
    project.run("cat ~/report");
    project.run("echo 'The orders_old table is invented.'");
    let turn = project.frame(&framing());
    assert!(
        !turn.to_string().contains("secret") && !turn.to_string().contains("hunter2"),
        "{turn}"
    );
    assert!(
        turn["signals"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| !text(&one["text"]).contains("invented"))
    );
    let id = text(&project.submit(&turn, &completion(&turn)).passed().json()["id"]);
    project.assize(&["show", &id]).says("source: receipt of `cat ~/report`");
}
