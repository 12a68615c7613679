//! The resident process, as a hook starts it and as accidents end it.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::hook::agent::{Agent, At, decision};
use crate::project::{Project, Ran, changes, wait_until};

/// The resident processes of a project's store.
fn residents(store: &std::path::Path) -> Vec<Pid> {
    let home = format!("ASSIZE_HOME={}\0", store.display());
    let has = |file: PathBuf, part: &str| {
        String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(part)
    };
    let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    all.filter(|it| has(it.join("cmdline"), "\0--resident\0") && has(it.join("environ"), &home))
        .filter_map(|it| Pid::from_raw(it.file_name()?.to_str()?.parse().ok()?))
        .collect()
}

#[track_caller]
fn the_resident(project: &Project) -> Pid {
    let found = residents(&project.store);
    assert_eq!(found.len(), 1, "{found:?}");
    found[0]
}

fn socket(project: &Project) -> PathBuf {
    let files = fs::read_dir(project.store.join("resident")).unwrap().flatten();
    files.map(|it| it.path()).find(|it| it.extension().is_none()).unwrap()
}

/// One whole call, and the changes in its receipt.
#[track_caller]
fn call(agent: &Agent, id: &str, command: &str) -> Vec<String> {
    agent.start(id, command);
    agent.end(id, command);
    changes(&agent.receipts().pop().unwrap())
}

/// The hook's answer to `command`, when a shell starts it after these `words`.
fn decide_after(agent: &Agent, words: &str, command: &str) -> String {
    agent.project.write("../event", agent.event(At::Before, agent.shell("1", command)).to_string());
    let stdout = agent.project.shell(&format!("{words} hook claude < ../event"));
    decision(&Ran { status: 0, stdout, stderr: String::new() })
}

