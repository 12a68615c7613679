//! The person's side: operators, holds, approvals, grants and the stop.

use serde_json::json;

use crate::project::{PASSPHRASE, Project, text};

fn with_draft() -> Project {
    let project = Project::new();
    project.write("art/draft.txt", "only copy");
    project
}

#[test]
fn the_first_approval_enrols_shows_the_loss_and_works_once() {
    let project = with_draft();
    let hold = project.hold("rm -r art");
    assert_eq!(project.hold("rm -r art"), hold, "one hold for one action");
    project.assize(&["approve", &hold]).refused("terminal");
    let typed = project.type_in(&["approve", &hold], &["ada", PASSPHRASE, PASSPHRASE]).passed();
    assert!(!typed.says("would lose art/draft.txt (untracked)").stdout.contains(PASSPHRASE));
    assert_eq!(project.json(&["holds"])["holds"], json!([]));

    assert_eq!(
        (project.verdict("rm -r art").as_str(), project.verdict("rm -rf art").as_str()),
        ("SEAL", "HOLD")
    );
    project.run("rm -r art");
    project.assize(&["undo"]).passed();
    assert_ne!(project.hold("rm -r art"), hold);
    project.type_in(&["approve", &hold], &[PASSPHRASE]).refused("is over");
    assert_eq!(project.assize(&["replay", "--json"]).passed().json()["signatures"], 3);
}

#[test]
fn approve_can_run_it_even_with_a_secret_that_the_ledger_never_sees() {
    let project = with_draft();
    project.enrol();
    let hold = project.hold("rm -r art; echo DB_PASSWORD=swordfish1 > settings");
    let guessed = project.type_in(&["approve", &hold], &["a wrong guess"]).refused("DB_PASSWORD");
    assert!(!format!("{guessed:?}").contains("swordfish1"));
    let typed = project.type_in(&["approve", &hold, "--run"], &[PASSPHRASE, "y"]).passed();
    typed.says("swordfish1").says("deleted  art");
    assert_eq!(project.read("settings"), "DB_PASSWORD=swordfish1\n");
    assert!(!project.assize(&["export"]).stdout.contains("swordfish1"));
}

#[test]
fn a_denial_reaches_the_agent_and_can_be_overruled() {
    let project = with_draft();
    let hold = project.hold("rm -r art");
    project.assize(&["deny", &hold, "--note", "I need it."]).passed();
    project.assize(&["deny", &hold]).passed();
    project.assize(&["run", "rm -r art"]).refused("VOID").says("I need it.");
    project.enrol();
    project.approve(&hold);
    project.run("rm -r art");
}

#[test]
fn a_grant_is_listed_and_cited_until_it_is_revoked() {
    let project = with_draft();
    project.enrol();
    project
        .type_in(&["approve", &project.hold("rm -r art"), "--for", "12h"], &[PASSPHRASE])
        .passed();
    let grant = text(&project.json(&["holds"])["grants"][0]["id"]);
    let id = text(&project.run("rm -rf ./art")["id"]);
    assert_eq!(project.json(&["show", &id])["body"]["cites"], json!([grant]));
    project.assize(&["undo"]).passed();
    project.assize(&["revoke", &grant]).passed();
    assert_eq!(project.verdict("rm -r art"), "HOLD");
    project.assize(&["replay"]).passed();
}

#[test]
fn only_an_operator_adds_another_and_a_rule_can_ask_for_two() {
    let project = with_draft();
    project.enrol();
    project.type_in(&["operator", "add", "bo"], &["a wrong guess"]).refused("wrong passphrase");
    project
        .type_in(&["operator", "add", "bo"], &[PASSPHRASE, "short", "short"])
        .refused("at least 8");
    project
        .type_in(&["operator", "add", "bo"], &[PASSPHRASE, "battery staple", "battery staple"])
        .passed();
    let rule = "id = 'pair'\nfloor = 'F3'\nverdict = 'HOLD'\napprovals = 2\nverbs = ['delete']\nfact = 'Deletes take two.'";
    project.write(
        ".assize/policy.toml",
        format!("[[rule]]\n{rule}\nnext = 'Ask.'\nfires = [{{}}]\nspares = [{{verb = 'read'}}]"),
    );
    let hold = project.hold("rm -r art");
    project.approve(&hold).says("still waits");
    project.approve(&hold);
    project.assize(&["run", "rm -r art"]).refused("1 must still approve");
    project.type_in(&["approve", &hold], &["bo", "battery staple"]).passed();
    project.run("rm -r art");
}

#[test]
fn a_stop_refuses_everything_until_an_operator_resumes() {
    let project = Project::new();
    project.run("touch a");
    project.assize(&["stop"]).passed();
    project.assize(&["run", "ls"]).refused("F13");
    project.assize(&["undo"]).passed();
    project.assize(&["resume"]).refused("terminal");
    project.enrol();
    project.type_in(&["resume"], &[PASSPHRASE]).passed();
    project.run("ls");
}
