//! Tables of well-known paths. In a table of names, `*` stands for any run of characters.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::look::repo;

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
];

/// Caches that build tools write to and can fill again, relative to a home.
pub(crate) const CACHES: &[&str] = &[
    ".cargo/registry",
    ".cargo/git",
    ".npm",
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
    ".gradle/caches",
    "go/pkg/mod",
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

/// What shows that a tool made a folder, and can make it again.
enum Evidence {
    /// Nobody else uses the name.
    Name,
    /// It holds one of these files.
    Holds(&'static [&'static str]),
    /// One of these manifests lies beside it, and git ignores it.
    IgnoredBeside(&'static [&'static str]),
}

/// Build and dependency folders, by name.
const REBUILDABLE: &[(&[&str], Evidence)] = &[
    (&["node_modules", "bower_components", ".next", ".nuxt", ".svelte-kit"], Evidence::Name),
    (&[".turbo", ".parcel-cache", ".angular", ".docusaurus", ".sass-cache"], Evidence::Name),
    (&["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"], Evidence::Name),
    (&[".tox", ".nox", ".eggs", "*.egg-info", "CMakeFiles", ".nyc_output"], Evidence::Name),
    (&[".dart_tool", ".zig-cache", ".stack-work", "dist-newstyle", "elm-stuff"], Evidence::Name),
    (&["target", "target-*", ".cache"], Evidence::Holds(&["CACHEDIR.TAG", ".rustc_info.json"])),
    (&["*venv*", "env", ".env", "*-env", "*_env", "virtualenv"], Evidence::Holds(&["pyvenv.cfg"])),
    (
        &["build", "build-*", "builddir", "_build", "cmake-build-*", "out"],
        Evidence::Holds(&["CMakeCache.txt", "meson-private"]),
    ),
    (&["vendor"], Evidence::Holds(&["modules.txt", "composer/installed.json"])),
    (&["target"], Evidence::IgnoredBeside(&["Cargo.toml", "pom.xml", "build.sbt"])),
    (&["build", "dist"], Evidence::IgnoredBeside(&["package.json", "pyproject.toml", "setup.py"])),
    (
        &["build", ".gradle"],
        Evidence::IgnoredBeside(&["build.gradle", "build.gradle.kts", "settings.gradle.kts"]),
    ),
    (&["_build", "deps"], Evidence::IgnoredBeside(&["mix.exs", "dune-project", "rebar.config"])),
    (&["obj"], Evidence::Holds(&["project.assets.json"])),
    (&["Pods"], Evidence::Holds(&["Manifest.lock"])),
    (&[".build"], Evidence::IgnoredBeside(&["Package.swift"])),
    (&["zig-out"], Evidence::IgnoredBeside(&["build.zig"])),
];

/// Whether a tool made `folder` and can make it again. Snapshots leave out these folders, and
/// deleting one loses nothing. A folder whose name is in no row costs no system call.
pub(crate) fn is_rebuildable(folder: &Path) -> bool {
    let any_in = |place: &Path, files: &[&str]| files.iter().any(|file| place.join(file).exists());
    let mut rows = REBUILDABLE.iter().filter(|(names, _)| is_named(names, folder));
    let made = rows.any(|(_, evidence)| match evidence {
        Evidence::Name => true,
        Evidence::Holds(files) => any_in(folder, files),
        Evidence::IgnoredBeside(files) => {
            folder.parent().is_some_and(|up| any_in(up, files)) && repo::is_ignored(folder)
        }
    });
    made && !folder.iter().any(|part| part == ".git") && !repo::may_track(folder)
}

/// Whether `path` is a row of `table`.
pub(crate) fn is_in(table: &[&str], path: &Path) -> bool {
    table.iter().any(|row| Path::new(row) == path)
}

/// Whether the last part of `path` fits one of `names`.
pub(crate) fn is_named(names: &[&str], path: &Path) -> bool {
    path.file_name().is_some_and(|name| names.iter().any(|row| fits(row, name.as_bytes())))
}

/// Whether `name` fits `pattern`.
pub(crate) fn fits(pattern: &str, name: &[u8]) -> bool {
    if !pattern.contains('*') {
        return pattern.as_bytes() == name;
    }
    gix::glob::wildmatch(pattern.into(), name.into(), gix::glob::wildmatch::Mode::empty())
}
