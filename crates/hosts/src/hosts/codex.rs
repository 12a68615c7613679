//! Codex. It runs a hook only if the user's `config.toml` has its hash, under its file and its place.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use assize_record::json::merged;
use assize_record::shell::Shell;
use assize_record::shell::ShellName::{Bash, Zsh};
use assize_record::{Action, Hash, Step};
use serde_json::{Value, json};
use toml_edit::{Array, InlineTable, Item, Table, TableLike};

use crate::confine::sourced;
use crate::entry::{CALL_SECONDS, Handler, Launcher, SECRETS, TIMEOUT, TOKEN, handlers};
use crate::event::Moment::{After, Before, TurnEnd, TurnStart};
use crate::event::{Event, Input, SERVER, Tools, Translation, nothing, read, shell, steps};
use crate::host::{
    Context, Hooks, Host, Layout, Off, Override, Problem, Setup, Switches, Trust, instead_of_result,
};
use crate::program::first_answer;
use crate::projects::Here;
use crate::settings::{SettingsFile, child, edit_toml, implicit};
use crate::shell::{add_cd_settings, configured, name_of, start_up_files, variable};
use crate::system::{Result, named_absolute, on_path};

/// The longest that Codex waits for a hook at a session's end.
const SESSION_END_SECONDS: u16 = 3;

const MANAGED_FILES: &[&str] =
    &["/etc/codex/config.toml", "/etc/codex/managed_config.toml", "/etc/codex/requirements.toml"];

const TRUST: &str = "Start Codex, and trust the hooks in /hooks.";

/// What else Codex passes only by name, and a command under `arif_forge` or Assize itself needs.
const VARIABLES: &[&str] = &[
    "ASSIZE_MODEL ASSIZE_MODEL_URL ASSIZE_ENCODER HF_HOME HF_ENDPOINT",
    // The network.
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy",
    "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE SSH_AUTH_SOCK",
    // Toolchains, and where they keep things.
    "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR CODEX_HOME",
    "CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN CARGO_TARGET_DIR RUSTFLAGS RUSTC_WRAPPER",
    "VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT PIP_INDEX_URL PIP_CACHE_DIR UV_CACHE_DIR",
    "NVM_DIR NODE_PATH NODE_OPTIONS NODE_ENV NPM_CONFIG_REGISTRY NPM_CONFIG_CACHE PNPM_HOME",
    "BUN_INSTALL DENO_DIR GOROOT GOPATH GOPROXY GOFLAGS GOCACHE GOMODCACHE GEM_HOME GEM_PATH",
    "JAVA_HOME GRADLE_USER_HOME ANDROID_HOME DOTNET_ROOT SDKROOT DEVELOPER_DIR",
    "CC CXX CFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH CI",
    "GIT_CONFIG_GLOBAL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL",
    // Without these a command would go to the default server, and not to the chosen one.
    "KUBECONFIG DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION",
    "CLOUDSDK_CORE_PROJECT CLOUDSDK_ACTIVE_CONFIG_NAME TF_WORKSPACE GH_HOST",
    "DATABASE_URL REDIS_URL PGHOST PGPORT PGUSER PGDATABASE PGSERVICE MYSQL_HOST MYSQL_TCP_PORT",
];

