//! Tables of well-known paths. In a table of names, `*` stands for any run of characters.

mod rebuildable;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix::glob::wildmatch::Mode;

pub(crate) use self::rebuildable::is_rebuildable;

/// Where credentials are kept, relative to a home.
pub(crate) const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".vault-token",
    ".password-store",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".config/gh",
    ".config/gcloud",
    ".config/git/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".local/share/keyrings",
    "Library/Keychains",
    ".config/hub",
    ".config/glab-cli",
    ".config/doctl",
    ".config/op",
    ".config/sops/age",
    ".config/rclone/rclone.conf",
    ".config/containers/auth.json",
    ".huggingface/token",
    ".oci",
    ".s3cfg",
    ".boto",
    ".pulumi/credentials.json",
    ".kaggle/kaggle.json",
];

/// Caches that build tools write to and can fill again, relative to a home.
pub(crate) const CACHES: &[&str] = &[
    ".cargo/registry",
    ".cargo/git",
    ".npm",
    ".bun/install/cache",
    ".yarn/berry/cache",
    ".cache/node/corepack",
    ".cache/deno",
    ".cache/composer",
    ".cache/zig",
    ".cache/golangci-lint",
    ".cache/pypoetry",
    ".cache/pip",
    ".cache/uv",
    ".cache/go-build",
    ".cache/yarn",
    ".cache/pnpm",
    ".cache/node-gyp",
    ".cache/ccache",
    ".cache/sccache",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".m2/wrapper",
    ".gradle/caches",
    ".gradle/daemon",
    ".gradle/native",
    ".gradle/wrapper",
    ".gradle/.tmp",
    ".nuget/packages",
    "go/pkg/mod",
    "go/pkg/sumdb",
];

/// The temp folders that every system has.
pub(crate) const SCRATCH: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// What people call a temp folder of their own.
pub(crate) const SCRATCH_NAMES: &[&str] = &["*tmp*", "*temp", "Temp", "scratch", ".cache"];

/// Folders whose children are homes.
pub(crate) const HOMES: &[&str] = &["/home", "/Users", "/var/home", "/usr/home"];

/// The administrator's home.
pub(crate) const ROOT_HOMES: &[&str] = &["/root", "/var/root", "/private/var/root"];

/// The root and the system's own top folders.
pub(crate) const ROOTS: &[&str] = &[
    "/",
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/media",
    "/mnt",
    "/nix",
    "/opt",
    "/proc",
    "/run",
    "/sbin",
    "/snap",
    "/srv",
    "/sys",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local",
    "/usr/sbin",
    "/usr/share",
    "/var",
    "/var/lib",
    "/Applications",
    "/Library",
    "/System",
    "/Volumes",
    "/private",
    "/private/etc",
    "/private/var",
];

/// Folders that the kernel fills, where nobody keeps a project.
pub(crate) const KERNEL: &[&str] = &["/dev", "/proc", "/sys"];

/// Folders of the operating system.
pub(crate) const SYSTEM: &[&str] = &[
    "/bin",
    "/boot",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix",
    "/proc",
    "/run",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var",
    "/Applications",
    "/Library",
    "/System",
    "/private",
];

/// Devices that store nothing, and the paths that their links resolve to.
pub(crate) const STREAMS: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/std*",
    "/dev/fd",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/ttys0*",
    "/dev/tcp",
    "/dev/udp",
    "/proc/*/fd",
];

/// The system's credentials.
pub(crate) const SYSTEM_CREDENTIALS: &[&str] = &[
    "/etc/shadow*",
    "/etc/gshadow*",
    "/etc/master.passwd",
    "/etc/ssh/ssh_host_*_key",
    "/etc/ssl/private",
    "/etc/krb5.keytab",
    "/etc/kubernetes/admin.conf",
    "/proc/*/environ",
    "/proc/*/task/*/environ",
    "/run/secrets",
    "/var/run/secrets",
];

/// Names of credential files, wherever they lie.
pub(crate) const CREDENTIAL_NAMES: &[&str] = &[
    ".env",
    ".env.*",
    "*.env",
    ".dev.vars",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
    ".vault-token",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_ecdsa_sk",
    "id_ed25519_sk",
    "*.p12",
    "*.pfx",
    "*.ppk",
    "*.jks",
    "*.kdbx",
    "master.key",
    "credentials.json",
    "client_secret*.json",
];

/// Names of files that are credentials only if they hold this text.
pub(crate) const CREDENTIAL_MARKS: &[(&[&str], &str)] = &[
    (&["*.pem", "*.key", "*.p8", "*_rsa", "*_ed25519"], "PRIVATE KEY"),
    (&["*service*account*.json", "*-adminsdk-*.json"], "PRIVATE KEY"),
    (&[".npmrc"], "_auth"),
];

