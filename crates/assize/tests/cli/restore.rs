//! `history`, `restore`, an undo among later work, `gc NAME` and `repair`.

use serde_json::Value;

use crate::project::{PASSPHRASE, Project, text};

/// Each version, as `CHANGE AUTHOR`.
fn history(project: &Project, name: &str) -> (Vec<String>, Vec<Value>) {
    let versions = project.json(&["history", name])["versions"].as_array().unwrap().clone();
    let show = |it: &Value| {
        let (change, author) = (it["change"].as_str(), it["author"]["summary"].as_str());
        format!("{} {}", change.unwrap_or("first"), author.unwrap_or("-"))
    };
    (versions.iter().map(show).collect(), versions)
}

fn remove_unforeseen(project: &Project, names: &str) {
    project.write("../names", names);
    project.write("../tidy.pl", "unlink split ' ', <>;");
    project.run("perl ../tidy.pl ../names");
}

#[test]
fn any_version_of_a_file_comes_back_whoever_changed_it() {
    let project = Project::new();
    project.assize(&["history", "README.md"]).refused("no version of");
    let action = text(&project.run("echo two > README.md")["id"]);
    project.write("README.md", "three\n");
    project.run("touch other");
    project.shell("rm README.md");
    let (shown, versions) = history(&project, "README.md");
    assert_eq!(shown, ["deleted -", "modified -", "modified echo two > README.md", "first -"]);
    project.assize(&["history", "README.md", "-n", "2"]).passed().says("and earlier ones");

    project.assize(&["restore", "README.md", "--dry-run"]).passed().says("restores README.md");
    assert!(!project.has("README.md"));
    let (first, time) = (text(&versions[3]["id"]), text(&versions[1]["time"]));
    for (at, contents) in [
        (None, "three\n"),
        (first.get(..12), "A project.\n"),
        (Some(&action), "two\n"),
        (Some(&time), "three\n"),
    ] {
        let at = at.into_iter().flat_map(|at| ["--at", at]);
        project.assize(&Vec::from_iter(["restore", "README.md"].into_iter().chain(at))).passed();
        assert_eq!(project.read("README.md"), contents);
    }
    project.assize(&["undo"]).passed();
    assert_eq!(project.read("README.md"), "two\n");
    project.assize(&["restore", "README.md", "--at", "3d"]).refused("no version that old");
    project
        .assize(&["restore", "README.md", "--at", &text(&versions[0]["id"])])
        .refused("was not there then");
    project.assize(&["restore", "README.md", "--at", "abcdef12"]).refused("is no version");
    project.type_in(&["restore", "README.md"], &["n"]).refused("nothing was restored");
    project.assize(&["replay"]).passed();
}

#[test]
fn a_folder_goes_back_whole_and_its_repository_stays() {
    let project = Project::new();
    project.run("touch src/a");
    let (then, at) = (project.tree(), text(&history(&project, ".").1[0]["id"]));
    project.shell("rm src/main.py; touch src/b; echo more >> README.md; git commit -qam later");
    project.assize(&["restore", "src"]).passed();
    assert_eq!(project.shell("ls src; tail -1 README.md"), "a\nmain.py\nmore\n");
    project.assize(&["restore", ".", "--at", &at]).passed();
    assert_eq!((project.tree(), project.shell("git log -1 --format=%s")), (then, "later\n".into()));
}

