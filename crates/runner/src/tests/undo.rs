//! Which actions an undo means, and what it leaves alone.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// The mode and the contents of everything below `folder`, apart from git's own folder.
fn tree(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let status = path.symlink_metadata().unwrap();
        let bytes = match fs::read_link(&path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) if status.is_dir() => Vec::new(),
            Err(_) => fs::read(&path).unwrap(),
        };
        if status.is_dir() && !path.ends_with(".git") {
            all.extend(tree(&path));
        }
        all.insert(path, (status.permissions().mode(), bytes));
    }
    all
}

#[test]
fn undoes_generated_file_operations() {
    const NAMES: [&str; 6] = ["a", "b c", "src", "src/main.py", "data/x", ".env"];
    const OPERATIONS: [&str; 8] = [
        "rm -rf '@'",
        "echo more >> '@'",
        "mkdir -p '@'",
        "chmod 750 '@'",
        "mv -fT '@' '#'",
        "ln -sfT '#' '@'",
        "cp -rT '#' '@'",
        ": > '@'",
    ];
    let (mut project, mut random) = (Project::new(), fastrand::Rng::with_seed(2));
    let mut rounds = Vec::new();
    for round in 0..8 {
        let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
        let operation =
            |_| pick(&OPERATIONS).replace('@', pick(&NAMES)).replace('#', pick(&NAMES)) + "\n";
        let script = (0..6).map(operation).collect::<String>() + &format!("touch {round}");
        rounds.push((tree(&project.root), project.run_unread(&script), script));
    }
    for (before, receipt, script) in rounds.into_iter().rev() {
        project.undo(&only(&receipt)).unwrap();
        assert_eq!(tree(&project.root), before, "{script}");
    }
}

#[test]
fn since_a_time_only_the_later_actions_are_meant() {
    let mut project = Project::new();
    project.run("touch early");
    project.home.advance(60);
    let since = Some(project.runner.kernel().now());
    project.run("touch a");
    project.home.advance(60);
    project.run("touch b");
    let plan = project.undo(&Selection { since, ..last() }).unwrap();
    assert_eq!(listed(&plan.reverts), ["Created a", "Created b"]);
    assert_eq!(["early", "a", "b"].map(|name| project.has(name)), [true, false, false]);
}

#[test]
fn finds_the_workspace_from_a_subfolder_after_git_was_deleted() {
    let mut project = Project::new();
    project.run_unread("rm -rf .git");
    project.undo_in(&project.root.join("src"), &last()).unwrap();
    assert_eq!(project.shell("git log --format=%s"), "first\n");
}

#[test]
fn passes_over_an_action_that_only_made_a_build_folder() {
    let mut project = Project::new();
    project.run("touch wanted");
    let build = project.run("mkdir __pycache__");
    refused(project.undo(&only(&build)), "only __pycache__");
    project.undo(&last()).unwrap();
    assert!(!project.has("wanted"));
}

#[test]
fn a_link_with_a_slash_names_its_folder() {
    let mut project = Project::new();
    project.shell("ln -s src link");
    project.run("echo new > src/new.txt");
    project.undo(&Selection { paths: vec!["link/".into()], ..last() }).unwrap();
    assert!(!project.has("src/new.txt"));
}

#[test]
fn a_file_that_is_named_in_a_build_folder_comes_back_unless_it_was_built_again() {
    let mut project = Project::new();
    project.shell("echo {} > package.json; echo dist >> .gitignore");
    project.shell("mkdir dist; echo mine > dist/notes; echo 1 > dist/app");
    project.run("rm dist/notes dist/app; touch made");
    project.shell("echo 2 > dist/app");
    assert_eq!(project.undo(&last()).unwrap().left, ["dist/app"]);
    assert_eq!([project.read("dist/notes"), project.read("dist/app")], ["mine\n", "2\n"]);
    assert!(!project.has("made"));
}

#[test]
fn a_cleared_build_folder_stops_no_undo_but_a_file_moved_out_of_one_is_kept() {
    let mut project = Project::new();
    project.shell("mkdir node_modules; echo mine > node_modules/a; echo b > node_modules/b");
    project.run("mv node_modules/a saved");
    project.shell("echo built > node_modules/a");
    refused(project.undo(&last()), "only node_modules/a, saved, which undo leaves alone");

    project.run("echo more >> node_modules/b; touch made");
    project.shell("rm -r node_modules");
    project.undo(&last()).unwrap();
    assert_eq!((project.read("saved"), project.has("made")), ("mine\n".into(), false));
}
