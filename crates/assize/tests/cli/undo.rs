//! `undo`, `diff` and `status`.

use std::process::Stdio;

use crate::project::{Project, changes, text};

#[test]
fn undoes_all_that_an_unreadable_script_deleted() {
    let project = Project::new();
    let mut large = vec![0; 30 << 20];
    fastrand::Rng::with_seed(1).fill(&mut large);
    project.write("data/large.bin", large);
    project.write("Makefile", "tidy:\n\trm -rf src .env data .git empty link\n");
    project.shell(
        "git branch other && git tag v1 && echo a >> README.md && git stash -q && echo b >> src/main.py && git add src
         echo KEY=1 > .env && chmod 600 .env && chmod 755 src/main.py && mkdir empty && ln -s src link",
    );
    let git = "git for-each-ref; git stash list; git status -sb; git ls-files -s; git fsck 2>&1";
    let before = (project.tree(), project.shell(git));
    project.run("make tidy");
    assert!(!project.has(".git") && !project.has("data"));
    project.assize(&["undo"]).passed().says("restores .env (observed)");
    assert_eq!((project.tree(), project.shell(git)), before);
}

#[test]
fn reverts_that_action_alone_and_can_itself_be_undone() {
    let project = Project::new();
    let first = text(&project.run("echo one > one.txt")["id"]);
    project.run("echo two > two.txt");
    project.assize(&["diff", &first]).says("+one");
    assert_eq!(changes(&project.json(&["undo", &first])), ["deleted one.txt"]);
    assert!(project.has("two.txt"));
    project.assize(&["undo", &first]).refused("undone already");
    project.assize(&["undo"]).passed();
    assert_eq!(project.read("one.txt"), "one\n");
    assert_eq!(changes(&project.json(&["status"])), ["created one.txt", "created two.txt"]);
}

#[test]
fn refuses_by_name_where_someone_has_edited_since() {
    let project = Project::new();
    project.run("echo x >> README.md; echo y > new.txt");
    project.write("README.md", "mine\n");
    project.assize(&["undo", "--force"]).refused("edited since: README.md");
    assert!(project.has("new.txt"));
    project.assize(&["-C", "src", "undo", "--path", "../new.txt"]).passed();
    assert_eq!((project.has("new.txt"), project.read("README.md").as_str()), (false, "mine\n"));
}

#[test]
fn asks_at_a_terminal_before_it_reverts_an_observed_change() {
    let project = Project::new();
    project.write("Makefile", "all:\n\ttouch made\n");
    project.run("make");
    project.type_in(&["undo"], &[""]).refused("made (observed)");
    assert!(project.has("made"));
    project.type_in(&["undo"], &["y"]).passed();
    assert!(!project.has("made"));
}

#[test]
fn tells_apart_actions_that_overlapped() {
    let project = Project::new();
    let mut command = project.command("assize");
    let slow = command
        .args(["run", "echo started; read; touch slow"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut slow = slow.stderr(Stdio::null()).spawn().unwrap();
    std::io::Read::read_exact(slow.stdout.as_mut().unwrap(), &mut [0; 8]).unwrap();
    let quick = project.run("touch quick");
    slow.wait().unwrap();
    assert_eq!(quick["overlaps"].as_array().unwrap().len(), 1);
    let log = project.json(&["log", "--limit", "1"]);
    let slow = project.json(&["show", &text(&log["entries"][0]["id"])]);
    project.assize(&["undo", &text(&slow["body"]["action"])]).passed().says("leaves quick");
    assert!(project.has("quick") && !project.has("slow"));
    project.assize(&["undo", &text(&quick["id"])]).passed();
    assert!(!project.has("quick"));
}

#[test]
fn undoes_a_commit_in_a_linked_worktree() {
    let project = Project::new();
    project.shell("git worktree add -q ../side && echo x > ../side/new.txt");
    let refs = project.shell("git for-each-ref");
    project.assize(&["-C", "../side", "run", "git add . && git commit -m second"]).passed();
    assert_ne!(project.shell("git for-each-ref"), refs);
    project.assize(&["-C", "../side", "undo"]).passed();
    assert_eq!(project.shell("git for-each-ref; git -C ../side status -s"), refs + "?? new.txt\n");
}

#[test]
fn a_folder_that_was_moved_out_of_a_build_folder_outlasts_an_undo_and_a_rollback() {
    let project = Project::new();
    project.shell(
        "mkdir -p node_modules/{x,y,z}; for n in x y z; do echo $n > node_modules/$n/i; done",
    );
    project.run("mkdir ours; mv node_modules/x ours/x; touch ours/other");
    project.assize(&["undo"]).passed().says("ours/x");
    assert_eq!((project.read("ours/x/i"), project.has("ours/other")), ("x\n".into(), false));
    let fails = r#"{"steps": [{"run": "mv node_modules/y y; touch made"}, {"run": "false"}]}"#;
    project.assize(&["run", fails]).says("rolled back");
    assert_eq!((project.read("y/i"), project.has("made")), ("y\n".into(), false));
    project.run("mv node_modules old");
    project.assize(&["undo"]).passed().says("Undone");
    assert_eq!((project.read("node_modules/z/i"), project.has("old")), ("z\n".into(), false));
}

#[test]
fn with_a_path_only_the_actions_that_changed_it_are_listed() {
    let project = Project::new();
    project.run("touch a");
    project.run("touch b");
    let plan = project.json(&["undo", "--since", "1h", "--path", "a", "--dry-run"]);
    assert_eq!(
        Vec::from_iter(plan["actions"].as_array().unwrap().iter().map(|it| text(&it["summary"]))),
        ["touch a"]
    );
}

#[test]
fn net_changes_follow_a_file_that_a_person_made_between_actions() {
    let project = Project::new();
    project.run("touch first");
    project.write("notes.md", "Mine.\n");
    project.write("draft.md", "Mine too.\n");
    project.write("Makefile", "one:\n\trm notes.md\ntwo:\n\trm draft.md\n");
    project.run("make one");
    project.assize(&["undo", "--yes"]).passed();
    project.run("make two");
    let status = project.json(&["status"]);
    let paths = Vec::from_iter(status["changes"].as_array().unwrap().iter().map(|it| &it["path"]));
    assert_eq!(paths, ["draft.md", "first"]);
}
