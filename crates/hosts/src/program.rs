//! Programs: the name under which a host can still start Assize after an upgrade, and asking a
//! program a question.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::system::{Result, can_run, home, is_same, on_path};

/// What package managers call the link that stands beside the versions and leads to the newest.
const NEWEST: &[&str] = &["latest", "current"];

/// A folder with each package's versions, and the one beside it whose links outlast them.
const LINKED_FROM: &[(&str, &str)] = &[("Cellar", "bin"), ("Caskroom", "bin")];

/// The same, where the lasting names start the manager, which picks a version: mise and asdf.
const STARTED_FROM: &[(&str, &str)] = &[("installs", "shims")];

/// Nix's profiles, in a home or from the root.
const PROFILES: &[&str] = &[
    ".nix-profile/bin",
    ".local/state/nix/profile/bin",
    "/run/current-system/sw/bin",
    "/nix/var/nix/profiles/default/bin",
];

/// The folders from which a package is run without being installed, and how to install it.
const CACHES: &[(&str, &str)] = &[
    ("archive-v0", "uv tool install"),
    ("_npx", "npm install --global"),
    ("pnpm/dlx", "pnpm add --global"),
    (".cache/pipx", "pipx install"),
    ("Caches/pipx", "pipx install"),
    ("pipx/.cache", "pipx install"),
];

/// Refuses a program that `uvx` or the like runs from its cache. An agent's code may write there, and
/// once the cache is emptied every call is blocked.
pub fn check_not_cached(program: &Path) -> Result {
    let cached = CACHES.iter().find(|(cache, _)| program.ancestors().any(|up| up.ends_with(cache)));
    let Some((_, install)) = cached else { return Ok(()) };
    let fault = "lies in a cache, where it will not last";
    let next = format!("install its package with `{install}`, and try again");
    Err(format!("{} {fault}; {next}", program.display()).into())
}

/// The first name of this binary that belongs to no one version, or else the one it was called by.
pub fn stable() -> Result<PathBuf> {
    let running = std::env::current_exe()?;
    let name = running.file_name().unwrap_or_default();
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let mut names = match called.components().count() {
        0 | 1 => on_path(&called).collect(),
        _ => Vec::from_iter(without_dots(&called)),
    };
    // Hooks are known again by this name, so a link with another would be orphaned.
    names.retain(|path| path.file_name() == Some(name) || is_named_assize(path));
    names.extend(on_path(name));
    let home = home()?;
    names.extend(PROFILES.iter().map(|folder| home.join(folder).join(name)));
    names.extend(beside(&running, LINKED_FROM));
    for version in running.ancestors().filter(|folder| is_version(folder)) {
        let rest = running.strip_prefix(version)?;
        names.extend(NEWEST.iter().map(|link| version.with_file_name(link).join(rest)));
    }
    names.retain(|path| is_same(path, &running));
    names.push(running.clone());
    let shims = beside(&running, STARTED_FROM).filter(|shim| can_run(shim));
    let lasting = names.iter().cloned().chain(shims).find(|path| !is_of_one_version(path));
    Ok(lasting.or(names.into_iter().next()).unwrap_or(running))
}

/// Whether an upgrade is likely to take this path away.
pub fn is_of_one_version(program: &Path) -> bool {
    let home = home().unwrap_or_default();
    let mut folders = program.ancestors().skip(1).take_while(|folder| *folder != home).take(3);
    program.starts_with("/nix/store") || folders.any(is_version)
}

pub fn is_named_assize(program: &Path) -> bool {
    program.file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with("assize"))
}

/// Whether the last part is like `3`, `v3`, `0.4.1` or `assize-0.4.1`.
fn is_version(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
    let number = name.strip_prefix(b"v").unwrap_or(name);
    let is_dotted = |three: &[u8]| matches!(three, [b'0'..=b'9', b'.', b'0'..=b'9']);
    (!number.is_empty() && number.iter().all(u8::is_ascii_digit)) || name.windows(3).any(is_dotted)
}

fn beside<'a>(running: &'a Path, table: &'a [(&str, &str)]) -> impl Iterator<Item = PathBuf> {
    table.iter().filter_map(|(versions, names)| {
        let folder = running.ancestors().find(|folder| folder.ends_with(versions))?;
        Some(folder.with_file_name(names).join(running.file_name()?))
    })
}

/// An absolute path that does not lead through the working folder, and keeps its later links.
fn without_dots(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    match path.ancestors().find(|part| part.ends_with("..")) {
        Some(dotted) => Some(dotted.canonicalize().ok()?.join(path.strip_prefix(dotted).ok()?)),
        None => Some(path),
    }
}

/// How long a program has to answer.
const PATIENCE: Duration = Duration::from_secs(20);

/// The first line that `program --version` prints.
pub fn version(program: &Path) -> Option<String> {
    first_answer(Command::new(program).arg("--version"), None, |line| Some(line.to_owned()))
}

/// Runs `command` until `read` finds an answer in a line of its output.
pub fn first_answer<T>(
    command: &mut Command,
    input: Option<&str>,
    mut read: impl FnMut(&str) -> Option<T>,
) -> Option<T> {
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    command.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn().ok()?;
    // A program that does not take its input gives no answer either.
    child.stdin.as_mut().zip(input).map(|(pipe, text)| pipe.write_all(text.as_bytes()));
    let (sender, lines) = mpsc::channel();
    if let Some(output) = child.stdout.take() {
        let mut output = BufReader::new(output).lines().map_while(std::io::Result::ok);
        std::thread::spawn(move || output.try_for_each(|line| sender.send(line)));
    }
    let deadline = Instant::now() + PATIENCE;
    let next = || lines.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
    let answer = std::iter::from_fn(next).find_map(|line| read(&line));
    // It gets the time that is left to end by itself, so that it leaves no lock behind.
    drop(child.stdin.take());
    std::iter::from_fn(next).for_each(drop);
    kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
    child.wait().ok();
    answer
}