#[test]
fn a_ref_has_versions_too() {
    let project = Project::new();
    project.run("git commit -q --allow-empty -m second");
    let tip = project.shell("git rev-parse main");
    project.shell(
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    let (shown, versions) = history(&project, "git:main");
    assert_eq!((shown.len(), text(&versions[1]["target"]) + "\n"), (3, tip.clone()));
    project.assize(&["restore", "git:refs/heads/main"]).passed();
    assert_eq!(project.shell("git rev-parse main; git fsck --no-dangling"), tip);
    project.assize(&["history", "git:nothing"]).refused("no version of");
}

#[test]
fn a_workspace_keeps_its_history_when_it_is_renamed_and_comes_back_when_deleted() {
    let mut project = Project::new();
    project.write("notes.md", "my own notes\n");
    remove_unforeseen(&project, "notes.md");
    project.run("echo two > README.md");
    project.shell("mv ../project ../renamed; mkdir ../project");
    project.root.set_file_name("renamed");
    project.assize(&["undo"]).passed();
    assert_eq!(project.read("README.md"), "A project.\n");
    assert_eq!(history(&project, "README.md").0.len(), 3);
    project.shell(&text(&project.json(&["status"])["lost"][0]["command"]));
    assert_eq!(
        (project.read("notes.md"), project.shell("ls ../project")),
        ("my own notes\n".into(), "".into())
    );

    let before = project.tree();
    project.shell("cd .. && rm -rf renamed && assize restore renamed --yes");
    assert_eq!(project.tree(), before);
    assert_eq!(project.shell("git log --format=%s; git fsck --no-dangling"), "first\n");
}

#[test]
fn undo_merges_later_edits_and_names_the_action_behind_a_real_conflict() {
    let project = Project::new();
    project.shell("seq 20 | tee a > b");
    let first = text(&project.run("sed -i 2s/.*/agent/ a b")["id"]);
    project.shell("sed -i 19s/.*/mine/ a");
    let later = text(&project.run("sed -i 2s/.*/again/ b")["id"]);
    project
        .assize(&["undo", &first])
        .refused("edited since: b")
        .says(later.get(..12).unwrap())
        .says("--except");
    project.assize(&["undo", &first, "--except", "b"]).passed();
    assert_eq!(project.shell("sed -n '2p;19p' a; sed -n 2p b"), "2\nmine\nagain\n");
}

#[test]
fn commits_that_were_made_on_top_stay() {
    let project = Project::new();
    let id = text(&project.run("echo agent >> README.md && git commit -qam agent")["id"]);
    project.shell("echo mine > mine; git add .; git commit -qm mine");
    project.assize(&["undo", &id, "--yes"]).passed().says("others have been made on top");
    assert_eq!(
        project.shell("git log --format=%s; git status -s"),
        "mine\nagent\nfirst\n M README.md\n"
    );
    assert_eq!(project.read("README.md"), "A project.\n");
}

#[test]
fn a_session_is_undone_across_worktrees_and_submodules() {
    let agent = crate::hook::agent::Agent::of("claude");
    let project = &agent.project;
    project.shell(
        "git worktree add -q inner; git worktree add -q ../beside; git clone -q . ../library
        git -c protocol.file.allow=always submodule add -q ../library lib; git commit -qm lib",
    );
    let state = "cat {.,inner,../beside,lib}/README.md; git for-each-ref; git -C lib for-each-ref";
    let before = project.shell(state);
    for (id, folder) in [".", "inner", "../beside", "lib", "."].into_iter().enumerate() {
        let command = match folder {
            "." => format!("echo {id} | tee -a README.md inner/README.md lib/README.md"),
            _ => format!("echo {id} >> README.md; git commit -qam {id}; git tag -f latest"),
        };
        let mut call = agent.shell(&id.to_string(), "make");
        call["cwd"] = serde_json::json!(project.root.join(folder));
        assert_ne!(agent.decide(call.clone()), "deny");
        project.shell(&format!("cd {folder} && {command}"));
        agent.send(crate::hook::agent::At::After, call).passed();
    }
    let undo = project.assize(&["undo", "--session", "--yes"]).passed();
    assert_eq!(project.shell(state), before, "{}", undo.stdout);
}

#[test]
fn gc_frees_a_named_file_on_a_signature() {
    let project = Project::new();
    project.enrol();
    project.shell("head -c 3000000 /dev/urandom > video.bin; echo 'my notes' > notes.md");
    remove_unforeseen(&project, "video.bin notes.md");
    project.assize(&["gc", "video.bin"]).refused("terminal");
    let freed = project.type_in(&["gc", "video.bin"], &[PASSPHRASE]).passed().says("for good");
    assert!(project.json(&["gc"])["kept_bytes"].as_u64() < Some(1_000_000), "{freed:?}");
    assert_eq!(project.json(&["status"])["lost"].as_array().unwrap().len(), 1);
    project.assize(&["undo", "--yes"]).passed().says("cannot restore video.bin");
    assert_eq!(project.read("notes.md"), "my notes\n");
    project.assize(&["log"]).says("ada frees all copies of");
    project.assize(&["replay"]).passed();
}

#[test]
fn one_signed_command_repairs_a_store_that_blocks_every_call() {
    let project = Project::new();
    project.assize(&["repair"]).passed().says("Nothing needs repair");
    let damage = [
        "rm ledger.checkpoint",
        "echo junk > ledger.checkpoint",
        "rm snapshots/objects.db-*; : > snapshots/objects.db",
        "rm snapshots/objects.db-*; head -c 9000 /dev/urandom > snapshots/objects.db; : > ledger.checkpoint",
    ];
    for (round, damage) in damage.into_iter().enumerate() {
        project.run("echo more >> README.md");
        project.shell(&format!("cd ../store && {damage}"));
        let refusal = project.assize(&["run", "touch x"]).refused("`assize repair`");
        assert!(!refusal.stderr.contains("upgrade"), "{refusal:?}");
        project.assize(&["repair"]).refused("terminal");
        let answers: &[&str] =
            if round == 0 { &["y", "ada", PASSPHRASE, PASSPHRASE] } else { &[PASSPHRASE] };
        project.type_in(&["repair"], answers).passed().says("Repaired, and recorded");
        project.run("touch x");
        project.assize(&["undo"]).passed();
        project.assize(&["status"]).passed();
    }
    assert_eq!(project.assize(&["log", "-n", "99"]).stdout.matches("ada repairs this").count(), 4);
    project.assize(&["verify"]).passed();
    project.assize(&["replay"]).passed();
}
