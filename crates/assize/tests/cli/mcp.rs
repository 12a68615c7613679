//! An agent with a session on a running `assize mcp`.

use std::fmt::Display;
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
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        self.begin(tool, arguments);
        outcome(&self.answer()["result"])
    }

    /// Sends a call, with the id 1, and does not wait for it.
    pub fn begin(&mut self, tool: &str, mut arguments: Value) {
        arguments.as_object_mut().unwrap().extend(self.session.as_object().unwrap().clone());
        self.send(request("tools/call", json!({"name": tool, "arguments": arguments})));
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(request(method, params));
        self.answer()["result"].take()
    }

    pub fn send(&mut self, message: impl Display) {
        let line = format!("{message}\n");
        self.server.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// The server's next message.
    pub fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Closes the server's input, on which it must end in good order.
    #[track_caller]
    pub fn hang_up(mut self) {
        assert!(self.server.wait().unwrap().success());
    }
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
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
