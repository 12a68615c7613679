//! Whether a host will really call the hook, as far as its settings show.

use std::path::{Path, PathBuf};

use assize_kernel::relay::SERVER_VARIABLE;
use assize_record::limits::RECORD_BYTES;
use rustix::fs::{Access, access};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::doctor::Finding;
use super::entry::Launcher;
use super::file::SettingsFile;
use super::layout::Layout;
use crate::cli::Result;
use crate::hook::{Host, Moment, SERVER};

/// Where an administrator can switch off Claude Code's hooks.
const CLAUDE_MANAGED: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

/// One of our handlers in a host's settings.
struct Registered {
    launcher: Launcher,
    handler: Value,
    /// Its group's place in the event's list, and its own in the group.
    place: (usize, usize),
    /// Whether it is for some tools only.
    narrowed: bool,
}

/// The findings for one host, given its files from the user's to the project's. None if it has no
/// hook of ours.
pub fn examine(host: Host, layouts: &[Layout], store: Option<&Path>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut guards = Vec::new();
    for layout in layouts {
        match examine_one(layout, layouts, store) {
            Ok(None) => {}
            Ok(Some(finding)) => guards.push(finding),
            Err(error) => findings.push(Finding::mend(
                host.name(),
                format!("Its settings cannot be read: {error}"),
                "Mend the file.",
            )),
        }
    }
    // Claude Code and Gemini CLI run a hook once, even if the user and the project both have it.
    if guards.len() > 1 && matches!(host, Host::Codex | Host::Cursor) {
        findings.push(Finding::mend(
            host.name(),
            "It has the hooks twice, so the second would hold what you have just approved.",
            format!("Run `assize install {} --remove` here.", host.name()),
        ));
    }
    guards.into_iter().chain(findings).collect()
}

fn examine_one(layout: &Layout, all: &[Layout], store: Option<&Path>) -> Result<Option<Finding>> {
    let (host, path) = (layout.host, layout.hooks.display());
    let file = SettingsFile::read(&layout.hooks, layout.dialect())?;
    let settings = file.json()?.to_serde_value().unwrap_or_default();
    let events = host.events().iter();
    let hooks: Vec<_> =
        events.map(|&(event, moment)| (event, moment, find(&settings, host, event))).collect();
    if hooks.iter().all(|(.., found)| found.is_none()) {
        return Ok(None);
    }
    let mend = |fact: String, next: &str| Ok(Some(Finding::mend(host.name(), fact, next)));
    let again = format!("Run `{}`.", layout.command());
    if file.has_bad_mark() {
        return mend(
            format!("It cannot read {path}, which starts with a byte order mark."),
            &again,
        );
    }
    for (event, moment, found) in hooks {
        let Some(found) = found else {
            return mend(format!("{path} has no hook for {event}."), &again);
        };
        if let Some(fault) = found.fault(host, event, moment) {
            return mend(format!("The {event} hook in {path} {fault}."), &again);
        }
        if let Some(switch) = store.and_then(|store| found.switch_to_its_store(store)) {
            return mend(
                format!(
                    "The hooks in {path} use another ASSIZE_HOME, so their holds and their undo are not seen from here."
                ),
                &format!(
                    "Run `{switch}` to see them, or `{}` to leave them behind.",
                    layout.command()
                ),
            );
        }
        if let Some((fact, next)) = switched_off(layout, all, event, &found)? {
            return mend(fact, next);
        }
    }
    let fact = format!("The hooks in {path} are on, and fail closed.");
    if !layout.user && is_committed(layout) {
        let fact = format!(
            "{fact}\nThey are committed, and block every call on a machine that lacks this binary."
        );
        let next = "To take them out of the project, install with `--remove`, then with `--user`.";
        return Ok(Some(Finding::mend(host.name(), fact, next).noted()));
    }
    Ok(Some(Finding::ok(host.name(), fact)))
}

/// Whether the project's last commit has our hook.
fn is_committed(layout: &Layout) -> bool {
    let text = assize_kernel::committed(&layout.hooks, RECORD_BYTES as u64).unwrap_or_default();
    let settings = serde_json::from_slice(&text).unwrap_or_default();
    layout.host.events().iter().any(|(event, _)| find(&settings, layout.host, event).is_some())
}

fn find(settings: &Value, host: Host, event: &str) -> Option<Registered> {
    let entries = settings.get("hooks")?.get(event)?.as_array()?;
    entries.iter().enumerate().find_map(|(outer, entry)| {
        let group = entry.get("hooks").and_then(Value::as_array);
        let matcher = entry.get("matcher").and_then(Value::as_str).unwrap_or_default();
        let mut handlers = group.map_or(std::slice::from_ref(entry), Vec::as_slice).iter().zip(0..);
        handlers.find_map(|(handler, inner)| {
            Some(Registered {
                launcher: Launcher::of(handler, host)?,
                handler: handler.clone(),
                place: (outer, inner),
                narrowed: !["", "*", ".*"].contains(&matcher),
            })
        })
    })
}

