//! An agent with a session on a running `assize mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::project::{Project, text};

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
}

impl Project {
    pub fn client(&self) -> Client {
        Client::of(&mut self.command("assize"))
    }

    pub fn client_as(&self, token: &str) -> Client {
        Client::of(self.command("assize").env("ASSIZE_AGENT_TOKEN", token))
    }
}

impl Client {
    pub fn of(assize: &mut Command) -> Self {
        let mut server =
            assize.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { server, answers, session: json!({}) };
        let info = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info});
        client.request("initialize", hello);
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        let opened = client.call("arif_init", json!({"intent": "try the kernel"})).unwrap();
        client.session =
            json!({"session_id": opened["session_id"], "session_token": opened["session_token"]});
        client
    }

    /// A tool's result, or its refusal.
    pub fn call(&mut self, tool: &str, mut arguments: Value) -> Result<Value, String> {
        arguments.as_object_mut().unwrap().extend(self.session.as_object().unwrap().clone());
        outcome(&self.request("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
}

/// What a tool call gave, or its refusal.
pub fn outcome(result: &Value) -> Result<Value, String> {
    match result["isError"].as_bool() {
        Some(true) => Err(text(&result["content"][0]["text"])),
        _ => Ok(result["structuredContent"].clone()),
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its input first, which ends it.
        self.server.wait().ok();
    }
}
