//! Reads what a host writes to a hook's standard input: which event it is, and what its tool does. A
//! tool with no row in the host's table is judged by its name and arguments, like an MCP server's.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use assize_kernel::Caller;
use assize_mcp::has_tool;
use assize_record::json::is_crowded;
use assize_record::shell::Shell;
use assize_record::{Action, Step, limits};
use assize_runner::HostResult;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::system::Result;

/// The name under which our own MCP server is registered.
pub const SERVER: &str = "assize";

/// Where in an agent's work an event falls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A tool is about to run. Only here can a hook refuse.
    Before,
    /// A tool has run, or failed.
    After,
    /// A person has given a prompt, so the last turn is over and the next begins.
    TurnStart,
    /// A turn is over, so no call of it is still to end.
    TurnEnd,
}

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
    pub transcript_path: Option<PathBuf>,
    pub permission_mode: Option<String>,
    pub cursor_version: Option<String>,
    /// Copilot CLI sends one, and Claude Code does not.
    pub timestamp: Option<IgnoredAny>,
    /// The subagent whose event this is.
    pub agent_id: Option<String>,
    pub tool_name: Option<String>,
    pub tool_use_id: Option<String>,
    /// The model's own id for the call, in Qwen Code's events.
    pub tool_call_id: Option<String>,
    pub parent_tool_use_id: Option<String>,
    tool_input: Option<Box<RawValue>>,
    /// In place of a tool, in Cursor's shell events. In its MCP events, this starts the server.
    pub command: Option<String>,
    /// In place of a tool, in Cursor's event for a read.
    pub file_path: Option<String>,
    pub mcp_server_name: Option<String>,
    pub mcp_context: Option<McpTool>,
    #[serde(alias = "tool_output", alias = "output", alias = "tool_result")]
    tool_response: Option<Box<RawValue>>,
    #[serde(alias = "error_message")]
    error: Option<Box<RawValue>>,
    pub failure_type: Option<String>,
    prompt: Option<Box<RawValue>>,
}

/// Gemini's account of an MCP tool, whose flat name does not show where the server's name ends.
#[derive(Deserialize)]
pub struct McpTool {
    pub server_name: String,
    pub tool_name: String,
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

    pub fn session(&self) -> Option<&str> {
        self.conversation_id.as_deref().or(self.session_id.as_deref())
    }

    /// The folders in which the session works now.
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.cwd.iter().chain(&self.workspace_roots).filter(|folder| folder.is_absolute())
    }

    /// What the tool was given, as the host wrote it.
    pub fn input(&self) -> &str {
        let given = self.tool_input.as_deref().map(RawValue::get).or(self.command.as_deref());
        given.or(self.file_path.as_deref()).unwrap_or_default()
    }

    /// The tool's name and arguments.
    pub fn tool(&self) -> Result<(&str, Value)> {
        let given = self.tool_name.as_deref().zip(self.tool_input.as_deref());
        let (name, input) = given.ok_or("the event has no tool_name and tool_input")?;
        let input = serde_json::from_str(uncrowded(input.get())?);
        Ok((name, input.map_err(|error| format!("tool_input is not valid: {error}"))?))
    }

    pub fn caller(&self, agent: &str) -> Result<Caller> {
        let session = self.session().filter(|id| !id.is_empty());
        Ok(Caller {
            agent: agent.into(),
            session: session.ok_or("the event has no session_id")?.into(),
            purpose: format!("work that the user gave to {agent}"),
            cwd: self.folders().next().ok_or("the event has no absolute cwd")?.clone(),
        })
    }

    /// What the tool gave.
    pub fn response(&self) -> Value {
        lenient(self.tool_response.as_deref())
    }

    /// What the person asked for.
    pub fn prompt(&self) -> String {
        lenient(self.prompt.as_deref()).as_str().unwrap_or_default().into()
    }

    /// Why another tool failed, if it did.
    pub fn tool_result(&self) -> HostResult {
        let (error, response) = (lenient(self.error.as_deref()), self.response());
        let error = error.as_str().or_else(|| response.pointer("/error/message")?.as_str());
        let failed = |error: &str| HostResult {
            status: Some(1),
            stderr: error.into(),
            ..HostResult::default()
        };
        error.map(failed).unwrap_or_default()
    }

    /// What is known of a shell command's end.
    pub fn shell_result(&self, tools: &Tools) -> HostResult {
        let response = self.response();
        let error = lenient(self.error.as_deref()).as_str().unwrap_or_default().to_owned();
        let field = |name: &str| response.get(name).and_then(Value::as_str);
        let stdout = tools.output.iter().find_map(|name| field(name));
        let stdout = stdout.or(response.as_str()).unwrap_or("");
        HostResult {
            status: (tools.exit_status)(stdout, &error),
            stdout: stdout.into(),
            stderr: field("stderr").map_or(error, Into::into),
        }
    }
}

/// `json`, if it has few enough values to be parsed.
pub fn uncrowded(json: &str) -> Result<&str> {
    let fault = || format!("tool_input is over the limit of {} values", limits::MESSAGE_VALUES);
    if is_crowded(json.as_bytes()) { Err(fault().into()) } else { Ok(json) }
}