pub static CODEX: Host = Host {
    name: "codex",
    title: "Codex",
    hooks: Hooks {
        events: &[
            ("PreToolUse", Before),
            ("PostToolUse", After),
            ("UserPromptSubmit", TurnStart),
            ("Stop", TurnEnd),
            ("SessionEnd", TurnEnd),
        ],
        context,
        replace: |_, result, text| Some(instead_of_result("block", &result, text)),
        ..Hooks::USUAL
    },
    tools: TOOLS,
    setup: Setup {
        programs: &["codex"],
        files: (".codex/hooks.json", ".codex/config.toml"),
        user_files: || {
            // Codex resolves this folder's links, and keeps its trust under the result.
            let folder = named_absolute("CODEX_HOME")?.map(|it| it.canonicalize().unwrap_or(it));
            Ok(folder.map(|folder| (folder.join("hooks.json"), folder.join("config.toml"))))
        },
        seconds: |event| if event == "SessionEnd" { SESSION_END_SECONDS } else { TIMEOUT },
        edit_server,
        trust: Some(Trust { is_trusted, follow }),
        last_step: "Restart Codex.",
        ..Setup::USUAL
    },
    switches: Switches {
        variables: &[],
        settings: &[
            ("features.hooks", Off::Is(false)),
            ("features.codex_hooks", Off::Is(false)),
            ("profiles.*.features.hooks", Off::Is(false)),
        ],
        managed_settings: &[("allow_managed_hooks_only", Off::Is(true))],
        file: |layout| layout.servers.clone(),
        managed: |_| MANAGED_FILES.iter().map(PathBuf::from).collect(),
        other: untrusted,
    },
    shell: Some(Override {
        scripts: start_up_scripts,
        table: &["shell_environment_policy", "set"],
        variables: |user| {
            vec![("BASH_ENV", scripts(user).join("bash")), ("ZDOTDIR", scripts(user))]
        },
        // With a snapshot of the user's shell, it reads that and then starts the shell again.
        command: |text| {
            let words = shlex::split(text.rsplit_once("\nexec '")?.1.split_once("' -c ")?.1)?;
            words.into_iter().next()
        },
        ids: (Some(CALL_VARIABLE), Some("CODEX_SESSION_ID")),
        own_sandbox: &[("sandbox_mode", &["danger-full-access"])],
        ..Override::USUAL
    }),
    borrower: None,
};

const TOOLS: Tools = Tools {
    host: "codex",
    rows: &[
        (&["Bash"], shell),
        (&["apply_patch"], patch),
        (&["view_image"], read),
        (&["update_plan", "tool_search", "web_search", "webrun", "request_permissions"], nothing),
        (&["request_user_input", "request_user_input_async"], nothing),
        (&["send_message_to_user_async", "new_context", "get_context_remaining"], nothing),
        (&["curr_time", "sleep", "wait", "wait_for_environment"], nothing),
        (&["list_mcp_resources", "list_mcp_resource_templates"], nothing),
        (&["get_goal", "create_goal", "update_goal"], nothing),
        // Each call of a subagent comes to the hook itself.
        (&["spawn_agent", "wait_agent", "resume_agent", "close_agent", "interrupt_agent"], nothing),
        (&["send_input", "send_message", "followup_task"], nothing),
        (&["list_agents", "list_agent_models"], nothing),
        (&["create_channel", "get_channels", "subscribe", "unsubscribe", "list_threads"], nothing),
        (&["collaborationpost", "read_post", "read_thread", "search_posts"], nothing),
        // Their paths name Codex's own notes and skills, and no file of the workspace.
        (&["memorieslist", "memoriesread", "memoriessearch", "add_ad_hoc_note"], nothing),
        (&["noteslist_files_by_prefix", "notesread_file", "notessearch_contents"], nothing),
        (&["notesappend_to_file", "noteswrite_file", "skillslist", "skillsread"], nothing),
        (&["list_windows", "list_items", "read_item", "historysearch_contents"], nothing),
    ],
    file: &["path"],
    namespaces: &[
        "collaboration",
        "multi_agent_v1",
        "goals",
        "clock",
        "memories",
        "history",
        "image_gen",
    ],
    shell: |action| Some(user_shell(action)),
    ..Tools::USUAL
};

/// Tells a shell which call it runs.
const CALL_VARIABLE: &str = "CODEX_TOOL_CALL_ID";

fn scripts(user: &Layout) -> PathBuf {
    user.hooks.with_file_name("hooks").join("assize-shell")
}

/// Codex cannot be given another shell, but bash and zsh each read a file that a variable names.
fn start_up_scripts(user: &Layout, start: &str) -> Vec<(PathBuf, String)> {
    let line = |text: &str, shell: &str, is_login: &str| {
        let start = start.replace("$text", &format!("${text}"));
        let flags = format!("\"$({is_login} && echo -lc || echo -c)\"");
        format!(
            "if [[ -n ${{{CALL_VARIABLE}-}} && -n ${{{text}-}} ]]; then\n    {start} {shell} {flags}\nfi"
        )
    };
    let bash = line("BASH_EXECUTION_STRING", "\"$BASH\"", "shopt -q login_shell");
    let zsh = line("ZSH_EXECUTION_STRING", "\"$ZSH_ARGZERO\"", "[[ -o login ]]");
    let zsh = format!("unset ZDOTDIR\n{zsh}\n[[ ! -r ~/.zshenv ]] || source ~/.zshenv");
    vec![
        (scripts(user).join("bash"), sourced(&bash)),
        (scripts(user).join(".zshenv"), sourced(&zsh)),
    ]
}

