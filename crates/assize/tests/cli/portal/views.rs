//! What the pages show.

use serde_json::{Value, json};

use super::Portal;
use crate::made_up;
use crate::project::{Project, text};

impl Portal {
    /// The summaries of all that a query of the timeline finds, through all its pages.
    fn timeline(&self, query: &str) -> Vec<String> {
        let (mut found, mut before) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/api/timeline?{query}&before={before}")).json();
            found.extend(
                page["items"].as_array().unwrap().iter().map(|item| text(&item["summary"])),
            );
            let Some(next) = page["next"].as_u64() else { return found };
            before = next.to_string();
        }
    }
}

#[test]
fn a_tall_action_must_be_opened_and_says_how_many_lines_it_has() {
    let portal = Portal::new();
    portal.project.write("draft", "the only copy\n");
    let held = portal.project.hold(&format!("rm draft{}ls", "\n".repeat(99)));
    assert_eq!(portal.get("/api/inbox").json()["waiting"][0]["seen"], Value::Null);
    portal.get(&format!("/holds/{held}")).is(200, "Run these 100 lines");
}

#[test]
fn a_hold_shows_the_edits_and_rows_at_stake_and_no_credential() {
    let portal = Portal::new();
    portal.project.write("src/main.py", "print('hi')\nprint('new')\n");
    portal.project.write(".env", "COLOUR=vermilion\n");
    let other = Project::new();
    other.run("ls");
    let copy = format!("cp {}/ledger.db 'a?b.db'", other.store.display());
    portal.project.shell(&copy);
    let held = portal.project.hold("git checkout src && rm .env 'a?b.db'");
    let diff = text(&portal.get(&format!("/api/holds/{held}")).json()["matter"]["diff"]);
    assert!(diff.contains(" print('hi')\n-print('new')\n"), "{diff}");
    assert!(diff.contains("rows in table entries: ") && !diff.contains("vermilion"), "{diff}");
}

#[test]
fn a_page_takes_in_only_part_of_a_large_impact_and_says_so() {
    let portal = Portal::new();
    let claim = [format!("{}#q1", portal.project.make_up("base", &[], &[]))];
    let mut ledger = assize_ledger::Ledger::open(&portal.project.store).unwrap();
    ledger
        .write(|tx| (0..60).try_for_each(|_| made_up::append(tx, "above", &[], &claim).map(drop)))
        .unwrap();
    portal.project.make_up("audit", &[made_up::examination(&claim[0], "CONTRADICTED")], &[]);
    let part = portal.get("/api/inbox").json()["fallen"][0]["impact"].take();
    let whole = portal.project.json(&["impact", &claim[0]]);
    let acts =
        |impact: &Value| (impact["acts"].as_array().unwrap().len(), impact["partial"] == true);
    assert_eq!([acts(&part), acts(&whole)], [(51, true), (61, false)]);
    portal.get("/").is(200, "There may be more");
}

#[test]
fn what_an_agent_wrote_stays_text_on_every_page() {
    let portal = Portal::new();
    let name = "<img src=x>\u{202e}";
    let made = portal.project.run(&format!("echo '{name}' | tee '{name}.txt'"));
    portal.project.write(name, name);
    let held = portal.project.hold(&format!("rm '{name}'"));
    let act = portal.project.make_up(name, &[], &[]);
    for path in [
        "/".into(),
        "/timeline".into(),
        "/graph".into(),
        "/agents/local".into(),
        format!("/holds/{held}"),
        format!("/entries/{}", text(&made["id"])),
        format!("/entries/{act}"),
        format!("/graph?claim={act}%23q1"),
        format!("/changes?session={}", text(&made["session"])),
    ] {
        let page = portal.get(&path).is(200, "&lt;img src=x&gt;").is(200, r"\u{202e}").body;
        assert!(!page.contains("<img src=x") && !page.contains('\u{202e}'), "{path}");
    }
    portal.project.assize(&["holds"]).says(r"\u{202e}");
}

#[test]
fn the_timeline_and_the_graph_are_filtered_and_paged() {
    let portal = Portal::new();
    portal.project.run("touch first");
    let between = assize_record::Timestamp::now();
    portal.project.run("ls");
    portal.hold("draft");
    let acts =
        Vec::from_iter((0..40).map(|at| portal.project.make_up(&format!("table {at}"), &[], &[])));
    let workspace = format!("workspace={}", portal.project.root.display());
    for (query, expected) in [
        (workspace.as_str(), &["rm -r draft", "ls", "touch first"][..]),
        ("workspace=project/", &["rm -r draft", "ls", "touch first"]),
        ("agent=local&verdict=SEAL", &["ls", "touch first"]),
        ("refused=true", &["rm -r draft"]),
        ("changed=true", &["touch first"]),
        ("text=FIRST+touch&verdict=", &["touch first"]),
        (&format!("agent=local&since={between}"), &["rm -r draft", "ls"]),
        (&format!("agent=local&until={between}"), &["touch first"]),
        ("attested=true", &[]),
        ("agent=local&until=2h", &[]),
        ("text=first=", &[]),
    ] {
        assert_eq!(portal.timeline(query), expected, "{query}");
    }
    assert_eq!(
        portal.timeline("agent=maker"),
        Vec::from_iter((0..40).rev().map(|at| format!("table {at}")))
    );
    let chain = portal.get("/api/agents/local").json();
    let kinds = chain["items"].as_array().unwrap().iter().map(|item| text(&item["kind"]));
    assert_eq!(Vec::from_iter(kinds), ["receipt", "start", "verdict"].repeat(2));
    portal.get("/api/timeline?since=yesterday").is(400, "give a time");

    let newest = portal.get("/api/graph").json();
    let rest = portal.get(&format!("/api/graph?before={}", newest["next"])).json();
    assert_eq!((&rest["nodes"][0]["id"], &rest["next"]), (&json!(acts[0]), &Value::Null));
    assert_eq!(
        newest["nodes"].as_array().unwrap().len() + rest["nodes"].as_array().unwrap().len(),
        40
    );

    portal.project.write("old", "the only copy");
    let held = text(&portal.project.json(&["run", "--because", &acts[0], "rm old"])["hold_id"]);
    portal.project.approve(&held);
    portal.project.make_up(
        "audit",
        &[made_up::examination(&format!("{}#q1", acts[0]), "CONTRADICTED")],
        &[],
    );
    assert_eq!(portal.project.json(&["holds"])["answered"][0]["state"], "fallen");
    assert_eq!(portal.get("/api/inbox").json()["fallen"][0]["question"], "table 0");
    assert_eq!(
        portal.get(&format!("/api/graph?claim={}", acts[0])).json()["edges"][0]["bearing"],
        "defeated"
    );
}

#[test]
fn the_inbox_opens_on_a_node_that_lacks_what_a_session_withholds() {
    let portal = Portal::new();
    portal.project.write("draft", "the only copy");
    let mut client = portal.project.client();
    let mut call = |tool, arguments| client.call(tool, arguments).unwrap();
    call("arif_init", json!({"mode": "opt_out"}));
    call("arif_judge", json!({"candidate": "rm draft"}));
    let verdict = call("arif_judge", json!({"candidate": "touch made"}))["seal_verdict_id"].take();
    call("arif_forge", json!({"seal_verdict_id": verdict, "manifest": "@judged"}));
    std::fs::remove_dir_all(portal.project.store.join("withheld")).unwrap();
    assert_eq!(portal.get("/api/inbox").json()["work"]["actions"], 1);
}
