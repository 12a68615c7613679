//! Where each host keeps its settings, and what it can read there.

use std::path::{Path, PathBuf};

use crate::cli::Result;
use crate::hook::Host;

/// A host's files, for one project or for all of a user's.
pub struct Layout {
    pub host: Host,
    /// Whether these are the user's.
    pub user: bool,
    /// The file with the hooks.
    pub hooks: PathBuf,
    /// The file with the MCP servers.
    pub servers: PathBuf,
}

/// What a host takes beyond plain JSON. With anything else it ignores the whole file, or stops.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub comments: bool,
    pub byte_order_mark: bool,
}

impl Layout {
    pub fn of_project(host: Host, root: &Path) -> Self {
        let (hooks, servers) = match host {
            Host::Claude => (".claude/settings.json", ".mcp.json"),
            Host::Codex => (".codex/hooks.json", ".codex/config.toml"),
            Host::Gemini => (".gemini/settings.json", ".gemini/settings.json"),
            Host::Cursor => (".cursor/hooks.json", ".cursor/mcp.json"),
        };
        Self { host, user: false, hooks: root.join(hooks), servers: root.join(servers) }
    }

    pub fn of_user(host: Host) -> Result<Self> {
        let home = home()?;
        let usual = Self { user: true, ..Self::of_project(host, &home) };
        let within = |folder: PathBuf, hooks, servers| Self {
            hooks: folder.join(hooks),
            servers: folder.join(servers),
            ..usual
        };
        let moved = match host {
            Host::Claude => named("CLAUDE_CONFIG_DIR")
                .map(|folder| within(folder, "settings.json", ".claude.json"))
                .or_else(|| Some(within(home, ".claude/settings.json", ".claude.json"))),
            Host::Codex => {
                named("CODEX_HOME").map(|folder| within(folder, "hooks.json", "config.toml"))
            }
            Host::Gemini => named("GEMINI_CLI_HOME")
                .map(|folder| Self { user: true, ..Self::of_project(host, &folder) }),
            Host::Cursor => None,
        };
        Ok(moved.unwrap_or(usual))
    }

    pub fn dialect(&self) -> Dialect {
        Dialect { comments: self.host == Host::Gemini, byte_order_mark: self.host == Host::Claude }
    }

    /// The command that sets these files up.
    pub fn command(&self) -> String {
        format!("assize install {}{}", self.host.name(), if self.user { " --user" } else { "" })
    }
}

/// The workspace of the working folder. A home or a root is none.
pub fn project() -> Result<Option<PathBuf>> {
    Ok(assize_kernel::workspace_of(&crate::cli::cwd()?, &home()?)?)
}

/// The folder that a variable names.
pub fn named(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn home() -> Result<PathBuf> {
    Ok(std::env::home_dir().ok_or("there is no home folder; set HOME")?)
}
