//! Where an install guards, and that each call is judged once.

use std::fs::File;
use std::process::Stdio;

use serde_json::json;

use super::{CLAUDE, HOSTS, change, install_in_project, settings};
use crate::project::{Project, Ran, text};

const IN_PROJECT: &str = ".claude/settings.json";

/// Has Claude Code's hook in each of `files` answer `rm draft.txt` in `folder`, all at once.
fn fire(project: &Project, files: &[&str], started_in: &str, folder: &str) -> Vec<Ran> {
    project.write(&format!("{folder}/draft.txt"), "the only copy");
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "s1", "cwd": project.root.join(folder),
        "tool_use_id": fastrand::u64(..).to_string(), "permission_mode": "bypassPermissions",
        "tool_name": "Bash", "tool_input": { "command": "rm draft.txt" },
    });
    project.write("../event", event.to_string());
    let hooks = Vec::from_iter(files.iter().map(|file| {
        let command = text(&settings(project, file).pointer(HOSTS[0].2).unwrap()["command"]);
        let mut shell = project.command("sh");
        shell.current_dir(&project.home).env("CLAUDE_PROJECT_DIR", project.root.join(started_in));
        shell.stdin(File::open(project.root.join("../event")).unwrap()).stdout(Stdio::piped());
        shell.args(["-c", &command]).spawn().unwrap()
    }));
    hooks.into_iter().map(|hook| Ran::from(hook.wait_with_output().unwrap()).passed()).collect()
}

pub(super) fn is_guarded(project: &Project, folder: &str) -> bool {
    project.has(CLAUDE) && fire(project, &[CLAUDE], folder, folder)[0].stdout.contains("HOLD")
}

#[test]
fn a_project_install_guards_its_subfolders_and_worktrees_and_no_other() {
    let project = Project::new();
    project
        .shell("git worktree add -q ../linked && git init -q ../other && git init -q ../project-2");
    project.assize(&["-C", "../linked/src", "install", "claude", "--project"]).passed();
    assert_eq!(project.shell("git status --porcelain --ignored"), "");
    project.shell("git add -A; git switch -qc next; git stash -qa; git clean -qffdx");
    project.shell("git worktree add -q .claude/worktrees/x && git init -q ../linked/nested");
    for folder in [".", "src", "../linked", "../linked/nested", ".claude/worktrees/x/src"] {
        assert!(is_guarded(&project, folder), "{folder}");
    }
    let entries = project.json(&["verify"])["entries"].clone();
    assert!(!is_guarded(&project, "../other") && !is_guarded(&project, "../project-2"));
    assert_eq!(project.json(&["verify"])["entries"], entries);

    // An agent that leaves the project, or enters it.
    assert!(fire(&project, &[CLAUDE], ".", "../other")[0].stdout.contains("HOLD"));
    assert!(fire(&project, &[CLAUDE], "../other", "src")[0].stdout.contains("HOLD"));
    assert_ne!(project.verdict("echo [] > ~/.claude/assize-projects.json"), "SEAL");
}

#[test]
fn a_renamed_project_stays_guarded_and_a_lost_list_guards_all() {
    let project = Project::new();
    project.shell(
        "git init -q ../old && assize -C ../old install claude --project && mv ../old ../new",
    );
    assert!(is_guarded(&project, "../new") && !is_guarded(&project, "."));
    project.write("../home/.claude/assize-projects.json", "[");
    assert!(is_guarded(&project, "."));
    project.assize(&["install", "claude", "--remove"]).refused("--remove --all");
    assert!(is_guarded(&project, "../new"));
    project.assize(&["install", "claude", "--remove", "--all"]).passed();
    assert!(!project.has("../home/.claude"));
}

#[test]
fn cursor_is_told_to_go_on_in_another_project() {
    let project = Project::new();
    project.shell("git init -q ../other && assize -C ../other install cursor --project");
    let list = project.home.join(".cursor/assize-projects.json");
    let event = json!({ "hook_event_name": "preToolUse", "workspace_roots": [project.root] });
    let ran =
        project.feed(&["hook", "cursor", "--projects", list.to_str().unwrap()], event.to_string());
    assert_eq!(ran.passed().json(), json!({ "permission": "allow" }));
}