impl Registered {
    /// The shell command that selects its store, if that is not this `store`.
    fn switch_to_its_store(&self, store: &Path) -> Option<String> {
        let theirs = self.launcher.store.as_deref();
        let here = Launcher::current(store).ok().and_then(|here| here.store);
        let is_other = theirs != here.as_deref() && theirs.map(Path::new) != Some(store);
        let export = |home| format!("export ASSIZE_HOME={}", assize_record::text::quote(home));
        is_other.then(|| theirs.map_or("unset ASSIZE_HOME".into(), export))
    }

    /// What is wrong with it, worded to follow "The EVENT hook in FILE".
    fn fault(&self, host: Host, event: &str, moment: Moment) -> Option<String> {
        let Launcher { program, server, .. } = &self.launcher;
        let can_run = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        Some(if !Path::new(program).is_absolute() {
            format!("finds {program} only if the host's PATH has it")
        } else if !can_run(Path::new(program)) {
            format!("runs {program}, which is missing, so every call is blocked")
        } else if self.narrowed {
            "is for some tools only".into()
        } else if self.handler != self.launcher.handler(host, event, moment) {
            "is not as `assize install` writes it, and may fail open".into()
        } else if *server != std::env::var(SERVER_VARIABLE).ok() {
            match server {
                Some(server) => format!(
                    "asks {server}, and this shell does not; to keep it so, set {SERVER_VARIABLE} first"
                ),
                None => {
                    format!("does not name the server in {SERVER_VARIABLE}, and may judge alone")
                }
            }
        } else {
            return None;
        })
    }
}

/// The setting for which the host would skip a hook that is in order, and the next step.
fn switched_off(
    layout: &Layout,
    all: &[Layout],
    event: &str,
    hook: &Registered,
) -> Result<Option<(String, &'static str)>> {
    let by = |setting: &str| {
        Some((format!("The hooks are off, by `{setting}`."), "Remove that setting."))
    };
    let files = all.iter().map(|layout| layout.hooks.clone());
    Ok(match layout.host {
        Host::Claude => {
            let local = all.iter().filter(|it| !it.user);
            let local = local.map(|it| it.hooks.with_file_name("settings.local.json"));
            let files = read(layout, files.chain(local).chain(CLAUDE_MANAGED.map(PathBuf::from)))?;
            let is_on = |name: &&str| last(&files, &format!("/{name}")) == Some(&true.into());
            ["disableAllHooks", "allowManagedHooksOnly"].into_iter().find(is_on).and_then(by)
        }
        Host::Gemini => {
            let files = read(layout, files)?;
            let lists =
                files.iter().filter_map(|it| it.pointer("/hooksConfig/disabled")?.as_array());
            match lists.flatten().any(|name| name == SERVER) {
                true => by("hooksConfig.disabled"),
                false if last(&files, "/hooksConfig/enabled") == Some(&false.into()) => {
                    by("hooksConfig.enabled")
                }
                false => None,
            }
        }
        Host::Codex => {
            let config = |it: &Layout| SettingsFile::read(&it.servers, it.dialect())?.toml();
            let configs = all.iter().map(config).collect::<Result<Vec<_>>>()?;
            let feature = |config: &DocumentMut| config.get("features")?.get("hooks")?.as_bool();
            match configs.iter().filter_map(feature).next_back() {
                Some(false) => by("features.hooks"),
                // Only the user's own file can give trust.
                _ if configs.first().is_some_and(|user| trusts(user, layout, event, hook)) => None,
                _ => Some((
                    format!("It skips the {event} hook, which is untrusted or off."),
                    "Start Codex here, and trust the hooks in /hooks.",
                )),
            }
        }
        Host::Cursor => None,
    })
}

fn read(layout: &Layout, files: impl Iterator<Item = PathBuf>) -> Result<Vec<Value>> {
    let parse = |path: PathBuf| SettingsFile::read(&path, layout.dialect())?.json();
    files.map(|path| Ok(parse(path)?.to_serde_value().unwrap_or_default())).collect()
}

/// A setting, from the last file that has it.
fn last<'a>(files: &'a [Value], pointer: &str) -> Option<&'a Value> {
    files.iter().rev().find_map(|settings| settings.pointer(pointer))
}

/// Codex keeps its trust under the hook's file, its event in snake case, and its place.
fn trusts(config: &DocumentMut, layout: &Layout, event: &str, hook: &Registered) -> bool {
    let words = event.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    let event = words.skip(1).collect::<String>().to_lowercase();
    let key = format!("{}:{event}:{}:{}", layout.hooks.display(), hook.place.0, hook.place.1);
    let state = config.get("hooks").and_then(|hooks| hooks.get("state")?.get(&key));
    state.is_some_and(|state| {
        state.get("trusted_hash").is_some()
            && state.get("enabled").and_then(Item::as_bool) != Some(false)
    })
}