/// Output that a host has cut inside a character is no valid JSON string, and is kept as it came.
fn lenient(json: Option<&RawValue>) -> Value {
    let text = json.map_or("null", RawValue::get);
    let parsed = (!is_crowded(text.as_bytes())).then(|| serde_json::from_str(text).ok());
    parsed.flatten().unwrap_or_else(|| text.into())
}

/// What a call does. None if it touches nothing.
pub type Translation = Result<Option<ToolAction>>;

/// Tools, and how a call of one is read.
type Row = (&'static [&'static str], fn(&Input<'_>) -> Translation);

/// The tools of one host.
pub struct Tools {
    /// The agent's name in the ledger.
    pub host: &'static str,
    pub rows: &'static [Row],
    /// The arguments that name a tool's file, and a command's folder. A model may send others, which
    /// the host ignores.
    pub file: &'static [&'static str],
    pub folder: &'static [&'static str],
    /// What the host may put before a tool's name, with nothing in between.
    pub namespaces: &'static [&'static str],
    /// The server and the tool in the name of an MCP tool.
    pub split: fn(&str) -> Option<(&str, &str)>,
    /// The file that the host opens when it is given this path in this folder.
    pub locate: fn(&str, &Path) -> String,
    /// The shell in which it runs this action's commands, if that can be told.
    pub shell: fn(&Action) -> Option<Shell>,
    /// The fields of a tool's response that hold a command's output.
    pub output: &'static [&'static str],
    /// Whether a hook can replace all that the host shows of a file that it has read.
    pub masks_reads: bool,
    /// A command's exit status, from its output and its error. Hosts put it, if anywhere, in the text.
    pub exit_status: fn(&str, &str) -> Option<i32>,
}

/// A call of a host's tool, in Assize's terms.
pub struct ToolAction {
    pub action: Action,
    /// The tool's own working folder, which may be relative to the session's.
    pub folder: Option<PathBuf>,
    /// It asks to run outside the host's sandbox.
    pub leaves_sandbox: bool,
}

impl Tools {
    /// What a host's table leaves unsaid.
    pub const USUAL: Self = Self {
        host: "",
        rows: &[],
        file: &["file_path"],
        folder: &[],
        namespaces: &[],
        split: |name| name.strip_prefix("mcp__")?.split_once("__"),
        locate: tidy_from_home,
        shell: |_| None,
        output: &["stdout"],
        masks_reads: false,
        exit_status: |_, _| None,
    };

    /// `action`, with the shell that the host runs its commands in.
    pub fn with_shell(&self, mut action: Action) -> Action {
        if action.steps.iter().any(|step| matches!(step, Step::Run(_) | Step::Start(_))) {
            action.needs.shell = (self.shell)(&action).unwrap_or_default();
        }
        action
    }

    /// Reads a call that the host makes in `cwd`.
    pub fn translate(
        &self,
        event: &Event,
        (name, arguments): (&str, Value),
        cwd: &Path,
    ) -> Translation {
        if let Some((server, tool)) = (self.split)(name) {
            return Ok(of_server(server, tool, arguments));
        }
        let bare = self.namespaces.iter().find_map(|namespace| name.strip_prefix(namespace));
        let row = |tool: &str| self.rows.iter().find(|(tools, _)| tools.contains(&tool));
        let read = row(name).or_else(|| row(bare?)).map_or(by_arguments as _, |(_, read)| *read);
        let (tool, transcript) = (bare.unwrap_or(name), event.transcript_path.as_deref());
        let input = Input { tools: self, tool, arguments: &arguments, cwd, transcript };
        read(&input).map_err(|error| format!("the call of {name} has {error}").into())
    }
}

/// A call of an MCP server's tool. None for our own, which govern themselves.
pub fn of_server(server: &str, tool: &str, arguments: Value) -> Option<ToolAction> {
    let step = || Step::Call { organ: server.into(), tool: tool.into(), arguments };
    (server != SERVER || !has_tool(tool)).then(|| ToolAction::of([step()]))
}

impl ToolAction {
    pub fn of(steps: impl IntoIterator<Item = Step>) -> Self {
        let action = Action { steps: Vec::from_iter(steps), needs: Default::default() };
        Self { action, folder: None, leaves_sandbox: false }
    }
}

/// One call of a host's own tool.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub tools: &'a Tools,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub cwd: &'a Path,
    /// The host's own record of the session.
    pub transcript: Option<&'a Path>,
}

