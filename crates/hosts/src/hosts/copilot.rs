//! Copilot CLI, which runs hooks that are written for Claude Code. It gives a hook Claude Code's name
//! for a tool, where there is one, and its own names for the arguments.

use std::env;

use assize_record::Step;

use crate::event::{
    Input, Tools, Translation, by_arguments, edit, nothing, read, search, shell, steps, tidy, write,
};
use crate::host::Borrower;
use crate::system::{home, named_absolute};

pub static COPILOT: Borrower = Borrower {
    title: "Copilot CLI",
    tools: TOOLS,
    // The variable alone would also mark a Claude Code that Copilot has started.
    sent: |event| event.timestamp.is_some() && env::var_os("COPILOT_CLI").is_some(),
    folder: || Ok(named_absolute("COPILOT_HOME")?.unwrap_or(home()?.join(".copilot"))),
    hooks: "hooks/assize.json",
    switch: ("disableAllHooks", &["settings.json", "config.json"]),
};

const TOOLS: Tools = Tools {
    host: "copilot",
    rows: &[
        (&["Bash"], shell),
        (&["Read"], read),
        (&["Grep"], search),
        (&["Write"], write),
        (&["Edit"], any_edit),
        (&["Glob", "WebSearch", "AskUserQuestion", "TodoWrite", "skill"], nothing),
        (&["read_bash", "stop_bash", "list_bash", "fetch_copilot_cli_documentation"], nothing),
        (&["Agent", "Task", "read_agent", "write_agent", "list_agents"], nothing),
        // These reach only the session's own to-do list and history.
        (&["sql", "session_store_sql"], nothing),
    ],
    file: &["path"],
    split,
    locate: tidy,
    output: &["stdout", "text_result_for_llm"],
    exit_status: |output, _| {
        output.rsplit_once(" completed with exit code ")?.1.strip_suffix('>')?.parse().ok()
    },
    ..Tools::USUAL
};

/// Its own tools have no hyphen in their names. A server's name may have some too.
fn split(name: &str) -> Option<(&str, &str)> {
    ["-server-", "-mcp-", "-"].into_iter().find_map(|end| name.split_once(end))
}

/// `edit`, `apply_patch` and `str_replace_editor` all come as `Edit`.
fn any_edit(input: &Input<'_>) -> Translation {
    if input.is_set("old_str") {
        return edit(input);
    }
    if let Some(patch) = input.arguments.as_str().or(input.text(&["input", "patch"]).ok()) {
        return steps([Step::Patch(patch.into())]);
    }
    match input.text(&["command"]) {
        Ok("view") => read(input),
        Ok("create") => write(input),
        Ok("insert") => by_arguments(&Input { tool: "insert", ..*input }),
        _ => edit(input),
    }
}
