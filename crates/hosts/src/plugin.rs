//! Hosts that have no hooks, and load JavaScript instead.
//!
//! Our entries stand in a file of our own, in the same form as for any other host. A plugin runs
//! them: `plugins/bridge.js`, joined with the host's own part.

use std::path::PathBuf;

use serde_json::json;

use crate::entry::Launcher;
use crate::event::Moment::{After, Before, TurnEnd, TurnStart};
use crate::event::of_server;
use crate::host::{Hooks, Layout, Setup, refusal};
use crate::settings::{Dialect, SettingsFile};
use crate::system::{Result, spell};

const BRIDGE: &str = include_str!("../plugins/bridge.js");
/// The line by which our plugins are known.
const SIGNATURE: &str = "// Written by `assize install`. It has each call of an agent judged.";

/// The file with our entries, in the host's folder.
pub const ENTRIES: &str = "assize-hooks.json";

/// A host's plugin.
pub struct Plugin {
    /// Where the host loads it from, in its folder.
    pub path: &'static str,
    /// The host's own part, which imports the bridge.
    pub source: &'static str,
}

/// What the bridge sends and understands.
pub const HOOKS: Hooks = Hooks {
    events: &[
        ("PreToolUse", Before),
        ("PostToolUse", After),
        ("UserPromptSubmit", TurnStart),
        ("Stop", TurnEnd),
    ],
    call: |event, tools, cwd| match &event.mcp_context {
        Some(mcp) => Ok(of_server(&mcp.server_name, &mcp.tool_name, event.tool()?.1)),
        None => tools.translate(event, event.tool()?, cwd),
    },
    before: |_, answer| Some(json!({ "deny": refusal(answer)? })),
    after: |_, text| Some(json!({ "tell": text })),
    replace: |_, result, text| Some(json!({ "result": result, "tell": text })),
    ..Hooks::USUAL
};

/// How the bridge wants its entries.
pub const SETUP: Setup = Setup {
    handler: |command, seconds, _| json!({ "command": command, "timeout": seconds }),
    is_flat: true,
    ..Setup::USUAL
};

/// A command's exit status, from the error that the bridge reports.
pub fn exit_status(_: &str, error: &str) -> Option<i32> {
    error.rsplit_once("Command exited with code ")?.1.trim().parse().ok()
}

/// The user's files, if the host's folder has been `moved`.
pub fn user_files(moved: Option<PathBuf>) -> Option<(PathBuf, PathBuf)> {
    moved.map(|folder| (folder.join(ENTRIES), folder.join(ENTRIES)))
}

/// The plugin of the user's `layout`, to be written or with no launcher removed.
pub fn file(layout: &Layout, launcher: Option<&Launcher>) -> Result<Option<SettingsFile>> {
    let Some(plugin) = &layout.host.setup.plugin else { return Ok(None) };
    let mut file = SettingsFile::read(&layout.folder().join(plugin.path), Dialect::default())?;
    let is_theirs = !file.text.is_empty() && !file.text.starts_with(SIGNATURE);
    file.text = match launcher {
        Some(_) if is_theirs => return Err(file.fault("it is not Assize's plugin; rename it")),
        None if is_theirs => return Ok(None),
        Some(_) => joined(plugin, &spell(layout.folder())?),
        None => String::new(),
    };
    Ok(Some(file))
}

/// One file, since a host goes on unguarded if a plugin's import is missing.
fn joined(plugin: &Plugin, folder: &str) -> String {
    let bridge = BRIDGE.lines().filter(|line| !line.starts_with("export "));
    let own = plugin.source.lines().filter(|line| !line.ends_with(r#" from "./bridge.js";"#));
    let text = Vec::from_iter([SIGNATURE].into_iter().chain(bridge).chain(own)).join("\n");
    text.replacen(r#"FOLDER = """#, &format!("FOLDER = {}", json!(folder)), 1) + "\n"
}
