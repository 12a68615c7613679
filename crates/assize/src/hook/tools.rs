//! What each host's tools do. A tool with no row is a call, judged by its name and arguments.

use std::path::PathBuf;

use assize_record::{Action, Step};
use serde_json::Value;

use super::Host;
use crate::cli::Result;
use crate::mcp::has_tool;

/// The name under which our own MCP server is registered.
pub const SERVER: &str = "assize";

/// Tools, and the steps for a call of one.
type Row = (&'static [&'static str], fn(&Input) -> Result<Vec<Step>>);

const CLAUDE: &[Row] = &[
    (&["Bash"], shell),
    (&["Monitor"], shell_if_any),
    (&["Read"], read),
    (&["Grep"], search),
    (&["Write"], write),
    (&["Edit"], edit),
    (&["MultiEdit"], edits),
    (&["Glob", "LS", "ToolSearch", "WebSearch", "BashOutput", "ListMcpResourcesTool"], nothing),
    (&["AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "StructuredOutput"], nothing),
    (&["TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "ReportFindings"], nothing),
    (&["CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "ReadNotifications"], nothing),
    // Each call that a subagent makes comes to the hook itself.
    (&["Agent", "Task", "Workflow", "Skill", "SendMessage", "ListAgents"], nothing),
    (&["TaskOutput", "TaskStop", "KillShell"], nothing),
];

const CODEX: &[Row] = &[
    (&["Bash"], shell),
    (&["apply_patch"], patch),
    (&["view_image"], read),
    (&["update_plan", "request_user_input", "tool_search", "web_search"], nothing),
    (&["list_mcp_resources", "list_mcp_resource_templates"], nothing),
    (&["get_goal", "create_goal", "update_goal"], nothing),
    (&["spawn_agent", "wait_agent", "resume_agent", "close_agent", "send_input"], nothing),
    (&["list_agents", "list_agent_models", "send_message"], nothing),
];

const GEMINI: &[Row] = &[
    (&["run_shell_command"], shell),
    (&["read_file"], read),
    (&["read_many_files"], read_many),
    (&["grep_search", "search_file_content"], search),
    (&["write_file"], write),
    (&["replace"], edit),
    (&["glob", "list_directory", "google_web_search", "get_internal_docs"], nothing),
    (&["list_background_processes", "read_background_output", "list_mcp_resources"], nothing),
    (&["ask_user", "enter_plan_mode", "exit_plan_mode", "write_todos", "update_topic"], nothing),
    (&["tracker_create_task", "tracker_update_task", "tracker_add_dependency"], nothing),
    (&["tracker_get_task", "tracker_list_tasks", "tracker_visualize"], nothing),
    (&["invoke_agent", "activate_skill", "complete_task"], nothing),
];

/// Cursor does not document the arguments of `Write` and `Delete`, so those are calls.
const CURSOR: &[Row] =
    &[(&["Shell"], shell), (&["Read"], read), (&["Grep"], search), (&["Task"], nothing)];

/// A call of a host's tool, in Assize's terms.
pub struct ToolCall {
    pub action: Action,
    /// The tool's own working folder, which may be relative to the session's.
    pub folder: Option<PathBuf>,
    /// It asks to run outside the host's sandbox.
    pub leaves_sandbox: bool,
}

/// None for a tool that touches nothing.
pub fn translate(host: Host, tool: &str, arguments: Value) -> Result<Option<ToolCall>> {
    let rows = match host {
        Host::Claude => CLAUDE,
        Host::Codex => CODEX,
        Host::Gemini => GEMINI,
        Host::Cursor => CURSOR,
    };
    let Some((_, steps)) = rows.iter().find(|(tools, _)| tools.contains(&tool)) else {
        let named = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        // Cursor does not name the server.
        let unnamed = tool.strip_prefix("MCP:").map(|tool| match has_tool(tool) {
            true => (SERVER, tool),
            false => ("mcp", tool),
        });
        let (server, tool) = named.or(unnamed).unwrap_or((host.name(), tool));
        return Ok(of_server(server, tool, arguments));
    };
    let input = Input(arguments);
    let steps = steps(&input).map_err(|error| format!("the call of {tool} has {error}"))?;
    let is_shell = matches!(steps.as_slice(), [Step::Run(_)]);
    let folder = input.path(&["dir_path", "working_directory", "workdir", "cwd"]).ok();
    Ok((!steps.is_empty()).then(|| ToolCall {
        action: Action { steps, needs: Default::default() },
        folder: folder.filter(|_| is_shell).map(PathBuf::from),
        leaves_sandbox: input.is_set("dangerouslyDisableSandbox"),
    }))
}

/// A call of an MCP server's tool. None for our own, which govern themselves.
pub fn of_server(server: &str, tool: &str, arguments: Value) -> Option<ToolCall> {
    (server != SERVER || !has_tool(tool)).then(|| ToolCall {
        action: Action::of(Step::Call { organ: server.into(), tool: tool.into(), arguments }),
        folder: None,
        leaves_sandbox: false,
    })
}

/// A call's arguments.
struct Input(Value);

impl Input {
    /// The first of these arguments that is given.
    fn text(&self, names: &[&str]) -> Result<String> {
        let text = names.iter().find_map(|name| self.0.get(name)?.as_str());
        Ok(text.ok_or_else(|| format!("no text in `{}`", names.join("` or `")))?.into())
    }

    fn path(&self, names: &[&str]) -> Result<String> {
        self.text(names).map(|path| from_home(&path))
    }

    fn list(&self, name: &str) -> Result<&[Value]> {
        let list = self.0.get(name).and_then(Value::as_array).filter(|list| !list.is_empty());
        Ok(list.ok_or_else(|| format!("no list in `{name}`"))?)
    }

    /// Hosts also take `"true"` from a model, so all but a plain no counts.
    fn is_set(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|it| !it.is_null() && *it != false && *it != "false")
    }

    fn replacement(&self, path: String) -> Result<Step> {
        let (old, new) = (self.text(&["old_string"])?, self.text(&["new_string"])?);
        let all = self.is_set("replace_all") || self.is_set("allow_multiple");
        Ok(match old.is_empty() {
            true => Step::Write { path, content: new },
            false => Step::Replace { path, old, new, all },
        })
    }
}

/// Hosts expand a leading `~`, and a step does not.
fn from_home(path: &str) -> String {
    let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let expanded = rest.and_then(|rest| Some(format!("{}{rest}", std::env::home_dir()?.display())));
    expanded.unwrap_or_else(|| path.into())
}

/// A read of the file or folder that a wildcard pattern is aimed at: `.env` for `**/.env*`.
fn read_matches(folder: &str, pattern: &str) -> Step {
    let aim = from_home(pattern.replace("**/", "").trim_end_matches('*'));
    let path = std::path::Path::new(folder).join(aim).to_string_lossy().into_owned();
    Step::Read { path }
}

fn nothing(_: &Input) -> Result<Vec<Step>> {
    Ok(Vec::new())
}

fn shell(input: &Input) -> Result<Vec<Step>> {
    Ok(vec![Step::Run(input.text(&["command"])?)])
}

fn shell_if_any(input: &Input) -> Result<Vec<Step>> {
    if input.is_set("command") { shell(input) } else { nothing(input) }
}

fn patch(input: &Input) -> Result<Vec<Step>> {
    Ok(vec![Step::Patch(input.text(&["command"])?)])
}

fn read(input: &Input) -> Result<Vec<Step>> {
    Ok(vec![Step::Read { path: input.path(&["file_path", "path"])? }])
}

fn read_many(input: &Input) -> Result<Vec<Step>> {
    let patterns = input.list("include")?.iter().map(Value::as_str);
    patterns.map(|it| Ok(read_matches(".", it.ok_or("no text in `include`")?))).collect()
}

fn search(input: &Input) -> Result<Vec<Step>> {
    let path = input.path(&["path", "dir_path"]).ok().filter(|path| !path.is_empty());
    let path = path.unwrap_or_else(|| ".".into());
    let only = input.text(&["glob", "include_pattern"]).ok().map(|it| read_matches(&path, &it));
    Ok([Step::Read { path }].into_iter().chain(only).collect())
}

fn write(input: &Input) -> Result<Vec<Step>> {
    Ok(vec![Step::Write { path: input.path(&["file_path"])?, content: input.text(&["content"])? }])
}

fn edit(input: &Input) -> Result<Vec<Step>> {
    Ok(vec![input.replacement(input.path(&["file_path"])?)?])
}

fn edits(input: &Input) -> Result<Vec<Step>> {
    let path = input.path(&["file_path"])?;
    input.list("edits")?.iter().map(|one| Input(one.clone()).replacement(path.clone())).collect()
}
