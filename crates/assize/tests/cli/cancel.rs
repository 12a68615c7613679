//! An MCP client can end an action, and its receipt is still sealed.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::project::{Project, wait_until};

#[test]
fn a_cancellation_or_the_end_of_input_ends_the_action() {
    for hangs_up in [false, true] {
        let project = Project::new();
        let mut command = project.command("assize");
        let mut server =
            command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = server.stdin.take().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let send = |mut message: Value| {
            message["jsonrpc"] = "2.0".into();
            writeln!(&input, "{message}").unwrap();
        };
        let mut answer = || {
            let answer: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
            answer["result"]["structuredContent"].clone()
        };
        let call = |id: u32, name: &str, arguments: &Value| {
            send(
                json!({"id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments}}),
            );
        };
        let hello = json!({
            "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"},
        });
        send(json!({"id": 0, "method": "initialize", "params": hello}));
        answer();
        send(json!({"method": "notifications/initialized"}));
        call(1, "arif_init", &json!({"intent": "Wait for a long time"}));
        let session = answer();
        let with_session = |mut arguments: Value| {
            for key in ["session_id", "session_token"] {
                arguments[key] = session[key].clone();
            }
            arguments
        };
        call(2, "arif_judge", &with_session(json!({"candidate": "touch began; sleep 600"})));
        let order = json!({"seal_verdict_id": answer()["seal_verdict_id"], "manifest": "@judged"});
        call(3, "arif_forge", &with_session(order));
        wait_until(|| project.has("began"));

        let is_sealed = || project.assize(&["export"]).stdout.contains(r#""exited":130"#);
        if !hangs_up {
            send(json!({"method": "notifications/cancelled", "params": {"requestId": 3}}));
            wait_until(is_sealed);
        }
        drop(input);
        assert!(server.wait().unwrap().success() && is_sealed());
    }
}
