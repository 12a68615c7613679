//! What must be known of a host, and its settings files as that knowledge lays them out.

use std::path::{Path, PathBuf};

use assize_record::json::merged;
use assize_runner::Answer;
use serde_json::{Value, json};

use crate::entry::{Handler, Launcher, TIMEOUT, edit_server, ours, register};
use crate::event::{Event, Moment, Tools, Translation};
use crate::plugin::Plugin;
use crate::projects::Here;
use crate::settings::{Dialect, SettingsFile, edit_json, section};
use crate::system::{Result, home, is_same, on_path};

/// What is wrong, and the next step.
pub type Problem = (String, String);

/// A program that runs agents.
pub struct Host {
    /// Its name on the command line, which is also the agent's name in the ledger.
    pub name: &'static str,
    /// Its name for a person.
    pub title: &'static str,
    pub(crate) hooks: Hooks,
    pub(crate) tools: Tools,
    pub(crate) setup: Setup,
    pub(crate) switches: Switches,
    pub(crate) shell: Option<Override>,
    pub(crate) borrower: Option<Borrower>,
}

/// The events that a host sends, and the replies that it obeys.
pub struct Hooks {
    /// The events for which the hook is registered. A turn that is interrupted may send no event
    /// of its own, so the next prompt and the session's end count as its end too.
    pub events: &'static [(&'static str, Moment)],
    /// Events that are understood, and not registered.
    pub other_events: &'static [(&'static str, Moment)],
    /// The variable that names the folder in which it was started.
    pub started_in: Option<&'static str>,
    pub context: fn(&Event) -> Context<'_>,
    /// The event's call, made in this folder.
    pub call: fn(&Event, &Tools, &Path) -> Translation,
    /// The subagent whose inline commands must be over, given whether the event's tool is judged.
    pub ends_inline_commands_of: fn(&Event, bool) -> Option<&str>,
    /// What to print before a call, for the event of this name.
    pub before: fn(&str, Answer) -> Option<Value>,
    /// What to print to tell the agent something about a call that has run.
    pub after: fn(&str, &str) -> Option<Value>,
    /// What to print to give the agent this result in place of the tool's own, and tell it this.
    pub replace: fn(&Event, Value, &str) -> Option<Value>,
}

/// What an event says beside its call.
#[derive(Default)]
pub struct Context<'a> {
    /// It does not concern Assize, whatever its name.
    pub ignored: bool,
    /// The id under which the host first announced the call, if that is not the event's own.
    pub first_id: Option<&'a String>,
    /// The host may have announced this call already, in another form.
    pub may_repeat: bool,
    /// If it announces an inline command, the subagent that runs it: empty for the main agent.
    pub inline_command_of: Option<&'a str>,
    /// The host would put a question to a person.
    pub prompting: bool,
    /// The host may be told to skip its own question.
    pub takes_allow: bool,
}

/// Where a host keeps its settings, and how our entries are written there.
pub struct Setup {
    /// The names of its program.
    pub programs: &'static [&'static str],
    /// The files with the hooks and with the MCP servers, in a project or a home.
    pub files: (&'static str, &'static str),
    /// A further file with hooks, in a project.
    pub local_hooks: Option<&'static str>,
    /// The user's two files, where they are not those in the home.
    pub user_files: fn() -> Result<Option<(PathBuf, PathBuf)>>,
    pub dialect: Dialect,
    /// The seconds that it waits for the hook of this event.
    pub seconds: fn(&str) -> u16,
    /// The handler that runs this command, within these seconds.
    pub handler: fn(String, u16, Moment) -> Value,
    /// Whether it lists handlers bare, in a file with a `version`, and not in groups.
    pub is_flat: bool,
    /// Puts our MCP server in, or with no launcher takes it out.
    pub edit_server: fn(&mut SettingsFile, Option<&Launcher>) -> Result,
    pub trust: Option<Trust>,
    /// What runs our hooks, if it has none of its own.
    pub plugin: Option<Plugin>,
    /// What it still asks of the user after an install.
    pub last_step: &'static str,
}

/// How a host is made to start its shell through us.
pub struct Override {
    /// Each script's path and text, given the command that starts us with a shell's text in `$text`.
    pub scripts: fn(&Layout, &str) -> Vec<(PathBuf, String)>,
    /// Where its settings list the variables that commands get. With none, they stand at the top.
    pub table: &'static [&'static str],
    /// Those that lead to the scripts.
    pub variables: fn(&Layout) -> Vec<(&'static str, PathBuf)>,
    /// What else keeps it from the scripts.
    pub obstacle: fn(&Layout) -> Option<Problem>,
    /// The line for the user's start-up file that clears that obstacle.
    pub export: fn(&Layout) -> Option<String>,
    /// The agent's command, in the text that it gives a shell.
    pub command: fn(&str) -> Option<String>,
    /// The variables that tell a shell the call's id, and the session's.
    pub ids: (Option<&'static str>, Option<&'static str>),
    /// The settings for its own sandbox, each with the values with which that is off.
    pub own_sandbox: &'static [(&'static str, &'static [&'static str])],
}

