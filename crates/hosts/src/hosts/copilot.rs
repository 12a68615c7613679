//! The tools of Copilot CLI, which runs hooks that are written for Claude Code. It gives a hook Claude
//! Code's name for a tool, where there is one, and its own names for the arguments.

use super::*;

pub const COPILOT: Tools = Tools {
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
    folder: &[],
    namespaces: &[],
    split,
    locate: input::tidy,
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
