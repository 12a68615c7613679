//! The shell is as it is without us.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn its_status_folder_and_variables_are_the_shells_own() {
    let night = Night::new();
    assert_eq!(night.bash("echo out; echo err >&2; exit 7").says("out").says("err").status, 7);
    night.bash("cd src").passed();
    assert!(night.read("../cwd").ends_with("project/src\n"));

    night.announce("env");
    let mut shell = night.host_shell("env");
    let confined = Ran::from(shell.env("odd.name", "a b").output().unwrap()).passed().stdout;
    let ours = Vec::from_iter(
        confined.lines().filter_map(|it| it.split_once('=')?.0.strip_prefix("ASSIZE_")),
    );
    assert!(confined.contains("odd.name=a b\n"));
    assert_eq!(std::collections::BTreeSet::from_iter(ours), ["ACTION", "ENCODER"].into());
}

#[test]
fn a_signal_reaches_the_command_and_its_end_reaches_the_host() {
    let night = Night::new();
    for signal in [Signal::TERM, Signal::KILL] {
        let command = "echo $$ > ../pid; exec sleep 60";
        night.announce(command);
        let mut shell = night.host_shell(command).spawn().unwrap();
        wait_until(|| night.has("../pid") && night.read("../pid").ends_with('\n'));
        kill_process(Pid::from_child(&shell), signal).unwrap();
        assert_eq!(shell.wait().unwrap().signal(), Some(signal.as_raw()));
        wait_until(|| !night.has(&format!("/proc/{}", night.read("../pid").trim())));
        night.shell("rm ../pid");
    }
}

#[test]
fn a_command_with_no_verdict_is_judged_in_the_shell_and_a_verdict_works_once() {
    let night = Night::new();
    let run = |command: &str| Ran::from(night.host_shell(command).output().unwrap());
    run("rm draft.txt").refused("assize approve");
    run(&night.unread("rm ~/notes/a.md")).refused("outside the workspace");
    night.enrol();
    night.shell("mv draft.txt notes.txt");
    night.agent.decide(night.agent.shell("held", "rm notes.txt"));
    night.approve(&text(&night.holds().pop().unwrap()["id"]));
    night.bash("rm notes.txt").passed();
    night.write("notes.txt", "another\n");
    run("rm notes.txt").refused("assize approve");

    run("touch new.txt").passed();
    night.assize(&["undo", "--yes"]).passed();
    assert!(!night.has("new.txt") && night.has("notes.txt"));
}

#[test]
fn hooks_servers_and_inner_shells_pass_straight_through() {
    let night = Night::new();
    let mut hook = night.command(night.home.join(".claude/hooks/assize-shell").to_str().unwrap());
    assert!(
        hook.arg("rm draft.txt").env("CLAUDE_PROJECT_DIR", &night.root).status().unwrap().success()
    );
    assert_eq!(
        night.json(&["log"])["entries"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["verdict"].is_string())
            .count(),
        0
    );
    night.code("~/.claude/hooks/assize-shell 'touch inner'").passed();
    assert_eq!(
        (night.agent.receipts().len(), paths(&night.last_receipt(), "changes")),
        (1, vec!["inner".into()])
    );
}

#[test]
fn assize_itself_works_inside_a_confined_command() {
    let night = Night::new();
    let store = format!("ASSIZE_HOME={}", night.store.display());
    night.code(&format!("{store} assize status && {store} assize run 'touch inner'")).passed();
    assert!(night.has("inner") && night.holds().is_empty());
}

#[test]
fn another_project_is_left_alone() {
    let mut night = Night::new();
    night.assize(&["install", "claude", "--remove"]).passed();
    night.assize(&["install", "claude", "--project"]).passed();
    night.write("../other/draft.txt", "");
    night.agent.project.root = night.root.with_file_name("other");
    assert!(night.host_shell("rm draft.txt ~/notes/a.md").status().unwrap().success());
}

#[test]
fn a_known_command_under_sudo_runs_unconfined_and_unread_code_waits() {
    let night = Night::new();
    night.write(
        "../home/.local/bin/sudo",
        "#!/bin/sh\ngrep Seccomp_filters /proc/self/status > ../filters; exec \"$@\"\n",
    );
    night.shell("chmod +x ~/.local/bin/sudo");
    night.bash("sudo touch made").passed();
    assert_eq!(night.read("../filters"), night.shell("grep Seccomp_filters /proc/self/status"));
    let receipt = night.last_receipt();
    assert_eq!(
        (&receipt["enforced"]["unconfined"], paths(&receipt, "changes")),
        (&serde_json::json!(["sudo"]), vec!["made".into()])
    );
    assert_eq!(night.agent.decide(night.agent.shell("x", "sudo perl ../run.pl")), "deny");
}
