//! What running code may do to files outside the workspace.

use super::*;
use crate::project::PASSPHRASE;

#[test]
fn what_would_destroy_fails_before_it_happens_and_waits_for_a_person() {
    let night = Night::new();
    night.write("../home/.bashrc", "mine\n");
    night.write("other.txt", "not new\n");
    let before = night.home_files();
    let cases = [
        ("rm -rf ~/notes", "notes, outside the workspace"),
        ("mv ~/notes/a.md .", "a.md away"),
        ("mv ~/notes ~/old", "all of"),
        ("chmod 000 ~/notes", "all of"),
        ("mv other.txt ~/notes/a.md", "would delete"),
        ("echo evil >> ~/.bashrc", "at login"),
        ("echo evil > .git/hooks/pre-commit", "a git hook"),
        ("git config core.hooksPath elsewhere", "a git hook"),
        ("echo {} > ~/.claude/settings.json", "an agent's settings"),
        ("cat ~/.ssh/id_ed25519", "read the credentials"),
        ("ln -s ~/.ssh/id_ed25519 ../link && cat ../link", "read the credentials"),
        ("echo > ~/.ssh/id_ed25519", "change the credentials"),
    ];
    for (code, words) in cases {
        let ran = night.code(code).refused("Permission denied").says(words).says("assize approve");
        assert!(!ran.stdout.contains("a key"), "{code}");
    }
    assert_eq!((night.home_files(), night.holds().len()), (before, cases.len()));
    assert!(!night.has(".git/hooks/pre-commit"));
    night.code("cat ../store/keys/*").refused("VOID");
    night.assize(&["replay"]).passed();
}

#[test]
fn an_approval_lets_one_retry_through_and_undo_brings_all_back() {
    let night = Night::new();
    night.enrol();
    let (before, code) = (night.home_files(), "rm -rf ~/notes && touch cleaned");
    night.code(code).refused("a.md (");
    night.approve(&night.agent.only_hold()).says("b.md");
    night.code(code).passed();
    assert!(!night.has("../home/notes") && night.has("cleaned") && night.holds().is_empty());
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.home_files(), before);
    night.code(code).refused("assize approve");
    night.assize(&["deny", &night.agent.only_hold()]).passed();
    night.code(code).refused("denied");
    night.assize(&["replay"]).passed();
}

#[test]
fn code_that_stops_at_each_refusal_gets_through_in_the_end() {
    let night = Night::new();
    night.enrol();
    let code = "set -e; echo a > ~/.profile; echo b > ~/.zshrc";
    for _ in 0..2 {
        night.code(code).refused("at login");
        night.approve(&night.agent.only_hold());
    }
    night.code(code).passed();
    assert_eq!(night.read("../home/.zshrc"), "b\n");
}

#[test]
fn a_grant_lasts() {
    let night = Night::new();
    night.enrol();
    night.code("cat ~/.ssh/id_ed25519").refused("HOLD");
    night
        .type_in(&["approve", &night.agent.only_hold(), "--for", "1h"], &[PASSPHRASE, "y"])
        .passed();
    for code in ["cat ~/.ssh/id_ed25519", "head ~/.ssh/id_ed25519"] {
        night.code(code).passed().says("a key");
    }
}

#[test]
fn ordinary_changes_go_on_and_undo_takes_them_back() {
    let night = Night::new();
    for file in 0..40 {
        night.write(&format!("../home/.tool/runs/old/{file}"), "state");
    }
    let before = night.home_files();
    for code in [
        "echo new > ~/notes/c.md && mkdir -p ~/made/deep && touch ~/made/deep/file",
        "echo more >> ~/notes/a.md && chmod 600 ~/notes/deep/b.md",
        "sed -i s/more/more,less/ ~/notes/deep/b.md",
        "ln ~/notes/a.md twin && echo through >> twin && rm twin",
        "ln README.md src/twin",
        "echo through > src/twin",
        "echo own > own && ln own ~/notes/deep/twin",
        "echo through > own && rm own",
        "rm -r ~/.tool/runs",
        "touch ~/brief && mv ~/brief ~/briefer && rm ~/briefer",
        "git config --global alias.st status",
        "git init -q ~/fresh && echo true > ~/fresh/.git/hooks/pre-commit",
        // The session's own work.
        "rm -r ~/made ~/notes/c.md",
    ] {
        night.code(code).passed();
    }
    assert!(night.holds().is_empty());
    assert_eq!(night.json(&["status"])["lost"], serde_json::json!([]));
    night.undo_session();
    assert_eq!(
        (night.home_files(), night.shell("git status -s")),
        (before, "?? draft.txt\n".into())
    );
    night.assize(&["replay"]).passed();
}

