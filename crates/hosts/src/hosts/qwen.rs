//! Qwen Code. It has Claude Code's events and Gemini CLI's tools, and repairs a path before the hook
//! sees it.

use std::path::PathBuf;

use assize_record::Step;
use assize_record::json::merged;
use assize_record::text::quote;
use serde_json::{Value, json};

use crate::event::Moment::{After, Before, TurnEnd, TurnStart};
use crate::event::{
    Input, SERVER, ToolAction, Tools, Translation, by_arguments, edit, nothing, read, search,
    shell, write,
};
use crate::host::{
    Context, Hooks, Host, Layout, Off, Override, Setup, Switches, additional_context,
};
use crate::path_bash;
use crate::settings::Dialect;
use crate::system::{named, named_absolute};

const SETTINGS: &str = ".qwen/settings.json";

const MANAGED_FILE: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/QwenCode/settings.json",
    false => "/etc/qwen-code/settings.json",
};

/// Where in a repository it makes worktrees.
const WORKTREES: &str = ".qwen/worktrees";

pub static QWEN: Host = Host {
    name: "qwen",
    title: "Qwen Code",
    hooks: Hooks {
        events: &[
            ("PreToolUse", Before),
            ("PostToolUse", After),
            ("PostToolUseFailure", After),
            ("UserPromptSubmit", TurnStart),
            ("Stop", TurnEnd),
            ("SessionEnd", TurnEnd),
        ],
        started_in: Some("QWEN_PROJECT_DIR"),
        // Its shell is told the model's id for a call, and not its own.
        context: |event| Context { first_id: event.tool_call_id.as_ref(), ..Context::default() },
        replace: |event, result, text| {
            let mut reply = additional_context(&event.hook_event_name, text);
            let output = json!({ "llmContent": result.get("llmContent")? });
            let fields = reply.get_mut("hookSpecificOutput")?.as_object_mut()?;
            fields.insert("updatedToolOutput".into(), output);
            Some(reply)
        },
        ..Hooks::USUAL
    },
    tools: TOOLS,
    setup: Setup {
        programs: &["qwen"],
        files: (SETTINGS, SETTINGS),
        user_files: || {
            let file = named_absolute("QWEN_HOME")?.map(|folder| folder.join("settings.json"));
            Ok(file.map(|file| (file.clone(), file)))
        },
        dialect: Dialect { comments: true, byte_order_mark: false },
        handler: |command, seconds, moment| -> Value {
            merged(json!({ "name": SERVER }), (Setup::USUAL.handler)(command, seconds, moment))
        },
        last_step: "Restart Qwen Code.",
        ..Setup::USUAL
    },
    switches: Switches {
        variables: &[("QWEN_CODE_SIMPLE", Off::Set), ("QWEN_CODE_SAFE_MODE", Off::Set)],
        settings: &[("disableAllHooks", Off::Is(true)), ("hooks.disabled", Off::Names(SERVER))],
        managed,
        ..Switches::NONE
    },
    shell: Some(Override {
        scripts: path_bash::scripts,
        obstacle: path_bash::obstacle,
        export: path_bash::export,
        // It adds to some commands, such as `git commit`, so their text would not find the verdict.
        ids: (Some("QWEN_CODE_TOOL_CALL_ID"), Some("QWEN_CODE_SESSION_ID")),
        own_sandbox: &[
            ("tools.sandbox", &["null", "false"]),
            ("tools.executionSandbox", &["null"]),
        ],
        ..Override::USUAL
    }),
    borrower: None,
};

const TOOLS: Tools = Tools {
    host: "qwen",
    rows: &[
        (&["run_shell_command", "monitor"], shell),
        (&["read_file", "zoom_image", "display_image"], read),
        (&["grep_search"], search),
        (&["write_file"], write),
        (&["edit"], edit),
        (&["exit_worktree"], exit_worktree),
        (&["glob", "list_directory", "lsp", "web_search", "tool_search"], nothing),
        (&["ask_user_question", "ask_user_question_async", "wait_for_user_input"], nothing),
        (&["enter_plan_mode", "exit_plan_mode", "todo_write", "structured_output"], nothing),
        (&["task_create", "task_update", "task_list", "task_stop", "report_findings"], nothing),
        (&["cron_create", "cron_list", "cron_delete", "loop_wakeup", "search_memory"], nothing),
        (&["get_goal", "update_goal", "propose_goal", "get_context_remaining"], nothing),
        // Each call that these lead to comes to the hook itself.
        (&["agent", "skill", "send_message", "list_agents", "tool_call", "exec"], nothing),
    ],
    folder: &["directory"],
    output: &["llmContent"],
    // A few lines of the host's own follow the output, which a failed call has as its error.
    exit_status: |output, error| {
        let lines = output.lines().chain(error.lines()).rev();
        lines.take(4).find_map(|it| it.strip_prefix("Exit Code: ")?.parse().ok())
    },
    ..Tools::USUAL
};

/// Removing a worktree is judged as the git commands that it amounts to.
fn exit_worktree(input: &Input<'_>) -> Translation {
    if input.text(&["action"])? == "keep" {
        return nothing(input);
    }
    let name = input.text(&["name"])?;
    let path = format!("{WORKTREES}/{name}");
    let Some(top) = input.cwd.ancestors().find(|top| top.join(&path).exists()) else {
        return by_arguments(input);
    };
    let branch = format!("worktree-{name}");
    let command =
        format!("git worktree remove --force {} && git branch -D {}", quote(&path), quote(&branch));
    Ok(Some(ToolAction { folder: Some(top.into()), ..ToolAction::of([Step::Run(command)]) }))
}

fn managed(_: &Layout) -> Vec<PathBuf> {
    let system = named("QWEN_CODE_SYSTEM_SETTINGS_PATH").unwrap_or(MANAGED_FILE.into());
    let defaults = named("QWEN_CODE_SYSTEM_DEFAULTS_PATH");
    vec![defaults.unwrap_or_else(|| system.with_file_name("system-defaults.json")), system]
}
