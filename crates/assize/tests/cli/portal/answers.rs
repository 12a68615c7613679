//! What an operator decides: holds, undo, memories and the constitution.

use assize_record::Hash;
use serde_json::json;

use super::Portal;
use crate::project::{Project, Ran, text};
use crate::reason::forbidden;

#[test]
fn an_approval_is_for_what_was_shown_and_can_run_it_and_be_undone() {
    let portal = Portal::new();
    let (path, seen) = portal.hold("art/draft");
    assert_eq!(portal.get("/api/inbox").json()["waiting"][0]["seen"], seen);
    portal.get(&path).is(200, "-the only copy");
    portal.project.write("art/later", "also the only copy");
    let approve = format!("{path}/approve");
    portal.sign(&approve, json!({"seen": seen, "run": true})).is(409, "has changed");
    let seen = portal.get(&path).is(200, "art/later").json()["seen"].take();
    let ran = portal.result_of(portal.sign(&approve, json!({"seen": seen, "run": true})));
    assert!(ran["verdict"] == "SEAL" && !portal.project.has("art"));
    portal.get(&path).is(200, "is over");

    let plan =
        portal.post("/api/undo", json!({"action": ran["id"]})).is(200, "restores art/draft").json();
    assert!(!portal.project.has("art"));
    portal.post("/api/undo", json!({"action": ran["id"], "seen": seen})).is(409, "has changed");
    portal.post("/api/undo", json!({"action": ran["id"], "seen": plan["seen"]})).json();
    assert_eq!(portal.project.read("art/draft"), "the only copy\n");
    assert_eq!(portal.get("/api/inbox").json()["work"]["sessions"][0]["undone"], true);

    let (path, seen) = portal.hold("notes");
    portal.post(&format!("{path}/deny"), json!({"note": "I need it."})).json();
    portal.project.assize(&["run", "rm -r notes"]).refused("I need it.");
    portal.sign(&format!("{path}/approve"), json!({"seen": seen})).is(409, "has changed");
    let seen = portal.get(&path).json()["seen"].take();
    portal.sign(&format!("{path}/approve"), json!({"seen": seen, "for": "7d"})).is(200, "Granted");
    let grant = text(&portal.get("/api/inbox").json()["grants"][0]["id"]);
    assert_eq!(portal.project.verdict("rm notes"), "SEAL");
    portal.post(&format!("/api/grants/{grant}/revoke"), json!({})).json();
    assert_eq!(portal.project.verdict("rm notes"), "VOID");

    let refusal = text(&portal.project.frame(&forbidden())["id"]);
    portal
        .sign(&format!("/api/holds/{refusal}/approve"), json!({"seen": seen}))
        .is(409, "no person can lift");
}

#[test]
fn a_clients_hold_is_approved_here_and_run_and_undone_there() {
    let (portal, client) = (Portal::new(), Project::new());
    let token = text(&portal.sign("/api/agents", json!({"name": "far"})).json()["token"]);
    let run = || {
        let mut command = client.command("assize");
        command.env("ASSIZE_SERVER", &portal.origin).env("ASSIZE_AGENT_TOKEN", &token);
        Ran::from(command.args(["run", "--json", "rm draft"]).output().unwrap())
    };
    client.write("draft", "the only copy\n");
    let path = format!("/api/holds/{}", text(&run().refused("HOLD").json()["hold_id"]));
    assert!(!portal.get("/").is(200, "as its client reported").body.contains("Approve and run"));
    let (approve, seen) = (format!("{path}/approve"), portal.get(&path).json()["seen"].take());
    portal.sign(&approve, json!({"seen": seen, "run": true})).is(400, "runs there");
    portal.sign(&approve, json!({"seen": seen})).is(200, "Approved");
    let ran = text(&run().passed().json()["id"]);
    for page in ["/".into(), format!("/entries/{ran}")] {
        assert!(!portal.get(&page).is(200, "undo on its client").body.contains("/api/undo"));
    }
    portal.post("/api/undo", json!({"action": ran})).is(409, "has its snapshots");
    assert_eq!(portal.get("/api/agents").json()["items"][0]["name"], "far");
}

#[test]
fn an_operator_promotes_and_forgets_and_tries_a_draft_before_adopting_it() {
    let portal = Portal::new();
    let remember = json!({"mode": "remember", "content": "Deploys are on Tuesdays."});
    let mut agent = portal.project.client();
    agent.call("arif_memory", remember).unwrap();
    agent
        .call("arif_report", json!({"mode": "report", "kind": "blocked", "subject": "No login"}))
        .unwrap();
    let message = text(&portal.get("/api/inbox").json()["reports"]["messages"][0]["id"]);
    portal.post(&format!("/api/reports/{message}/read"), json!({})).json();
    let memory = portal.get("/api/memories?text=tuesdays").json()["items"][0].take();
    let (path, seen) =
        (format!("/api/memories/{}", text(&memory["memory_id"])), &memory["revision"]);
    portal
        .sign(&format!("{path}/promote"), json!({"seen": Hash::default(), "tier": "L6"}))
        .is(409, "has changed");
    portal.sign(&format!("{path}/promote"), json!({"seen": seen, "tier": "L6"})).json();
    portal.get("/memories").is(200, "L6, canon");
    portal.sign(&format!("{path}/forget"), json!({"seen": seen})).json();
    assert!(!portal.get("/api/export").body.contains("Tuesdays"));

    portal.project.run("touch made");
    let now = portal.get("/api/constitution").json();
    let draft = text(&now["text"])
        + "\n[[rule]]\nid = 'no-writes'\nfloor = 'F5'\nverdict = 'HOLD'\nverbs = ['write']\n\
           fact = 'It writes.'\nnext = 'Wait.'\nfires = [{}]\nspares = [{ verb = 'read' }]\n";
    portal.post("/api/constitution/try", json!({"text": "[[rule"})).is(400, "not valid");
    let trial = portal.result_of(portal.post("/api/constitution/try", json!({"text": draft})));
    assert_eq!(trial["mismatches"][0]["summary"], "touch made");
    portal.sign("/api/constitution", json!({"text": draft, "seen": now["hash"]})).json();
    portal
        .sign("/api/constitution", json!({"text": draft, "seen": now["hash"]}))
        .is(409, "has changed");
    assert_eq!(portal.project.verdict("touch other"), "HOLD");
    assert_eq!(
        portal.result_of(portal.post("/api/verify", json!({"replay": true})))["mismatches"],
        json!([])
    );
}

#[test]
fn an_undo_that_failed_is_not_shown_as_done() {
    let portal = Portal::new();
    portal.project.write("large", vec![0; 16 << 20]);
    portal.project.run("echo small > large");
    let undone = || portal.get("/api/inbox").json()["work"]["sessions"][0]["undone"].take();
    let assize = env!("CARGO_BIN_EXE_assize");
    let said =
        portal.project.shell(&format!("trap '' XFSZ; ulimit -f 8192; ! '{assize}' undo 2>&1"));
    assert!(said.contains("too large"), "{said}");
    assert_eq!(undone(), false);
    portal.project.assize(&["undo"]).passed();
    assert_eq!(undone(), true);
}
