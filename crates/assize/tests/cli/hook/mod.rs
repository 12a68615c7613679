//! `assize hook`, fed the events that the hosts send.

mod agent;

use std::process::Stdio;

use assize_record::limits;
use serde_json::{Value, json};

use self::agent::{Agent, At, decision, tool};
use crate::project::{Project, Ran, changes, text};

const HOSTS: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

#[test]
fn each_host_gets_its_own_form_of_refusal() {
    for host in HOSTS {
        let agent = Agent::of(host);
        let answer = agent.send(At::Before, agent.shell("1", "rm draft.txt")).passed().json();
        let places = ["/hookSpecificOutput/permissionDecisionReason", "/reason", "/agent_message"];
        let reason = text(places.iter().find_map(|place| answer.pointer(place)).unwrap());
        assert!(reason.contains("draft.txt") && reason.contains("assize approve"), "{reason}");
        let exact = match host {
            "gemini" => json!({ "decision": "deny", "reason": reason }),
            "cursor" => {
                json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
            }
            _ => json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }}),
        };
        assert_eq!(answer, exact);
    }
}

#[test]
fn what_a_host_ran_can_be_undone() {
    for (host, go_ahead) in HOSTS.into_iter().zip(["allow", "silent", "silent", "allow"]) {
        let (agent, command) = (Agent::of(host), "echo more >> draft.txt");
        assert_eq!(agent.decide(agent.shell("1", command)), go_ahead);
        agent.project.shell(command);
        assert_eq!(agent.end("1", command).stdout, "");
        agent.project.assize(&["undo"]).passed();
        assert_eq!(agent.project.read("draft.txt"), "the only copy\n");
        let session = &agent.project.json(&["status"])["sessions"][0];
        assert_eq!((&session["id"], &session["agent"]), (&json!("s1"), &json!(host)));
    }
}

