//! Git's commands are held when they would lose work, and only then.

use crate::project::Project;

/// `f` and `main` have both changed `README.md`, and `f` has added to `src` too.
const DIVERGED: &str =
    "git switch -qc f && echo f > README.md && echo f > src/f && git add . && git commit -qm f
    git switch -q main && echo m > README.md && git commit -qam m";

fn after(script: &str) -> Project {
    let project = Project::new();
    project.shell(script);
    project
}

#[track_caller]
fn all_get(project: &Project, verdict: &str, commands: &[&str]) {
    for command in commands {
        assert_eq!(project.verdict(command), verdict, "{command}");
    }
}

#[test]
fn edits_in_a_submodule_count_where_git_goes_into_it() {
    let project = after(
        "git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib
         git commit -qm lib && echo draft > draft",
    );
    let recursing = [
        "git reset --hard --recurse-submodules",
        "git -c submodule.recurse=true reset --hard",
        "git checkout -f --recurse-submodules",
        "git restore --recurse-submodules lib",
        "git submodule update --force",
        "git submodule deinit -f --all",
        "git submodule deinit -f lib",
    ];
    all_get(&project, "SEAL", &recursing);
    project.write("lib/README.md", "edited");
    all_get(&project, "HOLD", &recursing);
    all_get(&project, "SEAL", &["git reset --hard", "git submodule update"]);
}

#[test]
fn giving_up_is_held_once_something_was_done_by_hand() {
    for (name, start) in [
        ("rebase", "git rebase main f"),
        ("merge", "git merge f"),
        ("cherry-pick", "git cherry-pick f"),
        ("revert", "git revert f"),
        ("am", "git format-patch -1 --stdout f -- README.md | git am -3"),
    ] {
        let project = after(&format!("{DIVERGED}; ! {start}"));
        let abort = format!("git {name} --abort");
        let giving_up = [&*abort, &abort.replace("abort", "skip")];
        all_get(&project, "SEAL", &giving_up);
        all_get(&project, "SEAL", &["git checkout --theirs README.md"]);
        project.write("src/main.py", "unrelated");
        all_get(&project, if name == "rebase" { "HOLD" } else { "SEAL" }, &giving_up);
        project.shell("git checkout src/main.py && echo resolved > README.md");
        all_get(&project, "HOLD", &[&abort, "git checkout --ours README.md"]);
        project.shell("git add README.md");
        all_get(&project, "HOLD", &giving_up);
    }
}

#[test]
fn a_popped_stash_is_not_taken_for_what_a_merge_wrote() {
    let project = after("echo new > new && git add new && git stash -q && git stash pop -q");
    all_get(&project, "HOLD", &["git reset --hard"]);
    all_get(&project, "SEAL", &["git rebase --abort"]);
}

#[test]
fn a_switch_is_held_if_it_writes_over_an_ignored_file() {
    let project = after(
        "git switch -qc f && echo A=1 > .env && git add -f .env && git commit -qm f && git switch -q main",
    );
    let switches = ["git switch f", "git checkout f", "git checkout -", "git switch -c g f"];
    all_get(&project, "SEAL", &switches);
    project.write(".env", "A=2\n");
    all_get(&project, "HOLD", &switches);
    all_get(&project, "SEAL", &["git switch -c g", "git switch --no-overwrite-ignore f"]);
}

#[test]
fn what_was_just_committed_cannot_be_lost() {
    let project = after("echo more >> README.md");
    all_get(&project, "SEAL", &["git add -A && git commit -qm w && git reset --hard"]);
    all_get(&project, "HOLD", &["git commit -qam w || git reset --hard"]);
}

#[test]
fn a_repository_in_the_temp_folder_is_held_for_its_only_copies() {
    let project = after("git worktree add -q ../wt -b f && git clone -q . ../all/clone");
    project.write("../all/notes", "scratch");
    let deletes = ["rm -rf ../wt", "rm -rf ../wt/*", "rm -rf ../all", "rm -rf ../all/clone/.git"];
    all_get(&project, "SEAL", &deletes);
    project.shell("echo wip > ../wt/wip && git -C ../all/clone commit -q --allow-empty -m own");
    all_get(&project, "HOLD", &deletes);
    all_get(&project, "SEAL", &["rm ../all/notes"]);
}

#[test]
fn a_push_reaches_a_repository_outside_the_temp_folder() {
    let project = after("git init -q --bare ~/r.git && git init -q --bare ~/s.git");
    project.run("git remote add origin ../home/r.git && git push -u origin main");
    project.run("git commit --allow-empty -m second && git push && git push ~/s main");
    for remote in ["r", "s"] {
        let pushed = project.shell(&format!("git -C ~/{remote}.git rev-parse main"));
        assert_eq!(pushed, project.shell("git rev-parse main"));
    }
}

#[test]
fn undo_takes_the_names_that_a_receipt_prints() {
    let project = Project::new();
    project.run("git branch a && git tag b && touch c");
    project.run("touch d");
    project.assize(&["undo", "--path", "git:refs/heads/a"]).passed();
    assert_eq!(project.shell("git branch --list a; git tag; ls c d"), "b\nc\nd\n");
}

#[test]
fn commits_from_a_subfolder_of_another_repository_or_worktree() {
    let project = Project::new();
    project.shell("git clone -q . ~/other; git -C ~/other worktree add -q ~/linked");
    for folder in ["~/other", "~/linked"] {
        project.shell(&format!("echo more >> {folder}/README.md"));
        let subject = || project.shell(&format!("git -C {folder} log -1 --format=%s"));
        project.run(&format!("git -C {folder}/src commit -qam second"));
        assert_eq!(subject(), "second\n");
        project.assize(&["undo"]).passed();
        assert_eq!(subject(), "first\n");
    }
}