impl<'a> Input<'a> {
    /// The first of these arguments that is given.
    pub fn text(&self, names: &[&str]) -> Result<&'a str> {
        let text = names.iter().find_map(|name| self.arguments.get(name)?.as_str());
        Ok(text.ok_or_else(|| format!("no text in `{}`", names.join("` or `")))?)
    }

    /// All that these arguments hold, each of which is a text or a list of texts.
    pub fn texts(&self, names: &[&str]) -> Vec<&'a str> {
        let items = |it: &'a Value| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice);
        let given = names.iter().filter_map(|name| self.arguments.get(name)).flat_map(items);
        given.filter_map(Value::as_str).filter(|text| !text.is_empty()).collect()
    }

    /// The file that the tool works on.
    pub fn file(&self) -> Result<String> {
        Ok(self.locate(self.text(self.tools.file)?))
    }

    pub fn locate(&self, path: &str) -> String {
        (self.tools.locate)(path, self.cwd)
    }

    /// Hosts also take `"true"` from a model, so all but a plain no counts.
    pub fn is_set(&self, name: &str) -> bool {
        self.arguments.get(name).is_some_and(|it| !it.is_null() && *it != false && *it != "false")
    }

    pub fn replacement(&self, path: String) -> Result<Step> {
        let old = self.text(&["old_string", "old_str"])?.to_owned();
        let new = self.text(&["new_string", "new_str"])?.to_owned();
        let all = self.is_set("replace_all") || self.is_set("allow_multiple");
        Ok(match old.is_empty() {
            true => Step::Write { path, content: new },
            false => Step::Replace { path, old, new, all },
        })
    }

    /// Has `read` read the call, with some arguments under other names.
    pub fn renamed(
        &self,
        names: &[(&str, &str)],
        read: fn(&Input<'_>) -> Translation,
    ) -> Translation {
        let value = |name| self.arguments.get(name).cloned().unwrap_or_default();
        let mut arguments = self.arguments.as_object().cloned().unwrap_or_default();
        arguments.extend(names.iter().map(|&(old, new)| (new.into(), value(old))));
        read(&Input { arguments: &arguments.into(), ..*self })
    }

    /// The call of a tool that runs `command`.
    pub fn running(&self, command: String) -> ToolAction {
        let folder = self.texts(self.tools.folder).into_iter().next();
        ToolAction {
            folder: folder.map(|folder| tidy(folder, self.cwd).into()),
            leaves_sandbox: self.is_set("dangerouslyDisableSandbox"),
            ..ToolAction::of([Step::Run(command)])
        }
    }
}

pub fn steps(steps: impl IntoIterator<Item = Step>) -> Translation {
    Ok(Some(ToolAction::of(steps)))
}

pub fn nothing(_: &Input<'_>) -> Translation {
    Ok(None)
}

pub fn by_arguments(input: &Input<'_>) -> Translation {
    Ok(of_server(input.tools.host, input.tool, input.arguments.clone()))
}

pub fn shell(input: &Input<'_>) -> Translation {
    Ok(Some(input.running(input.text(&["command"])?.into())))
}

pub fn read(input: &Input<'_>) -> Translation {
    steps([Step::Read { path: input.file()? }])
}

pub fn write(input: &Input<'_>) -> Translation {
    let content = input.text(&["content", "file_text"])?.into();
    steps([Step::Write { path: input.file()?, content }])
}

pub fn edit(input: &Input<'_>) -> Translation {
    steps([input.replacement(input.file()?)?])
}

pub fn search(input: &Input<'_>) -> Translation {
    let mut given = input.texts(&["path", "paths", "dir_path"]);
    given.extend(given.is_empty().then_some("."));
    let mut folders = Vec::new();
    for path in given {
        folders.push(input.locate(path));
        // Some hosts hand it to `rg` as it is, which follows a link before it goes up.
        folders.extend(path.contains("..").then(|| path.to_owned()));
    }
    let aims = Vec::from_iter(input.texts(&["glob", "include_pattern"]).into_iter().flat_map(aims));
    let picked = folders.iter().flat_map(|folder| aims.iter().map(move |aim| below(folder, aim)));
    steps(folders.iter().cloned().chain(picked).map(|path| Step::Read { path }))
}

/// The files or folders that a list of wildcard patterns is aimed at: `.env` for `**/.env*`.
pub fn aims(patterns: &str) -> Vec<String> {
    let choices = |pattern: &str| {
        let braces = pattern.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?)));
        let (start, (choices, end)) = braces.unwrap_or(("", (pattern, "")));
        Vec::from_iter(choices.split(',').map(|choice| [start, choice, end].concat()))
    };
    let wanted = patterns.split_whitespace().flat_map(choices).filter(|it| !it.starts_with('!'));
    wanted.map(|pattern| pattern.replace("**/", "").trim_end_matches('*').to_owned()).collect()
}

pub fn below(folder: &str, name: &str) -> String {
    Path::new(folder).join(from_home(name)).to_string_lossy().into_owned()
}

/// A step does not expand a leading `~`.
pub fn from_home(path: &str) -> String {
    let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let expanded = rest.and_then(|rest| Some(format!("{}{rest}", std::env::home_dir()?.display())));
    expanded.unwrap_or_else(|| path.into())
}

/// Hosts take each `..` out by name, where the system would first follow the link before it.
pub fn tidy(path: &str, cwd: &Path) -> String {
    if !path.split('/').any(|name| name == "..") {
        return path.into();
    }
    let mut tidied = PathBuf::new();
    for part in cwd.join(path).components() {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            part => tidied.push(part),
        }
    }
    tidied.to_string_lossy().into_owned()
}

pub fn tidy_from_home(path: &str, cwd: &Path) -> String {
    tidy(&from_home(path), cwd)
}
