//! Input past each stated limit, at each door. It is refused within a cap on memory and on
//! processor time, which unlike the clock does not depend on the machine's load.

use std::process::Command;

use assize_record::limits::*;
use serde_json::json;

use crate::mcp::Client;
use crate::project::{Project, Ran, text};

const CAPS: &str = "ulimit -d 262144 -t 20";

impl Project {
    /// Runs a command line under the caps. `huge` is a file of 4 GiB, with no blocks.
    fn capped(&self, line: &str) -> Ran {
        let huge = std::fs::File::create(self.home.join("huge")).unwrap();
        huge.set_len(4 << 30).unwrap();
        self.command("bash").args(["-c", &format!("{CAPS}; {line}")]).output().unwrap().into()
    }

    fn capped_assize(&self) -> Command {
        let mut command = self.command("bash");
        command.args(["-c", &format!("{CAPS}; exec assize \"$@\""), "assize"]);
        command
    }
}

/// A JSON array that all but fills a message.
fn crowd() -> String {
    format!("[{}0]", "0,".repeat(MESSAGE_BYTES / 2 - 1024))
}

#[test]
fn the_command_line_refuses_arguments_input_and_files() {
    let project = Project::new();
    project.write("../home/long", "x".repeat(COMMAND_BYTES + 1));
    project.write("../home/note", "x".repeat(NOTE_BYTES + 1));
    project.write("../home/deep", "$(".repeat(COMMAND_BYTES / 4));
    project
        .write("../home/steps", json!({"steps": vec![json!({"run": "a"}); 200_000]}).to_string());
    let paths = Vec::from_iter((0..=EFFECTS).map(|number| number.to_string()));
    project.write("../home/wide", format!("rm {}", paths.join(" ")));
    for (line, refusal) in [
        ("assize run - < /dev/zero", "over the limit"),
        ("assize run - < ~/long", "over the limit"),
        ("assize run - < ~/steps", "the number of steps"),
        ("assize run - < ~/wide", "split it"),
        ("assize run \"$(< ~/deep)\"", "levels deep"),
        ("assize stop --note \"$(< ~/note)\"", "over the limit"),
        ("assize recall \"$(< ~/note)\"", "over the limit"),
        ("assize ask \"$(< ~/note)\"", "over the limit"),
        ("assize act frame - < /dev/zero", "over the limit"),
        ("assize act frame ~/huge", "over the limit"),
        ("assize policy test ~/huge", "over the limit"),
        ("mkdir .assize; ln ~/huge .assize/policy.toml; assize run ls", "over the limit"),
    ] {
        project.capped(line).refused(refusal);
    }
    project.capped("assize verify").passed();
}

#[test]
#[ignore = "needs the encoder"]
fn ingest_refuses_a_large_or_deep_document() {
    let project = Project::new();
    project.write("../home/deep.html", "<div>".repeat(1 << 20));
    project.capped("assize ingest ~/deep.html").refused("nested more than");
    project.capped("mv ~/huge ~/huge.txt; assize ingest ~/huge.txt").refused("larger than");
}

#[test]
fn verify_refuses_an_export_or_a_proof_without_end() {
    let project = Project::new();
    project.run("touch a");
    project.shell("assize key > ~/key; assize export > ~/export");
    project.write("../home/crowd", crowd());
    for (input, refusal) in [
        ("cat /dev/zero", "longer than any"),
        ("head -n 3 ~/export; cat /dev/zero", "longer than any"),
        ("head -n 1 ~/export; cat ~/crowd; echo", "not a signed entry"),
        ("echo c2sp.org/tlog-proof@v1; yes", "damaged"),
    ] {
        project.capped(&format!("({input}) | assize verify - --key ~/key")).refused(refusal);
    }
}

#[test]
fn the_hook_blocks_a_call_past_a_limit() {
    let project = Project::new();
    let write = json!({"file_path": "a", "content": "x".repeat(ACTION_BYTES)}).to_string();
    let run = |bytes| json!({"command": "x".repeat(bytes)}).to_string();
    for (session, tool, input) in [
        ("s".into(), "Bash", run(MESSAGE_BYTES)),
        ("s".into(), "Bash", run(COMMAND_BYTES + 1)),
        ("s".into(), "Write", write),
        ("s".into(), "mcp__db__query", format!(r#"{{"rows": {}}}"#, crowd())),
        ("s".repeat(NAME_BYTES + 1), "Bash", run(1)),
    ] {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": session, "cwd": project.root,
            "tool_name": tool, "tool_input": null,
        });
        project.write("../home/event", event.to_string().replace("null", &input));
        let ran = project.capped("assize hook claude < ~/event").says("over the limit");
        assert!(ran.status == 2 || ran.stdout.contains(r#""deny""#), "{ran:?}");
    }
    assert_eq!(project.capped("assize hook claude < /dev/zero").status, 2);
}

#[test]
fn an_mcp_tool_refuses_an_argument_past_its_limit() {
    let project = Project::new();
    let mut agent = Client::of(&mut project.capped_assize());
    let over = |limit: usize| "x".repeat(limit + 1);
    for (tool, arguments) in [
        ("arif_judge", json!({"candidate": over(ACTION_BYTES)})),
        ("arif_judge", json!({"candidate": over(COMMAND_BYTES)})),
        ("arif_judge", json!({"candidate": {"steps": vec![json!({"run": "a"}); STEPS + 1]}})),
        ("arif_judge", json!({"candidate": "ls", "nonce": over(NAME_BYTES)})),
        ("arif_forge", json!({"mode": "query", "query": over(NOTE_BYTES)})),
        ("arif_seal", json!({"payload": over(RECORD_BYTES), "ack_irreversible": true})),
        ("arif_memory", json!({"mode": "remember", "content": over(MEMORY_BYTES)})),
    ] {
        let refusal = agent.call(tool, arguments).unwrap_err();
        assert!(refusal.contains("limit") && refusal.len() < 1000, "{tool}: {refusal}");
    }
    assert_eq!(agent.call("arif_judge", json!({"candidate": "ls"})).unwrap()["verdict"], "SEAL");
}

#[test]
fn the_mcp_server_refuses_a_message_past_a_limit_and_goes_on() {
    let project = Project::new();
    let mut agent = Client::of(&mut project.capped_assize());
    for context in [json!("x".repeat(MESSAGE_BYTES)).to_string(), crowd()] {
        let call = format!(r#"{{"name":"arif_init","arguments":{{"context":{context}}}}}"#);
        agent.send(format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{call},"id":7}}"#));
        let answer = agent.answer();
        assert_eq!(answer["id"], 7);
        assert!(text(&answer["error"]["message"]).contains("over the limit"), "{answer}");
        assert_eq!(agent.request("ping", json!({})), json!({}));
    }
    agent.hang_up();
}
