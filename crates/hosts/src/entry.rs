//! Our entries in a host's settings: how they are written, and how they are known again.

use std::path::Path;

use assize_kernel::relay::SERVER_VARIABLE;
use assize_record::text::quote;
use serde_json::{Value, json};

use super::layout::{named, spell};
use super::program;
use crate::cli::Result;
use crate::hook::{BLOCK, Host, Moment, SERVER, TIMEOUT, WARN};
use crate::json::merged;

const STORE: &str = "ASSIZE_HOME";

/// The longest that Codex waits for a hook at a session's end.
const CODEX_PARTING_SECONDS: u16 = 3;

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

    pub fn is_limited(&self) -> bool {
        matches!(self, Self::Projects(_))
    }
}

/// How a host starts Assize.
#[derive(Clone, PartialEq)]
pub struct Launcher {
    pub program: String,
    /// `ASSIZE_HOME`, where a host could not be relied on to find it.
    pub store: Option<String>,
    /// `ASSIZE_SERVER`, in remote mode, so that no host can start without it.
    pub server: Option<String>,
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
pub fn handlers(settings: &Value, host: Host) -> Vec<Handler> {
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
pub fn ours(settings: &Value, host: Host) -> Vec<Handler> {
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
    pub fn of(handler: &Value, host: Host) -> Option<Self> {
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
        (is_ours && hook == "hook" && name == host.name()).then_some(launcher)
    }

    /// The hook for one event. The shell turns what the binary cannot catch, its own absence
    /// included, into a block before a call and a warning at any other time.
    pub fn handler(&self, host: Host, event: &str, moment: Moment) -> Value {
        let assignments =
            self.variables().map(|(name, value)| value.map(|it| format!("{name}={} ", quote(it))));
        let (seconds, option) = match (host, event) {
            (Host::Codex, "SessionEnd") => {
                (CODEX_PARTING_SECONDS, format!(" --timeout {CODEX_PARTING_SECONDS}"))
            }
            _ => (TIMEOUT, String::new()),
        };
        let scope = match &self.scope {
            Scope::User => " --user".into(),
            Scope::Projects(file) => format!(" --projects {}", quote(file)),
            Scope::Unmarked => String::new(),
        };
        let command = format!(
            "{}{} hook {}{scope}{option} || exit {}",
            String::from_iter(assignments.into_iter().flatten()),
            quote(&self.program),
            host.name(),
            if moment == Moment::Before { BLOCK } else { WARN },
        );
        let handler = match host {
            Host::Claude | Host::Codex => {
                json!({ "type": "command", "command": command, "timeout": seconds })
            }
            Host::Gemini => json!({
                "name": SERVER, "type": "command", "command": command,
                "timeout": u32::from(seconds) * 1000,
            }),
            Host::Cursor => json!({ "command": command, "timeout": seconds }),
        };
        let closed = match (moment, host) {
            (Moment::Before, Host::Claude | Host::Codex) => json!({ "onFailure": "block" }),
            (Moment::Before, Host::Cursor) => json!({ "failClosed": true }),
            _ => json!({}),
        };
        merged(handler, closed)
    }
}
