//! Where credentials lie, and what they are called.

use std::path::Path;

use super::is_named;

/// Whether `path` is named like a credential, wherever it lies.
pub fn is_named_as_credential(path: &Path) -> bool {
    let marked = CREDENTIAL_MARKS.iter().map(|(names, _)| *names);
    marked.chain([CREDENTIAL_NAMES]).any(|names| is_named(names, path))
        && !is_named(PUBLIC_NAMES, path)
}

/// Whether `path`, relative to its project, is a test's or an example's.
pub fn is_fixture(path: &Path) -> bool {
    path.iter().any(|part| is_named(FIXTURES, part.as_ref()))
}

const FIXTURES: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "testdata",
    "test-data",
    "test_*",
    "*_test.*",
    "*.test",
    "*.test.*",
    "*.spec.*",
    "*_spec.*",
    "spec",
    "*fixture*",
    "mock",
    "*mocks*",
    "mock[_.]*",
    "*[_.]mock.*",
    "examples",
];

/// Files of other settings, in which people keep secrets too. They are relative to a home.
pub const SETTINGS_WITH_SECRETS: &[&str] =
    &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"];

/// The same, relative to a project.
pub const PROJECT_SETTINGS_WITH_SECRETS: &[&str] = &[".envrc", "terraform.tfvars"];

/// What is added to a credential file's name, for its copy with made-up values.
pub const EXAMPLE_ENDINGS: &[&str] = &["example", "sample", "template", "dist"];

/// Where credentials are kept, relative to a home.
pub const CREDENTIALS: &[&str] = &[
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
    ".qwen/oauth_creds.json",
    ".pi/agent/auth.json",
    ".local/share/opencode/auth.json",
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

/// The system's credentials.
pub const SYSTEM_CREDENTIALS: &[&str] = &[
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
pub const CREDENTIAL_NAMES: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    ".env~",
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
    "secrets.yml",
    "secrets.yaml",
    "secrets.toml",
    "secrets.json",
    "credentials.yml",
    "credentials.yaml",
];

/// Names of files that are credentials only if they hold this text.
pub const CREDENTIAL_MARKS: &[(&[&str], &str)] = &[
    (&["*.pem", "*.key", "*.p8", "*_rsa", "*_ed25519"], "PRIVATE KEY"),
    (&["*service*account*.json", "*-adminsdk-*.json"], "PRIVATE KEY"),
    (&[".npmrc"], "_auth"),
];

/// Names of what is no secret, though it lies among credentials or is named like one.
pub const PUBLIC_NAMES: &[&str] = &[
    "*.pub",
    "known_hosts*",
    "allowed_signers",
    "pubring.*",
    "*.example",
    ".env?example",
    ".env?sample",
    ".env?template",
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
pub const PUBLIC_SETTINGS: &[&str] = &[
    ".ssh/config",
    ".ssh/config.d",
    ".aws/config",
    ".kube/cache",
    ".gnupg/*.conf",
    ".config/gh/config.yml",
];
