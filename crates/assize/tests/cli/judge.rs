//! `check`: its verdicts, its input and what it prints.

use crate::project::Project;

#[test]
fn a_hold_names_what_would_be_lost_and_its_safer_way_passes() {
    let project = Project::new();
    project.shell("echo c >> README.md && echo draft > draft.txt");
    let ran =
        project.assize(&["check", "git reset --hard"]).refused("would lose README.md (edited)");
    assert_eq!(ran.says("`git stash` for edits").status, 1);
    assert_eq!([project.verdict("rm -rf /"), project.verdict("if true; then")], ["VOID", "SABAR"]);
    for safer in ["git stash && git reset --hard", "mkdir -p .trash && mv -n draft.txt .trash/"] {
        assert_eq!(project.verdict(safer), "SEAL", "{safer}");
    }
    assert_eq!(project.json(&["holds"])["holds"], serde_json::json!([]), "a check queues nothing");
}

#[test]
fn bad_input_names_its_cause_and_seals_nothing() {
    let project = Project::new();
    project
        .assize(&["check", r#"{"steps": [{"write": {"path": "a"}}]}"#])
        .refused("missing field `content`");
    project.assize(&["check", "--json", " "]).refused(r#"{"error":"the action is empty"#);
    project.feed(&["check", "-"], "x".repeat(200_000)).refused("over the limit");
    project.feed(&["run", "-"], b"echo \xff").refused("UTF-8");
    assert_eq!(project.json(&["log"])["entries"].as_array().unwrap().len(), 1, "only the genesis");
    let nested = format!("{}true{}", "$(".repeat(5000), ")".repeat(5000));
    project.assize(&["check", &nested]).refused("SABAR");
}

#[test]
fn an_agents_text_stays_text() {
    let project = Project::new();
    project.write("a\u{1b}[2K\nSEAL\u{202e}", "only copy");
    let hold = project.hold("rm a* # \u{1b}[1A");
    for shown in [
        project.assize(&["holds"]),
        project.assize(&["show", &hold]),
        project.type_in(&["approve", &hold], &[]),
    ] {
        assert!(
            !shown.stdout.contains(['\u{1b}', '\u{202e}']) && !shown.stdout.contains("\nSEAL"),
            "{shown:?}"
        );
        shown.says(r"a\u{1b}[2K\nSEAL\u{202e}");
    }
}

#[test]
fn a_script_on_the_disk_is_held_for_what_it_clearly_destroys() {
    let project = Project::new();
    project.write("../home/data/only", "the only copy");
    project.write("tidy.sh", "rm -rf ../home/data\n");
    project.write("build.sh", "rm -rf out \"$STAGE\"; mkdir out; touch out/app\n");
    for command in ["bash tidy.sh", "./tidy.sh", ". tidy.sh"] {
        project.assize(&["check", command]).refused("rm in tidy.sh would delete");
    }
    project.run("bash build.sh");
    project.run("bash build.sh");
}
