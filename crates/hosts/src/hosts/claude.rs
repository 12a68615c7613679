//! Claude Code.

use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use assize_record::shell::Shell;
use assize_record::shell::ShellName::{self, Bash, Zsh};
use assize_record::text::quote;
use assize_record::{Action, Step};
use assize_runner::Answer;
use serde::Deserialize;
use serde_json::Value;

use super::copilot::{self, COPILOT};
use crate::confine::{real_bash, script};
use crate::event::Moment::{After, Before, TurnEnd, TurnStart};
use crate::event::{
    Event, Input, ToolAction, Tools, Translation, by_arguments, edit, nothing, read, search, shell,
    steps, tidy_from_home, write,
};
use crate::host::{
    Borrower, Context, Hooks, Host, Layout, Off, Override, Problem, Setup, Switches,
    additional_context, permission,
};
use crate::program::first_answer;
use crate::settings::Dialect;
use crate::shell::{add_cd_settings, configured, name_of, set_options, start_up_files, variable};
use crate::system::{Result, home, named, named_absolute, on_path};

/// Claude Code is about to run a command that stands in a skill or a slash command. It announces
/// all of them, then runs them at the same time, and reports the end of none.
const INLINE_COMMAND: &str = "PreSkillShellCommand";

/// For a skill that runs in a subagent, this is the first event after its commands.
const SUBAGENT_START: &str = "SubagentStart";

/// Claude Code's modes in which `ask` reaches a person. `plan` is not one: permissions may be
/// bypassed while a plan is made, and the event does not say so.
const PROMPTING_MODES: &[&str] = &["default", "manual", "acceptEdits"];

/// Its modes in which `allow` only saves a question. In the others the user has narrowed what may
/// run, and a hook must not widen that.
const ALLOWING_MODES: &[&str] = &["default", "manual", "acceptEdits", "auto", "bypassPermissions"];

/// Where Claude Code looks for a shell that is not on the search path.
const SHELL_FOLDERS: &str = "/bin:/usr/bin:/usr/local/bin:/opt/homebrew/bin";
/// What Claude Code sets before each command, after the user's own options.
const SHELL_OPTIONS: &str = "setopt no_extended_glob no_bare_glob_qual no_equals\nshopt -u extglob";

/// Names the folder in which the session was started.
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

