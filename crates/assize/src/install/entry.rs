//! Our entries in a host's settings: how they are written, and how they are known again.

use std::path::{Path, PathBuf};

use assize_kernel::relay::SERVER_VARIABLE;
use assize_record::text::quote;
use serde_json::{Value, json};

use super::layout::named;
use crate::cli::Result;
use crate::hook::{BLOCK, Host, Moment, SERVER, TIMEOUT, WARN};
use crate::json::merged;

const STORE: &str = "ASSIZE_HOME";

/// The longest that Codex waits for a hook at a session's end.
const CODEX_PARTING_SECONDS: u16 = 3;

/// How a host starts Assize.
pub struct Launcher {
    pub program: String,
    /// `ASSIZE_HOME`, where a host could not be relied on to find it.
    pub store: Option<String>,
    /// `ASSIZE_SERVER`, in remote mode, so that no host can start without it.
    pub server: Option<String>,
}

impl Launcher {
    /// This binary, with its state in `store`.
    pub fn current(store: &Path) -> Result<Self> {
        let spell = |path: PathBuf| {
            let text = path.into_os_string().into_string();
            text.map_err(|path| format!("the path {} is not UTF-8; rename it", path.display()))
        };
        let is_moved = named(STORE).or_else(|| named("XDG_DATA_HOME")).is_some();
        Ok(Self {
            program: spell(std::env::current_exe()?)?,
            store: is_moved.then(|| spell(store.into())).transpose()?,
            server: named(SERVER_VARIABLE).map(spell).transpose()?,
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
        let is_ours = Path::new(program).file_name()?.to_str()?.starts_with("assize")
            || std::env::current_exe().is_ok_and(|ours| ours == Path::new(program));
        (is_ours && hook == "hook" && name == host.name()).then(|| Self {
            program: program.clone(),
            store,
            server,
        })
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
        let command = format!(
            "{}{} hook {}{option} || exit {}",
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
