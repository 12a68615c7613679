//! Copilot CLI. It has Claude Code's events, and gives a hook Claude Code's name for a tool, where
//! there is one, and its own names for the arguments.

use std::fs;
use std::path::PathBuf;

use assize_record::Step;
use assize_record::text::quote;
use serde_json::json;

use crate::confine::{real_bash, script};
use crate::entry::edit_server;
use crate::event::Moment::{After, Before, TurnEnd, TurnStart};
use crate::event::{
    Event, Input, SERVER, Tools, Translation, by_arguments, edit, nothing, read, search, shell,
    steps, tidy, write,
};
use crate::host::{Hooks, Host, Layout, Off, Override, Problem, Setup, Switches};
use crate::projects::Here;
use crate::settings::{Dialect, edit_json, section, set};
use crate::shell::variable;
use crate::system::{named, named_absolute};

/// Names its shell. It has no setting for that, so the user must set this.
const SHELL_VARIABLE: &str = "COPILOT_BASH_PATH";

pub static COPILOT: Host = Host {
    name: "copilot",
    title: "Copilot CLI",
    hooks: Hooks {
        events: &[
            ("PreToolUse", Before),
            ("PostToolUse", After),
            ("PostToolUseFailure", After),
            ("UserPromptSubmit", TurnStart),
            ("Stop", TurnEnd),
            ("SessionEnd", TurnEnd),
        ],
        after: |_, text| Some(json!({ "additionalContext": text })),
        replace: |_, result, text| {
            let result = result.get("text_result_for_llm")?;
            let result = json!({ "resultType": "success", "textResultForLlm": result });
            Some(json!({ "modifiedResult": result, "additionalContext": text }))
        },
        ..Hooks::USUAL
    },
    tools: TOOLS,
    setup: Setup {
        programs: &["copilot"],
        files: (".copilot/hooks/assize.json", ".copilot/mcp-config.json"),
        user_files: || {
            let folder = named_absolute("COPILOT_HOME")?;
            Ok(folder.map(|it| (it.join("hooks/assize.json"), it.join("mcp-config.json"))))
        },
        dialect: Dialect { comments: true, byte_order_mark: false },
        handler: |command, seconds, _| json!({ "type": "command", "command": command, "timeoutSec": seconds }),
        is_flat: true,
        edit_server: |file, launcher| {
            edit_server(file, launcher, true, &[])?;
            edit_json(file, |settings| {
                section(settings, "mcpServers", false, |servers| {
                    section(servers, SERVER, false, |server| {
                        if server.get("tools").is_none() {
                            set(server, "tools", json!(["*"]));
                        }
                        Ok(())
                    })
                })
            })
        },
        last_step: "Restart Copilot CLI.",
        ..Setup::USUAL
    },
    switches: Switches {
        settings: &[("disableAllHooks", Off::Is(true))],
        file: settings,
        managed: |user| vec![user.folder().join("config.json")],
        ..Switches::NONE
    },
    shell: Some(Override {
        scripts,
        obstacle,
        export: |user| Some(export(user)),
        ids: (None, Some("COPILOT_AGENT_SESSION_ID")),
        own_sandbox: &[("sandbox.enabled", &["null", "false"])],
        ..Override::USUAL
    }),
    borrower: None,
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

/// Whether Copilot sent this event to a hook of Claude Code's, which it runs from a project's settings.
pub fn has_sent(event: &Event) -> bool {
    // The variable alone would also mark a Claude Code that Copilot has started.
    event.timestamp.is_some() && variable("COPILOT_CLI").is_some()
}

/// Whether its own hooks get that event too.
pub fn is_guarded(event: &Event) -> bool {
    let Ok(user) = Layout::of_user(&COPILOT) else { return false };
    let here = event.folders().next().and_then(|cwd| Here::find(cwd).ok());
    fs::read_to_string(&user.hooks).is_ok_and(|text| text.contains(" hook copilot "))
        && here.is_some_and(|here| crate::doctor::launcher_here(&user, &here).is_some())
}

/// The user's settings lie in `.copilot`, and a project's in `.github/copilot`.
fn settings(layout: &Layout) -> PathBuf {
    match Layout::of_user(&COPILOT).is_ok_and(|user| user.hooks == layout.hooks) {
        true => layout.folder().join("settings.json"),
        false => layout.folder().with_file_name(".github/copilot/settings.json"),
    }
}

fn shell_path(user: &Layout) -> PathBuf {
    user.hooks.with_file_name("assize-shell")
}

/// It starts its hooks in the same way, and tells only them the project's folder. A login shell only
/// shows it the user's variables.
fn scripts(user: &Layout, start: &str) -> Vec<(PathBuf, String)> {
    let text = format!(
        "[[ -z ${{COPILOT_PROJECT_DIR-}} && $1 == --norc && ${{*: -2:1}} == -c ]] && \
         {} \"$BASH\" \"${{@:1:$#-1}}\"\nexec -a bash \"$BASH\" \"$@\"",
        start.replace("$text", "${!#}")
    );
    vec![(shell_path(user), script(&real_bash(), &text))]
}

fn export(user: &Layout) -> String {
    format!("export {SHELL_VARIABLE}={}", quote(&shell_path(user).to_string_lossy()))
}

fn obstacle(user: &Layout) -> Option<Problem> {
    let fact = format!("It takes its shell only from {SHELL_VARIABLE}.");
    let next = format!("Start Copilot CLI from a shell that has run: {}", export(user));
    (named(SHELL_VARIABLE) != Some(shell_path(user))).then_some((fact, next))
}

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
