//! Git's commands are held when they would lose work, and only then.

use assize_record::Verdict::{Hold, Seal};

use super::*;

/// `f` and `main` have both changed `README.md`, and `f` has added to `src` too.
const DIVERGED: &str =
    "git switch -qc f && echo f > README.md && echo f > src/f && git add . && git commit -qm f
    git switch -q main && echo m > README.md && git commit -qam m";

fn after(script: &str) -> Project {
    let project = Project::new();
    project.shell(script);
    project
}

#[test]
fn edits_in_a_submodule_count_where_git_goes_into_it() {
    let mut project = after(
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
    project.all_get(Seal, &recursing);
    project.write("lib/README.md", "edited");
    project.all_get(Hold, &recursing);
    project.all_get(Seal, &["git reset --hard", "git submodule update"]);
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
        let mut project = after(&format!("{DIVERGED}; ! {start}"));
        let abort = format!("git {name} --abort");
        let giving_up = [&*abort, &abort.replace("abort", "skip")];
        project.all_get(Seal, &giving_up);
        project.all_get(Seal, &["git checkout --theirs README.md"]);
        project.write("src/main.py", "unrelated");
        project.all_get(if name == "rebase" { Hold } else { Seal }, &giving_up);
        project.shell("git checkout src/main.py && echo resolved > README.md");
        project.all_get(Hold, &[&abort, "git checkout --ours README.md"]);
        project.shell("git add README.md");
        project.all_get(Hold, &giving_up);
    }
}

#[test]
fn a_popped_stash_is_not_taken_for_what_a_merge_wrote() {
    let mut project = after("echo new > new && git add new && git stash -q && git stash pop -q");
    project.all_get(Hold, &["git reset --hard"]);
    project.all_get(Seal, &["git rebase --abort"]);
}

#[test]
fn a_switch_is_held_if_it_writes_over_an_ignored_file() {
    let mut project = after(
        "git switch -qc f && echo A=1 > .env && git add -f .env && git commit -qm f && git switch -q main",
    );
    let switches = ["git switch f", "git checkout f", "git checkout -", "git switch -c g f"];
    project.all_get(Seal, &switches);
    project.write(".env", "A=2\n");
    project.all_get(Hold, &switches);
    project.all_get(Seal, &["git switch -c g", "git switch --no-overwrite-ignore f"]);
}

#[test]
fn what_was_just_committed_cannot_be_lost() {
    let mut project = after("echo more >> README.md");
    project.all_get(Seal, &["git add -A && git commit -qm w && git reset --hard"]);
    project.all_get(Hold, &["git commit -qam w || git reset --hard"]);
}

#[test]
fn a_repository_in_the_temp_folder_is_held_for_its_only_copies() {
    let mut project = after("git worktree add -q ../wt -b f && git clone -q . ../all/clone");
    project.write("../all/notes", "scratch");
    let deletes = ["rm -rf ../wt", "rm -rf ../wt/*", "rm -rf ../all", "rm -rf ../all/clone/.git"];
    project.all_get(Seal, &deletes);
    project.shell("echo wip > ../wt/wip && git -C ../all/clone commit -q --allow-empty -m own");
    project.all_get(Hold, &deletes);
    project.all_get(Seal, &["rm ../all/notes"]);
}