/// How a host that runs only trusted hooks notes that trust, in the user's file of MCP servers.
pub struct Trust {
    /// Whether that file lets it run a handler in the file at this path.
    pub is_trusted: fn(&SettingsFile, &Path, &Handler) -> bool,
    /// Brings that file in step with an edited file of hooks, given what that held before, and whether
    /// our hooks are to be trusted as they now are.
    pub follow: fn(&mut SettingsFile, &SettingsFile, &Value, bool) -> Result,
}

/// What makes a host skip hooks that are in order.
pub struct Switches {
    pub variables: &'static [(&'static str, Off)],
    /// Settings that count in any of its files. `*` stands for any name.
    pub settings: &'static [(&'static str, Off)],
    /// Those that count only in an administrator's files.
    pub managed_settings: &'static [(&'static str, Off)],
    /// Which of a user's or a project's files has its settings.
    pub file: fn(&Layout) -> PathBuf,
    /// The files in which an administrator has the last word.
    pub managed: fn(&Layout) -> Vec<PathBuf>,
    pub other: OtherCause,
}

/// Finds any other cause. With the flag, the host's own program is asked too.
type OtherCause = fn(&Layout, &Here, &[Handler], bool) -> Result<Option<Problem>>;

/// The value at which a setting switches our hooks off.
#[derive(Clone, Copy)]
pub enum Off {
    Is(bool),
    /// True, or a list with this word.
    Names(&'static str),
    /// As a variable says yes.
    Set,
}

/// Another host, which runs this one's hooks if a project's settings have them.
#[derive(Clone, Copy)]
pub struct Borrower {
    pub host: &'static Host,
    /// Whether it sent this event.
    pub sent: fn(&Event) -> bool,
}

impl Hooks {
    pub const USUAL: Self = Self {
        events: &[],
        other_events: &[],
        started_in: None,
        context: |_| Context::default(),
        call: |event, tools, cwd| tools.translate(event, event.tool()?, cwd),
        ends_inline_commands_of: |_, _| None,
        before: |event, answer| Some(permission(event, "deny", &refusal(answer)?)),
        after: |event, text| Some(additional_context(event, text)),
        replace: |_, _, _| None,
    };
}

/// The reason for a refusal, for a host that cannot ask a person.
pub fn refusal(answer: Answer) -> Option<String> {
    match answer {
        Answer::Deny(reason) | Answer::Ask(reason) => Some(reason),
        Answer::Allow | Answer::Silent => None,
    }
}

/// The usual reply before a call. A host may run a call whose refusal has a field that it does not
/// know, so nothing is added.
pub fn permission(event: &str, decision: &str, reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": event,
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }})
}

/// The usual reply after a call.
pub fn additional_context(event: &str, text: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
}

/// The reply by which a host that takes only a refusal after a call shows `result` instead.
pub fn instead_of_result(decision: &str, result: &Value, text: &str) -> Value {
    let result = result.as_str().map_or_else(|| result.to_string(), String::from);
    let reason = format!("The call ran, and this is its result.\n{result}\n{text}");
    json!({ "decision": decision, "reason": reason })
}

impl Setup {
    pub const USUAL: Self = Self {
        programs: &[],
        files: ("", ""),
        local_hooks: None,
        user_files: || Ok(None),
        dialect: Dialect { comments: false, byte_order_mark: false },
        seconds: |_| TIMEOUT,
        handler: |command, seconds, moment| {
            let closed = (moment == Moment::Before).then(|| json!({ "onFailure": "block" }));
            merged(
                json!({ "type": "command", "command": command, "timeout": seconds }),
                json!(closed),
            )
        },
        is_flat: false,
        edit_server: |file, launcher| edit_server(file, launcher, true, &[]),
        trust: None,
        plugin: None,
        last_step: "",
    };
}

impl Override {
    pub const USUAL: Self = Self {
        scripts: |_, _| Vec::new(),
        table: &[],
        variables: |_| Vec::new(),
        obstacle: |_| None,
        export: |_| None,
        command: |_| None,
        ids: (None, None),
        own_sandbox: &[],
    };
}

impl Switches {
    pub const NONE: Self = Self {
        variables: &[],
        settings: &[],
        managed_settings: &[],
        file: |layout| layout.hooks.clone(),
        managed: |_| Vec::new(),
        other: |_, _, _, _| Ok(None),
    };
}

