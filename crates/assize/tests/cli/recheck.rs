//! Claims that stay true: probes, sources that change, and whose evidence it is.

use serde_json::{Value, json};

use crate::project::{Project, text};
use crate::reason::{BACKUP, READS, completion, framing, informed, with};

const KEPT: &str = "- The `fetch` function keeps its old signature.";

fn asking(question: &str, asked: Value) -> Value {
    let logic = json!({"question": question, "rollup": "ALL", "sub_questions": asked});
    with(with(framing(), "/logic", logic), "/intent/statement", json!(question))
}

/// A completion whose findings all hold, each with a quote and the value in it.
fn quoting(turn: &Value, found: &[(&str, Value)]) -> Value {
    let finding = |((quote, observed), number): (&(&str, Value), u8)| {
        let (id, mut signals) = (format!("q{number}"), turn["signals"].as_array().unwrap().iter());
        let signal =
            signals.find(|it| it["sub_question"] == id && text(&it["text"]).contains(quote));
        let signal = signal.unwrap_or_else(|| panic!("{quote}: {turn}"));
        json!({"sub_question": id, "signal": signal["id"], "quote": quote, "observed": observed, "holds": true})
    };
    json!({
        "findings": Value::from_iter(found.iter().zip(1..).map(finding)),
        "judgment": {"holds": true, "conjunction_prose": "The evidence bears it out."},
        "outcome": {"answer": "Yes.", "confidence": 0.9}, "carries": assize_record::act::Carries::default(),
    })
}

impl Project {
    #[track_caller]
    fn commit_act(&self, turn: &Value, completion: &Value) -> String {
        text(&self.submit(turn, completion).passed().json()["id"])
    }

    /// An act on the report of [`informed`].
    fn decide(&self) -> String {
        let turn = self.frame(&framing());
        self.commit_act(&turn, &completion(&turn))
    }

    fn served(&self) -> String {
        self.frame(&framing())["signals"].to_string()
    }
}

#[test]
#[ignore = "needs the model"]
fn an_upgrade_rests_on_a_changelog_and_a_probe_until_the_line_changes() {
    let project = Project::new();
    let changelog = |lines: &str| {
        project.write("vendor/CHANGELOG.md", format!("# Changelog\n\n## 2.0.0\n\n- Requests are retried.\n{lines}\n\n## 1.9.0\n\n- Fixed a leak.\n"));
    };
    changelog(KEPT);
    project.write("check.sh", "echo \"$(cat count) passed in 0.$$s\"\n");
    project.write("count", "12");
    project.write("requirements.txt", "fetcher==1.9.0\n");
    project.shell("git add -A && git commit -qm start");
    project.assize(&["ingest", "vendor"]).passed();

    let turn = project.frame(&asking("Is it safe to upgrade fetcher to 2.0.0, and do the tests pass?", json!([
        {"id": "q1", "prompt": "Does fetcher 2.0.0 keep the signature of the fetch function?",
         "standard": {"operand": "the fetch function keeps its signature", "op": "==", "value": true}},
        {"id": "q2", "prompt": "How many tests pass?", "probe": "sh check.sh",
         "standard": {"operand": "tests passed", "op": ">=", "value": 10}},
    ])));
    assert_eq!(turn["signals"][0]["heading"], "Changelog > 2.0.0");
    let act = project.commit_act(
        &turn,
        &quoting(&turn, &[("keeps its old signature", json!(true)), ("12 passed", json!(12))]),
    );
    let upgrade = "sed -i s/1.9.0/2.0.0/ requirements.txt && git commit -qam 'Upgrade fetcher'";
    let action = text(&project.json(&["run", "--because", &act, upgrade])["id"]);
    let commit = project.assize(&["run", "git rev-parse HEAD"]).passed().stdout;
    project.assize(&["recheck"]).passed().says("Checked 2 claims: 0 stale.");

    project.write("count", "3");
    project.assize(&["recheck", "--files-only"]).passed();
    project.assize(&["recheck"]).refused("its probe no longer gives its result");
    project.write("count", "14");
    changelog(&format!("- Proxies work.\n{KEPT}"));
    project.assize(&["recheck"]).passed().says("Standing again");

    changelog("- The `fetch` function now takes a session.");
    project.assize(&["recheck"]).refused("its quote is no longer in");
    let impact = project.json(&["impact", &format!("{act}#q1")]);
    assert_eq!(impact["standing"], "stale");
    assert_eq!(
        (&impact["actions"][0]["id"], &impact["actions"][0]["commits"]),
        (&json!(action), &json!([commit.trim()]))
    );
    project
        .assize(&["impact", &act])
        .says("on what no longer stands")
        .says(commit.get(..12).unwrap());
    project.assize(&["status"]).says("is stale");
    project.assize(&["check", "--because", &act, "touch more"]).refused("SABAR");
    project.assize(&["undo", &action, "--yes"]).passed();
    assert_eq!(project.read("requirements.txt"), "fetcher==1.9.0\n");

    changelog(&format!("\n## 3.0.0\n\n{KEPT}"));
    project.assize(&["recheck"]).refused("now says something else");
    changelog(KEPT);
    project.assize(&["check", "--because", &act, "touch more"]).passed();
    assert_eq!(project.standing(&act), "supported");
    project.assize(&["replay"]).passed();
}