/// Codex runs a shell command that only applies a patch as its tool for patches. It announces both,
/// and reports the end of the patch alone.
fn context(event: &Event) -> Context<'_> {
    let is_patch = event.tool_name.as_deref() == Some("apply_patch");
    let first_id = event.parent_tool_use_id.as_ref().filter(|_| is_patch);
    Context { first_id, may_repeat: first_id.is_some(), ..Context::default() }
}

fn patch(input: &Input<'_>) -> Translation {
    steps([Step::Patch(input.text(&["command"])?.into())])
}

/// Codex runs the account's login shell, whatever `SHELL` says.
fn user_shell(action: &Action) -> Shell {
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let user = rustix::process::getuid().as_raw().to_string();
    // A Mac, or a directory service, keeps accounts elsewhere, and logging in sets `SHELL` from them.
    let path = login_shell(&accounts, &user).map(String::from).or_else(|| variable("SHELL"));
    let fallback = if cfg!(target_os = "macos") { Zsh } else { Bash };
    let name = path.and_then(|path| name_of(&path)).unwrap_or(fallback);
    // The shell that runs the command is a new one, and reads only `.zshenv`.
    let files = start_up_files(name).into_iter().filter(|file| file.ends_with(".zshenv"));
    let mut shell = configured(name, &files.collect::<Vec<_>>(), str::trim_start);
    add_cd_settings(&mut shell, action, || None);
    shell
}

fn login_shell<'a>(accounts: &'a str, user: &str) -> Option<&'a str> {
    accounts.lines().find(|line| line.split(':').nth(2) == Some(user))?.split(':').nth(6)
}

fn edit_server(file: &mut SettingsFile, launcher: Option<&Launcher>) -> Result {
    edit_toml(file, |config| {
        let servers = child(config.as_table_mut(), "mcp_servers", implicit())?;
        let Some(launcher) = launcher else {
            servers.remove(SERVER);
            return Ok(());
        };
        let server = child(servers, SERVER, Table::new())?;
        set_text(server, "command", &launcher.program);
        server.entry("args").or_insert(Array::from_iter(["mcp"]).into());
        server.entry("tool_timeout_sec").or_insert(CALL_SECONDS.into());
        let passed = server.entry("env_vars").or_insert(Array::new().into());
        let passed = passed.as_array_mut().ok_or("`env_vars` is no list")?;
        for name in [TOKEN, SECRETS].iter().chain(VARIABLES).flat_map(|row| row.split(' ')) {
            if !passed.iter().any(|known| known.as_str() == Some(name)) {
                passed.push(name);
            }
        }
        for (name, value) in launcher.variables() {
            if let Some(value) = value {
                set_text(child(server, "env", InlineTable::new())?, name, value);
            } else if server.contains_key("env") {
                child(server, "env", InlineTable::new())?.remove(name);
            }
        }
        Ok(())
    })
}

fn set_text(table: &mut dyn TableLike, name: &str, text: &str) {
    if table.get(name).and_then(Item::as_str) != Some(text) {
        table.insert(name, text.into());
    }
}

/// The first hook that Codex skips: by its own account if there is one, or else by its settings.
fn untrusted(user: &Layout, here: &Here, hooks: &[Handler], ask: bool) -> Result<Option<Problem>> {
    let (config, account) =
        (user.read(&user.servers)?, ask.then(|| listed_hooks(&here.cwd)).flatten());
    let list =
        |name| account.as_ref().and_then(|it| it.get(name)?.as_array()).into_iter().flatten();
    for hook in hooks {
        let key = Value::from(key(&user.hooks, hook));
        let runs = match list("hooks").find(|listed| listed.get("key") == Some(&key)) {
            Some(listed) => {
                listed.get("enabled") == Some(&true.into())
                    && listed.get("trustStatus") == Some(&"trusted".into())
            }
            None if account.is_some() => {
                let causes = list("warnings").chain(list("errors"));
                let causes = causes.filter_map(|it| it.get("message").unwrap_or(it).as_str());
                let fact = format!("Codex does not load the {} hook.", hook.event);
                let fact = causes.fold(fact, |fact, cause| format!("{fact}\n{cause}"));
                return Ok(Some((fact, "Start Codex, and see why in /hooks.".into())));
            }
            None => is_trusted(&config, &user.hooks, hook),
        };
        if !runs {
            let why = "which is off, untrusted, or changed since you trusted it";
            return Ok(Some((
                format!("Codex skips the {} hook, {why}.", hook.event),
                TRUST.into(),
            )));
        }
    }
    Ok(None)
}

