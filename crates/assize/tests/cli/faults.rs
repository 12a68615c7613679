//! Manifests that fail midway, and actions that are interrupted. `tests/faults` does the same at
//! every system call.

use std::io::Read;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::project::{Project, Ran, changes, text};

/// Says that it has been reached, and waits for the end of standard input.
const PAUSE: &str = "echo paused; cat > /dev/null";

fn write(path: &str) -> Value {
    json!({"write": {"path": path, "content": "new\n"}})
}

fn manifest(steps: &[Value]) -> String {
    json!({ "steps": steps }).to_string()
}

impl Project {
    /// Runs an action as far as its `PAUSE`.
    fn paused_in(&self, action: &str) -> Child {
        let mut command = self.command("assize");
        command.args(["run", action]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 7]).unwrap();
        child
    }
}

#[test]
fn a_manifest_that_fails_is_rolled_back_and_can_be_brought_back() {
    let project = Project::new();
    let (before, head) = (project.tree(), project.shell("git rev-parse HEAD; git status -s"));
    let steps = manifest(&[
        write("new/a.txt"),
        write("README.md"),
        json!({"run": "touch made; rm src/*.py"}),
        json!({"commit": {"message": "Half"}}),
        json!({"run": "exit 3"}),
        write("never.txt"),
    ]);
    let result = project.json(&["run", &steps]);
    assert_eq!((&result["exit_status"], &result["rollback"]["step"]), (&json!(3), &json!(4)));
    assert_eq!((project.tree(), changes(&result)), (before, vec![]));
    assert_eq!(project.shell("git rev-parse HEAD; git status -s"), head);
    assert!(changes(&result["rollback"]).contains(&"deleted src/main.py".into()), "{result}");

    let id = text(&result["id"]);
    project.assize(&["show", &id]).says("step 5 failed").says("created  made");
    project.assize(&["undo", &id, "--rollback"]).passed();
    let state = project.shell("git log -1 --format=%s; git status -s; cat new/a.txt");
    assert_eq!(state, "Half\nnew\n");
    project.assize(&["undo", &id, "--rollback"]).refused("undone already");
    project.assize(&["verify"]).passed();
    project.assize(&["replay"]).passed();
}

#[test]
fn a_lone_command_keeps_its_changes_and_a_failing_manifest_cools() {
    let project = Project::new();
    let result = project.json(&["run", "touch kept; false"]);
    assert!(project.has("kept") && result["rollback"].is_null());
    project.assize(&["undo", &text(&result["id"]), "--rollback"]).refused("nothing of that");
    let steps = manifest(&[write("a"), json!({"run": "false"})]);
    for _ in 0..5 {
        project.assize(&["run", &steps]).refused("rolled back").says("created  a");
    }
    project.assize(&["run", &steps]).refused("F8");
}

#[test]
fn a_rollback_keeps_what_a_person_did_meanwhile() {
    for build in ["false", "make; false", "make; git clean -fdq src; false"] {
        let project = Project::new();
        project.write("Makefile", "all:\n\t@touch made\n");
        let child = project.paused_in(&manifest(&[
            write("new/a"),
            write("both"),
            json!({"run": format!("{PAUSE}; {build}")}),
            json!({"commit": {"message": "Half"}}),
            json!({"run": "false"}),
        ]));
        let head = project.shell("git rev-parse HEAD");
        for name in ["new/mine", "both", "src/main.py"] {
            project.write(name, "mine\n");
        }
        Ran::from(child.wait_with_output().unwrap()).refused("not rolled back");
        assert_eq!(project.shell("ls new; cat both src/main.py"), "mine\nmine\nmine\n", "{build}");
        assert_eq!(project.shell("git rev-parse HEAD"), head, "{build}");
        project.assize(&["undo", "--all", "--yes"]).passed();
        assert_eq!(project.shell("git status -s"), "?? Makefile\n", "{build}");
    }
}

#[test]
fn a_rollback_takes_back_all_that_its_code_did() {
    for commands in [
        &["git stash", "make"][..],
        &["git stash; make -i", "false"],
        &["mv README.md saved", "make"],
        &["git commit -qam Saved", "make"],
    ] {
        let project = Project::new();
        project.write("Makefile", "all:\n\t@echo built > README.md; false\n");
        project.write("README.md", "mine");
        let state = || (project.tree(), project.shell("git stash list; git log; git status -s"));
        let (before, steps) = (state(), commands.iter().map(|command| json!({ "run": command })));
        project.assize(&["run", &manifest(&Vec::from_iter(steps))]).refused("step 2 failed");
        assert_eq!(state(), before, "{commands:?}");
    }
}

#[test]
fn with_no_sandbox_a_rollback_keeps_the_backup_of_a_file_that_stays_overwritten() {
    let project = Project::new();
    project.enrol();
    project.write("Makefile", "all:\n\t@echo built > a; false\n");
    project.write("a", "mine\n");
    let steps =
        json!({"steps": [{"run": "cp a saved"}, {"run": "make"}], "needs": {"unconfined": true}});
    project.approve(&project.hold(&steps.to_string()));
    project.assize(&["run", &steps.to_string()]).refused("not rolled back");
    assert_eq!(project.shell("cat a saved"), "built\nmine\n");
}

#[test]
fn a_rollback_keeps_a_persons_commit_and_their_edit_during_a_hook() {
    for (command, mine) in [
        ("git add a && make", "echo mine > README.md; git commit -qm Mine README.md"),
        ("git switch -qc other && git add a && git commit -qm A", "echo mine > README.md"),
    ] {
        let project = Project::new();
        let waits = "echo paused; until [ -e go ]; do sleep 0.05; done; false";
        project.write("Makefile", format!("all:\n\t@{waits}\n"));
        project.write(
            ".git/hooks/pre-commit",
            "#!/bin/sh\n[ $(git branch --show-current) != other ] || make\n",
        );
        project.shell("chmod +x .git/hooks/pre-commit");
        let child = project
            .paused_in(&manifest(&[write("a"), json!({"run": format!("exec 2>&1; {command}")})]));
        let head = project.shell(&format!("{mine}; git rev-parse HEAD; touch go"));
        Ran::from(child.wait_with_output().unwrap()).refused("step 2 failed");
        assert_eq!(project.read("README.md"), "mine\n", "{command}");
        assert_eq!(project.shell("git rev-parse HEAD"), head, "{command}");
        let staged = project.shell("git diff --cached --name-only");
        assert!(!staged.contains("README.md"), "{command}");
    }
}

#[test]
fn a_rollback_keeps_what_another_action_did_meanwhile() {
    let project = Project::new();
    project.write("Makefile", "all:\n\t@false\n");
    let steps = manifest(&[write("a"), write("both"), json!({"run": format!("{PAUSE}; make")})]);
    let child = project.paused_in(&steps);
    project.run("echo theirs >> both; touch theirs");
    Ran::from(child.wait_with_output().unwrap()).refused("ran at the same time");
    assert!(!project.has("a") && project.has("theirs"));
    assert_eq!(project.read("both"), "new\ntheirs\n");
}

#[test]
fn what_a_killed_action_does_as_it_dies_is_undone_too() {
    let project = Project::new();
    let before = project.tree();
    let mut child =
        project.paused_in("trap 'sleep 0.4; touch late' TERM; touch early; echo paused; sleep 600");
    child.kill().and_then(|()| child.wait()).unwrap();
    project.assize(&["status"]).says("was interrupted").says("early");
    project.assize(&["undo", "--force"]).passed();
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(project.tree(), before);
}
