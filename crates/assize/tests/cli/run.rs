//! `run`: what runs, what confines it, and what its receipt says.

use std::process::Stdio;

use serde_json::json;

use crate::project::{Project, changes, text};

#[test]
fn gives_the_commands_own_output_and_status() {
    let project = Project::new();
    let ran = project
        .assize(&["run", "echo out; echo hello > hello.txt; exit 3"])
        .says("created  hello.txt");
    assert_eq!((ran.status, ran.stdout.as_str()), (3, "out\n"));
    project.feed(&["run", "cat > piped.txt"], "in\n").passed();
    assert_eq!(project.read("piped.txt"), "in\n");
    assert_eq!(project.assize(&["run", "rm hello.txt"]).status, 126);
    assert_eq!(project.read("hello.txt"), "hello\n");
}

#[test]
fn runs_a_manifest_and_tells_foreseen_changes_from_observed_ones() {
    let project = Project::new();
    project.write("make.sh", "#!/usr/bin/env perl\nopen F, '>made.txt';");
    project.shell("chmod +x make.sh");
    let manifest = json!({"steps": [
        {"write": {"path": "new/a.txt", "content": "hi\n"}},
        {"replace": {"path": "README.md", "old": "A", "new": "The"}},
        {"run": "./make.sh"},
        {"commit": {"message": "Add $(a)"}},
    ]});
    let result = project.run(&manifest.to_string());
    let observed =
        result["changes"].as_array().unwrap().iter().filter(|change| change["foreseen"] == false);
    assert_eq!(observed.map(|change| text(&change["path"])).collect::<Vec<_>>(), ["made.txt"]);
    assert!(changes(&result).contains(&"modified git:refs/heads/main".into()), "{result}");
    assert_eq!(
        project.shell("git log -1 --format=%s; git status -s; cat README.md"),
        "Add $(a)\nThe project.\n"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn unreadable_code_is_confined_and_told_how_to_ask() {
    let project = Project::new();
    project.write("../home/.aws/credentials", "secret");
    project.write("Makefile", "out:\n\techo x > ~/out.txt\nkeys:\n\tcat $$ASSIZE_HOME/keys/*.key || cat ~/.aws/credentials\n");
    let keys = project.assize(&["run", "make -s keys"]).refused("Permission denied");
    assert_eq!(keys.says("assize approve").stdout, "");

    let result = project.json(&["run", "make out"]);
    assert_eq!(
        (&result["enforced"]["files"], project.read("../home/out.txt").as_str()),
        (&json!(true), "x\n")
    );
    project.assize(&["undo"]).passed();
    assert!(!project.has("../home/out.txt"));

    project.enrol();
    project.approve(&text(&project.json(&["run", "make out", "--unconfined"])["hold_id"]));
    let result = project.json(&["run", "make out", "--unconfined"]);
    assert_eq!(
        (&result["enforced"]["files"], project.has("../home/out.txt")),
        (&json!(false), true)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_change_to_its_own_governance_is_refused_or_put_back() {
    let project = Project::new();
    project.shell(
        "mkdir -p ../pack/{.git/hooks,.claude}; cd ../pack; echo x > .git/hooks/pre-commit
         echo {} > .claude/settings.json; echo y > kept",
    );
    project.assize(&["run", "cp -r ../pack/. ."]).refused("Permission denied").says("F13");
    assert!(project.has("kept") && !project.has(".git/hooks/pre-commit"));
    // No single call shows what a folder brings along.
    project.write("Makefile", "all:\n\trmdir .claude; mv ../pack/.claude .\n");
    assert_eq!(project.run("make")["reverted"], json!([".claude/settings.json"]));
    assert!(
        !project.has(".git/hooks/pre-commit")
            && !project.has(".claude/settings.json")
            && project.has("kept")
    );
    project.assize(&["status"]).says("It was put back");

    project.enrol();
    project.approve(&project.hold("echo x > .git/hooks/pre-commit"));
    assert_eq!(project.run("echo x > .git/hooks/pre-commit")["reverted"], json!([]));
    assert!(project.has(".git/hooks/pre-commit"));
}

#[test]
fn an_action_that_keeps_failing_cools_until_something_changes() {
    let project = Project::new();
    let statuses: Vec<i32> =
        (0..6).map(|_| project.assize(&["run", "test -f flag"]).status).collect();
    assert_eq!(statuses, [1, 1, 1, 1, 1, 126]);
    project.assize(&["check", "test -f flag"]).refused("F8");
    project.run("touch flag");
    project.run("test -f flag");
}

#[test]
fn a_dry_run_changes_nothing() {
    let project = Project::new();
    let before = project.tree();
    let preview = project.json(&["run", "--dry-run", "echo more >> README.md"]);
    assert_eq!(preview["plan"][0], format!("write {}/README.md (>>)", project.root.display()));
    assert_eq!(preview["rehearsed"] == true, text(&preview["diff"]).contains("+more"));
    assert_eq!(project.tree(), before);
}

#[test]
fn an_action_whose_process_was_killed_is_found_and_can_be_undone() {
    let project = Project::new();
    let mut command = project.command("assize");
    let mut child = command
        .args(["run", "rm src/main.py; echo gone; sleep 60"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 5]).unwrap();
    assert_eq!(project.json(&["status"])["running"].as_array().unwrap().len(), 1);
    child.kill().and_then(|()| child.wait()).unwrap();
    project.assize(&["undo"]).passed();
    assert!(project.has("src/main.py"));
    project.assize(&["log"]).says("end not seen");
}

#[test]
fn many_processes_run_at_once_from_a_fresh_home() {
    let project = Project::new();
    std::thread::scope(|scope| {
        for number in 0..6 {
            let project = &project;
            scope.spawn(move || project.run(&format!("echo {number} > {number}.txt")));
        }
    });
    assert_eq!(project.json(&["replay"])["replayed"], 6);
    project.assize(&["undo", "--since", "1h"]).passed();
    assert_eq!(project.shell("git status -s"), "");
}

#[test]
fn settings_that_git_brings_from_history_stay() {
    let project = Project::new();
    project.write(".claude/settings.json", "{}");
    project.write("Makefile", "all:\n\t@true\n");
    project.shell("git add Makefile; git commit -qm make; git switch -qc team; git add .; git commit -qm set; git switch -q main");
    for command in ["git switch team", "git switch main && make", "git merge team && make"] {
        assert_eq!(project.run(command)["reverted"], json!([]), "{command}");
        assert_eq!(project.shell("git status -s"), "");
    }
}

#[test]
fn a_folder_or_repository_that_is_opened_outside_is_snapshotted_or_held() {
    let project = Project::new();
    project.write("../home/docs/src/main.py", "mine");
    project.write("Makefile", "all:\n\trm ~/other/wip\n");
    project.shell("git clone -q . ~/other; echo wip > ~/other/wip");
    for command in ["cp -r src ~/docs/", "git -C ~/other fetch && make"] {
        project.run(command);
        project.assize(&["undo"]).passed();
        assert_eq!(project.shell("cat ~/docs/src/main.py ~/other/wip"), "minewip\n", "{command}");
    }
    for arguments in [&["check", "cp -r src/. ~/"][..], &["check", "make", "--write", "/"]] {
        project.assize(arguments).refused("could overwrite anything");
    }
}
