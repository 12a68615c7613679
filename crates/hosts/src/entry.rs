//! Our entries in a host's settings, among its hooks and its MCP servers: how they are written, and
//! how they are known again.

use std::path::Path;

use assize_record::text::quote;
use assize_runner::SERVER_VARIABLE;
use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use serde_json::{Value, json};

use crate::event::{Moment, SERVER};
use crate::hosts::host_named;
use crate::program;
use crate::settings::{SettingsFile, edit_json, has, is_hollow, section, set, to_cst};
use crate::system::{Result, named, spell};

/// The seconds that `install` has a host wait for the hook.
pub const TIMEOUT: u16 = 30;

/// The exit status on which every host blocks the call, given a reason on standard error. It must
/// not be used at a turn's end, where it would send the agent back to work, for ever.
pub const BLOCK: u8 = 2;

/// The exit status that every host reports, and then goes on.
pub const WARN: u8 = 1;

const STORE: &str = "ASSIZE_HOME";

/// How long a host waits for one call: the day that an action may ask for, and its snapshots.
pub const CALL_SECONDS: i64 = 25 * 60 * 60;

/// Secrets that Assize reads itself, which some hosts keep from an MCP server.
pub const SECRETS: &str =
    "ASSIZE_DATABASE_URL ASSIZE_MODEL_KEY ANTHROPIC_API_KEY OPENAI_API_KEY BRAVE_API_KEY";

pub const TOKEN: &str = "ASSIZE_AGENT_TOKEN";

/// Which events a hook's entry is for.
#[derive(Clone, PartialEq)]
pub enum Scope {
    /// `--user`: those of every project.
    User,
    /// `--projects FILE`: those of the projects that the file lists.
    Projects(String),
    /// All that it is sent. An entry in a project's own files is of this kind.
    Unmarked,
}

impl Scope {
    /// The scope that the words after `hook HOST` begin with, and the words that are left.
    pub fn split<'a, 'w>(words: &'a [&'w str]) -> (Self, &'a [&'w str]) {
        match words {
            ["--user", rest @ ..] => (Self::User, rest),
            ["--projects", file, rest @ ..] => (Self::Projects((*file).into()), rest),
            _ => (Self::Unmarked, words),
        }
    }

    /// How it is written in a command, after a space.
    pub(crate) fn option(&self) -> String {
        match self {
            Self::User => " --user".into(),
            Self::Projects(file) => format!(" --projects {}", quote(file)),
            Self::Unmarked => String::new(),
        }
    }

    /// Whether it is for listed projects only.
    pub fn is_limited(&self) -> bool {
        matches!(self, Self::Projects(_))
    }
}

/// How a host starts Assize.
#[derive(Clone, PartialEq)]
pub struct Launcher {
    /// The path of the binary.
    pub program: String,
    /// `ASSIZE_HOME`, where a host could not be relied on to find it.
    pub store: Option<String>,
    /// `ASSIZE_SERVER`, in remote mode, so that no host can start without it.
    pub server: Option<String>,
    /// Which events the hooks are for.
    pub scope: Scope,
}

/// One handler in a host's settings.
#[derive(PartialEq)]
pub struct Handler {
    pub event: String,
    /// Its group's place in the event's list, and its own in the group.
    pub place: (usize, usize),
    pub value: Value,
    /// Whether it is for some tools only.
    pub narrowed: bool,
    /// None if it is not ours.
    pub launcher: Option<Launcher>,
}

/// Every handler in `settings`, in their order.
pub fn handlers(settings: &Value, host: &str) -> Vec<Handler> {
    let mut found = Vec::new();
    for (event, entries) in settings.get("hooks").and_then(Value::as_object).into_iter().flatten() {
        for (outer, entry) in entries.as_array().into_iter().flatten().enumerate() {
            let group = entry.get("hooks").and_then(Value::as_array);
            let group = group.map_or(std::slice::from_ref(entry), Vec::as_slice);
            let matcher = entry.get("matcher").and_then(Value::as_str).unwrap_or_default();
            found.extend(group.iter().enumerate().map(|(inner, value)| Handler {
                event: event.clone(),
                place: (outer, inner),
                value: value.clone(),
                narrowed: !["", "*", ".*"].contains(&matcher),
                launcher: Launcher::of(value, host),
            }));
        }
    }
    found
}

/// Those that are ours.
pub fn ours(settings: &Value, host: &str) -> Vec<Handler> {
    handlers(settings, host).into_iter().filter(|handler| handler.launcher.is_some()).collect()
}

impl Launcher {
    /// This binary for every project, with its state in `store`.
    pub fn current(store: &Path) -> Result<Self> {
        let is_moved = named(STORE).or_else(|| named("XDG_DATA_HOME")).is_some();
        Ok(Self {
            program: spell(&program::stable()?)?,
            store: is_moved.then(|| spell(store)).transpose()?,
            server: named(SERVER_VARIABLE).as_deref().map(spell).transpose()?,
            scope: Scope::User,
        })
    }