#[test]
#[ignore = "needs the model"]
fn a_change_is_found_by_the_action_by_ingest_and_before_any_use() {
    let (project, report) = (informed(), "notes/report.md");
    let (act, was) = (project.decide(), project.read(report));
    let sealed = || project.assize(&["log"]).stdout.matches("recheck").count();
    let mut client = project.client();
    let kept = json!({"mode": "remember", "content": "Nobody reads orders_old.", "payload": {"relies_on": [act]}});
    client.call("arif_memory", kept).unwrap();
    let verdict =
        client.call("arif_judge", json!({"candidate": "touch a", "evidence": [act]})).unwrap();

    project.run("sed -i 's/served 0 queries/served 10 queries/' notes/report.md");
    assert_eq!(sealed(), 1);
    let served = project.served();
    assert!(
        !served.contains(READS) && served.contains(r#""author":"local","own_word":true"#),
        "{served}"
    );
    project.write(report, &was);
    project.assize(&["ingest", "notes"]).says("stands again");

    project.write(report, BACKUP);
    let spend = json!({"seal_verdict_id": verdict["seal_verdict_id"], "manifest": "@judged"});
    assert!(client.call("arif_forge", spend).unwrap_err().contains("gone stale"));
    assert_eq!(project.json(&["recall", "who reads orders_old"])["memories"], json!([]));

    std::fs::remove_file(project.root.join(report)).unwrap();
    project.write("notes/moved.md", &was);
    project.assize(&["ingest", "notes"]).passed();
    assert_eq!(project.standing(&act), "supported");
    let graph = project.json(&["graph"]);
    assert_eq!(project.json(&["graph", "--rebuild"]), graph);
}

#[test]
#[ignore = "needs the model"]
fn a_probe_shows_an_absence_and_a_held_one_does_not_run() {
    let project = Project::new();
    project.write("app.py", "print('hello')\n");
    let asked = |id, probe| json!({"id": id, "prompt": "How many lines of app.py name the orders_old table?", "probe": probe, "standard": {"operand": "lines", "op": "<=", "value": 0}});
    let question = "Does no line of app.py name the orders_old table?";
    let turn = project.frame(&asking(
        question,
        json!([asked("q1", "grep orders_old app.py"), asked("q2", "grep -c orders_old app.py")]),
    ));
    project.commit_act(
        &turn,
        &quoting(&turn, &[("Lines of output: 0", json!(0)), ("Output: 0", json!(0))]),
    );
    project.assize(&["recheck"]).passed();
    project.write("app.py", "read('orders_old')\n");
    assert_eq!(project.assize(&["recheck", "--json"]).json()["stale"].as_array().unwrap().len(), 2);

    let turn = project.frame(&asking(question, json!([asked("q1", "rm app.py")])));
    assert!(text(&turn["faults"][0]).contains("HOLD") && turn["signals"] == json!([]), "{turn}");
    assert!(project.root.join("app.py").exists());

    let none = json!([{"sub_question": "q1", "signal": null, "quote": null, "observed": null, "holds": null}]);
    let open = with(with(quoting(&turn, &[]), "/findings", none), "/judgment/holds", Value::Null);
    let act = project.commit_act(&turn, &with(open, "/outcome/answer", json!("That is unknown.")));
    project.assize(&["check", "--because", &act, "touch a"]).refused("no evidence settled");
    project.assize(&["recall", question]).says("Unsettled, so no ground");
}

#[test]
#[ignore = "needs the model"]
fn evidence_and_priors_stay_in_their_project_unless_they_are_for_all() {
    let project = informed();
    project.decide();
    project.shell("git init -q ../other");
    let elsewhere = || {
        project
            .feed(&["-C", "../other", "act", "frame", "-", "--json"], framing().to_string())
            .json()
    };
    assert_eq!(
        ["signals", "priors", "thread"].map(|part| elsewhere()[part].clone()),
        [json!([]), json!([]), json!([])]
    );
    project.assize(&["ingest", "--all", "notes"]).passed();
    let act = project.decide();
    let turn = elsewhere();
    assert!(turn["signals"].to_string().contains(READS));
    assert_eq!((&turn["priors"][0]["id"], &turn["priors"][1]), (&json!(act), &Value::Null));
}

#[test]
#[ignore = "needs the model"]
fn two_calls_answer_and_each_completion_finds_its_own_turn() {
    let project = informed();
    project.write(
        "notes/more.txt",
        String::from_iter((0..5).map(|n| format!("The orders_old table has index {n}.\n\n"))),
    );
    project.assize(&["ingest", "notes"]).passed();
    let mut client = project.client();
    let mut think = |arguments| client.call("arif_think", arguments);
    let first = think(json!({"framing": framing()})).unwrap();
    let soup = json!([{"id": "q1", "prompt": "On which day is the table laid for soup?", "standard": {"operand": "day of the soup", "op": "find"}}]);
    let second = think(json!({"framing": asking("When is there soup?", soup)})).unwrap();
    let blank = &second["schema"]["examples"][0];
    assert!(think(json!({"completion": blank})).unwrap_err().contains("name one in `turn`"));

    let done = think(json!({"completion": completion(&first), "commit": true})).unwrap();
    assert_eq!([&done["status"], &done["verdict"]], ["committed", "SEAL"]);
    let beyond =
        first.to_string().len() - first["signals"].to_string().len() + done.to_string().len();
    assert!(
        beyond + framing().to_string().len() + completion(&first).to_string().len() < 5000,
        "{beyond}"
    );

    let search = json!({"turn": second["turn"], "completion": {"search": [{"sub_question": "q1", "query": "canteen soup"}]}});
    let more = think(search.clone()).unwrap();
    assert_eq!(think(search).unwrap()["verdict"], "SABAR");
    let found = with(
        quoting(&more, &[("serves soup on Fridays", json!("Fridays"))]),
        "/outcome/answer",
        json!("On Fridays."),
    );
    let done = think(json!({"turn": second["turn"], "completion": found, "commit": true})).unwrap();
    assert_eq!(done["status"], "committed", "{done}");
    project.assize(&["show", &text(&done["entry_id"])]).says("Searched again for q1: canteen soup");
    assert_eq!(project.assize(&["replay", "--json"]).passed().json()["replayed"], 2);

    for mode in ["axioms", "simulate", "wonder"] {
        let led = think(
            json!({"mode": mode, "query": "Should the orders_old table move to another server?"}),
        )
        .unwrap();
        assert_eq!(led["status"], "framing", "{led}");
    }
    let turn = think(json!({"mode": "simulate", "framing": framing()})).unwrap();
    let draft = think(json!({"mode": "simulate", "completion": completion(&turn)})).unwrap();
    assert!(draft["steps"].to_string().contains("Then the judgment does not hold"), "{draft}");
}

#[test]
#[ignore = "needs the model"]
fn memories_that_clash_or_repeat_are_reported_and_kept() {
    let project = Project::new();
    let mut client = project.client();
    let mut call = |mode, content| {
        client.call("arif_memory", json!({"mode": mode, "content": content})).unwrap()
    };
    let first = call("remember", "The staging database listens on port 5432.");
    call("remember", "Use pnpm, not npm, in this repository.");
    let other = call("remember", "Alice owns the billing service.");
    assert!(other.get("contradictions").or(other.get("duplicates")).is_none(), "{other}");
    let clash = call("remember", "The staging database listens on port 6543.");
    assert_eq!(clash["contradictions"][0]["other_id"], first["memory_id"]);
    assert!(
        text(&call("remember", "This repo uses pnpm instead of npm.")["duplicates"][0]["other"])
            .contains("pnpm")
    );
    for mode in ["metabolize", "audit"] {
        let found = call(mode, "");
        assert_eq!(
            ["contradictions", "duplicates"].map(|it| found[it].as_array().unwrap().len()),
            [1, 1]
        );
    }
    assert_eq!(call("audit", "")["checked"], 5);
}
