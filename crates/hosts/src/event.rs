//! What a host writes to a hook's standard input.

use std::io::Read;
use std::path::{Path, PathBuf};

use assize_kernel::{Caller, HostResult};
use assize_record::limits;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::host::*;
use super::tools::{self, SERVER, ToolCall, Tools};
use crate::cli::Result;
use crate::json::is_crowded;
use crate::mcp::has_tool;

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
    transcript_path: Option<PathBuf>,
    permission_mode: Option<String>,
    cursor_version: Option<String>,
    /// Copilot CLI sends one, and Claude Code does not.
    timestamp: Option<IgnoredAny>,
    /// The subagent whose event this is.
    agent_id: Option<String>,
    tool_name: Option<String>,
    tool_use_id: Option<String>,
    parent_tool_use_id: Option<String>,
    tool_input: Option<Box<RawValue>>,
    /// In place of a tool, in Cursor's shell events. In its MCP events, this starts the server.
    command: Option<String>,
    /// In place of a tool, in Cursor's event for a read.
    file_path: Option<String>,
    mcp_server_name: Option<String>,
    mcp_context: Option<McpTool>,
    #[serde(alias = "tool_output", alias = "output", alias = "tool_result")]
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

    pub fn session(&self) -> Option<&str> {
        self.conversation_id.as_deref().or(self.session_id.as_deref())
    }

    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.cwd.iter().chain(&self.workspace_roots).filter(|folder| folder.is_absolute())
    }

    /// What the tool was given, as the host wrote it.
    pub fn input(&self) -> &str {
        let given = self.tool_input.as_deref().map(RawValue::get).or(self.command.as_deref());
        given.or(self.file_path.as_deref()).unwrap_or_default()
    }

    pub fn caller(&self, host: Host) -> Result<Caller> {
        let (session, cwd) = (self.session(), self.folders().next());
        let agent = self.tools(host).host;
        Ok(Caller {
            agent: agent.into(),
            session: session
                .filter(|id| !id.is_empty())
                .ok_or("the event has no session_id")?
                .into(),
            purpose: format!("work that the user gave to {agent}"),
            cwd: cwd.ok_or("the event has no absolute cwd")?.clone(),
        })
    }

    /// The tools of the program that sent it, which may be one that borrows another's hooks.
    pub fn tools(&self, host: Host) -> &'static Tools {
        // The variable alone would also mark a Claude Code that Copilot has started.
        let is_copilot = || self.timestamp.is_some() && std::env::var_os("COPILOT_CLI").is_some();
        match host {
            Host::Claude if is_copilot() => &tools::COPILOT,
            Host::Claude => &tools::CLAUDE,
            Host::Codex => &tools::CODEX,
            Host::Gemini => &tools::GEMINI,
            Host::Cursor => &tools::CURSOR,
        }
    }

    /// None for a tool that needs no verdict.
    pub fn call(&self, host: Host, cwd: &Path) -> Result<Option<ToolCall>> {
        let event = self.hook_event_name.as_str();
        let (name, input) = match (&self.tool_name, &self.tool_input, &self.command) {
            (_, Some(input), _) if is_crowded(input.get().as_bytes()) => {
                return Err(crowded().into());
            }
            _ if event == SUBAGENT_START => return Ok(None),
            _ if event == CURSOR_READ => ("Read", Ok(json!({ "file_path": self.file_path }))),
            (Some(name), Some(input), _) => (name.as_str(), serde_json::from_str(input.get())),
            (None, _, Some(command)) => ("Shell", Ok(json!({ "command": command }))),
            _ => return Err("the event has no tool_name and tool_input".into()),
        };
        let input = input.map_err(|error| format!("tool_input is not valid: {error}"))?;
        match &self.mcp_context {
            Some(mcp) => Ok(tools::of_server(&mcp.server_name, &mcp.tool_name, input)),
            None if CURSOR_MCP.contains(&event) => self.call_with_our_name(name, input),
            None => self.tools(host).translate(name, input, cwd, self.transcript_path.as_deref()),
        }
    }

    /// Cursor's call of another server's tool that is named like one of ours. All other calls were
    /// judged at `preToolUse`.
    fn call_with_our_name(&self, name: &str, input: Value) -> Result<Option<ToolCall>> {
        let tool = name.strip_prefix("MCP:").unwrap_or(name);
        // Older versions name no server. They give its command before a call, and nothing after.
        let is_ours = match &self.command {
            Some(command) => command.ends_with("assize mcp"),
            None => self.hook_event_name == CURSOR_MCP[1],
        };
        let server =
            self.mcp_server_name.as_deref().unwrap_or(if is_ours { SERVER } else { "mcp" });
        let arguments = match input {
            _ if !has_tool(tool) => return Ok(None),
            Value::String(text) if is_crowded(text.as_bytes()) => return Err(crowded().into()),
            Value::String(text) => serde_json::from_str(&text).unwrap_or(text.into()),
            arguments => arguments,
        };
        Ok(tools::of_server(server, tool, arguments))
    }

    /// The host's id for the call.
    pub fn id(&self) -> Option<String> {
        self.shell_behind_patch().or(self.tool_use_id.as_ref()).cloned()
    }

    /// Codex runs a shell command that only applies a patch as its tool for patches. It announces
    /// both, and reports the end of the patch alone.
    fn shell_behind_patch(&self) -> Option<&String> {
        let is_patch = self.tool_name.as_deref() == Some("apply_patch");
        self.parent_tool_use_id.as_ref().filter(|_| is_patch)
    }

    /// Whether the host may have announced this call already, in another form.
    pub fn may_repeat(&self) -> bool {
        self.shell_behind_patch().is_some() || self.hook_event_name == CURSOR_READ
    }

    /// If this announces an inline command, the subagent that runs it: empty for the main agent.
    pub fn inline_command_of(&self) -> Option<&str> {
        (self.hook_event_name == INLINE_COMMAND).then(|| self.subagent())
    }

    /// The subagent whose inline commands must be over, since it has gone on. A tool that needs no
    /// verdict does not count, so that it need not open the store.
    pub fn ends_inline_commands_of(&self, host: Host, is_judged: bool) -> Option<&str> {
        match self.hook_event_name.as_str() {
            _ if host != Host::Claude => None,
            // The event has the id of the new subagent, and not of the one that started it.
            SUBAGENT_START => Some(""),
            "Stop" => Some(self.subagent()),
            "PreToolUse" if is_judged => Some(self.subagent()),
            _ => (self.tool_name.as_deref() == Some("Skill")).then(|| self.subagent()),
        }
    }

    fn subagent(&self) -> &str {
        self.agent_id.as_deref().unwrap_or_default()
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

    /// An inline command can only be refused, in any mode.
    fn is_in(&self, host: Host, modes: &[&str]) -> bool {
        let mode = self.permission_mode.as_deref().filter(|_| self.inline_command_of().is_none());
        host == Host::Claude && mode.is_some_and(|mode| modes.contains(&mode))
    }

    /// What is known of a shell command's end. Hosts put its status, if anywhere, in the text.
    pub fn shell_result(&self, host: Host) -> HostResult {
        let response = lenient(self.tool_response.as_deref());
        let error = lenient(self.error.as_deref()).as_str().unwrap_or_default().to_owned();
        let field = |name: &str| response.get(name).and_then(Value::as_str);
        let stdout = ["stdout", "llmContent", "text_result_for_llm"].into_iter().find_map(field);
        let stdout = stdout.or(response.as_str()).unwrap_or("");
        let number = |line: &str, label| line.strip_prefix(label)?.parse().ok();
        let status = match host {
            Host::Claude if self.tools(host).host == tools::COPILOT.host => {
                let last = stdout.rsplit_once(" completed with exit code ");
                last.and_then(|(_, rest)| rest.strip_suffix('>')?.parse().ok())
            }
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

fn crowded() -> String {
    format!("tool_input is over the limit of {} values", limits::MESSAGE_VALUES)
}

/// Output that a host has cut inside a character is no valid JSON string, and is kept as it came.
fn lenient(json: Option<&RawValue>) -> Value {
    let text = json.map_or("null", RawValue::get);
    let parsed = (!is_crowded(text.as_bytes())).then(|| serde_json::from_str(text).ok());
    parsed.flatten().unwrap_or_else(|| text.into())
}
