//! The programs that a sandbox must know by name.

/// They run a command as another user, which no sandbox allows.
pub const ELEVATORS: &[&str] = &["sudo", "doas", "pkexec", "run0"];

/// They change the system's own files, of which no snapshot is taken.
pub const SYSTEM_PACKAGERS: &[&str] = &[
    "apt",
    "apt-get",
    "aptitude",
    "nala",
    "add-apt-repository",
    "apt-cache",
    "apt-key",
    "apt-mark",
    "dpkg",
    "dpkg-query",
    "dpkg-deb",
    "dpkg-reconfigure",
    "update-alternatives",
    "update-ca-certificates",
    "locale-gen",
    "dnf",
    "microdnf",
    "yum",
    "rpm",
    "zypper",
    "apk",
    "pacman",
    "brew",
    "port",
    "snap",
    "flatpak",
    "pkg",
];

/// Whether its first operand names what really runs.
pub fn is_interpreter(program: &str) -> bool {
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ["node", "python", "perl", "ruby", "php", "sh", "bash"].contains(&name)
}

/// They write over a file by removing it first.
pub const REPLACERS: &[&str] =
    &["install", "cp", "ln", "tar", "unzip", "as", "ld", "ld.bfd", "ld.gold", "ld.lld", "mold"];

/// They print their input in another form, in which no mask knows a secret.
pub const ENCODERS: &[&str] = &[
    "base64", "base32", "basenc", "uuencode", "xxd", "od", "hexdump", "hd", "rev", "fold", "iconv",
    "openssl", "gpg", "gzip", "bzip2", "xz", "zstd", "pigz", "lz4", "tar", "gtar", "bsdtar", "zip",
];

/// They have a container engine do their work.
pub const ENGINE_CLIENTS: &[&str] =
    &["docker", "docker-compose", "podman", "podman-compose", "nerdctl", "kind", "k3d", "minikube"];

/// The processes of database servers, by the kernel's short name for them.
pub const DATABASE_SERVERS: &[&str] =
    &["postgres", "postmaster", "mysqld", "mariadbd", "redis-server", "valkey-server", "mongod"];

/// The clients whose server can be told from their arguments, by engine.
pub const DATABASE_CLIENTS: &[(&str, &[&str])] = &[
    ("postgres", &["psql", "pgcli", "dropdb", "createdb"]),
    ("mysql", &["mysql", "mariadb", "mycli"]),
    ("redis", &["redis-cli", "valkey-cli", "keydb-cli"]),
];

/// The ports on which servers listen by default.
pub const DATABASE_PORTS: &[u16] = &[5432, 3306, 6379, 27017];

const NODE: &[&str] = &["npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx", "corepack", "deno"];
const FETCHERS: &[&str] = &["pip", "pip3", "uv", "uvx", "poetry", "go", "conda", "bundle"];
const GIT: &[&str] = &["git", "git-lfs", "git-remote-http", "git-remote-https"];

/// The programs that load a credential for their own work whoever starts them, and its place in a
/// home. Any other program gets one only where the command names it.
pub const OWN_CREDENTIALS: &[(&[&str], &str)] = &[
    (NODE, ".npmrc"),
    (FETCHERS, ".netrc"),
    (GIT, ".netrc"),
    (&["cargo"], ".cargo/credentials"),
    (&["cargo"], ".cargo/credentials.toml"),
    (&["bundle", "gem"], ".gem/credentials"),
    (&["gpg", "gpg2", "gpg-agent", "keyboxd", "dirmngr", "gpgconf"], ".gnupg"),
];

/// The helpers that git starts to reach a remote or to sign, and the credentials that they load.
pub const GIT_HELPERS: &[(&[&str], &str)] = &[
    (&["ssh", "ssh-keygen"], ".ssh"),
    (&["git", "git-credential-store"], ".git-credentials"),
    (&["git", "git-credential-store"], ".config/git/credentials"),
    (&["gh"], ".config/gh"),
];