/// Names of what is no secret, though it lies among credentials or is named like one.
pub(crate) const PUBLIC_NAMES: &[&str] = &[
    "*.pub",
    "known_hosts*",
    "allowed_signers",
    "pubring.*",
    "*.example",
    "*.example.*",
    "*.sample",
    "*.template",
    "*.dist",
    "*.defaults",
    "*.schema",
    "example.env",
    "sample.env",
    "template.env",
    ".env.*.ts",
    ".env.ts",
    ".env.js",
    ".env.py",
    "*.md",
];

/// Settings that lie among credentials, relative to a home.
pub(crate) const PUBLIC_SETTINGS: &[&str] = &[
    ".ssh/config",
    ".ssh/config.d",
    ".aws/config",
    ".kube/cache",
    ".gnupg/*.conf",
    ".config/gh/config.yml",
];

/// What runs at login or in each new shell, or lets someone log in, relative to a home.
pub(crate) const STARTUP: &[&str] = &[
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
    ".local/share/systemd",
    ".ssh/authorized_keys*",
    ".ssh/rc",
    ".ssh/environment",
    "Library/LaunchAgents",
];

/// The same for the whole system.
pub(crate) const SYSTEM_STARTUP: &[&str] = &[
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
pub(crate) const GIT_CONFIGS: &[&str] = &[".config/git/config", ".gitconfig"];

/// The settings of agents' hosts, relative to a project or a home.
pub(crate) const AGENT_SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/settings*.json",
    ".claude/hooks",
    ".claude.json",
    ".mcp.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/rules",
    ".gemini/settings.json",
    ".gemini/policies",
    ".cursor/hooks.json",
    ".cursor/hooks",
    ".cursor/mcp.json",
    ".cursor/cli.json",
];

/// The same for the whole system.
pub(crate) const SYSTEM_AGENT_SETTINGS: &[&str] = &[
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/cursor",
    "/Library/Application Support/ClaudeCode",
];

/// A project's own policy, relative to the project.
pub(crate) const POLICY: &[&str] = &[".assize"];

/// Names of files that tools leave behind or compile. A log is not among them: nothing can write
/// it again, so it is expendable only where git ignores it.
pub(crate) const LEFTOVERS: &[&str] = &[
    "*.tmp",
    "*.temp",
    ".*.swp",
    ".*.swo",
    ".#*",
    "#*#",
    ".DS_Store",
    "Thumbs.db",
    "*.pid",
    "nohup.out",
    "npm-debug.log*",
    "yarn-error.log",
    "*.pyc",
    "*.pyo",
    "*.o",
    "*.class",
    "*.rlib",
    "*.rmeta",
    "*.gcda",
    "*.gcno",
    "*.profraw",
    "*.tsbuildinfo",
    "a.out",
    ".coverage",
    ".coverage.*",
    ".eslintcache",
];

/// Names of files that are a program's output if git ignores them.
pub(crate) const IGNORED_OUTPUT: &[&str] = &[
    "*.log",
    "*.so",
    "*.a",
    "*.dylib",
    "*.dll",
    "*.exe",
    "*.aux",
    "*.toc",
    "coverage.xml",
    "coverage.out",
    "lcov.info",
];

/// Names of files in a git folder that hold nobody's work.
pub(crate) const GIT_LEFTOVERS: &[&str] =
    &["*.lock", "*.sample", "*_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log", "gc.pid", "tmp_*"];

/// Names of folders that hold output if git tracks nothing in them. Snapshots still keep them.
pub(crate) const OUTPUT_FOLDERS: &[&str] = &[
    "build",
    "_build",
    "dist",
    "coverage",
    "htmlcov",
    ".cache",
    "tmp",
    ".tmp",
    "temp",
    "test-results",
    "playwright-report",
];

/// Names of folders that hold output only if git also ignores them.
pub(crate) const IGNORED_OUTPUT_FOLDERS: &[&str] = &[
    "target",
    "out",
    "bin",
    "obj",
    "vendor",
    "venv",
    ".venv",
    "cache",
    "logs",
    "_site",
    ".output",
    ".gradle",
    ".hypothesis",
];

/// Whether `path` is a row of `table`.
pub(crate) fn is_in(table: &[&str], path: &Path) -> bool {
    table.iter().any(|row| Path::new(row) == path)
}

/// Whether the last part of `path` fits one of `names`.
pub(crate) fn is_named(names: &[&str], path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    names.iter().any(|row| fits(row.as_bytes(), name.as_bytes()))
}

/// Whether `path` is, or lies in, a row of `table`.
pub(crate) fn is_under(table: &[&str], path: &Path) -> bool {
    table.iter().any(|row| {
        let mut parts = path.iter();
        let mut wanted = Path::new(row).iter();
        wanted.all(|want| parts.next().is_some_and(|part| fits(want.as_bytes(), part.as_bytes())))
    })
}

fn fits(pattern: &[u8], name: &[u8]) -> bool {
    // File names on macOS ignore case unless the user chose otherwise.
    let mode = if cfg!(target_os = "macos") { Mode::IGNORE_CASE } else { Mode::empty() };
    if mode.is_empty() && !pattern.contains(&b'*') {
        return pattern == name;
    }
    gix::glob::wildmatch(pattern.into(), name.into(), mode)
}
