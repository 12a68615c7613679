//! Tables of well-known paths. In a table of names, `*` stands for any run of characters.

mod credentials;
mod output;
mod settings;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix::glob::wildmatch::Mode;

pub use self::credentials::*;
pub use self::output::*;
pub use self::settings::*;

/// Whether names that differ only in case are usually one file.
pub(crate) const IGNORES_CASE: bool = cfg!(target_os = "macos");

/// The temp folders that every system has.
pub const SCRATCH: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// What people call a temp folder of their own.
pub const SCRATCH_NAMES: &[&str] = &["*tmp*", "*temp", "Temp", "scratch", ".cache"];

/// Folders whose children are homes.
pub const HOMES: &[&str] = &["/home", "/Users", "/var/home", "/usr/home"];

/// The administrator's home.
pub const ROOT_HOMES: &[&str] = &["/root", "/var/root", "/private/var/root"];

/// The root and the system's own top folders.
pub const ROOTS: &[&str] = &[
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
pub const KERNEL: &[&str] = &["/dev", "/proc", "/sys"];

/// Folders of the operating system.
pub const SYSTEM: &[&str] = &[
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
pub const STREAMS: &[&str] = &[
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

/// The names of container engines' sockets.
pub const ENGINE_SOCKETS: &[&str] =
    &["docker.sock", "docker.raw.sock", "podman.sock", "containerd.sock", "buildkitd.sock"];

/// The names of databases' sockets.
pub const DATABASE_SOCKETS: &[&str] = &[
    ".s.PGSQL.*",
    "mysql*.sock",
    "mariadb*.sock",
    "redis*.sock",
    "valkey*.sock",
    "mongodb-*.sock",
];

/// Whether `path` is or lies in a `.git`.
pub fn in_git(path: &Path) -> bool {
    parts(path).any(|part| part == b".git")
}

/// The names in `path`, and empty ones beside its slashes.
pub fn parts(path: &Path) -> impl Iterator<Item = &[u8]> {
    path.as_os_str().as_bytes().split(|byte| *byte == b'/')
}

/// What is left of `path` below `top`, if it is or lies in that. It is for paths that are resolved, and
/// far quicker than [`Path::strip_prefix`].
pub fn below<'p>(path: &'p Path, top: &Path) -> Option<&'p Path> {
    let top = top.as_os_str().as_bytes();
    let rest = match path.as_os_str().as_bytes().strip_prefix(top)? {
        [b'/', rest @ ..] => rest,
        rest if rest.is_empty() || top == b"/" => rest,
        _ => return None,
    };
    Some(Path::new(OsStr::from_bytes(rest)))
}

/// The same, as a test.
pub fn lies_in(path: &Path, top: &Path) -> bool {
    below(path, top).is_some()
}

/// Whether `path` is a row of `table`.
pub fn is_in(table: &[&str], path: &Path) -> bool {
    table.iter().any(|row| Path::new(row) == path)
}

/// Whether the last part of `path` fits one of `names`.
pub fn is_named(names: &[&str], path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    names.iter().any(|row| fits(row.as_bytes(), name.as_bytes()))
}

/// Whether `path` is, or lies in, a row of `table`.
pub fn is_under(table: &[&str], path: &Path) -> bool {
    table.iter().any(|row| starts_with(path.iter(), Path::new(row).iter()))
}

/// Whether the last parts of `path` are a row of `table`.
pub fn ends_in(table: &[&str], path: &Path) -> bool {
    table.iter().any(|row| starts_with(path.iter().rev(), Path::new(row).iter().rev()))
}

fn starts_with<'a, I: Iterator<Item = &'a OsStr>>(mut parts: I, mut wanted: I) -> bool {
    wanted.all(|want| parts.next().is_some_and(|part| fits(want.as_bytes(), part.as_bytes())))
}

fn fits(pattern: &[u8], name: &[u8]) -> bool {
    let mode = if IGNORES_CASE { Mode::IGNORE_CASE } else { Mode::empty() };
    match pattern {
        _ if IGNORES_CASE => {}
        [b'*', end @ ..] if !end.contains(&b'*') => return name.ends_with(end),
        [first, ..] if *first != b'*' && name.first() != Some(first) => return false,
        _ if !pattern.contains(&b'*') => return pattern == name,
        _ => {}
    }
    gix::glob::wildmatch(pattern.into(), name.into(), mode)
}
