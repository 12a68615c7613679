//! Where build tools keep their caches, given the variables that move them.

use std::fs;
use std::path::{Path, PathBuf};

use assize_workspace::links::resolve;
use assize_workspace::{Site, paths};

use super::Env;

/// Variables, and the folder of a home that each stands in for.
const MOVED_BY: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("CARGO_HOME", ".cargo"),
    ("npm_config_cache", ".npm"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("PNPM_HOME", ".local/share/pnpm"),
    ("BUN_INSTALL", ".bun"),
    ("DENO_DIR", ".cache/deno"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", ".cache/go-build"),
    ("CCACHE_DIR", ".cache/ccache"),
    ("SCCACHE_DIR", ".cache/sccache"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("NUGET_PACKAGES", ".nuget/packages"),
    ("HF_HOME", ".cache/huggingface"),
    ("GNUPGHOME", ".gnupg"),
    ("DOCKER_CONFIG", ".docker"),
    ("GH_CONFIG_DIR", ".config/gh"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
];

/// Variables that name a folder for build output.
const OUTPUT: &[&str] = &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// Files that guard a cache from outside it.
const LOCKS: &[&str] = &[".cargo/.package-cache", ".cargo/.package-cache-mutate"];

/// What tools note of their own use on each run, relative to a home.
const BOOKKEEPING: &[&str] =
    &[".cargo/.global-cache", ".cargo/.global-cache-journal", ".config/go/telemetry"];

/// Folders of a home that are made only for those who have the program. Other caches lie out of
/// sight, in `.cache` or `.local`.
const MADE_FOR: &[(&str, &str)] = &[
    (".cargo", "cargo"),
    (".npm", "npm"),
    (".bun", "bun"),
    (".yarn", "yarn"),
    (".m2", "java"),
    (".gradle", "java"),
    (".nuget", "dotnet"),
    ("go", "go"),
    // Only macOS has this one.
    ("Library", "sw_vers"),
];

/// Where `row`, a path relative to a home, lies by default, and then where variables move it.
pub(crate) fn places(row: &str, home: &Path, env: &Env) -> Vec<PathBuf> {
    let moved = MOVED_BY.iter().filter_map(|(variable, folder)| {
        let rest = Path::new(row).strip_prefix(folder).ok()?;
        Some(named_by(variable, env)?.iter().chain(rest).collect())
    });
    [home.join(row)].into_iter().chain(moved).collect()
}

/// Every cache, lock and output folder.
pub(crate) fn all(home: &Path, env: &Env) -> impl Iterator<Item = PathBuf> {
    let rows = paths::CACHES.iter().chain(LOCKS).chain(BOOKKEEPING);
    let rows = rows.flat_map(|row| places(row, home, env));
    rows.chain(OUTPUT.iter().filter_map(|variable| named_by(variable, env)))
}

/// A variable must not turn a home or a system folder into a cache.
pub(crate) fn is_safe(cache: &Path, site: &Site) -> bool {
    !site.holds_home(cache) && !paths::is_in(paths::ROOTS, cache)
}

/// The folders and lock files of caches, which fixed rules need to be there: such a rule needs a file
/// to hold on to, and a tool under them cannot write in the folder above.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Needed {
    folders: Vec<PathBuf>,
    locks: Vec<PathBuf>,
}

impl Needed {
    /// Makes those that are missing. One that cannot be made stays closed.
    pub fn make(&self) {
        self.folders.iter().for_each(|folder| drop(fs::create_dir_all(folder)));
        self.locks.iter().for_each(|lock| drop(fs::File::create_new(lock)));
    }
}

pub(crate) fn needed(site: &Site, env: &Env) -> Needed {
    let home = &site.home;
    // In the workspace a tool can make its own, and ours would show in the receipt.
    let outside =
        |path: &PathBuf| site.workspace.as_ref().is_none_or(|top| !resolve(path).starts_with(top));
    let wanted = |row: &&&str| {
        let user = MADE_FOR.iter().find(|(folder, _)| Path::new(row).starts_with(folder));
        user.is_none_or(|(_, name)| program_folders(env).any(|folder| folder.join(name).exists()))
    };
    let in_use = |row: &&str| places(row, home, env).pop().filter(|_| home.is_dir());
    let output = OUTPUT.iter().filter_map(|variable| named_by(variable, env));
    let folders = paths::CACHES.iter().filter(wanted).filter_map(in_use).chain(output);
    let locks = LOCKS.iter().filter_map(in_use).filter(outside).collect();
    Needed { folders: folders.filter(outside).collect(), locks }
}

/// The folders on `PATH`.
pub(crate) fn program_folders(env: &Env) -> impl Iterator<Item = PathBuf> {
    let folders = env.get("PATH").into_iter().flat_map(std::env::split_paths);
    folders.filter(|folder| folder.is_absolute())
}

fn named_by(variable: &str, env: &Env) -> Option<PathBuf> {
    std::env::split_paths(env.get(variable)?).next().filter(|path| path.is_absolute())
}
