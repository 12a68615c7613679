//! Git's commands in the sandbox, and undoing them.

use crate::project::Project;

#[test]
fn a_push_reaches_a_repository_outside_the_temp_folder() {
    let project = Project::new();
    project.shell("git init -q --bare ~/r.git && git init -q --bare ~/s.git");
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
