//! Gemini CLI. It repairs the paths that a model gives it only after the hook has answered, so the
//! same repairs are made here.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use assize_record::Step;
use ignore::WalkBuilder;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::entry::{SECRETS, TOKEN, edit_server};
use crate::event::Moment::{After, Before, TurnEnd, TurnStart};
use crate::event::{
    Input, SERVER, Tools, Translation, aims, below, nothing, of_server, search, shell, steps, tidy,
};
use crate::host::{
    Hooks, Host, Layout, Off, Override, Setup, Switches, instead_of_result, refusal,
};
use crate::path_bash;
use crate::settings::Dialect;
use crate::system::{Result, named, named_absolute};

/// Gemini seeks a file in 50 folders. It may skip some that we go through, so we go through more.
const SEARCHED_FOLDERS: usize = 200;
/// It edits none of them if it finds several.
const MOST_FOUND: usize = 16;

const MANAGED_FILE: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/GeminiCli/settings.json",
    false => "/etc/gemini-cli/settings.json",
};

const SETTINGS: &str = ".gemini/settings.json";
const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";

pub static GEMINI: Host = Host {
    name: "gemini",
    title: "Gemini CLI",
    hooks: Hooks {
        events: &[
            ("BeforeTool", Before),
            ("AfterTool", After),
            ("BeforeAgent", TurnStart),
            ("AfterAgent", TurnEnd),
            ("SessionEnd", TurnEnd),
        ],
        call: |event, tools, cwd| match &event.mcp_context {
            Some(mcp) => Ok(of_server(&mcp.server_name, &mcp.tool_name, event.tool()?.1)),
            None => tools.translate(event, event.tool()?, cwd),
        },
        before: |_, answer| Some(json!({ "decision": "deny", "reason": refusal(answer)? })),
        replace: |_, result, text| {
            Some(instead_of_result("deny", result.get("llmContent").unwrap_or(&result), text))
        },
        ..Hooks::USUAL
    },
    tools: TOOLS,
    setup: Setup {
        programs: &["gemini"],
        files: (SETTINGS, SETTINGS),
        user_files: || {
            Ok(named_absolute("GEMINI_CLI_HOME")?.map(|it| (it.join(SETTINGS), it.join(SETTINGS))))
        },
        dialect: Dialect { comments: true, byte_order_mark: false },
        handler: |command, seconds, _| {
            let timeout = u32::from(seconds) * 1000;
            json!({ "name": SERVER, "type": "command", "command": command, "timeout": timeout })
        },
        edit_server: |file, launcher| {
            // Gemini passes an unset variable as an empty one, and an empty token is refused.
            let is_local = launcher.is_some_and(|it| it.server.is_none());
            let token = (is_local && named(TOKEN).is_some()).then_some(TOKEN);
            edit_server(file, launcher, true, &Vec::from_iter(SECRETS.split(' ').chain(token)))
        },
        last_step: "Restart Gemini CLI. It runs hooks only in folders that you trust.",
        ..Setup::USUAL
    },
    switches: Switches {
        variables: &[("GEMINI_RESTRICTED_MODE", Off::Is(true)), (TRUST_VARIABLE, Off::Is(false))],
        settings: &[
            ("hooksConfig.enabled", Off::Is(false)),
            ("hooksConfig.disabled", Off::Names(SERVER)),
        ],
        managed,
        other: |user, here, _, _| {
            let fact =
                "The hooks are off, since Gemini CLI runs none in a folder that you distrust.";
            let problem = (fact.into(), "Trust this folder, in its /permissions.".into());
            Ok(is_distrusted(user, &here.cwd)?.then_some(problem))
        },
        ..Switches::NONE
    },
    shell: Some(Override {
        scripts: path_bash::scripts,
        obstacle: path_bash::obstacle,
        export: path_bash::export,
        command: |text| Some(text.split_once("' EXIT\n")?.1.rsplit_once("\n)\n")?.0.into()),
        own_sandbox: &[("tools.sandbox", &["null", "false"])],
        ..Override::USUAL
    }),
    borrower: None,
};

const TOOLS: Tools = Tools {
    host: "gemini",
    rows: &[
        (&["run_shell_command"], shell),
        (&["read_file"], read_file),
        (&["read_many_files"], read_many),
        (&["grep_search", "search_file_content"], search),
        (&["write_file"], write_file),
        (&["replace"], replace),
        (&["glob", "list_directory", "google_web_search", "get_internal_docs"], nothing),
        (&["list_background_processes", "read_background_output", "list_mcp_resources"], nothing),
        (&["ask_user", "enter_plan_mode", "exit_plan_mode", "write_todos"], nothing),
        (&["tracker_create_task", "tracker_update_task", "tracker_add_dependency"], nothing),
        (&["tracker_get_task", "tracker_list_tasks", "tracker_visualize"], nothing),
        (&["invoke_agent", "activate_skill", "complete_task", "update_topic"], nothing),
    ],
    folder: &["dir_path"],
    // The event names the server of an MCP tool.
    split: |_| None,
    locate: decoded,
    output: &["stdout", "llmContent"],
    masks_reads: true,
    // A few lines of the host's own follow the output.
    exit_status: |output, _| {
        output.lines().rev().take(3).find_map(|it| it.strip_prefix("Exit Code: ")?.parse().ok())
    },
    ..Tools::USUAL
};

fn read_file(input: &Input<'_>) -> Translation {
    let given = input.text(&["file_path"])?;
    let path = input.locate(&cleaned(given, input.cwd));
    // Gemini's resolver knows such addresses, though this tool may hand it none.
    let addressed = given.strip_prefix("file://").and_then(|rest| rest.get(rest.find('/')?..));
    let paths = [path].into_iter().chain(addressed.map(|path| input.locate(path)));
    steps(paths.map(|path| Step::Read { path }))
}