const MANAGED_FOLDERS: &[&str] = &["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

pub static CLAUDE: Host = Host {
    name: "claude",
    title: "Claude Code",
    hooks: Hooks {
        events: &[
            ("PreToolUse", Before),
            (INLINE_COMMAND, Before),
            ("PostToolUse", After),
            ("PostToolUseFailure", After),
            (SUBAGENT_START, After),
            ("UserPromptSubmit", TurnStart),
            ("Stop", TurnEnd),
            ("SessionEnd", TurnEnd),
        ],
        started_in: Some(PROJECT_VARIABLE),
        context,
        call: |event, tools, cwd| match event.hook_event_name.as_str() {
            SUBAGENT_START => Ok(None),
            _ => tools.translate(event, event.tool()?, cwd),
        },
        ends_inline_commands_of,
        before: |event, answer| match answer {
            Answer::Allow => Some(permission(event, "allow", "Assize: SEAL")),
            Answer::Ask(reason) => Some(permission(event, "ask", &reason)),
            Answer::Deny(reason) => Some(permission(event, "deny", &reason)),
            Answer::Silent => None,
        },
        after: |event, text| (event != SUBAGENT_START).then(|| additional_context(event, text)),
        replace: |event, result, text| {
            let is_mcp = event.tool_name.as_ref().is_some_and(|name| name.starts_with("mcp__"));
            let field = if is_mcp { "updatedMCPToolOutput" } else { "updatedToolOutput" };
            let mut reply = additional_context(&event.hook_event_name, text);
            reply.get_mut("hookSpecificOutput")?.as_object_mut()?.insert(field.into(), result);
            // Copilot CLI borrows these hooks, and has no such field.
            (!copilot::has_sent(event)).then_some(reply)
        },
        ..Hooks::USUAL
    },
    tools: TOOLS,
    setup: Setup {
        programs: &["claude"],
        files: (".claude/settings.json", ".mcp.json"),
        local_hooks: Some(".claude/settings.local.json"),
        user_files: || {
            let (folder, beside) = config_folders()?;
            Ok(Some((folder.join("settings.json"), beside.join(".claude.json"))))
        },
        dialect: Dialect { comments: false, byte_order_mark: true },
        last_step: "Restart Claude Code.",
        ..Setup::USUAL
    },
    switches: Switches {
        variables: &[("CLAUDE_CODE_SIMPLE", Off::Set), ("CLAUDE_CODE_SAFE_MODE", Off::Set)],
        settings: &[
            ("disableAllHooks", Off::Is(true)),
            ("env.CLAUDE_CODE_SIMPLE", Off::Set),
            ("env.CLAUDE_CODE_SAFE_MODE", Off::Set),
        ],
        managed_settings: &[
            ("allowManagedHooksOnly", Off::Is(true)),
            ("strictPluginOnlyCustomization", Off::Names("hooks")),
        ],
        managed,
        other: |user, _, _, ask| Ok(ask.then(|| invalid_setting(&user.hooks)).flatten()),
        ..Switches::NONE
    },
    shell: Some(Override {
        scripts: |user, start| vec![(prefix(user), script(&real_bash(), &prefix_text(start)))],
        table: &["env"],
        variables: |user| vec![("CLAUDE_CODE_SHELL_PREFIX", prefix(user))],
        command: evaluated,
        ids: (None, Some("CLAUDE_CODE_SESSION_ID")),
        own_sandbox: &[("sandbox.enabled", &["null", "false"])],
        ..Override::USUAL
    }),
    borrower: Some(Borrower { host: &COPILOT, sent: copilot::has_sent }),
};

/// Those that send files, and `NotebookEdit`, have no step of their own. Their effects are in
/// `assize-effects`.
const TOOLS: Tools = Tools {
    host: "claude",
    rows: &[
        (&["Bash"], shell),
        (&["PowerShell"], powershell),
        (&["Monitor"], monitor),
        (&["Read"], read),
        (&["Grep"], search),
        (&["Write"], write),
        (&["Edit"], edit),
        (&["MultiEdit"], edits),
        (&["ExitWorktree"], exit_worktree),
        (&["SendUserMessage"], message),
        (&["Workflow"], workflow),
        (&["Glob", "LS", "ToolSearch", "WebSearch", "BashOutput"], nothing),
        (&["ListMcpResourcesTool", "RefreshMcpTools", "ReadNotifications"], nothing),
        (&["AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "StructuredOutput"], nothing),
        (&["PushNotification", "ProposeGoal", "ProposeSkills", "ReportFindings"], nothing),
        (&["ShowOnboardingRolePicker", "OfferChromeSetup"], nothing),
        (&["TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"], nothing),
        (&["CronCreate", "CronDelete", "CronList", "ScheduleWakeup"], nothing),
        // Each call of a subagent, and each inline command of a skill, comes to the hook itself.
        (&["Agent", "Task", "Skill", "SendMessage", "ListAgents"], nothing),
        (&["TaskOutput", "TaskStop", "KillShell"], nothing),
    ],
    locate: |path, cwd| tidy_from_home(path.trim(), cwd),
    shell: |action| Some(user_shell(action)),
    exit_status: |_, error| error.lines().next()?.strip_prefix("Exit code ")?.parse().ok(),
    ..Tools::USUAL
};

/// The script to which Claude Code hands each command, hook and MCP server, as one text.
fn prefix(user: &Layout) -> PathBuf {
    user.hooks.with_file_name("hooks").join("assize-shell")
}

/// Only hooks and MCP servers are told the project's folder, and only a command notes where it ended.
fn prefix_text(start: &str) -> String {
    format!(
        "[[ -n ${{{PROJECT_VARIABLE}-}} && $1 != *'{NOTES_FOLDER}'* ]] && exec /bin/sh -c \"$1\"\n\
         {start} \"${{SHELL:-$BASH}}\" -c\n\
         exec \"${{SHELL:-$BASH}}\" -c \"$1\"",
        start = start.replace("$text", "$1")
    )
}

/// What follows a command in the text for its shell.
const NOTES_FOLDER: &str = " && pwd -P >| ";

/// The command in `… && eval 'COMMAND' < /dev/null && pwd -P >| FILE`.
fn evaluated(text: &str) -> Option<String> {
    let (_, rest) = text.rsplit_once(NOTES_FOLDER)?.0.split_once("&& eval ")?;
    shlex::split(rest)?.into_iter().next()
}

/// The user's folder of settings, and the folder that has `.claude.json`.
fn config_folders() -> Result<(PathBuf, PathBuf)> {
    Ok(match named_absolute("CLAUDE_CONFIG_DIR")? {
        Some(folder) => (folder.clone(), folder),
        None => (home()?.join(".claude"), home()?),
    })
}

fn context(event: &Event) -> Context<'_> {
    let inline_command_of = (event.hook_event_name == INLINE_COMMAND).then(|| subagent(event));
    // An inline command can only be refused, in any mode.
    let mode = event.permission_mode.as_deref().filter(|_| inline_command_of.is_none());
    let headless = env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|it| it == "0");
    Context {
        // Others also run Claude Code's hooks, and would have each call judged twice.
        ignored: event.cursor_version.is_some()
            || (copilot::has_sent(event) && copilot::is_guarded(event)),
        inline_command_of,
        prompting: mode.is_some_and(|mode| PROMPTING_MODES.contains(&mode)) && !headless,
        takes_allow: mode.is_some_and(|mode| ALLOWING_MODES.contains(&mode)),
        ..Context::default()
    }
}

/// A subagent's inline commands must be over once it has gone on. A tool that needs no verdict does
/// not count, so that it need not open the store.
fn ends_inline_commands_of(event: &Event, is_judged: bool) -> Option<&str> {
    match event.hook_event_name.as_str() {
        // The event has the id of the new subagent, and not of the one that started it.
        SUBAGENT_START => Some(""),
        "Stop" => Some(subagent(event)),
        "PreToolUse" if is_judged => Some(subagent(event)),
        _ => (event.tool_name.as_deref() == Some("Skill")).then(|| subagent(event)),
    }
}

fn subagent(event: &Event) -> &str {
    event.agent_id.as_deref().unwrap_or_default()
}

/// The command is judged as `pwsh` would be if bash had started it.
fn powershell(input: &Input<'_>) -> Translation {
    let command = assize_record::text::quote(input.text(&["command"])?);
    Ok(Some(input.running(format!("pwsh -Command {command}"))))
}

fn monitor(input: &Input<'_>) -> Translation {
    if input.is_set("command") { shell(input) } else { nothing(input) }
}

fn message(input: &Input<'_>) -> Translation {
    if input.is_set("attachments") { by_arguments(input) } else { nothing(input) }
}

fn workflow(input: &Input<'_>) -> Translation {
    let script = input.texts(&["scriptPath"]).pop();
    Ok(script.map(|path| ToolAction::of([Step::Read { path: input.locate(path) }])))
}

fn edits(input: &Input<'_>) -> Translation {
    let path = input.file()?;
    let edits = input.arguments.get("edits").and_then(Value::as_array);
    let edits = edits.ok_or("no list in `edits`")?.iter();
    let step = |arguments| Input { arguments, ..*input }.replacement(path.clone());
    steps(edits.map(step).collect::<Result<Vec<_>>>()?)
}

/// Where in a repository Claude Code makes worktrees.
const WORKTREES: &str = ".claude/worktrees";

/// The type of the lines in a transcript that say which worktree the session is in.
const STATE: &str = "worktree-state";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    r#type: String,
    worktree_session: Option<Worktree>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Worktree {
    worktree_path: PathBuf,
    worktree_branch: Option<String>,
    /// The folder that the session goes back to.
    original_cwd: PathBuf,
}

/// `ExitWorktree` removes the worktree that the session entered, wherever the working folder has gone
/// since. That is judged as the git commands that it amounts to, in the checkout that stays.
fn exit_worktree(input: &Input<'_>) -> Translation {
    if input.text(&["action"])? == "keep" {
        return nothing(input);
    }
    let worktrees =
        input.transcript.and_then(entered).map_or_else(|| possible(input), |it| vec![it]);
    let Some(folder) = worktrees.first().map(Worktree::checkout) else {
        return by_arguments(input);
    };
    let commands = Vec::from_iter(worktrees.iter().map(|worktree| worktree.removal(folder)));
    let call = ToolAction::of([Step::Run(commands.join("; "))]);
    Ok(Some(ToolAction { folder: Some(folder.into()), ..call }))
}

impl Worktree {
    fn checkout(&self) -> &Path {
        let is_usual = self.worktree_path.parent().is_some_and(|up| up.ends_with(WORKTREES));
        self.worktree_path.ancestors().nth(3).filter(|_| is_usual).unwrap_or(&self.original_cwd)
    }

    fn removal(&self, folder: &Path) -> String {
        let (git, path) = match (self.checkout(), self.worktree_path.as_path()) {
            (own, path) if own == folder => ("git".into(), path.strip_prefix(own).unwrap_or(path)),
            (other, path) => (format!("git -C {}", quote(&other.to_string_lossy())), path),
        };
        let branch =
            self.worktree_branch.as_ref().map(|it| format!(" && {git} branch -D {}", quote(it)));
        let path = quote(&path.to_string_lossy()).to_string();
        format!("{git} worktree remove --force {path}{}", branch.unwrap_or_default())
    }
}

/// The worktree that the session is in, by its transcript.
fn entered(transcript: &Path) -> Option<Worktree> {
    let file = transcript.is_file().then(|| File::open(transcript).ok())??;
    let lines = BufReader::new(file).split(b'\n').map_while(std::io::Result::ok);
    let states = lines
        .filter(|line| str::from_utf8(line).is_ok_and(|text| text.contains(STATE)))
        .filter_map(|line| serde_json::from_slice::<Line>(&line).ok());
    states.filter(|line| line.r#type == STATE).last()?.worktree_session
}

/// Each that it may be in, for a session that keeps no transcript. The folder in which one would lie
/// is named after the worktree, so that narrows them down.
fn possible(input: &Input<'_>) -> Vec<Worktree> {
    let started_in = named(PROJECT_VARIABLE);
    let mut all: Vec<Worktree> = Vec::new();
    for top in input.cwd.ancestors().chain(started_in.iter().flat_map(|it| it.ancestors())) {
        for entry in fs::read_dir(top.join(WORKTREES)).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.join(".git").is_file() && !all.iter().any(|it| it.worktree_path == path) {
                all.push(Worktree {
                    worktree_path: path,
                    worktree_branch: Some(format!("worktree-{}", entry.file_name().display())),
                    original_cwd: top.into(),
                });
            }
        }
    }
    all.sort_by(|a, b| a.worktree_path.cmp(&b.worktree_path));
    let folder = input.transcript.and_then(|file| file.parent()?.file_name()?.to_str());
    let is_named = |it: &Worktree| {
        let path = it.worktree_path.to_string_lossy();
        folder == Some(&path.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
    };
    if all.iter().any(is_named) {
        all.retain(is_named);
    }
    all
}

/// Claude Code runs only bash or zsh. It takes zsh unless it is pointed at bash, even on Linux.
fn user_shell(action: &Action) -> Shell {
    let named = |name| variable(name).and_then(|path| Some((name_of(&path)?, is_program(&path))));
    let name = match (named("CLAUDE_CODE_SHELL"), named("SHELL")) {
        (Some((name, true)), _) | (_, Some((name, true) | (name @ Bash, _))) => name,
        _ if is_program("zsh") => Zsh,
        _ => Bash,
    };
    // It saves the user's options in a snapshot, but only once the first command has been judged.
    let files = start_up_files(name);
    let edited = files.iter().filter_map(|file| modified(file)).max();
    let mut shell = match newest_snapshot(name).filter(|(made, _)| Some(*made) >= edited) {
        // What is indented there belongs to a function.
        Some((_, snapshot)) => configured(name, &[snapshot], |line| line),
        None => configured(name, &files, str::trim_start),
    };
    SHELL_OPTIONS.lines().for_each(|line| set_options(&mut shell, line));
    add_cd_settings(&mut shell, action, || Some(newest_snapshot(name)?.1));
    shell
}

/// Whether there is a program at this path, or of this name.
fn is_program(path: &str) -> bool {
    let folders = format!("{}:{SHELL_FOLDERS}", variable("PATH").unwrap_or_default());
    env::split_paths(&folders).any(|folder| folder.join(path).is_file())
}

fn modified(file: &Path) -> Option<SystemTime> {
    fs::metadata(file).ok()?.modified().ok()
}

fn newest_snapshot(name: ShellName) -> Option<(SystemTime, PathBuf)> {
    let folder = config_folders().ok()?.0.join("shell-snapshots");
    let start = format!("snapshot-{}-", name.program());
    let files = fs::read_dir(folder).ok()?.flatten();
    let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(&start));
    files.filter_map(|file| Some((modified(&file.path())?, file.path()))).max()
}

fn managed(user: &Layout) -> Vec<PathBuf> {
    let mut files = vec![user.hooks.with_file_name("remote-settings.json")];
    for folder in MANAGED_FOLDERS.iter().map(Path::new) {
        files.push(folder.join("managed-settings.json"));
        let parts = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten();
        let parts = parts.flatten().map(|entry| entry.path());
        files.extend(parts.filter(|path| path.extension().is_some_and(|it| it == "json")));
    }
    files
}

/// The first fault that Claude Code finds in `file`. For most of them it skips the whole file.
fn invalid_setting(file: &Path) -> Option<Problem> {
    let mut claude = Command::new(on_path("claude").next()?);
    claude.arg("doctor").env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").current_dir("/");
    let (start, mut among_faults) = (format!("- {}", file.display()), false);
    first_answer(&mut claude, None, |line| {
        among_faults = line == "Invalid settings" || (among_faults && !line.is_empty());
        let fault = line.strip_prefix(&start).filter(|_| among_faults)?;
        let (path, fault) = (file.display(), fault.trim_start_matches([' ', '›', ':']));
        let fact = format!("Claude Code may skip all of {path}, for this fault:\n{fault}");
        Some((fact, "Mend that setting.".into()))
    })
}
