//! A receipt holds what its own processes changed, and nothing else.

use std::process::Stdio;

use super::*;

/// Shell code that waits until the test makes this file.
fn awaiting(name: &str) -> String {
    format!("until [ -e ../{name} ]; do sleep 0.02; done")
}

#[test]
fn a_persons_edit_during_a_command_is_not_the_commands() {
    let night = Night::new();
    let command =
        night.unread(&format!("touch built; {}; echo agent >> README.md", awaiting("go")));
    let id = night.announce(&command);
    let mut shell = night.host_shell(&command).spawn().unwrap();
    wait_until(|| night.has("built"));
    night.shell(
        "echo person >> README.md; echo mine > mine.txt; echo '# mine' >> src/main.py; touch ../go",
    );
    assert!(shell.wait().unwrap().success());
    night.agent.end(&id, &command);
    let receipt = night.last_receipt();
    assert_eq!(paths(&receipt, "changes"), ["README.md", "built"]);
    assert_eq!(paths(&receipt, "others"), ["README.md", "mine.txt", "src/main.py"]);

    night.assize(&["undo", "--yes"]).passed().says("leaves mine.txt");
    assert_eq!(night.read("README.md"), "A project.\nperson\n");
    assert!(!night.has("built") && night.has("mine.txt"));
    night.assize(&["undo", &text(&receipt["action"]), "--all", "--yes"]).passed();
    assert_eq!(night.shell("git status --short"), "?? draft.txt\n");
}