fn read_many(input: &Input<'_>) -> Translation {
    let aims = input.texts(&["include"]).into_iter().flat_map(aims);
    steps(aims.map(|aim| Step::Read { path: below(".", &aim) }))
}

fn write_file(input: &Input<'_>) -> Translation {
    let path = input.locate(&cleaned(input.text(&["file_path"])?, input.cwd));
    steps([Step::Write { path, content: input.text(&["content"])?.into() }])
}

/// Its result shows the lines around the change, so it reads the file too.
fn replace(input: &Input<'_>) -> Translation {
    let (given, cwd) = (cleaned(input.text(&["file_path"])?, input.cwd), input.cwd);
    let direct = input.locate(&given);
    let creates = input.text(&["old_string"])?.is_empty();
    if creates {
        return steps([input.replacement(direct)?]);
    }
    let found = match cwd.join(&direct).canonicalize() {
        _ if Path::new(&given).is_absolute() => Vec::new(),
        Ok(real) => vec![real],
        Err(_) => Some(with_suffix(cwd, &given, true))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| with_suffix(cwd, &given, false)),
    };
    // What it has found is decoded once more.
    let shown = |path: &PathBuf| path.strip_prefix(cwd).unwrap_or(path).display().to_string();
    let mut paths = Vec::from_iter(found.iter().map(|path| input.locate(&shown(path))));
    paths.extend(paths.is_empty().then_some(direct));
    let both = |path: String| Ok([input.replacement(path.clone())?, Step::Read { path }]);
    steps(paths.into_iter().map(both).collect::<Result<Vec<_>>>()?.concat())
}

/// `path` without its NULs, and without a leading `@` that is no part of a name on the disk.
fn cleaned(path: &str, cwd: &Path) -> String {
    let path = path.replace('\0', "");
    let Some(marked) = path.strip_prefix('@') else { return path };
    let rest = marked.trim_start_matches(['/', '\\']);
    let first = rest.split(['/', '\\']).next().unwrap_or_default();
    let exists = |path: &str| cwd.join(tidy(path, cwd)).exists();
    let is_name = exists(&path) || (rest == marked && exists(&format!("@{first}")));
    if is_name || rest.is_empty() { path } else { rest.into() }
}

/// `path` with each `%XX` decoded, in the folder's part too. One bad escape leaves it all as it is.
fn decoded(path: &str, cwd: &Path) -> String {
    let path = tidy(path, cwd);
    let whole = cwd.join(&path).to_string_lossy().into_owned();
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let has_escapes = whole.contains('%') && whole.split('%').skip(1).all(is_escape);
    let decoded = percent_decode_str(&whole).decode_utf8().ok().filter(|_| has_escapes);
    decoded.map_or(path, |decoded| tidy(&decoded, cwd))
}

/// The files below `root` whose paths end in `suffix`, the shallowest first. Whether Gemini
/// `ignores` what git does is a setting.
fn with_suffix(root: &Path, suffix: &str, ignores: bool) -> Vec<PathBuf> {
    let (name, suffix) = (Path::new(suffix).file_name(), suffix.replace('\\', "/"));
    let (mut folders, mut found) = (VecDeque::from([root.to_owned()]), Vec::new());
    for _ in 0..SEARCHED_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(ignores).hidden(false).ignore(false).git_global(false);
        if ignores {
            walk.add_custom_ignore_filename(".geminiignore");
        }
        let entries = walk.max_depth(Some(1)).sort_by_file_name(Ord::cmp).build().flatten();
        for entry in entries.filter(|entry| entry.depth() == 1 && entry.file_name() != ".git") {
            let fits = || entry.path().to_string_lossy().replace('\\', "/").ends_with(&suffix);
            match entry.file_type() {
                Some(kind) if kind.is_dir() => folders.push_back(entry.into_path()),
                Some(kind) if kind.is_file() && Some(entry.file_name()) == name && fits() => {
                    found.push(entry.into_path());
                }
                _ => {}
            }
        }
    }
    found.truncate(MOST_FOUND);
    found
}

fn managed(_: &Layout) -> Vec<PathBuf> {
    let system = named("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(MANAGED_FILE.into());
    let defaults = named("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
    vec![defaults.unwrap_or_else(|| system.with_file_name("system-defaults.json")), system]
}

/// Whether Gemini CLI was told not to trust `folder`. Where it was told nothing, it asks first.
fn is_distrusted(user: &Layout, folder: &Path) -> Result<bool> {
    let mut checks_folders = true;
    for path in [&user.hooks].into_iter().chain(&managed(user)) {
        let settings = user.read(path)?.value()?;
        let enabled = settings.pointer("/security/folderTrust/enabled").and_then(Value::as_bool);
        checks_folders = enabled.unwrap_or(checks_folders);
    }
    if !checks_folders || std::env::var(TRUST_VARIABLE).is_ok_and(|value| value == "true") {
        return Ok(false);
    }
    let file = named("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        .unwrap_or_else(|| user.hooks.with_file_name("trustedFolders.json"));
    let rules = user.read(&file)?.value()?;
    let applies = |(path, level): &(&String, &Value)| {
        let ruled = Path::new(path).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        ruled.and_then(|it| it.canonicalize().ok()).is_some_and(|it| folder.starts_with(it))
    };
    let rules = rules.as_object().into_iter().flatten().filter(applies);
    Ok(rules.max_by_key(|(path, _)| path.len()).is_some_and(|(_, level)| level == "DO_NOT_TRUST"))
}
