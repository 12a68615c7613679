//! Cursor.

use std::path::Path;

use assize_mcp::has_tool;
use assize_record::json::merged;
use assize_record::shell::ShellName::Bash;
use assize_runner::Answer;
use serde_json::{Value, json};

use crate::entry::edit_server;
use crate::event::Moment::{self, After, Before, TurnEnd, TurnStart};
use crate::event::{
    Event, SERVER, Tools, Translation, nothing, of_server, read, search, shell, uncrowded,
};
use crate::host::{Context, Hooks, Host, Setup, Switches, refusal};
use crate::shell::{add_cd_settings, configured, name_of, start_up_files, variable};

/// Some of Cursor's reads send only this event, and others send it after `preToolUse`.
const READ_EVENT: &str = "beforeReadFile";

/// Only these events of Cursor's name the server of an MCP tool.
const MCP_EVENTS: [&str; 2] = ["beforeMCPExecution", "afterMCPExecution"];

/// Cursor's events for shell commands alone. They are understood, and not registered, since its
/// events for all tools cover the same commands.
const SHELL_EVENTS: &[(&str, Moment)] =
    &[("beforeShellExecution", Before), ("afterShellExecution", After)];

pub static CURSOR: Host = Host {
    name: "cursor",
    title: "Cursor",
    hooks: Hooks {
        events: &[
            ("preToolUse", Before),
            (READ_EVENT, Before),
            (MCP_EVENTS[0], Before),
            (MCP_EVENTS[1], After),
            ("postToolUse", After),
            ("postToolUseFailure", After),
            ("beforeSubmitPrompt", TurnStart),
            ("stop", TurnEnd),
            ("sessionEnd", TurnEnd),
        ],
        other_events: SHELL_EVENTS,
        started_in: Some("CURSOR_PROJECT_DIR"),
        context: |event| Context {
            // It reports a call that was refused as one that failed.
            ignored: event.failure_type.as_deref() == Some("permission_denied"),
            may_repeat: event.hook_event_name == READ_EVENT,
            ..Context::default()
        },
        call,
        before,
        after: |_, text| Some(json!({ "additional_context": text })),
        ..Hooks::USUAL
    },
    tools: TOOLS,
    setup: Setup {
        programs: &["cursor-agent", "cursor"],
        files: (".cursor/hooks.json", ".cursor/mcp.json"),
        handler: |command, seconds, moment| {
            let closed = (moment == Before).then(|| json!({ "failClosed": true }));
            merged(json!({ "command": command, "timeout": seconds }), json!(closed))
        },
        is_flat: true,
        edit_server: |file, launcher| edit_server(file, launcher, false, &[]),
        last_step: "Restart Cursor.",
        ..Setup::USUAL
    },
    switches: Switches::NONE,
    shell: None,
    borrower: None,
};

/// It does not document the arguments of `Write` and `Delete`, so those have no row.
const TOOLS: Tools = Tools {
    host: "cursor",
    rows: &[
        (&["Shell"], shell),
        (&["Read", "ReadFile"], read),
        (&["Grep"], search),
        (&["Task"], nothing),
    ],
    file: &["file_path", "path"],
    folder: &["working_directory", "cwd"],
    split,
    shell: |action| {
        let name = variable("SHELL").and_then(|it| name_of(&it)).unwrap_or(Bash);
        let mut shell = configured(name, &start_up_files(name), str::trim_start);
        add_cd_settings(&mut shell, action, || None);
        Some(shell)
    },
    ..Tools::USUAL
};

fn before(event: &str, answer: Answer) -> Option<Value> {
    Some(match refusal(answer) {
        Some(reason) => {
            json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
        }
        None if SHELL_EVENTS.iter().any(|(name, _)| *name == event) => json!({}),
        // Cursor takes silence for a failure, and its other events have no other word for going on.
        None => json!({ "permission": "allow" }),
    })
}

fn call(event: &Event, tools: &Tools, cwd: &Path) -> Translation {
    let name = event.hook_event_name.as_str();
    let tool = match (&event.tool_name, &event.command) {
        _ if name == READ_EVENT => ("Read", json!({ "file_path": event.file_path })),
        (None, Some(command)) => ("Shell", json!({ "command": command })),
        _ => event.tool()?,
    };
    match MCP_EVENTS.contains(&name) {
        true => call_with_our_name(event, tool),
        false => tools.translate(event, tool, cwd),
    }
}

/// Cursor's call of another server's tool that is named like one of ours. All other calls were
/// judged at `preToolUse`.
fn call_with_our_name(event: &Event, (name, input): (&str, Value)) -> Translation {
    let tool = name.strip_prefix("MCP:").unwrap_or(name);
    // Older versions name no server. They give its command before a call, and nothing after.
    let is_ours = match &event.command {
        Some(command) => command.ends_with("assize mcp"),
        None => event.hook_event_name == MCP_EVENTS[1],
    };
    let server = event.mcp_server_name.as_deref().unwrap_or(if is_ours { SERVER } else { "mcp" });
    let arguments = match input {
        _ if !has_tool(tool) => return Ok(None),
        Value::String(text) => serde_json::from_str(uncrowded(&text)?).unwrap_or(text.into()),
        arguments => arguments,
    };
    Ok(of_server(server, tool, arguments))
}

/// The event for all tools names no server. A tool with one of our names is passed over here, and
/// judged at `beforeMCPExecution`, which does.
fn split(name: &str) -> Option<(&str, &str)> {
    let tool = name.strip_prefix("MCP:")?;
    Some((if has_tool(tool) { SERVER } else { "mcp" }, tool))
}