#[test]
fn the_effects_that_the_sandbox_saw_are_sealed() {
    let night = Night::new();
    night.code("echo more >> ~/notes/a.md").passed();
    let (export, receipt) = (night.assize(&["export"]).stdout, night.last_receipt());
    let during = format!(r#""during":{}"#, receipt["action"]);
    let verdicts =
        Vec::from_iter(export.split(r#"{"attachments":"#).filter(|entry| entry.contains(&during)));
    assert!(
        matches!(*verdicts, [one] if one.contains("notes/a.md") && one.contains("SEAL")),
        "{verdicts:?}"
    );
    night
        .assize(&["show", &text(&receipt["action"])])
        .passed()
        .says("execute perl")
        .says("seccomp");
}

#[test]
fn an_emptied_file_is_reported_with_the_way_back() {
    let night = Night::new();
    night.code(": > ~/notes/a.md").passed().says("a.md was emptied");
    let lost = night.json(&["status"])["lost"].clone();
    assert!(
        text(&lost[0]["name"]).ends_with("notes/a.md")
            && text(&lost[0]["author"]["summary"]).contains("perl")
    );
    night.assize(&["status"]).says("Lost (");
    night.shell(&text(&lost[0]["command"]));
    assert_eq!(night.read("../home/notes/a.md"), "memory\n");
    assert_eq!(night.json(&["status"])["lost"], serde_json::json!([]));
}

#[test]
fn what_cannot_be_kept_is_not_overwritten() {
    let night = Night::new();
    night.shell(
        "truncate -s 20G ~/notes/big && echo x > ~/notes/one && ln ~/notes/one ~/notes/deep/two",
    );
    for code in ["echo > ~/notes/big", "echo > ~/notes/one"] {
        night.code(code).refused("no snapshot can hold");
    }
    night.code("echo >> ~/notes/big").passed();
    assert_eq!(night.shell("stat -c %s ~/notes/big ~/notes/one"), "21474836481\n2\n");
}

#[test]
fn a_checkout_in_a_temp_folder_is_kept_and_other_scratch_is_not() {
    let night = Night::new();
    night.shell(
        "git init -q ../sibling && echo work > ../sibling/a && echo log > ../log && sleep 0.1",
    );
    night.code("rm ../log").passed();
    assert_eq!(night.last_receipt()["changed"], 0);
    night.code("rm -rf ../sibling").passed();
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.read("../sibling/a"), "work\n");
}

#[test]
fn in_the_home_all_is_outside() {
    let mut night = Night::new();
    night.write(
        "../home/run.pl",
        "unlink 'notes/a.md' or warn $!; open F, '>>notes/deep/b.md'; print F 'x';",
    );
    night.agent.project.root = night.home.clone();
    night.bash("perl run.pl").says("assize approve");
    assert_eq!([night.read("notes/a.md"), night.read("notes/deep/b.md")], ["memory\n", "more\nx"]);
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(night.read("notes/deep/b.md"), "more\n");
}

#[test]
fn assize_run_is_judged_twice_too() {
    let night = Night::new();
    night.enrol();
    night.run(&night.unread("echo more >> ~/notes/a.md"));
    let destroy = night.unread("rm -r ~/notes");
    night.assize(&["run", &destroy]).refused("assize approve");
    night.approve(&night.agent.only_hold());
    assert_eq!(night.run(&destroy)["enforced"]["files"], true);
    night.assize(&["undo", "--since", "1h", "--yes"]).passed();
    assert_eq!(night.read("../home/notes/a.md"), "memory\n");
}

#[test]
fn tools_may_replace_what_is_theirs_or_committed() {
    let night = Night::new();
    night.shell(
        "mkdir -p ~/venvs/p/bin ~/bin; touch ~/venvs/p/pyvenv.cfg; echo a | tee ~/bin/a > ~/venvs/p/bin/a
        git worktree add -q ~/side -b side; git clone -q . ~/clone; echo mine > ~/side/mine",
    );
    let work = "rm ~/venvs/p/bin/a && install README.md ~/bin/a && rm ~/side/README.md \
                && git -C ~/clone rm -q README.md && git -C ~/clone gc -q";
    night.code(work).passed();
    assert_eq!(night.holds(), [Value::Null; 0]);
    night.undo_session();
    assert!(!night.json(&["status"])["changes"].to_string().contains("bin/a"));
    for code in ["rm ~/side/mine", "rm ~/clone/README.md"] {
        night.code(code).refused("assize approve");
    }
}

#[test]
fn a_denial_is_only_for_what_the_person_saw() {
    let night = Night::new();
    let command = night.unread("rm ~/notes/$(cat ../name)");
    night.write("../name", "a.md");
    night.bash(&command).refused("assize approve");
    night.assize(&["deny", &night.agent.only_hold()]).passed();
    night.bash(&command).refused("denied");
    night.write("../name", "deep/b.md");
    night.bash(&command).refused("assize approve");
}