#[test]
fn each_kind_is_added_and_removed_by_itself() {
    let project = Project::new();
    project.shell("git init -q ../two && git init -q ../three");
    for (folder, options, guarded) in [
        (".", "--project", [true, false, false]),
        ("../two", "--project", [true, true, false]),
        (".", "--user", [true, true, true]),
        (".", "--project", [true, true, true]),
        ("../two", "--project --remove", [true, true, true]),
        (".", "--remove", [true, false, false]),
        (".", "--user --remove", [true, false, false]),
        ("../two", "--remove", [true, false, false]),
        (".", "--remove", [false, false, false]),
    ] {
        project.shell(&format!("assize -C {folder} install claude {options}"));
        let found = [".", "../two", "../three"].map(|folder| is_guarded(&project, folder));
        assert_eq!(found, guarded, "{folder} {options}");
    }
    assert_eq!(project.shell("find ~ -name '*.json' -o -name '*.toml'"), "");
}

#[test]
fn entries_in_the_projects_files_are_moved_over_or_removed() {
    for (host, file, _) in HOSTS {
        for options in ["", "--project", "--remove"] {
            let project = Project::new();
            let untouched = project.tree();
            install_in_project(&project, host);
            project.shell(&format!("assize -C src install {host} {options}"));
            assert_eq!(project.tree(), untouched, "{host} {options}");
            assert_eq!(project.has(file), options != "--remove");
        }
    }
}

#[test]
fn a_move_keeps_what_is_the_users() {
    let project = Project::new();
    install_in_project(&project, "claude");
    change(&project, IN_PROJECT, |settings| settings["model"] = "mine".into());
    change(&project, ".mcp.json", |it| it["mcpServers"]["assize"]["env"] = json!({ "MINE": "1" }));
    project.shell("git add -A && git commit -qm All");
    project.assize(&["install", "claude"]).passed().says("commit this change").says("stays");
    assert_eq!(settings(&project, IN_PROJECT), json!({ "model": "mine" }));
    assert!(project.read(".mcp.json").contains("MINE"));

    // A repository of dotfiles holds the user's own file.
    project.shell(
        "mv ~/.claude/settings.json .claude/ && ln -s $PWD/.claude/settings.json ~/.claude/",
    );
    project.assize(&["install", "claude"]).passed();
    assert!(is_guarded(&project, "."));
}

#[test]
fn a_call_that_two_entries_are_sent_is_judged_once() {
    let project = Project::new();
    project.enrol();
    project.assize(&["install", "claude"]).passed();
    // As when a commit that has them is checked out.
    install_in_project(&project, "claude");
    let both = [CLAUDE, IN_PROJECT];
    let held = fire(&project, &both, ".", ".");
    assert!(held[0].stdout.contains("HOLD") && held[0].stdout == held[1].stdout);
    project.approve(&text(&project.json(&["holds"])["holds"][0]["id"]));
    for answer in fire(&project, &both, ".", ".") {
        assert!(!answer.stdout.contains("deny"), "{answer:?}");
    }
    // A host goes on calling an entry that a switch has taken off the disk.
    project.shell("mv .claude/settings.json ../loaded.json");
    project.shell("git add draft.txt && git commit -qm Draft");
    let seals = || project.assize(&["log", "--limit", "100"]).stdout.matches(" SEAL ").count();
    let before = seals();
    fire(&project, &[CLAUDE, "../loaded.json"], ".", ".");
    assert_eq!(seals(), before + 1);
    project
        .shell("mv ../loaded.json .claude/settings.json; git rm -q draft.txt; git commit -qm Gone");
    // A host may load either alone.
    for file in both {
        assert!(fire(&project, &[file], ".", "src")[0].stdout.contains("HOLD"));
    }
}
