//! `policy` and `replay --policy`.

use crate::project::{PASSPHRASE, Project};

const MIGRATIONS: &str = r#"
[[rule]]
id = "migrations"
floor = "F6"
verdict = "HOLD"
verbs = ["write", "delete"]
when = 'context.target like "migrations/*"'
fact = "{by} would change {target}."
next = "Ask first."
fires = [{ target = "migrations/1.sql" }]
spares = [{ target = "src/a.py" }]
"#;

#[test]
fn a_draft_is_tried_on_the_past_and_a_projects_policy_tightens() {
    let project = Project::new();
    project.run("mkdir migrations && touch migrations/1.sql");
    project.run("touch other");
    project.write("draft.toml", MIGRATIONS.replace('\n', "\r\n"));
    let replay = project.assize(&["replay", "--policy", "draft.toml"]).passed();
    replay.says("SEAL -> HOLD  mkdir migrations").says("1 of 2 verdicts");
    project.write(".assize/policy.toml", MIGRATIONS);
    assert_eq!(project.verdict("touch migrations/2.sql"), "HOLD");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_broken_policy_closes_the_gate_and_leaves_undo_open() {
    let project = Project::new();
    project.run("touch a");
    project.write(".assize/policy.toml", "[[rule]\n");
    assert_eq!(project.assize(&["run", "touch b"]).refused(".assize/policy.toml").status, 126);
    project.assize(&["undo"]).passed();
    project.write(".assize/policy.toml", MIGRATIONS.replace("src/a.py", "migrations/2.sql"));
    project.assize(&["policy", "test"]).refused("`migrations` fails example 1 in `spares`");
}

#[test]
fn loosening_takes_a_signature_and_old_verdicts_still_replay() {
    let project = Project::new();
    assert_eq!(project.verdict("cargo publish"), "HOLD");
    let text = project.assize(&["policy", "show"]).passed().stdout;
    let rules: Vec<&str> =
        text.split("[[rule]]").filter(|rule| !rule.contains(r#"id = "publish""#)).collect();
    project.write("loose.toml", rules.join("[[rule]]"));
    project.assize(&["policy", "set", "loose.toml"]).refused("terminal");
    project.enrol();
    project
        .type_in(&["policy", "set", "loose.toml"], &[PASSPHRASE])
        .passed()
        .says(r#"-id = "publish""#);
    assert_eq!(project.verdict("cargo publish"), "SEAL");
    project.type_in(&["policy", "set", "--built-in"], &[PASSPHRASE]).passed();
    assert_eq!(project.verdict("cargo publish"), "HOLD");
    assert_eq!(project.assize(&["replay", "--json"]).passed().json()["replayed"], 3);
}

#[test]
fn what_no_snapshot_can_hold_is_held_and_its_vanishing_raises_the_alarm() {
    let project = Project::new();
    let text = project.assize(&["policy", "show"]).passed().stdout;
    project.write("../tight.toml", text.replace("file_mib = 256", "file_mib = 1"));
    project.enrol();
    project.type_in(&["policy", "set", "../tight.toml"], &[PASSPHRASE]).passed();
    project.write("data/large.bin", vec![7; 2 << 20]);
    project.assize(&["check", "echo x > data/large.bin"]).refused("no snapshot can hold");

    // A linked file that was overwritten in place and then deleted is beyond undo.
    project.write("Makefile", "all:\n\techo x > data/large.bin; rm data/large.bin\n");
    project
        .approve(&crate::project::text(&project.json(&["run", "make", "--unconfined"])["hold_id"]));
    assert_eq!(project.json(&["run", "make", "--unconfined"])["lost"][0], "data/large.bin");
    project.assize(&["status"]).says("data/large.bin vanished");
    assert_eq!(
        (project.verdict("touch a").as_str(), project.verdict("ls").as_str()),
        ("HOLD", "SEAL")
    );
    project.type_in(&["resume"], &[PASSPHRASE]).passed();
    project.run("touch a");
}