/// Codex's account of the hooks in `cwd`: `hooks`, each with its trust, `warnings` and `errors`.
fn listed_hooks(cwd: &Path) -> Option<Value> {
    let mut codex = Command::new(on_path("codex").next()?);
    codex.args(["app-server", "-c", "features.plugins=false", "-c", "analytics.enabled=false"]);
    let client = json!({ "name": "assize", "version": env!("CARGO_PKG_VERSION") });
    let greeting = json!({ "id": 1, "method": "initialize", "params": { "clientInfo": client } });
    let question =
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [cwd.to_str()?] } });
    let answer = first_answer(&mut codex, Some(&format!("{greeting}\n{question}\n")), |line| {
        serde_json::from_str(line).ok().filter(|it: &Value| it.get("id") == Some(&2.into()))
    })?;
    answer.pointer("/result/data/0").cloned()
}

/// Whether `config` lets Codex run one of our handlers in `file`.
fn is_trusted(config: &SettingsFile, file: &Path, handler: &Handler) -> bool {
    let Ok(config) = config.toml() else { return false };
    let state = config.get("hooks").and_then(|hooks| hooks.get("state")?.get(key(file, handler)));
    state.is_some_and(|state| {
        state.get("trusted_hash").and_then(Item::as_str) == Some(&hash(handler))
            && state.get("enabled").and_then(Item::as_bool) != Some(false)
    })
}

/// Brings `config` in step with an edit of `file`. The user's own hooks keep their trust when they
/// change places. Those of ours that changed lose theirs, or with `renew` are trusted as they are.
fn follow(config: &mut SettingsFile, file: &SettingsFile, before: &Value, renew: bool) -> Result {
    let split = |settings: &Value| -> (Vec<_>, Vec<_>) {
        handlers(settings, CODEX.name).into_iter().partition(|it| it.launcher.is_some())
    };
    let ((old_ours, old_theirs), (ours, theirs)) = (split(before), split(&file.value()?));
    let key = |handler: &Handler| key(&file.path, handler);
    edit_toml(config, |config| {
        let hooks = child(config.as_table_mut(), "hooks", implicit())?;
        let state = child(hooks, "state", implicit())?;
        for gone in old_ours.iter().filter(|old| !ours.contains(old)) {
            state.remove(&key(gone));
        }
        let moved = old_theirs.iter().zip(&theirs).filter(|(old, new)| old.place != new.place);
        let moved: Vec<_> =
            moved.filter_map(|(old, new)| Some((key(new), state.remove(&key(old))?))).collect();
        for (key, trust) in moved {
            state.insert(&key, trust);
        }
        for new in ours.iter().filter(|new| renew && !old_ours.contains(new)) {
            let trust = Table::from_iter([("trusted_hash", hash(new))]);
            state.insert(&key(new), trust.into());
        }
        Ok(())
    })
}

fn key(file: &Path, handler: &Handler) -> String {
    let (group, place) = handler.place;
    format!("{}:{}:{group}:{place}", file.display(), snake_case(&handler.event))
}

/// What Codex's `hooks/list` gives as `currentHash`, for a handler as `install` writes it.
fn hash(handler: &Handler) -> String {
    let hook = merged(json!({ "async": false }), handler.value.clone());
    let mut identity = json!({ "event_name": snake_case(&handler.event), "hooks": [hook] });
    identity.sort_all_objects();
    format!("sha256:{}", Hash::of(identity.to_string()))
}

fn snake_case(name: &str) -> String {
    let letters = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    letters.collect::<String>().trim_start_matches('_').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_login_shell_is_that_of_the_users_own_account() {
        let accounts =
            "# accounts\nroot:x:0:501::/root:/bin/bash\nada:x:501:20::/home/ada:/bin/zsh\n";
        assert_eq!(login_shell(accounts, "501").and_then(name_of), Some(Zsh));
        assert_eq!(login_shell(accounts, "0").and_then(name_of), Some(Bash));
        assert_eq!(login_shell(accounts, "20"), None);
    }
}