impl Host {
    /// What it still asks of the user after an install.
    pub fn last_step(&self) -> &'static str {
        self.setup.last_step
    }

    /// The hook for one event.
    pub(crate) fn handler(&self, launcher: &Launcher, event: &str, moment: Moment) -> Value {
        let seconds = (self.setup.seconds)(event);
        (self.setup.handler)(launcher.command(self.name, moment, seconds), seconds, moment)
    }

    /// Puts our hooks in, or with no launcher takes them out.
    pub(crate) fn edit_hooks(
        &self,
        file: &mut SettingsFile,
        launcher: Option<&Launcher>,
    ) -> Result {
        let (events, is_flat) = (self.hooks.events, self.setup.is_flat);
        edit_json(file, |settings| {
            if is_flat && launcher.is_some() && settings.get("version").is_none() {
                settings.insert(0, "version", 1.into());
            }
            section(settings, "hooks", launcher.is_some(), |hooks| {
                for (event, moment) in events {
                    let handler = launcher.map(|launcher| self.handler(launcher, event, *moment));
                    // A group with no matcher is for every tool.
                    let wanted =
                        handler.map(|it| if is_flat { it } else { json!({ "hooks": [it] }) });
                    register(hooks, event, self.name, wanted)?;
                }
                // Another version may have registered other events.
                let known = |event: &String| events.iter().any(|(name, _)| name == event);
                let lists = hooks.properties().into_iter().filter(|it| it.array_value().is_some());
                let mut others = lists.filter_map(|it| it.decoded_name()).filter(|it| !known(it));
                others.try_for_each(|event| register(hooks, &event, self.name, None))
            })
        })
    }
}

/// A host's files, of the user or in one folder of a project.
pub struct Layout {
    /// Whose they are.
    pub host: &'static Host,
    /// The file with the hooks.
    pub hooks: PathBuf,
    /// The file with the MCP servers.
    pub servers: PathBuf,
}

impl Layout {
    fn within(host: &'static Host, folder: &Path) -> Self {
        let (hooks, servers) = host.setup.files;
        Self { host, hooks: folder.join(hooks), servers: folder.join(servers) }
    }

    /// The user's own files.
    pub fn of_user(host: &'static Host) -> Result<Self> {
        Ok(match (host.setup.user_files)()? {
            Some((hooks, servers)) => Self { host, hooks, servers },
            None => Self::within(host, &home()?),
        })
    }

    /// The same host's files in these folders. The user's own are left out, under any name.
    pub(crate) fn in_projects(&self, folders: &[PathBuf]) -> Vec<Self> {
        let mut layouts = Vec::new();
        for folder in folders {
            let layout = || Self::within(self.host, folder);
            let local =
                self.host.setup.local_hooks.map(|it| Self { hooks: folder.join(it), ..layout() });
            layouts.extend(local.into_iter().chain([layout()]));
        }
        let in_home = home().ok().map(|home| Self::within(self.host, &home).hooks);
        let is_users = |file: &Path| {
            file.exists() && in_home.iter().chain([&self.hooks]).any(|own| is_same(own, file))
        };
        layouts.retain(|layout| !is_users(&layout.hooks));
        layouts
    }

    /// The host's folder of settings.
    pub(crate) fn folder(&self) -> &Path {
        self.hooks.ancestors().skip(1).find(|it| !it.ends_with("hooks")).unwrap_or(&self.hooks)
    }

    /// The nearest folder above its files that `--remove` leaves, even if that is empty. A host may
    /// fail if a variable names a folder that is not there.
    pub(crate) fn lasting_folder(&self) -> PathBuf {
        let is_usual = |home: &PathBuf| Self::within(self.host, home).hooks == self.hooks;
        home().ok().filter(is_usual).unwrap_or_else(|| self.folder().into())
    }

    /// The file with the projects that `--project` has guarded.
    pub(crate) fn projects(&self) -> PathBuf {
        self.folder().join("assize-projects.json")
    }

    /// One of the host's files, read as it reads them.
    pub(crate) fn read(&self, path: &Path) -> Result<SettingsFile> {
        SettingsFile::read(path, self.host.setup.dialect)
    }

    /// The hooks that are ours.
    pub(crate) fn our_hooks(&self) -> Result<Vec<Handler>> {
        Ok(ours(&self.read(&self.hooks)?.value()?, self.host.name))
    }

    /// Whether this user has the host: it has made its files, or its program is on the `PATH`.
    pub fn is_in_use(&self, here: &Here) -> bool {
        self.folder().exists()
            || self.servers.exists()
            || self.host.setup.programs.iter().any(|name| on_path(name).next().is_some())
            || self.in_projects(&here.folders).iter().any(|layout| layout.hooks.exists())
    }
}