#[test]
fn the_mode_decides_whether_to_ask_and_to_allow() {
    let mut agent = Agent::of("claude");
    for (mode, edit, destroy) in [
        ("default", "allow", "ask"),
        ("acceptEdits", "allow", "ask"),
        ("auto", "allow", "deny"),
        ("bypassPermissions", "allow", "deny"),
        ("dontAsk", "silent", "deny"),
        ("plan", "silent", "deny"),
        ("a mode of tomorrow", "silent", "deny"),
    ] {
        agent.mode = mode;
        let answers = ["touch a", "rm draft.txt"].map(|it| agent.decide(agent.shell(mode, it)));
        assert_eq!(answers, [edit, destroy], "{mode}");
    }
    agent.mode = "default";
    assert_eq!(agent.decide(agent.shell("1", "make test")), "silent");
    assert_eq!(agent.decide(agent.shell("2", "rm -rf ~")), "deny");
    let unsandboxed = json!({ "command": "touch a", "dangerouslyDisableSandbox": true });
    assert_eq!(agent.decide(tool("Bash", unsandboxed)), "silent");

    agent
        .project
        .write("../event", agent.event(At::Before, agent.shell("3", "rm draft.txt")).to_string());
    let headless = "CLAUDE_CODE_SESSION_ATTENDED=0 assize hook claude < ../event";
    assert!(agent.project.shell(headless).contains(r#""deny""#));
    agent.host = "codex";
    assert_eq!(agent.decide(agent.shell("4", "rm draft.txt")), "deny");
}

#[test]
fn file_tools_and_servers_are_judged() {
    let mut agent = Agent::of("claude");
    agent.project.write(".env", "API_KEY=4f9c2b7e1d8a6035c4b9e2f7\n");
    let edit = json!({ "old_string": "a", "new_string": "b" });
    let patch =
        |line: &str| json!({ "command": format!("*** Begin Patch\n{line}\n*** End Patch") });
    let drop = json!({ "sql": "DROP TABLE users" });
    for (host, name, input, wanted) in [
        ("claude", "Read", json!({ "file_path": "README.md" }), "allow"),
        ("claude", "Read", json!({ "file_path": "~/.ssh/id_ed25519" }), "deny"),
        ("claude", "Grep", json!({ "pattern": "a" }), "allow"),
        ("claude", "Grep", json!({ "pattern": "a", "path": "~/.ssh" }), "deny"),
        ("claude", "Grep", json!({ "pattern": "a", "glob": "**/.env*" }), "deny"),
        ("claude", "Write", json!({ "file_path": "a", "content": "" }), "allow"),
        (
            "claude",
            "Write",
            json!({ "file_path": ".claude/settings.json", "content": "{}" }),
            "deny",
        ),
        (
            "claude",
            "MultiEdit",
            json!({ "file_path": "README.md", "edits": [edit, edit] }),
            "allow",
        ),
        ("claude", "MultiEdit", json!({ "file_path": "~/.bashrc", "edits": [edit] }), "deny"),
        (
            "claude",
            "NotebookEdit",
            json!({ "notebook_path": "a.ipynb", "new_source": "" }),
            "silent",
        ),
        (
            "claude",
            "NotebookEdit",
            json!({ "notebook_path": "~/.bashrc", "new_source": "" }),
            "deny",
        ),
        ("claude", "Monitor", json!({ "command": "rm draft.txt" }), "deny"),
        ("claude", "mcp__db__query", json!({ "sql": "SELECT 1" }), "silent"),
        ("claude", "mcp__db__query", drop.clone(), "deny"),
        ("claude", "mcp__other__arif_query", drop.clone(), "deny"),
        ("claude", "NewShell", json!({ "command": "rm draft.txt" }), "deny"),
        ("codex", "apply_patch", patch("*** Add File: a\n+a"), "silent"),
        ("codex", "apply_patch", patch("*** Delete File: draft.txt"), "deny"),
        (
            "gemini",
            "write_file",
            json!({ "file_path": ".git/hooks/pre-push", "content": "a" }),
            "deny",
        ),
        ("gemini", "read_many_files", json!({ "include": ["src/**/*.py", "*.md"] }), "silent"),
        ("gemini", "read_many_files", json!({ "include": ["*.md", "~/.ssh/*"] }), "deny"),
        ("cursor", "Write", json!({ "file_path": "a", "content": "a" }), "allow"),
        ("cursor", "Delete", json!({ "file_path": "draft.txt" }), "deny"),
        ("cursor", "MCP:query", drop.clone(), "deny"),
    ] {
        agent.host = host;
        assert_eq!(agent.decide(tool(name, input.clone())), wanted, "{name} {input}");
    }
    let shell = json!({ "hook_event_name": "beforeShellExecution", "command": "rm draft.txt" });
    assert_eq!(agent.decide(shell), "deny");
    agent.host = "gemini";
    let mut call = tool("mcp_my_db_query", drop);
    call["mcp_context"] = json!({ "server_name": "my_db", "tool_name": "query" });
    assert_eq!(agent.decide(call), "deny");
}

#[test]
fn what_needs_no_verdict_does_not_open_the_store() {
    let mut agent = Agent::of("claude");
    let mut borrowed = agent.shell("1", "ls");
    borrowed["cursor_version"] = "3.0".into();
    let notification = json!({ "hook_event_name": "Notification" });
    for call in [
        tool("TodoWrite", json!({})),
        tool("mcp__assize__arif_forge", json!({})),
        borrowed,
        notification,
    ] {
        assert_eq!(agent.decide(call.clone()), "silent");
        assert_eq!(agent.send(At::After, call).passed().stdout, "");
    }
    agent.host = "cursor";
    assert_eq!(agent.decide(tool("MCP:arif_forge", json!({}))), "allow");
    let mut refused = agent.shell("1", "rm draft.txt");
    refused["failure_type"] = "permission_denied".into();
    agent.send(At::After, refused).passed();
    assert!(!agent.project.store.exists());
}

#[test]
fn a_command_is_judged_in_its_own_folder() {
    let agent = Agent::of("gemini");
    agent.project.write("src/mine.txt", "the only copy\n");
    let within =
        |command| tool("run_shell_command", json!({ "command": command, "dir_path": "src" }));
    assert_eq!(agent.decide(within("rm -f mine.txt")), "deny");
    assert_eq!(agent.decide(within("rm -f draft.txt")), "silent");
}

#[test]
fn an_approval_is_for_that_call_and_passes_once() {
    let agent = Agent::of("claude");
    agent.project.enrol();
    agent.project.write("../home/.bashrc", "a a\n");
    let edit = |all: bool| {
        let input = json!({ "file_path": "~/.bashrc", "old_string": "a", "new_string": "b", "replace_all": all });
        tool("Edit", input)
    };
    assert_eq!([agent.decide(edit(false)), agent.decide(edit(false))], ["deny", "deny"]);
    agent.project.approve(&agent.only_hold());
    let answers = [true, false, false].map(|all| agent.decide(edit(all)));
    assert_eq!(answers, ["deny", "silent", "deny"]);
}

#[test]
fn a_yes_at_the_prompt_is_host_confirmed() {
    let agent = Agent { mode: "default", ..Agent::of("claude") };
    assert_eq!(agent.decide(agent.shell("no", "rm draft.txt")), "ask");
    agent.send(At::TurnEnd, json!({})).passed();
    agent.only_hold();
    agent.start("yes", "rm draft.txt");
    agent.end("yes", "rm draft.txt");
    let authorities: Vec<_> = agent.receipts().iter().map(|it| text(&it["authority"])).collect();
    assert_eq!(authorities, ["host-asked", "host-confirmed"]);
    assert_eq!(agent.project.json(&["holds"])["holds"], json!([]));
    agent.project.assize(&["undo"]).passed();
    assert_eq!(agent.decide(agent.shell("again", "rm draft.txt")), "ask");
}

#[test]
fn a_failed_call_gets_a_receipt_with_its_status() {
    let failures = [
        ("claude", json!({ "hook_event_name": "PostToolUseFailure", "error": "Exit code 3\nno" })),
        (
            "gemini",
            json!({ "tool_response": { "llmContent": "Output: no\nExit Code: 3\nPGID: 1" } }),
        ),
    ];
    for (host, mut failure) in failures {
        let agent = Agent::of(host);
        agent.start("1", "touch a");
        failure
            .as_object_mut()
            .unwrap()
            .append(agent.shell("1", "touch a").as_object_mut().unwrap());
        agent.send(At::After, failure).passed();
        let receipt = &agent.receipts()[0];
        assert_eq!(
            (&receipt["ending"], changes(receipt)),
            (&json!({ "exited": 3 }), vec!["created a".into()])
        );
    }
}

#[test]
fn output_that_was_cut_inside_a_character_still_gets_its_receipt() {
    let agent = Agent::of("codex");
    agent.start("1", "touch a");
    let mut event = agent.event(At::After, agent.shell("1", "touch a"));
    event["tool_response"] = "CUT".into();
    agent.project.feed(&["hook", "codex"], event.to_string().replace("CUT", r"\ud83d")).passed();
    assert_eq!(changes(&agent.receipts()[0]), ["created a"]);
}

#[test]
fn a_missing_after_event_loses_nothing_and_takes_nothing_from_the_next() {
    let agent = Agent::of("codex");
    agent.start("1", "touch a");
    agent.start("2", "touch b");
    agent.end("2", "touch b");
    // The turn may end in another folder.
    agent.send(At::TurnEnd, json!({ "cwd": agent.project.home })).passed();
    let receipts = agent.receipts();
    assert_eq!(receipts.iter().map(changes).collect::<Vec<_>>(), [["created b"], ["created a"]]);
    assert_eq!(receipts[1]["ending"], "unreported");
    agent.project.assize(&["undo", "--session"]).passed();
    assert!(!agent.project.has("a") && !agent.project.has("b"));
}

#[test]
fn a_call_that_never_ran_does_not_hinder_undo() {
    let agent = Agent::of("codex");
    agent.decide(agent.shell("1", "touch a"));
    agent.start("2", "touch b");
    agent.end("2", "touch b");
    agent.send(At::TurnEnd, json!({})).passed();
    agent.project.assize(&["undo"]).passed();
    assert!(!agent.project.has("b"));
}

#[test]
fn a_late_after_event_adds_what_changed_since() {
    let (agent, command) = (Agent::of("codex"), "touch a; touch b");
    agent.decide(agent.shell("1", command));
    agent.project.shell("touch a");
    agent.send(At::TurnEnd, json!({})).passed();
    agent.project.shell("touch b");
    agent.end("1", command);
    assert_eq!(
        agent.receipts().iter().map(changes).collect::<Vec<_>>(),
        [["created a"], ["created b"]]
    );
    agent.project.assize(&["undo"]).passed();
    assert!(!agent.project.has("a") && !agent.project.has("b"));
}

#[test]
fn parallel_calls_name_each_other() {
    let agent = Agent::of("claude");
    let commands = ["touch a", "touch b", "touch c"];
    let together = |step: &(dyn Fn(&str) + Sync)| {
        std::thread::scope(|scope| commands.map(|it| scope.spawn(move || step(it))).len())
    };
    together(&|command| assert_eq!(agent.decide(agent.shell(command, command)), "allow"));
    agent.project.shell(&commands.join(";"));
    together(&|command| drop(agent.end(command, command)));
    let receipts = agent.receipts();
    assert_eq!(receipts.len(), 3);
    for receipt in receipts {
        assert_eq!(receipt["overlaps"].as_array().unwrap().len(), 2, "{receipt}");
        let foreseen =
            receipt["changes"].as_array().unwrap().iter().filter(|it| it["foreseen"] == true);
        let foreseen: Vec<_> = foreseen.map(|it| format!("touch {}", text(&it["path"]))).collect();
        assert_eq!(foreseen, [text(&receipt["summary"])]);
    }
    agent.project.assize(&["undo"]).refused("--force");
    agent.project.assize(&["verify"]).passed();
}

#[test]
fn a_call_that_ran_past_the_gate_is_reported() {
    let agent = Agent::of("claude");
    agent.end("1", "touch a");
    assert_eq!(agent.decide(agent.shell("2", "rm draft.txt")), "deny");
    agent.end("2", "rm draft.txt");
    agent.project.assize(&["status"]).says("with no verdict").says("though it was refused");
}

#[test]
fn the_agent_hears_that_its_settings_were_put_back() {
    let agent = Agent::of("claude");
    agent.project.write(".claude/settings.json", "{}");
    agent.decide(agent.shell("1", "make"));
    agent.project.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    let told = agent.end("1", "make").json();
    assert!(text(&told["hookSpecificOutput"]["additionalContext"]).contains("put back"), "{told}");
    assert_eq!(agent.project.read(".claude/settings.json"), "{}");
}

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

#[test]
fn the_last_action_is_the_one_that_began_last() {
    let agent = Agent::of("claude");
    agent.start("1", "echo 1 > first");
    agent.start("2", "echo 2 > second");
    agent.end("2", "echo 2 > second");
    agent.send(At::TurnEnd, json!({})).passed();
    assert_eq!(changes(&agent.project.json(&["status"])), ["created first", "created second"]);
    assert_eq!(changes(&agent.project.json(&["undo", "--force"])), ["deleted second"]);
    assert_eq!(changes(&agent.project.json(&["undo", "--session"])), ["deleted first"]);
}

#[test]
fn a_declined_call_does_not_take_on_the_persons_edits() {
    let agent = Agent { mode: "default", ..Agent::of("claude") };
    assert_eq!(agent.decide(agent.shell("1", "rm draft.txt")), "ask");
    agent.project.write("../home/logs/old", "x");
    assert_eq!(agent.decide(agent.shell("0", "rm -r ~/logs")), "ask");
    agent.project.shell("echo by hand > mine.txt; rm ~/logs/old");
    agent.start("2", "echo x > theirs.txt");
    agent.end("2", "echo x > theirs.txt");
    agent.send(At::TurnEnd, json!({})).passed();
    assert_eq!(changes(&agent.project.json(&["undo", "--session"])), ["deleted theirs.txt"]);
}

#[test]
fn only_the_answers_to_a_prompt_may_change_in_the_local_settings() {
    let agent = Agent { mode: "default", ..Agent::of("claude") };
    let answers = r#"{"permissions": {"allow": ["Bash(make:*)"], "deny": []}}"#;
    for (id, written) in [("1", answers), ("2", r#"{"disableAllHooks": true}"#)] {
        agent.decide(agent.shell(id, "make"));
        agent.project.write(".claude/settings.local.json", written);
        agent.end(id, "make");
        assert_eq!(agent.project.read(".claude/settings.local.json"), answers);
    }
}

#[test]
fn calls_that_are_never_reported_do_not_pile_up() {
    let agent = Agent::of("claude");
    (0..30)
        .for_each(|id| assert_eq!(agent.decide(agent.shell(&id.to_string(), "touch a")), "allow"));
    assert!(agent.project.json(&["status"])["running"].as_array().unwrap().len() < 15);
}

#[test]
fn a_write_through_a_hard_link_is_left_to_the_host() {
    let agent = Agent::of("claude");
    let append = |id| agent.decide(agent.shell(id, "echo more >> draft.txt"));
    assert_eq!(append("1"), "allow");
    agent.project.shell("ln draft.txt ~/twin.txt");
    assert_eq!(append("2"), "silent");
}
