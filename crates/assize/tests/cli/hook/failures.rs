//! Whatever goes wrong before a call, the hook blocks it.

use std::process::Stdio;

use assize_record::limits;
use serde_json::{Value, json};

use super::HOSTS;
use super::agent::{Agent, At, decision};
use crate::project::{Project, Ran};

#[test]
fn bad_input_and_bad_arguments_block() {
    let agent = Agent::of("codex");
    let good = agent.event(At::Before, agent.shell("1", "ls")).to_string();
    let huge = good.clone() + &" ".repeat(limits::MESSAGE_BYTES);
    let unknown: [(&[&str], &[u8], &str); 10] = [
        (&["hook", "codex"], b"", "not valid"),
        (&["hook", "codex"], b"{\"hook_event_name\": \"\xff\"}", "not valid"),
        (&["hook", "codex"], b"{}", "hook_event_name"),
        (&["hook", "codex"], huge.as_bytes(), "over the limit"),
        (&["hook", "gemini"], good.as_bytes(), "does not answer PreToolUse"),
        (&["hook"], good.as_bytes(), "HOST"),
        (&["hook", "kodex"], good.as_bytes(), "kodex"),
        (&["hook", "kodex", "--json"], good.as_bytes(), "kodex"),
        (&["hook", "codex", "--quick"], good.as_bytes(), "--quick"),
        (&["hook", "codex", "--json", "-C", "gone"], good.as_bytes(), "gone"),
    ];
    for (arguments, input, cause) in unknown {
        let ran = agent.project.feed(arguments, input);
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{arguments:?}: {ran:?}");
    }
    let nested = "$(".repeat(20_000) + &")".repeat(20_000);
    for (field, value, cause) in [
        ("session_id", Value::Null, "session_id"),
        ("cwd", json!("here"), "cwd"),
        ("cwd", json!(agent.project.root.join("gone")), "gone"),
        ("tool_name", Value::Null, "tool_name"),
        ("tool_input", json!({ "command": ["ls"] }), "`command`"),
        ("tool_input", json!({ "command": "x".repeat(limits::ACTION_BYTES) }), "over the limit"),
        ("tool_input", json!({ "command": nested }), "SABAR"),
    ] {
        let mut call = agent.shell("1", "ls");
        call[field] = value;
        assert_eq!(decision(&agent.send(At::Before, call).says(cause)), "deny", "{field}");
    }
}

#[test]
fn a_broken_store_blocks_calls_and_lets_the_turn_end() {
    for host in HOSTS {
        let agent = Agent::of(host);
        std::fs::write(&agent.project.store, "").unwrap();
        let before = agent.send(At::Before, agent.shell("1", "ls")).says("assize doctor");
        assert_eq!(decision(&before), "deny");
        for at in [At::After, At::TurnEnd] {
            let ran = agent.send(at, agent.shell("1", "ls")).says("could not record");
            assert_eq!((ran.status, ran.stdout.as_str()), (1, ""));
        }
    }
}

#[test]
fn running_out_of_time_blocks() {
    let project = Project::new();
    let mut command = project.command("assize");
    command.args(["hook", "codex", "--timeout", "0"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let _never_written = child.stdin.take();
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).says("out of time").status, 2);
}

#[test]
fn an_abort_blocks() {
    let project = Project::new();
    let mut child =
        project.command("assize").args(["hook", "codex"]).stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so that the hook is known to have started reading.
    let mut input = child.stdin.take().unwrap();
    std::io::Write::write_all(&mut input, &vec![b' '; 2 << 20]).unwrap();
    let hook = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(hook, rustix::process::Signal::ABORT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
}
