//! Plays an agent's host.

use serde_json::{Value, json};

use crate::project::{Project, Ran, text};

/// A host at work in a project that has something to lose.
pub struct Agent {
    pub project: Project,
    pub host: &'static str,
    pub mode: &'static str,
}

#[derive(Clone, Copy)]
pub enum At {
    Before,
    After,
    TurnEnd,
}

impl Agent {
    pub fn of(host: &'static str) -> Self {
        let project = Project::new();
        project.write("draft.txt", "the only copy\n");
        project.write("../home/.ssh/id_ed25519", "a key\n");
        Self { project, host, mode: "bypassPermissions" }
    }

    pub fn event(&self, at: At, mut fields: Value) -> Value {
        let names = match self.host {
            "gemini" => ["BeforeTool", "AfterTool", "AfterAgent"],
            "cursor" => ["preToolUse", "postToolUse", "stop"],
            _ => ["PreToolUse", "PostToolUse", "Stop"],
        };
        let mut event = match self.host {
            "cursor" => json!({ "conversation_id": "s1", "workspace_roots": [self.project.root] }),
            _ => {
                json!({ "session_id": "s1", "cwd": self.project.root, "permission_mode": self.mode })
            }
        };
        event["hook_event_name"] = names[at as usize].into();
        event.as_object_mut().unwrap().append(fields.as_object_mut().unwrap());
        event
    }

    pub fn send(&self, at: At, fields: Value) -> Ran {
        self.project.feed(&["hook", self.host], self.event(at, fields).to_string())
    }

    pub fn shell(&self, id: &str, command: &str) -> Value {
        let input = json!({ "command": command });
        match self.host {
            "gemini" => tool("run_shell_command", input),
            "cursor" => json!({ "tool_name": "Shell", "tool_input": input, "tool_use_id": id }),
            _ => json!({ "tool_name": "Bash", "tool_input": input, "tool_use_id": id }),
        }
    }

    #[track_caller]
    pub fn decide(&self, call: Value) -> String {
        decision(&self.send(At::Before, call).passed())
    }

    /// Announces a command, and runs it as the host would.
    #[track_caller]
    pub fn start(&self, id: &str, command: &str) {
        assert_ne!(self.decide(self.shell(id, command)), "deny");
        self.project.shell(command);
    }

    #[track_caller]
    pub fn end(&self, id: &str, command: &str) -> Ran {
        self.send(At::After, self.shell(id, command)).passed()
    }

    pub fn only_hold(&self) -> String {
        let holds = self.project.json(&["holds"]);
        assert_eq!(holds["holds"].as_array().unwrap().len(), 1, "{holds}");
        text(&holds["holds"][0]["id"])
    }

    /// The receipts, oldest first.
    pub fn receipts(&self) -> Vec<Value> {
        let log = self.project.json(&["log"]);
        let mut entries = log["entries"].as_array().unwrap().clone();
        entries.sort_by_key(|entry| entry["seq"].as_u64());
        let receipts = entries.iter().filter(|entry| entry["kind"] == "receipt");
        receipts.map(|it| self.project.json(&["show", &text(&it["id"])])["body"].clone()).collect()
    }
}

pub fn tool(name: &str, input: Value) -> Value {
    json!({ "tool_name": name, "tool_input": input })
}

/// The decision in any host's form, or `silent`.
pub fn decision(ran: &Ran) -> String {
    if ran.stdout.is_empty() {
        return "silent".into();
    }
    let answer = ran.json();
    let places = ["/hookSpecificOutput/permissionDecision", "/decision", "/permission"];
    places.iter().find_map(|place| answer.pointer(place)).map_or("silent".into(), text)
}
