//! What a host writes to a hook's standard input.

use std::io::Read;
use std::path::PathBuf;

use assize_kernel::{Caller, HostResult};
use assize_record::limits;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::host::{CURSOR_SHELL, Host, Moment};
use super::tools::{self, ToolCall};
use crate::cli::Result;
use crate::json::is_crowded;

/// Claude Code's modes in which `ask` reaches a person. `plan` is not one: permissions may be
/// bypassed while a plan is made, and the event does not say so.
const PROMPTING_MODES: &[&str] = &["default", "manual", "acceptEdits"];

/// Its modes in which `allow` only saves a question. In the others the user has narrowed what may
/// run, and a hook must not widen that.
const ALLOWING_MODES: &[&str] = &["default", "manual", "acceptEdits", "auto", "bypassPermissions"];

/// The fields of all hosts' events. A tool's input and output stay unparsed until they are needed,
/// so that nothing in them can hide which event this is.
#[derive(Deserialize)]
pub struct Event {
    pub hook_event_name: String,
    session_id: Option<String>,
    conversation_id: Option<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    workspace_roots: Vec<PathBuf>,
    permission_mode: Option<String>,
    cursor_version: Option<String>,
    tool_name: Option<String>,
    pub tool_use_id: Option<String>,
    tool_input: Option<Box<RawValue>>,
    /// In place of a tool, in Cursor's shell events.
    command: Option<String>,
    mcp_context: Option<McpTool>,
    #[serde(alias = "tool_output", alias = "output")]
    tool_response: Option<Box<RawValue>>,
    #[serde(alias = "error_message")]
    error: Option<Box<RawValue>>,
    failure_type: Option<String>,
}

/// Gemini's account of an MCP tool, whose flat name does not show where the server's name ends.
#[derive(Deserialize)]
struct McpTool {
    server_name: String,
    tool_name: String,
}

impl Event {
    pub fn read(input: impl Read) -> Result<Self> {
        let (mut bytes, limit) = (Vec::new(), limits::MESSAGE_BYTES);
        input.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limit {
            return Err(format!("the event is over the limit of {limit} bytes").into());
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(json).map_err(|e| format!("the event is not valid: {e}").into())
    }

    /// None for an event that does not concern Assize.
    pub fn moment(&self, host: Host) -> Result<Option<Moment>> {
        // Cursor also runs Claude Code's hooks, and would have each call judged twice.
        let borrowed = host == Host::Claude && self.cursor_version.is_some();
        // It reports a call that was refused as one that failed.
        if borrowed || self.failure_type.as_deref() == Some("permission_denied") {
            return Ok(None);
        }
        let name = &self.hook_event_name;
        let shell = CURSOR_SHELL.iter().filter(|_| host == Host::Cursor);
        match host.events().iter().chain(shell).find(|(known, _)| known == name) {
            Some((_, moment)) => Ok(Some(*moment)),
            None if self.tool_name.is_none() && self.command.is_none() => Ok(None),
            None => Err(format!("`assize hook {}` does not answer {name}", host.name()).into()),
        }
    }

    pub fn caller(&self, host: Host) -> Result<Caller> {
        let session = self.conversation_id.as_ref().or(self.session_id.as_ref());
        let cwd = self.cwd.iter().chain(&self.workspace_roots).find(|cwd| cwd.is_absolute());
        Ok(Caller {
            agent: host.name().into(),
            session: session
                .filter(|id| !id.is_empty())
                .ok_or("the event has no session_id")?
                .into(),
            purpose: format!("work that the user gave to {}", host.name()),
            cwd: cwd.ok_or("the event has no absolute cwd")?.clone(),
        })
    }

    /// None for a tool that needs no verdict.
    pub fn call(&self, host: Host) -> Result<Option<ToolCall>> {
        let (name, input) = match (&self.tool_name, &self.tool_input, &self.command) {
            (_, Some(input), _) if is_crowded(input.get().as_bytes()) => {
                let limit = limits::MESSAGE_VALUES;
                return Err(format!("tool_input is over the limit of {limit} values").into());
            }
            (Some(name), Some(input), _) => (name.as_str(), serde_json::from_str(input.get())),
            (None, _, Some(command)) => ("Shell", Ok(json!({ "command": command }))),
            _ => return Err("the event has no tool_name and tool_input".into()),
        };
        let input = input.map_err(|error| format!("tool_input is not valid: {error}"))?;
        match &self.mcp_context {
            Some(mcp) => Ok(tools::of_server(&mcp.server_name, &mcp.tool_name, input)),
            None => tools::translate(host, name, input),
        }
    }

    /// Whether the host would put a question to a person.
    pub fn prompting(&self, host: Host) -> bool {
        let headless = std::env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|it| it == "0");
        self.is_in(host, PROMPTING_MODES) && !headless
    }

    /// Whether the host may be told to skip its own question.
    pub fn takes_allow(&self, host: Host) -> bool {
        self.is_in(host, ALLOWING_MODES)
    }

    fn is_in(&self, host: Host, modes: &[&str]) -> bool {
        host == Host::Claude && self.permission_mode.as_deref().is_some_and(|m| modes.contains(&m))
    }

    /// What is known of a shell command's end. Hosts put its status, if anywhere, in the text.
    pub fn shell_result(&self, host: Host) -> HostResult {
        let response = lenient(self.tool_response.as_deref());
        let error = lenient(self.error.as_deref()).as_str().unwrap_or_default().to_owned();
        let field = |name: &str| response.get(name).and_then(Value::as_str);
        let stdout = field("stdout").or(field("llmContent")).or(response.as_str()).unwrap_or("");
        let number = |line: &str, label| line.strip_prefix(label)?.parse().ok();
        let status = match host {
            Host::Claude => error.lines().next().and_then(|line| number(line, "Exit code ")),
            // A few lines of the host's own follow the output.
            Host::Gemini => stdout.lines().rev().take(3).find_map(|l| number(l, "Exit Code: ")),
            Host::Codex | Host::Cursor => None,
        };
        HostResult {
            status,
            stdout: stdout.into(),
            stderr: field("stderr").map_or(error, Into::into),
        }
    }
}

/// Output that a host has cut inside a character is no valid JSON string, and is kept as it came.
fn lenient(json: Option<&RawValue>) -> Value {
    let text = json.map_or("null", RawValue::get);
    let parsed = (!is_crowded(text.as_bytes())).then(|| serde_json::from_str(text).ok());
    parsed.flatten().unwrap_or_else(|| text.into())
}