#[test]
fn one_serves_all_calls_and_ends_with_its_home() {
    let agent = Agent::of("claude");
    assert_eq!(call(&agent, "1", "touch a"), ["created a"]);
    let (first, store) = (the_resident(&agent.project), agent.project.store.clone());
    assert_eq!(call(&agent, "2", "echo more >> src/main.py"), ["modified src/main.py"]);
    assert_eq!(the_resident(&agent.project), first);
    let watches = fs::read_dir(format!("/proc/{}/fdinfo", first.as_raw_pid())).unwrap().flatten();
    let watches = String::from_iter(watches.filter_map(|it| fs::read_to_string(it.path()).ok()));
    let file = rustix::fs::stat(agent.project.root.join("src/main.py")).unwrap();
    assert!(watches.contains(&format!(" ino:{:x} ", file.st_ino)), "it did not do the work");
    assert_eq!(store.join("resident").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    drop(agent);
    wait_until(|| residents(&store).is_empty());
}

#[test]
fn none_starts_when_it_is_switched_off_or_under_a_confined_command() {
    let agent = Agent::of("claude");
    assert_eq!(decide_after(&agent, "ASSIZE_RESIDENT=off assize", "rm draft.txt"), "deny");
    agent.project.write("inner", "exec assize hook claude < ../event\n");
    agent.project.write("../run.pl", "system 'sh', 'inner'; print 'ran';\n");
    agent.project.assize(&["run", "perl ../run.pl"]).says("ran");
    assert_eq!(residents(&agent.project.store), []);
}

#[test]
fn each_call_is_judged_with_the_variables_of_its_caller() {
    let agent = Agent::of("claude");
    let command = "rm -f \"$DOOMED\"";
    for (name, wanted) in [("draft.txt", "deny"), ("README.md", "allow"), ("draft.txt", "deny")] {
        assert_eq!(
            decide_after(&agent, &format!("DOOMED={name} assize"), command),
            wanted,
            "{name}"
        );
    }
    the_resident(&agent.project);
}

#[test]
fn a_confined_command_gets_no_answer() {
    let agent = Agent::of("claude");
    agent.project.assize(&["install", "claude"]).passed();
    call(&agent, "1", "touch a");
    let caller =
        json!({ "agent": "claude", "session": "s", "purpose": "", "cwd": agent.project.root });
    let event = json!({ "caller": caller, "kind": "Other" });
    let request =
        json!({ "Event": { "event": event, "env": {}, "time": { "secs": 9, "nanos": 0 } } });
    let (mut own, mut answer) =
        (UnixStream::connect(socket(&agent.project)).unwrap(), String::new());
    writeln!(own, "{request}").and_then(|()| own.read_to_string(&mut answer)).unwrap();
    assert!(answer.contains("Told"), "{answer}");

    let script = format!(
        "use IO::Socket::UNIX; $SIG{{PIPE}} = 'IGNORE'; $s = IO::Socket::UNIX->new(Peer => '{}');\n\
         print $s '{request}', \"\\n\" if $s; print 'heard [', $s ? <$s> : '', ']';",
        socket(&agent.project).display()
    );
    agent.project.write("../ask.pl", script);
    agent.project.assize(&["run", "perl ../ask.pl"]).says("heard []");
    let mut shell = agent
        .project
        .command(agent.project.home.join(".claude/hooks/assize-shell").to_str().unwrap());
    Ran::from(shell.arg("perl ../ask.pl").output().unwrap()).says("heard []");
    assert!(agent.project.shell("perl ../ask.pl").contains("Told"));
}

#[test]
fn hooks_that_start_at_once_share_one_and_each_gets_its_verdict() {
    let agent = Agent::of("claude");
    let decide =
        |id: usize| agent.decide(agent.shell(&id.to_string(), ["touch a", "rm draft.txt"][id % 2]));
    let answers = std::thread::scope(|scope| {
        let hooks = Vec::from_iter((0..8).map(|id| scope.spawn(move || decide(id))));
        Vec::from_iter(hooks.into_iter().map(|hook| hook.join().unwrap()))
    });
    assert_eq!(answers, ["allow", "deny"].repeat(4));
    the_resident(&agent.project);
    agent.project.assize(&["verify"]).passed();
}

#[test]
fn a_kill_at_any_moment_loses_nothing_and_opens_no_gate() {
    let (agent, mut dice) = (Agent::of("claude"), fastrand::Rng::with_seed(22));
    let (project, before) = (&agent.project, agent.project.tree());
    let mut send_and_kill = |at, id: &str, command: &str| {
        let mut hook = project.command("assize");
        hook.args(["hook", "claude"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut hook, victims) = (hook.spawn().unwrap(), residents(&project.store));
        write!(hook.stdin.take().unwrap(), "{}", agent.event(at, agent.shell(id, command)))
            .unwrap();
        std::thread::sleep(std::time::Duration::from_micros(dice.u64(..40_000)));
        victims.into_iter().for_each(|it| kill_process(it, Signal::KILL).unwrap_or(()));
        decision(&Ran::from(hook.wait_with_output().unwrap()).passed())
    };
    for round in 0..8 {
        let (id, edit) =
            (round.to_string(), format!("echo {round} | tee new{round} >> src/main.py"));
        assert_eq!(send_and_kill(At::Before, "refused", "rm draft.txt"), "deny");
        assert_eq!(send_and_kill(At::Before, &id, &edit), "allow");
        project.shell(&edit);
        send_and_kill(At::After, &id, &edit);
    }
    project.assize(&["undo", "--session", "--yes"]).passed();
    assert_eq!(project.tree(), before);
    project.assize(&["replay"]).passed();
}

#[test]
fn one_that_is_suspended_is_passed_over() {
    let agent = Agent::of("claude");
    call(&agent, "1", "touch a");
    let resident = the_resident(&agent.project);
    kill_process(resident, Signal::STOP).unwrap();
    let answer = agent.send(At::Before, agent.shell("2", "touch b"));
    kill_process(resident, Signal::CONT).unwrap();
    assert_eq!(decision(&answer), "allow");
    agent.project.shell("touch b");
    agent.end("2", "touch b");
    assert_eq!(agent.project.json(&["status"])["running"], json!([]));
    assert_eq!(agent.receipts().len(), 2);
}

#[test]
fn an_upgrade_ends_it() {
    let agent = Agent::of("claude");
    let upgrade = "cp \"$(command -v assize)\" ../next && mv ../next ../assize && ../assize";
    assert_eq!(decide_after(&agent, upgrade, "rm draft.txt"), "deny");
    let old = the_resident(&agent.project);
    assert_eq!(decide_after(&agent, upgrade, "rm draft.txt"), "deny");
    wait_until(|| !residents(&agent.project.store).contains(&old));
    the_resident(&agent.project);
}

#[test]
fn a_ledger_that_is_put_back_under_it_is_read_anew() {
    let agent = Agent::of("claude");
    call(&agent, "1", "touch a");
    agent.project.shell("mkdir ../copy; cp $ASSIZE_HOME/ledger.{db,db-wal,checkpoint} ../copy");
    call(&agent, "2", "touch b");
    agent.project.shell("cp ../copy/* $ASSIZE_HOME");
    assert_eq!(call(&agent, "3", "touch c"), ["created c"]);
    assert_eq!(agent.receipts().len(), 2);
    agent.project.assize(&["verify"]).passed();
}