    /// The variables that are ours to set, each with its value if it is set.
    pub fn variables(&self) -> [(&'static str, Option<&str>); 2] {
        [(STORE, self.store.as_deref()), (SERVER_VARIABLE, self.server.as_deref())]
    }

    /// The launcher in a hook's entry, if that is one of ours, from whatever binary.
    pub fn of(handler: &Value, host: &str) -> Option<Self> {
        let words = shlex::split(handler.get("command")?.as_str()?)?;
        let mut words = words.iter().peekable();
        let [store, server] = [STORE, SERVER_VARIABLE].map(|name| {
            let value = words.peek()?.strip_prefix(name)?.strip_prefix('=')?.to_owned();
            words.next().and(Some(value))
        });
        let (program, hook, name) = (words.next()?, words.next()?, words.next()?);
        let (scope, _) = Scope::split(&Vec::from_iter(words.map(String::as_str)));
        let path = Path::new(program);
        let is_ours = program::is_named_assize(path)
            || std::env::current_exe().is_ok_and(|ours| ours.file_name() == path.file_name());
        let launcher = Self { program: program.clone(), store, server, scope };
        // A borrower's own file may still have the entries of the host from which it borrows.
        let lends =
            host_named(name).and_then(|it| it.borrower).is_some_and(|it| it.host.name == host);
        (is_ours && hook == "hook" && (name == host || lends)).then_some(launcher)
    }

    /// A hook's command, for a host that waits `seconds`. The shell turns what the binary cannot catch,
    /// its own absence included, into a block before a call and a warning at any other time.
    pub fn command(&self, host: &str, moment: Moment, seconds: u16) -> String {
        let assignments =
            self.variables().map(|(name, value)| value.map(|it| format!("{name}={} ", quote(it))));
        let option =
            if seconds == TIMEOUT { String::new() } else { format!(" --timeout {seconds}") };
        let scope = self.scope.option();
        format!(
            "{}{} hook {}{scope}{option} || exit {}",
            String::from_iter(assignments.into_iter().flatten()),
            quote(&self.program),
            host,
            if moment == Moment::Before { BLOCK } else { WARN },
        )
    }
}

/// Leaves `wanted` as our only entry for an event. An entry that is right stays in its place.
pub fn register(hooks: &CstObject, event: &str, host: &str, mut wanted: Option<Value>) -> Result {
    if !has(hooks, event)? && wanted.is_none() {
        return Ok(());
    }
    let entries =
        hooks.array_value_or_create(event).ok_or_else(|| format!("`{event}` is no list"))?;
    let is_ours = |node: &CstNode| {
        node.to_serde_value().is_some_and(|handler| Launcher::of(&handler, host).is_some())
    };
    let had_any = !entries.elements().is_empty();
    for entry in entries.elements() {
        if wanted.take_if(|wanted| entry.to_serde_value().as_ref() == Some(wanted)).is_some() {
            continue;
        }
        let group = entry.as_object().and_then(|group| group.array_value("hooks"));
        let handlers = group.as_ref().map_or_else(|| vec![entry.clone()], CstArray::elements);
        let (ours, theirs): (Vec<_>, Vec<_>) = handlers.into_iter().partition(is_ours);
        match theirs.is_empty() && !ours.is_empty() {
            true => entry.remove(),
            false => ours.into_iter().for_each(CstNode::remove),
        }
    }
    wanted.map(|wanted| entries.append(to_cst(wanted)));
    if had_any && is_hollow(&entries) {
        hooks.get(event).into_iter().for_each(|emptied| emptied.remove());
    }
    Ok(())
}

/// Whether an entry holds more than how to start Assize.
pub fn has_additions(entry: &Value, launcher: &Launcher) -> bool {
    let has_other = |object: Option<&Value>, ours: &[&str]| {
        let mut names = object.and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
        names.any(|name| !ours.contains(&name.as_str()))
    };
    has_other(Some(entry), &["type", "command", "args", "env"])
        || has_other(entry.get("env"), &launcher.variables().map(|(name, _)| name))
}

/// Puts our MCP server in a JSON file, or with no launcher takes it out. What the user has added to
/// the entry stays. `passed` are the variables that the host keeps from a server unless they are named.
pub fn edit_server(
    file: &mut SettingsFile,
    launcher: Option<&Launcher>,
    has_timeout: bool,
    passed: &[&str],
) -> Result {
    edit_json(file, |settings| {
        section(settings, "mcpServers", launcher.is_some(), |servers| {
            let Some(launcher) = launcher else {
                servers.get(SERVER).into_iter().for_each(|ours| ours.remove());
                return Ok(());
            };
            section(servers, SERVER, true, |server| {
                set(server, "command", json!(launcher.program));
                set(server, "args", json!(["mcp"]));
                if has_timeout && server.get("timeout").is_none() {
                    set(server, "timeout", json!(CALL_SECONDS * 1000));
                }
                let ours = launcher.variables();
                let needed = !passed.is_empty() || ours.iter().any(|(_, value)| value.is_some());
                section(server, "env", needed, |variables| {
                    for (name, value) in ours {
                        match value {
                            Some(value) => set(variables, name, json!(value)),
                            None => variables.get(name).into_iter().for_each(|old| old.remove()),
                        }
                    }
                    for name in passed.iter().filter(|name| variables.get(name).is_none()) {
                        set(variables, name, json!(format!("${{{name}:-}}")));
                    }
                    Ok(())
                })
            })
        })
    })
}
