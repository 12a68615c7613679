//! Whose signatures count: after an operator leaves, and where a home has only an entry's hash.

use std::fs;

use serde_json::json;

use crate::project::{PASSPHRASE, Project, text};

const SECOND: &str = "battery staple";

impl Project {
    fn with_two_operators() -> Self {
        let project = Self::new();
        project.enrol();
        project.type_in(&["operator", "add", "bo"], &[PASSPHRASE, SECOND, SECOND]).passed();
        project
    }

    fn sign_as_bo(&self, arguments: &[&str]) -> String {
        self.type_in(&[arguments, &["--as", "bo"]].concat(), &[SECOND, "y"]).passed().stdout
    }
}

#[test]
fn a_removed_operator_signs_no_more_and_what_they_signed_still_verifies() {
    let project = Project::with_two_operators();
    ["spent", "unspent", "granted"].iter().for_each(|name| project.write(name, "the only copy"));
    project.sign_as_bo(&["approve", &project.hold("rm spent")]);
    project.run("rm spent");
    let unspent = project.hold("rm unspent");
    project.sign_as_bo(&["approve", &unspent]);
    project.sign_as_bo(&["approve", &project.hold("rm granted"), "--for", "1h"]);
    project.sign_as_bo(&["policy", "set", "--built-in"]);
    assert_eq!(project.verdict("rm granted"), "SEAL");
    assert_eq!(project.verdict("assize operator remove ada"), "VOID");
    project.assize(&["operator", "remove", "cy"]).refused("no operator named cy");
    project.assize(&["operator", "remove", "bo", "--as", "ada"]).refused("only a person");
    project.sign_as_bo(&["operator", "remove", "bo", "--note", "moving on"]);

    assert_eq!([project.verdict("rm unspent"), project.verdict("rm granted")], ["HOLD"; 2]);
    project.type_in(&["approve", &unspent, "--as", "bo"], &[SECOND]).refused("no operator named");
    project.type_in(&["operator", "add", "bo"], &[PASSPHRASE, SECOND, SECOND]).refused("removed");
    project.assize(&["operator", "remove", "ada"]).refused("the only operator");
    project.approve(&unspent);
    project.run("rm unspent");
    project.assize(&["log"]).says("bo removes bo moving on");
    project.assize(&["replay"]).passed();
    let report = project.assize(&["audit", "--json", "--from", "2999-01-01"]).passed();
    assert_eq!(report.json()["operators"][1]["removed"]["kind"], "operator_removal");
    project.feed(&["verify", "-", "--key", &project.key()], report.stdout).passed();
}

#[test]
fn what_is_withheld_is_checked_where_it_lies_and_tightens_everywhere() {
    let project = Project::new();
    project.enrol();
    let policy = project.assize(&["policy", "show"]).passed().stdout;
    project.write("../tight.toml", policy.replace("file_mib = 256", "file_mib = 1"));
    project.type_in(&["policy", "set", "../tight.toml"], &[PASSPHRASE]).passed();
    ["one", "two"].iter().for_each(|name| project.write(name, "the only copy"));
    project.write("data/large.bin", vec![7; 2 << 20]);
    project.write("Makefile", "all:\n\techo x > data/large.bin; rm data/large.bin\n");
    let mut client = project.client();
    let mut call = |tool, arguments| client.call(tool, arguments).unwrap();
    call("arif_init", json!({"mode": "opt_out"}));
    let approved = text(&call("arif_judge", json!({"candidate": "rm one"}))["hold_id"]);
    project.approve(&approved);
    let denied = text(&call("arif_judge", json!({"candidate": "rm two"}))["hold_id"]);
    project.assize(&["deny", &denied]).passed();
    let make = json!({"steps": [{"run": "make"}], "needs": {"unconfined": true}}).to_string();
    project.approve(&text(&call("arif_judge", json!({"candidate": make}))["hold_id"]));
    let verdict = call("arif_judge", json!({"candidate": make}))["seal_verdict_id"].take();
    call("arif_forge", json!({"seal_verdict_id": verdict, "manifest": "@judged"}));
    let audit = project.json(&["verify"]);
    assert_eq!([&audit["signatures"], &audit["signatures_withheld"]], [5, 0]);

    // So it is on another node.
    fs::remove_dir_all(project.store.join("withheld")).unwrap();
    project.assize(&["verify"]).passed().says("Not checked: 2 signatures");
    project.assize(&["deny", &approved]).refused("opted out");
    let again = call("arif_judge", json!({"candidate": "rm two"}));
    assert_eq!(again["verdict"], "VOID", "{again}");
    assert_eq!(project.verdict("touch a"), "HOLD");
    project.type_in(&["resume"], &[PASSPHRASE]).passed();
    project.run("touch a");
    project.assize(&["replay"]).passed();
    project.assize(&["audit"]).passed();
}
