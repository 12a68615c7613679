//! One runner that serves many calls.

use assize_kernel::Tag;
use assize_record::Ending;

use super::*;

#[test]
fn calls_in_two_workspaces_interleave_and_each_keeps_its_own_changes() {
    let mut project = Project::new();
    let other = repository(&project.home, "other");
    let (here, there) = (caller("one", &project.root.join("src")), caller("two", &other));
    // The same text, so that only the caller tells the calls apart.
    let command = "echo new >> log.txt";
    for kind in ["Created", "Modified"] {
        for caller in [&here, &there] {
            project.begin(caller, command);
            shell(&caller.cwd, command);
        }
        for (caller, path) in [(&here, "src/log.txt"), (&there, "log.txt")] {
            let receipt = project.end(caller, command);
            assert_eq!(listed(&receipt.changes), [format!("{kind} {path}")]);
            assert_eq!((&receipt.session, receipt.overlaps), (&caller.session, vec![]));
        }
    }
    project.undo_in(&other, &last()).unwrap();
    assert_eq!(shell(&other, "cat log.txt"), "new\n");
    assert_eq!(project.read("src/log.txt"), "new\nnew\n");
}

#[test]
fn each_call_is_judged_on_the_facts_and_the_policy_of_its_own_folder_as_they_are_now() {
    let mut project = Project::new();
    let other = repository(&project.home, "other");
    let callers = [caller("one", &project.root), caller("two", &other)];
    let denied = |project: &mut Project| {
        callers.each_ref().map(|caller| {
            let answer = project.runner.before(caller, &call("rm README.md"), None).unwrap();
            matches!(answer, Answer::Deny(_))
        })
    };
    assert_eq!(denied(&mut project), [false, false]);
    project.shell("echo edited >> README.md");
    assert_eq!(denied(&mut project), [true, false]);

    project.shell("git commit -qam second");
    let rule = "[[rule]]\nid = 'keep'\nfloor = 'F6'\nverdict = 'HOLD'\nverbs = ['delete']\n\
                fact = 'No deletes.'\nnext = 'Ask.'\nfires = [{}]\nspares = [{verb = 'read'}]";
    fs::write(project.home.folder("other/.assize").join("policy.toml"), rule).unwrap();
    assert_eq!(denied(&mut project), [false, true]);

    fs::remove_dir_all(other.join(".assize")).unwrap();
    project.home.kernel().stop("").unwrap();
    assert_eq!(denied(&mut project), [true, true]);
}

#[test]
fn the_end_of_a_turn_closes_its_sessions_calls_in_every_workspace_and_no_others() {
    let mut project = Project::new();
    let other = repository(&project.home, "other");
    let (here, there) = (caller("one", &project.root), caller("one", &other));
    project.begin(&here, "touch a");
    project.begin(&there, "touch b");
    project.begin(&caller("two", &other), "touch c");
    project.runner.end_turn(&here, call("").deadline).unwrap();

    let ended = |session| {
        let receipts = project.runner.journal().all::<Receipt>(Tag::Session(session)).unwrap();
        Vec::from_iter(receipts.into_iter().map(|receipt| receipt.body.ending))
    };
    assert_eq!(ended("one"), [Ending::Unreported, Ending::Unreported]);
    assert_eq!(ended("two"), []);
}

#[test]
fn a_call_whose_end_is_never_reported_is_closed_after_an_hour() {
    let mut project = Project::new();
    let silent = caller("silent", &project.root);
    project.begin(&silent, "touch a");
    project.shell("touch a");
    let receipt = |project: &Project| {
        project.runner.journal().last::<Receipt>(Tag::Session("silent")).unwrap()
    };
    project.home.advance(3600);
    project.run("touch b");
    assert!(receipt(&project).is_none());

    project.home.advance(1);
    project.run("touch c");
    let Receipt { ending, changes, .. } = receipt(&project).unwrap().body;
    assert_eq!((ending, listed(&changes)), (Ending::Unreported, vec!["Created a".into()]));
}

#[test]
fn a_watcher_gives_the_receipts_of_a_full_scan() {
    let mut scanning = Project::new();
    let (home, other) = (Home::new(), repository(&scanning.home, "other"));
    let runner =
        Runner::watching(home.machine(), &assize_snapshot::Watched::beside(0).into()).unwrap();
    // Two homes watch the same calls in the same two workspaces.
    let mut listing = Project { runner, root: scanning.root.clone(), home };
    for command in [
        "echo more >> README.md",
        "mkdir -p a/b/c && echo deep > a/b/c/file",
        "echo deeper >> a/b/c/file",
        "mv a/b moved",
        "chmod 755 src/main.py; ln -s src link",
        "git add . && git commit -qm second && git tag v1",
        "rm -r moved; echo file > moved",
    ] {
        for root in [listing.root.clone(), other.clone()] {
            let caller = caller("s", &root);
            scanning.begin(&caller, command);
            listing.begin(&caller, command);
            shell(&root, command);
            let (full, listed) = (scanning.end(&caller, command), listing.end(&caller, command));
            assert!(full.changed > 0, "{command}");
            let same = Receipt { action: full.action, snapshots: full.snapshots, ..listed };
            let json = |receipt| serde_json::to_value(receipt).unwrap();
            assert_eq!(json(same), json(full), "{command}");
        }
    }
    listing.undo(&last()).unwrap();
    assert_eq!(listing.read("moved/c/file"), "deep\ndeeper\n");
}