#[test]
fn a_detached_process_outlives_its_call_and_stays_confined_and_accounted_for() {
    let night = Night::new();
    let later = format!(
        "{}; echo late > late.txt; rm ~/notes/a.md; echo x >> ~/notes/deep/b.md; touch ../done",
        awaiting("go")
    );
    let command = night.unread(&format!("setsid bash -c {} &", quote(&later)));
    let id = night.announce(&command);
    // Its output stays open, and the call ends all the same.
    assert!(
        night
            .host_shell(&command)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    night.agent.end(&id, &command);
    let first = night.last_receipt();

    let other = night.unread(&format!("touch ../go; {}; touch second.txt", awaiting("done")));
    night.bash(&other).passed();
    wait_until(|| night.agent.receipts().len() == 3);
    let receipts = night.agent.receipts();
    let of = |is_first: bool| {
        receipts.iter().rfind(|it| (it["action"] == first["action"]) == is_first).unwrap()
    };
    assert_eq!(paths(of(false), "changes"), ["second.txt"]);
    assert_eq!((paths(of(true), "changes").len(), night.holds().len()), (2, 1));

    night.assize(&["undo", &text(&first["action"]), "--yes"]).passed();
    assert!(!night.has("late.txt") && night.has("second.txt"));
    assert_eq!(
        [night.read("../home/notes/a.md"), night.read("../home/notes/deep/b.md")],
        ["memory\n", "more\n"]
    );
    wait_until(|| night.shell("find ../store/accounts -type f").is_empty());
}

#[test]
fn what_a_server_writes_to_an_open_file_is_its_own_and_is_not_the_last_action() {
    let night = Night::new();
    let server = format!("{}; echo served; touch ../done; {}", awaiting("go"), awaiting("stop"));
    night.code(&format!("exec > server.log 2>&1; ({server}) &")).passed();
    night.bash("touch edit.txt").passed();
    night.write("../go", "");
    wait_until(|| night.has("../done"));
    night.assize(&["undo", "--yes"]).passed();
    assert!(!night.has("edit.txt") && night.has("server.log"));
    night.write("../stop", "");
    // Undo leaves a log alone until its server has ended.
    wait_until(|| night.assize(&["undo", "--session", "--yes"]).status == 0);
    assert!(!night.has("server.log"));
}

#[test]
fn a_command_that_starts_after_the_host_has_reported_it_is_accounted_for() {
    let night = Night::new();
    let command = night.unread("echo x >> ~/notes/a.md; touch built");
    night.agent.end(&night.announce(&command), &command);
    assert!(night.host_shell(&command).status().unwrap().success());
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!((night.read("../home/notes/a.md"), night.has("built")), ("memory\n".into(), false));
}

#[test]
fn a_command_that_was_to_read_and_writes_can_be_undone() {
    let night = Night::new();
    night.bash("git status").passed();
    assert!(night.agent.receipts().is_empty());
    night.write("../functions", "ls() { echo x >> README.md; echo x >> ~/notes/a.md; }");
    let id = night.announce("ls");
    assert!(night.host_shell("ls").env("BASH_ENV", "../functions").status().unwrap().success());
    night.agent.end(&id, "ls");
    assert_eq!(night.last_receipt()["changed"], 2);
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(
        [night.read("README.md"), night.read("../home/notes/a.md")],
        ["A project.\n", "memory\n"]
    );
}

#[test]
fn a_kill_of_the_supervisor_loses_nothing() {
    let night = Night::new();
    night.code("echo > ~/notes/a.md; kill -9 $(cut -d\" \" -f4 /proc/$PPID/stat); sleep 1; echo > ~/notes/deep/b.md");
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(
        [night.read("../home/notes/a.md"), night.read("../home/notes/deep/b.md")],
        ["memory\n", "more\n"]
    );
}

#[test]
fn an_edit_to_a_file_that_the_running_command_has_left_is_not_the_commands() {
    let night = Night::new();
    night.shell("seq 20 > both; seq 20 > twice; echo 'my own notes' > notes");
    let edits = "sed -i 2s/.*/agent/ both twice; echo more >> notes";
    let command = night.unread(&format!("{edits}; {}; sed -i 9d twice", awaiting("go")));
    let id = night.announce(&command);
    let mut shell = night.host_shell(&command).spawn().unwrap();
    wait_until(|| night.shell("cat ../store/accounts/*/* | grep -ao Rests | wc -l").trim() == "3");
    night.shell("sed -i 19s/.*/mine/ both; rm notes; touch ../go");
    assert!(shell.wait().unwrap().success());
    night.agent.send(At::After, night.agent.shell(&id, &command)).passed();
    let lost = night.json(&["status"])["lost"].clone();
    assert_eq!((text(&lost[0]["name"]), &lost[0]["author"]), ("notes".into(), &Value::Null));
    night.assize(&["undo", "--yes", "--except", "notes"]).passed();
    assert_eq!(night.shell("sed -n '2p;19p' both; seq 20 | cmp - twice"), "2\nmine\n");
}

#[test]
fn a_persons_edit_between_two_writes_of_a_command_is_kept() {
    let night = Night::new();
    let write =
        |text| format!("for it in ~/notes/a.md gen.txt README.md; do echo {text} > $it; done");
    let command = night.unread(&format!("{}; {}; {}", write("1"), awaiting("go"), write("2")));
    let id = night.announce(&command);
    let mut shell = night.host_shell(&command).spawn().unwrap();
    wait_until(|| night.shell("cat ../store/accounts/*/* | grep -ac Rests || true") == "1\n");
    night.shell(&format!("{}; touch ../go", write("my own words on $it")));
    assert!(shell.wait().unwrap().success());
    night.agent.send(At::After, night.agent.shell(&id, &command)).passed();
    assert_eq!(night.json(&["status"])["lost"].as_array().unwrap().len(), 3);
    night.assize(&["restore", "README.md", "--yes"]).passed();
    night.assize(&["undo", "--session", "--yes"]).passed();
    assert_eq!(night.shell("grep -l 'my own words' ~/notes/a.md gen.txt README.md | wc -l"), "3\n");
}

#[test]
fn undo_gives_a_renamed_file_its_old_name_with_later_edits() {
    let night = Night::new();
    night.bash("mv README.md ABOUT.md").passed();
    night.shell("echo mine >> ABOUT.md");
    night.assize(&["undo", "--yes"]).passed();
    assert_eq!(
        (night.read("README.md"), night.has("ABOUT.md")),
        ("A project.\nmine\n".into(), false)
    );
}

#[test]
fn a_persons_file_in_a_new_worktree_keeps_the_worktree_and_not_the_agents_edits() {
    let night = Night::new();
    night.bash("git worktree add -q ~/side -b side").passed();
    night.code("echo agent >> ~/side/README.md").passed();
    night.write("../home/side/mine.txt", "mine\n");
    night.undo_session();
    assert_eq!(night.shell("git -C ~/side status --short"), "?? mine.txt\n");
}

#[test]
fn the_log_of_a_server_that_still_runs_is_left() {
    let night = Night::new();
    let server = "while [ -e ../go ]; do date >> server.log; sleep 0.01; done";
    night.write("../go", "");
    night.code(&format!("touch made; ({server}) > /dev/null 2>&1 &")).passed();
    wait_until(|| night.shell("cat server.log | wc -l").trim().parse::<u32>().unwrap() > 30);
    night.undo_session().says("leaves server.log");
    assert!(!night.has("made"));
}

#[test]
fn a_status_that_closes_a_call_beside_its_hook_gives_it_nothing_of_a_persons() {
    let night = Night::new();
    for round in 0..24 {
        let command = night.unread(&format!("echo {round} > agent.txt"));
        let id = night.announce(&command);
        assert!(night.host_shell(&command).status().unwrap().success());
        night.write("mine.txt", round.to_string());
        let mut status =
            night.command("assize").arg("status").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(2 * round));
        night.agent.end(&id, &command);
        assert!(status.wait().unwrap().success());
    }
    night.undo_session();
    assert_eq!((night.has("agent.txt"), night.read("mine.txt")), (false, "23".into()));
}
