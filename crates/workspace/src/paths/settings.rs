//! The settings that decide what runs: at login, in git, and in an agent.

/// What runs at login or in each new shell, or lets someone log in, relative to a home.
pub const STARTUP: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bashrc.d",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".zlogin",
    ".zlogout",
    ".kshrc",
    ".cshrc",
    ".tcshrc",
    ".login",
    ".xprofile",
    ".xinitrc",
    ".xsessionrc",
    ".pam_environment",
    ".cargo/env",
    ".config/fish/config.fish",
    ".config/fish/conf.d",
    ".config/nushell",
    ".config/zsh",
    ".config/autostart",
    ".config/environment.d",
    ".config/systemd",
    ".local/bin/bash",
    ".local/share/systemd",
    ".ssh/authorized_keys*",
    ".ssh/rc",
    ".ssh/environment",
    "Library/LaunchAgents",
];

/// The same for the whole system.
pub const SYSTEM_STARTUP: &[&str] = &[
    "/etc/profile",
    "/etc/profile.d",
    "/etc/bash.bashrc",
    "/etc/bashrc",
    "/etc/zsh",
    "/etc/zshrc",
    "/etc/zshenv",
    "/etc/zprofile",
    "/etc/fish",
    "/etc/environment",
    "/etc/environment.d",
    "/etc/cron*",
    "/etc/anacrontab",
    "/var/spool/cron",
    "/etc/systemd",
    "/lib/systemd",
    "/usr/lib/systemd",
    "/etc/init.d",
    "/etc/rc.local",
    "/etc/xdg/autostart",
    "/etc/ld.so.preload",
    "/etc/sudoers",
    "/etc/sudoers.d",
    "/etc/pam.d",
    "/Library/LaunchAgents",
    "/Library/LaunchDaemons",
];

/// A user's git configuration, relative to a home. A later file overrides an earlier one.
pub const GIT_CONFIGS: &[&str] = &[".config/git/config", ".gitconfig"];

/// The settings of agents' hosts, relative to a project or a home.
pub const AGENT_SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/settings*.json",
    ".claude/hooks",
    ".claude/plugins",
    ".claude/skills/*/.claude-plugin",
    ".claude/skills/*/.lsp.json",
    ".claude/skills/*/hooks/hooks.json",
    ".claude/shell-snapshots",
    ".claude/session-env",
    ".claude/daemon*",
    ".claude/assize-projects.json",
    ".claude.json",
    ".mcp.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/hooks",
    ".codex/rules",
    ".codex/plugins",
    ".codex/shell_snapshots",
    ".codex/assize-projects.json",
    ".gemini/settings.json",
    ".gemini/hooks",
    ".gemini/policies",
    ".gemini/extensions",
    ".gemini/assize-projects.json",
    ".cursor/hooks.json",
    ".cursor/hooks",
    ".cursor/mcp.json",
    ".cursor/cli.json",
    ".cursor/plugins",
    ".cursor/assize-projects.json",
    ".copilot/hooks",
    ".copilot/settings.json",
    ".copilot/config.json",
    ".copilot/mcp-config.json",
    ".copilot/assize-projects.json",
    ".github/hooks",
    ".github/copilot/settings*.json",
    ".config/opencode/assize-*.json",
    ".config/opencode/config.json",
    ".config/opencode/opencode.json*",
    ".config/opencode/hooks",
    ".config/opencode/plugin*",
    ".config/opencode/tool*",
    ".opencode/opencode.json*",
    ".opencode/plugin*",
    ".opencode/tool*",
    "opencode.json",
    "opencode.jsonc",
    ".pi/agent/assize-*.json",
    ".pi/agent/extensions",
    ".pi/agent/hooks",
    ".pi/agent/mcp.json",
    ".pi/agent/settings.json",
    ".pi/extensions",
    ".pi/mcp.json",
    ".pi/settings.json",
    ".qwen/settings.json",
    ".qwen/hooks",
    ".qwen/extensions",
    ".qwen/assize-projects.json",
];

/// The variables that move a host's folder out of the home, each with the folder's usual name.
pub const MOVED_AGENT_FOLDERS: &[(&str, &str)] = &[
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("COPILOT_HOME", ".copilot"),
    ("PI_CODING_AGENT_DIR", ".pi/agent"),
    ("QWEN_HOME", ".qwen"),
    ("XDG_CONFIG_HOME", ".config"),
];

/// Where hosts load skills, subagents and commands from, relative to a project or a home. These
/// are prose, but can also hold code that the host runs.
pub const PROMPT_FOLDERS: &[&str] = &[
    ".agents/skills",
    ".claude/agents",
    ".claude/commands",
    ".claude/skills",
    ".codex/agents",
    ".codex/skills",
    ".cursor/agents",
    ".cursor/commands",
    ".cursor/skills",
    ".gemini/agents",
    ".gemini/commands",
    ".gemini/skills",
    ".config/opencode/agent*",
    ".config/opencode/command*",
    ".opencode/agent*",
    ".opencode/command*",
    ".qwen/agents",
    ".qwen/commands",
    ".qwen/skills",
];

/// The files that they load there.
pub const PROMPT_FILES: &[&str] = &["*.md", "*.toml"];

/// Where a host's sandbox makes an empty, read-only file to mount over, if nothing is there.
pub const READ_ONLY_PLACEHOLDERS: &[&str] = &[
    ".agents",
    ".bash_profile",
    ".bashrc",
    ".claude/*",
    ".codex",
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
];

/// Where it makes a folder, or an empty file of the usual mode.
pub const OTHER_PLACEHOLDERS: &[&str] = &[".claude/.cc-writes", ".git/config.worktree"];

/// The same for the whole system.
pub const SYSTEM_AGENT_SETTINGS: &[&str] = &[
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/cursor",
    "/etc/opencode",
    "/etc/qwen-code",
    "/Library/Application Support/ClaudeCode",
];

/// A project's own policy, relative to the project.
pub const POLICY: &[&str] = &[".assize"];
